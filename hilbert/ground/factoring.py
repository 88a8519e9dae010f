"""Exact division and factoring in sympy's polynomial rings over the integers, at a bounded cost."""

import random
from collections.abc import Sequence
from heapq import heappop, heappush
from math import gcd, prod
from operator import floordiv
from typing import Any

import sympy as sp
from sympy.polys.rings import PolyRing

Poly = Any
MAX_DEGREE = 40


def divide(f: Poly, g: Poly) -> Poly | None:
    """f/g, or None if g does not divide f. Unlike sympy's division it stops at the first obstacle."""
    ring, low = f.ring, min(g)
    if not f:
        return f
    if ring.monomial_div(max(f), max(g)) is None or ring.monomial_div(min(f), low) is None:
        return None
    if (room := ring.monomial_div(f.degrees(), g.degrees())) is None:
        return None
    rest, queue, quotient = dict(f), sorted(f), ring.zero
    while queue:
        term = heappop(queue)
        if not rest[term]:
            continue
        m = ring.monomial_div(term, low)
        c, remainder = divmod(rest[term], g[low])
        if m is None or remainder or ring.monomial_div(room, m) is None:
            return None
        quotient[m] = c
        for n, d in g.items():
            key = ring.monomial_mul(m, n)
            if key in rest:
                rest[key] -= c * d
            else:
                rest[key] = -c * d
                heappush(queue, key)
    return quotient


def _is_irreducible(f: Poly) -> bool:
    """A quick sufficient test, where sympy's factoring in many variables is slow."""
    degrees = f.degrees()
    for i, degree in enumerate(degrees):
        if degree == 1 and sum(m[i] for m in f) in (1, len(f) - 1):
            return True  # ax + b, with a or b a monomial
    if sum(map(bool, degrees)) <= 2 or (total := max(map(sum, f))) > 12:
        return False
    # Factors would survive on a line. Its polynomial is read off one value, in a huge base.
    rng, base = random.Random(0), sum(map(abs, f.values())) << (8 * total + 2)
    point = [rng.randint(1, 99) * base + rng.randint(-99, 99) for _ in degrees]
    value = sum(c * prod(x**e for x, e in zip(point, m, strict=True) if e) for m, c in f.items())
    digits = []
    while value:
        value, digit = divmod(value + base // 2, base)
        digits.append(digit - base // 2)
    line = PolyRing("x0", sp.ZZ).from_list(digits[::-1])
    return len(digits) == total + 1 and bool(line.is_irreducible)


def factors(f: Poly, steps: Sequence[int] = ()) -> tuple[int, list[tuple[Poly, int]]]:
    """The sign and the factors of f, whose terms have nothing in common. A large f is left whole.

    If f is a polynomial in the generators' powers `steps`, so are the factors.
    """
    steps = [gcd(step, *(m[i] for m in f)) for i, step in enumerate(steps)]
    if any(step > 1 for step in steps):
        sign, parts = factors(f.ring.dtype({tuple(map(floordiv, m, steps)): c for m, c in f.items()}))
        return sign, [(part.inflate(steps), k) for part, k in parts]
    sign = 1 if f[max(f)] > 0 else -1
    degrees = f.degrees()
    used = sum(map(bool, degrees))
    if len(f) * used > 1500 or used > 14 or max(degrees) > MAX_DEGREE or _is_irreducible(f):
        return sign, [(f * sign, 1)]
    small = f.ring.clone(symbols=[x for x, d in zip(f.ring.symbols, degrees, strict=True) if d])
    unit, parts = f.set_ring(small).factor_list()
    return int(unit), [(part.set_ring(f.ring), k) for part, k in parts]
