"""Coefficients made exact where their terms cancel.

If Y = πX + ε and X has no fourth moment, X·(Y − πX) has a variance, and X·(Y − 3.141592653589793X) has none.
"""

from collections import defaultdict
from collections.abc import Sequence

import sympy as sp

from hilbert.ground.arrays import Array
from hilbert.probability.law import Law
from hilbert.probability.quadrature.axes import Standardised

_ROUNDING = 1e-13


def cancelled(law: Law, vectors: Sequence[sp.Expr], coefficients: Array, lengths: Array) -> sp.Expr:
    """Σ coefficients·vectors, with the last nonzero coefficient fixed and the others moved by rounding."""
    sizes = abs(coefficients.astype(float)) * lengths
    kept = [
        (sp.Rational(c), v)
        for c, v, size in zip(coefficients, vectors, sizes, strict=True)
        if size > _ROUNDING * sizes.max()
    ]
    if not kept:
        return sp.S.Zero
    moves = [sp.Dummy() for _ in kept[:-1]]
    standard = Standardised(law, [v for _, v in kept])
    parts: dict[sp.Expr, list[sp.Expr]] = defaultdict(list)
    for (c, v), move in zip(kept, [*moves, 0], strict=True):
        for term in sp.Add.make_args(sp.expand(standard.substituted(v))):
            number, piece = term.as_independent(*term.free_symbols, as_Add=False)
            parts[piece].append((c + move) * number)
    still = dict.fromkeys(moves, sp.S.Zero)
    equations = []
    for terms in parts.values():
        values = [float(term.xreplace(still)) for term in terms]
        if abs(sum(values)) < _ROUNDING * sum(map(abs, values)):
            equations.append(sp.Add(*terms))
    found = next(iter(sp.linsolve(equations, moves)), None) if equations and moves else None
    shifts = [x.xreplace(still) for x in found or moves]
    return sp.Add(*((c + shift) * v for (c, v), shift in zip(kept, [*shifts, 0], strict=True)))
