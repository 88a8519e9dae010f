"""A table of sums: the shapes that a probability times a random variable usually has."""

from math import comb, prod

import sympy as sp
from sympy.functions.combinatorial.numbers import stirling

from hilbert.ground import terms as T
from hilbert.ground.symbolic import tidy
from hilbert.probability.exact.facts import coefficients
from hilbert.probability.exact.kernels import Interval, Shape
from hilbert.probability.exact.kinks import NoFormula


def monomial_sum(m: T.Monomial, on: Interval) -> sp.Expr:
    """Σ xʲrˣ over low ≤ x < high, alone, over i!, or over i!(n − i)!, where i counts from low."""
    shape, x, n = Shape.of(m, on.x), on.x, on.high - on.low - 1
    j, q = shape.degree(x), coefficients(shape.exponent, x)
    if shape.powers.get(i := x - on.low + 1) == -1 == shape.powers.get(sp.factorial(i - 1)):
        # 1/(i·(i − 1)!) is 1/i!, which lacks its first term.
        f = T.expression({m: 1}) * i * sp.factorial(i - 1) / sp.factorial(y := sp.Dummy("y", integer=True))
        f = f.xreplace({x: y + on.low - 1})
        shifted = on._replace(x=y, low=sp.S.Zero, high=on.high - on.low + 1)
        total = sp.Add(*(T.rational(c) * monomial_sum(n, shifted) for n, c in T.terms(f).items()))
        return total - f.xreplace({y: sp.S.Zero})
    if (
        not q
        or len(q) > 2
        or not all(isinstance(g, sp.factorial) and k == -1 for g, k in shape.powers.items())
    ):
        raise NoFormula
    r, t = tidy(sp.exp(q[1])) if len(q) == 2 else sp.S.One, sp.Dummy("t")
    counted = {sp.expand(g.args[0]) for g in shape.powers}
    if on.high is sp.oo and not counted:
        on.need(1 - r)
        generating = 1 / (1 - t)
    elif on.high is sp.oo and counted == {x - on.low}:
        generating = sp.exp(t)
    elif counted == {x - on.low, sp.expand(on.high - 1 - x)}:
        generating = (1 + t) ** n / sp.factorial(n)
    elif len(counted) == 4 and r == 1 and {x - on.low, sp.expand(on.high - 1 - x)} < counted:
        return shape.constant * sp.exp(q[0]) * _vandermonde(j, counted, x)
    elif not counted and r == 1:
        primitive = sp.bernoulli(j + 1, x) / (j + 1)
        return shape.constant * sp.exp(q[0]) * on.across(primitive)
    else:
        raise NoFormula
    total = sp.S.Zero
    for i, weight in enumerate(_falling(j, on.low)):
        total += weight * t**i * generating.diff(t, i)
    return shape.constant * sp.exp(q[0]) * r**on.low * total.xreplace({t: r})


def _vandermonde(j: int, counted: set[sp.Expr], x: sp.Symbol) -> sp.Expr:
    """Σ xʲ/((x − a)!(x − a′)!(b − x)!(b′ − x)!), from the hypergeometric law's factorial moments."""
    starts, ends = ([g - side * x for g in sp.ordered(counted) if g.coeff(x) == side] for side in (1, -1))
    if len(starts) != 2 or len(ends) != 2:
        raise NoFormula
    n, a = sum(starts) + sum(ends), -starts[0]
    total = sp.S.Zero
    for i, weight in enumerate(_falling(j, a)):
        total += weight * prod((ends[0] - a - r) * (ends[1] - a - r) / (n - r) for r in range(i))
    return total * sp.factorial(n) / prod(sp.factorial(b + s) for b in ends for s in starts)


def _falling(j: int, start: sp.Expr) -> list[sp.Expr]:
    """The coefficients of (start + i)ʲ in 1, i, i(i − 1), …."""
    return [
        sum(comb(j, k) * start ** (j - k) * stirling(k, n) for k in range(n, j + 1)) for n in range(j + 1)
    ]
