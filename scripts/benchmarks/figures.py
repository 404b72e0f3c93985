"""Every accuracy figure of docs/benchmarks.md for recsys alone, from the folder of public data."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import recsys
from benchmarks.measure import Split, print_markdown
from recsys import SOLVER_NAMES, Events, Recommender
from recsys.dataset import splits
from recsys.evaluation.judging import judge

Row = tuple[str, ...]
Options = dict[str, Any]
VARIETIES: dict[str, Options] = {"0": {"variety": 0}, "default": {}}
evaluate = partial(recsys.evaluate, implicit=False)
GROCERY_CUTOFF = datetime(2017, 12, 18)


def _split(name: str, items: str | None = None) -> tuple[str, str, str | None]:
    return f"splits/{name}-train.csv", f"splits/{name}-test.csv", items


FILES = {
    "u1": ("ml-100k/u1.base", "ml-100k/u1.test", "ml-100k/u.item"),
    "ml-latest-small": _split("ml-latest-small", "ml-latest-small/movies.csv"),
    "ml-1m": _split("ml-1m", "ml-1m/movies.dat"),
    "movietweetings": _split("movietweetings", "movietweetings-100k/movies.dat"),
    "filmtrust": _split("filmtrust"),
    "ml-100k-time": _split("ml-100k-time", "ml-100k/u.item"),
    "ml-latest-small-time": _split("ml-latest-small-time", "ml-latest-small/movies.csv"),
    "citeulike-a": ("citeulike-a/train.csv", "citeulike-a/test.csv", "citeulike-a/items.csv"),
    "beauty": ("beauty/train.csv", "beauty/test.csv", None),
    "ml-1m-order": ("ml-1m-order/train.parquet", "ml-1m-order/test.parquet", None),
    "groceries": (
        "complete-journey/transactions.parquet",
        None,
        "complete-journey/products.parquet",
    ),
}
"""Each set's training events, test events and items, inside the folder."""


def split_of(folder: Path, name: str) -> Split:
    train, test, items = (file and str(folder / file) for file in FILES[name])
    return Split(str(train), test, items, None if test else GROCERY_CUTOFF)


def run(folder: Path, names: list[str], plain: bool) -> None:
    sets: dict[str, Callable[[], Iterator[Row]]] = {
        name: partial(_held_out, folder, name, plain) for name in FILES
    }
    sets |= {
        "groceries": partial(_groceries, folder),
        "beauty-input": partial(_second_last_as_input, folder),
        "newcomers": partial(_newcomers, folder),
        "three-genres": partial(_three_genres, folder),
        "solvers": partial(_solvers, folder),
    }
    if unknown := set(names) - set(sets):
        raise SystemExit(f"There is no set {min(unknown)!r}. Choose from {', '.join(sets)}.")
    rows = (row for name in names or sets for row in sets[name]())
    print_markdown(["Data", "Figure", *(f"Variety {name}" for name in VARIETIES)], rows)


def _held_out(folder: Path, name: str, plain: bool) -> Iterator[Row]:
    train, test = split_of(folder, name).load()
    model = Recommender.fit(train)
    among = model.items.filter(users=0)["item"] if name == "citeulike-a" else None
    results = [evaluate(model, test, among=among, **own) for own in VARIETIES.values()]
    yield name, f"NDCG@10, order {results[0]['order']}", *_ndcgs([r["ndcg10"] for r in results])
    if train.scale:
        yield name, f"RMSE at rank {model.rank}", f"{results[0]['rmse']:.4f}"
        yield name, "Inside the 80% interval", f"{results[0]['coverage80']:.1%}"
    if train.scale and plain:
        yield name, "RMSE, plain", f"{_plain_rmse(train, test)[1]:.4f}"


def _ndcgs(values: list[float]) -> list[str]:
    """Each one after the first also as its change from the first."""
    first, *others = values
    return [f"{first:.4f}", *(f"{value:.4f} ({value / first - 1:+.1%})" for value in others)]


def _plain_rmse(train: Events, test: pl.DataFrame, solver: str = "bayes") -> tuple[int, float]:
    result = evaluate(train, test, solver=solver, plain=True, ranking=False)
    return result["rank"], result["rmse"]


def _solvers(folder: Path) -> Iterator[Row]:
    train, test = split_of(folder, "u1").load()
    for solver in SOLVER_NAMES[1:]:
        rank, rmse = _plain_rmse(train, test, solver)
        yield "u1", f"RMSE of `{solver}`, plain, at rank {rank}", f"{rmse:.4f}"


