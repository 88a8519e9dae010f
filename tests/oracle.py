"""Known answers: least squares in fractions, apart from the library, and NIST's certified values."""

import os
import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import sympy as sp

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley", *(f"Wampler{i}" for i in range(1, 6))]


def nist(name):
    """The certified coefficients and standard errors, the data, and the terms of the model."""
    lines = (Path(os.environ["HILBERT_NIST"]) / f"{name}.dat").read_text().splitlines()
    certified = np.array(
        [line.split()[1:] for line in lines[:60] if re.match(r"\s*B\d+\s", line)], dtype=float
    )
    y, *xs = np.loadtxt(lines[60:]).T
    symbols = sp.symbols(f"x:{len(xs)}")
    terms = [sp.S.One, *symbols] if len(xs) > 1 else [symbols[0] ** j for j in range(len(certified))]
    columns = {"y": y} | dict(zip(map(str, symbols), xs, strict=True))
    return certified, columns, symbols if name.startswith("NoInt") else terms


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
