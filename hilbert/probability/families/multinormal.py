"""The joint normal distribution."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import sympy as sp
from sympy.polys.constructor import construct_domain

from hilbert.ground import special
from hilbert.ground.errors import BadInput
from hilbert.ground.printing import latex
from hilbert.ground.scalars import is_rounded
from hilbert.probability.distribution import Array, Distribution, Points, Printer, Range, parameter

_SEMIDEFINITE = "cov must be positive semidefinite"
_ROUNDING = 1e-14  # relative to a unit variance, for each coordinate


class MultivariateNormal(Distribution):
    """Jointly normal coordinates. The covariance matrix may be singular or symbolic."""

    def __init__(self, mean: Any, cov: Any) -> None:
        centre, matrix = np.array(mean, dtype=object), np.array(cov, dtype=object)
        k = len(matrix) if matrix.ndim == 2 else 0
        if not k or matrix.shape != (k, k) or centre.shape not in ((), (k,), (k, 1), (1, k)):
            raise BadInput(
                f"MultivariateNormal needs k means and a k×k covariance matrix, not the shapes "
                f"{centre.shape} and {matrix.shape}."
            )
        convert = cache(parameter)
        for i, j in zip(*np.nonzero(np.triu(matrix != matrix.T)), strict=True):
            pair = matrix[i, j], matrix[j, i], matrix[i, i], matrix[j, j]
            floats = all(isinstance(entry, float) for entry in pair)
            if floats and abs(pair[0] - pair[1]) <= 100 * _ROUNDING * abs(pair[2] * pair[3]) ** 0.5:
                matrix[j, i] = matrix[i, j]
        self.size = k
        self.parameters = tuple(map(convert, [*np.broadcast_to(centre.ravel(), k), *matrix.ravel()]))

    @property
    def mean(self) -> tuple[sp.Expr, ...]:
        return self.parameters[: self.size]

    @property
    def cov(self) -> tuple[tuple[sp.Expr, ...], ...]:
        k = self.size
        return tuple(self.parameters[k * (i + 1) : k * (i + 2)] for i in range(k))

    def factor(self, roughly: bool = False) -> tuple[list[list[sp.Expr]], list[sp.Expr]]:
        """Unit lower triangular L and diagonal d with cov = L·diag(d)·Lᵀ, exactly.

        So the block is mean + L·e, for independent eᵢ ~ Normal(0, √dᵢ). A singular cov has zeros in d.
        `roughly` allows a cov of rounded floats to be factored to within that rounding.
        """
        k = self.size
        if roughly and self._is_rounded():
            sd = (root := self.root({})).diagonal()
            unit = np.divide(root, sd, out=np.eye(k), where=sd > 0)
            return [list(map(sp.Rational, row)) for row in unit], [sp.Rational(s) ** 2 for s in sd]
        field, entries = construct_domain(self.parameters[k:], field=True)
        rest = [entries[k * i : k * i + i + 1] for i in range(k)]
        lower = [[sp.Integer(i == j) for j in range(k)] for i in range(k)]
        determined = self._determined()
        for j in (j for j in range(k) if rest[j][j] and j not in determined):
            for i in (i for i in range(j + 1, k) if rest[i][j]):
                ratio = rest[i][j] / rest[j][j]
                lower[i][j] = field.to_sympy(ratio)
                for m in range(j + 1, i + 1):
                    rest[i][m] -= ratio * rest[m][j]
        return lower, [sp.S.Zero if j in determined else field.to_sympy(rest[j][j]) for j in range(k)]

    def may_be_singular(self) -> bool:
        """Whether cov holds only numbers, and is singular to within their rounding."""
        return all(x.is_number for x in self.parameters[self.size :]) and _is_flat(self._matrix({}))

    def _is_rounded(self) -> bool:
        entries = self.parameters[self.size :]
        return all(x.is_Rational for x in entries) and any(is_rounded(x.p / x.q) for x in entries)

    def _determined(self) -> set[int]:
        """In a cov of rounded floats, the coordinates that the earlier ones fix to within that rounding."""
        if not (self.may_be_singular() and self._is_rounded()):
            return set()
        matrix, free = self._matrix({}), list[int]()
        for j in range(self.size):
            if not _is_flat(matrix[np.ix_([*free, j], [*free, j])]):
                free.append(j)
        return set(range(self.size)) - set(free)

    def ranges(self) -> list[Range]:
        cov, k = self.cov, self.size
        margins = [cov[i][i] for i in range(k)]
        if any(not entry.is_Number for entry in self.parameters[k:]):
            pairs = [(i, j) for i in range(k) for j in range(i) if cov[i][j] != 0]
            margins += [cov[i][i] * cov[j][j] - cov[i][j] ** 2 for i, j in pairs]
            margins += self.factor()[1][2:] if 2 < k <= 6 else []
        return [Range(margin, False, _SEMIDEFINITE) for margin in dict.fromkeys(margins)]

    def check(self, points: Points | None) -> None:
        cov, k = self.cov, self.size
        if any(cov[i][j] != cov[j][i] and sp.cancel(cov[i][j] - cov[j][i]) != 0 for i, j in _below(k)):
            raise BadInput("cov must be symmetric.")
        if points is None and any(not entry.is_Number for entry in self.parameters[k:]):
            return
        matrix = self._matrix(points or {})
        matrix = matrix[np.isfinite(matrix).all(axis=(-1, -2))]
        if np.any(_spectrum(matrix) < -k * _ROUNDING):
            raise BadInput(f"{_SEMIDEFINITE}, and this one has a negative eigenvalue.")

    def _matrix(self, points: Points) -> Array:
        entries = self.evaluated(self.parameters[self.size :], points)
        if all(isinstance(entry, float) for entry in entries):
            return np.reshape(entries, (self.size, self.size))
        stacked = np.stack(np.broadcast_arrays(*entries), axis=-1)
        return stacked.reshape(*stacked.shape[:-1], self.size, self.size)

    @np.errstate(all="ignore")
    def root(self, points: Points) -> Array:
        """Lower triangular R with RRᵀ = cov, in floats; leading axes if cov varies with the points."""
        matrix = self._matrix(points)
        root, determined = np.zeros_like(matrix), self._determined()
        for j in (j for j in range(self.size) if j not in determined):
            column = matrix[..., j:, j] - (root[..., j:, :j] @ root[..., j, :j, None])[..., 0]
            pivot = column[..., :1]
            singular = pivot <= 4e-16 * (j + 1) * matrix[..., j, j, None]
            root[..., j:, j] = np.where(singular, 0.0, column / np.sqrt(pivot))
        return root

    def _colour(self, z: Array, points: Points) -> list[Array]:
        root = self.root(points)
        x = np.tensordot(root, z, 1) if root.ndim == 2 else np.einsum("...ij,j...->i...", root, z)
        return [row + mean for row, mean in zip(x, self.evaluated(self.mean, points), strict=True)]

    def transform(self, u: Array, points: Points) -> list[Array]:
        return self._colour(special.ndtri(u), points)

    def generate(self, rng: np.random.Generator, shape: tuple[int, ...], points: Points) -> list[Array]:
        return self._colour(rng.standard_normal((self.size, *shape)), points)

    def show(self, write: Printer) -> str:
        if self.size > 8:
            return self._call(write, [rf"\text{{{self.size} dimensions}}" if write is latex else "…"])
        if write is latex:
            return self._call(write, [latex(sp.ImmutableMatrix(part)) for part in (self.mean, self.cov)])
        mean, *rows = (f"[{', '.join(map(write, row))}]" for row in (self.mean, *self.cov))
        return self._call(write, [mean, f"[{', '.join(rows)}]"])


def _spectrum(cov: Array) -> Array:
    """The eigenvalues of the correlation matrix."""
    sd = np.sqrt(abs(np.einsum("...ii->...i", cov)))
    sd = np.where(sd > 0, sd, 1e-100)
    return np.linalg.eigvalsh(cov / sd[..., None] / sd[..., None, :])


def _is_flat(cov: Array) -> bool:
    return bool(_spectrum(cov)[0] <= len(cov) * _ROUNDING / 10)


def _below(k: int) -> list[tuple[int, int]]:
    return [(i, j) for i in range(k) for j in range(i)]
