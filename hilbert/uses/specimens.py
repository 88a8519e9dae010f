"""Small concrete laws that obey all that a law with unknown parts states."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

import sympy as sp

from hilbert.ground.errors import HilbertError
from hilbert.probability.exact import Expectation
from hilbert.probability.exact.setting import Setting
from hilbert.probability.families.finite import Finite
from hilbert.probability.families.unknown import Unknown
from hilbert.probability.law import Law
from hilbert.probability.steps import Step
from hilbert.probability.substitution import substitution
from hilbert.probability.variables import indicator, polynomials

Design = list[list[sp.Expr]]  # a row for each point: its probability, and then its coordinates


class Specimen(NamedTuple):
    """A law without unknown parts, and the values in it of the parameters and undefined functions."""

    law: Law
    values: dict[Any, sp.Expr]
    change: Callable[[sp.Basic], sp.Basic]


def specimen(P: Law, points: int, dependent: bool, seed: int) -> Specimen:
    """One at random, with about this many points for each `Unknown`. BadInput if the draw breaks a range."""
    rng = random.Random(seed)
    values = next(Setting(P, 0).facts_of([]).specimens(P.parameters, seed), {})
    for call in {f.name: f for f in sp.ordered(P.functions)}.values():
        xs = call.args if all(x.is_Symbol for x in call.args) else sp.symbols(f"x:{len(call.args)}")
        bounded = any(claim.has(call.func) for claim in P.assumptions)
        values[call.func(*xs)] = _function(xs, bounded, rng)
    known = P.subs(values) if values else P
    model: dict[Any, Any] = {}
    for step in known.steps:
        parents = known.parents(step.symbols[0]) if dependent else ()
        is_unknown = isinstance(step.rule, Unknown)
        model[step.symbols] = _finite(step, parents, model, points, rng) if is_unknown else step.rule
    return Specimen(Law(model), values, substitution(P.symbols, P.coordinates, values))


def _function(xs: Sequence[sp.Symbol], bounded: bool, rng: random.Random) -> sp.Expr:
    """A quadratic; or, where there is a range to keep, steps inside (0, 1)."""
    if not bounded:
        return sp.Add(*(rng.choice((-1, 0, 1, 1, 2)) * m for m in polynomials(xs, 2)))
    steps = sp.Add(*(rng.choice((-2, -1, 1, 2)) * indicator(x > rng.choice((0, 0, 1))) for x in xs))
    return sp.S.Half + steps / (6 * len(xs) or 1)


def _finite(step: Step, parents: Sequence[sp.Symbol], model: Any, points: int, rng: random.Random) -> Finite:
    """One design, or two between which the parents choose."""
    rule = step.rule
    assert isinstance(rule, Unknown)
    points = max(points, rule.size + 1) if rule.cov or points > 2 else points
    design = _design(rule, points, rng)
    if parents:
        index = sp.Add(*rng.sample(list(parents), rng.randint(1, min(2, len(parents)))))
        cut = sp.S.Zero
        with suppress(HilbertError):
            cut = sp.floor(Expectation(Law(model), 0).of([index])[0] * 2) / 2
        design = [
            [sp.Piecewise((a, index > cut), (b, True)) for a, b in zip(*rows, strict=True)]
            for rows in zip(design, _design(rule, points, rng), strict=True)
        ]
    masses: dict[tuple[sp.Expr, ...], sp.Expr] = {}
    for probability, *z in design:
        shifts = zip(rule.mean or [0] * len(z), _scaled(rule, z), strict=True)
        outcome = tuple(mean + noise for mean, noise in shifts)
        masses[outcome] = masses.get(outcome, 0) + probability
    return Finite(masses)


def _scaled(rule: Unknown, z: list[sp.Expr]) -> list[sp.Expr]:
    if rule.cov:
        lower, d = sp.Matrix(rule.cov).LDLdecomposition(hermitian=False)
        return list(lower * sp.Matrix([sp.sqrt(d[i, i]) * z[i] for i in range(len(z))]))
    return [sp.sqrt(v) * x for v, x in zip(rule.var, z, strict=True)] if rule.var else z


def _design(rule: Unknown, points: int, rng: random.Random) -> Design:
    """Points in small integers; centred, standardised and uncorrelated as far as the rule states moments."""
    weights = [1] * points if rng.random() < 0.7 else [rng.randint(1, 2) for _ in range(points)]
    p = [Fraction(w, sum(weights)) for w in weights]

    def inner(u: Sequence[Any], v: Sequence[Any]) -> Fraction:
        return sum((w * a * b for w, a, b in zip(p, u, v, strict=True)), Fraction())

    columns: list[list[Any]] = []
    scales = []
    for _ in range(rule.size):
        best: tuple[list[Any], Fraction] | None = None
        for _ in range(60):
            z: list[Any] = [rng.randint(-1, 2 + points // 8) for _ in p]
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
        [sp.S(w), *(sp.S(z[i]) / s + b for z, s, b in zip(columns, scales, shifts, strict=True))]
        for i, w in enumerate(p)
    ]
