"""A limit on the time that pure Python code, such as sympy's, may take."""

import ctypes
import threading
from collections.abc import Callable
from typing import TypeVar

import mpmath

T = TypeVar("T")


class OutOfTime(Exception):
    """The work was stopped at its limit. Callers turn this into a refusal."""


def within(seconds: float, work: Callable[[], T]) -> T:
    """Return ``work()``, or raise `OutOfTime` after ``seconds``.

    The work runs in the calling thread and a watcher raises an exception in it. Unlike a signal, that
    works in any thread and on Windows; unlike a worker, it leaves nothing running. Limits may be nested.
    """

    class Stop(BaseException):
        """Passes through ``except Exception``, and through the handlers of other limits."""

    caller, interrupt = ctypes.c_ulong(threading.get_ident()), ctypes.pythonapi.PyThreadState_SetAsyncExc
    running, done = [True], threading.Event()

    def watch() -> None:
        wait = min(seconds, threading.TIMEOUT_MAX)
        while not done.wait(wait) and running[0]:
            interrupt(caller, ctypes.py_object(Stop))
            wait = 0.2  # again, should the first be swallowed

    watcher, precision = threading.Thread(target=watch, daemon=True), mpmath.mp.prec
    try:
        try:
            watcher.start()
            return work()
        finally:
            running[0] = False
            done.set()
            watcher.join()
    except Stop:
        done.set()
        watcher.join()
        mpmath.mp.prec = precision
        raise OutOfTime from None
