"""Deciding whether an expression is zero, and writing it as a textbook would."""

import random
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import reduce
from itertools import combinations
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from hilbert.ground import terms as T
from hilbert.ground.errors import Undecided
from hilbert.ground.terms import ONE, Terms, expression, terms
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
    if (same := standardised(f)) != f:
        f, p = same, T.clear([terms(same)])[0][0]
    if not p:
        return True
    if any(map(_differs_from_zero, _specimens(f))):
        return False
    with suppress(OutOfTime):
        if within(SECONDS, lambda: _vanishes(expression(p))):
            return True
    raise Undecided(
        f"Cannot decide whether {f} is zero: it is at every point tried, but no proof was found. "
        "Rewrite the terms so that it cancels, or use a floating-point space."
    )


def standardised(f: sp.Expr) -> sp.Expr:
    """f with each unknown moment in its standard form."""
    moments = (g for g in T.generators(terms(f)) if getattr(g, "is_unknown", False))
    return f.xreplace({g: g.standard() for g in moments})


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


def without_squares(p: Terms, of: Any, other: Any) -> Terms:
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
        if not without_squares(T.clear([terms(rewrite(f))])[0][0], sp.sin, sp.cos):
            return True
    with suppress(sp.polys.polyerrors.BasePolynomialError, NotImplementedError):
        return bool(f.is_number and sp.minimal_polynomial(f).is_Symbol)
    return False


def nonzero_factors(f: sp.Expr) -> list[sp.Expr]:
    """The factors of f's numerator that can vanish."""
    top, _, m = T.cancel(terms(f))
    parts = [*(g for g, e in m if e > 0), *(expression(upright(part)[1]) for part, _ in T.factored(top)[2])]
    return [g for g in parts if not isinstance(g, sp.exp) and any(map(is_free, sp.preorder_traversal(g)))]


def nonzero(f: sp.Expr) -> sp.Basic:
    """The condition f ≠ 0, written as ρ ≠ 1 rather than 1 − ρ ≠ 0."""
    constant, rest = f.as_coeff_Add()
    scale, rest = rest.as_coeff_Mul()
    return sp.Ne(rest, -constant / scale, evaluate=False)


def linear_root(f: sp.Expr) -> dict[sp.Expr, sp.Expr] | None:
    """A substitution that holds where f is zero, if f is linear in something."""
    p = terms(f)
    for g in sp.ordered(T.generators(p)):
        if (slope := p.get(frozenset({(g, 1)}))) and not (rest := f - T.rational(slope) * g).has(g):
            return {g: -rest / T.rational(slope)}
    return None


def tidy(f: sp.Expr) -> sp.Expr:
    """f in lowest terms, and factored where that is shorter.

    >>> r = sp.Symbol("r")
    >>> tidy(1 + r**2 - 4 * r**2 / (1 + r**2))
    (r**2 - 1)**2/(r**2 + 1)
    """
    return f if f.is_Atom else written(terms(f))


def written(p: Terms) -> sp.Expr:
    """The tidy expression for p: one factored fraction, or a sum over its transcendental parts."""
    gens = T.generators(p)
    if len(p) <= 1 and all(g.is_Atom for g in gens):
        return _sum(p) if sp.E in gens else expression(p)
    if all(g.is_Symbol for g in gens) and all(type(e) is int for m in p for _, e in m):
        return _fraction(p)
    if any(isinstance(g, sp.exp) and not g.args[0].is_polynomial() for g in gens):
        p = terms(_sum(p, tails=False))
    if any(isinstance(g, sp.sin | sp.cos) for g in gens):
        forms = p, without_squares(p, sp.sin, sp.cos), without_squares(p, sp.cos, sp.sin)
        p = min(forms, key=len)
    if all(g.is_number and not g.is_Add for g in gens):
        return _sum(p)
    groups: dict[T.Monomial, Terms] = {}
    for m, c in p.items():
        outer = frozenset((g, _transcendental(g, e)) for g, e in m if _transcendental(g, e))
        rest = T.times(m, T.reciprocal(outer))
        part = {rest: c} if rest <= m else terms(expression({rest: c}))
        T.accumulate(groups.setdefault(outer, {}), part)
    if any(g.is_Add and e <= -1 for outer in groups for g, e in outer) or len(groups) > 40:
        return _fraction(p)
    if len(groups) == 1:
        return _fraction(*groups.values()) * _sum(dict.fromkeys(groups, 1))
    collected = sp.Add(*(_fraction(part) * _sum({outer: 1}) for outer, part in groups.items()))
    return min(collected, _fraction(p), key=sp.count_ops)


