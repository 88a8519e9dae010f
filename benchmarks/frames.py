"""The same fits from a frame, through `Empirical`, against our own time on arrays."""

import pandas as pd
import polars as pl

from benchmarks.data import SIZES, problem, size
from benchmarks.harness import compare
from hilbert import Empirical, project


def row(n, k, make):
    X, y = problem(n, k)
    names = [f"x{j}" for j in range(1, k)]
    frame = make(dict(zip(names, X.T[1:].copy(), strict=True)) | {"y": y})
    return compare(
        f"coef from {make.__module__.partition('.')[0]}, {size(n, k)}",
        lambda: project("y", Empirical(frame).span(1, *names)).coef,
        {"hilbert on arrays": lambda: project(y, X).coef},
        must=1 / 1.5,
        aim=1,
    )


def rows():
    for n, k in SIZES:
        for make in (pd.DataFrame, pl.DataFrame):
            yield row(n, k, make)
