"""Random variables that are tables: one number for each level of some columns, of any type."""

from __future__ import annotations

import itertools
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy as sp

from hilbert.ground.arrays import EPS, Array
from hilbert.ground.column import factorize
from hilbert.ground.columns import Columns
from hilbert.ground.errors import BadInput
from hilbert.ground.lazy import cached_property
from hilbert.ground.printing import latex, latex_name, listing, text
from hilbert.probability.points import DataPoints
from hilbert.probability.variables import Applied

Levels = tuple[Array, list[Any]]  # each row's level as a number from 0, and the levels
_serial = itertools.count()


@dataclass(frozen=True, eq=False)
class Groups:
    """The rows of some data, grouped by equal values of the `keys`."""

    columns: Columns
    keys: tuple[sp.Expr, ...]
    codes: Array
    count: int
    levels: Sequence[Levels]  # of each key
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    @staticmethod
    def of(columns: Columns, keys: Sequence[sp.Expr], levels: Sequence[Levels]) -> Groups:
        return Groups(columns, tuple(keys), *crossed(levels, columns.n), levels)

    def variable(self, values: Array, label: str, *of: sp.Expr) -> sp.Expr:
        """The random variable that takes one of `values` in each group. It may be a moment `of` others."""
        if (values == values[0]).all():
            return sp.Float(values[0]) if values[0] else sp.S.Zero
        identity = f"{listing(self.keys)} {next(_serial):012d} {self.token}"
        return (Moment if of else Lookup).of(_Table(self, values, identity, of), label, self.keys)

    @cached_property
    def position(self) -> dict[tuple[Any, ...], int]:
        return {key: i for i, key in enumerate(_keys(self.levels, self.codes, self.count))}


def row_variable(columns: Columns, values: Array, label: str) -> sp.Expr:
    """The random variable with these values at the rows that are kept, and zero at the others."""
    everywhere = np.zeros(columns.length)
    everywhere[slice(None) if columns.rows is None else columns.rows] = values
    return Groups(columns, (), np.arange(0), columns.length, []).variable(everywhere, label)


def crossed(levels: Sequence[Levels], n: int) -> tuple[Array, int]:
    """Number the combinations of levels that occur."""
    if not levels:
        return np.zeros(n, np.intp), 1
    codes, count = levels[0][0], len(levels[0][1])
    for more, labels in levels[1:]:
        codes, combinations = factorize(codes * len(labels) + more)
        count = len(combinations)
    return codes, count


def _keys(levels: Sequence[Levels], codes: Array, count: int) -> list[tuple[Any, ...]]:
    """Each group's levels."""
    row = np.empty(count, np.intp)
    row[codes] = np.arange(len(codes))
    return list(zip(*([labels[i] for i in each[row].tolist()] for each, labels in levels), strict=True))


@dataclass(frozen=True, eq=False)
class _Table:
    groups: Groups
    values: Array
    identity: str
    of: tuple[sp.Expr, ...]

    def at(self, levels: Sequence[Levels]) -> Array:
        codes, count = crossed(levels, len(levels[0][0]))
        try:
            found = [self.groups.position[key] for key in _keys(levels, codes, count)]
        except KeyError as error:
            raise BadInput(
                f"No row of the data has {listing(self.groups.keys)} = {listing(map(repr, error.args[0]))}, "
                "so a mean within groups has no value there. To interpolate, project on a span."
            ) from None
        values: Array = self.values[found][codes]
        return values

    def __call__(self, *arrays: Array) -> Array:
        return self.at(list(map(factorize, arrays)))


@dataclass(frozen=True)
class _Is:
    level: Any

    @property
    def identity(self) -> str:
        return repr(self.level)

    def at(self, levels: Sequence[Levels]) -> Array:
        ((codes, labels),) = levels
        return 1.0 * (codes == labels.index(self.level)) if self.level in labels else np.zeros(len(codes))

    def __call__(self, values: Array) -> Array:
        return self.at([factorize(values)])


