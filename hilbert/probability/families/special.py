"""Log probabilities that stay accurate for large parameters, and quantiles on the integers."""

from collections.abc import Callable

import numpy as np

from hilbert.ground import special
from hilbert.probability.distribution import Array


def _stirling(k: Array) -> Array:
    """log k! − k·log k + k, without the cancellation."""
    large, small = np.maximum(k, 16.0), np.minimum(k, 16.0)
    r = 1 / large / large
    series = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r / 1188)))) / large
    direct = special.gammaln(small + 1) - special.xlogy(small, small) + small
    return np.where(k < 16, direct, 0.5 * np.log(2 * np.pi * large) + series)


def _deviance(k: Array, mean: Array) -> Array:
    """k·log(k/mean) − k + mean, by a series where k is near the mean."""
    v = (k - mean) / (k + mean)
    series = np.polyval(1 / np.arange(31.0, 2, -2), v * v) * v**3
    return np.where(abs(v) < 0.3, (k - mean) * v + 2 * k * series, special.kl_div(k, mean))


@np.errstate(all="ignore")
def log_poisson(k: Array, mean: Array) -> Array:
    """log(meanᵏ·exp(−mean)/k!) for real k ≥ 0."""
    return -_stirling(k) - _deviance(k, mean)


@np.errstate(all="ignore")
def log_binomial(k: Array, n: Array, p: Array) -> Array:
    """log(C(n, k)·pᵏ(1 − p)ⁿ⁻ᵏ) for real k in [0, n]."""
    return log_poisson(k, n * p) + log_poisson(n - k, n * (1 - p)) + _stirling(n)


@np.errstate(all="ignore")
def least_integer(reached: Callable[..., Array], guess: Array, high: Array, *columns: Array) -> Array:
    """The least k in 0…high at which the monotone `reached(k, *columns)` holds."""
    guess, high, *spread = np.broadcast_arrays(guess, high, *columns)
    shape, flat = guess.shape, [c.ravel() for c in spread]
    below, above = np.full(guess.size, -1.0), high.astype(float).ravel()
    k = np.clip(np.nan_to_num(np.round(guess.ravel())), 0, np.minimum(above, 1e300))
    todo, stride = np.arange(guess.size), 1.0
    while todo.size:
        yes = reached(k, *(c[todo] for c in flat))
        above[todo[yes]], below[todo[~yes]] = k[yes], k[~yes]
        low, top = below[todo], above[todo]
        middle = np.floor(low / 2 + top / 2)
        # Gallop away from the guess until the answer is bracketed, then halve.
        k = np.where(yes, np.maximum(top - stride, middle), np.minimum(low + stride, middle))
        wide = (low < middle) & (middle < top) | np.isinf(top) & np.isfinite(k)
        todo, k, stride = todo[wide], k[wide], stride * (2 if stride < 1e3 else 1e3)
    return np.where(np.isnan(guess), np.nan, above.reshape(shape))
