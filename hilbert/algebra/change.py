"""An exact change from the caller's terms to a basis that is fit for floats.

Raw powers of a timestamp are dependent to within rounding, but written in centred atoms they are
a triangular system, which elimination in fractions undoes without error.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from hilbert.algebra.family import Combined, Family
from hilbert.ground.arrays import Array
from hilbert.ground.errors import BadInput
from hilbert.ground.lazy import cached_property
from hilbert.ground.wide import Wide

Sparse = dict[int, Fraction]
_ROUNDED_NOISE = 1e-12  # of a vector whose coefficients come from an earlier fit


@dataclass(frozen=True)
class Change:
    """The terms are (working vectors)·S, and target l is `scales[l]` times working target l."""

    working: list[Sparse]  # each working vector, in the terms
    null: list[Sparse]  # the combinations of the terms that vanish identically
    S: Array
    scales: list[Fraction]

    @cached_property
    def E(self) -> Array:
        return dense(self.working, self.S.shape[1]).rounded

    def express(self, C: Wide) -> Array:
        """Combinations of the working vectors as combinations of the terms and targets, in fractions."""
        k = self.S.shape[1]
        targets = [{k + l: 1 / scale} for l, scale in enumerate(self.scales)]
        expressed = np.zeros((k + len(targets), C.shape[1]), dtype=object)
        for combination, row in zip(self.working + targets, C.fractions(), strict=False):
            for j, c in combination.items():
                expressed[j] += row if c == 1 else c * row
        return expressed


def rescaled(scales: Array, k: int) -> Change:
    """The change for vectors that were only divided by `scales`."""
    working = [{j: 1 / Fraction(scales[j])} for j in range(k)]
    return Change(working, [], np.diag(scales[:k]), [Fraction(scale) for scale in scales[k:]])


def reduce(
    atoms: Family, terms: Sequence[Sparse], targets: Sequence[Sparse], rounded: Sequence[bool]
) -> tuple[Combined, Change]:
    """Eliminate among the terms, given in the atoms, with pivots chosen by size.

    A term whose coefficients are `rounded` takes no part: what cancels in it may be only rounding.
    """
    lengths = atoms.lengths.reshape(-1, atoms.lengths.shape[-1]).max(axis=0).tolist()
    vectors: list[Sparse] = []
    working: list[Sparse] = []
    null: list[Sparse] = []
    pivots: dict[int, int] = {}  # atom → working vector
    noise = []
    S = np.zeros((len(terms), len(terms)))
    for j in sorted(range(len(terms)), key=lambda j: len(terms[j])):
        w, e = dict(terms[j]), {j: Fraction(1)}
        while not rounded[j] and (shared := w.keys() & pivots.keys()):
            for atom in sorted(shared, key=pivots.__getitem__):
                if atom in w:
                    i = pivots[atom]
                    factor = w[atom] / vectors[i][atom]
                    S[i, j] += _float(factor)
                    _subtract(w, factor, vectors[i])
                    _subtract(e, factor, working[i])
        if not w:
            null.append(e)
            continue
        scale = _scale(w, lengths)
        if not rounded[j]:
            pivots[max(w, key=lambda atom: abs(_float(w[atom])) * lengths[atom])] = len(vectors)
        S[len(vectors), j] = scale
        vectors.append(_divided(w, scale))
        working.append(_divided(e, scale))
        noise.append(_ROUNDED_NOISE * rounded[j])
    scales = [_scale(target, lengths) for target in targets]
    vectors += map(_divided, targets, scales)
    family = Combined(atoms, dense(vectors, len(lengths)), np.array(noise + [0.0] * len(targets)))
    return family, Change(working, null, S[: len(working)], scales)


def dense(columns: Sequence[Sparse], rows: int) -> Wide:
    at = [i for column in columns for i in column], [j for j, column in enumerate(columns) for _ in column]
    words = np.zeros((3, rows, len(columns)))
    try:
        words[:, at[0], at[1]] = Wide.exact([c for column in columns for c in column.values()]).words
    except OverflowError:
        raise _overflow() from None
    return Wide(*words) if words[1].any() else Wide(words[0])


def _subtract(w: Sparse, factor: Fraction, other: Sparse) -> None:
    for i, c in other.items():
        if value := w.get(i, 0) - factor * c:
            w[i] = value
        else:
            del w[i]


def _divided(w: Sparse, scale: Fraction) -> Sparse:
    return w if scale == 1 else {i: c / scale for i, c in w.items()}


def _scale(w: Sparse, lengths: list[float]) -> Fraction:
    """A power of two near the vector's size."""
    size = sum(abs(_float(c)) * lengths[i] for i, c in w.items())
    return Fraction(1) if size == 0 or 0.25 < size < 4 else Fraction(2) ** math.frexp(size)[1]


def _float(x: Fraction) -> float:
    try:
        return float(x)
    except OverflowError:
        raise _overflow() from None


def _overflow() -> BadInput:
    return BadInput("A term or its coefficient is beyond the range of float64. Rescale the variables.")
