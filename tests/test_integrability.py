"""Which moments exist. Each verdict follows from the tail or the pole named beside it."""

import numpy as np
import pytest
import sympy as sp
from scipy import special, stats
from sympy import Abs, Max, Min, Piecewise, atan, cos, erf, exp, log, oo, pi, sin, sqrt, tan, tanh

from hilbert.distributions import (
    Bernoulli,
    Beta,
    Binomial,
    Density,
    Exponential,
    Finite,
    Gamma,
    Laplace,
    LogNormal,
    MultivariateNormal,
    Normal,
    Poisson,
    StudentT,
    Uniform,
    Unknown,
)
from hilbert.ground.errors import BadInput, NotSquareIntegrable
from hilbert.probability.distribution import parameter
from hilbert.probability.integrability import require_moment, require_nonnegative
from hilbert.probability.law import Law
from hilbert.probability.variables import apply, indicator

X, Y, Z, A, a, b = sp.symbols("X Y Z A a b")
N, U, E, CAUCHY = Normal(0, 1), Uniform(0, 1), Exponential(1), StudentT(1)
expit, Phi = 1 / (1 + exp(-X)), (1 + erf(X / sqrt(2))) / 2
TREATED = {X: N, A: Bernoulli(expit), Y: Normal(X + A * (1 + X**2), 1)}

