"""Sums over blocks of rows, on all cores, with the same bits on every run."""

from __future__ import annotations

import contextvars
import functools
import operator
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
from threadpoolctl import ThreadpoolController

from hilbert.ground.arrays import Array
from hilbert.ground.lazy import cached_property
from hilbert.ground.wide import Wide, cross

Sums = tuple[Any, ...]
_RUN = 256
_PARTS = 16  # fixed, so that the order of additions does not depend on the number of cores


class Block:
    """The values of m vectors at some rows: a list of `pieces`, each with one line for each vector."""

    at: slice
    weights: Array | None = None

    def pieces(self) -> list[Array]:
        raise NotImplementedError

    def wide(self) -> Wide:
        """All the values as one array, beyond float64 where they are known so well."""
        return Wide(np.concatenate(self.pieces(), axis=-2))

    def explain(self) -> None:
        """Raise the error that names the first value that is not finite, if there is one."""

    @cached_property
    def values(self) -> list[Array]:
        return self.pieces()

    def gram(self) -> Array:
        """Σ w·vᵢ·vⱼ."""
        pieces = self.values
        if self.weights is not None:
            pieces = [piece * np.sqrt(self.weights)[..., None, :] for piece in pieces]
        if len(pieces) == 1:
            return (cross if len(pieces[0]) > 1 else dots)(pieces[0], pieces[0])
        X, Y = pieces
        k = len(X)
        G = np.empty((k + len(Y),) * 2)
        G[:k, :k], G[:k, k:], G[k:, k:] = cross(X, X), dots(X, Y), dots(Y, Y)
        G[k:, :k] = G[:k, k:].T
        return G

    def combine(self, C: Array | Wide) -> Array:
        """The values of the vectors Σᵢ C[i, j]·vᵢ. Missing rows of C are zero."""
        if isinstance(C, Wide):
            values = self.wide()[..., : C.shape[-2], :]
            top = np.abs(values.rounded).max(axis=-1, keepdims=True, initial=0.0)
            scale = np.ldexp(1.0, np.frexp(top)[1])
            return (C.map(lambda c: c * scale * (top > 0)).mT @ values.map(lambda v: v / scale)).rounded
        first, *others = self.values
        k = min(first.shape[-2], C.shape[-2])
        total = cross(C[..., :k, :].mT, first[..., :k, :].mT)
        if C.shape[-2] > k:
            total += cross(C[k:].T, others[0].T)
        return total

    def against(self, U: Array) -> Array:
        """Σ w·vᵢ·uⱼ, for the values U of other vectors."""
        U = self.weighted(U)
        return np.concatenate([dots(piece, U) for piece in self.values], axis=-2)

    def weighted(self, U: Array) -> Array:
        return U if self.weights is None else U * self.weights[..., None, :]


def dots(a: Array, b: Array) -> Array:
    """a·bᵀ, summed in short runs.

    BLAS adds up a thin product in one run, and the roundings of repeated values then pile up to 1000·eps.
    """
    whole = a.shape[-1] // _RUN * _RUN
    if a.ndim > 2 or b.ndim > 2 or whole <= _RUN or min(len(a), len(b)) not in range(1, 17):
        return cross(a, b)
    A, B = (x[:, :whole].reshape(len(x), -1, _RUN).swapaxes(0, 1) for x in (a, b))
    sums: Array = (B @ A.mT).sum(axis=0).T
    return sums if whole == a.shape[-1] else sums + cross(a[:, whole:], b[:, whole:])


class Rows(Protocol):
    """Rows in independent parts. Threads and Dask are two ways to run through them."""

    def sums(self, f: Callable[[Block], Sums]) -> list[Sums]:
        """For each part, the sum of f over its blocks."""
        ...


class Threaded:
    """Parts that are in this process, each a function that yields its blocks."""

    def __init__(self, parts: Sequence[Callable[[], Iterable[Block]]]) -> None:
        self.parts = parts

    def sums(self, f: Callable[[Block], Sums]) -> list[Sums]:
        return in_parallel(functools.partial(_sum, f), self.parts)


@np.errstate(all="ignore")  # what is not finite is found in the sums, and explained
def _sum(f: Callable[[Block], Sums], part: Callable[[], Iterable[Block]]) -> Sums:
    return total(map(f, part()))


def in_parallel(f: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    if len(items) == 1:
        return [f(items[0])]
    with one_blas_thread() as cores:
        if cores == 1 or _is_worker.get():
            return list(map(f, items))
        with ThreadPoolExecutor(cores) as pool:
            return list(pool.map(functools.partial(as_worker, f), items))


_is_worker = contextvars.ContextVar("is_worker", default=False)


def as_worker(f: Callable[..., Any], *arguments: Any) -> Any:
    """Call f as one of several tasks that already share out the cores."""
    token = _is_worker.set(True)
    try:
        return f(*arguments)
    finally:
        _is_worker.reset(token)


def sliced(n: int, m: int, block: Callable[[slice], Block]) -> Threaded:
    """n rows of m vectors, in blocks that fit in the cache."""
    size = block_size(m)
    if n <= size:
        return Threaded([functools.partial(map, block, [slice(0, n)])])
    slices = [slice(start, min(start + size, n)) for start in range(0, n, size)]
    parts = min(_PARTS, len(slices))
    ends = [len(slices) * i // parts for i in range(parts + 1)]
    return Threaded([functools.partial(map, block, slices[ends[i] : ends[i + 1]]) for i in range(parts)])


def single(block: Block) -> Threaded:
    return Threaded([functools.partial(list, [block])])


class Values(Block):
    """A block whose values are at hand."""

    def __init__(self, values: Array, weights: Array | None) -> None:
        self._lines, self.weights, self.at = values, weights, slice(None)

    def pieces(self) -> list[Array]:
        return [self._lines]


def block_size(m: int) -> int:
    return 32768 if m <= 4 else 16384 if m <= 12 else 8192 if m <= 32 else 4096 if m <= 128 else 2048


def total(sums: Iterable[Sums]) -> Sums:
    return functools.reduce(lambda a, b: tuple(map(operator.add, a, b)), sums)


_lock = threading.Lock()
_users: list[list[int]] = []  # for each pass under way, the threads that each BLAS had before the first


@functools.cache
def _blas() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_threads(counts: Iterable[int]) -> None:
    for library, count in zip(_blas(), counts, strict=True):
        # threadpoolctl ties OpenBLAS to the first thread that sets it, and another may have to restore it.
        release = getattr(library, "clear_controlling_thread", lambda force: None)
        release(force=True)
        library.set_num_threads(count)
        release(force=True)


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """Keep BLAS to one thread, and yield how many it had: the cores that the caller lets us use.

    The setting is global, so the first to enter saves it and the last to leave restores it.
    """
    with _lock:
        before = _users[0] if _users else [library.num_threads for library in _blas()]
        if not _users:
            _set_threads(1 for _ in before)
        _users.append(before)
    try:
        yield min(before, default=_PARTS)
    finally:
        with _lock:
            _users.pop()
            if not _users:
                _set_threads(before)
