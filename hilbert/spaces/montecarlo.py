"""L2(P) on a fixed set of randomised Sobol points."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from hilbert.algebra.family import Family
from hilbert.algebra.solution import Solution
from hilbert.ground.arrays import Array
from hilbert.ground.blocks import Block, Threaded
from hilbert.ground.errors import Undecided
from hilbert.ground.scalars import count
from hilbert.probability.expansion import Expansion
from hilbert.probability.law import Law
from hilbert.spaces.integrated import Integrated
from hilbert.spaces.rows import score_sums
from hilbert.spaces.samples import atom_family

_SCRAMBLINGS = 16
_BLOCK = 4096


class MonteCarlo(Integrated):
    """The space with ⟨u, v⟩ = E[uv] under the law P, estimated on n points that `seed` fixes.

    The points are independent scramblings of a Sobol sequence, whose scatter gives standard errors.

    >>> from hilbert.distributions import Uniform
    >>> X = sp.Symbol("X")
    >>> round(MonteCarlo(Law({X: Uniform(0, 1)})).expect(X**2), 4)
    0.3333
    """

    def __init__(self, P: Law, n: int = 65536, seed: int = 0) -> None:
        super().__init__(P)
        # Sobol points are balanced in runs of a power of two.
        self.n = max(1 << (count(n, "n", 2) - 1).bit_length(), 2 * _SCRAMBLINGS)
        self.seed = count(seed, "seed")

    def _settings(self) -> tuple[Any, ...]:
        return self.n, self.seed

    def _blocks(self, expansion: Expansion, scrambling: int) -> Iterator[Block]:
        from scipy.stats import qmc

        size = min(self.n // _SCRAMBLINGS, _BLOCK)
        rng = np.random.default_rng([self.seed, scrambling])
        sobol = qmc.Sobol(max(self.law.width(), 1), bits=32, seed=rng)
        for _ in range(self.n // _SCRAMBLINGS // size):
            yield self.block(expansion, self.law.at(sobol.random(size).T + 2.0**-33), (size,))

    def atoms(self, fs: Sequence[sp.Expr], moment: int = 2) -> tuple[Expansion, Family]:
        expansion = self.expand(fs, moment)
        rows = Threaded([partial(self._blocks, expansion, i) for i in range(_SCRAMBLINGS)])
        return expansion, atom_family(expansion, rows, self.draws_noise(expansion), replicates=True)

    def means(self, fs: Sequence[sp.Expr]) -> Sequence[Any]:
        expansion, atoms = self.atoms([sp.S.One, *fs], moment=1)
        means = atoms.matrix[0] * (1 if atoms.scales is None else atoms.scales * atoms.scales[0])  # type: ignore[attr-defined]
        return [sum(float(c) * means[i] for i, c in column.items()) for column in expansion.columns[1:]]

    def score_gram(self, solution: Solution) -> Array:
        self.require_scores(solution.terms, self.realise(solution, solution.residual))
        return score_sums(solution)

    def are_zero(self, lengths: Array, negligible: Array) -> Array:
        zero = lengths <= negligible
        if (~zero & (lengths <= negligible / self.tolerance * 5 / np.sqrt(self.n))).any():
            raise Undecided(
                "The difference from zero is within the Monte Carlo error. Use Quadrature or Exact."
            )
        return zero