# A law, variables that are square integrable under it, and variables that are not.
CASES = [
    (
        {X: CAUCHY},
        [atan(X), indicator(X > 1), Min(Abs(X), 1e9), log(Abs(X)), Abs(X) ** 0.49, X / (1 + X**2)],
        [X, Min(X, 1), sqrt(Abs(X)), X * sin(X), X * indicator(X > 1e6)],
    ),
    ({X: StudentT(2)}, [X / log(2 + X**2), sin(X)], [X, X / sqrt(log(2 + X**2))]),
    ({X: StudentT(2.01)}, [X, X * log(1 + X**2)], [Abs(X) ** 1.01]),
    (
        {X: StudentT(5)},
        [X**2, X**2 + X, sqrt(1 + X**2) - Abs(X), exp(-(X**2))],
        [X**3, X**2 * Abs(X), exp(X / 100)],
    ),
    (
        {X: N},
        [
            exp(50 * X),
            exp(X**2 / 5),
            1 / expit,
            1 / (1 - expit),
            sin(X) / X,
            (1 - cos(X)) / X**2,
            (exp(X) - 1) / X,
            log(Abs(X)),
            X / Abs(X),
            log(Phi),
            exp(-(X**2) / 2) / (1 - Phi),
            1 / (1 - tanh(X)),
            log(1 + exp(X)),
            exp(-exp(X)),
            1 / (X**2 + X + 1),
            1 / (X**2 + 1e-12),
        ],
        [
            exp(X**2 / 4),
            exp(exp(X)),
            1 / X,
            1 / (X - 7),
            tan(X),
            1 / (X**2 - 2 * X + 1),
            1 / Phi,
            exp(X**3),
            1 / Max(X, 0),
            1 / (exp(X) - 1),
        ],
    ),
    ({X: Normal(5000, 2)}, [X**6, exp(X)], [1 / X]),
    ({X: Normal(0, 100)}, [1 / (1 - expit), exp(X)], [exp(X**2 / 39999)]),
    (
        {X: U},
        [
            X**-0.25,
            X**-0.499,
            log(X),
            log(1 - X) ** 3,
            tan(X),
            1 / (sqrt(X) * log(X / 2)),
            Abs(X - 0.3) ** -0.4,
            X * log(X),
            exp(-1 / X),
            log(X) / (1 - X),
        ],
        [
            1 / X,
            X**-0.5,
            1 / (1 - X),
            1 / (X - 0.3),
            tan(2 * X),
            tan(pi * X / 2),
            exp(1 / X),
            1 / log(X),
            Abs(X - 0.3) ** -0.5,
        ],
    ),
    ({X: E}, [exp(0.49 * X), exp(sqrt(X)), exp(X / 2) / (1 + X), exp(-X)], [exp(X), exp(X / 2), 1 / X, 2**X]),
    ({X: Gamma(3, 2)}, [1 / X, exp(0.9 * X)], [X**-1.5, exp(X)]),
    ({X: Laplace(3, 2)}, [exp(X / 5)], [exp(-X / 4), 1 / (1 - expit)]),
    ({X: LogNormal(0, 3)}, [X**10, X**-10, exp(-X), exp(log(X) * sin(X))], [exp(X / 1000), exp(sqrt(X))]),
    ({X: Beta(3, 0.5)}, [1 / X, (1 - X) ** -0.2], [(1 - X) ** -0.25]),
    (
        {X: Poisson(3)},
        [exp(X), 1 / (1 + X), (-1) ** X, 1 / (X - 0.5), Piecewise((1 / X, X > 0), (0, True))],
        [1 / X, log(X), 1 / (X - 7), exp(X**2), sp.factorial(X)],
    ),
    ({X: Binomial(10, 0.5)}, [exp(exp(X)), 1 / (11 - X)], [1 / (10 - X)]),
    ({X: Finite({0: 0, 1: 0.5, 2: 0.5})}, [1 / X], [1 / (X - 2)]),
    (
        {X: U, Y: U},
        [1 / sqrt(X + Y), X / (X + Y), log(Abs(X - Y)), sqrt(X**2 + Y**2), (X**2 - Y**2) / (X - Y)],
        [1 / (X - Y), 1 / (X + Y), X / Y, 1 / (X + Y - 1.9)],
    ),
    ({X: U, Y: Uniform(0, X)}, [Y / X, log(X - Y)], [1 / (X - Y)]),
    (
        {X: N, Y: N},
        [exp(X * Y / 3), X * Y / (X**2 + Y**2), (X**2 + Y**2) ** -0.4],
        [exp(X * Y), exp(X * Y / 2), X / Y, 1 / sqrt(X**2 + Y**2)],
    ),
    ({X: N, Y: N, Z: N}, [1 / sqrt(X**2 + Y**2 + Z**2)], [1 / (X**2 + Y**2 + Z**2), exp(X * Y * Z)]),
    (
        {(X, Y): MultivariateNormal([0, 0], [[1, 0.9], [0.9, 1]])},
        [exp((X - Y) ** 2)],
        [exp((X + Y) ** 2 / 10), 1 / (X - Y)],
    ),
    ({X: CAUCHY, Y: Normal(X, 1), Z: 2 * X + 1}, [Y - X, Z - 2 * X, tanh(Y)], [Y, Z]),
    (
        {X: CAUCHY, Y: N, A: Bernoulli(1 / (1 + X**2))},
        [Y, X * indicator(-Abs(Y) > Y**2), A * sqrt(Abs(X)) * Y],
        [X * Y, X * indicator(Y > 9), A * X**2],
    ),
    ({X: U, Y: Exponential(X)}, [X * Y, log(Y)], [Y]),
    ({X: N, Y: Normal(1 / X, 1)}, [X * Y], [Y]),
    ({X: Gamma(1, 1), Y: Normal(0, 1 / sqrt(X))}, [sqrt(Abs(Y))], [Y]),
    ({X: Uniform(1, 5), Y: StudentT(X)}, [Abs(Y) ** 0.4], [Y]),
    ({X: N, Y: Poisson(exp(X))}, [Y**3, 1 / (1 + Y), Y / exp(X)], [exp(Y)]),
    ({X: E, Y: Poisson(exp(X))}, [Y**0.4, Y * exp(-X)], [Y]),
    (TREATED, [A * Y / expit, (1 - A) * Y / (1 - expit), A * Y * (1 + exp(X)) / exp(X)], [Y / A]),
    ({X: U, A: Bernoulli(X)}, [A / X**0.9], [A / X]),
    ({X: Density(3 / X**4, (X, 1, oo))}, [X, 1 / X], [X**1.5]),
    ({(X, Y): Density(exp(-Y), (X, 0, Y), (Y, 0, oo))}, [X * Y, X / Y], [exp(Y), 1 / X]),
    ({X: stats.cauchy()}, [atan(X)], [X, sqrt(Abs(X))]),
    ({X: stats.pareto(1.5)}, [X**0.7, 1 / X], [X, X**0.75]),
    ({X: stats.zipf(3.5)}, [X], [X**2, X**1.25]),
    ({X: stats.expon(scale=2)}, [exp(X / 5), X**9], [exp(X / 4), 1 / X]),
    ({X: stats.lognorm(2)}, [X**4], [exp(X)]),
    ({X: stats.truncnorm(9, np.inf)}, [X**2, exp(X)], [1 / (X - 9)]),
    ({X: stats.make_distribution(stats.t)(df=3)}, [X], [X**2]),
    ({X: CAUCHY}, [apply(np.arctan, X), apply(lambda x: np.clip(x, -1e9, 1e9), X)], [apply(np.abs, X)]),
    (
        {X: N},
        [apply(special.expit, X), apply(np.exp, X), apply(np.sinc, X)],
        [apply(np.reciprocal, X), apply(lambda x: 1 / (x - 0.3), X), apply(np.tan, X)],
    ),
    ({X: E}, [apply(np.log, X)], [apply(np.exp, X)]),
    ({X: StudentT(a)}, [X**4], [exp(X)]),
    ({X: Exponential(a)}, [exp(b * X), exp(X)], [1 / X, exp(X**2)]),
    ({X: Normal(a, b), Y: CAUCHY}, [exp(X), exp(X**2), 1 / a], [1 / X, a * Y]),
    ({X: Unknown(), Y: CAUCHY}, [X**8, 1 / X, exp(X)], [Y, X * Y]),
]


