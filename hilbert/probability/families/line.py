"""Continuous families on the whole line."""

from __future__ import annotations

from math import factorial, prod

import numpy as np
import sympy as sp

from hilbert.ground import special
from hilbert.probability.distribution import Array, Range, Univariate, positive


def normal_cdf(z: sp.Expr) -> sp.Expr:
    return (1 + sp.erf(z / sp.sqrt(2))) / 2


class _Symmetric(Univariate):
    """location + scale·Z, with Z symmetric about zero."""

    def standard(self) -> tuple[sp.Expr, sp.Expr, Univariate]:
        location, scale = self.parameters
        return location, scale, self if self.parameters == (0, 1) else type(self)(0, 1)

    def upper_quantile(self, q: Array, *theta: Array) -> Array:
        return -self.quantile(q, -theta[0], theta[1])

    def sf(self, x: Array, *theta: Array) -> Array:
        return self.cdf(-x, -theta[0], theta[1])


class Normal(_Symmetric):
    """The normal distribution. The second parameter is the standard deviation, not the variance."""

    def __init__(self, mean: object = 0, sd: object = 1) -> None:
        super().__init__(mean, sd)

    def ranges(self) -> list[Range]:
        return [positive(self.parameters[1], "sd")]

    def density(self, x: sp.Expr) -> sp.Expr:
        mean, sd = self.parameters
        return sp.exp(-((x - mean) ** 2) / (2 * sd**2)) / (sd * sp.sqrt(2 * sp.pi))

    def moment(self, j: int) -> sp.Expr:
        if self.parameters != (0, 1):
            return super().moment(j)
        return sp.Integer(0 if j % 2 else prod(range(1, j, 2)))

    def mgf(self, t: sp.Expr) -> sp.Expr:
        mean, sd = self.parameters
        return sp.exp(mean * t + sd**2 * t**2 / 2)

    def partial_moment(self, j: int, x: sp.Expr) -> sp.Expr:
        if self.parameters != (0, 1):
            return super().partial_moment(j, x)
        by_parts = sp.Add(*(prod(range(i + 2, j, 2)) * x**i for i in range(j - 1, -1, -2)))
        return self.moment(j) * normal_cdf(x) - by_parts * self.density(x)

    def quantile(self, u: Array, *theta: Array) -> Array:
        return theta[0] + theta[1] * special.ndtri(u)

    def cdf(self, x: Array, *theta: Array) -> Array:
        return special.ndtr((x - theta[0]) / theta[1])

    @np.errstate(all="ignore")
    def log_density(self, x: Array, *theta: Array) -> Array:
        return -0.5 * np.square((x - theta[0]) / theta[1]) - np.log(theta[1] * np.sqrt(2 * np.pi))

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...], *theta: Array) -> Array:
        z = rng.standard_normal(shape)
        z *= theta[1]
        z += theta[0]
        return z


class Laplace(_Symmetric):
    """The density exp(−|x − loc|/scale)/(2·scale)."""

    def __init__(self, loc: object = 0, scale: object = 1) -> None:
        super().__init__(loc, scale)

    def ranges(self) -> list[Range]:
        return [positive(self.parameters[1], "scale")]

    def density(self, x: sp.Expr) -> sp.Expr:
        loc, scale = self.parameters
        return sp.exp(-sp.Abs(x - loc) / scale) / (2 * scale)

    def moment(self, j: int) -> sp.Expr:
        return super().moment(j) if self.parameters != (0, 1) else sp.Integer(0 if j % 2 else factorial(j))

    def mgf(self, t: sp.Expr) -> sp.Expr:
        loc, scale = self.parameters
        return sp.exp(loc * t) / (1 - scale**2 * t**2)

    def mgf_exists(self, t: sp.Expr) -> sp.Basic:
        return sp.Abs(t) * self.parameters[1] < 1

    def partial_moment(self, j: int, x: sp.Expr) -> sp.Expr:
        if self.parameters != (0, 1):
            return super().partial_moment(j, x)
        below, above = (-1) ** j * sp.uppergamma(j + 1, -x) / 2, sp.uppergamma(j + 1, x) / 2
        return sp.Piecewise((below, x <= 0), (self.moment(j) - above, True))

    @np.errstate(all="ignore")
    def quantile(self, u: Array, *theta: Array) -> Array:
        return theta[0] + theta[1] * np.copysign(np.log(2 * np.minimum(u, 1 - u)), u - 0.5)

    def cdf(self, x: Array, *theta: Array) -> Array:
        tail = np.exp(-abs(x - theta[0]) / theta[1]) / 2
        return np.where(x < theta[0], tail, 1 - tail)

    def log_density(self, x: Array, *theta: Array) -> Array:
        return -abs(x - theta[0]) / theta[1] - np.log(2 * theta[1])

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...], *theta: Array) -> Array:
        return rng.laplace(theta[0], theta[1], shape)


