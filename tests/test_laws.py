"""Writing, checking, changing and showing a law."""

import math
import pickle
from itertools import pairwise

import numpy as np
import pytest
import sympy as sp
from scipy import stats
from sympy import exp, log, oo, sqrt

from hilbert.distributions import (
    Bernoulli,
    Beta,
    Binomial,
    Density,
    Exponential,
    Finite,
    Gamma,
    MultivariateNormal,
    Normal,
    Poisson,
    Uniform,
    Unknown,
)
from hilbert.ground.errors import BadInput
from hilbert.probability.law import Law
from hilbert.probability.variables import apply, indicator

X, Y, A, U, V, a, b, rho, t = sp.symbols("X Y A U V a b rho t")
p = sp.Function("p")
N, UNIT = Normal(0, 1), Uniform(0, 1)
MODEL = {
    X: N,
    A: Bernoulli(1 / (1 + exp(-X))),
    (U, V): MultivariateNormal([0, 0], [[1, rho], [rho, 1]]),
    Y: X + A * (1 + X**2) + U,
}


@pytest.mark.parametrize(
    ("first", "rule"),
    [
        (N, Bernoulli(X)),
        (N, Normal(0, X)),
        (N, Normal(0, -1)),
        (N, Normal(0, 0)),
        (N, Normal(0, 1 - sqrt(2))),
        (N, Uniform(2, 1)),
        (N, Uniform(0, np.inf)),
        (N, Binomial(2.5, 0.5)),
        (Normal(1000, 1), Normal(0, X)),
        (N, Bernoulli(0.5 + X / 10**6)),
        (N, Normal(0, (X - 0.3) ** 2 - 1e-6)),
        (N, Normal(0, sp.Max(X, 0))),
        (N, Normal(log(X), 1)),
        (N, sqrt(X + 50)),
        (UNIT, Bernoulli(1.000001 * X)),
        (UNIT, Binomial(10 * X, 0.5)),
        (UNIT, Uniform(X, 0.99)),
        (Exponential(1), Beta(1, 500 - X)),
        (Poisson(500), Exponential(X)),
        (Poisson(2), Normal(1 / X, 1)),
        (Bernoulli(1e-9), Gamma(1 - X, 1)),
        (stats.expon(), Bernoulli(X / 100)),
        (Normal(a, b), Normal(0, X)),
        (N, Bernoulli(a + b * X)),
        (N, Normal(0, -(a**2))),
        (N, Normal(0, apply(np.sin, X))),
        (N, Finite({0: 0.5, 1: 0.4})),
        (N, Finite({0: -0.5, 1: 1.5})),
        (N, Finite({0: a, 1: b})),
        (UNIT, Finite({0: X, 1: X})),
        (N, Density(t, (t, 0, 1))),
        (N, Density(4 * t - 1, (t, 0, 1))),
        (N, Density(-1, (t, 1, 0))),
        (N, Density(1 / t, (t, 1, oo))),
        (N, Density(1 / t, (t, 0, 1))),
        (N, Density(0, (t, 0, 1))),
        (N, Density(0.3989 * exp(-(t**2) / 2), (t, -oo, oo))),
        (N, Density(a * t, (t, 0, 1))),
        (UNIT, Density(exp(-X * t), (t, 0, oo))),
        (N, Unknown(var=-1)),
        (N, Unknown(given=(a,))),
        (N, Normal(Y, 1)),
        (N, Normal),
        (N, MultivariateNormal([0, 0], np.eye(2))),
    ],
    ids=lambda x: str(x).partition(" at 0x")[0],
)
def test_a_fault_is_refused_naming_the_coordinate(first, rule):
    with pytest.raises(BadInput, match="law of Y"):
        Law({X: first, Y: rule})


