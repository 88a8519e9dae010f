"""Conditional expectation given coordinates, earlier or later, or given expressions of them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import sympy as sp
from sympy.core.function import AppliedUndef

from hilbert.ground import terms as T
from hilbert.ground.errors import NoClosedForm, NotSquareIntegrable
from hilbert.ground.printing import listing
from hilbert.probability.distribution import Distribution
from hilbert.probability.exact.bayes import Bayes, factors
from hilbert.probability.exact.chain import Chain
from hilbert.probability.exact.facts import Facts, coefficients
from hilbert.probability.exact.kinks import NoFormula, first_kink, solutions
from hilbert.probability.exact.normal import Gaussian, is_linear, is_linear_normal
from hilbert.probability.exact.setting import Setting, substituted
from hilbert.probability.exact.unknown import Expected, expected, tower
from hilbert.probability.families.counts import Binomial
from hilbert.probability.families.density import Density
from hilbert.probability.families.multinormal import MultivariateNormal
from hilbert.probability.families.unknown import Unknown
from hilbert.probability.steps import Step

Symbols = frozenset[sp.Symbol]


class Conditioning:
    """E[· | given]. Coordinates that `given` determines are seen; the others are hidden."""

    def __init__(self, setting: Setting, given: Sequence[sp.Expr]) -> None:
        law, self.setting = setting.law, setting
        self.given = [g for g in dict.fromkeys(given) if not g.free_symbols.isdisjoint(setting.coordinates)]
        before = set(law.ancestors({x for g in self.given for x in g.free_symbols}))
        self.afterwards = Chain([step for step in law.steps if step.symbols[0] not in before], setting)
        self.definitions: dict[sp.Symbol, sp.Expr] = {}
        self.steps: list[Step] = []
        for step in (substituted(step, self.definitions) for step in law.steps if step.symbols[0] in before):
            if isinstance(step.rule, Distribution):
                self.steps.append(step)
            else:
                self.definitions[step.symbols[0]] = step.rule
        self.hidden = {x for step in self.steps for x in step.symbols} - set(self.given)
        # Each other thing given has a symbol for its value, and an expression in the random coordinates.
        self.names = {g: sp.Dummy("s") for g in self.given if not g.is_Symbol or g in self.definitions}
        self.observed = {s: g.xreplace(self.definitions) for g, s in self.names.items()}
        self.values = {s: g for g, s in self.names.items()}
        self.inverses: dict[sp.Symbol, sp.Expr] = {}
        while any(self._invert(g, s) for g, s in self.names.items() if s in self.observed):
            pass
        # A rule that needs only what is observed, as a treatment needs its propensity, links nothing.
        known = {e: s for s, e in self.observed.items() if not e.is_Symbol}
        self.steps = [_in_terms_of(step, known) for step in self.steps] if known else self.steps

    def _invert(self, g: sp.Expr, s: sp.Symbol) -> bool:
        """Whether this observation tells nothing new, or tells just the value of one more coordinate."""
        e = self.observed[s]
        unseen = e.free_symbols & self.hidden
        if len(unseen) == 1 and first_kink(e, unseen) is None:
            (x,), facts = unseen, self.setting.facts
            with suppress(NoFormula):
                roots = solutions(e, x, s)
                slope = facts.refine(e.diff(x))
                if len(roots) == 1 and (
                    facts.sign(slope) or (x in e.free_symbols == {x} and e.is_polynomial())
                ):
                    self.hidden.remove(x)
                    if g.is_Symbol:
                        self.inverses[x] = roots[0][0].xreplace(self.inverses)
        return not e.free_symbols & self.hidden and self.observed.pop(s) is not None

    def mean(self, fs: Sequence[sp.Expr]) -> list[T.Terms]:
        """The conditional means, in the seen coordinates and the symbols of `values`."""
        coordinates, totals = self.setting.coordinates, list[T.Terms]()
        parts: dict[Symbols, dict[int, T.Terms]] = {}
        for k, f in enumerate(fs):
            p = self.afterwards.mean(tower(T.terms(f), frozenset(self.given), coordinates))
            if self.names or self.definitions:
                p = T.terms(T.expression(p).xreplace(self.names).xreplace(self.definitions))
            totals.append({})
            for atom, known in T.group(p, lambda g: not g.free_symbols.isdisjoint(self.hidden)).items():
                wanted = {x for g, _ in atom for x in g.free_symbols} & self.hidden
                total = parts.setdefault(self._linked(wanted), {}).setdefault(k, {}) if atom else totals[k]
                T.accumulate(total, known, atom)
        for linked, part in parts.items():
            means = self._posterior(linked, [T.expression(p) for p in part.values()])
            for k, mean in zip(part, means, strict=True):
                T.accumulate(totals[k], T.terms(mean))
        return [T.terms(T.expression(p).xreplace(self.inverses)) for p in totals] if self.inverses else totals

    def _family(self, step: Step) -> set[sp.Symbol]:
        stated = self.setting.law.parents(step.symbols[0]) if isinstance(step.rule, Unknown) else [step.rule]
        parents = (f.xreplace(self.definitions) if isinstance(f, sp.Symbol) else f for f in stated)
        return {*step.symbols, *(x for f in parents for x in f.free_symbols & self.setting.coordinates)}

    def _linked(self, wanted: set[sp.Symbol]) -> Symbols:
        """The hidden coordinates on which the wanted ones still depend, given what is seen."""
        families = [*map(self._family, self.steps), *(e.free_symbols for e in self.observed.values())]
        while more := {x for family in families if family & wanted for x in family & self.hidden} - wanted:
            wanted = wanted | more
        return frozenset(wanted)

    def _posterior(self, linked: Symbols, fs: list[sp.Expr]) -> list[sp.Expr]:
        steps = [step for step in self.steps if self._family(step) & linked]
        observed = {s: e for s, e in self.observed.items() if e.free_symbols & linked}
        unknown = [step for step in steps if isinstance(step.rule, Unknown)]
        opaque = unknown or sp.Tuple(*fs, *(e for s in steps for e in s.expressions)).has(
            AppliedUndef, Expected
        )
        try:
            if any(self.setting.parents(step) & self.definitions.keys() for step in unknown):
                raise NoFormula
            if any(not linked.issuperset(step.symbols) for step in unknown):
                raise NoFormula
            return self.setting.limited(lambda: self._by_formula(steps, linked, observed, fs), True)
        except (NoFormula, NoClosedForm, NotSquareIntegrable) as error:  # the last, from a density
            if opaque:
                return [self._by_rules(steps, observed, f) for f in fs]
            raise NoClosedForm(
                f"No closed form was found for the mean of {listing(fs)} given {listing(self.given)}. "
                "Use Quadrature(P), which conditions numerically."
            ) from error

    def _by_rules(self, steps: list[Step], observed: dict[sp.Symbol, sp.Expr], f: sp.Expr) -> sp.Expr:
        """In terms of E[… | …], given only what matters."""
        coordinates, values = self.setting.coordinates, self.values
        for s, e in observed.items():  # so that E[X | X + Z] and E[Z | X + Z] add up
            for x in sorted(e.free_symbols & self.hidden, key=str):
                if len(line := coefficients(e, x) or []) == 2 and line[1].is_number:
                    f = f.xreplace({x: (s - line[0]) / line[1]})
                    break
        total: T.Terms = {}
        near = set().union(*map(self._family, steps), *(e.free_symbols for e in observed.values()))
        for atom, known in T.group(T.terms(f), lambda g: g.free_symbols & self.hidden).items():
            g = T.expression({atom: 1}).xreplace(values)
            seen = (near | g.free_symbols) & coordinates
            seen = {x for x in seen if self.hidden.isdisjoint(self.definitions.get(x, x).free_symbols)}
            mean = expected(T.terms(g), frozenset({*seen, *map(values.get, observed)}), coordinates)
            T.accumulate(total, T.multiply(known, mean))
        return T.expression(total)

    def _by_formula(
        self, steps: list[Step], linked: Symbols, observed: dict[sp.Symbol, sp.Expr], fs: list[sp.Expr]
    ) -> list[sp.Expr]:
        # A seen coordinate that depends on hidden ones is drawn afresh, and observed to equal what was seen.
        fresh = {x: sp.Dummy(x.name) for step in steps for x in step.symbols if x not in linked}
        observed = observed | fresh
        if not observed:
            return [T.expression(Chain(steps, self.setting).mean(T.terms(f))) for f in fs]
        steps = [_renamed(step, fresh) for step in steps]
        random = {x for step in steps for x in step.symbols}
        gaussian = all(is_linear_normal(step, random) for step in steps)
        if gaussian and all(is_linear(e, random) for e in observed.values()):
            return self._normal(steps, observed, fs)
        single = [part for step in steps for part in _one_at_a_time(step)]
        if formulas := {x: rule for (x, *_), rule in single if not isinstance(rule, Distribution)}:
            single = [substituted(step, formulas) for step in single if step.symbols[0] not in formulas]
            fs, observed = (
                [f.xreplace(formulas) for f in fs],
                {s: e.xreplace(formulas) for s, e in observed.items()},
            )
        facts = self._facts(single, linked, observed)
        chain = Chain(single, self.setting, lambda: facts, later=observed.keys())
        case = tuple(map(self.setting.stairs, observed.values()))
        trials = {
            x: (s, rule)
            for (x, *_), rule in single
            for s in fresh
            if fresh[s] == x and isinstance(rule, Binomial) and rule.p.is_Symbol and not rule.n.has(*random)
        }
        if len(trials) > 2 or any(rule.n != 1 for _, rule in trials.values()):
            counts = {x: sp.symbols("s f", cls=sp.Dummy, integer=True, nonnegative=True) for x in trials}
            back = {
                c: v
                for x, (s, rule) in trials.items()
                for c, v in zip(counts[x], (s, rule.n - s), strict=True)
            }
            with suppress(NoFormula, NoClosedForm):
                return [f.xreplace(back) for f in Bayes(chain, list(observed), counts).means(fs, case)]
        return Bayes(chain, list(observed), {}).means(fs, case)

    def _facts(self, steps: list[Step], linked: Symbols, observed: dict[sp.Symbol, sp.Expr]) -> Facts:
        """What holds before anything is observed of the hidden coordinates, which come last."""
        law, inner = self.setting.facts, self.setting.facts_of(steps)
        outer = [
            m for m in law.margins if m.value.free_symbols.isdisjoint(self.hidden | self.definitions.keys())
        ]
        order = {
            x: i
            for i, x in enumerate(
                dict.fromkeys([*(x for x in law.order if x not in linked), *observed, *inner.order])
            )
        }
        whole = {s for s, e in observed.items() if e.xreplace(inner.twins(e)).is_integer}
        return Facts([*outer, *inner.margins], order, law.whole | inner.whole | whole)

    def _normal(
        self, steps: list[Step], observed: dict[sp.Symbol, sp.Expr], fs: list[sp.Expr]
    ) -> list[sp.Expr]:
        chain, symbols = Chain(steps, self.setting), sp.Tuple(*fs).free_symbols
        forms = {x: x for step in steps for x in step.symbols if x in symbols} | observed
        mean = {x: T.expression(chain.mean(T.terms(e))) for x, e in forms.items()}
        centred = {x: T.terms(e - mean[x]) for x, e in forms.items()}
        law = Gaussian(
            mean,
            {
                (x, y): T.expression(chain.mean(T.settle(T.multiply(p, q))))
                for x, p in centred.items()
                for y, q in centred.items()
            },
        )
        for s in observed:
            self.setting.assume_nonzero(law.cov[s, s])
            law = law.given(s, s)
        single = law.steps()
        facts = self.setting.facts_of([]).assuming(*self.setting.margins(single))
        posterior = Chain(single, self.setting, lambda: facts, later=[*observed, *self.setting.coordinates])
        return [T.expression(posterior.mean(T.terms(f))) for f in fs]


def _in_terms_of(step: Step, known: dict[sp.Expr, sp.Symbol]) -> Step:
    if not isinstance(step.rule, Distribution) or isinstance(step.rule, Unknown | Density):
        return step
    return Step(step.symbols, step.rule.map(lambda f: f.xreplace(known)))


def _renamed(step: Step, fresh: dict[sp.Symbol, sp.Symbol]) -> Step:
    own = {x: fresh[x] for x in step.symbols if x in fresh}
    symbols, rule = tuple(own.get(x, x) for x in step.symbols), step.rule
    if own and isinstance(rule, Density):
        rule = type(rule)(rule.expression, *rule.limits).map(lambda f: f.xreplace(own))
        rule.variables = tuple(own.get(x, x) for x in rule.variables)
    return Step(symbols, rule)


def _one_at_a_time(step: Step) -> list[Step]:
    if isinstance(step.rule, MultivariateNormal):
        return Gaussian.of(step).steps()
    return factors(step) if isinstance(step.rule, Density) and len(step.symbols) > 1 else [step]
