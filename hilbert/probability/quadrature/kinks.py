"""Where an integrand is not analytic, read from its expression.

Each such place is the zero set of a *switch*, an expression in the axes. A switch cuts the innermost axis
that it holds. Where its zeros there meet each other or an end of the axis, the inner integral has a kink in
turn, and that gives switches for the outer axes.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy as sp

from hilbert.ground.arrays import Array
from hilbert.ground.lazy import cached_property
from hilbert.probability.quadrature.axes import NORMAL, Axis, probe
from hilbert.probability.quadrature.formulas import Coefficients, coefficients, is_real, is_whole_power, peel
from hilbert.probability.quadrature.nodes import Computed, Smooth, Snapped, at
from hilbert.probability.quadrature.rewriting import substitute
from hilbert.probability.variables import Applied

_ENTIRE = (
    sp.Add,
    sp.Mul,
    sp.sin,
    sp.cos,
    sp.sinc,
    sp.asinh,
    sp.factorial,
    sp.gamma,
    sp.loggamma,
    sp.binomial,
)
_SATURATING = (sp.exp, sp.tanh, sp.cosh, sp.sinh, sp.sech, sp.erf, sp.erfc, sp.atan)
_LOGIC = (sp.logic.boolalg.BooleanFunction, sp.Piecewise, sp.functions.elementary.piecewise.ExprCondPair)
_SINGULAR_AT = {sp.log: (0,), sp.asin: (-1, 1), sp.acos: (-1, 1), sp.atanh: (-1, 1), sp.acosh: (1,)}
_SINGULAR_AT |= {sp.erfinv: (-1, 1), sp.erfcinv: (0, 2)}
_STEEP = 200  # the range of an argument past which exp or tanh of it is like a spike or a jump
_SWEEP = 400  # spreads of an axis that a cut may travel before that is like a jump
_MOST_LEVELS = 300
_MOST_PAIRS = 200


@dataclass
class Cuts:
    """The switches of one axis."""

    polynomials: dict[sp.Expr, Coefficients] = field(default_factory=dict)
    others: list[sp.Expr] = field(default_factory=list)  # whose zeros must be searched for


class Kinks:
    """The `cuts` of each axis, outermost first. `complete` says that nothing can lie between them."""

    def __init__(self, axes: Sequence[Axis], expressions: Iterable[sp.Expr], given: dict[Any, Array]) -> None:
        self.complete = True
        self.erratic = False  # whether a value at one integer may say nothing of the next, as in K mod 1000
        self.singular: set[sp.Expr] = set()  # switches whose values are needed to full relative precision
        self._axes, self._given = axes, given
        self._switches: dict[sp.Expr, bool] = {}  # true for a real kink, false for a steep place
        self._seen: set[sp.Basic] = set()
        for f in (*expressions, *(end for axis in axes for end in (axis.low, axis.high))):
            self._read(f)
        self.cuts = [self._project(axis) for axis in reversed(axes)][::-1]
        self.outer = list(self._switches)  # in the given symbols alone

    def _read(self, f: sp.Basic) -> None:
        if f.is_Atom or f in self._seen or not f.free_symbols:
            return
        self._seen.add(f)
        for g in f.args:
            self._read(g)
        if isinstance(f, (*_ENTIRE, *_LOGIC, Snapped)):
            return
        if isinstance(f, Applied):
            self.complete &= isinstance(f, Smooth)
            self.erratic |= f.function.erratic if isinstance(f, Computed) else not isinstance(f, Smooth)
            for argument, breaks in zip(f.arguments, f.breaks, strict=True):
                self._singular(*(argument - sp.Rational(repr(float(b))) for b in breaks))
        elif f.is_Pow:
            if not is_whole_power(f):
                self._singular(f.base)
            self._steep(f.exp)
            if f.base.is_Number and f.base < 0:
                self.complete, self.erratic = False, True
        elif isinstance(f, _SATURATING):
            self._steep(f.args[0])
        elif f.func in _SINGULAR_AT:
            self._singular(*(f.args[0] - at for at in _SINGULAR_AT[f.func]))
        elif f.is_Relational or isinstance(f, sp.Max | sp.Min | sp.KroneckerDelta):
            for a, b in itertools.combinations(f.args, 2):
                self._add(a - b)
        elif isinstance(f, sp.Abs | sp.sign | sp.Heaviside | sp.atan2):
            for g in f.args:
                self._add(g)
        elif isinstance(f, sp.floor | sp.ceiling | sp.frac | sp.Mod):
            self._lattice(f.args[0] / f.args[1] if isinstance(f, sp.Mod) else f.args[0])
        else:
            self.complete, self.erratic = False, True

    def _singular(self, *switches: sp.Expr) -> None:
        for g in switches:
            self._add(g, singular=True)

    def _add(self, g: sp.Expr, sharp: bool = True, singular: bool = False) -> None:
        if not g.free_symbols or isinstance(g, sp.exp) or not is_real(g):
            return
        if g.is_Mul or g.is_Pow or isinstance(g, sp.Abs):
            for factor in g.args[:1] if g.is_Pow else g.args:
                self._add(factor, sharp, singular)
        elif (branches := _branches(g)) is not None:
            for branch in branches:
                self._add(branch, sharp, singular)
        elif not _is_signed(g):
            self._switches[g] = sharp or self._switches.get(g, False)
            if singular:
                self.singular.add(g)

    def _steep(self, g: sp.Expr) -> None:
        c, x = g.as_coeff_Mul()
        plain = any(x == axis.symbol and axis.family == NORMAL for axis in self._axes) and abs(float(c)) < 10
        if plain or not g.free_symbols or np.ptp(self._range(g)) < _STEEP:
            return
        self.complete = False
        for h in (g + 30, g, g - 30, *(g.diff(x) for x in g.free_symbols if g.is_polynomial(x))):
            self._add(h, sharp=False)

    def _lattice(self, g: sp.Expr) -> None:
        """Where g is a whole number."""
        self.complete, self.erratic = False, True
        if g.free_symbols <= {axis.symbol for axis in self._axes if axis.discrete}:
            return
        low, middle, high = self._range(g)
        low, high = max(low, middle - _MOST_LEVELS), min(high, middle + _MOST_LEVELS)
        for level in range(math.floor(low), math.ceil(high) + 1):
            self._add(g - level)

    def _range(self, g: sp.Expr) -> Array:
        values = np.ravel(at(g, dict(self.probe)))
        values = np.sort(values[np.isfinite(values)])
        return values[[0, len(values) // 2, -1]] if len(values) else np.zeros(3)

    @cached_property
    def probe(self) -> dict[Any, Array]:
        return probe(self._axes, self._given)

    def _project(self, axis: Axis) -> Cuts:
        """Take the switches that hold this axis, and leave those that they induce."""
        x, cuts = axis.symbol, Cuts()
        if axis.values is not None:
            return cuts
        sharp = []
        while own := [g for g in self._switches if x in g.free_symbols]:
            for g in own:
                is_sharp = self._switches.pop(g)
                if (polynomial := coefficients(g, x)) is not None:
                    if len(polynomial) > 1:
                        cuts.polynomials[g] = polynomial
                        sharp += [g] * is_sharp
                elif (peeled := peel(g, x)) is not None:
                    self._add(peeled[0] - peeled[1], is_sharp)
                    self._read(peeled[1])
                elif (fraction := g.as_numer_denom())[1].has(x):
                    self._add(fraction[0], is_sharp)
                elif g not in cuts.others:
                    cuts.others.append(g)
                    sharp += [g] * is_sharp
        self.complete &= not cuts.others
        for g in self._induced(axis, cuts, sharp):
            self._add(g)
        for g in self._sweeping(axis, cuts):
            self._add(g, sharp=False)
        return cuts

    def _sweeping(self, axis: Axis, cuts: Cuts) -> Iterator[sp.Expr]:
        """Where a cut enters, halves and leaves the bulk of the axis, if it passes through in a flash.

        With Y ~ Normal(X, 0.0001), P(Y > 1 | X) is all but a jump in X.
        """
        marks = dict.fromkeys([*axis.marks[:1], 0, *axis.marks[-1:]]) if axis.marks else ()
        for g in (*cuts.polynomials, *cuts.others) if marks else ():
            if len(g.free_symbols | axis.centre.free_symbols | axis.spread.free_symbols) == 1:
                continue
            centre, spread = (at(e, dict(self.probe)) for e in (axis.centre, axis.spread))
            below, middle, above = (
                at(g, self.probe | {axis.symbol: centre + k * spread}) for k in (-1, 0, 1)
            )
            steps = np.sort(np.ravel(abs(above - middle) + abs(middle - below))) / 2
            if np.fmax.reduce(middle, None) - np.fmin.reduce(middle, None) > _SWEEP * steps[len(steps) // 4]:
                yield from (substitute(g, {axis.symbol: axis.centre + int(k) * axis.spread}) for k in marks)

    def _induced(self, axis: Axis, cuts: Cuts, sharp: list[sp.Expr]) -> Iterator[sp.Expr]:
        x = axis.symbol
        ends = [end for end in (axis.low, axis.high) if end not in (sp.oo, -sp.oo)]
        moving = {g for g in (*cuts.polynomials, *cuts.others) if len(g.free_symbols) > 1}
        if not moving and not any(end.free_symbols for end in ends):
            return
        lines = {g: -p[0] / p[1] for g, p in cuts.polynomials.items() if len(p) == 2}
        if axis.discrete:
            for g in moving:
                self._lattice(lines.get(g, x))
            return
        yield axis.high - axis.low
        yield from (g.xreplace({x: end}) for g in (*cuts.polynomials, *cuts.others) for end in ends)
        for g in moving & cuts.polynomials.keys():
            p = cuts.polynomials[g]
            yield p[-1]
            if len(p) == 3:
                yield sp.expand(p[1] ** 2 - 4 * p[0] * p[2])
            self.complete &= len(p) <= 3
        pairs = (pair for pair in itertools.combinations(sharp, 2) if moving.intersection(pair))
        for count, (g, h) in enumerate(pairs):
            if count == _MOST_PAIRS:
                self.complete = False
                break
            if g in lines or h in lines:
                yield h.xreplace({x: lines[g]}) if g in lines else g.xreplace({x: lines[h]})
            else:
                self.complete = False


def _branches(g: sp.Expr) -> list[sp.Expr] | None:
    """The formulas that g takes on the two sides of one of its own kinks; None if it has none."""
    for node in sp.preorder_traversal(g):
        if isinstance(node, Snapped):
            options = [sp.Add(*node.arguments)]
        elif isinstance(node, sp.Abs):
            options = [node.args[0], -node.args[0]]
        elif isinstance(node, sp.Max | sp.Min):
            options = node.args
        elif isinstance(node, sp.Piecewise):
            options = [value for value, _ in node.args]
        elif isinstance(node, sp.sign | sp.Heaviside):
            options = [sp.S.One, -sp.S.One if isinstance(node, sp.sign) else sp.S.Zero]
        else:
            continue
        return [g.xreplace({node: option}) for option in options]
    return None


def _is_signed(g: sp.Expr) -> bool:
    """Whether g is like 1 + exp(u), which never vanishes."""
    parts = [term.as_coeff_Mul() for term in sp.Add.make_args(g)]
    return all(u == 1 or isinstance(u, sp.exp) for _, u in parts) and len({c > 0 for c, _ in parts}) == 1
