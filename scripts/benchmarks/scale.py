"""Time and memory on generated ratings in the shape of MovieLens 32M."""

import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from benchmarks.measure import RECSYS, Timer, alone, command, in_turns, print_markdown, timed, timer
from recsys.compute.threads import spans

PLANTED_RANK = 48


class Shape(NamedTuple):
    ratings: int
    users: int
    items: int
    head: int
    """The item at this place in popularity is drawn a quarter as often as the first."""


SHAPES = {
    "tenth": Shape(3_200_000, 20_000, 8_500, 500),
    "full": Shape(32_000_000, 200_000, 85_000, 500),
    "sparse": Shape(1_000_000, 100_000, 300_000, 20_000),
    "million": Shape(4_000_000, 200_000, 1_000_000, 20_000),
}


def generate(shape: Shape, path: Path) -> None:
    """Half stars from a planted low rank, with long-tailed counts on both sides."""
    rng = np.random.default_rng(0)
    activity = np.minimum(0.12 + rng.lognormal(-0.9, 1.25, shape.users), 40)
    fame = rng.permutation((1 + np.arange(shape.items) / shape.head) ** -2)
    draws = int(1.5 * shape.ratings)
    users = np.arange(shape.users).repeat(rng.multinomial(draws, activity / activity.sum()))
    cells = np.unique(users * shape.items + rng.choice(shape.items, draws, p=fame / fame.sum()))
    every_item = rng.choice(users, shape.items) * shape.items + np.arange(shape.items)
    cells = np.union1d(rng.permutation(cells)[: shape.ratings - shape.items], every_item)
    users, items = np.divmod(cells, shape.items)

    sizes = 0.27 / np.arange(1, PLANTED_RANK + 1) ** 0.5
    left = rng.normal(size=(shape.users, PLANTED_RANK)) * sizes
    right = rng.normal(size=(shape.items, PLANTED_RANK))
    values = 3.5 + rng.normal(0, 0.4, shape.users)[users] + rng.normal(0, 0.45, shape.items)[items]
    for span in spans(len(cells), 100_000):
        values[span] += np.einsum("nk,nk->n", left[users[span]], right[items[span]])
    stars = np.clip(np.round(2 * rng.normal(values, 0.7)) / 2, 0.5, 5)
    times = rng.integers(900_000_000, 1_700_000_000, len(cells))
    pl.DataFrame(
        {"userId": users, "movieId": items, "rating": stars, "timestamp": times}
    ).write_csv(path)


def run(keep: Path | None, shapes: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        header = ["Generated set", "Command", "Rank", "Seconds", "Peak GB"]
        print_markdown(header, _rows(keep or Path(folder), shapes))


def compare(sets: list[str], repeats: int) -> None:
    """A whole `train` on each of DATA or DATA,ITEMS, in turns with the first of them."""
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.recsys")

        def training(given: str) -> Timer:
            data, _, items = given.partition(",")
            if data in SHAPES:
                alone(generate, SHAPES[data], path := Path(folder, f"{data}.csv"))
                data = str(path)
            return timer(
                command, *RECSYS, "train", data, "--model", model, *["--items", items] * bool(items)
            )

        def row(given: str) -> tuple[str, ...]:
            first, own = in_turns(training(sets[0]), training(given), repeats)
            return (
                given,
                f"{own:.1f}",
                f"{first:.1f}",
                f"{own / first:.2f}",
                f"{model.stat().st_size / 1e6:.0f}",
            )

        print_markdown(["Data", "Seconds", "The first's", "Ratio", "Model MB"], map(row, sets[1:]))


def _rows(folder: Path, shapes: list[str]) -> Iterator[tuple[object, ...]]:
    for name in shapes:
        data, model = folder / f"{name}.csv", folder / f"{name}.recsys"
        if not data.exists():
            alone(generate, SHAPES[name], data)
        jobs = ["train"]
        if name == "full":
            jobs += ["recommend --all", "recommend --user 1"]
        for job in jobs:
            words: list[object] = [*RECSYS, *job.split(), "--model", model]
            training = job.startswith("train")
            words += [data, "--json"] if training else ["--output", folder / "lists.parquet"]
            seconds, (output, memory) = timed(partial(command, *words), 1)
            rank = json.loads(output[output.index("{") :])["rank"] if training else ""
            yield name, f"`{job}`", rank, f"{seconds:.1f}", f"{memory:.2f}"
