"""Sums over row blocks that Dask holds. The rows are never gathered."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from hilbert.ground.arrays import Array
from hilbert.ground.blocks import Block, Rows, Sums, as_worker, one_blas_thread, total
from hilbert.ground.column import Held
from hilbert.ground.errors import BadInput


def not_gathered() -> BadInput:
    return BadInput(
        "This needs all the rows in one place, and these are distributed. With Dask, projections on spans, "
        "sandwich and infer without clusters work. For the rest, .compute() the columns that you need."
    )


class Partitioned:
    """`local(*arguments)` makes the rows of one partition, from arguments that may be delayed."""

    def __init__(self, local: Callable[..., Rows], arguments: Sequence[Sequence[Any]]) -> None:
        self.local, self.arguments = local, arguments

    def sums(self, f: Callable[[Block], Sums]) -> list[Sums]:
        import dask

        task = dask.delayed(_Task(self.local, f), pure=False, traverse=False)
        return list(dask.compute(*(task(i, *arguments) for i, arguments in enumerate(self.arguments))))


class _Task:
    def __init__(self, local: Callable[..., Rows], f: Callable[[Block], Sums]) -> None:
        self.local, self.f = local, f

    def __call__(self, number: int, *arguments: Any) -> Sums:
        try:
            with one_blas_thread():
                return total(as_worker(self.local(*arguments).sums, self.f))
        except BadInput as error:
            raise BadInput(f"In partition {number}: {error}") from None


class Lines(Held):
    """A Dask array with one vector in each line."""

    is_distributed, borrowed = True, False

    def __init__(self, lines: Any) -> None:
        self.lines, self.shape, self.dtype = lines, lines.shape, lines.dtype

    @staticmethod
    def of(data: Any) -> tuple[Lines, int]:
        if hasattr(data, "divisions"):
            raise BadInput("For a Dask frame, use Empirical(frame) and name the columns.")
        if data.ndim not in (1, 2) or data.dtype.kind not in "fiub":
            raise BadInput(
                f"A vector or a matrix of numbers is needed, not {data.dtype} of shape {data.shape}."
            )
        if np.isnan(data.shape).any():
            raise BadInput("This Dask array does not know its chunks' lengths. Call .compute_chunk_sizes().")
        return Lines(data[None] if data.ndim == 1 else data.T), data.ndim

    def get(self) -> Array:
        raise not_gathered()

    def part(self, index: Any) -> Held:
        return Lines(self.lines[index])


def rows_of_arrays(parts: Sequence[Held], weights: Array | None, local: Callable[..., Rows]) -> Rows:
    lengths = next(part.lines.chunks[1] for part in parts if isinstance(part, Lines))
    slices = list(itertools.starmap(slice, itertools.pairwise([0, *itertools.accumulate(lengths)])))
    pieces = [
        part.lines.rechunk((-1, lengths)).to_delayed(optimize_graph=False).ravel()
        if isinstance(part, Lines)
        else [_piece(part.get(), at) for at in slices]
        for part in parts
    ]
    shares = [None if weights is None else weights[at] for at in slices]
    return Partitioned(partial(_spread, local), list(zip(shares, *pieces, strict=True)))


def _piece(values: Array, at: slice) -> Any:
    # A constant travels as one number.
    return values[:, at] if values.strides[1] else (values[:, :1].copy(), at.stop - at.start)


def _spread(local: Callable[..., Rows], weights: Array | None, *pieces: Any) -> Rows:
    if any(np.ma.is_masked(piece) for piece in pieces if not isinstance(piece, tuple)):
        raise BadInput("The array has a masked entry. Fill it, or drop the row.")
    arrays = [
        np.broadcast_to(p[0], (len(p[0]), p[1])) if isinstance(p, tuple) else np.asarray(p) for p in pieces
    ]
    return local(arrays, weights)


def stack(parts: Sequence[Held]) -> Any:
    import dask.array

    return dask.array.concatenate([part.lines if isinstance(part, Lines) else part.get() for part in parts])


def combine(parts: Sequence[Held], C: Array) -> Lines:
    """Combinations of the vectors, still lazy."""
    return Lines((stack(parts)[: len(C)].T @ C).T)
