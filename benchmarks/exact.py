"""Exact polynomial projections, cold, beside the same projection built on sympy.stats."""

import sympy as sp
from sympy import stats
from sympy.core.cache import clear_cache

from benchmarks.harness import compare
from hilbert import Exact, Law, polynomials, project
from hilbert.distributions import Normal, Uniform

X, Z, mu = sp.symbols("X Z mu")
sigma = sp.Symbol("sigma", positive=True)

# The coordinates' families and parameters, the target, and the degree of the span.
PROBLEMS = [
    ("normal, symbolic", {X: ("Normal", mu, sigma)}, X**3, 1),
    ("normal, symbolic", {X: ("Normal", mu, sigma)}, X**5, 3),
    ("uniform", {X: ("Uniform", 0, 1)}, X**2, 1),
    ("uniform", {X: ("Uniform", 0, 1)}, X**7, 5),
    ("normal", {X: ("Normal", 1, 2)}, X**7, 5),
    ("normal and uniform", {X: ("Normal", 0, 1), Z: ("Uniform", 0, 1)}, X**2 * Z**3, 2),
    ("normal and uniform", {X: ("Normal", 0, 1), Z: ("Uniform", 0, 1)}, X**4 * Z**3, 4),
]


def ours(model, target, terms):
    clear_cache()
    families = {"Normal": Normal, "Uniform": Uniform}
    P = Law({x: families[name](*parameters) for x, (name, *parameters) in model.items()})
    return project(target, Exact(P).span(*terms)).coef


def peer(model, target, terms):
    clear_cache()
    random = {x: getattr(stats, name)(x.name, *parameters) for x, (name, *parameters) in model.items()}
    vs, k = [f.xreplace(random) for f in (*terms, target)], len(terms)
    G = sp.zeros(k + 1)
    for i in range(k):
        for j in range(i, k + 1):
            G[i, j] = G[j, i] = stats.E(vs[i] * vs[j])
    return G[:k, :k].LUsolve(G[:k, k])


def rows():
    for name, model, target, degree in PROBLEMS:
        problem = model, target, polynomials(list(model), degree)
        if not sp.simplify(ours(*problem) - peer(*problem)).is_zero_matrix:
            raise AssertionError(f"{name}: the answers differ")
        yield compare(
            f"exact projection on {len(problem[2])} monomials, {name}",
            lambda problem=problem: len(ours(*problem)),
            {"sympy.stats.E and LUsolve": lambda problem=problem: len(peer(*problem))},
            must=100,
            aim=500,
        )
