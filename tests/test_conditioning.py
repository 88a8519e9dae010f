"""Conditional expectation in closed form, and the subspaces on which it projects."""

import itertools
import pickle

import pytest
import sympy as sp
from sympy import Abs, Max, Min, exp, log, pi, sqrt
from sympy import Rational as R

from hilbert import Exact, Law, NoClosedForm, evaluate, indicator, project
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

A, K, N, S, U, V, W, X, Y, Z = sp.symbols("A K N S U V W X Y Z")
a, b, mu, n, rho, sigma, tau = sp.symbols("a b mu n rho sigma tau")
m, p = sp.Function("m"), sp.Function("p")
FLIPS = sp.symbols("A1:6")
WAITS = {X: Exponential(1), W: Exponential(1), S: X + W}
SQUARE = {U: Uniform(0, 1), V: Uniform(0, 1)}
BIVARIATE = {(X, Y): MultivariateNormal([0, 0], [[1, rho], [rho, 1]])}
TREATED = {X: Unknown(), A: Bernoulli(p(X)), Y: Unknown(mean=m(A, X))}

TEXTBOOK = [
    ({X: Uniform(0, 1), A: Bernoulli(X)}, X, A, (1 + A) / 3),
    ({X: Uniform(0, 1), K: Binomial(10, X)}, X, K, (K + 1) / 12),
    ({X: Beta(a, b), K: Binomial(n, X)}, X, K, (a + K) / (a + b + n)),
    ({X: Beta(a, b), **dict.fromkeys(FLIPS, Bernoulli(X))}, X, FLIPS, (a + sum(FLIPS)) / (a + b + 5)),
    ({X: Gamma(a, b), K: Poisson(X)}, X, K, (a + K) / (b + 1)),
    ({X: Gamma(a, b), Y: Exponential(X)}, X, Y, (a + 1) / (b + Y)),
    ({X: Gamma(a, b), Y: Normal(0, 1 / sqrt(X))}, X, Y, (2 * a + 1) / (2 * b + Y**2)),
    ({X: Normal(mu, tau), Y: Normal(X, sigma)}, X, Y, (tau**2 * Y + sigma**2 * mu) / (sigma**2 + tau**2)),
    ({X: Uniform(0, 1), Y: Uniform(0, X)}, X, Y, (Y - 1) / log(Y)),
    ({A: Bernoulli(R(1, 2)), Y: Normal(2 * A - 1, 1)}, A, Y, 1 / (1 + exp(-2 * Y))),
    ({N: Poisson(a), K: Binomial(N, b)}, N, K, K + a * (1 - b)),
    ({N: Poisson(a), K: Poisson(b)}, K, K + N, (K + N) * b / (a + b)),
    ({N: Binomial(5, a), K: Binomial(7, a)}, K, K + N, 7 * (K + N) / 12),
    ({N: Binomial(n, a), K: Binomial(b, a)}, K, K + N, b * (K + N) / (b + n)),
    (dict.fromkeys(FLIPS, Bernoulli(a)), FLIPS[0], sum(FLIPS), sum(FLIPS) / 5),
    (WAITS, X, S, S / 2),
    (BIVARIATE, X, 1 / (1 + exp(-X - Y)), (X + Y) / 2),
    ({**SQUARE, A: Bernoulli(U * V)}, U, [A, U * V], (U * V - 1) / log(U * V)),
    ({U: Gamma(a, b), X: Normal(mu, 1 / sqrt(U)), Y: Normal(X, 1 / sqrt(U))}, X, Y, (mu + Y) / 2),
    ({X: Gamma(a, b), K: Poisson(X), N: Poisson(2 * X)}, X, K + N, (a + K + N) / (b + 3)),
    (WAITS, X**2, S, S**2 / 3),
    (WAITS, W, [X, S], S - X),
    (WAITS, X, Min(X, W), Min(X, W) + R(1, 2)),
    (WAITS, S, X / S, 2),
    ({X: Gamma(a, 1), W: Gamma(b, 1), S: X + W}, X, S, a * S / (a + b)),
    (SQUARE, U, U + V, (U + V) / 2),
    (SQUARE, U, Max(U, V), 3 * Max(U, V) / 4),
    (SQUARE, U, sp.floor(4 * U), sp.floor(4 * U) / 4 + R(1, 8)),
    (BIVARIATE, X * Y, X + Y, (X + Y) ** 2 / 4 - (1 - rho) / 2),
    (BIVARIATE, X, [X + Y, 2 * X + 2 * Y], (X + Y) / 2),
    (BIVARIATE, X, Y, rho * Y),
    (BIVARIATE, Y, exp(X), rho * X),
    (BIVARIATE, Y, X**2, 0),
    (BIVARIATE, Y, sp.sign(X), rho * sqrt(2 / pi) * sp.sign(X)),
    ({(X, Y): Density(exp(-Y), (X, 0, Y), (Y, 0, sp.oo))}, Y, X, X + 1),
    ({(X, Y): Density(8 * X * Y, (X, 0, 1), (Y, 0, X))}, X, Y, 2 * (1 - Y**3) / (3 * (1 - Y**2))),
    ({X: Normal(0, 1), U: Normal(0, 1), A: indicator(X + U > 0)}, X, A, (2 * A - 1) / sqrt(pi)),
]


