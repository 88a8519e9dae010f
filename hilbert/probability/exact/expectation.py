"""Means, Gram matrices and conditional means under one law, in closed form."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import sympy as sp

from hilbert.ground import terms as T
from hilbert.ground.errors import NoClosedForm, NotSquareIntegrable, Undecided
from hilbert.ground.printing import text
from hilbert.ground.symbolic import is_zero, nonzero
from hilbert.probability.distribution import Distribution, Univariate
from hilbert.probability.exact.chain import Chain
from hilbert.probability.exact.conditioning import Conditioning
from hilbert.probability.exact.facts import Margin
from hilbert.probability.exact.kinks import first_kink, indicator
from hilbert.probability.exact.normal import Gaussian
from hilbert.probability.exact.setting import Setting, outcomes
from hilbert.probability.exact.unknown import Expected, tower
from hilbert.probability.exact.writing import Writer, is_indicator
from hilbert.probability.families.multinormal import MultivariateNormal
from hilbert.probability.families.unknown import Unknown
from hilbert.probability.law import Law
from hilbert.probability.steps import Step


class Expectation:
    """E_P, for expressions in the law's own symbols and without floats.

    `time_limit` is the number of seconds that one request may spend in sympy's integrator. With 0 it is
    never called, and only formulas are used.
    """

    def __init__(self, law: Law, time_limit: float = 10.0) -> None:
        self.law, self.time_limit = law, time_limit
        self._forget()

    def _forget(self) -> None:
        self._setting = Setting(self.law, self.time_limit)
        self._chain, self._writer = Chain(self.law.steps, self._setting), Writer(self._setting)
        self._answers: dict[tuple[Any, bool], sp.Expr] = {}
        self._conditionings: dict[tuple[sp.Expr, ...], Conditioning] = {}

    def _begin(self) -> None:
        """A request has its own time, and its own conditions, which remembered answers would hide."""
        if self._setting.required or self._setting.nonzero:
            self._forget()
        self._setting.spent = 0.0

    def __reduce__(self) -> tuple[Any, ...]:
        return Expectation, (self.law, self.time_limit)

    @property
    def conditions(self) -> tuple[sp.Basic, ...]:
        """What the last answer assumes of the parameters, such as ν > 4."""
        kept = list(self._setting.required)
        for margin in list(kept):
            if self._setting.facts.assuming(*(m for m in kept if m != margin)).holds(*margin):
                kept.remove(margin)
        return *(margin.claim for margin in kept), *map(nonzero, self._setting.nonzero)

    def of(self, fs: Sequence[sp.Expr]) -> list[sp.Expr]:
        self._begin()
        return [self._mean(T.terms(f)) for f in fs]

    def products(self, us: Sequence[sp.Expr], vs: Sequence[sp.Expr], tidy: bool = True) -> list[sp.Expr]:
        """The Gram matrix, row after row. Equations that are about to be solved need not be `tidy`."""
        self._begin()
        left, right = ([T.terms(f) for f in fs] for fs in (us, vs))
        found: dict[tuple[sp.Expr, sp.Expr], sp.Expr] = {}
        for u, p in zip(us, left, strict=True):
            for v, q in zip(vs, right, strict=True):
                found[u, v] = found[v, u] if (v, u) in found else self._mean(T.multiply(p, q), tidy)
        return [found[u, v] for u in us for v in vs]

    def _mean(self, p: T.Terms, tidy: bool = True) -> sp.Expr:
        if (key := (frozenset(p.items()), tidy)) not in self._answers:
            if not all(g.is_Symbol for m in p for g, _ in m):
                p = tower(T.settle(p), frozenset(), self._setting.coordinates)
                p = self._writer.refined(p) if self.law.stated else p
            p = self._writer.refined(self._chain.mean(p))
            plain = not tidy and all(g.is_Symbol or isinstance(g, Expected) for m in p for g, _ in m)
            self._answers[key] = T.expression(p) if plain else self._writer.constant(p)
        return self._answers[key]

    def given(self, fs: Sequence[sp.Expr], given: Sequence[sp.Expr]) -> list[sp.Expr]:
        self._begin()
        return self._given(fs, given)

    def _given(self, fs: Sequence[sp.Expr], given: Sequence[sp.Expr]) -> list[sp.Expr]:
        if (key := tuple(given)) not in self._conditionings:
            self._conditionings[key] = Conditioning(self._setting, given)
        means, values = self._conditionings[key].mean(fs), self._conditionings[key].values
        named = {s: g for s, g in values.items() if g.is_Symbol or g.is_Piecewise}
        means = [T.terms(T.expression(p).xreplace(named)) if named else p for p in means]
        found = [self._writer.variable(p, values).xreplace(values) for p in means]
        levels = {g for f in found for mean in f.atoms(Expected) for g in mean.level or ()}
        for D in (g for g in given if g in levels and self._is_event(g)):
            # As ratios of plain moments, these show that they take two values only.
            p, *sums = self._given([D, *(f * w for f in fs for w in (D, 1))], [g for g in given if g != D])
            return [
                D * a / p + (1 - D) * (b - a) / (1 - p) for a, b in zip(sums[::2], sums[1::2], strict=True)
            ]
        return found

    def _is_event(self, g: sp.Expr) -> bool:
        rule = self.law.step(g).rule if g in self._setting.coordinates else g
        return isinstance(rule, sp.Piecewise) and is_indicator(rule)

    def tidy(self, f: sp.Expr) -> sp.Expr:
        """An expression that equals f almost surely, as a textbook would write it."""
        return f if f.is_Atom else self._writer.variable(T.terms(f))

    def guarantees(self, claim: sp.Basic, given: Iterable[sp.Basic] = ()) -> bool:
        """Whether a condition on the parameters plainly follows from the law and from others."""
        if claim.has(Expected) or sum(1 for _ in sp.preorder_traversal(claim)) > 60:
            return False
        others = (margin for other in given if other != claim for margin in Margin.of(other))
        return self._setting.facts.assuming(*others).refine(claim) is sp.true

    def is_zero(self, f: sp.Expr) -> bool:
        """Whether f is zero almost surely, for all values of the parameters."""
        self._begin()
        try:
            return self._vanishes(f, len(self.law.steps))
        except (NoClosedForm, NotSquareIntegrable) as error:
            raise Undecided(
                f"Cannot decide whether {text(f)} is zero almost surely. Use Quadrature(P)."
            ) from error

    def _vanishes(self, f: sp.Expr, end: int) -> bool:
        """Coordinates that take given values are substituted. A smooth function of the rest must be 0."""
        p = self._writer.refined(T.terms(f))
        if not T.clear([p])[0][0]:
            return True
        f = T.expression(self._writer.binary(p))
        for i in reversed(range(end)):
            symbols, rule = step = self.law.steps[i]
            if f.free_symbols.isdisjoint(symbols):
                continue
            if (points := outcomes(rule)) is not None:
                cases = (p * f.xreplace(dict(zip(symbols, at, strict=True))) for at, p in points)
                return all(self._vanishes(case, i) for case in cases)
            steps = [step]
            if isinstance(rule, MultivariateNormal) or (isinstance(rule, Unknown) and rule.mean and rule.cov):
                steps = Gaussian.of(step, f.free_symbols).steps()  # only its exact relations are used
            elif isinstance(rule, Unknown) and rule.mean and rule.var:
                steps = [
                    Step((x,), m) for x, m, v in zip(symbols, rule.mean, rule.var, strict=True) if v == 0
                ]
            for (x, *_), formula in reversed(steps):
                f = f if isinstance(formula, Distribution) else f.xreplace({x: formula})
        if self._is_smooth(f):
            return is_zero(f)
        with suppress(Undecided):
            if first_kink(f) is None and is_zero(f):
                return True
        bare = T.expression(T.cancel(T.terms(f))[0]) if first_kink(f) is None else f
        try:
            return is_zero(self._mean(T.multiply(*[T.terms(bare)] * 2)))
        except (NoClosedForm, NotSquareIntegrable):
            return is_zero(self._mean(T.terms(indicator(sp.Ne(bare, 0)))))

    def _is_smooth(self, f: sp.Expr) -> bool:
        """Whether f is analytic, and its coordinates fill an open set."""
        xs = f.free_symbols & self._setting.coordinates
        for rule in (step.rule for step in self.law.needed(xs) if not xs.isdisjoint(step.symbols)):
            if isinstance(rule, Univariate) and rule.discrete:
                return False
        roots = (g for g in f.atoms(sp.Pow) if not g.exp.is_Integer and not g.base.is_Atom)
        rough = [*f.atoms(sp.floor, sp.ceiling, sp.Mod, sp.frac, sp.log, sp.asin, sp.acos, sp.atan), *roots]
        return first_kink(f, xs) is None and all(g.free_symbols.isdisjoint(xs) for g in rough)
