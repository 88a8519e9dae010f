"""What all the integrals under one law share: its facts, the conditions met so far, and the clock."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Mapping
from operator import methodcaller
from typing import TypeVar

import sympy as sp
from sympy.core.function import AppliedUndef

from hilbert.ground.errors import NoClosedForm
from hilbert.ground.lazy import cached_property
from hilbert.ground.symbolic import nonzero_factors
from hilbert.ground.timelimit import OutOfTime, within
from hilbert.probability.distribution import Distribution, Univariate
from hilbert.probability.exact.facts import Facts, Margin
from hilbert.probability.exact.fallback import last_resort
from hilbert.probability.exact.kernels import Interval
from hilbert.probability.exact.kinks import Diverges, NoFormula, indicator
from hilbert.probability.families.counts import Bernoulli, Binomial
from hilbert.probability.families.density import Density
from hilbert.probability.families.finite import Finite
from hilbert.probability.law import Law
from hilbert.probability.steps import Step
from hilbert.probability.structure import takes

FORMULA_SECONDS = 10.0  # for the cases of one integrand, whose number can explode
_FEW = 32
R = TypeVar("R")


def outcomes(rule: Distribution | sp.Expr) -> list[tuple[tuple[sp.Expr, ...], sp.Expr]] | None:
    """The values and their probabilities, for a rule that is best summed point by point."""
    if isinstance(rule, Finite):
        points = _by_cases(rule) if rule.expressions else zip(rule.values, rule.probabilities, strict=True)
    elif isinstance(rule, Binomial) and rule.n.is_Integer and rule.n <= _FEW:
        points = [((sp.Integer(k),), rule.density(sp.Integer(k))) for k in range(rule.n + 1)]
    else:
        return None
    return [(values, probability) for values, probability in points if probability != 0]


@sp.cacheit  # type: ignore[untyped-decorator]
def _by_cases(rule: Finite) -> list[tuple[tuple[sp.Expr, ...], sp.Expr]]:
    """Where one condition chooses between two tables, the points of both, with plain values."""
    cases = sp.Tuple(*rule.expressions).atoms(sp.Piecewise)
    tables = [(rule, sp.S.One)]
    if len(tests := {tuple(pair.cond for pair in g.args) for g in cases}) == 1 and tests.pop()[1:] == (True,):
        chosen = indicator(next(iter(cases)).args[0].cond)
        tables = [
            (rule.map(methodcaller("xreplace", {g: g.args[i].expr for g in cases})), weight)
            for i, weight in enumerate((chosen, 1 - chosen))
        ]
    masses: dict[tuple[sp.Expr, ...], sp.Expr] = {}
    for table, weight in tables:
        for values, p in zip(table.values, table.probabilities, strict=True):
            masses[values] = masses.get(values, 0) + weight * p
    return list(masses.items())


def substituted(step: Step, values: Mapping[sp.Symbol, sp.Expr]) -> Step:
    symbols, rule = step
    if rule.free_symbols.isdisjoint(values):
        return step
    if isinstance(rule, Distribution):
        return Step(symbols, rule.map(lambda f: f.xreplace(values)))
    return Step(symbols, rule.xreplace(values))


class Setting:
    def __init__(self, law: Law, time_limit: float) -> None:
        self.law, self.time_limit = law, time_limit
        self.coordinates = frozenset(law.coordinates)
        self.required: list[Margin] = []
        self.nonzero: list[sp.Expr] = []
        self._few: dict[sp.Symbol, dict[sp.Expr, sp.Expr]] = {}
        self.spent = 0.0  # by sympy's integrator, on the present request

    @cached_property
    def facts(self) -> Facts:
        return self.facts_of(self.law.steps)

    def facts_of(self, steps: Iterable[Step], margins: Iterable[Margin] = ()) -> Facts:
        """What holds of the parameters and of these steps."""
        steps, order, whole = list(steps), dict[sp.Symbol, int](), set()
        for symbols, rule in steps:
            for x in [x for x, _, _ in rule.limits] if isinstance(rule, Density) else symbols:
                order[x] = len(order)
            if isinstance(rule, Finite):
                whole |= {x for k, x in enumerate(symbols) if all(v[k].is_integer for v in rule.values)}
            elif isinstance(rule, Univariate) and rule.discrete:
                whole |= {*symbols, *(r.margin for r in rule.ranges() if r.whole and r.margin.is_Symbol)}
            elif not isinstance(rule, Distribution):
                whole |= set(
                    symbols if rule.xreplace({x: sp.Dummy(integer=True) for x in whole}).is_integer else ()
                )
        stated = [m for claim in self.law.assumptions for m in Margin.of(claim)]
        stated = [m for m in stated if m.value.free_symbols & self.coordinates <= order.keys()]
        return Facts((), order, frozenset(whole)).assuming(*stated, *self.margins(steps), *margins)

    @staticmethod
    def margins(steps: Iterable[Step]) -> list[Margin]:
        """The supports of these steps, and the ranges of their parameters."""
        found: list[Margin] = []
        for symbols, rule in steps:
            ranges = []
            if isinstance(rule, Density):
                ranges = [*rule.limits]
            elif isinstance(rule, Univariate):
                ranges = [(symbols[0], *rule.support)]
            elif isinstance(rule, Finite):
                columns = zip(symbols, map(set, zip(*rule.values, strict=True)), strict=True)
                ranges = [(x, min(v), max(v)) for x, v in columns if all(a.is_comparable for a in v)]
            elif not isinstance(rule, Distribution):
                ranges = [(symbols[0], rule, rule)]
            strict = isinstance(rule, Distribution) and not rule.discrete
            found += [Margin(gap, strict) for x, low, high in ranges for gap in (x - low, high - x)]
            if isinstance(rule, Distribution):
                found += [Margin(r.margin, r.strict) for r in rule.ranges()]
        return list(dict.fromkeys(found))

    def parents(self, step: Step) -> set[sp.Symbol]:
        """What a step depends on directly, without coordinates that the others among them determine."""
        parents = set(self.law.parents(step.symbols[0]))
        rules = {x: self.law.step(x).rule for x in parents}
        formulas = {x: rule for x, rule in rules.items() if not isinstance(rule, Distribution)}
        return parents - {x for x, f in formulas.items() if f.free_symbols & self.coordinates <= parents}

    def few_values(self, x: sp.Symbol) -> dict[sp.Expr, sp.Expr]:
        """For a coordinate with only a few values, all of them numbers: the indicator of each."""
        if x in self.coordinates and x not in self._few:
            symbols, rule = self.law.step(x)
            small = isinstance(rule, Bernoulli) or (isinstance(rule, Finite) and len(rule) <= _FEW)
            values = {at[symbols.index(x)] for at, _ in outcomes(rule) or ()} if small else set()
            if isinstance(rule, sp.Piecewise):
                values = {case.expr for case in rule.args}
            listed = sorted(values) if all(v.is_comparable for v in values) else []
            self._few[x] = {v: takes(x, v, listed) for v in listed}
        return self._few.get(x, {})

    def stairs(self, f: sp.Expr) -> sp.Expr:
        """f with each floor or ceiling that has few steps written as cases."""

        def cases(g: sp.Expr) -> sp.Expr:
            u = g.args[0]
            low, high = self.law.bounds(u)[:2] if u.free_symbols <= self.coordinates else (0, math.inf)
            if not high - low <= 64 or u.is_number:
                return g
            *first, last = range(math.floor(low), math.ceil(high) + 1)
            steps = ((k, u <= k if isinstance(g, sp.ceiling) else u < k + 1) for k in first)
            whole = sp.Piecewise(*steps, (last, True))
            return u - whole if isinstance(g, sp.frac) else whole

        return f.replace(lambda g: isinstance(g, sp.floor | sp.ceiling | sp.frac), cases)

    def require(self, margin: Margin, facts: Facts) -> None:
        """Convergence needs this. Of parameters, it becomes a condition on the answer."""
        if (known := facts.decide(margin)) is False:
            raise Diverges
        if known is None:
            if any(
                x in self.coordinates or x in facts.order or x.is_Dummy for x in margin.value.free_symbols
            ):
                raise NoFormula
            if (margin := self.facts.reduced(margin)) not in self.required:
                self.required.append(margin)

    def assume_nonzero(self, f: sp.Expr) -> None:
        """The answer at hand may fail for values of the parameters at which f is zero."""
        for g in nonzero_factors(f) if not f.is_number else ():
            is_open = g.has(AppliedUndef) or not g.free_symbols <= self.coordinates
            if is_open and not g.atoms(sp.Dummy) and g not in self.nonzero and not self.facts.sign(g):
                self.nonzero.append(g)

    def require_claim(self, claim: sp.Basic, facts: Facts) -> None:
        if claim is sp.false:
            raise Diverges
        for margin in Margin.of(claim):
            self.require(margin, facts)

    def limited(self, work: Callable[[], R], stubborn: bool) -> R:
        seconds = FORMULA_SECONDS + (self.time_limit if stubborn else 0)
        try:
            return within(seconds, work)
        except OutOfTime:
            raise NoClosedForm(
                f"An integrand has too many cases to finish in {seconds:g} s. Use Quadrature(P)."
            ) from None

    def last_resort(self, f: sp.Expr, on: Interval, discrete: bool) -> sp.Expr:
        if not self.time_limit:
            raise NoFormula
        start = time.monotonic()
        try:
            return within(max(self.time_limit - self.spent, 0), lambda: last_resort(f, on, discrete))
        except OutOfTime:
            raise NoFormula(f" within time_limit={self.time_limit:g} s") from None
        finally:
            self.spent += time.monotonic() - start
