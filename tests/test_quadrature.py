"""Quadrature against formulas and mpmath: kinks, poles, tails, structure and conditional means."""

import math
import pickle

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import special, stats
from sympy import Abs, Max, Min, cos, exp, log, oo, pi, sin, sqrt

from hilbert import (
    BadInput,
    Empirical,
    Law,
    MonteCarlo,
    NoClosedForm,
    NotConverged,
    NotSquareIntegrable,
    Quadrature,
    TooLarge,
    apply,
    evaluate,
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
    Finite,
    Gamma,
    Laplace,
    LogNormal,
    MultivariateNormal,
    Normal,
    Poisson,
    StudentT,
    Uniform,
)
from hilbert.probability.distribution import Univariate

X, Y, Z, U, V, W, A, K, N, S = sp.symbols("X Y Z U V W A K N S")
xs = sp.symbols("x0:20")
R, phi, inf = sp.Rational, mpmath.npdf, mpmath.inf
n, u = Normal(0, 1), Uniform(0, 1)
NORMALS, UNIFORMS = {X: n, Y: n, Z: n}, {U: u, V: u, W: u}
TENTHS = {X: Finite([0.1, 0.2, 0.3]), Y: Finite([0.1, 0.2, 0.3])}
SINGULAR = {(X, Y, Z): MultivariateNormal([0, 0, 0], [[2, 1, 3], [1, 3, 4], [3, 4, 7]])}
MEAN_ABS = math.sqrt(2 / math.pi)


def expit(x):
    return 1 / (1 + (exp if isinstance(x, sp.Basic) else mpmath.exp)(-x))


def space(model, **options):
    return Quadrature(Law(model), **options)


def close(expected, rel=1e-11):
    return pytest.approx(expected, rel=rel, abs=rel * np.abs(expected).max())


def table(names, cases):
    return pytest.mark.parametrize(names, list(cases.values()), ids=list(cases))


class Rayleigh(Univariate):
    """A user's own family, as docs/laws.md describes it."""

    support = sp.S.Zero, oo

    def density(self, x):
        return x / self.parameters[0] ** 2 * exp(-((x / self.parameters[0]) ** 2) / 2)

    def quantile(self, p, scale):
        return scale * np.sqrt(-2 * np.log1p(-p))

    def upper_quantile(self, q, scale):
        return scale * np.sqrt(-2 * np.log(q))

    def log_density(self, x, scale):
        return np.where(x > 0, np.log(x / scale**2) - (x / scale) ** 2 / 2, -np.inf)