def _transcendental(g: sp.Expr, e: Any) -> Any:
    """How much of this power is not rational in what is free."""
    if is_free(g) or (g.is_Add and all(map(is_free, T.generators(terms(g))))):
        return e - e.numerator // e.denominator
    return e


def _fraction(p: Terms) -> sp.Expr:
    top, c, m = T.cancel(p)
    if not top:
        return sp.S.Zero
    # No factoring makes two terms shorter.
    unit, common, parts = T.factored(top, split=len(top) > 2)
    c, m = c * unit, T.times(m, common)
    parts += [(terms(g), e) for g, e in m if g.is_Add and type(e) is int]
    m = frozenset((g, e) for g, e in m if not (g.is_Add and type(e) is int))
    parts = _regrouped(parts)
    for i, (part, k) in enumerate(parts):
        sign, part = upright(part)
        c, parts[i] = c * sign ** abs(k), (part, k)
    # 1 − p reads better than −(p − 1).
    for i, (part, k) in sorted(enumerate(parts), key=lambda item: (item[1][1] < 0, ONE not in item[1][0])):
        if c < 0 and k % 2 and min(part.values()) < 0:
            c, parts[i] = -c, (T.accumulate({}, part, c=-1), k)
    if all(g.is_Symbol for p in ({m: 1}, *(part for part, _ in parts)) for g in T.generators(p)):
        return T.product(c, m, parts)
    product = [
        *sp.Mul.make_args(_sum(T.settle({m: 1}))),
        *(_sum(part) if k == 1 else _sum(part) ** k for part, k in parts),
    ]
    return sp.Mul(T.rational(c), *(f for f in product if f is not sp.S.One))


def upright(p: Terms) -> tuple[int, Terms]:
    """A sign, and p times it. Unknown moments come out as a variance does: E[X²] − E[X]²."""
    if not any(getattr(g, "is_unknown", False) for g in T.generators(p)):
        return 1, p
    simplest = min(p, key=lambda m: (sum(e for _, e in m), -len(m), p[m] < 0))
    return (1, p) if p[simplest] > 0 else (-1, T.accumulate({}, p, c=-1))


def _regrouped(parts: list[tuple[Terms, int]]) -> list[tuple[Terms, int]]:
    """Factors of equal multiplicity multiplied out where that is shorter: a² − b², not (a − b)(a + b)."""
    result = []
    for k in {k for _, k in parts}:
        group = [part for part, j in parts if j == k]
        if 1 < len(group) <= 6 and sum(map(len, group)) <= 16:
            chosen = (some for n in range(len(group), 1, -1) for some in combinations(group, n))
            for some in chosen:
                if all(part in group for part in some) and len(product := reduce(T.multiply, some)) == 2:
                    group = [T.settle(product), *(part for part in group if part not in some)]
        result += [(part, k) for part in group]
    return result


def _sum(p: Terms, tails: bool = True) -> sp.Expr:
    """p with erf in place of erfc where that is shorter."""
    if all(g.is_Symbol for m in p for g, _ in m):
        return expression(p)
    total = sp.Add(*(_product(m) * T.rational(c) for m, c in p.items()))
    if tails and (erfs := {g: 1 - sp.erf(g.args[0]) for g in T.generators(p) if isinstance(g, sp.erfc)}):
        parts = sp.Add.make_args(total.xreplace(erfs))
        other = sp.Add(*(sp.expand_mul(term, deep=False) for term in parts))
        return other if len(sp.Add.make_args(other)) < len(p) else total
    return total


def _product(m: T.Monomial) -> sp.Expr:
    """m with one exponential, and with √(1 − x)·√(1 + x) under one root."""
    powers = {g: e for g, e in m if not (g is sp.E or isinstance(g, sp.exp))}
    exponent = sp.Add(*(g.as_base_exp()[1] * T.rational(e) for g, e in m if g not in powers))
    for g, h in combinations([g for g, e in powers.items() if g.is_Add and type(e) is not int], 2):
        if powers.get(g) == powers.get(h, 0) and (g + h).is_Rational and g + h > 0:
            both = sp.expand(g * h)
            powers[both] = T.number(powers.get(both, 0) + powers.pop(g))
            del powers[h]
    product = expression({frozenset(powers.items()): 1})
    if exponent is sp.S.Zero:
        return product
    return product * sp.exp(exponent if exponent.is_polynomial() else tidy(exponent))
