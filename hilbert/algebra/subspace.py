"""Closed subspaces. Each knows how to project; everything else follows from that."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from hilbert.algebra.operators import Operator, Word, answer
from hilbert.algebra.projection import Projection
from hilbert.algebra.space import Form, Space, Vectors
from hilbert.ground.arrays import Array
from hilbert.ground.errors import BadInput, HilbertError
from hilbert.ground.lazy import cached_property
from hilbert.ground.table import Named

if TYPE_CHECKING:
    from hilbert.algebra.span import Span

_SHORT = 200


class Subspace(Named):
    """A closed subspace. Comparisons are exact, or to the space's `tolerance` in floats, or `Undecided`."""

    space: Space
    __array_ufunc__ = None

    def project(self, v: Any) -> Projection:
        """The projection of a vector, or of each of several."""
        return self.fit(*self.space.unstack(v))

    @cached_property
    def perp(self) -> Subspace:
        """The orthogonal complement."""
        return Complement(self)

    @property
    def projector(self) -> Operator:
        """The projection as an operator."""
        return Operator(self.space, [(1, (self,))])

    def __add__(self, other: Subspace) -> Subspace:
        from hilbert.algebra.sums import Sum

        return Sum([self, self._beside(other)])

    def __radd__(self, other: Any) -> Subspace:
        return self if isinstance(other, int) and other == 0 else self._beside(other)  # for sum(...)

    def __and__(self, other: Subspace) -> Subspace:
        from hilbert.algebra.intersections import Intersection

        return Intersection([self, self._beside(other)])

    def __contains__(self, v: Any) -> bool:
        return answer(self.space, self.project(v).is_perfect())

    def __le__(self, other: Subspace) -> bool:
        if self.finite is not None:
            basis = self.space.alike(self.finite, [self._beside(other)]).independent
            return answer(self.space, other.fit(basis).is_perfect())
        return self.orthogonal_to(self._beside(other).perp)

    def __ge__(self, other: Subspace) -> bool:
        return self._beside(other) <= self

    def __lt__(self, other: Subspace) -> bool:
        return self <= other and not other <= self

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Subspace):
            return NotImplemented
        if self.finite is not None and other.finite is not None:
            return self <= other <= self
        return self is other or self.projector == self._beside(other).projector

    __hash__ = None  # type: ignore[assignment]

    def orthogonal_to(self, other: Subspace) -> bool:
        return bool((self._beside(other).projector @ self.projector).is_zero())

    @property
    def dim(self) -> Any:
        """The dimension: a whole number, or `math.inf`."""
        return self.spanning().dim

    def basis(self) -> list[Any]:
        """An orthonormal basis."""
        return list(self.space.restack(self.spanning().orthonormal(), "list"))

    def basis_matrix(self) -> Any:
        """In ℝⁿ, the matrix whose columns are an orthonormal basis."""
        return self.space.as_matrix(self.spanning().orthonormal())

    def angles(self, other: Subspace) -> Any:
        """The principal angles, ascending."""
        from hilbert.algebra.angles import principal_angles

        return principal_angles(self, self._beside(other))

    def _beside(self, other: Any) -> Subspace:
        if not isinstance(other, Subspace):
            raise BadInput(
                f"A subspace is needed here, not a {type(other).__name__}. Use span or column_space."
            )
        self.space.require_same(other.space)
        return other

    # What each kind of subspace tells the algebra.

    def fit(self, targets: Vectors, form: Form = "list") -> Projection:
        raise NotImplementedError

    @property
    def finite(self) -> Span | None:
        """The subspace as a span, if it is naturally one."""
        return None

    @property
    def absorbed(self) -> Subspace:
        """What is left when the parts that are spans are taken out of a sum."""
        return self

    def spanning(self) -> Span:
        """The subspace as a span, however long. Refused if there is none."""
        raise NotImplementedError

    @property
    def short(self) -> Span | None:
        """The subspace as a span, if it is one or has few dimensions."""
        try:
            return self.finite or (self.spanning() if self.dim <= _SHORT else None)
        except HilbertError:
            return None

    parts: Sequence[Subspace] = ()

    def leaves(self) -> list[Subspace]:
        """The subspaces without parts that this one is built from."""
        return [leaf for part in self.parts for leaf in part.leaves()] or [self]

    def spans(self) -> list[Span]:
        return [leaf.finite for leaf in self.leaves() if leaf.finite is not None]

    def words(self) -> list[tuple[Any, Word]]:
        """The projector as a polynomial in simpler ones."""
        return [(1, (self.finite or self,))]

    @cached_property
    def expansion(self) -> list[tuple[Any, Word]]:
        return self.words()

    def surely_within(self, other: Subspace) -> bool:
        """Whether inclusion follows by algebra."""
        return self is other or bool((other.perp.projector @ self.projector).decide(probing=False))

    def product(self, other: Subspace) -> Subspace | None:
        """The subspace whose projector is the product of the two, where that is known to exist."""
        return self if self is other else None

    def meet(self, other: Subspace) -> Subspace | None:
        """The intersection, where it has a simple form."""
        return None

    def sum_with(self, others: Sequence[Subspace]) -> Subspace | None:
        """The sum, where there is a direct way to project on it."""
        return None

    def pieces(self, v: Any) -> Vectors:
        """Vectors of the subspace that span v, which is in it: the more, the better an iteration does."""
        return self.space.vectors([v])

    def generators(self, others: Sequence[Subspace]) -> Vectors | None:
        """Vectors on which an operator made of these subspaces' projectors shows whether it is zero."""
        return None

    def sieve(self, degree: int) -> Vectors | None:
        """Vectors whose span comes ever closer to the subspace as the degree grows, if there are such."""
        return None

    def leverages(self) -> Array:
        """In a space of rows, the diagonal of the projector."""
        return self.spanning().leverages()

    def split(self, alpha: Array) -> list[Vectors]:
        """The combination α of the terms, as one vector from each part."""
        return [self.space.combine(self.spanning().terms, alpha)]

    def apportion(self, shares: list[Vectors]) -> list[Vectors]:
        """Move what the parts have in common to the earliest."""
        return shares

    def _operand(self, typeset: bool) -> str:
        return self._name(typeset)


