"""Expectations that stay as they are, E[…] and E[… | …], and the rules that they obey in every law."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.core.symbol import Str
from sympy.functions.elementary.piecewise import ExprCondPair

from hilbert.ground import terms as T
from hilbert.ground.symbolic import standardised, without_squares
from hilbert.ground.terms import ONE, Monomial, Terms
from hilbert.probability.exact.cells import in_cells
from hilbert.probability.exact.kinks import KINKS, indicator

Level = frozenset[sp.Expr]  # what is given
_LOGIC = sp.Eq, sp.Ne, sp.Lt, sp.Le, sp.Gt, sp.Ge, sp.And, sp.Or, sp.Not, sp.Xor, sp.ITE
_HELD = {kind.__name__: kind for kind in (sp.Piecewise, ExprCondPair, *_LOGIC)}


class Bound(sp.AtomicExpr):
    """A coordinate inside E[…], where it is no longer free."""

    __slots__ = ("symbol",)
    is_commutative = is_real = _diff_wrt = True
    is_number = False

    def __new__(cls, symbol: sp.Symbol) -> Any:
        self = super().__new__(cls)
        self.symbol = symbol
        return self

    def __getnewargs__(self) -> tuple[sp.Symbol]:
        return (self.symbol,)

    def _hashable_content(self) -> tuple[sp.Symbol]:
        return (self.symbol,)

    def _sympystr(self, printer: Any) -> str:
        return str(printer._print(self.symbol))

    _latex = _sympystr


class Held(sp.Expr):
    """A Piecewise or a condition inside E[…], hidden from sympy, which would move its cases outside."""

    is_commutative = is_real = True
    is_number = False

    def _eval_evalf(self, prec: int) -> None:
        return None


class Expected(sp.Expr):
    """E[body | given = values], a function of the values."""

    is_commutative = is_real = is_unknown = True
    is_number = False

    @classmethod
    def of(cls, body: sp.Expr, given: Level, coordinates: Collection[sp.Symbol]) -> Any:
        values = sp.Tuple(*sorted(given, key=sp.default_sort_key))
        return cls(_bind(body, coordinates), _bind(values, coordinates), values)

    @property
    def body(self) -> sp.Expr:
        return _release(self.args[0])

    @property
    def given(self) -> sp.Tuple:
        return _release(self.args[1])

    @property
    def level(self) -> Level | None:
        """What is given; None once something has been substituted for it."""
        return frozenset(self.args[2]) if self.given == self.args[2] else None

    def standard(self) -> sp.Expr:
        """The same, in expectations that have none of the plain relations that Abs, Max and sin² have."""
        if self.level is None or not self.has(*KINKS, Held, sp.sin):
            return self
        xs = {x.symbol for x in self.atoms(Bound)}
        p = without_squares(T.terms(in_cells(standardised(self.body), xs, {})), sp.sin, sp.cos)
        return T.expression(expected(p, self.level, xs))

    def _shown(self, printer: Any, bar: str) -> str:
        given = [[printer._print(g) for g in pair] for pair in zip(self.given, self.args[2], strict=True)]
        listed = ", ".join(name if name == value else f"{name} = {value}" for name, value in given)
        return str(printer._print(self.body)) + (bar + listed if given else "")

    def _sympystr(self, printer: Any) -> str:
        return f"E[{self._shown(printer, ' | ')}]"

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        shown = r"\operatorname{E}\left[" + self._shown(printer, r" \mid ") + r"\right]"
        return f"{shown}^{{{exp}}}" if exp else shown

    def _pretty(self, printer: Any) -> Any:
        return printer._print(sp.Symbol(str(self)))

    def _eval_evalf(self, prec: int) -> None:
        return None


def _bind(f: sp.Basic, coordinates: Collection[sp.Symbol]) -> sp.Basic:
    if isinstance(f, Expected):
        return Expected(*f.args[:2], _bind(f.args[2], coordinates))
    if not f.args:
        return Bound(f) if f in coordinates else f
    parts = [_bind(a, coordinates) for a in f.args]
    return Held(Str(f.func.__name__), *parts) if f.func.__name__ in _HELD else f.func(*parts)


def _release(f: sp.Basic) -> sp.Basic:
    """f with its coordinates free again. Those of an inner expectation stay bound."""
    if isinstance(f, Expected):
        return Expected(*f.args[:2], _release(f.args[2]))
    if isinstance(f, Held):
        return _HELD[f.args[0].name](*map(_release, f.args[1:]))
    return f.symbol if isinstance(f, Bound) else f.func(*map(_release, f.args)) if f.args else f


def is_opaque(f: sp.Expr, xs: Collection[sp.Symbol]) -> bool:
    """Whether f holds an undefined function or an unknown expectation that depends on one of `xs`."""
    return any(not g.free_symbols.isdisjoint(xs) for g in f.atoms(AppliedUndef, Expected))


def _is_known(g: sp.Expr, given: Level, coordinates: Collection[sp.Symbol]) -> bool:
    if formulas := {e: sp.Dummy() for e in given if not e.is_Symbol}:
        g = g.xreplace(formulas)
    return all(x in given or x not in coordinates for x in g.free_symbols)


def _is_finer(level: Level, given: Level, coordinates: Collection[sp.Symbol]) -> bool:
    """Whether `level` plainly tells all that `given` does, and more."""
    return given < level or (
        all(_is_known(g, level, coordinates) for g in given)
        and not all(_is_known(g, given, coordinates) for g in level)
    )


def _levels(g: sp.Basic) -> set[Level]:
    if isinstance(g, Expected):
        return set() if g.level is None else {g.level}
    return set().union(*map(_levels, g.args))


def _unfolded(m: Monomial, level: Level) -> Terms | None:
    """h·g for m = h·E[g | level], if that is the only expectation at this level."""
    found = [(g, e) for g, e in m if level in _levels(g)]
    if len(found) != 1 or not isinstance(found[0][0], Expected) or found[0][1] != 1:
        return None
    return T.settle(T.accumulate({}, T.terms(found[0][0].body), m - {found[0]}))


def tower(p: Terms, given: Level, coordinates: Collection[sp.Symbol]) -> Terms:
    """Terms with the same mean as p, given `given`: h·E[g | T] becomes h·g where h is known from T."""
    total: Terms = {}
    for m, c in p.items():
        levels = (g.level for g, _ in m if isinstance(g, Expected))
        for level in (t for t in levels if t is not None and _is_finer(t, given, coordinates)):
            if all(_is_known(g, level, coordinates) for g, _ in m) and (inner := _unfolded(m, level)):
                T.accumulate(total, tower(inner, given, coordinates), c=c)
                break
        else:
            T.accumulate(total, {m: c})
    return total


def expected(p: Terms, given: Level, coordinates: Collection[sp.Symbol]) -> Terms:
    """E[p | given] by linearity, pulling out what is known, and the tower property.

    Equal expectations should come out alike: E[Y·E[Y | X]] as E[E[Y | X]²], and E[X·E[Y | X]] as E[XY].
    """

    def node(m: Monomial) -> Terms:
        return T.terms(Expected.of(T.expression({m: 1}), given, coordinates)) if m else {ONE: 1}

    def is_hidden(g: sp.Expr) -> bool:
        return not _is_known(g, given, coordinates)

    total: Terms = {}
    for m, known in T.group(canonical(p), is_hidden).items():
        levels = [t for g in (*T.generators([m]), *(given if m else ())) for t in _levels(g)]
        finer = [t for t in levels if _is_finer(t, given, coordinates)]
        if not finer:
            T.accumulate(total, T.multiply(known, node(m)))
            continue
        level = min(finer, key=lambda t: (len(t), sorted(map(str, t))))
        for n, outer in T.group(canonical(expected({m: 1}, level, coordinates)), is_hidden).items():
            inner = _unfolded(n, level)
            mean = (
                node(n)
                if inner is None
                else node(m)
                if inner == {m: 1}
                else expected(inner, given, coordinates)
            )
            T.accumulate(total, T.multiply(T.multiply(known, outer), mean))
    return T.settle(total)


def canonical(p: Terms) -> Terms:
    """p in partial fractions and without powers of indicators, so that its monomials are independent."""
    total: Terms = {}
    for m, c in p.items():
        simpler = next(filter(None, (_relation(m, g, e) for g, e in m if g.is_Add or g.is_Piecewise)), None)
        T.accumulate(total, canonical(T.accumulate({}, simpler, m)) if simpler else {m: 1}, c=c)
    return total


def _relation(m: Monomial, g: sp.Expr, e: Any) -> Terms | None:
    """A factor that changes nothing but the form of m, and simplifies it."""
    if g.is_Piecewise:
        if [pair.expr for pair in g.args] != [1, 0]:
            return _by_indicators(g, e)
        if e < 1:
            return None
        if e > 1:
            return {frozenset({(g, 1 - e)}): 1}
        if isinstance(test := g.args[0].cond, sp.Le | sp.Ge | sp.Ne):
            return T.accumulate({}, T.terms(1 - indicator(~test)), frozenset({(g, -1)}))
        return None
    denominator = T.terms(g)
    if e > -1 or len(inside := T.generators(denominator)) != 1 or ONE not in denominator:
        return None
    (x,) = inside
    top, degree = max(denominator, key=lambda n: dict(n).get(x, 0)), dict(m).get(x, 0)
    if not (pivot := [ONE] if degree < 0 else [top] if degree >= dict(top)[x] else []):
        return None
    # 1 = (denominator − its other terms)/pivot
    factor = T.accumulate(
        {frozenset({(g, 1)}): 1}, {n: c for n, c in denominator.items() if n != pivot[0]}, c=-1
    )
    return T.multiply(factor, T.power({pivot[0]: denominator[pivot[0]]}, -1))


def _by_indicators(g: sp.Piecewise, e: Any) -> Terms | None:
    """The factor that turns gᵉ into a sum of indicators times values, if these are defined everywhere."""
    (first, test), *rest = g.args
    if not rest or rest[-1].cond is not sp.true:
        return None
    yes, no = (value ** T.rational(e) for value in (first, sp.Piecewise(*rest)))
    powers = (yes + no).atoms(sp.Pow, sp.log)
    if (yes + no).has(sp.zoo) or any(h.free_symbols and not (h.is_Pow and h.exp.is_positive) for h in powers):
        return None
    return T.accumulate({}, T.terms(indicator(test) * (yes - no) + no), frozenset({(g, -e)}))
