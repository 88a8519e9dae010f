"""Small concrete laws that obey all that a law with unknown parts states."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from hilbert.ground.errors import HilbertError
from hilbert.ground.symbolic import linear_root
from hilbert.probability.distribution import Distribution
from hilbert.probability.exact import Expectation
from hilbert.probability.exact.facts import Facts
from hilbert.probability.exact.setting import Setting
from hilbert.probability.families.finite import Finite
from hilbert.probability.families.unknown import Unknown
from hilbert.probability.law import Law
from hilbert.probability.steps import Step
from hilbert.probability.substitution import substitution
from hilbert.probability.variables import indicator, polynomials

Design = list[list[sp.Expr]]  # the coordinates of each point
# Where the points lie. Small integers read best; the others meet ranges, or reach far.
_GRIDS: list[Sequence[Any]] = [
    range(-1, 3),
    range(1, 7),
    range(-4, 5),
    [Fraction(k, 8) for k in range(1, 8)],
    [0, *(sign * k for sign in (1, -1) for k in (1, 3, 20, 1000))],
]


def fixed_values(P: Law) -> dict[sp.Symbol, sp.Expr]:
    """The parameters that the law's assumptions set equal to something, in terms of the others."""
    values: dict[sp.Symbol, sp.Expr] = {}
    for claim in P.stated:
        if isinstance(claim, sp.Eq) and claim.free_symbols <= set(P.parameters):
            root = linear_root((claim.lhs - claim.rhs).xreplace(values)) or {}
            root = {x: value for x, value in root.items() if x.is_Symbol}
            values = {x: value.xreplace(root) for x, value in values.items()} | root
    return values


class Specimen:
    """One such law at random, with about this many points for each `Unknown`.

    Parameters and undefined functions get their `values` on first sight, so a claim may bring its own.
    """

    def __init__(self, P: Law, points: int, dependent: bool, seed: int) -> None:
        """BadInput if the draw breaks a range."""
        self.P, self.rng = P, random.Random(seed)
        self.grid = _GRIDS[max(seed - 6, 0) % len(_GRIDS)]
        self.values: dict[Any, sp.Expr] = {}
        self.values |= next(Setting(P, 0).facts_of([]).specimens(P.parameters, seed), {})
        self.values |= {x: value.xreplace(self.values) for x, value in fixed_values(P).items()}
        self._steps: list[Step] = []
        for step in P.steps:
            if isinstance(step.rule, Unknown):
                parents = P.parents(step.symbols[0]) if dependent else ()
                step = Step(step.symbols, self._finite(step.rule, parents, points))
            self._steps.append(step)
        self.law = self._law(self.change)

    @property
    def family(self) -> Law:
        """The law with its parameters left as symbols."""
        return self._law(self.with_functions)

    def _law(self, change: Callable[[sp.Basic], sp.Basic]) -> Law:
        return Law({xs: r.map(change) if isinstance(r, Distribution) else change(r) for xs, r in self._steps})

    def with_functions(self, f: sp.Basic) -> sp.Basic:
        """f with formulas for its undefined functions."""
        if not (calls := f.atoms(AppliedUndef)):
            return f
        for call in sp.ordered(calls):
            if all(key.func != call.func for key in self.values):
                named = all(x.is_Symbol for x in call.args) and len(set(call.args)) == len(call.args)
                xs = call.args if named else sp.symbols(f"x:{len(call.args)}")
                self.values[call.func(*xs)] = self._function(call.func, xs)
        f = substitution({}, (), {key: value for key, value in self.values.items() if not key.is_Symbol})(f)
        return f.doit() if f.has(sp.Derivative) else f

    def change(self, f: sp.Basic) -> sp.Basic:
        """f with values for all but the coordinates."""
        f, numbers = self.with_functions(f), {}
        for x in sp.ordered(f.free_symbols):
            if (own := self.P.symbols.get(x.name, x)) not in self.P.coordinates:
                if own not in self.values:
                    self.values |= next(Facts((), {}, frozenset()).specimens([own], self.rng.getrandbits(30)))
                numbers[x] = self.values[own]
        return f.xreplace(numbers)

    def _function(self, function: Any, xs: Sequence[sp.Symbol]) -> sp.Expr:
        """A quadratic; or, where there is a range to keep, positive steps, at first below 1."""
        rng = self.rng
        if not any(claim.has(function) for claim in self.P.assumptions):
            return sp.Add(*(rng.choice((-1, 1, 2, 3)) * m for m in polynomials(xs, 2)))
        steps = sp.Add(*(rng.choice((-2, -1, 1, 2)) * indicator(x > rng.choice((0, 0, 1))) for x in xs))
        scale = rng.choice((1, 8, sp.Rational(1, 8))) if sp.Tuple(*self.P.stated).has(function) else 1
        return scale * (sp.S.Half + steps / (6 * len(xs) or 1))

    def _finite(self, rule: Unknown, parents: Sequence[sp.Symbol], points: int) -> Finite:
        """One design, or two between which the parents choose."""
        rng, points = self.rng, max(points, rule.size + 1)
        weights = [1] * points if rng.random() < 0.7 else rng.choices((1, 2), k=points)
        p = [Fraction(w, sum(weights)) for w in weights]
        design = _design(rule, p, self.grid, rng)
        if parents:
            index = sp.Add(*rng.sample(list(parents), rng.randint(1, min(2, len(parents)))))
            cut = sp.S.Zero
            with suppress(HilbertError):
                cut = sp.floor(Expectation(self._law(self.change), 0).of([index])[0] * 2) / 2
            design = [
                [sp.Piecewise((a, index > cut), (b, True)) for a, b in zip(*rows, strict=True)]
                for rows in zip(design, _design(rule, p, self.grid, rng), strict=True)
            ]
        masses: dict[tuple[sp.Expr, ...], sp.Expr] = {}
        for probability, z in zip(p, design, strict=True):
            shifts = zip(rule.mean or [0] * len(z), _scaled(rule, z), strict=True)
            outcome = tuple(mean + noise for mean, noise in shifts)
            masses[outcome] = masses.get(outcome, 0) + sp.S(probability)
        return Finite(masses)


