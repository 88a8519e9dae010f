"""The law of each variable of a density given the outer ones, with the inner ones integrated out."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import sympy as sp

from hilbert.ground.errors import BadInput, TooLarge
from hilbert.probability.distribution import Array, Points
from hilbert.probability.evaluation import compute
from hilbert.probability.families.panels import Panels

Limit = tuple[sp.Symbol, sp.Expr, sp.Expr]
_ROWS = 512  # tabulated together
_WORK, _WORK_PER_POINT = 1.5e7, 1500  # values of the density


class Level:
    """One variable. It holds the factors of the density that no inner variable enters."""

    def __init__(self, factors: Sequence[sp.Expr], limits: Sequence[Limit], work: list[float]) -> None:
        (self.x, self._low, self._high), *deeper = limits
        later = [f for f in factors if f.has(*(x for x, _, _ in deeper))]
        self._own, self._work = sp.Mul(*(f for f in factors if f not in later)), work
        self.inner = Level(later, deeper, work) if deeper else None
        names = {x.name for f in (self._own, self._low, self._high) for x in f.free_symbols}
        self._given: set[str] = (names | (self.inner._given if self.inner else set())) - {self.x.name}
        self._cuts = _kinks(self._own, self.x)
        self._fixed: Panels | None = None

    def allow(self, points: int) -> None:
        self._work[0] = _WORK + _WORK_PER_POINT * points

    def _panels(self, given: Points, n: int) -> Panels:
        def log_f(rows: Array, x: Array) -> Array:
            self._work[0] -= x.size
            if self._work[0] < 0:
                raise TooLarge(
                    "This Density is too costly to integrate numerically. Write it one coordinate at a "
                    "time, each given the earlier ones."
                )
            points = {name: values[rows] for name, values in given.items()} | {self.x.name: x}
            return logarithm(self._own, points) + (self.inner.log_total(points)[0] if self.inner else 0.0)

        low, high, *cuts = (compute(f, given) + np.zeros(n) for f in (self._low, self._high, *self._cuts))
        return Panels(log_f, low, high, cuts)

    def _each(self, points: Points, x: Array, ask: Callable[[Panels, Array, Array], Array]) -> Array:
        """`ask(panels, rows, x)` at all points, a few rows at a time."""
        x, *columns = np.broadcast_arrays(x, *(points[name] for name in self._given))
        flat, given = x.ravel(), {name: c.ravel() for name, c in zip(self._given, columns, strict=True)}
        if not given and self._fixed is None:
            self._fixed = self._panels({}, 1)
        parts, size = [], _ROWS if given else 16 * _ROWS
        for start in range(0, flat.size, size):
            n, rows = len(part := flat[start : start + size]), slice(start, start + size)
            panels = self._fixed or self._panels({name: c[rows] for name, c in given.items()}, n)
            parts.append(ask(panels, np.arange(n) if given else np.zeros(n, int), part))
        result = np.concatenate(parts, axis=-1) if parts else flat
        return result.reshape((*result.shape[:-1], *x.shape))

    def log_total(self, points: Points) -> Array:
        """The logarithm of the integral over this variable and the inner ones, and its error."""
        return self._each(points, 0.0, lambda p, rows, _: np.array([p.log_total[rows], p.error[rows]]))

    def cdf(self, x: Array, points: Points) -> Array:
        return self._each(points, x, Panels.cdf)

    def quantile(self, u: Array, points: Points) -> Array:
        def ask(panels: Panels, rows: Array, u: Array) -> Array:
            if not np.all((panels.error < 1e-5) & np.isfinite(panels.log_total)):
                raise BadInput(
                    f"The Density of {self.x.name} is too sharp or too rough to tabulate in floats. "
                    "Shift or transform the variable, or use a named family."
                )
            return panels.quantile(rows, u)

        return self._each(points, u, ask)


@np.errstate(all="ignore")
def logarithm(f: sp.Expr, points: Points) -> Array:
    """log|f|, without passing through exponentials that would underflow."""
    if f.func is sp.exp:
        return compute(f.args[0], points)
    if f.is_Mul and (f.has(sp.exp) or not 1e-50 < abs(f.as_coeff_Mul()[0]) < 1e50):
        return sum(logarithm(factor, points) for factor in f.args)
    if f.is_Pow and f.exp.is_Number:
        return float(f.exp) * logarithm(f.base, points)
    plain = np.log(abs(compute(f, points)))
    if f.is_number and f != 0 and not np.isfinite(plain):
        return float(sp.log(abs(f.evalf())))
    if f.is_Add and f.has(sp.exp) and not np.isfinite(plain).all():
        highest = np.max(np.broadcast_arrays(*(logarithm(term, points) for term in f.args)), axis=0)
        return np.where(np.isfinite(plain) | (abs(highest) < 700), plain, highest)
    return plain


def _kinks(f: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Where f switches formula, as far as that is a linear or quadratic equation in x."""
    switches = [r.lhs - r.rhs for r in f.atoms(sp.Rel)] + [g.args[0] for g in f.atoms(sp.Abs, sp.Heaviside)]
    switches += [g.args[0] - g.args[1] for g in f.atoms(sp.Max, sp.Min)]
    roots = set()
    for equation in filter(None, (g.as_poly(x) for g in switches if g.has(x))):
        c, b, a = map(equation.nth, range(3))
        if equation.degree() == 1:
            roots.add(-c / b)
        elif equation.degree() == 2 and not (discriminant := b**2 - 4 * a * c).is_negative:
            roots.update((sign * sp.sqrt(discriminant) - b) / (2 * a) for sign in (1, -1))
    return list(roots)


def outermost(density: sp.Expr, limits: Sequence[Limit]) -> Level:
    factors: list[sp.Expr] = []
    for factor in sp.Mul.make_args(density):
        # exp(−x − y) is a product too, which spares one integral for each value of x.
        terms = sp.Add.make_args(factor.args[0]) if factor.func is sp.exp else ()
        separable = terms and all(sum(term.has(x) for x, _, _ in limits) <= 1 for term in terms)
        factors += map(sp.exp, terms) if separable else [factor]
    return Level(factors, limits, [0.0])
