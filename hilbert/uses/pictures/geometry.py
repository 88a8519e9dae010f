"""The triangle of a vector, its projection and its residual."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from hilbert.algebra.projection import Projection
from hilbert.algebra.space import numbered
from hilbert.ground.errors import TooLarge
from hilbert.uses.pictures.canvas import (
    BLUE,
    RED,
    SKY,
    canvas,
    caption,
    ink,
    label,
    number,
    require_fit,
    require_labels,
)

Point = tuple[float, float]
_MOST_TARGETS = 4
_LONGEST_NAME = 20


def geometry(
    fit: Any, ax: Axes | None = None, *, labels: Sequence[str] | None = None, subspace: str = "U"
) -> Axes:
    """v, Π(v), the residual and the right angle, to scale, in the plane that holds them.

    Only inner products are used, so any space will do. Several targets stand side by side.
    `labels` has a name for each target, and `subspace` is the name of the subspace.
    """
    fit = require_fit(fit, "geometry")
    if len(fit.targets) > _MOST_TARGETS:
        raise TooLarge(f"One picture holds {_MOST_TARGETS} targets at most. Project fewer at a time.")
    require_labels(labels, len(fit.targets), "target")
    triangles = [_triangle(fit, j) for j in range(len(fit.targets))]
    size = max(max(foot, abs(x), y) for foot, (x, y) in triangles) or 1.0
    ax, end, gap = canvas(ax), 0.0, size * (0.45 + 0.15 * (len(triangles) - 1))
    given = fit.space.labels(fit.targets, "v") if labels is None else labels
    names, notes = [label(name, 60) for name in given], []
    for j, letter in enumerate(numbered("v", len(names))):
        if len(names[j]) > _LONGEST_NAME:
            notes.append(f"{letter} = {names[j]}")
            names[j] = letter
    for j, (foot, (x, y)) in enumerate(triangles):
        origin = end + gap - min(x, 0) if j else 0.0
        _draw(ax, names[j], origin, foot, (x, y), size)
        end = origin + max(foot, x)
    start = min(triangles[0][1][0], 0)
    ends = [start - gap / 2, end + gap]
    ax.plot(ends, [0, 0], color=SKY, alpha=0.35, lw=9, solid_capstyle="butt", zorder=0, gid="subspace")
    _write(ax, label(subspace), (ends[1], 0), (4, 0), color=BLUE, ha="left", va="center")
    ax.set(xlim=ends, ylim=(-0.22 * size, max(y for _, (_, y) in triangles) + 0.16 * size), aspect="equal")
    ax.set_axis_off()
    caption(ax, f"{label(subspace)} = {label(fit.subspace, 60)} in {label(fit.space)}", *notes)
    return ax


def _triangle(fit: Projection, j: int) -> tuple[float, Point]:
    """‖Πv‖, and the coordinates of v: along Πv, and across it."""
    space, image, residual = fit.space, fit.images[j], fit.remainders[j]
    foot, height = number(space.norm(image)), number(space.norm(residual))
    negligible = space.tolerance * math.hypot(foot, height)
    foot, height = (length if length > negligible else 0.0 for length in (foot, height))
    # With instruments the residual leans.
    lean = number(space.inner(residual, image)) / foot if foot and hasattr(fit, "instruments") else 0.0
    lean = lean if abs(lean) > negligible else 0.0
    return foot, (foot + lean, math.sqrt(max(height**2 - lean**2, 0)) if lean else height)


def _draw(ax: Axes, name: str, origin: float, foot: float, v: Point, size: float) -> None:
    O, F, V = (origin, 0.0), (origin + foot, 0.0), (origin + v[0], v[1])
    length, distance = math.hypot(*v), math.dist(F, V)
    _arrow(ax, O, V, ink(), "target", size)
    _arrow(ax, O, F, BLUE, "fitted", size)
    _arrow(ax, F, V, RED, "residual", size, dashed=True)
    ax.plot(*O, "o", color=ink(), ms=4, zorder=4, gid="origin")
    if distance and v[0] == foot:
        side = min(0.06 * size, 0.35 * distance, 0.35 * foot or math.inf)
        corner = F[0] - side
        ax.plot([corner, corner, F[0]], [0, side, side], color=ink(), lw=0.9, gid="right angle")
    flat = v[1] < 0.2 * size
    _write(ax, name, V, (0, 6), color=ink(), ha="right" if flat else "center", va="bottom", fontsize="large")
    projection = f"projection\n{foot:.3g}" if distance else f"its own projection\n{foot:.3g}"
    _write(ax, projection, (origin + foot / 2, 0), (0, -9), color=BLUE, ha="center", va="top")
    if distance:
        beside = ((F[0] + V[0]) / 2, V[1] / 2)
        lifted = flat or V[0] < F[0]  # clear of the subspace, and of a residual that leans back
        offset, align = ((8, 6), "bottom") if lifted else ((8, 0), "center" if V[0] == F[0] else "top")
        _write(ax, f"residual\n{distance:.3g}", beside, offset, color=RED, ha="left", va=align)
    if distance and foot:
        middle = (origin + v[0] / 2, v[1] / 2)
        _write(
            ax, f"{length:.3g}", middle, (-6, 4 if v[0] > 0 else -12), color=ink(), ha="right", va="bottom"
        )


def _arrow(
    ax: Axes, tail: Point, tip: Point, colour: str, role: str, size: float, dashed: bool = False
) -> None:
    """The shaft is a plain line, found by its `gid`. A head is added where there is room for one."""
    has_head = math.dist(tail, tip) > 0.06 * size
    ax.plot(*zip(tail, tip, strict=True), "--" if dashed else "-", color=colour, lw=1.8, gid=role)
    if has_head:
        neck = (0.98 * tip[0] + 0.02 * tail[0], 0.98 * tip[1] + 0.02 * tail[1])
        style = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0, "mutation_scale": 18}
        ax.annotate("", tip, neck, arrowprops=style)


def _write(ax: Axes, words: str, at: Point, offset: Point, **style: Any) -> None:
    ax.annotate(words, at, offset, textcoords="offset points", annotation_clip=False, **style)
