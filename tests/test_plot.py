"""The pictures, judged by the data that they draw."""

import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
import sympy as sp
from matplotlib import pyplot as plt
from scipy import stats

from hilbert import (
    BadInput,
    Empirical,
    Exact,
    Law,
    MonteCarlo,
    NotEstimable,
    Quadrature,
    Span,
    TooLarge,
    column_space,
    project,
    simulate,
)
from hilbert.distributions import Bernoulli, Binomial, Normal, StudentT, Uniform, Unknown
from hilbert.plot import convergence, curves, geometry, sampling

matplotlib.use("Agg")
X, Y, Z, A, mu = sp.symbols("X Y Z A mu")
P = Law({X: Uniform(0, 1), Y: Normal(X**2, X)})
CURVED = Law({X: Normal(0, 1), Y: Normal(X + X**2, 1)})  # the slope is 1, with V = 11 against 3
T, RESPONSE = np.arange(8.0), np.array([2.0, 3, 7, 6, 11, 10, 16, 15])


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def drawn(ax, role):
    return [line.get_xydata() for line in ax.lines if line.get_gid() == role]


def arrows(ax, role):
    return [tip - tail for tail, tip in drawn(ax, role)]


def dots(ax):
    return next(collection for collection in ax.collections if collection.get_gid() == "data")


def legend(ax):
    return [entry.get_text() for entry in ax.get_legend().get_texts()]


def line(H):
    return project(Y, H.span(1, X))


class Trace:
    def inner(self, A, B):
        return np.trace(A.T @ B)


@pytest.mark.parametrize(
    ("make", "squares"),
    [
        (lambda: line(Exact(P)), (7 / 36, 61 / 180)),
        (lambda: line(Quadrature(P)), (7 / 36, 61 / 180)),
        (lambda: line(MonteCarlo(P)), (7 / 36, 61 / 180)),
        (lambda: project(Y, Exact(P).span(1, X, 2 * X - 1)), (7 / 36, 61 / 180)),
        (lambda: project(Y, Exact(P).span(1, X).perp), (61 / 180, 7 / 36)),
        (lambda: project(Y, Exact(P).functions_of(X)), (1 / 5, 1 / 3)),
        (lambda: project(X, Exact(P).weighted(2 * X).span(1)), (4 / 9, 1 / 18)),
        (lambda: project(Y, Empirical({"Y": [1, 3]}).span(1)), (4, 1)),
        (lambda: project([3, 4], [[1], [0]]), (9, 16)),
        (lambda: project(sp.Matrix([3, 4]), sp.Matrix([1, 0])), (9, 16)),
        (lambda: project([3, 4], column_space([[1], [0]], metric=[4, 1])), (36, 16)),
        (lambda: project(np.array([[1.0, 2], [0, 3]]), Span(Trace(), [np.eye(2)])), (8, 6)),
    ],
)
def test_the_triangle_is_to_scale(make, squares):
    ax = geometry(make())
    (v,), (image,), (residual,) = (arrows(ax, role) for role in ("target", "fitted", "residual"))
    assert [image @ image, residual @ residual] == pytest.approx(squares, rel=2e-3)
    assert image + residual == pytest.approx(v)
    assert image @ residual == 0
    assert len(drawn(ax, "right angle")) == 1
    assert ax.get_aspect() == 1


@pytest.mark.parametrize("space", [Exact, Quadrature])
def test_a_vector_in_the_subspace_or_orthogonal_to_it(space):
    U = space(CURVED).span(1, X)
    inside, across, zero = (geometry(project(v, U)) for v in (2 * X, X**2 - 1, 0))
    assert arrows(inside, "target")[0] == pytest.approx([2, 0])
    assert not drawn(inside, "right angle")
    assert arrows(across, "target")[0] == pytest.approx([0, np.sqrt(2)])
    assert len(drawn(across, "right angle")) == 1
    assert not arrows(zero, "target")[0].any()
    zero.figure.canvas.draw()


