"""Cliques on public data, audiences beside their baselines, and capped campaigns."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.optimize import linprog
from scipy.sparse import csr_array, vstack

import recsys
from benchmarks.measure import in_turns, print_markdown, timer
from recsys import Events, Recommender, load_ratings

CUTOFFS = {
    "Online Retail": (datetime(2011, 8, 1, tzinfo=UTC), datetime(2011, 9, 1, tzinfo=UTC)),
    "Groceries": (datetime(2017, 9, 1, tzinfo=UTC), datetime(2017, 10, 1, tzinfo=UTC)),
}
"""For validation, and for the test."""
DAYS, PICKS = 28, 10
Row = tuple[str, ...]


def run(folder: Path, parts: list[str], validation: bool) -> None:
    tables = {
        "cliques": (["Data", "Cliques", "Names"], _cliques(folder)),
        "audiences": (["Data", "", "All buyers", "New buyers"], _audiences(folder, validation)),
        "campaign": (["Online Retail", "recsys"], _campaign(folder)),
    }
    for part in parts or tables:
        print_markdown(*tables[part])


def _events(folder: Path, name: str) -> Events:
    if name == "Groceries":
        files = folder / "complete-journey"
        return load_ratings(files / "transactions.parquet", items=files / "products.parquet")
    return load_ratings(folder / {"Online Retail": "online-retail/orders.parquet"}.get(name, name))


def _cliques(folder: Path) -> Iterator[Row]:
    """They depend on the events alone, so the quickest fit will do."""
    for name in "ml-latest-small", "ml-1m", *CUTOFFS:
        events = _events(folder, name)
        quick: dict[str, Any] = {"rank": 1, "plain": True} if events.scale else {}
        found = Recommender.fit(events, ranking=False, **quick).cliques()
        yield name, str(len(found)), "; ".join(found["name"])


def _audiences(folder: Path, validation: bool) -> Iterator[Row]:
    for name, cutoffs in CUTOFFS.items():
        events, start = _events(folder, name), cutoffs[not validation].timestamp()
        events = events.take(events.rows.times < start + (DAYS + 1) * 86_400)
        ours = recsys.evaluate(events, cutoff=start, again=True, ranking=False)["audiences"]
        for who, row in {"recsys": ours, **ours["baselines"]}.items():
            keys = "top_tenth", "top_tenth_new"
            yield name, who, *(f"{row[key]:.3f} ± {row['stderr'][key]:.3f}" for key in keys)
        yield name, "expected over actual buyers", f"{ours['expected_over_actual']:.2f}", ""
        aucs = f"{ours['returning_auc']:.3f}; {ours['recency_auc']:.3f}"
        yield name, "AUC of coming back: recsys; days away", aucs, ""


def _campaign(folder: Path) -> Iterator[Row]:
    model = Recommender.fit(_events(folder, "Online Retail"))

    def lists(n: int = PICKS, **options: Any) -> pl.DataFrame:
        return pl.concat(model.recommend_all(n, **options))

    small: dict[str, Any] = {"users": model.users.filter(~model.events.guests)[::40], "variety": 0}
    every = lists(len(model.items), **small)
    for cap in 1, 5:
        share = lists(cap=cap, **small)["score"].to_numpy().sum() / _optimum(every, cap)
        yield f"{len(small['users'])} users at a cap of {cap}: of the best total", f"{share:.2%}"
    for cap in 20, 200:
        capped, plain = in_turns(timer(lists, cap=cap), timer(lists), 3)
        yield f"Everyone at a cap of {cap}: times as long as without", f"{capped / plain:.1f}"


def _optimum(pairs: pl.DataFrame, cap: int) -> float:
    """By linear programming. Nobody needs more items than all the lists together hold."""
    pairs = pairs.filter(pl.col("rank") <= PICKS * pairs["user"].n_unique() // cap + PICKS)
    cells = np.arange(len(pairs))
    users, items = (
        csr_array((np.ones(len(pairs)), (pairs[side].rank("dense").to_numpy() - 1, cells)))
        for side in ("user", "item")
    )
    limits = np.repeat([PICKS, cap], [users.shape[0], items.shape[0]])
    return -linprog(-pairs["score"].to_numpy(), vstack([users, items]), limits, bounds=(0, 1)).fun
