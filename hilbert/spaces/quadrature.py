"""L2(P) by numerical integration."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from hilbert.algebra.change import reduce
from hilbert.algebra.family import Combinations, Family, Known
from hilbert.algebra.floats import FloatSolution
from hilbert.algebra.solution import Solution
from hilbert.algebra.space import Vectors
from hilbert.ground.arrays import EPS, Array
from hilbert.ground.errors import BadInput
from hilbert.ground.scalars import exact, fraction
from hilbert.ground.wide import Wide
from hilbert.probability.expansion import Expansion
from hilbert.probability.law import Law
from hilbert.probability.quadrature import integrate_gram, integrate_means
from hilbert.probability.quadrature.cancelling import cancelled
from hilbert.probability.redrawn import Redrawn
from hilbert.spaces import refined
from hilbert.spaces.integrated import Integrated
from hilbert.spaces.population import shifted


class Quadrature(Integrated):
    """The space with ⟨u, v⟩ = E[uv] under the law P, to within `tol`·‖u‖‖v‖.

    >>> from hilbert.distributions import Uniform
    >>> X = sp.Symbol("X")
    >>> round(Quadrature(Law({X: Uniform(0, 1)})).expect(1 / (1 + X)), 12)
    0.69314718056
    """

    base: Quadrature

    def __init__(self, P: Law, tol: float = 1e-12) -> None:
        super().__init__(P)
        if not isinstance(tol, numbers.Real) or not 1e-15 <= tol < 1:
            raise BadInput(f"tol must be a number from 1e-15, the limit of float64, to below 1, not {tol!r}.")
        self.tol = self.accuracy = float(tol)
        self.tolerance = max(self.tolerance, min(100 * self.tol, self.tol**0.5))

    def _settings(self) -> tuple[Any, ...]:
        return (self.tol,)

    def centre(self, name: str) -> Fraction:
        centre = super().centre(name)
        if self.law.memo["centre", name][1] or not self.law.probe([name])[name].all():
            return centre
        # Draws of N(10¹⁸, 1) all round to one float, so take the location from the law itself.
        if "redrawn" not in self.law.memo:
            self.law.memo["redrawn"] = Redrawn(self.law)
        x = self.law.symbols[name]
        return fraction(self.law.memo["redrawn"](x) - x)

    def atoms(self, fs: Sequence[sp.Expr]) -> tuple[Expansion, Family]:
        expansion = self.expand(fs)
        bases = exact_all(shifted(expansion))
        atoms = [[(bases[g], atom.count(g)) for g in set(atom)] for atom in expansion.atoms]
        integrals = integrate_gram(self.law, atoms, self.weight, self.tol)
        noise = np.maximum(16 * integrals.noise, max(16 * EPS, integrals.blur))
        return expansion, Known(integrals.gram, noise, integrals.noise, integrals.deviations)

    def _solution(self, terms: Vectors, targets: Vectors) -> FloatSolution:
        known, columns, rough = self._in_atoms([*terms, *targets])
        assert isinstance(known, Known)
        k = len(terms)
        return refined.solution(
            terms, targets, *reduce(refined.Rounded(known), columns[:k], columns[k:], rough)
        )

    def means(self, fs: Sequence[sp.Expr]) -> Sequence[Any]:
        return list(integrate_means(self.law, exact_all(self.own(fs, 1)), self.weight, self.tol))

    def score_gram(self, solution: Solution) -> Array:
        assert isinstance(solution, FloatSolution)
        # The working vectors are sparse in the atoms, and the basis is not: change basis after integrating.
        working, residuals = _expressions(solution, np.eye(solution.k)), self.score_residuals(solution)
        family = self.base.family([self.weight * f * u for u in residuals for f in working])
        Z = Wide.of(solution.Z).map(lambda word: np.kron(np.eye(len(residuals)), word))
        gram: Array = family.gram(Z) / self.base.means([self.weight])[0] ** 2
        return gram

    def score_residuals(self, solution: FloatSolution) -> list[sp.Expr]:
        """The working residuals, whose products with the terms are known to have a variance."""
        vectors = self.own(exact_all([*solution.terms, *solution.targets]))
        if any(4 * self.law.bounds(term).rate >= 1 for term in vectors[: len(solution.terms)]):
            # A heavy term that cancels from the residual must not leave its rounding behind.
            lengths = np.r_[solution.term_lengths, solution.scales * solution.family.lengths[solution.k :]]
            C = solution.express(solution.working_residual)
            residuals = [cancelled(self.law, vectors, column, lengths) for column in C.T]
        else:
            residuals = _expressions(solution, solution.working_residual)
        self.require_scores(solution.terms, residuals)
        return residuals


def _expressions(solution: FloatSolution, C: Combinations) -> list[sp.Expr]:
    vectors = exact_all([*solution.terms, *solution.targets])
    return [
        sp.Add(*(sp.Rational(c) * v for c, v in zip(column, vectors, strict=True) if c))
        for column in solution.express(C).T
    ]


def exact_all(fs: Sequence[sp.Expr]) -> list[sp.Expr]:
    return [exact(f) for f in fs]