KINKS = {
    "maximum": (NORMALS, Max(X, Y, Z), 1.5 / math.sqrt(math.pi)),
    "simplex": (dict.fromkeys(xs[:4], u), indicator(sum(xs[:4]) < 1), 1 / 24),
    "ball": (UNIFORMS, indicator(U**2 + V**2 + W**2 < 1), math.pi / 6),
    "hyperbola": (UNIFORMS, indicator(U * V < 0.3), 0.3 - 0.3 * math.log(0.3)),
    "wave": (UNIFORMS, indicator(sin(3 * V) > U), (1 - math.cos(3)) / 3),
    "t statistic": ({X: n, Y: Gamma(2.5, 0.5)}, indicator(X / sqrt(Y / 5) > 2), stats.t(5).sf(2)),
    "staircase": ({X: Exponential(0.1)}, sp.floor(X), 1 / math.expm1(0.1)),
    "in a rate": (
        NORMALS | {K: Poisson(Max(X + Z, 0))},
        indicator(sp.Eq(K, 0)),
        0.5 + math.e * special.ndtr(-(2**0.5)),
    ),
    "in a probability": (
        {X: n, A: Bernoulli(Min(Max(X, 0.1), 0.9))},
        A * X,
        special.ndtr(0.9) - special.ndtr(0.1),
    ),
    "barely smoothed": ({X: u, Y: Normal(X, 1e-3)}, Abs(Y - 0.5), 0.25 + 1e-6),
    "narrow window": ({X: u, Y: Normal(X, 1e-4)}, indicator((Y > 0.3) & (Y < 0.3001)), 1e-4),
    "just past an end": ({X: u, Y: Normal(X, 2e-4)}, indicator(Y > 1), 2e-4 * MEAN_ABS / 2),
    "one count in a million": (
        {X: Exponential(1), K: Poisson(10**6 * X)},
        indicator(sp.Eq(K, 10**6)),
        math.exp(-1e6 * math.log1p(1e-6)) / (1e6 + 1),
    ),
    "steep logistic": (
        {X: u, A: Bernoulli(expit((X - 0.3) * 10**4))},
        A * indicator(X < 0.3),
        math.log(2) / 1e4,
    ),
    "rare event": ({X: n}, indicator(X > 10), special.ndtr(-10)),
    "guarded logarithm": ({X: n}, indicator(X > 0) * log(X), -(np.euler_gamma + math.log(2)) / 4),
    "cases within cases": (
        TENTHS | {Z: Finite([sp.Piecewise((2, X > 0.15), (0, True)), -1])},
        indicator(Z > 0),
        1 / 3,
    ),
    "tie in tenths": (TENTHS, indicator(X + Y <= 0.3), 1 / 3),
    "tie in a singular block": (SINGULAR, indicator(Z >= X + Y), 1),
}
POLES_AND_TAILS = {
    "at an end": ({U: u}, (1 - U) ** -0.9, 10),
    "on a diagonal": (UNIFORMS, Abs(U - V) ** -0.5, 8 / 3),
    "nearly one": ({U: Uniform(0, 2)}, 1 / (1e-10 + (U - 1) ** 2), 1e5 * math.atan(1e5)),
    "in a corner": (UNIFORMS, 1 / (1 - U * V), math.pi**2 / 6),
    "at a point": (NORMALS, 1 / sqrt(X**2 + Y**2), math.sqrt(math.pi / 2)),
    "in a density": ({U: Beta(0.5, 0.3)}, log(U / (1 - U)), special.digamma(0.5) - special.digamma(0.3)),
    "a vague prior": ({U: Gamma(0.001, 0.001)}, exp(-U), 1001**-0.001),
    "lognormal": ({X: LogNormal(0, 3)}, X**3, math.exp(40.5)),
    "oscillating": ({X: StudentT(5)}, cos(X), (1 + 5**0.5 + 5 / 3) * math.exp(-(5**0.5))),
    "random degrees of freedom": ({U: Uniform(3, 4), X: StudentT(U)}, X**2, 1 + 2 * math.log(2)),
    "tails that cancel": ({X: StudentT(1), Y: Normal(X, 1)}, Abs(Y - X), MEAN_ABS),
}
COUNTS = {
    "parity": ({K: Poisson(3)}, sp.Mod(K, 2), (1 - math.exp(-6)) / 2),
    "a million": ({K: Poisson(10**6)}, 1 / (1 + K), 1e-6),
    "mixed": ({X: Gamma(2, 0.5), K: Poisson(X)}, indicator(sp.Eq(K, 3)), stats.nbinom(2, 1 / 3).pmf(3)),
    "compared": ({K: Poisson(30), N: Poisson(25)}, indicator(K > N), stats.skellam(30, 25).sf(0)),
    "thinned": ({N: Poisson(5), K: Binomial(N, 0.3)}, K / Max(N, 1), 0.3 * (1 - math.exp(-5))),
    "geometric": ({K: stats.geom(1e-4)}, K**2, (2 - 1e-4) / 1e-8),
}
DENSITIES = {
    "far": ({X: Density(exp(-((X - 5000) ** 2) / 8) / sqrt(8 * pi), (X, -oo, oo))}, X, 5000),
    "arcsine": ({X: Density(1 / pi / sqrt(1 - X**2), (X, -1, 1))}, X**2, 0.5),
    "disc": ({(X, Y): Density(indicator(X**2 + Y**2 < 1) / pi, (X, -1, 1), (Y, -1, 1))}, X**2, 0.25),
    "wedge": ({(X, Y): Density(exp(-Y), (X, 0, oo), (Y, X, oo))}, X * Y, 3),
    "conditional": ({U: Uniform(1, 2), X: Density(U * X ** (U - 1), (X, 0, 1))}, log(X), -math.log(2)),
    "own family": ({X: Rayleigh(1e6)}, X**2, 2e12),
    "own family, dependent": ({U: u, X: Rayleigh(U)}, X, math.sqrt(math.pi / 8)),
}
FUNCTIONS = {
    "jump": ({X: n}, apply(lambda x: x > 0.3, X), special.ndtr(-0.3)),
    "window": ({X: n}, apply(lambda x: (x > 2.2) & (x < 2.3), X), special.ndtr(-2.2) - special.ndtr(-2.3)),
    "breaks": (
        {U: u},
        apply(lambda x: (x > 0.5) & (x < 0.5 + 2**-20), U, breaks=[0.5, 0.5 + 2**-20]),
        2**-20,
    ),
    "many jumps": ({X: Normal(0, 10)}, apply(lambda x: np.round(x) ** 2, X), 100 + 1 / 12),
    "pole": ({U: u}, apply(stats.norm.ppf, U) ** 2, 1),
    "two arguments": (UNIFORMS, apply(lambda a, b: a * a + b * b < 1, U, V), math.pi / 4),
    "in a parameter": ({X: n, A: Bernoulli(apply(special.ndtr, X))}, A * X, 0.5 / math.sqrt(math.pi)),
}
SEPARABLE = {
    "product": (dict.fromkeys(xs, u), sp.Mul(*((Abs(4 * x - 2) + i) / (1 + i) for i, x in enumerate(xs))), 1),
    "all": (dict.fromkeys(xs, n), indicator(sp.And(*(x > 0 for x in xs))), 2**-20),
    "any": (dict.fromkeys(xs, n), indicator(sp.Or(*(x > 9 for x in xs[:8]))), 8 * special.ndtr(-9)),
    "root": (dict.fromkeys(xs, u), sqrt(sp.Mul(*xs)), (2 / 3) ** 20),
    "logarithm": (dict.fromkeys(xs, u), log(sp.Mul(*xs)), -20),
    "power": (dict.fromkeys(xs, u), 2 ** sum(xs), math.log(2) ** -20),
    "cases": (dict.fromkeys(xs, u), sp.Piecewise((sum(xs[1:]), xs[0] > 0.25), (0, True)), 19 * 3 / 8),
    "one direction": (dict.fromkeys(xs, n), Abs(sum(xs)), MEAN_ABS * 20**0.5),
}


