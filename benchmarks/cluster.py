"""Parquet files several times the memory of a Dask cluster. Needs 20 GB of disk, so it runs only by name."""

import tempfile
import time

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

from benchmarks.data import size
from benchmarks.harness import Row, duration
from hilbert import Empirical, infer, project

FILES, ROWS, K = 160, 250_000, 20
WORKERS, LIMIT = 2, 750e6
NAMES = [f"x{j}" for j in range(K)]


def write(folder, number):
    rng = np.random.default_rng(number)
    frame = pd.DataFrame(rng.standard_normal((K, ROWS)).T, columns=NAMES)
    frame["y"] = frame @ np.arange(K) + rng.standard_normal(ROWS)
    frame.to_parquet(f"{folder}/{number:04}.parquet", compression=None, use_dictionary=False)


def rows():
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": "ERROR"}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=WORKERS, threads_per_worker=1, memory_limit=LIMIT, **local) as cluster,
        Client(cluster) as client,
    ):
        client.gather(client.map(write, [folder] * FILES, range(FILES)))
        frame = dd.read_parquet(folder)
        array = frame.to_dask_array(lengths=True)
        X, y = array[:, :K], array[:, K]
        contestants = {
            "coef from a Dask frame": lambda: project("y", Empirical(frame).span(NAMES)).coef,
            "coef from Dask arrays": lambda: project(y, X).coef,
            "fit and HC3 from a Dask frame": lambda: infer(project("y", Empirical(frame).span(NAMES))).coef,
            "lstsq": lambda: da.linalg.lstsq(X, y)[0].compute(),
        }
        times, results = {}, {}
        for name, run in contestants.items():
            start = time.perf_counter()
            results[name] = run()
            times[name] = time.perf_counter() - start
    peer = times.pop("lstsq")
    data = (
        f"{size(FILES * ROWS, K)}, {array.nbytes / 1e9:.1f} GB on {WORKERS} workers of {LIMIT / 1e6:.0f} MB"
    )
    for name, seconds in times.items():
        np.testing.assert_allclose(results[name], results["lstsq"], atol=1e-9)
        must = 2 if name.startswith("coef") else None
        yield Row(
            f"{name}, {data}", duration(seconds), f"dask lstsq, {duration(peer)}", peer / seconds, must, None
        )
