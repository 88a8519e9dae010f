"""What given random variables tell, read from their form."""

from __future__ import annotations

from collections.abc import Sequence, Set

import sympy as sp

from hilbert.probability.exact.normal import is_linear

_INCREASING = sp.exp, sp.log, sp.erf, sp.erfc, sp.tanh, sp.atan, sp.sinh, sp.asinh, sp.asin


def simplest(given: Sequence[sp.Expr], coordinates: Set[sp.Symbol]) -> list[sp.Expr]:
    """Variables that tell the same: an index for its propensity score, and X and Z for X + Z and X − Z."""
    given = list(dict.fromkeys(_core(g, coordinates) or g for g in given))
    if len(forms := [g for g in given if not g.is_Symbol and is_linear(g, coordinates)]) < 2:
        return given
    xs = sorted(sp.Tuple(*forms).free_symbols & coordinates - set(given), key=str)
    slopes = sp.Matrix([[g.diff(x) for x in xs] for g in forms])
    rows = slopes.rref()[0].tolist() if xs and not slopes.free_symbols else []
    return given + [xs[row.index(1)] for row in rows if sum(c != 0 for c in row) == 1]


def _core(g: sp.Expr, coordinates: Set[sp.Symbol]) -> sp.Expr | None:
    """The innermost u of which g is a one-to-one function that is not linear."""
    random = [a for a in g.args if not a.free_symbols.isdisjoint(coordinates)]
    if len(random) == 1 and (g.is_Add or (g.is_Mul and g.as_independent(*coordinates)[0].is_nonzero)):
        return _core(random[0], coordinates)
    if isinstance(g, _INCREASING) or (g.is_Pow and g.exp.is_Rational and not g.exp.is_even):
        return _core(g.args[0], coordinates) or g.args[0]
    if g.is_Mul and len(odds := g.atoms(sp.exp)) == 1 and g == (e := odds.pop()) / (1 + e):
        return _core(e, coordinates)
    return None
