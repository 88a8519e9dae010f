"""The reference distributions of tests and intervals."""

import numbers
from typing import Any

import numpy as np
import sympy as sp

from hilbert.ground import special
from hilbert.ground.arrays import Array
from hilbert.ground.errors import BadInput


@np.errstate(invalid="ignore")  # sympy's NaN
def floats(values: Any) -> Array:
    try:
        entries = np.asarray(values)
        if entries.dtype == object:  # an exact ratio over zero is sympy's unsigned infinity
            entries = np.where(entries == sp.zoo, np.inf, entries)
        return entries.astype(float)
    except TypeError:
        raise BadInput(
            "P-values and intervals need numbers, and this result has symbols. Substitute values."
        ) from None


def f_tail(F: Any, restrictions: Any, df: int) -> Any:
    tail = special.fdtrc(restrictions, df, floats(F))
    return tail if np.ndim(tail) else float(tail)


def t_quantile(level: float, df: int) -> float:
    """The half-width, in standard errors, of an interval with this level."""
    if not isinstance(level, numbers.Real) or not 0 < level < 1:
        raise BadInput(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
    return -float(special.stdtrit(df, (1 - float(level)) / 2))
