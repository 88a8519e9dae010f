"""Projectors, with their sums and products, and the test of whether two such operators are equal."""

from __future__ import annotations

import itertools
import numbers
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import sympy as sp

from hilbert.algebra.space import Space, Vectors
from hilbert.ground.errors import BadInput, HilbertError, Undecided
from hilbert.ground.printing import latex, text
from hilbert.ground.scalars import exact
from hilbert.ground.table import Named

if TYPE_CHECKING:
    from hilbert.algebra.span import Span
    from hilbert.algebra.subspace import Subspace

Word = tuple["Subspace", ...]  # a product of projectors; the empty one is the identity
PROBING_SECONDS = 2.0  # after which no further counterexample is tried


class Operator(Named):
    """A polynomial in projectors: `Pi(v)`, `Pi @ Pj`, `Pi + Pj`, `1 - Pi`, `Pi == Pj`."""

    __array_ufunc__ = None

    def __init__(self, space: Space, words: Sequence[tuple[Any, Word]]) -> None:
        self.space, self.words = space, [(exact(c), word) for c, word in words]

    def __call__(self, v: Any) -> Any:
        vectors, form = self.space.unstack(v)
        return self.space.restack(self.images(vectors), form)

    def images(self, vectors: Vectors) -> Vectors:
        if len(self.words) == 1 and self.words[0][0] == 1:
            return _apply(self.words[0][1], vectors)
        total = self.space.subtract(vectors, vectors)
        for c, word in self.words:
            total = self.space.add(total, _apply(word, vectors), c)
        return total

    def __matmul__(self, other: Any) -> Any:
        if not isinstance(other, Operator):
            return self(other)
        return Operator(self.space, _multiply(self.words, self._operator(other).words))

    def __add__(self, other: Any) -> Operator:
        return Operator(self.space, self.words + self._operator(other).words)

    def __radd__(self, other: Any) -> Operator:
        return self._operator(other) + self

    def __mul__(self, c: Any) -> Operator:
        if isinstance(c, Operator):
            raise BadInput("Operators compose with @, as matrices do.")
        return Operator(self.space, [(exact(c) * d, word) for d, word in self.words])

    __rmul__ = __mul__

    def __neg__(self) -> Operator:
        return self * -1

    def __sub__(self, other: Any) -> Operator:
        return self + -self._operator(other)

    def __rsub__(self, other: Any) -> Operator:
        return self._operator(other) - self

    @property
    def T(self) -> Operator:
        """The adjoint."""
        return Operator(self.space, [(c, word[::-1]) for c, word in self.words])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Operator | numbers.Real):
            return NotImplemented
        return (self - other).is_zero()

    __hash__ = None  # type: ignore[assignment]

    def matrix(self) -> Any:
        """In ℝⁿ, the n×n matrix."""
        return self.space.matrix(self)

    def diagonal(self) -> Any:
        """In a space of rows, the diagonal of the matrix, which is not formed: the leverages."""
        return self.space.diagonal(self)

    def is_zero(self) -> bool:
        verdict = self.decide(probing=True)
        if verdict is None:
            raise Undecided(
                f"No known rule settles whether {self!r} is zero, and no counterexample was found. "
                "Test it on vectors of your choice, or on spans such as span(*polynomials(X, 4))."
            )
        return answer(self.space, verdict)

    def decide(self, probing: bool) -> bool | None:
        """A word with a span in it is zero outside finitely many vectors, so only the others need algebra."""
        space, words = self.space, self.expanded()
        everything = [U for _, word in words for U in word]

        def tests(words: list[Word], span: Callable[[Subspace], Span | None]) -> tuple[list[Any], list[Word]]:
            """The vectors that the words with a span do not send to zero; and the other words."""
            vectors, others = [], []
            for word in words:
                found = ((i, S) for i in reversed(range(len(word))) if (S := span(word[i])) is not None)
                if (last := next(found, None)) is None:
                    others.append(word)
                else:
                    vectors.append((space.alike(last[1], everything).independent, word[: last[0] : -1]))
            return vectors, others

        def passes(vectors: list[tuple[Vectors, Word]]) -> bool:
            return all(space.vanish(self.images(_apply(word, basis)), basis) for basis, word in vectors)

        spans, rest = tests([word for _, word in words], lambda U: U.finite)
        if rest and not probing:
            return None
        if not passes(spans):
            return False
        if not rest:
            return True
        if not any(rest):  # a multiple of the identity outside the vectors tried
            tried = space.join([_apply(word, basis) for basis, word in spans])
            return bool(space.span_of(tried).dim == space.dimension)
        probes, conclusive = space.probes(everything)
        if not conclusive and hasattr(space, "law"):
            first, rest = next(filter(None, rest))[0], [word or (space.whole(),) for word in rest]
            if not spans and (generators := first.generators([U for word in rest for U in word])):
                probes, conclusive = generators, True
            elif not (short := tests(rest, lambda U: U.short))[1]:
                return passes(short[0])
        deadline = time.monotonic() + PROBING_SECONDS
        for j in range(len(probes)):
            if not conclusive and time.monotonic() > deadline:
                break
            try:
                if not space.vanish(self.images(probes[j : j + 1]), probes[j : j + 1]):
                    return False
            except HilbertError:
                conclusive = False
        return True if conclusive else None

    def expanded(self) -> list[tuple[Any, Word]]:
        """The operator in the simplest projectors, with like words collected."""
        distinct: list[Subspace] = []

        def representative(U: Subspace) -> Subspace:
            for V in distinct:
                if V is U or (not U.finite and not V.finite and U.product(V) is U and V.product(U) is V):
                    return V
            distinct.append(U)
            return U

        collected: dict[tuple[int, ...], tuple[Any, Word]] = {}
        for c, word in self.words:
            product: list[tuple[Any, Word]] = [(c, ())]
            for U in word:
                product = _multiply(product, U.expansion)
            for d, factors in product:
                short = tuple(map(representative, _shortened(factors)))
                if any(U.finite is not None and not len(U.finite.terms) for U in short):
                    continue
                key = tuple(map(id, short))
                collected[key] = collected.get(key, (0,))[0] + d, short
        return [(c, word) for c, word in collected.values() if c != 0]

    def _operator(self, other: Any) -> Operator:
        if not isinstance(other, Operator):
            return Operator(self.space, [(other, ())] if exact(other) != 0 else [])
        self.space.require_same(other.space)
        return other

    def _name(self, typeset: bool) -> str:
        def name(c: sp.Expr, word: Word) -> str:
            factors = [rf"\Pi_{{{U._name(True)}}}" if typeset else f"Π[{U!r}]" for U in word] or ["I"]
            number = "" if c == 1 else "-" if c == -1 else (latex if typeset else text)(c) + " "
            return number + " ".join(factors)

        return " + ".join(name(c, word) for c, word in self.words).replace("+ -", "- ") or "0"


