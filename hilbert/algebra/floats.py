"""The solutions in floats, carried from the solver's working vectors back to the caller's terms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from hilbert.algebra import passes
from hilbert.algebra.change import Change, dense
from hilbert.algebra.family import Combinations, Family
from hilbert.algebra.solution import Solution
from hilbert.ground.arrays import EPS, Array, frozen, norms, power_of_two
from hilbert.ground.blocks import one_blas_thread
from hilbert.ground.errors import BadInput, NotConverged
from hilbert.ground.lazy import cached_property
from hilbert.ground.wide import Wide, rounded


class FloatSolution(Solution):
    is_exact = False

    def __init__(
        self, terms: Sequence[Any], targets: Sequence[Any], family: Family, change: Change | None = None
    ) -> None:
        self.terms, self.targets, self.change = terms, targets, change
        self.k = k = len(change.working) if change else len(terms)
        if 24 < k <= 512:  # BLAS would use threads, for little gain and bits that depend on how many
            with one_blas_thread():
                self._solved = passes.solve(family, k, self._to_terms(family))
        else:
            self._solved = passes.solve(family, k, self._to_terms(family))
        self.family, self.beta = self._solved.family, self._solved.beta
        self.rank = k if self._solved.Z is None else self._solved.Z.shape[-1]

    @property
    def ranks(self) -> Array:
        """In a batch, the rank of each member."""
        Z = self._solved.Z
        return (
            np.full(self.family.lengths.shape[:-1], self.k)
            if Z is None
            else rounded(Z).any(axis=-2).sum(axis=-1)
        )

    def _to_terms(self, family: Family) -> Array | None:
        """The map from scaled working coefficients to the terms' scaled coefficients."""
        if self.change is None:
            return None
        J: Array = self._lengths(family)[..., None] * self.change.E / passes.unit(family)[..., None, : self.k]
        return J

    def _lengths(self, family: Family) -> Array:
        lengths = passes.unit(family)[..., : self.k]
        if self.change is None:
            return lengths
        lengths = lengths @ np.abs(self.change.S)
        return np.where(lengths > 0, lengths, 1.0)

    @cached_property
    def term_lengths(self) -> Array:
        return self._lengths(self.family)

    @cached_property
    def scales(self) -> Array:
        """Each target is this multiple of its working vector."""
        return np.array(self.change.scales, dtype=float) if self.change else np.ones(len(self.targets))

    @cached_property
    def E(self) -> Array:
        return self.change.E if self.change else np.eye(self.k)

    def express(self, C: Combinations) -> Array:
        """Combinations of the family as combinations of the terms and targets, in fractions."""
        if self.change:
            return self.change.express(Wide.of(C))
        missing = np.zeros((self.k + len(self.targets) - C.shape[0], C.shape[1]), dtype=object)
        return np.concatenate([Wide.of(C).fractions(), missing])

    @cached_property
    def _fractions(self) -> Array:
        return self.express(Wide.of(self.beta).map(lambda b: b * self.scales))[: len(self.terms)]

    @cached_property
    def alpha(self) -> Array:
        if self.change is None:
            return rounded(self.beta)
        if len(self.beta.shape) > 2:
            return np.asarray(self.E @ rounded(self.beta) * self.scales)
        return self.numbers(self._fractions)

    @cached_property
    def Z(self) -> Combinations:
        Z = self._solved.Z
        return self._as_needed(passes.cholesky_basis(self.family, self.k) if Z is None else Z)

    def _as_needed(self, C: Combinations, size: Any = 1.0) -> Combinations:
        """C in plain floats, unless its combinations cancel so much that floats would lose digits."""
        parts = np.abs(rounded(C)) * self.family.lengths[..., : C.shape[-2], None]
        return C if (parts > 1e3 * size).any() else rounded(C)

    @cached_property
    def gram_Z(self) -> Array:
        return np.eye(self.rank)

    @cached_property
    def _target_lengths(self) -> Array:
        return passes.unit(self.family)[..., None, self.k :]

    @cached_property
    def _sharp(self) -> tuple[Combinations, Array]:
        """β, as accurate as the residuals need, and their Gram matrix."""
        family, beta = self.family, self.beta
        if 0 < self.rank == family.n and len(beta.shape) == 2:  # the span is the whole space
            return beta, np.zeros((beta.shape[1],) * 2)
        if self._nearly_perfect and not family.is_precise:
            family = family.precise()
            beta = passes.reorthogonalised(family, self.k, None).beta
        return beta, family.gram(passes.residual(beta))

    @cached_property
    def _distance(self) -> Array:
        return _diagonal_root(self._sharp[1])

    @cached_property
    def residual_gram(self) -> Array:
        kept = ~self.perfect
        gram: Array = self._sharp[1] * kept[..., None] * kept[..., None, :]
        return gram

    @cached_property
    def _nearly_perfect(self) -> bool:
        """Whether the residual is too short to be seen in the first Gram matrix."""
        G, k = self.family.matrix, self.k
        square = np.diagonal(G, 0, -2, -1)[..., k:] - (G[..., :k, k:] * rounded(self.beta)).sum(axis=-2)
        return bool((square <= 1e-10 * self._size**2).any())

    @cached_property
    def _size(self) -> Array:
        """What the residual's rounding is relative to."""
        size: Array = (np.abs(passes.residual(rounded(self.beta))) * self.family.lengths[..., None]).sum(
            axis=-2
        )
        return size

    @cached_property
    def distance(self) -> Array:
        return self._distance * self.scales

    @cached_property
    def perfect(self) -> Array:
        """For each target, whether its residual is nothing but rounding."""
        if not self._nearly_perfect:
            return np.zeros(self._size.shape, bool)
        return self._distance <= EPS * self._size

    def holds_targets(self, tolerance: float) -> Array:
        """For each target, whether it is in the span, to the tolerance or to the noise in the vectors."""
        noise = norms(
            (passes.residual(rounded(self.beta)) * (self.family.lengths * self.family.noise)[:, None]).T
        )
        return np.asarray(self._distance <= tolerance * self._target_lengths[0] + noise)

    @cached_property
    def working_residual(self) -> Combinations:
        """The residuals of the working targets, which are of a size that can be squared."""
        if not self._nearly_perfect:
            return self._as_needed(passes.residual(self.beta), self._target_lengths / 30)
        return Wide.of(passes.residual(self._sharp[0])).map(lambda u: u * ~self.perfect[..., None, :])

    @cached_property
    def residual(self) -> Combinations:
        return _times(self.working_residual, self.scales)

    @cached_property
    def fitted(self) -> Combinations:
        beta = self._sharp[0] if self._nearly_perfect else self.beta
        return _times(self._as_needed(beta, self._target_lengths / 30), self.scales)

    @cached_property
    def _matrix(self) -> Array:
        """The Gram matrix of the terms and targets."""
        if self.change is None:
            return self.family.matrix
        k, p = len(self.terms), len(self.targets)
        S = np.block([[self.change.S, np.zeros((self.k, p))], [np.zeros((p, k)), np.diag(self.scales)]])
        with np.errstate(over="ignore", invalid="ignore"):
            G: Array = S.T @ self.family.matrix @ S
        return np.asarray((G + G.T) / 2)

    @cached_property
    def gram(self) -> Array:
        return self._matrix[: len(self.terms), : len(self.terms)]

    @cached_property
    def cross(self) -> Array:
        return self._matrix[: len(self.terms), len(self.terms) :]

    @cached_property
    def factor(self) -> Array:
        working = self.family.gram(None, self.Z)[: self.k].T
        return np.asarray(working @ self.change.S) if self.change else working

    @cached_property
    def error(self) -> Array:
        family, Z = self.family, rounded(self.Z)
        u = passes.residual(rounded(self.beta))
        T = self.E @ Z
        error = self._solved.error * self._target_lengths / self.term_lengths[:, None]
        if np.any(family.rounding):
            rounding = (family.rounding * family.lengths)[:, None]
            error += norms(T)[:, None] * norms((rounding * u).T)
            error += norms(T @ (rounding[: self.k] * Z).T)[:, None] * self._distance
        if (deviations := family.deviations(Z, u)) is not None:
            error += norms(np.moveaxis(T @ deviations, 0, -1))
        total: Array = error * self.scales + EPS / 2 * np.abs(self.alpha)
        return total

    def _working(self, C: Array) -> Array:
        """Functionals of α as functionals of β; exactly, because a prediction far from 0 cancels."""
        if self.change is None or C is self.identity:
            return self.E if C is self.identity else C
        return self.numbers(self._exactly_working(C))

    def _exactly_working(self, C: Array) -> Array:
        rows = Wide(C).fractions()
        if self.change is None:
            return rows
        columns = [sum(c * rows[:, j] for j, c in vector.items()) for vector in self.change.working]
        return np.array(columns, dtype=object).reshape(self.k, len(C)).T

    def restrictions(self, C: Array, value: Array) -> tuple[Array, Array]:
        """Made orthonormal beyond float64: restrictions on the powers of a year are all but parallel."""
        s = power_of_two(self.family.lengths[: self.k])
        dual = _times(Wide.exact(self._exactly_working(C)), 1 / s) @ _times(Wide.of(self.Z), s[:, None])
        misses = Wide.exact(Wide(C).fractions() @ self._fractions - Wide(value[:, None]).fractions())
        for _ in range(4):
            s = 1 / power_of_two(norms(dual.rounded))[:, None]
            dual, misses = _times(dual, s), _times(misses, s)
            vectors, values, _ = np.linalg.svd(dual.rounded, full_matrices=False)
            T = vectors.T / np.maximum(values, EPS)[:, None]
            dual, misses = T @ dual, T @ misses
            if values[-1] > 1e-2:
                return dual.rounded, misses.rounded
        raise NotConverged("These restrictions are too nearly dependent. Centre the variables, or use anova.")

    def estimable(self, C: Array) -> Array:
        estimable = np.ones(len(C), bool)
        if self.change and self.change.null:
            N = dense(self.change.null, len(self.terms)).rounded
            estimable &= (np.abs(C @ N) <= 1e-12 * (np.abs(C) @ np.abs(N))).all(axis=1)
        if self.rank < self.k and (N_ := self._solved.N) is not None:
            # The null vectors are scaled so that noise alone gives them no more weight than the basis has.
            c = self._working(C)
            allowed = 8 * norms(c @ rounded(self.Z)) + 2 * EPS * norms(np.abs(c) @ np.abs(N_))
            estimable &= norms(c @ N_) <= allowed
        return estimable

    def estimate(self, C: Array) -> Array:
        return self.numbers(Wide(C).fractions() @ self._fractions)

    def dual(self, C: Array) -> Array:
        dual: Array = (
            (Wide(self._working(C)) @ self.Z).rounded
            if isinstance(self.Z, Wide)
            else self._working(C) @ self.Z
        )
        return dual

    @cached_property
    def null(self) -> Array:
        parts = [np.zeros((len(self.terms), 0))]
        if self.change and self.change.null:
            parts.append(dense(self.change.null, len(self.terms)).rounded)
        if self.rank < self.k and self._solved.N is not None:
            s = passes.unit(self.family)[: self.k, None]
            parts.append(self.E @ (_echelon(self._solved.N * s) / s))
        N = np.concatenate(parts, axis=1) * ~self.determined[:, None]
        return N / np.maximum(norms(N.T), 1e-300)

    @cached_property
    def shortest(self) -> Array:
        alpha, N = self.alpha, self.null
        if not N.size:
            return alpha
        Q, R = np.linalg.qr(N)
        for _ in range(2):
            alpha = alpha - N @ np.linalg.solve(R, Q.T @ alpha)
        size = self.term_lengths @ np.abs(self.alpha) + self._target_lengths[0] * self.scales
        if (norms((self.factor @ (alpha - self.alpha)).T) > 1e-9 * size).any():
            raise NotConverged(
                "The shortest solution depends on the units, and these terms differ too much in size for it "
                "to be found. Rescale them. fitted, fit[term] and estimate do not need it."
            )
        return alpha

    def numbers(self, values: Any) -> Array:
        try:
            entries = np.asarray(values)
            if entries.dtype.kind in "biufO" and not any(isinstance(x, str) for x in entries.flat):
                numbers = entries.astype(float)
                if np.isfinite(numbers).all():
                    return numbers
        except (TypeError, ValueError, OverflowError):
            pass
        raise BadInput(
            "This fit is in floats, and needs finite numbers here. To name a term, write {term: 1}; "
            "for symbols or numbers beyond float64, use an exact space."
        )

    def present(self, values: Any) -> Any:
        return frozen(values) if np.ndim(values) else float(values)


def _times(C: passes.C, scales: Array) -> passes.C:
    return cast(passes.C, C.map(lambda word: word * scales) if isinstance(C, Wide) else C * scales)


def _diagonal_root(G: Array) -> Array:
    return np.asarray(np.sqrt(np.abs(G.diagonal(0, -2, -1))))


def _echelon(N: Array) -> Array:
    """The same null space with separate dependencies in separate columns, so that units do not mix."""
    from scipy.linalg import qr

    pivots = np.sort(qr(N.T, mode="r", pivoting=True)[1][: N.shape[1]])
    reduced = np.linalg.solve(N[pivots].T, N.T).T
    return np.where(np.abs(reduced) < 4 * EPS, 0.0, reduced)
