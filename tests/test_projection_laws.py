"""The laws of projection, in every space."""

from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

import hilbert
from hilbert import Empirical, Euclidean, Exact, Law, MonteCarlo, NotEstimable, Quadrature, Span, project
from hilbert.distributions import Normal, Uniform

X, Y = sp.symbols("X Y")
P = Law({X: Uniform(0, 1), Y: Normal(X**2, X)})


class Sobolev:
    def inner(self, f, g):
        integral = sp.Poly(f * g + sp.diff(f, X) * sp.diff(g, X), X).integrate()
        return integral.eval(1) - integral.eval(0)


class Trace:
    def inner(self, A, B):
        return np.trace(A.T @ B)


def arrays(shape):
    return [np.ones(shape), *np.random.default_rng(0).integers(-5, 6, (4, *shape)) * 1.0]


VARIABLES = [sp.S.One, X, X**2, Y, X * Y]
TRIDIAGONAL = 3 * np.eye(6) + np.eye(6, k=1) + np.eye(6, k=-1)
# Each space with five independent vectors, of which the first is the constant.
SPACES = {
    "euclidean": (Euclidean(6), arrays((6,))),
    "weights": (Euclidean(6, metric=[1, 2, 3, 0, 5, 0.5]), arrays((6,))),
    "metric": (Euclidean(6, metric=TRIDIAGONAL), arrays((6,))),
    "rational": (Euclidean(6), [sp.Matrix(v.astype(int)) / 3 for v in arrays((6,))]),
    "empirical": (Empirical(P.sample(40, seed=0)), VARIABLES),
    "montecarlo": (MonteCarlo(P, n=8192), VARIABLES),
    "quadrature": (Quadrature(P), VARIABLES),
    "exact": (Exact(P), VARIABLES),
    "weighted": (Exact(P).weighted(2 * X), VARIABLES),
    "sobolev": (Sobolev(), [X**j for j in range(5)]),
    "trace": (Trace(), arrays((2, 3))),
}
everywhere = pytest.mark.parametrize(("H", "vectors"), SPACES.values(), ids=SPACES)
weights = st.lists(st.integers(-4, 4), min_size=5, max_size=5)


def combination(cs, vectors):
    return sum((c * v for c, v in zip(cs[1:], vectors[1:], strict=True)), cs[0] * vectors[0])


def equal(a, b):
    """Exactly, where the arithmetic is exact."""
    return a == b if isinstance(a - b, sp.Rational) else abs(a - b) < 1e-9


def same(H, u, v):
    return equal(H.inner(u - v, u - v) * 10**9, 0)


@everywhere
@given(weights)
def test_fitted_is_a_member_and_the_residual_is_orthogonal(H, vectors, cs):
    v, terms = combination(cs, vectors), vectors[:3]
    fit = project(v, Span(H, terms))
    assert same(H, fit.fitted, combination(list(fit.coef), terms))
    assert same(H, fit.fitted + fit.residual, v)
    assert all(equal(H.inner(fit.residual, term), 0) for term in terms)


@everywhere
@given(weights)
def test_nearest_point_and_pythagoras(H, vectors, cs):
    v, terms = vectors[3] + vectors[4], vectors[:3]
    fit, other = project(v, Span(H, terms)), v - combination(cs[:3], terms)
    assert H.inner(other, other) >= fit.distance**2
    assert equal(fit.squared_distance(cs[:3]), H.inner(other, other))
    assert equal(H.inner(v, v), H.inner(fit.fitted, fit.fitted) + fit.distance**2)


@everywhere
@given(weights, st.integers(-3, 3))
def test_linear_self_adjoint_and_idempotent(H, vectors, cs, a):
    Pi, u, v = Span(H, vectors[1:3]).projector, combination(cs, vectors), vectors[4]
    assert same(H, Pi(a * u + v), a * Pi(u) + Pi(v))
    assert equal(H.inner(Pi(u), v), H.inner(u, Pi(v)))
    assert same(H, Pi(Pi(u)), Pi(u))


