"""Formulas under unknown laws, worked out by brute force on finite laws that have their structure."""

import random
from collections import Counter

import pytest
import sympy as sp

from hilbert import Exact, Law, indicator
from hilbert.distributions import Bernoulli, Unknown
from hilbert.probability.exact.unknown import Bound, Expected, Held
from hilbert.uses.specimens import Specimen

W, X, Y, Z = sp.symbols("W X Y Z")
m, p = sp.Function("m"), sp.Function("p")
LAWS = [
    {(X, Y, Z): Unknown()},
    {X: Unknown(), Y: Unknown(given=()), Z: Unknown()},
    {X: Unknown(), Y: Unknown(mean=X), Z: Unknown(given=Y)},
    {X: Unknown(), Y: Bernoulli(p(X)), Z: Unknown(mean=m(X, Y))},
    {(X, W): Unknown(), Y: X + W, Z: Unknown(given=Y)},
    {(X, W): Unknown(), Y: Bernoulli(p(W + X)), Z: Unknown(given=(Y, W))},
]
VARIABLES = [X, Y, Z, X * Y, Z**2, indicator(X > 0), sp.Abs(Z)]
GIVEN = [X, Y, Z, X, Y, Z, X + Y, X - Y, Y + Z, X**2, X**3, indicator(Z > 0), p(X)]


class Rows:
    """A finite law as a table."""

    def __init__(self, specimen):
        self.change, rows = specimen.change, [({}, sp.S.One)]
        for xs, rule in specimen.law.steps:
            if isinstance(rule, Bernoulli):
                outcomes = [((0,), 1 - rule.p), ((1,), rule.p)]
            else:
                is_formula = isinstance(rule, sp.Expr)
                outcomes = (
                    [((rule,), 1)] if is_formula else [*zip(rule.values, rule.probabilities, strict=True)]
                )
            rows = [
                (
                    at | {x: sp.S(v).xreplace(at) for x, v in zip(xs, values, strict=True)},
                    (w * q).xreplace(at),
                )
                for at, w in rows
                for values, q in outcomes
            ]
        self.points, self.weights = zip(*rows, strict=True)

    def values(self, f):
        if isinstance(f, Expected):
            return self.mean(f.body, f.given, f.args[2])
        inner = {g: self.values(g) for g in f.atoms(Expected) if not g.args[2].has(Bound, Held)}
        filled = (f.xreplace({g: v[i] for g, v in inner.items()}) for i in range(len(self.points)))
        return [self.change(g).xreplace(at) for g, at in zip(filled, self.points, strict=True)]

    def keys(self, given):
        return [*zip(*map(self.values, given), strict=True)] or [()] * len(self.points)

    def mean(self, f, given, at):
        sums, masses = Counter(), Counter()
        for key, value, w in zip(self.keys(given), self.values(f), self.weights, strict=True):
            sums[key], masses[key] = sums[key] + w * value, masses[key] + w
        return [sums[key] / masses[key] if key in masses else sp.Integer(77) for key in self.keys(at)]


@pytest.mark.parametrize("seed", range(48))
def test_nested_conditional_means(seed):
    rng, P = random.Random(seed), Law(LAWS[seed % len(LAWS)])
    H, rows, f = Exact(P), Rows(Specimen(P, 3, True, seed % 5)), sp.S.One
    for _ in range(2):
        f, given = f * rng.choice(VARIABLES), rng.sample(GIVEN, rng.randint(1, 2))
        expected, f = rows.mean(f, given, given), H.expect(f, given=given)
        # Where an event has no chance, the ratio that is not used is 0/0.
        assert all(a == b for a, b in zip(rows.values(f), expected, strict=True) if not a.has(sp.nan))


def test_a_sum_does_not_reveal_a_defined_coordinate():
    H = Exact(Law(LAWS[4]))
    assert H.expect(sp.Abs(Y), given=Y + Z) != sp.Abs(Y)
