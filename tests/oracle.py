"""Least squares in fractions, sharing no code with the library."""

from fractions import Fraction

import numpy as np


def fractions(a):
    return np.frompyfunc(Fraction, 1, 1)(np.asarray(a, dtype=object))


def solve(M, B):
    A = np.concatenate([M, B.reshape(len(M), -1)], axis=1)
    for i in range(len(M)):
        A[i] = A[i] / A[i, i]
        for j in range(len(M)):
            if j != i:
                A[j] = A[j] - A[j, i] * A[i]
    return A[:, len(M) :].reshape(B.shape)


def least_squares(X, y, weights=1):
    X, y = fractions(X), fractions(y)
    weighted = X.T * fractions(weights)
    return solve(weighted @ X, weighted @ y).astype(float)


def digits(found, expected):
    """The fewest correct digits over the entries."""
    error = np.abs(np.asarray(found) - expected) / np.abs(expected)
    return -np.log10(max(error.max(), 1e-17))


def design(rng, n, k, condition):
    """A matrix with singular values spread evenly, on a log scale, over this ratio."""
    U, V = np.linalg.qr(rng.normal(size=(n, k)))[0], np.linalg.qr(rng.normal(size=(k, k)))[0]
    return U * np.geomspace(1, 1 / condition, k) @ V
