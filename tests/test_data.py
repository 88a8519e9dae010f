"""Data as users hold it gives the same result as clean data, or a message that names the cause."""

import datetime
import itertools
import pickle
import threading
from decimal import Decimal

import formulaic
import numpy as np
import pandas as pd
import patsy
import polars as pl
import pyarrow as pa
import pytest
import sympy as sp
from scipy import stats
from threadpoolctl import threadpool_info, threadpool_limits

from hilbert import BadInput, Empirical, apply, column_space, evaluate, indicator, infer, polynomials, project
from hilbert.ground.blocks import one_blas_thread

t = np.arange(8)
y = np.array([2, 3, 7, 6, 11, 10, 16, 15.0])
LINE = np.polyfit(t, y, 1)[::-1]
x = sp.Symbol("x")


def structured(columns):
    return np.rec.fromarrays(list(columns.values()), names=list(columns))


def arrow_backed(columns):
    return pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype)


def as_lists(columns):
    return {sp.Symbol(name): values.tolist() for name, values in columns.items()}


@pytest.mark.parametrize(
    "container", [dict, as_lists, pd.DataFrame, pl.DataFrame, pa.table, arrow_backed, structured]
)
def test_containers(container):
    H = Empirical(container({"x": t, "y": y, "unused": np.array(list("abcdefgh")), "gap": y * np.nan}))
    assert np.allclose(project("y", H.span(1, x)).coef, LINE, rtol=1e-14)
    assert np.array_equal(H.values(H.indicators("unused")), np.eye(8))
    fit = project(y, container({"one": t**0, "x": t}))
    assert (fit[1], fit["x"]) == pytest.approx(LINE, rel=1e-14)


COLUMNS = {
    "int8": t.astype(np.int8),
    "uint64": t.astype(np.uint64),
    "float16": t.astype(np.float16),
    "big-endian": t.astype(">f8"),
    "longdouble": t.astype(np.longdouble),
    "objects": t.astype(object),
    "range": range(8),
    "one column": t[:, None],
    "unmasked": np.ma.array(t),
    "decimals": [Decimal(int(i)) for i in t],
    "nullable": pd.Series(t, dtype="Int64"),
    "nullable float": pd.array(t, dtype="Float32"),
    "sparse": pd.Series(t, dtype="Sparse[int]"),
    "index": pd.Index(t),
    "arrow decimals": pa.array([Decimal(int(i)) for i in t]),
    "arrow-backed decimals": pd.Series(
        [Decimal(int(i)) for i in t], dtype=pd.ArrowDtype(pa.decimal128(5, 1))
    ),
    "chunks": pa.chunked_array([t[:3], t[3:]]),
    "polars decimals": pl.Series(t).cast(pl.Decimal(10, 2)),
}


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
def test_column_types(column):
    assert np.allclose(project("y", Empirical({"y": y, "x": column}).span(1, x)).coef, LINE, rtol=1e-14)
    assert np.allclose(np.ravel(project(column, np.c_[t**0, t + 1]).coef), [-1, 1], rtol=1e-14)


@pytest.mark.parametrize(
    "column", [t > 3, pd.array(t > 3, dtype="boolean"), pl.Series(t > 3), pa.array(t > 3)]
)
def test_booleans(column):
    assert np.allclose(project("y", Empirical({"y": y, "x": column}).span(1, x)).coef, [4.5, 8.5])


def test_integers_do_not_overflow():
    H = Empirical({"x": (10_000 * (t + 1)).astype(np.int32), "y": y})
    expected = [-0.178571428571, 1.91666666667e-4, 1.19047619048e-10]
    assert np.allclose(project("y", H.span(1, x, x**2)).coef, expected, rtol=1e-11, atol=0)


@pytest.mark.parametrize("n", [50, 120_000])
def test_layouts(n, tmp_path):
    rng = np.random.default_rng(0)
    X, v = rng.normal(size=(n, 3)), rng.normal(size=n)
    np.save(tmp_path / "X.npy", X)
    expected, before = np.linalg.lstsq(X, v)[0], X.copy()
    layouts = [np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], X[::-1].copy()[::-1], X.view(np.matrix)]
    for design in (X, *layouts, np.load(tmp_path / "X.npy", mmap_mode="r"), pd.DataFrame(X), pl.DataFrame(X)):
        fit = project(v, design)
        assert np.allclose(fit.coef, expected, rtol=1e-11, atol=0)
        assert np.allclose(fit.residual, v - X @ expected)
    assert np.array_equal(X, before)
    assert X.flags.writeable


