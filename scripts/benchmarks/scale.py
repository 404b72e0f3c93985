"""Time and memory on generated data in the shape of MovieLens 32M. It needs Linux."""

import http.client
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks.generated import SHAPES, generate, generate_folder, generate_newer
from benchmarks.measure import RECSYS, alone, command, print_markdown, timed

PARTS = "train", "implicit", "update", "erase", "recommend", "workers", "hundred"
NEW_EVENTS, REQUESTS, OWN_RATINGS = 5000, 4000, 3000
Row = tuple[str, str, str, str]
"""What was run, its seconds, its gigabytes, and how it compares."""

_IMPLICIT = """
import sys, numpy, polars, scipy.sparse, threadpoolctl
from implicit.als import AlternatingLeastSquares
types = {"userId": polars.Int32, "movieId": polars.Int32}
rows = polars.read_csv(sys.argv[1], columns=[*types], schema_overrides=types)
cells = numpy.ones(len(rows), "f"), (rows["userId"].to_numpy(), rows["movieId"].to_numpy())
with threadpoolctl.threadpool_limits(1, "blas"):
    model = AlternatingLeastSquares(64, num_threads=polars.thread_pool_size(), use_gpu=False)
    model.fit(scipy.sparse.csr_matrix(cells), show_progress=False)
"""
"""Reads the ratings and fits them once, with nothing tuned or saved."""


@dataclass
class Trials:
    """Each of `PARTS` is a method. A model that an earlier run left in the folder is used again."""

    folder: Path
    shape: str
    train_seconds: float = field(default=np.nan, init=False)

    def train(self) -> Iterator[Row]:
        self.train_seconds, memory = self._trained(self.shape)
        yield _row("The whole tuned `train`", self.train_seconds, memory)

    def implicit(self) -> Iterator[Row]:
        seconds, memory = _cost(
            sys.executable, "-c", _IMPLICIT, ratings_of(self.shape, self.folder)
        )
        share = f"`train` takes {self.train_seconds / seconds:.2f} of it"
        yield _row("One fit of `implicit`'s ALS, at 64 factors", seconds, memory, share)

    def update(self) -> Iterator[Row]:
        generate_newer(SHAPES[self.shape], newer := self.folder / "newer.csv", NEW_EVENTS)
        yield self._changing(f"`update` with {NEW_EVENTS:,} events", "update", newer)

    def erase(self) -> Iterator[Row]:
        yield self._changing("`erase` of one user", "erase", 1)

    def recommend(self) -> Iterator[Row]:
        words = *RECSYS, "recommend", "--user", 1, "--model", self._model()
        yield _row("`recommend --user`", *_cost(*words, repeats=2))

    def workers(self) -> Iterator[Row]:
        one, four = (_served_memory(self._model(), n, SHAPES[self.shape].users) for n in (1, 4))
        yield "`serve` with one worker, proportional set size", "", f"{one:.2f}", ""
        yield "With four", "", f"{four:.2f}", f"{four / one:.2f} of one's"

    def hundred(self) -> Iterator[Row]:
        yield _row("`train` on 100 million ratings", *self._trained("hundred"))

    def _trained(self, shape: str) -> tuple[float, float]:
        data, model = ratings_of(shape, self.folder), self.folder / f"{shape}.recsys"
        return _cost(*RECSYS, "train", data, "--model", model)

    def _model(self) -> Path:
        if not (path := self.folder / f"{self.shape}.recsys").exists():
            self._trained(self.shape)
        return path

    def _changing(self, name: str, *words: object) -> Row:
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            copy = shutil.copy(self._model(), folder)
            seconds, memory = _cost(*RECSYS, *words, "--model", copy)
        return _row(name, seconds, memory, f"{seconds / self.train_seconds:.2f} of `train`")


