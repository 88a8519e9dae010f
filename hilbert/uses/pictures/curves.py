"""Fitted functions of one variable, over the data or the density."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hilbert.ground.errors import BadInput, HilbertError
from hilbert.spaces.functions import FunctionsOf
from hilbert.uses.pictures import backdrop
from hilbert.uses.pictures.canvas import (
    COLOURS,
    GREY,
    canvas,
    caption,
    ink,
    label,
    legend,
    require_fit,
    require_labels,
)
from hilbert.uses.pictures.scenes import Curve, OfArrays, OfLaw, Scene, scenes

_FEW = 3


def curves(
    *fits: Any,
    x: Any = None,
    at: Mapping[Any, Any] | None = None,
    labels: Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Each fit as a function of one variable; under a law, beside the conditional mean.

    Behind them lie the rows if there is one data set, and otherwise the law's density. Where the
    fits use several variables, `x` names the horizontal one and `at` gives values to the others.
    `labels` has a name for each fit; fits with the same name share a colour.
    """
    listed = [
        require_fit(f, "curves") for fit in fits for f in (fit if isinstance(fit, list | tuple) else [fit])
    ]
    if not listed:
        raise BadInput("curves needs at least one result of project.")
    require_labels(labels, len(listed), "fit")
    if at is not None and not isinstance(at, Mapping):
        raise BadInput("at must map coordinates to values, as in at={A: 1}.")
    all_ = scenes(listed, x, at or {})
    if any(scene.levels != all_[0].levels for scene in all_):
        raise BadInput(f"The levels of {all_[0].x} differ between these fits. Draw them one at a time.")
    limits = min(s.places[0] for s in all_), max(s.places[-1] for s in all_)
    lines = [scene.curve(limits) for scene in all_]  # before anything is drawn, since this may refuse
    if labels is None:
        names = _names(all_)
    else:
        names = [label(name, 60) for name, fit in zip(labels, listed, strict=True) for _ in fit.targets]
    ax, palette = canvas(ax), cycle(COLOURS)
    means = [name for name, scene in zip(names, all_, strict=True) if _is_mean(scene)]
    colours = {name: ink() if name in means[:1] else next(palette) for name in dict.fromkeys(names)}
    targets, tints = [label(scene.name) for scene in all_], [colours[name] for name in names]
    for target in dict.fromkeys(targets):
        own = {scene: tint for scene, tint in zip(all_, tints, strict=True) if label(scene.name) == target}
        _background(ax, own, alone=len(own) == len(all_))
        _means(ax, own, alone=len(own) == len(all_))
    for i, (name, scene, line) in enumerate(zip(names, all_, lines, strict=True)):
        many = names.count(name) > _FEW
        style = {"lw": 1, "alpha": 0.45, "zorder": 1.5} if many else {"lw": 2.2}
        shown = None if names.index(name) < i else f"{name} ({names.count(name)} fits)" if many else name
        _line(ax, scene, line, color=colours[name], label=shown, gid="fit", **style)
    _ticks(ax, all_)
    ax.set(xlabel=label(all_[0].x), ylabel=", ".join(dict.fromkeys(targets)))
    if at:
        caption(ax, "Curves at " + ", ".join(label(f"{name} = {value}") for name, value in at.items()))
    legend(ax)
    return ax


