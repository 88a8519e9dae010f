"""On data, the functions of some columns are constant within groups of rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import sympy as sp

from hilbert.algebra.floats import FloatSolution
from hilbert.algebra.projection import Projection
from hilbert.algebra.space import Form, Vectors
from hilbert.algebra.span import Span
from hilbert.algebra.subspace import Subspace
from hilbert.ground.arrays import Array
from hilbert.ground.errors import TooLarge
from hilbert.ground.lazy import cached_property
from hilbert.probability.levels import Groups
from hilbert.spaces.effects import Effects, components
from hilbert.spaces.functions import FunctionProjection, FunctionsOf
from hilbert.spaces.kernel import solve_values
from hilbert.spaces.rows import leverage

_MOST_INDICATORS = 1000


class GroupFunctions(FunctionsOf):
    @cached_property
    def groups(self) -> Groups:
        groups: Groups = self.space.groups(self.given)
        return groups

    @cached_property
    def _centred(self) -> tuple[list[sp.Expr], Array | None]:
        """Factors with the span of `times` whose values do not cancel; if they differ, each in `times`."""
        if (apart := self.space.apart(self.times)).is_whole:
            return self.times, None
        working = self.space.solve(self.times, []).change.working
        E = np.array([[sp.Rational(w.get(j, 0)) for w in working] for j in range(len(self.times))])
        return apart.together(apart.pieces, E), E.astype(float)

    def _within_groups(self, targets: Vectors) -> Iterator[tuple[Array, Array, FloatSolution]]:
        """Groups of similar sizes, padded with rows of weight zero, are one batch for the solver."""
        groups, weights = self.groups, self.space.sample.local.weights
        lines = self.space.lines([*self._centred[0], *targets])
        order, sizes = np.argsort(groups.codes, kind="stable"), np.bincount(groups.codes)
        starts, classes = np.cumsum(sizes) - sizes, np.frexp(sizes)[1]
        for size_class in np.unique(classes):
            members = np.flatnonzero(classes == size_class)
            places = np.arange(sizes[members].max())
            real = places < sizes[members, None]
            rows = order[starts[members, None] + places * real]
            values = np.moveaxis(lines[:, rows], 0, 1)
            shares = real * (1.0 if weights is None else weights[rows])
            yield members, np.where(real, rows, -1), solve_values(values, shares, len(self._centred[0]))

    def fit(self, targets: Vectors, form: Form = "list") -> Projection:
        if self.is_plain:
            return super().fit(targets, form)
        (factors, E), apart, unique = self._centred, self.space.apart(targets), True
        h = np.empty((self.groups.count, len(factors), len(apart.pieces)))
        for members, _, solution in self._within_groups(apart.pieces):
            h[members] = solution.alpha
            unique &= bool((solution.ranks == len(self.times)).all())
        tables = self._tables(h)
        if E is None and apart.is_whole:
            return FunctionProjection(self, targets, form, functions=tables, unique=unique)
        images = apart.together([sp.Add(*map(sp.Mul, factors, hs)) for hs in zip(*tables, strict=True)])
        functions = self._tables((h if E is None else E @ h) @ apart.C.astype(float))
        return FunctionProjection(self, targets, form, functions=functions, unique=unique, images=images)

    def _tables(self, h: Array) -> list[list[sp.Expr]]:
        return [
            [self.groups.variable(x.copy(), f"h{j}") for x in row]
            for j, row in enumerate(h.transpose(1, 2, 0))
        ]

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
        if (count := groups.count * len(self.times)) > _MOST_INDICATORS:
            raise TooLarge(
                f"This needs {self!r} as {count:,} separate vectors, and the limit is {_MOST_INDICATORS:,}. "
                "Projections on it, and on sums of plain factors, have no such limit. Merge some levels."
            )
        levels = [
            groups.variable(1.0 * (np.arange(groups.count) == g), f"group{g}") for g in range(groups.count)
        ]
        return Span(self.space, [b * level for level in levels for b in self._centred[0]])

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
