"""Running pieces of work side by side, with results that do not depend on the thread count."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

import polars as pl

from recsys.progress import Progress

Piece = TypeVar("Piece")
Result = TypeVar("Result")
Collect = Callable[[Any, Any], Any]
"""Takes a piece of work and its result, in this process, as soon as that is ready."""
Mapper = Callable[[Sequence[Any], Collect], list[Any]]
"""Gives `collect(piece, function(piece))` for each piece, in order."""

_threads: ContextVar[int] = ContextVar("threads", default=1)
_blas_lock = threading.Lock()
_blas_holds: list[Any] = []


def cores() -> int:
    """How many this process may use. Polars heeds the affinity mask and a container's quota."""
    return pl.thread_pool_size()


def thread_count() -> int:
    return _threads.get()


@contextmanager
def using_threads(count: int | None = None) -> Iterator[None]:
    """Give `parallel` this many threads, or all cores, and hold BLAS to one inside each."""
    token = _threads.set(count or cores())
    try:
        with one_blas_thread():
            yield
    finally:
        _threads.reset(token)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so the first to come sets it and the last lifts it."""
    with _blas_lock:
        _blas_holds.append(
            _blas_holds[0] if _blas_holds else _libraries().limit(limits=1, user_api="blas")
        )
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_holds.pop()
            if not _blas_holds:
                limit.restore_original_limits()


def parallel(function: Callable[[Piece], Result], pieces: Sequence[Piece]) -> list[Result]:
    """`map`, in order. Outside `using_threads`, and inside another `parallel`, it is serial."""
    if thread_count() == 1 or len(pieces) == 1:
        return [function(piece) for piece in pieces]
    return list(_pool(thread_count(), os.getpid()).map(function, pieces))


def side_by_side(
    first: Callable[[Progress], Piece], second: Callable[[Progress], Result], progress: Progress
) -> tuple[Piece, Result]:
    """Two jobs at once. Progress comes from the calling thread: the first's, then the second's.

    If the first fails or is interrupted, the second stops at its next report.
    """
    if thread_count() == 1:
        return first(progress), second(progress)
    reports: list[tuple[str, float]] = []
    stopped = threading.Event()

    def note(stage: str, done: float) -> None:
        if stopped.is_set():
            raise CancelledError
        reports.append((stage, done))

    with ThreadPoolExecutor(1, "recsys-second") as runner:
        later = runner.submit(copy_context().run, second, note)
        try:
            found = first(progress)
            while wait([later], timeout=0.1).not_done:
                if reports:
                    progress(*reports[-1])
            return found, later.result()
        finally:
            stopped.set()


def spans(length: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


@cache
def _pool(count: int, process: int) -> ThreadPoolExecutor:
    """One for each process, since a fork copies a pool without its threads."""
    return ThreadPoolExecutor(count, thread_name_prefix="recsys")


@cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401 - it brings a BLAS of its own, which must be loaded to be found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
