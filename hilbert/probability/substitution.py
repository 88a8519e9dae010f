"""Values for a law's parameters, and formulas for its undefined functions."""

from collections.abc import Callable, Mapping
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef, UndefinedFunction

from hilbert.ground.errors import BadInput
from hilbert.ground.printing import listing, text
from hilbert.probability.distribution import parameter


def substitution(
    symbols: Mapping[str, sp.Symbol], coordinates: tuple[sp.Symbol, ...], values: Any
) -> Callable[[sp.Basic], sp.Basic]:
    """The change that makes all the substitutions at once. Symbols and functions match by name."""
    try:
        pairs = dict(values)
    except (TypeError, ValueError):
        raise BadInput("subs takes a dictionary of values: P.subs({rho: 0.5}).") from None
    numbers: dict[sp.Basic, sp.Expr] = {}
    formulas: dict[str, Callable[..., Any]] = {}
    for key, value in pairs.items():
        if isinstance(key, UndefinedFunction):
            formulas[key.name] = value if callable(value) else _formula((), parameter(value))
        elif isinstance(key, AppliedUndef) and all(x.is_Symbol for x in key.args):
            formulas[key.name] = _formula(key.args, parameter(value))
        elif isinstance(key, AppliedUndef):
            numbers[key] = parameter(value)
        elif not isinstance(key, str | sp.Symbol):
            raise BadInput(f"subs replaces parameters and undefined functions, and {key} is neither.")
        elif (own := symbols.get(name := getattr(key, "name", key))) in coordinates:
            raise BadInput(f"{name} is a coordinate, not a parameter. Write a new Law to change it.")
        elif own is not None:
            numbers[own] = _admissible(own, parameter(value))
        elif isinstance(key, str):
            known = listing(x for x in symbols.values() if x not in coordinates) or "none"
            raise BadInput(f"The law has no parameter {name!r}. Its parameters are: {known}.")
        else:
            numbers[key] = parameter(value)

    def formula(call: AppliedUndef) -> sp.Expr:
        try:
            return parameter(formulas[call.name](*call.args))
        except (TypeError, AttributeError) as error:
            raise BadInput(f"The formula for {text(call)} failed: {error}. Use sympy, or apply.") from error

    def change(f: sp.Basic) -> sp.Basic:
        if formulas:
            f = f.replace(lambda g: isinstance(g, AppliedUndef) and g.name in formulas, formula)
        return f.xreplace(numbers)

    return change


def _formula(dummies: tuple[sp.Symbol, ...], body: sp.Expr) -> Callable[..., sp.Expr]:
    def call(*arguments: sp.Expr) -> sp.Expr:
        if dummies and len(arguments) != len(dummies):
            raise TypeError(f"it takes {len(dummies)} argument(s)")
        named = {x.name: argument for x, argument in zip(dummies, arguments, strict=False)}
        return body.xreplace({x: named[x.name] for x in body.free_symbols if x.name in named})

    return call


def _admissible(symbol: sp.Symbol, value: sp.Expr) -> sp.Expr:
    for fact, holds in sorted(symbol.assumptions0.items(), key=lambda pair: (not pair[1], len(pair[0]))):
        if getattr(value, f"is_{fact}", None) is (not holds):
            raise BadInput(f"{symbol.name} was declared with {fact}={holds}, so it cannot be {text(value)}.")
    return value
