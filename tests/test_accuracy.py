"""Sample least squares against certified values and against arithmetic in fractions."""

import os

import numpy as np
import pytest
import statsmodels.api as sm
import sympy as sp
from oracle import NIST, design, digits, fractions, least_squares, nist, solve

from hilbert import (
    Empirical,
    NotConverged,
    NotEstimable,
    apply,
    column_space,
    evaluate,
    infer,
    polynomials,
    project,
)

x = sp.Symbol("x")
t = np.arange(8)
y = np.array([2, 3, 7, 6, 11, 10, 16, 15.0])
z = np.array([3, 1, 4, 1, 5, 9, 2, 6.0])


def with_ones(*columns):
    return np.column_stack([np.ones(len(columns[0])), *columns])


@pytest.mark.skipif("HILBERT_NIST" not in os.environ, reason="HILBERT_NIST does not name NIST's StRD folder")
@pytest.mark.parametrize("name", NIST)
def test_certified_values(name):
    certified, columns, terms = nist(name)
    fit = project("y", Empirical(columns).span(*terms))
    assert digits(fit.coef, certified[:, 0]) >= 13
    se = infer(fit, cov="classical").se
    if certified[:, 1].any():
        assert digits(se, certified[:, 1]) >= 12
    else:
        assert (se <= 1e-12 * np.abs(fit.coef)).all()


@pytest.mark.parametrize("name", ["longley", "stackloss", "engel", "randhie"])
def test_real_data(name):
    data = getattr(sm.datasets, name).load_pandas()
    X, response = sm.add_constant(data.exog), data.endog
    expected = sm.OLS(response, X).fit().params if name == "randhie" else least_squares(X, response)
    H = Empirical(X.assign(response=response))
    assert digits(project(response, X).coef, expected) >= 11
    assert digits(project("response", H.span(1, *data.exog)).coef, expected) >= 11


@pytest.mark.parametrize("n", [40, 1500])
@pytest.mark.parametrize("noise", [0, 1e-6, 1])
@pytest.mark.parametrize("condition", [1, 30, 1e3, 1e5, 1e8, 1e10])
def test_twelve_digits_and_an_honest_error(condition, noise, n):
    rng = np.random.default_rng(n)
    X = design(rng, n, 5, condition) * 10.0 ** rng.integers(-8, 8, 5)
    scale = np.linalg.norm(X, axis=0)
    v = X @ (rng.normal(size=5) / scale) + noise * rng.normal(size=n) / np.sqrt(n)
    fit, expected = project(v, X), least_squares(X, v)
    assert np.abs((fit.coef - expected) * scale).max() <= 1e-12 * np.abs(expected * scale).max()
    assert (np.abs(fit.coef - expected) <= 2 * fit.error).all()
    assert (fit.error * scale).max() <= 1e-12 * max(np.abs(expected * scale).max(), np.linalg.norm(v))


@pytest.mark.parametrize("condition", [1e2, 1e4, 1e10])
def test_a_large_residual_that_is_exactly_orthogonal(condition):
    rng = np.random.default_rng(1)
    half, r, w = design(rng, 600, 4, condition), rng.normal(size=600), rng.random(600)
    X, v, w = (
        np.vstack([half, half]),
        np.concatenate([half.sum(axis=1) + r, half.sum(axis=1) - r]),
        np.tile(w, 2),
    )
    for weights in (None, w):
        expected = least_squares(X, v, 1 if weights is None else w)
        found = project(v, column_space(X, metric=weights)).coef
        assert np.abs(found - expected).max() <= 1e-12 * np.abs(expected).max()


def test_beyond_ten_digits_of_condition_it_still_beats_qr():
    rng = np.random.default_rng(2)
    X, v = design(rng, 60, 4, 1e13), rng.normal(size=60)
    assert digits(project(v, X).coef, least_squares(X, v)) >= 7


def test_timestamps_units_and_powers():
    assert digits(project(y, with_ones(1_800_000_000 + 60 * t)).coef, [-60714284.0476, 0.0337301587302]) > 11
    expected = np.array([1.99912510936, 2.11286089239e-7, -1.66229221347])
    assert digits(project(y, with_ones(1e7 * t, z / 10)).coef, expected) > 11
    u, cubic = 2015 + t, [207722234.786, -308708.093795, 152.928571429, -0.0252525252525]
    assert digits(project(y, with_ones(u, u**2, u**3)).coef, cubic) > 11
    assert digits(project("y", Empirical({"x": u, "y": y}).span(polynomials(x, 3))).coef, cubic) > 11


