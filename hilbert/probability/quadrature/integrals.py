"""Gram matrices and means under a law, put together from those of independent groups."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import sympy as sp

from hilbert.ground import wide
from hilbert.ground.arrays import EPS, Array, power_of_two
from hilbert.ground.errors import BadInput, NotConverged, TooLarge
from hilbert.ground.printing import listing
from hilbert.ground.wide import Wide
from hilbert.probability.law import Law
from hilbert.probability.quadrature.adaptive import Integrands, Integration, means, squares
from hilbert.probability.quadrature.axes import Axis, Standardised, needed
from hilbert.probability.quadrature.moments import exact_gram, exact_means
from hilbert.probability.quadrature.normals import turned
from hilbert.probability.quadrature.pieces import (
    Expander,
    Group,
    Monomial,
    Product,
    expression,
    groups,
    powers,
)
from hilbert.probability.quadrature.rewriting import logistic
from hilbert.probability.quadrature.rule import Rule, names

_MOST_PIECES = 2500
_WIDE_VALUES = 1_000_000  # past this many values of a rule, its null rule is summed in plain floats
_MASS = 1e-10  # by how much a density may miss 1


class Integrals(NamedTuple):
    """A Gram matrix. The error of a linear function L of it is about √Σ L(deviations[s])²."""

    gram: Wide
    deviations: Array
    noise: Array  # the relative rounding of each function's values


class Split:
    """Functions of the axes as `combinations` of `pieces`, each a product with a factor in every group."""

    def __init__(self, axes: list[Axis], products: Sequence[Product], weights: list[sp.Expr]) -> None:
        bases = list(dict.fromkeys(base for factors in products for base, _ in factors))
        self.axes, turn = turned(needed(axes, [*bases, *weights]), bases, weights)
        new, expand = {base: turn(base) for base in bases}, Expander()
        self.combinations = [expand.product((new[base], k) for base, k in factors) for factors in products]
        self.pieces: dict[Monomial, int] = {}
        for piece in itertools.chain.from_iterable(self.combinations):
            self.pieces.setdefault(piece, len(self.pieces))
        self.weights = [turn(w) for w in weights]
        self.groups = groups(self.axes, list(expand.generators), list(self.pieces), self.weights)

    @classmethod
    def under(cls, law: Law, products: Sequence[Product], weight: sp.Expr) -> Split:
        products = [
            powers(logistic(expression(p))) if len(p) > 1 and any(isinstance(g, sp.exp) for g, _ in p) else p
            for p in products
        ]
        bases = dict.fromkeys(base for factors in products for base, _ in factors)
        standard = Standardised(law, [*bases, weight])
        new = {base: standard(base) for base in bases}
        weights = [w for w in sp.Mul.make_args(standard(weight)) if w.free_symbols]
        return cls(standard.axes, [[(new[base], k) for base, k in factors] for factors in products], weights)


@contextmanager
def naming(products: Sequence[Product]) -> Iterator[None]:
    """The integrator knows its axes only. Say which random variables it was working on."""
    try:
        yield
    except (BadInput, NotConverged) as error:
        if not str(error)[0].islower():
            raise
        fs = list(map(expression, products))
        hard = [f for f in fs if not f.is_polynomial()] or [f for f in fs if f.free_symbols]
        raise type(error)(f"Quadrature cannot integrate {listing(hard)}: {error}") from None


@np.errstate(all="ignore")
def integrate_gram(law: Law, atoms: Sequence[Product], weight: sp.Expr, tol: float) -> Integrals:
    """E[weight·aᵢ·aⱼ]/E[weight], to within tol·‖aᵢ‖‖aⱼ‖."""
    with naming([*atoms, [(weight, 1)]]):
        integrals = _gram(Split.under(law, atoms, weight), tol)
        _require_finite(integrals.gram.rounded)
    return integrals


@np.errstate(all="ignore")
def integrate_means(law: Law, fs: Sequence[sp.Expr], weight: sp.Expr, tol: float) -> Array:
    """E[weight·f]/E[weight] for each f."""
    products = list(map(powers, fs))
    with naming([*products, [(weight, 1)]]):
        return _means(Split.under(law, products, weight), tol, divide=True)


def _require_finite(values: Array) -> None:
    if not np.isfinite(values).all():
        raise NotConverged("the result is past the range of floats. Rescale the variables, or use Exact.")


def _means(split: Split, tol: float, divide: bool = False) -> Array:
    products = [Fraction(1)] * len(split.pieces)
    for group in split.groups:
        own = group_means(group, tol, divide)
        products = [
            product * own[i] if i else product for product, i in zip(products, group.index, strict=True)
        ]
    totals = [sum(c * products[split.pieces[piece]] for piece, c in f.items()) for f in split.combinations]
    result = np.array([float(total) if abs(total) < 1e308 else np.inf for total in totals])
    _require_finite(result)
    return result


def group_means(group: Group, tol: float, divide: bool = False) -> list[Fraction]:
    if (exact := exact_means(group)) is not None:
        return exact
    rule = Rule(group, 1)
    if divide and rule.dimension > 1 and len(classes := _classes(group)) > 2:
        found = {}
        for members in classes:
            fs = [group.product(group.monomials[i]) for i in members]
            found |= dict(zip(members, _means(Split(group.axes, fs, group.weights), tol), strict=True))
        return [Fraction(found[i]) for i in range(len(group.monomials))]
    sums = _integrate(rule, means, tol).sums[:, 0]
    return [Fraction(total) / Fraction(sums[0]) for total in sums]


def _integrate(rule: Rule, integrands: Integrands, tol: float) -> Integration:
    integration = Integration(rule, integrands, tol)
    integration.require_converged()
    mass = integration.sums[0, 0]
    if rule.group.weights and not mass:
        raise BadInput("the weight is zero with probability one. Give a weight that is positive somewhere.")
    if not rule.group.weights and abs(mass - 1) > max(_MASS, 10 * tol):
        raise NotConverged(
            f"the probabilities of {names(rule.group.axes)} add up to {mass:.12g}, not to 1. Check the "
            "density, or write a mixture with a Finite coordinate."
        )
    return integration


def _classes(group: Group) -> list[list[int]]:
    """The monomials, sorted by the generators in them that are not polynomials."""
    hard = {i for i, f in enumerate(group.generators) if not f.is_polynomial()}
    classes: dict[frozenset[int], list[int]] = {}
    for j, monomial in enumerate(group.monomials):
        classes.setdefault(frozenset(i for i, _ in monomial if i in hard), []).append(j)
    return list(classes.values())


def _gram(split: Split, tol: float) -> Integrals:
    if (n := len(split.pieces)) > _MOST_PIECES:
        raise TooLarge(
            f"Multiplied out, these variables have {n:,} terms; Quadrature's limit is {_MOST_PIECES:,}. "
            "Use MonteCarlo."
        )
    gram, deviation, noise = Wide(np.ones((n, n))), np.zeros((n, n)), np.zeros(n)
    for k, group in enumerate(split.groups):
        own = _selected(_group_gram(group, tol), group.index)
        deviation = deviation * own.gram.rounded + gram.rounded * own.deviations[0]
        gram, noise = wide.times(gram, own.gram) if k else own.gram, np.hypot(noise, own.noise)
    return _combined(Integrals(gram, deviation[None], noise.clip(EPS)), split)


def _selected(integrals: Integrals, index: list[int]) -> Integrals:
    at = np.array(index)

    def select(matrix: Array) -> Array:
        return matrix.take(at, axis=-1).take(at, axis=-2)

    return Integrals(integrals.gram.map(select), select(integrals.deviations), integrals.noise[at])


def _combined(pieces: Integrals, split: Split) -> Integrals:
    """From the pieces' Gram matrix to that of their combinations."""
    if all(len(f) == 1 for f in split.combinations):
        index = [split.pieces[piece] for f in split.combinations for piece in f]
        factors = [c for f in split.combinations for c in f.values()]
        gram, deviations, noise = (
            pieces if index == list(range(len(split.pieces))) else _selected(pieces, index)
        )
        if any(c != 1 for c in factors):
            c = Wide.exact(factors)
            gram = wide.times(wide.times(gram, c[:, None]), c[None])
            deviations = deviations * np.outer(c.rounded, c.rounded)
        return Integrals(gram, deviations, noise)
    entries = np.zeros((len(split.combinations), len(split.pieces)), dtype=object)
    for row, f in zip(entries, split.combinations, strict=True):
        row[[split.pieces[piece] for piece in f]] = list(f.values())
    lengths = np.sqrt(abs(pieces.gram.rounded.diagonal()))
    c, scale = Wide.exact(entries), power_of_two(lengths)
    scaled = c.map(lambda word: word * scale)
    gram = scaled @ pieces.gram.map(lambda word: word / scale / scale[:, None]) @ scaled.mT
    rounding = np.linalg.norm(c.rounded * lengths * pieces.noise, axis=1)
    noise = np.nan_to_num(rounding / np.sqrt(abs(gram.rounded.diagonal())), posinf=1).clip(EPS, 1)
    return Integrals(gram, c.rounded @ pieces.deviations @ c.rounded.T, noise)


