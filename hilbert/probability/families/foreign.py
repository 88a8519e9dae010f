"""A `scipy.stats` distribution, old style or new, as a family with no formulas."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import sympy as sp

from hilbert.ground.errors import BadInput
from hilbert.ground.lazy import cached_property
from hilbert.ground.printing import latex
from hilbert.ground.scalars import exact
from hilbert.probability.distribution import Array, Distribution, Points, Printer, Univariate
from hilbert.probability.families.finite import Finite
from hilbert.probability.families.line import Normal
from hilbert.probability.families.panels import Panels


def from_scipy(source: Any) -> Distribution | None:
    """The family for a scipy distribution; None for any other object."""
    kinds = {kind.__name__ for kind in type(getattr(source, "dist", source)).__mro__}
    if kinds & {"multi_rv_frozen", "multi_rv_generic"}:
        raise BadInput("scipy's joint distributions are not supported. Use MultivariateNormal or Density.")
    if not (hasattr(source, "support") and (hasattr(source, "ppf") or hasattr(source, "icdf"))):
        return None
    if isinstance(source, type) or int(getattr(source, "numargs", 0)) > 0:
        raise BadInput("this scipy distribution has no parameters yet. Call it with them, as in stats.t(5).")
    try:
        support = _support(source)
    except TypeError as error:
        raise BadInput("scipy takes only numbers as parameters. Use hilbert.distributions.") from error
    if support.shape != (2,):
        raise BadInput("this scipy distribution has arrays as parameters. Give each coordinate its own.")
    if np.isnan(support).any():
        raise BadInput("scipy rejects this distribution's parameters. Check their ranges.")
    if "rv_sample" in kinds:
        listed = getattr(source, "dist", source)
        values = listed.xk + (support[0] - listed.xk[0])
        return Finite(dict(zip(values.tolist(), listed.pk.tolist(), strict=True)))
    discrete = bool(kinds & {"rv_discrete", "DiscreteDistribution"})
    if discrete and np.any(support != np.floor(support)):
        raise BadInput("a discrete scipy distribution must lie on the integers. Add the shift afterwards.")
    return Scipy(source, discrete, support)


def _support(source: Any) -> Array:
    if getattr(getattr(source, "dist", None), "name", "") == "vonmises":  # scipy repeats it along the line
        return source.median() + np.array([-np.pi, np.pi])
    return np.asarray(source.support(), dtype=float)


class Scipy(Univariate):
    """Numeric methods that ask `source`."""

    def __init__(self, source: Any, discrete: bool, support: Array) -> None:
        super().__init__()
        self.source, self.discrete, self._old = source, discrete, hasattr(source, "ppf")
        self._powers: dict[int, tuple[float, float, float, float] | None] = {}
        self._support = [
            exact(float(end)) if np.isfinite(end) else int(np.sign(end)) * sp.oo for end in support
        ]

    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        return self._support[0], self._support[1]

    def standard(self) -> tuple[sp.Expr, sp.Expr, Univariate]:
        return self._standard

    @cached_property
    def _standard(self) -> tuple[sp.Expr, sp.Expr, Univariate]:
        source, kind = self.source, type(self.source).__name__
        if self._old and hasattr(source, "dist") and not self.discrete:
            names = [*(source.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
            shapes = dict(zip(names, source.args, strict=False)) | source.kwds
            location, scale = exact(float(shapes.pop("loc", 0))), exact(float(shapes.pop("scale", 1)))
            if (location, scale) != (0, 1):
                plain = source.dist(**shapes)
                return location, scale, Scipy(plain, False, _support(plain))
        if kind == "Normal":
            return exact(float(source.mu)), exact(float(source.sigma)), Normal()
        return sp.S.Zero, sp.S.One, self

    @np.errstate(all="ignore")
    def _ask(self, old: str, new: str, x: Array) -> Array:
        return np.asarray(getattr(self.source, old if self._old else new)(x), dtype=float)

    def quantile(self, u: Array, *theta: Array) -> Array:
        if not self.discrete or np.size(u) < 64:
            return self._ask("ppf", "icdf", u)
        # For many families scipy searches anew for each point, so one table serves all but the far tail.
        first = float(self._ask("ppf", "icdf", np.min(u)))
        for length in (64, 4096, 2**16) if self._power_law(1) else (64, 4096, 2**18, 2**22):
            masses = np.exp(self.log_density(first + np.arange(1, length)))
            table = self.cdf(first) + np.concatenate([[0.0], np.cumsum(masses)])
            if table[-1] >= np.max(u) or table[-1] > 1 - 1e-13:
                break
        x: Array = first + (index := np.searchsorted(table, u))
        if np.any(far := index == length) and (law := self._power_law(1)):
            # Out here the sum of a power is its integral, and the last mass says where that starts.
            decay, rest = -1 - law[3], max(1 - table[-1], 1e-16)
            reach = decay * rest / masses[-1] + (decay + 1) / 2
            x[far] += np.floor(reach * (np.maximum(rest / (1 - u[far]), 1) ** (1 / decay) - 1))
        elif np.any(far):
            x[far] = self._ask("ppf", "icdf", u[far])
        return x

    def transform(self, u: Array, points: Points) -> list[Array]:
        if (table := self._table) is None:
            return super().transform(u, points)
        return [table.quantile(np.zeros(u[0].size, int), u[0].ravel()).reshape(u[0].shape)]

    @cached_property
    def _table(self) -> Panels | None:
        """Without a formula for its quantiles, scipy spends a millisecond on each."""
        method = getattr(getattr(self.source, "dist", self.source), "_ppf", None)
        if self.discrete or getattr(method, "__qualname__", "") != "rv_generic._ppf":
            return None
        low, high = (np.array([float(end)]) for end in self.support)
        table = Panels(lambda _, x: self.log_density(x), low, high, [])
        return table if table.error[0] + abs(table.log_total[0]) < 1e-7 else None

    def _power_law(self, side: int) -> tuple[float, float, float, float] | None:
        """(end, distance, log density there, exponent) if the density is a power near this end."""
        if side not in self._powers:
            end, scale = float(self.support[side > 0]), 1.0
            if not self.discrete:
                scale = float(np.ptp(self.quantile(np.array([0.25, 0.75]))))
            if math.isinf(end):
                end, x = 0.0, side * np.floor(scale * np.array([1e9, 1e11, 1e13]) + 1)
            else:
                x = end - side * scale * np.array([1e-7, 1e-9, 1e-11])
            with np.errstate(all="ignore"):
                logs, distances = self.log_density(x), abs(x - end)
                slopes = np.diff(logs) / np.diff(np.log(distances))
            straight = np.isfinite(slopes).all() and np.ptp(slopes) < 1e-3
            self._powers[side] = (end, distances[2], logs[2], round(slopes[1], 4)) if straight else None
        return self._powers[side]

    def far_log_density(self, x: Any, mp: Any) -> tuple[Any, float]:
        """At an mpmath x, which floats may not hold: the log density, and its error."""
        for side, limit in zip((-1, 1), self.support, strict=True):
            if law := self._power_law(side):
                end, distance, height, exponent = law
                if (side * x > distance) if limit.is_infinite else (abs(x - end) < distance):
                    return height + exponent * mp.log(abs(x - end) / distance), 0.0
        value = float(self.log_density(float(x))) if abs(x) < 1e150 else math.nan
        return value, 1e-15 * abs(value) if math.isfinite(value) else 0.0

    def upper_quantile(self, q: Array, *theta: Array) -> Array:
        return self._ask("isf", "iccdf", q)

    def cdf(self, x: Array, *theta: Array) -> Array:
        return self._ask("cdf", "cdf", np.floor(x) if self.discrete else x)

    def sf(self, x: Array, *theta: Array) -> Array:
        return self._ask("sf", "ccdf", np.floor(x) if self.discrete else x)

    def log_density(self, x: Array, *theta: Array) -> Array:
        name = "logpmf" if self.discrete else "logpdf"
        return self._ask(name, name, x)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...], *theta: Array) -> Array:
        return (
            self.source.rvs(size=shape, random_state=rng) if self._old else self.source.sample(shape, rng=rng)
        )

    def show(self, write: Printer) -> str:
        if self._old:
            keywords = [f"{name}={value}" for name, value in getattr(self.source, "kwds", {}).items()]
            inside = ", ".join([*map(str, getattr(self.source, "args", ())), *keywords])
            words = f"scipy.stats.{getattr(self.source, 'dist', self.source).name}({inside})"
        else:
            words = " ".join(str(self.source).split())
        return latex(sp.Symbol(words)) if write is latex else words

    def _key(self) -> tuple[object, ...]:
        return (self.source,)
