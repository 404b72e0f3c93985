"""Where heavy work is done: on this process's threads, or on a cluster while one is in use."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from recsys.compute.threads import Collect, Mapper, cores, parallel


class Engine(Protocol):
    """A function that it is given may run in another process, so it must change nothing."""

    address: str | None
    workers: int

    def mapper(self, function: Callable[[Any], Any]) -> Mapper:
        """What shares out many small pieces of work, each to whichever thread is free."""

    def each(self, function: Callable[[Any], Any], pieces: Sequence[Any]) -> Iterator[Any]:
        """The results in order. The n-th piece goes to the n-th worker, with all its threads."""

    def spill(self, array: np.ndarray) -> np.ndarray:
        """The same array, put where the workers can read their parts of it without a transfer."""


class LocalEngine:
    address: str | None = None
    workers = 1

    def mapper(self, function: Callable[[Any], Any]) -> Mapper:
        return lambda pieces, collect: parallel(lambda each: collect(each, function(each)), pieces)

    def each(self, function: Callable[[Any], Any], pieces: Sequence[Any]) -> Iterator[Any]:
        return map(function, pieces)

    def spill(self, array: np.ndarray) -> np.ndarray:
        return array


_engine: ContextVar[Engine] = ContextVar("engine")


def current_engine() -> Engine:
    return _engine.get(LocalEngine())


def distribute(
    function: Callable[[Any], Any], pieces: Sequence[Any], collect: Collect
) -> list[Any]:
    """Map once, on the engine in use."""
    return current_engine().mapper(function)(pieces, collect)


@contextmanager
def using_cluster(
    address: str | None, shared_folder: str | Path | None = None, workers: int | None = None
) -> Iterator[None]:
    """Within the block, reading, fitting and `recommend_all` share their work on a Dask cluster.

    Args:
        address: A scheduler's address, or "local" to start one. None changes nothing.
        shared_folder: One that every machine has at the same path. Left out, the temporary folder.
        workers: How many a local cluster has. Left out, one for each core.
    """
    if address is None or address == current_engine().address:
        yield
        return
    from recsys.compute.cluster import connect

    with connect(address, shared_folder, workers or cores()) as engine:
        token = _engine.set(engine)
        try:
            yield
        finally:
            _engine.reset(token)
