"""The time limit stops work in any thread and leaves nothing behind."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from hilbert.ground.timelimit import OutOfTime, within


def stubborn():
    while True:
        with suppress(Exception):
            sum(range(100))


def test_results_and_errors_pass_through():
    assert within(60, lambda: 3) == 3
    with pytest.raises(ZeroDivisionError):
        within(60, lambda: 1 / 0)


def test_endless_work_is_stopped_and_no_thread_is_left():
    before = set(threading.enumerate())
    with pytest.raises(OutOfTime):
        within(0.02, stubborn)
    assert set(threading.enumerate()) <= before


def test_it_works_outside_the_main_thread():
    with ThreadPoolExecutor(1) as pool, pytest.raises(OutOfTime):
        pool.submit(within, 0.02, stubborn).result(timeout=30)


def test_an_inner_limit_does_not_catch_the_outer_one():
    def inner():
        with suppress(OutOfTime):
            within(60, stubborn)

    with pytest.raises(OutOfTime):
        within(0.02, inner)
