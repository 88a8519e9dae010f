"""The W of ⟨u, v⟩ = uᵀWv: weights, or a positive definite matrix."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from hilbert.algebra.solution import matrix_of, tidied
from hilbert.ground.arrays import Array, power_of_two
from hilbert.ground.errors import BadInput
from hilbert.ground.lazy import cached_property
from hilbert.ground.symbolic import is_zero
from hilbert.ground.wide import Wide
from hilbert.spaces.matrices import Matrix, read


def require_weights(weights: Array, row: Any = int) -> None:
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        i = int(bad.argmax())
        raise BadInput(f"The weights have {weights[i]} in row {row(i)}. Each must be finite and at least 0.")


class Metric:
    """`entries` is a vector or a matrix; `weights` is the vector, in floats where it can be."""

    def __init__(self, metric: Any, k: int) -> None:
        given, dimensions = read(metric, "weights")
        if given.n != k or len(given) not in ((1,) if dimensions == 1 else (1, k)):
            raise BadInput(f"The metric is {given.n}×{len(given)}. Give {k} weights, or a {k}×{k} matrix.")
        self.index, self.is_exact = given.index_, given.is_exact
        self.entries = given.array()[0] if len(given) == 1 else given.array()
        self.weights = self.entries if self.entries.ndim == 1 else None
        if self.entries.ndim == 1:
            signs = (
                [float(w) if w.is_number else 1 - 2 * bool(w.is_negative) for w in self.entries]
                if self.is_exact
                else self.entries
            )
            require_weights(np.asarray(signs))
            self.rank = int(np.count_nonzero(signs))
            if not self.rank:
                raise BadInput("All the weights are zero. Give at least one row a positive weight.")
        else:
            self.rank, self.entries = k, self._checked(self.entries)

    def _checked(self, W: Array) -> Array:
        if self.is_exact:
            symmetric = all(is_zero(x) for x in (W - W.T).flat if x != 0)
            definite = symmetric and _is_definite(matrix_of(W))
        else:
            root = np.sqrt(np.abs(np.diag(W)))
            # The inverse of a covariance matrix is symmetric only to rounding.
            symmetric = bool((np.abs(W - W.T) <= 1e-8 * np.outer(root, root)).all())
            W = (W + W.T) / 2
            definite = symmetric and _has_cholesky(W)
        if not definite:
            fault = "positive definite" if symmetric else "finite and symmetric"
            raise BadInput(f"The metric is not {fault}. For GLS it is the inverse of the errors' covariance.")
        return W

    @cached_property
    def exact_entries(self) -> Array:
        return Matrix.computed(np.atleast_2d(self.entries)).array(exactly=True).reshape(self.entries.shape)

    def times(self, lines: Array) -> Array:
        W = self.exact_entries if lines.dtype == object else self.entries
        product: Array = lines * W if W.ndim == 1 else lines @ W
        return tidied(product) if lines.dtype == object else product

    def wide_gram(self, lines: Array) -> Wide:
        scale = power_of_two(np.sqrt(np.diag(self.entries)))
        scaled = Wide(lines * scale)
        return scaled @ (self.entries / scale / scale[:, None]) @ scaled.mT

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Metric) and np.array_equal(self.entries, other.entries)

    __hash__ = None  # type: ignore[assignment]


def _has_cholesky(W: Array) -> bool:
    try:
        return bool((np.diag(np.linalg.cholesky(W)) ** 2 > 1e-15 * np.diag(W)).all())
    except np.linalg.LinAlgError:
        return False


def _is_definite(W: sp.Matrix) -> bool:
    """With symbols, only a diagonal that cannot be positive is refused."""
    if W.free_symbols:
        return not any(w.is_nonpositive for w in W.diagonal())
    return W.is_positive_definite is not False
