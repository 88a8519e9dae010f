"""Checks that a law is one: each parameter in range and each expression defined, almost surely."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import inf
from typing import TYPE_CHECKING

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from hilbert.ground.errors import BadInput, HilbertError
from hilbert.ground.printing import text
from hilbert.probability.distribution import Distribution, Range, Univariate
from hilbert.probability.evaluation import compute
from hilbert.probability.extremes import witness
from hilbert.probability.families.density import Density
from hilbert.probability.families.finite import Finite
from hilbert.probability.families.unknown import Unknown
from hilbert.probability.steps import Step, blaming
from hilbert.probability.trials import trials

if TYPE_CHECKING:
    from hilbert.probability.law import Law

# A symbol's assumption, and the (sign, strict) of the Range that it states.
_SIGNS = {
    "positive": (1, True),
    "negative": (-1, True),
    "nonnegative": (1, False),
    "nonpositive": (-1, False),
}


def assumptions(law: Law) -> tuple[sp.Basic, ...]:
    """What is stated and what the families imply. It also narrows the law's bounds on its parameters."""
    claims: dict[sp.Basic, tuple[sp.Symbol, ...]] = dict.fromkeys(law.stated, law.coordinates)
    for step in law.steps:
        if isinstance(step.rule, Distribution) and step.expressions and not law.is_numeric(step.names):
            for r in step.rule.ranges():
                symbolic = not r.margin.free_symbols.isdisjoint(law.parameters) or r.margin.has(AppliedUndef)
                if symbolic and r.margin.is_extended_real is not False:
                    claims.setdefault(r.condition, step.symbols)
    kept = tuple(claim for claim in claims if claim not in (sp.true, sp.false))
    for claim in kept * 2:  # the second time each meets all the others
        with blaming(claims[claim]):
            _narrow(law, claim)
    return kept


def _margin(claim: sp.Basic) -> Range | None:
    if not isinstance(claim, sp.Lt | sp.Le | sp.Gt | sp.Ge):
        return None
    return Range(claim.gts - claim.lts, isinstance(claim, sp.Lt | sp.Gt), f"it is assumed that {text(claim)}")


def _narrow(law: Law, claim: sp.Basic) -> None:
    if (r := _margin(claim)) is None:
        return
    constant, rest = r.margin.as_coeff_Add()
    slope, x = rest.as_coeff_Mul()
    end = float(-constant / slope)
    low, high = (end, inf) if slope > 0 else (-inf, end)
    if slope < 0 <= end and (x.func is sp.Abs or (x.is_Pow and x.exp == 2)):
        x, high = x.args[0], end if x.func is sp.Abs else end**0.5
        low = -high
    if x in law.parameters or isinstance(x, AppliedUndef):
        law.bounds.restrict(x, low, high)
        low, high = law.bounds(x)[:2]
        if low > high or (low == high and r.strict and r.margin.xreplace({x: sp.Rational(low)}) == 0):
            raise BadInput(f"no value of {text(x)} satisfies {text(claim)} and the rest. Check `assume`.")


def validate(law: Law, written: Sequence[Step]) -> None:
    """`written` has the symbols as the user wrote them, with their assumptions."""
    for step in law.steps:
        with blaming(step.symbols):
            _check_step(law, step)
    for claim in law.stated:
        if r := _margin(claim):
            _require(law, r)
    for x in dict.fromkeys([*law.coordinates, *(x for step in written for x in step.rule.free_symbols)]):
        require_consistent(law, x)


def _check_step(law: Law, step: Step) -> None:
    rule = step.rule
    if isinstance(rule, Unknown) and (strangers := set(rule.given or ()) - set(law.coordinates)):
        raise BadInput(f"`given` names {min(map(text, strangers))}, which is not an earlier coordinate.")
    if isinstance(rule, Density):
        _check_density(law, step, rule)
        return
    for f in step.expressions:
        if found := _witness(
            law, f, lambda law, f: witness.undefined(law.needed(f.free_symbols), law.bounds, f)
        ):
            raise BadInput(f"{text(f)} is {found}. Restrict or transform what it depends on.")
    if not isinstance(rule, Distribution):
        if rule.is_Number and not rule.is_finite:
            raise BadInput("a coordinate must be finite.")
        return
    if not isinstance(rule, Finite) and any(
        p is sp.oo or p is sp.S.NegativeInfinity for p in rule.parameters
    ):
        raise BadInput(f"the parameters of {rule!r} must be finite.")
    for r in rule.ranges():
        _require(law, r)
    if not isinstance(rule, Univariate):
        rule.check(law.probe(rule.free_symbols) if law.is_numeric(step.names) else None)


def _check_density(law: Law, step: Step, rule: Density) -> None:
    def check(law: Law) -> None:
        density = law.step(step.names[0]).rule
        assert isinstance(density, Density)
        _, low, high = density.limits[0]
        if not (low.is_infinite and low < 0) and not (high.is_infinite and high > 0):
            _require(law, Range(high - low, True, "low must be less than high"))
        if found := witness.negative_density(law.needed(step.names), law.bounds, density.expression):
            raise BadInput(f"its density is {found}. Check the formula and the ranges.")
        for x, low, high in density.limits[1:]:
            bounded = not (low.is_infinite or high.is_infinite)
            if bounded and witness.negative_density(law.needed(step.names), law.bounds, high - low):
                raise BadInput(f"the bounds of {x.name} cross. Narrow the range of the outer variable.")
        density.check(law.probe(density.free_symbols))

    if law.is_numeric(step.names):
        check(law)
    elif law.is_parametric(step.names):
        # Building the law with values for the parameters checks it.
        symbols = {x for s in law.needed(step.names) for x in s.rule.free_symbols} & set(law.parameters)
        failure = None
        for trial in trials(symbols, law.assumptions, law.bounds):
            try:
                law.instance(step.names, trial)
            except HilbertError as error:
                values = ", ".join(f"{x.name} = {float(value):.3g}" for x, value in trial.items())
                failure = (
                    failure
                    or f"it must be a density for a whole range of its parameters. With {values}: {error}"
                )
            else:
                return
        if failure:
            raise BadInput(failure)