@table("model, f, expected", KINKS | POLES_AND_TAILS | COUNTS | DENSITIES | FUNCTIONS | SEPARABLE)
def test_a_mean_meets_the_tolerance(model, f, expected):
    assert space(model).expect(f) == close(expected)


@pytest.mark.parametrize("tol", [1e-3, 1e-7, 1e-14])
def test_the_tolerance_can_be_set(tol):
    assert space(UNIFORMS, tol=tol).expect(log(Abs(U - V))) == close(-1.5, tol)


@pytest.mark.parametrize(
    ("location", "scale"), [(10**9, R(1, 1000)), (-(10**12), 1), (0, R(1, 10**30)), (0, 10**30)], ids=str
)
def test_location_and_scale_change_nothing(location, scale):
    z = (X - location) / scale
    for rule, expected in [
        (Laplace(location, scale), 0.5 + math.exp(-0.5)),
        (Uniform(location, location + scale), 0.25),
        (stats.logistic(location, float(scale)), 2 * math.log(2 * math.cosh(0.25))),
    ]:
        assert space({X: rule}).expect(Abs(z - R(1, 2))) == close(expected)
    H = space({X: Normal(location, scale), Y: Normal(X, scale)})
    assert project(Max(z, 0), H.span(1, X, X**2)).distance ** 2 == close(0.25 - 0.75 / math.pi)
    assert H.expect(H.expect(expit(z), given=Y)) == close(0.5)


