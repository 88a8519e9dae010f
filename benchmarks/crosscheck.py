"""Exact, Quadrature and MonteCarlo check one another on seeded random projections.

Each law has 1 to 4 coordinates: dependent, mixed, shifted and scaled, with kinks in the target and in the
parameters. Run `python -m benchmarks.crosscheck`.
"""

import argparse
import random
from collections import Counter
from typing import NamedTuple

import numpy as np
import sympy as sp
from tqdm import tqdm

from hilbert import Exact, HilbertError, Law, MonteCarlo, Quadrature, indicator, project
from hilbert import distributions as D

R = sp.Rational


class Coordinate(NamedTuple):
    symbol: sp.Symbol
    standard: sp.Expr  # the coordinate without its shift and scale
    kinds: frozenset  # of itself and its ancestors: normal, flat, finite or other
    range: str = "real"  # or unit, positive, count
    root: bool = True


class Generator(random.Random):
    """Unless `wild`, kinks go only where a closed form exists, so that Exact supplies the truth."""

    def __init__(self, seed, wild):
        super().__init__(seed)
        self.wild, self.model, self.coordinates = wild, {}, []

    def number(self):
        return R(self.choice([-7, -5, -3, -2, -1, 1, 2, 3, 5, 7]), self.choice([3, 4, 5]))

    def add(self, x):
        shift = self.choice([0, 0, 0, 3, -50, 5000, 10**9])
        scale = self.choice([1, 1, 1, R(1, 1000), R(1, 2), 7, 10**6])
        if self.coordinates and self.random() < 0.7:
            rule, kind, range_, parents = self.dependent(shift, scale)
        else:
            (rule, kind, range_), parents = self.independent(x, shift, scale), []
        if not isinstance(rule, D.Normal | D.Uniform | D.Laplace):
            shift, scale = 0, scale if isinstance(rule, D.Gamma) else 1
        self.model[x] = rule
        kinds = frozenset([kind]).union(*(parent.kinds for parent in parents))
        self.coordinates.append(Coordinate(x, (x - shift) / scale, kinds, range_, not parents))

    def independent(self, x, shift, scale):
        a, b, p = self.randint(1, 4), self.randint(1, 4), R(self.randint(1, 9), 10)
        common = [
            (D.Normal(shift, scale), "normal", "real"),
            (D.Uniform(shift, shift + scale), "flat", "unit"),
        ]
        rarer = [
            (D.Laplace(shift, scale), "other", "real"),
            (D.Exponential(1 / sp.S(scale)), "other", "positive"),
            (D.Gamma(R(a + b - 1, 2), 1 / sp.S(scale)), "other", "positive"),
            (D.Beta(a, b), "flat", "unit"),
            (D.Density((a + 1) * x**a, (x, 0, 1)), "flat", "unit"),
            (D.Bernoulli(p), "finite", "unit"),
            (D.Binomial(a + 1, p), "finite", "count"),
            (D.Poisson(R(a, 2)), "other", "count"),
            (D.Finite({-1: p / 2, R(1, 2): 1 - p, b: p / 2}), "finite", "real"),
        ]
        return self.choice(3 * common + rarer)

    def dependent(self, shift, scale):
        parent = self.choice(self.coordinates)
        s = parent.standard
        mean, simple = self.choice([(self.number() * s, True)] * 2 + [(self.feature(parent), False)])
        centre = shift + scale * mean
        options = [
            (D.Normal(centre, scale * abs(self.number())), "normal" if simple else "other", "real"),
            (D.Uniform(centre, centre + 2 * scale), "flat" if simple else "other", "real"),
        ]
        if self.may_kink(parent):
            options.append((D.Bernoulli(R(1, 5) + indicator(s > R(2, 5)) / 2), "other", "unit"))
        if parent.range == "unit":
            options.append((D.Bernoulli((1 + 2 * s) / 4), "finite", "unit"))
            options.append((D.Binomial(3, (1 + s) / 3), "finite", "count"))
        if parent.range != "real":
            options.append((D.Poisson((1 + s) / 2), "other", "count"))
            options.append((D.Normal(centre, scale * (1 + s) / 2), "other", "real"))
        if parent.range == "count":
            options.append((D.Gamma(1 + s, 1 / sp.S(scale)), "other", "positive"))
        return *self.choice(options), [parent]

    def may_kink(self, *coordinates):
        kinds = frozenset().union(*(c.kinds for c in coordinates))
        alone = len(coordinates) == 1 and coordinates[0].root
        return self.wild or alone or kinds == {"normal"} or kinds <= {"flat", "finite"}

    def kink(self, g):
        return self.choice([sp.Abs(g), sp.Max(g, 0), indicator(g > 0)])

    def feature(self, c):
        s = c.standard
        if self.may_kink(c) and self.random() < 0.6:
            return self.kink(s - R(self.randint(1, 6), 7))
        if self.wild and self.random() < 0.7:
            return self.choice([sp.atan(s), 1 / (1 + sp.exp(-s)), sp.sqrt(sp.Abs(s)), sp.log(1 + s**2)])
        return s**2 / 2 if c.root else s

    def target(self):
        c, d = (self.choice(self.coordinates) for _ in range(2))
        parts = [self.feature(c), self.number() * self.coordinates[-1].standard * d.standard]
        if c != d and self.may_kink(c, d):
            parts.append(self.kink(c.standard - abs(self.number()) * d.standard - R(1, 11)))
        if d.root and self.random() < 0.4:
            parts.append(sp.cos(d.standard))
        return sp.Add(*parts)


