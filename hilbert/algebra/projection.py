"""The result of `project`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import sympy as sp

from hilbert.algebra import display
from hilbert.algebra.solution import Solution
from hilbert.algebra.space import Form, Space, Vectors
from hilbert.ground.arrays import Array
from hilbert.ground.errors import BadInput, NotEstimable
from hilbert.ground.lazy import cached_property
from hilbert.ground.printing import listing, text
from hilbert.ground.scalars import exact
from hilbert.ground.table import Displayed, Line, Table

if TYPE_CHECKING:
    from hilbert.algebra.subspace import Subspace


@dataclass(frozen=True, repr=False)
class Solutions(Displayed):
    """Every solution of the normal equations is `particular + null @ t`; `particular` is the shortest."""

    particular: Any
    null: Any
    terms: list[Any]

    def _table(self) -> Table:
        return display.solutions(self)


class Projection(Displayed):
    """Π(v), the point of a subspace that is nearest to v. Immutable; costly members are computed on use.

    `targets`, `images` and `remainders` are v, Π(v) and v − Π(v) as sequences, for the algebra's use.
    """

    subspace: Subspace
    space: Space
    targets: Vectors
    form: Form

    def __init__(self, subspace: Subspace, targets: Vectors, form: Form, **known: Any) -> None:
        self.__dict__.update(known, subspace=subspace, space=subspace.space, targets=targets, form=form)

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError("A projection is immutable. Project again to get another.")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    @cached_property
    def images(self) -> Vectors:
        return self.space.subtract(self.targets, self.remainders)

    @cached_property
    def remainders(self) -> Vectors:
        return self.space.subtract(self.targets, self.images)

    @cached_property
    def shares(self) -> list[Vectors]:
        """Some way to write Π(v) as a sum with one vector from each part of the subspace."""
        return [self.images]

    @cached_property
    def assumed(self) -> tuple[Any, ...]:
        """The conditions of the projections that this one was made from."""
        return ()

    @cached_property
    def unconverged(self) -> Any:
        """The error left by an iteration."""
        return 0.0

    @property
    def absorbed(self) -> Subspace | None:
        """The part of the subspace that has no terms."""
        return self.subspace

    def known(self, *names: str) -> dict[str, Any]:
        """These members, and what qualifies them, for another projection that has the same."""
        members = {name: getattr(self, name) for name in names}
        return {
            "assumed": self.conditions,
            "unconverged": 0.0 if hasattr(self, "solution") else self.unconverged,
        } | members

    @cached_property
    def target(self) -> Any:
        """v."""
        return self.space.restack(self.targets, self.form)

    @cached_property
    def fitted(self) -> Any:
        """Π(v), in the form in which v was given."""
        return self.space.restack(self.images, self.form)

    @cached_property
    def residual(self) -> Any:
        """v − Π(v)."""
        return self.space.restack(self.remainders, self.form)

    @cached_property
    def components(self) -> list[Any]:
        """For a sum of subspaces, the part of Π(v) in each. What they share goes to the earliest."""
        return [self.space.restack(part, self.form) for part in self.subspace.apportion(self.shares)]

    @cached_property
    def residuals(self) -> Solution:
        """Normal equations whose residuals are this projection's."""
        return self.space.solve(self.space.vectors([]), self.remainders)

    @cached_property
    def distance(self) -> Any:
        """‖v − Π(v)‖."""
        return self._each(self.residuals, self.residuals.distance)

    @cached_property
    def error(self) -> Any:
        """The estimated computational error of Π(v), in norm."""
        return self.space.error(self.targets, self.form, self.unconverged)

    @cached_property
    def conditions(self) -> tuple[Any, ...]:
        """What symbolic parameters must satisfy for this answer to hold."""
        return self.space.conditions(self.assumed)

    @property
    def coef(self) -> Any:
        return self._no_terms()

    @property
    def rank(self) -> Any:
        return self.subspace.dim

    def _no_terms(self) -> Any:
        raise NotEstimable(f"{self.subspace!r} has no list of terms, hence no coefficients. Use .fitted.")

    if not TYPE_CHECKING:
        gram = cross = solutions = estimate = estimable = squared_distance = property(_no_terms)

    def __getitem__(self, term: Any) -> Any:
        return self.coef

    __iter__ = None  # or Python would iterate by fit[0], fit[1], …

    def is_perfect(self) -> bool:
        """Whether every target is in the subspace."""
        return self.space.vanish(self.remainders, self.targets)

    def _each(self, solution: Solution, values: Array) -> Any:
        """Values with a last axis for the targets, which is dropped if there was one."""
        return solution.present(values[..., 0][()] if self.form == "one" else values)

    @property
    def _may_never_end(self) -> bool:
        return not hasattr(self, "solution") or self.solution.is_exact

    def _title(self) -> str | Line:
        return Line("Projection of ", self.space.labels(self.targets, "v"), " on ", self.subspace)

    def _table(self) -> Table:
        return display.fitted(self)


