"""Points of positive density at which a requirement fails: found in floats, confirmed precisely."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

import sympy as sp

from hilbert.probability.extremes.bounds import Bounds
from hilbert.probability.extremes.chart import Chart
from hilbert.probability.extremes.precise import Infinite, Lost, Point, Undefined, steady
from hilbert.probability.steps import Step

# Functions that can be zero on a whole interval.
_FLAT = sp.Max, sp.Min, sp.Piecewise, sp.floor, sp.ceiling, sp.Heaviside


class Witness(NamedTuple):
    fault: str  # "negative", "zero", "undefined" or "infinite"
    place: str

    def __str__(self) -> str:
        return f"{self.fault} with positive probability, as at {self.place}" if self.place else self.fault


def below(steps: Sequence[Step], bounds: Bounds, f: sp.Expr, strict: bool) -> Witness | None:
    """Where f is negative, has no value or, if `strict`, is zero, with positive probability."""
    for known in (bounds, bounds.sharp):
        if known(f).defined and (known(f).positive if strict else known(f).low >= 0):
            return None
    chart, f = Chart(steps, [f]), steady(f)
    return _confirm(chart, f, f, ("negative", "zero") if strict else ("negative",)) or _undefined(
        chart, bounds, f
    )


def negative_density(steps: Sequence[Step], bounds: Bounds, f: sp.Expr) -> Witness | None:
    """Where f is negative or has no value within the bounds of the last step, a Density."""
    if bounds(f).defined and bounds(f).low >= 0:
        return None
    chart = Chart(steps, [f])
    chart.factors.pop()  # that density
    return _confirm(chart, steady(f), steady(f), ("negative",))


def undefined(steps: Sequence[Step], bounds: Bounds, f: sp.Expr) -> Witness | None:
    """Where f has no finite real value, with positive probability."""
    return None if bounds(f).defined else _undefined(Chart(steps, [f]), bounds, steady(f))


def _undefined(chart: Chart, bounds: Bounds, f: sp.Expr) -> Witness | None:
    if bounds(f).defined:
        return None
    # Search where each function comes nearest to leaving its domain; a guard in f may still save it.
    margins = [sp.Abs(f, evaluate=False)]
    for node in sp.preorder_traversal(f):
        if not isinstance(node, sp.Function | sp.Pow) or not node.free_symbols or bounds(node).defined:
            continue
        x = node.args[0]
        if node.func is sp.log or (node.is_Pow and not node.exp.is_integer):
            margins.append(x)
        elif node.is_Pow and node.exp.is_negative and (x.has(*chart.whole) or x.has(*_FLAT)):
            margins.append(sp.Abs(x, evaluate=False))
        elif node.func in (sp.asin, sp.acos, sp.atanh):
            margins.append(1 - x**2)
    return next(filter(None, (_confirm(chart, margin, f, ()) for margin in dict.fromkeys(margins))), None)


def _confirm(chart: Chart, margin: sp.Expr, f: sp.Expr, faults: tuple[str, ...]) -> Witness | None:
    for z in chart.lowest(margin):
        with contextlib.suppress(Lost):
            at, density = chart.point(z.tolist())
            if density() > 0 and (fault := _fault(at, f)) in (*faults, "undefined", "infinite"):
                symbols = sorted(f.free_symbols, key=str)[:6]
                return Witness(fault, ", ".join(f"{x.name} = {at.mp.nstr(at(x), 6)}" for x in symbols))
    return None


def _fault(at: Point, f: sp.Expr) -> str:
    try:
        value = at(f)
    except Undefined:
        return "undefined"
    except Infinite:
        return "infinite"
    return "negative" if value < 0 else "zero" if value == 0 else ""
