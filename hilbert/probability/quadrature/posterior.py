"""A conditional mean with no formula: an expression that integrates when it is evaluated."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy as sp

from hilbert.ground.arrays import Array
from hilbert.ground.errors import TooLarge
from hilbert.ground.printing import text
from hilbert.probability.quadrature.adaptive import NEGLIGIBLE, Integration, means
from hilbert.probability.quadrature.nodes import Computed, Points, Smooth, at
from hilbert.probability.quadrature.rule import MOST_INNER_NODES, Rule
from hilbert.probability.quadrature.splitting import naming
from hilbert.probability.quadrature.tabulation import Tabulation

_NODES_AT_ONCE = 1_000_000
_CROWD = 200  # points, from which interpolation pays


class Conditional(Computed):
    """E[f | given]. Its arguments: the given variables less their shifts, then the switches of its kinks."""

    @property
    def averaged(self) -> sp.Expr:
        return self.function.f

    def _show(self, printer: Any, bar: str) -> str:
        integral, write = self.function, printer._print
        values = (argument + c for argument, c in zip(self.arguments, integral.shifts, strict=False))
        given = [
            write(now) if str(now) == str(g) else f"{write(g)} = {write(now)}"
            for g, now in zip(integral.given, values, strict=True)
        ]
        return f"{write(integral.f)} {bar} {', '.join(given)}"

    def _sympystr(self, printer: Any) -> str:
        return f"E[{self._show(printer, '|')}]"

    def _latex(self, printer: Any) -> str:
        inside = self._show(printer, r"\,\middle|\,")
        return rf"\operatorname{{E}}\left[{inside}\right]"


class SmoothConditional(Conditional, Smooth):
    """One whose kinks are all known."""


@dataclass(eq=False)
class Integral:
    """The values of a `Conditional`: a sum of `terms`, with a symbol for each mean that a rule computes."""

    f: sp.Expr
    given: list[sp.Expr]
    shifts: list[sp.Expr]
    symbols: list[sp.Symbol]
    terms: tuple[sp.Expr, ...]
    rules: list[tuple[Rule, list[sp.Symbol]]]
    tol: float
    line: tuple[int, float, float] | None = None  # the one continuous argument, its centre and its spread
    erratic: bool = False
    node_count: int = 0
    _tables: dict[tuple[float, ...], Tabulation] = field(default_factory=dict)

    @np.errstate(all="ignore")
    def __call__(self, *arguments: Array) -> Array:
        """NaN at values that the given variables cannot take."""
        if self.line is None or len(arguments[0]) < _CROWD:
            return self._direct(*arguments)
        (i, centre, spread), result = self.line, np.empty(len(arguments[0]))
        others = np.delete(arguments[: len(self.symbols)], i, axis=0)
        cases, which = _distinct(others)
        if len(cases) > len(result) / _CROWD * 2:
            return self._direct(*arguments)
        for k, case in enumerate(cases):

            def along(t: Array, case: Array = case) -> Array:
                return self._direct(*np.insert(np.outer(case, np.ones(len(t))), i, t, axis=0))

            table = self._tables.setdefault(tuple(case), Tabulation(centre, spread, self.tol))
            t, index = np.unique(arguments[i][which == k], return_inverse=True)
            result[which == k] = table.values(along, t)[index]
        return result

    def _direct(self, *arguments: Array) -> Array:
        points: Points = dict(zip(self.symbols, arguments, strict=False))
        with naming([[(self.f, 1)]]):
            for rule, unknowns in self.rules:
                points |= dict(zip(unknowns, self._means(rule, points), strict=True))
        terms = np.array([np.broadcast_to(at(term, points), arguments[0].shape) for term in self.terms])
        return self._cleaned(terms.sum(axis=0), abs(terms).sum(axis=0))

    def _cleaned(self, total: Array, size: Array) -> Array:
        """So that a mean that is zero can be integrated again: rounding noise never converges."""
        return np.where(abs(total) < min(self.tol / 20, 1e-13) * size, 0.0, total)

    def _means(self, rule: Rule, points: Points) -> Array:
        symbols = [t for t in self.symbols if t in rule.group.symbols]
        rows, index = _distinct(np.array([points[t] for t in symbols]))
        if len(rows) * rule.least_nodes > MOST_INNER_NODES:
            raise TooLarge(
                f"The conditional mean of {text(self.f)} at {len(rows):,} points would take more than the "
                f"limit of {MOST_INNER_NODES:,} nodes. Use fewer points, or project on a span."
            )
        found, step = [np.zeros((len(rule.group.monomials), 0))], max(_NODES_AT_ONCE // rule.least_nodes, 1)
        for start in range(0, len(rows), step):
            done = Integration(rule, means, dict(zip(symbols, rows[start : start + step].T, strict=True)))
            self.node_count += done.node_count
            # Where the given values are all but impossible, a few digits less do no harm.
            done.require_converged(abs(done.sums[0]) > NEGLIGIBLE)
            values = self._cleaned(done.sums, done.sizes) / done.sums[0]
            found.append(np.where(done.reached <= max(self.tol, 1e-8), values, np.nan))
        return np.hstack(found)[1:, index]


def _distinct(columns: Array) -> tuple[Array, Array]:
    """The distinct points, one in each row, and which of them each column is."""
    index = np.zeros(columns.shape[1], int)
    first = index[:1]
    for values in columns:  # numpy's `axis=` sorts records, which is ten times slower
        levels, codes = np.unique(values, return_inverse=True)
        _, first, index = np.unique(index * len(levels) + codes, return_index=True, return_inverse=True)
    return columns[:, first].T, index
