"""Bayes' rule: means given that some expressions of the hidden coordinates have observed values."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

import sympy as sp

from hilbert.ground import terms as T
from hilbert.ground.errors import TooLarge
from hilbert.ground.symbolic import is_zero, tidy
from hilbert.probability.distribution import Univariate
from hilbert.probability.exact.chain import Chain
from hilbert.probability.exact.facts import Facts
from hilbert.probability.exact.kinks import NoFormula, case_by_case, first_kink, indicator, pieces, solutions
from hilbert.probability.exact.setting import outcomes
from hilbert.probability.families.counts import Binomial
from hilbert.probability.families.density import Density, LineDensity
from hilbert.probability.steps import Step

MAX_CASES = 5000
# What has become of an observation that was solved for a coordinate.
_DENSITY, _COUNT = sp.Dummy("density"), sp.Dummy("count")
Case = tuple[sp.Expr, ...]  # for each observation, the expression that is left of it


class Flat(LineDensity):
    """A factor of a joint density. Its integral is not 1, so its coordinate is never skipped."""


def factors(step: Step) -> list[Step]:
    """A joint density as one step for each coordinate."""
    assert isinstance(step.rule, Density)
    *outer, inner = step.rule.limits
    return [*(Step(r[:1], Flat(1, r)) for r in outer), Step(inner[:1], Flat(step.rule.expression, inner))]


class Bayes(NamedTuple):
    """The hidden coordinates' steps, and the value of each observation."""

    chain: Chain
    values: Sequence[sp.Expr]
    # For an observed binomial, symbols for its successes and failures: then pˢ(1 − p)ᶠ is one monomial.
    counts: Mapping[sp.Symbol, tuple[sp.Symbol, sp.Symbol]]

    def means(self, fs: Sequence[sp.Expr], observations: Case) -> list[sp.Expr]:
        cases = {observations: [T.terms(f) for f in (sp.S.One, *fs)]}
        for i in reversed(range(len(self.chain.steps))):
            merged: dict[Case, list[T.Terms]] = {}
            for case, ps in cases.items():
                for after, qs in self._eliminate(i, case, ps):
                    for total, q in zip(merged.setdefault(after, [{} for _ in qs]), qs, strict=True):
                        T.accumulate(total, q)
            cases = {case: ps for case, ps in merged.items() if ps[0]}
            if len(cases) > MAX_CASES:
                raise TooLarge(f"What is given takes over {MAX_CASES} values. Condition on less.")
        return [
            self._assemble({case: (T.expression(ps[k]), T.expression(ps[0])) for case, ps in cases.items()})
            for k in range(1, len(fs) + 1)
        ]

    def _eliminate(self, i: int, case: Case, ps: list[T.Terms]) -> Iterator[tuple[Case, list[T.Terms]]]:
        """Step i is integrated out, or summed over, or solved for from an observation."""
        symbols, rule = self.chain.steps[i]
        if (k := next((k for k, e in enumerate(case) if e.has(*symbols)), None)) is None:
            yield case, [self.chain.step(p, i, whole=isinstance(rule, Flat)) for p in ps]
            return

        def changed(case: Case, at: dict[sp.Symbol, sp.Expr], weight: sp.Expr) -> tuple[Case, list[T.Terms]]:
            after = tuple(T.expression(T.terms(e.xreplace(at))) for e in case)
            return after, [T.terms(T.expression(p).xreplace(at) * weight) for p in ps]

        x, e, value, facts = symbols[0], case[k], self.values[k], self.chain.facts

        def leaving(rest: sp.Expr) -> Case:
            return *case[:k], rest, *case[k + 1 :]

        if x in self.counts and isinstance(rule, Binomial):
            successes, failures = self.counts[x]
            yield changed(leaving(_COUNT), {}, rule.p**successes * (1 - rule.p) ** failures)
        elif (points := outcomes(rule)) is not None:
            for at, p in points:
                point = dict(zip(symbols, at, strict=True))
                seen = {value: point[e]} if e in point and not point[e].free_symbols else {}
                yield changed(case, point | seen, p)
        elif first_kink(e, symbols) is not None:
            for where, smooth in pieces(e, symbols):
                yield from self._eliminate(i, *changed(leaving(smooth), {}, where))
        elif few := [a for a in sp.ordered(e.diff(x).free_symbols) if self.chain.setting.few_values(a)]:
            for v, where in self.chain.setting.few_values(few[0]).items():  # the slope may be 0 at one
                yield from self._eliminate(i, *changed(leaving(e.xreplace({few[0]: v})), {}, where))
        elif isinstance(rule, Univariate):
            for root, weight in self._solved(rule, x, e, value, facts):
                yield changed(leaving(_COUNT if rule.discrete else _DENSITY), {x: root}, weight)
        else:
            raise NoFormula

    def _solved(
        self, rule: Univariate, x: sp.Symbol, e: sp.Expr, value: sp.Expr, facts: Facts
    ) -> Iterator[tuple[sp.Expr, sp.Expr]]:
        """Each x at which e has the value, and the density of e that comes from there."""
        slope = e.diff(x)
        if rule.discrete and not (slope in (1, -1) and e.xreplace(facts.twins(e)).is_integer):
            raise NoFormula
        if slope.free_symbols & facts.whole and not facts.sign(slope):
            raise NoFormula
        self.chain.setting.assume_nonzero(slope)
        (low, high), inside = rule.support, sp.Le if rule.discrete else sp.Lt
        for root, condition in solutions(e, x, value):
            if (density := rule.density(root)) is None:
                raise NoFormula
            ends = [inside(a, b) for a, b in ((low, root), (root, high)) if not (a - b).has(sp.oo, -sp.oo)]
            weight = sp.Mul(*(indicator(facts.refine(c)) for c in (condition, *ends)))
            yield root, weight * facts.refine(abs(tidy(root.diff(value))) * density)

    def _assemble(self, cases: dict[Case, tuple[sp.Expr, sp.Expr]]) -> sp.Expr:
        """One formula from the numerator and denominator of each case. Point masses come before densities."""
        kinds: dict[tuple[bool, ...], dict[Case, tuple[sp.Expr, sp.Expr]]] = {}
        for case, pair in cases.items():
            kinds.setdefault(tuple(e is _DENSITY for e in case), {})[case] = pair
        if len(kinds) > 1 and any(_COUNT in case for case in cases):
            raise NoFormula
        options = []
        for kind in sorted(kinds, key=sum):
            if (value := self._of_one_kind(kinds[kind])) is not None:
                options.append((value, sp.Or(*map(self._event, kinds[kind]))))
        if not options:
            raise NoFormula
        return sp.Piecewise(*options[:-1], (options[-1][0], True))

    def _is_constant(self, e: sp.Expr) -> bool:
        return {*self.chain.facts.order, _COUNT}.isdisjoint(e.free_symbols)

    def _event(self, case: Case) -> sp.Basic:
        pairs = zip(self.values, case, strict=True)
        return sp.And(*(sp.Eq(value, e) for value, e in pairs if e not in (_DENSITY, _COUNT)))

    def _of_one_kind(self, cases: dict[Case, tuple[sp.Expr, sp.Expr]]) -> sp.Expr | None:
        columns = [set(column) for column in zip(*cases, strict=True)]
        smooth = [s for s, column in zip(self.values, columns, strict=True) if column == {_DENSITY}]
        if not all(len(column) == 1 or all(map(self._is_constant, column)) for column in columns):
            # These cases may coincide, and then they add up.
            top, bottom = (
                sp.Add(*(indicator(self._event(c)) * p[k] for c, p in cases.items())) for k in (0, 1)
            )
            return _ratio(top, bottom, self.chain.facts, smooth)
        ratios = {
            case: r
            for case, pair in cases.items()
            if (r := _ratio(*pair, self.chain.facts, smooth)) is not None
        }
        if len(set(ratios.values())) <= 1:
            return next(iter(ratios.values()), None)
        varying = [k for k, column in enumerate(columns) if len(column) > 1]
        if all(len(columns[k]) == 2 for k in varying):
            return sp.Add(
                *(
                    r
                    * sp.Mul(
                        *((self.values[k] - v) / (c[k] - v) for k in varying for v in columns[k] - {c[k]})
                    )
                    for c, r in ratios.items()
                )
            )
        if len(varying) == 1:
            points = list(sp.ordered((case[varying[0]], r) for case, r in ratios.items()))
            for degree in range(1, min(3, len(points) - 1)):
                curve = sp.interpolate(points[: degree + 1], self.values[varying[0]])
                if all(tidy(curve.subs(self.values[varying[0]], v) - r) == 0 for v, r in points):
                    return curve
        ordered = sorted(ratios, key=sp.default_sort_key)
        if len(varying) == 1 and _are_fractions(columns[k := varying[0]]):
            ordered.sort(key=itemgetter(k))
            events = [self.values[k] < (a[k] + b[k]) / 2 for a, b in pairwise(ordered)]
        else:
            events = [
                sp.And(*(_near(self.values[k], case[k], columns[k]) for k in varying)) for case in ordered
            ]
        values = [ratios[case] for case in ordered]
        if len(varying) > 1 and len(set(values)) < len(values):  # sympy would merge these cases at length
            return sp.Add(*map(sp.Mul, values, map(indicator, events)))
        return sp.Piecewise(*zip(values[:-1], events, strict=False), (values[-1], True))


def _are_fractions(values: set[sp.Expr]) -> bool:
    """Whether these are numbers that floats may miss, as 0.1 + 0.2 misses 0.3."""
    return all(v.is_comparable for v in values) and not all(v.is_Integer for v in values)


def _near(s: sp.Expr, value: sp.Expr, values: set[sp.Expr]) -> sp.Basic:
    """That s has this one of its values, in a form that holds in floats too."""
    if not _are_fractions(values):
        return sp.Eq(s, value)
    below, above = ([v for v in values if side * (v - value) > 0] for side in (-1, 1))
    return sp.And(
        s > (max(below) + value) / 2 if below else True, s < (min(above) + value) / 2 if above else True
    )


def _ratio(top: sp.Expr, bottom: sp.Expr, facts: Facts, smooth: list[sp.Expr]) -> sp.Expr | None:
    """top/bottom, without the cases that cannot be observed."""

    def divide(facts: Facts, bottom: sp.Expr, top: sp.Expr) -> sp.Expr | None:
        return None if is_zero(bottom) else tidy(facts.refine(tidy(top / bottom)))

    return case_by_case([bottom, top], facts, divide, smooth)
