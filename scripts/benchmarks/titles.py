"""Search and import in a generated catalogue of the size and shape of ml-32m's."""

import re
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from rapidfuzz import fuzz, process

from benchmarks.measure import print_markdown
from recsys import Ledger, Recommender, Upload, display_title, load_ratings
from recsys.reading.movielens import SAMPLE

_WORD = re.compile(r"\b(?!The\b|An?\b)[A-Z][a-z]+")


def generate(n: int, rng: np.random.Generator) -> list[str]:
    """Make titles like the sample's, with their articles, aliases and years, but other words."""
    real = load_ratings(SAMPLE).items["title"].str.strip_chars().to_list()
    words = [word for title in real for word in _WORD.findall(title)]
    drawn = iter(rng.integers(len(words), size=12 * n))
    return [_WORD.sub(lambda _: words[next(drawn)], real[at % len(real)]) for at in range(n)]


def run(films: int, ratings: int) -> None:
    rng = np.random.default_rng(0)
    titles = generate(films + ratings // 10, rng)
    ids = np.arange(1, films + 1)
    items = pl.DataFrame({"item": ids, "title": titles[:films], "imdb": ids})
    events = pl.DataFrame(
        {
            "user": rng.integers(2000, size=100_000),
            "item": (films * rng.random(100_000) ** 4).astype(int) + 1,
            "rating": rng.integers(1, 6, size=100_000),
        }
    ).unique(["user", "item"], maintain_order=True)
    model = Recommender.fit(load_ratings(events, items=items), rank=0, ranking=False)

    # A tenth of the export is absent, and it has neither ids nor aliases, like Letterboxd's.
    absent = titles[films:]
    seen = [titles[at] for at in rng.choice(films, ratings - len(absent), replace=False)] + absent
    shown = pl.Series([*map(display_title, seen)])
    export = pl.DataFrame(
        {
            "Name": shown.str.replace(r" \(.*", ""),
            "Year": shown.str.extract(r"\((\d{4})\)$"),
            "Letterboxd URI": "u",
            "Rating": rng.integers(1, 6, size=ratings),
        }
    )
    upload = Upload("ratings.csv", export.write_csv().encode())
    typed = [name.lower()[:-1] for name in export["Name"][:20]]
    me, rows = Ledger(model), list[tuple[str, str]]()

    def measure(name: str, work: Callable[[], Any], times: int = 1) -> None:
        start = time.process_time()
        work()
        rows.append((name, f"{(time.process_time() - start) / times:.3f}"))

    def scan() -> list[Any]:
        return [process.extract(text, titles, scorer=fuzz.WRatio, limit=10) for text in typed]

    measure("The first search, which reads the titles", lambda: model.search("heat"))
    measure("Each later search", lambda: [*map(model.search, typed)], len(typed))
    measure("The same by `rapidfuzz.process.extract`", scan, len(typed))
    measure(f"Importing {ratings:,} ratings", lambda: me.import_file(upload))
    measure("Opening that profile again", lambda: Ledger(model, me.profile))
    measure("Rating a film", lambda: me.rate("1", 4))
    print_markdown([f"{films:,} films", "CPU seconds"], rows)
    print(dict(me.report()["status"].value_counts(sort=True).rows()))
