"""All solutions of the normal equations, and the exact way to find them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from hilbert.algebra.elimination import eliminate
from hilbert.algebra.family import Combinations, Family
from hilbert.ground.arrays import Array
from hilbert.ground.lazy import cached_property
from hilbert.ground.scalars import exact
from hilbert.ground.symbolic import is_zero, tidy


class Solution:
    """For k terms and p targets. The arrays hold floats, or sympy expressions if `is_exact`.

    Inference works in a basis Z of the span: c·α = dual(c)·⟨Z, v⟩ for any estimable c.
    Z, `fitted` and `residual` are combinations of the vectors of `family`.
    """

    is_exact: bool
    terms: Sequence[Any]
    targets: Sequence[Any]
    family: Family
    rank: int
    conditions: tuple[Any, ...] = ()

    alpha: Array  # some solution, k×p
    shortest: Array
    null: Array
    error: Array
    gram: Array
    cross: Array
    distance: Array

    Z: Combinations
    gram_Z: Array
    inverse_Z: Array | None = None  # the inverse of `gram_Z`, unless Z is orthonormal
    factor: Array  # the terms are Z·factor
    fitted: Combinations
    residual: Combinations
    working_residual: Combinations  # `residual` over `scales`, so that it can be squared
    residual_gram: Array  # of `working_residual`
    scales: Array
    term_lengths: Array  # in floats
    perfect: Array  # for each target, whether its residual is zero, or nothing but rounding

    def estimable(self, C: Array) -> Array:
        """For each row c, whether all solutions agree on c·α."""
        raise NotImplementedError

    def estimate(self, C: Array) -> Array:
        raise NotImplementedError

    def dual(self, C: Array) -> Array:
        raise NotImplementedError

    def restrictions(self, C: Array, value: Array) -> tuple[Array, Array]:
        """Restrictions that say Cα = value: their duals, and by how much α misses each."""
        return self.dual(C), self.estimate(C) - value[:, None]

    def numbers(self, values: Any) -> Array:
        """What a caller wrote, as an array in this arithmetic."""
        raise NotImplementedError

    def present(self, values: Any) -> Any:
        """A number, vector or matrix as the caller gets it."""
        raise NotImplementedError

    @cached_property
    def identity(self) -> Array:
        return np.eye(len(self.terms), dtype=object if self.is_exact else float)

    @cached_property
    def determined(self) -> Array:
        """For each term, whether its coefficient is estimable."""
        k = len(self.terms)
        return np.ones(k, bool) if self.rank == k else self.estimable(self.identity)


def objects(matrix: Any) -> Array:
    """A sympy matrix as an array of its entries."""
    return np.array(matrix.flat(), dtype=object).reshape(matrix.shape)


def matrix_of(entries: Array) -> sp.ImmutableMatrix:
    """An array as a sympy matrix; a vector is a column."""
    return sp.ImmutableMatrix(len(entries), entries.shape[1] if entries.ndim > 1 else 1, list(entries.flat))


def tidied(entries: Any) -> Any:
    """Each entry of an array of expressions in lowest terms."""
    return np.frompyfunc(_tidy, 1, 1)(entries)


def _tidy(x: Any) -> sp.Expr:
    is_root = isinstance(x, sp.Pow) and x.base.is_Rational and x.exp is sp.S.Half
    return x if x is sp.nan or is_root else tidy(exact(x))


def product(A: Array, B: Array) -> Array:
    """A·B. Fractions are multiplied as integers over common denominators, which is many times faster."""
    if not (A.dtype == object == B.dtype and A.size and B.size):
        return A @ B
    if not all(isinstance(x, sp.Rational | int) for x in itertools.chain(A.flat, B.flat)):
        return A @ B
    (a, p), (b, q) = _over_denominators(A), _over_denominators(B.T)
    fractions: Array = np.frompyfunc(sp.Rational, 2, 1)(a @ b.T, p * q.T)
    return fractions


def _over_denominators(A: Array) -> tuple[Array, Array]:
    """Integers, and for each row what to divide them by."""
    numerators, denominators = np.frompyfunc(lambda x: (x.numerator, x.denominator), 1, 2)(A)
    common = np.array([[math.lcm(*row)] for row in denominators], dtype=object)
    return numerators * (common // denominators), common


class ExactSolution(Solution):
    """By elimination. `space` gives Gram matrices with exact entries."""

    is_exact = True

    def __init__(self, space: Any, terms: Sequence[Any], targets: Sequence[Any], M: Any, nu: Any) -> None:
        self.space, self.terms, self.targets = space, terms, targets
        elimination = eliminate(M, nu)
        self.pivots = list(elimination.pivots)
        self.rank, self.conditions = len(self.pivots), tuple(elimination.conditions)
        self.gram, self.cross = objects(M), objects(nu)
        self.alpha, self.null = objects(elimination.particular), objects(elimination.null)
        self.error = np.zeros(self.alpha.shape, dtype=object)
        self.Z = self.identity[:, self.pivots]
        self.gram_Z = self.gram[np.ix_(self.pivots, self.pivots)]
        self.fitted, self.scales = self.alpha, np.ones(len(targets), dtype=object)

    @cached_property
    def residual(self) -> Array:
        return np.concatenate([-self.alpha, np.diag(self.scales)])

    @cached_property
    def working_residual(self) -> Array:
        return self.residual

    @cached_property
    def shortest(self) -> Array:
        N = self.null
        return self.alpha - N @ solve_exactly(N.T @ N, N.T @ self.alpha) if N.size else self.alpha

    @cached_property
    def residual_gram(self) -> Array:
        # Subtracting squares loses nothing in exact arithmetic.
        gram: Array = tidied(objects(self.space.gram(self.targets)) - self.cross.T @ self.alpha)
        return gram

    @cached_property
    def squared_distance(self) -> Array:
        squares = [self.space.gram(self.targets[l : l + 1])[0, 0] for l in range(len(self.targets))]
        squared: Array = tidied(np.array(squares, dtype=object) - (self.cross * self.alpha).sum(axis=0))
        return squared

    @cached_property
    def distance(self) -> Array:
        return np.array([self.space.root(square) for square in self.squared_distance], dtype=object)

    @cached_property
    def inverse_Z(self) -> Array:
        return solve_exactly(self.gram_Z, np.eye(self.rank, dtype=object))

    @cached_property
    def factor(self) -> Array:
        unique = self.rank == len(self.terms)
        return self.identity if unique else np.asarray(self.inverse_Z @ self.gram[self.pivots])

    def estimable(self, C: Array) -> Array:
        return np.array([all(is_zero(sp.S(x)) for x in row) for row in C @ self.null], dtype=bool)

    def estimate(self, C: Array) -> Array:
        return C @ self.alpha

    def dual(self, C: Array) -> Array:
        dual: Array = C[:, self.pivots] @ self.inverse_Z
        return dual

    def numbers(self, values: Any) -> Array:
        return np.asarray(np.frompyfunc(exact, 1, 1)(np.array(values, dtype=object)), dtype=object)

    def present(self, values: Any) -> Any:
        return matrix_of(tidied(values)) if isinstance(values, np.ndarray) else tidied(values)


def solve_exactly(M: Array, B: Array) -> Array:
    return objects(eliminate(matrix_of(M), matrix_of(B)).particular)
