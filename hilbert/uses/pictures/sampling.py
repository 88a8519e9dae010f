"""Pictures of simulations: the sampling distribution, and how it shrinks."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, NullLocator

from hilbert.ground.arrays import Array
from hilbert.ground.errors import BadInput, NotEstimable, NotSquareIntegrable
from hilbert.uses.pictures.canvas import BLUE, COLOURS, GREY, RED, canvas, caption, label, legend, number
from hilbert.uses.sandwich import sandwich
from hilbert.uses.simulation import Simulation


def sampling(sim: Any, term: Any = None, ax: Axes | None = None) -> Axes:
    """The histogram of √n(β̂ − β) for one term, by default the last, against its normal limit.

    The dashed curve is the limit that classical standard errors assume.
    """
    _require_simulations([sim], "sampling")
    j = len(sim.target) - 1 if term is None else sim.fit.position(term)
    errors, variances = np.sqrt(sim.n) * _errors(sim)[:, j], _variances(sim, j)
    if variances[:1] == [0] or sim.fit.is_perfect():
        raise BadInput("Every sample gives this coefficient exactly, so there is no distribution to draw.")
    # Not the extremes: one wild sample would squeeze all the others into a single bar.
    half, most = np.quantile(np.abs(errors), [0.5, 0.99])
    reach = max([min(most, 12 * half or most), *(3.6 * np.sqrt(variances))]) or 1.0
    edges = _edges(errors, reach)
    counts = np.histogram(errors, edges)[0]
    ax, heights = canvas(ax), counts / len(errors) / np.diff(edges)
    simulated = f"{len(errors):,} sample{'s' * (len(errors) > 1)}"
    ax.bar(edges[:-1], heights, np.diff(edges), align="edge", color=GREY, alpha=0.45, label=simulated)
    z = np.linspace(-reach, reach, 401)
    for V, name, colour, dashes in zip(
        variances, ("sandwich", "classical"), (BLUE, RED), ("-", "--"), strict=False
    ):
        density = np.exp(-(z**2) / (2 * V)) / np.sqrt(2 * np.pi * V)
        ax.plot(z, density, dashes, color=colour, lw=2, label=f"N(0, {V:.3g}), {name}", gid=name)
    remarks = {
        "V is infinite: no normal limit": not variances,
        f"{sim.singular:,} samples lost rank": sim.singular,
        f"{len(errors) - counts.sum():,} off the scale": len(errors) - counts.sum() > len(errors) / 200,
    }
    title = f"The {_coefficient(sim, j)}, n = {sim.n:,}"
    caption(ax, title, "; ".join(remark for remark, applies in remarks.items() if applies))
    ax.set(xlabel=r"$\sqrt{n}\,(\hat\beta - \beta)$", ylabel="density")
    ax.set_ylim(0, 1.25 * ax.dataLim.y1)
    legend(ax, loc="upper right")
    return ax


def convergence(sims: Any, term: Any = None, ax: Axes | None = None) -> Axes:
    """The root mean square error of each coefficient, or of one term's, against n, with the line √(V/n)."""
    sims = list(sims) if isinstance(sims, Iterable) else [sims]
    _require_simulations(sims, "convergence")
    sims.sort(key=lambda sim: sim.n)
    first, n = sims[0], np.array([sim.n for sim in sims])
    if len(set(n)) < 2:
        raise BadInput("convergence needs several sample sizes: [simulate(fit, n, reps) for n in sizes].")
    if any(s.fit.labels != first.fit.labels or not np.allclose(s.target, first.target, 1e-3) for s in sims):
        raise BadInput("These simulations are of different fits. Draw each fit's in a call of its own.")
    if first.fit.is_perfect():
        raise BadInput("The target is in the span, so every sample gives the coefficients exactly.")
    errors = np.array([np.sqrt(np.mean(_errors(sim) ** 2, axis=0)) for sim in sims])
    terms = range(len(first.target)) if term is None else [first.fit.position(term)]
    ax = canvas(ax)
    for j, colour in zip(terms, cycle(COLOURS)):
        ax.plot(n, errors[:, j], "o", color=colour, label=_coefficient(first, j), gid="error")
        variances = _variances(first, j)
        line = np.sqrt(variances[0] / n) if variances else errors[0, j] * np.sqrt(n[0] / n)
        ax.plot(n, line, "--", color=colour, lw=1.2, gid="rate")
    ax.plot(
        [], [], "--", color=GREY, label=r"$\sqrt{V/n}$" if variances else r"$n^{-1/2}$, though $V = \infty$"
    )
    ax.set(xscale="log", yscale="log", xlabel="n", ylabel="root mean square error")
    if ax.dataLim.y1 < 100 * ax.dataLim.y0:
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.yaxis.set_minor_formatter(NullFormatter())
    if np.diff(np.log(n)).min() > np.log(n[-1] / n[0]) / 10:  # room for a label at each
        ax.set_xticks(n, [f"{size:,}" for size in n])
        ax.xaxis.set_minor_locator(NullLocator())
    if lost := sum(sim.singular for sim in sims):
        caption(ax, f"{lost:,} samples lost rank and are left out")
    legend(ax)
    return ax


def _require_simulations(sims: list[Any], picture: str) -> None:
    for sim in sims:
        if not isinstance(sim, Simulation):
            raise BadInput(
                f"{picture} draws what simulate(fit, n, reps) returns, not a {type(sim).__name__}."
            )
    if not sims:
        raise BadInput(f"{picture} got no simulations. Pass [simulate(fit, n, reps) for n in sizes].")


def _coefficient(sim: Simulation, j: int) -> str:
    return "intercept" if sim.fit.labels[j] == 1 else f"coefficient of {label(sim.fit.labels[j])}"


def _errors(sim: Simulation) -> Array:
    """β̂ − β in the samples that kept their rank."""
    if sim.singular == len(sim.coef):
        raise NotEstimable(f"Every sample of {sim.n} rows lost rank. Simulate with a larger n.")
    errors: Array = sim.coef[~np.isnan(sim.coef).any(axis=1)] - sim.target
    return errors


def _variances(sim: Simulation, j: int) -> list[float]:
    """The sandwich and the classical one; none if the first is infinite."""
    try:
        limit = sandwich(sim.fit)
    except NotSquareIntegrable:
        return []
    return [number(limit.V[j, j]), number(limit.classical[j, j])]


def _edges(errors: Array, reach: float) -> Array:
    """Equal bins; for errors on a lattice, whole numbers of its steps, or the bars would alternate."""
    width = 2 * reach / np.clip(round(1.5 * np.sqrt(len(errors))), 12, 50)
    values = np.unique(np.round(errors[np.abs(errors) <= reach] / reach, 9)) * reach
    start, steps = -reach, np.diff(values)
    if 1 < len(values) < len(errors) / 4 and np.allclose(
        steps / steps.min(), np.round(steps / steps.min()), 0, 1e-3
    ):
        width = steps.min() * np.ceil(width / steps.min())
        start = values[0] - steps.min() / 2 - width * np.floor((values[0] + reach) / width)
    edges: Array = start + width * np.arange(np.ceil((reach - start) / width - 1e-9) + 1)
    return edges
