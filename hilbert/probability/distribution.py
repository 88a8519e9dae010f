"""What a distribution tells the spaces. Its parameters are expressions, so it may be conditional."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from math import comb
from typing import Any, NamedTuple, Self

import numpy as np
import sympy as sp

from hilbert.ground.printing import latex, text
from hilbert.ground.scalars import exact
from hilbert.probability.evaluation import compute
from hilbert.probability.variables import variable

Array = Any  # a float array, or a float where nothing varies
Points = Mapping[str, Array]
Shape = int | tuple[int, ...]
Printer = Callable[[sp.Expr], str]


def parameter(value: object) -> sp.Expr:
    """A number, a name or an expression, without floats."""
    if type(value) is int:
        return sp.Integer(value)
    return exact(value if isinstance(value, float) else variable(value))


class Range(NamedTuple):
    """The requirement that `margin` is positive, or else nonnegative, and what to call it."""

    margin: sp.Expr
    strict: bool
    wording: str
    whole: bool = False

    @property
    def condition(self) -> sp.Basic:
        return self.margin > 0 if self.strict else self.margin >= 0


def positive(value: sp.Expr, name: str) -> Range:
    return Range(value, True, f"{name} must be positive")


def probability(value: sp.Expr, name: str) -> list[Range]:
    return [Range(margin, False, f"{name} must lie in [0, 1]") for margin in (value, 1 - value)]


class Distribution:
    """The law of `size` coordinates given the earlier ones. Immutable."""

    discrete: bool = False
    size: int = 1
    parameters: tuple[sp.Expr, ...]

    def __init__(self, *parameters: object) -> None:
        self.parameters = tuple(map(parameter, parameters))

    @property
    def width(self) -> int:
        """How many uniforms `transform` takes."""
        return self.size

    @property
    def expressions(self) -> tuple[sp.Expr, ...]:
        """The parameters that are not plain numbers."""
        return tuple(p for p in self.parameters if not p.is_Number)

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return set().union(*(p.free_symbols for p in self.expressions))

    def map(self, change: Callable[[sp.Expr], sp.Expr]) -> Self:
        """The same family with `change` applied to each parameter."""
        other = copy.copy(self)
        other.parameters = tuple(p if p.is_Number else change(p) for p in self.parameters)
        return other

    def bind(self, coordinates: tuple[sp.Symbol, ...]) -> Distribution:
        """This distribution as the law of the given coordinates."""
        return self

    def ranges(self) -> list[Range]:
        """What the parameters must satisfy."""
        return []

    def check(self, points: Points | None) -> None:
        """Raise BadInput for a fault that `ranges` cannot state.

        `points` are typical values of the earlier coordinates, or None while parameters are symbolic.
        """

    def arguments(self, points: Points) -> tuple[Array, ...]:
        """The parameters' values at given values of the earlier coordinates."""
        return self.evaluated(self.parameters, points)

    @staticmethod
    def evaluated(expressions: Sequence[sp.Expr], points: Points) -> tuple[Array, ...]:
        memo: dict[Any, Any] = {}
        return tuple(e.p / e.q if e.is_Rational else compute(e, points, memo) for e in expressions)

    def transform(self, u: Array, points: Points) -> list[Array]:
        """Each coordinate's values, from `width` rows of uniforms."""
        raise NotImplementedError

    def generate(self, rng: np.random.Generator, shape: tuple[int, ...], points: Points) -> list[Array]:
        """Random draws of each coordinate."""
        return self.transform(np.maximum(rng.random((self.width, *shape)), 2.0**-54), points)

    def show(self, write: Printer) -> str:
        """As on a blackboard; `write` is `text` or `latex`."""
        return self._call(write, [write(p) for p in self.parameters])

    def _call(self, write: Printer, arguments: Sequence[str]) -> str:
        name, inside = type(self).__name__, ", ".join(arguments)
        return rf"\operatorname{{{name}}}\left({inside}\right)" if write is latex else f"{name}({inside})"

    def __repr__(self) -> str:
        return self.show(text)

    def _repr_latex_(self) -> str:
        return f"${self.show(latex)}$"

    def _key(self) -> tuple[object, ...]:
        return self.parameters

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Distribution) and type(self) is type(other) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash((type(self), self.parameters))


class Univariate(Distribution):
    """A family on an interval or, if discrete, on the integers in one.

    Formulas are in the parameters, and None where the family has none. The numeric methods take the
    values from `arguments`, which broadcast against their first argument.
    """

    @property
    def support(self) -> tuple[sp.Expr, sp.Expr]:
        return -sp.oo, sp.oo

    def standard(self) -> tuple[sp.Expr, sp.Expr, Univariate]:
        """Location, scale and Z such that X = location + scale·Z."""
        return sp.S.Zero, sp.S.One, self

    def density(self, x: sp.Expr) -> sp.Expr | None:
        """The density, or the probability if discrete, at an x in the support."""
        return None

    def moment(self, j: int) -> sp.Expr | None:
        """E[Xʲ], where `moment_exists(j)`."""
        return self._from_standard(j, lambda z, i: z.moment(i))

    def moment_exists(self, j: int) -> sp.Basic:
        return sp.true

    def mgf(self, t: sp.Expr) -> sp.Expr | None:
        """E[exp(tX)] for complex t, where `mgf_exists` holds of its real part."""
        return None

    def mgf_exists(self, t: sp.Expr) -> sp.Basic:
        return sp.true

    def partial_moment(self, j: int, x: sp.Expr) -> sp.Expr | None:
        """E[Xʲ; X ≤ x] for a finite x in the support."""
        location, scale, _ = self.standard()
        return self._from_standard(j, lambda z, i: z.partial_moment(i, (x - location) / scale))

    def _from_standard(self, j: int, of: Callable[[Univariate, int], sp.Expr | None]) -> sp.Expr | None:
        location, scale, z = self.standard()
        if z is self:
            return None
        terms = []
        for i in range(j if location == 0 else 0, j + 1):
            if (value := of(z, i)) is None:
                return None
            terms.append(comb(j, i) * location ** (j - i) * scale**i * value)
        return sp.Add(*terms)

    def quantile(self, u: Array, *theta: Array) -> Array:
        """The least x with P(X ≤ x) ≥ u."""
        raise NotImplementedError

    def upper_quantile(self, q: Array, *theta: Array) -> Array:
        """The least x with P(X > x) ≤ q: accurate where 1 − q rounds to 1."""
        raise NotImplementedError

    def cdf(self, x: Array, *theta: Array) -> Array:
        raise NotImplementedError

    def sf(self, x: Array, *theta: Array) -> Array:
        """P(X > x)."""
        raise NotImplementedError

    def log_density(self, x: Array, *theta: Array) -> Array:
        """−∞ outside the support."""
        raise NotImplementedError

    def draw(self, rng: np.random.Generator, shape: tuple[int, ...], *theta: Array) -> Array:
        return self.quantile(np.maximum(rng.random(shape), 2.0**-54), *theta)

    def transform(self, u: Array, points: Points) -> list[Array]:
        return [self.quantile(u[0], *self.arguments(points))]

    def generate(self, rng: np.random.Generator, shape: tuple[int, ...], points: Points) -> list[Array]:
        return [np.asarray(self.draw(rng, shape, *self.arguments(points)), dtype=float)]
