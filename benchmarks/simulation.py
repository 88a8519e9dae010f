"""5,000 replications at n = 200, k = 3, with HC3 errors."""

import numpy as np
import statsmodels.api as sm
import sympy as sp

from benchmarks.harness import compare
from hilbert import Exact, Law, project, simulate
from hilbert.distributions import Normal, Uniform

X, Z, Y = sp.symbols("X Z Y")


def ours():
    P = Law({X: Uniform(0, 1), Z: Normal(0, 1), Y: Normal(X**2 + Z, X)})
    run = simulate(project(Y, Exact(P).span(1, X, Z)), n=200, reps=5000)
    return run.coef.mean(axis=0), run.se.mean(axis=0)


def loop():
    rng, results = np.random.default_rng(0), []
    for _ in range(5000):
        x, z = rng.random(200), rng.standard_normal(200)
        fit = sm.OLS(rng.normal(x**2 + z, x), np.column_stack([np.ones(200), x, z])).fit(cov_type="HC3")
        results.append([fit.params, fit.bse])
    return np.mean(results, axis=0)


def rows():
    yield compare(
        "simulate, 5,000 samples of 200×3, HC3", ours, {"statsmodels loop": loop}, 10, 20, agree=0.01
    )
