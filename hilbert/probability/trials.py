"""Admissible values for symbolic parameters. What fails for every one of them is taken to fail always."""

import random
from collections.abc import Iterable, Iterator, Sequence

import sympy as sp

from hilbert.probability.extremes.bounds import Bounds

# Tiny, moderate and huge, and none so round that a false identity would hold.
_VALUES = [sp.Rational(*pair) for pair in ((37, 101), (10**9, 7), (1, 7 * 10**9), (271, 103))]
_VALUES += [-value for value in _VALUES]
_MOST = 16


def trials(
    symbols: Iterable[sp.Symbol], assumptions: Sequence[sp.Basic], bounds: Bounds
) -> Iterator[dict[sp.Symbol, sp.Expr]]:
    choices = {x: _candidates(x, bounds) for x in sorted(symbols, key=str)}
    claims = [claim for claim in assumptions if claim.free_symbols <= set(choices)]
    rng, seen, found = random.Random(0), set(), 0
    for attempt in range(200 if all(choices.values()) else 0):
        values = tuple(c[attempt % len(c)] if attempt < 6 else rng.choice(c) for c in choices.values())
        if values not in seen and found < _MOST:
            seen.add(values)
            trial = dict(zip(choices, values, strict=True))
            if all(claim.xreplace(trial) is not sp.false for claim in claims):
                found += 1
                yield trial


def _candidates(x: sp.Symbol, bounds: Bounds) -> list[sp.Expr]:
    low, high = bounds(x)[:2]
    near = [sp.Rational(end) + v for end in (low, high) if 0 < abs(end) < sp.oo for v in _VALUES]
    whole = [sp.Integer(n) for n in (7, 1000, 2, 1, -3)]
    return [
        value
        for value in (whole if x.is_integer else [*_VALUES, *near, *whole[:1]])
        if low <= value <= high and (x.is_integer or not x.is_irrational)
    ]
