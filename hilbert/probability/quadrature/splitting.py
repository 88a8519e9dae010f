"""From random variables under a law to products over independent groups of axes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

import sympy as sp

from hilbert.ground.errors import BadInput, HilbertError, NotConverged
from hilbert.ground.printing import listing
from hilbert.probability.law import Law
from hilbert.probability.quadrature.axes import Axis, Standardised, needed
from hilbert.probability.quadrature.normals import turned
from hilbert.probability.quadrature.pieces import Expander, Monomial, Product, expression, groups, powers
from hilbert.probability.quadrature.rewriting import logistic

T = TypeVar("T")


class Split:
    """Functions of the axes as `combinations` of `pieces`, each a product with a factor in every group."""

    def __init__(self, axes: list[Axis], products: Sequence[Product], weights: list[sp.Expr]) -> None:
        bases = list(dict.fromkeys(base for factors in products for base, _ in factors))
        axes, turn = turned(needed(axes, [*bases, *weights]), bases, weights)
        new, expand = {base: turn(base) for base in bases}, Expander()
        self.combinations = [expand.product((new[base], k) for base, k in factors) for factors in products]
        self.pieces: dict[Monomial, int] = {}
        for piece in itertools.chain.from_iterable(self.combinations):
            self.pieces.setdefault(piece, len(self.pieces))
        self.groups = groups(axes, list(expand.generators), list(self.pieces), list(map(turn, weights)))


def under(law: Law, products: Sequence[Product], weight: sp.Expr, work: Callable[[Split], T]) -> T:
    """The work on the products, against densities; where those are too wild for it, on quantiles."""
    steady = [
        powers(logistic(expression(p))) if len(p) > 1 and any(isinstance(g, sp.exp) for g, _ in p) else p
        for p in products
    ]
    bases = dict.fromkeys(base for factors in steady for base, _ in factors)

    def split(standard: Standardised) -> Split:
        new = {base: standard(base) for base in bases}
        weights = [w for w in sp.Mul.make_args(standard(weight)) if w.free_symbols]
        return Split(standard.axes, [[(new[base], k) for base, k in factors] for factors in steady], weights)

    standard = Standardised(law, [*bases, weight])
    with naming([*products, [(weight, 1)]]):
        try:
            return work(split(standard))
        except NotConverged:
            if standard.has_wild_density:
                with suppress(HilbertError):
                    return work(split(Standardised(law, [*bases, weight], by_quantiles=True)))
            raise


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
