"""Projection on a sum of subspaces, from the projections on its parts alone.

Subtracting the parts' projections in turn is enough if the projectors commute: for orthogonal parts, and
those that are nested or conditionally independent. Otherwise the parts' projections of the residual join
a growing span (a Krylov space), which is complete after finitely many steps in finite or Gaussian
polynomial problems. In floats, polynomials of growing degree (a sieve) are tried first, as they need no
nested conditional means.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from hilbert.algebra.projection import Projection
from hilbert.algebra.space import Form, Space, Vectors
from hilbert.algebra.span import Span
from hilbert.algebra.subspace import Subspace, total
from hilbert.ground.arrays import Array
from hilbert.ground.errors import NoClosedForm, NotConverged, NotSquareIntegrable, Undecided
from hilbert.ground.timelimit import OutOfTime, within

_STEPS = 60
_DEGREES = 2, 4, 8, 12, 16, 20, 24
_SECONDS = 20.0
_REMEDY = "Replace a part by a span, such as span(*polynomials(X, 6))"


def alternate(U: Subspace, parts: Sequence[Subspace], targets: Vectors, form: Form) -> Projection:
    space, shares, remainders, assumed = U.space, [], targets, list[Any]()
    for part in parts:
        fit = part.fit(remainders)
        shares.append(fit.images)
        remainders, assumed = fit.remainders, [*assumed, *fit.conditions]
    missed = [part.fit(remainders).images for part in parts[:-1]]
    if all(_vanish(images, targets, U) for images in missed):
        return Projection(U, targets, form, remainders=remainders, shares=shares, assumed=assumed)
    if (direct := shortened(parts)) is not None:
        return Projection(U, targets, form, **direct.fit(targets).known("remainders", "shares"))
    if not getattr(space, "is_exact", False):
        with suppress(NotSquareIntegrable):  # polynomials, under heavy tails
            if (rest := _by_sieve(U, parts, remainders, missed, targets)) is not None:
                rest["shares"] = list(map(space.add, shares, rest["shares"]))
                return Projection(U, targets, form, **rest)
        return _krylov(U, parts, targets, form, [space.vectors([]) for _ in parts])
    # In symbols each step costs more than the last, so an iteration that may not end gets little time.
    try:
        closed = within(_SECONDS / 10, lambda: _closure(parts, targets))
        start = closed or [[] for _ in parts]
        return within(_SECONDS / (1 if closed else 20), lambda: _krylov(U, parts, targets, form, start))
    except (OutOfTime, NoClosedForm) as error:
        raise _no_closed_form(U) from error


def shortened(parts: Sequence[Subspace]) -> Subspace | None:
    """The same sum with spans for the parts that have few dimensions, if any has."""
    spans = [part.short for part in parts]
    return total([span or part for span, part in zip(spans, parts, strict=True)]) if any(spans) else None


def _by_sieve(
    U: Subspace, parts: Sequence[Subspace], vectors: Vectors, missed: list[Vectors], targets: Vectors
) -> dict[str, Any] | None:
    """The projection of the vectors, from ever larger spans. It is to be accurate next to the targets.

    The error is the last change, and what the spans still lack of the parts' own projections, `missed`.
    """
    space, start, best = U.space, time.monotonic(), dict[str, Any]()
    sizes, reached, before = _lengths(space, targets), np.inf, None
    noise = getattr(space, "sampling_error", 0.0)
    for degree in _DEGREES:
        sieves = [sieve for part in parts if (sieve := part.sieve(degree)) is not None]
        if len(sieves) < len(parts) or (best and time.monotonic() - start > _SECONDS / 4):
            break
        spans: list[Span] = []
        for sieve in sieves:
            spans.append(Span(space, [f for f in sieve if all(f not in span.terms for span in spans)]))
        fit = total(spans).fit(vectors)
        if before is not None:
            lacking = sum(space.solve(*pair).distance for pair in zip(sieves, missed, strict=False))
            error = _lengths(space, space.subtract(fit.images, before)) + lacking / _least_sine(spans)
            relative = np.max(error / np.where(sizes > 0, sizes, 1))
            if relative < reached:
                reached = relative
                best = {"remainders": fit.remainders, "shares": fit.shares, "unconverged": error}
            if reached <= space.tolerance or reached < min(relative, noise):
                break
        before = fit.images
    if best and reached > max(space.tolerance, noise):
        raise NotConverged(
            f"The iteration for {U!r} reached a relative error of {reached:.1e} only. {_REMEDY}, or "
            f"accept such an error with Quadrature(P, tol={reached / 50:.0e})."
        )
    return best or None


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
        fit = total(spans).fit(targets)
        images = [part.fit(fit.remainders).images for part in parts]
        if all(_vanish(image, targets, U, unsure=not fit.residuals.is_exact) for image in images):
            known = fit.known("remainders") | {"shares": fit.subspace.apportion(fit.shares)}
            if not fit.residuals.is_exact:
                known["unconverged"] = sum(_lengths(space, image) for image in images) / _least_sine(spans)
            return Projection(U, targets, form, **known)
        if time.monotonic() - start > _SECONDS or (fit.residuals.is_exact and sum(map(len, trial)) > 24):
            break
    if fit is not None and fit.residuals.is_exact:
        raise _no_closed_form(U)
    raise NotConverged(
        f"The iteration for {U!r} did not settle: its parts are too nearly dependent. {_REMEDY}."
    )


def _lengths(space: Space, vectors: Vectors) -> Array:
    return space.solve(space.vectors([]), vectors).distance


def _least_sine(spans: Sequence[Span]) -> float:
    """By about this factor, the parts see less of an error than there is."""
    space = spans[0].space
    bases = space.join([span.orthonormal() for span in spans])
    values = np.linalg.svd(space.solve(bases, space.vectors([])).factor, compute_uv=False)
    return float(values[values > 1e-6].min(initial=1.0))


def _vanish(vectors: Vectors, references: Vectors, U: Subspace, unsure: bool = False) -> bool:
    try:
        return U.space.vanish(vectors, references)
    except Undecided:
        return unsure
