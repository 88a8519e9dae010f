"""Claims about every law of a kind: proved by algebra, refuted by an example, or left undecided."""

from __future__ import annotations

import itertools
import numbers
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import sympy as sp

from hilbert.algebra.operators import Operator
from hilbert.algebra.solution import Solution
from hilbert.algebra.space import Vectors
from hilbert.algebra.subspace import Subspace
from hilbert.ground.errors import BadInput, HilbertError, NoClosedForm, TooLarge, Undecided
from hilbert.ground.scalars import exact
from hilbert.ground.symbolic import is_free, nonzero_factors
from hilbert.ground.table import Displayed, Table
from hilbert.ground.timelimit import OutOfTime, within
from hilbert.probability.exact.unknown import Bound, Expected
from hilbert.probability.law import Law
from hilbert.probability.variables import indicator
from hilbert.spaces.exact import Exact
from hilbert.uses.specimens import Specimen, specimen

Claim = Callable[[Exact], Any]
# For each example in turn: how many points an Unknown gets, and whether it depends on earlier coordinates.
_FIRST = [(3, False), (4, True)]
_LATER = [(points, dependent) for _ in range(6) for points in (3, 4, 5, 6) for dependent in (True, False)]


@dataclass(frozen=True, repr=False)
class Verdict(Displayed):
    """What `prove` found. It is true only if the claim was proved.

    A proof holds wherever its `conditions` do. A refutation has the `counterexample`, the `values` that
    parameters and undefined functions have in it, and the two `sides` as they come out there.
    """

    status: Literal["proved", "refuted", "undecided"]
    conditions: tuple[sp.Basic, ...] = ()
    counterexample: Law | None = None
    values: dict[Any, sp.Expr] = field(default_factory=dict)
    sides: tuple[Any, Any] | None = None
    reason: str = ""

    def __bool__(self) -> bool:
        return self.status == "proved"

    def _table(self) -> Table:
        if self.status == "proved":
            rows = [["and" if i else "provided", c] for i, c in enumerate(self.conditions)]
            return Table("Proved for every such law.", rows=rows)
        if self.sides is None:
            return Table("Undecided.", notes=[self.reason])
        sides = (_entries(side) if isinstance(side, sp.MatrixBase) else side for side in self.sides)
        rows = [list(row) for row in (*zip(("left", "right"), sides, strict=True), *self.values.items())]
        return Table("Refuted by this law.", rows=rows, formula=self.counterexample)


class _Recording(Exact):
    """Notes all that a claim assumes on its way. In a specimen, it gives the parameters their values."""

    def __init__(self, law: Law, change: Callable[[Any], Any] = lambda f: f) -> None:
        super().__init__(law, time_limit=2.0)
        self.change = change
        self.needs: list[sp.Basic] = []
        self.ranks: list[int] = []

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

    def agree(self, left: Any, right: Any) -> bool:
        if isinstance(left, Subspace | Operator):
            return bool(left == right)
        us, vs = _entries(left), _entries(right)
        us, vs = us * len(vs) if us == [0] else us, vs * len(us) if vs == [0] else vs
        shapes = {x.shape for x in (left, right) if isinstance(x, sp.MatrixBase) and min(x.shape) > 1}
        if len(us) != len(vs) or len(shapes) > 1:
            raise BadInput(f"The sides of the claim differ in shape: {len(us)} entries against {len(vs)}.")
        if any(isinstance(x, bool) for x in us + vs):
            # "False" from algebra means "not for every law", which proves nothing.
            if us == vs and not all(us) and not self.law.is_numeric():
                raise Undecided("The claim denies something, which may hold for some of these laws.")
            return us == vs
        if any(x is sp.nan for x in us + vs):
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

        value = self.change(known(condition.lhs - condition.rhs))
        if value.free_symbols & set(self.law.coordinates):
            return bool(self.expect(indicator(~condition.func(value, 0))) == 0)
        return (
            not self.vanish([value], [])
            if isinstance(condition, sp.Ne)
            else condition.func(value, 0) is not sp.false
        )


def _entries(side: Any) -> list[Any]:
    if isinstance(side, bool | np.bool_ | sp.logic.boolalg.BooleanAtom):
        return [bool(side)]
    if isinstance(side, sp.MatrixBase | list | tuple | np.ndarray | sp.Tuple):
        return [x for item in side for x in _entries(item)]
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


def _sides(claim: Claim, H: Exact) -> tuple[Any, Any]:
    sides = claim(H)
    sides = sides.args if isinstance(sides, sp.Eq) else (sides, True) if isinstance(sides, bool) else sides
    if not isinstance(sides, tuple | list) or len(sides) != 2:
        raise BadInput("A claim returns the two things that are said to be equal: `return left, right`.")
    return sides[0], sides[1]


