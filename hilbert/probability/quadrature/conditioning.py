"""E[f | given] as a formula where there is one, and otherwise as a function that integrates."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import sympy as sp

from hilbert.ground.arrays import Array
from hilbert.ground.errors import NoClosedForm, TooLarge, Undecided
from hilbert.ground.printing import listing, text
from hilbert.ground.timelimit import OutOfTime, within
from hilbert.probability.evaluation import compute
from hilbert.probability.exact import Expectation
from hilbert.probability.families.counts import Bernoulli
from hilbert.probability.families.finite import Finite
from hilbert.probability.law import Law
from hilbert.probability.quadrature.axes import Standardised, offset, place
from hilbert.probability.quadrature.kinks import Kinks
from hilbert.probability.quadrature.means import group_means
from hilbert.probability.quadrature.nodes import Points
from hilbert.probability.quadrature.normals import turned
from hilbert.probability.quadrature.pieces import Expander, groups
from hilbert.probability.quadrature.pinning import Pinned
from hilbert.probability.quadrature.posterior import Conditional, Integral, SmoothConditional
from hilbert.probability.quadrature.precise import evaluates_well
from hilbert.probability.quadrature.rewriting import substitute
from hilbert.probability.quadrature.rule import Rule
from hilbert.probability.quadrature.splitting import naming

_FORMULA_SECONDS = 2.0
# The functions in a closed form that make it quicker to evaluate than the integral itself.
_QUICK = "exp log sin cos tan asin acos atan sinh cosh tanh erf erfc gamma factorial binomial"
_QUICK += " Abs sign floor ceiling Piecewise"
_MOST_ROWS = 2000  # of a Finite, for which a formula is sought


@np.errstate(all="ignore")
def conditional(law: Law, fs: Sequence[sp.Expr], given: Sequence[sp.Expr], tol: float) -> list[sp.Expr]:
    """E[f | given] for each f."""
    with naming([[(f, 1)] for f in fs]):
        formulas = [_formula(law, f, given, tol) for f in fs]
        return [
            _numerically(law, f, given, tol) if g is None else g for f, g in zip(fs, formulas, strict=True)
        ]


def _formula(law: Law, f: sp.Expr, given: Sequence[sp.Expr], tol: float) -> sp.Expr | None:
    if f.free_symbols <= {g for g in given if g.is_Symbol}:
        return f
    steps = law.needed(sp.Tuple(f, *given).free_symbols)
    if any(isinstance(step.rule, Finite) and len(step.rule) > _MOST_ROWS for step in steps):
        return None
    try:
        # A fresh Expectation each time, since one that was stopped midway may be in any state.
        (formula,) = within(_FORMULA_SECONDS, lambda: Expectation(law, time_limit=0).given([f], given))
    except (NoClosedForm, Undecided, TooLarge, OutOfTime):
        return None
    if formula.is_polynomial():
        return formula
    quick = all(g.func.__name__ in _QUICK.split() for g in formula.atoms(sp.Function))
    return formula if quick and evaluates_well(law, formula, max(tol / 10, 1e-15)) else None


def _numerically(law: Law, f: sp.Expr, given: Sequence[sp.Expr], tol: float) -> sp.Expr:
    known = {g: sp.Dummy("t") for g in sorted(given, key=sp.count_ops) if g.free_symbols}
    sample = law.probe(set().union(*(g.free_symbols for g in known)))
    typical = {t: np.ravel(compute(g, sample)) for g, t in known.items()}
    # Each t stands for g less any large constant, which would leave too few digits to integrate it by.
    shifts = {t: offset(*place(values)) * int(_is_continuous(values)) for t, values in typical.items()}
    standard = Standardised(law, [f, *known])
    target = standard.substituted(f.xreplace({g: t + shifts[t] for g, t in known.items()}))
    conditions = [standard.substituted(g) - shifts[t] for g, t in known.items()]
    axes, turn = turned(standard.axes, [target], conditions)
    pinned = Pinned(axes, {t: values - float(shifts[t]) for t, values in typical.items()})
    for (g, t), condition in zip(known.items(), conditions, strict=True):
        if not pinned.pin(turn(condition), t):
            raise NoClosedForm(
                f"Cannot condition on {listing(given)}: {text(g)} is neither discrete nor solvable for one "
                "continuous coordinate. Condition on its parts, or project on a span of functions of it."
            )

    expand = Expander()
    pieces = expand(substitute(turn(target), pinned.solved))
    generators = list(expand.generators)
    inner = {axis.symbol for axis in pinned.axes}
    factors = [
        [generators[i] ** k for i, k in piece if not generators[i].free_symbols & inner] for piece in pieces
    ]
    rules = []
    for group in groups(pinned.axes, generators, list(pieces), pinned.weights):
        group = replace(group, generators=[standard.stable(g) for g in generators])
        if group.symbols <= inner and not any(axis.partners for axis in group.axes):
            values = [sp.Float(float(mean)) for mean in group_means(group, tol).values]
        else:
            values = [sp.Dummy("mean") for _ in group.monomials]
            rules.append((Rule(group, 1, tol, pinned.typical), values[1:]))
            rules[-1][0].require_room()
        for own, i in zip(factors, group.index, strict=True):
            own += [values[i]] if i else []
    terms = tuple(sp.Mul(sp.Rational(c), *own) for c, own in zip(pieces.values(), factors, strict=True))
    back = {t: g for g, t in known.items()}
    if not rules:
        return sp.Add(*terms).xreplace({t: g - shifts[t] for t, g in back.items()})

    used = set().union(*(term.free_symbols for term in terms), *(rule.group.symbols for rule, _ in rules))
    symbols = [known[g] for g in dict.fromkeys(given) if known.get(g) in used] or list(back)[:1]
    kept, terms = [back[t] for t in symbols], tuple(map(standard.stable, terms))
    integral = Integral(f, kept, [shifts[t] for t in symbols], symbols, terms, rules, tol)
    binary = len(kept) == 1 and kept[0].is_Symbol and isinstance(law.step(kept[0]).rule, Bernoulli)
    if binary and np.isfinite(ends := integral(np.arange(2.0))).all():
        return ends[0] + (ends[1] - ends[0]) * kept[0]
    if len(lines := [t for t in symbols if _is_continuous(typical[t])]) == 1:
        integral.line = symbols.index(lines[0]), *place(pinned.typical[lines[0]])
    return _node(integral, pinned.typical)


def _is_continuous(sample: Array) -> bool:
    return len(np.unique(sample[sample % 1 != 0])) > len(sample) * 0.9


def _node(integral: Integral, typical: Points) -> sp.Expr:
    formulas = {
        g for term in integral.terms for g in sp.Mul.make_args(term) if g.free_symbols <= typical.keys()
    }
    outside = Kinks([], formulas, typical)
    switches = list(
        dict.fromkeys([*outside.outer, *(g for rule, _ in integral.rules for g in _switches(rule))])
    )
    complete = outside.complete and all(rule.kinks.complete for rule, _ in integral.rules)
    readable = [g for g in switches if g.free_symbols and g.free_symbols <= set(integral.symbols)][:100]
    kind = SmoothConditional if complete and len(readable) < 100 else Conditional
    integral.erratic = outside.erratic or any(rule.kinks.erratic for rule, _ in integral.rules)
    back = {t: g - c for t, g, c in zip(integral.symbols, integral.given, integral.shifts, strict=True)}
    arguments = [*back.values(), *(g.xreplace(back) for g in readable)]
    return kind.of(integral, "E", arguments, [()] * len(back) + [(0.0,)] * len(readable))


def _switches(rule: Rule) -> Iterator[sp.Expr]:
    """Those of the rule's integral as a function of the given values."""
    finite = {axis.symbol: axis.values for axis in rule.group.axes if axis.values is not None}
    todo = list(rule.kinks.outer)
    while todo:
        g = todo.pop()
        if (x := next(iter(g.free_symbols & finite.keys()), None)) is None:
            yield g
        else:
            todo += [g.xreplace({x: sp.Integer(int(value))}) for value in finite[x][:100]]
