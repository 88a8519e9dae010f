"""The bookkeeping of nested rules: many outer points at once, and the panels accepted for them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from hilbert.ground.arrays import Array
from hilbert.probability.quadrature.nodes import Points
from hilbert.probability.quadrature.panels import Nodes


class Owners(NamedTuple):
    """Outer points, for each of which the inner axes are integrated."""

    points: Points
    mass: Array  # the product of the outer weights
    share: Array  # of the tolerance
    root: Array  # which of the separate integrals it is part of
    counted: Array

    def take(self, index: Array) -> Owners:
        return Owners(
            {key: column[index] for key, column in self.points.items()}, *(a[index] for a in self[1:])
        )


class Leaves(NamedTuple):
    """Accepted panels of the innermost level. Together they are the frozen rule."""

    points: Points
    panels: Array
    mass: Array
    gain: Array  # of the panel's own null rule
    null: Array  # the outer levels' null rules, relative to the weights
    owner: Array

    def take(self, index: Array | slice) -> Leaves:
        points = {key: column[index] for key, column in self.points.items()}
        return Leaves(points, *(a[..., index] for a in self[1:]))


def children_of(nodes: Nodes, owners: Owners, row: Array, column: Array) -> Owners:
    points = {key: np.broadcast_to(a, nodes.weights.shape)[row, column] for key, a in nodes.points.items()}
    share = owners.share[row] / len(nodes.counted) / (1 if nodes.nulls is None else 4)
    counted = owners.counted[row] * nodes.counted[column]
    return Owners(points, nodes.weights[row, column], share, owners.root[row], counted)


def null_weights(nodes: Nodes, gain: Array) -> Array:
    if nodes.nulls is None:
        return np.zeros(nodes.weights.shape)
    null: Array = gain[:, None] * (nodes.nulls[..., 0] + 0.7 * nodes.nulls[..., 1])
    return null


def sum_by(index: Array, terms: Array, count: int) -> Array:
    """Sums along the last axis, one for each value of the index."""
    if count == 1:
        total: Array = terms.sum(axis=-1, keepdims=True)
        return total
    rows = int(np.prod(terms.shape[:-1]))
    bins = (np.arange(rows)[:, None] * count + index).ravel()
    return np.bincount(bins, terms.ravel(), rows * count).reshape(*terms.shape[:-1], count)


def merged(leaves: list[Leaves]) -> list[Leaves]:
    if len(leaves) < 2:
        return leaves
    points = {key: np.concatenate([leaf.points[key] for leaf in leaves]) for key in leaves[0].points}
    return [Leaves(points, *(np.hstack(parts) for parts in list(zip(*leaves, strict=True))[1:]))]
