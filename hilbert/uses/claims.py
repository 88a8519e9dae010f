"""Working out the two sides of a claim in one space, and noting what that assumes."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp

from hilbert.algebra.operators import Operator
from hilbert.algebra.solution import Solution
from hilbert.algebra.space import Vectors
from hilbert.algebra.subspace import Subspace
from hilbert.ground.errors import BadInput, Undecided
from hilbert.ground.scalars import exact
from hilbert.ground.symbolic import is_free, nonzero, nonzero_factors
from hilbert.probability.exact.unknown import Bound, Expected
from hilbert.probability.law import Law
from hilbert.probability.variables import indicator
from hilbert.spaces.exact import Exact

Claim = Callable[[Exact], Any]
_TRUTH = bool | np.bool_ | sp.logic.boolalg.BooleanAtom


class Recording(Exact):
    """Notes all that a claim assumes on its way. In a specimen, it gives the parameters their values."""

    def __init__(self, law: Law, change: Callable[[Any], Any] = lambda f: f) -> None:
        super().__init__(law, time_limit=2.0)
        self.change = change
        self.needs: list[sp.Basic] = []
        self.ranks: list[int] = []

    def conditional(self, fs: Sequence[sp.Expr], given: Sequence[sp.Expr]) -> list[sp.Expr]:
        means = super().conditional(fs, given)
        self.assumed()
        return means

    def variable(self, f: Any) -> sp.Expr:
        f = super().variable(f)
        self.needs += _denominators(f)
        return self.change(f)

    def assumed(self) -> tuple[Any, ...]:
        return self.conditions(super().assumed())

    def means(self, fs: Sequence[sp.Expr]) -> Sequence[Any]:
        means = super().means(fs)
        self.assumed()
        return means

    def conditions(self, found: Sequence[Any]) -> tuple[Any, ...]:
        self.needs += found
        return super().conditions(found)

    def solve(self, terms: Vectors, targets: Vectors) -> Solution:
        solution = super().solve(terms, targets)
        self.ranks.append(len(terms) - solution.rank)
        return solution

    def answer(self, verdict: bool) -> bool:
        """From algebra, false means "not for every law", which proves nothing."""
        if not verdict and not self.law.is_numeric():
            raise Undecided("A comparison fails in general, and may hold for some of these laws.")
        return verdict

    @property
    def provisos(self) -> tuple[sp.Basic, ...]:
        """One condition for each factor that must not vanish, without those that the law guarantees."""
        found: list[sp.Basic] = []
        for c in dict.fromkeys(self.needs):
            found += map(nonzero, nonzero_factors(c.lhs - c.rhs)) if isinstance(c, sp.Ne) else [c]
        return tuple(c for c in dict.fromkeys(found) if not self.expectation.guarantees(c, found))

    def sides(self, claim: Claim) -> tuple[Any, Any]:
        sides = claim(self)
        if isinstance(sides, sp.Eq | _TRUTH):
            sides = sides.args if isinstance(sides, sp.Eq) else (sides, True)
        if not isinstance(sides, tuple | list) or len(sides) != 2:
            raise BadInput("A claim returns the two things that are said to be equal: `return left, right`.")
        return sides[0], sides[1]

    def shown(self, side: Any) -> Any:
        if isinstance(side, list | tuple):
            return [self.shown(item) for item in side]
        if isinstance(side, sp.MatrixBase):
            return side.applyfunc(self.shown)
        return self.tidy(self.variable(side)) if isinstance(side, sp.Expr) else side

    def agree(self, left: Any, right: Any) -> bool:
        if isinstance(left, Subspace | Operator):
            return bool(left == right)
        us, vs = entries(left), entries(right)
        us, vs = us * len(vs) if us == [0] else us, vs * len(us) if vs == [0] else vs
        shapes = {x.shape for x in (left, right) if isinstance(x, sp.MatrixBase) and min(x.shape) > 1}
        if len(us) != len(vs) or len(shapes) > 1:
            raise BadInput(f"The sides of the claim differ in shape: {len(us)} entries against {len(vs)}.")
        if any(isinstance(x, bool) for x in us + vs):
            return us == vs and self.answer(all(us) or self.law.is_numeric())
        if any(self.change(x).has(sp.nan, sp.zoo) for x in us + vs):
            raise Undecided("A side is undefined.")
        pairs = [(self.variable(u), self.variable(v)) for u, v in zip(us, vs, strict=True)]
        return all(u == v or self.vanish([u - v], [u]) for u, v in pairs)

    def satisfies(self, condition: sp.Basic) -> bool:
        """Whether a condition, which may hold unknown expectations, is almost surely true here."""

        def known(f: sp.Basic) -> sp.Basic:
            return mean_of(f) if isinstance(f, Expected) else f.func(*map(known, f.args)) if f.args else f

        def mean_of(g: Expected) -> sp.Expr:
            value = self.expect(known(g.body), given=list(g.given))
            return value.xreplace(dict(zip(g.given, map(known, g.args[2]), strict=True)))

        if isinstance(condition, sp.Ne):
            value = self.change(known(condition.lhs - condition.rhs))
            if value.free_symbols.isdisjoint(self.law.coordinates):
                return not (value.has(sp.nan, sp.zoo) or self.vanish([value], []))
        condition = self.change(known(condition))
        if condition.is_Atom:
            return condition is sp.true
        return bool(self.expect(indicator(~condition)) == 0)


def entries(side: Any) -> list[Any]:
    if isinstance(side, _TRUTH):
        return [bool(side)]
    if isinstance(side, sp.MatrixBase | list | tuple | np.ndarray | sp.Tuple):
        return [x for item in side for x in entries(item)]
    if not isinstance(side, sp.Expr | numbers.Real):
        raise BadInput(
            "A side of a claim is a number, a random variable, or a list or matrix of these, "
            f"not a {type(side).__name__}. Of a projection, take .coef, .fitted or .residual."
        )
    return [exact(side)]


def _denominators(f: sp.Expr) -> list[sp.Basic]:
    bases = (g.base for g in f.atoms(sp.Pow) if g.exp.is_negative and not _is_bound(g.base))
    return [sp.Ne(b, 0, evaluate=False) for b in bases if any(map(is_free, sp.preorder_traversal(b)))]


def _is_bound(f: sp.Basic) -> bool:
    """Whether f is a part of the inside of some E[…]."""
    return isinstance(f, Bound) or any(map(_is_bound, f.args[2:] if isinstance(f, Expected) else f.args))
