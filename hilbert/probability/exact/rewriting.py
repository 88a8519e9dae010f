"""Rewriting an integrand before the tables, and an answer after them."""

import sympy as sp

from hilbert.ground import terms as T
from hilbert.ground.symbolic import tidy
from hilbert.probability.exact.facts import Facts
from hilbert.probability.exact.kinks import NoFormula


def gathered(p: T.Terms, x: sp.Symbol) -> T.Terms:
    """p with (1 − x)ⁿ⁻ᵏ in one piece again, where multiplying out has split it into divergent terms."""
    bases = [T.terms(g.base) for g in T.generators(p) if g.is_Pow and g.base.is_Add and g.base.has(x)]
    if not bases or len(p) < 2:
        return p
    c, m, parts = T.factored(p)
    total = {m: c}
    for part, k in parts:
        matched = part in bases or T.accumulate({}, part, c=-1) in bases
        total = T.multiply(total, {frozenset({(T.expression(part), k)}): 1} if matched else T.power(part, k))
    return total


def is_tame(f: sp.Expr, x: sp.Symbol) -> bool:
    """Whether f is x's powers times bounded functions, of which a mean exists if the moments do."""
    real = {y: sp.Dummy(real=True) for y in f.free_symbols}
    for m in T.terms(f):
        for g, e in m:
            bounded = isinstance(g, sp.exp | sp.tanh | sp.atan | sp.erfc | sp.sin | sp.cos) or g == x
            if g.has(x) and not (
                (bounded and (e > 0 or isinstance(g, sp.exp))) or g.xreplace(real).is_positive
            ):
                return False
    return True


def by_factorials(n: sp.Expr, k: sp.Expr) -> sp.Expr:
    return sp.factorial(n) / (sp.factorial(k) * sp.factorial(n - k))


def real_part(f: sp.Expr, facts: Facts) -> sp.Expr:
    """f, which is real, without the imaginary unit."""

    def parts(z: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        real, imaginary = T.group(T.terms(z), lambda g: g == -1).get(T.ONE, {}), T.terms(z)
        imaginary = T.accumulate(dict(imaginary), real, c=-1)
        return T.expression(real), T.expression(T.terms(-sp.I * T.expression(imaginary)))

    def polar(g: sp.Expr) -> sp.Expr:
        """g as a polynomial in the imaginary unit."""
        if not g.has(sp.I) or g is sp.I:
            return g
        if g.is_Mul and len(waves := [a for a in g.args if isinstance(a, sp.exp) and a.has(sp.I)]) > 1:
            # One angle for all, or cos(x₁ + … + xₙ) would come back as 2ⁿ products.
            rest = (polar(a) for a in g.args if a not in waves)
            return sp.Mul(*rest, polar(sp.exp(sp.Add(*(a.args[0] for a in waves)), evaluate=False)))
        if g.is_Add or g.is_Mul:
            return g.func(*map(polar, g.args))
        base, exponent = g.as_base_exp()
        if base is sp.E:
            a, b = parts(polar(exponent))
            return sp.exp(a) * (sp.cos(b) + sp.I * sp.sin(b))
        if exponent == 1 or exponent.has(sp.I):
            raise NoFormula
        a, b = parts(polar(base))
        size = tidy(a**2 + b**2)
        if exponent.is_Integer:
            return (a + sp.I * b) ** exponent if exponent > 0 else ((a - sp.I * b) / size) ** -exponent
        if not facts.holds(a, True):
            raise NoFormula
        angle = exponent * sp.atan(tidy(b / a))
        return size ** (exponent / 2) * (sp.cos(angle) + sp.I * sp.sin(angle))

    return parts(polar(T.expression(T.terms(f))))[0]
