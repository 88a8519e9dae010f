"""L2(P) in closed form."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import sympy as sp

from hilbert.algebra.elimination import require_exact_terms
from hilbert.algebra.solution import ExactSolution, Solution, matrix_of, objects
from hilbert.algebra.space import Vectors
from hilbert.ground import terms as T
from hilbert.ground.arrays import Array
from hilbert.ground.errors import BadInput, NoClosedForm
from hilbert.ground.scalars import exact
from hilbert.ground.symbolic import nonzero
from hilbert.probability.exact import Expectation
from hilbert.probability.law import Law
from hilbert.spaces.population import Population


class _Solution(ExactSolution):
    def present(self, values: Any) -> Any:
        """With the cases of each entry, if it has any, gathered into one Piecewise."""
        is_alpha = isinstance(values, np.ndarray) and np.may_share_memory(values, self.alpha)
        shown = matrix_of(values) if is_alpha else super().present(values)  # elimination has tidied α
        if not shown.has(sp.Piecewise):
            return shown
        return shown.applyfunc(self.space.tidy) if shown.is_Matrix else self.space.tidy(shown)


class Exact(Population):
    """The space with ⟨u, v⟩ = E[uv] under the law P, as a formula in any symbolic parameters.

    An integral that no rule covers goes to sympy for at most `time_limit` seconds.

    >>> from hilbert.distributions import Normal
    >>> X, mu = sp.symbols("X mu")
    >>> Exact(Law({X: Normal(mu, 1)})).expect(X**2)
    mu**2 + 1
    """

    is_exact = True
    expectation: Expectation

    def __init__(self, P: Law, time_limit: float = 10.0) -> None:
        super().__init__(P)
        if isinstance(time_limit, bool) or not isinstance(time_limit, numbers.Real) or not time_limit >= 0:
            raise BadInput(f"time_limit must be a number of seconds, at least 0, not {time_limit!r}.")
        self.expectation = Expectation(P, time_limit)

    def variable(self, f: Any) -> sp.Expr:
        return exact(super().variable(f))

    def _normalised(self, sums: Sequence[sp.Expr], inputs: Sequence[sp.Expr]) -> list[sp.Expr]:
        if self.weight != 1:
            (mass,) = self.expectation.of([self.weight])
            sums = [self.expectation.tidy(total / mass) for total in sums]
        return self.callers(sums, inputs)

    def gram(self, us: Any, vs: Any = None) -> Any:
        left = self.vectors(us)
        right = left if vs is None else self.vectors(vs)
        own = self.own(left, 2)
        G, _ = self._gram(own, own if vs is None else self.own(right, 2), left + right)
        return matrix_of(G)

    def _gram(self, us: Vectors, vs: Vectors, inputs: Vectors, tidy: bool = True) -> tuple[Array, Any]:
        """The Gram matrix in the symbols of the inputs, and what it assumes of the parameters."""
        sums = self.expectation.products(us, vs if self.weight == 1 else [self.weight * f for f in vs], tidy)
        assumed = self.assumed()
        return np.array(self._normalised(sums, inputs), dtype=object).reshape(len(us), len(vs)), assumed

    def assumed(self) -> tuple[Any, ...]:
        return self.expectation.conditions

    def solve(self, terms: Vectors, targets: Vectors) -> Solution:
        left, k = self.vectors(terms), len(terms)
        require_exact_terms(k)
        own = self.own(inputs := left + self.vectors(targets), 2)
        G, assumed = self._gram(own[:k], own, inputs, tidy=False)
        solution = _Solution(self, terms, targets, matrix_of(G[:, :k]), matrix_of(G[:, k:]))
        below = {g for x in G.flat if not x.is_Number for m in T.terms(x) for g, e in m if e < 0}
        defined = [nonzero(g) for g in sp.ordered(below) if g.free_symbols and (g.is_Symbol or g.is_Add)]
        assumed = [*assumed, *self.square_integrable(targets), *defined]
        solution.conditions = self.conditions([*assumed, *solution.conditions])
        return solution

    def square_integrable(self, fs: Vectors) -> list[sp.Basic]:
        found, law = list[sp.Basic](), self.law
        for f in self.own(fs):
            if law.free(f) and law.is_parametric(f.free_symbols) and not law.bounds(f).rate < 0.5:
                with suppress(NoClosedForm):
                    (formulas := Expectation(law, 0)).of([self.weight * f**2])
                    found += formulas.conditions
        return found

    def means(self, fs: Sequence[sp.Expr]) -> Sequence[Any]:
        return self._normalised(self.expectation.of([self.weight * f for f in self.own(fs, 1)]), fs)

    def covariances(self, fs: Sequence[sp.Expr]) -> Array:
        return self.solve([sp.S.One], fs).residual_gram

    def given(self, fs: Sequence[sp.Expr], given: Sequence[sp.Expr]) -> list[sp.Expr]:
        return self.expectation.given(fs, given)

    def score_gram(self, solution: Solution) -> Array:
        basis, residuals = self.realise(solution, solution.Z), self.realise(solution, solution.residual)
        self.require_scores(basis, residuals)
        w = self.relative_weight
        return objects(self.base.gram([w * z * u for u in residuals for z in basis]))

    def vanish(self, vectors: Vectors, references: Vectors) -> bool:
        return all(self.expectation.is_zero(self.weight * f) for f in self.own(vectors))

    def tidy(self, f: sp.Expr) -> sp.Expr:
        return self.callers([self.expectation.tidy(self.law.variable(f))], [f])[0]

    def root(self, square: sp.Expr) -> sp.Expr:
        return self.tidy(sp.sqrt(square))

    def conditions(self, found: Sequence[Any]) -> tuple[Any, ...]:
        return super().conditions([c for c in found if not self.expectation.guarantees(c, found)])
