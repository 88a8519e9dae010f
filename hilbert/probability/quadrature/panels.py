"""The rules on one axis. Each works on many panels, which belong to many outer points, at once.

Panels are the columns of an array with the rows owner, anchor, sign, near, far, unit, end. A panel holds the
points anchor + sign·offset for offsets from near to far. Offsets from a cut keep their digits however small
they are, which is what a singularity at the cut needs.
"""

from __future__ import annotations

import copy
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from numpy.polynomial import legendre

from hilbert.ground.arrays import EPS, Array
from hilbert.probability.quadrature.axes import Axis
from hilbert.probability.quadrature.kinks import Cuts
from hilbert.probability.quadrature.nodes import Points, at
from hilbert.probability.quadrature.roots import polynomial_roots, searched_roots

_NUDGE = 2.0**-40


class Nodes(NamedTuple):
    """A row of nodes for each panel. Both kinds of rule apply to the products weight·value."""

    points: Points
    weights: Array
    counted: Array  # 1 for the nodes in the sum, 0 for those that only watch
    nulls: Array | None = (
        None  # (panels ×) nodes × rules that vanish on polynomials; the first two matter most
    )


@cache
def legendre_rule(n: int, watched: bool) -> tuple[Array, Array, Array, Array]:
    """Gauss nodes and weights on (0, 1), what is counted, and null rules for six high degrees.

    Gauss nodes cannot see a jump close to an end. If `watched`, a node at each end checks for one.
    """
    x = legendre.leggauss(n)[0]
    norms = np.sqrt(2 * np.arange(n) + 1.0)
    basis = legendre.legvander(x, n - 1) * norms
    t, w = (x + 1) / 2, 1 / np.square(basis).sum(axis=1)
    nulls = 2 * basis[:, [n - 1, n - 2, n - 5, n - 6]]
    if not watched:
        return t, w, np.ones(n), nulls
    ends = legendre.legvander([2 * _NUDGE - 1, 1 - 2 * _NUDGE], n - 1) * norms
    nulls = np.block([[nulls, -t[0] * basis @ ends.T], [np.zeros((2, 4)), np.eye(2)]])
    return np.r_[t, _NUDGE, 1 - _NUDGE], np.r_[w, t[0], t[0]], np.r_[np.ones(n), 0, 0], nulls


