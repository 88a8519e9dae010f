"""Project one misspecified model in all four L2 spaces, and watch β(Pₙ) close in on β(P)."""

import argparse
import io
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sympy as sp

from hilbert import Empirical, Exact, HilbertError, Law, MonteCarlo, Quadrature, project, sandwich
from hilbert.distributions import Normal, Uniform
from hilbert.ground.table import Table

X, Y = sp.symbols("X Y")


def report(n: int, seed: int) -> Iterator[object]:
    P = Law({X: Uniform(0, 1), Y: Normal(X**2, X)})
    sample = P.sample(n, seed=seed)
    spaces = [Exact(P), Quadrature(P), MonteCarlo(P, seed=seed), Empirical(sample)]
    fits = [project(Y, H.span(1, X)) for H in spaces]
    columns = [_column(fit) for fit in fits]
    names = ["intercept", "slope", "V[0, 0]", "V[0, 1]", "V[1, 1]", "error of intercept", "error of slope"]
    yield P
    yield Table(
        "The projection of Y on span(1, X), though E[Y | X] is no line",
        ["", *(type(H).__name__ for H in spaces)],
        list(zip(names, *columns, strict=True)),
        [f"V is the sandwich variance. The errors are those of computing; Empirical has {n} rows."],
    )

    beta, V = np.array(fits[0].coef, dtype=float).ravel(), sandwich(fits[0]).V
    rows = []
    for size in sorted({max(n // 10**power, min(n, 10)) for power in range(5)}):
        coef = project(Y, Empirical({name: values[:size] for name, values in sample.items()}).span(1, X)).coef
        rows.append([size, *coef, np.linalg.norm(coef - beta), float(V.trace() / size) ** 0.5])
    yield Table("β(Pₙ) closes in on β(P)", ["n", "intercept", "slope", "distance", "√(tr V/n)"], rows)


def _column(fit: Any) -> list[Any]:
    V = sandwich(fit).V
    values = [*fit.coef, V[0, 0], V[0, 1], V[1, 1]]
    if fit.space.is_exact:
        return [*values, *fit.error]
    return [*(f"{value:.12f}" for value in values), *(f"{error:.0e}" for error in fit.error)]


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for a console that has no Greek
    parser = argparse.ArgumentParser(prog="python -m hilbert", description=__doc__)
    parser.add_argument("--n", type=int, default=100_000, help="rows in the sample (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="of all random draws (default: %(default)s)")
    options = parser.parse_args(arguments)
    if not 3 <= options.n <= 10**8:
        parser.error("--n must be from 3 to 100000000")
    try:
        print(*report(options.n, options.seed), sep="\n\n")
    except HilbertError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
