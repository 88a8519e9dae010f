"""The sampling distribution of β(Pₙ), by drawing many samples."""

from __future__ import annotations

from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from hilbert.algebra.instruments import InstrumentedProjection
from hilbert.algebra.projection import LinearProjection
from hilbert.algebra.space import Vectors
from hilbert.ground.arrays import Array, frozen, power_of_two, require_room
from hilbert.ground.blocks import one_blas_thread
from hilbert.ground.errors import BadInput
from hilbert.ground.printing import significant
from hilbert.ground.scalars import count
from hilbert.ground.table import Displayed, Table
from hilbert.spaces.l2 import L2
from hilbert.spaces.replications import Replications
from hilbert.uses import covariance
from hilbert.uses.tails import floats, t_quantile

_BATCH_ROWS = 65_536  # fixed, like each batch's seed, so that no result depends on who runs which batch


@dataclass(frozen=True, repr=False, eq=False)
class Simulation(Displayed):
    """`coef` and `se` have a row for each sample, of NaN if it lost rank. `target` is β(P)."""

    fit: Any
    n: int
    cov: str
    coef: Array
    se: Array
    target: Array

    @property
    def singular(self) -> int:
        """How many samples lost rank."""
        return int(np.isnan(self.coef).any(axis=1).sum())

    def coverage(self, level: float = 0.95) -> Array:
        """For each term, the share of the intervals that hold the target, among the samples that gave one."""
        half = t_quantile(level, self.n - len(self.target)) * self.se
        rounding = 1e-12 * np.abs(self.target).max(initial=0)  # all that a perfect fit can miss by
        covered = np.abs(self.coef - self.target) <= np.where(half == 0, rounding, half)
        with np.errstate(invalid="ignore"):
            return frozen(covered.sum(axis=0) / np.isfinite(self.se).sum(axis=0))

    def _table(self) -> Table:
        coef, se = (np.ma.masked_invalid(x) for x in (self.coef, self.se))
        scale = power_of_two(se.mean(axis=0).filled(1.0))  # so that squares stay in range
        columns = [
            x.filled(np.nan) for x in (coef.mean(axis=0), (coef / scale).std(axis=0) * scale, se.mean(axis=0))
        ]
        target = map(significant, self.target, floats(self.fit.error).ravel())
        rows = list(zip(self.fit.labels, target, *columns, self.coverage(), strict=True))
        counts = {
            "lost rank, and are NaN and left out above": self.singular,
            "have a row of leverage one, so some se is NaN": int(np.isnan(self.se).any(axis=1).sum())
            - self.singular,
        }
        notes = [f"{number} samples {what}." for what, number in counts.items() if number]
        title = f"{len(self.coef)} samples of {self.n} rows, with {self.cov} errors"
        digits = {"target": 6, "mean": 4, "sd": 3, "mean se": 3, "95% coverage": 3}
        return Table(title, ["term", *digits], rows, notes, digits=digits)


def simulate(
    fit: Any, n: int, reps: int, seed: Any = 0, cov: str | None = None, executor: Executor | None = None
) -> Simulation:
    """β(Pₙ) and its standard errors on `reps` samples of n rows from the fit's law; on data, the bootstrap.

    One seed gives one result, with any `executor` from `concurrent.futures` or Dask.

    >>> from hilbert import Exact, Law, project
    >>> from hilbert.distributions import Normal
    >>> fit = project("Y", Exact(Law({"Y": Normal(3, 1)})).span(1))
    >>> simulate(fit, n=50, reps=1000).coef.shape
    (1000, 1)
    """
    from tqdm import tqdm

    if cov == "CR1":
        raise BadInput(
            "simulate draws independent rows, so there are no clusters. Use cov='HC3' or 'classical'."
        )
    job, target = _Job.of(fit, n, covariance.kind_of(cov)), _target(fit)
    if executor is not None and not hasattr(executor, "submit"):
        raise BadInput(
            f"executor must come from concurrent.futures or Client.get_executor(), not {executor!r}."
        )
    reps, size = count(reps, "reps", 1), max(_BATCH_ROWS // job.n, 1)
    require_room(reps, 2 * len(target), "Ask for fewer replications.")
    sizes = [min(size, reps - start) for start in range(0, reps, size)]
    seeds = np.random.SeedSequence(None if seed is None else count(seed, "seed")).spawn(len(sizes))
    results = []
    with ExitStack() as stack:
        if executor is None:
            executor = stack.enter_context(ThreadPoolExecutor(stack.enter_context(one_blas_thread())))
        progress = stack.enter_context(tqdm(total=reps, delay=2, leave=False, unit=" samples"))
        futures: list[Any] = []
        stack.callback(lambda: [future.cancel() for future in futures])  # on an interrupt or an error
        futures.extend(executor.submit(job.run, *batch) for batch in zip(sizes, seeds, strict=True))
        for future in futures:
            results.append(future.result())
            progress.update(results[-1].shape[1])
    coef, se = frozen(np.concatenate(results, axis=1))
    return Simulation(fit, job.n, job.kind, coef, se, target)


def _target(fit: LinearProjection) -> Array:
    coef = fit.coef
    if not all(getattr(x, "is_number", True) for x in np.ravel(coef)):
        raise BadInput(
            "The coefficients are not numbers. Give the parameters values with P.subs; replace any Unknown."
        )
    return frozen(floats(coef).ravel())


@dataclass(frozen=True)
class _Job:
    space: L2
    terms: Vectors
    target: Vectors
    instruments: Vectors | None
    n: int
    kind: str

    @staticmethod
    def of(fit: Any, n: int, kind: str) -> _Job:
        W = fit.instruments.finite if isinstance(fit, InstrumentedProjection) else None
        on_spans = isinstance(fit, LinearProjection) and fit.absorbed is None
        if not on_spans or (W is None and isinstance(fit, InstrumentedProjection)) or len(fit.targets) != 1:
            raise BadInput(
                "simulate needs the projection of one random variable on a span, "
                "with at most a span of instruments. "
                "For fixed effects use H.indicators, and take several responses in turn."
            )
        if not isinstance(fit.space, L2):
            raise BadInput(
                f"simulate needs a law to draw from, and {fit.space!r} has none. For data, use Empirical."
            )
        n = count(n, "n, which must exceed the number of terms,", len(fit.terms) + 1)
        require_room(n, len(fit.terms) + 1, "Ask for smaller samples.")
        return _Job(fit.space, fit.terms, fit.targets, None if W is None else W.terms, n, kind)

    def run(self, reps: int, seed: np.random.SeedSequence) -> Array:
        """The coefficients and the standard errors of one batch."""
        space, k = Replications(self.space, (reps, self.n), np.random.default_rng(seed)), len(self.terms)
        with one_blas_thread(), np.errstate(all="ignore"):
            if self.instruments is None:
                solution = space.solve(self.terms, self.target)
            else:
                solution = space.instrumented(self.terms, self.target, self.instruments)
            if self.kind == "classical":
                estimate = covariance.classical(solution, self.n - k)
            else:
                estimate = covariance.robust(solution, self.n, self.n - k, self.kind)
            dual = solution.dual(solution.identity)
            se = np.where(estimate.is_blind(dual), np.nan, estimate.errors(dual)[..., 0])
        return np.where((solution.ranks == k)[:, None], [solution.alpha[..., 0], se], np.nan)
