"""What a sweep moves and what a worker holds, beside the formulas in docs/cluster.md."""

import tempfile
from pathlib import Path

import numpy as np
import psutil
from distributed import Client, LocalCluster

from benchmarks.generated import Shape, generate
from benchmarks.measure import print_markdown
from recsys import Recommender, load_ratings
from recsys.compute.blocks import BLOCK_USERS
from recsys.compute.halfsweep import sum_columns

WORKERS, RANK, SWEEPS, ITEMS, RATINGS_EACH = 2, 32, 4, 8500, 20
USERS = 40_000, 160_000


def run() -> None:
    header = ["Users", "MB moved in a sweep", "Formula", "MB on a worker, above idle", "Formula"]
    print_markdown(header, map(_row, USERS))


def _row(users: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        generate(Shape(RATINGS_EACH * users, users, ITEMS, 500), path := Path(folder, "all.csv"))
        ratings = load_ratings(path)
    marks: list[tuple[int, float]] = []
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=WORKERS, **options) as cluster, Client(cluster) as client:
        idle = np.mean(list(client.run(_warm).values()))

        def mark(stage: str, done: float) -> None:
            """The shared folder counts as if it were on another machine."""
            if stage.startswith("Fitting at"):
                sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
                written = psutil.Process().io_counters().write_chars
                marks.append((sent + (1 + WORKERS) * written, max(client.run(_peak).values())))

        plain = {"ranking": False, "plain": True, "rank": RANK, "sweeps": SWEEPS}
        Recommender.fit(ratings, cluster=cluster.scheduler_address, progress=mark, **plain)

    row_bytes = 4 * sum_columns(RANK)
    figures = (
        np.median(np.diff(marks, axis=0)[:-1, 0]),
        (2 * WORKERS + 1) * ITEMS * row_bytes,
        marks[-2][1] - idle,
        (3 * ITEMS + BLOCK_USERS) * row_bytes + (8 * len(ratings) + 456 * users) / WORKERS,
    )
    return [f"{users:,}", *(f"{figure / 1e6:.0f}" for figure in figures)]


def _warm() -> int:
    from recsys.compute import kernels

    assert all(each.compiled for each in (kernels.gather, kernels.scatter, kernels.solve))
    return _peak()


def _peak() -> int:
    """This process's peak resident bytes, on Linux."""
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
