"""Sure bounds on an expression, from one pass over its tree and the laws of its coordinates."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from math import inf
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from hilbert.probability.distribution import Distribution, Univariate
from hilbert.probability.extremes import growth
from hilbert.probability.extremes.growth import Bound, add, between, bound, hull, multiply
from hilbert.probability.extremes.precise import steady
from hilbert.probability.families.counts import Binomial, Poisson
from hilbert.probability.families.density import Density
from hilbert.probability.families.finite import Finite, Rows
from hilbert.probability.families.halfline import Gamma, LogNormal
from hilbert.probability.families.interval import Beta, Uniform
from hilbert.probability.families.line import Laplace, Normal, StudentT
from hilbert.probability.families.multinormal import MultivariateNormal
from hilbert.probability.steps import Step
from hilbert.probability.variables import Applied

# A generic constant; also whatever the user assumes to have the moments in use.
_FREE = Bound(rate=0.0, inverse=0.0)
_NORMAL = Bound(rate=0.0, degree=0.5, inverse=1.0)
_MONOTONE: dict[object, Callable[[float], float]] = {
    sp.atan: math.atan,
    sp.tanh: math.tanh,
    sp.erf: math.erf,
    sp.erfc: math.erfc,
    sp.asinh: math.asinh,
    sp.floor: lambda x: x // 1 if math.isfinite(x) else x,
    sp.ceiling: lambda x: -(-x // 1) if math.isfinite(x) else x,
}
_BOUNDED = {
    **dict.fromkeys((sp.sin, sp.cos, sp.sinc, sp.sign), (-1.0, 1.0)),
    **dict.fromkeys((sp.Heaviside, sp.KroneckerDelta, sp.frac, sp.sech), (0.0, 1.0)),
    sp.atan2: (-math.pi, math.pi),
}


class Bounds:
    """Call it on an expression for its `Bound`. It remembers every subexpression."""

    def __init__(self, steps: Iterable[Step]) -> None:
        self._known: dict[sp.Basic, Bound] = {}
        self._steps = {x: step for step in steps for x in step.symbols}
        self._order, self._done = list(self._steps), 0

    def __getstate__(self) -> dict[str, Any]:
        """A function that was only asked about, such as a lambda, must not stop the law from pickling."""
        return self.__dict__ | {"_known": {f: b for f, b in self._known.items() if not f.has(Applied)}}

    def restrict(self, f: sp.Expr, low: float, high: float) -> None:
        """Take it as given that low ≤ f ≤ high, for a parameter or an undefined function."""
        old = self(f)
        self._known[f] = old._replace(low=max(low, old.low), high=min(high, old.high))

    def __call__(self, f: sp.Basic) -> Bound:
        if (known := self._known.get(f)) is None:
            known = self._known[f] = self._symbol(f) if f.is_Symbol else self._node(f)
        return known

    def _symbol(self, x: sp.Symbol) -> Bound:
        if x not in self._steps:
            return _FREE._replace(
                low=0.0 if x.is_nonnegative else -inf, high=0.0 if x.is_nonpositive else inf
            )
        # In order, so that a long chain of coordinates does not recurse.
        while x not in self._known:
            y = self._order[done := self._done]
            rule = self._steps[y].rule
            self._known[y] = self._coordinate(y, rule) if isinstance(rule, Distribution) else self(rule)
            self._done = done + 1
        return self._known[x]

    def _node(self, f: sp.Basic) -> Bound:
        if f.is_Number or f.is_NumberSymbol:
            value = f.p / f.q if f.is_Rational and f.p.bit_length() < 1000 else float(f)
            return bound(value, value, 0.0, 0.0, inf if f == 0 else 0.0)
        if f.is_Mul:
            return multiply([self(a) for a in f.args])
        if f.is_Add:
            return add([self(a) for a in f.args])
        if f.is_Pow:
            return self._power(*f.args)
        if isinstance(f, sp.Piecewise):
            pieces = [self(piece.expr) for piece in f.args]
            sides = [side for piece in f.args for r in piece.cond.atoms(sp.Rel) for side in r.args]
            defined = f.args[-1].cond == sp.true and all(self(side).defined for side in sides)
            whole = hull(pieces, min(p.low for p in pieces), max(p.high for p in pieces))
            return whole._replace(defined=whole.defined and defined)
        if isinstance(f, AppliedUndef):
            return _FREE
        if isinstance(f, Applied):
            if (g := averaged(f)) is not None:  # by Jensen's inequality it has the moments of g
                return _FREE._replace(rate=self(g).rate, degree=self(g).degree)
            # Any other subclass is the library's own, made from something already checked.
            return Bound() if type(f) is Applied else _FREE
        return self._function(f)

    def _function(self, f: sp.Basic) -> Bound:
        kind, parts = f.func, [self(a) for a in f.args if isinstance(a, sp.Expr)]
        if not parts:
            return _FREE
        x, defined = parts[0], all(part.defined for part in parts)
        if kind is sp.exp:
            return growth.exp(x)
        if kind is sp.log:
            return growth.log(self.sharp(f.args[0]))
        if kind is sp.Abs:
            return growth.absolute(x)
        if kind in (sp.Max, sp.Min):
            pick = max if kind is sp.Max else min
            return hull(parts, pick(p.low for p in parts), pick(p.high for p in parts))
        if kind in _MONOTONE:
            low, high = sorted(map(_MONOTONE[kind], (x.low, x.high)))
            return bound(low, high, x.rate, x.degree, inf, defined)
        if kind in _BOUNDED:
            return between(*_BOUNDED[kind], defined)
        if kind in (sp.sinh, sp.cosh):
            return bound(
                1.0 if kind is sp.cosh else -inf, inf, *growth.exp(growth.absolute(x))[2:4], inf, defined
            )
        if kind in (sp.asin, sp.acos):
            return between(-math.pi, math.pi, defined and x.low >= -1 and x.high <= 1)
        if kind is sp.Mod and parts[1].low > 0:
            return between(0.0, parts[1].high, defined)
        if all(part.rate == part.degree == 0 for part in parts) and f.free_symbols.isdisjoint(self._steps):
            return _FREE
        return Bound(defined=False)

    def sharp(self, f: sp.Expr) -> Bound:
        """The bound of f, tried again over a common denominator if f is not yet known to keep one sign."""
        plain = self(f)
        return (
            plain if plain.inverse < inf else min(plain, self(steady(f)), key=lambda b: (b.inverse, -b.low))
        )

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> Bound:
        n = self(exponent)
        if n.low == n.high:
            return growth.power(self(base) if n.low > 0 else self.sharp(base), n.low)
        size = growth.exp(multiply([n, growth.log(growth.absolute(self(base)))]))
        return size if self(base).low >= 0 else size._replace(low=-size.high, defined=False)

    def _coordinate(self, x: sp.Symbol, rule: Distribution) -> Bound:
        i = self._steps[x].symbols.index(x)
        if isinstance(rule, Rows):
            column = rule.table({})[0][:, i]
            return bound(float(column.min()), float(column.max()), 0.0, 0.0, inf if 0 in column else 0.0)
        if isinstance(rule, Finite):
            values = [self(value[i]) for value in rule.values]
            return hull(values, min(v.low for v in values), max(v.high for v in values))
        if isinstance(rule, MultivariateNormal):
            variance = self(rule.parameters[rule.size * (i + 1) + i])
            return self._shifted(rule.mean[i], growth.power(growth.absolute(variance), 0.5), _NORMAL)
        if isinstance(rule, Density):
            return self._inside(rule, x)
        if isinstance(rule, Univariate):
            return self._family(rule)
        return self._known.get(x) or _FREE._replace(low=0.0 if x.is_nonnegative else -inf)

    def _inside(self, rule: Density, x: sp.Symbol) -> Bound:
        for y, low, high in rule.limits:
            self._known[y] = self._interval(low, high)
        return self._known[x]

    def _interval(self, low: sp.Expr, high: sp.Expr) -> Bound:
        """Of a continuous variable whose density is not looked at."""
        if low.is_infinite or high.is_infinite:
            return between(
                -inf if low.is_infinite else self(low).low, inf if high.is_infinite else self(high).high
            )
        return hull([self(low), self(high), between(0, 0)], self(low).low, self(high).high)

    def _shifted(self, location: sp.Expr, scale: Bound, z: Bound) -> Bound:
        """Of location + scale·Z, for a Z with a bounded density."""
        whole = add([self(location), multiply([scale, z])])
        return whole._replace(inverse=min(whole.inverse, 1 + scale.inverse))

    def _family(self, rule: Univariate) -> Bound:
        theta = [self(p) for p in rule.parameters]
        if isinstance(rule, Normal | Laplace | LogNormal):
            z = _NORMAL._replace(degree=1.0) if isinstance(rule, Laplace) else _NORMAL
            linear = self._shifted(rule.parameters[0], theta[1], z)
            return growth.exp(linear) if isinstance(rule, LogNormal) else linear
        if isinstance(rule, Uniform):
            width = (
                theta[1] if theta[0].high == 0 == theta[0].low else add([theta[1], growth.negative(theta[0])])
            )
            inside = self._interval(*rule.parameters)
            return inside._replace(inverse=min(inside.inverse, 1 + width.inverse))
        if isinstance(rule, StudentT):
            return Bound(rate=_over(theta[0].low), inverse=1.0)
        if isinstance(rule, Beta):
            return Bound(0.0, 1.0, 0.0, 0.0, _over(theta[0].low) + theta[1].rate + growth.SLOW)
        if isinstance(rule, Gamma):
            shape, rate = self(rule.shape), growth.absolute(self.sharp(rule.rate))
            z = Bound(0.0, inf, shape.rate, max(shape.degree, 1.0), _over(shape.low))
            return multiply([z, growth.reciprocal(rate)])._replace(low=0.0, defined=True)
        if isinstance(rule, Poisson):
            # With a bounded rate the tail is a shade lighter than any exponential's.
            degree = max(theta[0].degree, 1.0) if theta[0].degree else 1 - 1e-9
            return Bound(0.0, inf, theta[0].rate, degree)
        if isinstance(rule, Binomial):
            return self(rule.n)._replace(low=0.0, inverse=inf)
        return self._interval(*rule.support)


def averaged(f: sp.Basic) -> sp.Expr | None:
    """What f is the numerical conditional mean of, if it is one."""
    return getattr(f, "averaged", None)


def _over(x: float) -> float:
    return 1 / x if x > 0 else inf