@pytest.mark.parametrize(("model", "f", "given", "expected"), TEXTBOOK, ids=str)
def test_textbook_conditional_means(model, f, given, expected):
    found = Exact(Law(model), time_limit=0).expect(f, given=given)
    assert sp.simplify((found - expected).rewrite(exp)) == 0


@pytest.mark.parametrize("g", [X + Y, X * Y, Max(X, Y), sp.Mod(X + Y, 3), indicator(X > Y)], ids=str)
def test_any_function_of_finite_coordinates(g):
    found = Exact(Law({X: Finite([1, 2, 3, 4]), Y: Finite([1, 2, 3, 4])})).expect(X**2 * Y, given=g)
    rolls = [{X: x, Y: y} for x, y in itertools.product(range(1, 5), repeat=2)]
    for roll in rolls:
        alike = [r[X] ** 2 * r[Y] for r in rolls if g.subs(r) == g.subs(roll)]
        assert found.subs(roll) == R(sum(alike), len(alike))


@pytest.mark.parametrize("order", [1, -1])
def test_a_point_mass_beside_a_density(order):
    model = dict([(A, Bernoulli(R(1, 3))), (Y, Normal(1, 1))][::order])
    found = Exact(Law(model)).expect(Y, given=A * Y)
    assert [found.subs({A: value, Y: 5}) for value in (0, 1)] == [1, 5]


def test_decimal_atoms_are_found_in_floats():
    P = Law({X: Finite([0.1, 0.2, 0.3]), Y: Finite([0.1, 0.2])})
    assert evaluate(Exact(P).expect(X, given=X + Y), {X: [0.1], Y: [0.2]}) == pytest.approx([0.15])


def test_a_conditional_mean_is_a_random_variable():
    H = Exact(Law({(X, Y): Density(R(3, 2) * (X**2 + Y**2), (X, 0, 1), (Y, 0, 1))}))
    mean, line = H.expect(Y, given=X), project(Y, H.span(1, X))
    assert sp.cancel(mean - (6 * X**2 + 3) / (12 * X**2 + 4)) == 0
    assert list(line.coef) == list(project(mean, H.span(1, X)).coef) == [R(55, 73), R(-15, 73)]
    assert H.norm(mean - line.fitted) ** 2 == sqrt(3) * pi / 288 - R(11, 584)


def test_bayes_without_a_formula_is_refused():
    with pytest.raises(NoClosedForm, match="Quadrature"):
        Exact(Law({X: Normal(0, 1), A: Bernoulli(1 / (1 + exp(-X)))})).expect(X, given=A)


def test_augmentation_lowers_the_variance():
    e = 1 / (1 + exp(-X))
    H = Exact(Law({X: Normal(0, 1), A: Bernoulli(e), U: Normal(0, 1), Y: X + A * (1 + X**2) + U}))
    D, mean = A * Y / e - 2, 1 + X + X**2
    residual = project(D, H.functions_of(X, times=A - e)).residual
    assert sp.simplify(residual - (A * (Y - mean) / e + mean - 2)) == 0
    assert (H.var(D), H.var(residual)) == (4 + 8 * exp(R(1, 2)), 4 + exp(R(1, 2)))