@pytest.mark.parametrize(
    ("first", "rule"),
    [
        (UNIT, Normal(X**2, X)),
        (UNIT, Normal(0, X - X**2)),
        (UNIT, Bernoulli(0.3 + 0.7 * X)),
        (UNIT, Uniform(X**2, X)),
        (N, Bernoulli(exp(X) / (1 + exp(X)))),
        (N, Bernoulli((1 + sp.erf(X / sqrt(2))) / 2)),
        (N, Bernoulli(X**2 / (1 + X**2))),
        (N, Bernoulli(indicator(X > 0))),
        (N, Bernoulli(apply(stats.norm.cdf, X))),
        (N, Normal(0, apply(np.exp, X))),
        (N, Normal(0, apply(np.vectorize(math.exp), X))),
        (N, Beta(1 / (1 + exp(-X)), 1 - 1 / (1 + exp(-X)))),
        (N, Normal(1 / X, abs(X))),
        (N, Normal(0, X**2 - 2 * X + 1)),
        (N, Normal(0, log(1 + exp(X)))),
        (N, Normal(0, sqrt(1 + X**2) - X)),
        (N, Uniform(X, X + 1)),
        (N, Finite({k: exp(k * X) / (1 + exp(X) + exp(2 * X)) for k in range(3)})),
        (N, Density(exp(-abs(t - X)) / 2, (t, -oo, oo))),
        (UNIT, Density(1 / X, (t, 0, X))),
        (Poisson(3), Binomial(X, 0.5)),
        (Binomial(5, 0.5), Binomial(5 - X, 0.5)),
        (Poisson(3), Poisson(X)),
        (Finite({-1: 0, 1: 1}), Normal(0, X)),
        (Density(indicator(t > 0), (t, -1, 1)), Normal(0, X)),
        (stats.beta(2, 2), Bernoulli(X)),
    ],
    ids=lambda x: str(x).partition(" at 0x")[0],
)
def test_a_sound_law_is_accepted_and_drawn(first, rule):
    assert np.isfinite(Law({X: first, Y: rule}).sample(50, seed=0)["Y"]).all()


@pytest.mark.parametrize(
    "model",
    [
        {X: Uniform(a, b), Y: Normal(0, X)},
        {X: Uniform(1000, 1001), Y: Bernoulli(X - a)},
        {X: Exponential(a), Y: Normal(0, b * X)},
        {X: N, Y: Normal(0, sqrt(a + b * X**2))},
        {X: Unknown(), A: Bernoulli(p(X)), Y: Normal(0, X)},
        {X: Finite({0: a, 1: b, 2: 1 - a - b})},
        {X: Density(a * exp(-a * X), (X, 0, oo))},
        {X: Density((1 + a * X) / 2, (X, -1, 1))},
    ],
    ids=lambda x: str(x).partition(" at 0x")[0],
)
def test_a_symbolic_law_is_accepted_but_not_drawn(model):
    law = Law(model)
    with pytest.raises(BadInput, match="Exact"):
        law.sample(3)


@pytest.mark.parametrize(
    "cov", [[[1, 2], [2, 1]], [[1, 0.5], [0.4, 1]], [[0, 1e-3], [1e-3, 1]], [[1, X], [X, 1]]]
)
def test_a_covariance_must_be_symmetric_and_semidefinite(cov):
    with pytest.raises(BadInput, match="law of U, V"):
        Law({X: N, (U, V): MultivariateNormal([0, 0], cov)})


def test_names_are_defined_once_and_before_use():
    with pytest.raises(BadInput, match="uses X before"):
        Law({Y: Normal(X, 1), X: N})
    with pytest.raises(BadInput, match="X twice"):
        Law({X: N, "X": N})


def test_symbols_match_by_name_unless_the_law_contradicts_them():
    law = Law({"X": UNIT, "Y": Normal("X", a), "A": Poisson(2)})
    assert law.variable(sp.Symbol("X", positive=True) + sp.Symbol("A", integer=True)) == X + A
    for name, fact in (
        ("Y", "positive"),
        ("X", "integer"),
        ("A", "positive"),
        ("A", "even"),
        ("a", "negative"),
    ):
        with pytest.raises(BadInput, match=f"{name} was declared {fact}"):
            law.variable(sp.Symbol(name, **{fact: True}))
    with pytest.raises(BadInput, match="declared positive"):
        Law({sp.Symbol("X", positive=True): Normal(100, 1)})


def test_families_imply_assumptions():
    law = Law({X: Gamma(a, 1), A: Poisson(X), Y: Normal(b, 1)}, assume=[b < 0])
    assert set(law.assumptions) == {a > 0, b < 0}
    signed = law.signed
    assert signed[a].is_positive and signed[X].is_positive and signed[b].is_negative
    assert (signed[A].is_nonnegative, signed[A].is_positive, signed[Y].is_positive) == (True, None, None)
    with pytest.raises(BadInput):
        Law({X: Normal(0, a)}, assume=[a < 0])


