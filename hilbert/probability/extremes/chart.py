"""The support of some coordinates as an image of ℝᵈ, in which each end lies exponentially far out.

At z = 10 a normal coordinate is 11 000 standard deviations from its mean, and a uniform one is 5e-5 from its
end. So a few points reach places where no sample would ever go.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hilbert.ground import special
from hilbert.ground.scalars import fraction
from hilbert.probability.distribution import Array, Distribution, Univariate
from hilbert.probability.evaluation import compute
from hilbert.probability.extremes.precise import Lost, Number, Point, may_vanish, steady
from hilbert.probability.families.counts import Bernoulli, Binomial, Poisson
from hilbert.probability.families.density import Density
from hilbert.probability.families.finite import Finite, Rows
from hilbert.probability.families.foreign import Scipy
from hilbert.probability.families.halfline import Gamma
from hilbert.probability.families.interval import Beta
from hilbert.probability.families.line import Normal
from hilbert.probability.families.multinormal import MultivariateNormal
from hilbert.probability.steps import Step

BITS = 400
_SAMPLE, _ROUNDS = 256, 10


class Axis(NamedTuple):
    z: sp.Symbol
    coordinate: sp.Symbol
    discrete: bool
    atoms: int = 0  # how many, for a Finite
    ends: tuple[int, ...] = ()  # the directions in which ever new values lie


class Chart:
    """Formulas for the coordinates that `fs` depend on, and the factors of the density of z."""

    def __init__(self, steps: Sequence[Step], fs: Iterable[sp.Expr]) -> None:
        needed = set().union(*(f.free_symbols for f in fs))
        for step in reversed(steps):
            needed |= step.rule.free_symbols
        self.axes: list[Axis] = []
        self.formulas: list[tuple[Any, Any]] = []
        self.factors: list[sp.Expr] = []
        self.whole: set[sp.Symbol] = set()
        self._foreign: list[tuple[sp.Symbol, Scipy]] = []
        for symbols, rule in steps:
            if not isinstance(rule, Distribution):
                self._define(symbols[0], rule)
            elif isinstance(rule, Finite | Bernoulli):
                table = Finite({0: 1 - rule.p, 1: rule.p}) if isinstance(rule, Bernoulli) else rule
                self.formulas.append(((self._axis(symbols[0], True, len(table)), symbols), table.map(steady)))
                self.whole.update(symbols if table.free_symbols <= self.whole or rule is not table else ())
            elif isinstance(rule, MultivariateNormal):
                self._normals(symbols, rule, [i for i, x in enumerate(symbols) if x in needed])
            elif isinstance(rule, Density):
                for x, low, high in rule.limits:
                    self._spread(x, x, low, high)
                self.factors.append(steady(rule.expression))
            elif isinstance(rule, Univariate):
                self._family(symbols[0], rule)

    def _axis(self, x: sp.Symbol, discrete: bool, atoms: int = 0) -> sp.Symbol:
        self.axes.append(Axis(sp.Symbol(f"\0z{len(self.axes)}"), x, discrete, atoms))
        return self.axes[-1].z

    def _define(self, x: sp.Symbol, formula: sp.Expr) -> None:
        self.formulas.append((x, steady(formula)))
        if may_vanish(formula, self.whole):
            self.whole.add(x)

    def _normals(self, symbols: tuple[sp.Symbol, ...], rule: MultivariateNormal, kept: list[int]) -> None:
        cov = rule.cov
        part = MultivariateNormal([rule.mean[i] for i in kept], [[cov[i][j] for j in kept] for i in kept])
        lower, variances = part.factor()
        if 0 in variances:  # then a combination of them is constant
            self.whole.update(symbols)
        noise = [sp.Symbol(f"\0e{symbols[i].name}") for i in kept]
        for i, e, mean, row, variance in zip(kept, noise, part.mean, lower, variances, strict=True):
            if variance == 0:
                self._define(e, variance)
            else:
                self._family(e, Normal(0, sp.sqrt(variance)))
                self.axes[-1] = self.axes[-1]._replace(coordinate=symbols[i])
            self._define(symbols[i], sp.Add(mean, *(c * n for c, n in zip(row, noise, strict=True))))

    def _family(self, x: sp.Symbol, rule: Univariate) -> None:
        location, scale, standard = rule.standard()
        s = x if standard is rule else sp.Symbol(f"\0s{x.name}")
        self._spread(x, s, *standard.support, standard)
        if isinstance(standard, Scipy):
            self._foreign.append((s, standard))
        elif (density := standard.density(s)) is not None:
            self.factors.append(steady(density))
        if s != x:
            self._define(x, location + scale * s)

    def _spread(self, x: sp.Symbol, s: sp.Symbol, low: sp.Expr, high: sp.Expr, rule: Any = None) -> None:
        """Define s as a function of a new z, with about one standard deviation to a unit near z = 0."""
        discrete = rule is not None and rule.discrete
        z = self._axis(x, discrete)
        ends = tuple(side for side, end in ((1, high), (-1, low)) if end.is_infinite or not discrete)
        self.axes[-1] = self.axes[-1]._replace(ends=ends)
        centre, width = _shape(rule)
        y, slope = z, sp.S.One
        if width != 1:
            y = sp.asinh(width * sp.sinh(z))
            slope = width * sp.cosh(z) / sp.cosh(y, evaluate=False)
        grown, high = centre * sp.exp(y), high + 1 if discrete else high
        if low.is_infinite and high.is_infinite:
            value, slope = centre * sp.sinh(z), centre * sp.cosh(z)
        elif low.is_infinite or high.is_infinite:
            value, slope = (
                (high - 1 / grown, slope / grown) if low.is_infinite else (low + grown, slope * grown)
            )
        else:
            value, slope = (
                low + (high - low) / (1 + 1 / grown),
                (high - low) * slope / (2 + grown + 1 / grown),
            )
        if discrete:
            value, slope = sp.floor(value, evaluate=False), 1 + slope
            value = value if high.is_infinite else sp.Min(value, high - 1, evaluate=False)
            self.whole.add(s)
        self.formulas.append((s, value))
        self.factors.append(slope)

    def floats(self, z: Array) -> dict[str, Array]:
        """The coordinates at each column of z."""
        points = {axis.z.name: row for axis, row in zip(self.axes, z, strict=True)}
        for target, formula in self.formulas:
            if isinstance(formula, Finite):
                index = _index(points[target[0].name], len(formula))
                values = formula.pick(index, formula.table(points)[0])
                points.update(zip((x.name for x in target[1]), values, strict=True))
            else:
                points[target.name] = compute(formula, points)
        return points

    def values(self, f: sp.Expr, z: Array) -> Array:
        """f at each column of z. It is 1e308 on atoms of probability zero and in holes of a density."""
        try:
            points = self.floats(z)
            return np.where(self._possible(points), np.broadcast_to(compute(f, points), z.shape[1:]), 1e308)
        except (ArithmeticError, LookupError, ValueError):
            # A user's function owes no answer where no sample would go.
            if (near := abs(z).max(axis=0, initial=0) < 2).all():
                raise
            values = np.full(len(near), 1e308)
            values[near] = self.values(f, z[:, near]) if near.any() else ()
            return values

    def point(self, z: Sequence[Any], bits: int = BITS) -> tuple[Point, Callable[[], Number]]:
        """The coordinates at z, precisely, and the means to ask for the density of z."""
        at = Point(bits, self.whole)
        at.values.update((axis.z, at.mp.mpf(value)) for axis, value in zip(self.axes, z, strict=True))
        factors = list(self.factors)
        for target, formula in self.formulas:
            if not isinstance(formula, Finite):
                at.values[target] = at(formula)
                continue
            i = int(_index(float(at(target[0])), len(formula)))
            if isinstance(formula, Rows):
                values = [sp.Rational(fraction(value)) for value in formula.table({})[0][i].tolist()]
            else:
                values = list(formula.values[i])
                factors.append(formula.probabilities[i])
            at.values.update(zip(target[1], map(at, values), strict=True))

        def density() -> Number:
            value = abs(at.mp.fprod(map(at, factors)))
            for s, rule in self._foreign:
                logarithm, error = rule.far_log_density(at(s), at.mp)
                if not logarithm < np.inf:
                    raise Lost
                value *= at.exp(at.mp.mpf(logarithm)) if logarithm > -np.inf else 0
                at.blur = max(at.blur, error)
            if at.saturated:
                raise Lost
            return value

        return at, density

    def sample(self, spread: float | None = None) -> Array:
        """Fixed points z: near the centre and far from it, and on every atom of each Finite."""
        rng = np.random.default_rng(0)
        n = max([_SAMPLE, *(axis.atoms for axis in self.axes)])
        shape = len(self.axes), n
        z = rng.standard_normal(shape) * (spread or rng.choice([1.0, 1.0, 3.0, 8.0, 30.0], shape))
        for row, axis in zip(z, self.axes, strict=True):
            if axis.atoms:
                row[:] = special.logit((rng.permutation(n) % axis.atoms + 0.5) / axis.atoms)
        if not spread:  # the corners, which random signs would miss in many dimensions
            z = np.hstack([z, np.outer(np.ones(len(z)), [-30.1, -8.1, 8.1, 30.1])])
        return z

    @np.errstate(all="ignore")
    def lowest(self, f: sp.Expr) -> Array:
        """Rows z at which f is undefined, or as low as a shrinking random search finds."""
        z = self.sample()
        values, rng = self.values(f, z), np.random.default_rng(1)
        remote = np.argsort(abs(z).max(axis=0, initial=0))
        found = [
            z[:, remote[test[remote]][:3]]
            for test in (np.isnan(values), values == np.inf, values < 0, values == 0)
        ]
        if not np.any(values < 0):
            # Follow the best point overall, and the best of the near ones: the far ones may sit on a plateau.
            starts = [part[np.argsort(values[part])[:2]] for part in (remote, remote[: _SAMPLE // 4])]
            best = z[:, np.concatenate(starts)]
            for size in 4 * 0.3 ** np.arange(_ROUNDS):
                moves = size * rng.standard_normal((*best.shape, 48)) * (np.arange(48) > 0)
                tried = best[..., None] + moves
                heights = self.values(f, tried.reshape(len(z), best.shape[1] * 48)).reshape(-1, 48)
                best = tried[
                    :, np.arange(len(heights)), np.argmin(np.nan_to_num(heights, nan=np.inf), axis=1)
                ]
            found.append(best)
        return np.hstack(found).T

    def _possible(self, points: dict[str, Array]) -> Array:
        possible = np.True_
        for target, formula in self.formulas:
            if isinstance(formula, Finite) and not isinstance(formula, Rows):
                index = _index(points[target[0].name], len(formula))
                possible = possible & (formula.pick(index, formula.table(points)[1][:, None])[0] > 0)
        for factor in self.factors:
            for piecewise in factor.atoms(sp.Piecewise) & set(sp.Mul.make_args(factor)):
                possible = possible & (compute(piecewise, points) != 0)
        return possible


def _index(z: Array, atoms: int) -> Array:
    return np.minimum(atoms * special.expit(z), atoms - 1).astype(int)


def _shape(rule: Distribution | None) -> tuple[sp.Expr, sp.Expr]:
    """A typical size (odds, on a bounded support), and the relative spread about it, at most one."""
    if isinstance(rule, Gamma | Poisson):
        size = rule.moment(1) + 1
        return size, 1 / sp.sqrt(size) if size.free_symbols else sp.S.One
    if isinstance(rule, Beta | Binomial):
        a, b = (rule.n * rule.p, rule.n * (1 - rule.p)) if isinstance(rule, Binomial) else rule.parameters
        return (a + 1) / (b + 1), 1 / sp.sqrt(1 + (a * b / (a + b + 1))) if rule.free_symbols else sp.S.One
    return sp.S.One, sp.S.One
