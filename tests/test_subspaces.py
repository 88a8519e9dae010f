"""The algebra of subspaces under a law: relations, factors that vanish, and dependent sums."""

import math
import pickle

import numpy as np
import pytest
import sympy as sp
from sympy import Abs, Max, exp, log
from sympy import Rational as R

from hilbert import (
    Exact,
    Law,
    MonteCarlo,
    NotEstimable,
    Quadrature,
    Undecided,
    check_axioms,
    indicator,
    project,
    sandwich,
    verify,
)
from hilbert.distributions import (
    Bernoulli,
    Density,
    Finite,
    MultivariateNormal,
    Normal,
    Poisson,
    Uniform,
    Unknown,
)

A, K, U, V, W, X, Y, Z = sp.symbols("A K U V W X Y Z")
a, b, rho, sigma = sp.symbols("a b rho sigma")
NORMALS = Law(dict.fromkeys((X, Y, Z), Normal(0, 1)))
PAIR = Law({(X, Y): MultivariateNormal([0, 0], [[1, rho], [rho, 1]])})
TABLE = {(0, 0): R(1, 8), (0, 1): R(1, 4), (1, 0): R(1, 8), (1, 2): R(1, 8), (2, 1): R(1, 8), (2, 2): R(1, 4)}


@pytest.mark.parametrize("space", [Exact, Quadrature])
def test_functions_of_normals_share_what_their_linear_forms_do(space):
    H = space(NORMALS)
    F, constants = H.functions_of, H.span(1)
    assert F(X + Y).projector @ F(X - Y).projector == constants.projector
    assert F(X + Y, Z) & F(X, Y + Z) == F(X + Y + Z) != constants
    assert F(X + Y).projector @ F(X).projector != constants.projector
    assert F(1 / (1 + exp(-X - Y))) == F(X + Y)
    assert ((F(X) & F(Y)).dim, F(X).perp.dim, F(X, Y, Z).perp.dim) == (1, math.inf, 0)


def test_an_intersection_that_depends_on_a_parameter_is_not_guessed():
    H = Exact(PAIR)
    with pytest.raises(Undecided):
        _ = H.functions_of(X) & H.functions_of(Y) == H.span(1)


@pytest.mark.parametrize("space", [Exact, Quadrature])
def test_on_a_finite_law_everything_is_decided(space):
    H = space(Law({(X, Y): Finite(TABLE)}))
    F, additive = H.functions_of, H.functions_of(X) + H.functions_of(Y)
    assert F(X) == H.span(1, X, X**2) != F(Y) and F(X) & F(Y) == H.span(1)
    assert additive != F(X, Y) == additive + H.span(indicator(X + Y < 1))
    roots, (x, y) = np.sqrt(np.array([*TABLE.values()], float)), np.array([*TABLE]).T
    design = roots[:, None] * np.c_[x[:, None] == range(3), y[:, None] == range(3)]
    v = roots * x**2 * y**2
    expected = np.linalg.norm(v - design @ np.linalg.lstsq(design, v)[0])
    assert float(project(X**2 * Y**2, additive).distance) == pytest.approx(expected, rel=1e-12)


def test_a_factor_that_vanishes_with_positive_probability():
    H = Exact(Law({K: Poisson(2), X: Normal(0, 1), A: Bernoulli(R(1, 2)), W: A * X, Y: Normal(K + 1, 1)}))
    F = H.functions_of
    fit = project(Y, F(K, times=K))
    assert [fit.fitted.subs(K, k) for k in range(3)] == [0, 2, 3] and F(K, times=K) != F(K)
    with pytest.raises(NotEstimable):
        _ = fit.coef
    for g in W, Max(X, 0), indicator(X > 0):
        assert H.expect(project(Y, F(g, times=g)).fitted) == R(3, 2)
    assert project(Y, Exact(Law({(X, Y): Unknown()})).functions_of(X, times=X)).conditions == (sp.Ne(X, 0),)


def test_a_weight_that_vanishes_in_places():
    H = Exact(Law(dict.fromkeys((U, V), Uniform(0, 1)))).weighted(indicator(R(3, 2) < U + V))
    assert project(U, H.functions_of(V)).distance ** 2 == R(1, 96)
    H = Exact(Law({(X, Y): Finite(TABLE)})).weighted(X**2)
    assert (
        project(Y, H.functions_of(X)).distance ** 2 == (2 * 1 + 12 * R(2, 9)) / 14
    )  # Var(Y | X) is 1 and 2/9
    H = Exact(Law({K: Poisson(2)})).weighted(indicator(K < 2))
    with pytest.raises(Undecided):
        _ = H.functions_of(K) == H.span(1, K)