@everywhere
@given(weights)
def test_a_solution_always_exists_and_is_unique_exactly_when_the_terms_are_independent(H, vectors, cs):
    terms = [*vectors[:3], combination(cs, vectors)]
    fit, independent = project(vectors[3], Span(H, terms)), any(cs[3:])
    M, nu, solutions = np.array(fit.gram), np.ravel(fit.cross), fit.solutions
    assert all(equal(entry, 0) for entry in M @ np.ravel(solutions.particular) - nu)
    assert all(equal(entry, 0) for entry in (M @ np.array(solutions.null)).flat)
    assert (fit.unique, fit.rank, solutions.null.shape) == (
        independent,
        3 + independent,
        (4, 1 - independent),
    )
    if not independent:
        assert equal(np.ravel(solutions.particular) @ np.ravel(solutions.null), 0)
        with pytest.raises(NotEstimable, match="solutions"):
            _ = fit.coef


@everywhere
def test_the_normal_equations_hold_the_inner_products(H, vectors):
    fit = project(vectors[4], Span(H, vectors[:3]))
    assert all(equal(fit.gram[i, j], H.inner(vectors[i], vectors[j])) for i, j in np.ndindex(3, 3))
    assert all(equal(fit.cross[i], H.inner(vectors[i], vectors[4])) for i in range(3))


@everywhere
def test_stacked_projections_go_by_component_and_have_mean_zero_residuals(H, vectors):
    U = Span(H, vectors[:3])
    fit = project(vectors[3:], U)
    assert fit.coef.shape == (3, 2)
    for v, fitted, residual in zip(vectors[3:], fit.fitted, fit.residual, strict=True):
        assert same(H, fitted, project(v, U).fitted)
        assert equal(H.inner(residual, vectors[0]), 0)


@everywhere
def test_the_empty_span_is_zero(H, vectors):
    fit = project(vectors[1], Span(H, []))
    assert same(H, fit.residual, vectors[1])
    assert (fit.rank, len(fit.coef)) == (0, 0)


@everywhere
def test_verify_and_check_axioms_pass(H, vectors):
    assert hilbert.verify(project(vectors[4], Span(H, vectors[:3]))).ok
    assert hilbert.check_axioms(H, vectors[:3]).ok


@everywhere
def test_sums_intersections_and_complements(H, vectors):
    a, b, c, d, v = vectors
    U, V = Span(H, [a, b, c]), Span(H, [b + c, d])
    assert ((U + V).dim, (U & V).dim) == (4, 1)
    assert Span(H, [b + c]) == (U & V)
    assert U & V <= U <= U + V
    assert not U <= V
    assert b - 2 * c in U
    assert d not in U
    assert U.perp.orthogonal_to(U & V)
    assert not U.orthogonal_to(V)
    assert (U + V).perp == U.perp & V.perp
    assert (U & V).perp == U.perp + V.perp
    assert same(H, project(v, U.perp).fitted, project(v, U).residual)
    assert same(H, project(v, U.perp + V.perp).residual, project(v, Span(H, [b + c])).fitted)
    assert same(H, project(v, (U + V) & U.perp).fitted, project(v, U + V).fitted - project(v, U).fitted)


@everywhere
def test_components_give_what_is_shared_to_the_earliest(H, vectors):
    a, b, c, _, v = vectors
    U, V = Span(H, [a, b]), Span(H, [a, c])
    fit = project(v, U + V)
    first, second = fit.components
    assert same(H, first + second, fit.fitted)
    assert first in U
    assert second in V
    assert equal(H.inner(second, a), 0)


