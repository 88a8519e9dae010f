"""The public `project`, which only coerces its arguments."""

from __future__ import annotations

from typing import Any

from hilbert.algebra.instruments import instrumented
from hilbert.algebra.projection import Projection
from hilbert.algebra.space import Space
from hilbert.algebra.span import Span
from hilbert.algebra.subspace import Subspace
from hilbert.ground.errors import BadInput
from hilbert.spaces.euclidean import Euclidean
from hilbert.spaces.matrices import read


def project(v: Any, U: Any, instruments: Any = None) -> Any:
    """The projection of v on U: a subspace, or a matrix or frame that stands for its column space.

    Several vectors are projected one by one. With `instruments` this is two-stage least squares.

    >>> fit = project([1, 3, 5], [[1, 0], [1, 1], [1, 2]])
    >>> fit.coef.round(12)
    array([1., 2.])
    """
    U = U if isinstance(U, Subspace) else column_space(U)
    if instruments is None:
        fit: Projection = U.project(v)
        return fit
    if not isinstance(instruments, Subspace):
        several = isinstance(instruments, list | tuple) and not isinstance(U.space, Euclidean)
        instruments = U.space.span(*instruments) if several else U.space.span(instruments)
    return instrumented(U, instruments, *U.space.unstack(v))


def column_space(X: Any, metric: Any = None) -> Span:
    """The span of the columns of X in ℝⁿ: the regression space.

    >>> column_space([[1, 2], [2, 4], [3, 6]]).dim
    1
    """
    if isinstance(X, Space | str) or not (hasattr(X, "__len__") or hasattr(X, "shape")):
        raise BadInput(
            f"A subspace or a matrix is needed, not {X!r}. "
            "For random variables, write H.span(1, X) in a space H."
        )
    columns, _ = read(X, "x")
    return Span(Euclidean(columns.n, metric), columns)
