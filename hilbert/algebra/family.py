"""What the solver asks of a space in floats: Gram matrices of linear combinations of some vectors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from hilbert.ground.arrays import EPS, Array, power_of_two
from hilbert.ground.blocks import Sums
from hilbert.ground.wide import Wide, rounded

# Each column holds the coefficients of one combination. Rows that are missing at the end are zero.
Combinations = Array | Wide


class Family:
    """Vectors v₁, …, vₘ of one space. Every array may have leading batch axes."""

    matrix: Array  # their Gram matrix, in floats
    lengths: Array  # their norms; for a sum that cancels, the sum of its parts' norms
    noise: Any = 16 * EPS  # relative to `lengths`: a combination this short counts as zero
    rounding: Any = 0.0  # relative to `lengths`: the error in the vectors themselves
    is_precise = False  # whether `gram` works beyond float64
    is_small = True  # whether `precise` costs next to nothing
    n = 0  # where the space has rows: how many count
    mass: Any = 1  # and what sums over them are divided by

    def gram(self, C: Combinations | None, D: Combinations | None = None) -> Array:
        """Inner products of the combinations C (None: the vectors themselves) with D (None: with C)."""
        raise NotImplementedError

    def precise(self) -> Family:
        """The same vectors, with the most accurate inner products to be had."""
        return self

    def deviations(self, C: Combinations, D: Combinations) -> Array | None:
        """Perturbations of `gram(C, D)` whose squared effects sum to the squared error of integration."""
        return None

    def sum(self, f: Callable[..., Sums], *combinations: Combinations) -> Sums:
        """Where the space has rows: the sum over blocks of f(block, *values of the combinations)."""
        raise NotImplementedError


class Known(Family):
    """Vectors whose Gram matrix is known to twice the digits, which changes of basis cannot use up."""

    is_precise = True

    def __init__(
        self, gram: Wide, noise: Any, rounding: Any = 0.0, deviations: Array | None = None, rows: Any = None
    ) -> None:
        self.matrix = gram.rounded
        self.lengths = np.sqrt(np.abs(np.diagonal(self.matrix, 0, -2, -1)))
        self.noise, self.rounding, self._deviations, self._rows = noise, rounding, deviations, rows
        if rows is not None:
            self.n, self.mass = rows.n, rows.mass
        self._scale = power_of_two(self.lengths)[..., None]
        self._unit = gram.map(lambda G: G / self._scale / self._scale.mT)

    def gram(self, C: Combinations | None, D: Combinations | None = None) -> Array:
        left = self._scaled(np.eye(self.matrix.shape[-1]) if C is None else C)
        right = left if D is None else self._scaled(D)
        return (left.mT @ (self._unit[..., : left.shape[-2], : right.shape[-2]] @ right)).rounded

    def _scaled(self, C: Combinations) -> Wide:
        scale = (self._scale * (self.lengths[..., None] > 0))[..., : C.shape[-2], :]
        return Wide.of(C).map(lambda word: word * scale)

    def deviations(self, C: Combinations, D: Combinations) -> Array | None:
        return perturbed(self._deviations, C, D)

    def sum(self, f: Callable[..., Sums], *combinations: Combinations) -> Sums:
        sums: Sums = self._rows.sum(f, *combinations)
        return sums


def perturbed(deviations: Array | None, C: Combinations, D: Combinations) -> Array | None:
    if deviations is None:
        return None
    return np.asarray(rounded(C).mT @ deviations[..., : C.shape[-2], : D.shape[-2]] @ rounded(D))


class Combined(Family):
    """The combinations W of the vectors of another family, the `atoms`."""

    def __init__(self, atoms: Family, W: Wide, noise: Any = 0.0) -> None:
        self.atoms, self.W, self._noise = atoms, W, noise
        self.is_precise, self.is_small, self.n, self.mass = (
            atoms.is_precise,
            atoms.is_small,
            atoms.n,
            atoms.mass,
        )
        self.matrix = atoms.gram(W) if atoms.is_precise else W.rounded.T @ atoms.matrix @ W.rounded
        size = np.abs(W.rounded)
        self.lengths = atoms.lengths @ size
        divisor = np.where(self.lengths > 0, self.lengths, 1)
        self.noise = np.maximum((atoms.lengths * atoms.noise) @ size / divisor, np.maximum(noise, 16 * EPS))
        self.rounding = (atoms.lengths * atoms.rounding) @ size / divisor

    def in_atoms(self, C: Combinations | None) -> Combinations:
        if C is None:
            return self.W if self.is_precise else self.W.rounded
        W = self.W[:, : C.shape[-2]]
        return W @ C if isinstance(C, Wide) else W.rounded @ C

    def gram(self, C: Combinations | None, D: Combinations | None = None) -> Array:
        if self.is_precise:
            C, D = (None if X is None else Wide.of(X) for X in (C, D))
        elif C is None and D is not None:
            return self.W.rounded.T @ self.atoms.gram(None, self.in_atoms(D))
        return self.atoms.gram(self.in_atoms(C), None if D is None else self.in_atoms(D))

    def precise(self) -> Family:
        return self if self.is_precise else Combined(self.atoms.precise(), self.W, self._noise)

    def deviations(self, C: Combinations, D: Combinations) -> Array | None:
        return self.atoms.deviations(self.in_atoms(C), self.in_atoms(D))

    def sum(self, f: Callable[..., Sums], *combinations: Combinations) -> Sums:
        return self.atoms.sum(f, *map(self.in_atoms, combinations))
