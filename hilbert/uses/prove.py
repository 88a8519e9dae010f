"""Claims about every law of a kind: proved by algebra, refuted by an example, or left undecided."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypeVar

import sympy as sp

from hilbert.algebra.operators import Operator
from hilbert.algebra.subspace import Subspace
from hilbert.ground.errors import BadInput, HilbertError, NoClosedForm, TooLarge, Undecided
from hilbert.ground.table import Displayed, Table
from hilbert.ground.timelimit import OutOfTime, within
from hilbert.probability.law import Law
from hilbert.spaces.exact import Exact
from hilbert.uses.claims import Claim, Recording, entries
from hilbert.uses.specimens import Specimen, fixed_values

T = TypeVar("T")
Plan = Iterable[tuple[int, bool]]  # for each example, the points of an Unknown, and whether it is dependent
_FIRST = [(3, False), (3, True), (4, True), (6, True)]
_LATER = [(points, dependent) for _ in range(6) for points in (3, 4, 5, 6) for dependent in (True, False)]
_RICH = [(points, i % 3 > 0) for points in (3, 6, 12, 24) for i in range(5)]
_UNDEFINED = HilbertError, ZeroDivisionError, sp.matrices.exceptions.NonInvertibleMatrixError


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
        sides = (entries(side) if isinstance(side, sp.MatrixBase) else side for side in self.sides)
        rows = [list(row) for row in (*zip(("left", "right"), sides, strict=True), *self.values.items())]
        return Table("Refuted by this law.", rows=rows, formula=self.counterexample)


def prove(claim: Claim, P: Law, time_limit: float = 10.0) -> Verdict:
    """Whether the two things that `claim(H)` returns are equal under every law that P describes.

    >>> from hilbert.distributions import Unknown
    >>> X, Y = sp.symbols("X Y")
    >>> prove(lambda H: (H.expect(H.expect(Y, given=X)), H.expect(Y)), Law({(X, Y): Unknown()}))
    Proved for every such law.
    """
    if not callable(claim) or not isinstance(P, Law):
        raise BadInput("prove takes a function of a space, and then a Law: prove(claim, P).")
    Exact(P, time_limit)  # refuses a bad limit
    return _Search(claim, P, time_limit).verdict()


class _Search:
    def __init__(self, claim: Claim, P: Law, time_limit: float) -> None:
        self.claim, self.P, self.time_limit = claim, P, time_limit
        self.deadline = time.monotonic() + time_limit
        self.seeds = itertools.count()
        self.ranks: list[int] | None = None  # by how much each solve falls short of full rank, in general
        self.reason = f"The algebra did not finish within time_limit={time_limit:g} s"
        self.tried = 0

    def _limited(self, share: float, work: Callable[[], T]) -> T | None:
        """The work, if it ends within this share of the time that is left."""
        try:
            return within(share * (self.deadline - time.monotonic()), work)
        except OutOfTime:
            return None

    def verdict(self) -> Verdict:
        # Examples are cheap, and the algebra of a false claim need not be.
        example = self._limited(0.07, lambda: self._refute(_FIRST))
        conditions = self._limited(0.03 if example else 0.75, self._algebra)
        if conditions is None:
            if example := example or self._limited(1, lambda: self._refute(_LATER)):
                return example[0]
        elif (example and _obeys(example[1], conditions)) or self._limited(
            0.05, partial(self._hides, conditions)
        ):
            return Verdict("undecided", reason="The two sides are one formula, and yet differ on an example.")
        elif self._limited(1, lambda: self._satisfiable(conditions)):
            return Verdict("proved", conditions)
        else:
            self.reason = "The algebra holds only under conditions that no law was found to satisfy"
        tried = f", and the sides agree on all {self.tried} laws tried" if self.tried else ""
        return Verdict("undecided", reason=f"{self.reason}{tried}.")

    def _algebra(self) -> tuple[sp.Basic, ...] | None:
        """The conditions under which the sides are one formula, if they are."""
        fixed = fixed_values(self.P)
        H = Recording(self.P.subs(fixed), lambda f: f.xreplace(fixed)) if fixed else Recording(self.P)
        try:
            if H.agree(*H.sides(self.claim)):
                return H.provisos
            self.ranks, self.reason = H.ranks, "The formulas differ"
        except (NoClosedForm, TooLarge, Undecided) as error:
            self.reason = f"The algebra stopped ({error})"
        return None

    def _specimens(self, plan: Plan) -> Iterator[tuple[Specimen, Recording]]:
        for points, dependent in plan:
            with suppress(BadInput):
                found = Specimen(self.P, points, dependent, next(self.seeds))
                if _obeys(H := Recording(found.law, found.change), self.P.stated):
                    yield found, H
                if found.law == self.P and not found.values:
                    return

    def _refute(self, plan: Plan) -> tuple[Verdict, Recording] | None:
        for found, H in self._specimens(plan):
            with suppress(*_UNDEFINED):
                sides = H.sides(self.claim)
                # A law on which a Gram matrix happens to be singular says little about the claim.
                regular = not any(H.ranks) or H.ranks == self.ranks or found.law == self.P
                later = partial(self._agree_later, found, H)
                if H.agree(*sides) or (regular and self._limited(0.1, later) is True):
                    self.tried += 1
                elif regular:
                    left, right = map(H.shown, sides)
                    return Verdict("refuted", (), found.law, dict(found.values), (left, right)), H
        return None

    def _agree_later(self, found: Specimen, H: Recording) -> bool | None:
        """Whether the sides agree if parameters get their values last, as a derivative in one needs.

        None if that cannot be told.
        """
        with suppress(*_UNDEFINED):
            if any(key.is_Symbol for key in found.values):
                sides = Recording(found.family, found.with_functions).sides(self.claim)
                return None if isinstance(sides[0], Subspace | Operator | bool) else H.agree(*sides)
        return None

    def _hides(self, conditions: Sequence[sp.Basic]) -> bool:
        """Whether the sides differ if parameters get their values last: an E[…] hides them from `diff`."""
        return any(
            self._agree_later(found, H) is False and _obeys(H, conditions)
            for found, H in self._specimens([(3, True)])
        )

    def _satisfiable(self, conditions: Sequence[sp.Basic]) -> bool:
        constrained = any(not c.free_symbols.isdisjoint(self.P.coordinates) for c in self.P.stated)
        return not (conditions or constrained) or any(
            _obeys(H, conditions) for _, H in self._specimens(_RICH)
        )


def _obeys(H: Recording, conditions: Sequence[sp.Basic]) -> bool:
    with suppress(HilbertError):
        return all(map(H.satisfies, conditions))
    return False
