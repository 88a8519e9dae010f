"""What the two spaces that integrate a law numerically share."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from hilbert.probability import quadrature
from hilbert.probability.law import Law
from hilbert.spaces.numeric import NumericL2
from hilbert.spaces.population import Population


class Integrated(Population, NumericL2):
    tol = 1e-12

    def __init__(self, law: Law) -> None:
        super().__init__(law)
        law.require_numeric()

    def given(self, fs: Sequence[sp.Expr], given: Sequence[sp.Expr]) -> list[sp.Expr]:
        return quadrature.conditional(self.law, fs, given, self.tol)
