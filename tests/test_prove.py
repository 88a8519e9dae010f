"""Claims about every law: true ones are proved, and their near misses refuted."""

import pickle

import pytest
import sympy as sp

from hilbert import BadInput, Exact, Law, indicator, project, prove, sandwich
from hilbert.distributions import Bernoulli, Finite, Normal, Unknown

A, U, W, X, Y, Z = sp.symbols("A U W X Y Z")
a, b, sigma = sp.symbols("a b sigma")
g, m, p, v = (sp.Function(name) for name in "gmpv")

ANY = Law({(X, Y, Z): Unknown()})
ANY4 = Law({(W, X, Y, Z): Unknown()})
IN_TURN = Law({Z: Unknown(), X: Unknown(), Y: Unknown()})
LINEAR = Law({X: Unknown(), Y: Unknown(mean=a + b * X)})
HOMOSKEDASTIC = Law({X: Unknown(), Y: Unknown(mean=a + b * X, var=sigma**2)})
HETEROSKEDASTIC = Law({X: Unknown(), Y: Unknown(mean=a + b * X, var=v(X))})
UNCORRELATED = Law({(X, Y): Unknown(mean=0, var=[[1, 0], [0, 1]])})
INDEPENDENT = Law({X: Unknown(), Z: Unknown(given=()), Y: Unknown()})
TREATED = Law({X: Unknown(), A: Bernoulli(p(X)), Y: Unknown(mean=m(A, X))})


def frisch_waugh(H):
    r = project(X, H.span(1, Z, W)).residual
    return project(Y, H.span(1, X, Z, W))[X], project(Y, H.span(r))[r]


def frisch_waugh_without_a_control(H):
    r = project(X, H.span(1, Z)).residual
    return project(Y, H.span(1, X, Z, W))[X], project(Y, H.span(r))[r]


def omitted_variable(H):
    long = project(Y, H.span(1, X, Z))
    return project(Y, H.span(1, X))[X], long[X] + long[Z] * project(Z, H.span(1, X))[X]


def omitted_variable_reversed(H):
    long = project(Y, H.span(1, X, Z))
    return project(Y, H.span(1, X))[X], long[X] + long[Z] * project(X, H.span(1, Z))[Z]


def tower_of_spans(H):
    small, large = H.span(1, X), H.span(1, X, Z)
    return project(project(Y, large).fitted, small).fitted, project(Y, small).fitted


def tower(H):
    return H.expect(H.expect(Y, given=[X, Z]), given=X), H.expect(Y, given=X)


def tower_without_nesting(H):
    return H.expect(H.expect(Y, given=Z), given=X), H.expect(Y, given=X)


def linear_mean(H):
    return project(Y, H.span(1, X)).coef, [a, b]


def through_the_mean(H):
    return project(Y, H.span(1, X, Z)).coef, project(H.expect(Y, given=[X, Z]), H.span(1, X, Z)).coef


def through_too_coarse_a_mean(H):
    return project(Y, H.span(1, X, Z)).coef, project(H.expect(Y, given=X), H.span(1, X, Z)).coef


def classical_variance(H):
    s = sandwich(project(Y, H.span(1, X)))
    return s.V, sigma**2 * s.B.inv()


def sandwich_is_classical(H):
    s = sandwich(project(Y, H.span(1, X)))
    return s.V, s.classical


def wald(H):
    return project(Y, H.span(1, X), instruments=H.span(1, Z))[X], H.cov(Z, Y) / H.cov(Z, X)


def wald_is_least_squares(H):
    return project(Y, H.span(1, X), instruments=H.span(1, Z))[X], project(Y, H.span(1, X))[X]


def total_variance(H):
    return H.var(Y), H.expect(H.var(Y, given=X)) + H.var(H.expect(Y, given=X))


def total_covariance(H):
    means = H.expect([Y, Z], given=X)
    return H.cov(Y, Z), H.expect(H.cov(Y, Z, given=X)) + H.cov(*means)


def within_variance_only(H):
    return H.var(Y), H.expect(H.var(Y, given=X))


def projections_commute(H):
    first, second = H.span(1, X).projector, H.span(1, Z).projector
    return first(second(Y)), second(first(Y))


def projectors_commute(H):
    first, second = H.functions_of(X).projector, H.functions_of(Z).projector
    return first @ second, second @ first


def slope_ignores_a_regressor(H):
    return project(Y, H.span(1, X, Z))[X], project(Y, H.span(1, X))[X]


def mean_independent(H):
    return H.expect(Y, given=X), H.expect(Y)


def residual_is_orthogonal_to_functions(H):
    return H.inner(project(Y, H.functions_of(X)).residual, g(X)), 0


def pythagoras(H):
    fit = project(Y, H.functions_of(X))
    return H.norm(Y) ** 2, H.norm(fit.fitted) ** 2 + fit.distance**2


def robinson(H):
    x, y = (project(f, H.functions_of(Z)).residual for f in (X, Y))
    return project(Y, H.span(X) + H.functions_of(Z))[X], H.inner(x, y) / H.inner(x, x)


