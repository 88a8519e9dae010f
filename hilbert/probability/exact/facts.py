"""What is known of the symbols, and the signs that follow from it."""

from __future__ import annotations

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from math import comb
from typing import NamedTuple

import sympy as sp

from hilbert.ground import terms as T
from hilbert.ground.lazy import cached_property
from hilbert.ground.symbolic import is_zero, tidy


class Margin(NamedTuple):
    """The statement that `value` is positive, or else nonnegative."""

    value: sp.Expr
    strict: bool

    @property
    def negation(self) -> Margin:
        return Margin(-self.value, not self.strict)

    @classmethod
    def of(cls, claim: sp.Basic) -> list[Margin]:
        """The inequalities that a claim plainly implies."""
        if isinstance(claim, sp.And):
            return [margin for part in claim.args for margin in cls.of(part)]
        if not isinstance(claim, sp.Lt | sp.Le | sp.Gt | sp.Ge):
            return []
        return [cls(claim.gts - claim.lts, isinstance(claim, sp.Lt | sp.Gt))]

    @property
    def claim(self) -> sp.Basic:
        constant, rest = self.value.as_coeff_Add()
        return (sp.Gt if self.strict else sp.Ge)(rest, -constant).canonical


def coefficients(f: sp.Expr, x: sp.Symbol) -> list[sp.Expr] | None:
    """Those of 1, x, x², … if f is a polynomial in x."""
    found: dict[int, T.Terms] = {}
    for m, c in T.terms(f).items():
        degree = dict(m).get(x, 0)
        if type(degree) is not int or degree < 0 or any(g != x and x in g.free_symbols for g, _ in m):
            return None
        found.setdefault(degree, {})[m - {(x, degree)}] = c
    return [T.expression(found.get(j, {})) for j in range(max(found, default=0) + 1)]


