"""Expressions multiplied out: {monomial: rational}, a monomial being a set of (generator, exponent).

This is a polynomial ring whose generators need not be known beforehand and whose exponents are any
rationals, so that π and √π, or eˣ and e⁻ˣ, are powers of one generator. A sum is a generator only under a
root or in a denominator, and there it is factored, so that fractions need no greatest common divisors.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cmp_to_key, reduce
from math import gcd, lcm, prod
from typing import Any

import sympy as sp
from sympy.polys.rings import PolyRing

from hilbert.ground.errors import TooLarge
from hilbert.ground.factoring import Poly, divide, factors

Monomial = frozenset[tuple[sp.Expr, Any]]
Terms = dict[Monomial, Any]
ONE: Monomial = frozenset()
MAX_PRODUCTS = 2_000_000
_SMALL_PRIMES = {"limit": 10_000, "use_rho": False, "use_pm1": False}  # the other methods can raise


def number(r: Any) -> Any:
    """A rational of any kind as an int or as an element of QQ, which are quick."""
    return r.numerator if r.denominator == 1 else sp.QQ(r.numerator, r.denominator)


def rational(c: Any) -> sp.Expr:
    return sp.Integer(c) if type(c) is int else sp.Rational(c.numerator, c.denominator)


def times(m: Monomial, n: Monomial) -> Monomial:
    if not (m and n):
        return m or n
    powers = dict(m)
    for g, e in n:
        if total := powers.pop(g, 0) + e:
            powers[g] = total if type(total) is int else number(total)
    return frozenset(powers.items())


def accumulate(total: Terms, p: Terms, m: Monomial = ONE, c: Any = 1) -> Terms:
    """Add c·m·p to ``total``, in place."""
    for n, d in p.items():
        key = times(m, n)
        if value := (total.pop(key) + c * d if key in total else c * d):
            total[key] = value
    return total


def add(ps: Iterable[Terms]) -> Terms:
    total: Terms = {}
    for p in ps:
        accumulate(total, p)
    return total


def multiply(p: Terms, q: Terms) -> Terms:
    if len(p) * len(q) > MAX_PRODUCTS:
        raise TooLarge(
            f"A product of {len(p)} by {len(q)} symbolic terms is past the limit of {MAX_PRODUCTS:,}. "
            "Give some of the parameters values, or use fewer terms."
        )
    total: Terms = {}
    for m, c in p.items():
        accumulate(total, q, m, c)
    return total


def power(p: Terms, k: int) -> Terms:
    if len(p) == 1:
        ((m, c),) = p.items()
        c = c**k if k >= 0 else number(sp.QQ(1) / c) ** -k
        return {frozenset((g, number(e * k)) for g, e in m if k): c}
    if k < 0:
        return power(_inverse(expression(p)), -k)
    result: Terms = {ONE: 1}
    for _ in range(k):
        result = multiply(result, p)
    return result


def is_compound(g: sp.Expr) -> bool:
    """Whether whole powers of this generator can be multiplied out."""
    return bool(g.is_Add or g.is_Mul or g.is_Rational or (g.is_Pow and g.exp.is_Rational))


def settle(p: Terms) -> Terms:
    """Multiply out what has stopped being a root or a denominator: (√2)³ is 2√2."""
    total: Terms = {}
    pending: dict[Monomial, Terms] = {}
    for m, c in p.items():
        if whole := [(g, k) for g, e in m if not g.is_Symbol and (k := _whole_part(g, e))]:
            pending.setdefault(frozenset(whole), {})[times(m, reciprocal(frozenset(whole)))] = c
        elif c:
            total[m] = c
    for factors_, rest in pending.items():
        powers = (power(terms(g.args[0] if type(g) is sp.Abs else g), k) for g, k in factors_)
        accumulate(total, settle(multiply(rest, reduce(multiply, powers))))
    return total


def _whole_part(g: sp.Expr, e: Any) -> int:
    """How much of this power can be multiplied out."""
    if (e >= 1 and is_compound(g)) or (e < 0 and g.is_Rational):
        return int(e.numerator // e.denominator)
    return 2 if type(g) is sp.Abs and e >= 2 else 0


@sp.cacheit  # type: ignore[untyped-decorator]
def _terms(f: sp.Expr) -> Terms:
    if f.is_Add:
        return add(map(terms, f.args))
    if f.is_Mul:
        product = terms(f.args[0])
        for factor in f.args[1:]:
            product = multiply(product, terms(factor))
        return settle(product)
    if f.is_Pow or isinstance(f, sp.exp):
        return settle(_power(*f.as_base_exp()))
    if f is sp.I:
        return _power(sp.S.NegativeOne, sp.S.Half)
    if isinstance(f, sp.log) and f.args[0].is_Rational:
        primes = sp.factorrat(f.args[0], **_SMALL_PRIMES)
        return {frozenset({(sp.log(p), 1)}): int(k) for p, k in primes.items()}
    if isinstance(f, sp.erf):
        return accumulate({ONE: 1}, terms(sp.erfc(f.args[0])), c=-1)
    if isinstance(f, sp.erfc) and f.args[0].could_extract_minus_sign():
        return accumulate({ONE: 2}, terms(sp.erfc(-f.args[0])), c=-1)
    if (
        isinstance(f, sp.factorial)
        and (shift := f.args[0].as_coeff_Add())[0].is_Integer
        and 0 < shift[0] < 50
    ):
        return terms(sp.factorial(shift[1]) * sp.Mul(*(shift[1] + i + 1 for i in range(shift[0]))))
    if isinstance(f, sp.gamma) and f.has(sp.floor, sp.ceiling):  # as k·Γ(k), it would be undefined at 0
        return terms(sp.factorial(f.args[0] - 1))
    if isinstance(f, sp.gamma | sp.beta | sp.polygamma) and (simpler := f._eval_expand_func()) != f:
        return terms(simpler)
    return {frozenset({(f, 1)}): 1}


def terms(f: sp.Expr) -> Terms:
    """f multiplied out. The result is shared: copy it before changing it."""
    if f.is_Rational:
        return {ONE: number(f)} if f.p else {}
    return {frozenset({(f, 1)}): 1} if f.is_Symbol else _terms(f)


def _power(base: sp.Expr, exponent: sp.Expr) -> Terms:
    if exponent.is_Integer:
        return power(terms(base), int(exponent))
    if exponent.is_Rational:
        if base.is_Integer and base > 0:
            primes = sp.factorint(base, **_SMALL_PRIMES).items()
            return {frozenset((sp.Integer(p), number(k * exponent)) for p, k in primes): 1}
        return {frozenset({(base, number(exponent))}): 1}
    product: Terms = {ONE: 1}
    for m, c in terms(exponent).items():
        g = base ** expression({m: 1})
        plain = m and g.as_base_exp()[0] == base and not is_compound(g)
        factor = {frozenset({(g, number(c))}): 1} if plain else terms(base ** expression({m: c}))
        product = multiply(product, factor)
    return product


def _raised(g: sp.Expr, e: Any) -> sp.Expr:
    if e == 1:
        return g
    if g.is_Symbol or is_compound(g):
        return g ** rational(e)
    base, exponent = g.as_base_exp()
    return base ** (exponent * rational(e))


def expression(p: Terms) -> sp.Expr:
    if len(p) == 1 and ONE in p:
        return rational(p[ONE])
    if all(type(e) is int and (g.is_Symbol or hasattr(g, "is_unknown")) for m in p for g, e in m):
        # Nothing can simplify, so all that sympy's slow constructors would do is sort.
        products = []
        for m, c in p.items():
            powers = [g if e == 1 else sp.Pow(g, e, evaluate=False) for g, e in m]
            products.append(_sorted(sp.Mul, [rational(c)] * (c != 1), powers))
        return _sorted(sp.Add, [f for f in products if f.is_Number], [f for f in products if not f.is_Number])
    return sp.Add(*(sp.Mul(rational(c), *(_raised(g, e) for g, e in m)) for m, c in p.items()))


def product(c: Any, m: Monomial, parts: Sequence[tuple[Terms, int]]) -> sp.Expr:
    """What `factored` gives, as an expression. Its generators are symbols, so nothing can simplify."""
    if not m and len(parts) == 1 and parts[0][1] == 1:  # sympy would multiply out a lone sum
        return expression(accumulate({}, parts[0][0], c=c))
    powers = [(g, rational(e)) for g, e in m] + [(expression(part), k) for part, k in parts]
    factors_ = [g if e == 1 else sp.Pow(g, e, evaluate=False) for g, e in powers]
    if len({g for g, _ in powers}) < len(powers):
        return sp.Mul(rational(c), *factors_)
    return _sorted(sp.Mul, [rational(c)] * (c != 1), factors_)


def _sorted(operation: Any, first: list[sp.Expr], rest: list[sp.Expr]) -> sp.Expr:
    args = first + sorted(rest, key=cmp_to_key(sp.Basic.compare))
    return args[0] if len(args) == 1 else operation(*args, evaluate=False)


def generators(p: Iterable[Monomial]) -> set[sp.Expr]:
    return {g for m in p for g, _ in m}


def group(p: Terms, chosen: Callable[[sp.Expr], Any]) -> dict[Monomial, Terms]:
    """p as a polynomial in the chosen generators: each of their monomials, and its coefficient."""
    groups: dict[Monomial, Terms] = {}
    for m, c in p.items():
        inner = frozenset(pair for pair in m if chosen(pair[0]))
        groups.setdefault(inner, {})[m - inner] = c
    return groups


def reciprocal(m: Monomial) -> Monomial:
    return frozenset((g, -e) for g, e in m)


def content(ps: Sequence[Terms]) -> tuple[Any, Monomial]:
    """The rational and the monomial that leave coprime integers and lowest exponents of zero."""
    rows = [dict(m) for p in ps for m in p]
    lowest = ((g, min(row.get(g, 0) for row in rows)) for g in {g for row in rows for g in row})
    values = [c for p in ps for c in p.values()]
    c = sp.QQ(gcd(*(c.numerator for c in values)) or 1, lcm(*(c.denominator for c in values)))
    return number(c), frozenset((g, e) for g, e in lowest if e)


def clear(ps: Sequence[Terms]) -> tuple[list[Terms], Any, Monomial]:
    """Polynomials over the integers, and the common factor c·m by which they fall short of ``ps``."""
    scale, common = 1, ONE
    ps = list(ps)
    while True:
        c, m = content(ps)
        if c == 1 and not m:
            return ps, scale, common
        ps = [accumulate({}, p, reciprocal(m), number(sp.QQ(1) / c)) for p in ps]
        ps = [settle(p) for p in ps] if m else ps
        scale, common = scale * c, times(common, m)


def _order(g: sp.Expr) -> tuple[Any, ...]:
    return (1, g.name, getattr(g, "dummy_index", 0)) if g.is_Symbol else (2 * (not g.is_number), g.sort_key())


@cache
def _ring(n: int) -> PolyRing:
    return PolyRing([sp.Symbol(f"x{i}") for i in range(n)], sp.ZZ)


def in_ring(ps: Sequence[Terms]) -> tuple[list[Poly], Callable[[Poly], Terms]]:
    """Cleared terms as elements of one of sympy's polynomial rings, and the way back."""
    unit: dict[sp.Expr, int] = {}
    for g, e in {pair for p in ps for m in p for pair in m}:
        unit[g] = lcm(unit.get(g, 1), e.denominator)
    gens = sorted(unit, key=_order)
    ring = _ring(len(gens) or 1)
    place = {g: i for i, g in enumerate(gens)}

    def exponents(m: Monomial) -> tuple[int, ...]:
        vector = [0] * ring.ngens
        for g, e in m:
            vector[place[g]] = (e * unit[g]).numerator
        return tuple(vector)

    def back(f: Poly) -> Terms:
        return {
            frozenset(
                (g, e if unit[g] == 1 else number(sp.QQ(e, unit[g])))
                for g, e in zip(gens, vector, strict=False)
                if e
            ): int(c)
            for vector, c in f.items()
        }

    return [ring.dtype({exponents(m): c.numerator for m, c in p.items()}) for p in ps], back


