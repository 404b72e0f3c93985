"""Blocks that live on the workers of a Dask cluster. The functions run on them are the same."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.compute.blocks import Block, BlockedMatrix, partition
from recsys.compute.threads import one_blas_thread, thread_count
from recsys.errors import RecsysError

try:
    from distributed import Client, KilledWorker, LocalCluster, as_completed
except ImportError as error:
    raise RecsysError(
        'Training on a cluster needs Dask. In the checkout, run: pip install ".[cluster]"'
    ) from error

CONNECT_SECONDS = 5
WORKER_SECONDS = 20
ATTEMPTS = 4


@contextmanager
def connect(address: str, shared_folder: str | Path | None) -> Iterator["ClusterEngine"]:
    """Join a scheduler, or start one on loopback for the address "local"."""
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(
                tempfile.TemporaryDirectory("", "recsys-", shared_folder, True)
            )
        except OSError as error:
            raise RecsysError(
                f"Cannot write in {shared_folder}: {error.strerror}.", shared_folder="Name another"
            ) from error
        if address == "local":
            address = stack.enter_context(_local_cluster())
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise RecsysError(
                f"No Dask scheduler answers at {address}. Start one with `dask scheduler` and give "
                "the address that it prints, or give 'local'."
            ) from error
        yield ClusterEngine(stack.enter_context(client), Path(folder).resolve())


@contextmanager
def _local_cluster() -> Iterator[str]:
    """Its address. Workers that multiprocessing started would run the caller's script again."""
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
            *(sys.executable, "-P", "-m", "dask", "worker", cluster.scheduler_address),
            *("--no-nanny", "--nthreads=1", "--memory-limit=0", f"--local-directory={scratch}"),
            *("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"),
        ]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        for _ in range(thread_count()):
            worker = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)
            stack.enter_context(worker)
            stack.callback(worker.kill)
        with suppress(TimeoutError):  # those that have come will do
            cluster.wait_for_workers(thread_count(), timeout=WORKER_SECONDS)
        yield cluster.scheduler_address


class ClusterEngine:
    def __init__(self, client: Client, folder: Path) -> None:
        self.client, self.folder = client, folder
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

    def spill(self, matrix: csr_array) -> csr_array:
        """Move a matrix's cells from this process's memory to disk, where they stay readable."""
        for name in ("data", "indices"):
            path = self.folder / f"{secrets.token_hex(8)}.npy"
            np.save(path, getattr(matrix, name))
            setattr(matrix, name, np.asarray(np.load(path, mmap_mode="c")))
        return matrix

    def grid(self, matrix: csr_array) -> BlockedMatrix:
        return BlockedMatrix(ClusterRows(self, matrix), ClusterRows(self, matrix.T.tocsr()))


class ClusterRows:
    """A Parquet file for each block. A worker reads it once; if that worker dies, another does."""

    def __init__(self, engine: ClusterEngine, matrix: csr_array) -> None:
        self._client, self.counts = engine.client, np.diff(matrix.indptr)
        self._rows, self._blocks = partition(self.counts), []
        folder = Path(tempfile.mkdtemp(dir=engine.folder))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        for index, rows in enumerate(self._rows):
            cells, path = matrix[rows].tocoo(), folder / f"part-{index}.parquet"
            pl.DataFrame(
                {"row": cells.row, "column": cells.col, "value": cells.data}
            ).write_parquet(path)
            self._blocks.append(self._client.submit(_read_block, path, cells.shape))

    def map(
        self,
        function: Callable[..., Any],
        shared: Sequence[Any],
        per_row: Sequence[np.ndarray],
        collect: Callable[[np.ndarray, Any], Any],
    ) -> list[Any]:
        results: dict[int, Any] = {}
        for _ in range(ATTEMPTS):  # a worker may die with the only copy of what was sent to it
            _require_workers(self._client)
            try:
                for index, result in self._attempt(function, shared, per_row, set(results)):
                    results[index] = collect(self._rows[index], result)
            except (CancelledError, KilledWorker, OSError) as error:
                failure = error
            else:
                return [results[index] for index in range(len(self._rows))]
        raise RecsysError(
            f"The cluster failed {ATTEMPTS} times running ({failure!r}). See the workers' logs; "
            "they may need more memory."
        )

    def _attempt(
        self,
        function: Callable[..., Any],
        shared: Sequence[Any],
        per_row: Sequence[np.ndarray],
        done: set[int],
    ) -> Iterator[tuple[int, Any]]:
        client, tasks = self._client, {}
        # The workers fetch this from each other: a broadcast never ends if one of them dies.
        [sent] = client.scatter([_Parcel(shared)], hash=False, direct=True)
        homes, everyone = client.who_has(self._blocks), list(client.nthreads())
        for index, (rows, block) in enumerate(zip(self._rows, self._blocks, strict=True)):
            if index not in done:
                own = [array[rows] for array in per_row]
                near = {"workers": homes[block.key] or everyone, "allow_other_workers": True}
                tasks[client.submit(_work, function, block, sent, own, pure=False, **near)] = index
        for task in as_completed(tasks, loop=client.loop):
            yield tasks.pop(task), task.result()


class _Parcel(list):
    """Arguments that travel as one piece."""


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


def _work(function: Callable[..., Any], block: Block, shared: list[Any], own: list[Any]) -> Any:
    with one_blas_thread():
        return function(block, *shared, *own)
