"""Mα = ν in floats, to the accuracy of QR and beyond, from Gram matrices alone.

The first k vectors of the family are the terms and the others are the targets. There are three
stages, and the first whose error estimate meets the target gives the answer:

1. scale M to unit diagonal and solve;
2. correct α by the inner products of the residual;
3. change basis until the terms are orthonormal, which reveals the rank, and correct α there.

Terms that plainly repeat the others, as in a dummy trap, are set aside so that 1 and 2 can serve.
"""

from __future__ import annotations

from typing import NamedTuple, TypeVar, cast

import numpy as np

from hilbert.algebra.family import Combinations, Combined, Family
from hilbert.ground.arrays import EPS, Array, everywhere
from hilbert.ground.errors import NotConverged
from hilbert.ground.wide import PRECISION, Wide, rounded

_TARGET = 5e-13  # relative to the largest scaled coefficient; to each, where a pass costs next to nothing
# Multiples of one residual round differently, and so reveal the rounding error of a correction.
_MULTIPLES = np.array([1.0, np.pi / 3, np.e / 3, np.sqrt(1.5)])
C = TypeVar("C", bound=Combinations)


class Solved(NamedTuple):
    family: Family
    beta: Combinations  # a solution, k×p
    error: Array  # of J·β, with terms and targets scaled to length one
    Z: Combinations | None = None  # an orthonormal basis, k×r, if one was needed
    N: Array | None = None  # the combinations that vanish, k×(k−r), each as long as the noise allows


def unit(family: Family) -> Array:
    """The lengths to divide by."""
    lengths = family.lengths
    return lengths if everywhere(lengths) else np.where(lengths > 0, lengths, 1.0)


@np.errstate(all="ignore")
def solve(family: Family, k: int, J: Array | None = None) -> Solved:
    """J turns scaled coefficients into those that the caller wants accurate, if they are others."""
    basis_only = family.is_small and k == family.lengths.shape[-1]
    solved = None
    if k and not family.is_precise and not basis_only:
        solved = _direct(family, k, J) or _without_repeats(family, k, J)
    return solved or reorthogonalised(family.precise() if k else family, k, J)


def _direct(family: Family, k: int, J: Array | None) -> Solved | None:
    if 0 < family.n < k:
        return None
    s = unit(family)
    terms, targets = s[..., :k, None], s[..., None, k:]
    A = family.matrix[..., :k, :] / (terms * s[..., None, :])
    try:
        inverse = np.linalg.inv(A[..., :k])
    except np.linalg.LinAlgError:
        return None
    reach = _lengths(inverse)
    noise = family.noise if isinstance(family.noise, float) else family.noise[..., :k].max()
    # The error of an entry of A. It grows with the rows that BLAS adds in one run, if their values repeat.
    rounding = EPS * min(max(family.n / 8, 8), 32)
    if not everywhere(reach < 1e-2 / (k * (rounding + noise**2))):
        return None
    R = inverse if J is None else J @ inverse
    reach = rounding * (reach if J is None else _lengths(R))
    a, scale = inverse @ A[..., k:], targets / terms
    error = reach * np.sqrt(1 + np.vecdot(a.mT, a.mT)[..., None, :])
    if _meets_target(error, a if J is None else J @ a, family.is_small):
        return Solved(family, a * scale, error)
    if family.is_small:
        return None
    g = _residual_products(family, None, a * scale)[..., :k, :] / (terms * targets)
    step = inverse @ g.mean(axis=0)
    a = a + step
    size = np.abs(a) if J is None else np.abs(J) @ np.abs(a)
    error = _scatter(R @ g) + reach * _lengths(step.mT).mT + 2 * EPS * size
    return Solved(family, a * scale, error) if _meets_target(error, a if J is None else J @ a) else None


def _without_repeats(family: Family, k: int, J: Array | None) -> Solved | None:
    """Solve with some well separated terms, if the others are in their span to within the noise."""
    if family.is_small or family.matrix.ndim > 2:
        return None
    from scipy.linalg import lapack, solve_triangular

    s, identity = unit(family), np.eye(len(family.matrix))
    A = family.matrix[:k, :k] / s[:k] / s[:k, None]
    R, order, rank, _ = lapack.dpstrf(A, tol=1e-11)
    kept, others = np.sort(order[:rank] - 1), order[rank:] - 1
    if rank in (0, k) or R[rank - 1, rank - 1] < 1e-4:  # no clear gap, so the passes would be wasted
        return None
    chosen = Combined(family, Wide(identity[:, [*kept, *range(k, len(s))]]))
    if (solved := _direct(chosen, rank, None if J is None else J[:, kept])) is None:
        return None
    Z = identity[:k, kept] @ cholesky_basis(chosen, rank)
    # What is left of each other term, projected off the span twice.
    N = identity[:k, others] - Z @ (Z.T @ family.matrix[:k, others])
    N -= Z @ (Z.T @ family.gram(None, N)[:k])
    N /= s[others]
    DN = (family.noise * s)[:k, None] * N
    allowed = DN.T @ DN
    if rank != family.n and lapack.dpotrf(allowed - 2 * family.gram(N))[1]:  # is not positive definite
        return None
    N = solve_triangular(np.linalg.cholesky(allowed), N.T, lower=True).T
    error = identity[:k, kept] @ solved.error if J is None else solved.error
    return Solved(family, identity[:k, kept] @ solved.beta, error, Z, N)


