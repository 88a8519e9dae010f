"""`python -m benchmarks.breadth` times each public call through each way in, cold, in milliseconds.

A cell has the time at lecture size (200 rows, 2 regressors, 1,000 replications), then at ten times each.
"""

import time

import numpy as np
import pandas as pd
import polars as pl
import sympy as sp
from sympy.core.cache import clear_cache

import hilbert as hb
from hilbert.distributions import Normal, Uniform

Y = sp.Symbol("Y")


class Trace:
    def inner(self, A, B):
        return np.vdot(A, B)


def ways_in(n, k):
    """For each way, a function that builds the target, the whole span and a smaller one."""
    xs, rng = sp.symbols(f"X:{k}"), np.random.default_rng(0)
    X = np.c_[np.ones(n), rng.integers(100, size=(n, k))]
    y = X[:, 1] ** 2 + rng.integers(100, size=n)
    columns = dict(zip(map(str, [*xs, Y]), [*X.T[1:], y], strict=True))
    frames = pd.DataFrame(columns), pl.DataFrame(columns)

    def law():
        return hb.Law({**{x: Uniform(0, 1 + j) for j, x in enumerate(xs)}, Y: Normal(xs[0] ** 2, xs[-1])})

    def spans(H, terms):
        return Y, H.span(1, *terms), H.span(1, terms[0])

    return {
        "arrays": lambda: (y, hb.column_space(X), hb.column_space(X[:, :2])),
        "pandas, names": lambda: spans(hb.Empirical(frames[0]), [x.name for x in xs]),
        "polars, expressions": lambda: spans(hb.Empirical(frames[1]), [sp.log(1 + x) * x for x in xs]),
        "dict, apply": lambda: spans(hb.Empirical(columns), [hb.apply(np.sqrt, x) for x in xs]),
        "own space": lambda: (y[:, None], *(hb.Span(Trace(), X.T[:j, :, None]) for j in (k + 1, 2))),
        "Exact": lambda: spans(hb.Exact(law()), xs),
        "Quadrature": lambda: spans(hb.Quadrature(law()), [sp.log(1 + x) for x in xs]),
        "MonteCarlo": lambda: spans(hb.MonteCarlo(law()), xs),
    }


def calls(n, reps):
    return {
        "coef": lambda v, U, V: hb.project(v, U).coef,
        "residual": lambda v, U, V: hb.project(v, U).residual,
        "display": lambda v, U, V: hb.project(v, U)._repr_html_(),
        "instruments": lambda v, U, V: hb.project(v, V, instruments=U).coef,
        "<=": lambda v, U, V: V <= U,
        "&": lambda v, U, V: (U & V.perp).dim,
        "angles": lambda v, U, V: U.angles(V),
        "basis": lambda v, U, V: U.basis(),
        "given": lambda v, U, V: U.space.expect(v, given="X0") if hasattr(U.space, "expect") else None,
        "verify": lambda v, U, V: hb.verify(hb.project(v, U)),
        "sandwich": lambda v, U, V: hb.sandwich(hb.project(v, U)).V,
        "infer": lambda v, U, V: repr(hb.infer(hb.project(v, U))),
        "anova": lambda v, U, V: hb.anova(v, V, U),
        "simulate": lambda v, U, V: hb.simulate(hb.project(v, V), n, reps),
    }


def milliseconds(build, call):
    """Blank where the call does not apply. The first round loads what is imported on first use."""
    best = np.inf
    for _ in range(2):
        clear_cache()
        start = time.perf_counter()
        try:
            if call(*build()) is None:
                return ""
        except hb.BadInput:
            return ""
        best = min(best, 1e3 * (time.perf_counter() - start))
    return f"{best:.1f}" if best < 10 else f"{best:.0f}"


if __name__ == "__main__":
    sizes = [(ways_in(200, 2), calls(200, 1000)), (ways_in(2000, 20), calls(200, 10_000))]
    ways, names = sizes[0]
    print("| call |", *(f"{way} |" for way in ways), "\n" + "|---" * (len(ways) + 1) + "|")
    for name in names:
        cells = ([milliseconds(build[way], call[name]) for build, call in sizes] for way in ways)
        print(f"| `{name}` |", *(f"{' / '.join(filter(None, cell))} |" for cell in cells), flush=True)
