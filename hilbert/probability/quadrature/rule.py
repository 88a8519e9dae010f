"""The plan for one group: the order of its axes, the kind of rule on each, and where each factor applies."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import sympy as sp

from hilbert.ground.arrays import EPS, Array
from hilbert.ground.errors import TooLarge
from hilbert.ground.lazy import cached_property
from hilbert.probability.quadrature.axes import Axis, probe
from hilbert.probability.quadrature.formulas import degree
from hilbert.probability.quadrature.kinks import Cuts, Kinks
from hilbert.probability.quadrature.nodes import Computed, Points, at
from hilbert.probability.quadrature.panels import Interval, Nodes
from hilbert.probability.quadrature.pieces import Group
from hilbert.probability.quadrature.sums import GAUSS_FAMILIES, Gauss, Integers, Listed

MOST_NODES = 30_000_000
MOST_INNER_NODES = 10 * MOST_NODES  # for all the values of a conditional mean that one call needs
_LOOSE = 1e-8
_MOST_GAUSS = 8


class Rule:
    """For products of `power` of the group's monomials. `given` holds typical values of its other symbols."""

    def __init__(self, group: Group, power: int, tol: float, given: Points | None = None) -> None:
        self.group, self.tol, self._given = group, tol, given or {}
        # A finite axis needs nothing from the others, and once outside them it induces no kinks.
        self._axes = axes = sorted(group.axes, key=lambda axis: axis.values is None)
        self._widths = widths = {axis: self._gauss_width(axis, power) for axis in axes}
        self.dimension = sum(axis.values is None and not widths[axis] for axis in axes)
        # A plain mean stores no nodes, and with a loose tolerance four dimensions are within its reach.
        self.most_nodes = MOST_NODES * (5 if power == 1 and self.dimension > 3 and tol >= _LOOSE else 1)
        place = {axis.symbol: k for k, axis in enumerate(axes)}
        self.factors: list[list[sp.Expr]] = [[] for _ in axes]
        for f in group.weights + [f for axis in axes if not widths[axis] for f in axis.density]:
            self.factors[max(place.get(x, 0) for x in f.free_symbols) if f.free_symbols else 0].append(f)

    @cached_property
    def kinks(self) -> Kinks:
        gauss = [axis.family for axis in self._axes if self._widths[axis]]
        parameters = [p for family in gauss if family for p in family.parameters]
        return Kinks(
            self._axes, [*self.group.used, *itertools.chain(*self.factors), *parameters], self._given
        )

    @cached_property
    def computed(self) -> list[Any]:
        """The functions in the integrands that are integrals themselves."""
        nodes = {node for f in (*self.group.used, *self.group.weights) for node in f.atoms(Computed)}
        return list({node.function for node in nodes})

    @cached_property
    def levels(self) -> list[Listed | Interval]:
        return [self._level(axis, cuts) for axis, cuts in zip(self._axes, self.kinks.cuts, strict=True)]

    @cached_property
    def scouts(self) -> list[Listed | Interval]:
        return [level.scout() for level in self.levels] if self.dimension > 1 else []

    def _gauss_width(self, axis: Axis, power: int) -> int:
        """The number of nodes that is exact on this axis; 0 if a short Gauss rule will not do."""
        x, group = axis.symbol, self.group
        if axis.values is not None or not isinstance(axis.family, GAUSS_FAMILIES):
            return 0
        others = [other for other in group.axes if other is not axis and x in other.symbols]
        degrees = {f: degree(f, x) for f in group.used}
        if math.inf in degrees.values() or any(other.values is None for other in others):
            return 0
        total = power * max(sum(degrees[group.generators[i]] * k for i, k in m) for m in group.monomials)
        total += sum(degree(f, x) for f in [*group.weights, *(f for other in others for f in other.density)])
        return int(total) // 2 + 1 if total < 2 * _MOST_GAUSS else 0

    def _level(self, axis: Axis, cuts: Cuts) -> Listed | Interval:
        if axis.values is not None:
            return Listed(axis, len(axis.values))
        if width := self._widths[axis]:
            return Gauss(axis, width)
        watched, dimension = not self.kinks.complete, self.dimension + bool(self._given)
        if axis.discrete:
            return Integers(axis, cuts, self.kinks.erratic or (watched and not self.computed))
        parts = {1: 64 if watched else 4, 2: 2 if watched else 1}.get(dimension, 1)
        order = 32 if axis.marks else 24 if dimension < 3 else 16 if dimension < 6 else 12
        if dimension > 3 and self.tol >= _LOOSE:  # half the digits take half the nodes
            order = max(order // 2, 8)
        return Interval(axis, cuts, self.kinks.singular, order, parts, watched)

    @cached_property
    def least_nodes(self) -> int:
        if 8**self.dimension > MOST_NODES:  # reading the kinks would only delay the refusal
            return int(8**self.dimension)
        return math.prod(level.width * level.pieces for level in self.levels)

    def require_room(self) -> None:
        if self.least_nodes > MOST_NODES:
            looser = ", or try tol=1e-6" * (self.tol < _LOOSE and self.dimension in (4, 5))
            raise TooLarge(
                f"This is an integral over {len(self._axes)} coordinates that do not separate "
                f"({names(self.group.axes)}). It would take more than the limit of {MOST_NODES:,} nodes. "
                f"Use MonteCarlo{looser}."
            )

    def nodes(
        self, k: int, panels: Array, outer: Points, mass: Array, scout: bool = False
    ) -> tuple[Nodes, Array]:
        """The nodes of level k with all outer values and whole weights, and the mass of undefined density."""
        outer = {key: column[:, None] for key, column in outer.items()}
        nodes = (self.scouts if scout else self.levels)[k].nodes(panels, dict(outer))
        points = outer | nodes.points
        weights, memo = nodes.weights * mass[:, None], dict(points)
        before, lost = mass[:, None] / len(nodes.counted), np.zeros(len(mass))
        for f in self.factors[k]:
            product = np.where(weights == 0, 0, weights * at(f, memo))
            before, weights = np.where(np.isfinite(product), product, weights), product
        if (undefined := ~np.isfinite(weights)).any():
            lost = np.where(undefined & np.isfinite(before), abs(before), 0) @ nodes.counted
            weights = np.where(undefined, 0, weights)
        return nodes._replace(points=points, weights=weights), lost

    def values(self, nodes: Nodes) -> Array:
        """Each monomial at the nodes of the innermost level."""
        memo = dict(nodes.points)
        if (self.computed or not self.kinks.complete) and not nodes.weights.all():
            if not nodes.weights.any():
                return np.zeros((len(self.group.monomials), *nodes.weights.shape))
            # A user's function need not cope with points that have no mass.
            heaviest, idle = np.argmax(abs(nodes.weights)), nodes.weights == 0
            memo = {
                x: np.where(idle, np.broadcast_to(a, idle.shape).flat[heaviest], a) for x, a in memo.items()
            }
        powers: dict[int, list[Array]] = {}
        values = np.ones((len(self.group.monomials), *nodes.weights.shape))
        for row, monomial in zip(values, self.group.monomials, strict=True):
            for i, k in monomial:
                known = powers.get(i) or powers.setdefault(i, [at(self.group.generators[i], memo)])
                while len(known) < k:
                    known.append(known[-1] * known[0])
                row *= known[k - 1]
        return values

    def noise(self) -> Array:
        """The relative rounding of each monomial. That of sin(X + 50) is fifty roundings of its argument."""
        own, points = {}, None
        for f in self.group.used:
            own[f] = EPS * (16 if f.has(Computed) else 1)
            for g in (node.args[0] for node in f.atoms(sp.exp, sp.sin, sp.cos)):
                if g.free_symbols and not (g.is_Symbol or (-g).is_Symbol):
                    points = points or probe(self._axes, {})
                    own[f] = max(own[f], EPS * np.fmin(np.median(abs(at(g, points))), 1e8) / 4)
        return np.array(
            [math.hypot(*(own[self.group.generators[i]] for i, _ in m)) for m in self.group.monomials]
        )


def names(axes: Iterable[Axis]) -> str:
    listed = [axis.symbol.name for axis in axes]
    return ", ".join(listed if len(listed) <= 6 else [*listed[:5], "…"])
