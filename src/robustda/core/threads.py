"""Threads over row blocks, with one BLAS thread each.

BLAS splits a product differently for each thread count, which changes its rounding. We split
the work ourselves, the same way every time, and use as many threads as the caller allows BLAS.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

# BLAS runs smaller products on one thread anyway, and changing its setting costs microseconds.
SMALL_PRODUCT = 2**18


@cache
def _libraries() -> tuple[list[Any], list[Any]]:
    """The BLAS libraries with one limit for the whole process, and those with one per thread."""
    from threadpoolctl import ThreadpoolController

    shared: list[Any] = []
    private: list[Any] = []
    for library in ThreadpoolController().select(user_api="blas").lib_controllers:
        kind = library.internal_api, getattr(library, "threading_layer", None)
        (private if kind[0] == "mkl" or kind == ("openblas", "openmp") else shared).append(library)
    return shared, private


class _Hold:
    """Libraries held at one thread: the first in lowers their limits, the last out restores."""

    def __init__(self) -> None:
        self.depth = self.owner = 0
        self.before: dict[Any, int] = {}

    def take(self, libraries: list[Any]) -> None:
        if not self.depth:
            self.owner = threading.get_ident()
            self.before = {library: library.num_threads for library in libraries}
            _set_limits(dict.fromkeys(libraries, 1))
        self.depth += 1

    def release(self) -> None:
        self.depth -= 1
        if not self.depth:
            _set_limits(self.before)


class _ThreadsHold(_Hold, threading.local):
    """The same, for each thread apart."""


def _set_limits(limits: dict[Any, int]) -> None:
    from threadpoolctl import OpenBLASController

    for library, count in limits.items():
        library.set_num_threads(count)
    # Until this is called, threadpoolctl ignores all other threads, such as the last one out.
    OpenBLASController.clear_controlling_thread()


class _OneBlasThread:
    def __init__(self) -> None:
        self._lock, self._shared, self._private = threading.Lock(), _Hold(), _ThreadsHold()

    def __enter__(self) -> None:
        with self._lock:
            self._shared.take(_libraries()[0])
        self._private.take(_libraries()[1])

    def __exit__(self, *_: object) -> None:
        self._private.release()
        with self._lock:
            self._shared.release()

    def workers(self) -> int:
        """One for a job that runs beside another, else all that the caller allowed."""
        if threading.get_ident() != self._shared.owner:
            return 1
        if allowed := self._shared.before | self._private.before:
            return min(allowed.values())
        # threadpoolctl cannot see Apple's Accelerate, which joblib limits by this variable.
        return int(os.environ.get("VECLIB_MAXIMUM_THREADS") or os.cpu_count() or 1)


_ONE_BLAS_THREAD = _OneBlasThread()


def one_blas_thread(operations: float = float("inf")) -> AbstractContextManager[None]:
    """Keep BLAS to one thread, for work whose largest product takes that many operations."""
    return _ONE_BLAS_THREAD if operations > SMALL_PRODUCT else nullcontext()


def in_threads(job: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """`map`, in order, on every core that the caller allows."""
    with _ONE_BLAS_THREAD:
        workers = min(_ONE_BLAS_THREAD.workers(), len(items))
        if workers <= 1:
            yield from map(job, items)
            return
        context = copy_context()
        pool = ThreadPoolExecutor(
            workers, initializer=_set_limits, initargs=(dict.fromkeys(_libraries()[1], 1),)
        )
        try:
            yield from pool.map(lambda item: context.copy().run(job, item), items)
        finally:
            pool.shutdown(cancel_futures=True)
