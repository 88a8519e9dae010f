"""Estimates of the covariance of ⟨Z, v⟩ from the rows, for one fit or a batch of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from hilbert.algebra.solution import Solution, tidied
from hilbert.ground.arrays import Array, norms, power_of_two
from hilbert.ground.blocks import Block, Sums
from hilbert.ground.errors import BadInput
from hilbert.spaces.rows import leverage, score_products

KINDS = ("classical", "HC0", "HC1", "HC2", "HC3")
_POWER = {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}  # of 1 − h, by which a squared residual is divided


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
    """

    solution: Solution
    meat: Array
    blind: Array | None = None

    def is_blind(self, dual: Array) -> Array:
        if self.blind is None:
            return np.zeros(dual.shape[:-1], bool)
        if self.solution.is_exact:
            return np.array([x != 0 for x in tidied((dual @ self.blind * dual).sum(axis=-1))], dtype=bool)
        unit = dual / power_of_two(norms(dual))[..., None]
        found: Array = (unit @ self.blind * unit).sum(axis=-1) > 1e-14
        return found

    def matrices(self, dual: Array) -> Array:
        """For each target, the covariance of the estimates with these duals."""
        scaled = self.solution.scales[:, None, None] * dual
        with np.errstate(over="ignore", invalid="ignore"):
            C: Array = scaled @ self.meat @ scaled.mT
        return C if self.solution.is_exact else (C + C.mT) / 2

    def errors(self, dual: Array) -> Array:
        """Their standard errors, with a column for each target. They need not have squares in float64."""
        if self.solution.is_exact:
            return np.frompyfunc(sp.sqrt, 1, 1)(tidied(self.matrices(dual).diagonal(0, 1, 2).T))  # type: ignore[no-any-return]
        scale = power_of_two(norms(dual))[..., None]
        unit = (dual / scale)[..., None, :, :]
        errors: Array = np.sqrt(np.abs(np.vecdot(unit @ self.meat, unit))).mT * scale * self.solution.scales
        return errors


def classical(solution: Solution, df: int) -> Covariance:
    squares = solution.residual_gram.diagonal(0, -2, -1)
    return Covariance(solution, squares[..., None, None] * solution.gram_Z * _ratio(solution, 1, df))


def clustered(solution: Solution, df: int, codes: Array) -> Covariance:
    family, count = solution.family, int(codes.max()) + 1
    (blocks,) = family.sum(
        lambda block, Z, u: ([Z * block.weighted(u)[:, None]],), solution.Z, solution.working_residual
    )
    sums = np.zeros((*blocks[0].shape[:2], count), blocks[0].dtype)
    for line in np.ndindex(sums.shape[:2]):
        np.add.at(sums[line], codes, np.concatenate([block[line] for block in blocks]))
    present = clusters_in(solution, codes)
    correction = _ratio(solution, present * (family.n - 1), (present - 1) * df)
    return Covariance(solution, sums @ sums.mT * correction / family.mass**2)


def clusters_in(solution: Solution, codes: Array) -> int:
    """How many clusters have a row of positive weight."""
    if solution.family.n < len(codes):
        codes = codes[np.concatenate(solution.family.sum(lambda block: ([block.weights != 0],))[0])]
    return int(np.count_nonzero(np.bincount(codes)))


def robust(solution: Solution, n: int, df: int, kind: str, absorbed: Array | None = None) -> Covariance:
    """HC0 to HC3. `absorbed` has the rows' leverages in the part of the subspace that has no terms."""
    family, power = solution.family, _POWER[kind]
    Z, u, mass = solution.Z, solution.working_residual, np.asarray(family.mass)
    separate = absorbed is None and not solution.is_exact and len(Z.shape) == 2
    near = 1e-5 if separate else 1e-10
    meat, blind, rows = family.sum(partial(_scores, power, solution.inverse_Z, mass, absorbed, near), Z, u)
    if rows and separate:
        extra, blind = _near_one(solution, power, near, *map(np.hstack, zip(*rows, strict=True)))
        meat = meat + extra
    if not solution.is_exact:
        meat = meat / mass[..., None, None, None] ** 2
    if kind == "HC1":
        meat = meat * _ratio(solution, n, df)
    return Covariance(solution, meat, blind if rows else None)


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
    """A block's share of the meat, leaving out the rows with a leverage near one, which it returns."""
    gap = 1 - leverage(block, Z, inverse, mass) - (0 if absorbed is None else absorbed[block.at])
    gap = tidied(gap) if Z.dtype == object else gap
    ones = gap == 0 if Z.dtype == object else gap < near
    u = block.weighted(u)
    if not ones.any():
        return score_products(Z, u, 1 / gap**power if power else None), 0, []
    meat = score_products(Z, u, ~ones / np.where(ones, 1, gap) ** power)
    if Z.dtype == object:
        return meat, Z[:, ones] @ Z[:, ones].T, [None]
    root = (
        np.sqrt((1 if block.weights is None else block.weights) / mass[..., None])[..., None, :]
        * ones[..., None, :]
    )
    rows = [((Z * root)[:, ones], (u / np.where(ones, root, 1))[:, ones])] if Z.ndim == 2 else [None]
    return meat, (Z * root) @ (Z * root).mT, rows


def _near_one(solution: Solution, power: int, near: float, Q: Array, u: Array) -> tuple[Array, Array]:
    """The meat and the blind directions of rows i where 1 − hᵢ and uᵢ have lost their digits.

    Both follow from the other rows without cancellation: hᵢ(1 − hᵢ) = Σ hᵢⱼ² and hᵢuᵢ = −Σ hᵢⱼuⱼ, over j ≠ i.
    """
    family = solution.family
    squares, products = family.sum(
        partial(_from_others, Q, family.mass, near), solution.Z, solution.working_residual
    )
    H = Q.T @ Q
    h, H = H.diagonal(), H - np.diag(H.diagonal())
    gap, u = (squares + (H**2).sum(axis=1)) / h, -(products + u @ H) / h
    ones = gap < 1e-21
    return score_products(Q[:, ~ones], u[:, ~ones], 1 / gap[~ones] ** power), Q[:, ones] @ Q[:, ones].T


def _from_others(Q: Array, mass: float, near: float, block: Block, Z: Array, u: Array) -> Sums:
    root = np.sqrt((1 if block.weights is None else block.weights) / mass) * (
        1 - leverage(block, Z, None, mass) >= near
    )
    H = Q.T @ (Z * root)
    return (H**2).sum(axis=1), (u * root * mass) @ H.T


def _ratio(solution: Solution, a: int, b: int) -> Any:
    return sp.Rational(a, b) if solution.is_exact else a / b
