"""Expression nodes that only the integration rules use. Each is a numpy function of its arguments."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from hilbert.ground.arrays import EPS, Array
from hilbert.probability.distribution import Univariate
from hilbert.probability.evaluation import compute
from hilbert.probability.variables import Applied

Points = dict[Any, Array]  # values by symbol or by expression


def at(f: sp.Expr, points: Points) -> Any:
    """f at the points, which gain the values of its parts."""
    return compute(f, {x.name: values for x, values in points.items() if x.is_Symbol}, points)


class Smooth(Applied):
    """A function known to be analytic away from its `breaks`."""


class Choice(Smooth):
    """Choice(i, p₀, p₁, …) is pᵢ."""


class Computed(Applied):
    """A function whose values are themselves integrals."""


class Snapped(Applied):
    """The sum of its arguments, put back on the whole number that it misses only by rounding."""


def _choose(index: Array, *options: Array) -> Any:
    return np.take_along_axis(np.array(options), index.astype(int)[None], 0)[0]


def choice(index: sp.Expr, options: list[sp.Expr]) -> sp.Expr:
    return Choice.of(_choose, "choice", [index, *options])


def _snap(*terms: Array) -> Array:
    total, size = sum(terms), sum(map(np.abs, terms))
    return np.where(abs(total - np.rint(total)) <= 4 * EPS * size, np.rint(total), total)


def snapped(g: sp.Expr) -> sp.Expr:
    return Snapped.of(_snap, "snap", sp.Add.make_args(g))


@dataclass(eq=False)
class Column:
    """The entry of `values` at an index."""

    values: Array
    exact: tuple[sp.Expr, ...] = ()

    def __call__(self, index: Array) -> Any:
        return self.values[index.astype(int)]


@dataclass(eq=False)
class RootDensity:
    """The square root of a density, which stays above underflow far into a heavy tail."""

    family: Univariate

    def __call__(self, x: Array, *theta: Array) -> Any:
        return np.exp(self.family.log_density(x, *theta) / 2)


@dataclass(eq=False)
class RootBeta(RootDensity):
    """It takes 1 − x as well, which holds more digits near 1 than x does."""

    def __call__(self, x: Array, *theta: Array) -> Any:
        rest, a, b = theta
        low = x < rest
        return super().__call__(np.minimum(x, rest), np.where(low, a, b), np.where(low, b, a))


@dataclass(eq=False)
class Quantile:
    """The quantile at u, given 1 − u as well."""

    family: Univariate

    def __call__(self, u: Array, rest: Array, *theta: Array) -> Array:
        x, low = np.empty(len(u)), u < rest
        x[low] = self.family.quantile(u[low], *(p[low] for p in theta))
        x[~low] = self.family.upper_quantile(rest[~low], *(p[~low] for p in theta))
        return x
