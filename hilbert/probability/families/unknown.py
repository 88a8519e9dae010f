"""A distribution about which little or nothing is stated."""

from __future__ import annotations

import copy
from collections.abc import Iterable

import sympy as sp

from hilbert.ground.errors import BadInput
from hilbert.ground.printing import latex
from hilbert.probability.distribution import Distribution, Printer, Range, parameter


class Unknown(Distribution):
    """Any distribution, given all the earlier coordinates, with this conditional mean and variance.

    `given=(Z,)` lets it depend on Z alone, and `given=()` makes it independent. For a block, `mean` and
    `var` are each one value for all coordinates or a list, and `var` may be a covariance matrix.
    """

    def __init__(self, mean: object = None, var: object = None, given: object = None) -> None:
        if given is not None and (isinstance(given, str) or not isinstance(given, Iterable)):
            given = (given,)
        parts = [_entries(part) for part in (mean, var, given)]
        if not all(isinstance(g, sp.Symbol) for g in parts[2] or ()):
            raise BadInput("`given` lists coordinates. Give an expression a name of its own in the law.")
        self._store(*parts)

    def _store(self, *parts: tuple[sp.Expr, ...] | None) -> None:
        self._lengths = tuple(None if part is None else len(part) for part in parts)
        self.parameters = tuple(entry for part in parts for entry in part or ())

    def _part(self, i: int) -> tuple[sp.Expr, ...] | None:
        start, length = sum(n or 0 for n in self._lengths[:i]), self._lengths[i]
        return None if length is None else self.parameters[start : start + length]

    @property
    def mean(self) -> tuple[sp.Expr, ...] | None:
        """In a law, one entry for each coordinate."""
        return self._part(0)

    @property
    def var(self) -> tuple[sp.Expr, ...] | None:
        """In a law, one entry for each coordinate."""
        stated = self._part(1)
        return stated[:: self.size + 1] if stated and len(stated) == self.size**2 else stated

    @property
    def cov(self) -> tuple[tuple[sp.Expr, ...], ...] | None:
        """The covariance matrix, if all of it is stated."""
        stated, k = self._part(1), self.size
        return tuple(stated[k * i : k * i + k] for i in range(k)) if stated and len(stated) == k * k else None

    @property
    def given(self) -> tuple[sp.Symbol, ...] | None:
        return self._part(2)

    def bind(self, coordinates: tuple[sp.Symbol, ...]) -> Unknown:
        other, k = copy.copy(self), len(coordinates)
        mean, var = (part * k if part and len(part) == 1 else part for part in map(self._part, (0, 1)))
        if (mean is not None and len(mean) != k) or (var is not None and len(var) not in (k, k * k)):
            raise BadInput(f"Unknown needs a mean and a variance for each of its {k} coordinates, or none.")
        other.size = k
        other._store(mean, var, self.given)
        return other

    def ranges(self) -> list[Range]:
        return [Range(var, False, "var must not be negative") for var in self.var or ()]

    def show(self, write: Printer) -> str:
        arguments = []
        for i, name in enumerate(("mean", "var", "given")):
            if (part := self._part(i)) is not None:
                inside = ", ".join(map(write, part))
                value = inside if len(part) == 1 else f"({inside})"
                arguments.append(rf"\mathrm{{{name}}}={value}" if write is latex else f"{name}={value}")
        return self._call(write, arguments)

    def _key(self) -> tuple[object, ...]:
        return self.size, self._lengths, self.parameters


def _entries(part: object) -> tuple[sp.Expr, ...] | None:
    if part is None:
        return None
    if isinstance(part, str) or not isinstance(part, Iterable | sp.MatrixBase):
        return (parameter(part),)
    return tuple(entry for item in part for entry in _entries(item) or ())
