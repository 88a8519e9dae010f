"""What the four L2 spaces share. Their vectors are random variables, as sympy expressions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import sympy as sp

from hilbert.algebra.family import Family
from hilbert.algebra.solution import Solution
from hilbert.algebra.space import Form, Space, Vectors
from hilbert.algebra.span import Span
from hilbert.algebra.subspace import Subspace
from hilbert.ground.arrays import Array
from hilbert.ground.errors import BadInput
from hilbert.ground.printing import text
from hilbert.ground.scalars import exact
from hilbert.probability.expansion import Expansion
from hilbert.probability.variables import indicator, is_several, listed, variable

_Event = sp.Rel | sp.logic.boolalg.BooleanFunction


class L2(Space):
    """Random variables with a finite second moment, and ⟨u, v⟩ = E[uv]."""

    is_exact = False

    def span(self, *vectors: Any) -> Span:
        """The span of these random variables. A list stands for its items."""
        return Span(self, [f for item in vectors for f in listed(item)])

    def functions_of(self, *arguments: Any, times: Any = None) -> Subspace:
        """All functions h of the arguments, so that projecting is conditioning; or all Σ `times`ⱼ·hⱼ."""
        items = [f for item in arguments for f in listed(item)]
        given = self._not_constant([indicator(f) if isinstance(f, _Event) else f for f in items])
        factors = None if times is None else self.vectors(times)
        if not given or factors == []:
            return self.span(1 if factors is None else factors)
        return self.functions(given, factors)

    def expect(self, f: Any, given: Any = None) -> Any:
        """E[f], or the random variable E[f | given]. A list or a matrix is taken entry by entry.

        `given` may also hold events, such as `X > 0`.
        """
        H, given = self._given(given)
        return H._entrywise(f, given, H.means, H.conditional)

    def var(self, f: Any, given: Any = None) -> Any:
        """Var f, or the random variable Var(f | given). A list or a matrix is taken entry by entry."""
        H, given = self._given(given)
        return H._entrywise(
            f,
            given,
            lambda fs: [H.covariances([f])[0, 0] for f in fs],
            lambda fs, given: H.conditional_covariances([(f, f) for f in fs], given),
        )

    def cov(self, fs: Any, gs: Any = None, given: Any = None) -> Any:
        """The covariance matrix of `fs`, or of `fs` with `gs`; for two single variables, a scalar."""
        (H, given), left = self._given(given), self.vectors(fs)
        right = left if gs is None else self.vectors(gs)
        if given:
            entries = H.conditional_covariances([(f, g) for f in left for g in right], given)
            C = np.array(entries, dtype=object).reshape(len(left), len(right))
        else:
            C = H.covariances(left) if gs is None else H.covariances(left + right)[: len(left), len(left) :]
        return _shaped(list(C.flat), C.shape if is_several(fs) or is_several(gs) else (), bool(given))

    def weighted(self, w: Any) -> Self:
        """The space of the law tilted by w ≥ 0, in which ⟨u, v⟩ = E[wuv]/E[w]."""
        raise NotImplementedError

    def _given(self, given: Any) -> tuple[Self, list[sp.Expr]]:
        """The space within the given events, and the given random variables."""
        if isinstance(given, Mapping):
            raise BadInput(
                "given takes random variables or events, not values. Write given=sp.Eq(A, 1), or for a "
                "continuous X, take given=X and evaluate the result."
            )
        events: list[Any] = []
        others: list[Any] = []
        for g in [] if given is None else listed(given):
            (events if isinstance(g, _Event) else others).append(g)
        variables = self._not_constant(others)
        try:
            return self.weighted(indicator(sp.And(*events))) if events else self, variables
        except BadInput as error:
            raise BadInput(
                f"Cannot condition on the event {text(sp.And(*events))}: {error} "
                "For a point of a continuous X, take given=X and evaluate the result."
            ) from error

    def _not_constant(self, given: list[Any]) -> list[sp.Expr]:
        variables = [g for g in dict.fromkeys(self.vectors(given)) if not g.is_number]
        if not variables and len(given) > 2:
            raise BadInput(
                "These are values, not random variables. Put them in the data, and give their name."
            )
        return variables

    def _entrywise(
        self, f: Any, given: Any, plain: Callable[..., Any], conditional: Callable[..., Any]
    ) -> Any:
        entries = np.array(f.tolist() if isinstance(f, sp.MatrixBase) else listed(f), dtype=object)
        fs, shape = self.vectors(list(entries.flat)), entries.shape if is_several(f) else ()
        if not given:
            return _shaped(list(plain(fs)), shape, False, self.is_exact)
        results = conditional(fs, given)
        return results if len(shape) == 1 else _shaped(results, shape, True)

    # What each space supplies.

    def variable(self, f: Any) -> sp.Expr:
        """A random variable of this space, in the caller's symbols."""
        return variable(f)

    def means(self, fs: Sequence[sp.Expr]) -> Sequence[Any]:
        raise NotImplementedError

    def covariances(self, fs: Sequence[sp.Expr]) -> Array:
        raise NotImplementedError

    def functions(self, given: Sequence[sp.Expr], times: Sequence[sp.Expr] | None) -> Subspace:
        raise NotImplementedError

    def replicate(self, fs: Sequence[sp.Expr], shape: tuple[int, int], rng: Any) -> tuple[Expansion, Family]:
        """The variables in atoms, and those atoms on a batch of `shape[0]` samples of `shape[1]` rows."""
        raise NotImplementedError

    def conditional(self, fs: Sequence[sp.Expr], given: Sequence[sp.Expr]) -> list[sp.Expr]:
        raise NotImplementedError

    def conditional_covariances(
        self, pairs: Sequence[tuple[sp.Expr, sp.Expr]], given: Sequence[sp.Expr]
    ) -> list[sp.Expr]:
        raise NotImplementedError

    def score_gram(self, solution: Solution) -> Array:
        """E[ssᵀ] for the scores s = w·Z·u, under the law without the weight w. Ordered by target."""
        raise NotImplementedError

    @property
    def relative_weight(self) -> sp.Expr:
        """w/E[w]."""
        raise NotImplementedError

    # The algebra's view.

    def vectors(self, items: Any) -> list[sp.Expr]:
        return [self.variable(f) for f in listed(items)]

    def unstack(self, v: Any) -> tuple[Vectors, Form]:
        if isinstance(v, sp.MatrixBase):
            if min(v.shape) > 1:
                raise BadInput("Several random variables go in a list or a column, not in a matrix.")
            return self.vectors(v), "matrix"
        if isinstance(v, list | tuple):
            return self.vectors(v), "list"
        return [self.variable(v)], "one"

    def restack(self, vectors: Vectors, form: Form) -> Any:
        return sp.ImmutableMatrix(vectors) if form == "matrix" else super().restack(vectors, form)

    def matches(self, vectors: Vectors, term: Any) -> list[int]:
        if isinstance(term, str):
            return [j for j, v in enumerate(vectors) if term in (text(v), str(v))]
        wanted = variable(term)
        forms: list[Callable[[sp.Expr], sp.Expr]] = [lambda f: f, _plain, lambda f: sp.expand(_plain(f))]
        for form in forms:
            same = form(wanted)
            if found := [j for j, v in enumerate(vectors) if form(v) == same]:
                return found
        return []

    def distinct(self, vectors: Vectors) -> Vectors:
        return [v for v in dict.fromkeys(vectors) if v != 0]

    def combine(self, vectors: Vectors, C: Array) -> Vectors:
        return [
            self.tidy(sp.Add(*(c * v for c, v in zip(column, vectors, strict=True) if c != 0)))
            for column in C.T
        ]

    def tidy(self, f: sp.Expr) -> sp.Expr:
        return f


def _plain(f: sp.Expr) -> sp.Expr:
    """f with floats made exact, and with symbols that are nothing but their names."""
    return exact(f.xreplace({x: sp.Symbol(x.name) for x in f.free_symbols}))


def _shaped(entries: list[Any], shape: tuple[int, ...], random: bool, is_exact: bool = False) -> Any:
    symbolic = random or is_exact or any(isinstance(x, sp.Basic) for x in entries)
    if not shape:
        return entries[0] if symbolic else float(entries[0])
    if symbolic:
        return sp.ImmutableMatrix(shape[0], shape[1] if len(shape) > 1 else 1, entries)
    values = np.array(entries, dtype=float).reshape(shape)
    values.setflags(write=False)
    return values
