"""Many samples from one law, as one space whose arrays have a leading axis for the sample."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from hilbert.algebra.family import Family
from hilbert.algebra.floats import FloatSolution
from hilbert.algebra.space import Vectors
from hilbert.ground.arrays import Array
from hilbert.ground.wide import rounded
from hilbert.probability.expansion import Expansion
from hilbert.spaces.kernel import solve_values, values
from hilbert.spaces.l2 import L2
from hilbert.spaces.numeric import NumericL2


class Replications(NumericL2):
    """`shape[0]` samples of `shape[1]` rows from the law of `source`. Each solve draws anew."""

    def __init__(self, source: L2, shape: tuple[int, int], rng: Any) -> None:
        self.source, self.shape, self.rng = source, shape, rng

    def atoms(self, fs: Sequence[sp.Expr]) -> tuple[Expansion, Family]:
        return self.source.replicate(fs, self.shape, self.rng)

    def instrumented(self, terms: Vectors, target: Vectors, instruments: Vectors) -> FloatSolution:
        """Two-stage least squares, as an ordinary problem with the same coefficients and residual."""
        first, k = self.solve(instruments, [*terms, *target]), len(terms)
        weights: Array | None = first.family.sum(lambda block: (block.weights,))[0]
        fitted, left = values(first.family, first.fitted), values(first.family, first.residual)
        alpha = rounded(solve_values(fitted, weights, k).alpha)
        fitted[:, k:] += left[:, k:] - alpha.mT @ left[:, :k]
        return solve_values(np.ascontiguousarray(fitted), weights, k)
