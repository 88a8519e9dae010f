"""Random variables as exact combinations of atoms: products of centred coordinates and other factors."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from hilbert.ground import wide
from hilbert.ground.arrays import Array
from hilbert.ground.errors import BadInput
from hilbert.ground.lazy import cached_property
from hilbert.ground.printing import text
from hilbert.ground.scalars import fraction, is_rounded
from hilbert.probability.evaluation import compute

Monomial = tuple[int, ...]  # positions of generators, with repetition, in order
Polynomial = dict[Monomial, Fraction]
_MOST_PRODUCTS = 20_000  # a product that would take more to multiply out stays whole
_HIGHEST_POWER = 100
_ONE = Fraction(1)


def centre_of(values: Array) -> tuple[Fraction, float]:
    """A short number near the middle of typical values, or 0 if 0 is near enough; and their spread."""
    # An odd stride, which does not fall in step with the periods that data usually have.
    values = values[:: len(values) // 2400 * 12 + 1] + 0
    values = np.sort(values[np.isfinite(values)])
    if len(values) == 0:
        return Fraction(0), 0.0
    number = float if values.dtype.kind == "f" else int
    low, high = (number(values[i]) for i in (len(values) // 8, -1 - len(values) // 8))
    if low == high:
        low, high = number(values[0]), number(values[-1])
    spread, middle = (high - low) / 2, low + (high - low) / 2
    if not 0 < spread < abs(middle) / 1.1:
        return Fraction(0), spread
    step = Fraction(2) ** (math.frexp(spread)[1] - 3)
    return Fraction(float(round(Fraction(middle) / step) * step)), spread


class Expansion:
    """`columns[j]` maps positions in `atoms` to the coefficients of variable j.

    The `generators` are the constant, the coordinates less their `centres`, and whatever is no
    polynomial in them. With `whole`, each variable is left as one atom.
    """

    def __init__(self, fs: Sequence[sp.Expr], centre: Callable[[str], Fraction], whole: bool = False) -> None:
        self._centre = centre
        self.generators: list[sp.Expr] = [sp.S.One]
        self.centres = [Fraction(0)]
        self._positions: dict[Any, int] = {}
        self._memo: dict[sp.Expr, tuple[Polynomial, bool]] = {}
        found = [(self._generator(f), False) if whole and not f.is_number else self._read(f) for f in fs]
        # Whether a variable's coefficients have been rounded, so that what cancels in it may be noise.
        self.rounded = [rough and f.is_Add for f, (_, rough) in zip(fs, found, strict=True)]
        self.atoms = sorted({m for p, _ in found for m in p} or {()}, key=lambda m: (max(len(m), 1), m))
        position = {atom: i for i, atom in enumerate(self.atoms)}
        self.columns = [{position[m]: c for m, c in p.items()} for p, _ in found]
        # The values are laid out as: generators that are only factors, those that are atoms, products.
        single = [atom[0] if atom else 0 for atom in self.atoms if len(atom) <= 1]
        self._products = self.atoms[len(single) :]
        self.used = sorted({g for atom in self._products for g in atom} - set(single)) + single
        del self._centre, self._memo

    def expressions(self) -> list[sp.Expr]:
        shifted = [g - sp.Rational(c) if c else g for g, c in zip(self.generators, self.centres, strict=True)]
        return [sp.Mul(*(shifted[g] ** atom.count(g) for g in set(atom))) for atom in self.atoms]

    def _read(self, f: sp.Expr) -> tuple[Polynomial, bool]:
        """f as a polynomial, and whether it has a rounded coefficient."""
        if (found := self._memo.get(f)) is None:
            found = self._memo[f] = self._expand(f) or (self._generator(f), False)
        return found

    def _expand(self, f: sp.Expr) -> tuple[Polynomial, bool] | None:
        if f.is_Symbol:
            return None
        if f.is_number:
            c, rough = _constant(f)
            return {(): c} if c else {}, rough
        if f.is_Add:
            parts = list(map(self._read, f.args))
            return _sum([p for p, _ in parts]), any(rough for _, rough in parts)
        if f.is_Mul and _separable(f):
            parts = list(map(self._read, f.args))
        elif f.is_Mul and f.args[0].is_Number:
            parts = [self._read(f.args[0]), self._read(f.func(*f.args[1:]))]
        elif f.is_Pow and f.exp.is_Number and 0 < f.exp <= _HIGHEST_POWER and f.exp % 1 < 1e-300:
            if f.base.is_Add and not f.base.is_polynomial():
                return None
            parts = [self._read(f.base)] * int(f.exp)
        else:
            return None
        product = parts[0][0]
        for p, _ in parts[1:]:
            if len(product) * len(p) > _MOST_PRODUCTS:
                return None
            product = _sum(
                [
                    {tuple(sorted(m + n)): c if d is _ONE else c * d for m, c in product.items()}
                    for n, d in p.items()
                ]
            )
        return product, any(rough for _, rough in parts)

    def _generator(self, f: sp.Expr) -> Polynomial:
        key = f.name if f.is_Symbol else f
        if key not in self._positions:
            self._positions[key] = len(self.generators)
            self.generators.append(f)
            self.centres.append(self._centre(f.name) if f.is_Symbol else Fraction(0))
        g = self._positions[key]
        return {(g,): _ONE, (): self.centres[g]} if self.centres[g] else {(g,): _ONE}

    @cached_property
    def _plan(self) -> tuple[list[Any], list[tuple[int, Any]], list[list[int]]]:
        """What to fetch for each line of values, what to subtract, and which lines to multiply."""
        line = {g: i for i, g in enumerate(self.used)}
        sources = [f.name if f.is_Symbol else f for f in map(self.generators.__getitem__, self.used)]
        shifts = [
            (line[g], int(c) if abs(c) >= 2**53 else float(c)) for g in self.used if (c := self.centres[g])
        ]
        return sources, shifts, [[line[g] for g in atom] for atom in self._products]

    def _generators_at(self, points: Any, lines: int) -> tuple[Array, list[Array]]:
        memo: dict[Any, Any] = {}
        raw = [points.raw(f) if type(f) is str else _spread(f, points, memo) for f in self._plan[0]]
        values = np.empty((lines, *points.shape))
        np.concatenate(raw, out=values[: len(raw)].reshape(-1, *points.shape[1:]), casting="unsafe")
        return values, raw

    def values(self, points: Any) -> Array:
        """The atoms at some `Points`, one in each line (the last axis but one)."""
        _, shifts, products = self._plan
        values, raw = self._generators_at(points, len(self.used) + len(products))
        for i, c in shifts:
            values[i] = _less(raw[i], c) if type(c) is int else np.subtract(values[i], c, out=values[i])
        for i, (first, second, *others) in enumerate(products, len(raw)):
            np.multiply(values[first], values[second], out=values[i])
            for factor in others:
                values[i] *= values[factor]
        return values[len(values) - len(self.atoms) :].swapaxes(0, -2)

    def wide_values(self, points: Any) -> wide.Wide:
        """The same, with the rounding of the subtractions and products kept in a second word."""
        _, shifts, products = self._plan
        high, raw = self._generators_at(points, len(self.used) + len(products))
        low = np.zeros_like(high)
        for i, c in shifts:
            high[i], low[i] = (_less(raw[i], c), 0.0) if type(c) is int else wide.two_sum(high[i], -c)
        known: dict[Monomial, wide.Wide] = {(i,): wide.Wide(high[i], low[i]) for i in range(len(raw))}
        for i, factors in enumerate(map(tuple, products), len(raw)):
            for end in range(2, len(factors) + 1):
                if factors[:end] not in known:
                    known[factors[:end]] = wide.times(
                        known[factors[: end - 1]], known[factors[end - 1 : end]]
                    )
            high[i], low[i] = known[factors].words
        words = (high, low) if shifts or products else (high,)
        return wide.Wide(*(word[len(word) - len(self.atoms) :].swapaxes(0, -2) for word in words))

    def per_atom(self, of_generator: Mapping[int, float]) -> Array:
        """A relative error for each atom, from those of the generators."""
        return np.array([max((of_generator[g] for g in atom), default=0.0) for atom in self.atoms])


def _spread(f: sp.Expr, points: Any, memo: dict[Any, Any]) -> Array:
    values: Array = _ones(points.shape) if f is sp.S.One else compute(f, points, memo)
    return values if values.shape == points.shape else np.broadcast_to(values, points.shape)


@functools.lru_cache(8)
def _ones(shape: tuple[int, ...]) -> Array:
    return np.broadcast_to(1.0, shape)


def _less(values: Array, c: int) -> Array:
    """Subtract first and round afterwards: nanosecond timestamps are too long for floats."""
    return values - c if values.dtype.kind == "i" else values.astype(float) - float(c)


def _separable(product: sp.Mul) -> bool:
    """Whether the factors are safe apart. In (eˣ − 1)/X and in 1{X > 0}·log X, one tames the other."""
    others = [f for f in product.args if not (f.is_Symbol or f.is_number)]
    if len(others) < 2:
        return True
    singular = any(f.is_Pow and f.exp.is_negative for f in others)
    if singular and any(f.is_Add or not f.is_Pow for f in others):
        return False
    guards = sum(isinstance(f.base if f.is_Pow else f, sp.Piecewise) for f in others)
    return not guards or guards + sum(bool(f.is_polynomial()) for f in others) >= len(others)


def _constant(f: sp.Expr) -> tuple[Fraction, bool]:
    if f.is_Rational:
        return Fraction(f.p, f.q), False
    if f.is_Float:
        return fraction(f), is_rounded(float(f))
    value = f.evalf(40)
    if not value.is_Float and value != 0:
        raise BadInput(f"{text(f)} is not a finite real number.")
    return fraction(value), True


def _sum(polynomials: Sequence[Polynomial]) -> Polynomial:
    if len(polynomials) == 1:
        return polynomials[0]
    total: Polynomial = {}
    for p in polynomials:
        for m, c in p.items():
            total[m] = total[m] + c if m in total else c
    return {m: c for m, c in total.items() if c}
