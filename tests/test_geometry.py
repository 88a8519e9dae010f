"""The linear model's geometry in ℝⁿ, in floats and exactly."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from sympy import Rational as R

from hilbert import BadInput, Euclidean, Exact, Law, NotEstimable, TooLarge, column_space, project
from hilbert.distributions import Unknown

FULL = sp.Matrix([[1, 0], [1, 1], [1, 3], [1, 7]])
GROUPS = sp.Matrix([[1, *(int(g == j) for j in (1, 2, 3))] for g in (1, 1, 2, 2, 2, 3)])
Y = [1, 3, 2, 4, 9, 7]
a = sp.Symbol("a", real=True)
designs = pytest.mark.parametrize("X", [FULL, GROUPS, sp.Matrix([[1, 0], [1, a], [1, 1]])], ids=str)


def is_zero(M):
    return sp.simplify(M).is_zero_matrix


def test_the_least_squares_estimator_is_the_unique_minimiser():
    y, b = sp.Matrix(sp.symbols("y:4")), sp.Matrix(sp.symbols("b:2"))
    fit = project(y, FULL)
    SS = fit.squared_distance(b)
    assert sp.expand(SS - ((y - FULL * b).T * (y - FULL * b))[0]) == 0
    assert is_zero(fit.coef - (FULL.T * FULL).inv() * FULL.T * y)
    assert is_zero(b.subs(sp.solve([SS.diff(bj) for bj in b], list(b))) - fit.coef)
    assert sp.hessian(SS, list(b)) == 2 * fit.gram


def test_the_moments_of_the_estimator_for_any_errors():
    errors, beta, sigma = (
        sp.symbols("e:4"),
        sp.Matrix(sp.symbols("beta:2")),
        sp.Symbol("sigma", positive=True),
    )
    H = Exact(Law({e: Unknown(mean=0, var=sigma**2) for e in errors}))
    estimate = project(FULL * beta + sp.Matrix(errors), FULL).coef
    assert H.expect(estimate) == beta
    assert is_zero(H.cov(estimate) - sigma**2 * (FULL.T * FULL).inv())


@designs
def test_the_algebra_of_the_hat_and_residual_matrices(X):
    U, y = column_space(X), sp.Matrix(sp.symbols(f"y:{X.rows}"))
    H, M, fit = U.projector.matrix(), U.perp.projector.matrix(), project(y, X)
    zeros = [H - H.T, M - M.T, H * H - H, M * M - M, H * M, H * X - X, M * X, H + M - sp.eye(X.rows)]
    zeros += [H * y - fit.fitted, M * y - fit.residual, fit.fitted.T * fit.residual]
    assert all(map(is_zero, [*zeros, U.projector.diagonal() - H.diagonal().T]))
    assert (U.dim, U.perp.dim) == (X.rank(), X.rows - X.rank())


@designs
def test_the_hat_matrix_is_the_same_for_every_basis_and_generalised_inverse(X):
    U, G = column_space(X), X.T * X
    H, Q, N = U.projector.matrix(), U.basis_matrix(), U.perp.basis_matrix()
    P = Q.row_join(N)
    turn = sp.diag(sp.Matrix([[3, -4], [4, 3]]) / 5, sp.eye(Q.cols - 2))
    free, plus = sp.Matrix(*G.shape, sp.symbols(f"z:{G.rows**2}")), G.pinv()
    every_inverse = plus + free - plus * G * free * G * plus
    zeros = [
        P.T * P - sp.eye(X.rows),
        Q * Q.T - H,
        (Q * turn) * (Q * turn).T - H,
        N * N.T + H - sp.eye(X.rows),
    ]
    assert all(map(is_zero, [*zeros, X * every_inverse * X.T - H]))


@pytest.mark.parametrize("X", [GROUPS, np.array(GROUPS, dtype=float)], ids=["exact", "float"])
def test_all_solutions_and_estimable_functions(X):
    fit = project(Y, X)
    found = [
        *fit.solutions.particular,
        *fit.fitted,
        fit.estimate([0, 1, -1, 0]),
        fit.estimate({1: 1, "x3": 1}),
    ]
    expected = [R(7, 2), R(-3, 2), R(3, 2), R(7, 2), 2, 2, 5, 5, 5, 7, -3, 7]
    assert found == (expected if X is GROUPS else pytest.approx([float(e) for e in expected], rel=1e-14))
    null = np.array(fit.solutions.null, dtype=float)[:, 0]
    assert (fit.rank, list(null / null[0])) == (3, pytest.approx([1, -1, -1, -1]))
    assert not fit.estimable([0, 1, 0, 0])
    for ask in (lambda: fit["x1"], lambda: fit.estimate([0, 1, 0, 0]), lambda: fit.coef):
        with pytest.raises(NotEstimable, match="x0, x1, x2, x3 are linearly dependent"):
            ask()


@pytest.mark.parametrize("kind", ["none", "weights", "matrix"])
def test_matrices_in_floats_and_generalised_least_squares(kind):
    rng = np.random.default_rng(0)
    X, y, A = rng.normal(size=(9, 3)), rng.normal(size=9), rng.normal(size=(9, 9))
    W = {"none": np.eye(9), "weights": np.diag(rng.random(9)), "matrix": A @ A.T + np.eye(9)}[kind]
    U = column_space(np.c_[X, X @ [1, 2, 3]], metric={"none": None, "weights": np.diag(W), "matrix": W}[kind])
    H = X @ np.linalg.solve(X.T @ W @ X, X.T @ W)
    Q, N = U.basis_matrix(), U.perp.basis_matrix()
    assert np.allclose(U.projector.matrix(), H)
    assert np.allclose(U.perp.projector.matrix(), np.eye(9) - H)
    assert np.allclose(U.perp.projector.diagonal(), 1 - np.diag(H))
    assert np.allclose(np.c_[Q, N].T @ W @ np.c_[Q, N], np.eye(9))
    assert np.allclose(project(y, U).fitted, H @ y)
    V = U.space.span(X[:, 0] + y)
    product = U.projector @ V.projector - 2 * V.perp.projector
    assert np.allclose(product.matrix(), product(np.eye(9)))
    assert np.allclose(product.diagonal(), np.diag(product.matrix()))


def test_exact_metrics_and_mixed_input():
    W = sp.Matrix([[2, 1, 0, 0], [1, 2, 0, 0], [0, 0, 1, 0], [0, 0, 0, R(1, 3)]])
    y = sp.Matrix([R(1, 10), R(1, 3), 2, 5])
    fit = project([0.1, 1 / 3, 2, 5], Euclidean(4, metric=W).span(np.array(FULL, dtype=int)))
    assert fit.coef == (FULL.T * W * FULL).solve(FULL.T * W * y)
    assert project([Fraction(1, 2), 1, 2], [[1], [1], [1]]).coef == sp.Matrix([R(7, 6)])
    assert column_space(np.array(FULL, dtype=int)) == column_space(FULL * sp.Matrix([[1, 1], [0, R(1, 3)]]))
    assert project([1, 2, a], sp.Matrix([[1, 0], [1, a], [1, 0]])).conditions == (sp.Ne(a, 0),)


def test_small_angles_are_not_lost():
    E = Euclidean(3)
    angles = E.span([1, 0, 0], [0, 1, 0]).angles(E.span([1, 0, 0], [0, 1, 1e-11]))
    assert angles == pytest.approx([0, 1e-11], rel=1e-4, abs=1e-15)
    assert E.span(sp.Matrix([1, 0, 0])).angles(E.span([1, 1, 0])) == sp.Matrix([sp.pi / 4])
    assert E.span([1, 0, 0]).perp.angles(E.span([1, 1, 0]).perp) == pytest.approx([0, np.pi / 4], abs=1e-15)


def test_no_square_matrix_is_formed_unless_asked_for():
    n = 200_000
    X = np.random.default_rng(1).normal(size=(n, 3))
    U = column_space(X)
    tracemalloc.start()
    leverages, rest = U.projector.diagonal(), U.perp.projector(X[:, 0] + 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * X.nbytes
    assert np.allclose(leverages, (np.linalg.qr(X)[0] ** 2).sum(axis=1), rtol=1e-12, atol=0)
    assert np.abs(rest @ X).max() < 1e-8
    assert U.perp.dim == n - 3
    assert U.perp <= column_space(X[:, :1]).perp
    assert not U.perp <= U
    for ask in (U.projector.matrix, U.perp.basis_matrix):
        with pytest.raises(TooLarge, match="diagonal"):
            ask()


@pytest.mark.parametrize(
    ("metric", "cause"),
    [
        ([1, -1], "row 1"),
        ([0, 0], "zero"),
        ([1, np.nan], "row 1"),
        ([[1, 2], [2, 1]], "definite"),
        ([[1, 0], [1, 1]], "symmetric"),
        ([1, 1, 1], "2 weights"),
    ],
)
def test_bad_metrics(metric, cause):
    with pytest.raises(BadInput, match=cause):
        Euclidean(2, metric=metric)


def test_results_are_immutable_and_terms_are_never_positions():
    fit = project([1.0, 2, 4], np.array([[0.0, 1], [1, 1], [2, 1]]))
    assert fit[1] == fit.coef[1] == fit[np.ones(3)]
    with pytest.raises(BadInput, match=r"fit\.coef"):
        fit[0]
    with pytest.raises(AttributeError):
        fit.fitted = 0
    for array in (fit.coef, fit.fitted, fit.residual, fit.gram, fit.cross, fit.error, fit.target):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
