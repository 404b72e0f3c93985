"""Generated ratings and catalogues in the shape of MovieLens 32M."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from recsys.compute.threads import parallel, spans, using_threads
from recsys.dataset.history import batches
from recsys.storage.atomic import replacing

PLANTED_RANK = 48
TAGS, DISTINCT_TAGS, WORDS = 2_000_000, 140_000, 30_000
GENRES = (
    *("Drama", "Comedy", "Thriller", "Romance", "Action", "Documentary", "Horror", "Crime"),
    *("Adventure", "Sci-Fi", "Animation", "Children", "Mystery", "Fantasy", "War", "Western"),
)
COMMON_TAGS = "atmospheric", "time travel", "funny", "twist ending", "dystopia", "heist"
_AT_ONCE = 200_000


class Shape(NamedTuple):
    ratings: int
    users: int
    items: int
    head: int
    """The item at this place in popularity is drawn a quarter as often as the first."""


SHAPES = {
    "tenth": Shape(3_200_000, 20_000, 8_500, 500),
    "full": Shape(32_000_000, 200_000, 85_000, 500),
    "hundred": Shape(100_000_000, 625_000, 85_000, 500),
    "films": Shape(3_200_000, 20_000, 87_000, 500),
    "all-films": Shape(32_000_000, 200_000, 87_000, 500),
    "million": Shape(4_000_000, 200_000, 1_000_000, 20_000),
}


def generate(shape: Shape, path: Path) -> None:
    """Write half stars from a planted low rank, with long-tailed counts on both sides."""
    rng = np.random.default_rng(0)
    by_popularity = rng.permutation(shape.items)
    activity = np.minimum(0.12 + rng.lognormal(-0.9, 1.25, shape.users), 40)
    counts = rng.multinomial(shape.ratings, activity / activity.sum())
    first_raters = rng.choice(shape.users, shape.items, p=counts / shape.ratings)
    sizes = 0.27 / np.arange(1, PLANTED_RANK + 1, dtype=np.float32) ** 0.5
    left = rng.standard_normal((shape.users, PLANTED_RANK), np.float32) * sizes
    right = rng.standard_normal((shape.items, PLANTED_RANK), np.float32)
    user_bias, item_bias = rng.normal(3.5, 0.4, shape.users), rng.normal(0, 0.45, shape.items)

    def rows_of(people: slice) -> bytes:
        rng, wanted = np.random.default_rng([1, people.start]), counts[people].sum()
        firsts = np.flatnonzero((first_raters >= people.start) & (first_raters < people.stop))
        sure = first_raters[firsts] * shape.items + firsts  # so that every item has a rating
        users = np.arange(people.start, people.stop).repeat(counts[people] * 3 // 2 + 1)
        drawn = users * shape.items + by_popularity[_long_tailed(rng, shape, len(users))]
        drawn = np.sort(drawn[~np.isin(drawn, sure, kind="sort")])
        drawn = rng.permutation(drawn[np.diff(drawn, prepend=-1) > 0])[: wanted - len(sure)]
        users, items = np.divmod(np.sort(np.append(drawn, sure)), shape.items)
        values = rng.normal(user_bias[users] + item_bias[items], 0.7)
        for span in spans(len(users), 2000):
            values[span] += np.einsum("nk,nk->n", left[users[span]], right[items[span]])
        stars = np.clip(np.round(2 * values) / 2, 0.5, 5)
        times = rng.integers(900_000_000, 1_700_000_000, len(users))
        rows = {"userId": users, "movieId": items, "rating": stars, "timestamp": times}
        return pl.DataFrame(rows).write_csv(include_header=not people.start).encode()

    pieces = batches(counts, _AT_ONCE)
    with replacing(path) as file, using_threads():
        for some in spans(len(pieces), 16):
            file.writelines(parallel(rows_of, pieces[some]))


def generate_newer(shape: Shape, path: Path, count: int) -> None:
    """Write a `count` of later ratings, nearly all by different users, of whom a few are new."""
    rng = np.random.default_rng(0)
    by_popularity = rng.permutation(shape.items)  # as in `generate`
    rows = {
        "userId": rng.integers(shape.users * 51 // 50, size=count),
        "movieId": by_popularity[_long_tailed(rng, shape, count)],
        "rating": rng.integers(4, 11, count) / 2,
        "timestamp": 1_700_000_000 + np.arange(count),
    }
    pl.DataFrame(rows).write_csv(path)


def generate_folder(shape: Shape, folder: Path) -> None:
    """Write ratings, films, links and two million long-tailed tags, as MovieLens lays them out."""
    rng, count = np.random.default_rng(0), shape.items
    by_popularity = rng.permutation(count)  # as in `generate`
    syllables = [a + b for a in "bcdfghklmnprstvz" for b in ("a", "e", "i", "o", "u", "an", "er")]
    words = pl.Series([*dict.fromkeys(map("".join, rng.choice(syllables, (WORDS, 3))))])

    def phrases(number: int, most: int) -> pl.Series:
        owners = np.arange(number).repeat(rng.integers(1, most + 1, number))
        cells = pl.DataFrame({"of": owners, "word": words[_zipf(rng, len(words), len(owners))]})
        return cells.group_by("of", maintain_order=True).agg("word")["word"].list.join(" ")

    years = pl.Series(2023 - rng.exponential(22, count).clip(max=120).astype(int)).cast(pl.String)
    genres = _zipf(rng, len(GENRES), 3 * count).reshape(count, 3)
    films = {
        "movieId": np.arange(count),
        "title": phrases(count, 4).str.to_titlecase() + " (" + years + ")",
        "genres": ["|".join(sorted({GENRES[at] for at in row})) for row in genres],
    }
    links = {"imdbId": 100_000 + np.arange(count), "tmdbId": 1 + np.arange(count)}
    names = pl.concat([pl.Series("word", COMMON_TAGS), phrases(DISTINCT_TAGS, 3)])
    tags = {
        "userId": _zipf(rng, shape.users, TAGS),
        "movieId": by_popularity[_long_tailed(rng, shape._replace(head=5000), TAGS)],
        "tag": names[_zipf(rng, len(names), TAGS)],
        "timestamp": rng.integers(1_150_000_000, 1_700_000_000, TAGS),
    }
    folder.mkdir(exist_ok=True)
    pl.DataFrame(films).write_csv(folder / "movies.csv")
    pl.DataFrame({"movieId": np.arange(count)} | links).write_csv(folder / "links.csv")
    pl.DataFrame(tags).write_csv(folder / "tags.csv")
    generate(shape, folder / "ratings.csv")


def _long_tailed(rng: np.random.Generator, shape: Shape, count: int) -> np.ndarray:
    """Places in popularity, drawn in proportion to (1 + place / head)^−2."""
    shares = rng.random(count) * shape.items / (shape.items + shape.head)
    return (shape.head * shares / (1 - shares)).astype(np.int64)


def _zipf(rng: np.random.Generator, size: int, count: int) -> np.ndarray:
    """Places below a `size`, drawn in proportion to 1 / (place + 10)."""
    return (10 * (1 + size / 10) ** rng.random(count) - 10).astype(np.int64)