def prove(claim: Claim, P: Law, time_limit: float = 10.0) -> Verdict:
    """Whether the two things that `claim(H)` returns are equal under every law that P describes.

    >>> from hilbert.distributions import Unknown
    >>> X, Y = sp.symbols("X Y")
    >>> prove(lambda H: (H.expect(H.expect(Y, given=X)), H.expect(Y)), Law({(X, Y): Unknown()}))
    Proved for every such law.
    """
    if not callable(claim) or not isinstance(P, Law):
        raise BadInput("prove takes a function of a space, and then a Law: prove(claim, P).")
    Exact(P, time_limit)
    return _Search(claim, P, time.monotonic() + time_limit).verdict(time_limit)


class _Search:
    def __init__(self, claim: Claim, P: Law, deadline: float) -> None:
        self.claim, self.P, self.deadline = claim, P, deadline
        self.seeds = itertools.count()
        self.ranks: list[int] | None = None  # by how much each solve falls short of full rank, in general
        self.tried = 0

    def _limited(self, share: float, work: Callable[[], Any]) -> Any:
        return within(max(share * (self.deadline - time.monotonic()), 0), work)

    def verdict(self, time_limit: float) -> Verdict:
        # Examples are cheap, and the algebra of a false claim need not be.
        with suppress(OutOfTime):
            if (refuted := self._limited(0.08, lambda: self._refute(_FIRST))) is not None:
                return refuted  # type: ignore[no-any-return]
        H, reason = _Recording(self.P), "The two sides are not the same formula"
        try:
            if self._limited(0.6, lambda: H.agree(*_sides(self.claim, H))):
                conditions = _distinct(H, H.needs)
                if self._limited(1, lambda: self._satisfiable(conditions)):
                    return Verdict("proved", conditions)
                reason = "The algebra holds only under conditions that no law was found to satisfy"
            self.ranks = H.ranks
        except (NoClosedForm, TooLarge, Undecided) as error:
            reason = f"The algebra stopped ({error})"
        except OutOfTime:
            reason = f"The algebra did not finish within time_limit={time_limit:g} s"
        with suppress(OutOfTime):
            if (refuted := self._limited(1, lambda: self._refute(_LATER))) is not None:
                return refuted  # type: ignore[no-any-return]
        return Verdict("undecided", reason=f"{reason}, and they agree on all {self.tried} laws tried.")

    def _specimens(self, plan: Iterable[tuple[int, bool]]) -> Iterator[tuple[Specimen, _Recording]]:
        for points, dependent in plan:
            with suppress(BadInput):
                found = specimen(self.P, points, dependent, next(self.seeds))
                yield found, _Recording(found.law, found.change)
                if found.law == self.P:
                    return

    def _refute(self, plan: Iterable[tuple[int, bool]]) -> Verdict | None:
        for found, H in self._specimens(plan):
            with suppress(HilbertError, ZeroDivisionError, sp.matrices.exceptions.NonInvertibleMatrixError):
                sides = _sides(self.claim, H)
                same = H.agree(*sides)
                # A law on which a Gram matrix happens to be singular says little about the claim.
                regular = not any(H.ranks) or H.ranks == self.ranks or found.law == self.P
                self.tried += same
                if not same and regular:
                    left, right = (_shown(side, H) for side in sides)
                    return Verdict("refuted", (), found.law, found.values, (left, right))
        return None

    def _satisfiable(self, conditions: Sequence[sp.Basic]) -> bool:
        plan = [(points, dependent) for points in (3, 6, 12, 24) for dependent in (False, True, True)]
        for _, H in self._specimens(plan if conditions else ()):
            with suppress(HilbertError):
                if all(map(H.satisfies, conditions)):
                    return True
        return not conditions


def _shown(side: Any, H: _Recording) -> Any:
    if isinstance(side, list | tuple):
        return [_shown(item, H) for item in side]
    if isinstance(side, sp.MatrixBase):
        return side.applyfunc(lambda x: _shown(x, H))
    return H.tidy(H.variable(side)) if isinstance(side, sp.Expr) else side


def _distinct(H: Exact, conditions: Iterable[sp.Basic]) -> tuple[sp.Basic, ...]:
    """One condition for each factor that must not vanish, without those that the law guarantees."""
    found = []
    for c in dict.fromkeys(conditions):
        parts = nonzero_factors(c.lhs) if isinstance(c, sp.Ne) else None
        found += [c] if parts is None else [sp.Ne(f, 0, evaluate=False) for f in parts]
    return tuple(c for c in dict.fromkeys(found) if not H.expectation.guarantees(c))
