"""The values of a random variable, right even where its terms cancel."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import sympy as sp

from hilbert.ground.arrays import Array, frozen
from hilbert.ground.blocks import Block, block_size
from hilbert.ground.columns import Columns, keys_of
from hilbert.ground.errors import BadInput
from hilbert.ground.printing import text
from hilbert.ground.scalars import exact
from hilbert.ground.wide import Wide
from hilbert.probability.evaluation import compute
from hilbert.probability.expansion import Expansion, centre_of
from hilbert.probability.levels import numeric_names
from hilbert.probability.points import DataPoints, Points
from hilbert.probability.variables import Applied, is_several, listed, variable

_MOST_MENDED = 2000  # points, at a few milliseconds each


class AtomBlock(Block):
    """The atoms of an expansion at some points."""

    def __init__(self, expansion: Expansion, points: Points, weights: Array | None, at: slice) -> None:
        self.expansion, self.points, self.weights, self.at = expansion, points, weights, at

    def pieces(self) -> list[Array]:
        return [self._present(self.expansion.values(self.points))]

    def wide(self) -> Wide:
        return self.expansion.wide_values(self.points).map(self._present)

    def _present(self, values: Array) -> Array:
        """A point of weight zero is not there, whatever the values at it."""
        if self.weights is None or self.weights.all():
            return values
        return np.where(self.weights[..., None, :] > 0, values, 0.0)

    def explain(self) -> None:
        for f, line in zip(self.expansion.expressions(), np.moveaxis(self.values[0], -2, 0), strict=True):
            require_defined(f, line, self.points)


def require_defined(f: sp.Expr, values: Array, points: Points) -> None:
    if np.isfinite(values).all():
        return
    i, names, row = int(np.argmin(np.isfinite(values))), sorted(numeric_names(f)), ""
    if isinstance(points, DataPoints):
        for name in names:
            points.columns[name].require_finite()
        row = f"in row {points.columns.position(int(np.arange(points.columns.n)[points.at].flat[i]))}, "
    point = ", ".join(f"{name} = {points[name].flat[i]:g}" for name in names)
    raise BadInput(f"{text(f)} is undefined or overflows {row}where {point}. Change the term, or the data.")


def numeric_columns(columns: Columns, fs: list[sp.Expr]) -> dict[str, Array]:
    """The columns that these variables use as numbers."""
    arrays = {}
    for f in fs:
        for name in numeric_names(f):
            # A gap in a plain coordinate shows in the result. Inside a function it could vanish.
            arrays[name] = columns[name].numbers() if f.is_Symbol else columns.numbers(name)
    return arrays


def values_at_rows(f: sp.Expr, columns: Columns) -> Array:
    arrays, n = numeric_columns(columns, [f]), columns.n
    points, memo = DataPoints(columns, arrays, slice(0, n), (n,)), dict[Any, Any]()
    values = np.broadcast_to(compute(f, points, memo), n)
    if n and np.isfinite(values).all() and _cancels(f, memo):
        values = _by_atoms(f, columns, arrays)
    if not f.has(Applied):
        values = _mended(f, values, points, memo)
    require_defined(f, values, points)
    return np.array(values, dtype=float)


def _by_atoms(f: sp.Expr, columns: Columns, arrays: dict[str, Array]) -> Array:
    """The values from centred atoms, combined beyond float64."""
    n = columns.n
    expansion = Expansion([f], lambda name: centre_of(arrays[name])[0])
    W = Wide.exact([[expansion.columns[0].get(i, 0)] for i in range(len(expansion.atoms))])
    size = block_size(len(expansion.atoms))
    slices = [slice(start, min(start + size, n)) for start in range(0, n, size)]
    blocks = (
        AtomBlock(expansion, DataPoints(columns, arrays, at, (at.stop - at.start,)), None, at)
        for at in slices
    )
    return np.concatenate([block.combine(W)[0] for block in blocks])


def _mended(f: sp.Expr, values: Array, points: Points, memo: dict[Any, Any]) -> Array:
    """The values, taken again by sympy at points where a difference such as erf(a) − erf(b) cancels."""
    lost = np.zeros(len(values), bool)
    for g in memo:
        if g.is_Add and any(term.has(sp.erf, sp.erfc, sp.exp) for term in g.args):
            lost |= np.abs(memo[g]) < 1e-5 * functools.reduce(np.maximum, (np.abs(memo[t]) for t in g.args))
    if not 0 < np.count_nonzero(lost) <= _MOST_MENDED:
        return values
    values, formula, symbols = values.copy(), exact(f), list(f.free_symbols)

    @functools.cache
    def at(point: tuple[float, ...], rough: float) -> float:
        number = formula.xreplace(dict(zip(symbols, map(sp.Rational, point), strict=True)))
        with suppress(ArithmeticError, TypeError):  # it is zero, or undefined
            return float(number.evalf(17, maxn=400, strict=True))
        return rough

    columns = [points[x.name] for x in symbols]
    for i in np.flatnonzero(lost):
        values[i] = at(tuple(column[i] for column in columns), values[i])
    return values


def _cancels(f: sp.Expr, values: dict[Any, Any]) -> bool:
    """Whether a sum in f, of those that can be multiplied out, is much smaller than its terms."""
    if f.is_Add and 100 * np.abs(values[f]).max() < max(np.abs(values[t]).max() for t in f.args) < 1e290:
        return True
    return (f.is_Add or f.is_Mul or f.is_Pow) and any(_cancels(part, values) for part in f.args)


def evaluate(f: Any, points: Any) -> Array:
    """A random variable at given points: a frame, or `{X: values}` with values that broadcast together.

    For a list of variables, the last axis runs through them.

    >>> X = sp.Symbol("X")
    >>> evaluate(1 + X**2, {X: [0, 1, 2]})
    array([1., 2., 5.])
    """
    fs = [variable(g) for g in listed(f)]
    shape: tuple[int, ...] | None = None
    if isinstance(points, Mapping) and points:
        points, shape = _flattened(points)
    elif keys_of(points) is None:
        raise BadInput("Give the points by name: evaluate(f, {X: values}), or a frame.")
    columns = Columns(points)
    shape = (columns.n,) if shape is None else shape
    values = [values_at_rows(g, columns).reshape(shape) for g in fs]
    return frozen(np.stack(values, axis=-1) if is_several(f) else values[0])


def _flattened(points: Mapping[Any, Any]) -> tuple[dict[Any, Any], tuple[int, ...]]:
    try:
        shape = np.broadcast_shapes(*map(np.shape, points.values()))
    except ValueError as error:
        raise BadInput(
            "The values have shapes that do not broadcast together. Make their lengths equal."
        ) from error

    def flat(values: Any) -> Any:
        if len(shape) == 1 and np.shape(values) == shape:
            return values
        return np.broadcast_to(
            np.ma.filled(values, np.nan) if np.ma.is_masked(values) else values, shape
        ).ravel()

    return {key: flat(values) for key, values in points.items()}, shape