def second_last_as_input(folder: Path, varieties: Iterable[Options]) -> list[float]:
    """Most papers' protocol: the second-last event is given to the model, but not trained on."""
    events, test = split_of(folder, "beauty").load()
    last = splits.latest(events.histories.starts, events.rows.times, seed=0, share=1e-12)
    model = Recommender.fit(events.take(~last))
    tastes = []
    given = events.take(last).frame().with_columns(pl.col("time").dt.epoch("s"))
    for event in given.iter_rows(named=True):
        tastes.append(taste := model.taste(event.pop("user")))
        taste.add_events([event])

    def ndcg(options: Options) -> float:
        lists = pl.concat(t.recommend(**options)["user", "rank", "item"] for t in tastes)
        return judge(model, lists, test["user", "item"], 10).ndcg.mean()

    return [*map(ndcg, varieties)]


def _second_last_as_input(folder: Path) -> Iterator[Row]:
    figures = _ndcgs(second_last_as_input(folder, VARIETIES.values()))
    yield "beauty", "NDCG@10, the second-last event as input only", *figures


def _newcomers(folder: Path) -> Iterator[Row]:
    results = [evaluate(folder / "ml-1m", split="newcomers", **own) for own in VARIETIES.values()]
    shown = {
        "ratings": ("ratings given", "d"),
        "rmse": ("RMSE", ".3f"),
        "ndcg10": ("NDCG@10", ".3f"),
        "popularity_ndcg10": ("popularity's", ".3f"),
        "bestsellers": ("picks among the 50 most rated", ".0%"),
    }
    for key, (words, form) in shown.items():
        cells = (", ".join(format(step[key], form) for step in r["newcomers"]) for r in results)
        yield "ml-1m", f"Newcomers: {words}", *cells


def _three_genres(folder: Path) -> Iterator[Row]:
    """Five stars for two of the 40 best known films of each of three genres, drawn at random."""
    for name, source in (("sample", None), ("ml-1m", folder / "ml-1m")):
        model, rng = Recommender.fit(recsys.load_ratings(source)), np.random.default_rng(0)
        films = model.items.explode("genres").sort("users", "item", descending=True)
        best = {
            genre: some["item"].head(40).to_list()
            for (genre,), some in films.group_by("genres", maintain_order=True)
            if genre not in (None, "IMAX") and len(some) >= 40
        }
        served = []
        for _ in range(300):
            genres = rng.choice([*best], 3, replace=False).tolist()
            stars = {item: 5 for genre in genres for item in rng.choice(best[genre], 2, False)}
            lists = (model.recommend(ratings=stars, **own) for own in VARIETIES.values())
            picked = (picks["genres"].explode().to_list() for picks in lists)
            served.append([min(map(own.count, genres)) >= 2 for own in picked])
        yield name, "Two picks of each of three genres", *(f"{s:.0%}" for s in np.mean(served, 0))


def _groceries(folder: Path) -> Iterator[Row]:
    split = split_of(folder, "groceries")
    train, test = split.load()
    model = Recommender.fit(train)
    types = pl.read_parquet(str(split.items)).select(
        item=pl.col("product_id").cast(pl.String),
        type=pl.concat_str("product_category", "product_type", separator="/", ignore_nulls=True),
    )
    new = [evaluate(model, test, **own)["ndcg10"] for own in VARIETIES.values()]
    yield "groceries", "NDCG@10", *_ndcgs(new)

    wanted = test.join(train.users.to_frame(), on="user")["user", "item"].unique()
    wanted_types = wanted.join(types, on="item").select("user", item="type").unique()

    def figures(options: Options) -> tuple[float, ...]:
        lists = pl.concat(model.recommend_all(again=True, **options))
        lists = lists.join(types, on="item", how="left", maintain_order="left")
        # A type counts at its first pick only.
        by_type = lists.select("user", "rank", item="type").unique(["user", "item"], keep="first")
        faults = lists.group_by("user").agg(
            pl.col("title").drop_nulls().is_duplicated().any(), pl.col("type").unique_counts().max()
        )
        return (
            judge(model, lists["user", "rank", "item"], wanted, 10).ndcg.mean(),
            judge(model, by_type, wanted_types, 10).ndcg.mean(),
            float(np.mean(faults["title"].to_numpy())),
            float(np.mean(faults["type"].to_numpy() >= 3)),
        )

    ndcg, by_type, repeats, threes = zip(*map(figures, VARIETIES.values()), strict=True)
    yield "groceries", "NDCG@10, again", *_ndcgs([*ndcg])
    yield "groceries", "The same, by type", *_ndcgs([*by_type])
    yield "groceries", "Lists that repeat a title", *(f"{share:.1%}" for share in repeats)
    yield "groceries", "Lists with three of a type", *(f"{share:.1%}" for share in threes)
