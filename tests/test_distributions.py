"""Each family's formulas and numerics against scipy.stats and mpmath."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import special, stats

from hilbert import distributions as d
from hilbert.ground.errors import BadInput
from hilbert.probability.law import Law

X, Y, Z = sp.symbols("X Y Z")
PAIRS = [
    (d.Normal(1, 2), stats.norm(1, 2)),
    (d.Laplace(-1, 0.5), stats.laplace(-1, 0.5)),
    (d.StudentT(7), stats.t(7)),
    (d.StudentT(8), stats.t(8)),
    (d.StudentT(7.5), stats.t(7.5)),
    (d.Uniform(-1, 3), stats.uniform(-1, 4)),
    (d.Exponential(2), stats.expon(scale=0.5)),
    (d.Gamma(2.5, 3), stats.gamma(2.5, scale=1 / 3)),
    (d.LogNormal(0.3, 0.4), stats.lognorm(0.4, scale=np.exp(0.3))),
    (d.Beta(2.5, 3), stats.beta(2.5, 3)),
    (d.Beta(2, 1.5), stats.beta(2, 1.5)),
    (d.Beta(1.5, 2.5), stats.beta(1.5, 2.5)),
    (d.Bernoulli(0.3), stats.bernoulli(0.3)),
    (d.Binomial(9, 0.35), stats.binom(9, 0.35)),
    (d.Poisson(3.5), stats.poisson(3.5)),
]
each = pytest.mark.parametrize(("ours", "theirs"), PAIRS, ids=[repr(ours) for ours, _ in PAIRS])
LEVELS = np.array([1e-12, 1e-3, 0.11, 0.37, 0.52, 0.81, 0.999])


@each
def test_moments(ours, theirs):
    for j in range(5):
        assert float(ours.moment(j)) == pytest.approx(theirs.moment(j), rel=1e-9, abs=1e-12)


@each
def test_partial_moments(ours, theirs):
    for cut in theirs.ppf([0.2, 0.9]):
        for j in range(4):
            expected = theirs.expect(lambda x, j=j: x**j, ub=cut)
            assert float(ours.partial_moment(j, sp.Rational(cut))) == pytest.approx(expected, rel=1e-6)


@each
def test_moment_generating_function(ours, theirs):
    t = sp.Rational(1, 3)
    if ours.mgf_exists(t):
        expected = theirs.expect(lambda x: np.exp(np.minimum(x / 3, 500)))
        assert float(ours.mgf(t)) == pytest.approx(expected, rel=1e-7)
    else:
        assert theirs.dist.name in ("t", "lognorm")


@each
def test_quantiles_and_densities(ours, theirs):
    theta, x = ours.arguments({}), theirs.ppf(LEVELS)
    logs = theirs.logpmf(x) if ours.discrete else theirs.logpdf(x)
    assert ours.quantile(LEVELS, *theta) == pytest.approx(x, rel=1e-11)
    assert ours.upper_quantile(LEVELS, *theta) == pytest.approx(theirs.isf(LEVELS), rel=1e-11)
    assert ours.cdf(x, *theta) == pytest.approx(theirs.cdf(x), rel=1e-11)
    assert ours.sf(x, *theta) == pytest.approx(theirs.sf(x), rel=1e-11)
    assert ours.log_density(x, *theta) == pytest.approx(logs, rel=1e-11)
    assert float(ours.density(sp.Rational(x[3]))) == pytest.approx(np.exp(logs[3]), rel=1e-11)
    assert [float(end) for end in ours.support] == list(theirs.support())


@each
def test_draws(ours, theirs):
    x, cuts = Law({X: ours}).sample(40_000, seed=1)["X"], theirs.ppf(LEVELS)
    assert (x[:, None] <= cuts).mean(axis=0) == pytest.approx(theirs.cdf(cuts), abs=0.01)


def test_log_probabilities_keep_their_digits_for_large_counts():
    k, n = 1_000_700, 3_000_000
    with mpmath.workdps(40):
        poisson = k * mpmath.log(10**6) - 10**6 - mpmath.loggamma(k + 1)
        binomial = mpmath.log(mpmath.binomial(2 * k, k + 900) / mpmath.mpf(2) ** (2 * k))
        gamma = (n - 1) * mpmath.log(n + 2000) - n - 2000 - mpmath.loggamma(n)
    assert d.Poisson(1).log_density(k, 1e6) == pytest.approx(float(poisson), abs=1e-14)
    assert d.Binomial(1, 1).log_density(k + 900, 2 * k, 0.5) == pytest.approx(float(binomial), abs=1e-14)
    assert d.Gamma(1).log_density(n + 2000.0, n, 1.0) == pytest.approx(float(gamma), abs=1e-14)


def test_count_quantiles_with_a_parameter_for_each_point():
    rng = np.random.default_rng(0)
    u, rate, n = rng.random(500), 10 ** rng.uniform(-3, 7, 500), rng.integers(0, 90, 500) * 1.0
    assert np.array_equal(d.Poisson(1).quantile(u, rate), stats.poisson.ppf(u, rate))
    assert np.array_equal(d.Poisson(1).quantile(u, 40.0), stats.poisson.ppf(u, 40))
    assert np.array_equal(d.Binomial(1, 1).quantile(u, n, u[::-1]), stats.binom.ppf(u, n, u[::-1]))
    assert np.array_equal(d.Binomial(1, 1).upper_quantile(u, 30.0, 0.2), stats.binom.isf(u, 30, 0.2))


@pytest.mark.parametrize(
    ("expression", "low", "high", "theirs"),
    [
        (2 * X, 0, 1, stats.beta(2, 1)),
        (1 / (sp.pi * sp.sqrt(X * (1 - X))), 0, 1, stats.beta(0.5, 0.5)),
        (X**-0.9 / 10, 0, 1, stats.beta(0.1, 1)),
        (1 - abs(X), -1, 1, stats.triang(0.5, -1, 2)),
        (X * sp.exp(-X), 0, np.inf, stats.gamma(2)),
        (X**199 * sp.exp(-X) / sp.factorial(199), 0, sp.oo, stats.gamma(200)),
        (sp.exp(X), -sp.oo, 0, stats.weibull_max(1)),
        (1 / (sp.pi * (1 + X**2)), -sp.oo, sp.oo, stats.cauchy()),
        (sp.exp(-X) / (1 + sp.exp(-X)) ** 2, -sp.oo, sp.oo, stats.logistic()),
        (sp.exp(-((X - 5000) ** 2) / 8) / sp.sqrt(8 * sp.pi), -sp.oo, sp.oo, stats.norm(5000, 2)),
        (1e6 * sp.exp(-1e6 * X), 0, sp.oo, stats.expon(scale=1e-6)),
        (sp.Piecewise((1, (X > 100) & (X < 101)), (0, True)), -sp.oo, sp.oo, stats.uniform(100, 1)),
    ],
)
def test_the_quantiles_of_a_density(expression, low, high, theirs):
    u = np.linspace(0.001, 0.999, 97)
    x = Law({X: d.Density(expression, (X, low, high))}).at(u[None])["X"]
    assert theirs.cdf(x) == pytest.approx(u, abs=1e-7)


def test_a_density_with_two_distant_peaks():
    peaks = (sp.exp(-(X**2) / 2) + sp.exp(-((X - 900) ** 2) / 2)) / sp.sqrt(8 * sp.pi)
    x = Law({X: d.Density(peaks, (X, -sp.oo, sp.oo))}).at(np.array([[0.25, 0.75]]))["X"]
    assert x == pytest.approx([0, 900], abs=1e-7)


def test_joint_and_conditional_densities_follow_their_conditional_quantiles():
    u = np.random.default_rng(0).random((2, 700))
    triangle = Law({(X, Y): d.Density(2, (Y, 0, X), (X, 0, 1))}).at(u)
    assert triangle["X"] == pytest.approx(np.sqrt(u[0]), abs=1e-9)
    assert triangle["Y"] == pytest.approx(np.sqrt(u[0]) * u[1], abs=1e-9)
    wedge = Law({(X, Y): d.Density(sp.exp(-Y), (X, 0, sp.oo), (Y, X, sp.oo))}).at(u)
    assert wedge["Y"] == pytest.approx(-np.log1p(-u).sum(axis=0), abs=1e-7)
    given = Law({X: d.Uniform(1, 2), Y: d.Density(X * sp.exp(-X * Z), (Z, 0, sp.oo))}).at(u)
    assert given["Y"] == pytest.approx(-np.log1p(-u[1]) / (1 + u[0]), abs=1e-7)


def test_a_singular_normal_keeps_its_constraint():
    cov = [[1, 0.5, 1.5], [0.5, 2, 2.5], [1.5, 2.5, 4]]
    block = d.MultivariateNormal([1, 2, 3], cov)
    x, y, z = Law({(X, Y, Z): block}).sample(50_000, seed=0).values()
    assert x + y == pytest.approx(z, abs=1e-13)
    assert np.cov([x, y, z]) == pytest.approx(np.array(cov), abs=0.06)
    lower, variances = block.factor()
    assert sp.Matrix(lower) * sp.diag(*variances) * sp.Matrix(lower).T == sp.Matrix(block.cov)


def test_a_normal_block_whose_parameters_vary():
    law = Law({Z: d.Uniform(0, 1), (X, Y): d.MultivariateNormal([Z, 0], [[1, Z], [Z, 1]])})
    z, x, y = law.sample(100_000, seed=0).values()
    assert (np.mean(x), np.mean(x * y * z)) == pytest.approx((1 / 2, 1 / 3), abs=0.01)


def test_finite_merges_repeats_and_takes_expressions():
    assert d.Finite([1, 1, 2]) == d.Finite({1: 2 / 3, 2: 1 / 3})
    law = Law({Z: d.Uniform(0, 1), (X, Y): d.Finite({(Z, 1): Z, (0, 2): 1 - Z})})
    z, x, y = law.sample(50_000, seed=0).values()
    assert np.array_equal(x, np.where(y == 1, z, 0))
    assert x.mean() == pytest.approx(1 / 3, abs=0.01)


@pytest.mark.parametrize(
    ("source", "theirs"),
    [
        (stats.gamma(2, loc=1, scale=3), stats.gamma(2, 1, 3)),
        (stats.Normal(mu=1, sigma=2), stats.norm(1, 2)),
        (stats.truncate(stats.Normal(), lb=1), stats.truncnorm(1, np.inf)),
        (stats.zipf(3.5), stats.zipf(3.5)),
        (stats.nbinom(3, 0.01), stats.nbinom(3, 0.01)),
        (stats.rv_discrete(values=([1, 4], [0.3, 0.7])), stats.rv_discrete(values=([1, 4], [0.3, 0.7]))),
    ],
)
def test_scipy_distributions(source, theirs):
    law, u = Law({X: source}), np.linspace(0.001, 0.999, 70)
    assert law.at(u[None])["X"] == pytest.approx(theirs.ppf(u), rel=1e-9)
    assert law.sample(20_000, seed=0)["X"].mean() == pytest.approx(theirs.mean(), rel=0.05)


@pytest.mark.parametrize(
    "source", [stats.t, stats.norm(0, -1), stats.norm([0, 1]), stats.multivariate_normal([0, 0])]
)
def test_unusable_scipy_distributions_are_refused(source):
    with pytest.raises(BadInput, match="law of X"):
        Law({X: source})


def test_quantiles_far_out_in_a_discrete_power_tail():
    q = np.geomspace(1e-6, 0.5, 80)
    x = Law({X: stats.zipf(1.5)}).at(1 - q[None])["X"]
    above, at_least = (special.zeta(1.5, k) / special.zeta(1.5) for k in (x + 1, x))
    assert np.all((above <= q * (1 + 1e-8)) & (q <= at_least * (1 + 1e-8)))
