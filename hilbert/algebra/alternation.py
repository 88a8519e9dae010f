"""Projection on a sum of subspaces, from the projections on its parts alone.

An answer is accepted only when its residual is seen to be orthogonal to every part. Subtracting the
parts' projections in turn gets there at once if the projectors commute: for parts that are orthogonal,
nested or conditionally independent. Otherwise the parts' projections of the residual join a growing span
(a Krylov space), which is complete after finitely many steps in finite or Gaussian polynomial problems.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from hilbert.algebra.projection import Projection
from hilbert.algebra.space import Form, Vectors
from hilbert.algebra.span import Span
from hilbert.algebra.subspace import Subspace
from hilbert.ground.errors import HilbertError, NoClosedForm, NotConverged, Undecided
from hilbert.ground.timelimit import OutOfTime, within

_SHORT = 200  # dimensions, up to which a subspace is simply replaced by a basis
_STEPS = 60
_SECONDS = 20.0
_REMEDY = "Replace a part by a span, such as span(*polynomials(X, 6))"


def short_span(U: Subspace) -> Span | None:
    try:
        return U.finite or (U.spanning() if U.dim <= _SHORT else None)
    except HilbertError:
        return None


def alternate(U: Subspace, parts: Sequence[Subspace], targets: Vectors, form: Form) -> Projection:
    shares, remainders, assumed = [], targets, list[Any]()
    for part in parts:
        fit = part.fit(remainders)
        shares.append(fit.images)
        remainders, assumed = fit.remainders, [*assumed, *fit.conditions]
    if all(_vanish(part.fit(remainders).images, targets, U) for part in parts[:-1]):
        return Projection(U, targets, form, remainders=remainders, shares=shares, assumed=assumed)
    spans = [short_span(part) for part in parts]
    if any(spans):
        fit = _sum([span or part for span, part in zip(spans, parts, strict=True)]).fit(targets)
        return Projection(U, targets, form, **fit.known("remainders", "shares"))
    if not getattr(U.space, "is_exact", False):
        return _krylov(U, parts, targets, form, [U.space.vectors([]) for _ in parts])
    # In symbols each step costs more than the last, so an iteration that may not end gets little time.
    try:
        closed = within(_SECONDS / 10, lambda: _closure(parts, targets))
        start = closed or [[] for _ in parts]
        return within(_SECONDS / (1 if closed else 20), lambda: _krylov(U, parts, targets, form, start))
    except OutOfTime:
        raise _no_closed_form(U) from None


def _closure(parts: Sequence[Subspace], targets: Vectors) -> list[Vectors] | None:
    """For each part, pieces whose span holds its projections of the targets and of all the pieces."""
    found: list[Vectors] = [[] for _ in parts]
    new = list(targets)
    for _ in range(4):
        before, new = new, []
        for j, part in enumerate(parts):
            pieces = part.space.join([part.pieces(v) for v in part.fit(before).images])
            added = [v for v in part.space.distinct(pieces) if v not in found[j]]
            found[j], new = [*found[j], *added], new + added
        if not new:
            return found
    return None


def _no_closed_form(U: Subspace) -> NoClosedForm:
    return NoClosedForm(
        f"No closed form was found for the projection on {U!r}. {_REMEDY}, or use Quadrature."
    )


def _krylov(
    U: Subspace, parts: Sequence[Subspace], targets: Vectors, form: Form, trial: list[Vectors]
) -> Projection:
    space, start = U.space, time.monotonic()
    fit: Projection | None = None
    images = [part.fit(targets).images for part in parts]
    for _ in range(_STEPS):
        for j, part in enumerate(parts):
            trial[j] = space.distinct(space.join([trial[j], *map(part.pieces, images[j])]))
        spans = [Span(space, vectors) for vectors in trial]
        fit = _sum(spans).fit(targets)
        images = [part.fit(fit.remainders).images for part in parts]
        if all(_vanish(image, targets, U) for image in images):
            known = fit.known("remainders") | {"shares": fit.subspace.apportion(fit.shares)}
            return Projection(U, targets, form, **known | {"unconverged": _error(spans, images)})
        if time.monotonic() - start > _SECONDS or (fit.residuals.is_exact and sum(map(len, trial)) > 24):
            break
    if fit is not None and fit.residuals.is_exact:
        raise _no_closed_form(U)
    raise NotConverged(
        f"The iteration for {U!r} did not settle: its parts are too nearly dependent. {_REMEDY}."
    )


def _error(spans: Sequence[Span], images: Sequence[Vectors]) -> Any:
    """What the parts still see of the residual, over the sine of the least angle between them."""
    space = spans[0].space
    left = [space.solve(space.vectors([]), image) for image in images]
    if left[0].is_exact:
        return 0.0
    bases = space.join([span.orthonormal() for span in spans])
    values = np.linalg.svd(space.solve(bases, space.vectors([])).factor, compute_uv=False)
    return sum(solution.distance for solution in left) / values[values > 1e-6].min(initial=1.0)


def _sum(parts: Sequence[Subspace]) -> Subspace:
    return sum(parts[1:], parts[0])


def _vanish(vectors: Vectors, references: Vectors, U: Subspace) -> bool:
    try:
        return U.space.vanish(vectors, references)
    except Undecided:
        return False
