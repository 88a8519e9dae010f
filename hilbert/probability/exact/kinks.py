"""Cases: taking apart Abs, Max, indicators and their like, and solving their conditions for one symbol."""

from collections.abc import Callable, Collection, Iterator
from itertools import pairwise

import sympy as sp
from sympy.core.relational import Relational

from hilbert.ground import terms as T
from hilbert.ground.symbolic import tidy
from hilbert.probability.exact.facts import Facts, Margin, coefficients

KINKS = Relational, sp.Abs, sp.Max, sp.Min, sp.sign, sp.Heaviside, sp.KroneckerDelta


class NoFormula(Exception):
    """This route has no answer. Another may."""


class Diverges(NoFormula):
    """The integral of this term is infinite."""


def first_kink(f: sp.Basic, xs: Collection[sp.Symbol] | None = None) -> sp.Basic | None:
    """An innermost kink that involves one of `xs`, or any symbol."""
    if f.is_Atom or getattr(f, "is_unknown", False) or (xs is not None and f.free_symbols.isdisjoint(xs)):
        return None
    # A case's condition comes before its value, which may be undefined elsewhere.
    for part in reversed(f.args) if isinstance(f, sp.functions.elementary.piecewise.ExprCondPair) else f.args:
        if (found := first_kink(part, xs)) is not None:
            return found
    return f if isinstance(f, KINKS) else None


def alternatives(f: sp.Expr, kink: sp.Basic, xs: Collection[sp.Symbol]) -> tuple[sp.Basic, sp.Expr, sp.Expr]:
    """A comparison, and what f is where it holds and where it fails."""
    u = kink.args[0]
    if kink.is_Relational:
        test, yes, no = kink, sp.true, sp.false
    elif isinstance(kink, sp.KroneckerDelta):
        test, yes, no = sp.Eq(*kink.args[:2], evaluate=False), sp.S.One, sp.S.Zero
    elif isinstance(kink, sp.Max | sp.Min):
        # The arguments that are free of the xs count as one, or the cases would multiply.
        fixed = [a for a in kink.args if a.free_symbols.isdisjoint(xs)]
        u, v, *rest = [a for a in kink.args if a not in fixed] + [kink.func(*fixed)] * bool(fixed)
        test = (sp.Gt if isinstance(kink, sp.Max) else sp.Lt)(u, v, evaluate=False)
        yes, no = kink.func(u, *rest), kink.func(v, *rest)
    elif isinstance(kink, sp.Abs):
        test, yes, no = sp.Gt(u, 0, evaluate=False), u, -u
    else:
        below, at = (kink.func(value, *kink.args[1:]) for value in (-1, 0))
        test, yes, no = sp.Gt(u, 0, evaluate=False), sp.S.One, sp.Piecewise((below, u < 0), (at, True))
    return test, f.xreplace({kink: yes}), f.xreplace({kink: no})


def indicator(condition: sp.Basic) -> sp.Expr:
    return sp.Piecewise((1, condition), (0, True))


