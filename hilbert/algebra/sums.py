"""Sums of subspaces."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from hilbert.algebra.alternation import alternate, shortened
from hilbert.algebra.operators import Word, commuting_product
from hilbert.algebra.projection import LinearProjection, Projection
from hilbert.algebra.space import Form, Vectors
from hilbert.algebra.span import Span
from hilbert.algebra.subspace import Complement, Subspace, total
from hilbert.ground.arrays import Array
from hilbert.ground.lazy import cached_property


class Sum(Subspace):
    """U + V + …. The parts that are spans supply the terms, and the others are `absorbed`."""

    def __init__(self, parts: Sequence[Subspace]) -> None:
        self.parts: list[Subspace] = [
            p for part in parts for p in (part.parts if isinstance(part, Sum) else [part])
        ]
        self.space = parts[0].space

    @cached_property
    def others(self) -> list[Subspace]:
        return [part for part in self.parts if part.finite is None]

    @cached_property
    def span(self) -> Span:
        return Span(self.space, self.space.join([p.finite.terms for p in self.parts if p.finite is not None]))

    @property
    def finite(self) -> Span | None:
        return None if self.others else self.span

    @cached_property
    def absorbed(self) -> Subspace:
        first, *others = self.others
        return (first.sum_with(others) or Sum(self.others)) if others else first

    @cached_property
    def _beyond(self) -> Span:
        """What the terms add to the absorbed subspace: by Frisch, Waugh and Lovell, their residuals."""
        return Span(self.space, self._absorption.remainders)

    @cached_property
    def _absorption(self) -> Projection:
        return self.absorbed.fit(self.span.terms)

    @property
    def _iterates(self) -> bool:
        """Whether there is no direct way to project."""
        return len(self.others) == len(self.parts) and isinstance(self.absorbed, Sum)

    def fit(self, targets: Vectors, form: Form = "list") -> Projection:
        space, terms = self.space, self.span.terms
        if not self.others:
            return LinearProjection(self, targets, form, terms=terms, solution=space.solve(terms, targets))
        if self._iterates:
            return alternate(self, self.parts, targets, form)
        if len(self.others) == len(self.parts):
            fit = self.absorbed.fit(targets)
            return Projection(self, targets, form, **fit.known("images", "shares"))
        both = self.absorbed.fit(space.join([terms, targets]))
        remainders, k = both.remainders, len(terms)
        solution = space.solve(remainders[:k], remainders[k:])
        return PartialProjection(self, targets, form, terms=terms, solution=solution, absorption=both)

    def spanning(self) -> Span:
        return self.finite or Span(
            self.space, self.space.join([part.spanning().terms for part in self.parts])
        )

    @cached_property
    def dim(self) -> Any:
        if not self.others:
            return self.span.dim
        if any(part.dim == math.inf for part in self.others):
            return math.inf
        if self._iterates and self._complements:
            return self.perp_parts().perp.dim
        if self._iterates:
            return (shortened(self.parts) or self.spanning()).dim
        return self.absorbed.dim + self._beyond.dim

    @property
    def _complements(self) -> bool:
        return any(isinstance(part, Complement) for part in self.parts)

    def perp_parts(self) -> Subspace:
        """The complement, as the intersection of the parts' complements."""
        first, *others = (part.perp for part in self.parts)
        for other in others:
            first = first & other
        return first

    def leverages(self) -> Array:
        if not self.others:
            return self.span.leverages()
        if self._iterates:
            return (shortened(self.parts) or self.spanning()).leverages()
        return self.absorbed.leverages() + (self._beyond.leverages() if len(self.span.terms) else 0)

    def words(self) -> list[tuple[Any, Word]]:
        if not self.others:
            return self.span.words()
        if len(self.others) < len(self.parts):
            return self.absorbed.words() + self._beyond.words()
        if self._complements and (rest := self.perp_parts().finite) is not None:
            return rest.perp.words()
        # Where the projectors commute, so do their complements, whose product is this sum's complement.
        rest_ = commuting_product([part.perp for part in self.parts])
        return [(1, (self,))] if rest_ is None else [(1, ()), *((-c, word) for c, word in rest_)]

    def product(self, other: Subspace) -> Subspace | None:
        if other is self or all(part.surely_within(other) for part in self.parts):
            return self
        inner = other.parts if isinstance(other, Sum) else [other]
        return other if all(any(map(u.surely_within, self.parts)) for u in inner) else None

    def split(self, alpha: Array) -> list[Vectors]:
        spans = [part.finite for part in self.parts if part.finite is not None]
        blocks = np.split(alpha, np.cumsum([len(span.terms) for span in spans])[:-1])
        return [self.space.combine(span.terms, block) for span, block in zip(spans, blocks, strict=True)]

    def apportion(self, shares: list[Vectors]) -> list[Vectors]:
        space, shares = self.space, list(shares)
        for j in range(len(self.parts) - 1, 0, -1):
            if overlaps := _overlaps(self.parts[j], self.parts[:j]):
                fit = total(overlaps).fit(shares[j])
                moved = Sum(self.parts[:j]).fit(fit.images).shares if j > 1 else [fit.images]
                shares[:j], shares[j] = map(space.add, shares[:j], moved), fit.remainders
        return shares

    def _name(self, typeset: bool) -> str:
        return " + ".join(part._operand(typeset) for part in self.parts)

    def _operand(self, typeset: bool) -> str:
        return f"({self._name(typeset)})"


def _overlaps(part: Subspace, earlier: Sequence[Subspace]) -> list[Subspace]:
    """Subspaces that make up what a part has in common with the earlier ones, as far as that is known."""
    if part.finite is not None:
        return [part & total(earlier)]
    spans, others = [U for U in earlier if U.finite], [U for U in earlier if not U.finite]
    meets = [meet for U in others if (meet := part.meet(U)) is not None]
    if len(meets) < len(others) and (short := part.short or total(earlier).short):
        return [short & (total(earlier) if part.short else part)]
    if not spans:
        return meets
    common = (total(spans) & (both := total([*others, part]))).spanning()
    if others and len(common.terms):
        common = Span(part.space, both.fit(common.terms).shares[-1])
    return [*meets, common]


class PartialProjection(LinearProjection):
    """On a span plus an absorbed subspace. `absorption` projects the terms and the targets on the latter."""

    subspace: Sum
    absorption: Projection

    @cached_property
    def images(self) -> Vectors:
        return self.space.subtract(self.targets, self.remainders)

    @cached_property
    def shares(self) -> list[Vectors]:
        alpha, k = self.solution.alpha, len(self.terms)
        C = np.concatenate([-alpha, np.eye(len(self.targets), dtype=alpha.dtype)])
        absorbed = self.absorption.shares if len(self.subspace.others) > 1 else [self.absorption.images]
        others, spans = (
            (self.space.combine(share, C) for share in absorbed),
            iter(self.subspace.split(alpha[:k])),
        )
        return [next(others if part.finite is None else spans) for part in self.subspace.parts]

    @cached_property
    def assumed(self) -> tuple[Any, ...]:
        return self.absorption.conditions

    @cached_property
    def unconverged(self) -> Any:
        """First order in the errors of the absorbed terms and targets."""
        errors = np.broadcast_to(self.absorption.unconverged, len(self.absorption.targets))
        if not errors.any():
            return 0.0
        solution, k = self.solution, len(self.terms)
        reach = np.linalg.norm(solution.dual(solution.identity), axis=1)[:, None]
        return reach * (errors[k:] + errors[:k] @ np.abs(solution.alpha))

    def is_perfect(self) -> bool:
        return self.space.vanish(self.remainders, self.targets)
