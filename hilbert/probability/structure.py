"""What can be read off a law without integrating: finitely many values, and conditional independence."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np
import sympy as sp

from hilbert.probability.distribution import Distribution, Univariate
from hilbert.probability.evaluation import compute
from hilbert.probability.families.finite import Finite
from hilbert.probability.families.unknown import Unknown
from hilbert.probability.law import Law

_MOST_VALUES = 5000


def possible_values(law: Law, f: sp.Expr) -> list[sp.Expr] | None:
    """A finite list that holds every value of f, or None if none is found. Some may never occur."""
    if not f.free_symbols & set(law.coordinates):
        return [f]
    if f.is_Symbol:
        rule = (step := law.step(f)).rule
        if isinstance(rule, Finite):
            return _union(law, (outcome[step.symbols.index(f)] for outcome in rule.values))
        if isinstance(rule, Univariate) and rule.discrete:
            ends = _union(law, rule.support)
            finite = (
                ends is not None
                and all(end.is_Integer for end in ends)
                and max(ends) - min(ends) < _MOST_VALUES
            )
            return [sp.Integer(i) for i in range(min(ends), max(ends) + 1)] if ends and finite else None
        return None if isinstance(rule, Distribution) else possible_values(law, rule)
    if isinstance(f, sp.Piecewise):
        return _union(law, (piece.expr for piece in f.args))
    if isinstance(f, sp.sign):
        return [sp.Integer(i) for i in (-1, 0, 1)]
    choices = [
        possible_values(law, argument) if isinstance(argument, sp.Expr) else [argument] for argument in f.args
    ]
    lists = [each for each in choices if each is not None]
    if len(lists) < len(choices) or math.prod(map(len, lists)) > _MOST_VALUES:
        return None
    return list(dict.fromkeys(f.func(*chosen) for chosen in itertools.product(*lists)))


def _union(law: Law, fs: Iterable[sp.Expr]) -> list[sp.Expr] | None:
    lists = [possible_values(law, f) for f in fs]
    return (
        None
        if any(each is None for each in lists)
        else list(dict.fromkeys(x for each in lists for x in each or ()))
    )


def is_spread(law: Law, f: sp.Expr) -> bool:
    """Whether f surely takes infinitely many values, where `possible_values` has found no list."""
    rule = law.step(f).rule if f.is_Symbol else None
    if isinstance(rule, Unknown) or (isinstance(rule, Univariate) and rule.support[1] is sp.oo):
        return True
    if isinstance(rule, Distribution) and not rule.discrete:
        return True
    if not law.is_numeric(f.free_symbols) or not f.free_symbols <= set(law.coordinates):
        return bool(
            f.is_polynomial()
            and any(is_spread(law, x) for x in f.free_symbols & set(law.coordinates) if x != f)
        )
    continuous = not f.has(sp.floor, sp.ceiling)
    return continuous and len(np.unique(compute(f, law.probe(f.free_symbols)))) > 64


def separated(
    law: Law, a: Sequence[sp.Expr], b: Sequence[sp.Expr], given: Sequence[sp.Symbol], weight: sp.Expr
) -> bool:
    """Whether the order of the law shows a and b independent given some coordinates.

    They are if no path avoids those coordinates in the graph that joins all that appear together in one
    factor of the density of their ancestors. The weight is one more factor.
    """
    coordinates = {x.name for x in law.coordinates}
    first, second, blocked, tilted = (
        {x.name for f in fs for x in f.free_symbols} & coordinates for fs in (a, b, given, [weight])
    )
    steps = law.needed(first | second | blocked | tilted)
    factors = [{*step.names, *(x.name for x in law.parents(step.names[0]))} - blocked for step in steps]
    reached, factors = first - blocked, [*factors, tilted - blocked]
    while more := {name for factor in factors if factor & reached for name in factor} - reached:
        reached |= more
    return not reached & second


def takes(f: sp.Expr, value: sp.Expr, values: Sequence[sp.Expr]) -> sp.Expr:
    """The indicator that f has one of its values; for two values, as a linear function."""
    if len(values) == 2:
        other = values[1] if value == values[0] else values[0]
        return (f - other) / (value - other)
    return sp.Piecewise((1, sp.Eq(f, value)), (0, True))
