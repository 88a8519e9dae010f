"""Gram matrices under a law, put together from those of independent groups."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy as sp

from hilbert.ground import wide
from hilbert.ground.arrays import EPS, Array, power_of_two
from hilbert.ground.errors import TooLarge
from hilbert.ground.wide import Wide
from hilbert.probability.law import Law
from hilbert.probability.quadrature.adaptive import integrate, squares
from hilbert.probability.quadrature.means import group_means, is_reducible, require_finite
from hilbert.probability.quadrature.moments import exact_gram
from hilbert.probability.quadrature.pieces import Group, Monomial, Product, times
from hilbert.probability.quadrature.rule import Rule
from hilbert.probability.quadrature.splitting import Split, under

_MOST_PIECES = 2500
_WIDE_VALUES = 1_000_000  # past this many values of a rule, its null rule is summed in plain floats


class Integrals(NamedTuple):
    """A Gram matrix. The error of a linear function L of it is about √Σ L(deviations[s])²."""

    gram: Wide
    deviations: Array
    noise: Array  # the relative rounding of each function's values
    blur: float = 0.0  # where entries were integrated apart: the least relative length that they resolve


@np.errstate(all="ignore")
def integrate_gram(law: Law, atoms: Sequence[Product], weight: sp.Expr, tol: float) -> Integrals:
    """E[weight·aᵢ·aⱼ]/E[weight], to within tol·‖aᵢ‖‖aⱼ‖."""
    return under(law, atoms, weight, lambda split: _gram(split, tol))


def _gram(split: Split, tol: float) -> Integrals:
    if (n := len(split.pieces)) > _MOST_PIECES:
        raise TooLarge(
            f"Multiplied out, these variables have {n:,} terms; Quadrature's limit is {_MOST_PIECES:,}. "
            "Use MonteCarlo."
        )
    gram, deviation, noise = Wide(np.ones((n, n))), np.zeros((n, n)), np.zeros(n)
    blur = 0.0
    for k, group in enumerate(split.groups):
        own = _group_gram(group, tol)
        own, blur = _selected(own, group.index), max(blur, own.blur)
        deviation = deviation * own.gram.rounded + gram.rounded * own.deviations[0]
        gram, noise = wide.times(gram, own.gram) if k else own.gram, np.hypot(noise, own.noise)
    integrals = _combined(Integrals(gram, deviation[None], noise.clip(EPS)), split)
    require_finite(integrals.gram.rounded)
    return integrals._replace(blur=blur)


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
        gram, deviations, noise, _ = (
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
    rule = Rule(group, 2, tol)
    # One rule for all entries keeps the most digits, so it is given up only where it costs too much.
    apart = rule.least_nodes > 1e6 and len(group.classes()) > 3
    if (apart or is_reducible(rule)) and (integrals := _by_entries(rule)) is not None:
        return integrals
    integration = integrate(rule, squares)
    grams, deviation = list[Wide](), np.zeros((m, m))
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


def _by_entries(rule: Rule) -> Integrals | None:
    """Each entry as a mean: a term of Σ sin(Xᵢ) meets only one other at a time, however they depend.

    None if the means cancel too much for the tolerance.
    """
    group, place = rule.group, dict[Monomial, int]()
    index = [[place.setdefault(times(a, b), len(place)) for b in group.monomials] for a in group.monomials]
    values, errors = group_means(replace(group, monomials=list(place)), rule.tol, divide=True)
    gram, errors = Wide.exact(np.array(values, dtype=object)[index]), errors[index]
    lengths = np.sqrt(gram.rounded.diagonal())
    if not (worst := np.max(errors / np.outer(lengths, lengths), where=errors > 0, initial=0)) <= rule.tol:
        return None
    signs = np.triu(np.random.default_rng(0).standard_normal(errors.shape))
    return Integrals(gram, (errors * (signs + np.triu(signs, 1).T))[None], rule.noise(), 4 * worst**0.5)