def pieces(f: sp.Expr, xs: Collection[sp.Symbol]) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Indicators that add up to one, each with what f is there, which has no kink in `xs`."""
    if (kink := first_kink(f, xs)) is None:
        yield sp.S.One, f
        return
    test, yes, no = alternatives(f, kink, xs)
    for condition, value in (test, yes), (sp.Not(test), no):
        yield from ((indicator(condition) * where, g) for where, g in pieces(value, xs))


def branch(
    facts: Facts, margin: Margin, yes: Callable[[Facts], sp.Expr], no: Callable[[Facts], sp.Expr]
) -> sp.Expr:
    """`yes` where the margin holds and `no` elsewhere, each worked out knowing which."""
    if (known := facts.decide(margin)) is not None:
        return yes(facts) if known else no(facts)
    margin = facts.reduced(margin)
    a, b = yes(facts.assuming(margin)), no(facts.assuming(margin.negation))
    return a if T.terms(a) == T.terms(b) else sp.Piecewise((a, margin.claim), (b, True))


def peel(s: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """a, g and b such that s = a·g + b, with x in g alone."""
    groups = T.group(T.terms(s), lambda g: x in g.free_symbols)
    b = T.expression(groups.pop(T.ONE, {}))
    if len(groups) != 1:
        raise NoFormula
    ((inner, a),) = groups.items()
    return T.expression(a), sp.powsimp(T.expression({inner: 1}), combine="exp"), b


def undo(g: sp.Expr, level: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, sp.Expr, sp.Expr, sp.Expr]:
    """For g = h(u) with h increasing: u, h⁻¹(level), and the ends of the range of h."""
    base, exponent = g.as_base_exp()
    if x not in base.free_symbols:
        return exponent * sp.log(base), sp.log(level), sp.S.Zero, sp.oo
    if exponent.is_Integer and exponent > 1 and exponent % 2:
        return base, sp.sign(level) * abs(level) ** (1 / exponent), -sp.oo, sp.oo
    if exponent != 1 and exponent.is_number:
        u, side = abs(base) if exponent.is_even else base, 1 if exponent > 0 else -1
        return side * u, side * level ** (1 / exponent), sp.S.Zero, sp.oo
    inverses = {
        sp.log: (sp.exp, sp.oo),
        sp.atan: (sp.tan, sp.pi / 2),
        sp.tanh: (sp.atanh, sp.S.One),
        sp.sinh: (sp.asinh, sp.oo),
    }
    if g.func not in inverses:
        raise NoFormula
    inverse, end = inverses[g.func]
    return g.args[0], inverse(level), -end, end


def where_positive(s: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr) -> sp.Basic:
    """The condition s > 0 in simpler comparisons, but for finitely many x. s is not linear in x."""
    c, m, parts = T.factored(T.terms(s))
    odd = [g for g, e in m if type(e) is int and e % 2] + [T.expression(part) for part, k in parts if k % 2]
    odd = [g for g in odd if not isinstance(g, sp.exp) and not g.is_positive]
    if len(odd) != 1 or len(m) + sum(k for _, k in parts) > 1 or any(e != 1 for _, e in m):
        constant = [T.expression({frozenset({pair}): 1}) for pair in m if x not in pair[0].free_symbols]
        constant += [T.expression(part) for part, _ in parts if x not in T.expression(part).free_symbols]
        sign = sp.Xor(bool(c > 0), *(g < 0 for g in odd))
        return sp.And(sign, *(sp.Ne(g, 0) for g in constant if not isinstance(g, sp.exp)))
    if (p := coefficients(s, x)) and len(p) == 3:
        centre, square = tidy(-p[1] / (2 * p[2])), tidy((p[1] ** 2 - 4 * p[0] * p[2]) / (4 * p[2] ** 2))
        if square.is_nonpositive:
            return p[2] > 0
        between = sp.And(square > 0, x > centre - sp.sqrt(square), x < centre + sp.sqrt(square))
        return sp.ITE(sp.Eq(p[2], 0), p[1] * x + p[0] > 0, sp.Xor(p[2] > 0, between))
    try:
        a, g, b = peel(s, x)
        level = tidy(-b / a)
        u, cut, least, most = undo(g, level, x)
    except NoFormula:
        return _between_roots(s, x, low, high)
    under, over = (
        (sp.false if least is -sp.oo else level <= least),
        (sp.false if most is sp.oo else level >= most),
    )
    above = sp.true if under is sp.true else sp.false if over is sp.true else under | (~over & (u > cut))
    return sp.ITE(sp.Eq(a, 0), b > 0, sp.Xor(a < 0, above))


def _between_roots(s: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr) -> sp.Basic:
    """For a polynomial or a wave with no other symbol in it: its sign between its roots."""
    if s.free_symbols != {x} or s.has(sp.tan, sp.floor, sp.ceiling):
        raise NoFormula
    if coefficients(s, x) and all(c.is_Rational for c in coefficients(s, x) or ()):
        roots = sorted(set(sp.real_roots(s, x)))
        low, high = min(roots, default=0) - 1, max(roots, default=0) + 1
    elif low.is_comparable and high.is_comparable and s.is_polynomial(*s.atoms(sp.sin, sp.cos)):
        found = sp.solveset(s, x, sp.Interval.open(low, high))
        if not (found.is_FiniteSet or found is sp.S.EmptySet):
            raise NoFormula
        roots = sorted(found)
    else:
        raise NoFormula
    ends = [low, *roots, high]
    signs = [bool(s.subs(x, (a + b) / 2) > 0) for a, b in pairwise(ends)]
    return sp.Xor(signs[0], *(x > r for i, r in enumerate(roots) if signs[i] != signs[i + 1]))


def solutions(e: sp.Expr, x: sp.Symbol, value: sp.Expr) -> list[tuple[sp.Expr, sp.Basic]]:
    """Each x at which e equals `value`, with the condition under which it is one."""
    p = coefficients(e, x)
    if p and len(p) == 2:
        return [((value - p[0]) / p[1], sp.true)]
    if p and len(p) == 3:
        square = tidy((p[1] ** 2 - 4 * (p[0] - value) * p[2]) / (4 * p[2] ** 2))
        return [(-p[1] / (2 * p[2]) + side * sp.sqrt(square), square > 0) for side in (1, -1)]
    if isinstance(e, sp.Abs):
        found = [pair for side in (1, -1) for pair in solutions(e.args[0], x, side * value)]
        return [(root, condition & (value > 0)) for root, condition in found]
    top, bottom = tidy(e).as_numer_denom()
    if x in bottom.free_symbols and not isinstance(bottom, sp.exp):
        return solutions(T.expression(T.terms(top - value * bottom)), x, sp.S.Zero)
    a, g, b = peel(e, x)
    level = tidy((value - b) / a)
    u, cut, least, most = undo(g, level, x)
    inside = sp.And(
        *([level > least] if least.is_finite else []), *([level < most] if most.is_finite else [])
    )
    return [(root, condition & inside) for root, condition in solutions(u, x, cut)]


def case_by_case(
    fs: list[sp.Expr], facts: Facts, work: Callable[..., sp.Expr | None], smooth: Collection[sp.Symbol] = ()
) -> sp.Expr | None:
    """One flat Piecewise of `work(facts, *fs)`, over the cases of the fs. Where it gives None, they drop.

    The `smooth` symbols have a density, so ties do not count.
    """
    conditions = (pair.cond for f in fs for g in sp.ordered(f.atoms(sp.Piecewise)) for pair in g.args)
    if (test := next((t for c in conditions for t in sp.ordered(c.atoms(Relational))), None)) is None:
        return work(facts, *fs)
    known, margins = facts.refine(test), Margin.of(test)

    def case(truth: bool) -> sp.Expr | None:
        if known == sp.S(not truth):
            return None
        sides = (facts.reduced(m if truth else m.negation) for m in margins)
        there = facts.assuming(*(Margin(value, strict or value.has(*smooth)) for value, strict in sides))
        parts = [f.xreplace({test: sp.S(truth)}) for f in fs]
        if isinstance(test, sp.Eq if truth else sp.Ne) and test.lhs.is_Symbol and not test.rhs.has(test.lhs):
            parts = [f.xreplace({test.lhs: test.rhs}) for f in parts]
        return case_by_case(parts, there, work, smooth)

    yes, no = case(True), case(False)
    if yes is None or no is None or yes == no:
        return no if yes is None else yes
    if yes.is_Piecewise and not no.is_Piecewise:
        test, yes, no = ~test, no, yes
    first = (
        [(value, test & condition) for value, condition in yes.args] if yes.is_Piecewise else [(yes, test)]
    )
    return sp.Piecewise(*first, *(no.args if no.is_Piecewise else [(no, True)]))