def test_several_targets_stand_side_by_side():
    U = Exact(CURVED).span(1, X)
    ax = geometry(project([X**2, Y], U))
    assert np.array(arrows(ax, "target")) ** 2 == pytest.approx(np.array([[1, 2], [2, 3]]))
    first, second = drawn(ax, "target")
    assert first[:, 0].max() < second[:, 0].min()
    with pytest.raises(TooLarge):
        geometry(project([X] * 5, U))


def test_a_long_target_is_named_in_the_title_or_by_the_caller():
    fit = project(sp.exp(X) + sp.sin(X) + X**5 + Y, Quadrature(P).span(1))
    ax = geometry(fit)
    assert "v" in [words.get_text() for words in ax.texts]
    assert ax.get_title().endswith("v = X⁵ + Y + exp(X) + sin(X)")
    assert {"D", "T"} < {words.get_text() for words in geometry(fit, labels=["D"], subspace="T").texts}
    with pytest.raises(BadInput, match="one name for each target"):
        geometry(fit, labels=["a", "b"])


def test_with_instruments_no_right_angle_is_claimed():
    H = Exact(Law({Z: Normal(0, 1), A: Normal(0, 1), X: Z + A, Y: X + 2 * A}))
    ax = geometry(project(Y, H.span(X), instruments=[Z]))
    assert arrows(ax, "fitted")[0] @ arrows(ax, "residual")[0] == pytest.approx(2)  # E[X·2A]
    assert np.linalg.norm(arrows(ax, "target")[0]) == pytest.approx(np.sqrt(10))
    assert not drawn(ax, "right angle")


@pytest.mark.parametrize("picture", [geometry, curves])
@pytest.mark.parametrize(
    "law", [{X: Normal(mu, 1), Y: X**2}, {X: Normal(0, 1), Y: mu * X}, {(X, Y): Unknown()}]
)
def test_symbols_are_refused_before_anything_is_drawn(picture, law):
    with pytest.raises(BadInput, match=r"subs|Unknown"):
        picture(line(Exact(Law(law))))
    assert not plt.get_fignums()


@pytest.mark.parametrize("picture", [geometry, curves, sampling, convergence])
def test_other_objects_are_refused(picture):
    with pytest.raises(BadInput, match="not a Law"):
        picture(P)


def test_curves_are_the_mean_the_population_line_and_the_sample_line():
    data = P.sample(60, seed=1)
    _, given = plt.subplots()
    ax = curves(line(Exact(P)), line(Empirical(data)), ax=given)
    (mean,), (population, sample) = drawn(ax, "mean"), drawn(ax, "fit")
    assert ax is given
    assert mean[:, 1] == pytest.approx(mean[:, 0] ** 2)
    assert population[:, 1] == pytest.approx(population[:, 0] - 1 / 6)
    assert sample[:, 1] == pytest.approx(np.polyval(np.polyfit(data["X"], data["Y"], 1), sample[:, 0]))
    assert np.array_equal(dots(ax).get_offsets(), np.column_stack([data["X"], data["Y"]]))
    assert legend(ax) == ["data", "E[Y | X]", "Π[Y | 1, X]", "Πₙ[Y | 1, X], n = 60"]


def test_many_samples_are_one_bundle_over_the_density():
    samples = [line(Empirical(P.sample(30, seed=seed))) for seed in range(6)]
    ax = curves(project(Y, Quadrature(P).functions_of(X)), *samples)
    assert legend(ax) == ["density", "E[Y | X]", "Πₙ[Y | 1, X], n = 30 (6 fits)"]
    assert len(drawn(ax, "fit")) == 7
    assert not drawn(ax, "mean")


def test_the_shading_follows_the_density():
    (image,) = curves(line(Exact(Law({X: Normal(0, 1), Y: Normal(X, 1)})))).images
    darkness, (left, right, low, high) = image.get_array()[..., 3], image.get_extent()
    x, y = np.meshgrid(np.linspace(left, right, 120), np.linspace(low, high, 120))
    density = stats.norm.pdf(x) * stats.norm.pdf(y - x)
    assert np.corrcoef(darkness.ravel(), density.ravel() ** 0.7)[0, 1] > 0.99


