"""Time one piece of work in each library, in turns, and compare."""

import gc
import time
from typing import NamedTuple

import numpy as np

SECONDS = 1.0  # spent on each contestant, if it takes less


class Row(NamedTuple):
    """`ratio` is how many times better we are than the peer."""

    work: str
    ours: str
    peer: str
    ratio: float
    must: float | None
    aim: float | None

    def __str__(self):
        must, aim = ("" if goal is None else f"{goal:.3g}×" for goal in (self.must, self.aim))
        verdict = "MISSED" if self.must and self.ratio < self.must else ""
        ratio = (
            f"{self.ratio:.0f}×" if self.ratio >= 100 else f"{self.ratio:.{1 if self.ratio >= 1 else 2}f}×"
        )
        return f"| {self.work} | {self.ours} | {self.peer} | {ratio} {verdict}| {must} | {aim} |"


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size or unit == "µs":
            return f"{seconds / size:.3g} {unit}"
    raise AssertionError


def best_times(contestants):
    """The least time of each, over three rounds in which they take turns; and what each returned."""
    times, results = dict.fromkeys(contestants, np.inf), {}
    for _ in range(3):
        for name, run in contestants.items():
            if times[name] < np.inf and times[name] > 10 * SECONDS:
                continue
            gc.collect()
            time.sleep(0.15)  # until the last contestant's BLAS threads stop spinning
            end = time.perf_counter() + SECONDS / 3
            while True:
                start = time.perf_counter()
                results[name] = run()
                times[name] = min(times[name], time.perf_counter() - start)
                if time.perf_counter() > end:
                    break
    return times, results


def compare(work, ours, peers, must=None, aim=None, agree=1e-6):
    """Against the fastest of the peers. All must return the same numbers, to the relative error `agree`."""
    times, results = best_times({"": ours, **peers})
    expected = np.asarray(results[""], dtype=float).ravel()
    for name in peers if agree else ():
        difference = np.abs(np.asarray(results[name], dtype=float).ravel() - expected).max()
        if not difference <= agree * np.abs(expected).max():
            raise AssertionError(f"{work}: {name} differs by {difference:.1e}")
    best = min(peers, key=times.get)
    return Row(
        work, duration(times[""]), f"{best}, {duration(times[best])}", times[best] / times[""], must, aim
    )
