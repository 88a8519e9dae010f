"""Integrands as exact combinations of products, whose factors fall into independent groups of axes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import reduce

import sympy as sp
from mpmath.libmp import to_rational

from hilbert.ground.errors import TooLarge
from hilbert.probability.quadrature.axes import Axis, needed
from hilbert.probability.quadrature.formulas import is_whole_power
from hilbert.probability.quadrature.separation import by_symbols, guarded, is_singular, separated

Monomial = tuple[tuple[int, int], ...]  # (index of a generator, its power), sorted
Polynomial = dict[Monomial, Fraction | int]
Row = dict[int, Fraction | int]  # coefficients by position
Product = list[tuple[sp.Expr, int]]  # bases and their whole powers: sympy is slow to multiply them
_MOST_PRODUCTS = 400_000


def rational(number: sp.Expr) -> Fraction | int:
    """The number itself if it is rational, else to 45 digits."""
    if number.is_Rational:
        return int(number.p) if number.q == 1 else Fraction(number.p, number.q)
    return Fraction(*to_rational(value._mpf_)) if (value := number.evalf(45)) else 0


def powers(f: sp.Expr) -> Product:
    """The factors of f, as bases with whole positive exponents."""
    return [(g.base, int(g.exp)) if is_whole_power(g) else (g, 1) for g in sp.Mul.make_args(f)]


def expression(product: Product) -> sp.Expr:
    return sp.Mul(*(base**power for base, power in product))


def times(a: Monomial, b: Monomial) -> Monomial:
    powers = dict(a)
    for i, power in b:
        powers[i] = powers.get(i, 0) + power
    return tuple(sorted(powers.items()))


def multiply(p: Polynomial, q: Polynomial) -> Polynomial:
    if len(p) * len(q) > _MOST_PRODUCTS:
        raise TooLarge("Multiplied out, this integrand has too many terms for Quadrature. Use MonteCarlo.")
    total: Polynomial = {}
    for a, c in p.items():
        for b, d in q.items():
            monomial = times(a, b)
            total[monomial] = total[monomial] + c * d if monomial in total else c * d
    return total


class Expander:
    """Multiplies out just what separates axes. Whatever stays whole is one of the `generators`."""

    def __init__(self) -> None:
        self.generators: dict[sp.Expr, int] = {}
        self._seen: dict[sp.Expr, Polynomial] = {}

    def __call__(self, f: sp.Expr) -> Polynomial:
        if f not in self._seen:
            self._seen[f] = self._expand(f)
        return self._seen[f]

    def product(self, factors: Iterable[tuple[sp.Expr, int]]) -> Polynomial:
        """Of the given bases to the given powers."""
        factors = list(factors)
        parts, single = [], dict[int, int]()
        coefficient: Fraction | int = 1
        if whole := guarded(factors):
            parts.append(self._generator(expression(whole)))
            factors = [factor for factor in factors if factor not in whole]
        for base, power in factors:
            part = self(base)
            # In (sin X − sin Y)/(X − Y) nothing separates, and the terms alone are not integrable.
            if len(part) > 1 and any(
                is_singular(g) and g.free_symbols >= base.free_symbols for g, _ in factors
            ):
                part = self._generator(base)
            if len(part) == 1:
                ((monomial, c),) = part.items()
                coefficient *= c**power
                for i, k in monomial:
                    single[i] = single.get(i, 0) + k * power
            else:
                parts += [part] * power
        return reduce(multiply, parts, {tuple(sorted(single.items())): coefficient})

    def _generator(self, f: sp.Expr) -> Polynomial:
        return {((self.generators.setdefault(f, len(self.generators)), 1),): 1}

    def _expand(self, f: sp.Expr) -> Polynomial:
        if not (symbols := f.free_symbols):
            return {(): rational(f)}
        if f.is_Mul or is_whole_power(f):
            return self.product(powers(f))
        if len(symbols) > 1 and f.is_Add:
            total: Polynomial = defaultdict(int)
            for terms in by_symbols(f).values():
                whole = len(terms) > 1 and any(t.has(sp.log) or any(map(is_singular, t.args)) for t in terms)
                alone = len(terms[0].free_symbols) == 1 and len(terms) > 1
                for part in [self._generator(sp.Add(*terms))] if whole or alone else map(self, terms):
                    for monomial, c in part.items():
                        total[monomial] += c
            return {monomial: c for monomial, c in total.items() if c} or {(): 0}
        if len(symbols) > 1 and (apart := separated(f)) is not None:
            return self(apart)
        return self._generator(f)


@dataclass
class Group:
    """Axes that are independent of all the others, with the weight's factors and the monomials in them."""

    axes: list[Axis]
    generators: Sequence[sp.Expr]
    weights: list[sp.Expr] = field(default_factory=list)
    monomials: list[Monomial] = field(default_factory=list)  # the first is 1
    index: list[int] = field(default_factory=list)  # for each piece, the monomial that is its factor here

    @property
    def used(self) -> list[sp.Expr]:
        return [self.generators[i] for i in sorted({i for monomial in self.monomials for i, _ in monomial})]

    @property
    def symbols(self) -> set[sp.Symbol]:
        """Its axes, and any given symbols."""
        return set().union(
            *(a.symbols for a in self.axes), *(f.free_symbols for f in self.used + self.weights)
        )

    def product(self, monomial: Monomial) -> Product:
        return [(self.generators[i], power) for i, power in monomial]

    def classes(self) -> list[list[int]]:
        """The monomials, sorted by the generators in them that are not polynomials."""
        hard = {i for i, f in enumerate(self.generators) if not f.is_polynomial()}
        classes: dict[frozenset[int], list[int]] = {}
        for j, monomial in enumerate(self.monomials):
            classes.setdefault(frozenset(i for i, _ in monomial if i in hard), []).append(j)
        return list(classes.values())


def groups(
    axes: list[Axis], generators: Sequence[sp.Expr], pieces: Sequence[Monomial], weights: Sequence[sp.Expr]
) -> list[Group]:
    """Those in which the pieces have a factor. Generators that hold no axis are left out."""
    used = {i: generators[i] for piece in pieces for i, _ in piece}
    axes = needed(axes, [*used.values(), *weights])
    linked = {axis.symbol: frozenset([axis.symbol]) for axis in axes}
    for link in [*(axis.symbols for axis in axes), *(f.free_symbols for f in (*used.values(), *weights))]:
        joined = frozenset().union(*(linked[x] for x in link if x in linked))
        linked |= dict.fromkeys(joined, joined)

    found = []
    for symbols in dict.fromkeys(linked.values()):
        if own := {i for i, f in used.items() if not symbols.isdisjoint(f.free_symbols)}:
            place: dict[Monomial, int] = {(): 0}
            index = [place.setdefault(tuple(p for p in piece if p[0] in own), len(place)) for piece in pieces]
            factors = [w for w in weights if not symbols.isdisjoint(w.free_symbols)]
            found.append(
                Group([a for a in axes if a.symbol in symbols], generators, factors, [*place], index)
            )
    return found
