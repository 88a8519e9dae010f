"""The plan for one group: the order of its axes, the kind of rule on each, and where each factor applies."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np
import sympy as sp

from hilbert.ground.arrays import EPS, Array
from hilbert.ground.errors import TooLarge
from hilbert.probability.quadrature.axes import Axis
from hilbert.probability.quadrature.formulas import degree
from hilbert.probability.quadrature.kinks import Cuts, Kinks
from hilbert.probability.quadrature.nodes import Computed, Points, at
from hilbert.probability.quadrature.panels import Interval, Nodes
from hilbert.probability.quadrature.pieces import Group
from hilbert.probability.quadrature.sums import GAUSS_FAMILIES, Gauss, Integers, Listed

MOST_NODES = 30_000_000
_MOST_GAUSS = 8


class Rule:
    """For products of `power` of the group's monomials. `given` holds typical values of its other symbols."""

    def __init__(self, group: Group, power: int, given: Points | None = None) -> None:
        self.group = group
        # A finite axis needs nothing from the others, and once outside them it induces no kinks.
        axes = sorted(group.axes, key=lambda axis: axis.values is None)
        widths = {axis: self._gauss_width(axis, power) for axis in axes}
        factors = group.weights + [f for axis in axes if not widths[axis] for f in axis.density]
        parameters = [p for axis in axes if widths[axis] and axis.family for p in axis.family.parameters]
        self.kinks = Kinks(axes, [*group.used, *factors, *parameters], given or {})
        self.dimension = sum(axis.values is None and not widths[axis] for axis in axes)
        self.levels = [
            self._level(axis, widths[axis], cuts, self.dimension + bool(given))
            for axis, cuts in zip(axes, self.kinks.cuts, strict=True)
        ]
        self.scouts = [level.scout() for level in self.levels] if self.dimension > 1 else []
        place = {axis.symbol: k for k, axis in enumerate(axes)}
        self.factors: list[list[sp.Expr]] = [[] for _ in axes]
        for f in factors:
            self.factors[max(place.get(x, 0) for x in f.free_symbols) if f.free_symbols else 0].append(f)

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

    def _level(self, axis: Axis, width: int, cuts: Cuts, dimension: int) -> Listed | Interval:
        if axis.values is not None:
            return Listed(axis, len(axis.values))
        if width:
            return Gauss(axis, width)
        watched = not self.kinks.complete
        if axis.discrete:
            return Integers(axis, cuts, watched)
        parts = {1: 64 if watched else 4, 2: 2 if watched else 1}.get(dimension, 1)
        order = 32 if axis.marks else 24 if dimension < 3 else 16 if dimension < 6 else 12
        return Interval(axis, cuts, self.kinks.singular, order, parts, watched)

    @property
    def least_nodes(self) -> int:
        return math.prod(level.width * level.pieces for level in self.levels)

    def require_room(self) -> None:
        if self.least_nodes > MOST_NODES:
            raise TooLarge(
                f"This is an integral over {len(self.levels)} coordinates that do not separate "
                f"({names(self.group.axes)}). It would take more than the limit of {MOST_NODES:,} nodes. "
                "Use MonteCarlo."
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
        memo, x = dict(nodes.points), self.levels[-1].axis.symbol
        if not self.kinks.complete and not nodes.weights.all():
            # A user's function need not cope with points that have no mass.
            memo[x] = np.where(nodes.weights == 0, memo[x].flat[np.argmax(abs(nodes.weights))], memo[x])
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
        own = {}
        for f in self.group.used:
            arguments = [g.args[0] for g in f.atoms(sp.exp, sp.sin, sp.cos)]
            rounded = [
                g
                for g in arguments
                if not (g.is_Symbol or (g.is_Mul and g.args[0] == -1 and g.args[-1].is_Symbol))
            ]
            sizes = [
                np.fmin.reduce(np.sort(np.ravel(abs(at(g, dict(self.kinks.probe)))))[64:], initial=1e8) / 4
                for g in rounded
                if g.free_symbols
            ]
            own[f] = EPS * max(1, *sizes, 16 * f.has(Computed))
        return np.array(
            [math.hypot(*(own[self.group.generators[i]] for i, _ in m)) for m in self.group.monomials]
        )


def names(axes: Iterable[Axis]) -> str:
    listed = [axis.symbol.name for axis in axes]
    return ", ".join(listed if len(listed) <= 6 else [*listed[:5], "…"])
