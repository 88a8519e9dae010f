"""Problems with known answers, in each space of a law where they apply."""

import math

import numpy as np
import pytest
import sympy as sp
from scipy import stats

from hilbert import (
    BadInput,
    Exact,
    Law,
    MonteCarlo,
    NoClosedForm,
    NotConverged,
    NotSquareIntegrable,
    Quadrature,
    evaluate,
    indicator,
    polynomials,
    project,
    sandwich,
)
from hilbert.distributions import (
    Bernoulli,
    Density,
    Exponential,
    MultivariateNormal,
    Normal,
    Poisson,
    StudentT,
    Uniform,
)

X, Y, A, K, S, U, V, W, noise = sp.symbols("X Y A K S U V W noise")
R = sp.Rational
HETEROSKEDASTIC = {X: Uniform(0, 1), Y: Normal(X**2, X)}
PROPENSITY = 1 / (1 + sp.exp(-X))
TREATMENT = {X: Normal(0, 1), A: Bernoulli(PROPENSITY), noise: Normal(0, 1), Y: X + A * (1 + X**2) + noise}

every_space = pytest.mark.parametrize("Space", [Exact, Quadrature, MonteCarlo])
numeric_spaces = pytest.mark.parametrize("Space", [Quadrature, MonteCarlo])


def floats(values):
    return np.array(
        values.evalf(30) if isinstance(values, sp.Basic | sp.MatrixBase) else values, float
    ).ravel()


def agree(Space, found, expected, sampled=5e-3, digits=1e-11):
    """Relative to the largest entry: to `digits`, or to `sampled` for Monte Carlo."""
    expected = floats(expected)
    tolerance = (sampled if Space is MonteCarlo else digits) * abs(expected).max()
    np.testing.assert_allclose(floats(found), expected, rtol=0, atol=tolerance)


def has_coefficients(fit, expected):
    if isinstance(fit.space, MonteCarlo):
        assert (abs(fit.coef - floats(expected)) <= 5 * fit.error + 1e-14).all()
    agree(type(fit.space), fit.coef, expected, sampled=2e-2)


@every_space
def test_a_heteroskedastic_law(Space):
    fit = project(Y, Space(Law(HETEROSKEDASTIC)).span(1, X))
    has_coefficients(fit, [-1 / 6, 1])
    agree(Space, sandwich(fit).V, [[178 / 315, -61 / 42], [-61 / 42, 103 / 21]])


@every_space
def test_a_joint_density_and_its_regression(Space):
    H = Space(Law({(X, Y): Density(R(3, 2) * (X**2 + Y**2), (X, 0, 1), (Y, 0, 1))}))
    fit, regression, x = project(Y, H.span(1, X)), H.expect(Y, given=X), np.linspace(0, 1, 5)
    has_coefficients(fit, [55 / 73, -15 / 73])
    assert evaluate(regression, {X: x}) == pytest.approx((6 * x**2 + 3) / (12 * x**2 + 4), rel=1e-12)
    agree(Space, H.norm(regression - fit.fitted) ** 2, math.sqrt(3) * math.pi / 288 - 11 / 584)


@every_space
@pytest.mark.parametrize(("mu", "sigma"), [(0, 1), (-3, 0.5), (40, 0.001)])
def test_the_exponential_of_a_normal(Space, mu, sigma):
    k = math.exp(mu + sigma**2 / 2)
    has_coefficients(project(sp.exp(X), Space(Law({X: Normal(mu, sigma)})).span(1, X)), [(1 - mu) * k, k])


@every_space
def test_a_curved_mean_inflates_the_sandwich(Space):
    mu, sigma, tau = 2, 0.5, 1.5
    fit = project(
        Y, Space(Law({X: Normal(mu, sigma), noise: Normal(0, tau), Y: X + X**2 + noise})).span(1, X)
    )
    has_coefficients(fit, [sigma**2 - mu**2, 1 + 2 * mu])
    variances = [sandwich(fit).V[1, 1], sandwich(fit).classical[1, 1]]
    agree(Space, variances, [(10 * sigma**4 + tau**2) / sigma**2, (2 * sigma**4 + tau**2) / sigma**2], 2e-2)