def total(parts: Sequence[Subspace]) -> Subspace:
    """The sum of one subspace or more."""
    return sum(parts[1:], parts[0])


class Complement(Subspace):
    """All that is orthogonal to a subspace."""

    def __init__(self, of: Subspace) -> None:
        self.space, self.of, self.parts = of.space, of, [of]

    @property
    def perp(self) -> Subspace:
        return self.of

    def fit(self, targets: Vectors, form: Form = "list") -> Projection:
        return _Swapped(self, targets, form, other=self.of.fit(targets))

    @cached_property
    def dim(self) -> Any:
        whole, part = self.space.dimension, self.of.dim
        return whole - part if np.isfinite(part) else self.space.infinite_difference(self)

    def spanning(self) -> Span:
        return self.space.complement(self.of)

    def words(self) -> list[tuple[Any, Word]]:
        return [(sp.S.One, ()), *((-c, word) for c, word in self.of.words())]

    def leverages(self) -> Array:
        return 1 - self.of.leverages()

    def _name(self, typeset: bool) -> str:
        return self.of._operand(typeset) + (r"^{\perp}" if typeset else ".perp")


class _Swapped(Projection):
    """The projection on a complement is the residual of the `other` projection."""

    other: Projection

    @cached_property
    def images(self) -> Vectors:
        return self.other.remainders

    @cached_property
    def remainders(self) -> Vectors:
        return self.other.images

    @cached_property
    def conditions(self) -> tuple[Any, ...]:
        return self.other.conditions

    @cached_property
    def unconverged(self) -> Any:
        return self.other.unconverged