@everywhere
def test_bases_and_angles(H, vectors):
    a, b, c, *_ = vectors
    basis = Span(H, [a, b, a - b]).basis()
    assert np.allclose([[float(H.inner(u, v)) for u in basis] for v in basis], np.eye(2))
    rb, rc = (project(v, Span(H, [a])).residual for v in (b, c))
    cosine = abs(float(H.inner(rb, rc))) / np.sqrt(float(H.inner(rb, rb) * H.inner(rc, rc)))
    angles = Span(H, [a, b]).angles(Span(H, [c, a]))
    assert np.allclose([float(angle) for angle in angles], [0, np.arccos(cosine)], atol=1e-11)


@everywhere
def test_projector_identities(H, vectors):
    a, b, c, *_ = vectors
    small, large, other = (Span(H, terms).projector for terms in ([a], [a, b], [a, c]))
    assert large @ small == small == small @ large
    assert (large - small) @ (large - small) == large - small
    assert large @ other != other @ large
    assert large + Span(H, [a, b]).perp.projector == 1


@everywhere
def test_instruments_make_the_residual_orthogonal_to_them(H, vectors):
    a, b, c, _, v = vectors
    fit = project(v, Span(H, [a, b]), instruments=Span(H, [a, c]))
    centred = project(c, Span(H, [a])).residual
    assert equal(fit.coef[1], H.inner(v, centred) / H.inner(b, centred))
    assert same(H, fit.residual, v - combination(list(fit.coef), [a, b]))
    assert hilbert.verify(fit).ok


def test_a_users_space_may_have_its_own_vector_class_and_fractions():
    class Pair:
        def __init__(self, a, b):
            self.a, self.b = a, b

        def __add__(self, other):
            return Pair(self.a + other.a, self.b + other.b)

        def __rmul__(self, c):
            return Pair(c * self.a, c * self.b)

    class Plane:
        def inner(self, u, v):
            return u.a * v.a + Fraction(1, 2) * u.b * v.b

    fit = project(Pair(1, 0), Span(Plane(), [Pair(1, 1)]))
    assert (fit.coef[0], fit.residual.a, fit.residual.b) == (
        sp.Rational(2, 3),
        Fraction(1, 3),
        Fraction(-2, 3),
    )


def test_a_users_float_space_gets_the_accuracy_of_qr():
    class Dot:
        def inner(self, u, v):
            return u @ v

    powers = np.vander(np.linspace(0, 1, 50), 12).T
    fit = project(powers.sum(axis=0), Span(Dot(), list(powers)))
    assert np.abs(fit.coef - 1).max() < 1e-7  # the condition number is 1e8, and its square 1e16
    assert (np.abs(fit.coef - 1) <= 10 * fit.error).all()


def test_a_users_semidefinite_kernel_shows_its_rank():
    rng = np.random.default_rng(0)
    for _ in range(10):
        F = rng.normal(size=(5, 3))

        class Kernel:
            def inner(self, u, v, K=F @ F.T):
                return u @ K @ v

        assert Span(Kernel(), list(np.eye(5))).dim == 3


class Indefinite:
    def inner(self, u, v):
        return u[0] * v[0] - u[1] * v[1]


class Asymmetric:
    def inner(self, u, v):
        return u @ v + u[0] * v[1]


@pytest.mark.parametrize(("space", "law"), [(Indefinite(), "nonnegative"), (Asymmetric(), "symmetric")])
@pytest.mark.parametrize("dtype", [float, object])
def test_a_false_inner_product_is_found_out(space, law, dtype):
    u, v = np.array([2, 1], dtype), np.array([3, -1], dtype)
    checks = hilbert.check_axioms(space, [u, v])
    assert not checks.ok
    assert law in [check.law for check in checks.checks if not check.holds]
    with pytest.raises(hilbert.BadInput, match="check_axioms"):
        project(v, Span(space, [u]))


@everywhere
def test_verify_finds_a_wrong_fit(H, vectors):
    fit = project(vectors[4], Span(H, vectors[:2]))
    nudge = vectors[1] / 10**6
    fit.__dict__.update(fitted=fit.fitted + nudge, residual=fit.residual - nudge)
    assert not hilbert.verify(fit).ok