def test_a_flat_density_is_shaded_evenly():
    (image,) = curves(line(Exact(Law({X: Uniform(0, 1), Y: Uniform(0, 1)})))).images
    darkness = image.get_array()[..., 3]
    assert darkness.min() > 0.9 * darkness.max()


def test_each_law_brings_its_own_mean_unless_they_agree():
    ax = curves(line(Exact(P)), line(Exact(CURVED)))
    first, second = drawn(ax, "mean")
    assert first[:, 1] == pytest.approx(first[:, 0] ** 2)
    assert second[:, 1] == pytest.approx(second[:, 0] + second[:, 0] ** 2)
    assert "laws of X" in legend(ax)
    assert len(drawn(curves(line(Exact(P)), line(Exact(P).weighted(X))), "mean")) == 1


def test_a_fit_at_a_single_place_is_marked():
    (fitted,) = curves(line(Empirical({"X": [1, 1, 1], "Y": [1, 2, 6]}))).lines
    assert fitted.get_xydata() == pytest.approx(np.array([[1, 3]]))
    assert fitted.get_marker() == "D"


def test_a_mean_is_drawn_only_where_a_discrete_variable_has_mass():
    H = Exact(Law({X: Binomial(3, 0.5), Y: Normal(X**2, 1)}))
    (mean,) = drawn(curves(project(Y, H.functions_of(X))), "fit")
    assert mean == pytest.approx(np.array([[0, 0], [1, 1], [2, 4], [3, 9]]))


def test_a_function_of_x_is_drawn_beside_its_projection():
    ax = curves(project(sp.exp(X), Quadrature(P).span(1)))
    (target,), (constant,) = drawn(ax, "mean"), drawn(ax, "fit")
    assert target[:, 1] == pytest.approx(np.exp(target[:, 0]))
    assert constant[:, 1] == pytest.approx(np.e - 1)


def test_a_law_known_only_by_its_mean_has_curves_and_no_density():
    ax = curves(line(Exact(Law({X: Uniform(0, 1), Y: Unknown(mean=X**2)}))))
    assert legend(ax) == ["E[Y | X]", "Π[Y | 1, X]"]


def test_other_variables_are_held_fixed():
    H = Exact(Law({X: Normal(0, 1), A: Bernoulli(0.5), Y: Normal(X + 3 * A, 1)}))
    fit = project(Y, H.span(1, X, A))
    (held,) = drawn(curves(fit, at={A: 1}), "fit")
    assert held[:, 1] == pytest.approx(held[:, 0] + 3)
    for options in ({}, {"x": X}, {"at": [1]}):
        with pytest.raises(BadInput, match="at="):
            curves(fit, **options)


def test_weights_show_as_areas_and_weight_zero_not_at_all():
    w = np.array([1, 2, 3, 4, 0, 1, 1, 1.0])
    design, kept = np.column_stack([T**0, T]), w > 0
    expected = np.polyfit(T, RESPONSE, 1, w=np.sqrt(w))
    on_data = line(Empirical({"X": T, "Y": RESPONSE}, weights=w))
    for ax in map(curves, (on_data, project(RESPONSE, column_space(design, metric=w)))):
        (fitted,) = drawn(ax, "fit")
        assert fitted[:, 1] == pytest.approx(np.polyval(expected, fitted[:, 0]))
        assert dots(ax).get_sizes() / dots(ax).get_sizes()[0] == pytest.approx(w[kept])


