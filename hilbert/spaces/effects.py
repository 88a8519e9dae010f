"""Fixed effects: the sum of the functions of several factors, on data.

The factor with the most levels is removed by group means. What is left of the others has a small
Gram matrix S, made from the counts of each pair of levels; only if S is large is it solved by iteration.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from hilbert.algebra.projection import Projection
from hilbert.algebra.space import Form, Vectors
from hilbert.algebra.subspace import Subspace
from hilbert.ground.arrays import Array, power_of_two, require_room
from hilbert.ground.blocks import in_parallel
from hilbert.ground.errors import NotConverged, TooLarge
from hilbert.ground.lazy import cached_property
from hilbert.probability.levels import Groups

_DIRECT = 4000  # levels beside the largest factor's


def group_means(groups: Groups, weights: Array | None, x: Array) -> Array:
    """The second round removes the rounding of the first, which grows with the size of a group."""
    totals = _sums(groups, weights, None)
    means = _sums(groups, weights, x) / totals
    corrected: Array = means + _sums(groups, weights, x - means[groups.codes]) / totals
    return corrected


def _sums(groups: Groups, weights: Array | None, x: Array | None) -> Array:
    values = x if weights is None else weights if x is None else x * weights
    return np.bincount(groups.codes, values, groups.count).astype(float, copy=False)


def _table(a: Groups, b: Groups, weights: Array | None) -> Any:
    """The weight of the rows at each pair of levels: dense if that is no larger than the data."""
    if a.count * b.count <= 2 * len(a.codes):
        return np.bincount(a.codes * b.count + b.codes, weights, a.count * b.count).reshape(a.count, -1) * 1.0
    from scipy.sparse import csr_array

    values = np.ones(len(a.codes)) if weights is None else weights
    return csr_array((values, (a.codes, b.codes)), shape=(a.count, b.count))


def components(a: Groups, b: Groups) -> Array:
    """For the levels of a and then of b, the connected set that each belongs to."""
    from scipy.sparse import coo_array, csgraph

    edges = coo_array(
        (np.ones(len(a.codes), bool), (a.codes, a.count + b.codes)), shape=(a.count + b.count,) * 2
    )
    labels: Array = csgraph.connected_components(edges, directed=False)[1]
    return labels


class Effects(Subspace):
    space: Any

    def __init__(self, space: Any, factors: Sequence[Any]) -> None:
        self.space, self.parts, weights = space, factors, space.sample.local.weights
        self.weights = None if weights is None else weights / weights.max()
        self.groups: list[Groups] = [factor.groups for factor in factors]
        self.first = max(range(len(factors)), key=lambda i: self.groups[i].count)
        self.largest, self.others = (
            self.groups[self.first],
            self.groups[: self.first] + self.groups[self.first + 1 :],
        )
        self.starts = np.cumsum([0, *(groups.count for groups in self.others)])
        self.totals = _sums(self.largest, self.weights, None)

    @cached_property
    def _tables(self) -> tuple[Any, Any]:
        """The tables of the largest factor with the others, and of the others among themselves."""
        C = [_table(self.largest, b, self.weights) for b in self.others]
        G = [[_table(a, b, self.weights) for b in self.others] for a in self.others]
        if all(isinstance(table, np.ndarray) for row in [C, *G] for table in row):
            return np.hstack(C), np.block(G)
        from scipy.sparse import block_array, csr_array

        C_, G_ = (block_array([list(map(csr_array, row)) for row in rows], format="csr") for rows in ([C], G))
        return C_, G_

    @cached_property
    def _factor(self) -> tuple[Array, Array]:
        """Independent levels of the others, and an inverse root T of S on them: S⁻ = TTᵀ."""
        from scipy.linalg import lapack

        if self.starts[-1] > _DIRECT:
            raise TooLarge(
                f"Beside the largest factor there are {self.starts[-1]:,} levels; leverages, and the rank "
                f"of three factors or more, are limited to {_DIRECT:,}. With two factors use clusters or "
                "cov='HC1'; with more, merge levels."
            )
        C, G = self._tables
        S, scale = G - C.T @ (C * (1 / self.totals)[:, None]), np.sqrt(G.diagonal())
        S = (S if isinstance(S, np.ndarray) else S.toarray()) / scale / scale[:, None]
        if S.diagonal().max() <= 1e-12:  # nested in the largest factor
            return np.zeros(0, int), np.zeros((0, 0))
        R, order, rank, _ = lapack.dpstrf(S, tol=1e-12)
        kept = order[:rank] - 1
        return kept, np.triu(lapack.dtrtri(R[:rank, :rank])[0]) / scale[kept, None]

    def _solve_others(self, b: Array, size: float) -> Array:
        if self.starts[-1] <= _DIRECT:
            (kept, T), effects = self._factor, np.zeros(len(b))
            effects[kept] = T @ (b[kept] @ T)
            return effects
        from scipy.sparse.linalg import LinearOperator, cg

        C, G = self._tables
        scale, Ct = np.sqrt(G.diagonal()), C.T
        S = LinearOperator(
            G.shape, lambda x: (G @ (x / scale) - Ct @ (C @ (x / scale) / self.totals)) / scale
        )
        solution, failed = cg(S, b / scale, rtol=1e-9, atol=1e-14 * size, maxiter=20_000)
        if failed:
            raise NotConverged(
                "The factors share too few rows for their effects to be separated. Merge some levels."
            )
        result: Array = solution / scale
        return result

    def _step(self, x: Array, size: float) -> list[Array]:
        """Each factor's effects in the projection of x, largest factor first."""
        means = _sums(self.largest, self.weights, x) / self.totals
        C = self._tables[0]
        b = np.concatenate([_sums(groups, self.weights, x) for groups in self.others]) - C.T @ means
        effects = self._solve_others(b, size)
        return [means - C @ effects / self.totals, *np.split(effects, self.starts[1:-1])]

    def _effects(self, x: Array) -> tuple[list[Array], float]:
        """Project, then project the residual, until that changes nothing. Also the last change."""
        mean = x[:: len(x) // 64 + 1].mean()
        x, factors = x - mean, [self.largest, *self.others]
        with np.errstate(over="ignore"):
            size = float(np.sqrt(x @ x if self.weights is None else (x * self.weights) @ x))
        if not 1e-100 < size < 1e100 and (scale := float(power_of_two(np.abs(x).max()))) != 1:
            effects, change = self._effects(x / scale)
            return [e * scale + mean * (j == self.first) for j, e in enumerate(effects)], change * scale
        effects = [np.zeros(groups.count) for groups in factors]
        for _ in range(8):
            step = self._step(x, size)
            effects = list(map(np.add, effects, step))
            change = sum(float(np.abs(part).max()) for part in step)
            if change <= 1e-10 * size / np.sqrt(self.totals.sum()):
                effects.insert(self.first, effects.pop(0) + mean)
                return effects, change * 1e-3
            for groups, part in zip(factors, step, strict=True):
                x -= part[groups.codes]
        raise NotConverged("The effects of these factors did not settle. Check for extreme weights.")

    def fit(self, targets: Vectors, form: Form = "list") -> Projection:
        self._tables, self.starts[-1] <= _DIRECT and self._factor
        apart = self.space.apart(targets)
        found = in_parallel(self._effects, list(self.space.lines(apart.pieces)))
        shares = [
            apart.together([groups.variable(effects[j], "effect") for effects, _ in found])
            for j, groups in enumerate(self.groups)
        ]
        images = [sum(parts) for parts in zip(*shares, strict=True)]
        unconverged = np.array([change for _, change in found]) @ np.abs(apart.C.astype(float))
        return Projection(self, targets, form, images=images, shares=shares, unconverged=unconverged)

    @cached_property
    def dim(self) -> int:
        if len(self.others) == 1 and self.starts[-1] > _DIRECT:
            labels = components(*self.groups)
            return len(labels) - int(labels.max()) - 1
        return self.largest.count + len(self._factor[0])

    def leverages(self) -> Array:
        codes, own = self.largest.codes, 1 / self.totals
        if not self.others or not len(self._factor[0]):
            h = own[codes]
        else:
            # Row i adds dᵀS⁻d, where d is its indicators less their means in its group.
            (kept, T), levels = self._factor, int(self.starts[-1])
            require_room(self.largest.count, levels, "Use clusters or cov='HC1', which need no leverages.")
            inverse = np.zeros((levels, levels))
            inverse[np.ix_(kept, kept)] = T @ T.T
            means = self._tables[0] * own[:, None]
            B = means @ inverse
            own += (means * B).sum(axis=1)
            B *= -2
            B += inverse.diagonal()
            places = [groups.codes + start for groups, start in zip(self.others, self.starts, strict=False)]
            h = own[codes] + sum(B.take(codes * levels + a) for a in places)
            for a, b in itertools.combinations(places, 2):
                h += 2 * inverse.take(a * levels + b)
        leverages: Array = h if self.weights is None else h * self.weights
        return leverages

    def spanning(self) -> Any:
        return self.space.span([term for part in self.parts for term in part.spanning().terms])

    def _name(self, typeset: bool) -> str:
        return " + ".join(part._name(typeset) for part in self.parts)