class Facts:
    """Inequalities among real symbols. `order` ranks the coordinates, which come after all parameters."""

    def __init__(
        self, margins: Sequence[Margin], order: Mapping[sp.Symbol, int], whole: frozenset[sp.Symbol]
    ) -> None:
        self.margins, self.order, self.whole = tuple(margins), order, whole
        self._proved: dict[Margin, bool] = {}
        self._twins: dict[sp.Symbol, sp.Symbol] = {}

    def assuming(self, *margins: Margin) -> Facts:
        new = [m for m in margins if m.value.free_symbols and not m.value.has(sp.oo, -sp.oo)]
        return Facts([*self.margins, *new], self.order, self.whole) if new else self

    def _rank(self, x: sp.Symbol) -> tuple[int, str]:
        return self.order.get(x, -1), x.name

    @cached_property
    def bounds(self) -> dict[tuple[sp.Symbol, int], list[Margin]]:
        """The lower (+1) and upper (−1) bounds of each symbol, in terms of earlier ones."""
        found: dict[tuple[sp.Symbol, int], list[Margin]] = {}
        todo = list(self.margins)
        while todo:
            value, strict = todo.pop()
            if not value.free_symbols:
                continue
            x = max(value.free_symbols, key=self._rank)
            c = coefficients(value, x) or []
            if len(c) == 2 and c[1].is_number:
                side, end = (1 if c[1] > 0 else -1), -c[0] / c[1]
                if strict and x in self.whole and end.is_Integer:
                    end, strict = end + side, False
                if Margin(end, strict) not in found.setdefault((x, side), []):
                    found[x, side].append(Margin(end, strict))
                    todo += [Margin(side * (b - end), strict or s) for b, s in found.get((x, -side), [])]
            elif len(c) == 3 and all(a.is_number for a in c) and c[2] < 0 <= c[1] ** 2 - 4 * c[0] * c[2]:
                half = sp.sqrt(c[1] ** 2 - 4 * c[0] * c[2])
                todo += [Margin(half + side * (2 * c[2] * x + c[1]), strict) for side in (1, -1)]
            elif x not in self.order:  # parameters are generic, so their squares do not vanish
                parts = _factors(value)
                odd = [g for g, k in parts[1:] if k % 2 and not g.is_positive]
                if len(odd) == 1 or (odd and len(set().union(*(g.free_symbols for g in odd))) == 1):
                    reduced = sp.expand(parts[0][0] * sp.Mul(*odd))
                    todo += [Margin(reduced, strict)] if not is_multiple(reduced, value) else []
        return found

    def twin(self, x: sp.Symbol) -> sp.Symbol:
        """A symbol for x that carries, as sympy's assumptions, what is known of it."""
        if x not in self._twins:
            known = {"integer" if x in self.whole or x.is_integer else "real": True}
            for fact, margin in {
                "positive": Margin(x, True),
                "negative": Margin(-x, True),
                "nonnegative": Margin(x, False),
                "nonpositive": Margin(-x, False),
            }.items():
                if getattr(x, f"is_{fact}") or self._from_bounds(*margin):
                    known[fact] = True
                    break
            self._twins[x] = sp.Symbol(f"{x.name}'{getattr(x, 'dummy_index', '')}", **known)
        return self._twins[x]

    def twins(self, *fs: sp.Basic) -> dict[sp.Symbol, sp.Symbol]:
        return {x: self.twin(x) for f in fs for x in f.free_symbols if x.is_Symbol}

    def holds(self, value: sp.Expr, strict: bool = False) -> bool:
        """Whether `value` is provably positive, or else nonnegative."""
        if value.is_Number:
            return bool(value > 0 if strict else value >= 0)
        if value.has(sp.oo, -sp.oo):
            return value.as_coeff_Add()[0] is sp.oo
        if (key := Margin(value, strict)) not in self._proved:
            self._proved[key] = False  # against circular proofs
            try:
                proved = self._prove(value, strict)
            finally:
                self._proved.pop(key, None)
            self._proved[key] = proved
        return self._proved[key]

    def decide(self, margin: Margin) -> bool | None:
        return True if self.holds(*margin) else False if self.holds(*margin.negation) else None

    def sign(self, value: sp.Expr, strict: bool = True) -> int:
        """+1 or −1 where that is provable, and otherwise 0."""
        return 1 if self.holds(value, strict) else -1 if self.holds(-value, strict) else 0

    def _prove(self, value: sp.Expr, strict: bool) -> bool:
        if value.is_number:
            return not strict if is_zero(value) else bool(value.evalf(20, maxn=600).is_positive)
        if not T.terms(value):
            return not strict
        twin = value.xreplace(self.twins(value))
        if twin.is_positive if strict else twin.is_nonnegative:
            return True
        if self._from_bounds(value, strict):
            return True
        if any((s or not strict) and is_multiple(value, known) for known, s in self.margins):
            return True
        parts = _factors(value)
        if len(parts) == 2 and parts[1][1] == 1:
            return self._at_extremes(value, strict)
        sign = 1
        for g, k in parts:
            if type(k) is not int or k % 2 == 0:
                sign *= 1 if not strict or k < 0 else abs(self.sign(g))
            else:
                sign *= self.sign(g, strict and k > 0)
        return sign > 0

    def _at_extremes(self, value: sp.Expr, strict: bool) -> bool:
        """A Max or a Min is one of its arguments, and a parabola is least at its vertex."""
        if g := next(sp.ordered(value.atoms(sp.Max, sp.Min)), None):
            return all(self.holds(value.xreplace({g: a}), strict) for a in g.args)
        for x in sorted(value.free_symbols, key=self._rank, reverse=True):
            if len(c := coefficients(value, x) or []) == 3 and c[1] != 0 and self.holds(c[2], True):
                return self.holds(tidy(c[0] - c[1] ** 2 / (4 * c[2])), strict)
        return False

    def _from_bounds(self, value: sp.Expr, strict: bool) -> bool:
        """A polynomial is a positive mixture of its coefficients in Bernstein's basis on an interval."""
        if not value.free_symbols:
            return False
        x = max(value.free_symbols, key=self._rank)
        lows, highs = ([*self.bounds.get((x, side), []), None] for side in (1, -1))
        if x.is_nonnegative:
            lows.insert(0, Margin(sp.S.Zero, bool(x.is_positive)))
        if len(lows) + len(highs) == 2 or not (c := coefficients(value, x)) or not 1 < len(c) <= 9:
            return False
        n = len(c) - 1
        for low, high in product(lows, highs):
            if (start := low or high) is None:
                continue
            step = high.value - low.value if low and high else 1 if low else -1
            shifted = [
                step**i * sp.Add(*(comb(j, i) * c[j] * start.value ** (j - i) for j in range(i, n + 1)))
                for i in range(n + 1)
            ]
            if low and high:
                shifted = [
                    sp.Add(*(comb(n - i, k - i) * shifted[i] for i in range(k + 1))) for k in range(n + 1)
                ]
            shifted = [T.expression(T.terms(a)) for a in shifted]
            if all(map(self.holds, shifted)):
                ends = [
                    a for a, end in ((shifted[0], start), (shifted[-1], low and high)) if end and not end[1]
                ]
                if not strict or (
                    all(self.holds(a, True) for a in ends) and any(self.holds(a, True) for a in shifted)
                ):
                    return True
        return False

    def refine(self, f: sp.Expr) -> sp.Expr:
        """f without the cases and absolute values that these facts settle, and with tidy arguments."""
        twins = self.twins(f)
        back = {twin: x for x, twin in twins.items()}

        def walk(g: sp.Basic) -> sp.Basic:
            if g.is_Atom or getattr(g, "is_unknown", False):
                return g.xreplace(twins)
            parts = [walk(a) for a in g.args]
            if isinstance(g, sp.Lt | sp.Le | sp.Gt | sp.Ge):
                (margin,) = Margin.of(g.func(*(a.xreplace(back) for a in parts), evaluate=False))
                if (known := self.decide(margin)) is not None:
                    return sp.true if known else sp.false
            elif isinstance(g, sp.Eq | sp.Ne) and self.sign((parts[0] - parts[1]).xreplace(back)):
                return sp.true if isinstance(g, sp.Ne) else sp.false
            elif isinstance(g, sp.Max | sp.Min):
                side = 1 if isinstance(g, sp.Max) else -1
                for a in list(parts):
                    if any(b is not a and self.holds((side * (b - a)).xreplace(back)) for b in parts):
                        parts.remove(a)
            elif isinstance(g, sp.erf | sp.erfc | sp.log | sp.atan | sp.asin):
                parts[0] = tidy(parts[0])
            elif g.is_Pow and not g.exp.is_Integer and not g.base.is_Atom:
                return self._root(parts[0], parts[1], back)
            return unsigned(g.func(*parts))

        def unsigned(g: sp.Basic) -> sp.Basic:
            if isinstance(g, sp.Abs | sp.sign):
                side = self.sign(g.args[0].xreplace(back), isinstance(g, sp.sign))
                return g if not side else side * g.args[0] if isinstance(g, sp.Abs) else sp.Integer(side)
            return g

        return walk(f).xreplace(back)

    def _root(self, base: sp.Expr, exponent: sp.Expr, back: dict[sp.Symbol, sp.Symbol]) -> sp.Expr:
        """A power of a product as a product of powers, as far as the signs of the factors are known."""
        outside, inside, parts = sp.S.One, sp.S.One, _factors(base)
        # A root such as √(1 − X²) is easier to solve for X while it is whole.
        whole = [
            g for g, k in parts if g.is_Add and k % 2 and any(back[x] in self.order for x in g.free_symbols)
        ]
        for g, k in parts:
            if (len(whole) < 2 or g not in whole) and (side := self.sign(g.xreplace(back), False)):
                outside, inside = outside * (side * g) ** (k * exponent), inside * sp.Integer(side) ** k
            elif k % 2 == 0:
                outside *= sp.Abs(g) ** (k * exponent)
            else:
                inside *= g**k
        return outside * tidy(inside) ** exponent

    def logarithm(self, g: sp.log) -> sp.Expr:
        """The logarithm of a product as a sum, if the signs of the factors are known."""
        parts = [(self.sign(factor, False) * factor, k) for factor, k in _factors(g.args[0])]
        known = all(factor != 0 for factor, _ in parts)
        return sp.Add(*(k * sp.log(factor) for factor, k in parts)) if known and len(parts) > 2 else g

    def reduced(self, margin: Margin) -> Margin:
        """The same statement without the factors whose signs are known."""
        value = sp.S.One
        for g, k in _factors(margin.value):
            value *= sp.Integer(self.sign(g)) ** abs(k) or g ** (k if k > 0 else 2 - k % 2)
        return Margin(T.expression(T.terms(value)), margin.strict)

    def specimens(self, symbols: Iterable[sp.Symbol], seed: int = 0) -> Iterator[dict[sp.Symbol, sp.Expr]]:
        """Small rational values that obey the facts, for these symbols and those tied to them."""
        rng, wanted = random.Random(seed), set(symbols)
        while (
            tied := {x for m, _ in self.margins if wanted & m.free_symbols for x in m.free_symbols} - wanted
        ):
            wanted |= tied
        for _ in range(200):
            point: dict[sp.Symbol, sp.Expr] = {}
            for x in sorted(wanted, key=self._rank):
                ends = [[b.xreplace(point) for b, _ in self.bounds.get((x, side), [])] for side in (1, -1)]
                ends[0] += [sp.S.Zero] * bool(x.is_nonnegative)
                ends[1] += [sp.S.Zero] * bool(x.is_nonpositive)
                lows, highs = ([b for b in side if b.is_comparable] for side in ends)
                low = max(lows) if lows else min(highs, default=sp.Integer(3)) - 6
                value = low + (min(highs, default=low + 6) - low) * sp.Rational(rng.randint(1, 11), 12)
                point[x] = sp.ceiling(value) if x in self.whole or x.is_integer else value
            values = [(m.xreplace(point), s) for m, s in self.margins if m.free_symbols <= wanted]
            if not any(m.is_negative or (s and m.is_zero) for m, s in values):
                yield point


def _factors(f: sp.Expr) -> list[tuple[sp.Expr, int]]:
    """f as a rational, which comes first, times powers."""
    c, m, parts = T.factored(T.terms(f))
    powers = [(g, e) if type(e) is int else (T.expression({frozenset({(g, e)}): 1}), 1) for g, e in m]
    return [(T.rational(c), 1), *powers, *((T.expression(part), k) for part, k in parts)]


def is_multiple(f: sp.Expr, g: sp.Expr) -> bool:
    """Whether f is g times a positive rational."""
    p, q = T.terms(f), T.terms(g)
    ratios = {sp.QQ(1) * p[m] / q[m] for m in p} if p.keys() == q.keys() else set()
    return len(ratios) == 1 and ratios.pop() > 0
