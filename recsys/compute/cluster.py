"""The engine that works on a Dask cluster. The functions that it runs are the same as here."""

import pickle
import secrets
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.compute.blocks import Block, BlockedMatrix, partition
from recsys.compute.processes import python_process
from recsys.compute.threads import Collect, Mapper, one_blas_thread
from recsys.errors import RecsysError

try:
    import cloudpickle
    from distributed import Client, Future, KilledWorker, LocalCluster, as_completed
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
    """Its address."""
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
        _require_workers(client)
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
        return _SharedFunction(self, function).map

    def spill(self, matrix: csr_array) -> csr_array:
        """Move a matrix's cells from this process's memory to disk, where they stay readable."""
        for name in ("data", "indices"):
            path = self.folder / f"{secrets.token_hex(8)}.npy"
            np.save(path, getattr(matrix, name))
            setattr(matrix, name, np.asarray(np.load(path, mmap_mode="c")))
        return matrix

    def grid(self, matrix: csr_array) -> BlockedMatrix:
        return BlockedMatrix(ClusterRows(self, matrix), ClusterRows(self, matrix.T.tocsr()))


class _SharedFunction:
    """A function in the shared folder, with all that it refers to. A worker loads it once."""

    def __init__(self, engine: ClusterEngine, function: Callable[[Any], Any]) -> None:
        self._client, self._folder = engine.client, _folder_of(self, engine)
        large: list[pickle.PickleBuffer] = []

        def is_inline(buffer: pickle.PickleBuffer) -> bool:
            if not (small := buffer.raw().nbytes < _OWN_FILE):
                large.append(buffer)
            return small

        (self._folder / "function").write_bytes(cloudpickle.dumps(function, 5, is_inline))
        for index, buffer in enumerate(large):
            (self._folder / f"array-{index:06}").write_bytes(buffer.raw())

    def map(self, pieces: Sequence[Any], collect: Collect) -> list[Any]:
        def submit(wanted: list[int]) -> list[Future]:
            parcels = [_Parcel([self._folder, pieces[index]]) for index in wanted]
            return self._client.map(_call, parcels, pure=False)

        return _collected(self._client, submit, pieces, collect)


class ClusterRows:
    """A Parquet file for each block. A worker reads it once; if that worker dies, another does.

    The blocks are dealt out in turn. Dask would give most to whichever worker read its first soon,
    and that one would then do most of every sweep.
    """

    def __init__(self, engine: ClusterEngine, matrix: csr_array) -> None:
        self._client, self.counts = engine.client, np.diff(matrix.indptr)
        self._rows, self._blocks = partition(self.counts), []
        _require_workers(self._client)
        folder, workers = _folder_of(self, engine), cycle(self._client.nthreads())
        for index, rows in enumerate(self._rows):
            cells, path = matrix[rows].tocoo(), folder / f"part-{index}.parquet"
            pl.DataFrame(
                {"row": cells.row, "column": cells.col, "value": cells.data}
            ).write_parquet(path)
            home = _preferring([next(workers)])
            self._blocks.append(self._client.submit(_read_block, path, cells.shape, **home))

    def map(
        self,
        function: Callable[..., Any],
        shared: Sequence[Any],
        per_row: Sequence[np.ndarray],
        collect: Callable[[np.ndarray, Any], Any],
    ) -> list[Any]:
        client = self._client

        def submit(wanted: list[int]) -> list[Future]:
            # The workers fetch this from each other: a broadcast never ends if one of them dies.
            [sent] = client.scatter([_Parcel(shared)], hash=False, direct=True)
            homes, everyone, tasks = client.who_has(self._blocks), list(client.nthreads()), []
            for index in wanted:
                block, own = self._blocks[index], [array[self._rows[index]] for array in per_row]
                near = _preferring(homes[block.key] or everyone)
                tasks.append(client.submit(_work, function, block, sent, own, pure=False, **near))
            return tasks

        return _collected(client, submit, self._rows, collect)


class _Parcel(list):
    """Arguments that travel as one piece."""


def _preferring(workers: Sequence[str]) -> dict[str, Any]:
    return {"workers": workers, "allow_other_workers": True}


def _collected(
    client: Client,
    submit: Callable[[list[int]], list[Future]],
    pieces: Sequence[Any],
    collect: Collect,
) -> list[Any]:
    """`collect(piece, result)` for each piece. `submit` starts the tasks of some, by number."""
    results: dict[int, Any] = {}
    for _ in range(ATTEMPTS):  # a worker may die with the only copy of what was sent to it
        _require_workers(client)
        wanted = [index for index in range(len(pieces)) if index not in results]
        try:
            tasks = dict(zip(submit(wanted), wanted, strict=True))
            for task in as_completed(tasks, loop=client.loop):
                index = tasks.pop(task)
                results[index] = collect(pieces[index], task.result())
        except (CancelledError, KilledWorker, OSError) as error:
            failure = error
        else:
            return [results[index] for index in range(len(pieces))]
    raise RecsysError(
        f"The cluster failed {ATTEMPTS} times running ({failure!r}). See the workers' logs; "
        "they may need more memory."
    )


def _folder_of(owner: object, engine: ClusterEngine) -> Path:
    """A new one in the shared folder, which lasts as long as its owner."""
    folder = Path(tempfile.mkdtemp(dir=engine.folder))
    weakref.finalize(owner, shutil.rmtree, folder, ignore_errors=True)
    return folder


def _require_workers(client: Client) -> None:
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except (TimeoutError, OSError, RuntimeError) as error:
        raise RecsysError(
            "The cluster has no workers. Start some with `dask worker ADDRESS`."
        ) from error


def _can_read(folder: Path) -> bool:
    return folder.is_dir()


def _read_block(path: Path, shape: tuple[int, int]) -> Block:
    rows, columns, values = (cells.to_numpy() for cells in pl.read_parquet(path))
    return Block(
        rows.searchsorted(np.arange(shape[0] + 1)).astype(np.int32), columns, values, shape[1]
    )


@lru_cache(1)
def _loaded(folder: Path) -> Callable[[Any], Any]:
    arrays = [np.memmap(path, mode="c") for path in sorted(folder.glob("array-*"))]
    return pickle.loads((folder / "function").read_bytes(), buffers=arrays)


def _forget() -> None:
    _loaded.cache_clear()


def _call(parcel: list[Any]) -> Any:
    folder, piece = parcel
    with one_blas_thread():
        return _loaded(folder)(piece)


def _work(function: Callable[..., Any], block: Block, shared: list[Any], own: list[Any]) -> Any:
    with one_blas_thread():
        return function(block, *shared, *own)
