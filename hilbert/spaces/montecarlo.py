"""L2(P) on a fixed set of randomised Sobol points."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from hilbert.algebra.solution import Solution
from hilbert.ground.arrays import Array
from hilbert.ground.blocks import Block, Threaded
from hilbert.ground.errors import NotConverged, TooLarge, Undecided
from hilbert.ground.printing import listing
from hilbert.ground.scalars import count, exact
from hilbert.probability import sobol
from hilbert.probability.expansion import Expansion
from hilbert.probability.law import Law
from hilbert.probability.variables import Applied
from hilbert.spaces.integrated import Integrated
from hilbert.spaces.kernel import Pointwise
from hilbert.spaces.population import Population
from hilbert.spaces.quadrature import Quadrature
from hilbert.spaces.rows import score_sums
from hilbert.spaces.samples import atom_family

MOST_POINTS = 2**30
_SCRAMBLINGS = 16
_BLOCK = 4096
_RUN = 2**22  # uniforms in one scrambling, which bounds the memory
_KEPT = 2**22  # draws that the space keeps for later passes


class MonteCarlo(Integrated):
    """The space with ⟨u, v⟩ = E[uv] under the law P, estimated on n points that `seed` fixes.

    The points are independent scramblings of a Sobol sequence, whose scatter gives standard errors.
    n is rounded up to a power of two, since only such runs of Sobol points are balanced.

    >>> from hilbert.distributions import Uniform
    >>> X = sp.Symbol("X")
    >>> round(MonteCarlo(Law({X: Uniform(0, 1)})).expect(X**2), 4)
    0.3333
    """

    def __init__(self, P: Law, n: int = 65536, seed: int = 0) -> None:
        super().__init__(P)
        self.n = max(1 << (count(n, "n", 2) - 1).bit_length(), 2 * _SCRAMBLINGS)
        self.seed = count(seed, "seed")
        self._width = max(P.width(), 1)
        if self.n > MOST_POINTS or self._width > sobol.MOST_DIMENSIONS:
            raise TooLarge(
                f"MonteCarlo takes up to {MOST_POINTS:,} points in up to {sobol.MOST_DIMENSIONS:,} dimensions. "
                "Ask for fewer, or use Empirical on P.sample(n)."
            )
        self._bits = min(self.n // _SCRAMBLINGS, _RUN // self._width).bit_length() - 1
        self._drawn, self._old = sobol.recentred(P)
        self._kept: dict[int, dict[str, Array]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_kept": {}}

    def _settings(self) -> tuple[Any, ...]:
        return self.n, self.seed

    def _draws(self, names: list[str], scrambling: int) -> dict[str, Array]:
        kept = self._kept.get(scrambling, {})
        if not kept.keys() >= set(names):
            cells, rows = sobol.net(self._width, self._bits), sobol.rows_of(self._drawn, names)
            kept = kept | self._drawn.at(sobol.scrambled(cells, rows, [self.seed, scrambling]), names)
            if len(kept) * self.n <= _KEPT:
                self._kept[scrambling] = kept
        return kept

    def _blocks(self, space: Population, expansion: Expansion, scrambling: int) -> Iterator[Block]:
        names = sorted({x.name for f in (*expansion.generators, space.weight) for x in f.free_symbols})
        draws, size = self._draws(names, scrambling), min(2**self._bits, _BLOCK)
        for start in range(0, 2**self._bits, size):
            yield space.block(expansion, {name: draws[name][start : start + size] for name in names}, (size,))

    def atoms(self, fs: Sequence[sp.Expr], moment: int = 2) -> tuple[Expansion, Pointwise]:
        space: Population = self
        if self._old:
            space, fs = Population(self._drawn), [f.xreplace(self._old) for f in self.own(fs, moment)]
            space.weight = self.weight.xreplace(self._old)
        expansion = space.expand(fs, moment)
        rows = Threaded([partial(self._blocks, space, expansion, i) for i in range(self.n >> self._bits)])
        family = atom_family(expansion, rows, space.draws_noise(expansion), replicates=True)
        if not family.lengths.all():
            # A variable that is constant at the points would get a standard error of zero.
            varying = {i for i, atom in enumerate(expansion.atoms) if atom and family.lengths[i]}
            idle = set().union(*(column for column in expansion.columns if varying.isdisjoint(column)))
            atoms = [f for i, f in enumerate(expansion.expressions()) if i in idle and not family.lengths[i]]
            back = {x: 2 * x - moved for x, moved in self._old.items()}
            unseen = [f.xreplace(back) for f in atoms]
            self._require_relations(unseen, np.eye(len(unseen)))
        return expansion, family

    def means(self, fs: Sequence[sp.Expr]) -> Sequence[Any]:
        expansion, atoms = self.atoms([sp.S.One, *fs], moment=1)
        means = atoms.matrix[0] * (1 if atoms.scales is None else atoms.scales * atoms.scales[0])
        return [sum(float(c) * means[i] for i, c in column.items()) for column in expansion.columns[1:]]

    def _are_relations(self, terms: Sequence[sp.Expr], null: Array) -> bool:
        """An event can be too rare for the points and for the test in high precision. Quadrature finds it."""
        if not super()._are_relations(terms, null):
            return False
        if any(
            f.has(sp.Piecewise, sp.Heaviside, sp.sign, sp.Max, sp.Min) and not f.has(Applied) for f in terms
        ):
            space = Quadrature(self.law, 1e-6)
            space.weight = self.weight
            with suppress(TooLarge, NotConverged):
                return bool(space.solve([exact(f) for f in terms], []).rank <= len(terms) - null.shape[1])
        return True

    def _unconfirmed(self, terms: Sequence[sp.Expr]) -> str:
        fault = "is zero" if len(terms) == 1 else "are linearly dependent"
        return (
            f"{listing(terms)} {fault} at all {self.n:,} points, but not under the law. Raise n, or use "
            "Quadrature or Exact."
        )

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
