"""MonteCarlo: its points, its standard errors and its refusals; and the three spaces checking one another."""

import math
import pickle
import tracemalloc
from collections import Counter

import numpy as np
import pytest
import sympy as sp
from scipy import special, stats

from benchmarks.crosscheck import check
from hilbert import (
    BadInput,
    Law,
    MonteCarlo,
    NotConverged,
    NotSquareIntegrable,
    TooLarge,
    evaluate,
    indicator,
    project,
    sandwich,
)
from hilbert.distributions import Bernoulli, Finite, MultivariateNormal, Normal, StudentT, Uniform

X, Y, Z, A, S = sp.symbols("X Y Z A S")
n, u = Normal(0, 1), Uniform(0, 1)
P = Law({X: u, Y: Normal(X**2, X)})


def test_the_seed_fixes_the_points():
    first, again, other = (project(Y, MonteCarlo(P, seed=seed).span(1, X)).coef for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).all()


def test_the_points_do_not_depend_on_what_was_asked_before():
    used = MonteCarlo(P)
    used.expect(Y)
    copy = pickle.loads(pickle.dumps(used))
    assert used.expect(X**2) == MonteCarlo(P).expect(X**2) == copy.expect(X**2)


def test_the_errors_are_standard_errors():
    fits = [project(Y, MonteCarlo(P, 2048, seed).span(1, X)) for seed in range(100)]
    z = np.array([(fit.coef - [-1 / 6, 1]) / fit.error for fit in fits])
    assert 0.8 < np.sqrt(np.mean(z**2)) < 1.3


def test_the_error_falls_faster_than_that_of_plain_sampling():
    Q = Law({X: u, Y: u})
    few, many = (project(sp.exp(X * Y), MonteCarlo(Q, m).span(1, X)).error[1] for m in (2**10, 2**16))
    assert many < few / 100  # plain sampling would gain a factor of 8


def test_hundreds_of_dimensions_in_bounded_memory():
    xs = sp.symbols("x0:300")
    H = MonteCarlo(Law(dict.fromkeys(xs, u)), 2**18)
    tracemalloc.start()
    try:
        mean = H.expect(sp.Max(*xs, evaluate=False))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert mean == pytest.approx(300 / 301, abs=3e-5)
    assert peak < 8 * 300 * 2**18 / 2


def test_a_far_location_costs_no_digits():
    H = MonteCarlo(Law({X: Normal(10**12, 1e-4)}))
    assert H.expect(sp.Abs(X - 10**12)) == pytest.approx(1e-4 * math.sqrt(2 / math.pi), rel=1e-3)


def test_the_terms_of_a_polynomial_may_cancel():
    H = MonteCarlo(Law({X: Uniform(-1, 1)}))
    assert H.expect(sp.legendre(30, X) ** 2) == pytest.approx(1 / 61, rel=1e-2)


def test_a_span_that_a_few_points_decide_is_refused():
    with pytest.raises(NotConverged, match="A few"):
        project(X, MonteCarlo(Law({X: n})).span([sp.exp(k * X) for k in range(6)]))


def test_rounding_breaks_no_ties():
    tenths = Finite([0.1, 0.2, 0.3])
    H = MonteCarlo(Law({X: tenths, Y: tenths, S: X + Y, A: Bernoulli(indicator(X + Y <= 0.3) / 2)}))
    assert H.expect([indicator(sp.Eq(S, 0.3)), A]) == pytest.approx([2 / 9, 1 / 6], abs=2e-3)
    singular = MultivariateNormal([0, 0, 0], [[2, 1, 3], [1, 3, 4], [3, 4, 7]])
    assert MonteCarlo(Law({(X, Y, Z): singular})).expect(indicator(Z >= X + Y)) == 1


def test_cases_within_cases():
    step, steep = indicator(X / 3 + A / 7 > 0.5), sp.Piecewise((Z, Z > 1), (0, True))
    H = MonteCarlo(Law({X: Finite([0, 1, 3]), A: Bernoulli(0.5), Y: n, Z: 2 * step + Y, S: steep}))
    assert H.expect(indicator(S > 1)) == pytest.approx((special.ndtr(1) + 2 * special.ndtr(-1)) / 3, abs=2e-3)


def test_a_scipy_distribution_without_a_quantile_formula():
    H = MonteCarlo(Law({X: stats.vonmises(2)}))
    assert H.expect(sp.cos(X)) == pytest.approx(special.i1(2) / special.i0(2), abs=1e-5)


def test_conditioning_does_not_take_the_points_for_data():
    H = MonteCarlo(Law({X: n, Y: Normal(X, 1)}))
    fit = project(X, H.functions_of(Y))
    assert evaluate(fit.fitted, {Y: 3}) == pytest.approx(1.5)
    assert fit.distance**2 == pytest.approx(0.5, rel=1e-3)


def test_a_heavy_regressor_cancels_from_the_residual():
    fit = project(Y, MonteCarlo(Law({X: StudentT(3), Y: Normal(1 + X, 1)})).span(1, X))
    assert sandwich(fit).V.diagonal() == pytest.approx([1, 1 / 3], rel=0.1)


def test_an_infinite_mean_is_refused_though_the_points_give_a_number():
    with pytest.raises(NotSquareIntegrable):
        MonteCarlo(Law({X: u, Y: u})).expect(X**-Y)


@pytest.mark.parametrize(
    ("f", "cause"), [(indicator(X > 9), "zero at all"), (sp.exp(20 * X), "A few")], ids=str
)
def test_what_lies_beyond_the_points_is_refused(f, cause):
    H = MonteCarlo(Law({X: n}))
    with pytest.raises(NotConverged, match=cause):
        H.expect(f)
    with pytest.raises(NotConverged, match=cause):
        H.weighted(f)


def test_an_unseen_event_is_refused_only_if_it_matters():
    H = MonteCarlo(Law({X: u, A: Bernoulli(1e-9)}))
    assert H.expect(X + A) == pytest.approx(0.5, abs=1e-6)
    with pytest.raises(NotConverged, match="A is zero at all"):
        H.expect(X + 10**9 * A)


def test_its_arguments():
    assert MonteCarlo(P, 1000).n == 1024
    with pytest.raises(BadInput, match="seed"):
        MonteCarlo(P, seed=-1)
    with pytest.raises(TooLarge, match="points"):
        MonteCarlo(P, 2**31)


def test_the_three_spaces_agree_on_random_laws():
    total = sum((check(seed) for seed in range(40)), Counter())
    assert total["wrong"] == total["beyond 10 standard errors"] == 0
    assert total["Quadrature refused"] == total["MonteCarlo refused"] == 0
    assert total["within 10 error estimates"] == total["compared with Exact"] >= 38
    assert total["within 2 standard errors"] >= 0.9 * total["Monte Carlo coefficients"]
