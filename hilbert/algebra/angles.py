"""Principal angles between subspaces, and the directions in which the angle is zero."""

import random
from typing import Any

import numpy as np
import sympy as sp

from hilbert.algebra.solution import matrix_of, objects, solve_exactly
from hilbert.algebra.space import Space, Vectors
from hilbert.algebra.span import Span
from hilbert.algebra.subspace import Subspace
from hilbert.ground.arrays import Array, frozen, norms
from hilbert.ground.errors import NoClosedForm, Undecided


def principal_angles(U: Subspace, V: Subspace) -> Any:
    if U.finite is None and (V.finite is not None or V.dim < U.dim):
        U, V = V, U
    space, span = U.space, U.space.alike(U.spanning(), [V])
    basis, count = span.independent, min(span.dim, V.dim)
    fit = V.fit(basis)
    images = space.solve(fit.images, space.vectors([]))
    if images.is_exact:
        squares = matrix_of(solve_exactly(objects(space.gram(basis)), images.gram))
        return sp.ImmutableMatrix(_exact_angles(space, squares)[:count])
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


def _exact_angles(space: Space, squares: sp.Matrix) -> list[sp.Expr]:
    """From a matrix whose eigenvalues are the squared cosines."""
    polynomial = squares.charpoly()
    roots = (
        polynomial.real_roots()
        if polynomial.domain in (sp.ZZ, sp.QQ)
        else sp.roots(polynomial, multiple=True)
    )
    if len(roots) < squares.rows:
        raise NoClosedForm("The principal angles have no closed form. Use a space that works in floats.")
    cosines = [space.root(sp.factor(root)) if root.free_symbols else sp.sqrt(root) for root in roots]
    return [sp.acos(cosine) for cosine in _descending(cosines)]


def _descending(cosines: list[sp.Expr]) -> list[sp.Expr]:
    """Formulas go by their order where they are cosines, which must be the same at all the points tried."""
    if len({c for c in cosines if c not in (0, 1)}) <= 1:
        return sorted(cosines, key=lambda c: (c != 1, c == 0))
    orders, rng, symbols = set(), random.Random(0), list(sp.ordered(sp.Tuple(*cosines).free_symbols))
    for _ in range(40 if symbols else 1):
        point = {x: rng.uniform(0, 1) * rng.choice((1, 1, 3, -1)) for x in symbols}
        values = [sp.N(c.xreplace(point), 30, chop=True) for c in cosines]
        if all(value.is_comparable and 0 <= value <= 1 for value in values):
            orders.add(tuple(sorted(range(len(values)), key=values.__getitem__, reverse=True)))
    if len(orders) != 1:
        raise Undecided("The order of the principal angles depends on the parameters. Give them values.")
    return [cosines[i] for i in orders.pop()]
