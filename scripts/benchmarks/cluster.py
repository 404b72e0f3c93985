"""What a sweep moves and what a worker holds, beside the formulas in docs/cluster.md."""

import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from distributed import Client, LocalCluster

from benchmarks.measure import alone, print_markdown
from benchmarks.scale import SHAPES, generate
from recsys import Recommender, load_ratings
from recsys.compute import slabs

WORKERS, RANK, SWEEPS, FEATURES = 2, 32, 10, 112


def run(shape: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        alone(generate, SHAPES[shape], Path(folder) / "ratings.csv")
        ratings = load_ratings(Path(folder) / "ratings.csv")
    marks: list[tuple[float, int, float]] = []
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=WORKERS, **options) as cluster, Client(cluster) as client:
        idle = np.mean(list(client.run(_warm).values()))

        def mark(stage: str, done: float) -> None:
            loopback = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
            marks.append((time.perf_counter(), loopback, np.mean(list(client.run(_held).values()))))

        settings: dict[str, Any] = {
            "rank": RANK,
            "sweeps": SWEEPS,
            "features": FEATURES,
            "ranking": False,
            "plain": True,
        }
        Recommender.fit(ratings, cluster=cluster.scheduler_address, progress=mark, **settings)

    seconds, moved, _ = np.median(np.diff(marks, axis=0), axis=0)
    rows, row_bytes = ratings.matrix.shape, slabs.empty(1, slabs.packed_size(RANK + 2)).nbytes
    expected = sum(rows) * ((WORKERS + 2) * row_bytes + 8 * (FEATURES + RANK + 4))
    held = 24 * len(ratings) / WORKERS + max(rows) * row_bytes * (1 + 1 / WORKERS)
    print_markdown(
        ["", "Formula", "Measured"],
        [
            ("MB moved in a sweep", f"{expected / 1e6:.0f}", f"{moved / 1e6:.0f}"),
            (
                "MB on a worker, above idle",
                f"{held / 1e6:.0f}",
                f"{(max(m[2] for m in marks) - idle) / 1e6:.0f}",
            ),
            ("MB on an idle worker", "", f"{idle / 1e6:.0f}"),
            ("Seconds a sweep", "", f"{seconds:.2f}"),
        ],
    )


def _warm() -> int:
    import recsys.compute.cluster
    import recsys.compute.kernels  # noqa: F401

    return _held()


def _held() -> int:
    """This process's peak resident bytes, on Linux."""
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
