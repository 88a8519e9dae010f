"""Questions that floats cannot settle, answered at points of a law's support in 60-digit arithmetic."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from hilbert.ground.arrays import Array
from hilbert.probability.law import Law
from hilbert.probability.quadrature.axes import Standardised, probe
from hilbert.probability.quadrature.nodes import Column, Points, at
from hilbert.probability.variables import Applied

_DIGITS = 60
_mp = mpmath.MPContext()
_mp.dps = _DIGITS
_FOLDS = {sp.Add: operator.add, sp.Mul: operator.mul, sp.Pow: operator.pow}


class Inexact(Exception):
    """A Python function has only the digits of its floats."""


def _precisely(f: sp.Expr, points: Points, memo: dict[Any, Array]) -> Array:
    """f at points that are taken as exact."""
    if f in memo:
        return memo[f]
    n = len(next(iter(points.values())))
    if f.is_number:
        value = np.full(n, _mp.mpf(f.evalf(_DIGITS)), dtype=object)
    elif f.is_Symbol:
        value = np.frompyfunc(_mp.mpf, 1, 1)(points[f])
    elif isinstance(f, sp.Piecewise):
        value = np.full(n, _mp.nan, dtype=object)
        for branch, condition in reversed(f.args):
            value = np.where(at(condition, dict(points)), _precisely(branch, points, memo), value)
    elif isinstance(f, Applied):
        if not isinstance(f.function, Column) or not f.function.exact:
            raise Inexact
        numbers = np.array([_mp.mpf(v.evalf(_DIGITS)) for v in f.function.exact])
        value = numbers[at(f.arguments[0], dict(points)).astype(int)]
    else:
        value = np.array(
            [_call(f, xs) for xs in zip(*(_precisely(g, points, memo) for g in f.args), strict=True)]
        )
    memo[f] = value
    return value


def _call(f: sp.Expr, xs: Sequence[Any]) -> Any:
    try:
        if f.func in _FOLDS:
            value = functools.reduce(_FOLDS[f.func], xs)
        elif isinstance(f, sp.Max | sp.Min | sp.Abs):
            value = abs(xs[0]) if len(xs) == 1 else max(xs) if isinstance(f, sp.Max) else min(xs)
        elif len(xs) == 1 and hasattr(_mp, f.func.__name__):
            value = getattr(_mp, f.func.__name__)(*xs)
        else:
            value = f.func(*(sp.Float(x, _DIGITS) for x in xs)).evalf(_DIGITS)
        return _mp.mpf(value)
    except (ArithmeticError, TypeError, ValueError):
        return _mp.nan


def _support(standard: Standardised, weight: sp.Expr, reach: float) -> Points:
    points = probe(standard.axes, {}, reach)
    possible = np.ones(len(next(iter(points.values()))), bool)
    for factor in (standard(weight), *(f for axis in standard.axes for f in axis.density)):
        possible &= abs(at(factor, dict(points))) > 0
    return {x: values[possible] for x, values in points.items()}


@np.errstate(all="ignore")
def vanish(law: Law, terms: Sequence[sp.Expr], null: Array, weight: sp.Expr) -> bool:
    """Whether the terms have as many linear relations as `null` has columns, close to those columns.

    Newton's method takes a true relation from 16 digits to 40; one that was only rounding stalls.
    """
    from scipy.linalg import qr

    standard = Standardised(law, [*terms, weight])
    if not standard.axes:
        return True
    points, memo = _support(standard, weight, reach=4), dict[Any, Array]()
    try:
        T = np.array([_precisely(standard.substituted(f), points, memo) for f in terms]).T
    except Inexact:
        return True
    T = T[np.isfinite(T.astype(float)).all(axis=1)]
    scale = np.median(abs(T.astype(float)), axis=0) if len(T) else np.ones(len(terms))
    scale = np.where(scale > 0, scale, 1)
    T, N = T / scale, null * scale[:, None]
    T = T / np.maximum(abs(T.astype(float)).max(axis=1, keepdims=True), 1)
    free = qr(N.T, mode="r", pivoting=True)[1][N.shape[1] :]
    residual, A = T @ (N / abs(N).max(axis=0)), T[:, free]
    for _ in range(12):
        if abs(rounded := residual.astype(float)).max(initial=0) < 1e-40:
            return True
        if len(free):
            residual = residual - A @ np.linalg.lstsq(A.astype(float), rounded)[0]
    return False


@np.errstate(all="ignore")
def evaluates_well(law: Law, f: sp.Expr, tol: float) -> bool:
    """Whether floats give f to within tol, far into the tails too. A closed form may cancel there."""
    symbols = list(f.free_symbols)
    standard = Standardised(law, symbols)
    inner = _support(standard, sp.S.One, reach=1)
    values = np.array(
        [at(standard.substituted(x), dict(inner)) + 0 * next(iter(inner.values())) for x in symbols]
    )
    order = np.argsort(values, axis=1)
    chosen = np.unique(order[:, np.linspace(0, order.shape[1] - 1, 8).astype(int)])
    # The corners of the support, where 0/0 is likeliest. They weigh little, so less is asked there.
    corners = law.at(np.tile([1e-4, 1 - 1e-4], (law.width(symbols), 1)), symbols)
    points = {x: np.r_[row[chosen], corners[x.name]] for x, row in zip(symbols, values, strict=True)}
    try:
        true = _precisely(f, points, {}).astype(float)
    except Inexact:
        return True
    allowed = tol * np.r_[np.ones(len(chosen)), 1e4, 1e4] * (abs(true) + np.median(abs(true)))
    return bool((abs(at(f, dict(points)) - true) <= allowed).all())
