"""L2(Pₙ): random variables on the rows of some data."""

from __future__ import annotations

import copy
import uuid
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import sympy as sp

from hilbert.algebra.family import Family
from hilbert.algebra.floats import FloatSolution
from hilbert.algebra.solution import Solution
from hilbert.algebra.space import Form, Vectors, require_terms
from hilbert.algebra.subspace import Subspace
from hilbert.ground.arrays import Array, frozen
from hilbert.ground.blocks import single
from hilbert.ground.column import factorize, library
from hilbert.ground.errors import BadInput
from hilbert.ground.printing import listing
from hilbert.probability.expansion import Expansion
from hilbert.probability.levels import Groups, Level, merged, row_variable
from hilbert.probability.points import DataPoints
from hilbert.probability.values import AtomBlock, numeric_columns
from hilbert.probability.variables import indicator, is_several
from hilbert.spaces.centring import Apart, has_more_points, inseparable
from hilbert.spaces.effects import group_means
from hilbert.spaces.factors import GroupFunctions
from hilbert.spaces.numeric import NumericL2
from hilbert.spaces.rows import RowSpace, score_sums
from hilbert.spaces.samples import DistributedSample, Sample, atom_family


class Empirical(NumericL2, RowSpace):
    """The space with ⟨u, v⟩ = Pₙ[uv], the mean over the rows of a frame, a table or a dict of columns.

    `weights` is a column's name or an array; a row of weight zero is deleted. Rows with a gap in the
    columns `drop_missing` are deleted too. Any other gap in a column in use is an error.

    >>> H = Empirical({"x": [0, 1, 2], "y": [1, 3, 8]})
    >>> H.expect("y")
    4.0
    """

    def __init__(self, data: Any, weights: Any = None, drop_missing: Any = ()) -> None:
        kind = DistributedSample if library(data) == "dask" and hasattr(data, "divisions") else Sample
        self._use(kind(data, weights, drop_missing))
        self._origin: tuple[Any, ...] = (uuid.uuid4(),)  # these data, and the weights added since

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Empirical) and self._origin == other._origin

    def __hash__(self) -> int:
        return hash(self._origin)

    def _use(self, sample: Sample | DistributedSample) -> None:
        if isinstance(sample, Sample) and sample.columns.n == 0:
            raise BadInput(
                "The data have no row with a positive weight and no gap. Check weights and drop_missing."
            )
        self.sample = sample
        self._groups: dict[tuple[sp.Expr, ...], Groups] = {}

    @property
    def n(self) -> int:
        """The number of rows that count."""
        return self.sample.columns.n if isinstance(self.sample, Sample) else self.atoms([sp.S.One])[1].n

    def values(self, f: Any) -> Array:
        """f at each row; for a list, with one column for each."""
        values = self.lines(self.vectors(f))
        return frozen(values.T if is_several(f) else values[0])

    def indicators(self, column: Any) -> list[sp.Expr]:
        """One 0/1 variable for each level of a column of any type, in the order of the levels."""
        x = self.variable(column)
        levels = self.groups([x]).levels[0][1]
        require_terms(len(levels))
        if x.is_Symbol and (self.sample.local.columns[x.name].kind or max(map(abs, levels)) > 2**53):
            return [Level.indicator(x, level) for level in levels]
        numbers = (sp.Integer(level) if level == int(level) else sp.Float(level) for level in levels)
        return [indicator(sp.Eq(x, number, evaluate=False)) for number in numbers]

    def weighted(self, w: Any) -> Self:
        other = copy.copy(self)
        other._use(self.sample.weighted(w if is_several(w) else self.variable(w)))
        other._origin += (uuid.uuid4() if is_several(w) else self.variable(w),)
        return other

    def _name(self, typeset: bool) -> str:
        if not isinstance(self.sample, Sample):
            return r"L_2(P_n)\text{, on Dask}" if typeset else "Empirical(a Dask frame)"
        weighted = "" if self.sample.weights is None else ", weighted"
        return (
            rf"L_2(P_n),\ n = {self.n}\text{{{weighted}}}"
            if typeset
            else f"Empirical({self.n} rows{weighted})"
        )

    def notes(self) -> list[str]:
        if isinstance(self.sample, DistributedSample):
            names = self.sample.drop_missing
            return [f"Rows with a gap in {listing(names)} were dropped."] if names else []
        dropped, columns = self.sample.dropped, self.sample.columns
        counts = {"with a missing value": dropped, "with weight zero": columns.length - columns.n - dropped}
        return [f"{count} row{'s' * (count > 1)} {why} dropped." for why, count in counts.items() if count]

    def atoms(self, fs: Sequence[sp.Expr]) -> tuple[Expansion, Family]:
        return self.sample.atoms(fs)

    def solve(self, terms: Vectors, targets: Vectors) -> FloatSolution:
        solution = super().solve(terms, targets)
        if solution.rank < solution.k:
            for x in set().union(*(f.free_symbols for f in terms)):
                self._confirm_rank(solution, x)
        return solution

    def _confirm_rank(self, solution: FloatSolution, x: sp.Symbol) -> None:
        """Refuse a rank that only the rounding of polynomials in x has lowered."""
        terms, solve = list(solution.terms), super().solve
        own = [f for f in terms if f.free_symbols <= {x} and f.is_polynomial(x)]
        if len(own) < 3 or (degree := max(sp.degree(f, x) for f in own)) < 3:
            return
        if not isinstance(self.sample, Sample) or has_more_points(self.sample, x, degree):
            # At more points than their degree, polynomials that differ are independent.
            alone = solve(own, [])
            if alone.rank < alone.k:
                raise inseparable(x, degree)
        # Indicators may imply the constant, which then adds nothing but lets the powers be centred.
        others = [f for f in terms if f not in own]
        implied = sp.S.One not in terms and super().holds(solve(others, [sp.S.One]))
        if implied and solve([sp.S.One, *terms], []).rank > solution.rank:
            raise inseparable(x, degree)

    def holds(self, solution: Solution) -> bool:
        """The fourth power of a year is within any tolerance of a cubic, but raises the rank."""
        if not (held := super().holds(solution)) or not isinstance(self.sample, Sample):
            return held
        exact = [f for f in solution.targets if not f.has(sp.Float) and not self.apart([f]).is_whole]
        return not exact or self.solve([*solution.terms, *exact], []).rank == solution.rank

    def apart(self, fs: Sequence[sp.Expr]) -> Apart:
        return Apart(self.sample.local, fs)

    def restack(self, vectors: Vectors, form: Form) -> Any:
        return super().restack([merged(f) for f in vectors], form)

    def lines(self, fs: Sequence[sp.Expr]) -> Array:
        """The values of each variable, in one line each."""
        return np.array([self.sample.local.values(f) for f in fs]).reshape(len(fs), self.n)

    def groups(self, given: Sequence[sp.Expr]) -> Groups:
        if (keys := tuple(given)) not in self._groups:
            sample = self.sample.local
            levels = [
                sample.columns[x.name].levels if x.is_Symbol else factorize(sample.values(x)) for x in keys
            ]
            self._groups[keys] = Groups.of(sample.columns, keys, levels)
        return self._groups[keys]

    def functions(self, given: Sequence[sp.Expr], times: Sequence[sp.Expr] | None) -> Subspace:
        return GroupFunctions(self, given, times)

    def conditional(self, fs: Sequence[sp.Expr], given: Sequence[sp.Expr]) -> list[sp.Expr]:
        groups, apart = self.groups(given), self.apart(fs)
        means = [group_means(groups, self.sample.local.weights, line) for line in self.lines(apart.pieces)]
        return apart.together([groups.variable(m, "E", f) for f, m in zip(apart.pieces, means, strict=True)])

    def conditional_covariances(
        self, pairs: Sequence[tuple[sp.Expr, sp.Expr]], given: Sequence[sp.Expr]
    ) -> list[sp.Expr]:
        groups, weights = self.groups(given), self.sample.local.weights
        fs = list(dict.fromkeys(f for pair in pairs for f in pair))
        left = dict(zip(fs, self.lines(self.subtract(fs, self.conditional(fs, given))), strict=True))
        means = [group_means(groups, weights, left[f] * left[g]) for f, g in pairs]
        return [
            groups.variable(mean, "Var", f) if f == g else groups.variable(mean, "Cov", f, g)
            for mean, (f, g) in zip(means, pairs, strict=True)
        ]

    def score_gram(self, solution: Solution) -> Array:
        return score_sums(solution)

    @property
    def relative_weight(self) -> sp.Expr:
        sample = self.sample
        if isinstance(sample, DistributedSample):
            family = self.atoms([sp.S.One])[1]
            return sp.Mul(*sample.tilts) * float(family.n / family.mass) if sample.tilts else sp.S.One
        return (
            sp.S.One
            if sample.weights is None
            else self._each_row(sample.weights / sample.weights.mean(), "w")
        )

    def _each_row(self, values: Array, label: str) -> sp.Expr:
        return row_variable(self.sample.local.columns, values, label)

    def replicate(self, fs: Sequence[sp.Expr], shape: tuple[int, int], rng: Any) -> tuple[Expansion, Family]:
        sample, rows = self.sample.local, rng.integers(self.n, size=shape)
        expansion, noise = sample.expand(fs)
        points = DataPoints(
            sample.columns, numeric_columns(sample.columns, expansion.generators), rows, shape
        )
        block = AtomBlock(
            expansion, points, None if sample.weights is None else sample.weights[rows], slice(None)
        )
        return expansion, atom_family(expansion, single(block), noise)

    def constant(self) -> Vectors:
        return [sp.S.One]

    def clusters(self, labels: Any, vectors: Vectors) -> Array:
        columns = self.sample.local.columns
        if (
            isinstance(labels, list | tuple)
            and len(labels) != columns.length
            and set(map(str, labels)) <= {*columns.names}
        ):
            if len(labels) != 1:
                raise BadInput(
                    "Clustering is one-way. Name one column; for cells, first combine the columns."
                )
            (labels,) = labels
        if isinstance(labels, str | sp.Expr):
            return self.groups([self.variable(labels)]).codes
        return columns.aligned(labels, "clusters").levels[0]

    @property
    def dimension(self) -> int:
        return self.n

    def whole(self) -> Subspace:
        require_terms(self.n)
        return self.span([self._each_row(1.0 * (np.arange(self.n) == i), f"row{i}") for i in range(self.n)])

    def probes(self, subspaces: Sequence[Subspace]) -> tuple[Vectors, bool]:
        """An operator that is not zero moves almost every vector, so random ones settle the question."""
        rng = np.random.default_rng(0)
        return [
            self._each_row(rng.standard_normal(self.n) / np.sqrt(self.n), "probe") for _ in range(2)
        ], True
