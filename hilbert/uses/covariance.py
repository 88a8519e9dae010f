"""Estimates of the covariance of ⟨Z, v⟩ from the rows, for one fit or a batch of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from hilbert.algebra.solution import Solution, product, tidied
from hilbert.ground.arrays import Array, norms, power_of_two
from hilbert.ground.blocks import Block, Sums
from hilbert.ground.errors import BadInput, TooLarge
from hilbert.ground.scalars import root
from hilbert.spaces.rows import leverage, score_products, shares

KINDS = ("classical", "HC0", "HC1", "HC2", "HC3")
_POWER = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}  # of 1 − h, by which a squared residual is divided
_NEAR = 1e-5
_MOST_BITS = 50_000  # of the common denominator of exact HC2 or HC3 errors


def kind_of(cov: Any, clustered: bool = False) -> str:
    if clustered and cov not in (None, "CR1"):
        raise BadInput(f"With clusters the covariance is CR1, not {cov!r}. Leave out cov, or clusters.")
    if not clustered and cov is not None and not (isinstance(cov, str) and cov in KINDS):
        raise BadInput(f"cov must be one of {', '.join(KINDS)}, not {cov!r}. For CR1, pass clusters.")
    return "CR1" if clustered else cov or "HC3"


@dataclass(frozen=True)
class Covariance:
    """`meat` has a matrix for each target, in units of the solution's `scales`.

    `blind` spans the directions that rest on a row of leverage one, whose residual says nothing.
    `extreme` has the scores of rows with a leverage near one, which would swamp the rest of the meat.
    With clusters, an estimate is blind if its variance is below `floor`: no cluster has a score.
    """

    solution: Solution
    meat: Array
    blind: Array | None = None
    extreme: Array | None = None
    floor: Array | None = None

    def is_blind(self, dual: Array) -> Array:
        is_exact = self.solution.is_exact
        if self.blind is None and self.floor is None:
            return np.zeros(dual.shape[:-1], bool)
        unit = dual if is_exact else dual / power_of_two(norms(dual))[..., None]
        squares = (unit @ (self.meat if self.blind is None else self.blind) * unit).sum(axis=-1)
        if self.blind is None:
            return np.asarray((tidied(squares.T) == 0 if is_exact else self.floor >= squares.T).all(axis=1))
        return np.asarray(tidied(squares) != 0 if is_exact else squares > 1e-14, dtype=bool)

    def working(self, dual: Array) -> Array:
        """For each working target, the covariance of the estimates with these duals."""
        if self.solution.is_exact:
            return np.array([product(product(dual, meat), dual.T) for meat in self.meat])
        dual = dual[..., None, :, :]
        C: Array = dual @ self.meat @ dual.mT
        return C if self.extreme is None else C + (dual @ self.extreme) @ (dual @ self.extreme).mT

    def matrices(self, dual: Array) -> Array:
        if self.solution.is_exact:
            return self.working(dual)
        scale = power_of_two(norms(dual))[:, None]
        C, scale = self.working(dual / scale), self.solution.scales[:, None, None] * scale
        with np.errstate(over="ignore", invalid="ignore"):
            matrices: Array = (C + C.mT) / 2 * scale * scale.mT
        return matrices

    def errors(self, dual: Array) -> Array:
        """The standard errors, with a column for each target. They need not have squares in float64."""
        if self.solution.is_exact:
            roots: Array = np.frompyfunc(root, 1, 1)(tidied(self.working(dual).diagonal(0, 1, 2).T))
            return roots
        scale = power_of_two(norms(dual))[..., None]
        unit = (dual / scale)[..., None, :, :]
        squares = np.abs(np.vecdot(unit @ self.meat, unit))
        if self.extreme is not None:
            squares += ((unit @ self.extreme) ** 2).sum(axis=-1)
        errors: Array = np.sqrt(squares).mT * scale * self.solution.scales
        return errors


def classical(solution: Solution, df: int) -> Covariance:
    squares = solution.residual_gram.diagonal(0, -2, -1)
    return Covariance(solution, squares[..., None, None] * solution.gram_Z * _ratio(solution, 1, df))


def clustered(solution: Solution, df: int, codes: Array) -> Covariance:
    family, count = solution.family, int(codes.max()) + 1
    (blocks,) = family.sum(
        lambda block, Z, u: ([Z * shares(block, u, family.mass)[:, None]],),
        solution.Z,
        solution.working_residual,
    )
    sums = np.zeros((*blocks[0].shape[:2], count), blocks[0].dtype)
    for line in np.ndindex(sums.shape[:2]):
        np.add.at(sums[line], codes, np.concatenate([block[line] for block in blocks]))
    present = clusters_in(solution, codes)
    correction = _ratio(solution, present * (family.n - 1), (present - 1) * df)
    meat, squares = sums @ sums.mT * correction, solution.residual_gram.diagonal()
    floor = 0 * squares if solution.is_exact else 1e-15 * np.trace(meat, 0, 1, 2) + 1e-22 * squares / family.n
    return Covariance(solution, meat, floor=floor if all(squares != 0) else None)


def clusters_in(solution: Solution, codes: Array) -> int:
    """How many clusters have a row of positive weight."""
    if solution.family.n < len(codes):
        codes = codes[np.concatenate(solution.family.sum(lambda block: ([block.weights != 0],))[0])]
    return int(np.count_nonzero(np.bincount(codes)))


def robust(solution: Solution, n: int, df: int, kind: str, absorbed: Array | None = None) -> Covariance:
    """HC0 to HC3. `absorbed` has the rows' leverages in the part of the subspace that has no terms."""
    family, power, mass = solution.family, _POWER[kind], np.asarray(solution.family.mass)
    Z, u = solution.Z, solution.working_residual
    # Rows are taken for leverage one by a threshold, unless they can be given a closer look.
    closer = absorbed is None and not solution.is_exact and len(Z.shape) == 2
    scores = partial(_scores, power, solution.inverse_Z, mass, absorbed, _NEAR if closer else 1e-10)
    meat, aside = family.sum(scores, Z, u)
    factor = _ratio(solution, n, df) if kind == "HC1" else 1
    meat = meat * factor
    if not aside:
        return Covariance(solution, meat)
    Q, u = (np.concatenate(parts, axis=-1) for parts in zip(*aside, strict=True))
    if not closer:
        return Covariance(solution, meat, Q @ Q.mT)
    gap, u = _near_one(solution, Q, u)
    ones = gap < 1e-21
    extreme = Q[:, ~ones] * u[:, None, ~ones] * np.sqrt(factor / gap[~ones] ** power)
    return Covariance(solution, meat, Q[:, ones] @ Q[:, ones].T, extreme)