def test_hajek_and_hoeffding():
    H = Exact(Law({**SQUARE, W: Uniform(0, 1)}))
    F = H.functions_of
    fit = project(Abs(U - V), F(U) + F(V))
    assert sp.expand(fit.fitted) == R(1, 3) + sum(x**2 - x + R(1, 6) for x in (U, V))
    assert fit.distance**2 == R(2, 45)
    interaction = project(U * V * W, F(U, V) & (F(U) + F(V)).perp).fitted
    assert sp.expand(interaction - (U - R(1, 2)) * (V - R(1, 2)) / 2) == 0
    assert F(U, V) & F(V, W) == F(V)


def test_an_additive_space_of_dependent_normals():
    F = Exact(Law(BIVARIATE)).functions_of
    fit = project(X * Y, F(X) + F(Y))
    assert sp.cancel(fit.fitted - rho - rho * (X**2 + Y**2 - 2) / (1 + rho**2)) == 0
    assert fit.distance**2 == (1 - rho**2) ** 2 / (1 + rho**2)
    assert (F(X**2) <= F(X), F(X) <= F(X**2), F(X + Y, X - Y) == F(X, Y)) == (True, False, True)
    with pytest.raises(NoClosedForm, match="polynomials"):
        project(exp(X + Y), F(X) + F(Y))


def test_tangent_spaces():
    F = Exact(Law(TREATED)).functions_of
    treatment, outcome = F(A, X) & F(X).perp, F(Y, A, X) & F(A, X).perp
    assert treatment == F(X, times=A - p(X)) != F(X, times=A)
    assert treatment.orthogonal_to(outcome) and not treatment.orthogonal_to(F(A))
    assert F(X).projector + treatment.projector + outcome.projector == 1
    fit = project(A * Y / p(X) - mu, F(X, times=A - p(X)))
    assert fit.residual == A * (Y - m(1, X)) / p(X) + m(1, X) - mu
    assert set(fit.conditions) == {sp.Ne(p(X), 0), sp.Ne(p(X), 1)}


def test_what_remains_is_shown_as_an_expectation():
    H = Exact(Law({(X, Y, Z): Unknown()}))
    mean = H.expect(Y, given=X)
    assert str(H.expect(a * X * Y + Z, given=X)) == "X*a*E[Y | X] + E[Z | X]"
    assert str(H.expect(X * mean)) == "E[X*Y]"
    assert H.expect(Y * mean) == H.expect(mean**2) != H.expect(Y**2)
    assert str(mean.subs(X, 1)) == "E[Y | X = 1]"
    assert sp.latex(mean**2) == r"\operatorname{E}\left[Y \mid X\right]^{2}"
    assert H.expect(Y).free_symbols == set() and pickle.loads(pickle.dumps(mean)) == mean
    assert sp.expand(H.expect(X, given=X + Z) + H.expect(Z, given=X + Z)) == X + Z


def test_unknown_laws_keep_only_the_stated_independence():
    H = Exact(Law({Z: Unknown(), X: Unknown(given=Z), Y: Unknown(given=Z), U: Unknown(var=4, given=())}))
    assert H.cov(X, Y, given=Z) == 0 != H.cov(X, Y)
    assert H.expect(Y, given=[X, Z]) == H.expect(Y, given=Z) != H.expect(Y, given=X)
    assert (H.cov(U, X**2), H.var(U)) == (0, 4)


def test_the_moments_of_least_squares_for_any_errors():
    errors, design = sp.symbols("e:5"), sp.Matrix(5, 2, lambda i, j: i**j)
    H = Exact(Law({e: Unknown(mean=0, var=sigma**2) for e in errors}))
    estimate = project(design * sp.Matrix([a, b]) + sp.Matrix(errors), design).coef
    assert list(H.expect(estimate)) == [a, b]
    assert H.cov(estimate) == sigma**2 * (design.T * design).inv()
