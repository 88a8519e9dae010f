"""Numbers as users write them, read exactly."""

import math
import numbers
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from hilbert.ground.errors import BadInput

# A float that prints with this many digits is the result of a computation, not something typed.
_ROUNDED_DIGITS = 13


def exact(x: Any) -> sp.Expr:
    """`x` without floats. A float is the decimal it prints as, or the small fraction it plainly rounds.

    >>> exact(0.1), exact(1 / 3), exact(0.5 * sp.Symbol("x"))
    (1/10, 1/3, x/2)
    """
    if isinstance(x, sp.Basic | sp.MatrixBase):
        floats = x.atoms(sp.Float)
        return x.xreplace({f: sp.Rational(fraction(f)) for f in floats}) if floats else x
    if isinstance(x, float | np.floating) and math.isinf(x):
        return sp.oo if x > 0 else -sp.oo
    return sp.Rational(fraction(x))


def fraction(x: Any) -> Fraction:
    """The rational number that the finite number `x` stands for."""
    if isinstance(x, numbers.Integral | np.bool_):
        return Fraction(int(x))
    if isinstance(x, numbers.Rational):
        return Fraction(int(x.numerator), int(x.denominator))
    if not isinstance(x, float | np.floating | Decimal | sp.Float):
        raise BadInput(f"{x!r} is not a real number or a sympy expression. Strings are never evaluated.")
    if not math.isfinite(x) and not isinstance(x, sp.Float):
        raise BadInput(f"{x} is not a finite number. Remove or replace it.")
    if isinstance(x, sp.Float) and x._prec <= 53 and (x == 0 or 1e-300 < abs(float(x)) < 1e300):
        x = float(x)
    if isinstance(x, float) and is_rounded(x):
        small = Fraction(x).limit_denominator(10_000)
        # Near a large float, many small fractions would fit by chance.
        if float(small) == x and small.denominator**2 * math.ulp(x) < 1e-6:
            return small
    return Fraction(str(x))


def root(x: sp.Expr) -> sp.Expr:
    """√x. sympy would look for square factors in a long fraction for minutes."""
    return sp.sqrt(x, evaluate=not (x.is_Rational and (x.p * x.q).bit_length() > 1000))


def is_rounded(x: float) -> bool:
    """Whether `x` prints with so many digits that it has presumably been rounded."""
    return len(Decimal(str(x)).normalize().as_tuple().digits) >= _ROUNDED_DIGITS


def is_exact(x: Any) -> bool:
    """Whether `x` asks for exact arithmetic: it is a sympy object or a `Fraction`."""
    return isinstance(x, sp.Basic | sp.MatrixBase | Fraction)


def count(value: Any, name: str, least: int = 0) -> int:
    """`value` as a whole number of at least `least`."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise BadInput(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)