def _witness(
    law: Law, f: sp.Expr, find: Callable[[Law, sp.Expr], witness.Witness | None]
) -> witness.Witness | None:
    """What `find` shows of f; with parameters, what it shows for every value of them."""
    symbols = f.free_symbols
    if f.has(AppliedUndef) or not law.is_parametric(symbols):
        return None
    if law.is_numeric(symbols) and symbols.isdisjoint(law.parameters) and symbols <= set(law.coordinates):
        return find(law, f)
    coordinates = symbols & set(law.coordinates)
    # On a bounded support the admissible values may be too few for trials to hit.
    if not symbols.issubset(coordinates) and all(
        law.bounds(x).rate == law.bounds(x).degree == 0 for x in coordinates
    ):
        return None
    found = None
    for trial in trials(law.free(f), law.assumptions, law.bounds):
        try:
            instance = law.instance(symbols, trial)
        except HilbertError:
            continue
        if not (found := find(instance, f.xreplace(trial))):
            break
    return found


def violation(law: Law, r: Range) -> str | None:
    """How the requirement fails with positive probability, if it does."""
    f = r.margin
    if f.is_Rational:
        return f"here that gives {text(f)}" if f.p < r.strict or (r.whole and f.q != 1) else None
    known = law.bounds(f)
    if not (known.defined and (known.positive if r.strict else known.low >= 0)):
        if f.free_symbols and (known.high < 0 or (r.strict and known.high <= 0)) and not law.is_numeric():
            return f"{text(f)} is never {'positive' if r.strict else 'zero or more'}"
        found = _witness(
            law, f, lambda law, f: witness.below(law.needed(f.free_symbols), law.bounds, f, r.strict)
        )
        if found:
            return f"{text(f)} is {found}"
    if r.whole and law.is_numeric(f.free_symbols) and f.free_symbols <= set(law.coordinates):
        values = compute(f, law.probe(f.free_symbols))
        if np.any(abs(values - np.round(values)) > 1e-9):
            return f"{text(f)} is not always a whole number"
    return None


def _require(law: Law, r: Range) -> None:
    if how := violation(law, r):
        if r.margin.is_Rational:
            raise BadInput(f"{r.wording}. Check the parameters and their order.")
        raise BadInput(f"{r.wording}, but {how}. Transform the parameter, or restrict what it depends on.")


def require_consistent(law: Law, symbol: sp.Symbol) -> None:
    """Refuse a symbol whose assumptions the law contradicts: sympy has already simplified with them."""
    facts, x = symbol.assumptions0, law.symbols[symbol.name]
    if len(facts) == 1 or ("consistent", symbol) in law.memo:
        return
    claimed = [fact for fact in _SIGNS if facts.get(fact) or facts.get(f"extended_{fact}")][:1]
    ranges = {fact: Range(_SIGNS[fact][0] * x, _SIGNS[fact][1], "") for fact in claimed}
    if x in law.coordinates and not isinstance(law.step(x).rule, Unknown):
        if facts.get("zero") is False:
            ranges["nonzero"] = Range(sp.Abs(x, evaluate=False), True, "")
        for fact, part in (("integer", x), ("even", x / 2), ("odd", (x + 1) / 2)):
            ranges |= {fact: Range(sp.Abs(part, evaluate=False), False, "", True)} if facts.get(fact) else {}
    broken = ["non-real"] if facts.get("real") is False else []
    rule = law.step(x).rule if x in law.coordinates else None
    if facts.get("rational") and isinstance(rule, Univariate | Density) and not rule.discrete:
        broken.append("integer" if facts.get("integer") else "rational")
    broken += [fact for fact, r in ranges.items() if not broken and violation(law, r)]
    if x not in law.coordinates:
        broken += [
            fact for fact, r in ranges.items() if law.bounds(r.margin).high <= -1e-300 * (not r.strict)
        ]
    if broken:
        raise BadInput(
            f"The symbol {symbol.name} was declared {broken[0]}, which the law contradicts. "
            f"Declare it without that assumption: sp.Symbol({symbol.name!r})."
        )
    law.memo["consistent", symbol] = True


def signed(law: Law, x: sp.Symbol) -> sp.Symbol:
    """A symbol of the same name that carries what the law implies of x almost surely."""
    known, facts = law.bounds(x), {"real": True}
    rule = law.step(x).rule if x in law.coordinates else None
    if rule is None or isinstance(rule, Unknown):
        nonzero = any(claim in law.assumptions for claim in (x > 0, x < 0)) or known.low > 0 or known.high < 0
    elif isinstance(rule, Univariate | Density) and not rule.discrete:
        nonzero = True
    else:
        nonzero = known.low > 0 or known.high < 0 or (known.inverse < inf and law.is_numeric([x]))
    if known.low >= 0 or known.high <= 0:
        facts[("" if nonzero else "non") + ("positive" if (known.low >= 0) == nonzero else "negative")] = True
    if isinstance(rule, Univariate) and rule.discrete:
        facts["integer"] = True
    return sp.Symbol(x.name, **(facts | x.assumptions0))
