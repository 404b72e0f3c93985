"""This checkout against an earlier release, which is taken from git and run in turns with it."""

import compileall
import io
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import polars as pl

from benchmarks.figures import FILES
from benchmarks.measure import command, print_markdown, timed

ROOT = Path(__file__).resolve().parents[2]
EARLIER, COMMIT = "0.3.0", "90fdf47"
REQUESTS = 10_000
Row = tuple[str, str, str, str]
"""What was measured, the earlier release's figure, this checkout's, and their ratio."""


@dataclass
class Version:
    tree: Path
    folder: Path
    """For its models and its compiled kernels."""
    models: set[str] = field(default_factory=set)

    def python(self, *words: object, cache: Path | None = None) -> Any:
        """The seconds, the output and the peak gigabytes of a process that has this version."""
        environment = {
            "PYTHONPATH": f"{self.tree}:{self.tree / 'scripts'}",
            "NUMBA_CACHE_DIR": str(cache or self.folder / "compiled"),
        }
        seconds, found = timed(partial(command, sys.executable, "-P", *words, **environment), 1)
        return seconds, *found

    def probe(self, name: str, *arguments: object) -> Any:
        given = json.dumps(arguments, default=str)
        return json.loads(self.python("-m", "benchmarks.probes", name, given)[1].splitlines()[-1])

    def train(self, name: str, data: list[object], cache: Path | None = None) -> Any:
        self.models.add(name)
        path = self.folder / f"{name}.recsys"
        path.unlink(missing_ok=True)
        return self.python("-m", "recsys", "train", *data, "--model", path, cache=cache)


@dataclass
class Contest:
    """Each public method is a part of the table."""

    data: Path
    work: Path
    versions: tuple[Version, Version]
    repeats: int

    def trains(self) -> Iterator[Row]:
        yield from map(self._trains, ("sample", "beauty", "ml-1m", "ml-1m-order", "groceries"))

    def first(self) -> Iterator[Row]:
        def extra(version: Version) -> float:
            with tempfile.TemporaryDirectory() as empty:
                cold, warm = (version.train("sample", [], Path(empty))[0] for _ in range(2))
            return cold - warm

        yield _row("The first `train`'s extra seconds", self._each(extra), ".1f")

    def lists(self) -> Iterator[Row]:
        for name in ("ml-1m", "groceries"):
            yield _row(f"One list on {name}, ms", self._lists(name), ".2f")
        seconds = self._medians(lambda v: v.probe("every_list", self._model(v, "groceries"), 3))
        yield _row("Every grocery list, seconds", seconds, ".2f")

    def http(self) -> Iterator[Row]:
        train, _, items = self._files("ml-1m")

        def share(version: Version) -> float:
            output = version.python(
                *(version.tree / "scripts/benchmark.py", "serving", train, "--items", items),
                *("--requests", REQUESTS, "--repeats", 0),
            )[1]
            rows = (line.strip("| ").split(" | ") for line in output.splitlines())
            return next(float(row[2]) for row in rows if row[0] == "`GET /recommend`")

        yield _row("`GET /recommend`, of an empty endpoint's rate", self._each(share), ".2f")

    def update(self) -> Iterator[Row]:
        train, _, items = self._files("ml-1m")
        rows = pl.read_csv(train)
        draws = np.random.default_rng(0).random(len(rows))
        rows.filter(draws >= 0.1).write_csv(older := self.work / "older.csv")
        whole = self._medians(lambda v: v.train("older", [older, "--items", items])[0])

        def updating(version: Version) -> float:
            with tempfile.TemporaryDirectory() as folder:
                model = shutil.copy(version.folder / "older.recsys", folder)
                return version.python("-m", "recsys", "update", newer, "--model", model)[0]

        for share in (0.001, 0.01, 0.1):
            rows.filter(draws < share).write_csv(newer := self.work / "newer.csv")
            ratios = np.divide(self._medians(updating), whole).tolist()
            yield _row(f"`update` with {share:.1%} of ml-1m, over `train`", ratios, ".2f")

    def _trains(self, name: str) -> Row:
        seconds = self._medians(lambda v: v.train(name, self._arguments(name))[0])
        return _row(f"`train` on {name}, seconds", seconds, ".1f")

    def _lists(self, name: str) -> list[float]:
        def milliseconds(version: Version) -> float:
            model = self._model(version, name)
            return 1000 * version.probe("one_list", model, model, 3)[0]

        return self._medians(milliseconds)

    def _model(self, version: Version, name: str) -> Path:
        if name not in version.models:
            version.train(name, self._arguments(name))
        return version.folder / f"{name}.recsys"

    def _files(self, name: str) -> list[Any]:
        return [file and self.data / file for file in FILES[name]]

    def _arguments(self, name: str) -> list[object]:
        if name == "sample":
            return []
        train, _, items = self._files(name)
        return [train, "--items", items] if items else [train]

    def _each(self, measure: Callable[[Version], Any]) -> list[Any]:
        return [*map(measure, self.versions)]

    def _medians(self, measure: Callable[[Version], float]) -> list[float]:
        """The versions alternate, so that a busy spell slows both alike."""
        return [*map(median, zip(*(self._each(measure) for _ in range(self.repeats)), strict=True))]


PARTS = [name for name in vars(Contest) if callable(getattr(Contest, name)) and name[0] != "_"]


def run(data: Path, parts: list[str], keep: Path | None, repeats: int) -> None:
    if unknown := set(parts) - set(PARTS):
        raise SystemExit(f"There is no part {min(unknown)!r}. Choose from {', '.join(PARTS)}.")
    with tempfile.TemporaryDirectory() as folder:
        work = (keep or Path(folder)).resolve()
        versions = (
            Version(_checked_out(work / COMMIT), work / "earlier"),
            Version(ROOT, work / "now"),
        )
        for version in versions:
            version.folder.mkdir(exist_ok=True)
            assert Path(version.probe("location")) == version.tree
            _warm_up(version)
        contest = Contest(data.resolve(), work, versions, repeats)
        rows = (row for part in parts or PARTS for row in getattr(contest, part)())
        print_markdown(["", EARLIER, "Now", "Ratio"], rows)


def _checked_out(tree: Path) -> Path:
    if not tree.exists():
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", COMMIT])
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(tree, filter="data")
        compileall.compile_dir(tree / "recsys", quiet=1)
    return tree


def _warm_up(version: Version) -> None:
    """Compile the kernels, and fill the disk's cache."""
    version.train("sample", [])
    model = version.folder / "sample.recsys"
    version.python("-m", "recsys", "recommend", "--user", 1, "--model", model)


def _row(words: str, figures: Any, form: str) -> Row:
    earlier, now = figures
    return words, format(earlier, form), format(now, form), f"{now / earlier:.2f}"
