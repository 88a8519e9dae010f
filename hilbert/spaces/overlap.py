"""For jointly normal variables, functions share no more than the linear forms do."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import sympy as sp

from hilbert.algebra.elimination import eliminate
from hilbert.ground.scalars import exact
from hilbert.ground.symbolic import is_zero
from hilbert.probability.exact import Expectation
from hilbert.probability.exact.normal import is_linear, is_linear_normal
from hilbert.probability.law import Law


class Overlap(NamedTuple):
    shared: list[sp.Expr]  # the linear forms that both lists determine
    always: bool  # whether no value of the parameters adds to them
    commute: bool  # whether the lists are independent given them


def normal_overlap(law: Law, first: Sequence[sp.Expr], second: Sequence[sp.Expr]) -> Overlap | None:
    """None unless the variables are plainly jointly normal."""
    fs, xs, k = [exact(f) for f in (*first, *second)], set(law.coordinates), len(first)
    steps = law.needed(sp.Tuple(*fs).free_symbols)
    if not (all(is_linear(f, xs) for f in fs) and all(is_linear_normal(step, xs) for step in steps)):
        return None
    E = Expectation(law, 0)
    centred = [f - mean for f, mean in zip(fs, E.of(fs), strict=True)]
    C = sp.Matrix(len(fs), len(fs), E.products(centred, centred))
    relations = eliminate(C, C[:, :0])
    N = relations.null[:k, :]
    explained = C[k:, :k] * N * eliminate(N.T * C[:k, :k] * N, N.T * C[:k, :k]).particular
    return Overlap(
        [f for f in N.T * sp.Matrix(fs[:k]) if f != 0],
        all(map(E.guarantees, relations.conditions)),
        all(map(is_zero, C[k:, :k] - explained)),
    )
