"""Continuous families on the positive numbers."""

from __future__ import annotations

import numpy as np
import sympy as sp

from hilbert.ground import special
from hilbert.probability.distribution import Array, Range, Univariate, positive
from hilbert.probability.families.line import Normal, normal_cdf
from hilbert.probability.families.special import log_poisson


class _Positive(Univariate):
    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        return sp.S.Zero, sp.oo


class Gamma(_Positive):
    """The gamma distribution with mean shape/rate."""

    def __init__(self, shape: object, rate: object = 1) -> None:
        super().__init__(shape, rate)

    @property
    def shape(self) -> sp.Expr:
        return self.parameters[0]

    @property
    def rate(self) -> sp.Expr:
        return self.parameters[-1]

    def ranges(self) -> list[Range]:
        return [positive(self.shape, "shape"), positive(self.rate, "rate")]

    def standard(self) -> tuple[sp.Expr, sp.Expr, Univariate]:
        unit = type(self)(*self.parameters[:-1])
        return sp.S.Zero, 1 / self.rate, self if self.rate == 1 else unit

    def density(self, x: sp.Expr) -> sp.Expr:
        return self.rate**self.shape * x ** (self.shape - 1) * sp.exp(-self.rate * x) / sp.gamma(self.shape)

    def moment(self, j: int) -> sp.Expr:
        return sp.Mul(*(self.shape + i for i in range(j))) / self.rate**j

    def mgf(self, t: sp.Expr) -> sp.Expr:
        return (self.rate / (self.rate - t)) ** self.shape

    def mgf_exists(self, t: sp.Expr) -> sp.Basic:
        return t < self.rate

    def partial_moment(self, j: int, x: sp.Expr) -> sp.Expr:
        return sp.lowergamma(self.shape + j, self.rate * x) / (sp.gamma(self.shape) * self.rate**j)

    def quantile(self, u: Array, *theta: Array) -> Array:
        return special.gammaincinv(theta[0], u) / theta[1]

    def upper_quantile(self, q: Array, *theta: Array) -> Array:
        return special.gammainccinv(theta[0], q) / theta[1]

    def cdf(self, x: Array, *theta: Array) -> Array:
        return special.gammainc(theta[0], np.maximum(x, 0) * theta[1])

    def sf(self, x: Array, *theta: Array) -> Array:
        return special.gammaincc(theta[0], np.maximum(x, 0) * theta[1])

    @np.errstate(all="ignore")
    def log_density(self, x: Array, *theta: Array) -> Array:
        shape, rate = theta
        direct = special.xlogy(shape - 1, rate * x) - rate * x - special.gammaln(shape)
        inside = np.where(shape < 2, direct, log_poisson(shape - 1, rate * x))
        return np.where((x < 0) | (x == np.inf), -np.inf, inside + np.log(rate))

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...], *theta: Array) -> Array:
        return rng.standard_gamma(theta[0], shape) / theta[1]


class Exponential(Gamma):
    """The exponential distribution with mean 1/rate."""

    def __init__(self, rate: object = 1) -> None:
        _Positive.__init__(self, rate)

    @property
    def shape(self) -> sp.Expr:
        return sp.S.One

    @np.errstate(all="ignore")
    def quantile(self, u: Array, *theta: Array) -> Array:
        return -np.log1p(-u) / theta[0]

    @np.errstate(all="ignore")
    def upper_quantile(self, q: Array, *theta: Array) -> Array:
        return -np.log(q) / theta[0]

    def cdf(self, x: Array, *theta: Array) -> Array:
        return -np.expm1(-np.maximum(x, 0) * theta[0])

    def sf(self, x: Array, *theta: Array) -> Array:
        return np.exp(-np.maximum(x, 0) * theta[0])

    def log_density(self, x: Array, *theta: Array) -> Array:
        return np.where(x < 0, -np.inf, np.log(theta[0]) - theta[0] * x)

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...], *theta: Array) -> Array:
        return rng.standard_exponential(shape) / theta[0]


_NORMAL = Normal()


class LogNormal(_Positive):
    """The law of exp(Z), with Z normal of mean mu and standard deviation sigma."""

    def __init__(self, mu: object = 0, sigma: object = 1) -> None:
        super().__init__(mu, sigma)

    def ranges(self) -> list[Range]:
        return [positive(self.parameters[1], "sigma")]

    def standard(self) -> tuple[sp.Expr, sp.Expr, Univariate]:
        mu, sigma = self.parameters
        return sp.S.Zero, sp.exp(mu), self if mu == 0 else LogNormal(0, sigma)

    def density(self, x: sp.Expr) -> sp.Expr:
        return Normal(*self.parameters).density(sp.log(x)) / x

    def moment(self, j: int) -> sp.Expr:
        """Holds for any real j."""
        return Normal(*self.parameters).mgf(j)

    def mgf_exists(self, t: sp.Expr) -> sp.Basic:
        return t <= 0

    def partial_moment(self, j: int, x: sp.Expr) -> sp.Expr:
        mu, sigma = self.parameters
        return sp.S.Zero if x == 0 else self.moment(j) * normal_cdf((sp.log(x) - mu) / sigma - j * sigma)

    @np.errstate(all="ignore")
    def quantile(self, u: Array, *theta: Array) -> Array:
        return np.exp(_NORMAL.quantile(u, *theta))

    @np.errstate(all="ignore")
    def upper_quantile(self, q: Array, *theta: Array) -> Array:
        return np.exp(_NORMAL.upper_quantile(q, *theta))

    @np.errstate(all="ignore")
    def cdf(self, x: Array, *theta: Array) -> Array:
        return _NORMAL.cdf(np.log(np.maximum(x, 0)), *theta)

    @np.errstate(all="ignore")
    def sf(self, x: Array, *theta: Array) -> Array:
        return _NORMAL.sf(np.log(np.maximum(x, 0)), *theta)

    @np.errstate(all="ignore")
    def log_density(self, x: Array, *theta: Array) -> Array:
        return np.where(x <= 0, -np.inf, _NORMAL.log_density(np.log(x), *theta) - np.log(x))

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...], *theta: Array) -> Array:
        return np.exp(_NORMAL.draw(rng, shape, *theta))
