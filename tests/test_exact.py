"""Closed forms under a law, against known answers and against mpmath's numerical integrals."""

import pickle

import mpmath as mp
import numpy as np
import pytest
import scipy.stats
import sympy as sp
from sympy import Abs, Max, Min, cos, exp, log, pi, sin, sqrt
from sympy import Rational as R

from hilbert import (
    Exact,
    Law,
    NoClosedForm,
    NotSquareIntegrable,
    TooLarge,
    apply,
    indicator,
    polynomials,
    project,
    sandwich,
)
from hilbert.distributions import (
    Bernoulli,
    Beta,
    Binomial,
    Density,
    Exponential,
    Gamma,
    Laplace,
    LogNormal,
    MultivariateNormal,
    Normal,
    Poisson,
    StudentT,
    Uniform,
)

A, K, U, V, W, X, Y = sp.symbols("A K U V W X Y")
a, b, c, mu, nu, rho, sigma, tau = sp.symbols("a b c mu nu rho sigma tau")
AT = {a: R(5, 2), b: R(3, 2), c: R(7, 10), mu: R(1, 3), sigma: R(6, 5), nu: 9}
BIVARIATE = {(X, Y): MultivariateNormal([0, 0], [[1, rho], [rho, 1]])}


def formulas(model, **options):
    """A space that never calls sympy's integrator."""
    return Exact(Law(model, **options), time_limit=0)


def same(f, g):
    return sp.simplify(sp.Matrix([f]) - sp.Matrix([g])).is_zero_matrix


def test_a_heteroskedastic_law_and_its_tilt():
    H = formulas({X: Uniform(0, 1), Y: Normal(X**2, X)})
    fit = project(Y, H.span(1, X))
    assert list(fit.coef) == [R(-1, 6), 1]
    assert list(sandwich(fit).V) == [R(178, 315), R(-61, 42), R(-61, 42), R(103, 21)]
    tilted = project(Y, H.weighted(2 * X).span(1, X))
    assert (tilted[X], sandwich(tilted).V[1, 1]) == (R(6, 5), R(10872, 875))


def test_symbolic_answers_are_a_textbooks():
    H = formulas({X: Normal(mu, sigma), U: Normal(0, tau), Y: X + X**2 + U})
    k = exp(mu + sigma**2 / 2)
    assert list(project(exp(X), H.span(1, X)).coef) == [(1 - mu) * k, k]
    fit = project(Y, H.span(1, X))
    assert (list(fit.coef), fit.conditions) == ([sigma**2 - mu**2, 1 + 2 * mu], ())
    assert sandwich(fit).V[1, 1] == (10 * sigma**4 + tau**2) / sigma**2
    assert sandwich(fit).classical[1, 1] == (2 * sigma**4 + tau**2) / sigma**2
    assert H.norm(X - mu) == sigma


@pytest.mark.parametrize("cut", [c, sp.S.One])
def test_a_hinge_and_a_step(cut):
    span = formulas({X: Normal(0, 1)}).span(1, X, X**2)
    phi, tail = exp(-(cut**2) / 2) / sqrt(2 * pi), sp.erfc(cut / sqrt(2)) / 2
    assert same(project(Max(X - cut, 0), span).coef, sp.Matrix([phi / 2 - cut * tail, tail, phi / 2]))
    assert same(project(indicator(cut < X), span).coef, sp.Matrix([tail - cut * phi / 2, phi, cut * phi / 2]))


def test_heavy_tails():
    fit = project(Abs(X), formulas({X: StudentT(5)}).span(1, X**2))
    assert list(fit.coef) == [sqrt(5) / pi, sqrt(5) / (5 * pi)]
    with pytest.raises(NotSquareIntegrable):
        sandwich(fit)
    with pytest.raises(NotSquareIntegrable):
        project(Abs(X), formulas({X: StudentT(3)}).span(1, X**2))


def test_each_fit_has_its_own_conditions():
    H = formulas({X: StudentT(nu)})
    assert project(Abs(X), H.span(1, X**2)).conditions == (nu > 4,)
    assert project(X, H.span(1, X)).conditions == (nu > 2,)
    H = formulas({**BIVARIATE, U: a * X + b * Y})
    assert list(project(U, H.span(1, X)).coef) == [0, a + rho * b]
    assert set(project(U, H.span(X, Y)).conditions) == {sp.Ne(rho, 1), sp.Ne(rho, -1)}


def test_conditions_cover_the_target_and_the_denominators():
    assert project(exp(c * X), formulas({X: Exponential(1)}).span(1)).conditions == (2 * c < 1,)
    assert project(exp(c * X), formulas({X: Uniform(0, 1)}).span(1)).conditions == (sp.Ne(c, 0),)


def test_a_symbolic_cut_holds_at_the_first_count():
    assert formulas({K: Poisson(b)}).expect(indicator(c < K)).subs(c, 0) == 1 - exp(-b)


