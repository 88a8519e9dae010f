"""The time limit stops work in any thread and leaves nothing behind."""

import importlib
import sys
import threading
import time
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


def test_limits_that_end_with_their_work_leave_no_stray_exception():
    def wait(seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            within(0, lambda: None)

    before = set(threading.enumerate())
    for i in range(20):
        with suppress(OutOfTime):
            within(0, lambda i=i: wait(0.018 + i / 2000))
    assert set(threading.enumerate()) <= before


def test_an_import_is_not_stopped_half_way(tmp_path, monkeypatch):
    (tmp_path / "slow_module.py").write_text("import time\ntime.sleep(0.1)\nfinished = True\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(OutOfTime):
        within(0.05, lambda: (importlib.import_module("slow_module"), stubborn()))
    assert sys.modules.pop("slow_module").finished
