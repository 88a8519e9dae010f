"""The analysis of variance: Pythagoras along a chain of subspaces."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from hilbert.algebra.subspace import Subspace
from hilbert.ground.arrays import frozen
from hilbert.ground.errors import BadInput
from hilbert.ground.table import Displayed, Line, Table
from hilbert.spaces.project import column_space
from hilbert.uses.inference import data_space, residual_df
from hilbert.uses.tails import f_tail, floats


@dataclass(frozen=True, repr=False)
class Anova(Displayed):
    """One entry for each step from a subspace to the next. `rss` is left by the last, on `residual_df`."""

    subspaces: tuple[Subspace, ...]
    ss: Any
    df: Any
    F: Any
    rss: Any
    residual_df: int

    @property
    def pvalues(self) -> Any:
        F = floats(self.F).reshape(len(self.df), -1)
        tails = f_tail(F, self.df[:, None], self.residual_df)
        return frozen(tails if np.ndim(self.rss) else tails[:, 0])

    def _table(self) -> Table:
        columns = [self.ss, self.F] + ([] if getattr(self.F, "free_symbols", None) else [self.pvalues])
        ss, F, *p = (np.reshape(np.array(column), (len(self.df), -1)) for column in columns)
        rows: list[list[Any]] = []
        for l, rss in enumerate(np.ravel(self.rss)):
            for i, U in enumerate(self.subspaces[1:]):
                rows.append([U, ss[i, l], self.df[i], F[i, l], p[0][i, l] if p else ""])
            rows.append(["residual", rss, self.residual_df, "", ""])
        title = Line("Analysis of variance, from ", self.subspaces[0])
        return Table(title, ["step to", "ss", "df", "F", "p"], rows, digits={"F": 4, "p": 2})


def anova(v: Any, *subspaces: Any) -> Anova:
    """Sums of squares and classical F tests for U0 ⊆ U1 ⊆ …, against the residual of the last.

    >>> from hilbert import Empirical
    >>> H = Empirical({"g": list("aabb"), "y": [1, 3, 6, 8]})
    >>> anova("y", H.span(1), H.functions_of("g")).F.round(6)
    array([12.5])
    """
    if len(subspaces) < 2:
        raise BadInput("anova compares two subspaces or more, smallest first: anova(v, U0, U1).")
    chain = [U if isinstance(U, Subspace) else column_space(U) for U in subspaces]
    for i, (U, V) in enumerate(itertools.pairwise(chain)):
        if not U <= V:
            raise BadInput(
                f"Subspace {i}, {U!r}, is not inside the next. List nested subspaces, smallest first."
            )
    fits = [U.project(v) for U in chain]
    space, last, df = data_space(fits[-1], "anova"), fits[-1].residuals, residual_df(fits[-1])
    steps = np.diff([residual_df(fit) for fit in fits]) * -1
    # Each sum of squares is the length of a difference of residuals, not a difference of squares.
    gains = [space.subtract(a.remainders, b.remainders) for a, b in itertools.pairwise(fits)]
    lengths = (
        np.array([space.solve(space.vectors([]), gain).distance for gain in gains]) * np.sign(steps)[:, None]
    )
    with np.errstate(all="ignore"):
        F = (lengths / last.distance) ** 2 * df / steps[:, None].astype(lengths.dtype)
        ss, rss = lengths**2 * last.family.mass, last.distance**2 * last.family.mass

    def shown(values: Any) -> Any:
        return last.present(values[..., 0][()] if fits[0].form == "one" else values)

    return Anova(tuple(chain), shown(ss), frozen(steps), shown(F), shown(rss), df)
