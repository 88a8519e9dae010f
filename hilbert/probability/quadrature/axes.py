"""A law as standardised axes of integration, with each coordinate an expression in them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from hilbert.ground.arrays import Array
from hilbert.ground.lazy import cached_property
from hilbert.probability.distribution import Distribution, Univariate
from hilbert.probability.families.counts import Bernoulli, Binomial, Poisson
from hilbert.probability.families.density import Density
from hilbert.probability.families.finite import Finite, Rows
from hilbert.probability.families.foreign import Scipy
from hilbert.probability.families.halfline import Gamma, LogNormal
from hilbert.probability.families.interval import Beta, Uniform
from hilbert.probability.families.line import Laplace, Normal, StudentT
from hilbert.probability.families.multinormal import MultivariateNormal
from hilbert.probability.law import Law
from hilbert.probability.quadrature.nodes import Column, Quantile, RootBeta, RootDensity, Smooth, at, choice
from hilbert.probability.quadrature.rewriting import Stabiliser, substitute
from hilbert.probability.variables import Applied

NORMAL = Normal()
_SMOOTH = (Normal, Uniform, Laplace, StudentT, Gamma, Poisson, Binomial)  # between the ends and the breaks
_PROBE = 128
_MOST_EXACT = 30  # coordinates of a block of rounded floats; exact pivots grow by 100 bits with each
_FAR = 30  # a location of more scales than this costs digits


@dataclass(frozen=True, eq=False)
class Axis:
    """One variable of integration: on an interval, on the integers in one, or on the listed `values`."""

    symbol: sp.Symbol
    density: tuple[sp.Expr, ...] = ()  # its factors
    low: sp.Expr = -sp.oo
    high: sp.Expr = sp.oo
    centre: sp.Expr = sp.S.Zero
    spread: sp.Expr = sp.S.One
    marks: tuple[float, ...] = ()  # where panels start, in spreads from the centre
    discrete: bool = False
    values: Array | None = None
    family: Univariate | None = None
    partners: tuple[sp.Symbol, ...] = ()  # the axes of one joint density

    @property
    def expressions(self) -> tuple[sp.Expr, ...]:
        return (self.low, self.high, self.centre, self.spread, *self.density)

    @cached_property
    def symbols(self) -> frozenset[sp.Symbol]:
        """Itself, and what its law depends on."""
        return frozenset([self.symbol, *self.partners]).union(*(e.free_symbols for e in self.expressions))

    def map(self, change: Callable[[sp.Expr], sp.Expr]) -> Axis:
        low, high, centre, spread, *density = map(change, self.expressions)
        family = self.family and self.family.map(change)
        return replace(
            self, low=low, high=high, centre=centre, spread=spread, density=tuple(density), family=family
        )


def needed(axes: Iterable[Axis], expressions: Iterable[sp.Expr]) -> list[Axis]:
    """The axes in the expressions and those that they depend on, in order."""
    by_symbol = {axis.symbol: axis for axis in axes}
    found: set[sp.Symbol] = set()
    todo = set().union(*(e.free_symbols for e in expressions))
    while todo := (todo & by_symbol.keys()) - found:
        found |= todo
        todo = set().union(*(by_symbol[x].symbols for x in todo))
    return [axis for x, axis in by_symbol.items() if x in found]


def probe(axes: Iterable[Axis], given: dict[Any, Array], reach: float = 1) -> dict[Any, Array]:
    """Points that fill the bulk of each axis. A few of them go `reach` times as far."""
    steps, rng = np.arange(_PROBE), np.random.default_rng(0)
    points = {x: values[steps % len(values)] for x, values in given.items()}
    for axis in sorted(axes, key=lambda axis: axis.values is None):
        u = rng.permutation((steps + 0.4) / _PROBE)
        if axis.values is not None:
            points[axis.symbol] = axis.values[(u * len(axis.values)).astype(int)]
            continue
        low, high, centre, spread = (at(e, dict(points)) for e in axis.expressions[:4])
        if axis.marks:
            spread = spread * np.where(abs(u - 0.5) > 0.48, reach, 1)
            low, high = (np.clip(centre + spread * axis.marks[i], low, high) for i in (0, -1))
        x = low + u * (high - low)
        points[axis.symbol] = np.rint(x) if axis.discrete else x
    return points


class Standardised:
    """The `axes` behind some coordinates of a law. Calling it writes a random variable in them.

    With `by_quantiles`, a coordinate whose density may be wild becomes the quantile of a uniform axis.
    """

    def __init__(self, law: Law, expressions: Iterable[sp.Expr], by_quantiles: bool = False) -> None:
        self.axes: list[Axis] = []
        self.has_wild_density, self._by_quantiles = False, by_quantiles
        self._law = law
        self._coordinates: dict[sp.Symbol, sp.Expr] = {}
        self._discrete: set[sp.Symbol] = set()
        self._shifted: set[sp.Symbol] = set()
        self.stable = Stabiliser(self._discrete, self._shifted)
        for symbols, rule in law.needed(set().union(*(e.free_symbols for e in expressions))):
            values = self._step(symbols, rule)
            self._coordinates |= {x: value for x, value in zip(symbols, values, strict=True) if x != value}

    def __call__(self, f: sp.Expr) -> sp.Expr:
        return self.stable(self.substituted(f))

    def substituted(self, f: sp.Expr) -> sp.Expr:
        return substitute(f, self._coordinates)

    def _add(self, axis: Axis) -> sp.Symbol:
        self.axes.append(axis)
        if axis.discrete:
            self._discrete.add(axis.symbol)
        return axis.symbol

    def _step(self, symbols: tuple[sp.Symbol, ...], rule: Distribution | sp.Expr) -> list[sp.Expr]:
        if not isinstance(rule, Distribution):
            return [self.substituted(rule)]
        if isinstance(rule, Density):
            return self._density(rule)
        wild = self._is_wild(rule)
        self.has_wild_density |= wild
        rule = rule.map(self.substituted)
        if isinstance(rule, Finite):
            return self._finite(symbols, rule)
        if isinstance(rule, MultivariateNormal):
            return self._normals(symbols, rule)
        assert isinstance(rule, Univariate)
        return [self._univariate(symbols[0], rule, wild and self._by_quantiles)]

    def _is_wild(self, rule: Distribution) -> bool:
        """Gamma(0.001) has half its mass below the least float, and a mixture may hide a narrow part."""
        if isinstance(rule, Gamma | Beta):
            shapes = rule.parameters if isinstance(rule, Beta) else [rule.shape]
            return any(self._law.bounds(a).low < 0.1 for a in shapes)
        return isinstance(rule, Scipy) and type(rule.source).__name__ == "Mixture"

    def _univariate(self, x: sp.Symbol, rule: Univariate, by_quantile: bool = False) -> sp.Expr:
        if isinstance(rule, LogNormal):
            return sp.exp(self._univariate(sp.Dummy(x.name), Normal(*rule.parameters)))
        if isinstance(rule, Uniform) and not rule.free_symbols:
            low, high = (float(at(end, {})) for end in rule.parameters)
            if abs(low) <= _FAR * (high - low):  # its rule is the same at any scale, so nothing is rewritten
                height, centre, spread = map(sp.Float, (1 / (high - low), (low + high) / 2, (high - low) / 4))
                return self._add(Axis(x, (height,), *rule.support, centre, spread, family=rule))
        location, scale, family = rule.standard()
        z = x if (location, scale) == (0, 1) else sp.Dummy(x.name)
        if _is_far(location, scale):
            self._shifted.add(z)
        family = family.map(self.stable)
        if by_quantile or (isinstance(family, Scipy) and _has_hidden_pole(family)):
            u, theta = self._add(axis_of(sp.Dummy(x.name), Uniform())), family.parameters
            breaks = [(0.0,), (0.0,), *[()] * len(theta)]
            return location + scale * Applied.of(Quantile(family), "quantile", [u, 1 - u, *theta], breaks)
        if isinstance(family, Bernoulli):
            masses = choice(z, [self.stable(1 - family.p), family.p])
            return self._add(Axis(z, (masses,), discrete=True, values=np.arange(2.0), family=family))
        return location + scale * self._add(axis_of(z, family))

    def _normals(self, symbols: tuple[sp.Symbol, ...], rule: MultivariateNormal) -> list[sp.Expr]:
        lower, variances = rule.factor(roughly=rule.size > _MOST_EXACT)
        noise = []
        for x, mean, variance in zip(symbols, rule.mean, variances, strict=True):
            sd = sp.Rational(variance.evalf(40) ** sp.S.Half) if variance.is_number else sp.sqrt(variance)
            noise.append(sd * self._add(axis_of(sp.Dummy(x.name), NORMAL)))
            if _is_far(mean, sd):
                self._shifted.add(self.axes[-1].symbol)
        return [sp.Add(m, *map(sp.Mul, row, noise)) for m, row in zip(rule.mean, lower, strict=True)]

    def _density(self, rule: Density) -> list[sp.Expr]:
        sample = self._law.probe(rule.variables)
        places = {x: place(sample[x.name]) for x in rule.variables}
        shifts = {x: offset(*places[x]) for x in rule.variables}
        axes = {x: sp.Dummy(x.name) if shift else x for x, shift in shifts.items()}
        self._coordinates |= {x: shifts[x] + z for x, z in axes.items() if z != x}
        self._shifted |= {z for x, z in axes.items() if z != x}
        for i, (x, low, high) in enumerate(rule.limits, 1):
            density = sp.Mul.make_args(self(rule.expression)) if i == rule.size else ()
            centre, spread = map(sp.Float, places[x])
            marks = (-8, 8) if low.is_finite is not False and high.is_finite is not False else (-8, 0, 8)
            ends = self(low - shifts[x]), self(high - shifts[x])
            self._add(
                Axis(axes[x], density, *ends, centre - shifts[x], spread, marks, partners=(*axes.values(),))
            )
        return [self.substituted(x) for x in rule.variables]

    def _finite(self, symbols: tuple[sp.Symbol, ...], rule: Finite) -> list[sp.Expr]:
        i = sp.Dummy(symbols[0].name)
        if not rule.free_symbols:
            masses = Smooth.of(Column(rule.table({})[1]), "mass", [i])
        else:
            masses = choice(i, [self.stable(p) for p in rule.probabilities])
        self._add(Axis(i, (masses,), discrete=True, values=np.arange(float(len(rule)))))
        if isinstance(rule, Rows):
            return [Smooth.of(Column(column), "value", [i]) for column in rule.table({})[0].T]
        return [_listed(i, column) for column in zip(*rule.values, strict=True)]


def _listed(i: sp.Symbol, values: tuple[sp.Expr, ...]) -> sp.Expr:
    """The i-th value."""
    if any(value.free_symbols for value in values):
        return sp.Piecewise(*((v, sp.Eq(i, k)) for k, v in enumerate(values[:-1])), (values[-1], True))
    shift = values[0] if _is_far(values[0], max(values) - min(values)) else 0
    rest = tuple(v - shift for v in values)
    return shift + Smooth.of(Column(np.array(rest, dtype=float), rest), "value", [i])


def axis_of(z: sp.Symbol, family: Univariate) -> Axis:
    """The axis of a family in its standard form."""
    theta, (low, high) = family.parameters, family.support
    ends = tuple(float(end) for end in (low, high) if end.is_Number and end.is_finite)
    breaks = [(0.0,) if isinstance(family, Laplace) else ends, *[()] * len(theta)]
    if isinstance(family, Beta):
        root = Smooth.of(RootBeta(family), "density", [z, 1 - z, *theta], [(0.0,), (0.0,), (), ()])
    else:
        node = Smooth if isinstance(family, _SMOOTH) else Applied
        root = node.of(RootDensity(family), "density", [z, *theta], breaks)
    density = () if isinstance(family, Uniform) else (root, root)
    return Axis(z, density, low, high, *_layout(family), discrete=family.discrete, family=family)


def _layout(family: Univariate) -> tuple[Any, Any, tuple[float, ...]]:
    """Centre, spread and marks."""
    zero, one = sp.S.Zero, sp.S.One
    if isinstance(family, Normal):
        return zero, one, (-9, 0, 9)
    if isinstance(family, Uniform):
        return sp.S.Half, one / 4, ()
    if isinstance(family, Laplace):
        return zero, one, (-40, -12, 0, 12, 40)
    if isinstance(family, StudentT):
        return zero, one, (-8, -2, 2, 8)
    if isinstance(family, Gamma):
        return family.shape, sp.sqrt(family.shape + 1), (-9, 0, 9, 30)
    if isinstance(family, Beta):
        a, b = family.parameters
        return a / (a + b), sp.sqrt((a + 1) * (b + 1) / (a + b + 1)) / (a + b), (-9, 0, 9, 30)
    if isinstance(family, Poisson):
        return family.parameters[0], sp.sqrt(family.parameters[0] + 3), (-10, 12)
    if isinstance(family, Binomial):
        return family.n * family.p, sp.sqrt(family.n * family.p * (1 - family.p) + 3), (-12, 12)
    if family.free_symbols:
        low, centre, high = (
            Smooth.of(Quantile(family), "quantile", [sp.S(u), 1 - sp.S(u), *family.parameters])
            for u in (0.25, 0.5, 0.75)
        )
        return centre, (high - low) / 1.35 + int(family.discrete), (-8, 0, 8)
    centre, spread = place(family.quantile(np.array([0.1, 0.25, 0.5, 0.75, 0.9]), *family.arguments({})))
    return sp.Float(centre), sp.Float(max(spread, float(family.discrete))), (-8, 0, 8)


def place(sample: Array) -> tuple[float, float]:
    """A centre and a spread, from the quartiles."""
    low, middle, high = np.nanquantile(sample, [0.25, 0.5, 0.75])
    return float(middle), float(high - low) / 1.35


def offset(centre: float, spread: float) -> sp.Expr:
    """A round number near the centre if that is far from zero, and otherwise zero."""
    if not 0 < _FAR * spread < abs(centre):
        return sp.S.Zero
    unit = sp.Integer(10) ** int(np.floor(np.log10(spread)) + 1)
    return round(centre / float(unit)) * unit


def _is_far(location: sp.Expr, scale: sp.Expr) -> bool:
    constant = location if location.is_number else location.as_coeff_Add()[0]
    return bool(constant) and abs(float(constant)) > _FAR * (float(scale) if scale.is_number else 1)


def _has_hidden_pole(family: Scipy) -> bool:
    """Whether the density is infinite at an end where floats are too sparse to follow it."""
    ends = [float(end) for end in family.support if end.is_finite and end != 0]
    return not family.discrete and bool(np.isposinf(family.log_density(np.array(ends))).any())
