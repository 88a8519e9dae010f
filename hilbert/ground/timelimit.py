"""A limit on the time that pure Python code, such as sympy's, may take."""

import ctypes
import sys
import threading
import time
from collections.abc import Callable
from traceback import walk_stack
from typing import TypeVar

import mpmath

T = TypeVar("T")
Limits = list[tuple[float, type[BaseException]]]  # deadlines and what they raise, the outermost first
_local = threading.local()


class OutOfTime(Exception):
    """The work was stopped at its limit. Callers turn this into a refusal."""


def within(seconds: float, work: Callable[[], T]) -> T:
    """Return ``work()``, or raise `OutOfTime` after ``seconds``.

    The work runs in the calling thread and a watcher raises an exception in it. Unlike a signal, that
    works in any thread and on Windows; unlike a worker, it leaves nothing running. Limits may be nested.
    """
    if hasattr(_local, "limits"):
        return _limited(seconds, work, _local.limits)
    limits, done = Limits(), threading.Event()
    watcher = threading.Thread(target=_watch, args=(threading.get_ident(), limits, done), daemon=True)
    watcher.start()
    try:
        _local.limits = limits
        return _limited(seconds, work, limits)
    finally:
        del _local.limits
        done.set()
        watcher.join()


def _limited(seconds: float, work: Callable[[], T], limits: Limits) -> T:
    class Stop(BaseException):
        """Passes through ``except Exception``, and through the handlers of other limits."""

    depth, precision = len(limits), mpmath.mp.prec
    try:
        try:
            limits.append((time.monotonic() + seconds, Stop))
            return work()
        finally:
            del limits[depth:]
    except Stop:
        del limits[depth:]
        mpmath.mp.prec = precision
        raise OutOfTime from None


def _watch(caller: int, limits: Limits, done: threading.Event) -> None:
    interrupt, thread = ctypes.pythonapi.PyThreadState_SetAsyncExc, ctypes.c_ulong(caller)
    while not done.wait(0.02):  # and so again, should the exception be swallowed
        late = next((limit for limit in limits[:] if limit[0] < time.monotonic()), None)
        if late and not _is_fragile(caller):
            stop = ctypes.py_object(late[1])
            if late in limits:  # no other thread gets its turn between this test and the call
                interrupt(thread, stop)


def _is_fragile(thread: int) -> bool:
    """Whether it is importing a module or starting a thread, which must not be stopped half way."""
    frames = [frame for frame, _ in walk_stack(sys._current_frames()[thread])]
    inner = frames[: next((i for i, frame in enumerate(frames) if frame.f_code is _limited.__code__), 0)]
    return any(frame.f_globals.get("__name__") in ("importlib._bootstrap", "threading") for frame in inner)
