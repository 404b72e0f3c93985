"""Timing, peak memory and tables, for Linux and macOS."""

import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from multiprocessing import get_context
from typing import Any

import polars as pl

from recsys import Events, load_ratings
from recsys.dataset.splits import at_random

RECSYS = (sys.executable, "-m", "recsys")
Timer = Callable[[], float]
"""Does some work, and says how many seconds it took."""
_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Split:
    """Files of training and test ratings; with no test file, a random tenth is held out."""

    train: str
    test: str | None
    items: str | None
    cutoff: datetime | None = None
    """With no test file, hold out the events from this date instead."""

    def load(self) -> tuple[Events, pl.DataFrame]:
        ratings = load_ratings(self.train, items=self.items)
        if self.test:
            return ratings, load_ratings(self.test, like=ratings).frame()
        held = at_random(len(ratings), seed=0)
        if self.cutoff:
            held = (ratings.frame()["time"] >= self.cutoff).to_numpy()
        return ratings.take(~held), ratings.take(held).frame()


def timed(work: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """The median seconds, and the last result. With several repeats, one more warms up first."""
    seconds = []
    for _ in range(repeats + (repeats > 1)):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[-repeats:]), result


def in_turns(first: Timer, second: Timer, repeats: int) -> tuple[float, float]:
    """The median of each timer. They alternate, so that a busy spell slows both alike."""
    rounds = [(first(), second()) for _ in range(repeats + 1)][1:]
    return statistics.median(a for a, _ in rounds), statistics.median(b for _, b in rounds)


def timer(work: Callable[..., Any], *arguments: Any, **options: Any) -> Timer:
    return lambda: timed(lambda: work(*arguments, **options), 1)[0]


def alone(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """A function's result from a fresh process, and that process's peak gigabytes."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, *arguments).result()


def command(*words: object, **environment: str) -> tuple[str, float]:
    """A command's output, and its peak gigabytes."""
    arguments = [str(word) for word in words]
    process = subprocess.Popen(
        arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=os.environ | environment
    )
    assert process.stdout
    output = process.stdout.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{' '.join(arguments)} failed:\n{output}")
    return output, usage.ru_maxrss * _BYTES / 1e9


def print_markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Each row appears as soon as it has been measured."""
    print(f"\n| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def _with_peak(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    return function(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _BYTES / 1e9
