"""The span of finitely many vectors."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from hilbert.algebra.projection import LinearProjection
from hilbert.algebra.solution import ExactSolution, Solution, tidied
from hilbert.algebra.space import Form, Vectors
from hilbert.algebra.subspace import Subspace
from hilbert.algebra.user import InnerProductSpace, adapt
from hilbert.ground.arrays import Array
from hilbert.ground.lazy import cached_property
from hilbert.ground.printing import listing
from hilbert.ground.symbolic import tidy


class Span(Subspace):
    """All linear combinations of `vectors`, in any space that has an inner product.

    >>> import numpy as np
    >>> class Trace:
    ...     def inner(self, A, B):
    ...         return np.trace(A.T @ B)
    >>> Span(Trace(), [np.eye(2)]).project(np.array([[1.0, 5.0], [7.0, 3.0]])).coef
    array([2.])
    """

    is_orthonormal = False  # whether the terms are known to be

    def __init__(self, space: InnerProductSpace, vectors: Any) -> None:
        self.space = adapt(space)
        self.terms = self.space.vectors(vectors)

    def fit(self, targets: Vectors, form: Form = "list") -> LinearProjection:
        solution = self.space.solve(self.terms, targets)
        return LinearProjection(self, targets, form, terms=self.terms, solution=solution)

    @property
    def finite(self) -> Span:
        return self

    def spanning(self) -> Span:
        return self

    @cached_property
    def structure(self) -> Solution:
        """The normal equations with no target: the rank and a basis."""
        return self.space.solve(self.terms, self.space.vectors([]))

    @property
    def dim(self) -> int:
        return self.structure.rank

    @cached_property
    def independent(self) -> Vectors:
        """A basis: orthonormal in floats, and otherwise some of the terms, which need no square roots."""
        return self.space.realise(self.structure, self.structure.Z)

    def orthonormal(self) -> Vectors:
        if self.is_orthonormal:
            return self.terms
        structure = self.structure
        if not isinstance(structure, ExactSolution):
            return self.independent
        # Gram–Schmidt, on the coefficients.
        G, C = structure.gram_Z, np.eye(structure.rank, dtype=object) * sp.S.One
        squares = []
        for j in range(structure.rank):
            products = G @ C[:, j]
            squares.append(tidy(products[j]))
            later = C[:, j + 1 :] - np.outer(C[:, j], products[j + 1 :] / squares[j])
            C[:, j + 1 :] = tidied(later)
        return self.space.combine(self.independent, C / [self.space.root(square) for square in squares])

    def leverages(self) -> Array:
        return self.space.leverages(self.structure)

    def _name(self, typeset: bool) -> str:
        terms = listing(self.space.labels(self.terms), typeset=typeset)
        return rf"\operatorname{{span}}\left({terms}\right)" if typeset else f"span({terms})"
