"""The values of an expression at given points, by walking its tree. No code is generated."""

import functools
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from hilbert.ground import special
from hilbert.ground.arrays import EPS
from hilbert.ground.errors import BadInput, HilbertError, TooLarge
from hilbert.ground.printing import text
from hilbert.probability.levels import Lookup, numeric_names
from hilbert.probability.variables import Applied


def _fold(f: Any) -> Callable[..., Any]:
    return lambda *values: functools.reduce(f, values)


def _special(name: str) -> Callable[..., Any]:
    return lambda *values: getattr(special, name)(*values)


_NUMPY = "exp log sin cos tan sinh cosh tanh floor sign"
_ARCS = "asin acos atan atan2 asinh acosh atanh"
_SCIPY = "erf erfc erfi erfinv erfcinv gamma beta factorial polygamma"
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{getattr(sp, name): getattr(np, name) for name in f"{_NUMPY} {_ARCS}".split()},
    **{getattr(sp, name): _special(name) for name in _SCIPY.split()},
    sp.Add: _fold(np.add),
    sp.Pow: np.power,
    sp.Abs: np.abs,
    sp.Max: _fold(np.maximum),
    sp.Min: _fold(np.minimum),
    sp.Mod: np.mod,
    sp.ceiling: np.ceil,
    sp.frac: lambda x: x - np.floor(x),
    sp.re: lambda x: x,
    sp.conjugate: lambda x: x,
    sp.im: lambda x: 0 * x,
    sp.Heaviside: np.heaviside,
    sp.KroneckerDelta: lambda a, b: 1.0 * (a == b),
    sp.sinc: lambda x: np.sinc(x / np.pi),
    sp.cot: lambda x: 1 / np.tan(x),
    sp.sec: lambda x: 1 / np.cos(x),
    sp.csc: lambda x: 1 / np.sin(x),
    sp.coth: lambda x: 1 / np.tanh(x),
    sp.sech: lambda x: 1 / np.cosh(x),
    sp.csch: lambda x: 1 / np.sinh(x),
    sp.loggamma: _special("gammaln"),
    sp.binomial: _special("binom"),
    sp.Ei: _special("expi"),
    sp.besselj: _special("jv"),
    sp.besseli: _special("iv"),
    sp.besselk: _special("kv"),
    sp.lowergamma: lambda a, x: special.gammainc(a, x) * special.gamma(a),
    sp.uppergamma: lambda a, x: special.gammaincc(a, x) * special.gamma(a),
    sp.bessely: _special("yv"),
    sp.zeta: _special("zeta"),
    sp.Si: lambda x: special.sici(x)[0],
    sp.Ci: lambda x: np.where(x > 0, special.sici(x)[1], np.nan),
    sp.LambertW: lambda x, k=0: np.where((w := special.lambertw(x, int(k))).imag == 0, w.real, np.nan),
    sp.And: _fold(np.logical_and),
    sp.Or: _fold(np.logical_or),
    sp.Xor: _fold(np.logical_xor),
    sp.Not: np.logical_not,
    sp.ITE: np.where,
    sp.Lt: np.less,
    sp.Le: np.less_equal,
    sp.Gt: np.greater,
    sp.Ge: np.greater_equal,
}


def compute(expr: sp.Basic, points: Mapping[str, Any], memo: dict[Any, Any] | None = None) -> Any:
    """`expr` where each symbol takes the floats that `points` has under its name.

    Undefined values come back as NaN. Calls that share a `memo` share their subexpressions.
    """
    with np.errstate(all="ignore"):
        return _walk(expr, points, {} if memo is None else memo)


def _walk(expr: sp.Basic, points: Mapping[str, Any], memo: dict[Any, Any]) -> Any:
    if (value := memo.get(expr)) is None:
        value = memo[expr] = _node(expr, points, lambda part: _walk(part, points, memo))
    return value


def _node(expr: sp.Basic, points: Mapping[str, Any], value: Callable[[sp.Basic], Any]) -> Any:
    if expr.is_Symbol:
        try:
            return points[expr.name]
        except KeyError:
            raise BadInput(f"No values are given for {expr.name!r}. Supply them, or substitute it.") from None
    if expr.is_Rational and abs(expr.p).bit_length() < 1000:
        return np.float64(expr.p / expr.q)
    if expr.is_Number or expr.is_NumberSymbol:
        return np.float64(float(expr))
    if expr in (sp.true, sp.false):
        return np.bool_(bool(expr))
    if isinstance(expr, Lookup):
        return expr.values(points, value)
    if isinstance(expr, Applied):
        arguments = np.broadcast_arrays(*map(value, expr.arguments))
        result = _call(expr, arguments)
        if type(expr) is Applied and result.size > 4:
            _require_pointwise(expr, arguments, result)
        return result
    if isinstance(expr, sp.Piecewise):
        return _piecewise(expr, value)
    if isinstance(expr, sp.Eq | sp.Ne):
        return _equal(expr.args, value) == isinstance(expr, sp.Eq)
    if expr.is_Mul:
        return _product(expr, value)
    if expr.func in _FUNCTIONS and (expr.func is not sp.log or len(expr.args) == 1):
        return _FUNCTIONS[expr.func](*map(value, expr.args))
    return _by_sympy(expr, value)


