"""On data, the functions of some columns are constant within groups of rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import sympy as sp

from hilbert.algebra.floats import FloatSolution
from hilbert.algebra.space import Vectors, require_terms
from hilbert.algebra.span import Span
from hilbert.algebra.subspace import Subspace
from hilbert.ground.arrays import Array
from hilbert.ground.lazy import cached_property
from hilbert.probability.levels import Groups
from hilbert.spaces.effects import Effects, components
from hilbert.spaces.functions import FunctionsOf
from hilbert.spaces.kernel import solve_values
from hilbert.spaces.rows import leverage


class GroupFunctions(FunctionsOf):
    @cached_property
    def groups(self) -> Groups:
        groups: Groups = self.space.groups(self.given)
        return groups

    def _within_groups(self, targets: Vectors) -> Iterator[tuple[Array, Array, FloatSolution]]:
        """Groups of similar sizes, padded with rows of weight zero, are one batch for the solver."""
        groups, weights = self.groups, self.space.sample.local.weights
        lines = self.space.lines([*self.times, *targets])
        order, sizes = np.argsort(groups.codes, kind="stable"), np.bincount(groups.codes)
        starts, classes = np.cumsum(sizes) - sizes, np.frexp(sizes)[1]
        for size_class in np.unique(classes):
            members = np.flatnonzero(classes == size_class)
            places = np.arange(sizes[members].max())
            real = places < sizes[members, None]
            rows = order[starts[members, None] + places * real]
            values = np.moveaxis(lines[:, rows], 0, 1)
            shares = real * (1.0 if weights is None else weights[rows])
            yield members, np.where(real, rows, -1), solve_values(values, shares, len(self.times))

    def solve(self, targets: Vectors) -> tuple[list[list[sp.Expr]], bool]:
        k, unique = len(self.times), True
        h = np.empty((self.groups.count, k, len(targets)))
        for members, _, solution in self._within_groups(targets):
            h[members] = solution.alpha
            unique &= bool((solution.ranks == k).all())
        return [
            [self.groups.variable(h[:, j, l].copy(), f"h{j}") for l in range(len(targets))] for j in range(k)
        ], unique

    @cached_property
    def dim(self) -> int:
        if self.is_plain:
            return self.groups.count
        return sum(int(solution.ranks.sum()) for _, _, solution in self._within_groups([]))

    def leverages(self) -> Array:
        if self.is_plain:
            return Effects(self.space, [self]).leverages()
        h = np.empty(self.space.n + 1)  # the padding lands in the last place
        for _, rows, solution in self._within_groups([]):
            (h[rows],) = solution.family.sum(lambda block, Z: (leverage(block, Z, None, 1),), solution.Z)
        return h[:-1]

    def spanning(self) -> Span:
        groups = self.groups
        require_terms(groups.count * len(self.times))
        levels = [
            groups.variable(1.0 * (np.arange(groups.count) == g), f"group{g}") for g in range(groups.count)
        ]
        return Span(self.space, [b * level for level in levels for b in self.times])

    def sum_with(self, others: Sequence[Subspace]) -> Subspace | None:
        factors = [U for U in (self, *others) if isinstance(U, GroupFunctions) and U.is_plain]
        return Effects(self.space, factors) if len(factors) == 1 + len(others) else None

    def meet(self, other: Subspace) -> Subspace | None:
        """A function of both factors is constant on each set of groups that shared rows connect."""
        if not (self.is_plain and isinstance(other, GroupFunctions) and other.is_plain):
            return None
        labels = components(self.groups, other.groups)[: self.groups.count]
        meet: Subspace = self.space.functions_of(self.groups.variable(labels.astype(float), "component"))
        return meet
