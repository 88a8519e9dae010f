"""One regressor with fixed effects: the coefficient and its HC1 standard error."""

import numpy as np
import pandas as pd
import pyfixest

from benchmarks.harness import compare
from hilbert import Empirical, infer, project


def row(frame, factors, work):
    def ours():
        H = Empirical(frame)
        table = infer(project("y", sum(map(H.functions_of, factors), H.span("x"))), cov="HC1")
        return [table.coef, table.se]

    def peer():
        fit = pyfixest.feols(f"y ~ x | {' + '.join(factors)}", frame, vcov="HC1")
        return [fit.coef(), fit.se()]

    return compare(work, ours, {"pyfixest": peer}, must=2, aim=5)


def rows():
    rng, n = np.random.default_rng(0), 10**6
    a, b = rng.integers(10**4, size=n), rng.integers(100, size=n)
    x = rng.standard_normal(n) + np.sin(a) + np.cos(b)
    frame = pd.DataFrame(
        {"a": a, "b": b, "x": x, "y": 2 * x + np.cos(a) + np.sin(b) + rng.standard_normal(n)}
    )
    yield row(frame, ["a"], "10,000 fixed effects, 1,000,000 rows")
    yield row(frame, ["a", "b"], "10,000 and 100 crossed effects, 1,000,000 rows")
