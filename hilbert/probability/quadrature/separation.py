"""Which parts of an integrand may be taken apart, and identities that take them apart."""

from collections import defaultdict

import sympy as sp

from hilbert.probability.quadrature.formulas import is_compound


def guarded(factors: list[tuple[sp.Expr, int]]) -> list[tuple[sp.Expr, int]]:
    """The factors that must be evaluated together, as in 1{X > 0}·log X."""
    if not (guards := [(g, k) for g, k in factors if isinstance(g, sp.Piecewise)]):
        return []
    tested = set().union(*(g.free_symbols for g, _ in guards))
    risky = [
        (g, k) for g, k in factors if (g, k) not in guards and g.free_symbols & tested and not _is_total(g)
    ]
    return risky and guards + risky


def separated(f: sp.Expr) -> sp.Expr | None:
    """f as a product or a sum of functions of fewer axes, where an identity makes it one."""
    if isinstance(f, sp.exp | sp.Pow) and f.exp.is_Add and f.base.is_positive and f.base.is_number:
        parts = _apart(f.exp)
        return parts and sp.Mul(*(f.base ** sp.Add(*terms) for terms in parts), evaluate=False)
    if len(f.free_symbols) < 3:  # two axes cost little, and whole functions keep more digits
        return None
    if isinstance(f, sp.Piecewise):
        return _by_cases(f)
    if isinstance(f, sp.Abs | sp.log) or (f.is_Pow and f.exp.is_Number and not f.exp.is_Integer):
        if not f.args[0].is_Mul or not (parts := _apart(f.args[0])):
            return None
        sizes = [sp.Abs(sp.Mul(*factors), evaluate=False) for factors in parts]
        if isinstance(f, sp.log):
            return sp.Add(*(sp.log(size, evaluate=False) for size in sizes))
        return sp.Mul(*(sp.Pow(size, f.exp, evaluate=False) if f.is_Pow else size for size in sizes))
    return None


def _apart(f: sp.Basic) -> list[list[sp.Basic]] | None:
    """The arguments of f in several groups that share no symbol, if there are such."""
    parts = by_symbols(f)
    return (
        list(parts.values())
        if sum(map(bool, parts)) > 1 and sum(map(len, parts)) == len(f.free_symbols)
        else None
    )


def _by_cases(f: sp.Piecewise) -> sp.Expr | None:
    """Values times indicators, unless a condition may be guarding its value from a pole."""
    values, conditions = zip(*f.args, strict=True)
    tested = sp.Tuple(*conditions).free_symbols
    if conditions[-1] != sp.true or not all(_is_total(value) for value in values):
        return None
    # A value in the condition's own symbols may owe its moments to the condition.
    if any(value.free_symbols & tested for value in values):
        return None
    if tested == f.free_symbols and not any(isinstance(c, sp.And | sp.Or) and _apart(c) for c in conditions):
        return None
    terms, earlier = [], sp.S.One
    for value, condition in f.args:
        terms.append(earlier * _indicator(condition, True) * value)
        earlier *= _indicator(condition, False)
    return sp.Add(*terms)


def _indicator(condition: sp.Basic, holds: bool) -> sp.Expr:
    if condition == sp.true:
        return sp.Integer(holds)
    if not isinstance(condition, sp.And | sp.Or) or not (parts := _apart(condition)):
        return sp.Piecewise((int(holds), condition), (int(not holds), True), evaluate=False)
    clauses, usual = [condition.func(*part) for part in parts], isinstance(condition, sp.And)
    factors = [_indicator(clause, usual) for clause in clauses]
    if holds == usual:
        return sp.Mul(*factors)
    # By the first clause that decides it: 1 − Π would lose the digits of a rare event.
    return sp.Add(*(sp.Mul(*factors[:i], _indicator(c, not usual)) for i, c in enumerate(clauses)))


def _is_total(f: sp.Expr) -> bool:
    """Whether f is plainly finite everywhere, and grows no faster than a polynomial."""
    if is_compound(f) or isinstance(f, sp.sin | sp.cos | sp.Abs | sp.Max | sp.Min | sp.tanh | sp.atan):
        return all(map(_is_total, f.args))
    return bool(f.is_Atom)


def is_singular(f: sp.Expr) -> bool:
    return bool(f.is_Pow and f.exp.is_Number and f.exp < 0)


def by_symbols(f: sp.Basic) -> dict[frozenset[sp.Symbol], list[sp.Expr]]:
    terms = defaultdict(list)
    for term in f.args:
        terms[frozenset(term.free_symbols)].append(term)
    return terms
