"""What the algebra asks of a space."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import sympy as sp

from hilbert.algebra.family import Combinations
from hilbert.algebra.floats import FloatSolution
from hilbert.algebra.solution import ExactSolution, Solution
from hilbert.ground.arrays import Array
from hilbert.ground.errors import BadInput, TooLarge, Undecided
from hilbert.ground.scalars import exact, root
from hilbert.ground.symbolic import is_zero
from hilbert.ground.table import Named
from hilbert.ground.wide import rounded

if TYPE_CHECKING:
    from hilbert.algebra.operators import Operator
    from hilbert.algebra.span import Span
    from hilbert.algebra.subspace import Subspace

Vectors = Sequence[Any]
Form = Literal["one", "list", "matrix"]  # how the caller passed the targets
MAX_TERMS = 5000


class Space(Named):
    """A space as the algebra uses it. The first four methods are public; the rest serve subspaces."""

    tolerance = 1e-10  # in floats, a vector this much shorter than what it came from is zero
    accuracy = 1e-14  # of a projection, relative to its target

    def gram(self, us: Any, vs: Any = None) -> Any:
        """The matrix of inner products ⟨uᵢ, vⱼ⟩, or ⟨uᵢ, uⱼ⟩."""
        raise NotImplementedError

    def inner(self, u: Any, v: Any) -> Any:
        """⟨u, v⟩."""
        product = self.gram(self.one(u), self.one(v))[0, 0]
        return product if isinstance(product, sp.Basic) else float(product)

    def norm(self, v: Any) -> Any:
        """‖v‖."""
        solution = self.solve(self.vectors([]), self.one(v))
        return solution.present(solution.distance[0])

    def span(self, *vectors: Any) -> Span:
        """The subspace of the linear combinations of these vectors."""
        return self.span_of(vectors)

    def span_of(self, vectors: Any) -> Span:
        from hilbert.algebra.span import Span

        return Span(self, vectors)

    def require_same(self, other: Space) -> None:
        if other is not self and other != self:
            raise BadInput(
                f"These are in different spaces, {self!r} and {other!r}. Build both from one space."
            )

    def vectors(self, items: Any) -> Vectors:
        """The caller's vectors, checked."""
        return list(items)

    def one(self, v: Any) -> Vectors:
        vectors, form = self.unstack(v)
        if form != "one":
            raise BadInput("One vector is needed here, and this is several. For several, use gram.")
        return vectors

    def unstack(self, v: Any) -> tuple[Vectors, Form]:
        return (self.vectors(v), "list") if type(v) in (list, tuple) else (self.vectors([v]), "one")

    def restack(self, vectors: Vectors, form: Form) -> Any:
        return vectors[0] if form == "one" else list(vectors)

    def join(self, groups: Sequence[Vectors]) -> Vectors:
        return [vector for group in groups for vector in group]

    def labels(self, vectors: Vectors, stem: str = "x") -> list[Any]:
        names = numbered(stem, len(vectors))
        vectors = [exact(v) if isinstance(v, int | Fraction) else v for v in vectors]
        return [v if isinstance(v, sp.Expr) and not v.is_Matrix else names[j] for j, v in enumerate(vectors)]

    def matches(self, vectors: Vectors, term: Any) -> list[int]:
        """Where a term, or its label, is among the vectors."""
        if isinstance(term, str):
            return [j for j, label in enumerate(self.labels(vectors)) if str(label) == term]
        return [j for j, v in enumerate(vectors) if v is term or np.array_equal(v, term)]

    def solve(self, terms: Vectors, targets: Vectors) -> Solution:
        raise NotImplementedError

    def combine(self, vectors: Vectors, C: Array) -> Vectors:
        """The vectors Σᵢ C[i, j]·vᵢ."""
        raise NotImplementedError

    def realise(self, solution: Solution, C: Combinations) -> Vectors:
        """Combinations of a solution's family, as vectors."""
        vectors = self.join([solution.terms, solution.targets])
        C = rounded(C)
        return self.combine(
            vectors, np.concatenate([C, np.zeros((len(vectors) - len(C), C.shape[1]), C.dtype)])
        )

    def add(self, us: Vectors, vs: Vectors, multiple: Any = 1) -> Vectors:
        """uⱼ + multiple·vⱼ."""
        one = np.eye(len(us), dtype=object)
        return self.combine(self.join([us, vs]), np.concatenate([one, multiple * one]))

    def subtract(self, us: Vectors, vs: Vectors) -> Vectors:
        return self.add(us, vs, -1)

    def vanish(self, vectors: Vectors, references: Vectors) -> bool:
        """Whether all the vectors are zero: exactly, or in floats next to their references."""
        solution = self.solve(self.vectors([]), vectors)
        if isinstance(solution, ExactSolution):
            return all(map(is_zero, solution.squared_distance))
        return bool(self.are_zero(solution.distance, self.negligible(references)).all())

    def are_zero(self, lengths: Array, negligible: Array) -> Array:
        return lengths <= negligible

    def alike(self, span: Span, others: Sequence[Subspace]) -> Span:
        """The span in exact arithmetic, if any of the others is."""
        return span

    def distinct(self, vectors: Vectors) -> Vectors:
        return vectors

    def holds(self, solution: Solution) -> bool:
        """Whether the span of a solution's terms holds its targets."""
        if isinstance(solution, FloatSolution):
            return bool(solution.holds_targets(self.tolerance).all())
        return self.vanish(self.realise(solution, solution.residual), solution.targets)

    def error(self, targets: Vectors, form: Form, unconverged: Any) -> Any:
        """The error in norm of projections of the targets that have no coefficients."""
        lengths = self.solve(self.vectors([]), targets)
        error = (
            lengths.error.sum(axis=0) if lengths.is_exact else self.accuracy * lengths.distance + unconverged
        )
        return lengths.present(error[0] if form == "one" else error)

    def conditions(self, found: Sequence[Any]) -> tuple[Any, ...]:
        """The conditions on parameters that a solution found, with those of the space itself."""
        return tuple(dict.fromkeys(found))

    def negligible(self, references: Vectors) -> Array:
        """In floats, the lengths that count as zero next to these vectors."""
        return np.asarray(self.tolerance * self.solve(self.vectors([]), references).distance, dtype=float)

    def root(self, square: sp.Expr) -> sp.Expr:
        return root(sp.S(square))

    def whole(self) -> Subspace:
        """The space as a subspace of itself."""
        raise Undecided(
            "The answer depends on what else is in the space, which an inner product does not tell. "
            "Intersect with a span that holds the vectors you care about."
        )

    @property
    def dimension(self) -> Any:
        return self.whole().dim

    def complement(self, U: Subspace) -> Span:
        """A span for all that is orthogonal to U."""
        return (self.whole().spanning() & U.perp).spanning()

    def infinite_difference(self, U: Subspace) -> Any:
        """The dimension of what is left of one infinite-dimensional subspace beside another."""
        if U.projector.decide(probing=False):
            return 0
        raise Undecided(f"The dimension of {U!r} is a difference of infinities. Intersect it with a span.")

    def as_matrix(self, vectors: Vectors) -> Any:
        raise self._no_matrices()

    def matrix(self, operator: Operator) -> Any:
        raise self._no_matrices()

    def diagonal(self, operator: Operator) -> Any:
        raise self._no_matrices()

    def leverages(self, structure: Solution) -> Array:
        raise self._no_matrices()

    def _no_matrices(self) -> BadInput:
        return BadInput(f"That matrix belongs to ℝⁿ, not to {self!r}. Use U.basis() or Pi(v).")

    def probes(self, subspaces: Sequence[Subspace]) -> tuple[Vectors, bool]:
        """Vectors on which to try an operator made of these subspaces, and whether they settle it."""
        return self.vectors([]), False

    def notes(self) -> list[str]:
        """What a display of results should say about the space."""
        return []


def numbered(stem: str, count: int) -> list[str]:
    """Names for vectors that have none."""
    return [stem] if count == 1 and stem != "x" else [f"{stem}{j}" for j in range(count)]


def require_terms(k: int) -> None:
    if k > MAX_TERMS:
        raise TooLarge(
            f"{k:,} vectors are past the limit of {MAX_TERMS:,} for one set of normal equations. "
            "For a factor's levels use functions_of, not indicators. Project many targets in turns."
        )
