"""An expression at one point, in arithmetic that neither overflows nor cancels unnoticed."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Container
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from hilbert.probability.evaluation import compute
from hilbert.probability.variables import Applied

Number = Any  # an mpmath float
_GUARD = 60  # bits that a result must keep
_HUGE = 4800  # exponents past 2 to this power are held there
_ELEMENTARY = "sin cos tan cot sec csc asin acos atan atan2 asinh acosh atanh sinc floor sign frac"
_NAMES = {getattr(sp, name): name for name in _ELEMENTARY.split()} | {sp.ceiling: "ceil", sp.Abs: "fabs"}
_PLAIN: dict[Any, Any] = {
    sp.Max: max,
    sp.Min: min,
    sp.Eq: operator.eq,
    sp.Ne: operator.ne,
    sp.Lt: operator.lt,
    sp.Le: operator.le,
    sp.Gt: operator.gt,
    sp.Ge: operator.ge,
    sp.Not: operator.not_,
}


class Lost(Exception):
    """The value cannot be trusted at this precision."""


class Undefined(Lost):
    """The expression has no real value here."""


class Infinite(Lost):
    """The expression divides by zero here."""


@functools.cache
def context(bits: int) -> Any:
    arithmetic = mpmath.mp.clone()
    arithmetic.prec = bits
    return arithmetic


def steady(f: sp.Expr) -> sp.Expr:
    """f with sums like 1 − 1/(1 + exp(−x)) and 1 + erf(x) rewritten so that they do not cancel in a tail."""

    def rewrite(total: sp.Add) -> sp.Expr:
        constant, rest = total.as_coeff_Add()
        scale, part = rest.as_coeff_Mul()
        if part.func in (sp.erf, sp.tanh) and abs(scale) == abs(constant):
            x = part.args[0] * scale / constant
            if part.func is sp.tanh:
                return 2 * constant / (1 + sp.exp(-2 * x))
            return constant * sp.erfc(-x, evaluate=False)
        if part.func is sp.erfc and constant == -2 * scale:
            return -scale * sp.erfc(-part.args[0], evaluate=False)
        if len(total.args) <= 4 and any(p.base.is_Add and p.exp.is_negative for p in total.atoms(sp.Pow)):
            above, below = total.as_numer_denom()
            return sp.expand_mul(above) / below
        return total

    if not f.has(sp.exp, sp.erf, sp.erfc, sp.tanh):
        return f
    return f.replace(lambda g: g.is_Add and g.as_coeff_Add()[0] != 0, rewrite)


def may_vanish(f: sp.Basic, whole: Container[sp.Symbol]) -> bool:
    """Whether a zero of f is real, not a cancellation: its symbols have atoms, and nothing saturates."""
    return all(x in whole for x in f.free_symbols) and not f.has(sp.exp, sp.erf, sp.erfc, sp.tanh, sp.atan)


class Point:
    """Values of symbols, and of the expressions it is called on.

    `blur` bounds the absolute error of their logarithms. Only sums of `whole` symbols may cancel to zero.
    """

    def __init__(self, bits: int, whole: Container[sp.Symbol]) -> None:
        self.mp, self._whole = context(bits), whole
        self.values: dict[sp.Basic, Any] = {}
        self.rounded: set[sp.Basic] = set()  # what has been through floats
        self.blur, self.saturated = self.mp.zero, False

    def __call__(self, f: sp.Basic) -> Number:
        if (value := self.values.get(f)) is None:
            try:
                value = self._node(f)
            except ZeroDivisionError:
                raise Infinite from None
            if isinstance(value, self.mp.mpc):
                raise Undefined
            if not isinstance(value, bool) and not self.mp.isfinite(value):
                raise Infinite
            self.values[f] = value
            if not self.rounded.isdisjoint(f.args):
                self.rounded.add(f)
        return value

    def exp(self, x: Number) -> Number:
        mp = self.mp
        if (size := mp.mag(x)) > _HUGE:
            x, size, self.saturated = mp.ldexp(mp.sign(x), _HUGE), _HUGE, True
        if size > 0:
            self.blur = max(self.blur, mp.ldexp(1, size + 8 - mp.prec))
        # A power of two costs no reduction of the argument.
        whole = mp.floor(y := x / mp.ln2)
        return mp.ldexp(mp.exp((y - whole) * mp.ln2), int(whole)) if size > 60 else mp.exp(x)

    def _node(self, f: sp.Basic) -> Any:
        mp, kind = self.mp, f.func
        if f.is_Rational:
            return mp.mpf(f.p) / f.q
        if f.is_Number or f.is_NumberSymbol:
            return mp.make_mpf(f._as_mpf_val(mp.prec))
        if f in (sp.true, sp.false):
            return bool(f)
        if kind in (sp.And, sp.Or):
            return (all if kind is sp.And else any)(self(a) for a in f.args)
        if kind is sp.Piecewise:
            for piece, condition in f.args:
                if self(condition):
                    return self(piece)
            raise Undefined
        if f.is_Mul:
            return self._product(f)
        if isinstance(f, Applied) or not (isinstance(f, sp.Function | sp.Add | sp.Pow) or kind in _PLAIN):
            return self._in_floats(f)
        x = [self(a) for a in f.args]
        if f.is_Add:
            total = mp.fsum(x)
            kept = mp.prec - _GUARD if self.rounded.isdisjoint(f.args) else 40
            cancelled = mp.mag(total) < max(map(mp.mag, x)) - kept
            if cancelled and not may_vanish(f, self._whole):
                raise Lost
            return mp.zero if cancelled else total
        if f.is_Pow:
            return self._power(*x)
        if kind in _PLAIN:
            return _PLAIN[kind](*x)
        return self._function(f, x)

    def _product(self, f: sp.Mul) -> Number:
        if any(isinstance(a, sp.Piecewise) and not self(a) for a in f.args):
            return self.mp.zero  # as in floats, 1{X > 0}·log X is zero where X < 0
        try:
            return self.mp.fprod(self(a) for a in f.args)
        except Infinite:
            for a in f.args:
                with contextlib.suppress(Infinite):
                    if not self(a):
                        raise Undefined from None
            raise

    def _power(self, base: Number, n: Number) -> Number:
        mp = self.mp
        if not base or (abs(n) <= 64 and mp.isint(2 * n)):
            return base**n
        if base < 0 and not mp.isint(n):
            raise Undefined
        return self.exp(n * mp.log(abs(base))) * (-1 if base < 0 and n % 2 else 1)

    def _function(self, f: sp.Basic, x: list[Number]) -> Number:
        mp, kind = self.mp, f.func
        if kind is sp.exp:
            return self.exp(x[0])
        if kind is sp.log:
            if x[0] == 1 and not may_vanish(f, self._whole):
                raise Lost
            return mp.log(x[0])
        if kind in (sp.sinh, sp.cosh, sp.tanh):
            if abs(x[0]) < 1e4:
                return getattr(mp, kind.__name__)(x[0])
            return (1 if kind is sp.cosh else mp.sign(x[0])) * (
                1 if kind is sp.tanh else self.exp(abs(x[0])) / 2
            )
        if kind in (sp.gamma, sp.factorial):
            return self._gamma(x[0] + (kind is sp.factorial))
        if kind is sp.binomial:
            return (
                self._gamma(x[0] + 1) / self._gamma(x[1] + 1) / self._gamma(x[0] - x[1] + 1)
                if x[1] <= x[0]
                else mp.zero
            )
        if kind is sp.erfc and x[0] > 20:
            return self.exp(-(x[0] ** 2)) / (x[0] * mp.sqrt(mp.pi))
        if kind is sp.erf and abs(x[0]) < 1e-10:
            return 2 * (x[0] - x[0] ** 3 / 3) / mp.sqrt(mp.pi)
        if kind in _NAMES:
            if kind not in (sp.Abs, sp.sign, sp.atan, sp.asinh, sp.floor) and mp.mag(x[0]) > mp.prec - _GUARD:
                raise Lost
            return getattr(mp, _NAMES[kind])(*x)
        return self._in_floats(f, x)

    def _gamma(self, x: Number) -> Number:
        mp = self.mp
        if x > 1e6:  # Stirling's series: mpmath takes seconds to set up at thousands of bits
            return self.exp((x - 0.5) * mp.log(x) - x + 1 / (12 * x)) * mp.sqrt(2 * mp.pi)
        if x <= 0 and mp.isint(x):
            raise Infinite
        try:
            return mp.mpf(context(100).gamma(x))
        except ValueError:
            raise Lost from None

    def _in_floats(self, f: sp.Basic, x: list[Number] | None = None) -> Number:
        if f.is_Symbol:
            raise Lost
        arguments = f.arguments if isinstance(f, Applied) else f.args if x else f.free_symbols
        floats = {a: np.array([float(self(a))]) for a in arguments}
        saturates = f.func in (sp.erf, sp.erfc)
        if not saturates and any(np.isinf(v[0]) or (v[0] == 0) != (self(a) == 0) for a, v in floats.items()):
            raise Lost
        try:
            value = float(np.ravel(compute(f, {}, floats))[0])
        except Exception as error:  # a user's function owes no answer this far out
            raise Lost from error
        if not np.isfinite(value):
            raise Undefined if np.isnan(value) and not isinstance(f, Applied) else Lost
        if value == 0 and any(not 1e-5 < abs(v[0]) < 20 for v in floats.values() if v[0]):
            raise Lost  # perhaps an underflow
        self.rounded.add(f)
        return self.mp.mpf(value)
