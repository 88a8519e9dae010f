"""Vectors of ℝⁿ as callers hold them, side by side and without copies of the large ones."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from hilbert.algebra.solution import matrix_of, objects
from hilbert.ground import distributed
from hilbert.ground.arrays import EPS, Array, frozen, require_room
from hilbert.ground.blocks import Block, Rows, sliced
from hilbert.ground.column import COPY_LIMIT, Column, Held, common_index, index_of, library, precision
from hilbert.ground.columns import Columns, keys_of
from hilbert.ground.errors import BadInput
from hilbert.ground.scalars import exact, is_exact


class Matrix(Sequence[Any]):
    """m vectors of length n. Each of the `parts` is an array with one vector in each line.

    `names` has a label or None for each vector. `floor` is the rounding, in norm, of vectors
    that were computed from others.
    """

    def __init__(
        self, n: int, parts: list[Held], names: list[Any] | None = None, index: Any = None, floor: Any = None
    ) -> None:
        self.n, self.parts, self.index_, self.floor = n, parts, index, floor
        self.m, self.is_exact, self.is_borrowed, self.is_distributed, self._is_coarse = (
            0,
            False,
            False,
            False,
            False,
        )
        for part in parts:
            self.m += part.shape[0]
            self.is_exact |= part.dtype.kind == "O"
            self.is_borrowed |= part.borrowed
            self.is_distributed |= part.is_distributed
            self._is_coarse |= part.dtype.itemsize < 8
        self.names = names or [None] * self.m

    @staticmethod
    def computed(values: Array, floor: Array | None = None) -> Matrix:
        return Matrix(values.shape[1], [Held(frozen(values), owned=True)], floor=floor)

    @staticmethod
    def joined(n: int, groups: Sequence[Matrix]) -> Matrix:
        index = floor = None
        parts, names = [], []
        for group in groups:
            index = common_index(index, group.index_, "the vectors (response, design or instruments)")
            parts += group.parts
            names += group.names
            if floor is None and group.floor is not None:
                floor = np.concatenate([np.zeros(len(g)) if g.floor is None else g.floor for g in groups])
        return Matrix(n, parts, names, index, floor)

    def __len__(self) -> int:
        return self.m

    def __getitem__(self, j: Any) -> Any:
        if isinstance(j, slice):
            start, stop, _ = j.indices(self.m)
            ends = itertools.accumulate(part.shape[0] for part in self.parts)
            parts = [
                part.part(slice(max(start - end + part.shape[0], 0), stop - end + part.shape[0]))
                for part, end in zip(self.parts, ends, strict=True)
                if start < end and end - part.shape[0] < stop
            ]
            return Matrix(
                self.n, parts, self.names[j], self.index_, None if self.floor is None else self.floor[j]
            )
        j = range(self.m)[j]
        return self[j : j + 1].result(True)

    def result(self, single: bool) -> Any:
        """As the caller gets them: one vector, or the columns of a matrix."""
        if self.is_distributed:
            lines = distributed.stack(self.parts)
            return lines[0] if single else lines.T
        return present(self.array()[0] if single else self.array().T)

    def equals(self, j: int, other: Any) -> bool:
        """Whether vector j is this vector, or this constant."""
        line = self[j : j + 1]
        return bool(
            (line.result(True) == other).all() if line.is_distributed else (line.array() == other).all()
        )

    def require_local(self) -> None:
        if self.is_distributed:
            raise distributed.not_gathered()

    def array(self, exactly: bool = False) -> Array:
        """All the vectors in one array, of floats or of sympy expressions."""
        arrays = [part.get() for part in self.parts]
        if exactly or self.is_exact:
            require_room(self.n, self.m, "Convert the Fractions and sympy numbers to floats.", exact=True)
            arrays = [_exactly(array) for array in arrays]
            return np.concatenate([np.empty((0, self.n), object), *arrays])
        if len(arrays) == 1 and not self.parts[0].borrowed:
            return np.asarray(arrays[0], dtype=float)
        return np.concatenate([np.empty((0, self.n)), *arrays], dtype=float)

    def noise(self, lengths: Array) -> Any:
        """Relative to these lengths, the rounding that the vectors' types and origins imply."""
        noise: Any = 16 * EPS
        if self._is_coarse:
            noise = np.repeat(
                [precision(part.dtype) for part in self.parts], [p.shape[0] for p in self.parts]
            )
        return (
            noise
            if self.floor is None
            else np.maximum(noise, self.floor / np.where(lengths > 0, lengths, np.inf))
        )

    def rows(self, weights: Array | None) -> Rows:
        if self.is_distributed:
            return distributed.rows_of_arrays(self.parts, weights, partial(_local_rows, self.names))
        arrays = [part.get() for part in self.parts] or [np.empty((0, self.n))]
        return _local_rows(self.names, arrays, weights)


def _local_rows(names: list[Any], arrays: list[Array], weights: Array | None) -> Rows:
    return sliced(arrays[0].shape[1], len(names), partial(MatrixBlock, arrays, names, weights))


