"""What the two spaces that integrate a law numerically share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from hilbert.algebra.floats import FloatSolution
from hilbert.algebra.space import Vectors
from hilbert.ground.arrays import Array
from hilbert.ground.errors import NotConverged
from hilbert.ground.printing import listing
from hilbert.ground.scalars import exact, is_rounded
from hilbert.probability import quadrature
from hilbert.probability.evaluation import compute
from hilbert.probability.law import Law
from hilbert.probability.quadrature.axes import offset, place
from hilbert.probability.quadrature.precise import vanish
from hilbert.spaces.numeric import NumericL2
from hilbert.spaces.population import Population


class Integrated(Population, NumericL2):
    tol = 1e-12

    def __init__(self, law: Law) -> None:
        super().__init__(law)
        law.require_numeric()

    def _solution(self, terms: Vectors, targets: Vectors) -> FloatSolution:
        return super().solve(terms, targets)

    def solve(self, terms: Vectors, targets: Vectors) -> FloatSolution:
        solution = self._solution(terms, targets)
        if solution.rank < solution.k:
            null = solution.null
            involved = np.flatnonzero(null.any(axis=1)).tolist()
            self._require_relations([terms[j] for j in involved], null[involved])
        return solution

    def _require_relations(self, terms: Sequence[sp.Expr], null: Array) -> None:
        """What vanishes to within rounding must really vanish, unless its own numbers are rounded."""
        rounded = any(is_rounded(float(x)) for f in terms for x in f.atoms(sp.Float))
        if len(terms) and not rounded and not self._are_relations(terms, null):
            raise NotConverged(self._unconfirmed(terms))

    def _are_relations(self, terms: Sequence[sp.Expr], null: Array) -> bool:
        return vanish(self.law, self.own([exact(f) for f in terms]), null, self.weight)

    def _unconfirmed(self, terms: Sequence[sp.Expr]) -> str:
        return (
            f"{listing(terms)} are linearly dependent to within rounding, but not exactly. Drop a term, use "
            "terms that differ more, or use Exact."
        )

    def variable(self, f: Any) -> sp.Expr:
        return f if self._is_monomial(f) else super().variable(f)

    def conditional_covariances(
        self, pairs: Sequence[tuple[sp.Expr, sp.Expr]], given: Sequence[sp.Expr]
    ) -> list[sp.Expr]:
        """E[fg] − E[f]E[g] would cancel if f and g kept their large constants."""

        def centred(f: sp.Expr) -> sp.Expr:
            return f - offset(*place(compute(f, self.law.probe(f.free_symbols))))

        return super().conditional_covariances([(centred(f), centred(g)) for f, g in pairs], given)

    def given(self, fs: Sequence[sp.Expr], given: Sequence[sp.Expr]) -> list[sp.Expr]:
        return quadrature.conditional(self.law, fs, given, self.tol)