def _scores(
    power: int,
    inverse: Any,
    mass: Array,
    absorbed: Array | None,
    near: float,
    block: Block,
    Z: Array,
    u: Array,
) -> Sums:
    """A block's share of the meat, and Z and u at the rows that are set aside for a leverage near one."""
    h, is_exact = leverage(block, Z, inverse, mass), Z.dtype == object
    gap = 1 - (h if absorbed is None else h + absorbed[block.at])
    gap = tidied(gap) if is_exact else gap
    ones, aside = gap == 0 if is_exact else gap < near, []
    if ones.any():
        scale = (ones.astype(int) if is_exact else _root(block, mass) * ones)[..., None, :]
        rows = ones.reshape(-1, ones.shape[-1]).any(axis=0)
        aside = [(Z[..., rows] * scale[..., rows], u[..., rows] * scale[..., rows])]
        u, gap = np.where(ones[..., None, :], 0, u), np.where(ones, gap + 1, gap)
    if power and is_exact:
        return _exact_scores(Z, block.weighted(u), gap**power), aside
    if power:
        u /= (gap if power == 2 else np.sqrt(gap))[..., None, :]
    return score_products(Z, shares(block, u, mass)), aside


def _exact_scores(Z: Array, u: Array, divisors: Array) -> Array:
    """Σ ZZᵀu²/divisor. Each distinct leverage lengthens the denominators."""
    if sum(d.p.bit_length() if d.is_Rational else 400 for d in set(divisors)) > _MOST_BITS:
        raise TooLarge(
            f"Exact HC2 and HC3 errors are limited to fractions of {_MOST_BITS:,} bits, and these rows have "
            "too many different leverages. Pass cov='HC0', 'HC1' or 'classical', or use floats."
        )
    return np.array([product(Z * (each**2 / divisors), Z.T) for each in u])


def _root(block: Block, mass: Any) -> Array:
    """Rows times this are orthonormal in the plain sense."""
    weights = 1 if block.weights is None else block.weights
    return np.asarray(np.sqrt(weights / np.asarray(mass)[..., None]))


def _near_one(solution: Solution, Q: Array, u: Array) -> tuple[Array, Array]:
    """1 − hᵢ and uᵢ, for rows at which both have lost their digits.

    They follow from the other rows without cancellation: hᵢ(1 − hᵢ) = Σ hᵢⱼ² and hᵢuᵢ = −Σ hᵢⱼuⱼ over j ≠ i.
    """
    others = partial(_from_others, Q, solution.family.mass)
    squares, products = solution.family.sum(others, solution.Z, solution.working_residual)
    H = Q.T @ Q
    h, H = H.diagonal(), H - np.diag(H.diagonal())
    return (squares + (H**2).sum(axis=1)) / h, -(products + u @ H) / h


def _from_others(Q: Array, mass: float, block: Block, Z: Array, u: Array) -> Sums:
    scale = _root(block, mass) * (1 - leverage(block, Z, None, mass) >= _NEAR)
    H = Q.T @ (Z * scale)
    return (H**2).sum(axis=1), (u * scale) @ H.T


def _ratio(solution: Solution, a: int, b: int) -> Any:
    return sp.Rational(a, b) if solution.is_exact else a / b