def problem(seed, wild=False):
    """A law, a target and the terms of a span."""
    generator = Generator(seed, wild)
    for x in sp.symbols("W X Y Z")[: generator.randint(1, 4)]:
        generator.add(x)
    chosen = generator.sample(generator.coordinates, min(len(generator.coordinates), generator.randint(1, 3)))
    return Law(generator.model), generator.target(), [1, *(c.symbol for c in chosen)]


def check(seed, wild=False):
    """What happened on one problem, as counts."""
    P, target, terms = problem(seed, wild)
    fits, counts = {}, Counter(problems=1)
    for H in [Quadrature(P), MonteCarlo(P, seed=seed), *([] if wild else [Exact(P)])]:
        try:
            fits[type(H)] = project(target, H.span(*terms))
        except HilbertError:
            counts[f"{type(H).__name__} refused"] += 1
    if Exact in fits:
        truth = np.array([float(c.evalf(30, maxn=300)) for c in fits[Exact].coef])
    elif Quadrature in fits:
        truth = fits[Quadrature].coef
    else:
        return counts
    if Exact in fits and (fit := fits.get(Quadrature)):
        miss = abs(fit.coef - truth)
        # A coefficient's natural size: that which would move the fit by the length of the target,
        # or by that of its terms if they cancel, as Y − Y² does for a Bernoulli Y.
        exact_gram = fits[Exact].gram.evalf(80)
        length = fit.space.norm(target) or sum(map(fit.space.norm, target.args))
        sizes = length * np.sqrt(np.array(exact_gram.inv("LU").diagonal(), dtype=float)[0])
        counts["compared with Exact"] += 1
        counts["within 10 error estimates"] += bool((miss <= 10 * fit.error).all())
        counts["wrong"] += bool((miss > 1e-11 * sizes).any())
    if fit := fits.get(MonteCarlo):
        miss = abs(fit.coef - truth) - (0 if Exact in fits else fits[Quadrature].error)
        counts["Monte Carlo coefficients"] += len(truth)
        counts["within 2 standard errors"] += int((miss <= 2 * fit.error).sum())
        counts["beyond 10 standard errors"] += int((miss > 10 * fit.error).sum())
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n", type=int, default=1000, help="the number of problems")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--wild", action="store_true", help="integrands with no closed form; skips Exact")
    options, total = parser.parse_args(), Counter()
    for seed in tqdm(range(options.first, options.first + options.n), disable=None):
        total.update(counts := check(seed, options.wild))
        if faults := [
            k for k, n in counts.items() if n and (k == "wrong" or "refused" in k or "beyond" in k)
        ]:
            tqdm.write(f"seed {seed}: {', '.join(faults)}")
    for name, n in total.items():
        print(f"{n:6d} {name}")


if __name__ == "__main__":
    main()
