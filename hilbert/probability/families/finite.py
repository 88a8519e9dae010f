"""Distributions on finitely many points."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
import sympy as sp

from hilbert.ground.columns import Columns
from hilbert.ground.errors import BadInput
from hilbert.ground.printing import latex
from hilbert.ground.scalars import exact, is_exact
from hilbert.probability.distribution import (
    Array,
    Distribution,
    Points,
    Printer,
    Range,
    parameter,
    probability,
)

Outcome = tuple[sp.Expr, ...]
_SHOWN = 8


class Finite(Distribution):
    """`{value: probability}`, or a list of equally likely values. Tuples as values make a joint block."""

    discrete = True

    def __init__(self, masses: Mapping[Any, object] | Iterable[object]) -> None:
        if isinstance(masses, str) or not (hasattr(masses, "items") or isinstance(masses, Iterable)):
            raise BadInput("Finite takes {value: probability} or a list of equally likely values.")
        pairs = list(masses.items()) if hasattr(masses, "items") else [(value, 1) for value in masses]
        merged: dict[Outcome, sp.Expr] = {}
        for value, mass in pairs:
            entries = value if isinstance(value, tuple | list | np.ndarray | sp.Tuple) else (value,)
            if any(isinstance(entry, str) for entry in entries):
                raise BadInput(f"Finite has the text {value!r} as a value. Code the levels as numbers.")
            outcome = tuple(parameter(entry) for entry in entries)
            merged[outcome] = merged.get(outcome, 0) + parameter(mass)
        sizes = {len(outcome) for outcome in merged}
        if len(sizes) != 1 or 0 in sizes:
            raise BadInput("Finite needs at least one value, and tuples of one length for a joint block.")
        total = sp.Add(*merged.values())
        rounded = any(isinstance(mass, float | sp.Float) for _, mass in pairs)
        if not hasattr(masses, "items") or (rounded and total.is_Rational and abs(total - 1) < 1e-12):
            merged = {outcome: mass / total for outcome, mass in merged.items()}
        (self.size,) = sizes
        self.parameters = (*merged.values(), *(entry for outcome in merged for entry in outcome))

    def __len__(self) -> int:
        return len(self.parameters) // (self.size + 1)

    @property
    def width(self) -> int:
        return 1

    @property
    def probabilities(self) -> tuple[sp.Expr, ...]:
        return self.parameters[: len(self)]

    @property
    def values(self) -> tuple[Outcome, ...]:
        """One tuple of `size` entries for each probability."""
        return tuple(zip(*[iter(self.parameters[len(self) :])] * self.size, strict=True))

    def ranges(self) -> list[Range]:
        return [r for p in dict.fromkeys(self.probabilities) for r in probability(p, "each probability")]

    def check(self, points: Points | None) -> None:
        if any(p is sp.oo or p is sp.S.NegativeInfinity for p in self.parameters):
            raise BadInput("its values and probabilities must be finite.")
        total = sp.Add(*self.probabilities)
        if total == 1:
            return
        if points is None:
            wrong = sp.cancel(total) != 1 and sp.simplify(total) != 1
        else:
            wrong = bool(np.any(abs(self.table(points)[1].sum(axis=0) - 1) > 1e-13))
        if wrong:
            raise BadInput(f"its probabilities add up to {total}, not to 1. Divide them by their sum.")

    def table(self, points: Points) -> tuple[Array, Array]:
        """The values (m × size) and probabilities (m), with further axes if they vary with the points."""
        theta, m = self.arguments(points), len(self)
        values, probabilities = (np.array(np.broadcast_arrays(*part)) for part in (theta[m:], theta[:m]))
        return values.reshape(m, self.size, *values.shape[1:]), probabilities

    def transform(self, u: Array, points: Points) -> list[Array]:
        values, probabilities = self.table(points)
        edges = np.cumsum(probabilities[:-1], axis=0)
        if edges.ndim == 1:
            index = np.searchsorted(edges, u[0], side="right")
        else:
            index = sum((u[0] >= edge for edge in edges), np.zeros(u[0].shape, int))
        return self.pick(index, values)

    @staticmethod
    def pick(index: Array, values: Array) -> list[Array]:
        """For each coordinate, the entry of a table of values that `index` selects at each point."""
        if values.ndim == 2:
            return [column[index] for column in values.T]
        columns = (np.moveaxis(column, 0, -1) for column in values.swapaxes(0, 1))
        full = (np.broadcast_to(column, (*index.shape, len(values))) for column in columns)
        return [np.take_along_axis(column, index[..., None], -1)[..., 0] for column in full]

    def show(self, write: Printer) -> str:
        def entry(outcome: Outcome, mass: sp.Expr) -> str:
            inside = ", ".join(write(value) for value in outcome)
            return f"{inside if self.size == 1 else f'({inside})'}: {write(mass)}"

        entries = [entry(*pair) for pair in zip(self.values[:_SHOWN], self.probabilities, strict=False)]
        if len(self) > _SHOWN:
            entries.append(r"\ldots" if write is latex else "…")
        inside = (r",\; " if write is latex else ", ").join(entries)
        return self._call(write, [rf"\left\{{{inside}\right\}}" if write is latex else f"{{{inside}}}"])

    def _key(self) -> tuple[object, ...]:
        return self.size, self.parameters


class Rows(Finite):
    """The rows of a table, equally likely. They become exact numbers only when a formula asks."""

    def __init__(self, rows: Array) -> None:
        self.size = rows.shape[1]
        self._rows, self._counts = np.unique(rows, axis=0, return_counts=True)

    @cached_property
    def parameters(self) -> tuple[sp.Expr, ...]:  # type: ignore[override]
        n, entries = int(self._counts.sum()), self._rows.ravel().tolist()
        numbers = {entry: exact(entry) for entry in set(entries)}
        return (*(sp.Rational(count, n) for count in self._counts.tolist()), *map(numbers.get, entries))

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def expressions(self) -> tuple[sp.Expr, ...]:
        return ()

    def map(self, change: Callable[[sp.Expr], sp.Expr]) -> Self:
        return self

    def ranges(self) -> list[Range]:
        return []

    def check(self, points: Points | None) -> None:
        """Counts divided by their sum are always probabilities."""

    def table(self, points: Points) -> tuple[Array, Array]:
        return self._rows.astype(float, copy=False), self._counts / self._counts.sum()

    def show(self, write: Printer) -> str:
        n = self._counts.sum()
        return rf"\text{{one of {n} rows}}" if write is latex else f"one of {n} rows"

    def _key(self) -> tuple[object, ...]:
        return self.size, self._rows.tobytes(), self._counts.tobytes()

    def __hash__(self) -> int:
        return hash(self._rows.shape)


def rows_of(columns: Columns) -> Finite:
    """The empirical distribution. Fractions and very large integers keep all their digits."""
    if not columns.n:
        raise BadInput("The data have no rows, so they have no law.")
    floats = [np.asarray(columns.numbers(name), dtype=float) for name in columns.names]
    sources = [np.asarray(columns.source(name)) for name in columns.names]
    finer = [
        any(map(is_exact, c)) if c.dtype == object else c.dtype.kind in "iu" and abs(x).max() >= 2**53
        for c, x in zip(sources, floats, strict=True)
    ]
    if not any(finer):
        return Rows(np.column_stack(floats))
    kept = ((c if fine else x).tolist() for c, x, fine in zip(sources, floats, finer, strict=True))
    return Finite(zip(*kept, strict=True))
