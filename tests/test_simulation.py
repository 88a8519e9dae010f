"""`simulate`: the limit theorems of least squares, and one result for one seed."""

from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
import statsmodels.api as sm
import sympy as sp
from scipy import stats

from hilbert import (
    BadInput,
    Empirical,
    Exact,
    Law,
    Quadrature,
    TooLarge,
    indicator,
    project,
    sandwich,
    simulate,
)
from hilbert.distributions import Bernoulli, Normal, Uniform

X, Y, Z, A = sp.symbols("X Y Z A")
P = Law({X: Uniform(0, 1), Y: Normal(X**2, X)})
FIT = project(Y, Exact(P).span(1, X))
V = np.array([[178 / 315, -61 / 42], [-61 / 42, 103 / 21]])


def test_consistency_and_asymptotic_normality():
    runs = {n: simulate(FIT, n, 2000) for n in (100, 1600)}
    assert runs[100].target == pytest.approx([-1 / 6, 1])
    errors = {n: np.sqrt(n) * (run.coef - run.target) for n, run in runs.items()}
    assert np.allclose(errors[100].std(axis=0), errors[1600].std(axis=0), rtol=0.1)
    assert np.allclose(np.cov(errors[1600].T), V, rtol=0.1)
    assert stats.kstest(errors[1600][:, 1] / np.sqrt(V[1, 1]), "norm").pvalue > 0.001


def test_the_sandwich_covers_and_classical_errors_do_not():
    assert np.allclose(simulate(FIT, 400, 3000).coverage(), 0.95, atol=0.015)
    expected = 2 * stats.norm.cdf(1.96 * np.sqrt(np.array([61 / 45, 61 / 15]) / V.diagonal())) - 1
    assert np.allclose(simulate(FIT, 400, 3000, cov="classical").coverage(), expected, atol=0.015)


@pytest.mark.parametrize("kind", ["classical", "HC0", "HC1", "HC2", "HC3"])
def test_each_replication_is_a_weighted_fit(kind):
    run = simulate(project(Y, Exact(P).weighted(2 * X).span(1, X)), 30, 4, seed=5, cov=kind)
    rows = P.draw((4, 30), np.random.default_rng(np.random.SeedSequence(5).spawn(1)[0]))
    for coef, se, x, y in zip(run.coef, run.se, rows["X"], rows["Y"], strict=True):
        peer = sm.WLS(y, sm.add_constant(x), weights=x).fit(cov_type=kind.replace("classical", "nonrobust"))
        assert np.allclose([coef, se], [peer.params, peer.bse], rtol=1e-10)


def test_samples_that_lose_rank_are_counted():
    fit = project(Y, Quadrature(Law({A: Bernoulli(0.1), Y: Normal(A, 1)})).span(1, A))
    run = simulate(fit, 10, 4000)
    assert run.singular == np.isnan(run.coef).all(axis=1).sum() == pytest.approx(4000 * 0.9**10, rel=0.07)
    assert np.isnan(run.se[:, 1]).sum() - run.singular == pytest.approx(4000 * 0.9**9, rel=0.07)
    assert f"{run.singular} samples lost rank" in repr(run)


def test_on_data_it_is_the_bootstrap():
    H = Empirical(P.sample(300, seed=1) | {"g": ["a", "b"] * 150})
    fit = project(Y, H.span(X, H.indicators("g")))
    run = simulate(fit, 300, 2000)
    assert np.array_equal(run.target, fit.coef)
    assert np.allclose(run.coef.std(axis=0), np.sqrt(sandwich(fit).V.diagonal() / 300), rtol=0.06)


def test_instruments():
    H = Exact(Law({Z: Normal(0, 1), A: Normal(0, 1), X: Z + A, Y: Normal(2 * X + A, 1)}))
    run = simulate(project(Y, H.span(1, X), instruments=H.span(1, Z)), 500, 1000)
    assert np.allclose(run.coef.mean(axis=0), [0, 2], atol=0.015)
    assert np.allclose(run.se.mean(axis=0), np.sqrt(2 / 500), rtol=0.03)


def test_one_seed_gives_one_result_on_any_executor():
    expected = simulate(FIT, 500, 400, seed=3)
    for executor in (ThreadPoolExecutor(3), ProcessPoolExecutor(1, get_context("spawn"))):
        with executor:
            run = simulate(FIT, 500, 400, seed=3, executor=executor)
        assert np.array_equal([run.coef, run.se], [expected.coef, expected.se])
    assert not np.array_equal(simulate(FIT, 500, 400, seed=4).coef, expected.coef)


def test_an_interrupt_cancels_what_is_waiting():
    futures = []

    class Interrupted(Executor):
        def submit(self, *_):
            futures.append(Future())
            if len(futures) == 1:
                futures[0].set_exception(KeyboardInterrupt())
            return futures[-1]

    with pytest.raises(KeyboardInterrupt):
        simulate(FIT, 500, 1000, executor=Interrupted())
    assert [future.cancelled() for future in futures] == [False] + [True] * 7


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda: simulate(FIT, 2, 10), "exceed"),
        (lambda: simulate(FIT, 20, 0), "reps"),
        (lambda: simulate(project([1, 2], [[1], [1]]), 20, 5), "Empirical"),
        (lambda: simulate(project(Y, Exact(P).functions_of(X)), 20, 5), "span"),
        (lambda: simulate(project(Y, Exact(Law({Y: Normal(Z, 1)})).span(1)), 20, 5), "subs"),
    ],
)
def test_refusals(ask, cause):
    with pytest.raises(BadInput, match=cause):
        ask()


def test_a_sample_without_weight_has_lost_its_rank():
    H = Exact(Law({X: Uniform(0, 1), Y: Normal(X, 1)})).weighted(indicator(X < 0.1))
    run = simulate(project(Y, H.span(1, X)), 20, 2000)
    assert run.singular / 2000 == pytest.approx(0.9**20 + 20 * 0.1 * 0.9**19, abs=0.04)


def test_a_sample_that_cannot_fit_is_refused():
    with pytest.raises(TooLarge, match="smaller samples"):
        Law({X: Uniform(0, 1)}).sample(10**12)
