"""Families on the integers from zero."""

from __future__ import annotations

import numpy as np
import sympy as sp
from sympy.functions.combinatorial.numbers import stirling

from hilbert.ground import special
from hilbert.probability.distribution import Array, Range, Univariate, probability
from hilbert.probability.families.special import least_integer, log_binomial, log_poisson

_TERMS = 5000  # the longest sum that a partial moment writes out


class _Count(Univariate):
    discrete = True

    def factorial_moment(self, i: int) -> sp.Expr:
        """E[X(X − 1)…(X − i + 1)]."""
        raise NotImplementedError

    def _guess(self, z: Array, *theta: Array) -> tuple[Array, Array]:
        """Roughly the quantile of normal score z, and the largest value."""
        raise NotImplementedError

    def moment(self, j: int) -> sp.Expr:
        return sp.Add(*(stirling(j, i) * self.factorial_moment(i) for i in range(j + 1)))

    def partial_moment(self, j: int, x: sp.Expr) -> sp.Expr | None:
        top = sp.floor(x)
        if not top.is_Integer or top > _TERMS:
            return None
        return sp.Add(*(k**j * self.density(sp.Integer(k)) for k in range(int(top) + 1)))

    def _search(self, level: Array, sign: int, theta: tuple[Array, ...]) -> Array:
        def height(k: Array, *theta: Array) -> Array:
            return self.cdf(k, *theta) if sign > 0 else -self.sf(k, *theta)

        def search(level: Array) -> Array:
            guess, top = self._guess(sign * np.clip(special.ndtri(level), -40, 40), *theta)
            return least_integer(lambda k, u, *t: height(k, *t) >= u, guess, top, sign * level, *theta)

        if np.size(level) > 64 and not any(np.ndim(t) for t in theta):
            first, last = np.sort(search(np.array([level.min(), level.max()])))
            if last - first < level.size:
                return first + np.searchsorted(height(np.arange(first, last), *theta), sign * level)
        return search(level)

    def quantile(self, u: Array, *theta: Array) -> Array:
        return self._search(u, 1, theta)

    def upper_quantile(self, q: Array, *theta: Array) -> Array:
        return self._search(q, -1, theta)


class Binomial(_Count):
    """The number of successes in n independent trials."""

    def __init__(self, n: object, p: object) -> None:
        super().__init__(n, p)

    @property
    def n(self) -> sp.Expr:
        return self.parameters[0]

    @property
    def p(self) -> sp.Expr:
        return self.parameters[-1]

    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        return sp.S.Zero, self.n

    def ranges(self) -> list[Range]:
        return [
            Range(self.n, False, "n must be a whole number of at least 0", whole=True),
            *probability(self.p, "p"),
        ]

    def density(self, x: sp.Expr) -> sp.Expr:
        return sp.binomial(self.n, x) * self.p**x * (1 - self.p) ** (self.n - x)

    def factorial_moment(self, i: int) -> sp.Expr:
        return sp.Mul(*(self.n - r for r in range(i))) * self.p**i

    def mgf(self, t: sp.Expr) -> sp.Expr:
        return (1 - self.p + self.p * sp.exp(t)) ** self.n

    def _guess(self, z: Array, *theta: Array) -> tuple[Array, Array]:
        n, p = theta
        return n * p + z * np.sqrt(n * p * (1 - p)) + (1 - 2 * p) * (z * z - 1) / 6, n

    def cdf(self, x: Array, *theta: Array) -> Array:
        (n, p), k = theta, np.floor(x)
        return np.where(k < 0, 0.0, np.where(k >= n, 1.0, special.betaincc(k + 1, n - k, p)))

    def sf(self, x: Array, *theta: Array) -> Array:
        (n, p), k = theta, np.floor(x)
        return np.where(k < 0, 1.0, np.where(k >= n, 0.0, special.betainc(k + 1, n - k, p)))

    def log_density(self, x: Array, *theta: Array) -> Array:
        return np.where((x < 0) | (x > theta[0]) | (x != np.floor(x)), -np.inf, log_binomial(x, *theta))

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...], *theta: Array) -> Array:
        return rng.binomial(np.rint(theta[0]).astype(np.int64), np.clip(theta[1], 0, 1), shape)