def answer(space: Space, verdict: bool) -> bool:
    """The outcome of a comparison. The space of a proof refuses one that only says "not for every law"."""
    return bool(getattr(space, "answer", bool)(verdict))


def commuting_product(parts: Sequence[Subspace]) -> list[tuple[Any, Word]] | None:
    """The product of the projectors, if they can be shown to commute."""
    for U, V in itertools.combinations(parts, 2):
        if not (U.projector @ V.projector - V.projector @ U.projector).decide(probing=False):
            return None
    product = Operator(parts[0].space, [(1, ())])
    for part in parts:
        product = Operator(product.space, (product @ part.projector).expanded())
    return product.words


def _apply(word: Word, vectors: Vectors) -> Vectors:
    for U in reversed(word):
        vectors = U.fit(vectors).images
    return vectors


def _multiply(left: Sequence[tuple[Any, Word]], right: Sequence[tuple[Any, Word]]) -> list[tuple[Any, Word]]:
    return [(c * d, first + second) for c, first in left for d, second in right]


def _shortened(word: Word) -> Word:
    """With neighbours replaced by their product, where it is known to be a projector."""
    short: list[Subspace] = []
    for U in word:
        while short and (product := _product(short[-1], U)) is not None:
            short.pop()
            U = product
        short.append(U)
    return tuple(short)


def _product(U: Subspace, V: Subspace) -> Subspace | None:
    if U.finite is not None or V.finite is not None:
        return U if U is V else None
    return U.product(V) or V.product(U)
