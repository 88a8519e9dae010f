"""What all the pictures share: colours, axes and labels."""

from __future__ import annotations

import textwrap
from typing import Any

import matplotlib.pyplot as plt
import sympy as sp
from matplotlib.axes import Axes

from hilbert.algebra.projection import Projection
from hilbert.ground.errors import BadInput
from hilbert.ground.printing import blackboard

# Okabe and Ito's colours, which stay distinct with colour blindness.
BLUE, RED, GREEN, PURPLE, ORANGE, SKY = COLOURS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
)
GREY = "#8C8C8C"


def canvas(ax: Axes | None) -> Axes:
    if ax is None:
        ax = plt.subplots(figsize=(6.4, 4), layout="constrained")[1]
    elif not isinstance(ax, Axes):
        raise BadInput(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def ink() -> str:
    """The colour of text, which a dark style changes."""
    return str(plt.rcParams["text.color"])


def label(x: Any, most: int = 40) -> str:
    """A name, a formula or a subspace as short plain text. Matplotlib would typeset between dollars."""
    shown = " ".join(blackboard(x).split())
    return (shown if len(shown) <= most else shown[: most - 1] + "…").replace("$", r"\$")


def caption(ax: Axes, *lines: str) -> None:
    ax.set_title("\n".join(textwrap.fill(line, 70) for line in lines if line), fontsize="medium")


def legend(ax: Axes, **placement: Any) -> None:
    ax.legend(fontsize="small", edgecolor="none", framealpha=0.75, **placement)


def require_fit(fit: Any, picture: str) -> Projection:
    if not isinstance(fit, Projection):
        raise BadInput(f"{picture} draws the result of project, not a {type(fit).__name__}.")
    if not len(fit.targets):
        raise BadInput("This projection has no target, so there is nothing to draw.")
    return fit


def require_labels(labels: Any, count: int, what: str) -> None:
    if labels is not None and (
        isinstance(labels, str) or not hasattr(labels, "__len__") or len(labels) != count
    ):
        raise BadInput(f"labels must be a list with one name for each {what}: {count} here.")


def number(x: Any) -> float:
    if isinstance(x, sp.Basic) and not x.is_number:
        raise BadInput(
            f"A picture needs numbers, and this one depends on {blackboard(x)}. Give the symbols values "
            "first, as with P.subs({...}), and name a distribution for each Unknown."
        )
    return float(x)
