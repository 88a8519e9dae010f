"""A table of integrals: the shapes that a density times a random variable usually has."""

from collections.abc import Callable
from math import comb, perm, prod
from typing import NamedTuple

import sympy as sp

from hilbert.ground import terms as T
from hilbert.ground.symbolic import is_zero, tidy
from hilbert.probability.exact.facts import Facts, Margin, coefficients
from hilbert.probability.exact.kinks import NoFormula, peel


class Shape(NamedTuple):
    """constant · exp(exponent) · Π baseᵖᵒʷᵉʳ, where every base holds x."""

    constant: sp.Expr
    exponent: sp.Expr
    powers: dict[sp.Expr, sp.Expr]

    @classmethod
    def of(cls, m: T.Monomial, x: sp.Symbol) -> "Shape":
        exponent, powers = sp.S.Zero, dict[sp.Expr, sp.Expr]()
        inner = frozenset((g, e) for g, e in m if x in g.free_symbols)
        for g, e in inner:
            base, k = (g, 1) if T.is_compound(g) else g.as_base_exp()
            if x not in base.free_symbols:
                exponent += k * T.rational(e) * sp.log(base)
            elif sp.S(k).has(x):
                raise NoFormula
            else:
                powers[base] = powers.get(base, 0) + k * T.rational(e)
        return cls(T.expression({m - inner: 1}), exponent, powers)

    def degree(self, x: sp.Symbol) -> int:
        """Takes out the power of x, if it is a whole one."""
        k = self.powers.get(x, sp.S.NegativeOne)
        return int(self.powers.pop(x)) if k.is_Integer and k >= 0 else 0


class Interval(NamedTuple):
    """Where x runs, what is known there, and how to ask for what convergence needs."""

    x: sp.Symbol
    low: sp.Expr
    high: sp.Expr
    facts: Facts
    require: Callable[[Margin, Facts], None]

    @property
    def inside(self) -> Facts:
        return self.facts.assuming(Margin(self.x - self.low, True), Margin(self.high - self.x, True))

    def need(self, positive: sp.Expr) -> None:
        self.require(Margin(positive.xreplace({sp.I: sp.S.Zero}), True), self.facts)

    def across(self, antiderivative: sp.Expr) -> sp.Expr:
        """Its change over the interval, given that it vanishes at an infinite end."""
        ends = (self.high, 1), (self.low, -1)
        return sp.Add(*(s * antiderivative.xreplace({self.x: end}) for end, s in ends if not end.is_infinite))


def integral(f: sp.Expr, on: Interval) -> sp.Expr:
    return sp.Add(*(T.rational(c) * monomial_integral(m, on) for m, c in T.terms(f).items()))


def monomial_integral(m: T.Monomial, on: Interval) -> sp.Expr:
    x, shape = on.x, Shape.of(m, on.x)
    j = shape.degree(x)
    q = coefficients(shape.exponent, x)
    if (
        q
        and len(q) <= 3
        and all(isinstance(g, sp.erfc) and k.is_Integer and k > 0 for g, k in shape.powers.items())
    ):
        rule = _gaussian if len(q) == 3 else _exponential
        return shape.constant * rule(j, [*map(tidy, q), sp.S.Zero], shape.powers, on)
    return shape.constant * _powers(j, shape, on)


def _tails(tails: dict[sp.Expr, sp.Expr], on: Interval) -> tuple[sp.Expr, sp.Expr]:
    """A product of erfc's of linear functions, and its derivative."""
    if any(len(coefficients(g.args[0], on.x) or ()) != 2 for g in tails):
        raise NoFormula
    product = sp.Mul(*(g**k for g, k in tails.items()))
    return product, product.diff(on.x)


def _exponential(j: int, q: list[sp.Expr], tails: dict[sp.Expr, sp.Expr], on: Interval) -> sp.Expr:
    """∫ xʲ exp(q₁x) Π erfc, by parts."""
    x, rate = on.x, q[1]
    for end, side in (on.high, 1), (on.low, -1):
        if end.is_infinite and not any(on.facts.holds(side * g.args[0].diff(x), True) for g in tails):
            on.need(-side * rate)
    if rate == 0:
        primitive = x ** (j + 1) / (j + 1)
    else:
        primitive = (
            sp.exp(rate * x)
            * sp.Add(*(perm(j, i) * x ** (j - i) / (-rate) ** i for i in range(j + 1)))
            / rate
        )
    product, slope = _tails(tails, on)
    return sp.exp(q[0]) * (on.across(primitive * product) - integral(primitive * slope, on))


