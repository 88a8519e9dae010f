"""A group of one axis whose monomials are polynomials needs only that axis's moments, which are exact."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce

import numpy as np

from hilbert.ground.arrays import Array
from hilbert.ground.wide import Wide
from hilbert.probability.distribution import Univariate
from hilbert.probability.families.interval import Uniform
from hilbert.probability.quadrature.formulas import coefficients
from hilbert.probability.quadrature.pieces import Group, rational


@dataclass
class _Ratio:
    """A fraction that is not worth reducing."""

    numerator: int
    denominator: int


def exact_means(group: Group) -> list[Fraction] | None:
    if (found := _tables(group, 1)) is None:
        return None
    rows, denominators, moments = found
    return [Fraction(total, d * moments[0]) for total, d in zip(rows @ moments, denominators, strict=True)]


def exact_gram(group: Group) -> Wide | None:
    if (found := _tables(group, 2)) is None:
        return None
    rows, denominators, moments = found
    k = np.arange(rows.shape[1])
    totals = rows @ moments[k[:, None] + k] @ rows.T
    try:
        return Wide.exact(
            np.frompyfunc(_Ratio, 2, 1)(totals, np.outer(denominators, denominators) * moments[0])
        )
    except OverflowError:
        return Wide(np.full(totals.shape, np.inf))


def _tables(group: Group, power: int) -> tuple[Array, Array, Array] | None:
    """In integers: the monomials' coefficients, their denominators, and a multiple of the moments."""
    axis = group.axes[0]
    if len(group.axes) > 1 or axis.family is None:
        return None
    polynomials = {}
    for f in (*group.used, *group.weights):
        if (p := coefficients(f, axis.symbol)) is None:
            return None
        polynomials[f] = _cleared([rational(c) for c in p])
    one = np.ones(1, dtype=object), 1

    def times(p: tuple[Array, int], q: tuple[Array, int]) -> tuple[Array, int]:
        return np.convolve(p[0], q[0]), p[1] * q[1]

    products = [
        reduce(times, (polynomials[group.generators[i]] for i, k in monomial for _ in range(k)), one)
        for monomial in group.monomials
    ]
    rows = np.zeros((len(products), max(len(p) for p, _ in products)), dtype=object)
    for row, (numerators, _) in zip(rows, products, strict=True):
        row[: len(numerators)] = numerators
    weight = reduce(times, (polynomials[w] for w in group.weights), one)[0]
    top = power * (rows.shape[1] - 1) + len(weight) - 1
    if axis.family.moment(1) is None or not axis.family.moment_exists(top):
        return None
    moments = _cleared(_moments(axis.family, top))[0]
    return rows, np.array([d for _, d in products], dtype=object), np.convolve(moments, weight[::-1], "valid")


def _moments(family: Univariate, top: int) -> list[Fraction | int]:
    if isinstance(family, Uniform):  # its ends may hold π, with which sympy is slow
        low, high = map(rational, family.parameters)
        return [Fraction(high**j - low**j, j * (high - low)) for j in range(1, top + 2)]
    return [rational(family.moment(j)) if j else 1 for j in range(top + 1)]


def _cleared(numbers: list[Fraction | int]) -> tuple[Array, int]:
    common = math.lcm(*(x.denominator for x in numbers))
    return np.array([x.numerator * (common // x.denominator) for x in numbers], dtype=object), common
