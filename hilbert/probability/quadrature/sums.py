"""The rules on an axis that need no Gauss–Legendre panels: sums, and Gauss rules for polynomials."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from hilbert.ground.arrays import Array
from hilbert.probability.distribution import Univariate
from hilbert.probability.families.counts import Binomial, Poisson
from hilbert.probability.families.halfline import Gamma
from hilbert.probability.families.interval import Beta, Uniform
from hilbert.probability.families.line import Normal
from hilbert.probability.quadrature.axes import Axis
from hilbert.probability.quadrature.kinks import Cuts
from hilbert.probability.quadrature.nodes import Points, at
from hilbert.probability.quadrature.panels import Interval, Nodes

GAUSS_FAMILIES = (Normal, Uniform, Gamma, Beta, Poisson, Binomial)
_TERMS = 24  # in a panel of integers
_LONG = 256  # the shortest run of integers that is interpolated


class Listed:
    """A sum over all the values of a finite axis."""

    pieces = 1

    def __init__(self, axis: Axis, width: int) -> None:
        self.axis, self.width = axis, width

    def scout(self) -> Listed:
        return self

    def start(self, points: Points, count: int) -> Array:
        return np.arange(float(count))[None]

    def nodes(self, panels: Array, points: Points) -> Nodes:
        x, weights = self._rule(points)
        shape = panels.shape[1], self.width
        found = {self.axis.symbol: np.broadcast_to(x, shape)}
        return Nodes(found, np.broadcast_to(weights, shape), np.ones(self.width))

    def _rule(self, points: Points) -> tuple[Any, Any]:
        return self.axis.values, 1.0


class Gauss(Listed):
    """The family's own Gauss rule (Golub and Welsch), exact below degree 2·width."""

    def _rule(self, points: Points) -> tuple[Any, Any]:
        family, k = self.axis.family, np.arange(float(self.width))
        assert family is not None
        a, b = np.broadcast_arrays(*_recurrence(family, k, [at(p, points) for p in family.parameters]))
        matrix = (a - a[..., :1])[..., None] * np.eye(self.width)
        matrix += np.sqrt(np.where(k > 0, np.maximum(b, 0), 0))[..., None] * np.eye(self.width, k=-1)
        defined = np.isfinite(matrix).all(axis=(-1, -2))[..., None]
        x, vectors = np.linalg.eigh(np.where(defined[..., None], matrix, 0))
        return x + a[..., :1], np.where(defined, vectors[..., 0, :] ** 2, np.nan)


def _recurrence(family: Univariate, k: Array, theta: list[Array]) -> tuple[Array, Array]:
    """The monic orthogonal polynomials of a standard form satisfy pₖ₊₁ = (x − aₖ)pₖ − bₖpₖ₋₁."""
    if isinstance(family, Normal):
        return 0 * k, k
    if isinstance(family, Gamma):
        return 2 * k + theta[0], k * (k - 1 + theta[0])
    if isinstance(family, Poisson):
        return k + theta[0], k * theta[0]
    if isinstance(family, Binomial):
        n, p = theta
        return p * (n - k) + k * (1 - p), k * p * (1 - p) * (n - k + 1)
    jacobi: list[Any] = [1.0, 1.0, *theta] if isinstance(family, Uniform) else [*theta, 0.0, 1.0]
    p, q, low, high = jacobi
    s = 2 * k + p + q
    odd = np.where(k == 0, p / s, (k + p) * (k - 1 + p + q) / (s * (s - 1)))
    even = np.where(k == 0, 0, k * (k - 1 + q) / ((s - 1) * (s - 2)))
    return low + (high - low) * (odd + even), (high - low) ** 2 * np.roll(odd, 1, axis=-1) * even


class Integers(Interval):
    """Runs of integers, from near up to but without far: short ones summed, long ones interpolated."""

    def __init__(self, axis: Axis, cuts: Cuts, watched: bool) -> None:
        super().__init__(axis, cuts, set(), _TERMS, 1, watched)
        self.width = _TERMS

    def _whole(self, cuts: Array, both: bool = True) -> Array:
        """The integer nearest a kink gets a piece of its own, since it may be the kink itself."""
        return np.hstack([np.rint(cuts), np.rint(cuts) + 1]) if both else np.rint(cuts)

    def start(self, points: Points, count: int) -> Array:
        panels = super().start(points, count)
        panels[1] -= panels[2] < 0
        # Interpolation would miss what a function such as K mod 1000 does between the nodes.
        return _short(panels, max(2**20 // count, _LONG) if self.watched else _LONG)

    def nodes(self, panels: Array, points: Points) -> Nodes:
        _, anchor, sign, near, far, unit, _ = panels[..., None]
        length, k = far - near, np.arange(float(_TERMS))
        offset, weights = np.minimum(k, length - 1), 1.0 * (k < length)
        nulls = np.zeros((len(near), _TERMS, 4))
        for row in np.flatnonzero((length > _TERMS) & (length < np.inf)):
            offset[row], weights[row], nulls[row] = _interpolatory(float(length[row, 0]))
        if (tail := length[:, 0] == np.inf).any():
            # A rough sum, all of which counts as error.
            edges = np.floor(np.maximum((near + unit)[tail] / 64, 1) * (2.0 ** np.arange(_TERMS + 1) - 1))
            offset[tail], weights[tail], nulls[tail] = edges[:, :-1], np.diff(edges), 1
        return Nodes({self.axis.symbol: anchor + sign * (near + offset)}, weights, np.ones(_TERMS), nulls)

    def can_split(self, panels: Array) -> Array:
        can: Array = super().can_split(panels) & (panels[4] - panels[3] > _TERMS) & (panels[3] < 1e150)
        return can

    def split(self, panels: Array) -> Array:
        near, far, unit = panels[3:6]
        inner, outer = panels.copy(), panels.copy()
        reach = 4 * near + _TERMS * np.ceil(unit / 8)
        inner[4] = outer[3] = np.where(far == np.inf, reach, np.floor((near + far) / 2))
        return _short(np.hstack([inner, outer]), _LONG)


def _short(panels: Array, longest: int) -> Array:
    """Cut the runs up to that length into panels that are summed term by term."""
    length = panels[4] - panels[3]
    parts = np.where(length <= longest, np.ceil(length / _TERMS), 1).astype(int)
    cut = np.repeat(panels, parts, axis=1)
    cut[3] += _TERMS * (np.arange(parts.sum()) - np.repeat(np.cumsum(parts) - parts, parts))
    cut[4] = np.where(np.repeat(parts > 1, parts), np.minimum(cut[3] + _TERMS, cut[4]), cut[4])
    return cut


@lru_cache(4096)
def _interpolatory(length: float) -> tuple[Array, Array, Array]:
    """Integer nodes, weights and null rules for the sum over 0 … length − 1, by Gram's polynomials."""
    k = np.arange(_TERMS)
    offset = np.rint((length - 1) * (1 - np.cos(np.pi * k / (_TERMS - 1))) / 2)
    t, b = (2 * offset + 1) / length - 1, np.sqrt(k * k * (1 - (k / length) ** 2) / (4 * k * k - 1))
    basis = [np.zeros(_TERMS), np.ones(_TERMS)]
    for j in range(1, _TERMS):
        basis.append((t * basis[-1] - b[j - 1] * basis[-2]) / b[j])
    rules = np.linalg.inv(basis[1:])
    return offset, length * rules[:, 0], 2 * rules[:, [-1, -2, -5, -6]] / rules[:, :1]