class StudentT(Univariate):
    """Student's t. Its moments exist below order `df`; `StudentT(1)` is the Cauchy distribution."""

    def __init__(self, df: object) -> None:
        super().__init__(df)

    def ranges(self) -> list[Range]:
        return [positive(self.parameters[0], "df")]

    def density(self, x: sp.Expr) -> sp.Expr:
        (df,) = self.parameters
        constant = sp.gamma((df + 1) / 2) / (sp.sqrt(df * sp.pi) * sp.gamma(df / 2))
        return constant * (1 + x**2 / df) ** (-(df + 1) / 2)

    def moment(self, j: int) -> sp.Expr:
        (df,) = self.parameters
        return sp.S.Zero if j % 2 else sp.Mul(*(df * (i - 1) / (df - i) for i in range(2, j + 1, 2)))

    def moment_exists(self, j: int) -> sp.Basic:
        return self.parameters[0] > j

    def mgf_exists(self, t: sp.Expr) -> sp.Basic:
        return sp.Eq(t, 0)

    def partial_moment(self, j: int, x: sp.Expr) -> sp.Expr:
        """Holds where `moment_exists(j)`."""
        (df,) = self.parameters
        if j == 0:
            return self._cdf(x)
        boundary = x ** (j - 1) * (df + x**2) * self.density(x)
        return ((j - 1) * df * self.partial_moment(j - 2, x) - boundary if j > 1 else -boundary) / (df - j)

    def _cdf(self, x: sp.Expr) -> sp.Expr:
        (df,), half = self.parameters, sp.S.Half
        if x == 0:
            return half
        if not (df.is_Integer and df <= 100):
            return half + x * self.density(0) * sp.hyper([half, (df + 1) / 2], [3 * half], -(x**2) / df)
        # With x = √df·tan θ the density is a multiple of a power of cos θ: reduce the power by twos.
        cos, sin = sp.sqrt(df / (df + x**2)), x / sp.sqrt(df + x**2)
        total = sp.atan(x / sp.sqrt(df)) if df % 2 else sin
        for n in range(2 if df % 2 else 3, int(df), 2):
            total = cos ** (n - 1) * sin / n + sp.Rational(n - 1, n) * total
        return half + sp.sqrt(df) * self.density(0) * total

    @np.errstate(all="ignore")
    def quantile(self, u: Array, *theta: Array) -> Array:
        (df,), tail = theta, np.minimum(u, 1 - u)
        x = special.stdtrit(df, tail)
        if np.any(tail < 1e-10):
            # Far out the tail is a pure power, and stdtrit overflows inside.
            log_ratio = -(np.log(tail * df) + special.betaln(df / 2, 0.5)) / df
            x = np.where(log_ratio > 20, np.sqrt(df) * np.exp(log_ratio), x)
        return np.copysign(x, u - 0.5)

    def upper_quantile(self, q: Array, *theta: Array) -> Array:
        return -self.quantile(q, *theta)

    def cdf(self, x: Array, *theta: Array) -> Array:
        return special.stdtr(theta[0], x)

    def sf(self, x: Array, *theta: Array) -> Array:
        return special.stdtr(theta[0], -x)

    @np.errstate(all="ignore")
    def log_density(self, x: Array, *theta: Array) -> Array:
        (df,) = theta
        fall = np.where(abs(x) < 1e100, np.log1p(np.square(x) / df), 2 * np.log(abs(x)) - np.log(df))
        return np.log(special.poch(df / 2, 0.5) / np.sqrt(df * np.pi)) - (df + 1) / 2 * fall

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...], *theta: Array) -> Array:
        return rng.standard_t(theta[0], shape)
