"""A distribution given by the formula of its density."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import sympy as sp

from hilbert.ground.errors import BadInput, TooLarge
from hilbert.ground.lazy import cached_property
from hilbert.ground.printing import latex
from hilbert.ground.timelimit import OutOfTime, within
from hilbert.probability.distribution import Array, Distribution, Points, Printer, Univariate, parameter
from hilbert.probability.evaluation import compute
from hilbert.probability.families.nested import Level, Limit, logarithm, outermost

_CHECKED = 24  # values of the earlier coordinates at which the integral is checked


class Density(Distribution):
    """`Density(expression, (x, low, high), ...)`, with one range for each coordinate.

    The variables may be the coordinates themselves, or stand for them in order. Bounds may be infinite, and
    may hold earlier coordinates or the other variables.
    """

    def __init__(self, expression: object, *limits: Sequence[object]) -> None:
        if not limits or not all(isinstance(r, tuple | list | sp.Tuple) and len(r) == 3 for r in limits):
            raise BadInput("Density takes an expression and then (variable, low, high) for each coordinate.")
        self.variables: tuple[sp.Symbol, ...] = tuple(parameter(limit[0]) for limit in limits)
        names = {x.name for x in self.variables if isinstance(x, sp.Symbol)}
        if len(names) != len(limits):
            raise BadInput("Each range of a Density starts with a symbol of its own: (x, low, high).")
        self.size = len(limits)
        self.parameters = (parameter(expression), *(_bound(end) for limit in limits for end in limit[1:]))
        self._rename({x.name: x for x in self.variables})

    def _rename(self, new: dict[str, sp.Symbol]) -> None:
        symbols = set().union(*(p.free_symbols for p in self.parameters))
        swap = {x: new[x.name] for x in symbols if x.name in new}
        self.parameters = tuple(p.xreplace(swap) for p in self.parameters)
        self.variables = tuple(new[x.name] for x in self.variables)

    @property
    def expression(self) -> sp.Expr:
        return self.parameters[0]

    @property
    def limits(self) -> tuple[Limit, ...]:
        """(variable, low, high), outermost first: a bound holds only variables that come before it."""
        rest = list(zip(self.variables, self.parameters[1::2], self.parameters[2::2], strict=True))
        ordered = []
        while rest:
            inner = [x for x, _, _ in rest]
            ready = [r for r in rest if not (r[1].has(*inner) or r[2].has(*inner))]
            if not ready:
                raise BadInput("the bounds of its variables refer to one another. Nest the ranges.")
            ordered.append(ready[0])
            rest.remove(ready[0])
        return tuple(ordered)

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return super().free_symbols - set(self.variables)

    def bind(self, coordinates: tuple[sp.Symbol, ...]) -> Density:
        if len(coordinates) != self.size:
            return self
        if clash := {x.name for x in self.free_symbols} & {x.name for x in coordinates}:
            raise BadInput(f"its density holds {min(clash)} but gives no range for it. Use one symbol.")
        other = copy.copy(self)
        if {x.name for x in coordinates} == {x.name for x in self.variables}:
            other._rename({x.name: x for x in coordinates})
        else:
            other._rename({x.name: c for x, c in zip(self.variables, coordinates, strict=True)})
        ranges = {x: (x, low, high) for x, low, high in other.limits}
        return (LineDensity if self.size == 1 else Density)(
            other.expression, *(ranges[x] for x in coordinates)
        )

    def map(self, change: Callable[[sp.Expr], sp.Expr]) -> Self:
        other = super().map(change)
        other.__dict__.pop("_levels", None)
        return other

    @cached_property
    def _levels(self) -> Level:
        return outermost(self.expression, self.limits)

    def _outermost(self, points: int) -> Level:
        self._levels.allow(points)
        return self._levels

    def check(self, points: Points | None) -> None:
        given = {x.name: (points or {})[x.name] for x in self.free_symbols}
        extremes = [pick(values) for values in given.values() for pick in (np.argmin, np.argmax)]
        rows = [*extremes, *range(_CHECKED // self.size**2)]
        try:
            totals = self._outermost(0).log_total({name: values[rows] for name, values in given.items()})
        except TooLarge:
            with contextlib.suppress(OutOfTime, NotImplementedError):
                if within(2.0, lambda: sp.integrate(self.expression, *reversed(self.limits))) == 1:
                    return
            raise
        logs, error = np.reshape(totals, (2, -1))
        if np.any(wrong := abs(logs) > 1e-8 + 100 * error):
            i = int(np.argmax(wrong))
            where = "".join(f" at {name} = {values[rows[i]]:.4g}" for name, values in sorted(given.items()))
            total = f"{np.exp(logs[i]):.10g}" if logs[i] < 300 else "infinity"
            raise BadInput(f"its density integrates to {total}{where}, not to 1. Divide it by its integral.")
        if np.all(error > 1e-3):
            raise BadInput("its density has a pole or a tail too heavy to integrate. Check the formula.")

    def transform(self, u: Array, points: Points) -> list[Array]:
        known = dict(points)
        level: Level | None = self._outermost(u[0].size)
        for row in u:
            assert level
            known[level.x.name], level = level.quantile(row, known), level.inner
        return [known[x.name] for x in self.variables]

    def show(self, write: Printer) -> str:
        ranges = [" < ".join(map(write, (low, x, high))) for x, low, high in self.limits]
        inside = ", ".join([write(self.expression), *ranges])
        return rf"\operatorname{{Density}}\left({inside}\right)" if write is latex else f"Density({inside})"

    def _key(self) -> tuple[object, ...]:
        return self.variables, self.parameters


class LineDensity(Density, Univariate):
    """The `Density` of one coordinate. Its numeric arguments are the values of its free symbols."""

    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        return self.parameters[1], self.parameters[2]

    def density(self, x: sp.Expr) -> sp.Expr:
        return self.expression.xreplace({self.variables[0]: x})

    def arguments(self, points: Points) -> tuple[Array, ...]:
        return tuple(points[name] for name in sorted(x.name for x in self.free_symbols))

    def _given(self, theta: tuple[Array, ...]) -> dict[str, Array]:
        return dict(zip(sorted(x.name for x in self.free_symbols), theta, strict=True))

    def quantile(self, u: Array, *theta: Array) -> Array:
        return self._outermost(np.broadcast(u, *theta).size).quantile(u, self._given(theta))

    def upper_quantile(self, q: Array, *theta: Array) -> Array:
        return self.quantile(1 - q, *theta)

    def cdf(self, x: Array, *theta: Array) -> Array:
        return self._outermost(np.broadcast(x, *theta).size).cdf(x, self._given(theta))

    def sf(self, x: Array, *theta: Array) -> Array:
        return 1 - self.cdf(x, *theta)

    def log_density(self, x: Array, *theta: Array) -> Array:
        points = self._given(theta) | {self.variables[0].name: x}
        low, high = (compute(end, points) for end in self.support)
        return np.where((x < low) | (x > high), -np.inf, logarithm(self.expression, points))


def _bound(end: object) -> sp.Expr:
    infinite = isinstance(end, float | sp.Expr) and end in (sp.oo, -sp.oo)
    return (sp.oo if end == sp.oo else -sp.oo) if infinite else parameter(end)
