"""Arithmetic on what is surely true of a random variable."""

from __future__ import annotations

import math
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

# The rate of a variable that has every moment, yet outgrows every power of T.
SLOW = 1e-12


class Bound(NamedTuple):
    """low ≤ f ≤ high, |f| ≲ T^degree·exp(rate·T) and 1/|f| ≲ exp(inverse·T), T having an exponential(1) tail.

    So E|f|ᵖ is finite if p·rate < 1, and f is almost never zero if `inverse` is finite.
    """

    low: float = -inf
    high: float = inf
    rate: float = inf
    degree: float = 0.0
    inverse: float = inf
    defined: bool = True

    @property
    def positive(self) -> bool:
        return self.low >= 0 and self.inverse < inf


def bound(low: float, high: float, rate: float, degree: float, inverse: float, defined: bool = True) -> Bound:
    """A Bound with all that its interval implies."""
    low, high = (low if low < inf else -inf), (high if high > -inf else inf)  # NaN and overflow
    if low > -inf and high < inf:
        rate = degree = 0.0
    return Bound(low, high, rate, degree, 0.0 if low > 0 or high < 0 else inverse, defined)


def between(low: float, high: float, defined: bool = True) -> Bound:
    return bound(low, high, inf, 0.0, inf, defined)


def hull(parts: Sequence[Bound], low: float, high: float) -> Bound:
    """Of a variable in [low, high] that is always one of the parts."""
    _, _, rates, degrees, inverses, defined = zip(*parts, strict=True)
    return bound(low, high, max(rates), max(degrees), max(inverses), all(defined))


def add(parts: Sequence[Bound]) -> Bound:
    lows, highs, rates, degrees, inverses, defined = zip(*parts, strict=True)
    inverse = min(inverses) if min(lows) >= 0 or max(highs) <= 0 else inf
    return bound(sum(lows), sum(highs), max(rates), max(degrees), inverse, all(defined))


def multiply(parts: Sequence[Bound]) -> Bound:
    lows, highs, rates, degrees, inverses, defined = zip(*parts, strict=True)
    low = high = 1.0
    for a, b in zip(lows, highs, strict=True):
        corners = [x * y if x and y else 0.0 for x in (low, high) for y in (a, b)]
        low, high = min(corners), max(corners)
    return bound(low, high, sum(rates), sum(degrees), sum(inverses), all(defined))


def negative(f: Bound) -> Bound:
    return f._replace(low=-f.high, high=-f.low)


def absolute(f: Bound) -> Bound:
    return f._replace(low=max(f.low, -f.high, 0.0), high=max(-f.low, f.high))


def power(f: Bound, n: float) -> Bound:
    if n < 0:
        return reciprocal(power(f, -n))
    if n % 1:
        f = f._replace(low=max(f.low, 0.0), high=max(f.high, 0.0), defined=f.defined and f.low >= 0)
    elif n % 2 == 0:
        f = absolute(f)
    return bound(_power(f.low, n), _power(f.high, n), f.rate * n, f.degree * n, f.inverse * n, f.defined)


def reciprocal(f: Bound) -> Bound:
    low, high = -inf, inf
    if f.low >= 0 or f.high <= 0:
        low, high = 1 / f.high if f.high else -inf, 1 / f.low if f.low else inf
    return bound(low, high, f.inverse, 0.0, f.rate + SLOW * f.degree, f.defined and f.inverse < inf)


def exp(f: Bound) -> Bound:
    rate = inf if f.rate or f.degree >= 1 else SLOW if f.degree else 0.0
    low, high = math.exp(min(f.low, 700)), math.exp(f.high) if f.high < 700 else inf
    return bound(low, high, rate if f.high == inf else 0.0, 0.0, rate if f.low == -inf else 0.0, f.defined)


def log(f: Bound) -> Bound:
    low, high = (math.log(end) if end > 0 else -inf for end in (f.low, f.high))
    return bound(low, high, 0.0 if f.rate + f.inverse < inf else inf, 1.0, inf, f.defined and f.positive)


def _power(x: float, n: float) -> float:
    try:
        return math.copysign(abs(x) ** n, x)
    except OverflowError:
        return math.copysign(inf, x)
