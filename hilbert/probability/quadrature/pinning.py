"""Condition on g = t by a change of variables.

One axis is solved for and so disappears. Its density at the solution, times the Jacobian, becomes a weight on
the other axes: this is Bayes' rule. If g is discrete and cannot be solved, the weight is the event itself.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import sympy as sp

from hilbert.ground.arrays import Array
from hilbert.probability.quadrature.axes import Axis, probe
from hilbert.probability.quadrature.formulas import INVERSES, coefficients
from hilbert.probability.quadrature.nodes import Choice, Points, Smooth, at, snapped
from hilbert.probability.quadrature.rewriting import substitute


@dataclass
class Pinned:
    """What is left of a law's axes. `typical` holds values of the symbols t."""

    axes: list[Axis]
    typical: Points
    weights: list[sp.Expr] = field(default_factory=list)
    solved: dict[sp.Symbol, sp.Expr] = field(default_factory=dict)

    def pin(self, g: sp.Expr, t: sp.Symbol) -> bool:
        """Whether g = t could be imposed."""
        g = substitute(g, self.solved)
        own = [axis for axis in reversed(self.axes) if axis.symbol in g.free_symbols]
        continuous = [axis for axis in own if not axis.discrete and _varies(g, axis.symbol)]
        if continuous:
            return any(self._solve(axis, g, t) for axis in continuous)
        counts = [
            axis for axis in own if axis.discrete and axis.family and (axis.values is None or len(own) == 1)
        ]
        if own and not any(self._solve(axis, g, t) for axis in counts):
            self.weights.append(Smooth.of(np.logical_not, "not", [snapped(g - t)], [(0.0,)]))
        return True

    def _solve(self, axis: Axis, g: sp.Expr, t: sp.Symbol) -> bool:
        x, sign = axis.symbol, sp.Dummy("sign")
        if (solution := _inverse(g, x, t, sign)) is None:
            return False
        z, margins, divisors = solution
        points = probe(self.axes, self.typical)
        if any(np.mean(at(d, dict(points)) == 0) > 0.01 for d in divisors) or (axis.discrete and z.has(sign)):
            return False  # as in A·X, where g = 0 has positive probability
        if axis.discrete and not (z.is_polynomial() and all(c.is_Integer for c in z.atoms(sp.Number))):
            z = snapped(z)

        def put(f: sp.Expr) -> sp.Expr:
            return substitute(f, {x: z})

        axes = [other.map(put) if x in other.symbols else other for other in self.axes if other is not axis]
        later = {other.symbol for other in axes if other.values is None}
        for other in axes:
            if any(e.free_symbols & later for e in other.expressions[:4]):
                return False
            later.discard(other.symbol)
        jacobian = sp.S.One if axis.discrete else sp.Abs(z.diff(t), evaluate=False)
        self.weights = [*_density_at(axis, z, margins), jacobian, *map(put, self.weights)]
        self.axes = [Axis(sign, discrete=True, values=np.array([-1.0, 1.0]))] * z.has(sign) + axes
        self.axes = [replace(a, partners=tuple(p for p in a.partners if p != x)) for a in self.axes]
        self.solved = {y: put(f) for y, f in self.solved.items()} | {x: z}
        return True


def _varies(g: sp.Expr, x: sp.Symbol) -> bool:
    """False if g is a step function of x."""
    if isinstance(g, sp.floor | sp.ceiling | sp.sign | sp.Heaviside) or x not in g.free_symbols:
        return False
    parts = [value for value, _ in g.args] if isinstance(g, sp.Piecewise) else g.args
    return g == x or any(_varies(part, x) for part in parts)


def _inverse(
    g: sp.Expr, x: sp.Symbol, value: sp.Expr, sign: sp.Symbol
) -> tuple[sp.Expr, list[sp.Expr], list[sp.Expr]] | None:
    """x such that g = value, what must be positive for that, and what was divided by.

    Where there are two solutions, `sign` tells them apart.
    """
    margins, divisors = [], []
    while g != x:
        inner = [h for h in g.args if x in h.free_symbols]
        if len(inner) > 1:
            p = coefficients(g, x)
            if p is None or len(p) not in (2, 3):
                return None
            g = (
                p[0] + p[1] * x
                if len(p) == 2
                else p[2] * (x + p[1] / p[2] / 2) ** 2 + p[0] - p[1] ** 2 / p[2] / 4
            )
            continue
        rest = [h for h in g.args if h not in inner]
        if g.is_Add:
            value -= sp.Add(*rest)
        elif g.is_Mul:
            divisors.append(sp.Mul(*rest))
            value /= divisors[-1]
        elif g.func in INVERSES and g.func not in (sp.atan, sp.asin, sp.acos):
            value = INVERSES[g.func](value)
        elif g.is_Pow and inner[0] == g.exp:
            value = sp.log(value) / sp.log(g.base)
        elif g.is_Pow and g.exp == -1:
            value = 1 / value
        elif (isinstance(g, sp.Abs) or (g.is_Pow and g.exp.is_Number)) and not value.has(sign):
            power = g.exp if g.is_Pow else sp.S.One
            if g.is_Pow and power.is_odd:  # one of the two signs fits
                value *= sign
            margins.append(value)
            value = value ** (1 / power) * (sign if power.is_Integer else 1)
        else:
            return None
        g = inner[0]
    return value, margins, divisors


def _density_at(axis: Axis, z: sp.Expr, margins: list[sp.Expr]) -> list[sp.Expr]:
    """Its factors. The first is the indicator of the support, and tells the rule where the mass lies."""
    if isinstance(masses := axis.density[:1] and axis.density[0], Choice):
        _, failure, success = masses.arguments
        return [Smooth.of(_bernoulli, "mass", [z, failure, success])]
    margins = [*margins, *(m for m in (z - axis.low, axis.high - z) if not m.has(sp.oo, -sp.oo))]
    marks = tuple(map(float, axis.marks))
    arguments = [(z - axis.centre) / axis.spread, *margins]
    inside = Smooth.of(_inside, "inside", arguments, [marks, *[(0.0,)] * len(margins)])
    return [inside, *(substitute(f, {axis.symbol: z}) for f in axis.density)]


def _inside(z: Array, *margins: Array) -> Any:
    return np.all([np.isfinite(z), *(margin >= 0 for margin in margins)], axis=0)


def _bernoulli(a: Array, failure: Array, success: Array) -> Array:
    return np.where(a == 1, success, np.where(a == 0, failure, 0))
