"""A fit as points and curves over one horizontal variable, for each kind of space."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import sympy as sp
from scipy.stats import qmc

from hilbert.algebra.projection import Projection
from hilbert.ground.arrays import Array
from hilbert.ground.errors import BadInput, HilbertError
from hilbert.ground.lazy import cached_property
from hilbert.ground.printing import listing
from hilbert.probability.values import evaluate
from hilbert.probability.variables import variable
from hilbert.spaces.empirical import Empirical
from hilbert.spaces.euclidean import Euclidean
from hilbert.spaces.functions import FunctionsOf
from hilbert.spaces.l2 import L2
from hilbert.spaces.population import Population
from hilbert.uses.pictures.backdrop import Cloud, bulk, is_discrete
from hilbert.uses.pictures.canvas import number

Curve = tuple[Array, Array]
_DRAWS = 2**17
_GRID = 301


class Scene:
    """Target number j of a fit, over `x`. Other variables are held at the values `at`."""

    levels: Sequence[Any] = ()  # the names of the places 0, 1, …, if x is not a number
    places: Array  # the values of x that are seen, ascending

    def __init__(self, fit: Projection, j: int, x: Any, at: Mapping[str, Any]) -> None:
        self.fit, self.space, self.x, self.at = fit, fit.space, x, at
        self.target, self.image = fit.targets[j], fit.images[j]
        self.name = fit.space.labels(fit.targets, "v")[j]

    @property
    def cloud(self) -> Cloud | None:
        raise NotImplementedError

    def curve(self, limits: tuple[float, float]) -> Curve:
        """A combination of terms has values between those of x; a conditional mean has none."""
        if self.fit.subspace.finite is not None and not self.levels and limits[0] < limits[1]:
            with suppress(BadInput):
                return self.through(self.image, np.linspace(*limits, _GRID))
        return self.through(self.image, self.places)

    def through(self, f: sp.Expr, places: Array) -> Curve:
        if others := sorted({x.name for x in f.free_symbols} - {self.x.name, *self.at}):
            raise BadInput(
                f"The fitted values depend on {listing(others)} as well as on {self.x}. "
                f"Hold the others fixed: at={{{others[0]!r}: value}}."
            )
        points = np.array(self.levels, dtype=object) if self.levels else places
        return places, evaluate(f, {self.x.name: points, **self.at})


class OfLaw(Scene):
    space: Population

    def __init__(self, fit: Projection, j: int, x: Any, at: Mapping[str, Any]) -> None:
        super().__init__(fit, j, x, at)
        law = self.space.law
        for parameter in law.free(law.variable(self.image)):
            number(parameter)
        if not law.is_numeric([x.name]):
            law.require_numeric()

    def _draw(self, y: sp.Expr) -> Cloud:
        fs = [self.x, y, self.space.weight]
        names = sorted({x.name for f in fs for x in f.free_symbols})
        # Sobol points, since the noise of random ones shows in a density.
        uniforms = qmc.Sobol(max(self.space.law.width(names), 1), rng=0).random(_DRAWS).T
        values = evaluate(fs, self.space.law.at(uniforms, names))
        return Cloud(*values[values[:, 2] > 0].T)

    @cached_property
    def cloud(self) -> Cloud | None:
        """None if only some moments of the target are known."""
        law = self.space.law
        drawable = law.is_numeric(self.target.free_symbols) and not law.free(law.variable(self.target))
        return self._draw(self.target) if drawable else None

    @cached_property
    def places(self) -> Array:
        x, _, weights = self.cloud or self._draw(sp.S.Zero)
        seen: Array = np.unique(x)
        low, high = bulk(x, weights)
        if not is_discrete(x):
            return _thinned(seen, (low, high))
        return seen if len(seen) <= 8 else seen[(low <= seen) & (seen <= high)]

    @property
    def is_function(self) -> bool:
        """Whether the target is a function of x."""
        return {x.name for x in self.target.free_symbols} <= {self.x.name}

    @cached_property
    def mean(self) -> sp.Expr | None:
        """E[target | x], where the space can find it."""
        if self.is_function:
            return self.target
        with suppress(HilbertError):
            return variable(self.space.expect(self.target, given=[self.x, *self.at]))
        return None


class OfData(Scene):
    space: Empirical

    def __init__(self, fit: Projection, j: int, x: Any, at: Mapping[str, Any]) -> None:
        super().__init__(fit, j, x, at)
        try:
            self._x = self.space.values(x)
        except BadInput:
            codes, self.levels = self.space.groups([x]).levels[0]
            self._x = codes.astype(float)
        seen = np.unique(self._x)
        self.places = seen if self.levels or len(seen) <= 10 * _GRID else _thinned(seen, (seen[0], seen[-1]))

    @cached_property
    def cloud(self) -> Cloud:
        return Cloud(self._x, self.space.values(self.target), self.space.values(self.space.relative_weight))


class OfArrays(Scene):
    """In ℝⁿ a fit has values at its rows and nowhere else. `x` is a name, with a value for each row."""

    space: Euclidean

    def __init__(self, fit: Projection, j: int, x: Any, at: Mapping[str, Any]) -> None:
        name, self._x = _column(fit, x)
        super().__init__(fit, j, name, at)
        self.places, first, self._which = np.unique(self._x, return_index=True, return_inverse=True)
        fitted = _floats(self.image)
        self._heights = fitted[first]
        if at or np.abs(self._heights[self._which] - fitted).max() > 1e-9 * np.abs(fitted).max():
            raise BadInput(f"The fitted values are not a function of {name}. Use Empirical, with x= and at=.")

    @cached_property
    def cloud(self) -> Cloud:
        weights = None if self.space.metric is None else self.space.metric.weights
        weights = np.ones(len(self._x)) if weights is None else np.asarray(weights, dtype=float)
        return Cloud(*(line[weights > 0] for line in (self._x, _floats(self.target), weights)))

    def curve(self, limits: tuple[float, float]) -> Curve:
        return self.places, self._heights


def scenes(fits: Sequence[Projection], x: Any, at: Mapping[Any, Any]) -> list[Scene]:
    at = {str(name): value for name, value in at.items()}
    random = [fit for fit in fits if isinstance(fit.space, L2)]
    across = _coordinate(random, x, at) if random else None
    kinds = (
        (Population, OfLaw, across),
        (Empirical, OfData, across),
        (Euclidean, OfArrays, None if random else x),
    )
    found: list[Scene] = []
    for fit in fits:
        matches = [(kind, over) for space, kind, over in kinds if isinstance(fit.space, space)]
        if not matches:
            raise BadInput(f"The vectors of {fit.space!r} have no values to draw. Use geometry(fit).")
        kind, over = matches[0]
        found += [kind(fit, j, over, at) for j in range(len(fit.targets))]
    return found


def _coordinate(fits: Sequence[Projection], x: Any, at: Mapping[str, Any]) -> sp.Symbol:
    """The one that is asked for; or the only one in the subspaces, or failing that in the targets."""
    if x is not None:
        if not isinstance(x, str | sp.Symbol):
            raise BadInput("x must be one coordinate, as a symbol or by name.")
        for fit in fits:
            fit.space.vectors([str(x)])
        return variable(x)
    leaves = [U for fit in fits for U in fit.subspace.leaves()]
    used = [
        f
        for U in leaves
        for f in ([*U.given, *U.times] if isinstance(U, FunctionsOf) else U.spanning().terms)
    ]
    parameters = {
        p.name for fit in fits if isinstance(fit.space, Population) for p in fit.space.law.parameters
    }
    for fs in (used, [v for fit in fits for v in fit.targets]):
        if names := sorted({x.name for f in fs for x in f.free_symbols} - parameters - at.keys()):
            break
    if len(names) != 1:
        raise BadInput(
            f"A curve runs over one variable, and these fits have {listing(names) or 'none'}. "
            "Name it with x=, and hold any others fixed with at={name: value}."
        )
    return sp.Symbol(names[0])


def _column(fit: Projection, x: Any) -> tuple[Any, Array]:
    """The name and values of the horizontal variable in ℝⁿ."""
    space = fit.space
    if x is not None and not isinstance(x, str):
        column = space.one(x)
        return space.labels(column, "x")[0] if hasattr(x, "name") else "x", _floats(column[0])
    terms = space.join([span.terms for span in fit.subspace.spans()])
    columns = [(name, _floats(terms[j])) for j, name in enumerate(space.labels(terms))]
    chosen = [(name, values) for name, values in columns if (np.ptp(values) if x is None else name == x)]
    if len(chosen) != 1:
        raise BadInput(
            f"A curve runs over one variable, and the columns are {listing(name for name, _ in columns)}. "
            "Pass x=, as one of those names or as a value for each row."
        )
    return chosen[0]


def _floats(vector: Any) -> Array:
    if isinstance(vector, sp.MatrixBase):
        return np.array(list(map(number, vector)))
    return np.asarray(vector, dtype=float)


def _thinned(seen: Array, limits: tuple[float, float]) -> Array:
    """Some of the ascending values, evenly spread between the limits."""
    places: Array = np.unique(
        seen[np.searchsorted(seen, np.linspace(*limits, _GRID)).clip(max=len(seen) - 1)]
    )
    return places