def _group_gram(group: Group, tol: float) -> Integrals:
    m = len(group.monomials)
    if (exact := exact_gram(group)) is not None:
        return Integrals(exact, np.zeros((1, m, m)), np.zeros(m))
    rule = Rule(group, 2)
    if rule.least_nodes > 1e6 and len(classes := _classes(group)) > 3:
        return Integrals(*_pairwise(group, classes, tol), rule.noise())
    integration = _integrate(rule, squares, tol)
    grams, deviation = [], np.zeros((m, m))
    for values, weights, null in integration.frozen():
        # The weights' square roots are rounded once, which leaves a measure as good as the first.
        rooted = Wide(*wide.two_product(values, np.sqrt(abs(weights))))
        grams = [sum(grams, wide.gram(rooted))]
        if integration.node_count * m < _WIDE_VALUES:
            deviation += (wide.times(rooted, Wide(null / weights)) @ rooted.mT).rounded
        else:
            deviation += (values * null) @ values.T
    mass = grams[0][0, 0].fractions()
    gram = grams[0] * Wide.exact(1 / mass)
    change = (deviation - gram.rounded * deviation[0, 0]) / float(mass)
    return Integrals(gram, change[None], rule.noise())


def _pairwise(group: Group, classes: list[list[int]], tol: float) -> tuple[Wide, Array]:
    """Each function of Σ sin(Xᵢ) meets only one other at a time, however the Xᵢ depend on one another."""
    m = len(group.monomials)
    fs = [group.product(monomial) for monomial in group.monomials]
    gram = np.zeros((m, m))
    for a, b in itertools.combinations_with_replacement(classes, 2):
        cells = list(itertools.product(a, b))
        found = _means(Split(group.axes, [fs[i] + fs[j] for i, j in cells], group.weights), tol)
        for (i, j), value in zip(cells, found, strict=True):
            gram[i, j] = gram[j, i] = value
    # Separate rules round each entry separately.
    lengths, signs = np.sqrt(gram.diagonal()), np.random.default_rng(0).choice([-1, 1], (m, m))
    return Wide(gram), (EPS * (signs + signs.T + 1) * np.outer(lengths, lengths))[None]
