"""Whether a random variable has the moment that a request needs."""

from __future__ import annotations

import textwrap
from itertools import islice

import sympy as sp
from sympy.core.function import AppliedUndef

from hilbert.ground.errors import BadInput, HilbertError, NotSquareIntegrable
from hilbert.ground.printing import text
from hilbert.probability.distribution import Range
from hilbert.probability.extremes import witness
from hilbert.probability.extremes.bounds import averaged
from hilbert.probability.extremes.chart import Chart
from hilbert.probability.extremes.divergence import Integrand
from hilbert.probability.law import Law
from hilbert.probability.trials import trials
from hilbert.probability.validation import violation
from hilbert.probability.variables import Applied

Powers = tuple[tuple[sp.Expr, float], ...]


def require_moment(law: Law, f: sp.Expr, power: float, weight: sp.Expr = sp.S.One) -> None:
    """Raise NotSquareIntegrable if E[weight·|f|^power] is infinite, and BadInput if f has no real value.

    With symbolic parameters, only what fails for every value of them is refused.
    """
    powers: Powers = ((f, power),) if weight == 1 else ((f, power), (sp.S(weight), 1))
    if _harmless(law, powers) and law.bounds(f).defined:
        return
    if f.has(sp.DiracDelta):
        raise BadInput(f"{text(f)} is not a random variable. Use the indicator of a short interval.")
    if cause := _fault(law, tuple((_searchable(g), p) for g, p in powers)):
        name = textwrap.shorten(text(f), 200, placeholder=" …")
        if power == 1:
            raise NotSquareIntegrable(
                f"{name} has no mean: {cause}. Bound or transform it, or use a law with lighter tails."
            )
        lack = (
            "is not square integrable (its second moment is infinite)"
            if power == 2
            else f"has no moment of order {power:.3g}"
        )
        raise NotSquareIntegrable(f"{name} {lack}: {cause}. Bound or transform it, or drop the term.")


def require_nonnegative(law: Law, w: sp.Expr) -> None:
    """Raise BadInput if w is negative with positive probability."""
    if how := violation(law, Range(sp.S(w), False, "")):
        raise BadInput(f"A weight must not be negative, but {how}. Use its square or its absolute value.")


def _searchable(f: sp.Expr) -> sp.Expr:
    """f without divisions by numerical conditional means. A search for their zeros would take minutes."""
    divisions = (g for g in f.atoms(sp.Pow) if g.exp.is_negative)
    return f.xreplace(
        {g: sp.S.One for g in divisions if any(averaged(h) is not None for h in g.atoms(Applied))}
    )


def _harmless(law: Law, powers: Powers) -> bool:
    return sum(p * law.bounds(f).rate for f, p in powers) < 1 - 1e-13


def _fault(law: Law, powers: Powers) -> str | None:
    if (key := ("moment", powers)) not in law.memo:
        f, symbols = powers[0][0], set().union(*(g.free_symbols for g, _ in powers))
        if not law.is_parametric(symbols) or any(g.has(AppliedUndef) for g, _ in powers):
            # Moments of what is unknown are assumed, but an independent known factor may still lack them.
            parts = _independent(law, powers)
            law.memo[key] = next(filter(None, (_fault(law, p) for p in parts if len(parts) > 1)), None)
        elif free := law.free(sp.Tuple(*symbols)):
            law.memo[key] = _for_all_values(law, powers, free, symbols)
        elif found := _undefined(law, powers):
            if found.fault == "undefined":
                raise BadInput(f"{text(f)} is {found}. Restrict it with Piecewise, or change its argument.")
            law.memo[key] = f"it is {found}" if len(powers) == 1 else _divergence(law, powers)
        else:
            law.memo[key] = _divergence(law, powers)
    cause: str | None = law.memo[key]
    return cause


def _undefined(law: Law, powers: Powers) -> witness.Witness | None:
    """Where the variable has no finite value, unless the weight is zero there."""
    f, *weights = (g for g, _ in powers)
    if (found := witness.undefined(law.needed(f.free_symbols), law.bounds, f)) and weights:
        guarded = sp.Piecewise((f, weights[0] > 0), (0, True))
        return witness.undefined(law.needed(guarded.free_symbols), law.bounds, guarded)
    return found


def _for_all_values(law: Law, powers: Powers, free: set[sp.Symbol], symbols: set[sp.Symbol]) -> str | None:
    cause: str | BadInput | None = None
    for trial in trials(free, law.assumptions, law.bounds) if symbols - free else ():
        try:
            instance = law.instance(symbols, trial)
        except HilbertError:
            continue
        try:
            if not (cause := _fault(instance, tuple((g.xreplace(trial), p) for g, p in powers))):
                return None
        except BadInput:
            cause = cause or BadInput(
                f"{text(powers[0][0])} is undefined with positive probability. Change its argument."
            )
    if isinstance(cause, BadInput):
        raise cause
    return cause


def _divergence(law: Law, powers: Powers) -> str | None:
    """Sums and independent factors are taken apart first, so that few coordinates are searched together."""
    if _harmless(law, powers):
        return None
    if (key := ("divergence", powers)) in law.memo:
        return law.memo[key]  # type: ignore[no-any-return]
    parts = _independent(law, powers)
    sums = [i for i, (f, _) in enumerate(parts[0]) if f.is_Add]
    cause, settled = None, False
    if len(parts) > 1:
        cause = next(filter(None, (_divergence(law, part) for part in parts)), None)
        cause, settled = None if cause and any(_vanishes(law, part) for part in parts) else cause, True
    elif sums:
        i = max(sums, key=lambda i: law.bounds(parts[0][i][0]).rate)
        (f, p), rest = parts[0][i], parts[0][:i] + parts[0][i + 1 :]
        if len(sums) == 1 or len(f.args) <= 4:
            causes = list(islice(filter(None, (_divergence(law, ((t, p), *rest)) for t in f.args)), 2))
            # Two infinite terms may cancel; one cannot.
            cause, settled = causes[0] if causes else None, len(causes) < 2
    if not settled:
        fs = [f for f, _ in powers]
        chart = Chart(law.needed(set().union(*(f.free_symbols for f in fs))), fs)
        cause = Integrand(chart, powers, law.bounds).cause()
    law.memo[key] = cause
    return cause


def _independent(law: Law, powers: Powers) -> list[Powers]:
    """The factors that vary, in groups that share no ancestor."""
    groups: list[tuple[set[sp.Symbol], Powers]] = []
    for f, p in powers:
        for factor in sp.Mul.make_args(f):
            if roots := set(law.ancestors(factor.free_symbols)):
                linked = [group for group in groups if not roots.isdisjoint(group[0])]
                members = (*(member for group in linked for member in group[1]), (factor, p))
                groups = [group for group in groups if group not in linked]
                groups.append((roots.union(*(group[0] for group in linked)), members))
    return [members for _, members in groups] or [()]


def _vanishes(law: Law, powers: Powers) -> bool:
    """Whether the product is nowhere found to differ from zero."""
    if all(law.bounds(f).inverse < float("inf") for f, _ in powers):
        return False
    size = sp.Abs(sp.Mul(*(f for f, _ in powers)), evaluate=False)
    return not witness.below(law.needed(size.free_symbols), law.bounds, -size, False)
