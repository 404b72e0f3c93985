"""The cart on Online Retail, and complements, alternatives and variety on groceries."""

import time
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks import figures
from benchmarks.measure import print_markdown
from recsys import Recommender, load_ratings

Row = tuple[str, str]
RETAIL = (datetime(2011, 10, 1), datetime(2011, 11, 1), datetime.max)
GROCERIES = (datetime(2017, 7, 1), datetime(2017, 10, 1), datetime.max)
"""Where the validation period starts, where the test period does, and where that ends."""
PICKS = 5


def run(folder: Path, parts: list[str], validation: bool) -> None:
    first = 0 if validation else 1
    tables = {
        "cart": partial(_cart, folder, RETAIL[first], RETAIL[first + 1]),
        "related": partial(_related, folder, GROCERIES[first], GROCERIES[first + 1]),
    }
    for part in parts or [*tables, "variety"]:
        if part == "variety":
            figures.run(folder, ["groceries"], plain=False)
        else:
            print_markdown(["Figure", "recsys"], tables[part]())


def _cart(folder: Path, cutoff: datetime, end: datetime) -> Iterator[Row]:
    """One item is hidden from each later order of a customer that has 2 to 15 known items.

    It may be a charge, such as postage, so those are let in.
    """
    lines, date = pl.read_parquet(folder / "online-retail/orders.parquet"), pl.col("InvoiceDate")
    model = Recommender.fit(load_ratings(lines.filter(date < cutoff), where="true"))
    known = model.items.filter(pl.col("users") > 0)["item"].implode()
    orders = (
        lines.drop_nulls("CustomerID")
        .filter(date >= cutoff, date < end, pl.col("Quantity") > 0)
        .filter(pl.col("StockCode").is_in(known))
        .group_by("InvoiceNo")
        .agg(pl.col("CustomerID").first().cast(int).cast(str), pl.col("StockCode").unique().sort())
        .filter(pl.col("StockCode").list.len().is_between(2, 15))
        .sort("InvoiceNo")
    )
    rng, users = np.random.default_rng(0), {*model.users}
    cases = [
        (user if user in users else None, items, items.pop(rng.integers(len(items))))
        for _, user, items in orders.rows()
    ]
    yield "Online Retail: orders to complete", f"{len(cases):,}"
    for words, customer in (("the basket alone", False), ("with the customer, again", True)):
        for name, variety in (("0", 0), ("default", None)):
            gains = []
            for user, items, hidden in cases:
                who = user if customer else None
                picks = model.recommend(who, basket=items, again=customer, variety=variety)
                gains.append((1 / np.log2(picks.filter(item=hidden)["rank"].to_numpy() + 1)).sum())
            error = np.std(gains) / len(gains) ** 0.5
            yield f"NDCG@10, {words}, variety {name}", f"{np.mean(gains):.3f} ± {error:.3f}"


def _related(folder: Path, cutoff: datetime, end: datetime) -> Iterator[Row]:
    """For every tenth of the 2,000 most bought products. A type is a category and product type."""
    products = pl.read_parquet(folder / "complete-journey/products.parquet")
    lines = pl.read_parquet(folder / "complete-journey/transactions.parquet")
    date = pl.col("transaction_timestamp")
    model = Recommender.fit(load_ratings(earlier := lines.filter(date < cutoff), items=products))
    kind = pl.struct("product_category", "product_type").rank("dense").alias("type")
    types = products.select("product_id", kind)
    type_of = dict(types.cast({"product_id": str}).rows())
    counts = earlier["product_id"].value_counts().sort(-pl.col("count").cast(int), "product_id")
    asked = counts["product_id"].cast(str)[:2000:10].to_list()
    meet = _meeting(lines.filter(date >= cutoff, date < end).join(types, on="product_id"))

    def types_of(answer: Callable[..., pl.DataFrame], item: str, n: int) -> list[int | None]:
        return [type_of.get(pick) for pick in answer(item, n)["item"]]

    good = sum(
        (type_of.get(item), other) in meet
        for item in asked
        for other in {*types_of(model.goes_with, item, PICKS)}
    )
    yield f"Groceries: good picks among {PICKS} of `goes_with`", f"{good / PICKS / len(asked):.1%}"
    for n in (PICKS, 10):
        same = sum(types_of(model.similar, item, n).count(type_of.get(item)) for item in asked)
        yield f"Of the same type among {n} of `similar`", f"{same / n / len(asked):.1%}"
    calls: dict[str, Any] = {
        "similar": model.similar,
        "goes_with": model.goes_with,
        "A cart of one item": lambda item: model.recommend(basket=[item]),
    }
    for name, call in calls.items():
        call(asked[0])
        seconds = _seconds(map(call, asked))
        yield f"{name}: CPU time for one list", f"{seconds / len(asked) * 1000:.1f} ms"
    for every in model.similar_all, model.goes_with_all:
        words = f"{every.__name__}: CPU time for {len(model.items):,} items"
        yield words, f"{_seconds(every(threads=1)):.1f} s"


def _meeting(lines: pl.DataFrame) -> set[tuple[int, int]]:
    """Pairs of different types that share 10 baskets or more, and twice as many as by chance."""
    basket = ["household_id", "transaction_timestamp"]
    held = lines.select(*basket, "type").unique()
    chance = (
        held.with_columns(others=pl.len().over(basket) - 1)
        .group_by("type")
        .agg(pl.col("others").sum(), share=pl.len() / len(held))
    )
    pairs = held.join(held, on=basket).group_by("type", "type_right").len()
    pairs = pairs.join(chance["type", "others"], on="type")
    pairs = pairs.join(chance["type", "share"], left_on="type_right", right_on="type")
    least = pl.max_horizontal(10, 2 * pl.col("others") * pl.col("share"))
    met = pairs.filter(pl.col("len") >= least, pl.col("type") != pl.col("type_right"))
    return {*met["type", "type_right"].rows()}


def _seconds(work: Iterator[object]) -> float:
    start = time.process_time()
    for _ in work:
        pass
    return time.process_time() - start
