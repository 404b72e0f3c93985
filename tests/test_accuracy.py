"""Accuracy on catalogues that are far larger than the candidate cut, against release 0.3.0's.

Each figure is what 0.3.0 scored on the same split. A fall of 2% fails, which rounding cannot cause.
"""

import numpy as np
import polars as pl
import pytest

from recsys import Recommender, evaluate, load_ratings
from recsys.dataset import splits
from recsys.pipeline import steps

SLACK = 0.98


def supermarket(customers=700, aisles=200, width=25, orders=10, seed=0):
    """Each order is from two neighbouring aisles of a customer's own, where a few products lead."""
    rng, rows = np.random.default_rng(seed), []
    sales = 1 / np.arange(1, width + 1)
    for customer in range(customers):
        own = rng.choice(aisles // 2, 3, replace=False)
        taste = sales * rng.gamma(0.7, size=width)
        for time in 1_704_067_200 + rng.choice(20_000_000, orders, replace=False):
            shelves = 2 * rng.choice(own) + rng.integers(2, size=5)
            items = shelves * width + rng.choice(width, 5, p=taste / taste.sum())
            rows += [(f"c{customer}", f"p{item}", int(time)) for item in np.unique(items)]
    products = pl.DataFrame({"number": range(aisles * width)}).select(
        item=pl.format("p{}", "number"), product_type=pl.format("a{}", pl.col("number") // width)
    )
    return pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row"), products


@pytest.fixture(scope="module")
def films():
    events = load_ratings()
    latest = splits.latest(events.histories.starts, events.rows.times, seed=0, share=0.2)
    return Recommender.fit(events.take(~latest)), events.take(latest)


@pytest.fixture(scope="module")
def shop():
    lines, products = supermarket()
    late = pl.col("timestamp") > pl.col("timestamp").quantile(0.8)
    return Recommender.fit(lines.filter(~late), items=products), lines.filter(late)


def test_the_films_that_come_next(films):
    result = evaluate(*films, variety=0, implicit=False)
    assert result["rmse"] < 0.8190 + 0.001
    assert result["ndcg10"] > SLACK * 0.1575


@pytest.mark.parametrize(("again", "before"), [(False, 0.1111), (True, 0.2593)])
def test_the_products_that_come_next(shop, again, before):
    assert evaluate(*shop, again=again, variety=0, implicit=False)["ndcg10"] > SLACK * before


def test_a_cart_lacks_what_was_hidden(shop):
    model, later = shop
    orders = later.group_by("user", "timestamp", maintain_order=True).agg("item")["item"]
    gains = []
    for hidden, *cart in orders.filter(orders.list.len() > 1).head(600).to_list():
        ranks = model.recommend(basket=cart, variety=0).filter(item=hidden)["rank"].to_numpy()
        gains.append((1 / np.log2(ranks + 1)).sum())
    assert np.mean(gains) > SLACK * 0.4434


@pytest.mark.parametrize("data", ["films", "shop"])
def test_the_candidates_hold_what_scoring_every_item_would_pick(data, request, monkeypatch):
    model = request.getfixturevalue(data)[0]
    usual = model.recommend_each(model.users[:100], variety=0)
    monkeypatch.setattr(steps, "ROUNDS", ((32, 1000),))
    everything = model.recommend_each(model.users[:100], variety=0)
    assert len(usual.join(everything, on=["user", "item"])) >= 0.99 * len(everything)
