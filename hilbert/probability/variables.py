"""Random variables: sympy expressions in the coordinates."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cmp_to_key
from typing import Any

import numpy as np
import sympy as sp

from hilbert.ground.column import library
from hilbert.ground.errors import BadInput, TooLarge
from hilbert.ground.printing import latex_name
from hilbert.ground.scalars import count, exact

_MOST_MONOMIALS = 20_000


def variable(f: Any) -> sp.Expr:
    """A number, a coordinate's name or an expression, as an expression."""
    if isinstance(f, str):
        return sp.Symbol(f)
    if isinstance(f, sp.Poly):
        return f.as_expr()
    if isinstance(f, sp.Expr) and not f.is_Matrix:
        if not f.is_Symbol and f.has(sp.I, sp.nan, sp.zoo):
            raise BadInput(f"{f} is not real and finite. Scalars in these spaces are real numbers.")
        return f if f.is_Atom else _refolded(f)
    if isinstance(f, sp.logic.boolalg.Boolean | bool | np.bool_):
        raise BadInput(
            f"{f} is a truth value, not a random variable. Write indicator(X > 0) or indicator(sp.Eq(A, 1))."
        )
    if callable(f):
        raise BadInput(f"{f!r} is a function, not a random variable. Write apply(f, X).")
    if isinstance(f, Iterable):
        raise _rows_given(f)
    return variable(exact(f)) if not isinstance(f, float) or math.isnan(f) else sp.Float(f)


def _refolded(f: sp.Expr) -> sp.Expr:
    """sympy turns exp(3000.0 − 10000·X) into 7.6e1302·exp(−10000·X), which is ∞·0 in floats. Undo that."""
    folded = {}
    for product in f.atoms(sp.Mul) if f.has(sp.Float) else ():
        c, e = product.args[0], next((g for g in product.args if isinstance(g, sp.exp)), None)
        if c.is_Float and e is not None and abs(power := float(sp.log(abs(c)))) > 300:
            rest = (g for g in product.args[1:] if g is not e)
            folded[product] = sp.Mul(sp.sign(c), sp.exp(exact(e.exp) + exact(power)), *rest)
    return f.xreplace(folded) if folded else f


def indicator(condition: Any) -> sp.Expr:
    """The variable that is 1 where `condition` holds and 0 elsewhere.

    >>> X = sp.Symbol("X")
    >>> indicator(X > 0).subs(X, 2)
    1
    """
    if isinstance(condition, bool | np.bool_):
        raise BadInput(
            f"indicator got the Python value {condition}, which is what `A == 1` and `A != 1` give. "
            "Write sp.Eq(A, 1) or sp.Ne(A, 1)."
        )
    if not isinstance(condition, sp.logic.boolalg.Boolean) or condition.is_Symbol:
        raise BadInput(f"indicator needs a condition such as X > 0 or sp.Eq(A, 1), not {condition!r}.")
    return sp.Piecewise((1, condition), (0, True))


class Opaque(sp.Atom):
    """A Python function as a leaf of an expression. Two are equal if they hold the same function."""

    __slots__ = ("breaks", "function", "label")
    is_commutative = True

    def __new__(cls, function: Any, label: str, breaks: tuple[tuple[float, ...], ...]) -> Any:
        self = super().__new__(cls)
        self.function, self.label, self.breaks = function, label, breaks
        return self

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.function, self.label, self.breaks

    def _hashable_content(self) -> tuple[Any, ...]:
        # The library's own functions have a name that survives pickling. numpy's `identity` is another thing.
        name = getattr(self.function, "identity", None)
        return self.label, name if isinstance(name, str) else str(id(self.function)), self.breaks

    def _sympystr(self, printer: Any) -> str:
        return str(self.label)