def run(keep: Path | None, shape: str, parts: list[str]) -> None:
    if unknown := set(parts) - set(PARTS):
        raise SystemExit(f"There is no part {min(unknown)!r}. Choose from {', '.join(PARTS)}.")
    with tempfile.TemporaryDirectory() as folder:
        _compile(Path(folder))
        trials = Trials(keep or Path(folder), shape)
        rows = (row for part in parts or PARTS for row in getattr(trials, part)())
        header = [f"{SHAPES[shape].ratings:,} generated ratings", "Seconds", "Peak GB", ""]
        print_markdown(header, rows)


def run_catalogue(keep: Path | None, shape: str) -> None:
    """Time whole commands on 87,000 films with two million tags."""
    with tempfile.TemporaryDirectory() as folder:
        _compile(work := Path(folder), RECSYS_HOME=folder)
        data, model = (keep or work) / f"ml-{shape}", (keep or work) / f"ml-{shape}.recsys"
        if not (data / "ratings.csv").exists():
            alone(generate_folder, SHAPES[shape], data)
        titles = pl.read_csv(data / "movies.csv")["title"].sample(OWN_RATINGS, seed=0)
        own = titles.str.extract_groups(r"(?<Name>.*) \((?<Year>\d+)\)").struct.unnest()
        own.with_columns(Rating=pl.row_index() % 10 / 2 + 0.5).write_csv(mine := work / "mine.csv")
        title = max(own["Name"], key=len).lower()
        jobs: dict[str, list[object]] = {
            "`train`": ["train", data],
            "`recommend --user`": ["recommend", "--user", 1],
            "The same with `--explain`": ["recommend", "--user", 1, "--explain"],
            "`recommend --about`": ["recommend", "--about", "a funny heist, not horror"],
            "`similar`, by title": ["similar", title],
            f"`import` of {OWN_RATINGS:,} ratings": ["import", mine, "--profile", "me"],
            "`recommend --profile`": ["recommend", "--profile", "me"],
            "`suggest`": ["suggest", "--profile", "me"],
            "`factors`": ["factors"],
            "`cliques`": ["cliques"],
            "`audience`": ["audience", title],
        }
        rows = (
            _row(name, *_cost(*RECSYS, *words, "--model", model, RECSYS_HOME=folder))[:3]
            for name, words in jobs.items()
        )
        print_markdown(["On 87,000 films with two million tags", "Seconds", "Peak GB"], rows)


def ratings_of(shape: str, folder: Path) -> Path:
    """The file of a shape's ratings, which is generated unless the `folder` has it."""
    if not (path := folder / f"{shape}.csv").exists():
        alone(generate, SHAPES[shape], path)
    return path


def _compile(folder: Path, **environment: str) -> None:
    """Fill the kernels' cache, so that no timing includes the compiler."""
    for words in ("train", "recommend --user 1 --explain", "similar 1", "cliques", "audience 1"):
        command(*RECSYS, *words.split(), "--model", folder / "sample.recsys", **environment)


def _cost(*words: object, repeats: int = 1, **environment: str) -> tuple[float, float]:
    seconds, (_, memory) = timed(partial(command, *words, **environment), repeats)
    return seconds, memory


def _row(name: str, seconds: float, memory: float, comparison: str = "") -> Row:
    return name, f"{seconds:.1f}", f"{memory:.2f}", "" if "nan" in comparison else comparison


def _served_memory(model: Path, workers: int, users: int) -> float:
    """The gigabytes of all a service's processes, once they have listed for random users."""
    words = [*RECSYS, "serve", "--model", str(model), "--port", "0", "--workers", str(workers)]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            ports = (re.search(r"127\.0\.0\.1:(\d+)", line) for line in server.stderr)
            port = int(next(filter(None, ports))[1])

            def ask(user: int) -> None:
                connection = http.client.HTTPConnection("127.0.0.1", port)
                connection.request("GET", f"/recommend?user={user}")
                assert connection.getresponse().status == 200
                connection.close()

            with ThreadPoolExecutor(8) as clients:
                list(clients.map(ask, np.random.default_rng(0).choice(users, REQUESTS)))
            parent = psutil.Process(server.pid)
            family = [parent, *parent.children(recursive=True)]
            return sum(process.memory_full_info().pss for process in family) / 1e9
        finally:
            server.terminate()
