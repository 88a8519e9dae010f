"""Wald's test of linear restrictions on the coefficients."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from hilbert.algebra.solution import matrix_of, solve_exactly
from hilbert.ground.arrays import Array
from hilbert.ground.errors import BadInput, NotEstimable
from hilbert.ground.table import Displayed, Table
from hilbert.spaces.project import column_space
from hilbert.uses.covariance import Covariance
from hilbert.uses.tails import f_tail


@dataclass(frozen=True, repr=False)
class Test(Displayed):
    """Wald's test of Cα = value, as an F statistic on `df` = (restrictions, residual) degrees of freedom."""

    __test__ = False
    F: Any
    df: tuple[int, int]

    @property
    def pvalue(self) -> Any:
        return f_tail(self.F, *self.df)

    def _table(self) -> Table:
        symbolic = getattr(self.F, "free_symbols", None)
        rows = [["", F, "" if symbolic else f_tail(F, *self.df)] for F in np.ravel(self.F)]
        title = f"F test on {self.df[0]} and {self.df[1]} degrees of freedom"
        return Table(title, ["", "F", "p"], rows, digits={"F": 4, "p": 2})


def wald(covariance: Covariance, C: Array, value: Any) -> tuple[Array, int]:
    """F for each target, and the number of independent restrictions in Cα = value."""
    solution = covariance.solution
    value = solution.numbers(value).ravel()
    if len(value) not in (1, len(C)):
        raise BadInput(
            f"There are {len(C)} restrictions and {len(value)} values. Give one value, or one for each."
        )
    C, value = _independent(C, np.broadcast_to(value, len(C)))
    dual, d = solution.restrictions(C, value)
    if covariance.is_blind(dual).any():
        raise NotEstimable(
            "This hypothesis rests on a row of leverage one, or on what does not vary between clusters. "
            "Only cov='classical' can test it."
        )
    if solution.is_exact:
        matrices = covariance.matrices(dual)
        if any(column_space(matrix_of(V)).dim < len(C) for V in matrices):
            raise _singular()
        F = np.array([e @ solve_exactly(V, e[:, None])[:, 0] for V, e in zip(matrices, d.T, strict=True)])
    else:
        values, vectors = np.linalg.eigh(covariance.working(dual))
        if (values[:, 0] <= 1e-14 * values[:, -1]).any():
            raise _singular()
        t = (d / solution.scales).T
        F = ((t[:, None, :] @ vectors)[:, 0] ** 2 / values).sum(axis=1)
    return F / len(C), len(C)


def _independent(C: Array, value: Array) -> tuple[Array, Array]:
    """The same restrictions without those that follow from the others."""
    span = column_space(C)
    if span.dim == 0 or value not in span:
        raise BadInput("These restrictions are empty or contradict one another. Check C and value.")
    if span.dim == len(C):
        return C, value
    basis = span.space.vectors(span.independent).array()  # type: ignore[attr-defined]
    return basis @ C, basis @ value


def _singular() -> NotEstimable:
    return NotEstimable(
        "The covariance of these restrictions is singular: there are too few clusters, or the fit is "
        "perfect. Test fewer restrictions at once."
    )
