"""Solving Mα = ν exactly, by Gauss–Jordan elimination without fractions.

Each row is kept as integers, or as polynomials over the integers, with no common factor.
"""

from collections import Counter
from math import gcd, lcm
from typing import Any, NamedTuple

import sympy as sp

from hilbert.ground import terms as T
from hilbert.ground.errors import BadInput, TooLarge
from hilbert.ground.factoring import MAX_DEGREE, Poly, divide, factors
from hilbert.ground.symbolic import is_free, is_zero, nonzero, upright, written

MAX_TERMS = 500
MAX_PRODUCTS = 2_000_000  # of one term of a polynomial with another, over the whole elimination


class Elimination(NamedTuple):
    """All solutions are ``particular + null @ t``, wherever the ``conditions`` hold."""

    pivots: tuple[int, ...]
    particular: sp.ImmutableMatrix
    null: sp.ImmutableMatrix
    conditions: tuple[sp.Basic, ...]


class _Integers:
    """Rows of integers."""

    def __init__(self, rows: list[list[sp.Expr]]) -> None:
        scales = [lcm(*(x.q for x in row)) for row in rows]
        self.rows = [[x.p * (s // x.q) for x in row] for row, s in zip(rows, scales, strict=True)]

    def is_zero(self, x: int) -> bool:
        return not x

    def reduce(self, i: int, by: int, j: int) -> None:
        """Clear entry j of row i with row ``by``."""
        common = gcd(self.rows[by][j], self.rows[i][j])
        a, b = self.rows[by][j] // common, self.rows[i][j] // common
        row = [a * x - b * y for x, y in zip(self.rows[i], self.rows[by], strict=True)]
        common = gcd(*row)
        self.rows[i] = [x // common for x in row] if common > 1 else row

    def quotient(self, x: int, y: int) -> sp.Expr:
        return sp.Rational(x, y)

    def conditions(self, pivots: dict[int, int]) -> tuple[sp.Basic, ...]:
        return ()


class _Polynomials:
    """Rows of polynomials. The factors that a row can acquire are those of earlier pivots."""

    def __init__(self, rows: list[list[sp.Expr]]) -> None:
        cleared = [T.clear([T.terms(x) for x in row]) for row in rows]
        width, monomials = len(rows[0]), [m for _, _, m in cleared]
        flat, self.back = T.in_ring([p for row, _, _ in cleared for p in row])
        self.rows = [flat[i : i + width] for i in range(0, len(flat), width)]
        self.known: list[Poly] = list(flat[0].ring.gens)
        # Where the ring's generator is √x, x − 1 should not split.
        self.roots = [
            max((e.denominator for _, e in next(iter(self.back(x)))), default=1) for x in self.known
        ]
        self.splits: dict[Poly, tuple[int, Counter[Poly]]] = {}
        # What was taken out of each row, from which the determinant follows.
        self.first, self.taken = monomials, [Counter[Poly]() for _ in rows]
        self.products = 0

    def is_zero(self, x: Poly) -> bool:
        # The ring takes its generators for independent, which sin 1 and cos 1 are not.
        p = self.back(x)
        return not p or (not all(g.is_Symbol for g in T.generators(p)) and is_zero(T.expression(p)))

    def split(self, x: Poly) -> tuple[int, Counter[Poly]]:
        """The factors of a pivot, which are known from then on."""
        if x not in self.splits:
            (rest,), unit, found = self.strip([x], self.known)
            sign, parts = (rest.LC, []) if rest.is_ground else factors(rest, self.roots)
            self.known += [part for part, _ in parts]
            self.splits[x] = unit * sign, found + Counter(dict(parts))
        return self.splits[x]

    @staticmethod
    def strip(row: list[Poly], candidates: list[Poly]) -> tuple[list[Poly], int, Counter[Poly]]:
        """The row without its common integer and those of the candidates that divide it."""
        unit, found = gcd(*(c for x in row for c in x.values())), Counter[Poly]()
        if not unit:
            return row, 1, found
        row = [x.quo_ground(unit) for x in row] if unit > 1 else row
        lowest = list(map(min, zip(*(m for x in row for m in x), strict=True)))
        for factor in candidates:
            if len(factor) == 1:
                if k := lowest[max(factor).index(1)]:
                    row, found[factor] = [x.quo_term((max(factor**k), 1)) for x in row], k
                continue
            while True:
                quotients = []
                for x in row:
                    if (q := divide(x, factor)) is None:
                        break
                    quotients.append(q)
                if len(quotients) < len(row):
                    break
                row = quotients
                found[factor] += 1
        return row, unit, found

    def reduce(self, i: int, by: int, j: int) -> None:
        """Clear entry j of row i with row ``by``."""
        pivot = self.split(self.rows[by][j])[1]
        (a, b), _, shared = self.strip([self.rows[by][j], self.rows[i][j]], list(pivot))
        products = len(a) * sum(map(len, self.rows[i])) + len(b) * sum(map(len, self.rows[by]))
        self.products += products * (1 + a.ring.ngens // 12)  # each goes through all the generators
        if self.products > MAX_PRODUCTS:
            raise TooLarge(
                f"Solving these {len(self.rows)} equations in symbols takes more than {MAX_PRODUCTS:,} "
                "products of terms. Use fewer terms, give some parameters values, or use Quadrature."
            )
        pairs = enumerate(zip(self.rows[i], self.rows[by], strict=True))
        row = [a.ring.zero if n == j else a * x - b * y for n, (x, y) in pairs]
        self.rows[i], _, found = self.strip(row, self.known)
        self.taken[i].update(found)
        self.taken[i].subtract(pivot - shared)

    def quotient(self, x: Poly, y: Poly) -> sp.Expr:
        if not x:
            return sp.S.Zero
        (x, y), _, _ = self.strip([x, y], list(self.split(y)[1]))
        if max(y.degrees()) > MAX_DEGREE and sum(map(bool, (x + y).degrees())) <= 2:
            x, y = x.cancel(y)  # too long to have been factored
        unit, parts = self.split(y)
        (x,), scale, above = self.strip([x], self.known)
        below: T.Terms = {T.ONE: T.number(sp.QQ(scale, unit))}
        for part, k in parts.items():
            below = T.multiply(below, T.power(T.settle(self.back(part)), -k))
        for part, k in above.items():
            x *= part**k
        return written(T.settle(T.multiply(self.back(x), below)))

    def conditions(self, pivots: dict[int, int]) -> tuple[sp.Basic, ...]:
        """That no factor of the pivots' determinant is zero."""
        order: Counter[sp.Expr] = Counter()
        for j, i in pivots.items():
            order.update(dict(self.first[i]))
            for found in self.taken[i], self.split(self.rows[i][j])[1]:
                for part, k in found.items():
                    order[T.expression(upright(self.back(part))[1])] += k
        needed = (f for f, k in order.items() if k > 0 and any(map(is_free, sp.preorder_traversal(f))))
        bases = {f.base if f.is_Pow else f for f in needed if not isinstance(f, sp.exp)}
        kept = sorted((f for f in bases if len(f.args) > 6 or f.is_zero is None), key=sp.default_sort_key)
        return tuple(map(nonzero, kept))


def require_exact_terms(k: int) -> None:
    if k > MAX_TERMS:
        raise TooLarge(f"Exact arithmetic takes at most {MAX_TERMS} terms, not {k}. Use floats.")


def eliminate(M: sp.MatrixBase, nu: sp.MatrixBase) -> Elimination:
    """All solutions of Mα = ν. The pivots are the earliest independent columns.

    With symbols the rank is the generic one, and the conditions say where it holds.

    >>> a = sp.Symbol("a")
    >>> solved = eliminate(sp.Matrix([[1, a], [a, 1]]), sp.Matrix([1, 1]))
    >>> list(solved.particular), solved.conditions
    ([1/(a + 1), 1/(a + 1)], (Ne(a, 1), Ne(a, -1)))
    """
    k, p = M.cols, nu.cols
    require_exact_terms(k)
    entries = [left + right for left, right in zip(M.tolist(), nu.tolist(), strict=True)]
    system: Any = (_Integers if all(x.is_Rational for row in entries for x in row) else _Polynomials)(entries)
    rows, unused = system.rows, list(range(M.rows))
    pivots: dict[int, int] = {}  # the row of each pivot column
    for j in range(k):
        by = next((i for i in unused if not system.is_zero(rows[i][j])), None)
        if by is None:
            for i in unused:
                rows[i][j] *= 0
            continue
        pivots[j] = by
        unused.remove(by)
        for i in unused:
            if rows[i][j]:
                system.reduce(i, by, j)
    if not all(system.is_zero(x) for i in unused for x in rows[i][k:]):
        raise BadInput(
            "The normal equations have no solution, so the product is not an inner product. "
            "Examine it with check_axioms."
        )
    conditions = system.conditions(pivots)
    for j, by in reversed(pivots.items()):
        for earlier, i in pivots.items():
            if earlier < j and rows[i][j]:
                system.reduce(i, by, j)

    def entry(j: int, column: int, sign: int = 1) -> sp.Expr:
        if j in pivots:
            return system.quotient(sign * rows[pivots[j]][column], rows[pivots[j]][j])
        return sp.Integer(j == column)

    free = [j for j in range(k) if j not in pivots]
    particular = sp.ImmutableMatrix(k, p, [entry(j, k + c) for j in range(k) for c in range(p)])
    null = sp.ImmutableMatrix(k, len(free), [entry(j, c, -1) for j in range(k) for c in free])
    return Elimination(tuple(pivots), particular, null, conditions)
