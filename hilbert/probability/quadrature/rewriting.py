"""Rewrite an expression so that floats evaluate it without cancellation, overflow or false ties."""

from collections.abc import Mapping, Set
from dataclasses import dataclass

import numpy as np
import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair

from hilbert.ground.arrays import Array
from hilbert.probability.quadrature.nodes import Smooth, snapped

_LAZY = (sp.Max, sp.Min, sp.Abs, sp.sin, sp.cos, sp.atan, sp.erf, sp.erfc, sp.Rel)
STEPS = (sp.floor, sp.ceiling, sp.frac, sp.sign, sp.Heaviside)


def rebuilt(f: sp.Basic, args: tuple[sp.Basic, ...]) -> sp.Basic:
    """f with new arguments. sympy takes milliseconds to find that a Max or a sine does not simplify."""
    if args == f.args:
        return f
    if isinstance(f, ExprCondPair | sp.Piecewise) and any(g.free_symbols for g in args):
        # Their constructors would multiply out the cases inside a condition, and try to solve it.
        return sp.Basic.__new__(f.func, *args)
    if f.is_Relational and (difference := args[0] - args[1]).is_number:
        return f.func(difference, 0)
    lazy = isinstance(f, _LAZY) and any(g.free_symbols for g in args)
    return f.func(*args, evaluate=False) if lazy else f.func(*args)


def substitute(f: sp.Basic, values: Mapping[sp.Symbol, sp.Expr]) -> sp.Basic:
    if f.is_Atom or not values:
        return values.get(f, f)
    return rebuilt(f, tuple(substitute(g, values) for g in f.args))


@dataclass
class Stabiliser:
    """`discrete` symbols can meet a threshold exactly; `shifted` ones come with a large constant."""

    discrete: Set[sp.Symbol]
    shifted: Set[sp.Symbol]

    def __call__(self, f: sp.Basic) -> sp.Basic:
        if f.is_Atom or f.is_number:
            return f
        f = rebuilt(f, tuple(map(self, f.args)))
        if f.is_Add:
            return _sum(self._multiplied_out(f))
        if f.is_Mul:
            return logistic(f)
        if isinstance(f, sp.log):
            return _logarithm(f)
        if isinstance(f, sp.sin | sp.cos | sp.tan) and not f.args[0].is_Symbol:
            shift, rest = self._multiplied_out(f.args[0]).as_independent(*f.free_symbols, as_Add=True)
            if shift and abs(shift) > 100:
                return f.func(sp.Rational((shift - 2 * sp.pi * sp.floor(shift / 2 / sp.pi)).evalf(20)) + rest)
        elif isinstance(f, STEPS) and self._may_tie(f.args[0]):
            return f.func(snapped(f.args[0]), *f.args[1:], evaluate=False)
        elif f.is_Relational and (self.discrete or self.shifted):
            g = self._multiplied_out(f.lhs - f.rhs)
            return rebuilt(f, (snapped(g) if self._may_tie(g) else g, sp.S.Zero))
        elif isinstance(f, sp.Max | sp.Min) and f.free_symbols & self.shifted:
            shifts = [g.as_coeff_Add()[0] for g in f.args]
            shift = max(shifts) if isinstance(f, sp.Max) else min(shifts)
            return shift + rebuilt(f, tuple(g - shift for g in f.args))
        return f

    def _may_tie(self, g: sp.Expr) -> bool:
        """In floats, K/10 > 3/10 holds at K = 3."""
        whole = all(n.is_Integer for n in g.atoms(sp.Number)) and g.is_polynomial()
        return not whole and any(t.free_symbols & self.discrete for t in sp.Add.make_args(g))

    def _multiplied_out(self, f: sp.Expr) -> sp.Expr:
        """So that the large constants cancel exactly."""
        if not self.shifted or not f.free_symbols & self.shifted:
            return f
        return sp.Add(*(sp.expand(t) if t.is_polynomial() else t for t in sp.Add.make_args(f)))


def _sum(f: sp.Expr) -> sp.Expr:
    """1 − expit(u), 1 ± erf(u), exp(u) − 1 and 1 − cos(u)."""
    constant, term = f.as_coeff_Add()
    if not constant or term.is_Add:
        return f
    c, u = term.as_coeff_Mul()
    if isinstance(u, sp.erf) and abs(c) == abs(constant):
        return constant * sp.erfc(-c / constant * u.args[0], evaluate=False)
    if c != -constant:
        return f
    if isinstance(u, sp.exp):
        return c * Smooth.of(np.expm1, "expm1", u.args)
    if isinstance(u, sp.cos):
        return 2 * constant * sp.sin(u.args[0] / 2) ** 2
    if u.is_Pow and u.exp == -1 and u.base.is_Add and (odds := u.base - 1).has(sp.exp) and not odds.is_Add:
        return constant / (1 + 1 / odds)
    return f


def logistic(f: sp.Expr) -> sp.Expr:
    """exp(u)/(1 + exp(u)) as 1/(1 + exp(−u)), where it is a factor of f."""
    growing = [g for g in f.args if isinstance(g, sp.exp)]
    for g in f.args if growing else ():
        if g.is_Pow and g.exp.is_negative and g.base.is_Add:
            constant, term = g.base.as_coeff_Add()
            c, e = term.as_coeff_Mul()
            if isinstance(e, sp.exp) and any((h.exp / e.exp).is_positive for h in growing):
                return f / e * g.base / (c + constant / e)
    return f


def _logarithm(f: sp.Expr) -> sp.Expr:
    constant, u = f.args[0].as_coeff_Add()
    if constant != 1:
        return f
    if isinstance(u, sp.exp):
        return Smooth.of(np.logaddexp, "logaddexp", [sp.S.Zero, u.exp])
    return Smooth.of(_log1p, "log1p", [u, f.args[0]], [(), (0.0,)])


def _log1p(u: Array, one_more: Array) -> Array:
    return np.where(abs(u) < 0.5, np.log1p(u), np.log(one_more))
