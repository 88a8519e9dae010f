"""A space with nothing but `inner`, and how all the rest follows from that."""

from __future__ import annotations

import numbers
from fractions import Fraction
from typing import Any, Protocol, runtime_checkable

import numpy as np
import sympy as sp

from hilbert.algebra.family import Combinations, Family
from hilbert.algebra.floats import FloatSolution
from hilbert.algebra.solution import ExactSolution, Solution, matrix_of
from hilbert.algebra.space import Space, Vectors, require_terms
from hilbert.ground.arrays import Array
from hilbert.ground.errors import BadInput
from hilbert.ground.printing import latex_name
from hilbert.ground.scalars import exact
from hilbert.ground.symbolic import is_zero, tidy
from hilbert.ground.wide import rounded


@runtime_checkable
class InnerProductSpace(Protocol):
    """Anything with an inner product, on vectors that add and scale. It may be semidefinite.

    A space may also offer `gram(us, vs)`, the matrix of all the products at once, for speed.
    """

    def inner(self, u: Any, v: Any) -> Any: ...


class UserSpace(Space):
    """Any `InnerProductSpace`. The arithmetic follows what its inner product returns."""

    def __init__(self, space: InnerProductSpace) -> None:
        self.space = space

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, UserSpace):
            return False
        a, b = self.space, other.space
        # Two instances of a class that keeps nothing in them are one space.
        stateless = getattr(a, "__dict__", None) == {} == getattr(b, "__dict__", None) and type(a) is type(b)
        return a is b or bool(a == b) or (stateless and not hasattr(a, "__slots__"))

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
