"""The asymptotic variance of least squares, V = B⁻¹AB⁻¹, in any L2 space."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from hilbert.algebra.projection import LinearProjection
from hilbert.ground.arrays import Array
from hilbert.ground.errors import BadInput
from hilbert.ground.lazy import cached_property
from hilbert.ground.table import Displayed, Line, Table
from hilbert.spaces.l2 import L2


def sandwich(fit: Any) -> Sandwich:
    """The variance of the limit of √n(β̂ − β): V(P) under a law, V(Pₙ) on data. No linear model is assumed.

    >>> from hilbert import Empirical, project
    >>> H = Empirical({"y": [1, 2, 6]})
    >>> sandwich(project("y", H.span(1))).V.round(4)
    array([[4.6667]])
    """
    if not isinstance(fit, LinearProjection):
        raise BadInput(
            "sandwich needs a projection with coefficients: on a span, or on a sum with a span in it."
        )
    if not isinstance(fit.space, L2):
        raise BadInput(
            f"sandwich needs an L2 space, not {fit.space!r}. "
            "For arrays use infer(fit, cov='HC0'), which is V/n."
        )
    return Sandwich(fit, fit.space)


class Sandwich(Displayed):
    """With X the terms and u the residual: `B` = E[XXᵀ], `A` = E[XXᵀu²], `V` = B⁻¹AB⁻¹.

    With several targets, `A`, `V`, `classical` and `influence` run through the terms of each in turn.
    Entries for terms that are not estimable are NaN.
    """

    def __init__(self, fit: LinearProjection, space: L2) -> None:
        self.fit, self._space, self._solution = fit, space, fit.residuals
        # All is computed in a basis Z of the span, in which nothing cancels, and then carried to the terms.
        self._scores = space.score_gram(self._solution)
        self._dual = self._solution.dual(self._solution.identity)

    def _carried(self, inner: Array, to_terms: Array, estimable_only: bool = True) -> Any:
        solution = self._solution
        T = np.kron(np.diag(solution.scales), to_terms)
        product = T @ inner @ T.T
        product = product if solution.is_exact else (product + product.T) / 2
        if estimable_only:
            lost = ~np.tile(solution.determined, len(solution.targets))
            product[lost, :] = product[:, lost] = sp.nan if solution.is_exact else np.nan
        return solution.present(product)

    @property
    def B(self) -> Any:
        return self._solution.present(self._solution.gram)

    @cached_property
    def A(self) -> Any:
        return self._carried(self._scores, self._solution.factor.T, estimable_only=False)

    @cached_property
    def V(self) -> Any:
        return self._carried(self._scores, self._dual)

    @cached_property
    def classical(self) -> Any:
        """E[u²]·B⁻¹, which is V if the mean is linear and the variance constant."""
        return self._carried(np.kron(self._solution.residual_gram, self._solution.gram_Z), self._dual)

    @cached_property
    def influence(self) -> list[sp.Expr]:
        """The random variables B⁻¹X·u, whose Gram matrix is V; with weights, B⁻¹X·w·u for w of mean one."""
        space, solution = self._space, self._solution
        duals = space.realise(solution, solution.Z @ self._dual.T)
        return [
            dual * space.relative_weight * u if estimable else sp.nan
            for u in self.fit.remainders
            for dual, estimable in zip(duals, solution.determined, strict=True)
        ]

    @property
    def _may_never_end(self) -> bool:
        return self._solution.is_exact

    def _table(self) -> Table:
        labels = self.fit.labels
        if len(self.fit.targets) > 1:
            labels = [Line(v, ": ", label) for v in self.fit.targets for label in labels]
        rows = [[label, self.V[j, j], self.classical[j, j]] for j, label in enumerate(labels)]
        title = Line("Asymptotic variances in ", self._space)
        return Table(title, ["term", "sandwich", "classical"], rows, self._space.notes())
