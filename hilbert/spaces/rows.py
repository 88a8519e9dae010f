"""What the spaces of data, ℝⁿ and L2(Pₙ), offer to inference."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from hilbert.algebra.operators import Operator
from hilbert.algebra.solution import Solution
from hilbert.algebra.space import Space, Vectors
from hilbert.ground.arrays import Array, frozen
from hilbert.ground.blocks import Block, Sums
from hilbert.ground.wide import cross


class RowSpace(Space):
    """A space whose inner product is a sum over rows; its solutions' families can `sum` over them."""

    @property
    def has_independent_rows(self) -> bool:
        return True

    def constant(self) -> Vectors:
        """The vector of ones."""
        raise NotImplementedError

    def clusters(self, labels: Any, vectors: Vectors) -> Array:
        """Each row's cluster as a number from 0. The labels must line up with these vectors' rows."""
        raise NotImplementedError

    def leverages(self, structure: Solution) -> Array:
        mass, inverse = structure.family.mass, structure.inverse_Z
        (blocks,) = structure.family.sum(lambda block, Z: ([leverage(block, Z, inverse, mass)],), structure.Z)
        return np.concatenate(blocks)

    def diagonal(self, operator: Operator) -> Any:
        if any(len(word) > 1 for _, word in operator.words):
            raise self._no_matrices()
        parts: list[Any] = [float(c) * (word[0].leverages() if word else 1.0) for c, word in operator.words]
        return frozen(sum(parts, np.zeros(self.span().leverages().shape)))


def leverage(block: Block, Z: Array, inverse: Array | None, mass: Any) -> Array:
    """The diagonal of the projector at a block, from the values of a basis and its inverse Gram matrix."""
    h: Array = np.einsum("...ji,...ji->...i", Z, Z) if inverse is None else (Z * (inverse @ Z)).sum(axis=0)
    if block.weights is not None:
        h *= block.weights
    if Z.dtype != object:
        h *= 1 / np.asarray(mass)[..., None]
    return h


def shares(block: Block, u: Array, mass: Any) -> Array:
    """u times each row's share of the weight."""
    if u.dtype == object:
        return block.weighted(u)
    total = np.asarray(mass)[..., None, None]
    shared: Array = u * (1 / total if block.weights is None else block.weights[..., None, :] / total)
    return shared


def score_products(Z: Array, u: Array, joint: bool = False) -> Array:
    """Σ ssᵀ over a block, where s = Z·u: a matrix for each residual u, or if `joint` one for all.

    Z is overwritten, because a second array of its size would not fit in the cache.
    """
    if u.shape[-2] == 1:
        Z *= u
        return cross(Z, Z)[..., None, :, :]
    S = Z[..., None, :, :] * u[..., None, :]
    S = S.reshape(1, len(S) * len(Z), Z.shape[-1]) if joint else S
    return cross(S, S)


def score_sums(solution: Solution) -> Array:
    """`L2.score_gram`, where the space has rows."""
    family = solution.family
    (sums,) = family.sum(partial(_joint_scores, family.mass), solution.Z, solution.working_residual)
    gram: Array = sums[0] * family.n
    return gram


def _joint_scores(mass: float, block: Block, Z: Array, u: Array) -> Sums:
    return (score_products(Z, shares(block, u, mass), joint=True),)