def test_subs_checks_again():
    law = Law(MODEL, assume=[rho > 0])
    assert law.subs({"rho": 0.5}).step(U).rule.cov[0][1] == sp.Rational(1, 2)
    for values, message in ({rho: 2}, "semidefinite"), ({rho: -0.5}, "rho > 0"), ({X: 1}, "coordinate"):
        with pytest.raises(BadInput, match=message):
            law.subs(values)


@pytest.mark.parametrize("values", [{p(X): X / 2}, {p: sp.Lambda(t, t / 2)}, {p: lambda x: x / 2}])
def test_subs_defines_functions(values):
    law = Law({X: UNIT, A: Bernoulli(p(X)), Y: p(A)})
    assert law.subs(values) == Law({X: UNIT, A: Bernoulli(X / 2), Y: A / 2})


def test_a_sample_follows_the_model_and_its_seed():
    law = Law(MODEL).subs({rho: 0.5})
    rows = law.sample(50_000, seed=0)
    x, treated, u, v, y = rows.values()
    assert list(rows) == ["X", "A", "U", "V", "Y"]
    assert y == pytest.approx(x + treated * (1 + x**2) + u)
    assert (np.mean(u * v), np.mean(x * (2 * treated - 1))) == pytest.approx((0.5, 0.41324), abs=0.02)
    assert np.array_equal(pickle.loads(pickle.dumps(law)).sample(50_000, seed=0)["Y"], y)


def test_only_ancestors_are_computed():
    law = Law(MODEL).subs({rho: 0})
    assert (law.width(), law.width(["A"])) == (4, 2)
    assert law.at(np.array([[0.5], [0.9]]), ["A"]) == {"X": 0, "A": 1}


def test_a_long_chain_does_not_recurse():
    xs = sp.symbols("x:1200")
    law = Law({xs[0]: N} | {x: Normal(before, 1) for before, x in pairwise(xs)})
    assert law.at(np.full((1200, 1), stats.norm.cdf(1)))["x1199"] == pytest.approx(1200)


def test_the_law_of_data():
    law = Law.of({"X": [1, 1, 2, 4], "Y": [0.5, 0.5, 0.1, 0]})
    rule = law.step(X).rule
    half, quarter = sp.Rational(1, 2), sp.Rational(1, 4)
    assert dict(zip(rule.values, rule.probabilities, strict=True)) == {
        (1, half): half,
        (2, half / 5): quarter,
        (4, 0): quarter,
    }
    assert law.sample(20_000, seed=0)["X"].mean() == pytest.approx(2, abs=0.03)
    with pytest.raises(BadInput, match="X"):
        Law.of({"X": [1, np.nan]})


def test_a_law_reads_as_on_a_blackboard():
    law = Law({X: UNIT, "<b>": Normal(X, a), Y: 2 * X}, assume=[a < 1])
    assert repr(law).split("\n") == [
        "      X ~ Uniform(0, 1)",
        "<b> | X ~ Normal(X, a)",
        "      Y = 2*X",
        "  where a < 1",
    ]
    assert r"\mid X &\sim \operatorname{Normal}" in law._repr_latex_()
    assert "<b>" not in law._repr_latex_()


def test_laws_pickle():
    law = Law({X: Density(2 * t, (t, 0, 1)), Y: Finite([1, 2]), U: stats.t(5), V: Unknown(mean=X)})
    assert repr(pickle.loads(pickle.dumps(law))) == repr(law)


def test_the_law_of_data_keeps_large_integers():
    assert set(Law.of({"X": [2**60 + 1, 2]}).step(X).rule.values) == {(2**60 + 1,), (2,)}


def test_the_bounds_of_a_density_must_not_cross():
    with pytest.raises(BadInput, match="bounds of Y cross"):
        Law({(X, Y): Density(8, (X, 0, 1), (Y, X, 0.5))})


def test_a_constant_combination_of_a_singular_block_is_no_standard_deviation():
    with pytest.raises(BadInput, match="law of A"):
        Law({(X, Y): MultivariateNormal([0, 0], [[1, 1], [1, 1]]), A: Normal(0, abs(X - Y))})
