"""The L2 spaces in floats. Each gives the Gram matrix of some atoms; the rest is the same for all."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from hilbert.algebra.change import Sparse, dense, reduce
from hilbert.algebra.family import Combinations, Combined, Family
from hilbert.algebra.floats import FloatSolution
from hilbert.algebra.solution import Solution, product
from hilbert.algebra.space import Vectors, require_terms
from hilbert.ground.arrays import EPS, Array, frozen
from hilbert.ground.errors import BadInput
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
        columns = expansion.columns
        if isinstance(atoms, Pointwise) and atoms.scales is not None:
            columns = [{i: c * Fraction(atoms.scales[i]) for i, c in column.items()} for column in columns]
        return atoms, columns, expansion.rounded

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
        solution = self.solve([sp.S.One], fs)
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
        for column, reference in zip(expressed.T, references, strict=True):
            loss = float(np.abs(column.astype(float)) @ lengths / reference) if reference else 0.0
            digits = 15 if loss < 1e3 else 17 + math.ceil(math.log10(loss))
            result.append(
                sp.Add(*(_number(c, digits) * v for c, v in zip(column, vectors, strict=True) if c))
            )
        return result

    def combine(self, vectors: Vectors, C: Array) -> Vectors:
        if C.dtype == object or np.isin(C, (-1, 0, 1)).all():
            return super().combine(vectors, C if C.dtype == object else C.astype(int))
        # Like terms are collected in fractions, where sympy would distribute and round each product.
        parts = [v.as_coefficients_dict() for v in vectors]
        terms = list(dict.fromkeys(term for part in parts for term in part))
        entries = np.array([[sp.Rational(part.get(t, 0)) for part in parts] for t in terms], dtype=object)
        bits = max([53, *(sp.S(c)._prec for part in parts for c in part.values())])
        totals = product(entries, np.frompyfunc(sp.Rational, 1, 1)(C))
        return [
            sp.Add(*(sp.Float(c, precision=bits) * t for c, t in zip(column, terms, strict=True) if c))
            for column in totals.T
        ]

    def add(self, us: Vectors, vs: Vectors, multiple: Any = 1) -> Vectors:
        return [u + multiple * v for u, v in zip(us, vs, strict=True)]


def _number(c: Fraction, digits: int) -> sp.Expr:
    if abs(c) == 1:
        return sp.Integer(c)
    return sp.Float(float(c)) if digits == 15 else sp.Float(sp.Rational(c), digits)
