"""The benchmarks' training and test files, from the public data sets as they are published."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

SOURCES = {
    "ml-100k": ("ml-100k/u.data", "\t"),
    "ml-latest-small": ("ml-latest-small/ratings.csv", ","),
    "ml-1m": ("ml-1m/ratings.dat", "::"),
    "movietweetings": ("movietweetings-100k/ratings.dat", "::"),
    "filmtrust": ("filmtrust/ratings.txt", None),
}
COLUMNS = ("user", "item", "rating", "timestamp")


def run(data: Path, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for name, (file, separator) in SOURCES.items():
        if not (data / file).exists():
            print(f"Left out {name}: there is no {data / file}.")
            continue
        for split, rows, held in _splits(name, _read(data / file, separator)):
            rows.remove(held).write_csv(out / f"{split}-train.csv")
            rows.filter(held).write_csv(out / f"{split}-test.csv")
            print(f"{split}: {len(rows):,} ratings, of which {held.sum():,} are for testing.")


def _read(path: Path, separator: str | None) -> pl.DataFrame:
    lines = [line.split(separator) for line in path.read_text().splitlines() if line[:1].isdigit()]
    rows = pl.DataFrame(lines, COLUMNS[: len(lines[0])], orient="row")
    return rows.unique(["user", "item"], keep="last", maintain_order=True)


def _splits(name: str, rows: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame, np.ndarray]]:
    """A random tenth, and for the small MovieLens sets each user's latest tenth."""
    if name == "ml-1m":  # copies differ in their order, and some have no dates
        rows = rows.drop("timestamp").sort(pl.col("user", "item").cast(pl.Int64))
    if name != "ml-100k":  # which comes with a random split, u1
        drawn = np.random.default_rng(0).permutation(len(rows))[: len(rows) // 10]
        yield name, rows, np.isin(np.arange(len(rows)), drawn)
    if name in ("ml-100k", "ml-latest-small"):
        tied = rows.with_columns(tie=np.random.default_rng(0).random(len(rows)))
        place = pl.struct(pl.col("timestamp").cast(pl.Int64), "tie").rank(
            "ordinal", descending=True
        )
        latest = (place <= (pl.len() / 10).ceil()).over("user")
        yield f"{name}-time", rows, tied.select(latest).to_series().to_numpy()
