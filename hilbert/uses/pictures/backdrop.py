"""What lies behind a curve: the rows of some data, or the density of a law."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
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
    """Bubbles, violins or shading, as both, one or neither of the variables is discrete."""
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
        _shading(ax, cloud)
    _announce(ax, "density")


def marginal(ax: Axes, clouds: list[Cloud], colours: list[str], name: str) -> None:
    """The law of x alone along the floor, for each cloud: it says where a good approximation matters."""
    style: dict[str, Any] = {"alpha": 0.3, "transform": ax.get_xaxis_transform(), "gid": "density"}
    laws = [_law(cloud.x, cloud.weights) for cloud in clouds]
    for cloud, colour, (places, heights) in zip(clouds, colours, laws, strict=True):
        heights = 0.2 * heights / max(each.max() for _, each in laws)
        if is_discrete(cloud.x):
            ax.vlines(places, 0, heights, colour, lw=7, **style)
        else:
            ax.fill_between(places, heights, color=colour, lw=0, **style)
    _announce(ax, f"law{'s' * (len(clouds) > 1)} of {name}")


def _law(values: Array, weights: Array) -> tuple[Array, Array]:
    """Places, and the probability or the density at each."""
    if is_discrete(values):
        places, which = np.unique(values, return_inverse=True)
        return places, np.bincount(which, weights) / weights.sum()
    places, mass = _smoothed(values, weights, bulk(values, weights))
    return places, mass / weights.sum() / (places[1] - places[0])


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


def _shading(ax: Axes, cloud: Cloud) -> None:
    """Darker where the density is higher. Contours would turn the noise on a flat density into blotches."""
    x, y, weights = cloud
    across, (low, high) = bulk(x, weights), bulk(y, weights)
    up = max(low - (high - low) / 8, y.min()), min(high + (high - low) / 8, y.max())  # room to fade out
    mass = gaussian_filter(np.histogram2d(y, x, 120, (up, across), weights=weights)[0], 2)
    # The densest fifth of the law is equally dark, or a pole would leave all the rest blank.
    shade = np.minimum(mass / np.quantile(mass, 0.8, weights=mass, method="inverted_cdf"), 1)
    pixels = np.tile(to_rgba(GREY), (*mass.shape, 1))
    pixels[..., 3] = 0.5 * shade**0.7
    image = ax.imshow(
        pixels, extent=(*across, *up), origin="lower", aspect="auto", interpolation="bilinear", gid="density"
    )
    image.sticky_edges.x.clear()
    image.sticky_edges.y.clear()
    # A legend avoids points but not images.
    rows, columns = np.nonzero(shade[::6, ::6] > 0.1)
    ax.scatter(np.linspace(*across, 20)[columns], np.linspace(*up, 20)[rows], s=0)
    ax.autoscale()