def cholesky_basis(family: Family, k: int) -> Array:
    """An orthonormal basis for terms that are well separated."""
    s = unit(family)[..., :k, None]
    Z: Array = _whitening(family.matrix[..., :k, :k] / (s * s.mT)) / s
    # One Cholesky factor loses twice the digits of its condition number.
    return Z @ _whitening(family.gram(Z)) if np.abs(Z * s).max() > 30 else Z


def _whitening(G: Array) -> Array:
    """An upper triangular W with WᵀGW = I."""
    return np.linalg.inv(np.linalg.cholesky(G).mT)


def _meets_target(error: Array, a: Array, each: bool = False) -> bool:
    """Coefficients that are nearly zero are judged against the target, whose length is one."""
    size = np.abs(a)
    if each:
        return everywhere(error <= 2 * _TARGET * np.maximum(size, 1 / 240))
    return everywhere(error <= _TARGET * size.max(axis=-2, keepdims=True, initial=1 / 30))


def reorthogonalised(family: Family, k: int, J: Array | None) -> Solved:
    s = unit(family)[..., None]
    Z, N = _basis(family, k)
    Zs = rounded(Z) * s[..., :k, :]
    JZ = Zs if J is None else J @ Zs
    beta = Wide(np.zeros((*s.shape[:-2], k, s.shape[-2] - k)))
    for _ in range(4):
        g = _residual_products(family, Z, beta)
        beta = beta + Z @ g.mean(axis=0)
        g = g / s[..., k:, :].mT
        # Z is orthonormal to about 13 digits, so each correction leaves that share of itself.
        left = 1e-13 * _lengths(JZ) * _lengths(g[0].mT).mT
        if not (left > 1e-20).any():
            break
    a = beta.rounded * s[..., :k, :] / s[..., k:, :].mT
    floor = (4 * PRECISION if family.is_precise else EPS) * (1 + _lengths(a.mT).mT)
    reach = _lengths(JZ @ Zs.mT if family.is_precise else JZ)
    return Solved(family, beta, left + _scatter(JZ @ g) + floor * reach, Z, N)


def _residual_products(family: Family, Z: Combinations | None, beta: Combinations) -> Array:
    """⟨Z, v − Σβⱼvⱼ⟩, computed several times over with different roundings, along a new first axis."""
    u = residual(beta)
    if family.is_precise:
        return family.gram(Z, u)[None]
    products = family.gram(Z, np.concatenate([rounded(u) * theta for theta in _MULTIPLES], axis=-1))
    return np.stack(list(map(np.divide, np.split(products, len(_MULTIPLES), -1), _MULTIPLES)))


def _scatter(samples: Array) -> Array | float:
    """A bound on the error of the mean of a few samples."""
    return 12 * samples.std(axis=0, ddof=1) if len(samples) > 1 else 0.0


def residual(beta: C) -> C:
    """The residuals v − Σβⱼvⱼ as combinations of the terms and the targets."""
    k, p = beta.shape[-2:]
    words = beta.words if isinstance(beta, Wide) else (beta,)
    u = np.zeros((len(words), *beta.shape[:-2], k + p, p))
    u[..., :k, :], u[0, ..., k:, :] = np.negative(words), np.identity(p)
    return cast(C, Wide(*u) if isinstance(beta, Wide) else u[0])


def _basis(family: Family, k: int) -> tuple[Wide, Array]:
    """An orthonormal basis of the span, and the combinations that are no longer than their noise."""
    noise = np.broadcast_to(family.noise, family.lengths.shape)[..., :k]
    # An inner product that is itself noisy cannot resolve as much, which shows as a failure to settle.
    for coarser in (1.0,) if family.is_precise else (1.0, 1e3, 1e6):
        if (found := _orthonormalise(family, k, coarser * noise)) is None:
            continue
        Z, N = found
        if family.is_precise or np.allclose(
            family.gram(Z * (np.pi / 3)) * 9 / np.pi**2, np.eye(Z.shape[-1]), atol=1e-2
        ):
            return Z, N
    raise NotConverged(
        "The terms could not be made orthonormal: their inner products are too inexact, or indefinite. "
        "Use fewer or better separated terms; for your own inner product, try check_axioms."
    )


def _orthonormalise(family: Family, k: int, noise: Array) -> tuple[Wide, Array] | None:
    """Whiten M + D², where D is the noise; then each direction belongs to M or to D."""
    s = unit(family)[..., :k, None]
    T = Wide(np.eye(k) / s)
    G = family.matrix[..., :k, :k] / (s * s.mT)
    for _ in range(8):
        D = noise[..., None] * s * T.rounded
        values, vectors = np.linalg.eigh(G + D.mT @ D)
        top = values.max(axis=-1, keepdims=True, initial=1e-300)
        W = vectors / np.sqrt(np.maximum(np.abs(values), 1e-15 * top))[..., None, :]
        if (values > 1e-2 * top).all():
            share, vectors = np.linalg.eigh(W.mT @ G @ W)
            keep = share > 0.5
            W = W @ vectors
            Z = T @ (W * (keep / np.sqrt(np.maximum(share, 0.5)))[..., None, :])
            N = T.rounded @ (W * ~keep[..., None, :])
            # In a batch the ranks may differ, so unused columns stay, as zeros.
            return (Z[:, keep], N[:, ~keep]) if keep.ndim == 1 else (Z, N)
        T = T @ W
        G = family.gram(T)
    return None


def _lengths(a: Array) -> Array:
    """The lengths of the rows, as a column."""
    lengths: Array = np.sqrt(np.vecdot(a, a))[..., None]
    return lengths