def test_a_moment_is_needed_only_where_it_counts():
    assert formulas({A: Bernoulli(R(1, 2)), Y: StudentT(1 + 4 * A)}).expect(A * Y**2) == R(5, 6)


def test_the_maximum_of_many():
    xs = sp.symbols("x:6")
    assert formulas(dict.fromkeys(xs, Exponential(1))).expect(Max(*xs)) == sp.harmonic(6)


def test_the_cosine_of_a_long_sum():
    xs = sp.symbols("x:20")
    mean = formulas(dict.fromkeys(xs, Uniform(-1, 1))).expect(cos(sum(xs)))
    assert float(mean) == pytest.approx(np.sin(1) ** 20, rel=1e-12)


def test_too_many_terms_are_refused_before_any_is_integrated():
    with pytest.raises(TooLarge, match="500"):
        project(X, formulas({X: Normal(0, 1)}).span([sin(X + j) / (2 + cos(X)) for j in range(501)]))


def test_an_ill_conditioned_span():
    fit = project(1 / (1 + X), formulas({X: Uniform(0, 1)}).span(polynomials(X, 12)))
    found = [float(x.evalf(20)) for x in (fit[1], fit[X**12], fit.distance)]
    assert found == pytest.approx([0.99999999938994635, 0.007600756740066865, 9.798034114644428e-11], 1e-14)


def test_rank_with_waves():
    terms = 1, sin(X) ** 2, cos(X) ** 2, cos(2 * X), sin(X) * cos(X), sin(2 * X)
    assert formulas({X: Uniform(0, 1)}).span(terms).dim == 3


def test_inputs_on_which_other_tools_fail():
    assert formulas({X: Normal(5000, 2)}).expect(X) == 5000
    assert formulas({X: Normal(0, 1e-6)}).expect((X / 1e-6) ** 2) == 1
    assert formulas({K: Poisson(10**6)}).expect(K) == 10**6
    tail = formulas({K: Poisson(400)}).expect(indicator(K >= 440))
    assert float(tail) == pytest.approx(scipy.stats.poisson(400).sf(439), 1e-12)
    assert same(formulas({X: Normal(1, 2)}).var(cos(X)), (1 + exp(-8) * cos(2)) / 2 - exp(-4) * cos(1) ** 2)
    H = formulas({X: Normal(50, 0.5)})
    assert H.var(project(X**2, H.span(polynomials(X, 6))).fitted) == R(20001, 8)
    assert formulas({X: Normal(0, 1), Y: Normal(X, 1)}).cov(X, Y) == 1
    assert formulas({X: Uniform(0, 1), A: Bernoulli(X)}).expect(A * X) == R(1, 3)


m, s, p, q = (mp.mpf(AT[x].p) / AT[x].q for x in (mu, sigma, a, b))
LINES = [
    (
        Normal(mu, sigma),
        lambda x: mp.npdf(x, m, s),
        [-30, -1, 0, 0.7, mp.log(2), 1, 30],
        [
            X * exp(X),
            X * cos(X) ** 2,
            Abs(X),
            Max(exp(X) - 2, 0),
            exp(-(X**2)),
            sp.sign(X),
            X * sp.erf(X),
            Min(Max(X, -1), 1) ** 2,
            Abs(X**2 - 1),
            indicator(X**3 > X),
            X**2 * Max(X - c, 0),
        ],
    ),
    (
        Uniform(0, 1),
        lambda x: 1,
        [0, R(1, 3), 0.7**0.5, 0.7, R(2, 3), mp.pi / 6, 1],
        [
            X**3 / (1 + X),
            X * log(X) ** 2,
            X * sin(X),
            sp.floor(3 * X),
            indicator(c < X**2),
            sqrt(X) * exp(X),
            indicator(sin(6 * X) > 0),
            sqrt(1 - X**2),
            sp.erf(X),
            X**a,
        ],
    ),
    (
        Gamma(a, b),
        lambda x: q**p * x ** (p - 1) * mp.exp(-q * x) / mp.gamma(p),
        [0, 0.7, 5, 15, 60],
        [1 / X, log(X) ** 2, X * exp(-c * X), cos(X), indicator(c < X), sqrt(X), exp(-X) * Min(X, 5)],
    ),
    (
        Beta(a, b),
        lambda x: x ** (p - 1) * (1 - x) ** (q - 1) / mp.beta(p, q),
        [0, 0.5, 1],
        [log(X / (1 - X)), log(X) * log(1 - X), sqrt(X) * (1 - X) ** c, indicator(2 * X < 1)],
    ),
    (
        Laplace(mu, b),
        lambda x: mp.exp(-abs(x - m) / q) / (2 * q),
        [-90, -30, -10, 0, m, 10, 30, 90],
        [Abs(X), sin(X), exp(-Abs(X))],
    ),
    (
        LogNormal(mu, sigma),
        lambda x: mp.npdf(mp.log(x), m, s) / x,
        [0, 1, 10, 100, mp.inf],
        [log(X) ** 2, Max(X - 1, 0), 1 / sqrt(X)],
    ),
    (
        Density(a * X ** (-a - 1), (X, 1, sp.oo)),
        lambda x: p * x ** (-p - 1),
        [1, 2, mp.inf],
        [log(X), Min(X, 2)],
    ),
]


