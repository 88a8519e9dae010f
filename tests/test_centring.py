"""Polynomials in a year or a timestamp give what they give in a column near zero."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import sympy as sp

from hilbert import Empirical, NotConverged, infer, polynomials, project

x = sp.Symbol("x")
i = np.arange(96)
t, y, g, h = i // 8, i * i % 7 * 1.0, i % 2, i * 7 % 11 % 3
each_column = pytest.mark.parametrize(
    ("start", "step", "degree"), [(2015, 1, 6), (1.8e9, 60, 3), (18 * 10**17, 1, 2), (18 * 10**17, 1000, 1)]
)


def frame(start, step):
    return pd.DataFrame({"x": start + step * t, "y": y, "g": g, "h": h})


def powers(degree):
    return np.polynomial.legendre.legvander(t / 5.5 - 1, degree)


def dummies(*factors):
    return np.hstack([np.eye(f.max() + 1)[f][:, 1:] for f in factors])


@each_column
def test_the_overall_test(start, step, degree):
    fit = project("y", Empirical(frame(start, step)).span(polynomials(x, degree)))
    for kind, name in (("classical", "nonrobust"), ("HC3", "HC3")):
        expected = sm.OLS(y, powers(degree)).fit(cov_type=name).fvalue
        assert np.isclose(infer(fit, cov=kind).test(np.eye(degree + 1)[1:]).F, expected, rtol=1e-9, atol=0)


@each_column
@pytest.mark.parametrize("factors", ["g", "h", "gh"])
def test_fixed_effects(start, step, degree, factors):
    data = frame(start, step)
    H = Empirical(data)
    fit = project("y", sum(map(H.functions_of, factors), H.span(polynomials(x, degree)[1:])))
    peer = sm.OLS(y, np.c_[powers(degree), dummies(*(data[name] for name in factors))]).fit(cov_type="HC3")
    assert np.allclose(H.values(fit.fitted), peer.fittedvalues, rtol=0, atol=1e-9)
    table = infer(fit)
    assert table.rss == pytest.approx(peer.ssr, rel=1e-11)
    assert table.coef[-1] / table.se[-1] == pytest.approx(peer.tvalues[degree], rel=1e-8)


@each_column
def test_a_polynomial_within_each_group(start, step, degree):
    H = Empirical(frame(start, step))
    U = H.functions_of("g", times=polynomials(x, degree))
    peer = sm.OLS(y, np.c_[powers(degree) * g[:, None], powers(degree) * (1 - g[:, None])]).fit()
    assert U.dim == 2 * (degree + 1)
    assert np.allclose(H.values(project("y", U).fitted), peer.fittedvalues, rtol=0, atol=1e-9)
    leading = [np.polyfit(t[g == level], y[g == level], degree)[0] / step**degree for level in (0, 1)]
    assert np.allclose(H.values(project("y", U).coef[-1])[:2], leading, rtol=1e-7, atol=0)


@each_column
def test_moments_and_membership(start, step, degree):
    H = Empirical(frame(start, step))
    assert H.var(x) == pytest.approx(step**2 * t.var(), rel=1e-12)
    assert H.expect(H.var(x, given="h")) == pytest.approx(
        step**2 * pd.Series(t).groupby(h).transform("var", ddof=0).mean(), rel=1e-11
    )
    assert x**degree not in H.span(polynomials(x, degree - 1))
    assert (x - 3) ** degree in H.span(polynomials(x, degree))


@pytest.mark.parametrize(("start", "step", "degree"), [(2015, 1, 6), (1.8e9, 60, 3)])
def test_partitions_that_hold_one_value_each(start, step, degree):
    H = Empirical(dd.from_pandas(frame(start, step), npartitions=12))
    fit = project("y", H.span(polynomials(x, degree)))
    assert fit.distance**2 * len(y) == pytest.approx(sm.OLS(y, powers(degree)).fit().ssr, rel=1e-11)


def test_a_constant_that_indicators_only_imply_is_asked_for():
    H = Empirical(frame(2015, 1))
    with pytest.raises(NotConverged, match="constant 1"):
        project("y", H.span(polynomials(x, 6)[1:], H.indicators("g")))
