"""Polynomials in a column that is far from zero, such as a year or a timestamp.

Their values cancel in floats. Group means are linear, so they are taken of centred pieces instead, and put
together again in fractions.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import sympy as sp

from hilbert.ground.arrays import Array
from hilbert.ground.column import precision
from hilbert.ground.errors import NotConverged
from hilbert.spaces.samples import Sample

_LOSS = 1e3  # by which a variable may exceed its own variation and stay whole


class Apart:
    """The variables `fs` are `pieces`·C, exactly. Where nothing cancels they are their own pieces."""

    def __init__(self, sample: Sample, fs: Sequence[sp.Expr]) -> None:
        expansion = sample.expand(fs)[0]
        offsets = [sample.profile(g.name).offset if g.is_Symbol else 1.0 for g in expansion.generators]
        atoms = expansion.atoms
        far = {g for atom in atoms if math.prod(offsets[g] for g in atom) > _LOSS for g in atom}
        split = [any(far.intersection(atoms[i]) for i in column) for column in expansion.columns]
        self.pieces, self.C = list(fs), np.eye(len(fs), dtype=object)
        self.is_whole = not any(split)
        if not self.is_whole:
            centred = expansion.expressions()
            parts = [
                {centred[i]: sp.Rational(c) for i, c in column.items()} if cut else {f: 1}
                for f, column, cut in zip(fs, expansion.columns, split, strict=True)
            ]
            self.pieces = list(dict.fromkeys(piece for part in parts for piece in part))
            self.C = np.array([[part.get(piece, 0) for part in parts] for piece in self.pieces], dtype=object)

    def together(self, images: Sequence[sp.Expr], E: Array | None = None) -> list[sp.Expr]:
        """From a linear map's images of the pieces, those of the variables, or of their combinations E."""
        if self.is_whole:
            return list(images)
        exactly = [sp.Rational(f) if f.is_Float else f for f in images]
        return [sp.Add(*map(sp.Mul, c, exactly)) for c in (self.C if E is None else self.C @ E).T]


def has_more_points(sample: Sample, x: sp.Symbol, degree: int) -> bool:
    """Whether the column has more values than the degree, apart from those that differ by rounding."""
    column = sample.columns.numbers(x.name)
    values = np.unique(column).astype(float)
    return bool(np.count_nonzero(np.diff(values) > 100 * precision(column.dtype) * abs(values[1:])) >= degree)


def inseparable(x: sp.Symbol, degree: int) -> NotConverged:
    return NotConverged(
        f"Polynomials of degree {degree} in {x.name} cannot be told apart on these data. Put the constant 1 "
        "in the span, so that they can be centred; lower the degree; or give an orthogonal basis as "
        "functions: apply(np.polynomial.Chebyshev.basis(j, [low, high]), x)."
    )
