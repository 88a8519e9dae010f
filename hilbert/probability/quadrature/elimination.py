"""Dependent axes that enter only polynomially, integrated out by their moments from last to first.

A count K ~ Poisson(1 + U₁ + … + U₈) ties nine axes together. Once it is gone, the other eight separate.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

import sympy as sp

from hilbert.probability.distribution import Univariate
from hilbert.probability.quadrature.axes import Axis
from hilbert.probability.quadrature.formulas import Coefficients, coefficients, product
from hilbert.probability.quadrature.pieces import (
    Expander,
    Group,
    Monomial,
    Polynomial,
    Product,
    Row,
    multiply,
)


def leaves(axes: Sequence[Axis], generators: Sequence[sp.Expr], weights: Sequence[sp.Expr]) -> list[Axis]:
    """The axes that can go now: those that depend on others, and on which nothing depends."""
    held = set().union(*(axis.symbols - {axis.symbol} for axis in axes), *(w.free_symbols for w in weights))
    return [
        axis
        for axis in axes
        if axis.symbol not in held
        and axis.family is not None
        and axis.family.free_symbols
        and axis.family.moment(1) is not None
        and axis.family.moment_exists(1) is sp.true
        and all(coefficients(g, axis.symbol) for g in generators)
    ]


def eliminated(group: Group) -> tuple[list[Axis], list[Product], list[Row]]:
    """The axes that are left, products in them, and each monomial's conditional mean in those products."""
    expand, axes = Expander(), group.axes
    polynomials = [expand.product(group.product(monomial)) for monomial in group.monomials]
    while True:
        generators = list(expand.generators)
        used = {i: generators[i] for p in polynomials for monomial in p for i, _ in monomial}
        if not (found := leaves(axes, list(used.values()), group.weights)):
            break
        axis = found[-1]
        assert axis.family is not None
        own = {
            i: coefficients(g, axis.symbol) or [] for i, g in used.items() if axis.symbol in g.free_symbols
        }
        polynomials = _averaged(polynomials, own, axis.family, expand)
        axes = [other for other in axes if other is not axis]
    place: dict[Monomial, int] = {}
    rows = [{place.setdefault(monomial, len(place)): c for monomial, c in p.items()} for p in polynomials]
    return axes, [[(generators[i], k) for i, k in monomial] for monomial in place], rows


def _averaged(
    polynomials: list[Polynomial], own: dict[int, Coefficients], family: Univariate, expand: Expander
) -> list[Polynomial]:
    """Over one axis, in which the generators `own` are polynomials."""
    means: dict[Monomial, Polynomial] = {(): {(): 1}}
    results = []
    for p in polynomials:
        total: Polynomial = defaultdict(int)
        for monomial, c in p.items():
            if (part := tuple(pair for pair in monomial if pair[0] in own)) not in means:
                means[part] = defaultdict(int)
                for j, a in enumerate(reduce(product, (own[i] for i, k in part for _ in range(k)))):
                    for term, b in multiply(expand(a), expand(family.moment(j) if j else sp.S.One)).items():
                        means[part][term] += b
            rest = tuple(pair for pair in monomial if pair[0] not in own)
            for term, b in multiply({rest: c}, means[part]).items():
                total[term] += b
        results.append({monomial: c for monomial, c in total.items() if c})
    return results
