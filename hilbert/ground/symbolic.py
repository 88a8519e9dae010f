"""Deciding whether an expression is zero, and writing it as a textbook would."""

import random
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import reduce

import sympy as sp
from sympy.core.function import AppliedUndef

from hilbert.ground import terms as T
from hilbert.ground.errors import Undecided
from hilbert.ground.terms import Terms, expression, terms
from hilbert.ground.timelimit import OutOfTime, within

SECONDS = 3.0


def is_free(g: sp.Expr) -> bool:
    """Whether g can take any value: a symbol, an undefined function or an unknown moment."""
    return bool(g.is_Symbol or isinstance(g, AppliedUndef) or getattr(g, "is_unknown", False))


def is_zero(f: sp.Expr) -> bool:
    """Whether f is zero for all values of its symbols.

    "No" rests on a point where f is not zero, and "yes" on algebra. With neither it raises `Undecided`.

    >>> is_zero(sp.log(6) - sp.log(2) - sp.log(3)), is_zero(sp.exp(-1000))
    (True, False)
    """
    if f.is_Number:
        return bool(f.is_zero)
    p = T.clear([terms(f)])[0][0]
    if not p or all(g.is_Symbol or g is sp.pi for g in T.generators(p)):
        return not p
    if any(map(_differs_from_zero, _specimens(f))):
        return False
    with suppress(OutOfTime):
        if within(SECONDS, lambda: _vanishes(expression(p))):
            return True
    raise Undecided(
        f"Cannot decide whether {f} is zero: it is at every point tried, but no proof was found. "
        "Rewrite the terms so that it cancels, or use a floating-point space."
    )