def _gaussian(j: int, q: list[sp.Expr], tails: dict[sp.Expr, sp.Expr], on: Interval) -> sp.Expr:
    """∫ xʲ exp(q₀ + q₁x + q₂x²) Π erfc. With x = mean + sd·z, by parts down to j = 0."""
    if on.low.is_infinite or on.high.is_infinite:
        on.need(-q[2])
    elif not on.facts.holds(-q[2], True):
        raise NoFormula
    x, mean, variance = on.x, tidy(-q[1] / (2 * q[2])), tidy(-1 / (2 * q[2]))
    sd = on.facts.assuming(Margin(-q[2], True)).refine(sp.sqrt(variance))
    bell = sp.exp(-((x - mean) ** 2) / (2 * variance))
    # xʲ·bell = moment·bell − (rest·bell)′
    moment, rest, before = sp.S.One, sp.S.Zero, (sp.S.Zero, sp.S.Zero)
    for i in range(j):
        after = mean * moment + i * variance * before[0], mean * rest + variance * (i * before[1] + x**i)
        before, (moment, rest) = (moment, rest), (T.expression(T.terms(a)) for a in after)
    product, slope = _tails(tails, on)
    total = integral(rest * bell * slope, on) - on.across(rest * bell * product)
    if moment != 0:
        lines = [coefficients(g.args[0], x) or [] for g, k in tails.items() for _ in range(k)]
        lines = [[tidy(a + b * mean), tidy(b * sd)] for a, b in lines]
        low, high = (end if end.is_infinite else tidy((end - mean) / sd) for end in (on.low, on.high))
        total += moment * sd * sp.sqrt(2 * sp.pi) * _normal_mean(lines, low, high, on.facts)
    return sp.exp(tidy(q[0] + mean**2 / (2 * variance))) * total


def _normal_mean(lines: list[list[sp.Expr]], low: sp.Expr, high: sp.Expr, facts: Facts) -> sp.Expr:
    """E[Π erfc(a + bZ); low < Z < high] for a standard normal Z."""
    root, k = sp.sqrt(2), len(lines)
    if all(a == 0 and is_zero(2 * b**2 - 1) for a, b in lines):
        t = sp.Dummy("t")
        primitive = sp.Poly(prod(t if b > 0 else 2 - t for _, b in lines), t).integrate().as_expr()
        return (primitive.subs(t, sp.erfc(low / root)) - primitive.subs(t, sp.erfc(high / root))) / 2
    whole = (low, high) == (-sp.oo, sp.oo)
    if k == 1 and whole:
        return sp.erfc(lines[0][0] / sp.sqrt(1 + 2 * lines[0][1] ** 2))
    if any(a != 0 for a, _ in lines) or not {low, high} <= {-sp.oo, sp.S.Zero, sp.oo} or k + (not whole) > 3:
        raise NoFormula
    # An orthant probability in at most three dimensions, by Sheppard's formula.
    loadings = [-root * b / facts.refine(sp.sqrt(1 + 2 * b**2)) for _, b in lines]
    loadings += [] if whole else [sp.Integer(1 if low == 0 else -1)]
    angles = sp.Add(*(sp.asin(tidy(r * s)) for i, r in enumerate(loadings) for s in loadings[:i]))
    return (1 + 2 * angles / sp.pi) / (1 if whole else 2)


def _powers(j: int, shape: Shape, on: Interval) -> sp.Expr:
    """∫ xʲ exp(…) Π |x − root|ᵖ logᵏ|x − root|, with one root or two."""
    x, inside, constant = on.x, on.inside, sp.S.One
    if any(g.is_Add and len(coefficients(g, x) or ()) != 2 for g in shape.powers):
        return _by_substitution(j, shape, on)
    distances: dict[sp.Expr, list[sp.Expr]] = {}  # |x − root|: its power, and that of its logarithm
    for g, k in shape.powers.items():
        base = g.args[0] if isinstance(g, sp.log) else g
        line = coefficients(base, x) or []
        if len(line) != 2 or not (side := inside.sign(x + line[0] / line[1], False)):
            raise NoFormula
        distance, scale = side * (x + tidy(line[0] / line[1])), side * line[1]
        entry = distances.setdefault(distance, [sp.S.Zero, sp.S.Zero])
        if base is g:
            constant, entry[0] = constant * scale**k, entry[0] + k
        elif not (k.is_Integer and k > 0):
            raise NoFormula
        elif scale != 1:
            rest = sp.Mul(*(h**n for h, n in shape.powers.items() if h != g))
            return integral(
                x**j * sp.exp(shape.exponent) * rest * (sp.log(scale) + sp.log(distance)) ** k, on
            )
        else:
            entry[1] += k
    if not distances and (side := inside.sign(x, False)):
        distances[side * x] = [sp.S.Zero, sp.S.Zero]
    if not 1 <= len(distances) <= 2:
        raise NoFormula
    ends = {d: [d.xreplace({x: end}) for end in (on.low, on.high)][:: d.coeff(x)] for d in distances}
    ends = {d: [tidy(end) if not end.has(sp.oo) else sp.oo for end in pair] for d, pair in ends.items()}
    first, *second = sorted(distances, key=lambda d: (ends[d][0] != 0, bool(d.coeff(x) < 0)))
    y, side = sp.Dummy("y", positive=True), first.coeff(x)
    root = x - side * first
    exponent = shape.exponent.xreplace({x: root + side * y})
    (s, logs), (low, high) = distances[first], ends[first]
    total = sp.S.Zero
    for i in range(j if root == 0 else 0, j + 1):
        if not second:
            value = _gamma(s + i, int(logs), exponent, Interval(y, low, high, on.facts, on.require))
        elif exponent == 0 and low == 0:
            other = tidy(second[0].xreplace({x: root + side * y}))
            r, others = distances[second[0]]
            value = _beta(s + i, int(logs), other, r, others, on._replace(x=y, low=low, high=high))
        else:
            raise NoFormula
        total += comb(j, i) * root ** (j - i) * side**i * value
    return constant * total