def _equal(sides: Sequence[sp.Expr], value: Callable[[sp.Basic], Any]) -> Any:
    """Sums and fractions are equal to within their rounding: 0.1 + 0.2 is 3/10."""
    left, right = map(value, sides)
    if not any(side.is_Add or (side.is_Rational and not side.is_Integer) for side in sides):
        return left == right
    size = sum(np.abs(value(term)) for side in sides for term in sp.Add.make_args(side))
    return np.abs(left - right) <= np.minimum(4 * EPS * size, 1e-6)


def _product(expr: sp.Mul, value: Callable[[sp.Basic], Any]) -> Any:
    product = functools.reduce(np.multiply, map(value, expr.args))
    # 1{X > 0}·log X is zero, not undefined, where X < 0.
    for factor in expr.args:
        if isinstance(factor.base if factor.is_Pow else factor, sp.Piecewise) and np.isnan(product).any():
            product = np.where(value(factor) == 0, 0.0, product)
    return product


def _piecewise(expr: sp.Piecewise, value: Callable[[sp.Basic], Any]) -> Any:
    result: Any = np.nan
    for pair in reversed(expr.args):
        piece, condition = pair.args
        if condition is sp.true:
            result = value(piece)
            continue
        result = np.where(value(condition), value(piece), result)
        # A comparison with an undefined value is undefined, not false.
        for side in _sides(condition):
            if not side.is_Number and (undefined := np.isnan(value(side))).any():
                result = np.where(undefined, np.nan, result)
    return result


def _sides(condition: sp.Basic) -> list[sp.Expr]:
    """What a condition compares. In `(X > 0) & (log(X) > 1)` one clause may guard the other."""
    if condition.is_Relational:
        return list(condition.args)
    return list(map(sp.Symbol, numeric_names(condition)))


def _require_pointwise(expr: Applied, arguments: Sequence[Any], result: Any) -> None:
    """Points are evaluated in blocks, so a value that depends on the others would depend on the blocks."""
    some = [result.size - 1, result.size // 2, result.size // 3]
    alone, among = _call(expr, [a.flat[some] for a in arguments]), result.flat[some]
    if (np.abs(alone - among) > 1e-4 * np.abs(among).max() + 1e-12 * np.abs(result).max()).any():
        raise BadInput(
            f"The function in {text(expr)} gives a point a value that depends on the other points, or on "
            "chance. Compute ranks and lags beforehand, as a column; to centre, subtract H.expect(x)."
        )


def _call(expr: Applied, arrays: Sequence[Any]) -> Any:
    remedy = "It must take arrays and return an array of real numbers; np.vectorize(f) does that."
    try:
        # Flat copies: the function may expect one dimension, or write to its arguments.
        result = np.asarray(expr.function(*(np.array(a, dtype=float).ravel() for a in arrays)))
    except HilbertError:
        raise
    except (TypeError, ValueError) as error:
        raise BadInput(f"The function in {text(expr)} failed: {error}. {remedy}") from error
    if result.dtype.kind not in "biuf" or result.shape not in ((), (arrays[0].size,)):
        raise BadInput(f"The function in {text(expr)} gave {result.dtype} of shape {result.shape}. {remedy}")
    return np.broadcast_to(result.astype(float, copy=False), arrays[0].size).reshape(arrays[0].shape)


def _by_sympy(expr: sp.Basic, value: Callable[[sp.Basic], Any]) -> Any:
    """The slow way, point by point, for a function that numpy and scipy lack."""
    if isinstance(expr, sp.Derivative | sp.Sum) and not (done := expr.doit()).has(expr.func):
        return value(done)
    if isinstance(expr, sp.Derivative | sp.Subs):
        raise BadInput(f"{text(expr)} has no formula. Take a difference quotient with .subs instead.")
    symbols = list(expr.free_symbols)

    def at(*point: float) -> float:
        number = expr.xreplace(dict(zip(symbols, map(sp.Float, point), strict=True))).evalf(17)
        if not number.is_number or number.atoms(sp.core.function.AppliedUndef):
            raise BadInput(f"{text(expr)} has no numerical value. Define it, or wrap a function in apply.")
        return float(number) if number.is_extended_real else np.nan

    if not symbols:
        return np.float64(at())
    points = np.broadcast(*map(value, symbols))
    results, deadline = np.empty(points.size), time.monotonic() + 1
    for i, point in enumerate(points):
        results[i] = at(*point)
        if i * 10 < points.size - 10 and time.monotonic() > deadline:
            raise TooLarge(
                f"{text(expr)} has no vectorised form, and {points.size:,} points one by one would take over "
                "ten seconds. Write it with numpy or scipy, and wrap that in apply."
            )
    return results.reshape(points.shape)
