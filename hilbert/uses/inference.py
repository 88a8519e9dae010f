"""Standard errors, intervals and tests for a fit on data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from hilbert.algebra.projection import LinearProjection, Projection
from hilbert.ground.arrays import EPS, Array, frozen, norms
from hilbert.ground.errors import BadInput, NotEstimable, TooLarge
from hilbert.ground.lazy import cached_property
from hilbert.ground.printing import listing
from hilbert.ground.table import Displayed, Table
from hilbert.spaces.rows import RowSpace
from hilbert.uses import covariance
from hilbert.uses.hypotheses import Test, wald
from hilbert.uses.tails import f_tail, floats, t_quantile


def infer(fit: Any, cov: str | None = None, clusters: Any = None) -> Inference:
    """The regression table. `cov` is "classical" or "HC0" to "HC3"; by default HC3, or CR1 with `clusters`.

    >>> from hilbert import Empirical, project
    >>> H = Empirical({"x": [0, 1, 2, 3], "y": [1, 3, 4, 8]})
    >>> infer(project("y", H.span(1, "x")), cov="classical").se.round(3)
    array([0.794, 0.424])
    """
    return Inference(fit, covariance.kind_of(cov, clusters is not None), clusters)


def data_space(fit: Any, what: str) -> RowSpace:
    if not isinstance(fit, Projection):
        raise BadInput(f"{what} needs the result of project, not a {type(fit).__name__}.")
    if not isinstance(fit.space, RowSpace):
        raise BadInput(
            f"{what} needs data, and {fit.space!r} has no rows. Use sandwich(fit), or simulate(fit, n, reps)."
        )
    return fit.space


def residual_df(fit: Projection) -> int:
    n, rank = fit.residuals.family.n, fit.residuals.rank + (0 if fit.absorbed is None else fit.absorbed.dim)
    if n <= rank:
        raise NotEstimable(
            f"The fit has as many independent terms as rows ({n}), so no residual is left to estimate a "
            "variance from. Use fewer terms or more rows."
        )
    return int(n - rank)


@dataclass(frozen=True, repr=False)
class Estimate(Displayed):
    """cᵀα and its standard error."""

    value: Any
    se: Any

    def _table(self) -> Table:
        rows = zip(np.ravel(self.value), np.ravel(self.se), strict=True)
        return Table("Estimate", ["", "value", "se"], [["", *row] for row in rows])


class Inference(Displayed):
    """What is not estimable is NaN. Several responses add a last axis, or to `cov` a first."""

    def __init__(self, fit: Any, kind: str, clusters: Any) -> None:
        self.fit, self.kind, self._space = fit, kind, data_space(fit, "infer")
        self._solution = solution = fit.residuals
        self.n, self._residual_df = solution.family.n, residual_df(fit)
        self.df = self._residual_df
        if kind == "classical":
            self._covariance = covariance.classical(solution, self.df)
        elif not self._space.has_independent_rows:
            raise BadInput(
                "A matrix metric mixes the rows, so only classical errors apply. Pass cov='classical'."
            )
        elif clusters is None:
            self._covariance = covariance.robust(solution, self.n, self.df, kind, self._absorbed_leverages())
        else:
            codes = self._space.clusters(
                clusters,
                self._space.join([solution.terms, fit.targets, *(s.terms for s in fit.subspace.spans())]),
            )
            self.df = covariance.clusters_in(solution, codes) - 1
            if self.df < 1:
                raise BadInput(
                    "All rows are in one cluster, so no variation between clusters is seen. Use finer ones."
                )
            self._covariance = covariance.clustered(solution, self._residual_df, codes)
        self._dual = solution.dual(solution.identity)
        self._blind = self._covariance.is_blind(self._dual) & solution.determined
        self._nan = sp.nan if solution.is_exact else np.nan

    def _absorbed_leverages(self) -> Array | None:
        try:
            return None if self.fit.absorbed is None else self.fit.absorbed.leverages()
        except TooLarge:
            if self.kind in ("HC2", "HC3"):
                raise
            return None

    def _each(self, values: Array) -> Any:
        return self._solution.present(values[..., 0][()] if self.fit.form == "one" else values)

    def _numbers(self, values: Array) -> Any:
        return frozen(values[:, 0] if self.fit.form == "one" else values)

    @cached_property
    def _coef(self) -> Array:
        alpha = self.fit.solution.alpha if isinstance(self.fit, LinearProjection) else self._solution.alpha
        return np.where(self._solution.determined[:, None], alpha, self._nan)

    @cached_property
    def _se(self) -> Array:
        known = self._solution.determined & ~self._blind
        return np.where(known[:, None], self._covariance.errors(self._dual), self._nan)

    @property
    def coef(self) -> Any:
        return self._each(self._coef)

    @property
    def se(self) -> Any:
        return self._each(self._se)

    @cached_property
    def cov(self) -> Any:
        C, lost = self._covariance.matrices(self._dual), ~self._solution.determined | self._blind
        C[:, lost, :] = C[:, :, lost] = self._nan
        if self.fit.form == "one":
            return self._solution.present(C[0])
        return [self._solution.present(each) for each in C] if self._solution.is_exact else frozen(C)

    @cached_property
    def _t(self) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            t: Array = floats(self._coef) / floats(self._se)
        if not self._solution.is_exact and np.isinf(t).any():
            # In a perfect fit, rounding must not pass for an effect.
            size = self._solution.term_lengths @ np.abs(self._solution.alpha)
            rounding = self._solution.error + 8 * EPS * norms(self._dual)[:, None] * size
            t[np.isinf(t) & (np.abs(self._coef) <= rounding)] = np.nan
        return t

    @property
    def pvalues(self) -> Any:
        """Two-sided, for each coefficient being zero."""
        return self._numbers(f_tail(self._t**2, 1, self.df))

    def _interval(self, level: float) -> Array:
        half = t_quantile(level, self.df) * floats(self._se)
        return np.stack([floats(self._coef) - half, floats(self._coef) + half], axis=-1)

    def conf_int(self, level: float = 0.95) -> Any:
        """Each coefficient's lower and upper limit."""
        return self._numbers(self._interval(level))

    @cached_property
    def _rss(self) -> Array:
        solution = self._solution
        with np.errstate(over="ignore"):
            rss: Array = (
                solution.residual_gram.diagonal() * solution.scales * solution.scales * solution.family.mass
            )
        return rss

    @property
    def rss(self) -> Any:
        """The residual sum of squares, Σ wu²."""
        return self._each(self._rss)

    @property
    def sigma2(self) -> Any:
        """rss/(n − r)."""
        return self._each(self._rss / self._residual_df)

    @cached_property
    def r2(self) -> Any:
        """R², centred exactly when the subspace holds a constant."""
        space, one = self._space, self._space.constant()
        centre = one if self.fit.subspace.fit(one).is_perfect() else space.vectors([])
        total = space.solve(centre, self.fit.targets)
        if self._solution.is_exact:
            return self._each(1 - self._rss / np.frompyfunc(sp.S, 1, 1)(total.distance**2))
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._each(
                np.where(total.perfect, np.nan, 1 - (self._solution.distance / total.distance) ** 2)
            )

    def _functionals(self, c: Any) -> tuple[Array, bool]:
        if not isinstance(self.fit, LinearProjection):
            self.fit.coef  # noqa: B018 (refuses)
        functionals: tuple[Array, bool] = self.fit.functionals(c, required=True)
        return functionals

    def estimate(self, c: Any) -> Estimate:
        """cᵀα with its standard error, for a vector c or a mapping {term: weight}."""
        C, single = self._functionals(c)
        dual = self._solution.dual(C)
        se = np.where(self._covariance.is_blind(dual)[:, None], self._nan, self._covariance.errors(dual))
        return Estimate(self.fit.estimate(c), self._each(se[0] if single else se))

    def test(self, C: Any, value: Any = 0) -> Test:
        """The F test of Cα = value. Each row of C is one restriction, as in `estimate`."""
        C = self._functionals(C)[0]
        F, restrictions = wald(self._covariance, C, value)
        return Test(self._each(F), (restrictions, self.df))

    def _rows(self) -> tuple[list[str], list[list[Any]]]:
        """The table's header, and its rows for each response in turn."""
        columns = {"coef": self._coef, "se": self._se}
        if not any(getattr(x, "free_symbols", ()) for x in (*self._coef.flat, *self._se.flat)):
            lower, upper = np.moveaxis(self._interval(0.95), -1, 0)
            columns |= {"t": self._t, "p": f_tail(self._t**2, 1, self.df), "lower": lower, "upper": upper}
        shown = [self._solution.present(x) if x.dtype == object else x for x in columns.values()]
        return list(columns), [[x[j, l] for x in shown] for l, j in np.ndindex(self._coef.shape[::-1])]

    def _names(self) -> list[tuple[Any, Any]]:
        terms = self.fit.labels if isinstance(self.fit, LinearProjection) else []
        return [(v, term) for v in self._space.labels(self.fit.targets, "v") for term in terms]

    def to_frame(self) -> Any:
        """The table as a pandas frame, with 95% limits."""
        import pandas as pd

        header, rows = self._rows()
        names = [[listing([v]), listing([term])] for v, term in self._names()]
        frame = pd.concat(
            [pd.DataFrame(names, columns=["response", "term"]), pd.DataFrame(rows, columns=header)], axis=1
        )
        return (
            frame.drop(columns="response").set_index("term")
            if self.fit.form == "one"
            else frame.set_index(["response", "term"])
        )

    @property
    def _may_never_end(self) -> bool:
        return bool(self._solution.is_exact)

    def _table(self) -> Table:
        (header, rows), names, single = self._rows(), self._names(), self.fit.form == "one"
        notes = [
            f"{self.kind} standard errors; 95% limits; {self.n} rows; t with {self.df} degrees of freedom."
        ]
        if single and not self._solution.is_exact and self.n <= 2_000_000:  # R² takes more passes
            sigma = self._solution.distance[0] * np.sqrt(self._solution.family.mass / self._residual_df)
            notes.append(f"R² {self.r2:.4f}; residual standard deviation {sigma:.4g}.")
        for lost, why in (
            (~self._solution.determined, "Not estimable, being linearly dependent on other terms"),
            (
                self._blind,
                "No CR1 error, because the scores add up to zero within every cluster"
                if self.kind == "CR1"
                else f"No {self.kind} error, resting on a row of leverage one, whose residual is always zero",
            ),
        ):
            if lost.any():
                notes.append(f"{why}: {listing(names[j][1] for j in np.flatnonzero(lost))}.")
        if rows and not self._solution.is_exact:
            for row, error in zip(rows, self._solution.error.T.flat, strict=True):
                if abs(row[0]) <= error:  # nothing but rounding
                    row[0], row[2] = 0.0, row[2] if np.isnan(row[2]) else 0.0
                    row[4:] = [0.0 if abs(limit) <= error else limit for limit in row[4:]]
        rows = [[*(name[1:] if single else name), *row] for name, row in zip(names, rows, strict=True)]
        header = ["term", *header] if single else ["response", "term", *header]
        return Table(self.fit._title(), header, rows, notes + self._space.notes(), digits={"t": 3, "p": 2})