@pytest.mark.parametrize(
    "build",
    [patsy.dmatrices, formulaic.model_matrix, lambda *a: formulaic.model_matrix(*a, output="numpy")],
    ids=["patsy", "formulaic", "formulaic-numpy"],
)
def test_a_design_matrix_keeps_its_labels(build):
    fit = project(*build("y ~ t", pd.DataFrame({"t": t, "y": y})))
    assert np.allclose([fit["Intercept"], fit["t"]], LINE[:, None])
    assert fit.fitted.shape == fit.residual.shape == (8, 1)


GAPS = [
    np.where(t == 5, np.nan, t),
    np.where(t == 5, np.inf, t),
    np.ma.array(t, mask=t == 5),
    *(make([0, 1, 2, 3, 4, None, 6, 7]) for make in (list, pa.array, pl.Series, pd.array)),
    pd.Series([0, 1, 2, 3, 4, pd.NA, 6, 7], dtype=object),
]


@pytest.mark.parametrize("column", GAPS)
def test_a_gap_is_named(column):
    H = Empirical({"x": column, "y": y})
    for term in (x, 1 / (1 + x), indicator(x > 2), apply(np.nan_to_num, x)):
        with pytest.raises(BadInput, match=r"'x'.* row 5"):
            project("y", H.span(1, term))
    for ask in (lambda: H.values(x), lambda: H.indicators(x), lambda: project(y, {"one": t**0, "x": column})):
        with pytest.raises(BadInput, match=r"'x'.* row 5"):
            ask()
    with pytest.raises(BadInput, match="row 5"):
        project(column, np.c_[t**0, y])


def test_dropped_rows_are_shared_and_shown():
    levels = pa.array(["a", None, "b", "a", "b", "a", "b", "a"]).dictionary_encode()
    H = Empirical({"x": GAPS[0], "y": y, "g": levels, "late": GAPS[1][::-1]}, drop_missing=["x", "g"])
    kept = ~np.isin(t, [1, 5])
    assert H.expect("y") == pytest.approx(y[kept].mean())
    assert len(H.indicators("g")) == 2
    assert "2 rows with a missing value dropped" in repr(infer(project("y", H.span(1, x))))
    with pytest.raises(BadInput, match="row 2"):
        H.expect("late")


def test_indexes_must_agree():
    frame, other = pd.DataFrame({"one": 1, "x": t, "y": y}), pd.Series(y, index=t[::-1])
    X = frame[["one", "x"]]
    for ask in (
        lambda: project(other, X),
        lambda: project(frame.y, column_space(X, metric=other)),
        lambda: project(other, column_space(X.values, metric=frame.y)),
        lambda: project(frame.y, X, instruments=X[::-1]),
        lambda: infer(project(y, X), clusters=other),
        lambda: Empirical(frame, weights=other),
        lambda: infer(project("y", Empirical(frame).span(1)), clusters=other),
        lambda: Empirical({"x": frame.x, "y": other}).inner("x", "y"),
    ):
        with pytest.raises(BadInput, match="indexes"):
            ask()


@pytest.mark.parametrize(
    "name", ["e", "pi", "E", "I", "sin", "lambda", "body mass", "größe", "<b>", "$x$", "1+1"]
)
def test_names_are_only_names(name):
    fit = project("y", Empirical({name: t, "y": y}).span(1, name))
    assert fit[name] == pytest.approx(LINE[1])
    assert evaluate(sp.exp(fit.fitted), {name: [1]}) == pytest.approx(np.exp(LINE.sum()))
    for shown in (fit, infer(fit)):
        assert name in repr(shown)
        assert "<b>" not in shown._repr_html_()
        assert "$x$" not in shown._repr_html_()