@pytest.mark.parametrize(
    "stamps", [1.8e9 + 60 * t, 1_800_000_000_000_000_001 + 7 * t], ids=["seconds", "nanoseconds"]
)
def test_powers_of_a_timestamp_are_centred_exactly(stamps):
    H = Empirical({"x": stamps, "y": y})
    fit = project("y", H.span(x**3, 1, x**2, x))
    assert digits(fit.coef, least_squares([[s**3, 1, s**2, s] for s in fractions(stamps)], y)) > 13
    curve = np.polyval(np.polyfit(t, y, 3), t)
    assert np.allclose(H.values(fit.fitted), curve, rtol=1e-12)
    assert np.allclose(evaluate(fit.fitted, {x: stamps[2:4]}), curve[2:4], rtol=1e-12)
    assert H.norm(fit.residual) == pytest.approx(np.std(y - curve), rel=1e-11) == fit.distance


@pytest.mark.parametrize("scales", [(1e200, 1e-200, 1), (1e-200, 1e-100, 1e-190), (1e150, 1, 1e200)])
def test_extreme_units_only_rescale(scales):
    a, b, c = scales
    plain, factor = project(y, with_ones(t, z)), c / np.array([1, a, b])
    H = Empirical({"t": a * t, "z": b * z, "y": c * y})
    for fit in (project(c * y, with_ones(a * t, b * z)), project("y", H.span(1, "t", "z"))):
        assert digits(fit.coef, plain.coef * factor) > 13
        assert digits(infer(fit).se, infer(plain).se * factor) > 12
    assert digits(project(c * y, with_ones(a * t, b * z)).residual, plain.residual * c) > 12


@pytest.mark.parametrize("n", [30, 3000, 300_000])
def test_rank_is_independent_of_n_and_of_units(n):
    i = np.arange(n)
    X = with_ones(*(i % 3 == g for g in range(3))) * [0.1, 1e9, 1e-9, 3.3]
    fit, v = project(i**2 % 7, X), i**2 % 7
    assert fit.rank == 3
    assert fit.distance**2 == pytest.approx(sum(np.var(v[g::3]) * n / 3 for g in range(3)), rel=1e-12)
    assert infer(fit).df == n - 3
    assert np.allclose(X @ fit.solutions.particular, fit.fitted)


def test_rank_goes_by_the_rounding_of_the_dtype():
    rng = np.random.default_rng(3)
    shares = rng.dirichlet(np.ones(4), 500).astype(np.float32)
    X, v = np.column_stack([np.ones(500, np.float32), shares]), rng.normal(size=500)
    H = Empirical({"v": v} | {f"s{j}": shares[:, j] for j in range(4)})
    assert project(v, X).rank == project("v", H.span(1, "s0", "s1", "s2", "s3")).rank == 4
    u = (200 + t).astype(np.float32)
    found = project(y, np.column_stack([u**0, u, u**2])).coef
    assert digits(found, [89.8452380952, -2.82142857143, 0.0119047619048]) > 11


def test_a_rounded_sum_of_large_columns_is_dependent():
    rng = np.random.default_rng(4)
    a, b = 1e6 + rng.normal(size=200), 1e3 + rng.normal(size=200)
    H = Empirical(
        {"a": a, "b": b, "c": 0.1 * a + 0.7 * b, "d": rng.normal(size=200), "y": rng.normal(size=200)}
    )
    fit = project("y", H.span(1, "a", "b", "c", "d"))
    assert fit.rank == 4
    assert fit["d"] == pytest.approx(project("y", H.span(1, "a", "b", "d"))["d"], rel=1e-8)


def test_wide_designs_and_zero_columns():
    rng = np.random.default_rng(5)
    X, v = rng.normal(size=(6, 40)), rng.normal(size=6)
    X[:, 3] = 0
    fit = project(v, X)
    assert fit.rank == 6
    assert fit.distance < 1e-14
    assert np.allclose(fit.solutions.particular, np.linalg.pinv(X) @ v, atol=1e-13)
    assert fit.solutions.null.shape == (40, 34)
    assert np.abs(X @ fit.solutions.null).max() < 1e-12
    assert project(v, np.zeros((6, 2))).rank == 0
    with pytest.raises(NotEstimable, match="x3"):
        _ = project(v, X[:, :5]).coef