def test_a_sum_of_varying_coefficients():
    H = Exact(NORMALS)
    F = H.functions_of
    fit = project(sp.sin(X) * Y + exp(X) + Y * Z, F(X) + F(X, times=Y + 1))
    assert [sp.expand(part) for part in fit.components] == [
        exp(X) - sp.sin(X),
        sp.expand(sp.sin(X) * (Y + 1)),
    ]
    assert F(X) + F(X, times=Y) == F(X, times=[1, Y])


def test_what_parts_share_goes_to_the_earliest():
    H = Exact(NORMALS)
    fit = project(X + Y + X**2 + Y**3, H.span(X + Y) + H.functions_of(X) + H.functions_of(Y))
    assert fit.components == [4 * X + 4 * Y, X**2 - 3 * X, Y**3 - 3 * Y]


def test_hermite_polynomials_in_an_additive_space():
    F = Exact(PAIR).functions_of
    fit = project(X**4 * Y**4, F(X) + F(Y))
    assert sp.Poly(fit.fitted, X, Y).coeff_monomial(X**8) == rho**4 / (1 + rho**8)


@pytest.mark.parametrize("space", [Quadrature, MonteCarlo])
def test_an_iteration_has_an_honest_error(space):
    H = space(Law({(U, V): Density(U + V, (U, 0, 1), (V, 0, 1))}))
    fit = project(U * V, H.functions_of(U) + H.functions_of(V))
    truth = (U + V) / 2 - R(1, 4) + (1 - 1 / (2 * U + 1) - 1 / (2 * V + 1)) / (12 - 6 * log(3))
    assert Exact(H.law).expect(U * V - truth, given=U) == 0
    assert H.norm(fit.fitted - truth) <= 3 * fit.error < (1e-9 if space is Quadrature else 1e-2)


@pytest.mark.parametrize("space", [Exact, Quadrature, MonteCarlo])
def test_a_dependent_additive_space_in_each_space(space):
    F = space(PAIR.subs({rho: 0.5})).functions_of
    fit = project(X * Y, F(X) + F(Y))
    assert float(fit.distance) ** 2 == pytest.approx(0.45, rel=1e-2 if space is MonteCarlo else 1e-12)


@pytest.mark.parametrize("space", [Quadrature, MonteCarlo])
def test_a_partially_linear_model(space):
    H = space(Law({X: Normal(0, 1), A: Bernoulli(1 / (1 + exp(-X))), Y: Normal(X + A * (1 + X**2), 1)}))
    fit = project(Y, H.span(A) + H.functions_of(X))
    assert fit[A] == pytest.approx(1.6980147478335966, abs=1e-12 + 4 * fit.error[0])
    assert verify(fit).ok


def test_instruments_beside_all_functions_of_a_control():
    noise = dict.fromkeys((Z, W, U), Normal(0, 1))
    H = Exact(Law({**noise, X: Normal(a * Z + W + U, 1), Y: Normal(b * X + W**2 + U, sigma)}))
    fit = project(Y, H.span(X) + H.functions_of(W), instruments=H.span(Z) + H.functions_of(W))
    assert (fit[X], sandwich(fit).V[0], fit.conditions) == (b, (1 + sigma**2) / a**2, (sp.Ne(a, 0),))
    assert pickle.loads(pickle.dumps(fit)).residual == Y - b * X - W**2


def test_cases_are_related_under_an_unknown_law():
    H, D = Exact(Law({(X, Y): Unknown()})), indicator(X > 0)
    assert Abs(X) in H.span(X, Max(X, 0)) and Abs(X) not in H.span(1, X)
    assert H.span(1, D, indicator(X > 1), D * indicator(X > 1), indicator(X <= 1)).dim == 3
    assert (H.span(1, X, X**2, Y) & H.functions_of(D, times=Y).perp).dim == 2


def test_axioms_with_symbols():
    assert check_axioms(Exact(Law({X: Normal(a, sigma)})), [1, X, X**2, 2 * X]).ok
    checks = check_axioms(Exact(Law({X: Unknown()})), [1, X]).checks
    assert {check.holds for check in checks} == {True, None}
