"""What lies behind a curve: the rows of some data, or the density of a law."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from scipy.ndimage import gaussian_filter

from hilbert.ground.arrays import Array
from hilbert.uses.pictures.canvas import GREY

_MOST_DOTS = 3000
_MOST_LEVELS = 40  # a variable with more values is drawn as a continuous one


class Cloud(NamedTuple):
    """Weighted points: rows, or draws from a law."""

    x: Array
    y: Array
    weights: Array


def is_discrete(values: Array) -> bool:
    return len(np.unique(values)) <= min(_MOST_LEVELS, len(values) / 2)


def bulk(values: Array, weights: Array) -> tuple[float, float]:
    """The range of some draws, without their long tails."""
    levels = [0, 0.003, 0.997, 1]
    least, low, high, most = np.quantile(values, levels, weights=weights, method="inverted_cdf")
    near = (high - low) / 10 or np.inf
    return least if low - least < near else low, most if most - high < near else high


def dots(ax: Axes, cloud: Cloud, colour: str, name: str) -> None:
    """The rows, with areas in proportion to their weights; of many, a fixed random choice."""
    n = len(cloud.x)
    if n > _MOST_DOTS:
        rows = np.random.default_rng(0).choice(n, _MOST_DOTS, replace=False)
        cloud, name = Cloud(*(line[rows] for line in cloud)), f"{_MOST_DOTS:,} of {n:,} rows"
    area, alpha = np.clip(300 / np.sqrt(n), 6, 32), np.clip(8 / np.sqrt(n), 0.25, 0.8)
    areas = np.minimum(area * cloud.weights / cloud.weights.mean(), 400)
    ax.scatter(cloud.x, cloud.y, areas, color=colour, alpha=alpha, linewidths=0, label=name, gid="data")


def density(ax: Axes, cloud: Cloud) -> None:
    """Bubbles, violins or shaded regions, as both, one or neither of the variables is discrete."""
    x, y, weights = cloud
    if is_discrete(x) and is_discrete(y):
        points, which = np.unique(x + 1j * y, return_inverse=True)
        mass = np.bincount(which, weights)
        areas = 600 * mass / mass.max()
        ax.scatter(points.real, points.imag, areas, color=GREY, alpha=0.35, linewidths=0, gid="density")
        ax.margins(0.12)
    elif is_discrete(x):
        for level, half, heights in _violins(x, y, weights):
            ax.fill_betweenx(heights, level - half, level + half, color=GREY, alpha=0.3, lw=0, gid="density")
    elif is_discrete(y):
        for level, half, places in _violins(y, x, weights):
            ax.fill_between(
                places, level - half / 3, level + half / 3, color=GREY, alpha=0.3, lw=0, gid="density"
            )
    else:
        _regions(ax, cloud)
    _announce(ax, "density")


def marginal(ax: Axes, cloud: Cloud, name: str) -> None:
    """The law of x alone along the floor: it says where a good approximation matters."""
    floor = ax.get_xaxis_transform()
    if is_discrete(cloud.x):
        places, which = np.unique(cloud.x, return_inverse=True)
        mass = np.bincount(which, cloud.weights)
        ax.vlines(places, 0, 0.2 * mass / mass.max(), GREY, lw=7, alpha=0.3, transform=floor, gid="density")
    else:
        places, mass = _smoothed(cloud.x, cloud.weights, bulk(cloud.x, cloud.weights))
        ax.fill_between(
            places, 0.2 * mass / mass.max(), color=GREY, alpha=0.3, lw=0, transform=floor, gid="density"
        )
    _announce(ax, f"law of {name}")


def _announce(ax: Axes, name: str) -> None:
    ax.fill([], [], color=GREY, alpha=0.3, lw=0, label=name)


def _smoothed(values: Array, weights: Array, limits: tuple[float, float]) -> tuple[Array, Array]:
    mass = np.histogram(values, 100, limits, weights=weights)[0]
    return np.linspace(*limits, 100), gaussian_filter(mass, 2.5)


def _violins(levels: Array, values: Array, weights: Array) -> list[tuple[float, Array, Array]]:
    """For each level, the half widths of its violin and where they are. Areas are probabilities."""
    each, limits = np.unique(levels), bulk(values, weights)
    shapes = [_smoothed(values[levels == level], weights[levels == level], limits) for level in each]
    widest = max(mass.max() for _, mass in shapes)
    scale = 0.3 * (np.diff(each).min() if len(each) > 1 else 1) / widest
    return [
        (level, np.where(mass > widest / 200, scale * mass, np.nan), places)
        for level, (places, mass) in zip(each, shapes, strict=True)
    ]


def _regions(ax: Axes, cloud: Cloud) -> None:
    """The smallest regions with 95%, 80%, 50% and 20% of the mass, one over the other."""
    x, y, weights = cloud
    across, (low, high) = bulk(x, weights), bulk(y, weights)
    up = (low - (high - low) / 10, high + (high - low) / 10)
    mass = gaussian_filter(np.histogram2d(y, x, (160, 100), (up, across), weights=weights)[0], (2, 3.5))
    descending = np.sort(mass, axis=None)[::-1]
    shares = np.cumsum(descending) / descending.sum()
    xs, ys = np.linspace(*across, 100), np.linspace(*up, 160)
    limits, outlines = ax.dataLim.frozen(), []
    for share in (0.95, 0.8, 0.5, 0.2):
        level = descending[np.searchsorted(shares, share)]
        regions = ax.contourf(xs, ys, mass, [level, np.inf], colors=[GREY], alpha=0.15, zorder=0)
        regions.set_gid("density")
        regions.sticky_edges.x.clear()
        regions.sticky_edges.y.clear()
        outlines += regions.get_paths()
    # The limits and the legend's search for a free corner go by the largest region, not by the grid.
    ax.dataLim.set(limits)
    ax.add_patch(PathPatch(outlines[0], fill=False, lw=0))
    ax.autoscale()
