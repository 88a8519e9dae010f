"""What the algebra asks of a space, and how all of it follows from `inner` alone."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Literal, Protocol, runtime_checkable

import numpy as np
import sympy as sp

from hilbert.algebra.family import Combinations, Family
from hilbert.algebra.floats import FloatSolution
from hilbert.algebra.solution import ExactSolution, Solution, matrix_of
from hilbert.ground.arrays import Array
from hilbert.ground.errors import BadInput, TooLarge, Undecided
from hilbert.ground.printing import latex_name
from hilbert.ground.scalars import exact, root
from hilbert.ground.symbolic import is_zero, tidy
from hilbert.ground.table import Named
from hilbert.ground.wide import rounded

if TYPE_CHECKING:
    from hilbert.algebra.operators import Operator
    from hilbert.algebra.span import Span
    from hilbert.algebra.subspace import Subspace

Vectors = Sequence[Any]
Form = Literal["one", "list", "matrix"]  # how the caller passed the targets
MAX_TERMS = 5000


@runtime_checkable
class InnerProductSpace(Protocol):
    """Anything with an inner product, on vectors that add and scale. It may be semidefinite.

    A space may also offer `gram(us, vs)`, the matrix of all the products at once, for speed.
    """

    def inner(self, u: Any, v: Any) -> Any: ...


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
        return [v if isinstance(v, sp.Expr) and not v.is_Matrix else names[j] for j, v in enumerate(vectors)]

    def preview(self, v: Any) -> Any:
        """A vector as the cell of a table."""
        return v if isinstance(v, sp.Basic) else " ".join(str(v).split())[:80]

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


class UserSpace(Space):
    """Any `InnerProductSpace`. The arithmetic follows what its inner product returns."""

    def __init__(self, space: InnerProductSpace) -> None:
        self.space = space

    def __eq__(self, other: object) -> bool:
        return isinstance(other, UserSpace) and (self.space is other.space or self.space == other.space)

    def __hash__(self) -> int:
        return hash(type(self.space))

    def _name(self, typeset: bool) -> str:
        name = getattr(self.space, "__name__", type(self.space).__name__)
        return latex_name(name) if typeset else name

    def inner(self, u: Any, v: Any) -> Any:
        return _scalar(self.space.inner(u, v))

    def gram(self, us: Any, vs: Any = None) -> Any:
        right = us if vs is None else vs
        G = np.zeros((len(us), len(right)), dtype=object)
        if hasattr(self.space, "gram") and G.size:
            G[:] = np.array(self.space.gram(list(us), list(right)), dtype=object)
        else:
            for i, j in np.ndindex(G.shape):
                G[i, j] = G[j, i] if vs is None and j < i else self.space.inner(us[i], right[j])
        G = np.frompyfunc(_scalar, 1, 1)(G)
        if any(isinstance(x, float) for x in G.flat) and all(sp.S(x).is_number for x in G.flat):
            return G.astype(float)
        return matrix_of(np.frompyfunc(exact, 1, 1)(G))

    def solve(self, terms: Vectors, targets: Vectors) -> Solution:
        require_terms(len(terms))
        vectors, k = self.join([terms, targets]), len(terms)
        G = self.gram(vectors)
        if k and len(vectors) > 1:
            _require_symmetric(G[0, len(vectors) - 1], self.gram(vectors[-1:], vectors[:1])[0, 0], G)
        if isinstance(G, np.ndarray):
            return FloatSolution(terms, targets, _Formed(self, vectors, G))
        if all(x.is_number for x in G):
            _require_semidefinite(np.array(G.tolist(), dtype=float).reshape(G.shape))
        return ExactSolution(self, terms, targets, G[:k, :k], G[:k, k:])

    def combine(self, vectors: Vectors, C: Array) -> Vectors:
        combined = []
        for column in C.T:
            parts = [_scaled(v, c) for v, c in zip(vectors, column, strict=True) if c != 0]
            total = sum(parts[1:], parts[0]) if parts else _scaled(vectors[0], 0)
            combined.append(total)
        return combined


class _Formed(Family):
    """Combinations that are really formed, and handed to the caller's inner product."""

    noise = 1e-13

    def __init__(self, space: UserSpace, vectors: Vectors, matrix: Array) -> None:
        _require_semidefinite(matrix)
        self.space, self.vectors, self.matrix = space, vectors, matrix
        self.lengths = np.sqrt(np.abs(np.diag(matrix)))

    def gram(self, C: Combinations | None, D: Combinations | None = None) -> Array:
        us, vs = (
            X if X is None else self.space.combine(self.vectors[: X.shape[0]], rounded(X)) for X in (C, D)
        )
        G = self.space.gram(self.vectors if us is None else us, vs)
        return np.array(G.tolist(), dtype=float).reshape(G.shape)


def adapt(space: Any) -> Space:
    if isinstance(space, Space):
        return space
    if not callable(getattr(space, "inner", None)):
        raise BadInput(f"A space needs a method inner(u, v), and {type(space).__name__} has none.")
    return UserSpace(space)


def numbered(stem: str, count: int) -> list[str]:
    """Names for vectors that have none."""
    return [stem] if count == 1 and stem != "x" else [f"{stem}{j}" for j in range(count)]


def require_terms(k: int) -> None:
    if k > MAX_TERMS:
        raise TooLarge(
            f"{k:,} vectors are past the limit of {MAX_TERMS:,} for one set of normal equations. "
            "For the levels of a factor, use functions_of in place of indicators; project many targets in turns."
        )


def _scaled(v: Any, c: Any) -> Any:
    if isinstance(c, np.floating):
        c = float(c)
    elif isinstance(c, sp.Rational) and not isinstance(v, sp.Basic | sp.MatrixBase):
        c = int(c) if c.is_Integer else Fraction(c.p, c.q)
    return v * c if hasattr(v, "__mul__") else c * v


def _scalar(x: Any) -> Any:
    """A value of an inner product, as a float or as an exact number."""
    if isinstance(x, np.ndarray | sp.MatrixBase) and np.prod(x.shape) == 1:
        x = np.ravel(x)[0]
    if isinstance(x, sp.Expr) and x.is_extended_real is not False and not x.has(sp.nan, sp.oo, -sp.oo):
        return float(x) if x.is_number and x.has(sp.Float) else tidy(exact(x))
    if isinstance(x, numbers.Rational) and not isinstance(x, np.integer):
        return exact(x)
    if isinstance(x, numbers.Real) and np.isfinite(float(x)):
        return float(x)
    raise BadInput(f"The inner product returned {x!r}. It must return one finite real number.")


def _require_symmetric(forward: Any, backward: Any, G: Any) -> None:
    if isinstance(G, np.ndarray):
        if abs(forward - float(backward)) <= 1e-6 * np.sqrt(abs(G[0, 0] * G[-1, -1])):
            return
    elif is_zero(forward - exact(backward)):
        return
    raise BadInput("The inner product is not symmetric. check_axioms(space, vectors) shows where.")


def _require_semidefinite(G: Array) -> None:
    s = np.sqrt(np.abs(np.diag(G)))
    s[s < 1e-7 * s.max(initial=0.0)] = s.max(initial=0.0)
    s[s == 0] = 1
    if np.linalg.eigvalsh(G / np.outer(s, s)).min(initial=0.0) < -1e-6:
        raise BadInput("The inner product is indefinite: some ⟨v, v⟩ < 0. See check_axioms(space, vectors).")
