"""Reading a model as it is written into steps, with one symbol for each name."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import sympy as sp

from hilbert.ground.errors import BadInput
from hilbert.ground.printing import latex, listing
from hilbert.ground.scalars import exact
from hilbert.probability.distribution import Distribution, Printer, parameter
from hilbert.probability.families.foreign import from_scipy
from hilbert.probability.families.unknown import Unknown
from hilbert.probability.variables import is_several


class Step(NamedTuple):
    """One line of a law: coordinates, and their distribution or the expression that one equals."""

    symbols: tuple[sp.Symbol, ...]
    rule: Distribution | sp.Expr

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(x.name for x in self.symbols)

    @property
    def expressions(self) -> tuple[sp.Expr, ...]:
        return self.rule.expressions if isinstance(self.rule, Distribution) else (self.rule,)

    def sides(self, write: Printer, given: Iterable[sp.Symbol]) -> tuple[str, str]:
        """What stands to the left of ~ or =, and the rest of the line."""
        math, left = write is latex, _listed(self.symbols, write)
        left = f"({left})" if len(self.symbols) > 1 else left
        if not isinstance(self.rule, Distribution):
            return left, f"= {write(self.rule)}"
        if condition := _listed(tuple(given), write):
            left += (r" \mid " if math else " | ") + condition
        return left, (r"\sim " if math else "~ ") + self.rule.show(write)


def _listed(symbols: tuple[sp.Symbol, ...], write: Printer) -> str:
    words = [write(x) for x in symbols]
    dots = r"\ldots" if write is latex else "…"
    return ", ".join(words if len(words) <= 8 else [*words[:2], dots, words[-1]])


@contextmanager
def blaming(symbols: Iterable[Any]) -> Iterator[None]:
    """Name the coordinates in any refusal."""
    try:
        yield
    except BadInput as error:
        raise BadInput(f"In the law of {listing(symbols)}: {error}") from None


def read(model: Mapping[Any, Any]) -> tuple[list[Step], dict[str, sp.Symbol]]:
    """The steps, and the symbol for each name: the coordinates in order, then the parameters."""
    if not isinstance(model, Mapping):
        raise BadInput("A Law takes a dictionary from coordinates to distributions: Law({X: Normal(0, 1)}).")
    steps = [step for key, rule in model.items() for step in _steps(key, rule)]
    symbols: dict[str, sp.Symbol] = {}
    for x in (x for step in steps for x in step.symbols):
        if x.name in symbols:
            raise BadInput(f"The law defines {x.name} twice. Coordinates match by name: rename one of them.")
        symbols[x.name] = x
    undefined, parameters = set(symbols), dict[str, sp.Symbol]()
    for step in steps:
        for x in sorted(step.rule.free_symbols, key=str):
            if not isinstance(x, sp.Symbol):
                raise BadInput(f"The law of {listing(step.symbols)} holds {x}. Use plain sympy symbols.")
            if x.name in undefined:
                raise BadInput(
                    f"The law of {listing(step.symbols)} uses {x.name} before it is defined. "
                    "List each coordinate after those it depends on."
                )
            known = parameters.get(x.name)
            if x.name not in symbols and (known is None or len(x.assumptions0) > len(known.assumptions0)):
                parameters[x.name] = x
        undefined -= set(step.names)
    return steps, symbols | dict(sorted(parameters.items()))


def _steps(key: Any, rule: Any) -> list[Step]:
    keys = list(key) if is_several(key) else [key]
    symbols = tuple(sp.Symbol(x) if isinstance(x, str) else x for x in keys)
    if not symbols or not all(isinstance(x, sp.Symbol) for x in symbols):
        raise BadInput(f"{key!r} cannot be a coordinate. Use a sympy symbol, a name, or a tuple of these.")
    with blaming(symbols):
        if isinstance(rule, type) and issubclass(rule, Distribution):
            raise BadInput(f"{rule.__name__} has no parameters yet. Write {rule.__name__}(...).")
        if not isinstance(rule, Distribution | sp.Basic):
            rule = rule if (family := from_scipy(rule)) is None else family
        if isinstance(rule, Distribution):
            rule = rule.bind(symbols)
            if rule.size != len(symbols):
                raise BadInput(
                    f"the distribution is for {rule.size} coordinate(s), not {len(symbols)}. "
                    "A joint block takes a tuple of as many names; independent ones take an entry each."
                )
            return [Step(symbols, rule)]
        several = is_several(key) and is_several(rule)
        values = list(rule) if several else [rule]
        if len(values) != len(symbols):
            raise BadInput(f"{len(symbols)} coordinates need a joint distribution or as many expressions.")
        steps = [Step((x,), parameter(value)) for x, value in zip(symbols, values, strict=True)]
        if any(type(x).__name__ == "RandomSymbol" for s in steps for x in s.rule.free_symbols):
            raise BadInput("sympy.stats variables cannot stand in a law. Use hilbert.distributions.")
        return steps


def conditions(assume: Any) -> list[sp.Basic]:
    """`assume` as a list of comparisons without floats."""
    found = []
    for claim in list(assume) if is_several(assume) else [assume]:
        if claim is False or claim is sp.false:
            raise BadInput(
                "An assumption of the law is false. For `a == b` and `a != b` write sp.Eq and sp.Ne."
            )
        if claim is True or claim is sp.true:
            continue
        if not isinstance(claim, sp.logic.boolalg.Boolean) or claim.is_Symbol:
            raise BadInput(f"`assume` takes conditions such as rho > 0, not {claim!r}.")
        found += sp.And.make_args(exact(claim))
    return found


def conditioned_on(step: Step, earlier: Iterable[sp.Symbol]) -> list[sp.Symbol]:
    """The earlier coordinates that a step depends on directly."""
    if isinstance(step.rule, Unknown) and step.rule.given is None:
        return list(earlier)
    names = {x.name for x in step.rule.free_symbols}
    return [x for x in earlier if x.name in names] if names else []
