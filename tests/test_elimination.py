"""Exact normal equations, zeros and tidy forms, against sympy's own slow routes."""

import random

import pytest
import sympy as sp
from sympy import E, cos, exp, log, pi, sin, sqrt

from hilbert import BadInput, TooLarge, Undecided
from hilbert.algebra.elimination import eliminate
from hilbert.ground.symbolic import is_zero, tidy
from hilbert.ground.terms import expression, terms

a, b, c = sp.symbols("a b c")


def random_expression(rng, leaves, depth=3):
    if not depth:
        return sp.S(rng.choice(leaves))
    u, v = (random_expression(rng, leaves, depth - 1) for _ in range(2))
    return rng.choice([u + v, u - 2 * v, u * v, u / (1 + v**2) if depth < 3 else u + v / 3])


@pytest.mark.parametrize("seed", range(12))
def test_every_solution_solves_the_equations(seed):
    rng = random.Random(seed)
    entries = [0, 1, 2, -1, sp.Rational(1, 3)] + [a, b, a * b, 1 / (1 + a)] * (seed % 2)
    X = sp.Matrix(3, 4, lambda i, j: rng.choice(entries))
    M, nu = X.T * X, X.T * sp.Matrix([1, c, 3])
    solved = eliminate(M, nu)
    at = {a: sp.Rational(7, 11), b: sp.Rational(13, 5), c: sp.Rational(2, 9)}
    assert solved.pivots == X.subs(at).rref()[1]
    assert (M * solved.particular - nu).subs(at).is_zero_matrix
    assert (M * solved.null).subs(at).is_zero_matrix
    assert solved.null.subs(at).rank() == 4 - len(solved.pivots)


@pytest.mark.parametrize(
    ("u", "v"),
    [
        ((1, sqrt(pi)), (sqrt(pi), pi)),
        ((log(2) + log(3), 1), (log(6), 1)),
        ((sqrt(2), sqrt(3)), (2, sqrt(6))),
        ((sin(2), cos(1)), (2 * sin(1), 1)),
        ((1 - cos(1), sin(1)), (sin(1), 1 + cos(1))),
        ((sqrt(5 + 2 * sqrt(6)), 1), (sqrt(2) + sqrt(3), 1)),
        ((exp(a), 1), (exp(a + b), exp(b))),
        ((sp.gamma(a + 1), a), (sp.gamma(a), 1)),
    ],
)
def test_rank_sees_relations_among_constants(u, v):
    for shift, rank in (0, 1), (exp(-200), 2):
        X = sp.Matrix([[u[0], v[0] + shift], [u[1], v[1]]])
        assert len(eliminate(X.T * X, sp.zeros(2, 0)).pivots) == rank


def test_conditions_are_the_factors_of_the_determinant():
    M = sp.Matrix([[1, a, a], [a, 1, a], [a, a, 1]])
    assert set(eliminate(M, sp.ones(3, 1)).conditions) == {sp.Ne(a, 1), sp.Ne(a, -sp.S.Half)}
    assert eliminate(sp.Matrix([[1, a], [a, a**2 + 1]]), sp.ones(2, 1)).conditions == ()


def test_a_hilbert_matrix_is_inverted_exactly():
    n = 40
    solved = eliminate(sp.Matrix(n, n, lambda i, j: sp.Rational(1, i + j + 1)), sp.eye(n)[:, 0])
    assert solved.particular[0] == n**2


def test_refusals():
    with pytest.raises(BadInput, match="inner product"):
        eliminate(sp.Matrix([[0]]), sp.Matrix([1]))
    with pytest.raises(TooLarge, match="500"):
        eliminate(sp.zeros(501), sp.zeros(501, 0))


def test_a_zero_without_proof_is_not_guessed(monkeypatch):
    monkeypatch.setattr("hilbert.ground.symbolic.SECONDS", 0.2)
    with pytest.raises(Undecided):
        is_zero(4 * sp.atan(sp.Rational(1, 5)) - sp.atan(sp.Rational(1, 239)) - pi / 4)
    assert not is_zero(abs(a) - a)
    assert not is_zero(exp(pi * sqrt(163)) - 262537412640768744)


@pytest.mark.parametrize("seed", range(40))
def test_tidying_keeps_the_value(seed):
    leaves = [
        a,
        b,
        1,
        2,
        sqrt(2),
        sqrt(a),
        exp(a / 2),
        exp(-a),
        E,
        pi,
        log(6),
        sin(b),
        sp.erf(a),
        sqrt(1 - a),
    ]
    f, at = random_expression(random.Random(seed), leaves), {a: sp.Rational(3, 7), b: sp.Rational(-5, 3)}
    assert abs((tidy(f) - f).evalf(30, subs=at)) < 1e-20


@pytest.mark.parametrize("seed", range(20))
def test_polynomials_come_back_as_sympy_writes_them(seed):
    f = random_expression(random.Random(seed), [a, b, c, 1, -3, sp.Dummy("a")]).as_numer_denom()[0] / b
    assert expression(terms(f)) == sp.expand(f)


@pytest.mark.parametrize(
    ("f", "textbook"),
    [
        (1 + a**2 - 4 * a**2 / (1 + a**2), (a**2 - 1) ** 2 / (a**2 + 1)),
        (exp(a + b) - a * exp(a) * exp(b), (1 - a) * exp(a + b)),
        ((b - a) * (b + a), b**2 - a**2),
        (a - a**2, a * (1 - a)),
        (1 / (1 + sqrt(2)), sqrt(2) - 1),
        (sin(a) ** 2 + cos(a) ** 2, 1),
    ],
)
def test_tidy_forms(f, textbook):
    assert tidy(f) == textbook


def test_roots_that_join_keep_their_powers():
    f = sqrt(1 - a) * sqrt(1 + a) * sqrt(1 - a**2)
    assert tidy(f).subs(a, sp.Rational(3, 5)) == sp.Rational(16, 25)
