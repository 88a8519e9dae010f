"""Coefficients from a Gram matrix known beyond float64, without the cost of an orthonormal basis."""

from __future__ import annotations

import numpy as np

from hilbert.algebra import passes
from hilbert.algebra.change import Change
from hilbert.algebra.family import Combined, Family, Known
from hilbert.algebra.floats import FloatSolution
from hilbert.algebra.space import Vectors
from hilbert.ground.arrays import EPS, Array
from hilbert.ground.lazy import cached_property
from hilbert.ground.wide import Wide, rounded

# mypy: disable-error-code="override"


class Rounded(Family):
    """`known` by its rounded Gram matrix, so that combinations of it cost no wide arithmetic until asked."""

    def __init__(self, known: Known) -> None:
        self.known = known
        self.matrix, self.lengths = known.matrix, known.lengths
        self.noise, self.rounding = known.noise, known.rounding

    def precise(self) -> Family:
        return self.known


class Refined(FloatSolution):
    """β comes from iterative refinement. The passes that give a basis and errors run on first use."""

    def __init__(
        self, terms: Vectors, targets: Vectors, family: Combined, change: Change, beta: Wide
    ) -> None:
        self.terms, self.targets, self.change, self.beta = terms, targets, change, beta
        self.rank = self.k = len(change.working)
        self._rounded = family

    @cached_property
    def alpha(self) -> Array:
        if (np.count_nonzero(self.E, axis=0) > 1).any():  # the terms cancel in the working vectors
            return self.numbers(self._fractions)
        return self.numbers(self.E @ rounded(self.beta) * self.scales)

    @cached_property
    def family(self) -> Family:
        return self._rounded.precise()

    @cached_property
    def _solved(self) -> passes.Solved:
        return passes.solve(self.family, self.k, self._to_terms(self.family))


def solution(terms: Vectors, targets: Vectors, family: Combined, change: Change) -> FloatSolution:
    """For combinations of a `Rounded` family."""
    if (beta := _refined(family, len(change.working))) is None:
        return FloatSolution(terms, targets, family.precise(), change)
    return Refined(terms, targets, family, change, beta)


@np.errstate(all="ignore")
def _refined(family: Combined, k: int) -> Wide | None:
    """None unless the terms are so plainly independent that each step gains six digits."""
    s = passes.unit(family)[:, None]
    A = family.matrix[:k] / (s[:k] * s.T)
    try:
        inverse = np.linalg.inv(A[:, :k])
    except np.linalg.LinAlgError:
        return None
    if not 0 < k < len(s) or not abs(inverse).max() * k * (EPS + family.noise[:k].max() ** 2) < 1e-6:
        return None
    known, W = family.atoms.precise(), family.W
    beta = Wide(inverse @ A[:, k:] * s[k:].T / s[:k])
    for _ in range(4):
        step = inverse @ (known.gram(W[:, :k], W @ passes.residual(beta)) / (s[:k] * s[k:].T))
        beta = beta + step * s[k:].T / s[:k]
        if abs(step).max() < 1e-13:
            break
    return beta