def test_distance_comes_from_the_residual():
    rng = np.random.default_rng(6)
    X = rng.integers(-9, 9, (2000, 3)) * 1.0
    v = X @ [1, 2, 3] + 1e-11 * rng.normal(size=2000)
    noise = v - X @ [1, 2, 3]
    expected = np.linalg.norm(noise - X @ np.linalg.lstsq(X, noise)[0])
    assert project(v, X).distance == pytest.approx(expected, rel=1e-9)


def test_a_residual_that_is_only_rounding_spans_nothing():
    H = Empirical({"t": t / 7, "z": z / 3, "s": t / 7 + z / 3, "y": y})
    assert project("y", H.span(project("s", H.span(1, "t", "z")).residual)).rank == 0


@pytest.mark.parametrize("n", [12, 2000])
@pytest.mark.parametrize("seed", range(6))
def test_the_shortest_solution_of_a_dependent_design(n, seed):
    rng = np.random.default_rng(seed)
    B = rng.integers(-99, 99, size=(n, 5)) + 100 * (seed % 3)
    C = np.c_[np.eye(5), rng.integers(-9, 9, size=(5, 3)) * [[1], [1], [1], [0], [0]]]
    C, v = C * 2.0 ** rng.integers(-9, 9, size=8), rng.normal(size=n)
    fit, exact = project(v, B @ C), fractions(C)
    expected = (exact.T @ solve(exact @ exact.T, fractions(least_squares(B, v)))).astype(float)
    assert fit.rank == 5
    assert [fit.estimable(row) for row in np.eye(8)] == [False] * 3 + [True] * 2 + [False] * 3
    assert np.abs(fit.solutions.particular - expected).max() <= 1e-11 * np.abs(expected).max()


@pytest.mark.parametrize(("gap", "rank"), [(0, 3), (1e-17, 3), (1e-13, 4), (1e-9, 4)])
def test_a_near_repeat_is_not_taken_for_a_repeat(gap, rank):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 3))
    assert column_space(np.c_[X, X @ [0.3, 0.7, 0] + gap * rng.normal(size=5000)]).dim == rank


def test_a_very_wide_design_interpolates():
    rng = np.random.default_rng(0)
    X, v = rng.normal(size=(30, 400)), rng.normal(size=30)
    fit = project(v, X)
    assert (fit.rank, fit.distance) == (30, 0)
    assert np.allclose(fit.fitted, v, rtol=0, atol=1e-12)
    assert np.allclose(fit.solutions.particular, np.linalg.pinv(X) @ v, rtol=0, atol=1e-13)


def test_a_degree_beyond_floats_is_refused_and_the_remedy_works():
    rng = np.random.default_rng(0)
    data = {"x": rng.uniform(-1, 1, 1000), "y": rng.normal(size=1000)}
    H = Empirical(data)
    with pytest.raises(NotConverged, match="Chebyshev"):
        project("y", H.span(polynomials(x, 50)))
    fit = project("y", H.span([apply(np.polynomial.Chebyshev.basis(j), x) for j in range(51)]))
    assert np.allclose(fit.coef, np.polynomial.chebyshev.chebfit(data["x"], data["y"], 50))
    assert Empirical({"x": t % 3}).span(polynomials(x, 6)).dim == 3


@pytest.mark.parametrize("seed", range(12))
def test_repeated_rows_whose_roundings_do_not_average_out(seed):
    rng = np.random.default_rng(seed)
    cells, v = np.round(rng.normal(size=(4, 2)) + 1, 1) + 0.01, np.round(rng.normal(size=4) + 3, 1) + 0.01
    fit, expected = project(v.repeat(50_000), cells.repeat(50_000, axis=0)), least_squares(cells, v)
    assert np.abs(fit.coef - expected).max() <= 1e-12 * np.abs(expected).max()
    assert (np.abs(fit.coef - expected) <= 2 * fit.error).all()
    assert fit.distance == pytest.approx(np.linalg.norm(v - cells @ expected) * 50_000**0.5, rel=1e-12)