DAYS = [datetime.date(2020, 1, 1 + i % 2) for i in t]
WORDS = ["1", "2"] * 4
LEVELS = [
    WORDS,
    np.array(WORDS),
    pd.Series(WORDS),
    pd.Categorical([1, 2] * 4),
    pl.Series(WORDS, dtype=pl.Categorical),
]
LEVELS += [pl.Series(WORDS, dtype=pl.Enum(["1", "0", "2"])), pa.array([1, 2] * 4).dictionary_encode(), DAYS]
LEVELS += [
    pd.to_datetime(DAYS),
    pd.to_datetime(DAYS, utc=True),
    pl.Series(DAYS),
    pa.array(DAYS),
    pd.to_timedelta(t % 2),
]


@pytest.mark.parametrize("column", LEVELS)
def test_levels_are_not_numbers(column):
    H = Empirical({"x": column, "y": y})
    with pytest.raises(BadInput, match=r"'x'.*indicators"):
        project("y", H.span(1, x))
    with pytest.raises(BadInput, match="'x'"):
        project(y, {"x": column})
    fit, means = project("y", H.span(H.indicators(x))), [y[::2].mean(), y[1::2].mean()]
    assert np.allclose(fit.coef, means)
    assert fit[H.indicators(x)[1]] == fit.coef[1]
    for fitted in (fit.fitted, H.expect("y", given=x)):
        assert np.allclose(evaluate(fitted, {x: column}), means * 4)


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda H: H.expect("x + 1"), "never a formula"),
        (lambda H: H.expect("yy"), "Did you mean 'y'"),
        (lambda H: H.expect(sp.log(x)), r"log\(x\) is undefined .*row 0"),
        (lambda H: H.expect(sp.Symbol("x", positive=True)), "positive"),
        (lambda H: H.expect(x > 1), "indicator"),
        (lambda H: indicator(x == 1), "sp.Eq"),
        (lambda H: H.span(np.sin), "apply"),
        (lambda H: project(y, H.span(1)), "by name"),
        (lambda H: H.expect(apply(lambda v: v[:1:-1], x)), "shape"),
        (lambda H: H.weighted(x - 1), "row 0"),
        (lambda H: H.weighted(0 * x), "positive weight"),
        (lambda H: H.span(1) + Empirical({"x": t}).span(1), "different spaces"),
        (lambda H: Empirical({"x": t, "y": y[1:]}).inner("x", "y"), "7 rows"),
        (lambda H: Empirical({"x": []}), "no row"),
        (lambda H: Empirical(np.eye(2)), "named columns"),
        (lambda H: Empirical(pd.DataFrame([[1, 2]], columns=["x", "x"])).expect(x), "Several columns"),
        (lambda H: project(y[1:], np.c_[t]), "7 rows"),
        (lambda H: project(y + 1j, np.c_[t]), "complex"),
        (lambda H: project(["x**2", 1], sp.eye(2)), "text"),
    ],
)
def test_bad_input(ask, cause):
    with pytest.raises(BadInput, match=cause):
        ask(Empirical({"x": t, "y": y}))


def test_an_indicator_guards_its_cofactor():
    H = Empirical({"x": t - 3.0})
    assert H.expect(indicator(x > 0) * sp.log(x)) == pytest.approx(np.log(24) / 8)


def test_refilling_a_small_array_changes_nothing():
    X, v = np.c_[t**0, t] * 1.0, y.copy()
    frame = pd.DataFrame({"x": t, "y": y})
    fit, spaces = project(v, X), [Empirical({"x": X[:, 1], "y": v}), Empirical(frame)]
    X[:], v[:], frame.loc[:, "y"] = 0, 0, 0
    assert np.allclose(fit.fitted, LINE[0] + LINE[1] * t)
    assert all(np.allclose(project("y", H.span(1, x)).coef, LINE) for H in spaces)


@pytest.mark.parametrize("where", [slice(None), 12_345])
def test_refilling_a_large_array_is_noticed(where):
    rng = np.random.default_rng(0)
    X, v = rng.normal(size=(150_000, 2)), rng.normal(size=150_000)
    fits = [project(v, X), project("y", Empirical({"x": X[:, 0], "y": v}).span(1, x))]
    X[where] += 1
    for fit in fits:
        with pytest.raises(BadInput, match="changed"):
            infer(fit)


