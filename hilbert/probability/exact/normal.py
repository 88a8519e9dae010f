"""Jointly normal variables: their moments, and their law given one of them."""

from __future__ import annotations

from collections.abc import Collection, Set
from typing import Any, NamedTuple

import sympy as sp

from hilbert.ground import terms as T
from hilbert.ground.symbolic import is_zero, tidy
from hilbert.ground.terms import ONE, Monomial, Terms
from hilbert.probability.families.line import Normal
from hilbert.probability.families.multinormal import MultivariateNormal
from hilbert.probability.steps import Step


class Gaussian(NamedTuple):
    mean: dict[sp.Symbol, sp.Expr]
    cov: dict[tuple[sp.Symbol, sp.Symbol], sp.Expr]

    @classmethod
    def of(cls, step: Step, only: Collection[sp.Symbol] | None = None) -> Gaussian:
        """The law of a block, or of some of its coordinates."""
        kept = [(i, x) for i, x in enumerate(step.symbols) if only is None or x in only]
        rule: Any = step.rule
        mean, cov = rule.mean, rule.cov
        return cls({x: mean[i] for i, x in kept}, {(x, y): cov[i][j] for i, x in kept for j, y in kept})

    def given(self, x: sp.Symbol, value: sp.Expr) -> Gaussian:
        """The law of the others where x has this value: their projection on x, and the residual."""
        others, variance = [y for y in self.mean if y != x], self.cov[x, x]
        slope = dict.fromkeys(others, sp.S.Zero)
        if not is_zero(variance):
            slope = {y: tidy(self.cov[y, x] / variance) for y in others}
        return Gaussian(
            {y: self.mean[y] + slope[y] * (value - self.mean[x]) for y in others},
            {(y, z): tidy(self.cov[y, z] - slope[y] * self.cov[x, z]) for y in others for z in others},
        )

    def steps(self) -> list[Step]:
        """The same law, one coordinate at a time."""
        steps, rest = [], self
        for x in self.mean:
            mean, variance = rest.mean[x], rest.cov[x, x]
            steps.append(Step((x,), mean if is_zero(variance) else Normal(mean, sp.sqrt(variance))))
            rest = rest.given(x, x)
        return steps

    def moment(self, m: Monomial, memo: dict[Monomial, Terms]) -> Terms:
        """By Stein's identity: E[X·g] = E[X]·E[g] + Σ Cov(X, Y)·E[∂g/∂Y]."""
        if not m:
            return {ONE: 1}
        if m not in memo:
            x = next(iter(m))[0]
            g = T.times(m, frozenset({(x, -1)}))
            parts = [
                (self.mean[x], 1, g),
                *((self.cov[x, y], e, T.times(g, frozenset({(y, -1)}))) for y, e in g),
            ]
            total: Terms = {}
            for factor, e, n in parts:
                if factor is not sp.S.Zero:
                    T.accumulate(total, T.multiply(T.terms(factor), self.moment(n, memo)), c=e)
            memo[m] = T.settle(total)
        return memo[m]


def is_linear(f: sp.Expr, xs: Set[sp.Symbol]) -> bool:
    atoms = T.group(T.terms(f), lambda g: g.free_symbols & xs)
    return all(len(m) <= 1 and all(g.is_Symbol and e == 1 for g, e in m) for m in atoms)


def is_linear_normal(step: Step, xs: Set[sp.Symbol]) -> bool:
    """Whether the step keeps the `xs` jointly normal."""
    if not isinstance(step.rule, Normal | MultivariateNormal):
        return isinstance(step.rule, sp.Expr) and is_linear(step.rule, xs)
    means, spreads = step.rule.parameters[: step.rule.size], step.rule.parameters[step.rule.size :]
    return all(is_linear(f, xs) for f in means) and not any(f.free_symbols & xs for f in spreads)
