"""Normal equations whose entries are random variables. Their rank may differ from point to point."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from hilbert.algebra.elimination import eliminate
from hilbert.ground.errors import HilbertError, TooLarge
from hilbert.ground.symbolic import is_free, linear_root
from hilbert.probability.distribution import Distribution
from hilbert.probability.evaluation import compute
from hilbert.probability.exact.kinks import first_kink, indicator
from hilbert.probability.families.unknown import Unknown
from hilbert.probability.structure import possible_values, takes
from hilbert.probability.variables import Applied

MAX_CASES = 200


class PointwiseSolution:
    """A solution `h` of Mh = ν at almost every point, if the `conditions` hold.

    In a weighted space h is defined where the weight is zero too, so that it can be integrated.
    """

    def __init__(self, space: Any, M: sp.Matrix, nu: sp.Matrix) -> None:
        self.space, self.law, self.M, self.k = space, space.law, M, M.rows
        self.unique, self.conditions, self._cases = True, list[sp.Basic](), 0
        system = M.row_join(nu)
        names = {node: sp.Dummy() for node in system.atoms(Applied)}
        self._nodes = {name: node for node, name in names.items()}
        self.h = self._solve(system.xreplace(names), sp.S.One).xreplace(self._nodes)

    def is_regular(self) -> bool:
        """Elimination takes numerical functions for unrelated, so look at their values."""
        if not self.M.has(Applied):
            return True
        points = {name: values[::16] for name, values in self.law.probe().items()}
        G = np.array(np.broadcast_arrays(*(compute(x, points) for x in self.M))).T.reshape(-1, *self.M.shape)
        scale = np.sqrt(np.abs(G.diagonal(0, 1, 2)))[:, None]
        return bool(scale.all() and np.linalg.eigvalsh(G / scale / scale.mT).min() >= 1e-9)

    def _solve(self, system: sp.Matrix, where: sp.Expr) -> sp.Matrix:
        """A solution on the event that has this indicator."""
        self._cases += 1
        if self._cases > MAX_CASES:
            raise TooLarge(f"These normal equations have over {MAX_CASES} cases. Use a span of indicators.")
        M, nu = system[:, : self.k], system[:, self.k :]
        if (test := _first_test(M)) is not None:
            return self._split(system, where, test)
        found = eliminate(M, M[:, :0])
        h, pivots = sp.zeros(*nu.shape), list(found.pivots)
        solved = eliminate(M[pivots, pivots], nu[pivots, :]).particular
        for i, j in enumerate(pivots):
            h[j, :] = solved[i, :]
        self.unique &= len(pivots) == self.k or _is_null(self.space, where)
        for condition in found.conditions:
            f = condition.lhs - condition.rhs
            zero = where * indicator(sp.Eq(f, 0)).xreplace(self._nodes)
            if self._is_open(f):
                self.conditions += [condition] * self.space.is_exact
            elif not (self._is_continuous(f) or _is_null(self.space.base, zero)):
                self.unique &= _is_null(self.space, zero)
                if (at := linear_root(f)) is None:
                    self.conditions.append(condition)
                elif h.xreplace(at).has(sp.nan, sp.zoo):
                    if (x := self._binary(f)) is not None:
                        return self._each_value(system, where, x)
                    there = self._solve(system.xreplace(at), zero)
                    h = _either(there, sp.Eq(f, 0), h)
        return h

    def _split(self, system: sp.Matrix, where: sp.Expr, test: sp.Basic) -> sp.Matrix:
        if self._is_open(test.lhs - test.rhs) and test.free_symbols.isdisjoint(self.law.coordinates):
            events = {True: where, False: where}
        else:
            holds = indicator(test).xreplace(self._nodes)
            events = {True: where * holds, False: where * (1 - holds)}
        found = [
            self._solve(system.xreplace({test: sp.S(truth), ~test: sp.S(not truth)}), event)
            for truth, event in events.items()
            if not _is_null(self.space.base, event)
        ]
        return _either(found[0], test, found[-1])

    def _each_value(self, system: sp.Matrix, where: sp.Expr, x: sp.Symbol) -> sp.Matrix:
        values = possible_values(self.law, self.law.variable(x)) or []
        events = {value: takes(x, value, values) for value in values}
        parts = [event * self._solve(system.xreplace({x: v}), where * event) for v, event in events.items()]
        return sum(parts[1:], parts[0])

    def _binary(self, f: sp.Expr) -> sp.Symbol | None:
        lists = {x: possible_values(self.law, self.law.variable(x)) for x in sp.ordered(f.free_symbols)}
        return next((x for x, values in lists.items() if values and len(values) == 2), None)

    def _rules(self, f: sp.Expr) -> list[Any]:
        return [self.law.step(x).rule for x in self.law.variable(f).free_symbols & {*self.law.coordinates}]

    def _is_open(self, f: sp.Expr) -> bool:
        """Whether the law does not say if f can be zero."""
        if f.has(*self._nodes):
            return True
        parts = sp.preorder_traversal(self.law.variable(f))
        return any(is_free(g) and g not in self.law.coordinates for g in parts) or any(
            isinstance(rule, Unknown) or (isinstance(rule, sp.Expr) and self._is_open(rule))
            for rule in self._rules(f)
        )

    def _is_continuous(self, f: sp.Expr) -> bool:
        smooth = first_kink(f) is None and not f.has(sp.floor, sp.ceiling)
        return smooth and all(isinstance(rule, Distribution) and not rule.discrete for rule in self._rules(f))


def _is_null(space: Any, event: sp.Expr) -> bool:
    with suppress(HilbertError):
        return event != 1 and bool(space.vanish([event], [sp.S.One]))
    return False


def _first_test(M: sp.Matrix) -> sp.Basic | None:
    conditions = (pair.cond for g in sp.ordered(M.atoms(sp.Piecewise)) for pair in g.args)
    return next((test for condition in conditions for test in sp.ordered(condition.atoms(Relational))), None)


def _either(yes: sp.Matrix, test: sp.Basic, no: sp.Matrix) -> sp.Matrix:
    return sp.Matrix(*yes.shape, [sp.Piecewise((a, test), (b, True)) for a, b in zip(yes, no, strict=True)])