def _ticks(ax: Axes, all_: list[Scene]) -> None:
    if levels := all_[0].levels:
        step = -(-len(levels) // 12)
        ax.set_xticks(range(0, len(levels), step), [label(str(level), 14) for level in levels[::step]])
        ax.set_xlim(-0.5, len(levels) - 0.5)
    elif len(places := np.unique(np.concatenate([scene.places for scene in all_]))) <= 4:
        ax.set_xticks(places)


def _names(all_: list[Scene]) -> list[str]:
    """A few fits of one name are told apart by number. Many are a bundle, which keeps its name."""
    names = list(map(_name, all_))
    return [
        f"{name} ({names[: i + 1].count(name)})" if 1 < names.count(name) <= _FEW else name
        for i, name in enumerate(names)
    ]


def _is_mean(scene: Scene) -> bool:
    U = scene.fit.subspace
    return isinstance(scene, OfLaw) and isinstance(U, FunctionsOf) and U.is_plain


def _name(scene: Scene) -> str:
    """In the notation of the lectures."""
    U, target, n = scene.fit.subspace, label(scene.name), "" if isinstance(scene, OfLaw) else "ₙ"
    weighted = ", weighted" if _is_weighted(scene) else ""
    if isinstance(U, FunctionsOf) and U.is_plain:
        return f"E{n}[{target} | {label(U.given)}]{weighted}"
    terms = U if U.finite is None else scene.space.labels(U.finite.terms)
    instruments = ", with instruments" if hasattr(scene.fit, "instruments") else ""
    rows = "" if isinstance(scene, OfLaw) else f", n = {scene.space.dimension:,}"
    return f"Π{n}[{target} | {label(terms)}]{instruments}{weighted}{rows}"


def _is_weighted(scene: Scene) -> bool:
    space: Any = scene.space
    return space.metric is not None if isinstance(scene, OfArrays) else bool(space.relative_weight != 1)


def _laws(own: dict[Scene, str]) -> list[OfLaw]:
    """The first scene under each law."""
    first: dict[Any, OfLaw] = {}
    for scene in own:
        if isinstance(scene, OfLaw):
            first.setdefault((scene.space.law, scene.space.weight), scene)
    return list(first.values())


def _background(ax: Axes, own: dict[Scene, str], alone: bool) -> None:
    """The rows or the density behind the curves of one target. `own` has the colour of each."""
    first, laws = next(iter(own)), _laws(own)
    samples = [cloud for scene in own if not isinstance(scene, OfLaw) and (cloud := scene.cloud)]
    one_sample = all(np.array_equal(cloud.y, samples[0].y) for cloud in samples)
    clouds = [cloud for law in laws if (cloud := law.cloud)]
    if samples and (one_sample or not laws):
        name = label(first.name) if not alone else "data" if one_sample else "the first sample"
        backdrop.dots(ax, samples[0], GREY if alone else own[first], name)
    elif not alone or len(clouds) < len(laws):
        return
    elif len(laws) > 1:  # densities in the plane would hide one another
        backdrop.marginal(ax, clouds, [own[law] for law in laws], label(first.x))
    elif laws[0].is_function or first.at:  # the joint density is not that at the values held fixed
        backdrop.marginal(ax, clouds, [GREY], label(first.x))
    else:
        backdrop.density(ax, clouds[0])


def _means(ax: Axes, own: dict[Scene, str], alone: bool) -> None:
    """One target's conditional mean, unless it is among the fits. Laws that agree on it share a curve."""
    if any(map(_is_mean, own)):
        return
    means: dict[Any, list[OfLaw]] = {}
    for law in _laws(own):
        if law.mean is not None:
            means.setdefault(law.mean, []).append(law)
    for mean, laws in means.items():
        law, name = laws[0], label(laws[0].name)
        name = name if law.is_function else f"E[{name} | {label([law.x, *law.at])}]"
        colour = ink() if alone and len(means) == 1 else own[law]
        with suppress(HilbertError):
            curve = law.through(mean, np.unique(np.concatenate([each.places for each in laws])))
            _line(ax, law, curve, color=colour, lw=1.6, ls="--", label=name, gid="mean", zorder=3)


def _line(ax: Axes, scene: Scene, curve: Curve, **style: Any) -> None:
    """Where a function has values at a few places only, they are marked and not joined."""
    if len(curve[0]) <= (1 if isinstance(scene, OfArrays) else 40):
        style |= {"ls": "none", "marker": "o" if style["gid"] == "mean" else "D", "ms": 6}
    if (style["label"] or "").startswith("_"):  # or matplotlib would leave it out of the legend
        style["label"] = " " + style["label"]
    ax.plot(*curve, **style)
