"""Under a law, the functions of some random variables."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import sympy as sp

from hilbert.algebra.operators import Word
from hilbert.algebra.projection import Projection
from hilbert.algebra.space import Form, Vectors, require_terms
from hilbert.algebra.span import Span
from hilbert.algebra.subspace import Subspace
from hilbert.ground.errors import HilbertError, NotConverged, TooLarge, Undecided
from hilbert.ground.lazy import cached_property
from hilbert.ground.printing import listing
from hilbert.ground.scalars import exact
from hilbert.probability.distribution import Distribution
from hilbert.probability.exact.information import simplest
from hilbert.probability.structure import is_spread, possible_values, separated, takes
from hilbert.probability.variables import polynomials
from hilbert.spaces.functions import FunctionProjection, FunctionsOf
from hilbert.spaces.overlap import Overlap, normal_overlap
from hilbert.spaces.pointwise import Pointwise

_CASES = 64
_SIEVE = 300


class Measurable(FunctionsOf):
    def fit(self, targets: Vectors, form: Form = "list") -> Projection:
        space = self.space
        space.own(targets, 2)
        if self.is_plain:
            functions, unique = [space.conditional(targets, self.given)], True
            assumed = space.assumed()
        else:
            functions, unique, assumed = self._solve(targets)
        assumed = space.conditions([*space.square_integrable(targets), *assumed])
        return FunctionProjection(self, targets, form, functions=functions, unique=unique, assumed=assumed)

    def _solve(self, targets: Vectors) -> tuple[list[list[sp.Expr]], bool, Sequence[Any]]:
        """The functions, whether they are unique, and what that takes of the law's unknown parts."""
        space, times, k = self.space, self.times, len(self.times)
        columns = [*times, *targets]
        products = list(dict.fromkeys(b * f for b in times for f in columns))
        means = dict(zip(products, space.conditional(products, self.given), strict=True))
        assumed = space.assumed()
        system = exact(sp.Matrix([[means[b * f] for f in columns] for b in times]))
        solved = Pointwise(space, system[:, :k], system[:, k:])
        if solved.unique and not solved.is_regular():
            raise NotConverged(
                f"Given {listing(self.given)}, the factors {listing(self.times)} are zero or linearly "
                "dependent at some values. Drop a factor, or use Exact."
            )
        return solved.h.applyfunc(space.tidy).tolist(), solved.unique, [*assumed, *solved.conditions]

    def spanning(self) -> Span:
        levels = self._levels
        if levels is None:
            raise TooLarge(
                f"{self!r} has no finite basis that is known. Intersect it with a span, or project on it."
            )
        require_terms(math.prod(map(len, levels)) * len(self.times))
        return Span(self.space, [sp.Mul(b, *cell) for cell in itertools.product(*levels) for b in self.times])

    @cached_property
    def _levels(self) -> list[list[sp.Expr]] | None:
        """For each given variable, the indicators of its values, if these are finitely many."""
        law = self.space.law
        values = [possible_values(law, law.variable(g)) for g in self.given]
        if any(each is None for each in values):
            return None
        return [
            [takes(g, value, each) for value in each]
            for g, each in zip(self.given, values, strict=True)
            if each
        ]

    @cached_property
    def dim(self) -> Any:
        if self._levels is not None:
            return self.spanning().dim
        law = self.space.law
        everywhere = not any(b.has(sp.Piecewise) for b in self.times)
        if everywhere and any(is_spread(law, law.variable(g)) for g in self.given):
            return math.inf if self.is_plain or Span(self.space, self.times).dim else 0
        raise Undecided(
            f"It is not known how many values {listing(self.given)} can take. Use a span of indicators."
        )

    def pieces(self, v: sp.Expr) -> Vectors:
        if not self.is_plain or not all(g.is_Symbol for g in self.given):
            return [v, *(self.times if self.is_plain else ())]
        terms = (
            sp.Add.make_args(sp.expand_mul(v)) if not v.is_polynomial() else sp.Add.make_args(sp.expand(v))
        )
        return [sp.S.One, *(term.as_independent(*self.given, as_Add=False)[1] for term in terms)]

    def sieve(self, degree: int) -> Vectors | None:
        random = [
            g for g in self.given if possible_values(self.space.law, self.space.law.variable(g)) is None
        ]
        few = self.space.functions_of([g for g in self.given if g not in random], times=self.times)
        if math.comb(degree + len(random), degree) * len(terms := few.spanning().terms) > _SIEVE:
            return None
        return [b * f for b in terms for f in (polynomials(random, degree) if random else [1])]

    def words(self) -> list[tuple[Any, Word]]:
        law = self.space.law
        random = {x for step in law.steps if isinstance(step.rule, Distribution) for x in step.symbols}
        given = set(map(law.variable, self.given))
        whole = random <= given or (len(random) <= 8 and not given <= random and self._determines([*random]))
        return [(1, ())] if self.is_plain and whole else super().words()

    def generators(self, others: Sequence[Subspace]) -> Vectors | None:
        """If what is given differs only by finite variables, the projectors commute with multiplication by
        functions of the rest. Over those functions, the factors on each cell generate all the subspaces.
        """
        law, parts = self.space.law, [U for U in others if isinstance(U, Measurable)]
        common = [g for g in self.given if all(g in U.given for U in parts)]
        vectors = []
        for U in parts:
            extra = [g for g in U.given if g not in common]
            values = [possible_values(law, law.variable(g)) for g in extra]
            if len(parts) < len(others) or None in values or math.prod(len(v or ()) for v in values) > _CASES:
                return None
            levels = [
                [takes(g, v, each) for v in each] for g, each in zip(extra, values, strict=True) if each
            ]
            vectors += [sp.Mul(b, *cell) for cell in itertools.product(*levels) for b in U.times]
        return list(dict.fromkeys(vectors))

    def product(self, other: Subspace) -> Subspace | None:
        if not isinstance(other, Measurable):
            return None
        try:
            return self._product(other)
        except HilbertError:
            return None

    def _product(self, other: Measurable) -> Subspace | None:
        space = self.space
        for inner, outer in ((self, other), (other, self)):
            if inner is outer or (outer._determines(inner.given) and outer._holds(inner.times)):
                return inner
        zero: Subspace = space.span()
        if not (self.is_plain and other.is_plain):
            products = [b * c for b in self.times for c in other.times]
            both = list(dict.fromkeys(self.given + other.given))
            return zero if space.vanish(space.conditional(products, both), products) else None
        shared = [g for g in self.given if other._determines([g])]
        shared += [g for g in other.given if self._determines([g]) and g not in shared]
        if all(g.is_Symbol for g in shared) and separated(
            space.law, self.given, other.given, shared, space.weight
        ):
            common: Subspace = space.functions_of(shared)
            return common
        overlap = self._normal_overlap(other)
        return space.functions_of(overlap.shared) if overlap and overlap.commute else None

    def meet(self, other: Subspace) -> Subspace | None:
        if (product := self.product(other)) is not None or not isinstance(other, Measurable):
            return product
        overlap = self._normal_overlap(other)
        return self.space.functions_of(overlap.shared) if overlap and overlap.always else None

    def _normal_overlap(self, other: Measurable) -> Overlap | None:
        if not (self.is_plain and other.is_plain and self.space.weight == 1):
            return None
        law = self.space.law
        return normal_overlap(
            law, *(simplest(self.space.own(U.given), {*law.coordinates}) for U in (self, other))
        )

    def sum_with(self, others: Sequence[Subspace]) -> Subspace | None:
        parts = [U for U in (self, *others) if isinstance(U, Measurable) and {*U.given} == {*self.given}]
        if len(parts) <= len(others):
            return None
        joined = Measurable(self.space, self.given, [b for U in parts for b in U.times])
        joined.blocks = [len(U.times) for U in parts]
        return joined

    def _determines(self, fs: Sequence[sp.Expr]) -> bool:
        """Whether each of fs is plainly a function of the given variables."""
        law = self.space.law
        given = self.space.own(self.given)
        known = {g: sp.Dummy() for g in (*given, *simplest(given, {*law.coordinates}))}
        rest = [
            law.variable(f) for f in fs if law.variable(f).xreplace(known).free_symbols & set(law.coordinates)
        ]
        if not rest:
            return True
        try:
            return bool(
                self.space.is_exact
                and self.space.vanish(
                    self.space.subtract(rest, self.space.conditional(rest, self.given)), rest
                )
            )
        except HilbertError:
            return False

    def _holds(self, fs: Sequence[sp.Expr]) -> bool:
        return (
            self._determines(fs)
            if self.is_plain
            else all(b in self.times for b in fs) or self.fit(fs).is_perfect()
        )
