"""Many functions of one variable at once, as adaptive Chebyshev series that integrate and invert."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev

from hilbert.probability.distribution import Array

_TOLERANCE = 1e-9  # of each panel, relative to the whole mass
_NODES = -np.cos(np.pi * np.arange(17) / 16) * (1 - 1e-13)  # just inside, where a jump at the end is not
_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, 16)).T
_PRIMITIVE = chebyshev.chebint(np.eye(17), lbnd=-1).T
_FAR = np.array([1.5, 4.0, 12.0, 80.0, 690.0])


class Panels:
    """For each row, exp(log_f(rows, x)) on (low, high), with `cuts` at its known kinks.

    An infinite range is laid out as x = end + sinh y. Values are scaled by the highest yet seen, so that
    refinement climbs to a narrow peak even from where the function underflows.
    """

    @np.errstate(all="ignore")
    def __init__(self, log_f: Callable[[Array, Array], Array], low: Array, high: Array, cuts: Array) -> None:
        n = len(low)
        self._bounded = bool(np.isfinite(low[0]) and np.isfinite(high[0]))
        self._origin = np.where(np.isfinite(low), low, np.where(np.isfinite(high), high, 0.0))
        first, last = (np.clip(self._y(end, np.arange(n)), -_FAR[-1], _FAR[-1]) for end in (low, high))
        if self._bounded:
            first, last = low, high
        edges = [first, last, *(self._y(cut, np.arange(n)) for cut in cuts)]
        edges += [] if self._bounded else [np.full(n, y) for y in (0, *_FAR, *-_FAR)]
        grid = np.sort(np.clip(np.nan_to_num(edges), first, np.maximum(first, last)).T)
        rows, column = np.nonzero(grid[:, 1:] > grid[:, :-1])
        a, b = grid[rows, column], grid[rows, column + 1]
        top, banked = np.full(n, -1e300), np.zeros(n)
        done: list[tuple[Array, ...]] = [(rows[:0], a[:0], a[:0], np.zeros((0, 17)), a[:0], a[:0])]
        while len(rows):
            y = (a + b)[:, None] / 2 + (b - a)[:, None] / 2 * _NODES
            logs = log_f(rows[:, None], self._x(y, rows[:, None])) + (
                0 * y if self._bounded else np.log(np.cosh(y))
            )
            logs = np.where(logs < np.inf, logs, -np.inf)
            before, peak = top.copy(), logs.max(axis=1)
            np.maximum.at(top, rows, peak)
            banked *= np.exp(before - top)
            series = np.exp(logs - top[rows, None]) @ _SERIES * ((b - a) / 2)[:, None]
            mass, error = series @ _PRIMITIVE.sum(axis=1), abs(series[:, -3:]).sum(axis=1)
            rough = error > _TOLERANCE * (banked + np.bincount(rows, np.maximum(mass - error, 0), n))[rows]
            # A second peak, too far down to count yet, shows as a sharp maximum of the logarithm.
            drop = logs[:, 1:-1] - np.minimum(logs[:, 2:], logs[:, :-2])
            summit = (logs[:, 1:-1] > logs[:, 2:]) & (logs[:, 1:-1] > logs[:, :-2])
            rough |= (summit & (drop > 20) & (drop < np.inf)).any(axis=1) & (len(done) < 40)
            rough &= b - a > np.maximum(2e-15 * np.maximum(abs(a), abs(b)), 1e-300)
            rough &= len(rows) < 4000 + 40 * n
            done.append(tuple(part[~rough] for part in (rows, a, b, series, top[rows], error)))
            banked += np.bincount(rows[~rough], mass[~rough], n)
            # Beside a pole, cut close to it.
            share = np.where(
                logs[:, 0] > logs[:, 1] + 3, 0.06, np.where(logs[:, -1] > logs[:, -2] + 3, 0.94, 0.5)
            )
            rows, a, b, middle = (part[rough] for part in (rows, a, b, a + (b - a) * share))
            rows, a, b = np.tile(rows, 2), np.concatenate([a, middle]), np.concatenate([middle, b])
        rows, a, b, series, scales, error = map(np.concatenate, zip(*done, strict=True))
        order = np.lexsort((a, rows))
        scales = np.where(banked[rows] > 0, np.exp(scales - top[rows]) / banked[rows], 0.0)
        self.log_total, self.error = top + np.log(np.maximum(banked, 0)), np.bincount(rows, error * scales, n)
        for end, y in ((low, first), (high, last)):
            if np.isinf(end[0]):  # what lies beyond the largest float is part of the error
                edge = log_f(np.arange(n)[:, None], self._x(y, np.arange(n))[:, None]).ravel()
                self.error = (
                    self.error + np.nan_to_num(np.exp(edge + _FAR[-1] - self.log_total), posinf=0) * 700
                )
        self._rows, self._a, self._b = rows[order], a[order], b[order]
        self._series = (series * scales[:, None])[order]

    def _y(self, x: Array, rows: Array) -> Array:
        return x if self._bounded else np.arcsinh(x - self._origin[rows])

    def _x(self, y: Array, rows: Array) -> Array:
        return y if self._bounded else self._origin[rows] + np.sinh(y)

    def _find(self, rows: Array, keys: Array, wanted: Array) -> Array:
        """In each row, the last panel whose key is at most what is wanted."""
        first = np.searchsorted(self._rows, rows)
        # Complex numbers sort by real part, then by imaginary part.
        found = np.searchsorted(self._rows + 1j * keys, rows + 1j * wanted, side="right") - 1
        return np.minimum(np.maximum(found, first), len(keys) - 1)

    def _cumulative(self) -> tuple[Array, Array, Array]:
        """Each panel's primitive, its probability, and the probability before it in its row."""
        primitive = self._series @ _PRIMITIVE
        mass = np.maximum(primitive.sum(axis=1), 0)
        before = np.concatenate([[0.0], np.cumsum(mass)[:-1]])
        return primitive, mass, before - before[np.searchsorted(self._rows, self._rows)]

    def cdf(self, rows: Array, x: Array) -> Array:
        primitive, _, before = self._cumulative()
        i = self._find(rows, self._a, y := np.nan_to_num(self._y(x, rows)))
        t = np.clip((2 * y - self._a[i] - self._b[i]) / (self._b[i] - self._a[i]), -1, 1)
        return np.clip(before[i] + chebyshev.chebval(t, primitive[i].T, tensor=False), 0, 1)

    @np.errstate(all="ignore")
    def quantile(self, rows: Array, u: Array) -> Array:
        primitive, mass, before = self._cumulative()
        i = self._find(rows, before, u := np.minimum(u, 1 - 1e-13))
        rest = np.clip(u - before[i], 0, mass[i])
        t = np.nan_to_num(2 * rest / mass[i] - 1)
        todo, low, high = np.arange(len(t)), np.full(len(t), -1.0), np.ones(len(t))
        for _ in range(50):  # Newton's method, kept inside a bracket
            now, panel = t[todo], i[todo]
            terms = chebyshev.chebvander(now, 17)
            miss = np.einsum("ij,ij->i", terms, primitive[panel]) - rest[todo]
            low, high = np.where(miss < 0, now, low), np.where(miss > 0, now, high)
            step = now - miss / np.einsum("ij,ij->i", terms[:, :17], self._series[panel])
            inside = (low <= step) & (step <= high)
            t[todo] = np.where(inside, step, (low + high) / 2)
            moving = abs(t[todo] - now) > np.where(inside, 1e-7, 1e-13)
            if not len(todo := todo[moving]):
                break
            low, high = low[moving], high[moving]
        return self._x((self._a[i] + self._b[i] + (self._b[i] - self._a[i]) * t) / 2, rows)