@pytest.mark.parametrize("Space", [Quadrature, MonteCarlo])
def test_a_spread_below_the_spacing_of_floats(Space):
    H = Space(Law({X: Normal(10**18, 1), Y: Normal(X, 1), K: Finite([10**18, 10**18 + 1, 10**18 + 3])}))
    assert H.var([X, Y, K]) == close([1, 2, 14 / 9], 1e-12 if Space is Quadrature else 1e-3)


@table(
    "source",
    {
        "weibull": stats.weibull_min(0.7, scale=3),
        "gumbel": stats.gumbel_r(1e6, 2),
        "triangular": stats.triang(0.3),
        "beta": stats.beta(0.5, 0.3),
        "F": stats.f(3, 9),
        "histogram": stats.rv_histogram(([1, 3, 2], [0, 1, 2, 5.0]), density=False)(),
        "hypergeometric": stats.hypergeom(50, 20, 10),
        "yule": stats.yulesimon(5),
    },
)
def test_scipy_distributions(source):
    assert space({X: source}).var(X) == close(source.var(), 1e-9)


@pytest.mark.skipif(not hasattr(stats, "Mixture"), reason="scipy has no new-style distributions")
def test_new_style_scipy_distributions():
    assert space({X: stats.exp(stats.Normal())}).var(X) == close(math.e**2 - math.e)
    hidden = stats.Mixture([stats.Normal(mu=-50, sigma=0.1), stats.Normal(mu=3, sigma=1)], weights=[0.1, 0.9])
    assert space({X: hidden}).expect(X) == close(-2.3)


def test_a_singular_covariance_in_floats_has_its_rank():
    for B in np.random.default_rng(0).normal(size=(6, 3, 2)):
        H = space({(X, Y, Z): MultivariateNormal([0, 0, 0], B @ B.T)})
        assert H.span(1, X, Y, Z).dim == 3
        assert H.expect(Abs(Z)) == close(MEAN_ABS * np.linalg.norm(B[2]))


def test_the_law_of_data_is_the_empirical_space():
    rng = np.random.default_rng(0)
    data = {"X": rng.normal(1e6, 1, 50), "Y": rng.normal(size=50), "A": rng.integers(0, 3, 50)}
    H = Quadrature(Law.of(data))
    ours, theirs = (project(Y, G.span(1, X, A)) for G in (H, Empirical(data)))
    assert ours.coef == close(theirs.coef)
    np.testing.assert_allclose(sandwich(ours).V, sandwich(theirs).V, rtol=1e-10, atol=1e-12)
    assert evaluate(H.expect(Y, given=A), {A: 2}) == close(data["Y"][data["A"] == 2].mean())


@table(
    "rule, weight, f, expected",
    {
        "a rare event": (n, indicator(X > 9), X, special.erfcx(9 / 2**0.5) ** -1 * MEAN_ABS),
        "that makes f defined": (n, indicator(X > 0), log(X), -(np.euler_gamma + math.log(2)) / 2),
        "that gives a moment": (StudentT(1), 1 / (1 + X**2), X**2, 1),
    },
)
def test_a_weight(rule, weight, f, expected):
    assert space({X: rule}).weighted(weight).expect(f) == close(expected)


@pytest.mark.parametrize("slope", [1, pi, 0.123456789], ids=str)
def test_a_heavy_regressor_cancels_from_the_residual(slope):
    fit = project(Y, space({X: StudentT(3), Y: Normal(1 + slope * X, 1)}).span(1, X))
    np.testing.assert_allclose(sandwich(fit).V, np.diag([1, 1 / 3]), rtol=1e-10, atol=1e-12)


# Cost follows the structure: one rule over all the coordinates would be refused in each of these.


def test_a_quadratic_span_in_twenty_coordinates():
    fit = project(sum(map(sin, xs)), space(dict.fromkeys(xs, n)).span(polynomials(xs, 2)))
    assert fit.coef == close(np.r_[0, [math.exp(-0.5)] * 20, np.zeros(210)])
    assert fit.distance**2 == close(20 * ((1 - math.exp(-2)) / 2 - math.exp(-1)))