class LinearProjection(Projection):
    """A projection with coefficients: the `solution` of the normal equations, for these `terms`."""

    terms: Vectors
    solution: Solution

    @cached_property
    def images(self) -> Vectors:
        return self.space.realise(self.solution, self.solution.fitted)

    @cached_property
    def remainders(self) -> Vectors:
        return self.space.realise(self.solution, self.solution.residual)

    @cached_property
    def shares(self) -> list[Vectors]:
        return self.subspace.split(self.solution.alpha)

    @property
    def residuals(self) -> Solution:
        return self.solution

    @property
    def absorbed(self) -> Subspace | None:
        return None if self.subspace.finite else self.subspace.absorbed

    @property
    def labels(self) -> list[Any]:
        return self.space.labels(self.terms)

    @property
    def gram(self) -> Any:
        """M, the inner products of the terms."""
        return self.solution.present(self.solution.gram)

    @property
    def cross(self) -> Any:
        """ν, the inner products of the terms with v."""
        return self._each(self.solution, self.solution.cross)

    @property
    def rank(self) -> int:
        return self.solution.rank

    @property
    def unique(self) -> bool:
        return self.solution.rank == len(self.terms)

    @cached_property
    def conditions(self) -> tuple[Any, ...]:
        return self.space.conditions((*self.solution.conditions, *self.assumed))

    @property
    def coef(self) -> Any:
        """α, if it is unique."""
        if not self.unique:
            raise NotEstimable(
                f"The coefficients are not unique: {self._dependent()} "
                f"(rank {self.rank} of {len(self.terms)}). "
                "Drop a term, or use fit.solutions, fit[term], fit.estimate(c) and fit.estimable(c)."
            )
        return self._each(self.solution, self.solution.alpha)

    @cached_property
    def solutions(self) -> Solutions:
        """All the solutions."""
        solution = self.solution
        return Solutions(
            self._each(solution, solution.shortest), solution.present(solution.null), self.labels
        )

    @cached_property
    def error(self) -> Any:
        """The estimated computational error of each coefficient; NaN for one that is not estimable."""
        error = self.solution.error
        if not self.solution.is_exact:
            error = error + self.unconverged
            error = np.where(self.solution.determined[:, None], error, np.nan)
        return self._each(self.solution, error)

    def __getitem__(self, term: Any) -> Any:
        """The coefficient of a term, given as itself or by its label."""
        j = self.position(term)
        if not self.solution.determined[j]:
            self._refuse(f"The coefficient of {text(self.labels[j])}")
        return self._each(self.solution, self.solution.alpha[j])

    def estimable(self, c: Any) -> bool:
        """Whether all solutions agree on cᵀα."""
        return bool(self.solution.estimable(self.functionals(c)[0]).all())

    def estimate(self, c: Any) -> Any:
        """cᵀα, for a vector c, a mapping {term: weight}, a sum of terms, or a matrix with a c in each row."""
        C, single = self.functionals(c, required=True)
        values = self.solution.estimate(C)
        return self._each(self.solution, values[0] if single else values)

    def squared_distance(self, b: Any) -> Any:
        """‖v − Σ bⱼvⱼ‖², for numbers or symbols b."""
        solution, (k, p) = self.solution, self.solution.alpha.shape
        B = np.array(b, dtype=object)
        if B.shape not in ((k, p), (k,) if p == 1 else ()):
            raise BadInput(f"b has shape {B.shape}. Give one coefficient for each of the {k} terms.")
        B = B.reshape(k, p)
        if not solution.is_exact and not any(getattr(x, "free_symbols", ()) for x in B.flat):
            C = np.concatenate([-solution.numbers(B), np.eye(p)])
            errors = self.space.combine(self.space.join([solution.terms, solution.targets]), C)
            return self._each(solution, self.space.solve(self.space.vectors([]), errors).distance ** 2)
        # Pythagoras: the residual is orthogonal to Σ(bⱼ − αⱼ)vⱼ.
        d = np.frompyfunc(exact, 1, 1)(B) - solution.alpha
        squares = [sp.expand(x) for x in solution.distance**2 + (d * (solution.gram @ d)).sum(axis=0)]
        return squares[0] if self.form == "one" else sp.ImmutableMatrix(squares)

    def is_perfect(self) -> bool:
        return self.space.holds(self.solution)

    def position(self, term: Any) -> int:
        if not (found := self.space.matches(self.terms, term)):
            shown = (
                "That vector" if np.ndim(term) else text(term) if isinstance(term, sp.Expr) else repr(term)
            )
            raise BadInput(
                f"{shown} is not among the terms, which are {listing(self.labels, 12)}. "
                "Coefficients go by term or label; for positions, use fit.coef."
            )
        if len(found) > 1 and isinstance(term, str) and self.solution.determined[found].any():
            raise BadInput(f"Several terms are labelled {term!r}. Rename them, or use fit.coef.")
        return found[0]

    def functionals(self, c: Any, required: bool = False) -> tuple[Array, bool]:
        """c as a matrix with a functional in each row, and whether it was a single one."""
        solution, k = self.solution, len(self.terms)
        if isinstance(c, str) or (isinstance(c, sp.Expr) and not c.is_Matrix):
            c = (
                {c: 1}
                if isinstance(c, str) or self.space.matches(self.terms, c)
                else c.as_coefficients_dict()
            )
        if isinstance(c, Mapping) or (
            hasattr(c, "items") and np.ndim(c) == 1 and c.index.dtype.kind not in "iu"
        ):
            weights = solution.numbers([weight for _, weight in c.items()])
            c = weights @ solution.identity[[self.position(term) for term, _ in c.items()]]
        elif isinstance(c, list | tuple) and c and all(isinstance(row, Mapping | str) for row in c):
            c = np.concatenate([self.functionals(row)[0] for row in c])
        C = solution.numbers(c)
        single = C.ndim == 1 or (isinstance(c, sp.MatrixBase) and C.shape == (k, 1))
        C = C.reshape(1, -1) if single else C
        if C.ndim != 2 or C.shape[1] != k:
            raise BadInput(f"c has shape {np.shape(c)}. Give one weight for each of the {k} terms.")
        if required and not solution.estimable(C).all():
            self._refuse("That combination of coefficients")
        return C, single

    def _dependent(self) -> str:
        names = [label for label, ok in zip(self.labels, self.solution.determined, strict=True) if not ok]
        return f"{listing(names, 12)} {'are linearly dependent' if len(names) > 1 else 'adds nothing'}"

    def _refuse(self, what: str) -> NoReturn:
        raise NotEstimable(
            f"{what} is not estimable, because {self._dependent()}. "
            "Drop a term, or ask for a combination on which all of fit.solutions agree."
        )

    def _table(self) -> Table:
        return display.coefficients(self)
