"""A joint law, written one coordinate at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from hilbert.ground.arrays import require_room
from hilbert.ground.columns import Columns
from hilbert.ground.errors import BadInput
from hilbert.ground.lazy import cached_property
from hilbert.ground.printing import latex, listing, text
from hilbert.ground.scalars import count
from hilbert.probability import validation
from hilbert.probability.distribution import Array, Distribution, Points, Printer, Shape
from hilbert.probability.evaluation import compute
from hilbert.probability.extremes.bounds import Bounds
from hilbert.probability.families.finite import rows_of
from hilbert.probability.families.unknown import Unknown
from hilbert.probability.steps import Step, conditioned_on, conditions, read
from hilbert.probability.substitution import substitution
from hilbert.probability.variables import variable

Names = Iterable[str | sp.Symbol] | None
_PROBE = 256
_SHOWN = 12


class Law:
    """Each coordinate in order, given the earlier ones: a distribution, or a plain expression.

    >>> from hilbert.distributions import Normal, Uniform
    >>> X, Y = sp.symbols("X Y")
    >>> Law({X: Uniform(0, 1), Y: Normal(X**2, X)})
        X ~ Uniform(0, 1)
    Y | X ~ Normal(X**2, X)
    """

    def __init__(self, model: Mapping[Any, Any], assume: Any = ()) -> None:
        written, self.symbols = read(model)
        self.coordinates: tuple[sp.Symbol, ...] = tuple(x for step in written for x in step.symbols)
        self.parameters: tuple[sp.Symbol, ...] = tuple(self.symbols.values())[len(self.coordinates) :]
        self.steps = tuple(Step(step.symbols, _changed(step.rule, self._own)) for step in written)
        self.stated = tuple(self._own(claim) for claim in conditions(assume))
        self._place = {name: i for i, step in enumerate(self.steps) for name in step.names}
        self._parents: list[tuple[sp.Symbol, ...]] = []
        earlier: list[sp.Symbol] = []
        for step in self.steps:
            self._parents.append(tuple(conditioned_on(step, earlier)))
            earlier += step.symbols
        self._probes: dict[tuple[int, ...], dict[str, Array]] = {}
        # What other modules have worked out about this law, which never changes.
        self.memo: dict[Any, Any] = {}
        self.bounds = Bounds(self.steps)
        self.assumptions: tuple[sp.Basic, ...] = validation.assumptions(self)
        validation.validate(self, written)

    @classmethod
    def of(cls, data: Any) -> Law:
        """Pₙ as a law: each row of `data` has probability 1/n."""
        columns = Columns(data)
        return cls({tuple(columns.names): rows_of(columns)})

    def subs(self, values: Any, value: Any = None) -> Law:
        """The law with values for parameters, and formulas for undefined functions: `{p(X): X / 2}`."""
        change = substitution(self.symbols, self.coordinates, values if value is None else {values: value})
        assume = [change(claim) for claim in self.stated]
        for claim, after in zip(self.stated, assume, strict=True):
            if after is sp.false:
                raise BadInput(f"These values break the law's assumption {text(claim)}.")
        return Law({step.symbols: _changed(step.rule, change) for step in self.steps}, assume)

    def instance(self, names: Names, values: Mapping[sp.Symbol, sp.Expr]) -> Law:
        """The law of the named coordinates and their ancestors, with values for its own parameters."""
        return Law({s.symbols: _changed(s.rule, lambda f: f.xreplace(values)) for s in self.needed(names)})

    # Structure

    def step(self, coordinate: str | sp.Symbol) -> Step:
        return self.steps[self._place[_name(coordinate)]]

    def parents(self, coordinate: str | sp.Symbol) -> tuple[sp.Symbol, ...]:
        """The earlier coordinates in this one's rule; all of them for an `Unknown` without `given`."""
        return self._parents[self._place[_name(coordinate)]]

    def needed(self, names: Names = None) -> list[Step]:
        """The steps of the named coordinates and of their ancestors. Other names are ignored."""
        return [self.steps[i] for i in self._needed(names)]

    def _needed(self, names: Names) -> tuple[int, ...]:
        if names is None:
            return tuple(range(len(self.steps)))
        found, todo = set(), [self._place[name] for name in map(_name, names) if name in self._place]
        while todo:
            if (i := todo.pop()) not in found:
                found.add(i)
                todo += [self._place[x.name] for x in self._parents[i]]
        return tuple(sorted(found))

    def ancestors(self, names: Names) -> tuple[sp.Symbol, ...]:
        """The named coordinates, the rest of their blocks and all that they depend on, in order."""
        return tuple(x for step in self.needed(names) for x in step.symbols)

    def variable(self, f: Any) -> sp.Expr:
        """`f` in the law's own symbols, which are matched by name. Other symbols stay as they are."""
        f = variable(f)
        for x in f.free_symbols:
            if self.symbols.get(getattr(x, "name", ""), x) != x:
                validation.require_consistent(self, x)
        return self._own(f)

    def _own(self, f: sp.Basic) -> sp.Basic:
        swap = {x: own for x in f.free_symbols if (own := self.symbols.get(getattr(x, "name", ""), x)) != x}
        return f.xreplace(swap) if swap else f

    @cached_property
    def functions(self) -> frozenset[sp.Expr]:
        """The undefined functions in the law, as they are applied there."""
        return frozenset().union(*(e.atoms(AppliedUndef) for step in self.steps for e in step.expressions))

    @cached_property
    def signed(self) -> dict[sp.Symbol, sp.Symbol]:
        """For each symbol, its namesake with the assumptions that the law implies, such as positive."""
        return {x: validation.signed(self, x) for x in self.symbols.values()}

    def free(self, f: sp.Basic) -> set[sp.Symbol]:
        """The symbols other than coordinates in f and in the laws of what it depends on."""
        inherited = (step.rule.free_symbols for step in self.needed(f.free_symbols))
        return set(f.free_symbols).union(*inherited).difference(self.coordinates)

    def is_parametric(self, names: Names) -> bool:
        """Whether values for the parameters would make the named coordinates numeric."""
        return not self._symbolic or not any(
            isinstance(step.rule, Unknown) or any(f.has(AppliedUndef) for f in step.expressions)
            for step in self.needed(names)
        )

    def is_numeric(self, names: Names = None) -> bool:
        """Whether the named coordinates can be drawn."""
        return not self._symbolic or self._symbolic.isdisjoint(self._needed(names))

    @cached_property
    def _symbolic(self) -> set[int]:
        return {
            i
            for i, step in enumerate(self.steps)
            if isinstance(step.rule, Unknown)
            or (self.parameters and not step.rule.free_symbols.isdisjoint(self.parameters))
            or (self.functions and any(e.has(AppliedUndef) for e in step.expressions))
        }

    def require_numeric(self) -> None:
        if free := [*self.parameters, *sorted(self.functions, key=str)]:
            raise BadInput(
                f"The law has no value for {listing(free)}. Give one with P.subs({{{text(free[0])}: ...}}), "
                "or use Exact, which keeps symbols."
            )
        if unknown := [x for i in sorted(self._symbolic) for x in self.steps[i].symbols]:
            raise BadInput(f"The law of {listing(unknown)} is Unknown. Name a distribution, or use Exact.")

    # Points

    def width(self, names: Names = None) -> int:
        """How many uniforms `at` takes for the named coordinates."""
        return sum(step.rule.width for step in self.needed(names) if isinstance(step.rule, Distribution))

    def at(self, u: Array, names: Names = None) -> dict[str, Array]:
        """The named coordinates and their ancestors, as quantiles of `width` rows of uniforms."""
        u, used = np.asarray(u, dtype=float), 0

        def transform(rule: Distribution, points: Points) -> list[Array]:
            nonlocal used
            used += rule.width
            rows = np.empty((rule.width, *u.shape[1:]))
            return rule.transform(np.clip(u[used - rule.width : used], 1e-300, 1 - 2**-53, out=rows), points)

        return self._run(transform, u.shape[1:], names)

    def draw(self, shape: Shape, rng: np.random.Generator, names: Names = None) -> dict[str, Array]:
        """Random values of the named coordinates and their ancestors."""
        size = shape if isinstance(shape, tuple) else (shape,)
        return self._run(lambda rule, points: rule.generate(rng, size, points), size, names)

    def sample(self, n: int, seed: Any = None) -> dict[str, Array]:
        """n independent rows, as an array for each coordinate's name. `seed` is as for numpy."""
        try:
            rng = np.random.default_rng(seed)
        except (TypeError, ValueError) as error:
            raise BadInput(f"seed must be a whole number of at least 0, or a Generator: {seed!r}.") from error
        require_room(n := count(n, "n"), 1, "Draw several smaller samples.")
        rows = self.draw(n, rng)
        for name, values in rows.items():
            if not np.isfinite(values).all():
                raise BadInput(f"Some draws of {name} are undefined or too large for a float. Check its law.")
        return rows

    def probe(self, names: Names = None) -> dict[str, Array]:
        """A fixed set of a few hundred typical points, stratified in each coordinate."""
        names = None if names is None else list(names)
        if (key := self._needed(names)) not in self._probes:
            self._probes[key] = self.at(_strata(self.width(names)), names)
        return self._probes[key]

    @np.errstate(all="ignore")
    def _run(
        self, make: Callable[[Distribution, Points], list[Array]], shape: tuple[int, ...], names: Names
    ) -> dict[str, Array]:
        names = None if names is None else list(names)
        if not self.is_numeric(names):
            self.require_numeric()
        points: dict[str, Array] = {}
        for step in self.needed(names):
            if isinstance(step.rule, Distribution):
                points.update(zip(step.names, make(step.rule, points), strict=True))
            else:
                points[step.names[0]] = np.full(shape, compute(step.rule, points), dtype=float)
        return points

    # Display

    def _lines(self, write: Printer) -> list[tuple[str, str]]:
        n = len(self.steps)
        shown = range(n) if n <= _SHOWN else [*range(_SHOWN - 4), n - 2, n - 1]
        lines = [self.steps[i].sides(write, self._parents[i]) for i in shown]
        if n > _SHOWN:
            lines.insert(-2, ("", r"\vdots" if write is latex else f"⋮ ({n - len(lines)} more)"))
        if self.stated:
            lines.append(
                (r"\text{where}\;" if write is latex else "where", ", ".join(map(write, self.stated)))
            )
        return lines

    def __repr__(self) -> str:
        lines = self._lines(text)
        width = max((len(left) for left, _ in lines), default=0)
        return "\n".join(f"{left:>{width}} {right}" for left, right in lines) or "Law({})"

    def _repr_latex_(self) -> str:
        body = r" \\ ".join(f"{left} &{right}" for left, right in self._lines(latex))
        return rf"$\displaystyle \begin{{aligned}} {body} \end{{aligned}}$"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Law) and (self.steps, self.stated) == (other.steps, other.stated)

    def __hash__(self) -> int:
        return hash(self.coordinates)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"memo": {}, "_probes": {}}


@lru_cache(8)
def _strata(width: int) -> Array:
    """A fixed Latin hypercube."""
    strata, rng = np.tile(np.arange(_PROBE), (width, 1)), np.random.default_rng(0)
    return (rng.permuted(strata, axis=1) + rng.random(strata.shape)) / _PROBE


def _name(x: str | sp.Symbol) -> str:
    return x if isinstance(x, str) else getattr(x, "name", "")


def _changed(rule: Distribution | sp.Expr, change: Callable[[sp.Expr], sp.Expr]) -> Distribution | sp.Expr:
    return rule.map(change) if isinstance(rule, Distribution) else change(rule)