def factored(p: Terms, split: bool = True) -> tuple[Any, Monomial, list[tuple[Terms, int]]]:
    """p as a rational, times a monomial, times powers of polynomials."""
    (p,), c, m = clear([p])
    if len(p) <= 1:
        return c * p.get(ONE, 0), m, []
    if not split:
        gens = sorted(generators(p), key=_order)
        sign = 1 if p[max(p, key=lambda n: [dict(n).get(g, 0) for g in gens])] > 0 else -1
        return c * sign, m, [(accumulate({}, p, c=sign), 1)]
    (f,), back = in_ring([p])
    sign, parts = factors(f)
    return c * sign, m, [(back(part), k) for part, k in parts]


@sp.cacheit  # type: ignore[untyped-decorator]
def _inverse(f: sp.Expr) -> Terms:
    p = terms(f)
    gens = generators(p)
    if gens and len(gens) <= 4 and all(g.is_Integer and e.denominator == 2 for m in p for g, e in m):
        root = max(gens)  # a sum of square roots: multiply by its conjugate
        conjugate = {m: c * prod(-1 for g, _ in m if g == root) for m, c in p.items()}
        if norm := settle(multiply(p, conjugate)):
            return settle(multiply(conjugate, power(norm, -1)))
    c, m, parts = factored(p)
    if not c:
        return terms(sp.zoo)
    for part, k in parts:
        m = times(m, frozenset({(expression(part), k)}))
    return settle(power({m: c}, -1))


def cancel(p: Terms) -> tuple[Terms, Any, Monomial]:
    """p in lowest terms: a polynomial, times a rational, times a monomial that holds the denominators."""
    (top,), c, m = clear([p])
    below = [(g, e) for g, e in m if e < 0 and g.is_Add]
    below = [(g, e) for g, e in below if content([terms(g)]) == (1, ONE) and len(terms(g)) > 1]
    if not below or len(top) < 2:
        return top, c, m
    (f, *divisors), back = in_ring([top, *(terms(g) for g, _ in below)])
    for (g, e), divisor in zip(below, divisors, strict=True):
        while e < 0 and (quotient := divide(f, divisor)) is not None:
            f, e, m = quotient, e + 1, times(m, frozenset({(g, 1)}))
    return back(f), c, m


def lowest(p: Terms) -> Terms:
    """p over a common denominator, with common factors cancelled."""
    if not any(e < 0 and g.is_Add for m in p for g, e in m):
        return p
    top, c, m = cancel(p)
    return settle(accumulate({}, top, m, c))