def test_threads_leave_blas_alone_and_give_the_same_bits():
    rng = np.random.default_rng(0)
    X, v = rng.normal(size=(60_000, 40)), rng.normal(size=60_000)
    results = []

    def run():
        results.append(infer(project(v, X)).to_frame().to_numpy())

    run()
    before = threadpool_info()
    threads = [threading.Thread(target=run) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert threadpool_info() == before
    with threadpool_limits(1):
        run()
        assert {library["num_threads"] for library in threadpool_info()} == {1}
    assert len(results) == 6
    assert all(np.array_equal(result, results[0]) for result in results)


def test_blas_is_restored_by_whichever_thread_leaves_last():
    before, inside, leave = threadpool_info(), threading.Event(), threading.Event()

    def overlap():
        with one_blas_thread():
            inside.set()
            leave.wait()

    thread = threading.Thread(target=overlap)
    with one_blas_thread():
        thread.start()
        inside.wait()
    leave.set()
    thread.join()
    assert threadpool_info() == before


def test_spaces_and_results_pickle():
    H = Empirical(pd.DataFrame({"x": t, "y": y, "g": WORDS}))
    fits = [project(y, np.c_[t**0, t]), project(sp.Matrix(t**2), np.c_[t**0, t])]
    fits += [project("y", H.span(x, H.indicators("g"))), project("y", H.span(x) + H.functions_of("g"))]
    for fit in fits:
        table = repr(infer(fit))
        assert (
            repr(infer(pickle.loads(pickle.dumps(fit))))
            == repr(pickle.loads(pickle.dumps(infer(fit))))
            == table
        )


@pytest.mark.parametrize("structured", [False, True])
def test_a_large_column_refilled_before_its_first_use_is_noticed(structured):
    data = np.ones(50_000, [("x", float), ("y", float)])
    data = data if structured else {name: data[name] for name in "xy"}
    H = Empirical(data)
    data["x"][:] = 2
    assert H.expect("y") == pytest.approx(1)
    with pytest.raises(BadInput, match="changed"):
        H.expect("x")


@pytest.mark.parametrize("f", [lambda q: q - q.mean(), np.cumsum, lambda q: np.argsort(np.argsort(q))])
def test_a_function_of_the_whole_column_is_refused(f):
    with pytest.raises(BadInput, match="other points"):
        Empirical({"x": np.arange(100.0) ** 2}).var(apply(f, x))


def test_a_difference_of_tails_is_evaluated_without_cancelling():
    points = np.array([-12.0, 0.5, 9.0])
    mass = (sp.erf(x / sp.sqrt(2)) - sp.erf((x - 1) / sp.sqrt(2))) / 2
    far = np.abs(points - 0.5)
    expected = stats.norm.sf(far - 0.5) - stats.norm.sf(far + 0.5)
    assert np.allclose(evaluate(1 / mass, {x: points}), 1 / expected, rtol=1e-12, atol=0)
    assert evaluate(1 / x - 1 / (sp.exp(x) - 1), {x: [1e-9]}) == pytest.approx(0.5 - 1e-9 / 12, rel=1e-14)


def test_decimals_add_up_as_written():
    event = indicator(sp.Eq(x + sp.Symbol("z"), sp.Rational(3, 10)))
    assert list(evaluate(event, {x: [0.1, 0.1, 0.3], "z": [0.2, 0.2 + 1e-12, 0]})) == [1, 0, 1]


@pytest.mark.parametrize(
    "f", [sp.LambertW(x), sp.zeta(x + 1), sp.Si(x), sp.Ci(x), sp.bessely(1, x), sp.airyai(x)]
)
def test_special_functions(f):
    assert evaluate(f, {x: [0.5, 3]}) == pytest.approx([float(f.subs(x, at)) for at in (0.5, 3)], rel=1e-13)


def test_a_logistic_curve_far_from_zero():
    assert evaluate(1 / (1 + sp.exp(2015.5 - x)), {x: [2015.5, 2017.5]}) == pytest.approx(
        [0.5, 1 / (1 + np.exp(-2))]
    )


@pytest.mark.parametrize("names", [["z", "b", "x10", "x2"], [x + 1, "a"], [sp.Symbol("p", positive=True), x]])
def test_monomials_are_the_products_that_sympy_would_build(names):
    variables = [sp.Symbol(name) if isinstance(name, str) else name for name in names]
    assert set(polynomials(names, 4)) == {sp.Mul(*f) for f in itertools.product([1, *variables], repeat=4)}
