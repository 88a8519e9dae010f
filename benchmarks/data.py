"""Regression problems, each with an intercept."""

import numpy as np

SIZES = [(10**6, 10), (10**6, 50), (10**5, 300)]


def problem(n, k, mix=None, seed=0):
    """Independent normal columns; or those times `mix`."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, k))
    X[:, 0] = 1
    X = X if mix is None else X @ mix
    return X, X @ rng.standard_normal(k) + rng.standard_normal(n)


def size(n, k):
    return f"{n:,}×{k}"