def weighting_identifies(H):
    return H.expect(A * Y / p(X) - (1 - A) * Y / (1 - p(X))), H.expect(m(1, X) - m(0, X))


def no_confounding(H):
    return H.expect(A * Y) / H.expect(A), H.expect(m(1, X))


def augmentation(H):
    residual = project(A * Y / p(X) - a, H.functions_of(X, times=A - p(X))).residual
    return residual, A * (Y - m(1, X)) / p(X) + m(1, X) - a


def double_robustness(H):
    return H.expect(A * (Y - g(X)) / p(X) + g(X)), H.expect(m(1, X))


def overlap_weights(H):
    weight = p(X) * (1 - p(X))
    effect = H.expect(weight * (m(1, X) - m(0, X))) / H.expect(weight)
    return project(Y, H.span(A) + H.functions_of(X))[A], effect


def binary_slope(H):
    D = indicator(X > 0)
    means = [H.expect(Y * w) / H.expect(w) for w in (D, indicator(X <= 0))]
    return project(Y, H.span(1, D))[D], means[0] - means[1]


def outcome_model_is_enough(H):
    return H.expect(A * (Y - m(1, X)) / g(X) + m(1, X)), H.expect(m(1, X))


def neither_model_is_right(H):
    return H.expect(A * (Y - v(X)) / g(X) + v(X)), H.expect(m(1, X))


def the_score_balances(H):
    return H.expect(Z, given=[A, p(X)]), H.expect(Z, given=p(X))


def alike_means(H):
    return H.expect(g(X) * g(Y)), H.expect(g(X)) ** 2


def derivative(H):
    return H.expect(Y**2).diff(b), 2 * H.expect(X * Y)


def absolute_mean(H):
    return H.expect(sp.Abs(X)), H.expect(X)


def uncorrelated(H):
    return sp.Eq(H.cov(X, Y), 0)


def maximum_and_minimum(H):
    return H.expect(sp.Max(X, Y)) + H.expect(sp.Min(X, Y)), H.expect(X + Y)


def tower_through_an_index(H):
    return H.expect(H.expect(Y, given=[X + Z, X - Z]), given=X * Z), H.expect(Y, given=X * Z)


def saturated(H):
    D = indicator(X > 0)
    return H.expect(Y, given=D), project(Y, H.span(1, D)).fitted


def never_large(H):
    return H.expect(indicator(X > 10)), 0


TRUE = [
    (outcome_model_is_enough, TREATED),
    (the_score_balances, Law({(X, Z): Unknown(), A: Bernoulli(p(X))})),
    (alike_means, Law({X: Normal(0, 1), Y: Normal(0, 1)})),
    (derivative, HOMOSKEDASTIC),
    (absolute_mean, Law({X: Unknown()}, assume=[X > 0])),
    (uncorrelated, Law({X: Unknown(), Y: Unknown(mean=b * X)}, assume=[sp.Eq(b, 0)])),
    (maximum_and_minimum, ANY),
    (tower_through_an_index, ANY),
    (saturated, ANY),
    (frisch_waugh, ANY4),
    (omitted_variable, ANY),
    (tower_of_spans, ANY),
    (tower, ANY),
    (tower, IN_TURN),
    (linear_mean, LINEAR),
    (through_the_mean, ANY),
    (through_the_mean, IN_TURN),
    (classical_variance, HOMOSKEDASTIC),
    (sandwich_is_classical, HOMOSKEDASTIC),
    (wald, ANY),
    (total_variance, ANY),
    (total_variance, IN_TURN),
    (total_covariance, ANY),
    (total_covariance, IN_TURN),
    (slope_ignores_a_regressor, INDEPENDENT),
    (projections_commute, INDEPENDENT),
    (projectors_commute, INDEPENDENT),
    (mean_independent, Law({X: Unknown(), Y: Unknown(mean=0)})),
    (residual_is_orthogonal_to_functions, ANY),
    (pythagoras, IN_TURN),
    (robinson, ANY),
    (weighting_identifies, TREATED),
    (augmentation, TREATED),
    (double_robustness, TREATED),
    (overlap_weights, TREATED),
    (binary_slope, ANY),
]
FALSE = [
    (neither_model_is_right, TREATED),
    (the_score_balances, Law({(X, Z): Unknown(), A: Bernoulli(p(X) / (1 + Z**2))})),
    (alike_means, Law({X: Normal(0, 1), Y: Normal(X, 1)})),
    (absolute_mean, ANY),
    (uncorrelated, LINEAR),
    (never_large, ANY),
    (frisch_waugh_without_a_control, ANY4),
    (omitted_variable_reversed, ANY),
    (tower_without_nesting, ANY),
    (tower_without_nesting, IN_TURN),
    (linear_mean, Law({X: Unknown(), Y: Unknown(mean=a + b * X + X**2)})),
    (through_too_coarse_a_mean, ANY),
    (sandwich_is_classical, ANY),
    (sandwich_is_classical, LINEAR),
    (sandwich_is_classical, HETEROSKEDASTIC),
    (wald_is_least_squares, ANY),
    (within_variance_only, ANY),
    (projections_commute, ANY),
    (projectors_commute, ANY),
    (slope_ignores_a_regressor, ANY),
    (slope_ignores_a_regressor, IN_TURN),
    (mean_independent, UNCORRELATED),
    (mean_independent, Law({X: Normal(0, 1), Y: Unknown()})),
    (no_confounding, TREATED),
]


