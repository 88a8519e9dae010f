"""The last resort: sympy's integrator, whose answer is checked against a numerical one."""

import math
from itertools import islice

import numpy as np
import sympy as sp

from hilbert.ground.errors import HilbertError
from hilbert.probability.evaluation import compute
from hilbert.probability.exact.kernels import Interval
from hilbert.probability.exact.kinks import NoFormula

_UNFINISHED = sp.Integral, sp.Sum, sp.Limit, sp.AccumBounds, sp.meijerg, sp.exp_polar, sp.RootSum, sp.I
_UNDEFINED = sp.nan, sp.zoo, sp.oo, -sp.oo


def last_resort(f: sp.Expr, on: Interval, discrete: bool) -> sp.Expr:
    """The integral of f over the interval, or its sum over low ≤ x < high."""
    powers = f.atoms(sp.Pow, sp.exp)
    if any(g.base.is_Add and g.base.has(sp.exp) and g.has(on.x) for g in powers) and any(
        isinstance(g, sp.exp) and g.has(on.x**2) for g in powers
    ):
        raise NoFormula  # logistic times normal: common, and sympy searches in vain
    twins = on.inside.twins(f, on.x, on.low, on.high)
    g, x, low, high = (e.xreplace(twins) for e in (f, on.x, on.low, on.high))
    try:
        found = sp.summation(g, (x, low, high - 1)) if discrete else sp.integrate(g, (x, low, high))
        if found.has(sp.hyper, sp.meijerg, sp.exp_polar, sp.I):
            found = sp.simplify(sp.hyperexpand(found))
        found = on.facts.refine(found.xreplace({twin: x for x, twin in twins.items()}))
    except Exception as error:  # sympy's integrator fails in many ways
        raise NoFormula from error
    if found.has(*_UNFINISHED, *_UNDEFINED):
        raise NoFormula
    others = set(twins) - {on.x}
    points = list(islice(on.facts.specimens(others), 6 if others else 1))
    verdicts = [_agrees(found, f, on, point, discrete) for point in points]
    if False in verdicts or 2 * verdicts.count(True) < max(len(points), 1):
        raise NoFormula
    return found


def _agrees(
    found: sp.Expr, f: sp.Expr, on: Interval, point: dict[sp.Symbol, sp.Expr], discrete: bool
) -> bool | None:
    """Whether the formula is right at this point; None if the numbers cannot tell."""
    from scipy.integrate import tanhsinh  # slow to import, and seldom needed

    g, x = f.xreplace(point), on.x
    try:
        claimed = complex(found.xreplace(point).evalf(20))
        low, high = (float(end.xreplace(point)) for end in (on.low, on.high))
        if discrete:
            values = [
                float(g.xreplace({x: sp.Integer(k)})) for k in range(int(low), int(min(high, low + 300)))
            ]
            value, size = math.fsum(values), math.fsum(map(abs, values))
            error = 300 * abs(values[-1]) if high > low + 300 else 0.0
        else:
            # Many panels, so that mass far from the origin or close to it is seen.
            cuts = np.outer([-1, 1], 2.0 ** np.arange(-20, 40)).ravel()
            ends = np.unique([low, high, *cuts[(low < cuts) & (cuts < high)]])

            def integrand(t: np.ndarray) -> np.ndarray:
                return np.broadcast_to(compute(g, {x.name: t}), t.shape).copy()

            with np.errstate(all="ignore"):
                panels = tanhsinh(integrand, ends[:-1], ends[1:], maxlevel=6)
            kept = np.isfinite(panels.integral)  # far out, ∞·0 stands for nothing
            value, size = panels.integral[kept].sum(), abs(panels.integral[kept]).sum()
            error = np.nansum(panels.error[kept])
    except (TypeError, ValueError, ArithmeticError, HilbertError):
        return None
    if not (math.isfinite(abs(claimed)) and error <= 1e-6 * size):
        return None
    return bool(abs(claimed - value) <= 1e-7 * size + 100 * error)
