"""Conditional expectations and fixed effects on data, against pandas and explicit indicators."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import sympy as sp
from scipy.linalg import orth

from hilbert import BadInput, Empirical, NotEstimable, evaluate, infer, project, sandwich, verify
from hilbert.spaces import effects

x, y = sp.symbols("x y")


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(0), 400
    a, b, c = rng.integers(30, size=n), rng.integers(6, size=n), rng.choice(list("uvw"), n)
    a[0] = 99  # a group of one
    b += 10 * (a < 8)  # two sets of levels that share no row
    d, e = rng.normal(size=(2, n))
    columns = {
        "a": a,
        "b": b / 4,
        "c": c,
        "x": d + e + a / 10,
        "d": d,
        "y": d + b + e * d,
        "w": rng.random(n),
    }
    return pd.DataFrame(columns | {"nested": a // 5})


def dummies(frame, *factors):
    return np.hstack([pd.get_dummies(frame[name], dtype=float) for name in factors])


def test_conditional_moments_are_those_within_groups(frame):
    H, groups = Empirical(frame), frame.groupby(["c", frame.x > 1])
    given = ["c", sp.Piecewise((1, x > 1), (0, True))]
    assert np.allclose(H.values(H.expect(y, given=given)), groups.y.transform("mean"))
    assert np.allclose(H.values(H.var(y, given=given)), groups.y.transform("var", ddof=0))
    assert H.expect(H.cov(x, y, given="c")) + H.cov(*H.expect([x, y], given="c")) == pytest.approx(
        H.cov(x, y)
    )
    assert np.allclose(H.cov([x, y]), np.cov(frame.x, frame.y, ddof=0))
    assert np.allclose(
        H.expect([[x, y], [1, x * y]]), [[frame.x.mean(), frame.y.mean()], [1, (frame.x * frame.y).mean()]]
    )
    mean = project(y, H.functions_of("c")).fitted
    assert evaluate(mean, {"c": ["w", "u"]}) == pytest.approx(frame.groupby("c").y.mean()[["w", "u"]].values)
    with pytest.raises(BadInput, match="'z'"):
        evaluate(mean, {"c": ["z"]})


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("factors", [["a"], ["b", "a"], ["a", "b", "c"], ["nested", "a"]], ids=str)
def test_fixed_effects_give_what_indicators_give(frame, factors, weights):
    H = Empirical(frame, weights=weights)
    fit = project(y, sum((H.functions_of(name) for name in factors), H.span(x, "d")))
    explicit = project(y, H.span(x, "d", *(level for name in factors for level in H.indicators(name))))
    X = np.c_[frame.x, frame.d, orth(dummies(frame, *factors))]
    peer = sm.WLS(frame.y, X, weights=frame.w if weights else 1.0).fit()
    assert np.allclose([fit[x], fit["d"]], peer.params[:2], rtol=1e-11)
    assert np.allclose(H.values(fit.residual), peer.resid)
    assert np.allclose(H.values(sum(fit.components)), peer.fittedvalues)
    assert np.allclose(sandwich(fit).V, sandwich(explicit).V[:2, :2], rtol=1e-9)
    for options in ({"cov": "classical"}, {"cov": "HC1"}, {"cov": "HC2"}, {}, {"clusters": "nested"}):
        ours, expected = infer(fit, **options), infer(explicit, **options)
        assert np.allclose(ours.conf_int(), expected.conf_int()[:2], rtol=1e-10)
        assert (ours.df, ours.r2) == pytest.approx((expected.df, expected.r2))
    assert verify(fit).ok


def test_many_levels_go_by_iteration(frame, monkeypatch):
    H = Empirical(frame)
    direct = infer(project(y, H.span(x) + H.functions_of("a") + H.functions_of("b")), cov="HC1")
    monkeypatch.setattr(effects, "_DIRECT", 2)
    iterated = infer(project(y, H.span(x) + H.functions_of("a") + H.functions_of("b")), cov="HC1")
    assert np.allclose(iterated.conf_int(), direct.conf_int(), rtol=1e-11)


def test_an_absorbed_regressor_is_not_estimable(frame):
    H = Empirical(frame.assign(s=frame.a / 7 + frame.b / 3))
    fit = project(y, H.span(x, "s") + H.functions_of("a") + H.functions_of("b"))
    assert np.isnan(infer(fit).se).tolist() == [False, True]
    with pytest.raises(NotEstimable):
        fit["s"]


def test_instruments_with_fixed_effects(frame):
    H = Empirical(frame)
    G, levels = H.functions_of("c"), H.indicators("c")
    fit = project(y, H.span(x) + G, instruments=H.span("d") + G)
    explicit = project(y, H.span(x, levels), instruments=H.span("d", levels))
    assert np.allclose(infer(fit).conf_int(), infer(explicit).conf_int()[:1], rtol=1e-10)


def test_a_line_in_each_group(frame):
    H = Empirical(frame, weights="w")
    fit = project(y, H.functions_of("c", times=[1, x]))
    for level, rows in frame.groupby("c"):
        assert np.allclose(
            evaluate(fit.coef, {"c": level}), np.polyfit(rows.x, rows.y, 1, w=rows.w**0.5)[::-1]
        )
    U, D = H.functions_of("a", times=[1, x]), dummies(frame, "a")
    explicit = project(y, H.span("d", *(level * b for level in H.indicators("a") for b in (1, x))))
    assert U.dim == np.linalg.matrix_rank(np.c_[D, D * frame.x.values[:, None]])
    assert infer(project(y, H.span("d") + U)).se[0] == pytest.approx(infer(explicit).se[0])
    with pytest.raises(NotEstimable, match="fitted"):
        _ = project(y, U).coef


def test_the_algebra_of_factors(frame):
    H = Empirical(frame)
    A, B, C, N = (H.functions_of(name) for name in ("a", "b", "c", "nested"))
    assert N <= A <= A + B <= H.functions_of("a", "b")
    assert not A <= N
    assert (A & N) == N
    assert A.projector @ C.projector != C.projector @ A.projector
    assert (A & B).dim == 2
    assert (A + B).dim == np.linalg.matrix_rank(dummies(frame, "a", "b"))
    assert (A & N.perp).dim == A.dim - N.dim
    assert sp.Symbol("a") ** 2 in A
    assert x not in A
    first, second = project(y, C + A).components
    assert first in C
    assert second in A
    assert abs(H.expect(second)) < 1e-13
    inside = project(y, A & C.perp)
    assert inside.fitted in A
    assert inside.fitted in C.perp
    assert verify(inside).ok
    assert np.allclose(A.projector.diagonal(), 1 / frame.groupby("a").y.transform("size"))


def test_fitted_values_have_one_table_for_each_factor():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.integers(6, size=90), "b": rng.integers(3, size=90)})
    frame[["x", "y"]] = rng.normal(size=(90, 2))
    H = Empirical(frame)
    fitted = project("y", H.span("x") + H.functions_of("a") + H.functions_of("b")).fitted
    assert sorted(str(term.as_coeff_Mul()[1]) for term in fitted.args) == ["effect(a)", "effect(b)", "x"]
    assert np.allclose(H.values(fitted), smf.ols("y ~ x + C(a) + C(b)", frame).fit().fittedvalues)
    assert str(H.expect("y", given="a")) == "E[y | a]"


def test_conditioning_on_events():
    x = sp.Symbol("x")
    H = Empirical({"x": [0, 1, 1, 2, 2], "g": list("aabab"), "y": [9, 1, 2, 3, 8]})
    assert H.expect("y", given=sp.Eq(x, 2)) == pytest.approx(5.5)
    assert H.var("y", given=(x > 0) & (x < 2)) == pytest.approx(0.25)
    assert H.values(H.expect("y", given=["g", x > 0])) == pytest.approx([2, 2, 5, 2, 5])
    for given in ({x: 1}, sp.Eq(x, 7), x == 1):
        with pytest.raises(BadInput, match=r"sp\.Eq|given=X"):
            H.expect("y", given=given)


def test_substituting_in_a_group_mean_is_the_g_formula():
    a = sp.Symbol("a")
    frame = pd.DataFrame(
        {"a": [0, 1, 0, 1, 0, 1, 1, 1], "g": list("uuuuvvvv"), "y": [2, 3, 7, 6, 11, 10, 16, 15]}
    )
    H = Empirical(frame)
    m = H.expect("y", given=[a, "g"])
    assert H.expect(m.subs(a, 1) - m.subs(a, 0)) == pytest.approx(((4.5 - 4.5) + (41 / 3 - 11)) / 2)
    assert evaluate(m.subs(a, 1 - a), frame)[4:6] == pytest.approx([41 / 3, 11])
    assert str(m.subs(a, 1)) == "E[y | a = 1, g]"


def test_values_in_place_of_a_name_are_refused():
    frame = pd.DataFrame({"g": [0, 0, 1, 1], "y": [2, 3, 7, 6]})
    H = Empirical(frame)
    for values in (frame.g, frame.g.to_numpy()):
        for ask in (H.span, H.var, H.functions_of, lambda g: H.expect("y", given=g)):
            with pytest.raises(BadInput, match="in the data"):
                ask(values)
    with pytest.raises(BadInput, match="in the data"):
        H.expect("y", given=[0, 0, 1, 1])


@pytest.mark.parametrize("scale", [1e200, 1e-200])
def test_two_factors_at_any_scale(scale):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.integers(6, size=90), "b": rng.integers(3, size=90)})
    frame[["x", "y", "w"]] = rng.random((90, 3))
    H = Empirical(frame.assign(x=frame.x * scale), weights=frame.w * scale)
    table = infer(project("y", H.span("x") + H.functions_of("a") + H.functions_of("b")))
    peer = smf.wls("y ~ x + C(a) + C(b)", frame, weights=frame.w).fit(cov_type="HC3")
    assert np.allclose(np.r_[table.coef, table.se] * scale, [peer.params.x, peer.bse.x], rtol=1e-10)


def test_one_weighting_is_one_space():
    H = Empirical({"x": [1, 2, 4]})
    assert (H.weighted(x).span(1) + H.weighted(x).span(x)).dim == 2
    with pytest.raises(BadInput, match="different spaces"):
        H.weighted(x).span(1) + H.span(x)