class Applied(sp.Expr):
    """A vectorised Python function of some random variables."""

    is_commutative = True
    is_number = False
    is_real = True

    @classmethod
    def of(
        cls, function: Any, label: str, arguments: Sequence[Any], breaks: Sequence[tuple[float, ...]] = ()
    ) -> Any:
        return cls(Opaque(function, label, tuple(breaks) or ((),) * len(arguments)), *arguments)

    @property
    def function(self) -> Any:
        return self.args[0].function

    @property
    def arguments(self) -> tuple[sp.Expr, ...]:
        return tuple(self.args[1:])

    @property
    def breaks(self) -> tuple[tuple[float, ...], ...]:
        """For each argument, the values at which the function has a kink or a jump."""
        return tuple(self.args[0].breaks)

    def _eval_evalf(self, prec: int) -> sp.Float | None:
        if self.free_symbols or not self.arguments:
            return None
        return sp.Float(np.ravel(self.function(*(np.array([float(a)]) for a in self.arguments)))[0])

    def _sympystr(self, printer: Any) -> str:
        return f"{self.args[0].label}({', '.join(map(printer._print, self.arguments))})"

    def _latex(self, printer: Any) -> str:
        arguments = ", ".join(map(printer._print, self.arguments))
        return rf"{latex_name(self.args[0].label)}\left({arguments}\right)"


def apply(f: Callable[..., Any], *arguments: Any, breaks: Iterable[Any] = ()) -> sp.Expr:
    """The random variable f(X, Z, ...), for a Python function of arrays.

    `breaks` lists the argument values at which f has a kink or a jump: one list for all the
    arguments, or a list for each.

    >>> apply(np.tanh, "X")
    tanh(X)
    """
    if not callable(f) or not arguments:
        raise BadInput("apply needs a Python function and the variables to pass to it: apply(f, X).")
    try:
        given = list(breaks)
        each = given if given and np.ndim(given[0]) else [given] * len(arguments)
        cuts = [tuple(sorted(map(float, cut))) for cut, _ in zip(each, arguments, strict=True)]
    except (TypeError, ValueError) as error:
        raise BadInput("breaks must be a list of numbers, or one such list for each argument.") from error
    name = getattr(f, "__name__", "f")
    return Applied.of(f, name if name.isidentifier() else "f", [variable(a) for a in arguments], cuts)


def polynomials(variables: Any, degree: int) -> list[sp.Expr]:
    """The monomials of total degree up to `degree`, by ascending degree.

    >>> polynomials(["X", "Z"], 2)
    [1, X, Z, X**2, X*Z, Z**2]
    """
    xs = [variable(x) for x in listed(variables)]
    degree = count(degree, "degree")
    if (number := math.comb(len(xs) + degree, degree)) > _MOST_MONOMIALS:
        raise TooLarge(f"That is {number:,} monomials; the limit is {_MOST_MONOMIALS:,}. Lower the degree.")
    powers = {(i, d): x**d for i, x in enumerate(xs) for d in range(1, degree + 1)}
    # Powers of distinct symbols, put in sympy's own order, need none of its slow simplifying.
    plain = all(x.is_Symbol for x in xs) and len(set(xs)) == len(xs)
    order = {f: j for j, f in enumerate(sorted(powers.values(), key=cmp_to_key(sp.Basic.compare)))}
    return [
        sp.Mul(
            *sorted((powers[item] for item in Counter(chosen).items()), key=order.__getitem__),
            evaluate=not plain,
        )
        for d in range(degree + 1)
        for chosen in itertools.combinations_with_replacement(range(len(xs)), d)
    ]


def _holds_rows(fs: Any) -> bool:
    if isinstance(fs, np.ndarray):
        return fs.dtype.kind in "biuf" and fs.size > 1
    return type(fs).__name__ in ("Series", "ChunkedArray") or (
        library(fs) == "pyarrow" and hasattr(fs, "type")
    )


def _rows_given(f: Any) -> BadInput:
    return BadInput(
        f"A random variable is a number, a name or a sympy expression, not a {type(f).__name__}. "
        "Put the values in the data and refer to them by name."
    )


def is_several(fs: Any) -> bool:
    """Whether `fs` is a collection of random variables, as opposed to one."""
    return isinstance(fs, sp.MatrixBase) or (isinstance(fs, Iterable) and not isinstance(fs, str | bytes))


def listed(fs: Any) -> list[Any]:
    """One random variable or several, as a list."""
    if getattr(fs, "ndim", 1) == 1 and not isinstance(fs, sp.Basic) and _holds_rows(fs):
        raise _rows_given(fs)
    return list(fs) if is_several(fs) else [fs]