class MatrixBlock(Block):
    def __init__(self, arrays: list[Array], names: list[Any], weights: Array | None, at: slice) -> None:
        self.arrays, self.names, self.at = arrays, names, at
        if weights is not None:
            self.weights = weights[at]

    def pieces(self) -> list[Array]:
        at = self.at
        first, *others = [array[:, at] for array in self.arrays]
        # BLAS reads a design with contiguous rows where it lies. Anything else is gathered, in cache.
        if first.size > 4096 and len(first) > 1 and first.dtype == float and first.flags.f_contiguous:
            return [first, np.concatenate(others, dtype=float)] if others else [first]
        return [np.concatenate([first, *others], dtype=float)]

    def explain(self) -> None:
        lines = (line for array in self.arrays for line in array)
        for j, line in enumerate(lines):
            if not np.isfinite(line[self.at]).all():
                Column(line, self.names[j] or f"number {j}", borrow=True).require_finite()


def read(data: Any, stem: str) -> tuple[Matrix, int]:
    """The vector or the columns in `data`, and whether it had one dimension or two."""
    if type(data) is np.ndarray and data.dtype.kind in "fiub" and 0 < data.ndim <= 2:
        return _from_array(data, stem), data.ndim
    if isinstance(data, Matrix):
        return data, 2
    if isinstance(data, sp.MatrixBase):
        return _from_array(_exactly(objects(data)), stem), 1 if data.cols == 1 else 2
    if library(data) == "dask":
        part, dimensions = distributed.Lines.of(data)
        return Matrix(part.shape[1], [part], [stem] if dimensions == 1 else None), dimensions
    if hasattr(data, "toarray"):
        raise BadInput("Sparse matrices are not read. Call .toarray(), or use functions_of for a factor.")
    if hasattr(type(data), "model_spec"):
        data = _unwrapped(data)
    if keys_of(data) is not None:
        return _from_frame(data), 2
    values = data if library(data) else _from_nested(data)
    if isinstance(values, np.ndarray) and values.ndim == 2:
        labels = getattr(getattr(data, "design_info", None), "column_names", None)
        return _from_any_array(values, labels, stem), 2
    if isinstance(values, np.ndarray) and values.ndim != 1:
        raise BadInput(
            f"A vector or a matrix is needed, and this {type(data).__name__} has {values.ndim} dimensions. "
            "For names and random variables, use a space: H = Empirical(data); project(y, H.span(1, x))."
        )
    if isinstance(values, np.ndarray) and values.dtype == object and any(map(is_exact, values)):
        return _from_array(_exactly(values), stem), 1
    name = getattr(data, "name", None)
    column = Column(values, str(name or stem))
    column.numbers()
    return Matrix(
        column.n,
        [column.held.part(None)],
        [None if name is None and stem == "x" else column.name],
        column.index,
    ), 1


def _unwrapped(data: Any) -> Any:
    """A model matrix from formulaic, as named columns."""
    inner = data.__wrapped__
    if isinstance(inner, np.ndarray):
        return dict(zip(data.model_spec.column_names, inner.T, strict=True))
    return inner


def _from_nested(data: Any) -> Array:
    try:
        values = np.asarray(data)
        return np.asarray(data, dtype=object) if values.dtype.kind in "US" else values
    except ValueError as error:
        raise BadInput("The rows have different lengths. Give each row one value for each column.") from error


def _from_array(values: Array, stem: str, labels: Any = None) -> Matrix:
    lines = values[None] if values.ndim == 1 else values.T
    names = labels or ([stem] if values.ndim == 1 and stem != "x" else None)
    return Matrix(len(values), [Held(lines, borrow=values.size > COPY_LIMIT)], names)


def _from_any_array(values: Array, labels: Any, stem: str) -> Matrix:
    if values.dtype == object and any(map(is_exact, values.flat)):
        return _from_array(_exactly(values), stem)
    if values.dtype.kind in "fiub" and not np.ma.is_masked(values):
        return _from_array(np.asarray(values), stem, labels)
    return _from_frame({f"{stem}{j}": values[:, j] for j in range(values.shape[1])})


def _from_frame(data: Any) -> Matrix:
    keys = keys_of(data) or []
    names = [str(key) for key in keys]
    if (
        library(data) == "pandas"
        and data.size <= COPY_LIMIT
        and set(data.dtypes) <= {np.dtype(float), np.dtype(int)}
    ):
        return Matrix(len(data), [Held(data.to_numpy(float).T, borrow=False)], names, data.index)
    columns = Columns(data)
    parts = []
    for name in names:
        source = columns.source(name)
        if str(getattr(source, "dtype", "object")) == "object" and any(map(is_exact, source)):
            parts.append(Held(_exactly(np.array(list(source), dtype=object))[None], owned=True))
        else:
            columns[name].numbers()
            parts.append(columns[name].held.part(None))
    return Matrix(columns.n, parts, names, index_of(data) if columns.index is None else columns.index)


def _exactly(values: Array) -> Array:
    entries = np.empty(values.size, dtype=object)
    entries[:] = [exact(x) for x in values.flat]
    if bad := [x for x in entries if not x.is_Rational and (x.has(sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I))]:
        raise BadInput(f"The entry {bad[0]} is not real and finite. Remove or replace it.")
    return entries.reshape(values.shape)


def present(values: Array) -> Any:
    return matrix_of(values) if values.dtype == object else frozen(values)