def test_twenty_correlated_normals():
    cov = 0.5 ** abs(np.subtract.outer(range(20), range(20)))
    H = space({xs: MultivariateNormal([0] * 20, cov), A: Bernoulli(expit(sum(xs) / 5))})
    sd = math.sqrt(cov.sum()) / 5
    slope = float(mpmath.quad(lambda z: phi(z) * expit(sd * z) * expit(-sd * z), [-12, 0, 12])) / 5
    assert project(A, H.span(1, *xs)).coef == close([0.5] + [slope] * 20)  # by Stein's lemma


def test_functions_of_correlated_normals_meet_in_pairs():
    H = space({xs[:6]: MultivariateNormal([0] * 6, np.eye(6) / 2 + 0.5)})
    assert project(sum(map(sin, xs[:6])), H.span(xs[:6])).coef == close([math.exp(-0.5)] * 6)
    assert H.span(1, sin(xs[0]) ** 2, cos(xs[0]) ** 2, *map(sin, xs[1:5])).dim == 6


@table(
    "model, target, expected",
    {
        "counts given twenty causes": (dict.fromkeys(xs, u) | {K: Poisson(1 + sum(xs))}, K, [1] * 21),
        "twenty counts of one cause": (
            {S: Gamma(3, 1)} | dict.fromkeys(xs, Poisson(S)),
            S,
            [3 / 21] + [1 / 21] * 20,
        ),
        "twenty tosses of one coin": ({S: u} | dict.fromkeys(xs, Bernoulli(S)), S, [1 / 22] * 21),
        "a Markov chain": (
            {x: Bernoulli(0.2 + 0.6 * before) for before, x in zip([0, *xs], [*xs, A], strict=True)},
            A,
            [0.2] + [0] * 19 + [0.6],
        ),
    },
)
def test_coordinates_that_enter_polynomially(model, target, expected):
    assert project(target, space(model).span(1, *xs)).coef == close(expected)


# Refusals


def test_a_truly_high_dimensional_integral_is_refused():
    with pytest.raises(TooLarge, match="MonteCarlo"):
        space(dict.fromkeys(xs, u)).expect(1 / (1 + sum(xs)))


@table(
    "model, f",
    {
        "rounded values": ({X: n}, apply(lambda x: np.cos(x).astype("f4"), X)),
        "mass below the least float": (UNIFORMS, U ** (-V * W)),
    },
)
def test_a_missed_tolerance_is_refused_with_what_was_reached(model, f):
    with pytest.raises(NotConverged, match=r"reached a relative error of \de-.*larger tol"):
        space(model).expect(f)


@table(
    "model, f",
    {
        "random exponent": (UNIFORMS, U**-V),
        "random exponent at a pole": ({X: n, V: u}, Abs(X) ** -V),
        "random degrees of freedom": ({U: Uniform(2, 3), X: StudentT(U)}, X**2),
        "random shape": ({U: Uniform(1, 2), X: Gamma(U, 1)}, 1 / X),
    },
)
def test_a_mean_that_is_only_just_infinite(model, f):
    with pytest.raises(NotSquareIntegrable, match="has no mean"):
        space(model).expect(f)


@pytest.mark.parametrize("tol", [0, 1, "small"])
def test_a_bad_tolerance(tol):
    with pytest.raises(BadInput, match="tol"):
        space({X: n}, tol=tol)


# Conditional means


def posterior_mean(f, weight, *cuts):
    return lambda s: float(
        mpmath.quad(lambda x: f(x) * weight(x, s), cuts) / mpmath.quad(lambda x: weight(x, s), cuts)
    )