def name(item):
    return getattr(item, "__name__", "")


@pytest.mark.parametrize(("claim", "P"), TRUE, ids=name)
def test_true_claims_are_proved(claim, P):
    verdict = prove(claim, P)
    assert (verdict.status, verdict.counterexample) == ("proved", None), verdict


@pytest.mark.parametrize(("claim", "P"), FALSE, ids=name)
def test_false_claims_are_refuted_by_a_small_law(claim, P):
    verdict = prove(claim, P)
    assert verdict.status == "refuted", verdict
    Q = verdict.counterexample
    assert Q.is_numeric()
    for stated, step in zip(P.subs(verdict.values).steps, Q.steps, strict=True):
        if isinstance(stated.rule, Unknown):
            assert isinstance(step.rule, Finite) and len(step.rule) <= 6
            H, earlier = Exact(Q), Q.coordinates[: Q.coordinates.index(step.symbols[0])]
            for x, mean in zip(step.symbols, stated.rule.mean or (), strict=False):
                assert H.norm(H.expect(x, given=earlier) - mean) == 0
            for x, var in zip(step.symbols, stated.rule.var or (), strict=False):
                assert H.norm(H.var(x, given=earlier) - var) == 0


def test_the_sides_differ_when_recomputed_by_hand():
    verdict = prove(slope_ignores_a_regressor, ANY)
    rule = verdict.counterexample.steps[0].rule
    weights, y = sp.diag(*rule.probabilities), sp.Matrix([row[1] for row in rule.values])
    design = sp.Matrix([[1, x, z] for x, _, z in rule.values])
    slopes = [(D.T * weights * D).solve(D.T * weights * y)[1] for D in (design, design[:, :2])]
    assert list(verdict.sides) == slopes and slopes[0] != slopes[1]


def test_a_proof_states_what_it_divides_by():
    H = Exact(ANY)
    needed = [c.lhs for c in prove(wald, ANY).conditions]
    assert any(sp.cancel(f / H.cov(Z, X)) in (1, -1) for f in needed)
    assert set(prove(weighting_identifies, TREATED).conditions) == {sp.Ne(p(X), 0), sp.Ne(p(X), 1)}


def test_conditions_that_no_law_meets_prove_nothing():
    constant = Law({X: Unknown(mean=0, var=0), Y: Unknown()})
    assert prove(lambda H: (H.expect(Y * X / (X + X**2) * (1 + X)), H.expect(Y)), constant).status != "proved"


def test_assumptions_that_no_law_meets_prove_nothing():
    assert prove(absolute_mean, Law({X: Unknown(mean=-1)}, assume=[X > 0])).status == "undecided"


def test_a_branch_on_the_generic_case_proves_nothing():
    assert prove(lambda H: (1 if Y in H.span(1, X) else 0, 0), ANY).status != "proved"


def test_conditioning_on_a_multiple_needs_it_to_be_nonzero():
    verdict = prove(lambda H: (H.expect(X, given=a * X), X), Law({X: Normal(0, 1)}))
    assert verdict.conditions == (sp.Ne(a, 0),)


def test_a_true_claim_past_the_algebra_is_undecided():
    stein = prove(lambda H: (H.expect(X * g(X)), H.expect(g(X).diff(X))), Law({X: Normal(0, 1)}), 0.5)
    assert stein.status == "undecided"


def test_verdicts_display_and_pickle():
    proved, refuted = prove(omitted_variable, ANY), prove(mean_independent, UNCORRELATED)
    assert proved and not refuted
    assert "E[X**2]" in repr(proved) and r"\operatorname{E}" in proved._repr_html_()
    assert "Finite" in repr(refuted) and "Finite" in refuted._repr_html_()
    assert [pickle.loads(pickle.dumps(x)) for x in (proved, refuted)] == [proved, refuted]


@pytest.mark.parametrize(
    "claim", [lambda H: X, lambda H: ([X, Y], [X]), lambda H: (project(Y, H.span(X)), Y), "X = Y"]
)
def test_a_malformed_claim_is_refused(claim):
    with pytest.raises(BadInput):
        prove(claim, ANY)


def test_a_derivative_that_misses_a_hidden_parameter_proves_nothing():
    theta = sp.Symbol("theta")
    P = Law({X: Normal(theta, 1), Y: Unknown()})
    assert prove(lambda H: (H.expect(Y).diff(theta), 0), P).status != "proved"
    assert prove(lambda H: (H.expect(X**2).diff(theta), 2 * theta), P).status == "proved"