class Bernoulli(Binomial):
    """One with probability p, and otherwise zero."""

    def __init__(self, p: object) -> None:
        _Count.__init__(self, p)

    @property
    def n(self) -> sp.Expr:
        return sp.S.One

    def density(self, x: sp.Expr) -> sp.Expr:
        return x * self.p + (1 - x) * (1 - self.p)

    def moment(self, j: int) -> sp.Expr:
        return self.p if j else sp.S.One

    def quantile(self, u: Array, *theta: Array) -> Array:
        return 1.0 * (u > 1 - theta[0])

    def upper_quantile(self, q: Array, *theta: Array) -> Array:
        return 1.0 * (q < theta[0])

    def cdf(self, x: Array, *theta: Array) -> Array:
        return np.where(x < 0, 0.0, np.where(x < 1, 1 - theta[0], 1.0))

    def sf(self, x: Array, *theta: Array) -> Array:
        return np.where(x < 0, 1.0, np.where(x < 1, theta[0], 0.0))

    @np.errstate(all="ignore")
    def log_density(self, x: Array, *theta: Array) -> Array:
        return np.where(x == 1, np.log(theta[0]), np.where(x == 0, np.log1p(-theta[0]), -np.inf))

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...], *theta: Array) -> Array:
        return rng.random(shape) < theta[0]


class Poisson(_Count):
    """The Poisson distribution with mean `rate`."""

    def __init__(self, rate: object) -> None:
        super().__init__(rate)

    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        return sp.S.Zero, sp.oo

    def ranges(self) -> list[Range]:
        return [Range(self.parameters[0], False, "rate must not be negative")]

    def density(self, x: sp.Expr) -> sp.Expr:
        (rate,) = self.parameters
        return rate**x * sp.exp(-rate) / sp.factorial(x)

    def factorial_moment(self, i: int) -> sp.Expr:
        return self.parameters[0] ** i

    def mgf(self, t: sp.Expr) -> sp.Expr:
        return sp.exp(self.parameters[0] * (sp.exp(t) - 1))

    def partial_moment(self, j: int, x: sp.Expr) -> sp.Expr | None:
        (rate,), top = self.parameters, sp.floor(x)
        if top.is_Integer:
            return super().partial_moment(j, x)
        # k(k − 1)…(k − i + 1)·P(k) = rateⁱ·P(k − i), and 1/Γ vanishes where the shifted sum is empty.
        shifted = [sp.uppergamma(top - i + 1, rate) / sp.gamma(top - i + 1) for i in range(j + 1)]
        return sp.Add(*(stirling(j, i) * rate**i * cdf for i, cdf in enumerate(shifted)))

    def _guess(self, z: Array, *theta: Array) -> tuple[Array, Array]:
        return theta[0] + z * np.sqrt(theta[0]) + (z * z - 1) / 6, np.inf

    def cdf(self, x: Array, *theta: Array) -> Array:
        return np.where(x < 0, 0.0, special.gammaincc(np.floor(x) + 1, theta[0]))

    def sf(self, x: Array, *theta: Array) -> Array:
        return np.where(x < 0, 1.0, special.gammainc(np.floor(x) + 1, theta[0]))

    def log_density(self, x: Array, *theta: Array) -> Array:
        return np.where((x < 0) | (x != np.floor(x)) | (x == np.inf), -np.inf, log_poisson(x, theta[0]))

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...], *theta: Array) -> Array:
        if np.max(theta[0], initial=0) > 1e18:  # past numpy's integers
            return super().draw(rng, shape, *theta)
        return rng.poisson(theta[0], shape)