def _specimens(f: sp.Expr) -> Iterator[sp.Expr]:
    """f at some fixed arbitrary values of what is free in it, in (0, 1) first and then ever wider."""
    symbols = sorted(f.free_symbols, key=sp.default_sort_key)
    unknown = any(is_free(g) and not g.is_Symbol for g in sp.preorder_traversal(f))
    for attempt in range(16 if symbols or unknown else 1):

        def value(g: sp.Expr, attempt: int = attempt) -> sp.Expr:
            name = [a.evalf(12) if a.is_number else a for a in g.args] if g.is_Function else g
            rng = random.Random(f"{attempt} {g.func} {name} {symbols.index(g) if g in symbols else ''}")
            x = sp.Rational(rng.randint(1, 10006), 10007) * 2 ** (attempt // 2)
            x = sp.ceiling(x) + rng.randint(0, 5) if g.is_integer else x
            negative = g.is_nonpositive or (attempt and not g.is_nonnegative and rng.random() < 0.5)
            return -x if negative else x

        with suppress(TypeError, ValueError):  # such as a comparison of complex numbers
            g = f.xreplace({x: value(x) for x in symbols})
            yield g.replace(is_free, value) if unknown else g


def _differs_from_zero(c: sp.Expr) -> bool:
    if c.is_Rational:
        return bool(c)
    try:
        rough, fine = (c.evalf(digits, maxn=600, strict=True) for digits in (15, 40))
        return bool(fine.is_finite and abs(rough - fine) < abs(fine) / 10**10)
    except (ArithmeticError, TypeError, ValueError):
        return False


def _without_squares(p: Terms, of: type, other: type) -> Terms:
    """p with sin² written as 1 − cos², or the reverse."""
    total: Terms = {}
    for m, c in p.items():
        part = {m: c}
        for g, e in m:
            if isinstance(g, of) and e >= 2:
                k = e.numerator // (2 * e.denominator)
                part = T.multiply(part, terms((1 - other(g.args[0]) ** 2) ** k / g ** (2 * k)))
        T.accumulate(total, part)
    return total


def _vanishes(f: sp.Expr) -> bool:
    rewrites: list[Callable[[sp.Expr], sp.Expr]] = [
        lambda f: sp.expand(f, func=True, trig=True),
        lambda f: f.rewrite(sp.exp),
        lambda f: sp.piecewise_fold(f.rewrite(sp.Piecewise)),
        sp.simplify,
        lambda f: sp.simplify(sp.expand(f.rewrite(sp.log))),
    ]
    for rewrite in rewrites:
        if not _without_squares(T.clear([terms(rewrite(f))])[0][0], sp.sin, sp.cos):
            return True
    with suppress(sp.polys.polyerrors.BasePolynomialError, NotImplementedError):
        return bool(f.is_number and sp.minimal_polynomial(f).is_Symbol)
    return False


def tidy(f: sp.Expr) -> sp.Expr:
    """f in lowest terms, and factored where that is shorter.

    >>> r = sp.Symbol("r")
    >>> tidy(1 + r**2 - 4 * r**2 / (1 + r**2))
    (r**2 - 1)**2/(r**2 + 1)
    """
    return f if f.is_Atom else written(terms(f))


def written(p: Terms) -> sp.Expr:
    """The tidy expression for p."""
    if len(p) <= 1 and not any(g.is_Add or g.is_Function for g in T.generators(p)):
        return expression(p)
    top, c, m = T.cancel(p)
    gens = T.generators(top)
    if any(isinstance(g, sp.sin | sp.cos) for g in gens):
        forms = top, _without_squares(top, sp.sin, sp.cos), _without_squares(top, sp.cos, sp.sin)
        top = min(forms, key=len)
    if not top:
        return sp.S.Zero
    if not any(g.is_Add for g, _ in m) and all(g.is_number for g in gens | T.generators([m])):
        return _sum(T.settle(T.accumulate({}, top, m, c)))
    unit, common, parts = T.factored(top)
    c, m = c * unit, T.times(m, common)
    parts += [(terms(g), e) for g, e in m if g.is_Add and type(e) is int]
    m = frozenset((g, e) for g, e in m if not (g.is_Add and type(e) is int))
    parts = _regrouped(parts)
    for i, (part, k) in enumerate(parts):  # 1 − p reads better than −(p − 1)
        if c < 0 and k % 2 and min(part.values()) < 0:
            c, parts[i] = -c, (T.accumulate({}, part, c=-1), k)
    product = [*sp.Mul.make_args(_sum(T.settle({m: 1}))), *(_sum(part) ** k for part, k in parts)]
    return T.rational(c) * sp.Mul(*product)


def _regrouped(parts: list[tuple[Terms, int]]) -> list[tuple[Terms, int]]:
    """Factors of equal multiplicity multiplied out where that is shorter: a² − b², not (a − b)(a + b)."""
    result = []
    for k in {k for _, k in parts}:
        group = [part for part, j in parts if j == k]
        if 1 < len(group) <= 4 and sum(map(len, group)) <= 12:
            product = T.settle(reduce(T.multiply, group))
            group = [product] if len(product) < min(3, sum(map(len, group))) else group
        result += [(part, k) for part in group]
    return result


def _sum(p: Terms) -> sp.Expr:
    """p with one exponential in each term, and with erf where that is shorter than erfc."""
    products = []
    for m, c in p.items():
        exponent = [g.as_base_exp()[1] * T.rational(e) for g, e in m if g is sp.E or isinstance(g, sp.exp)]
        rest = frozenset((g, e) for g, e in m if not (g is sp.E or isinstance(g, sp.exp)))
        products.append(expression({rest: c}) * sp.exp(sp.Add(*exponent)))
    total = sp.Add(*products)
    if tails := {g: 1 - sp.erf(g.args[0]) for g in T.generators(p) if isinstance(g, sp.erfc)}:
        other = sp.expand(total.xreplace(tails), deep=False, power_exp=False)
        other = sp.Add(*(sp.expand_mul(term, deep=False) for term in sp.Add.make_args(other)))
        return other if len(sp.Add.make_args(other)) < len(p) else total
    return total