@every_space
def test_a_hinge_and_a_step(Space):
    span, phi, tail = Space(Law({X: Normal(0, 1)})).span(1, X, X**2), stats.norm.pdf(1), stats.norm.sf(1)
    has_coefficients(project(sp.Max(X - 1, 0), span), [phi / 2 - tail, tail, phi / 2])
    has_coefficients(project(indicator(X > 1), span), [tail - phi / 2, phi, phi / 2])


@every_space
def test_a_heavy_tail_allows_the_projection_but_not_the_sandwich(Space):
    fit = project(sp.Abs(X), Space(Law({X: StudentT(5)})).span(1, X**2))
    agree(Space, fit.coef, [5**0.5 / math.pi, 5**0.5 / 5 / math.pi], sampled=0.1)
    with pytest.raises(NotSquareIntegrable):
        sandwich(fit).V  # noqa: B018
    with pytest.raises(NotSquareIntegrable, match=r"X\*\*2"):
        project(sp.Abs(X), Space(Law({X: StudentT(3)})).span(1, X**2))


@every_space
def test_an_ill_conditioned_span(Space):
    fit = project(1 / (1 + X), Space(Law({X: Uniform(0, 1)})).span(polynomials(X, 12)))
    first, last = floats(fit.coef)[[0, -1]]
    assert first == pytest.approx(0.99999999938994635, rel=1e-11 if Space is MonteCarlo else 1e-14)
    assert last == pytest.approx(0.007600756740066865, rel=1e-3 if Space is MonteCarlo else 1e-6)
    agree(Space, fit.distance, 9.798034114644428e-11, digits=1e-5)
    if Space is Quadrature:
        assert abs(last - 0.007600756740066865) <= 10 * fit.error[-1] < 1e-5 * last


@every_space
def test_an_omitted_variable(Space):
    P = Law({(U, V): MultivariateNormal([0, 0], [[1, 0.6], [0.6, 1]]), Y: Normal(2 * U - 3 * V, 1)})
    has_coefficients(project(Y, Space(P).span(1, U)), [0, 2 - 0.6 * 3])


@numeric_spaces
def test_a_treatment_that_depends_on_a_covariate(Space):
    H = Space(Law(TREATMENT))
    agree(Space, project(Y, H.span(1, X, A))[A], 1.6503169106423955)
    agree(Space, project(Y, H.span(A) + H.functions_of(X))[A], 1.6980147478335966)
    assert evaluate(H.expect(X, given=A), {A: [0, 1]}) == pytest.approx(
        [-0.41324192828381407, 0.41324192828381407], rel=1e-12
    )


def test_a_logistic_mean_has_no_closed_form():
    with pytest.raises(NoClosedForm, match="Quadrature"):
        Exact(Law(TREATMENT), time_limit=0.5).expect(A * X)


@every_space
def test_a_coin_with_a_uniform_bias(Space):
    H = Space(Law({X: Uniform(0, 1), A: Bernoulli(X)}))
    agree(Space, H.expect(A * X), 1 / 3)
    assert evaluate(H.expect(X, given=A), {A: [0, 1]}) == pytest.approx([1 / 3, 2 / 3], rel=1e-12)


@every_space
def test_a_part_given_the_sum(Space):
    H = Space(Law({X: Exponential(1), W: Exponential(1), S: X + W}))
    found = evaluate(H.expect([X, X**2], given=S), {S: 3.0})
    assert found == pytest.approx([3 / 2, 3], rel=1e-12)


@every_space
def test_a_weighted_space(Space):
    fit = project(Y, Space(Law(HETEROSKEDASTIC)).weighted(2 * X).span(1, X))
    agree(Space, [fit[X], sandwich(fit).V[1, 1]], [6 / 5, 10872 / 875])


