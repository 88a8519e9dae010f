"""Two-stage least squares: the residual's projection on the instruments is made orthogonal to U."""

from __future__ import annotations

from typing import Any

from hilbert.algebra.projection import LinearProjection
from hilbert.algebra.solution import Solution
from hilbert.algebra.space import Form, Vectors
from hilbert.algebra.span import Span
from hilbert.algebra.subspace import Subspace
from hilbert.algebra.sums import Sum
from hilbert.ground.errors import BadInput, NotEstimable
from hilbert.ground.lazy import cached_property
from hilbert.ground.table import Line


def instrumented(U: Subspace, W: Subspace, targets: Vectors, form: Form) -> InstrumentedProjection:
    space = U.space
    space.require_same(W.space)
    span, others = (U.span, U.others) if isinstance(U, Sum) else (U.finite, [])
    if span is None or not all(other <= W for other in others):
        raise BadInput("With instruments, U must be a span, plus at most subspaces that are instruments too.")
    first = W.fit(span.terms)
    # Subtracting the residual, which is zero, returns a term that is its own instrument without rounding.
    second: Subspace = Span(space, space.subtract(span.terms, first.remainders))
    second = Sum([second, *others]) if others else second
    fit = second.fit(targets)
    assert isinstance(fit, LinearProjection)
    known = {"terms": span.terms, "solution": fit.solution, "assumed": first.conditions}
    return InstrumentedProjection(U, targets, form, **known, instruments=W, first=first, second=second)


class InstrumentedProjection(LinearProjection):
    """`first` projects the terms on the instruments, and `second` is the span of what that gives."""

    instruments: Subspace
    first: Any
    second: Subspace

    def _require_relevant(self) -> None:
        if not self.unique and self.second.dim < self.subspace.dim:
            raise NotEstimable(
                f"The instruments are too few or irrelevant: on them, {super()._dependent()}. "
                "Add an instrument for each term that is not one itself."
            )

    def _dependent(self) -> str:
        self._require_relevant()
        return super()._dependent()

    @cached_property
    def _ordinary(self) -> Any:
        """An ordinary projection on `second` with these coefficients and this residual, v − Σαⱼvⱼ."""
        self._require_relevant()
        unexplained = self.space.combine(self.first.remainders, self.solution.alpha)
        return self.second.fit(self.space.subtract(self.targets, unexplained))

    @cached_property
    def remainders(self) -> Vectors:
        remainders: Vectors = self._ordinary.remainders
        return remainders

    @cached_property
    def images(self) -> Vectors:
        return self.space.subtract(self.targets, self.remainders)

    @cached_property
    def shares(self) -> list[Vectors]:
        if not isinstance(self.subspace, Sum) or not self.subspace.others:
            return self.subspace.split(self.solution.alpha)
        return self.subspace.fit(self.images).shares

    @property
    def residuals(self) -> Solution:
        solution: Solution = self._ordinary.solution
        return solution

    def squared_distance(self, b: Any) -> Any:
        ordinary: Any = self.subspace.fit(self.targets, self.form)
        return ordinary.squared_distance(b)

    def _title(self) -> Line:
        return Line(super()._title(), ", with instruments ", self.instruments)
