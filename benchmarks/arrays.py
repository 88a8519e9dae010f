"""`project(y, X).coef` on arrays."""

import numpy as np
import polars as pl
import polars_ds
import scipy.linalg
import statsmodels.api as sm

from benchmarks.data import SIZES, problem, size
from benchmarks.harness import compare
from hilbert import project


def against_lapack(work, X, y, must, aim, drivers=("lstsq", "gelsy"), agree=1e-6):
    peers = {
        "lstsq": lambda: np.linalg.lstsq(X, y)[0],
        "gelsy": lambda: scipy.linalg.lstsq(X, y, lapack_driver="gelsy")[0],
    }
    return compare(
        work, lambda: project(y, X).coef, {name: peers[name] for name in drivers}, must, aim, agree
    )


def against_normal_equations(work, X, y):
    frame = pl.DataFrame(X).with_columns(y=y)
    regression = polars_ds.lin_reg(*frame.columns[:-1], target="y")
    peers = {
        "polars_ds": lambda: frame.select(regression).item(),
        "bare solve": lambda: np.linalg.solve(X.T @ X, X.T @ y),
    }
    for (name, peer), aim in zip(peers.items(), (2, 1), strict=True):
        yield compare(work, lambda: project(y, X).coef, {name: peer}, aim=aim)


def rows():
    for (n, k), must in zip(SIZES, (8, 15, 6), strict=True):
        X, y = problem(n, k)
        yield against_lapack(f"coef, {size(n, k)}", X, y, must, None)
        yield from against_normal_equations(f"coef, {size(n, k)}", X, y)
    for n, k in [(1000, 10), (20_000, 25), (5000, 1000), (4_000_000, 3)]:
        yield against_lapack(f"coef, {size(n, k)}", *problem(n, k), None, 2)

    correlated = np.eye(20) + np.triu(np.ones((20, 20)), 1) / 2
    correlated[0, 1:] = 160
    turn = np.linalg.qr(np.random.default_rng(1).standard_normal((20, 20)))[0]
    for mix, must, aim in ((correlated, 4, 8), (np.geomspace(1, 1e-8, 20)[:, None] * turn, 1, 2)):
        X, y = problem(10**6, 20, mix)
        condition = np.linalg.cond(mix / np.linalg.norm(mix, axis=0))
        yield against_lapack(
            f"coef, {size(*X.shape)}, condition {condition:.0e}", X, y, must, aim, ["lstsq"], 1e-5
        )

    X, y = problem(10**6, 20)
    X[:, -1] = X[:, 1:4].sum(axis=1)
    for work, (A, b) in {"a dependent column": (X, y), "wide": problem(100, 500)}.items():
        yield compare(
            f"shortest solution, {size(*A.shape)}, {work}",
            lambda A=A, b=b: project(b, A).solutions.particular,
            {"lstsq": lambda A=A, b=b: np.linalg.lstsq(A, b)[0]},
            aim=2,
        )

    X, y = problem(100, 3)
    yield compare(
        "coef, 100×3", lambda: project(y, X).coef, {"statsmodels": lambda: sm.OLS(y, X).fit().params}, 1, 2
    )
