"""Writing a result as a textbook would, with the help of what the law guarantees."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import sympy as sp
from sympy.core.relational import Relational

from hilbert.ground import terms as T
from hilbert.ground.symbolic import tidy, written
from hilbert.probability.exact.kinks import case_by_case
from hilbert.probability.exact.setting import Setting
from hilbert.probability.exact.unknown import Expected, canonical

_CASES = sp.Piecewise, sp.Abs, sp.Max, sp.Min, sp.sign
_ROUGH = *_CASES, sp.re, sp.im, sp.conjugate, sp.erfc, sp.log, sp.atan, sp.asin


class Writer(NamedTuple):
    setting: Setting

    def refined(self, p: T.Terms) -> T.Terms:
        """p without the cases and absolute values that the law settles."""
        if not any(_is_rough(g, e) for m in p for g, e in m):
            return p
        return T.terms(self.setting.facts.assuming(*self.setting.required).refine(T.expression(p)))

    def constant(self, p: T.Terms) -> sp.Expr:
        """p written out, with its cases, if it has a few, at the top."""
        cases = {g for m in p for g, _ in m if not g.is_Atom and g.has(sp.Piecewise)}
        if not cases or len(sp.Tuple(*cases).atoms(Relational)) > 8 or sp.Tuple(*cases).has(Expected):
            return written(p)
        return case_by_case([T.expression(p)], self.setting.facts, lambda facts, f: tidy(facts.refine(f)))

    def variable(self, p: T.Terms, also: Iterable[sp.Symbol] = (), depth: int = 3) -> sp.Expr:
        """The shortest of a few forms of p, which is random through the coordinates and `also`."""
        coordinates = self.setting.coordinates.union(also)

        def is_random(g: sp.Expr) -> bool:
            return not g.free_symbols.isdisjoint(coordinates)

        p = T.lowest(self.binary(self.refined(p)))
        groups = T.group(p, is_random)
        if len(groups) == 1 and all(g.is_Piecewise and not is_indicator(g) for g in T.generators(groups)):
            return self.constant(p)
        polynomial = all(g.is_Symbol or g.is_Piecewise for g in T.generators(groups))
        if any(g.is_Add or (e < 0 and not isinstance(g, sp.exp)) for atom in groups for g, e in atom):
            forms = [written(p)]
        else:
            forms = [sp.Add(*(self.constant(c) * written({atom: 1}) for atom, c in groups.items()))]
            if len(p) <= 40 and not (
                polynomial and all(g.is_number for c in groups.values() for g in T.generators(c))
            ):
                forms.append(written(p))
        if len(p) <= 60 and any(g.is_Add for g in T.generators(groups)):
            fractions: dict[T.Monomial, T.Terms] = {}
            for m, c in canonical(p).items():
                fractions.setdefault(frozenset((g, e) for g, e in m if e < 0), {})[m] = c
            forms.append(sp.Add(*map(written, fractions.values())))
        for x in sp.ordered(() if polynomial or len(p) > 60 or not depth else T.generators(groups)):
            if x.is_Symbol and len(self.setting.few_values(x)) == 2:
                parts = ((m, self.variable(c, also, depth - 1)) for m, c in T.group(p, x.__eq__).items())
                forms.append(sp.Add(*(T.expression({m: 1}) * c for m, c in parts)))
                break
        return min(forms, key=sp.count_ops) if len(forms) > 1 else forms[0]

    def binary(self, p: T.Terms) -> T.Terms:
        """p with each coordinate that takes two values at most once in a term: A·m(A) is A·m(1)."""
        for x in {g for m in p for g, _ in m if g.is_Symbol}:
            if len(values := self.setting.few_values(x)) == 2:
                total: T.Terms = {}
                for atom, c in T.group(
                    p, {g for g in T.generators(p) if x in g.free_symbols}.__contains__
                ).items():
                    f = T.expression({atom: 1})
                    if f != x and x in dict(atom):
                        line = sp.Add(*(f.xreplace({x: v}) * where for v, where in values.items()))
                        f = f if line.has(sp.zoo, sp.nan) else line
                    T.accumulate(total, T.multiply(c, T.terms(f)))
                p = T.settle(total)
        return p


def _is_rough(g: sp.Expr, e: Any) -> bool:
    """Whether the facts of the law might simplify this power."""
    if g.is_Atom or isinstance(g, Expected):
        return False
    if (type(e) is not int and T.is_compound(g)) or (g.is_Pow and not g.base.is_Atom):
        return True
    return bool(g.has(*_ROUGH))


def is_indicator(g: sp.Piecewise) -> bool:
    return [pair.expr for pair in g.args] == [1, 0]