def _scaled(rule: Unknown, z: list[sp.Expr]) -> list[sp.Expr]:
    if rule.cov:
        lower, d = sp.Matrix(rule.cov).LDLdecomposition(hermitian=False)
        return list(lower * sp.Matrix([sp.sqrt(d[i, i]) * z[i] for i in range(len(z))]))
    return [sp.sqrt(v) * x for v, x in zip(rule.var, z, strict=True)] if rule.var else z


def _design(rule: Unknown, p: list[Fraction], grid: Sequence[Any], rng: random.Random) -> Design:
    """Points on the grid; centred, standardised and uncorrelated as far as the rule states moments."""
    points = len(p)

    def inner(u: Sequence[Any], v: Sequence[Any]) -> Fraction:
        return sum((w * a * b for w, a, b in zip(p, u, v, strict=True)), Fraction())

    columns: list[list[Any]] = []
    scales = []
    for _ in range(rule.size):
        best: tuple[list[Any], Fraction] | None = None
        for _ in range(60):
            z: list[Any] = rng.choices(grid, k=points)
            centred = z
            for u in [[1] * points, *(columns if rule.cov else ())]:
                slope = inner(centred, u) / inner(u, u)
                centred = [a - slope * b for a, b in zip(centred, u, strict=True)]
            if variance := inner(centred, centred):
                best = centred if rule.mean or rule.var else z, variance if rule.var else Fraction(1)
                square = best[1].numerator * best[1].denominator
                if math.isqrt(square) ** 2 == square:  # a rational standard deviation reads better
                    break
        z, variance = best or ([0] * points, Fraction(1))
        columns.append(z)
        scales.append(sp.sqrt(sp.S(variance)))
    shifts = [rng.randint(0, 1) * bool(rule.var and not rule.mean) for _ in columns]
    return [
        [sp.S(z[i]) / s + b for z, s, b in zip(columns, scales, shifts, strict=True)] for i in range(points)
    ]