class Interval:
    """Gauss–Legendre panels between the cuts, graded towards singular ends and into the tails."""

    def __init__(
        self, axis: Axis, cuts: Cuts, singular: set[sp.Expr], order: int, parts: int, watched: bool
    ) -> None:
        self.axis, self.cuts, self.parts = axis, cuts, parts
        self.order, self.watched = order, watched
        self.width = order + 2 * watched
        self._singular = {g: p for g, p in cuts.polynomials.items() if g in singular and g != axis.symbol}
        self._singular = {g: p for g, p in self._singular.items() if len(p) <= 4}
        marks = np.array(axis.marks, dtype=float)
        steps = np.linspace(0, len(marks) - 1, parts * (len(marks) - 1) + 1) if axis.marks else marks
        self._marks = np.interp(steps, np.arange(len(marks)), marks) if axis.marks else marks
        moving = sum(len(g.free_symbols) > 1 for g in cuts.polynomials)
        self.pieces = min(max(len(marks) - 1, 1), 2) * parts + min(moving, 2)  # that hold mass, at the least

    def scout(self) -> Interval:
        """The same panels with a rule that gives only the order of magnitude."""
        scout = copy.copy(self)
        if not self.axis.discrete:
            scout.order, scout.width, scout.watched = 6, 6, False
        return scout

    def _edges(self, points: Points, count: int) -> tuple[Array, Array, Array]:
        """For each outer point, a sorted row of cuts from the low end to the high; its centre and spread."""
        memo = dict(points)
        low, high, centre, spread = (np.full(count, at(e, memo))[:, None] for e in self.axis.expressions[:4])
        roots = [
            r for p in self.cuts.polynomials.values() for r in polynomial_roots([at(c, memo) for c in p])
        ]
        marks = centre + spread * self._marks
        if not self.axis.marks:
            marks = low + (high - low) * np.arange(1, self.parts) / self.parts
        for g in self.cuts.others:
            roots += self._search(g, points, low, high, centre, spread)
        cuts = np.concatenate([low, high, *(np.full(count, r)[:, None] for r in roots)], axis=1)
        if self.axis.marks and np.isfinite(cuts).any():
            marks = np.hstack([marks, centre + spread * _ladder((cuts.clip(low, high) - centre) / spread)])
        edges = np.hstack([self._whole(cuts[:, 2:]), self._whole(marks, both=False)])
        high = high + self.axis.discrete
        edges = np.where(np.isfinite(edges), edges, low).clip(low, high)
        return np.sort(np.hstack([low, edges, high]), axis=1), centre[:, 0], spread[:, 0]

    def _whole(self, cuts: Array, both: bool = True) -> Array:
        return cuts

    def _search(
        self, g: sp.Expr, points: Points, low: Array, high: Array, centre: Array, spread: Array
    ) -> Any:
        def along(owner: Array, x: Array) -> Any:
            value = at(g, {key: column[owner] for key, column in points.items()} | {self.axis.symbol: x})
            return np.broadcast_to(value, x.shape)

        t = np.linspace(0, 1, 4097 if len(low) < 16 else 129)
        if self.axis.marks:
            low, high = (np.clip(centre + spread * 1.5 * self.axis.marks[i], low, high) for i in (0, -1))
        return searched_roots(along, low + (high - low) * t.clip(1e-15, 1 - 1e-15))

    def start(self, points: Points, count: int) -> Array:
        edges, centre, spread = self._edges(points, count)
        owner, column = np.nonzero(edges[:, 1:] > edges[:, :-1])
        a, b = edges[owner, column], edges[owner, column + 1]
        anchor, length = np.where(a > -np.inf, a, b), b - a
        if not self.axis.discrete:
            # A short piece between two rounded cuts would lose the digits of its length.
            for root in self._constant_cuts():
                if slack := float(root - sp.Rational(float(root))):
                    length = length + slack * (1.0 * (b == float(root)) - (a == float(root)))
        unit = np.where(length < np.inf, length, np.maximum(spread[owner], abs(anchor - centre[owner]) / 9))
        return np.array([owner, anchor, np.where(a > -np.inf, 1, -1), np.zeros(len(a)), length, unit, b])

    def _constant_cuts(self) -> set[sp.Expr]:
        lines = [p for p in self.cuts.polynomials.values() if len(p) == 2]
        roots = [self.axis.low, self.axis.high, *(-p[0] / p[1] for p in lines if p[0].is_Rational)]
        return {root for root in roots if root.is_Rational and root.q > 1}

    def nodes(self, panels: Array, points: Points) -> Nodes:
        t, w, counted, nulls = legendre_rule(self.order, self.watched)
        _, anchor, sign, near, far, unit, _ = panels[..., None]
        offset, weights = near + (far - near) * t, (far - near) * w
        if (tail := far[:, 0] == np.inf).any():
            reach = near[tail] + unit[tail]
            offset[tail], weights[tail] = near[tail] + reach * (t / (1 - t)), reach * (w / (1 - t) ** 2)
        if (graded := _is_graded(near, far)[:, 0]).any():
            span = np.log(far[graded] / near[graded])
            offset[graded] = near[graded] * np.exp(span * t)
            weights[graded] = offset[graded] * span * w
        if (root := ((near == 0) & (far <= unit / 4))[:, 0]).any():
            # Still unresolved at a cut. The commonest cause is a square root, which this removes.
            offset[root], weights[root] = far[root] * t**2, far[root] * (2 * t * w)
        if self.watched and (singular := (far < 1e-10 * unit) & (near == 0)).any():
            nulls = np.where(singular[..., None] & (np.arange(6) == 4), 0, nulls)
        offset *= sign
        found = {self.axis.symbol: anchor + offset}
        for g, p in self._singular.items():
            there = at(g, {x: a for x, a in points.items() if x.is_Symbol} | {self.axis.symbol: anchor})
            found[g] = _precisely([at(c, points) for c in p], anchor, there, offset)
        return Nodes(found, weights, counted, nulls)

    def can_split(self, panels: Array) -> Array:
        near, far = panels[3:5]
        can: Array = (far > 1e-290) & (near < 1e280) & (near < far * (1 - 16 * EPS))
        return can

    def split(self, panels: Array) -> Array:
        _, _, _, near, far, unit, end = panels
        middle = np.where(_is_graded(near, far), np.sqrt(near) * np.sqrt(far), (near + far) / 2)
        # At a cut and in a tail the ratio squares each time, so ten splits span the range of floats.
        middle = np.where(near == 0, np.maximum(far * np.minimum(far / unit, 0.5), 1e-290), middle)
        middle = np.where(far == np.inf, np.minimum(np.maximum(near / unit * near, 4 * unit), 1e280), middle)
        inner, outer = panels.copy(), panels.copy()
        inner[4] = outer[3] = middle
        whole = (near == 0) & (far == unit)
        outer[1:5, whole] = end[whole], -np.ones(whole.sum()), near[whole], middle[whole]
        return np.hstack([inner, outer])


def _is_graded(near: Array, far: Array) -> Array:
    graded: Array = (near > 0) & (far > 3 * near) & (far < np.inf)
    return graded


def _ladder(distance: Array) -> Array:
    """Marks out to the farthest cut, lest a long piece hide the mass at its near end."""
    distance = np.where(np.isfinite(distance), distance, 0)
    rungs = 40 * 16.0 ** np.arange(np.log2(max(abs(distance).max(), 40) / 40) / 4)
    top, bottom = distance.max(axis=1, keepdims=True), distance.min(axis=1, keepdims=True)
    return np.hstack([np.where(rungs < top, rungs, np.nan), np.where(-rungs > bottom, -rungs, np.nan)])


def _precisely(p: list[Array], anchor: Array, there: Array, offset: Array) -> Any:
    """A polynomial at anchor + offset, with full relative precision if the anchor is one of its zeros.

    Its value `there` comes from the formula as written: multiplied out, 10⁻¹⁰ + (x − 1)² loses ten digits.
    """
    size = sum(abs(c * anchor**k) for k, c in enumerate(p))
    # Taylor's formula at the anchor, by repeated synthetic division.
    p = list(p)
    for i in range(len(p) - 1):
        for j in range(len(p) - 2, i - 1, -1):
            p[j] = p[j] + anchor * p[j + 1]
    total = p[-1]
    for c in [*p[-2:0:-1], np.where(np.minimum(abs(p[0]), abs(there)) <= 2 * EPS * size, 0, there)]:
        total = total * offset + c
    return total
