"""Training on real worker processes, on loopback."""

import socket
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from distributed import Client
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from recsys import Recommender, RecsysError, load_ratings, using_cluster
from recsys.completion import bayes
from recsys.completion.problem import Problem
from recsys.compute.engines import current_engine
from tests.planted import frame_of, low_rank, observed

FRAME = frame_of(observed(low_rank(1500, 200, 3, 0), 0.1, 0.5, 0))
SETTINGS = {"rank": 4, "sweeps": 5, "ranking": False}


def predictions(**settings):
    return Recommender.fit(FRAME, **SETTINGS | settings).predict(FRAME).select("prediction", "low")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def cluster(tmp_path):
    """The address of `dask scheduler`, and its two `dask worker` processes."""
    port, dask = free_port(), [sys.executable, "-m", "dask"]
    address = f"tcp://127.0.0.1:{port}"
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", address, "--no-nanny", "--nthreads", "1", *quiet]
    commands = [*dask, "scheduler", "--port", str(port), *quiet], worker, worker
    processes = [subprocess.Popen(c, cwd=tmp_path, stderr=subprocess.DEVNULL) for c in commands]
    try:
        with Client(address, timeout=90, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=90)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_local_model_even_when_a_worker_is_killed(
    cluster, tmp_path, monkeypatch
):
    monkeypatch.setattr("recsys.compute.blocks.BLOCK_USERS", 400)
    address, workers = cluster
    shared, local = tmp_path / "shared", predictions()
    shared.mkdir()
    assert_allclose(predictions(cluster=address, shared_folder=shared), local, atol=1e-4)

    def kill_part_way(stage, done):
        if stage.startswith("Fitting") and 0.3 < done < 0.5:
            with Client(address, set_as_default=False) as client:
                done = client.run(lambda dask_worker: dask_worker.state.executed_count)
            assert min(done.values()) > 10
            assert list(shared.rglob("*.npy"))
            workers[0].kill()

    survived = predictions(cluster=address, shared_folder=shared, progress=kill_part_way)
    assert workers[0].wait(10) != 0
    assert_allclose(survived, local, atol=1e-4)
    assert not list(shared.iterdir())


def test_a_cluster_warms_up_on_the_same_samples_as_one_machine(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("recsys.compute.blocks.BLOCK_USERS", 100)
    monkeypatch.setattr("recsys.completion.problem.LEAST_SAMPLE", 10_000)
    matrix = observed(low_rank(500, 150, 3, 0), 0.6, 0.5, 0)

    def items():
        problem = Problem(matrix, rough=True, engine=current_engine())
        assert problem.parts == 4
        return bayes.fit(problem, 3, 0, lambda done: None).items

    here = items()
    with using_cluster(cluster[0], tmp_path):
        assert_allclose(items(), here, atol=1e-3)


def test_workers_read_parts_sum_signals_and_make_lists_just_as_one_machine_does(
    cluster, tmp_path, monkeypatch
):
    monkeypatch.setattr("recsys.compute.cluster._OWN_FILE", 10_000)
    monkeypatch.setattr("recsys.audiences.campaign._BLOCKS_A_BATCH", 2)
    (address, workers), shared = cluster, tmp_path / "shared"
    shared.mkdir()
    events = FRAME.select("user", "item", timestamp=10**9 + pl.col("rating").rank("ordinal"))
    for number, part in enumerate(events.iter_slices(12_000)):
        part.write_parquet(tmp_path / f"part-{number}.parquet")
    here = Recommender.fit(tmp_path / "*.parquet")
    wanted = pl.concat(here.recommend_all(3))

    for name in "compute.engines.LocalEngine.mapper", "reading.formats.unpack._opened":
        monkeypatch.setattr(f"recsys.{name}", None)  # so that only the workers can do it
    with using_cluster(address, shared):
        lists = Recommender.fit(tmp_path / "*.parquet").recommend_all(3)
        first = next(lists)
        workers[0].kill()
        assert len(first) < len(wanted)
        assert_frame_equal(pl.concat([first, *lists]), wanted, check_exact=True)
    assert not list(shared.iterdir())


def test_a_local_cluster_chooses_the_same_rank_and_leaves_the_ratings_readable(monkeypatch):
    monkeypatch.setattr("recsys.dataset.splits.SMALL", 0)
    ratings = load_ratings(FRAME)
    before = ratings.matrix.toarray()
    here, there = (
        Recommender.fit(ratings, sweeps=4, ranking=False, cluster=where)
        for where in (None, "local")
    )
    assert there.rank == here.rank
    assert there.summary()["cv"] == [pytest.approx(row) for row in here.summary()["cv"]]
    assert np.array_equal(ratings.matrix.toarray(), before)


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("recsys.compute.cluster.CONNECT_SECONDS", 1)
    with pytest.raises(RecsysError, match=r"No Dask scheduler answers at tcp://127\.0\.0\.1"):
        predictions(cluster=f"tcp://127.0.0.1:{free_port()}")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "recsys.compute.cluster", raising=False)
    with pytest.raises(RecsysError, match=r"\[cluster\]"):
        predictions(cluster="local")


def test_a_script_without_a_main_guard_runs_once(tmp_path):
    FRAME.write_csv(tmp_path / "ratings.csv")
    (tmp_path / "script.py").write_text(
        f"import sys; sys.path[:0] = {sys.path!r}\n"
        "import recsys\n"
        f"model = recsys.Recommender.fit('ratings.csv', cluster='local', threads=1, **{SETTINGS})\n"
        "print(model.rank)"
    )
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("4\n", "")
