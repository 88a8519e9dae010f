"""Projections by quadrature, from building the law to the coefficients, with no cache kept between runs."""

import functools

import chaospy
import numpy as np
import openturns as ot
import sympy as sp
from scipy import special, stats
from sympy.core.cache import clear_cache

from benchmarks.harness import compare
from hilbert import Law, Quadrature, evaluate, polynomials, project
from hilbert.distributions import Normal, Uniform

NODES = 20  # in each coordinate of the peers' Gauss rules
POINT = [0.5, -1.0, 2.0]


def ishigami(x, y, z, sin=np.sin):
    return sin(x) + 7 * sin(y) ** 2 + z**4 * sin(x) / 10


# The peers answer in orthogonal bases, so each contestant returns its polynomial's value at one point.


def ours(degree):
    clear_cache()
    xs = sp.symbols("X Y Z")
    H = Quadrature(Law({x: Uniform(-sp.pi, sp.pi) for x in xs}), tol=1e-10)
    terms = polynomials(xs, degree)
    coef = project(ishigami(*xs, sp.sin), H.span(terms)).coef
    return coef @ monomials_at_point(degree)


@functools.cache
def monomials_at_point(degree):
    return evaluate(polynomials(list("XYZ"), degree), dict(zip("XYZ", POINT, strict=True)))


def with_openturns(degree):
    marginals = [ot.Uniform(-np.pi, np.pi)] * 3
    law = ot.JointDistribution(marginals)
    basis = ot.OrthogonalProductPolynomialFactory(marginals)
    points, weights = ot.GaussProductExperiment(law, [NODES] * 3).generateWithWeights()
    values = ot.SymbolicFunction(["x", "y", "z"], ["sin(x) + 7*sin(y)^2 + z^4*sin(x)/10"])(points)
    size = basis.getEnumerateFunction().getBasisSizeFromTotalDegree(degree)
    algorithm = ot.IntegrationExpansion(points, weights, values, law, basis, size)
    algorithm.run()
    return algorithm.getResult().getMetaModel()(POINT)[0]


def with_chaospy(degree):
    law = chaospy.Iid(chaospy.Uniform(-np.pi, np.pi), 3)
    points, weights = chaospy.generate_quadrature(NODES - 1, law, rule="gaussian")
    basis = chaospy.generate_expansion(degree, law)
    return chaospy.fit_quadrature(basis, points, weights, ishigami(*points))(*POINT)


def logistic():
    clear_cache()
    X = sp.Symbol("X")
    return project(1 / (1 + sp.exp(-X)), Quadrature(Law({X: Normal(0, 1)})).span(1, X, X**2, X**3)).coef


def logistic_with_scipy():
    M = np.zeros((4, 4))
    for i, j in zip(*np.triu_indices(4), strict=True):
        M[i, j] = M[j, i] = stats.norm.expect(lambda x, k=i + j: x**k)
    return np.linalg.solve(M, [stats.norm.expect(lambda x, k=k: x**k * special.expit(x)) for k in range(4)])


def rows():
    for degree in (2, 5, 8):
        work = f"Ishigami's function on total degree {degree}"
        for name, peer, must, aim in (("OpenTURNS", with_openturns, 2, 5), ("chaospy", with_chaospy, 15, 50)):
            yield compare(work, lambda d=degree: ours(d), {name: lambda d=degree, f=peer: f(d)}, must, aim)
    yield compare("expit(X) on a cubic", logistic, {"scipy's norm.expect": logistic_with_scipy}, 20, 50)
