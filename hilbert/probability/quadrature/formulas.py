"""What can be read from an expression as a function of one symbol: degree, coefficients, inverse."""

import math
from collections.abc import Callable
from functools import reduce
from itertools import zip_longest

import sympy as sp

from hilbert.probability.quadrature.nodes import Choice

Coefficients = list[sp.Expr]  # by ascending power

INVERSES: dict[type, Callable[[sp.Expr], sp.Expr]] = {
    sp.exp: sp.log,
    sp.log: sp.exp,
    sp.tanh: sp.atanh,
    sp.atanh: sp.tanh,
    sp.sinh: sp.asinh,
    sp.asinh: sp.sinh,
    sp.atan: sp.tan,
    sp.asin: sp.sin,
    sp.acos: sp.cos,
    sp.erf: sp.erfinv,
    sp.erfc: sp.erfcinv,
}


def is_whole_power(f: sp.Basic) -> bool:
    return bool(f.is_Pow and f.exp.is_Integer and f.exp.p > 0)


def is_compound(f: sp.Basic) -> bool:
    """Whether f is a polynomial in its arguments."""
    return bool(f.is_Add or f.is_Mul or is_whole_power(f))


def degree(f: sp.Basic, x: sp.Symbol) -> float:
    """The degree of f as a polynomial in x; infinite if it is none."""
    if f == x:
        return 1
    if x not in f.free_symbols:
        return 0
    if f.is_Add or f.is_Mul:
        degrees = [degree(g, x) for g in f.args]
        return max(degrees) if f.is_Add else sum(degrees)
    if is_whole_power(f):
        return degree(f.base, x) * int(f.exp)
    if isinstance(f, Choice) and f.arguments[0] != x:
        return max(degree(g, x) for g in f.arguments)
    if isinstance(f, sp.Piecewise) and not any(condition.has(x) for _, condition in f.args):
        return max(degree(g, x) for g, _ in f.args)
    return math.inf


def coefficients(f: sp.Expr, x: sp.Symbol) -> Coefficients | None:
    """Those of f as a polynomial in x, with nothing else multiplied out; None if it is not one."""
    if f == x:
        return [sp.S.Zero, sp.S.One]
    if x not in f.free_symbols:
        return [f]
    if is_whole_power(f) and f.exp.p <= 100:
        base = coefficients(f.base, x)
        return base and reduce(product, [base] * int(f.exp))
    if not (f.is_Add or f.is_Mul):
        return None
    parts = [part for g in f.args if (part := coefficients(g, x))]
    if len(parts) < len(f.args):
        return None
    if f.is_Mul:
        return reduce(product, parts)
    total = [sp.Add(*column) for column in zip_longest(*parts, fillvalue=sp.S.Zero)]
    while len(total) > 1 and total[-1] == 0:
        total.pop()
    return total


def product(p: Coefficients, q: Coefficients) -> Coefficients:
    terms: list[list[sp.Expr]] = [[] for _ in range(len(p) + len(q) - 1)]
    for i, a in enumerate(p):
        for j, b in enumerate(q):
            if a and b:
                terms[i + j].append(a * b)
    return [sp.Add(*column) for column in terms]


def peel(g: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, sp.Expr] | None:
    """Write g = 0 as inner = value, by undoing the one invertible function through which x enters g.

    The value may be undefined, or spurious, where g has no zero.
    """
    found = _kernels(g, x)
    if len(found) != 1 or x in found:
        return None
    kernel, u = found.pop(), sp.Dummy()
    line = coefficients(g.xreplace({kernel: u}), u)
    if line is None or len(line) != 2:
        return None
    value = -line[0] / line[1]
    if kernel.func in INVERSES:
        return kernel.args[0], INVERSES[kernel.func](value)
    if kernel.is_Pow and not kernel.exp.has(x):
        return kernel.base, value ** (1 / kernel.exp)
    if kernel.is_Pow and not kernel.base.has(x):
        return kernel.exp, sp.log(value) / sp.log(kernel.base)
    return None


def _kernels(g: sp.Expr, x: sp.Symbol) -> set[sp.Expr]:
    """What g is a polynomial in, as far as x goes."""
    if x not in g.free_symbols:
        return set()
    if is_compound(g):
        return set().union(*(_kernels(h, x) for h in g.args))
    return {g}


def is_real(f: sp.Expr) -> bool:
    """False if sympy has already found f to be complex or infinite."""
    if f.has(sp.I, sp.nan, sp.zoo, sp.oo, -sp.oo, sp.AccumBounds):
        return False
    return not any(p.base.is_Number and p.base < 0 and p.exp.is_Number for p in f.atoms(sp.Pow))