@every_space
def test_location_and_scale_do_not_matter(Space):
    agree(Space, Space(Law({X: Normal(5000, 2)})).expect(X), 5000, sampled=1e-7)
    for sigma in (1e-6, 1e6):
        agree(Space, Space(Law({X: Normal(0, sigma)})).expect((X / sigma) ** 2), 1)


@every_space
@pytest.mark.parametrize(
    ("rule", "f"),
    [
        (StudentT(1), X),
        (Density(R(3, 2) * X ** R(-5, 2), (X, 1, sp.oo)), X),
        (StudentT(1.5), X),
        (Uniform(0, 1), 1 / X),
    ],
    ids=["Cauchy", "Pareto", "t", "pole"],
)
def test_a_vector_without_a_second_moment_is_refused(Space, rule, f):
    H = Space(Law({X: rule}))
    with pytest.raises(NotSquareIntegrable, match="X"):
        project(f, H.span(1))
    with pytest.raises(NotSquareIntegrable, match="X"):
        project(1, H.span(f))


@every_space
def test_a_narrow_window(Space):
    agree(
        Space, Space(Law({X: Normal(0, 1)})).expect(indicator((X > 2.2) & (X < 2.3))), 0.00317933749182, 3e-2
    )


@every_space
def test_large_counts(Space):
    agree(Space, Space(Law({K: Poisson(10**6)})).expect(K), 1e6, sampled=1e-7)
    agree(Space, Space(Law({K: Poisson(400)})).expect(indicator(K >= 440)), stats.poisson(400).sf(439))


def test_a_slowly_converging_sum():
    agree(Quadrature, Quadrature(Law({K: stats.zipf(3.5)})).expect(K**2), 2.31853805452)


def test_sampling_does_not_cut_a_slowly_converging_sum_short():
    H = MonteCarlo(Law({K: stats.zipf(3.5)}))
    with pytest.raises(NotConverged, match="too heavy"):
        H.expect(K**2)
    with pytest.raises(NotConverged, match="too heavy"):
        H.var(K)


@every_space
def test_the_variance_of_a_wave(Space):
    expected = (1 + math.exp(-8) * math.cos(2)) / 2 - math.exp(-4) * math.cos(1) ** 2
    agree(Space, Space(Law({X: Normal(1, 2)})).var(sp.cos(X)), expected)


@numeric_spaces
def test_the_distance_from_a_corner(Space):
    H = Space(Law({U: Uniform(0, 2), V: Uniform(0, 1)}))
    agree(Space, H.expect(sp.sqrt(U**2 + V**2)), 1.18646683214)


@every_space
def test_powers_far_from_zero(Space):
    H = Space(Law({X: Normal(50, 0.5)}))
    agree(Space, H.var(project(X**2, H.span(polynomials(X, 6))).fitted), 2500.125)


@numeric_spaces
def test_a_normal_truncated_far_out(Space):
    H = Space(Law({X: stats.truncnorm(9, np.inf)}))
    agree(Space, H.expect(X), 9.108523105, digits=1e-10)
    agree(Space, H.var(X) ** 0.5, 0.107306992571)


@every_space
def test_a_mean_that_is_another_coordinate(Space):
    agree(Space, Space(Law({X: Normal(0, 1), Y: Normal(X, 1)})).cov(X, Y), 1)


@pytest.mark.parametrize(
    "model",
    [
        {X: Normal(0, 1), Y: Bernoulli(X)},
        {X: Normal(0, 1), Y: Normal(0, X)},
        {Y: Density(Y, (Y, 0, 1))},
        {Y: Normal(X, 1), X: Normal(0, 1)},
    ],
    ids=["probability", "sd", "mass", "order"],
)
def test_what_is_no_law_is_refused_by_name(model):
    with pytest.raises(BadInput, match="of Y"):
        Law(model)
