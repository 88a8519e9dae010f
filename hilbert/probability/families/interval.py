"""Continuous families on a bounded interval."""

from __future__ import annotations

import numpy as np
import sympy as sp

from hilbert.ground import special
from hilbert.probability.distribution import Array, Range, Univariate, positive
from hilbert.probability.families.special import log_binomial


class Uniform(Univariate):
    """The uniform distribution on (low, high)."""

    def __init__(self, low: object = 0, high: object = 1) -> None:
        super().__init__(low, high)

    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        return self.parameters[0], self.parameters[1]

    def ranges(self) -> list[Range]:
        low, high = self.parameters
        return [Range(high - low, True, "low must be less than high")]

    def standard(self) -> tuple[sp.Expr, sp.Expr, Univariate]:
        low, high = self.parameters
        return low, high - low, self if self.parameters == (0, 1) else Uniform()

    def density(self, x: sp.Expr) -> sp.Expr:
        low, high = self.parameters
        return 1 / (high - low)

    def moment(self, j: int) -> sp.Expr:
        low, high = self.parameters
        if low == 0:
            return high**j / (j + 1)
        return sp.Add(*(low**i * high ** (j - i) for i in range(j + 1))) / (j + 1)

    def mgf(self, t: sp.Expr) -> sp.Expr:
        low, high = self.parameters
        return sp.S.One if t == 0 else (sp.exp(t * high) - sp.exp(t * low)) / (t * (high - low))

    def partial_moment(self, j: int, x: sp.Expr) -> sp.Expr:
        low, high = self.parameters
        return (x ** (j + 1) - low ** (j + 1)) / ((j + 1) * (high - low))

    def quantile(self, u: Array, *theta: Array) -> Array:
        return theta[0] + (theta[1] - theta[0]) * u

    def upper_quantile(self, q: Array, *theta: Array) -> Array:
        return theta[1] - (theta[1] - theta[0]) * q

    def cdf(self, x: Array, *theta: Array) -> Array:
        return np.clip((x - theta[0]) / (theta[1] - theta[0]), 0, 1)

    def sf(self, x: Array, *theta: Array) -> Array:
        return np.clip((theta[1] - x) / (theta[1] - theta[0]), 0, 1)

    def log_density(self, x: Array, *theta: Array) -> Array:
        return np.where((x < theta[0]) | (x > theta[1]), -np.inf, -np.log(theta[1] - theta[0]))


class Beta(Univariate):
    """The beta distribution with mean a/(a + b)."""

    def __init__(self, a: object, b: object) -> None:
        super().__init__(a, b)

    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        return sp.S.Zero, sp.S.One

    def ranges(self) -> list[Range]:
        return [positive(self.parameters[0], "a"), positive(self.parameters[1], "b")]

    def _constant(self) -> sp.Expr:
        a, b = self.parameters
        return sp.gamma(a + b) / (sp.gamma(a) * sp.gamma(b))

    def density(self, x: sp.Expr) -> sp.Expr:
        a, b = self.parameters
        return self._constant() * x ** (a - 1) * (1 - x) ** (b - 1)

    def moment(self, j: int) -> sp.Expr:
        a, b = self.parameters
        return sp.Mul(*((a + i) / (a + b + i) for i in range(j)))

    def mgf(self, t: sp.Expr) -> sp.Expr:
        a, b = self.parameters
        return sp.hyperexpand(sp.hyper([a], [a + b], t))

    def partial_moment(self, j: int, x: sp.Expr) -> sp.Expr:
        a, b = self.parameters

        def integral(p: sp.Expr, q: sp.Expr, y: sp.Expr) -> sp.Expr:
            terms = ((-1) ** i * sp.binomial(q - 1, i) * y ** (p + i) / (p + i) for i in range(int(q)))
            return self._constant() * sp.Add(*terms)

        if b.is_Integer:
            return integral(a + j, b, x)
        if a.is_Integer:
            return self.moment(j) - integral(b, a + j, 1 - x)
        return self._constant() * x ** (a + j) * sp.hyper([a + j, 1 - b], [a + j + 1], x) / (a + j)

    def quantile(self, u: Array, *theta: Array) -> Array:
        a, b = theta
        x = special.betaincinv(a, b, u)
        if np.any(u < 1e-20):
            # Near zero the cdf is a pure power, and betaincinv may fail.
            with np.errstate(all="ignore"):
                power = np.exp((np.log(u) + np.log(a) + special.betaln(a, b)) / a)
            x = np.where((power * (a + b) < 1e-16) | np.isnan(x), power, x)
        return x

    def upper_quantile(self, q: Array, *theta: Array) -> Array:
        a, b = theta
        x = special.betainccinv(a, b, q)
        return np.where(np.isnan(x), 1 - self.quantile(q, b, a), x) if np.isnan(x).any() else x

    def cdf(self, x: Array, *theta: Array) -> Array:
        return special.betainc(*theta, np.clip(x, 0, 1))

    def sf(self, x: Array, *theta: Array) -> Array:
        return special.betaincc(*theta, np.clip(x, 0, 1))

    @np.errstate(all="ignore")
    def log_density(self, x: Array, *theta: Array) -> Array:
        a, b = theta
        direct = special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b)
        inside = np.where((a < 2) | (b < 2), direct, log_binomial(a - 1, a + b - 2, x) + np.log(a + b - 1))
        return np.where((x < 0) | (x > 1), -np.inf, inside)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...], *theta: Array) -> Array:
        return rng.beta(theta[0], theta[1], shape)
