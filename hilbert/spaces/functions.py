"""All functions of some random variables: the subspace on which projecting is conditioning."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import Any

import sympy as sp

from hilbert.algebra.projection import Projection
from hilbert.algebra.space import Form, Vectors
from hilbert.algebra.subspace import Subspace
from hilbert.ground.errors import BadInput, NotEstimable
from hilbert.ground.lazy import cached_property
from hilbert.ground.printing import listing


class FunctionsOf(Subspace):
    """All Σ bⱼ·hⱼ(given), where the bⱼ are `times`, or the one constant."""

    space: Any

    def __init__(self, space: Any, given: Sequence[sp.Expr], times: Sequence[sp.Expr] | None) -> None:
        self.space, self.given = space, list(given)
        self.times = [sp.S.One] if times is None else list(times)
        self.is_plain = self.times == [sp.S.One]
        self.blocks = [len(self.times)]  # if it stands for a sum, how many of the factors each part gave

    def fit(self, targets: Vectors, form: Form = "list") -> Projection:
        if self.is_plain:
            return FunctionProjection(
                self, targets, form, functions=[self.space.conditional(targets, self.given)]
            )
        functions, unique = self.solve(targets)
        return FunctionProjection(self, targets, form, functions=functions, unique=unique)

    def solve(self, targets: Vectors) -> tuple[list[list[sp.Expr]], bool]:
        """The normal equations with conditional inner products: hⱼ for each target, and whether unique."""
        raise NotImplementedError

    def _name(self, typeset: bool) -> str:
        given, times = (listing(items, typeset=typeset) for items in (self.given, self.times))
        if typeset:
            return (
                rf"L_2\left({given}\right)"
                if self.is_plain
                else rf"\left({times}\right) L_2\left({given}\right)"
            )
        times = f"[{times}]" if len(self.times) > 1 else times
        return f"functions_of({given}{'' if self.is_plain else f', times={times}'})"


class FunctionProjection(Projection):
    """`functions[j][l]` multiplies bⱼ in the projection of target l."""

    subspace: FunctionsOf
    space: Any
    functions: list[list[sp.Expr]]
    unique = True

    @cached_property
    def images(self) -> Vectors:
        times = self.subspace.times
        sums = [sp.Add(*map(sp.Mul, times, column)) for column in zip(*self.functions, strict=True)]
        if self.unique:
            return sums
        return [self.space.tidy(sp.piecewise_fold(f) if f.count(sp.Piecewise) == 1 else f) for f in sums]

    @cached_property
    def shares(self) -> list[Vectors]:
        if len(self.subspace.blocks) == 1:
            return [self.images]
        rows = ([b * h for h in row] for b, row in zip(self.subspace.times, self.functions, strict=True))
        return [list(map(sp.Add, *islice(rows, size))) for size in self.subspace.blocks]

    @property
    def coef(self) -> Any:
        """The functions hⱼ, one for each of `times`."""
        if not self.unique:
            raise NotEstimable(
                f"The functions are not unique: {listing(self.subspace.times)} are linearly dependent "
                f"for some values of {listing(self.subspace.given)}. Use .fitted, or fewer `times`."
            )
        if self.subspace.space.is_exact:
            return sp.ImmutableMatrix(self.functions)
        return [row[0] if self.form == "one" else list(row) for row in self.functions]

    def __getitem__(self, term: Any) -> Any:
        if not (found := self.space.matches(self.subspace.times, term)):
            raise BadInput(f"{term} is not among the factors, {listing(self.subspace.times)}. Use .fitted.")
        self.coef  # noqa: B018 (refuses unless unique)
        return self.space.restack(self.functions[found[0]], self.form)
