"""Evidence that E[∏|fᵢ|^pᵢ] is infinite: a path along which the integrand does not die away.

In a chart, each end of the support and each pole is approached as exp(−t). The integral over t diverges
unless t times the integrand falls, which is judged at three depths far beyond the range of floats.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import sympy as sp

from hilbert.ground.printing import listing, text
from hilbert.probability.distribution import Array
from hilbert.probability.extremes.bounds import Bounds
from hilbert.probability.extremes.chart import BITS, Chart
from hilbert.probability.extremes.precise import Lost, Number, context, steady
from hilbert.probability.variables import Applied

Powers = Sequence[tuple[sp.Expr, float]]
# For a depth t: the point z, and the logarithm of the volume that it stands for.
Path = Callable[[Number], tuple[list[Number], Number]]
_WORK = 360  # rays times axes
# (greatest depth, bits), tried in turn until one can be evaluated.
_TAILS = (800, 4000), (48, BITS), (20, BITS), (7, 4000)
_POLES = ((160, 1200),)
_ROOT = 1200


class Integrand:
    """∏|fᵢ|^pᵢ times the density, over a chart."""

    def __init__(self, chart: Chart, powers: Powers, bounds: Bounds) -> None:
        self.chart, self.bounds = chart, bounds
        self.powers = [(steady(f), p) for f, p in powers]
        self._parts = [f for f, _ in self.powers] + [f for _, f in chart.formulas if isinstance(f, sp.Expr)]
        self._opaque = any(f.has(Applied) for f in self._parts)
        self._wavy = any(f.has(sp.sin, sp.cos, sp.tan, sp.frac, sp.Mod) for f in self._parts + chart.factors)
        self._variable_powers = any(
            p.exp.free_symbols and p.base.free_symbols
            for f in self._parts + chart.factors
            for p in f.atoms(sp.Pow)
        )

    def cause(self) -> str | None:
        """Why the integral is infinite, or None if nothing shows it to be."""
        bases = self._bases()
        for names, path in itertools.islice(self._rays(bases), max(4, _WORK // max(len(self.chart.axes), 1))):
            if self._diverges(path, _TAILS, self._wavy):
                return f"it grows too fast in a tail, or near an end of the range, of {listing(names)}"
        for g in self._denominators():
            for path in self._poles(g, bases):
                if self._diverges(path, _POLES, False):
                    return "it has a pole inside the support" + (
                        "" if "\0" in str(g) or g.has(Applied) else f", where {text(g)} = 0"
                    )
        return None

    def _height(self, path: Path, t: float, bits: int) -> tuple[Number, Number]:
        """At depth t, the logarithms of the integrand and of the same without the density."""
        mp = context(bits)
        z, volume = path(mp.mpf(t))
        at, density = self.chart.point(z, bits)
        if not (mass := density()) or not all(values := [abs(at(f)) for f, _ in self.powers]):
            return mp.ninf, mp.ninf
        size = mp.fsum(p * mp.log(value) for value, (_, p) in zip(values, self.powers, strict=True))
        height = volume + mp.log(mass) + size
        if at.saturated and mp.mag(height) > 4000:
            return mp.inf * mp.sign(height), size
        if at.blur > 1e-6 * max(1, abs(height)):
            raise Lost
        return height, size

    def _rises(self, path: Path, depth: float, bits: int, wavy: bool, slack: float = 0) -> bool:
        jitters = (0, 0.013, 0.029, 0.047, 0.071) if wavy else (0,)
        (a, first), (b, _), (c, last) = (
            max(self._height(path, depth / n + j, bits) for j in jitters) for n in (4, 2, 1)
        )
        if abs(c) == np.inf:
            return bool(c > 0)
        # However slowly a density falls, it has a finite integral: the variable itself must grow.
        if last < first + 0.5 + 2 * wavy or c - a < -2.04 * np.log(2):
            return False
        if wavy or -np.inf in (a, b):
            return bool(c > b - 1)
        # Fit a constant + slope·t + bend·log t: a logarithmic factor alone can decide.
        slope, bend = (c - 2 * b + a) / (depth / 4), (3 * b - 2 * a - c) / np.log(2)
        tolerance = slack + 1e-7 + 20 * min(abs(bend), 4) / depth**2
        return bool(c - b > -1.02 * np.log(2) and slope > -tolerance)

    def _diverges(self, path: Path, depths: Sequence[tuple[int, int]], wavy: bool) -> bool:
        if self._opaque:
            # Floats limit a Python function to modest depths, so all that can be reached must agree.
            verdicts: list[bool] = []
            for depth in (16, 28 if depths is _POLES else 48, 5):
                with contextlib.suppress(Lost):
                    if depth > 5 or not verdicts:
                        verdicts.append(self._rises(path, depth, BITS, wavy, 1e-3))
                    if not verdicts[-1]:
                        return False
            return bool(verdicts)
        with contextlib.suppress(Lost):
            if (far := self._height(path, 48, BITS)[0]) == -np.inf or far < self._height(path, 24, BITS)[
                0
            ] - 4:
                return False
        for depth, bits in depths:
            with contextlib.suppress(Lost):
                return self._rises(path, depth, bits, wavy)
        return False

    @np.errstate(all="ignore")
    def _bases(self) -> list[Array]:
        """Where the other coordinates rest while some move: the centre, and where the integrand lives."""
        axes = self.chart.axes
        bases = [0.1 * np.sqrt(np.arange(2.0, len(axes) + 2) + 0.37) % 0.3]
        if len(axes) > 1:
            z = self.chart.sample(2.0)
            size = sum(p * np.log(abs(self.chart.values(f, z))) for f, p in self.powers)
            bases.append(z[:, np.argmax(np.nan_to_num(size, nan=-np.inf))])
        return bases

    def _rays(self, bases: list[Array]) -> Iterator[tuple[list[sp.Symbol], Path]]:
        axes = self.chart.axes
        free = [i for i, axis in enumerate(axes) if axis.ends]

        def ray(base: Array, speeds: dict[int, float], ridge: bool = False) -> tuple[list[sp.Symbol], Path]:
            def path(t: Number) -> tuple[list[Number], Number]:
                # On a ridge such as X = Y the offsets shrink, and so does the volume.
                shrink = t.context.exp(-t) if ridge else 1
                z = [speeds[i] * t + x * shrink if i in speeds else x for i, x in enumerate(base.tolist())]
                return z, -t * (len(speeds) - 1) * ridge

            return [axes[i].coordinate for i in speeds], path

        def moved(base: Array, i: int, value: float) -> Array:
            return np.where(np.arange(len(base)) == i, value, base)

        # The heaviest tails first, since in many dimensions not all are followed.
        free.sort(key=lambda i: -self.bounds(axes[i].coordinate).rate)
        ends = [(i, sign) for i in free for sign in axes[i].ends]
        for base, (i, sign) in itertools.product(bases, ends):
            yield ray(base, {i: sign})
        if 2 < len(free) <= 4:
            for corner in itertools.product(*(axes[i].ends for i in free)):
                yield ray(bases[0], dict(zip(free, corner, strict=True)))
        for (i, sign), j in itertools.product(ends, range(len(axes))):
            m = axes[j].atoms
            shares = np.unique(np.linspace(0, m - 1, 8).round() + 0.5) / m if m else np.array([0.004, 0.996])
            for rest in np.log(shares / (1 - shares)) if i != j else ():
                yield ray(moved(bases[-1], j, rest), {i: sign})
        for i, sign in ends:
            names, path = ray(bases[0], {i: sign})
            yield from ((names, bent) for bent in self._creeping(path, [i]))
        pairs = [
            ((i, j), first, second) for (i, first), (j, second) in itertools.combinations(ends, 2) if i != j
        ]
        for a, b, ridge in ((1, 1, False), (1, 1, True), (1, 0.5, False), (0.5, 1, False)):
            for (i, j), first, second in pairs:
                yield ray(bases[0], {i: a * first, j: b * second}, ridge)
        for ((i, j), first, second), offset in itertools.product(pairs, (0.9, -0.7)):
            yield ray(moved(bases[0], j, offset), {i: first, j: second})

    def _denominators(self) -> list[sp.Expr]:
        """The expressions at whose zeros the integrand may be infinite."""
        found: list[sp.Expr] = []
        for node in (node for f in self._parts for node in sp.preorder_traversal(f)):
            if node.is_Pow and not node.exp.is_nonnegative:
                found.append(node.base)
            elif node.func in (sp.tan, sp.sec, sp.cot, sp.csc):
                found.append((sp.cos if node.func in (sp.tan, sp.sec) else sp.sin)(node.args[0]))
            elif node.func in (sp.gamma, sp.coth, sp.csch):
                found.append(node.args[0])
            elif node.func is sp.exp:  # a logarithmic pole matters only in an exponent
                found += [g.args[0] for g in node.atoms(sp.log)]
            elif type(node) is Applied:
                found.append(1 / node)
        axes = {axis.z for axis in self.chart.axes}
        kept = (g for f in found for g in _zero_sets(f) if g.free_symbols and axes.isdisjoint(g.free_symbols))
        return [g for g in dict.fromkeys(kept) if self.bounds(g).low <= 0 <= self.bounds(g).high]

    def _poles(self, g: sp.Expr, bases: list[Array]) -> Iterator[Path]:
        """Paths into zeros of g: across a surface, or into a point where several squares vanish together."""
        axes = [i for i, axis in enumerate(self.chart.axes) if not axis.discrete]
        squares = g.is_Add and all(self.bounds(term).low >= 0 for term in g.args)
        system = [_zero_sets(term)[-1] for term in g.args] if squares else [g]
        if 1 < len(self.chart.axes) <= 8:
            bases = [
                *bases,
                *(z + 0.01 * bases[0] for z in self.chart.lowest(sp.Abs(g, evaluate=False))[-2:]),
            ]
        for base in bases:
            starts: list[tuple[list[Number], list[int]]] = [(base.tolist(), [])]
            for h in system:
                # A zero is crossed by any axis that moves h, so the first to find one will do.
                starts = [
                    (root, [*used, i])
                    for z, used in starts
                    for i, roots in itertools.islice(self._crossings(h, z, set(axes) - set(used)), 1)
                    for root in roots
                ][:12]
            for (root, used), sign in itertools.product(starts, (1, -1)):
                yield (path := _approach(root, used, sign))
                yield from self._creeping(path, used)

    def _creeping(self, path: Path, moving: list[int]) -> Iterator[Path]:
        """The path, with a coordinate in an exponent within 1/t of an end. That is where E[U^−V] diverges."""
        for j, axis in enumerate(self.chart.axes if self._variable_powers else ()):
            for sign in axis.ends if j not in moving else ():

                def bent(t: Number, j: int = j, sign: int = sign) -> tuple[list[Number], Number]:
                    z, volume = path(t)
                    return [*z[:j], sign * (t.context.log(t) + 4), *z[j + 1 :]], volume

                yield bent

    def _crossings(
        self, g: sp.Expr, z: list[Number], axes: set[int]
    ) -> Iterator[tuple[int, list[list[Number]]]]:
        grid = np.sinh(np.linspace(-5, 5, 1800) + 1e-3)
        for i in sorted(axes, reverse=True):
            line = np.repeat(np.array(z, dtype=float)[:, None], len(grid), axis=1)
            line[i] = grid
            size = abs(self.chart.values(g, line))
            # At a zero |g| falls to a small part of what it is a few points away.
            dips = (size[3:-3] < size[2:-4]) & (size[3:-3] <= size[4:-2])
            dips &= size[3:-3] < 0.7 * np.minimum(size[:-6], size[6:])
            near = sorted(grid[3:-3][dips], key=abs)[:6]
            solve = self._zoom if g.has(Applied) else self._root
            if roots := [root for start in near if (root := solve(g, z, i, start))]:
                yield i, roots

    def _zoom(self, g: sp.Expr, z: list[Number], i: int, start: float) -> list[Number] | None:
        """The least |g| near `start`, as closely as floats can tell."""
        line = np.repeat(np.array(z, dtype=float)[:, None], 201, axis=1)
        for width in 0.02 * (1 + abs(start)) * 0.01 ** np.arange(8):
            line[i] = start + np.linspace(-width, width, 201)
            start = line[i, np.argmin(np.nan_to_num(abs(self.chart.values(g, line))))]
        return [*z[:i], float(start), *z[i + 1 :]]

    def _root(self, g: sp.Expr, z: list[Number], i: int, start: float) -> list[Number] | None:
        """Schröder's iteration, which converges quadratically to a zero of any order."""
        mp = context(_ROOT)
        x, step = mp.mpf(start), mp.mpf(1e-3)

        def place(x: Number) -> list[Number]:
            return [*z[:i], x, *z[i + 1 :]]

        for _ in range(14):
            h = abs(step) ** 3 * 1e-9 if abs(step) > 1e-20 else abs(step) * 1e-60
            try:
                a, b, c = (self.chart.point(place(x + k * h), _ROOT)[0](g) for k in (-1, 0, 1))
            except Lost:  # cancelled to nothing, or on the pole itself
                return place(x)
            slope, curve = (c - a) / (2 * h), (a - 2 * b + c) / h**2
            if not b or abs(step) < 1e-90:
                return place(x)
            if slope**2 == b * curve or abs(step := b * slope / (slope**2 - b * curve)) > 1:
                return None
            x -= step
        return None


def _approach(root: list[Number], axes: list[int], sign: int) -> Path:
    def path(t: Number) -> tuple[list[Number], Number]:
        # Far out in a tail the density changes fast, so start closer.
        step = sign * t.context.exp(-t - 2 * max(abs(root[i]) for i in axes))
        return [step * (1 + 0.37 * i) + x if i in axes else x for i, x in enumerate(root)], -t * len(axes)

    return path


def _zero_sets(g: Any) -> list[sp.Expr]:
    """Simpler expressions, one of which vanishes wherever g does."""
    if g.is_Mul:
        return [h for factor in g.args for h in _zero_sets(factor)]
    if (g.is_Pow and g.exp.is_positive) or g.func is sp.Abs:
        return _zero_sets(g.args[0])
    return [g]
