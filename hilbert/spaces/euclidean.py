"""ℝᵏ, in floats or exactly, with an optional metric."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp

from hilbert.algebra.change import rescaled
from hilbert.algebra.elimination import eliminate
from hilbert.algebra.family import Combinations, Family, Known
from hilbert.algebra.floats import FloatSolution
from hilbert.algebra.operators import Operator
from hilbert.algebra.solution import ExactSolution, Solution, matrix_of, objects, product, tidied
from hilbert.algebra.space import Form, Vectors, numbered, require_terms
from hilbert.algebra.span import Span
from hilbert.algebra.subspace import Subspace
from hilbert.ground import distributed
from hilbert.ground.arrays import Array, require_room
from hilbert.ground.blocks import Block, Sums
from hilbert.ground.column import Column, common_index
from hilbert.ground.errors import BadInput
from hilbert.ground.scalars import count
from hilbert.ground.wide import rounded
from hilbert.spaces.kernel import Pointwise, values
from hilbert.spaces.matrices import Matrix, present, read
from hilbert.spaces.metric import Metric
from hilbert.spaces.rows import RowSpace

_NOT_FORMED = "Apply the projector to vectors, or take its .diagonal(); neither forms the matrix."


class Euclidean(RowSpace):
    """ℝᵏ with ⟨u, v⟩ = uᵀWv, where `metric` is W or its diagonal. Fractions or sympy input make it exact.

    >>> Euclidean(3, metric=[1, 2, 1]).inner([1, 1, 1], [1, 2, 3])
    8.0
    """

    def __init__(self, k: int, metric: Any = None) -> None:
        self.k = k if type(k) is int and k > 0 else count(k, "The number of rows, k,", 1)
        self.metric = None if metric is None else Metric(metric, self.k)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Euclidean) and self.k == other.k and self.metric == other.metric

    def __hash__(self) -> int:
        return self.k

    def _name(self, typeset: bool) -> str:
        if typeset:
            return rf"\mathbb{{R}}^{{{self.k}}}" + (r"\text{ with a metric}" if self.metric else "")
        return f"Euclidean({self.k}{', with a metric' if self.metric else ''})"

    # Vectors

    def span(self, *vectors: Any) -> Span:
        """The span of these vectors; a 2-D array or a frame stands for its columns."""
        return Span(self, self.join([self._read(v, "x")[0] for v in vectors]))

    def _read(self, data: Any, stem: str) -> tuple[Matrix, int]:
        matrix, dimensions = read(data, stem)
        if matrix.n != self.k:
            raise BadInput(
                f"The vectors here have length {self.k}, and this has {matrix.n} rows. "
                "Match the lengths; several vectors go side by side, as columns."
            )
        if self.metric:
            common_index(self.metric.index, matrix.index_, "the weights and the vectors")
        return matrix, dimensions

    def vectors(self, items: Any) -> Matrix:
        if isinstance(items, Matrix):
            return items
        if isinstance(items, list | tuple) or not hasattr(items, "__len__"):
            return self.join([self._read(item, "x")[0] for item in items])
        return self._read(items, "x")[0]

    def unstack(self, v: Any) -> tuple[Matrix, Form]:
        if (
            isinstance(v, list | tuple)
            and v
            and all(
                not isinstance(item, sp.Indexed) and getattr(item, "shape", ())[:1] == (self.k,) for item in v
            )
        ):
            return self.vectors(v), "list"
        matrix, dimensions = self._read(v, "y")
        return matrix, "one" if dimensions == 1 else "matrix"

    def restack(self, vectors: Any, form: Form) -> Any:
        return list(vectors) if form == "list" else vectors.result(form == "one")

    def join(self, groups: Sequence[Any]) -> Matrix:
        return Matrix.joined(self.k, groups)

    def labels(self, vectors: Any, stem: str = "x") -> list[Any]:
        defaults = numbered("y" if stem == "v" else stem, len(vectors))
        return [name or default for name, default in zip(vectors.names, defaults, strict=True)]

    def matches(self, vectors: Any, term: Any) -> list[int]:
        if isinstance(term, str | sp.Symbol):
            return super().matches(vectors, str(term))
        wanted = np.ravel(term) if np.ndim(term) else term
        if np.size(wanted) not in (1, self.k) or (np.ndim(term) == 0 and term != 1):
            return []
        return [j for j in range(len(vectors)) if vectors.equals(j, wanted)]

    # Inner products

    def _is_exact(self, vectors: Matrix) -> bool:
        return vectors.is_exact or (self.metric is not None and self.metric.is_exact)

    def gram(self, us: Any, vs: Any = None) -> Any:
        left = self.vectors(us)
        both = left if vs is None else self.join([left, self.vectors(vs)])
        k, start = len(left), 0 if vs is None else len(left)
        if self._is_exact(both):
            entries = both.array(exactly=True)
            right = entries[start:] if self.metric is None else self.metric.times(entries[start:])
            return matrix_of(tidied(product(entries[:k], right.T)))
        family, scales = self._family(both)
        with np.errstate(over="ignore"):
            G = family.matrix if scales is None else family.matrix * scales * scales[:, None]
        if not np.isfinite(G).all():
            raise BadInput("These inner products are beyond the range of float64. Rescale the vectors.")
        return present(G[:k, start:].copy())

    def _family(self, vectors: Matrix) -> tuple[Family, Array | None]:
        metric = self.metric
        rows = Pointwise(
            vectors.rows(None if metric is None else metric.weights), borrowed=vectors.is_borrowed
        )
        rows.noise = vectors.noise(rows.lengths if rows.scales is None else rows.lengths * rows.scales)
        if metric is None or metric.weights is not None:
            return rows, rows.scales
        scaled = vectors.array() if rows.scales is None else vectors.array() / rows.scales[:, None]
        return Known(metric.wide_gram(scaled), rows.noise, rows=rows), rows.scales

    def solve(self, terms: Any, targets: Any) -> Solution:
        both, k = self.join([terms, targets]), len(terms)
        require_terms(len(both))
        if self._is_exact(both):
            G = self.gram(terms, both)
            solution = ExactSolution(self, terms, targets, G[:, :k], G[:, k:])
            solution.family = _ExactRows(both, self)
            return solution
        family, scales = self._family(both)
        return FloatSolution(terms, targets, family, None if scales is None else rescaled(scales, k))

    # Combinations

    def combine(self, vectors: Any, C: Array) -> Matrix:
        if vectors.is_exact or C.dtype == object:
            return Matrix.computed(tidied(product(C.T, vectors.array(exactly=True))))
        family, scales = self._family(vectors)
        return _combinations(vectors, family, C if scales is None else C * scales[:, None], scales)

    def add(self, us: Any, vs: Any, multiple: Any = 1) -> Matrix:
        both = self.join([us, vs])
        if both.is_exact or not sp.S(multiple).is_number:
            return Matrix.computed(tidied(us.array(exactly=True) + vs.array(exactly=True) * multiple))
        floors = np.zeros(len(both)) if both.floor is None else both.floor
        floor = floors[: len(us)] + abs(float(multiple)) * floors[len(us) :]
        if both.is_distributed:
            C = np.concatenate([np.eye(len(us)), float(multiple) * np.eye(len(us))])
            return Matrix(self.k, [distributed.combine(both.parts, C)], floor=floor)
        return Matrix.computed(us.array() + float(multiple) * vs.array(), floor)

    def realise(self, solution: Solution, C: Combinations) -> Vectors:
        if not isinstance(solution, FloatSolution):
            return super().realise(solution, C)
        change = solution.change
        scales = None if change is None else np.concatenate([np.diag(change.S), solution.scales])
        return _combinations(self.join([solution.terms, solution.targets]), solution.family, C, scales)

    def negligible(self, references: Any) -> Array:
        negligible: Array = super().negligible(references) + (
            0 if references.floor is None else references.floor
        )
        return negligible

    def alike(self, span: Span, others: Sequence[Subspace]) -> Span:
        terms = self.vectors(span.terms)
        if terms.is_exact or not any(self.vectors(leaf.terms).is_exact for U in others for leaf in U.spans()):
            return span
        return Span(self, Matrix.computed(terms.array(exactly=True)))

    # Rows

    @property
    def dimension(self) -> int:
        return self.k if self.metric is None else self.metric.rank

    @property
    def has_independent_rows(self) -> bool:
        return self.metric is None or self.metric.weights is not None

    def constant(self) -> Matrix:
        return Matrix.computed(np.broadcast_to(1.0, (1, self.k)))

    def clusters(self, labels: Any, vectors: Any) -> Array:
        vectors.require_local()
        if isinstance(labels, str):
            raise BadInput(
                "Arrays have no named columns. Pass the cluster labels themselves, one for each row."
            )
        column = Column(labels, "clusters", borrow=True)
        if column.n != self.k:
            raise BadInput(
                f"clusters has {column.n} rows and the data have {self.k}. Give one label for each row."
            )
        for index in (vectors.index_, self.metric and self.metric.index):
            common_index(index, column.index, "the data and clusters")
        return column.levels[0]

    def complement(self, U: Subspace) -> Span:
        require_room(self.k, self.k, _NOT_FORMED)
        normals = self._thin(U.spanning())[1]
        if normals.dtype == object:
            null = eliminate(matrix_of(product(normals.T, normals)), sp.zeros(self.k, 0)).null
            return Span(self, Matrix.computed(objects(null).T))
        span = Span(self, Matrix.computed(np.linalg.qr(normals.T, mode="complete")[0][:, len(normals) :].T))
        span.is_orthonormal = self.metric is None
        return span

    def as_matrix(self, vectors: Any) -> Any:
        return vectors.result(False)

    def _thin(self, span: Span) -> tuple[Array, Array]:
        """The projector's matrix as a product of thin factors, Q and QᵀW."""
        structure = span.structure
        Q = self.vectors(span.independent).array(structure.is_exact)
        right = Q if self.metric is None else self.metric.times(Q)
        return Q.T, right if structure.inverse_Z is None else product(structure.inverse_Z, right)

    def _entries(self, operator: Operator, multiply: Callable[[Array, Array], Array], identity: Array) -> Any:
        words = operator.expanded()
        everything = [U for _, word in words for U in word]
        spans = [[self.alike(U.spanning(), everything) for U in word] for _, word in words]
        exactly = any(span.structure.is_exact for word in spans for span in word) or self._is_exact(
            self.vectors([])
        )
        require_room(self.k, identity.size // self.k, _NOT_FORMED, exactly)
        total = np.zeros(identity.shape, dtype=object if exactly else float)
        for (c, _), word in zip(words, spans, strict=True):
            c = c if exactly else float(c)
            if not word:
                total[identity] += c
                continue
            left, right = self._thin(word[0])
            for following, last in map(self._thin, word[1:]):
                left, right = left @ (right @ following), last
            total += multiply(left * c, right)
        return present(tidied(total) if exactly else total)

    def matrix(self, operator: Operator) -> Any:
        require_room(self.k, self.k, _NOT_FORMED)
        return self._entries(operator, product, np.eye(self.k, dtype=bool))

    def diagonal(self, operator: Operator) -> Any:
        simple = self.has_independent_rows and all(len(word) == 1 for _, word in operator.words)
        if simple and not any(
            self.vectors(span.terms).is_exact for _, (U,) in operator.words for span in U.spans()
        ):
            return super().diagonal(operator)
        return self._entries(
            operator, lambda left, right: (left * right.T).sum(axis=1), np.ones(self.k, bool)
        )


def _combinations(vectors: Matrix, family: Family, C: Combinations, scales: Array | None) -> Matrix:
    floor = 4 * np.abs(rounded(C)).T @ (family.lengths * family.noise)[: C.shape[0]]
    if vectors.is_distributed:
        C = rounded(C) if scales is None else rounded(C) / scales[: C.shape[0], None]
        return Matrix(vectors.n, [distributed.combine(vectors.parts, C)], floor=floor)
    return Matrix.computed(values(family, C), floor)


class _ExactRows(Family):
    """The rows of an exact problem, as one block."""

    def __init__(self, vectors: Matrix, space: Euclidean) -> None:
        self.vectors, self.metric, self.n = vectors, space.metric, space.dimension

    def sum(self, f: Callable[..., Sums], *combinations: Combinations) -> Sums:
        block, values = Block(), self.vectors.array(exactly=True)
        block.at = slice(0, self.vectors.n)
        if self.metric is not None and self.metric.weights is not None:
            block.weights = self.metric.exact_entries
        return f(block, *(tidied(product(rounded(C).T, values[: C.shape[0]])) for C in combinations))
