"""One form for a function with cases, so that E|X| and 2·E[max(X, 0)] − E[X] can be seen to be equal."""

from collections.abc import Set

import sympy as sp

from hilbert.ground import terms as T
from hilbert.probability.exact.facts import coefficients
from hilbert.probability.exact.kinks import alternatives, first_kink, indicator

Cell = dict[sp.Expr, tuple[sp.Expr, sp.Expr]]  # for each index, an open interval or a point


def in_cells(f: sp.Expr, xs: Set[sp.Symbol], cell: Cell) -> sp.Expr:
    """f on the cell, from smooth functions and, for each index, 1{index > c} or 1{index = c}."""
    if (kink := first_kink(f, xs)) is None:
        for index, (low, high) in cell.items():
            f = _restricted(f, index, low, high, min(index.free_symbols & xs, key=str))
        return f
    test, yes, no = alternatives(f, kink, xs)
    constant, rest = T.expression(T.terms(test.lhs - test.rhs)).as_coeff_Add()
    if rest.free_symbols.isdisjoint(xs):
        holds = indicator(test.func(constant + rest, 0))
        return holds * in_cells(yes, xs, cell) + (1 - holds) * in_cells(no, xs, cell)
    slope, index = rest.as_content_primitive()
    slope, index = (-slope, -index) if index.could_extract_minus_sign() else (slope, index)
    cut, (low, high) = -constant / slope, cell.get(index, (-sp.oo, sp.oo))
    parts = [(low, cut), (cut, cut), (cut, high)] if low < cut < high else [(low, high)]
    total = sp.S.Zero
    for a, b in parts:
        side = 0 if a == b == cut else 1 if a >= cut else -1
        total += in_cells(yes if test.func(side * slope, 0) else no, xs, cell | {index: (a, b)})
    return total


def _restricted(f: sp.Expr, index: sp.Expr, low: sp.Expr, high: sp.Expr, x: sp.Symbol) -> sp.Expr:
    above = 1 if low is -sp.oo else indicator(index > low)
    if high is sp.oo:
        return f * above
    line = coefficients(index, x) or []
    there = f.xreplace({x: (high - line[0]) / line[1]}) if len(line) == 2 and line[1].is_number else f
    tie = (f if there.has(sp.nan, sp.zoo) else there) * indicator(sp.Eq(index, high))
    return tie if low == high else f * (above - indicator(index > high)) - tie