def _by_substitution(j: int, shape: Shape, on: Interval) -> sp.Expr:
    """∫ xˢ(a + b·xᵖ)ʳ dx, which is linear in u = xᵖ."""
    x, u = on.x, sp.Dummy("u", positive=True)
    base, p = peel(next(g for g in shape.powers if g.is_Add), x)[1].as_base_exp()
    if base != x or p == 1 or shape.exponent.has(x) or not on.facts.holds(p, True):
        raise NoFormula
    f = x**j * sp.exp(shape.exponent) * sp.Mul(*(g**k for g, k in shape.powers.items()))
    if on.low == 0:
        return integral(
            f.xreplace({x: u ** (1 / p)}) * u ** (1 / p - 1) / p, on._replace(x=u, high=on.high**p)
        )
    if on.high != 0 and on.low != -on.high:
        raise NoFormula
    halves = [f.xreplace({x: -u})] + [f.xreplace({x: u})] * (on.high != 0)
    return sp.Add(*(integral(half, on._replace(x=u, low=sp.S.Zero, high=-on.low)) for half in halves))


def _complete(a: sp.Expr, facts: Facts) -> sp.Expr:
    """Γ(a). A factorial stays finite at zero when it is rewritten."""
    a = sp.expand(a)
    return sp.factorial(a - 1) if a.xreplace(facts.twins(a)).is_integer else sp.gamma(a)


def _gamma(s: sp.Expr, logs: int, exponent: sp.Expr, on: Interval) -> sp.Expr:
    """∫ yˢ logᵏy · exp(b − a·yᵖ) dy. Each logarithm is a derivative in s."""
    y, t = on.x, sp.Dummy("t", positive=True)
    if not exponent.has(y):
        if on.low == 0:
            on.need(s + 1)
        if on.high is sp.oo:
            on.need(-s - 1)
        ends = [(end, side) for end, side in ((on.high, 1), (on.low, -1)) if end not in (0, sp.oo)]
        primitive = (
            sp.log(y) ** (logs + 1) / (logs + 1) if s == -1 else (y**t / t).diff(t, logs).subs(t, s + 1)
        )
        return sp.exp(exponent) * sp.Add(*(side * primitive.xreplace({y: end}) for end, side in ends))
    a, g, b = peel(exponent, y)
    (base, p), a = g.as_base_exp(), tidy(-a)
    if base != y or not (direction := on.facts.sign(p)):
        raise NoFormula
    near, far = (on.low, on.high)[::direction]
    if far in (0, sp.oo):
        on.need(a)
    elif not on.facts.holds(a, True):
        if logs or not on.facts.holds(tidy((s + 1) / p), True) or direction < 0:
            raise NoFormula
        series = sp.hyper([(s + 1) / p], [(s + 1) / p + 1], -a * y**p)
        return sp.exp(b) * on.across(y ** (s + 1) * series / (s + 1))
    shape = tidy((s + 1) / p)
    if near in (0, sp.oo):
        on.need(shape)
    if (on.low, on.high) == (0, sp.oo):
        value = (sp.gamma(t) / a**t).diff(t, logs).xreplace({sp.gamma(t): _complete(shape, on.facts)})
        return sp.exp(b) * value.subs(t, shape) / (direction * p ** (logs + 1))
    if logs:
        raise NoFormula
    upper = _complete(shape, on.facts) if near in (0, sp.oo) else sp.uppergamma(shape, a * near**p)
    upper -= 0 if far in (0, sp.oo) else sp.uppergamma(shape, a * far**p)
    return sp.exp(b) * upper / (direction * p * a**shape)


def _beta(s: sp.Expr, logs: int, other: sp.Expr, r: sp.Expr, others: sp.Expr, on: Interval) -> sp.Expr:
    """∫ yˢ(c − y)ʳ dy over (0, c), or ∫ yˢ(c + y)ʳ dy over (0, ∞), with logarithms of either factor."""
    a, b, c = sp.Dummy("a"), sp.Dummy("b"), other.xreplace({on.x: sp.S.Zero})
    if on.high is sp.oo:
        second = -a - b
    elif is_zero(other - (on.high - on.x)):
        second = b + 1
    else:
        raise NoFormula
    at = {a: s + 1, b: r}
    on.need(s + 1)
    on.need(second.xreplace(at))
    value = c ** (a + b) * sp.gamma(a) * sp.gamma(second) / sp.gamma(a + second)
    value = value.diff(a, logs).diff(b, others)
    complete = {g: _complete(g.args[0].xreplace(at), on.facts) for g in value.atoms(sp.gamma)}
    return value.xreplace(complete).xreplace(at)
