"""E[f | given] as a formula where there is one, and otherwise as a function that integrates when evaluated."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from hilbert.ground.arrays import Array
from hilbert.ground.errors import NoClosedForm, TooLarge, Undecided
from hilbert.ground.printing import listing, text
from hilbert.ground.timelimit import OutOfTime, within
from hilbert.probability.evaluation import compute
from hilbert.probability.exact import Expectation
from hilbert.probability.families.counts import Bernoulli
from hilbert.probability.law import Law
from hilbert.probability.quadrature.adaptive import NEGLIGIBLE, Integration, means
from hilbert.probability.quadrature.axes import Standardised, place
from hilbert.probability.quadrature.integrals import group_means, naming
from hilbert.probability.quadrature.kinks import Kinks
from hilbert.probability.quadrature.nodes import Computed, Points, Smooth, at
from hilbert.probability.quadrature.normals import turned
from hilbert.probability.quadrature.pieces import Expander, groups
from hilbert.probability.quadrature.pinning import Pinned
from hilbert.probability.quadrature.precise import evaluates_well
from hilbert.probability.quadrature.rule import Rule
from hilbert.probability.quadrature.tabulation import Tabulation

_NODES_AT_ONCE = 1_000_000
_FORMULA_SECONDS = 2.0
_CROWD = 200  # points, from which interpolation pays


class Conditional(Computed):
    """E[f | given]. Its arguments are the given variables, and then the switches at which it has kinks."""

    def _show(self, printer: Any, bar: str) -> str:
        integral, write = self.function, printer._print
        given = [
            write(now) if str(now) == str(g) else f"{write(g)} = {write(now)}"
            for g, now in zip(integral.given, self.arguments, strict=False)
        ]
        return f"{write(integral.f)} {bar} {', '.join(given)}"

    def _sympystr(self, printer: Any) -> str:
        return f"E[{self._show(printer, '|')}]"

    def _latex(self, printer: Any) -> str:
        inside = self._show(printer, r"\,\middle|\,")
        return rf"\operatorname{{E}}\left[{inside}\right]"


class SmoothConditional(Conditional, Smooth):
    """One whose kinks are all known."""


@dataclass(eq=False)
class Integral:
    """The values of a `Conditional`: a sum of `terms`, with a symbol for each mean that a rule computes."""

    f: sp.Expr
    given: list[sp.Expr]
    symbols: list[sp.Symbol]
    terms: tuple[sp.Expr, ...]
    rules: list[tuple[Rule, list[sp.Symbol]]]
    tol: float
    table: Tabulation | None = None

    @np.errstate(all="ignore")
    def __call__(self, *arguments: Array) -> Array:
        """NaN at values that the given variables cannot take."""
        if self.table is None or len(arguments[0]) < _CROWD:
            return self._direct(*arguments)
        t, index = np.unique(arguments[0], return_inverse=True)
        return self.table.values(self._direct, t)[index]

    def _direct(self, *arguments: Array) -> Array:
        points: Points = dict(zip(self.symbols, arguments, strict=False))
        with naming([[(self.f, 1)]]):
            for rule, unknowns in self.rules:
                points |= dict(zip(unknowns, self._means(rule, points), strict=True))
        terms = np.array([np.broadcast_to(at(term, points), arguments[0].shape) for term in self.terms])
        return self._cleaned(terms.sum(axis=0), abs(terms).sum(axis=0))

    def _cleaned(self, total: Array, size: Array) -> Array:
        """So that a mean that is zero can be integrated again: rounding noise never converges."""
        return np.where(abs(total) < min(self.tol / 20, 1e-13) * size, 0.0, total)

    def _means(self, rule: Rule, points: Points) -> Array:
        symbols = [t for t in self.symbols if t in rule.group.symbols]
        rows, index = np.unique(np.column_stack([points[t] for t in symbols]), axis=0, return_inverse=True)
        found, step = [np.zeros((len(rule.group.monomials), 0))], max(_NODES_AT_ONCE // rule.least_nodes, 1)
        for start in range(0, len(rows), step):
            done = Integration(
                rule, means, self.tol, dict(zip(symbols, rows[start : start + step].T, strict=True))
            )
            mass = abs(done.sums[0])
            done.require_converged(mass > NEGLIGIBLE)
            found.append(
                np.where(
                    done.reached <= self.tol, self._cleaned(done.sums, done.sizes) / done.sums[0], np.nan
                )
            )
        return np.hstack(found)[1:, index.ravel()]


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
    try:
        # A fresh Expectation each time, since one that was stopped midway may be in any state.
        (formula,) = within(_FORMULA_SECONDS, lambda: Expectation(law, time_limit=0).given([f], given))
    except (NoClosedForm, Undecided, TooLarge, OutOfTime):
        return None
    return formula if formula.is_polynomial() or evaluates_well(law, formula, max(tol / 10, 1e-15)) else None


def _numerically(law: Law, f: sp.Expr, given: Sequence[sp.Expr], tol: float) -> sp.Expr:
    known = {g: sp.Dummy("t") for g in sorted(given, key=sp.count_ops) if g.free_symbols}
    standard = Standardised(law, [f, *known])
    target, conditions = standard.substituted(f.xreplace(known)), [standard.substituted(g) for g in known]
    axes, turn = turned(standard.axes, [target], conditions)
    sample = law.probe(set().union(*(g.free_symbols for g in known)))
    pinned = Pinned(axes, {t: np.ravel(compute(g, sample)) for g, t in known.items()})
    for (g, t), condition in zip(known.items(), conditions, strict=True):
        if not pinned.pin(turn(condition), t):
            raise NoClosedForm(
                f"Cannot condition on {listing(given)}: {text(g)} is neither discrete nor solvable for one "
                "continuous coordinate. Condition on its parts, or project on a span of functions of it."
            )

    expand = Expander()
    pieces = expand(turn(target).xreplace(pinned.solved))
    generators = list(expand.generators)
    inner = {axis.symbol for axis in pinned.axes}
    factors = [
        [generators[i] ** k for i, k in piece if not generators[i].free_symbols & inner] for piece in pieces
    ]
    rules = []
    for group in groups(pinned.axes, generators, list(pieces), pinned.weights):
        group = replace(group, generators=[standard.stable(g) for g in generators])
        if group.symbols <= inner and not any(axis.partners for axis in group.axes):
            values = [sp.Float(float(mean)) for mean in group_means(group, tol)]
        else:
            values = [sp.Dummy("mean") for _ in group.monomials]
            rules.append((Rule(group, 1, pinned.typical), values[1:]))
            rules[-1][0].require_room()
        for own, i in zip(factors, group.index, strict=True):
            own += [values[i]] if i else []
    terms = tuple(sp.Mul(sp.Rational(c), *own) for c, own in zip(pieces.values(), factors, strict=True))
    back = {t: g for g, t in known.items()}
    if not rules:
        return sp.Add(*terms).xreplace(back)

    used = set().union(*(term.free_symbols for term in terms), *(rule.group.symbols for rule, _ in rules))
    symbols = [known[g] for g in dict.fromkeys(given) if known.get(g) in used] or list(back)[:1]
    integral = Integral(
        f, [back[t] for t in symbols], symbols, tuple(map(standard.stable, terms)), rules, tol
    )
    if len(symbols) == 1 and (a := back[symbols[0]]).is_Symbol and isinstance(law.step(a).rule, Bernoulli):
        if np.isfinite(ends := integral(np.arange(2.0))).all():
            return ends[0] + (ends[1] - ends[0]) * a
    if len(symbols) == 1 and len(np.unique(t := pinned.typical[symbols[0]])) == len(t):
        integral.table = Tabulation(*place(t), tol)
    return _node(integral, pinned.typical)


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
    back = dict(zip(integral.symbols, integral.given, strict=True))
    arguments = [*integral.given, *(g.xreplace(back) for g in readable)]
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