class Lookup(Applied):
    """A function of levels."""

    def values(self, points: Any, value: Callable[[sp.Basic], Any]) -> Array:
        table, on_data = self.function, isinstance(points, DataPoints)
        groups = table.groups if isinstance(table, _Table) else None
        if on_data and groups and groups.columns is points.columns and self.arguments == groups.keys != ():
            return np.asarray(table.values.take(groups.codes[points.at]))
        if not self.arguments:
            if not on_data or points.columns.length != len(table.values):
                raise BadInput(f"{text(self)} has a value for each row of its data, and for no other point.")
            rows = points.columns.rows
            return np.asarray(table.values[points.at if rows is None else rows[points.at]])
        found = []
        for key in self.arguments:
            if on_data and key.is_Symbol:
                codes, labels = points.columns[key.name].levels
                found.append((codes[points.at], labels))
            else:
                codes, labels = factorize(np.ravel(numbers := value(key)))
                found.append((codes.reshape(np.shape(numbers)), labels))
        shape = np.broadcast_shapes(*(codes.shape for codes, _ in found))
        levels = [(np.broadcast_to(codes, shape).ravel(), labels) for codes, labels in found]
        return np.reshape(table.at(levels), shape)


class Level(Lookup):
    """The indicator that a column has one level."""

    @staticmethod
    def indicator(column: sp.Symbol, level: Any) -> sp.Expr:
        return Level.of(_Is(level), "1", [column])

    def _sympystr(self, printer: Any) -> str:
        return f"1{{{text(self.arguments[0])} = {self.function.level}}}"

    def _latex(self, printer: Any) -> str:
        level = latex_name(str(self.function.level), upright=True)
        return rf"\mathbf{{1}}\{{{latex(self.arguments[0])} = {level}\}}"


class Moment(Lookup):
    """A mean or a covariance within each group."""

    def _sides(self, typeset: bool) -> tuple[str, str]:
        pairs = zip(self.function.groups.keys, self.arguments, strict=True)
        given = [key if key == now else sp.Eq(key, now, evaluate=False) for key, now in pairs]
        return listing(self.function.of, typeset=typeset), listing(given, typeset=typeset)

    def _sympystr(self, printer: Any) -> str:
        return "{}[{} | {}]".format(self.args[0].label, *self._sides(False))

    def _latex(self, printer: Any) -> str:
        f, given = self._sides(True)
        return rf"\operatorname{{{self.args[0].label}}}\left[{f} \,\middle|\, {given}\right]"


def merged(f: sp.Expr) -> sp.Expr:
    """f with one table for each factor, where it is a sum that has several."""
    found: dict[Groups, list[tuple[sp.Expr, sp.Expr]]] = {}
    for term, c in f.as_coefficients_dict().items():
        if isinstance(term, Lookup) and isinstance(table := term.function, _Table):
            found.setdefault(table.groups, []).append((c, term))
    for groups, terms in found.items():
        if len(terms) > 1 and all(term.arguments == groups.keys for _, term in terms):
            parts = np.array([float(c) * term.function.values for c, term in terms])
            total = parts.sum(axis=0)
            total[np.abs(total) <= 16 * EPS * np.abs(parts).sum(axis=0)] = 0
            f = sp.Add(f, *(-c * term for c, term in terms), groups.variable(total, "effect"))
    return f


def numeric_names(f: sp.Basic) -> set[str]:
    """The coordinates whose values f needs as numbers, not only as levels."""
    if f.is_Symbol:
        return {f.name}
    if hasattr(f, "limits"):  # a sum or an integral, whose index is no coordinate
        return {x.name for x in f.free_symbols}
    parts = [key for key in f.arguments if not key.is_Symbol] if isinstance(f, Lookup) else f.args
    return set().union(*map(numeric_names, parts))
