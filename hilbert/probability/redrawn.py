"""A law rewritten so that its draws, which are floats, lose neither digits nor ties."""

from __future__ import annotations

from typing import Any

import sympy as sp

from hilbert.probability.distribution import Distribution, Univariate
from hilbert.probability.families.finite import Finite
from hilbert.probability.families.multinormal import MultivariateNormal
from hilbert.probability.law import Law
from hilbert.probability.quadrature.nodes import Snapped, snapped
from hilbert.probability.quadrature.rewriting import STEPS, rebuilt, substitute

_FAR = 10_000  # scales from zero
_LONG = 200  # operations in a formula


class Redrawn:
    """`law` has the coordinates less any large locations. Calling it writes a random variable in them.

    Draws of N(10⁹, 10⁻³) would keep only four digits of their spread, and 0.1 + 0.2 would exceed 0.3.
    """

    def __init__(self, law: Law) -> None:
        self._old: dict[sp.Symbol, sp.Expr] = {}
        self._formulas: dict[sp.Symbol, sp.Expr] = {}  # of the coordinates that earlier ones fix
        self._discrete: set[sp.Symbol] = set()
        model: dict[Any, Any] = {}
        for symbols, written in law.steps:
            rule = written.map(self) if isinstance(written, Distribution) else self(written)
            if isinstance(rule, MultivariateNormal):
                rule = self._normals(symbols, rule)
            elif type(rule) is Finite and rule.size == 1:
                rule = self._finite(symbols[0], rule)
            elif isinstance(rule, Univariate):
                (x,), (location, scale, standard) = symbols, rule.standard()
                location = self._less_constant(x, location, scale)
                if x in self._old:
                    model[z := sp.Symbol(f"{x.name} (standardised)")] = standard
                    rule = location + scale * z
            elif not isinstance(rule, Distribution):
                rule = self._less_constant(symbols[0], rule, sp.S.One)
                formula = substitute(rule, self._formulas)
                if not rule.has(sp.Piecewise) and sp.count_ops(formula) < _LONG:
                    self._formulas[symbols[0]] = formula
            if isinstance(rule, Distribution) and rule.discrete:
                self._discrete.update(symbols)
            model[symbols] = rule
        self.law = law if list(model.items()) == list(law.steps) else Law(model)

    def __call__(self, f: sp.Expr) -> sp.Expr:
        f = f.xreplace(self._old) if self._old else f
        return self._untied(f) if (self._discrete or self._formulas) and f.has(sp.Rel, *STEPS) else f

    def back(self, f: sp.Expr) -> sp.Expr:
        f = f.replace(lambda g: isinstance(g, Snapped), lambda g: sp.Add(*g.arguments))
        return f.xreplace({x: 2 * x - moved for x, moved in self._old.items()})

    def _less_constant(self, x: sp.Symbol, location: sp.Expr, scale: sp.Expr) -> sp.Expr:
        location = sp.expand(location) if self._old and location.is_polynomial() else location
        constant, rest = location.as_coeff_Add()
        if abs(constant) <= _FAR * (scale if scale.is_number else 1):
            return location
        self._old[x] = x + constant
        return rest

    def _finite(self, x: sp.Symbol, rule: Finite) -> Finite:
        values = [v for (v,) in rule.values]
        if not all(v.is_Number for v in values) or abs(low := min(values)) <= _FAR * max(
            max(values) - low, 1
        ):
            return rule
        self._old[x] = x + low - 1  # the new values stay positive, as x may be declared
        return Finite(dict(zip((v - low + 1 for v in values), rule.probabilities, strict=True)))

    def _normals(self, symbols: tuple[sp.Symbol, ...], rule: MultivariateNormal) -> MultivariateNormal:
        sds = [sp.sqrt(row[i]) for i, row in enumerate(rule.cov)]
        if (means := tuple(map(self._less_constant, symbols, rule.mean, sds))) != rule.mean:
            rule = MultivariateNormal(means, rule.cov)
        if not rule.may_be_singular():
            return rule
        noise: list[sp.Expr] = []
        for x, mean, row, variance in zip(symbols, means, *rule.factor(), strict=True):
            predicted = sp.Add(mean, *map(sp.Mul, row, noise))
            noise.append(x - predicted if variance else sp.S.Zero)
            if not variance:
                self._formulas[x] = predicted
        return rule

    def _untied(self, f: sp.Basic) -> sp.Basic:
        if f.is_Atom:
            return f
        f = rebuilt(f, tuple(map(self._untied, f.args)))
        if not isinstance(f, (sp.Rel, *STEPS)):
            return f
        g = substitute(f.lhs - f.rhs if f.is_Relational else f.args[0], self._formulas)
        g = sp.expand(g) if g.is_polynomial() and sp.count_ops(g) < _LONG else g
        plain = f.args[0] in self._discrete and all(a.is_Number for a in f.args[1:])
        if plain or not g.free_symbols <= self._discrete:
            return f
        g = snapped(g) if g.free_symbols else g
        return rebuilt(f, (g, sp.S.Zero) if f.is_Relational else (g, *f.args[1:]))
