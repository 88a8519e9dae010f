"""A fit with HC3 standard errors: time, and memory."""

import tracemalloc

import statsmodels.api as sm

from benchmarks.data import SIZES, problem, size
from benchmarks.harness import Row, compare
from hilbert import infer, project


def timed(n, k, must, aim):
    X, y = problem(n, k)
    peers = {"statsmodels": lambda: sm.OLS(y, X).fit(cov_type="HC3").bse}
    return compare(f"fit and HC3, {size(n, k)}", lambda: infer(project(y, X)).se, peers, must, aim)


def memory(n, k):
    X, y = problem(n, k)
    tracemalloc.start()
    infer(project(y, X))
    extra = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    work = f"extra memory for fit and HC3, {size(n, k)}"
    return Row(
        work, f"{extra / 1e6:.1f} MB", f"the design, {X.nbytes / 1e6:.0f} MB", X.nbytes / extra, 1 / 0.15, 20
    )


def rows():
    for (n, k), must, aim in zip(SIZES, (6, 12, 12), (10, 25, 25), strict=True):
        yield timed(n, k, must, aim)
    yield timed(100, 3, None, 2)
    yield memory(10**7, 20)
