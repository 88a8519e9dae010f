"""Data as weighted rows on which atoms are evaluated: in this process, or in Dask's partitions."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hilbert.ground.arrays import EPS, Array
from hilbert.ground.blocks import Block, Rows, sliced
from hilbert.ground.column import precision
from hilbert.ground.columns import Columns
from hilbert.ground.distributed import Partitioned, not_gathered
from hilbert.ground.errors import BadInput
from hilbert.probability.expansion import Expansion, centre_of
from hilbert.probability.points import DataPoints
from hilbert.probability.values import AtomBlock, numeric_columns, values_at_rows
from hilbert.probability.variables import listed
from hilbert.spaces.kernel import Pointwise
from hilbert.spaces.metric import require_weights

# What a symbol may assume, and the values that bear it out.
_ASSUMPTIONS: dict[str, Any] = {
    "positive": lambda x: x > 0,
    "negative": lambda x: x < 0,
    "nonnegative": lambda x: x >= 0,
    "nonpositive": lambda x: x <= 0,
    "nonzero": lambda x: x != 0,
    "zero": lambda x: x == 0,
    "integer": lambda x: x % 1 == 0,
    "even": lambda x: x % 2 == 0,
    "odd": lambda x: x % 2 == 1,
    "real": lambda x: x == x,
}


def atom_family(expansion: Expansion, rows: Rows, noise: dict[str, float], **options: bool) -> Pointwise:
    """`noise` has the relative rounding of each coordinate, as the atoms hold it."""
    family = Pointwise(rows, mean=True, **options)
    generators = dict(enumerate(expansion.generators))
    of_each = {g: noise[f.name] if f.is_Symbol else 0.0 for g, f in generators.items()}
    family.noise = np.maximum(expansion.per_atom(of_each), 16 * EPS)
    family.exact_rounding = expansion.per_atom(
        {g: 0.0 if f.is_Atom else 2 * EPS for g, f in generators.items()}
    )
    products = np.array(
        [len(atom) > 1 or any(expansion.centres[g] for g in atom) for atom in expansion.atoms]
    )
    family.rounding = family.exact_rounding + EPS * products
    return family


class Profile(NamedTuple):
    centre: Fraction
    offset: float  # the centre over the spread, or 1
    noise: float  # the relative rounding of the column, once the centre is subtracted


class Sample:
    """The rows that count: those with no gap in `drop_missing`, and with a positive weight."""

    def __init__(self, data: Any, weights: Any, drop_missing: Any) -> None:
        self.columns = Columns(data)
        self.weights: Array | None = None
        self._profiles: dict[str, Profile] = {}
        if names := _names(drop_missing):
            self.columns = self.columns.keep(~np.any([self.columns[name].gaps() for name in names], axis=0))
        self.dropped = self.columns.length - self.columns.n
        if weights is not None:
            self._weigh(weights)

    def _weigh(self, w: Any) -> None:
        if isinstance(w, str | sp.Expr):
            values = self.values(sp.Symbol(w) if isinstance(w, str) else w)
        else:
            column = self.columns.aligned(w, "weights")
            values = np.array(column.numbers(), dtype=float)
        require_weights(values, self.columns.position)
        values = values if self.weights is None else values * self.weights
        self.columns, self.weights = self.columns.keep(values > 0), values[values > 0]
        self._profiles = {}

    def weighted(self, w: Any) -> Sample:
        other = copy.copy(self)
        other._weigh(w)
        return other

    @property
    def local(self) -> Sample:
        return self

    def profile(self, name: str) -> Profile:
        if name not in self._profiles:
            values = self.columns[name].numbers()
            centre, spread = centre_of(values)
            offset = abs(float(centre)) / spread if centre else 1.0
            noise = precision(values.dtype) * (offset if values.dtype.kind == "f" else 1.0)
            self._profiles[name] = Profile(centre, offset, noise)
        return self._profiles[name]

    def values(self, f: sp.Expr) -> Array:
        self.require_assumptions(f.free_symbols)
        return values_at_rows(f, self.columns)

    def require_assumptions(self, symbols: Any) -> None:
        for x in symbols:
            column = self.columns[x.name]
            for word, holds in _ASSUMPTIONS.items() if len(x.assumptions0) > 1 else ():
                if (
                    (claim := x.assumptions0.get(word)) is None
                    or column.kind
                    or (word, claim) == ("real", True)
                ):
                    continue
                if (wrong := holds(self.columns.numbers(x.name)) != claim).any():
                    row = self.columns.position(int(wrong.argmax()))
                    raise BadInput(
                        f"The symbol {x.name} assumes {word}={claim}, which row {row} contradicts; sympy may "
                        "already have simplified with it. Make the symbol without that assumption."
                    )

    def rows(self, expansion: Expansion, symbols: Any) -> Rows:
        self.require_assumptions(symbols)
        arrays = numeric_columns(self.columns, expansion.generators)
        lines = max(len(expansion.atoms), len(expansion.used))
        return sliced(self.columns.n, lines, partial(self._block, expansion, arrays))

    def _block(self, expansion: Expansion, arrays: Any, at: slice) -> Block:
        points = DataPoints(self.columns, arrays, at, (at.stop - at.start,))
        return AtomBlock(expansion, points, None if self.weights is None else self.weights[at], at)

    def expand(self, fs: Sequence[sp.Expr]) -> tuple[Expansion, dict[str, float]]:
        expansion = Expansion(fs, lambda name: self.profile(name).centre)
        return expansion, {f.name: self.profile(f.name).noise for f in expansion.generators if f.is_Symbol}

    def atoms(self, fs: Sequence[sp.Expr]) -> tuple[Expansion, Pointwise]:
        expansion, noise = self.expand(fs)
        rows = self.rows(expansion, _symbols(fs))
        return expansion, atom_family(expansion, rows, noise, borrowed=self.columns.borrowed)


class DistributedSample:
    """A Dask frame. Each partition becomes a `Sample` where it is."""

    dropped = 0

    def __init__(self, frame: Any, weights: Any, drop_missing: Any) -> None:
        self.frame, self.drop_missing = frame, _names(drop_missing)
        self.tilts: list[sp.Expr] = []
        self.empty = Sample(frame._meta, None, self.drop_missing)
        if weights is not None:
            self.tilts = self.weighted(weights).tilts

    def weighted(self, w: Any) -> DistributedSample:
        if not isinstance(w, str | sp.Expr):
            raise BadInput("With a Dask frame, the weights must be a column of it. Assign them, and name it.")
        other = copy.copy(self)
        other.tilts = [*self.tilts, sp.Symbol(w) if isinstance(w, str) else w]
        return other

    @property
    def local(self) -> Sample:
        raise not_gathered()

    def _selected(self, symbols: Any) -> Any:
        names = {x.name for x in symbols} | {x.name for x in _symbols(self.tilts)} | set(self.drop_missing)
        for name in names:
            self.empty.columns[name]
        keys = [key for key in self.frame.columns if str(key) in names]
        return self.frame[keys or list(self.frame.columns[:1])]

    def atoms(self, fs: Sequence[sp.Expr]) -> tuple[Expansion, Pointwise]:
        symbols = _symbols(fs)
        frame = self._selected(symbols)
        expansion, noise = self.empty.expand(fs)
        if any(len(atom) > 1 for atom in expansion.atoms):  # only products need centres, which cost a read
            # A partition may hold one year, so the centre comes from the first, the middle and the last.
            some = frame.partitions[sorted({0, frame.npartitions // 2, frame.npartitions - 1})]
            typical = some.map_partitions(lambda part: part.iloc[:: len(part) // 600 * 6 + 1]).compute()
            expansion, noise = Sample(typical, None, self.drop_missing).expand(fs)
        local = partial(_partition, expansion, symbols, self.tilts, self.drop_missing)
        rows = Partitioned(local, [(part,) for part in frame.to_delayed()])
        return expansion, atom_family(expansion, rows, noise)


def _partition(
    expansion: Expansion, symbols: Any, tilts: list[sp.Expr], drop_missing: Any, frame: Any
) -> Rows:
    sample = Sample(frame, None, drop_missing)
    for w in tilts:
        sample = sample.weighted(w)
    return sample.rows(expansion, symbols)


def _names(drop_missing: Any) -> list[str]:
    if isinstance(drop_missing, bool):
        raise BadInput("drop_missing takes the names of columns, so that all projections share their rows.")
    return [] if drop_missing is None else [str(name) for name in listed(drop_missing)]


def _symbols(fs: Sequence[sp.Expr]) -> set[sp.Symbol]:
    return set().union(*(f.free_symbols for f in fs))
