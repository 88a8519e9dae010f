"""The L2 spaces in floats. Each gives the Gram matrix of some atoms; the rest is the same for all."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp
from mpmath.libmp import prec_to_dps

from hilbert.algebra.change import Sparse, dense, reduce
from hilbert.algebra.family import Combinations, Combined, Family
from hilbert.algebra.floats import FloatSolution
from hilbert.algebra.solution import Solution
from hilbert.algebra.space import Vectors, require_terms
from hilbert.ground.arrays import EPS, Array, frozen
from hilbert.ground.errors import BadInput
from hilbert.ground.scalars import fraction
from hilbert.ground.wide import Wide, rounded
from hilbert.probability.expansion import Expansion
from hilbert.spaces.kernel import Pointwise
from hilbert.spaces.l2 import L2


class NumericL2(L2):
    def atoms(self, fs: Sequence[sp.Expr]) -> tuple[Expansion, Family]:
        """The random variables in atoms, and the family of those atoms."""
        raise NotImplementedError

    def _in_atoms(self, fs: Sequence[sp.Expr]) -> tuple[Family, list[Sparse], list[bool]]:
        require_terms(len(fs))
        expansion, atoms = self.atoms(fs)
        return atoms, scaled_columns(expansion, atoms), expansion.rounded

    def solve(self, terms: Vectors, targets: Vectors) -> FloatSolution:
        k = len(terms)
        atoms, columns, rough = self._in_atoms([*terms, *targets])
        return FloatSolution(terms, targets, *reduce(atoms, columns[:k], columns[k:], rough))

    def family(self, fs: Sequence[sp.Expr]) -> Family:
        """The random variables, with inner products that are accurate even if their atoms cancel."""
        atoms, columns, _ = self._in_atoms(fs)
        with np.errstate(over="ignore", invalid="ignore"):
            family = Combined(atoms, dense(columns, atoms.lengths.shape[-1]))
            cancels = (family.matrix.diagonal() < family.lengths**2 / 64).any()
            accurate = family.precise() if cancels else family
        if not np.isfinite(accurate.matrix).all():
            raise BadInput("These inner products are beyond the range of float64. Rescale the variables.")
        return accurate

    def gram(self, us: Any, vs: Any = None) -> Any:
        left, right = self.vectors(us), [] if vs is None else self.vectors(vs)
        G = self.family(left + right).matrix
        return frozen((G + G.T) / 2 if vs is None else G[: len(left), len(left) :].copy())

    def means(self, fs: Sequence[sp.Expr]) -> Sequence[Any]:
        return list(self.solve([sp.S.One], fs).alpha[0])

    def covariances(self, fs: Sequence[sp.Expr]) -> Array:
        atoms, (one, *columns), rough = self._in_atoms([sp.S.One, *fs])
        # The centres are left out exactly, so that they cannot pass the variation off as rounding.
        centred = [{i: c for i, c in column.items() if i not in one} for column in columns]
        solution = FloatSolution([sp.S.One], fs, *reduce(atoms, [one], centred, rough))
        C: Array = solution.residual_gram
        return np.asarray((C + C.T) / 2 * solution.scales * solution.scales[:, None])

    def realise(self, solution: Solution, C: Combinations) -> Vectors:
        """As expressions, with as many digits as the cancellation among the terms uses up."""
        assert isinstance(solution, FloatSolution) and solution.change is not None
        family, m = solution.family, C.shape[0]
        sizes = np.abs(rounded(C)) * family.lengths[:m, None]
        # A combination is to be accurate next to its own length, or to that of the target in it.
        lengths = np.sqrt(np.abs((rounded(C) * (family.matrix[:m, :m] @ rounded(C))).sum(axis=0)))
        references = np.maximum(
            np.maximum(lengths, 1e-8 * sizes.sum(axis=0)), sizes[solution.k :].sum(axis=0)
        )
        kept = Wide.of(C).map(lambda word: word * (sizes > 4 * EPS * references))
        vectors, expressed = [*solution.terms, *solution.targets], solution.express(kept)
        lengths = np.concatenate([solution.term_lengths, solution.scales * family.lengths[solution.k :]])
        result = []
        for column, total, reference in zip(
            expressed.T, _collected(vectors, expressed), references, strict=True
        ):
            size = max(np.abs(column.astype(float)) @ lengths, abs(float(total.get(sp.S.One, 0))))
            loss = size / reference if reference else 0.0
            result.append(_written(total, 15 if loss < 1e3 else 17 + math.ceil(math.log10(loss))))
        return result

    def combine(self, vectors: Vectors, C: Array) -> Vectors:
        if C.dtype == object or np.isin(C, (-1, 0, 1)).all():
            return super().combine(vectors, C if C.dtype == object else C.astype(int))
        digits = max([15, *(prec_to_dps(x._prec) for v in vectors for x in v.atoms(sp.Float))])
        return [_written(total, digits) for total in _collected(vectors, Wide(C).fractions())]

    def add(self, us: Vectors, vs: Vectors, multiple: Any = 1) -> Vectors:
        return [u + multiple * v for u, v in zip(us, vs, strict=True)]


def scaled_columns(expansion: Expansion, atoms: Family) -> list[Sparse]:
    """The variables in the atoms as the family holds them, which may be divided by its scales."""
    if not isinstance(atoms, Pointwise) or atoms.scales is None:
        return expansion.columns
    return [{i: c * Fraction(atoms.scales[i]) for i, c in column.items()} for column in expansion.columns]


def _collected(vectors: Vectors, C: Array) -> list[dict[sp.Expr, Fraction]]:
    """Like terms of each combination, added in fractions. sympy would round each product."""
    totals: list[dict[sp.Expr, Fraction]] = [defaultdict(Fraction) for _ in C.T]
    for v, row in zip(vectors, C, strict=True):
        for term, a in v.as_coefficients_dict().items() if row.any() else ():
            for total, c in zip(totals, row if a == 1 else row * fraction(a), strict=True):
                total[term] += c
    return totals


def _written(total: dict[sp.Expr, Fraction], digits: int) -> sp.Expr:
    return sp.Add(*(_number(c, digits) * term for term, c in total.items() if c))


def _number(c: Fraction, digits: int) -> sp.Expr:
    if abs(c) == 1:
        return sp.Integer(c)
    return sp.Float(float(c)) if digits == 15 else sp.Float(sp.Rational(c), digits)