def cases(column):
    return [
        pytest.param(case[0], parameter(f), id=f"{i}: {f}")
        for i, case in enumerate(CASES)
        for f in case[column]
    ]


@pytest.mark.parametrize(("model", "f"), cases(1))
def test_a_square_integrable_variable_is_accepted(model, f):
    assert require_moment(Law(model), f, 2) is None


@pytest.mark.parametrize(("model", "f"), cases(2))
def test_an_infinite_second_moment_is_refused(model, f):
    with pytest.raises(NotSquareIntegrable, match="not square integrable"):
        require_moment(Law(model), f, 2)


def test_a_mean_needs_only_the_first_moment():
    require_moment(Law({X: StudentT(1.5)}), X, 1)
    with pytest.raises(NotSquareIntegrable, match="X has no mean"):
        require_moment(Law({X: CAUCHY}), X, 1)


def test_a_weight_can_give_a_moment_or_take_it_away():
    require_moment(Law({X: CAUCHY}), X, 2, exp(-(X**2)))
    require_moment(Law({X: U}), 1 / X, 2, X**2)
    require_moment(Law({X: Poisson(2)}), 1 / X, 2, indicator(X > 0))
    with pytest.raises(NotSquareIntegrable):
        require_moment(Law({X: StudentT(3)}), X, 2, X**2)


@pytest.mark.parametrize(
    ("rule", "f"),
    [
        (N, log(X)),
        (Normal(100, 1), sqrt(X)),
        (N, sp.asin(X)),
        (U, log(X - parameter(1e-9))),
        (Normal(a, b), log(X)),
    ],
)
def test_a_variable_without_a_real_value_is_bad_input(rule, f):
    with pytest.raises(BadInput, match="undefined"):
        require_moment(Law({X: rule}), f, 2)


def test_a_guarded_logarithm_is_defined():
    assert require_moment(Law({X: N}), Piecewise((log(X), X > 0), (0, True)), 2) is None


def test_a_weight_must_not_be_negative_anywhere():
    law = Law({X: Normal(50, 1), Y: U})
    for w in (X**2 - 2 * X + 1, exp(X), Y * (1 - Y), indicator(X > 0), Y - Y**2):
        require_nonnegative(law, w)
    for w in (X, Y - parameter(1e-6), sp.S(-1)):
        with pytest.raises(BadInput, match="weight"):
            require_nonnegative(law, w)