@pytest.mark.parametrize(
    ("family", "density", "cuts", "f"),
    [pytest.param(*line[:3], f, id=f"{line[0]}-{f}") for line in LINES for f in line[3]],
)
def test_formulas_agree_with_numerical_integrals(family, density, cuts, f):
    found = formulas({X: family}).expect(f)
    assert not found.has(sp.Integral, sp.I)
    g = sp.lambdify(X, f.subs(AT), "mpmath")
    expected = mp.quad(lambda x: g(x) * density(x), sorted(map(float, cuts)))
    assert float(found.subs(AT)) == pytest.approx(float(expected), rel=1e-9)


@pytest.mark.parametrize(
    "f", [K**3, 2**K, (-1) ** K, 1 / (K + 1), Abs(K - 3), indicator(K**2 > 5), cos(K), indicator(sp.Eq(K, 2))]
)
def test_sums_agree_with_scipy(f):
    for family, peer in (
        (Poisson(b), scipy.stats.poisson(1.5)),
        (Binomial(50, b / 30), scipy.stats.binom(50, 0.05)),
    ):
        expected = sum(float(f.subs(K, k)) * peer.pmf(k) for k in range(51))
        assert float(formulas({K: family}).expect(f).subs(AT)) == pytest.approx(expected, rel=1e-11)


def test_normal_orthants_and_maxima():
    H = formulas(BIVARIATE)
    assert H.expect(indicator((X > 0) & (Y > 0))) == R(1, 4) + sp.asin(rho) / (2 * pi)
    assert H.expect(sp.sign(X) * sp.sign(Y)) == 2 * sp.asin(rho) / pi
    assert same(H.expect(Abs(X * Y)), 2 * (sqrt(1 - rho**2) + rho * sp.asin(rho)) / pi)
    assert H.expect(exp(X + Y)) == exp(1 + rho)
    assert formulas(dict.fromkeys((X, Y, W), Normal(0, 1))).expect(Max(X, Y, W)) == 3 / (2 * sqrt(pi))


def test_kinks_between_coordinates():
    H = formulas(dict.fromkeys((U, V, W), Uniform(0, 1)))
    fs = [Abs(U - V), Max(U, V, W), indicator(U + V + W < 1), indicator(V**2 > 4 * U * W)]
    assert list(H.expect(fs)) == [R(1, 3), R(3, 4), R(1, 6), R(5, 36) + log(2) / 6]
    assert formulas({X: Exponential(a), Y: Exponential(b)}).expect(indicator(X < Y)) == a / (a + b)


def test_a_formula_that_fails_at_zero_is_not_used_there():
    assert formulas({A: Bernoulli(R(1, 2)), X: Uniform(0, 1)}).expect(exp(A * X)) == sp.E / 2


def test_cases_remain_only_where_the_law_leaves_them_open():
    open_ = formulas({X: Uniform(0, 1)}).expect(indicator(c < X))
    assert [open_.subs(c, value) for value in (-1, R(1, 4), 2)] == [1, R(3, 4), 0]
    assert formulas({X: Uniform(0, 1)}, assume=[c > 0, c < 1]).expect(indicator(c < X)) == 1 - c
    assert formulas({X: Uniform(a, b)}).expect(Abs(X - (a + b) / 2)) == (b - a) / 4


@pytest.mark.parametrize(
    ("family", "f"),
    [(StudentT(1), X), (Uniform(0, 1), 1 / X), (Normal(0, 1), exp(X**2)), (LogNormal(0, 1), exp(X))],
)
def test_means_that_do_not_exist(family, f):
    with pytest.raises(NotSquareIntegrable):
        Exact(Law({X: family})).expect(f)


@pytest.mark.parametrize(
    ("family", "f"),
    [
        (Normal(0, 1), X / (1 + exp(-X))),
        (Normal(0, 1), apply(np.tanh, X)),
        (scipy.stats.zipf(3.5), X**2),
        (Uniform(0, 1), sin(sin(X)) / (2 + cos(X**3))),
    ],
)
def test_refusals_point_to_quadrature(family, f):
    with pytest.raises(NoClosedForm, match="Quadrature"):
        Exact(Law({X: family}), time_limit=0.2).expect(f)


def test_the_integrator_is_used_but_not_believed(monkeypatch):
    P, f = Law({X: Uniform(0, 1)}), 1 / (1 + X + X**2)
    assert Exact(P).expect(f) == sqrt(3) * pi / 9
    monkeypatch.setattr(sp, "integrate", lambda *args: R(6046, 10000))
    with pytest.raises(NoClosedForm):
        Exact(P).expect(f)


def test_a_used_space_pickles():
    H = formulas({X: Normal(mu, sigma)})
    mean = H.expect(Abs(X))
    assert pickle.loads(pickle.dumps(H)).expect(Abs(X)) == mean
