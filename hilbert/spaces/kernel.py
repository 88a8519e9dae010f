"""The one kernel of the spaces that have rows: Gram matrices as sums over blocks of values."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from hilbert.algebra.change import rescaled
from hilbert.algebra.family import Combinations, Family, Known, perturbed
from hilbert.algebra.floats import FloatSolution
from hilbert.ground import wide
from hilbert.ground.arrays import Array, everywhere, power_of_two
from hilbert.ground.blocks import Block, Rows, Sums, Values, single, total
from hilbert.ground.column import changed
from hilbert.ground.errors import BadInput
from hilbert.ground.lazy import cached_property

_SMALL = 2500  # values, up to which a pass in wide arithmetic takes about a millisecond


class Pointwise(Family):
    """Vectors given by their values at weighted rows: ⟨u, v⟩ = Σ wuv, over Σ w if it is a `mean`.

    Vectors too long or short to be squared are divided by `scales`. If the rows are `borrowed`, each pass
    checks that they are still the same. If their parts are `replicates`, their scatter is the error.
    """

    exact_rounding: Any = 0.0  # `rounding`, when the values are taken in wide arithmetic

    def __init__(
        self, rows: Rows, mean: bool = False, borrowed: bool = False, replicates: bool = False
    ) -> None:
        self.rows, self.borrowed, self.replicates = rows, borrowed, replicates
        self.scales: Array | None = None
        self._first_pass(mean)
        squares = self.matrix.diagonal(0, -2, -1)
        if not everywhere((squares > 1e-140) & (squares < 1e140)):
            largest = np.max(total(rows.sums(_largest))[0], axis=0)
            if ((largest > 1e40) | ((largest < 1e-40) & (largest > 0))).any():
                self.scales = power_of_two(largest)
                self._first_pass(mean)
        self.lengths = np.sqrt(self.matrix.diagonal(0, -2, -1))
        self.is_small = self.n * self.lengths.size <= _SMALL

    def _first_pass(self, mean: bool) -> None:
        self._parts = self._sums(_gram)
        G, self.n, weight = total(self._parts)
        if mean and np.ndim(weight) == 0 and not weight:
            raise BadInput(
                "No row is left with a positive weight and no gap. Check weights and drop_missing."
            )
        if np.ndim(weight):  # in a batch, a sample without rows only loses its rank
            weight = np.where(weight > 0, weight, 1.0)
        self.mass = weight if mean else 1
        self.unit = 1 / np.asarray(weight)[..., None, None] if mean else None
        self.matrix = self._normalised(G)

    def _normalised(self, sums: Any) -> Any:
        return sums if self.unit is None else sums * self.unit

    def _sums(self, f: Callable[[Block], Sums]) -> list[Sums]:
        return self.rows.sums(f if self.scales is None else partial(_on_scaled, f, self.scales))

    def _later(self, f: Callable[[Block], Sums]) -> list[Sums]:
        """A pass after the first. The products with the last vector witness that the data are the same."""
        if not self.borrowed or not self.lengths.size:
            return self._sums(f)
        parts = self._sums(partial(_witnessed, f))
        witness = self._normalised(sum(part[-1] for part in parts))[:, 0]
        if not (np.abs(witness - self.matrix[-1]) <= 1e-13 * self.lengths * self.lengths[-1]).all():
            raise changed()
        return [part[:-1] for part in parts]

    def sum(self, f: Callable[..., Sums], *combinations: Combinations) -> Sums:
        return total(self._later(partial(_on_combinations, f, combinations)))

    def gram(self, C: Combinations | None, D: Combinations | None = None) -> Array:
        if C is None and D is None:
            return self.matrix
        f = _against if C is None else _products
        G: Array = self._normalised(self.sum(f, *(X for X in (C, D) if X is not None))[0])
        return G

    def precise(self) -> Family:
        return self._precise

    @cached_property
    def _precise(self) -> Known:
        parts = self._later(_wide_gram)
        G = self._normalised(total(parts)[0])
        return Known(G, self.noise, self.exact_rounding, self._scatter([part[0] for part in parts], G), self)

    def deviations(self, C: Combinations, D: Combinations) -> Array | None:
        return perturbed(self._scatter([part[0] for part in self._parts], self.matrix), C, D)

    def _scatter(self, sums: list[Any], G: Any) -> Array | None:
        if not self.replicates:
            return None
        weights = [float(part[2]) for part in self._parts]
        scale = np.sqrt(len(sums) / (len(sums) - 1)) / sum(weights)
        return np.stack([wide.rounded(part - G * w) * scale for part, w in zip(sums, weights, strict=True)])


def solve_values(values: Array, weights: Array | None, k: int) -> FloatSolution:
    """A batch of problems, each given by the values of its k terms and then of its targets."""
    family = Pointwise(single(Values(values, weights)))
    change = None if family.scales is None else rescaled(family.scales, k)
    return FloatSolution(range(k), range(k, values.shape[-2]), family, change)


def values(family: Family, C: Combinations) -> Array:
    """The values of combinations at all the rows, one combination in each line."""
    (blocks,) = family.sum(lambda _, U: ([U],), C)
    return np.concatenate(blocks, axis=-1)


def _gram(block: Block) -> Sums:
    """The Gram matrix, the number of rows that count, and their weight."""
    G, w = block.gram(), block.weights
    n = block.values[0].shape[-1]
    return (G, n, n) if w is None else (G, int(np.count_nonzero(w)), w.sum(axis=-1))


def _wide_gram(block: Block) -> Sums:
    return (wide.gram(block.wide(), block.weights),)


def _largest(block: Block) -> Sums:
    """The largest weighted value of each vector. A value that is not finite is explained."""
    root = 1.0 if block.weights is None else np.sqrt(block.weights)[..., None, :]
    top = np.concatenate([np.abs(piece * root).max(axis=-1, initial=0.0) for piece in block.values], axis=-1)
    if not np.isfinite(top).all():
        block.explain()
        raise BadInput("The values are beyond the range of float64. Rescale the variables or the weights.")
    return ([top.max(axis=tuple(range(top.ndim - 1)))],)


def _on_combinations(f: Callable[..., Sums], combinations: tuple[Combinations, ...], block: Block) -> Sums:
    return f(block, *map(block.combine, combinations))


def _against(block: Block, U: Array) -> Sums:
    return (block.against(U),)


def _products(block: Block, U: Array, V: Array | None = None) -> Sums:
    return (wide.cross(U, block.weighted(U if V is None else V)),)


def _witnessed(f: Callable[[Block], Sums], block: Block) -> Sums:
    return *f(block), block.against(block.values[-1][-1:])


def _on_scaled(f: Callable[[Block], Sums], scales: Array, block: Block) -> Sums:
    return f(_Scaled(block, scales[:, None]))


class _Scaled(Block):
    def __init__(self, block: Block, scales: Array) -> None:
        self.block, self.scales, self.at, self.weights = block, scales, block.at, block.weights

    def pieces(self) -> list[Array]:
        return [np.concatenate(self.block.values, axis=-2) / self.scales]

    def wide(self) -> wide.Wide:
        return self.block.wide().map(lambda word: word / self.scales)
