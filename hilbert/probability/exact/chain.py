"""Integrating coordinates out, from the last to the first."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from math import comb
from typing import Any

import sympy as sp

from hilbert.ground import terms as T
from hilbert.ground.errors import NoClosedForm, NotSquareIntegrable
from hilbert.ground.printing import listing, text
from hilbert.ground.terms import ONE, Monomial, Terms
from hilbert.probability.distribution import Distribution, Univariate
from hilbert.probability.exact.facts import Facts
from hilbert.probability.exact.kinks import Diverges, NoFormula
from hilbert.probability.exact.line import Line
from hilbert.probability.exact.normal import Gaussian
from hilbert.probability.exact.setting import Setting, outcomes, substituted
from hilbert.probability.exact.unknown import Expected, expected, is_opaque
from hilbert.probability.families.density import Density
from hilbert.probability.families.foreign import Scipy
from hilbert.probability.families.line import Normal
from hilbert.probability.families.multinormal import MultivariateNormal
from hilbert.probability.families.unknown import Unknown
from hilbert.probability.steps import Step
from hilbert.probability.variables import Applied

_UNDEFINED = sp.nan, sp.zoo, sp.oo, -sp.oo


class Chain:
    """Some steps of a law. Symbols that they do not define are held fixed."""

    def __init__(
        self,
        steps: Sequence[Step],
        setting: Setting,
        facts: Callable[[], Facts] | None = None,
        later: Collection[sp.Symbol] = (),
    ) -> None:
        """`later` are the fixed symbols that depend on these steps, as the data do in Bayes' rule."""
        self.steps, self.setting, self._facts, self.later = steps, setting, facts, later
        self._places: dict[sp.Expr, int] = {x: i for i, step in enumerate(steps) for x in step.symbols}
        self._own = frozenset(self._places)
        self._means: dict[tuple[int, Monomial], Terms] = {}
        self._memo: dict[Any, Any] = {}

    @property
    def facts(self) -> Facts:
        return self._facts() if self._facts else self.setting.facts

    def place(self, g: sp.Expr) -> int:
        """The last step on which a generator depends; −1 for none."""
        if (i := self._places.get(g)) is None:
            i = self._places[g] = max((self._places[x] for x in g.free_symbols & self._own), default=-1)
        return i

    def mean(self, p: Terms) -> Terms:
        waiting: dict[int, Terms] = {-1: {}}
        while True:
            for m, c in p.items():
                bucket = waiting.setdefault(max([self.place(g) for g, _ in m], default=-1), {})
                if total := bucket.pop(m) + c if m in bucket else c:
                    bucket[m] = total
            if (i := max(waiting)) < 0:
                return waiting[i]
            p = self.step(waiting.pop(i), i)

    def step(self, p: Terms, i: int, whole: bool = False) -> Terms:
        """The mean of p over step i, given the earlier ones. p is free of the later ones.

        With `whole`, a constant is integrated too.
        """
        step = self.steps[i]

        def is_here(g: sp.Expr) -> bool:
            return self.place(g) == i

        def has_fraction(p: Iterable[Monomial]) -> bool:
            return any(g.is_Add and e < 0 and is_here(g) for m in p for g, e in m)

        groups = T.group(p, is_here)
        if has_fraction(groups) and not has_fraction(simpler := T.lowest(p)):
            groups = T.group(simpler, is_here)
        total: Terms = {}
        left: Terms = {}
        for atom, coefficient in groups.items():
            try:
                if (mean := self._means.get((i, atom))) is None:
                    mean = self._means[i, atom] = self._atom(atom, i) if atom or whole else {ONE: 1}
                for m, c in coefficient.items():
                    T.accumulate(total, mean, m, c)
            except NoFormula:
                T.accumulate(left, coefficient, atom)
        if left and not whole and (by_parent := self._by_parent(left, step)) is not None:
            return T.settle(T.accumulate(total, by_parent))
        # Terms without a formula of their own may have one together.
        for m, part in T.group(T.lowest(left), lambda g: not is_here(g)).items() if left else ():
            c, _ = T.content([part])
            T.accumulate(total, self._stubborn(T.expression(part) / T.rational(c), step), m, c)
        return T.settle(total) if any(not g.is_Symbol for m in total for g, _ in m) else total

    def _by_parent(self, p: Terms, step: Step) -> Terms | None:
        """For each value of a parent in turn: A·Y² has a mean even if Y² has none where A is 0."""
        f = T.expression(p)
        parents = sp.ordered(f.free_symbols & step.rule.free_symbols - {*step.symbols})
        if (x := next(filter(self.setting.few_values, parents), None)) is None:
            return None
        total: Terms = {}
        for v, where in self.setting.few_values(x).items():
            case = Chain([substituted(step, {x: v})], self.setting, self._facts, self.later)
            T.accumulate(total, T.multiply(T.terms(where), case.mean(_defined(f.xreplace({x: v})))))
        return total

    def _stubborn(self, f: sp.Expr, step: Step) -> Terms:
        if (f, step.symbols) not in self._memo:
            names = listing(step.symbols)
            try:
                self._memo[f, step.symbols] = self._general(f, step, True)
            except Diverges:
                raise NotSquareIntegrable(
                    f"The mean of {text(f)} over {names} is infinite or undefined. "
                    "Bound the variable, or use a law with lighter tails."
                ) from None
            except NoFormula as error:
                raise NoClosedForm(
                    f"No closed form was found{error} for the mean of {text(f)} over {names}. "
                    "Use Quadrature(P), which integrates numerically."
                ) from None
        return self._memo[f, step.symbols]  # type: ignore[no-any-return]

    def _atom(self, atom: Monomial, i: int) -> Terms:
        step = self.steps[i]
        plain = all(g.is_Symbol and type(e) is int and e > 0 for g, e in atom)
        if plain and (found := self._moment(atom, i)) is not None:
            return found
        return self._general(T.expression({atom: 1}), step, False)

    def _moment(self, atom: Monomial, i: int) -> Terms | None:
        """The mean of a product of powers of this step's coordinates, if a formula gives it."""
        symbols, rule = step = self.steps[i]
        j = sum(e for _, e in atom)
        if not isinstance(rule, Distribution):
            return T.power(T.terms(rule), j)
        if isinstance(rule, MultivariateNormal):
            if i not in self._memo:
                self._memo[i] = Gaussian.of(step), {}
            return self._memo[i][0].moment(atom, self._memo[i][1])  # type: ignore[no-any-return]
        if isinstance(rule, Unknown):
            return self._stated(atom, step)
        if isinstance(rule, Univariate):
            if (claim := rule.moment_exists(j)) is not sp.true:
                self.setting.require_claim(claim, self.facts)
            return self._univariate(rule, j, i)
        if (points := outcomes(rule)) is None:
            return None
        total: Terms = {}
        powers = [(symbols.index(x), e) for x, e in atom]
        for values, probability in points:
            term = T.terms(probability)
            for k, e in powers:
                term = T.multiply(term, T.power(T.terms(values[k]), e))
            T.accumulate(total, term)
        return total

    def _univariate(self, rule: Univariate, j: int, i: int) -> Terms | None:
        """E[(location + scale·Z)ʲ], by the binomial theorem."""
        if i not in self._memo:
            location, scale, z = rule.standard()
            self._memo[i] = [{ONE: 1}, T.terms(location)], [{ONE: 1}, T.terms(scale)], z, {}
        locations, scales, z, moments = self._memo[i]
        for powers in locations, scales:
            while len(powers) <= j:
                powers.append(T.multiply(powers[-1], powers[1]))
        total: Terms = {}
        for k in range(0 if locations[1] else j, j + 1):
            if k not in moments:
                moments[k] = z.moment(k)
            if moments[k] is None:
                return None
            if moments[k] is not sp.S.Zero:
                part = T.multiply(T.multiply(T.terms(moments[k]), scales[k]), locations[j - k])
                T.accumulate(total, part, c=comb(j, k))
        return total

    def _stated(self, atom: Monomial, step: Step) -> Terms | None:
        rule = step.rule
        assert isinstance(rule, Unknown)
        at = [step.symbols.index(x) for x, e in atom for _ in range(e)]
        if len(at) == 1 and rule.mean:
            return T.terms(rule.mean[at[0]])
        if len(at) == 2 and rule.var and (rule.cov or at[0] == at[1]):
            means = (self._atom(frozenset({(step.symbols[k], 1)}), self.place(step.symbols[k])) for k in at)
            covariance = rule.cov[at[0]][at[1]] if rule.cov else rule.var[at[0]]
            return T.accumulate(T.multiply(*means), T.terms(covariance))
        return None

    def _general(self, f: sp.Expr, step: Step, stubborn: bool) -> Terms:
        symbols, rule = step
        if not isinstance(rule, Distribution):
            return _defined(f.xreplace({symbols[0]: rule}))
        if any(not g.free_symbols.isdisjoint(symbols) for g in f.atoms(Applied)):
            raise NoFormula(", as a Python function has no formula,")
        if isinstance(rule, Scipy):
            raise NoFormula(", as a scipy distribution has no formulas,")
        if (points := outcomes(rule)) is not None:
            return T.add(_defined(p * f.xreplace(dict(zip(symbols, at, strict=True)))) for at, p in points)
        if isinstance(rule, Unknown) or is_opaque(f, symbols):
            return self._unknown(f, step)
        if not stubborn and (f, symbols, None) in self._memo:
            raise NoFormula
        g = self.setting.stairs(f)
        try:
            return _defined(
                self.setting.limited(lambda: self._by_cases(g, step, stubborn, self.facts), stubborn)
            )
        except NoFormula:
            self._memo[f, symbols, None] = None
            raise

    def _unknown(self, f: sp.Expr, step: Step) -> Terms:
        coordinates = self.setting.coordinates
        others = (f.free_symbols & coordinates) - set(step.symbols)
        if not f.free_symbols.isdisjoint(self.later) or not coordinates.issuperset(step.symbols):
            raise NoFormula
        if not others and not isinstance(step.rule, Unknown) and not self.setting.parents(step):
            twin = next((s for s in self.setting.law.steps if s.rule == step.rule), step)
            f = f if f.has(Expected) else f.xreplace(dict(zip(step.symbols, twin.symbols, strict=True)))
        return expected(T.terms(f), frozenset(others | self.setting.parents(step)), coordinates)

    def _by_cases(self, f: sp.Expr, step: Step, stubborn: bool, facts: Facts) -> sp.Expr:
        """Earlier coordinates with few values take each in turn: a formula may fail at one, such as 0."""
        assert isinstance(step.rule, Distribution)
        for x in sorted(f.free_symbols | step.rule.free_symbols, key=str):
            if x not in step.symbols and (values := self.setting.few_values(x)):
                parts = []
                for v, where in values.items():
                    case = substituted(step, {x: v})
                    there = facts.assuming(*self.setting.margins([case]))
                    parts.append(where * self._by_cases(f.xreplace({x: v}), case, stubborn, there))
                return sp.Add(*parts)
        resort, require = self.setting.last_resort if stubborn else None, self.setting.require
        if isinstance(step.rule, Univariate):
            return Line(step.symbols[0], step.rule, step.rule.discrete, require, resort).mean(f, facts)
        if isinstance(step.rule, Density):
            f *= step.rule.expression
            for x, low, high in reversed(step.rule.limits):
                f = Line(x, None, False, require, resort).over(facts.refine(f), low, high, facts)
            return f
        steps = Gaussian.of(step, f.free_symbols).steps()
        if f.has(sp.Piecewise, sp.sign, sp.Heaviside):  # whose mean can jump where a variance vanishes
            for _, rule in steps:
                self.setting.assume_nonzero(rule.parameters[1] ** 2 if isinstance(rule, Normal) else sp.S.One)
        known = facts.assuming(*self.setting.margins(steps))
        return T.expression(Chain(steps, self.setting, lambda: known).mean(T.terms(f)))


def _defined(f: sp.Expr) -> Terms:
    if f.has(*_UNDEFINED) and any(g in _UNDEFINED for g in T.generators(T.terms(f))):
        raise Diverges
    return T.terms(f)
