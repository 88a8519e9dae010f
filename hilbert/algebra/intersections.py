"""Intersections of subspaces."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from hilbert.algebra.angles import common_part
from hilbert.algebra.operators import Word, commuting_product
from hilbert.algebra.projection import LinearProjection, Projection
from hilbert.algebra.space import Form, Vectors
from hilbert.algebra.span import Span
from hilbert.algebra.subspace import Complement, Subspace, total
from hilbert.ground.lazy import cached_property


class Intersection(Subspace):
    """U & V & …."""

    def __init__(self, parts: Sequence[Subspace]) -> None:
        self.parts: list[Subspace] = [
            p for part in parts for p in (part.parts if isinstance(part, Intersection) else [part])
        ]
        self.space = parts[0].space

    @cached_property
    def finite(self) -> Span | None:
        return next((self._inside(part.finite, part) for part in self.parts if part.finite is not None), None)

    def _inside(self, span: Span, part: Subspace) -> Span:
        """The intersection, given one of its parts as a span."""
        for other in self.parts:
            if other is not part:
                span = common_part(span, other)
        return span

    @cached_property
    def _simplified(self) -> tuple[list[Subspace], list[Subspace]]:
        """The intersection is that of the first list, and orthogonal to each of the second."""
        inside: list[Subspace] = []
        for part in (part for part in self.parts if not isinstance(part, Complement)):
            meet = inside[-1].meet(part) if inside else None
            inside = [*inside, part] if meet is None else [*inside[:-1], meet]
        return inside, [part.of for part in self.parts if isinstance(part, Complement)]

    @cached_property
    def _same(self) -> Subspace:
        """The same subspace, as the complement of the sum of the complements."""
        inside, outside = self._simplified
        return total([*(part.perp for part in inside), *outside]).perp

    def fit(self, targets: Vectors, form: Form = "list") -> Projection:
        if (span := self.finite) is not None:
            return LinearProjection(
                self, targets, form, terms=span.terms, solution=span.fit(targets).solution
            )
        return Projection(self, targets, form, **self._same.fit(targets).known("images"))

    def spanning(self) -> Span:
        if self.finite is not None:
            return self.finite
        inside, outside = self._simplified
        if len(inside) + bool(outside) == 1:
            return self._same.spanning()
        smallest = min(inside, key=lambda part: part.dim)
        return self._inside(smallest.spanning(), smallest)

    @cached_property
    def dim(self) -> Any:
        inside, outside = self._simplified
        if self.finite is None and len(inside) + bool(outside) == 1:
            return self._same.dim
        if self.finite is None and len(inside) == 1:
            whole, removed = inside[0], total(outside)
            if whole.dim == math.inf:
                return math.inf if removed.dim < math.inf else self.space.infinite_difference(self)
            if removed <= whole:
                return whole.dim - removed.dim
        return self.spanning().dim

    def words(self) -> list[tuple[Any, Word]]:
        if self.finite is not None:
            return self.finite.words()
        inside, outside = self._simplified
        if not inside:
            return self._same.words()
        parts = [*inside, total(outside).perp] if outside else inside
        if (product := commuting_product(parts)) is not None:
            return product
        if len(inside) == 1 and all(part.finite for part in outside):
            return self._same.words()
        return [(1, (self,))]

    def product(self, other: Subspace) -> Subspace | None:
        if other is self or any(part.surely_within(other) for part in self.parts):
            return self
        if any(part.surely_within(other.perp) for part in self.parts):
            return self.space.span()
        return other if all(other.surely_within(part) for part in self.parts) else None

    def _name(self, typeset: bool) -> str:
        return (r" \cap " if typeset else " & ").join(part._operand(typeset) for part in self.parts)

    def _operand(self, typeset: bool) -> str:
        return f"({self._name(typeset)})"
