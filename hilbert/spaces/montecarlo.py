"""L2(P) on a fixed set of randomised Sobol points."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from hilbert.algebra.change import dense
from hilbert.algebra.floats import FloatSolution
from hilbert.algebra.solution import Solution
from hilbert.algebra.space import Vectors
from hilbert.ground.arrays import Array
from hilbert.ground.blocks import Block, Threaded
from hilbert.ground.errors import HilbertError, NotConverged, NotSquareIntegrable, TooLarge, Undecided
from hilbert.ground.printing import listing, text
from hilbert.ground.scalars import count
from hilbert.probability import sobol
from hilbert.probability.expansion import Expansion
from hilbert.probability.integrability import require_moment
from hilbert.probability.law import Law
from hilbert.probability.redrawn import Redrawn
from hilbert.probability.variables import Applied
from hilbert.spaces.integrated import Integrated
from hilbert.spaces.kernel import Pointwise
from hilbert.spaces.numeric import scaled_columns
from hilbert.spaces.population import Population
from hilbert.spaces.quadrature import Quadrature, exact_all
from hilbert.spaces.rows import score_sums
from hilbert.spaces.samples import atom_family

MOST_POINTS = 2**30
_SCRAMBLINGS = 16
_BLOCK = 4096
_RUN = 2**22  # uniforms in one scrambling, which bounds the memory
_FLAT = sp.Piecewise, sp.Heaviside, sp.sign, sp.Max, sp.Min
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
        self.sampling_error = 5 / self.n**0.5
        self._width = max(P.width(), 1)
        if self.n > MOST_POINTS or self._width > sobol.MOST_DIMENSIONS:
            raise TooLarge(
                f"MonteCarlo takes up to {MOST_POINTS:,} points in up to {sobol.MOST_DIMENSIONS:,} "
                "dimensions. Ask for fewer, or use Empirical on P.sample(n)."
            )
        self._bits = min(self.n // _SCRAMBLINGS, _RUN // self._width).bit_length() - 1
        self._redrawn = Redrawn(P)
        self._kept: dict[int, dict[str, Array]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_kept": {}}

    def _settings(self) -> tuple[Any, ...]:
        return self.n, self.seed

    def _draws(self, names: list[str], scrambling: int) -> dict[str, Array]:
        kept = self._kept.get(scrambling, {})
        if not kept.keys() >= set(names):
            law = self._redrawn.law
            cells, rows = sobol.net(self._width, self._bits), sobol.rows_of(law, names)
            kept = kept | law.at(sobol.scrambled(cells, rows, [self.seed, scrambling]), names)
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
        own = [*self.own(fs, moment), self.weight]
        if (redrawn := list(map(self._redrawn, own))) != own or self._redrawn.law is not self.law:
            space = Population(self._redrawn.law)
            *fs, space.weight = redrawn
        expansion = space.expand(fs, moment)
        rows = Threaded([partial(self._blocks, space, expansion, i) for i in range(self.n >> self._bits)])
        family = atom_family(expansion, rows, space.draws_noise(expansion), replicates=True)
        if not family.lengths.all():
            self._require_seen(expansion, family)
        return expansion, family

    def _require_seen(self, expansion: Expansion, family: Pointwise) -> None:
        """An atom that is zero at all the points adds nothing to the standard error, whatever it is."""
        lengths = family.lengths * (1 if family.scales is None else family.scales)
        unseen = {i: self._redrawn.back(f) for i, f in enumerate(expansion.expressions()) if not lengths[i]}
        suspects: dict[sp.Expr, None] = {}
        for column in expansion.columns:
            seen = sum(abs(float(c)) * lengths[i] for i, c in column.items() if expansion.atoms[i])
            for i in column.keys() & unseen.keys():
                if not seen or self._is_longer(unseen[i], seen / abs(float(column[i])) * self.sampling_error):
                    suspects[unseen[i]] = None
        self._require_relations(list(suspects), np.eye(len(suspects)))

    def _is_longer(self, f: sp.Expr, length: float) -> bool:
        with suppress(HilbertError):
            return bool(self._quadrature(1e-3).norm(f) > length)
        return False

    def _solution(self, terms: Vectors, targets: Vectors) -> FloatSolution:
        solution = super()._solution(terms, targets)
        if solution.rank > 1 and len(targets) and _leverage(solution) > 0.95 and not solution.perfect.all():
            raise NotConverged(
                f"A few of the {self.n:,} points decide a combination of {listing(terms)}, so the standard "
                "errors would mislead. Raise n, use lower powers, or use Quadrature or Exact."
            )
        return solution

    def means(self, fs: Sequence[sp.Expr]) -> Sequence[Any]:
        expansion, atoms = self.atoms([sp.S.One, *fs], moment=1)
        # A mean comes with no error to warn of a wild one. The scatter of its square shows where to look.
        scatter, squares = _scatter(atoms).diagonal(), atoms.matrix.diagonal()
        for f, column in zip(fs, expansion.columns[1:], strict=True):
            if (scatter > 0.15 * squares)[list(column)].any():
                self._require_light(f, 1)
                self._require_spread(f)
        C = dense(scaled_columns(expansion, atoms), len(squares))
        means = C.rounded[:, 0] @ atoms.matrix @ C.rounded[:, 1:]
        if (abs(means) < 1e-9 * (atoms.lengths @ abs(C.rounded[:, 1:]))).any():  # the atoms cancel
            means = atoms.precise().gram(C[:, :1], C[:, 1:])[0]
        return list(means)

    def covariances(self, fs: Sequence[sp.Expr]) -> Array:
        for f in self.own(fs, 2):
            self._require_light(f, 2)
        return super().covariances(fs)

    def _require_light(self, f: sp.Expr, moment: int) -> None:
        """With a heavier tail, the error of that moment falls more slowly than the fourth root of n."""
        try:
            require_moment(self.law, self.law.variable(f), moment * 4 / 3, self.weight)
        except NotSquareIntegrable:
            raise NotConverged(
                f"The tail of {text(f)} is too heavy for its {'mean' if moment == 1 else 'variance'} to be "
                "found from points. Use Quadrature or Exact."
            ) from None

    def _require_spread(self, f: sp.Expr) -> None:
        _, atoms = self.atoms([sp.S.One, sp.Abs(f, evaluate=False)], moment=1)
        if _scatter(atoms)[0, -1] > atoms.matrix[0, -1] / 2:
            raise NotConverged(
                f"A few of the {self.n:,} points carry most of the mean of {text(f)}, so its error is as "
                "large as itself. Raise n, or use Quadrature or Exact."
            )

    def _are_relations(self, terms: Sequence[sp.Expr], null: Array) -> bool:
        """An event can be too rare for the points and for the test in high precision. Quadrature finds it."""
        if not super()._are_relations(terms, null):
            return False
        if any(f.has(*_FLAT) and not f.has(Applied) for f in terms):
            with suppress(TooLarge, NotConverged):
                return bool(
                    self._quadrature(1e-6).solve(exact_all(terms), []).rank <= len(terms) - null.shape[1]
                )
        return True

    def _quadrature(self, tol: float) -> Quadrature:
        space = Quadrature(self.law, tol)
        space.weight = self.weight
        return space

    def _unconfirmed(self, terms: Sequence[sp.Expr]) -> str:
        fault = "is zero" if len(terms) == 1 else "are linearly dependent"
        return (
            f"{listing(terms)} {fault} at all {self.n:,} points, but not under the law. Raise n, or use "
            "Quadrature or Exact."
        )

    def score_gram(self, solution: Solution) -> Array:
        try:
            self.require_scores(solution.terms, self.realise(solution, solution.residual))
        except NotSquareIntegrable as refusal:
            # A heavy term may cancel from the true residual, though not from its estimate.
            space = self._quadrature(self.tol)
            try:
                space.score_residuals(space.solve(solution.terms, solution.targets))
            except HilbertError:
                raise refusal from None
        return score_sums(solution)

    def are_zero(self, lengths: Array, negligible: Array) -> Array:
        zero = lengths <= negligible
        if (~zero & (lengths <= negligible / self.tolerance * self.sampling_error)).any():
            raise Undecided(
                "The difference from zero is within the Monte Carlo error. Use Quadrature or Exact."
            )
        return zero


def _leverage(solution: FloatSolution) -> float:
    """Nearly the largest share that one scrambling has in the squared length of a vector of the span."""
    deviations = solution.family.deviations(solution.Z, solution.Z)
    assert deviations is not None
    large = deviations[np.linalg.norm(deviations, axis=(1, 2)) > 0.9]
    return float(np.linalg.eigvalsh(large).max(initial=0))


def _scatter(atoms: Pointwise) -> Array:
    """The standard error of each inner product."""
    identity = np.eye(len(atoms.matrix))
    deviations = atoms.deviations(identity, identity)
    assert deviations is not None
    errors: Array = np.linalg.norm(deviations, axis=0)
    return errors