def test_arrays_need_to_be_told_which_of_several_columns_is_horizontal():
    fit = project(RESPONSE, pd.DataFrame({"one": T**0, "t": T, "square": T**2}))
    with pytest.raises(BadInput, match="x="):
        curves(fit)
    for x in ("t", T):
        (fitted,) = drawn(curves(fit, x=x), "fit")
        assert fitted[:, 1] == pytest.approx(np.polyval(np.polyfit(T, RESPONSE, 2), T))
    with pytest.raises(BadInput, match="not a function"):
        curves(fit, x=T // 2)


def test_of_many_rows_a_stated_part_is_drawn():
    ax = curves(line(Empirical(P.sample(50_000, seed=0))))
    assert len(dots(ax).get_offsets()) == 3000
    assert "3,000 of 50,000 rows" in legend(ax)


def test_levels_and_names_stay_text():
    H = Empirical({"$g$": [r"$\bad$", "b", "b"], r"_y $\no$": [1, 3, 5]})
    fit = project(r"_y $\no$", H.functions_of("$g$"))
    ax = curves(fit, labels=[r"_mine $\no$"])
    assert drawn(ax, "fit")[0] == pytest.approx(np.array([[0, 1], [1, 4]]))
    assert "_mine" in legend(ax)[-1]
    for each in (ax, geometry(fit)):
        each.figure.canvas.draw()  # typesetting \bad or \no would raise


def test_a_space_without_values_has_no_curves():
    with pytest.raises(BadInput, match="geometry"):
        curves(project(np.eye(2), Span(Trace(), [np.eye(2)])))


def test_the_histogram_is_of_the_scaled_errors_and_the_curves_are_the_two_limits():
    sim = simulate(line(Exact(CURVED)), n=100, reps=1000)
    ax = sampling(sim)
    for role, V in (("sandwich", 11), ("classical", 3)):
        (limit,) = drawn(ax, role)
        assert limit[:, 1] == pytest.approx(stats.norm.pdf(limit[:, 0], scale=np.sqrt(V)))
    errors = 10 * (sim.coef[:, 1] - 1)
    for bar in ax.patches:
        inside = (bar.get_x() <= errors) & (errors < bar.get_x() + bar.get_width())
        assert bar.get_height() * bar.get_width() == pytest.approx(inside.mean())
    assert "intercept" in sampling(sim, term=1).get_title()


def test_bars_on_a_lattice_hold_equally_many_of_its_points():
    sim = simulate(project(A, Exact(Law({A: Bernoulli(0.3)})).span(1)), n=100, reps=2000)
    steps = sampling(sim).patches[0].get_width() / 0.1
    assert steps == pytest.approx(round(steps), abs=1e-5)


def test_lost_rank_and_an_infinite_variance_are_said():
    rare = project(Y, Exact(Law({A: Bernoulli(0.1), Y: Normal(A, 1)})).span(1, A))
    sim = simulate(rare, n=10, reps=200)
    assert f"{sim.singular} samples lost rank" in sampling(sim).get_title()
    heavy = project(sp.Abs(X), Quadrature(Law({X: StudentT(5)})).span(1, X**2))
    ax = sampling(simulate(heavy, n=50, reps=200))
    assert "no normal limit" in ax.get_title()
    assert not ax.lines
    never = project(Y, Exact(Law({A: Bernoulli(1e-9), Y: Normal(A, 1)})).span(1, A))
    with pytest.raises(NotEstimable, match="larger n"):
        sampling(simulate(never, n=5, reps=5))


def test_convergence_shows_the_error_against_the_root_n_line():
    sims = [simulate(line(Exact(CURVED)), n, reps=400) for n in (400, 100)]
    ax = convergence(sims, term=X)
    (errors,), (rate,) = drawn(ax, "error"), drawn(ax, "rate")
    assert list(errors[:, 0]) == [100, 400]
    assert errors[1, 1] == pytest.approx(np.sqrt(np.mean((sims[0].coef[:, 1] - 1) ** 2)))
    assert rate[:, 1] == pytest.approx(np.sqrt(11 / rate[:, 0]))
    assert ax.get_xscale() == ax.get_yscale() == "log"
    assert len(drawn(convergence(sims), "error")) == 2
    with pytest.raises(BadInput, match="several sample sizes"):
        convergence(sims[:1])
    with pytest.raises(BadInput, match="different fits"):
        convergence([sims[0], simulate(line(Exact(P)), 50, 10)])


def test_matplotlib_is_loaded_on_first_use_and_its_absence_names_the_extra():
    script = """
import sys, hilbert
assert "matplotlib" not in sys.modules
sys.modules["matplotlib"] = None
try:
    hilbert.plot
except ImportError as error:
    print(error)
del sys.modules["matplotlib"]
print(hilbert.plot.geometry.__name__)
"""
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "`plot` extra" in said
    assert said.endswith("geometry\n")
