"""Small helpers on numpy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hilbert.ground.errors import TooLarge

Array = NDArray[Any]

EPS = float(np.finfo(float).eps)
MAX_ENTRIES = 250_000_000
MAX_EXACT_ENTRIES = 250_000


def frozen(a: Array) -> Array:
    """`a`, made read-only."""
    a.setflags(write=False)
    return a


def everywhere(a: Array) -> bool:
    """`a.all()`, at a quarter of its overhead, which is much of the time of a small fit."""
    return bool(np.count_nonzero(a) == a.size)


def power_of_two(x: Array) -> Array:
    """The power of two in (|x|/2, |x|], or 1 where x is 0. Scaling by it is exact."""
    return np.where(x == 0, 1.0, np.ldexp(0.5, np.frexp(x)[1]))


def norms(a: Array) -> Array:
    """Euclidean lengths along the last axis, safe from overflow."""
    scale = power_of_two(np.abs(a).max(axis=-1, initial=0.0))
    lengths: Array = np.linalg.norm(a / scale[..., None], axis=-1) * scale
    return lengths


def require_room(rows: int, columns: int, remedy: str, exact: bool = False) -> None:
    """Refuse a matrix that is past the limit, before any memory is taken."""
    limit = MAX_EXACT_ENTRIES if exact else MAX_ENTRIES
    if rows * columns > limit:
        raise TooLarge(f"A {rows:,}×{columns:,} matrix is past the limit of {limit:,} entries. {remedy}")