@table(
    "model, f, values, expected",
    {
        "an earlier coordinate": (
            {S: n, Y: Normal(S, 1)},
            expit(Y),
            [0, 2],
            posterior_mean(expit, lambda y, s: phi(y - s), -12, 0, 14),
        ),
        "a heavy prior": (
            {X: StudentT(3), S: Normal(X, 1)},
            X,
            [0.2, 30],
            posterior_mean(
                lambda x: x, lambda x, s: phi(s - x) / (3 + x * x) ** 2, -15, -3, 0, 3, 20, 30, 45
            ),
        ),
        "a count": (
            {X: Gamma(2, 1), S: Poisson(X)},
            log(X),
            [0, 40],
            lambda s: special.digamma(2 + s) - math.log(2),
        ),
        "a mixture": (
            {A: Bernoulli(0.3), S: Normal(3 * A, 1 + A)},
            A,
            [0, -30],
            lambda s: float(1 / (1 + 0.7 * phi(s) / 0.3 / phi(s, 3, 2))),
        ),
        "a sum": (
            UNIFORMS | {S: U + V + W},
            sin(U),
            [0.5],
            posterior_mean(mpmath.sin, lambda x, s: s - x, 0, 0.5),
        ),
        "a product": (UNIFORMS | {S: U * V}, U, [0.2, 0.7], lambda s: (s - 1) / math.log(s)),
        "a square": ({X: Normal(1, 1), S: X**2}, X, [0.3, 2], lambda s: s**0.5 * math.tanh(s**0.5)),
        "a radius": (NORMALS | {S: X**2 + Y**2}, Abs(X), [0.5, 3], lambda s: 2 / math.pi * s**0.5),
        "a censored value": ({X: n, S: Max(X, 0)}, X, [0, 0.7], lambda s: s or -MEAN_ABS),
        "scipy laws": ({X: stats.logistic(), Y: stats.logistic(), S: X + Y}, X, [0.5, 2], lambda s: s / 2),
        "own family": (
            {U: Uniform(1, 2), S: Rayleigh(U)},
            U,
            [1],
            posterior_mean(lambda b: b, lambda b, s: phi(s / b) / b**2, 1, 2),
        ),
    },
)
def test_a_conditional_mean_is_evaluated_pickled_and_projected_again(model, f, values, expected):
    H = space(model)
    mean = H.expect(f, given=S)
    assert evaluate(pickle.loads(pickle.dumps(mean)), {S: values}) == close(list(map(expected, values)))
    assert project(mean, H.span(1, S)).coef == close(project(f, H.span(1, S)).coef, 1e-10)


def test_the_law_of_total_variance_without_formulas():
    H = space({X: n, A: Bernoulli(expit(X)), Y: Normal(X + A * (1 + X**2), 1)})
    mean = H.expect(X, given=[Y, A])
    assert str(H.expect(X, given=Y)) == "E[X | Y]"
    assert H.expect(H.var(X, given=[Y, A])) + H.var(mean) == close(1)


def test_a_conditional_variance_far_from_zero():
    H = space({X: Uniform(10**6, 10**6 + 1), Y: Normal(X, 1)})
    assert evaluate(H.var(X, given=Y), {Y: 10**6 + 0.5}) == close(stats.truncnorm(-0.5, 0.5).var())


def test_an_expression_that_cannot_be_solved_is_not_conditioned_on():
    with pytest.raises(NoClosedForm, match="span"):
        space(NORMALS).expect(X, given=sin(X + Y) + X * exp(Y) + cos(X))


# The space as an object


def test_an_interrupt_leaves_the_space_usable():
    calls = []

    def interrupted(x):
        calls.append(len(x))
        if len(calls) == stop:
            raise KeyboardInterrupt
        return abs(x)

    stop, f = 0, apply(interrupted, X)
    space({X: n}).var(f)
    for stop in (1, len(calls) // 2, len(calls)):  # noqa: B007 (read by `interrupted`)
        H, calls = space({X: n}), []
        with pytest.raises(KeyboardInterrupt):
            H.var(f)
        assert H.var(f) == close(1 - 2 / math.pi)


def test_a_law_pickles_after_a_lambda_was_used_with_it():
    H = space({X: n})
    H.expect(apply(lambda x: x * x, X))
    assert pickle.loads(pickle.dumps(H)).expect(X**2) == 1


def test_a_used_space_and_its_fit_pickle():
    fit = project(Abs(X), space({X: n}).span(1, X**2))
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.space == fit.space
    assert copy.coef == close([MEAN_ABS / 2] * 2)
    np.testing.assert_allclose(sandwich(copy).V, sandwich(fit).V, rtol=1e-10, atol=1e-12)
