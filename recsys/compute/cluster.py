"""The engine that works on a Dask cluster. The functions that it runs are the same as here."""

import io
import pickle
import shutil
import tempfile
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from recsys.compute.processes import python_process
from recsys.compute.threads import Mapper, using_threads
from recsys.errors import RecsysError

try:
    import cloudpickle
    from distributed import Client, Future, KilledWorker, LocalCluster, get_worker
except ImportError as error:
    raise RecsysError(
        'A cluster needs Dask. In the checkout, run: pip install ".[cluster]"'
    ) from error

CONNECT_SECONDS = 5
WORKER_SECONDS = 20
ATTEMPTS = 4
_OWN_FILE = 1 << 20
"""A function's arrays of this many bytes are mapped from files, and read only where used."""


@contextmanager
def connect(
    address: str, shared_folder: str | Path | None, workers: int
) -> Iterator["ClusterEngine"]:
    """Join a scheduler, or start one with so many workers on loopback for the address "local"."""
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(
                tempfile.TemporaryDirectory("", "recsys-", shared_folder, True)
            )
        except OSError as error:
            raise RecsysError(
                f"Cannot write in {shared_folder}: {error.strerror}.", shared_folder="Name another"
            ) from error
        scheduler = stack.enter_context(_local_cluster(workers)) if address == "local" else address
        try:
            client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise RecsysError(
                f"No Dask scheduler answers at {address}. Start one with `dask scheduler` and give "
                "the address that it prints, or give 'local'."
            ) from error
        engine = ClusterEngine(address, stack.enter_context(client), Path(folder).resolve())
        try:
            yield engine
        finally:
            with suppress(OSError, RuntimeError):  # the cluster may be gone
                client.run(_forget, on_error="ignore")


@contextmanager
def _local_cluster(workers: int) -> Iterator[str]:
    """Start a cluster on loopback, and yield its address."""
    with ExitStack() as stack:
        cluster = stack.enter_context(
            LocalCluster(
                n_workers=0,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # it serves some regardless
                silence_logs=50,
            )
        )
        scratch = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        command = [
            *("-m", "dask", "worker", cluster.scheduler_address),
            *("--no-nanny", "--nthreads=1", "--memory-limit=0", f"--local-directory={scratch}"),
            *("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"),
        ]
        for _ in range(workers):
            stack.enter_context(python_process(*command))
        with suppress(TimeoutError):  # those that have come will do
            cluster.wait_for_workers(workers, timeout=WORKER_SECONDS)
        yield cluster.scheduler_address


class ClusterEngine:
    def __init__(self, address: str | None, client: Client, folder: Path) -> None:
        self.address, self.client, self.folder = address, client, folder
        self.workers = len(_workers_of(client))
        self.spilled: dict[int, Path] = {}
        """The file of each spilled array, by the array's `id`."""
        try:
            blind = [name for name, sees in client.run(_can_read, folder).items() if not sees]
        except ImportError as error:
            raise RecsysError(f"Install recsys on every worker: {error}.") from error
        if blind:
            raise RecsysError(
                f"The worker {blind[0]} cannot read {folder}. Run the workers as the same user.",
                shared_folder="Name a folder that every machine has at the same path",
            )

    def mapper(self, function: Callable[[Any], Any]) -> Mapper:
        shared = _SharedFunction(self, function)
        return lambda pieces, collect: [*map(collect, pieces, shared.results(pieces, False))]

    def each(self, function: Callable[[Any], Any], pieces: Sequence[Any]) -> Iterator[Any]:
        return _SharedFunction(self, function).results(pieces, True)

    def spill(self, array: np.ndarray) -> np.ndarray:
        if array.strides == (0,):  # one value, seen many times over
            return array
        np.save(path := Path(tempfile.mkdtemp(dir=self.folder), "array.npy"), array)
        mapped = _mapped(path)
        self.spilled[id(mapped)] = path
        weakref.finalize(mapped, self.spilled.pop, id(mapped))
        weakref.finalize(mapped, shutil.rmtree, path.parent, ignore_errors=True)
        return mapped


class _SharedFunction:
    """A function in the shared folder, with all that it refers to. A worker loads it once.

    Workers keep nothing that is not in that folder, so if one dies, another can do its work.
    """

    def __init__(self, engine: ClusterEngine, function: Callable[[Any], Any]) -> None:
        self._client, self._folder = engine.client, Path(tempfile.mkdtemp(dir=engine.folder))
        self._function = function  # which keeps the files of its spilled arrays
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        large: list[pickle.PickleBuffer] = []

        def is_inline(buffer: pickle.PickleBuffer) -> bool:
            if not (small := buffer.raw().nbytes < _OWN_FILE):
                large.append(buffer)
            return small

        _Pickler(text := io.BytesIO(), is_inline, engine.spilled).dump(function)
        (self._folder / "function").write_bytes(text.getbuffer())
        for index, buffer in enumerate(large):
            (self._folder / f"array-{index:06}").write_bytes(buffer.raw())
        large.clear()

    def results(self, pieces: Sequence[Any], pinned: bool) -> Iterator[Any]:
        """In order. Pieces that are `pinned` are dealt to the workers in turn."""
        done = 0
        for _ in range(ATTEMPTS):
            workers = _workers_of(self._client)
            try:
                tasks = deque(
                    self._submit(pieces[at], workers[at % len(workers)] if pinned else None)
                    for at in range(done, len(pieces))
                )
                while tasks:
                    yield self._client.gather(tasks.popleft(), direct=True)
                    done += 1
            except (CancelledError, KilledWorker, OSError) as error:
                failure = error
            else:
                return
        raise RecsysError(
            f"The cluster failed {ATTEMPTS} times running ({failure!r}). See the workers' logs; "
            "they may need more memory."
        )

    def _submit(self, piece: Any, worker: str | None) -> Future:
        home = {"workers": [worker], "allow_other_workers": True} if worker else {}
        parcel = _Parcel([self._folder, piece, worker is not None])
        return self._client.submit(_call, parcel, pure=False, **home)


class _Pickler(cloudpickle.Pickler):
    """It writes a spilled array as the name of its file, and a broadcast one as its one value."""

    def __init__(self, file: io.BytesIO, is_inline: Callable, spilled: dict[int, Path]) -> None:
        super().__init__(file, 5, is_inline)
        self._spilled = spilled

    def reducer_override(self, value: Any) -> Any:
        if id(value) in self._spilled:
            return _mapped, (self._spilled[id(value)],)
        if isinstance(value, np.ndarray) and value.strides == (0,) and len(value):
            return np.broadcast_to, (value[0], value.shape)
        return super().reducer_override(value)


class _Parcel(list):
    """Arguments that travel as one piece."""


def _workers_of(client: Client) -> list[str]:
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except (TimeoutError, OSError, RuntimeError) as error:
        raise RecsysError(
            "The cluster has no workers. Start some with `dask worker ADDRESS`."
        ) from error
    return sorted(client.nthreads())


def _can_read(folder: Path) -> bool:
    return folder.is_dir()


def _mapped(path: Path) -> np.ndarray:
    return np.asarray(np.load(path, mmap_mode="r"))


@lru_cache(1)
def _loaded(folder: Path) -> Callable[[Any], Any]:
    arrays = [np.memmap(path, mode="c") for path in sorted(folder.glob("array-*"))]
    return pickle.loads((folder / "function").read_bytes(), buffers=arrays)


def _forget() -> None:
    _loaded.cache_clear()


def _call(parcel: list[Any]) -> Any:
    folder, piece, alone = parcel
    with using_threads(get_worker().state.nthreads if alone else 1):
        return _loaded(folder)(piece)
