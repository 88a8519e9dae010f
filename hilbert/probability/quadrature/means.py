"""Means under a law, put together from those of independent groups."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import sympy as sp

from hilbert.ground.arrays import EPS, Array
from hilbert.ground.errors import NotConverged
from hilbert.probability.law import Law
from hilbert.probability.quadrature.adaptive import integrate, means
from hilbert.probability.quadrature.elimination import eliminated, leaves
from hilbert.probability.quadrature.moments import exact_means
from hilbert.probability.quadrature.pieces import Group, Row, powers
from hilbert.probability.quadrature.rule import Rule
from hilbert.probability.quadrature.splitting import Split, under

_COSTLY = 100_000  # nodes


class Means(NamedTuple):
    """Fractions, so that those known by formula stay exact where they cancel."""

    values: list[Fraction]
    errors: Array

    @property
    def rounded(self) -> Array:
        return np.array([float(x) if abs(x) < 1e308 else np.inf for x in self.values])

    def combined(self, rows: Sequence[Row]) -> Means:
        values = [Fraction(sum(c * self.values[i] for i, c in row.items())) for row in rows]
        errors = [sum(abs(c) * self.errors[i] for i, c in row.items() if self.errors[i]) for row in rows]
        return Means(values, np.array(errors, dtype=float))


@np.errstate(all="ignore")
def integrate_means(law: Law, fs: Sequence[sp.Expr], weight: sp.Expr, tol: float) -> Array:
    """E[weight·f]/E[weight] for each f."""
    products = list(map(powers, fs))
    return under(law, products, weight, lambda split: require_finite(_means(split, tol, True).rounded))


def require_finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise NotConverged("the result is past the range of floats. Rescale the variables, or use Exact.")
    return values


def is_reducible(rule: Rule) -> bool:
    """Whether moments can take axes out of a costly rule."""
    group = rule.group
    return rule.least_nodes > _COSTLY and bool(leaves(group.axes, group.used, group.weights))


def _means(split: Split, tol: float, divide: bool = False) -> Means:
    n = len(split.pieces)
    values, sizes, errors = [Fraction(1)] * n, np.ones(n), np.zeros(n)
    for group in split.groups:
        own = group_means(group, tol, divide)
        values = [x * own.values[i] if i else x for x, i in zip(values, group.index, strict=True)]
        size, error = abs(own.rounded)[group.index], own.errors[group.index]
        sizes, errors = sizes * size, errors * (size + error) + sizes * error
    return Means(values, errors).combined(
        [{split.pieces[piece]: c for piece, c in f.items()} for f in split.combinations]
    )


def group_means(group: Group, tol: float, divide: bool = False) -> Means:
    """Of each monomial. If `divide`, those that hold different functions may get different rules."""
    m = len(group.monomials)
    if (exact := exact_means(group)) is not None:
        return Means(exact, np.zeros(m))
    rule = Rule(group, 1, tol)
    if is_reducible(rule):
        axes, products, rows = eliminated(group)
        return _means(Split(axes, products, group.weights), tol, True).combined(rows)
    if (
        divide
        and len(classes := group.classes()) > 1
        and ((rule.dimension > 1 and len(classes) > 2) or rule.least_nodes > _COSTLY)
    ):
        values, errors = np.empty(m, object), np.empty(m)
        for members in classes:
            products = [group.product(group.monomials[i]) for i in members]
            values[members], errors[members] = _means(Split(group.axes, products, group.weights), tol)
        return Means(list(values), errors)
    done = integrate(rule, means)
    sums, errors = done.sums[:, 0], np.maximum(done.errors, 2 * EPS * done.sizes)[:, 0] / done.sums[0, 0]
    errors[0] = 0
    return Means([Fraction(total) / Fraction(sums[0]) for total in sums], errors)
