"""The error of MonteCarlo against that of plain sampling, at the same number of points."""

import numpy as np
import sympy as sp

from benchmarks.harness import Row
from hilbert import Empirical, Law, MonteCarlo, Quadrature, project
from hilbert.distributions import Uniform

POINTS, SEEDS = 65536, 20


def rows():
    xs = a, b, c, d, e = sp.symbols("X1:6")
    P = Law({x: Uniform(0, 1) for x in xs})
    targets = {
        "Friedman's function": 10 * sp.sin(sp.pi * a * b) + 20 * (c - sp.S.Half) ** 2 + 10 * d + 5 * e,
        "exp of the mean": sp.exp(sum(xs) / 5),
    }
    for name, f in targets.items():

        def coef(H, f=f):
            return project(f, H.span(1, *xs)).coef

        truth = coef(Quadrature(P))
        ours, plain = (
            np.sqrt(np.mean([np.square(coef(space(seed)) - truth) for seed in range(SEEDS)]))
            for space in (lambda s: MonteCarlo(P, POINTS, s), lambda s: Empirical(P.sample(POINTS, s)))
        )
        work = f"RMS error of the coefficients, {name} on 5 uniforms, {POINTS:,} points"
        yield Row(work, f"{ours:.1e}", f"plain sampling, {plain:.1e}", plain / ours, 10, 100)
