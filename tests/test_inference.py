"""`infer`, `anova` and `sandwich` on data, against statsmodels and against fractions."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import sympy as sp
from oracle import fractions, solve
from statsmodels.sandbox.regression.gmm import IV2SLS
from sympy import Rational as R

from hilbert import BadInput, Empirical, NotEstimable, TooLarge, anova, column_space, infer, project, sandwich

KINDS = ["classical", "HC0", "HC1", "HC2", "HC3"]
t = np.arange(8.0)
y = np.array([2, 3, 7, 6, 11, 10, 16, 15.0])
z = np.array([3, 1, 4, 1, 5, 9, 2, 6.0])


def close(a, b, digits=9):
    np.testing.assert_allclose(np.asarray(a, dtype=float), b, rtol=10.0**-digits)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", [*KINDS, "cluster"])
@pytest.mark.parametrize("name", ["stackloss", "engel", "randhie"])
def test_agreement_with_statsmodels(name, kind, weighted):
    data = getattr(sm.datasets, name).load_pandas()
    X, v, rng = sm.add_constant(data.exog), data.endog, np.random.default_rng(0)
    w, groups = 0.5 + rng.random(len(v)) if weighted else None, rng.integers(12, size=len(v))
    options = {"cov_kwds": {"groups": groups}} if kind == "cluster" else {}
    model = sm.WLS(v, X, weights=1.0 if w is None else w)
    peer = model.fit(cov_type=kind.replace("classical", "nonrobust"), use_t=True, **options)
    H, C = Empirical(X.assign(v=v), weights=w), rng.normal(size=(2, X.shape[1])) / peer.bse.values
    for fit in (project(v, column_space(X, metric=w)), project("v", H.span(1, *data.exog))):
        ours = infer(fit, clusters=groups) if kind == "cluster" else infer(fit, cov=kind)
        close(ours.coef, peer.params)
        close(ours.se, peer.bse)
        close(ours.cov, peer.cov_params(), 8)
        close(ours.pvalues, peer.pvalues, 8)
        close(ours.conf_int(0.9), peer.conf_int(0.1))
        close([ours.rss, ours.sigma2, ours.r2], [peer.ssr, peer.scale, peer.rsquared])
        close(
            [ours.estimate(C[0]).value, ours.estimate(C[0]).se],
            [peer.t_test(C[0]).effect[0], peer.t_test(C[0]).sd[0, 0]],
        )
        test, expected = ours.test(C, [1, 2]), peer.f_test((C, [1, 2]))
        close([test.F, *test.df], [expected.fvalue, 2, expected.df_denom])
        close(test.pvalue, expected.pvalue, 7)
        close(ours.test([C[0], C[1], C[0] + C[1]], [1, 2, 3]).F, expected.fvalue)
    close(sandwich(fit).V / len(v), model.fit(cov_type="HC0").cov_params(), 8)


def test_the_influence_functions_have_the_sandwich_as_their_gram_matrix():
    data = {"t": t, "y": y, "w": z}
    found = sandwich(project("y", Empirical(data, weights="w").span(1, "t")))
    close(Empirical(data).gram(found.influence), found.V)
    close(np.linalg.solve(found.B, np.linalg.solve(found.B, found.A).T), found.V)


def test_exact_inference():
    X = [[1, w, d] for w, d in enumerate([0, 0, 1, 0, 1, 1])]
    v = [1, 2, 6, 3, 8, 11]
    fit = project([Fraction(each) for each in v], X)
    assert infer(fit).coef[2] == R(15, 4)
    assert infer(fit, cov="HC0").cov[2, 2] == R(16235, 28224)
    assert infer(fit, cov="classical").cov[2, 2] == R(1355, 1008)
    for metric in (None, [1, 2, 3, 0, 2, 1]):
        for options in [*({"cov": kind} for kind in KINDS), {"clusters": list("aabbcc")}]:
            exact, rough = (infer(project(u, column_space(X, metric)), **options) for u in (sp.Matrix(v), v))
            assert not exact.cov.has(sp.Float)
            assert np.allclose(np.array(exact.cov, dtype=float), rough.cov, rtol=1e-11, atol=1e-15)
            close(exact.pvalues, rough.pvalues, 11)
            close([exact.r2, exact.test([0, 1, -1], 1).F], [rough.r2, rough.test([0, 1, -1], 1).F], 11)
            assert "x2" in repr(exact)


def test_a_test_of_nearly_parallel_restrictions_keeps_its_digits():
    X, C = np.c_[t**0, 1000 + t, z], [[1, 1, 0], [1, 2, 0]]
    F = fractions(X)
    dual = solve(F.T @ F, F.T)
    d, u = fractions(C) @ dual @ fractions(y), fractions(y) - F @ dual @ fractions(y)
    expected = d @ solve(fractions(C) @ dual @ dual.T @ fractions(C).T * (u @ u) / 5, d) / 2
    close(infer(project(y, X), cov="classical").test(C).F, float(expected))


def test_stacked_responses_are_inferred_one_by_one():
    X = np.c_[t**0, t]
    for options in ({}, {"cov": "classical"}, {"clusters": t % 3}):
        both = infer(project(np.c_[y, z], X), **options)
        for l, v in enumerate((y, z)):
            one = infer(project(v, X), **options)
            close(both.se[:, l], one.se)
            close(both.cov[l], one.cov)
            close(both.conf_int()[:, l], one.conf_int())
            close([both.r2[l], both.test([0, 1]).F[l]], [one.r2, one.test([0, 1]).F])
            close(both.to_frame().loc[f"y{l}"], one.to_frame())


def test_a_term_that_is_not_estimable_does_not_spoil_the_others():
    table = infer(project(y, np.c_[t**0, t, z, t + z]), cov="classical")
    close([table.coef[0], table.se[0]], [1.99912510936, 1.21526687], 8)
    assert np.isnan([table.coef[1:], table.se[1:], table.pvalues[1:]]).all()
    assert "Not estimable" in repr(table)
    close(table.estimate([0, 1, 0, 1]).se, sm.OLS(y, np.c_[t**0, t, z]).fit().bse[1])
    with pytest.raises(NotEstimable):
        table.test([0, 1, 0, 0])


def test_weight_zero_deletes_the_row():
    w = [1, 1, 1, 1, 1, 0, 0, 0]
    H = Empirical({"t": t, "y": np.where(w, y, np.nan)}, weights=w)
    for fit in (project(y, column_space(np.c_[t**0, t], metric=w)), project("y", H.span(1, "t"))):
        close(infer(fit, cov="classical").se, [1.15758369028, 0.472581562625])
        kept = project(y[:5], np.c_[t**0, t][:5])
        close(infer(fit, cov="HC1").se, infer(kept, cov="HC1").se)
        close(infer(fit, clusters=t // 2).conf_int(), infer(kept, clusters=t[:5] // 2).conf_int())


@pytest.mark.parametrize("exactly", [False, True])
def test_a_row_of_leverage_one(exactly):
    fit = project(sp.Matrix(y.astype(int)) if exactly else y, np.c_[t**0, t, t == 1])
    close(infer(fit).se[1], 0.25183183102)
    for kind in KINDS[1:]:
        table = infer(fit, cov=kind)
        assert np.isnan(np.array(table.se, dtype=float).ravel()).tolist() == [False, False, True]
        assert "leverage one" in repr(table)


@pytest.mark.parametrize("outlier", [1e4, 99_999_999])
def test_a_leverage_near_one_keeps_its_digits(outlier):
    X = np.c_[t**0, np.r_[t[:-1], outlier]]
    F = fractions(X)
    dual = solve(F.T @ F, F.T)
    scores = dual * (fractions(y) - F @ dual @ fractions(y)) / (1 - (F * dual.T).sum(axis=1))
    close(infer(project(y, X)).cov, (scores @ scores.T).astype(float), 7)


def test_r2_is_centred_exactly_when_the_span_holds_a_constant():
    dummies = np.c_[t < 3, t >= 3, z]
    close(infer(project(y, dummies)).r2, sm.OLS(y, np.c_[t**0, t < 3, z]).fit().rsquared)
    close(infer(project(y, z)).r2, (y @ z) ** 2 / (y @ y) / (z @ z))


def test_generalised_least_squares_allows_only_classical_errors():
    Sigma, X = 0.6 ** np.abs(t - t[:, None]), np.c_[t**0, z]
    fit = project(y, column_space(X, metric=np.linalg.inv(Sigma)))
    close(infer(fit, cov="classical").se, sm.GLS(y, X, sigma=Sigma).fit().bse)
    with pytest.raises(BadInput, match="classical"):
        infer(fit)


@pytest.mark.parametrize(
    ("ask", "error", "cause"),
    [
        (lambda fit: infer(project(y[:2], np.eye(2))), NotEstimable, "as many"),
        (lambda fit: infer(fit, cov="HC9"), BadInput, "HC3"),
        (lambda fit: infer(fit, cov="HC1", clusters=t), BadInput, "CR1"),
        (lambda fit: infer(fit, clusters=t * 0), BadInput, "one cluster"),
        (lambda fit: infer(fit, clusters=t[1:]), BadInput, "7 rows"),
        (lambda fit: infer(fit, clusters=[None, *"aabbccd"]), BadInput, "row 0"),
        (lambda fit: infer(fit).conf_int(95), BadInput, "0.95"),
        (lambda fit: infer(fit).test([[0, 1], [0, 2]], [1, 1]), BadInput, "contradict"),
        (lambda fit: infer(fit, clusters=t > 3).test(np.eye(2)), NotEstimable, "too few clusters"),
        (lambda fit: anova(y, np.c_[z], np.c_[t**0, t]), BadInput, "nested"),
    ],
)
def test_refusals(ask, error, cause):
    with pytest.raises(error, match=cause):
        ask(project(y, np.c_[t**0, t]))


def test_anova():
    frame = sm.datasets.stackloss.load_pandas().data.assign(g=list("abc") * 7)
    expected = sm.stats.anova_lm(smf.ols("STACKLOSS ~ C(g) + AIRFLOW + WATERTEMP", frame).fit())[:-1]
    H = Empirical(frame)
    for factor in (H.functions_of("g"), H.span(1, H.indicators("g"))):
        table = anova(
            "STACKLOSS",
            H.span(1),
            factor,
            factor + H.span("AIRFLOW"),
            factor + H.span("AIRFLOW", "WATERTEMP"),
        )
        close([table.ss, table.df, table.F, table.pvalues], expected[["sum_sq", "df", "F", "PR(>F)"]].T)
        assert "residual" in repr(table)
    exact = anova(sp.Matrix([1, 3, 6, 9]), sp.ones(4, 1), sp.Matrix([[1, 0], [1, 0], [0, 1], [0, 1]]))
    assert (exact.ss[0], exact.F[0]) == (R(121, 4), R(121, 13))
    assert "121/4" in repr(exact)


def test_two_stage_least_squares_uses_the_structural_residual():
    rng = np.random.default_rng(1)
    a, b, c, e = rng.normal(size=(4, 200))
    d = a + b + e
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "v": 2 * d + c + e * (1 + a**2), "one": 1.0})
    X, W, H = frame[["one", "d", "c"]], frame[["one", "a", "b", "c"]], Empirical(frame)
    peer, hat = IV2SLS(frame.v, X, W).fit(), W.values @ np.linalg.lstsq(W, X)[0]
    scores = np.linalg.pinv(hat) * peer.resid.values
    for fit in (
        project(frame.v, X, instruments=W),
        project("v", H.span(1, "d", "c"), instruments=H.span(1, "a", "b", "c")),
    ):
        close(fit.coef, peer.params)
        close(infer(fit, cov="classical").se, peer.bse)
        close(infer(fit, cov="HC0").cov, scores @ scores.T)
    close(sandwich(fit).V / 200, scores @ scores.T)
    with pytest.raises(NotEstimable, match="instruments"):
        _ = project(frame.v, X, instruments=frame[["one", "c"]]).residual


@pytest.mark.parametrize("kind", KINDS)
def test_exact_errors_on_many_rows(kind):
    rng = np.random.default_rng(0)
    X, v = rng.integers(-9, 9, size=(80, 4)), rng.integers(-9, 9, size=80)
    peer = sm.OLS(v, X).fit(cov_type="nonrobust" if kind == "classical" else kind)
    table = infer(project(sp.Matrix(v), sp.Matrix(X)), cov=kind)
    close(list(table.se), peer.bse)
    assert table.se[0] ** 2 == table.cov[0, 0]


def test_exact_errors_past_the_limit_are_refused():
    X = sp.Matrix(np.random.default_rng(0).integers(-999, 999, size=(400, 5)))
    with pytest.raises(TooLarge, match="HC0"):
        infer(project(X[:, 0], X[:, 1:]))


def test_in_a_perfect_fit_rounding_is_no_effect():
    pvalues = infer(project(z / 3, np.c_[np.ones(8), z / 3, t / 7])).pvalues
    assert np.array_equal(pvalues, [np.nan, 0, np.nan], equal_nan=True)


def test_clusters_as_a_name_a_list_or_a_frame():
    frame = pd.DataFrame({"y": y, "t": t, "g": list("aabbccdd")})
    fit = project("y", Empirical(frame).span(1, "t"))
    peer = smf.ols("y ~ t", frame).fit(cov_type="cluster", cov_kwds={"groups": t // 2})
    for clusters in ("g", ["g"], frame[["g"]], list(frame.g)):
        close(infer(fit, clusters=clusters).se, peer.bse)
    with pytest.raises(BadInput, match="one-way"):
        infer(fit, clusters=["g", "t"])


@pytest.mark.parametrize("convert", [np.asarray, sp.Matrix])
def test_an_estimate_that_cannot_vary_between_clusters_has_no_error(convert):
    X = np.c_[np.ones(8, int), t >= 4]
    table = infer(project(convert(y.astype(int)), convert(X)), clusters=t >= 4)
    assert np.isnan(np.array(list(table.se), dtype=float)).all()
    assert "within every cluster" in repr(table)


def test_with_instruments_squared_distance_is_from_the_terms():
    X = np.c_[np.ones(8), t]
    close(project(y, X, instruments=np.c_[np.ones(8), z]).squared_distance([0, 2]), ((y - 2 * t) ** 2).sum())


def test_terms_stand_for_their_coefficients():
    table = infer(project("y", Empirical({"y": y, "t": t, "z": z}).span(1, "t", "z")), cov="classical")
    peer = sm.OLS(y, np.c_[np.ones(8), t, z]).fit()
    close(table.estimate(sp.Symbol("t") - 2 * sp.Symbol("z")).se, peer.t_test([0, 1, -2]).sd.item())
    close([table.test("z").F, table.test(["t", "z"]).F], [peer.tvalues[2] ** 2, peer.fvalue])
