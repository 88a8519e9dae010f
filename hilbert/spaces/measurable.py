"""Under a law, the functions of some random variables."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import sympy as sp

from hilbert.algebra.operators import Word
from hilbert.algebra.projection import Projection
from hilbert.algebra.space import MAX_TERMS, Form, Vectors
from hilbert.algebra.span import Span
from hilbert.algebra.subspace import Subspace
from hilbert.ground.errors import HilbertError, NotConverged, TooLarge, Undecided
from hilbert.ground.lazy import cached_property
from hilbert.ground.printing import listing
from hilbert.ground.scalars import exact
from hilbert.probability.distribution import Distribution
from hilbert.probability.exact import Expectation
from hilbert.probability.exact.information import simplest
from hilbert.probability.exact.kinks import first_kink
from hilbert.probability.structure import is_spread, possible_values, separated, takes
from hilbert.probability.variables import polynomials
from hilbert.spaces.functions import FunctionProjection, FunctionsOf
from hilbert.spaces.overlap import Overlap, normal_overlap
from hilbert.spaces.pointwise import PointwiseSolution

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
        solved = PointwiseSolution(space, system[:, :k], system[:, k:])
        if solved.unique and not solved.is_regular():
            raise NotConverged(
                f"Given {listing(self.given)}, the factors {listing(self.times)} are zero or linearly "
                "dependent at some values. Drop a factor, or use Exact."
            )
        return solved.h.applyfunc(space.tidy).tolist(), solved.unique, [*assumed, *solved.conditions]

    def spanning(self) -> Span:
        if (cells := self._cells(self.given, MAX_TERMS // len(self.times))) is None:
            raise TooLarge(
                f"{self!r} has no finite basis that is known, or none of at most {MAX_TERMS:,} vectors. "
                "Intersect it with a span, or project on it."
            )
        return Span(self.space, [b * cell for cell in cells for b in self.times])

    def _values(self, g: sp.Expr) -> list[sp.Expr] | None:
        return possible_values(self.space.law, self.space.law.variable(g))

    def _cells(self, given: Sequence[sp.Expr], most: int) -> list[sp.Expr] | None:
        """The indicators of the values that these variables can take together, if there are that few."""
        levels = [[takes(g, v, values) for v in values] for g in given if (values := self._values(g))]
        if len(levels) < len(given) or math.prod(map(len, levels)) > most:
            return None
        return [sp.Mul(*cell) for cell in itertools.product(*levels)]

    @cached_property
    def dim(self) -> Any:
        if (cells := self._cells(self.given, MAX_TERMS)) is not None:
            return sum(Span(self.space, [b * cell for b in self.times]).dim for cell in cells)
        law = self.space.law
        spread = [g for g in self.space.own(self.given) if self._values(g) is None and is_spread(law, g)]
        if first_kink(sp.Tuple(self.space.weight, *self.times)) is not None:  # few values may be left
            rules = {g: law.step(g).rule for g in spread if g.is_Symbol}
            spread = [g for g, rule in rules.items() if isinstance(rule, Distribution) and not rule.discrete]
        if spread:
            return math.inf if self.is_plain or Span(self.space, self.times).dim else 0
        raise Undecided(
            f"It is not known how many values {listing(self.given)} can take. Use a span of indicators."
        )

    def pieces(self, v: sp.Expr) -> Vectors:
        if not self.is_plain or not all(g.is_Symbol for g in self.given):
            return [v, *(self.times if self.is_plain else ())]
        terms = sp.Add.make_args(sp.expand(v) if v.is_polynomial() else sp.expand_mul(v))
        return [sp.S.One, *(term.as_independent(*self.given, as_Add=False)[1] for term in terms)]

    def sieve(self, degree: int) -> Vectors | None:
        spread = [g for g in self.given if self._values(g) is None]
        room = _SIEVE // (math.comb(degree + len(spread), degree) * len(self.times))
        if (cells := self._cells([g for g in self.given if g not in spread], room)) is None:
            return None
        powers = polynomials(spread, degree) if spread else [1]
        return [b * cell * f for b in self.times for cell in cells for f in powers]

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
        parts = [U for U in others if isinstance(U, Measurable)]
        common = [g for g in self.given if all(g in U.given for U in parts)]
        vectors = []
        for U in parts:
            cells = self._cells([g for g in U.given if g not in common], _CASES)
            if cells is None or len(parts) < len(others):
                return None
            vectors += [b * cell for cell in cells for b in U.times]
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
        own = self.space.own(self.given)
        given = simplest([exact(g) for g in own], {*law.coordinates})
        known = {g: sp.Dummy() for g in (*own, *given)}
        rest = [exact(f) for f in self.space.own(fs) if f.xreplace(known).free_symbols & {*law.coordinates}]
        if not rest:
            return True
        with suppress(HilbertError):  # in floats too, only a formula can show it
            formulas = Expectation(law, time_limit=0)
            means = formulas.given(rest, given)
            self.space.conditions(formulas.conditions)  # for a proof to note
            gaps = (self.space.weight * (f - mean) for f, mean in zip(rest, means, strict=True))
            return all(map(formulas.is_zero, gaps))
        return False

    def _holds(self, fs: Sequence[sp.Expr]) -> bool:
        return (
            self._determines(fs)
            if self.is_plain
            else all(b in self.times for b in fs) or self.fit(fs).is_perfect()
        )
