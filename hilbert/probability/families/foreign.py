"""A `scipy.stats` distribution, old style or new, as a family with no formulas."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from hilbert.ground.errors import BadInput
from hilbert.ground.printing import latex
from hilbert.ground.scalars import exact
from hilbert.probability.distribution import Array, Distribution, Printer, Univariate
from hilbert.probability.families.finite import Finite


def from_scipy(source: Any) -> Distribution | None:
    """The family for a scipy distribution; None for any other object."""
    kinds = {kind.__name__ for kind in type(getattr(source, "dist", source)).__mro__}
    if kinds & {"multi_rv_frozen", "multi_rv_generic"}:
        raise BadInput(
            "scipy's joint distributions cannot stand in a law. Use MultivariateNormal or Density."
        )
    if not (hasattr(source, "support") and (hasattr(source, "ppf") or hasattr(source, "icdf"))):
        return None
    if isinstance(source, type) or getattr(source, "numargs", 0):
        raise BadInput("this scipy distribution has no parameters yet. Call it with them, as in stats.t(5).")
    try:
        support = np.asarray(source.support(), dtype=float)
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


class Scipy(Univariate):
    """Numeric methods that ask `source`."""

    def __init__(self, source: Any, discrete: bool, support: Array) -> None:
        super().__init__()
        self.source, self.discrete, self._old = source, discrete, hasattr(source, "ppf")
        self._support = [
            exact(float(end)) if np.isfinite(end) else int(np.sign(end)) * sp.oo for end in support
        ]

    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        return self._support[0], self._support[1]

    @np.errstate(all="ignore")
    def _ask(self, old: str, new: str, x: Array) -> Array:
        return np.asarray(getattr(self.source, old if self._old else new)(x), dtype=float)

    def quantile(self, u: Array, *theta: Array) -> Array:
        return self._ask("ppf", "icdf", u)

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
