"""Scrambled Sobol points."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from hilbert.ground.arrays import Array
from hilbert.probability.distribution import Distribution
from hilbert.probability.law import Law

MOST_DIMENSIONS = 21_201  # for which scipy has direction numbers


@lru_cache(4)
def net(dimensions: int, bits: int) -> Array:
    """The first 2^bits Sobol points in units of 2^−bits, a row for each dimension."""
    from scipy.stats import qmc

    points: Array = qmc.Sobol(dimensions, scramble=False).random_base2(bits).T * 2**bits
    return points.astype(np.int32, order="C")


def scrambled(cells: Array, rows: Sequence[int], seed: Sequence[int]) -> Array:
    """Those rows of a net as uniforms, by Owen's scrambling: each digit flips at random, given those before.

    Linear scrambling is as accurate, but its errors have such heavy tails that their scatter misleads.
    """
    n = cells.shape[1]
    jitter, flips = np.empty((len(rows), n)), np.empty((len(rows), n), np.int32)
    for i, row in enumerate(rows):  # a row's points must not depend on which other rows are in use
        rng = np.random.default_rng([*seed, row])
        jitter[i], flips[i] = rng.random(n), rng.integers(2, size=n)
    table, size = np.zeros((len(rows), 1), np.int32), 1
    while size < n:
        first = 2 * table + flips[:, size : 2 * size]
        table, size = np.stack([first, first ^ 1], axis=-1).reshape(len(rows), 2 * size), 2 * size
    u: Array = (np.take_along_axis(table, cells[list(rows)], axis=1) + jitter) / n
    return u


def rows_of(law: Law, names: Sequence[str]) -> list[int]:
    """The dimensions that belong to the named coordinates and their ancestors."""
    wanted, rows, start = {step.symbols for step in law.needed(names)}, list[int](), 0
    for symbols, rule in law.steps:
        width = rule.width if isinstance(rule, Distribution) else 0
        rows += range(start, start + width) if symbols in wanted else ()
        start += width
    return rows
