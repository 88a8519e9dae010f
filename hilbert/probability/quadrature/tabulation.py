"""A costly function of one variable at many points, by Chebyshev interpolation where that is accurate."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.polynomial import chebyshev

from hilbert.ground.arrays import Array
from hilbert.ground.errors import NotConverged

_DEGREE, _DEPTH = 24, 48
_NODES = chebyshev.chebpts2(_DEGREE + 1)
_FIT = np.linalg.inv(chebyshev.chebvander(_NODES, _DEGREE))


@dataclass
class Tabulation:
    """The cells are dyadic in asinh((t − centre)/spread), so a cell is the same whoever asks for it first."""

    centre: float
    spread: float
    tol: float
    _cells: dict[tuple[int, float], Array | None] = field(default_factory=dict)

    def values(self, f: Callable[[Array], Array], t: Array) -> Array:
        result, s = np.empty(len(t)), np.arcsinh((t - self.centre) / self.spread)
        todo, direct = np.flatnonzero(np.isfinite(s)), [np.flatnonzero(~np.isfinite(s))]
        for depth in range(_DEPTH):
            cells, index, counts = np.unique(
                np.floor(s[todo] * 2**depth), return_inverse=True, return_counts=True
            )
            crowded = counts > _DEGREE
            self._fit(f, depth, [cell for cell in cells[crowded] if (depth, cell) not in self._cells])
            done = ~crowded
            for k in np.flatnonzero(crowded):
                if (series := self._cells[depth, cells[k]]) is not None:
                    (low, high), at, done[k] = self._ends(depth, cells[k]), todo[index == k], True
                    result[at] = chebyshev.chebval(2 * (t[at] - low) / (high - low) - 1, series)
            direct.append(todo[~crowded[index]])
            if not len(todo := todo[~done[index]]):
                break
        rest = np.concatenate([*direct, todo])
        result[rest] = f(t[rest])
        return result

    def _ends(self, depth: int, cell: float) -> Array:
        return np.asarray(self.centre + self.spread * np.sinh(np.array([cell, cell + 1]) / 2**depth))

    def _fit(self, f: Callable[[Array], Array], depth: int, cells: list[float]) -> None:
        if not cells:
            return
        low, high = np.array([self._ends(depth, cell) for cell in cells]).T[..., None]
        try:
            values = f((low + (high - low) * (_NODES + 1) / 2).ravel()).reshape(len(cells), -1)
        except NotConverged:  # at a point that nobody asked for, such as the very end of the support
            values = np.full((len(cells), len(_NODES)), np.nan)
        for cell, row in zip(cells, values, strict=True):
            series = _FIT @ row
            # Small values of one sign keep their digits too: one may divide by them.
            least = abs(row).min() if row.min() > 0 or row.max() < 0 else np.inf
            fits = abs(series[-4:]).max() <= self.tol * min(abs(row).max() / 50, least)
            self._cells[depth, cell] = series if fits else None
