"""Turn the standard normal axes so that as few as possible enter other than polynomially.

A logistic model in twenty normal covariates is then a one-dimensional integral.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import sympy as sp

from hilbert.ground.arrays import Array
from hilbert.probability.quadrature.axes import NORMAL, Axis
from hilbert.probability.quadrature.formulas import is_compound
from hilbert.probability.quadrature.rewriting import rebuilt

Form = dict[sp.Symbol, float]
_ROUNDING = 1e-14


def turned(
    axes: list[Axis], functions: Sequence[sp.Expr], others: Sequence[sp.Expr]
) -> tuple[list[Axis], Callable[[sp.Expr], sp.Expr]]:
    """New axes, and the map that rewrites expressions in them. No use of `others` counts as polynomial."""
    normals = {axis.symbol: axis for axis in axes if axis.family == NORMAL}
    if len(normals) < 2:
        return axes, _unchanged
    rest = [axis for axis in axes if axis.symbol not in normals]
    uses = [*others, *(e for axis in rest for e in axis.expressions)]
    forms = [form for f in uses for form in _forms(f, normals, True)]
    forms += [form for f in functions for form in _forms(f, normals, False)]
    mixed = {x for form in forms if len(form) > 1 for x in form}
    symbols = [x for x in normals if x in mixed]
    basis = _orthonormal([np.array([form.get(x, 0.0) for x in symbols]) for form in forms])
    if len(basis) == len(symbols):
        return axes, _unchanged
    # The axes keep their symbols: the turned variables are standard normal too.
    rotation = np.array(_orthonormal([*basis, *np.eye(len(symbols))]))
    turning = dict.fromkeys(symbols)

    def turn(f: sp.Basic) -> sp.Basic:
        if f.free_symbols.isdisjoint(turning):
            return f
        if f.is_Relational:
            return rebuilt(f, (turn(f.lhs - f.rhs), sp.S.Zero))
        form, terms = _split(f, turning)
        if not form:
            return rebuilt(f, tuple(map(turn, f.args)))
        new = rotation @ [form.get(x, 0.0) for x in symbols]
        new[abs(new) < _ROUNDING * abs(new).max()] = 0
        return sp.Add(
            *(sp.Rational(c) * x for c, x in zip(new, symbols, strict=True) if c), *map(turn, terms)
        )

    return [*normals.values(), *(axis.map(turn) for axis in rest)], turn


def _unchanged(f: sp.Expr) -> sp.Expr:
    return f


def _split(f: sp.Basic, normals: dict[sp.Symbol, Axis] | dict[sp.Symbol, None]) -> tuple[Form, list[sp.Expr]]:
    """The part of a sum that is linear in the normals, and the other terms."""
    form: Form = {}
    terms = []
    for term in f.args if f.is_Add else [f]:
        x = next(iter(symbols)) if len(symbols := term.free_symbols) == 1 else None
        if x in normals and (term == x or (term.is_Mul and x in term.args and (term / x).is_number)):
            form[x] = form.get(x, 0.0) + float(term / x)
        else:
            terms.append(term)
    return form, terms


def _forms(f: sp.Basic, normals: dict[sp.Symbol, Axis], inside: bool) -> Iterator[Form]:
    """The linear forms that stand inside functions other than sums, products and whole powers."""
    if f.free_symbols.isdisjoint(normals):
        return
    if f.is_Relational:
        f = f.lhs - f.rhs
    form, terms = _split(f, normals) if inside else ({}, [])
    if form:
        yield form
    for g in terms if form else f.args:
        yield from _forms(g, normals, inside or not is_compound(f))


def _orthonormal(vectors: list[Array]) -> list[Array]:
    """Gram–Schmidt, twice over, which skips the dependent vectors."""
    basis: list[Array] = []
    for v in vectors:
        rest = v
        for _ in range(2 if basis else 0):
            rest = rest - np.array(basis) @ rest @ basis
        if (length := np.linalg.norm(rest)) > _ROUNDING / 2 * np.linalg.norm(v):
            basis.append(rest / length)
    return basis
