"""`python -m benchmarks.accuracy` prints correct digits, with NIST's sets if HILBERT_NIST is set."""

import os
import warnings

import numpy as np
import scipy.linalg
import statsmodels.api as sm

from hilbert import Empirical, infer, project
from tests.oracle import NIST, design, digits, least_squares, nist


def householder(X, y):
    Q, R = np.linalg.qr(X)
    return scipy.linalg.solve_triangular(R, Q.T @ y)


PEERS = {
    "numpy lstsq": lambda X, y: np.linalg.lstsq(X, y)[0],
    "scipy gelsy": lambda X, y: scipy.linalg.lstsq(X, y, lapack_driver="gelsy")[0],
    "statsmodels": lambda X, y: sm.OLS(y, X).fit().params,
    "Householder QR": householder,
}


def show(label, *figures):
    print(
        f"| {label} |", *(f"{x} |" if isinstance(x, str) else f"{np.clip(x, 0, 15):.1f} |" for x in figures)
    )


def certified_sets():
    show("set", "hilbert", "its standard errors", *PEERS)
    for name in NIST:
        certified, columns, terms = nist(name)
        H, (coef, se) = Empirical(columns), certified.T
        table = infer(project("y", H.span(terms)), cov="classical")
        peers = (digits(peer(H.values(terms), columns["y"]), coef) for peer in PEERS.values())
        show(name, digits(table.coef, coef), digits(table.se, se) if se.any() else "all zero", *peers)


def random_designs():
    """The worst of 20 designs for each condition number, relative to the largest coefficient."""
    show("condition", "hilbert", "error over its estimate", *PEERS)
    rng = np.random.default_rng(0)
    for power in range(0, 15, 2):
        errors, honesty = [], 0.0
        for n in [40, 1000] * 10:
            X = design(rng, n, 6, 10.0**power)
            y = X @ rng.normal(size=6) + rng.normal(size=n) * 10.0 ** rng.integers(-8, 0)
            exact, fit = least_squares(X, y), project(y, X)
            found = [fit.coef, *(peer(X, y) for peer in PEERS.values())]
            errors.append(np.abs(np.array(found) - exact).max(axis=1) / np.abs(exact).max())
            honesty = max(honesty, (np.abs(fit.coef - exact) / fit.error).max())
        ours, *peers = -np.log10(np.max(errors, axis=0) + 1e-17)
        show(f"1e{power}", ours, f"{honesty:.2f}", *peers)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers' complaints
    if "HILBERT_NIST" in os.environ:
        certified_sets()
    random_designs()
