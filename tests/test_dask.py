"""The same solver, with Dask running the sums."""

import os

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import sympy as sp
from distributed import Client, LocalCluster
from oracle import design, least_squares

from hilbert import BadInput, Empirical, infer, project, sandwich, simulate

x = sp.Symbol("x")
rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"x": rng.normal(size=3000), "y": rng.normal(size=3000), "w": rng.random(3000), "g": "a"}
)


def lazy(block, parts):
    """Rows that exist only when `block(i)` is called."""
    return da.concatenate([da.from_delayed(dask.delayed(block)(i), (500, 2), float) for i in range(parts)])


def design_block(i):
    return np.c_[np.ones(500), FRAME.x[500 * i : 500 * (i + 1)]]


@pytest.mark.parametrize("condition", [1, 1e3, 1e9])
def test_arrays_have_the_same_accuracy(condition):
    X = design(rng, 900, 4, condition)
    v = X.sum(axis=1) + 1e-3 * rng.normal(size=900)
    fit, expected = project(da.from_array(v, 250), da.from_array(X, (200, 3))), least_squares(X, v)
    assert np.abs(fit.coef - expected).max() <= 1e-12 * np.abs(expected).max()
    assert np.allclose(infer(fit).se, infer(project(v, X)).se, rtol=1e-10)


def test_a_well_conditioned_fit_is_one_pass():
    calls = []
    fit = project(FRAME.y.values, lazy(lambda i: calls.append(i) or design_block(i), 6))
    assert sorted(calls) == list(range(6))
    assert np.allclose(fit.residual.compute(), sm.OLS(FRAME.y, sm.add_constant(FRAME.x)).fit().resid)
    calls.clear()
    frame = dd.from_map(lambda i: calls.append(i) or FRAME[i::6], range(6), meta=FRAME[:0])
    assert np.allclose(project("y", Empirical(frame).span(1, x)).coef, fit.coef)
    assert sorted(calls) == list(range(6))


@pytest.mark.parametrize("kind", ["classical", "HC0", "HC1", "HC2", "HC3"])
def test_frames(kind):
    holed = FRAME.assign(y=FRAME.y.where(FRAME.index >= 700), x=FRAME.x + 1e4)
    ours, local = (
        project("y", Empirical(data, weights="w", drop_missing=["y"]).span(1, x, x**2))
        for data in (dd.from_pandas(holed, npartitions=5), holed)
    )
    assert np.allclose(infer(ours, cov=kind).to_frame(), infer(local, cov=kind).to_frame(), rtol=1e-9, atol=0)
    assert np.allclose(sandwich(ours).V, sandwich(local).V, rtol=1e-9, atol=0)
    assert infer(ours).r2 == pytest.approx(infer(local).r2)


def test_what_needs_the_rows_in_one_place_is_refused():
    H = Empirical(dd.from_pandas(FRAME.assign(gap=FRAME.x.where(FRAME.index != 1503)), npartitions=2))
    fit = project("y", H.span(1, x))
    for ask in (
        lambda: infer(fit, clusters="g"),
        lambda: H.values(x),
        lambda: H.expect("y", given="g"),
        lambda: simulate(fit, 9, 9),
    ):
        with pytest.raises(BadInput, match="compute"):
            ask()
    with pytest.raises(BadInput, match=r"partition 1.*'gap'.*row 3"):
        H.expect("gap")
    with pytest.raises(BadInput, match="'g'"):
        H.expect("g")


def test_a_cluster_survives_the_loss_of_a_worker(tmp_path):
    marker, columns = tmp_path / "killed", FRAME.x.to_numpy()

    def block(i):
        if i == 3 and not marker.exists():
            marker.touch()
            os._exit(1)
        return np.c_[np.ones(500), columns[500 * i : 500 * (i + 1)]]

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path)}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        table = infer(project(FRAME.y.values, lazy(block, 6)))
        peer = sm.OLS(FRAME.y, sm.add_constant(FRAME.x)).fit(cov_type="HC3")
        assert marker.exists()
        assert np.allclose(
            [table.coef, table.se, [table.r2] * 2], [peer.params, peer.bse, [peer.rsquared] * 2]
        )
        fit = project("y", Empirical(FRAME).span(1, x))
        assert np.array_equal(
            simulate(fit, 300, 500, executor=client.get_executor()).se, simulate(fit, 300, 500).se
        )
