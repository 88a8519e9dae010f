"""Principal angles between subspaces, and the directions in which the angle is zero."""

from typing import Any

import numpy as np
import sympy as sp

from hilbert.algebra.solution import matrix_of, objects, solve_exactly
from hilbert.algebra.space import Space, Vectors
from hilbert.algebra.span import Span
from hilbert.algebra.subspace import Subspace
from hilbert.ground.arrays import Array, frozen, norms
from hilbert.ground.errors import NoClosedForm


def principal_angles(U: Subspace, V: Subspace) -> Any:
    if U.finite is None and (V.finite is not None or V.dim < U.dim):
        U, V = V, U
    space, span = U.space, U.space.alike(U.spanning(), [V])
    basis, count = span.independent, min(span.dim, V.dim)
    fit = V.fit(basis)
    images = space.solve(fit.images, space.vectors([]))
    if images.is_exact:
        squares = matrix_of(solve_exactly(objects(space.gram(basis)), images.gram))
        return sp.ImmutableMatrix(_exact_angles(squares)[:count])
    basis = span.orthonormal()
    fit = V.fit(basis)
    # A cosine cannot tell a small angle from zero, nor a sine a right angle from one near it.
    cosines, sines = _singular(space, fit.images)[0], _singular(space, fit.remainders)[0][::-1]
    return frozen(np.arctan2(sines, cosines)[:count])


def common_part(span: Span, V: Subspace) -> Span:
    """The vectors of a span that are in V."""
    space, span = span.space, span.space.alike(span, [V])
    basis = span.independent
    remainders = V.fit(basis).remainders
    if (solution := space.solve(remainders, space.vectors([]))).is_exact:
        return Span(space, space.combine(basis, solution.null))
    basis = span.orthonormal()
    sines, directions = _singular(space, V.fit(basis).remainders)
    allowed = norms(directions * space.negligible(basis))
    # Which combinations of two spans coincide does not depend on how well the inner product is known.
    inside = sines <= allowed if V.finite is not None else space.are_zero(sines, allowed)
    return Span(space, space.combine(basis, directions[inside].T))


def _singular(space: Space, vectors: Vectors) -> tuple[Array, Array]:
    """The singular values, descending, and the right singular vectors of a list of vectors."""
    k = len(vectors)
    factor = space.solve(vectors, space.vectors([])).factor.astype(float)
    _, values, directions = np.linalg.svd(np.concatenate([factor, np.zeros((k - len(factor), k))]))
    return values, directions


def _exact_angles(squares: sp.Matrix) -> list[sp.Expr]:
    """From a matrix whose eigenvalues are the squared cosines."""
    polynomial = squares.charpoly()
    roots = (
        polynomial.real_roots()
        if polynomial.domain in (sp.ZZ, sp.QQ)
        else sp.roots(polynomial, multiple=True)
    )
    if len(roots) < squares.rows:
        raise NoClosedForm("The principal angles have no closed form. Use a space that works in floats.")
    # A symbolic squared cosine lies between the others, which are mostly 0 and 1.
    roots.sort(key=lambda root: -float(sp.re(root.evalf())) if root.is_number else -0.5)
    return [sp.acos(sp.sqrt(sp.factor(root))) for root in roots]
