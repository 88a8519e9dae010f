"""The zeros of a switch along one axis, at many outer points at once. A missing zero is NaN."""

from collections.abc import Callable

import numpy as np

from hilbert.ground.arrays import Array

Along = Callable[[Array, Array], Array]  # the values at (outer point, x), which broadcast
_ZOOM = np.linspace(0, 1, 17)


def polynomial_roots(p: list[Array]) -> list[Array]:
    """For coefficients by ascending power. Complex zeros give their real part: a near miss is a good cut."""
    if len(p) == 2:
        return [-p[0] / p[1]]
    if len(p) == 3:
        discriminant = p[1] ** 2 - 4 * p[0] * p[2]
        q = -(p[1] + np.copysign(np.sqrt(np.maximum(discriminant, 0)), p[1])) / 2
        return [q / p[2], np.where(discriminant > 0, p[0] / q, q / p[2])]
    *lower, top = p = list(np.broadcast_arrays(*p))
    companion = np.tile(np.eye(len(lower), k=-1), (*top.shape, 1, 1))
    companion[..., -1] = np.nan_to_num(-np.stack(lower, -1) / top[..., None], posinf=0, neginf=0)
    zeros = np.moveaxis(np.linalg.eigvals(companion), -1, 0)
    x = zeros.real
    step = np.polyval(p[::-1], x) / np.polyval([k * c for k, c in enumerate(p)][:0:-1], x)
    x = np.where(abs(step) < 1e-8 * abs(x), x - step, x)
    return list(np.where(abs(zeros.imag) <= 0.1 * abs(zeros).max(axis=0), x, np.nan))


def searched_roots(g: Along, grid: Array) -> list[Array]:
    """The sign changes along each row of `grid`, with those of dips between two grid points."""
    owners = np.arange(len(grid))[:, None]
    values = g(owners, grid)
    size, sign = abs(values), np.sign(values)
    dips = (size[:, 1:-1] < size[:, :-2]) & (size[:, 1:-1] <= size[:, 2:]) & (sign[:, :-2] == sign[:, 2:])
    row, column = np.nonzero(dips)
    side = sign[row, column, None]
    bottom = _zoom(g, row, grid[row, column], grid[row, column + 2], lambda v: _around_least(v * side))
    grid = grid.copy()
    grid[row, column + 1] = bottom
    values = g(owners, grid)

    row, column = np.nonzero(((values[:, :-1] > 0) != (values[:, 1:] > 0)) & ~np.isnan(np.diff(values)))
    zeros = _zoom(g, row, grid[row, column], grid[row, column + 1], _around_change)
    rank = np.arange(len(row)) - np.searchsorted(row, row)
    table = np.full((rank.max(initial=-1) + 1, len(grid)), np.nan)
    table[rank, row] = zeros
    return list(table)


def _around_least(values: Array) -> tuple[Array, Array]:
    least = np.argmin(values[:, 1:-1], axis=1)
    return least, least + 2


def _around_change(values: Array) -> tuple[Array, Array]:
    first = np.argmax((values[:, 1:] > 0) != (values[:, :1] > 0), axis=1)
    return first, first + 1


def _zoom(g: Along, row: Array, a: Array, b: Array, pick: Callable[[Array], tuple[Array, Array]]) -> Array:
    each = np.arange(len(row))
    for _ in range(13 if len(row) else 0):
        x = a[:, None] * (1 - _ZOOM) + b[:, None] * _ZOOM
        left, right = pick(g(row[:, None], x))
        a, b = x[each, left], x[each, right]
    return np.asarray((a + b) / 2)
