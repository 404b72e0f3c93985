import numpy as np
import polars as pl
import pytest

from recsys import Recommender, load_ratings

MEALS = [("pasta", "sauce"), ("tea", "milk"), ("chips", "salsa"), ("paint", "brush")]
TYPES = [kind for meal in MEALS for kind in meal]
BRANDS = 4


def orders(customers=120, seed=0):
    """Each order is for one meal, with one brand of both its types, and half have one more item.

    A customer mostly keeps to one brand. Nobody has bought `pasta-new`.
    """
    rng, rows = np.random.default_rng(seed), []
    for customer in range(customers):
        for time in 1_704_067_200 + rng.choice(10_000_000, 8, replace=False):
            kinds = [*MEALS[rng.integers(len(MEALS))], *rng.choice(TYPES, rng.integers(2))]
            for kind in dict.fromkeys(kinds):
                brand = customer % BRANDS if rng.random() < 0.5 else rng.integers(BRANDS)
                rows.append((f"c{customer}", f"{kind}-{brand}", int(time)))
    return pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row")


def products():
    items = [f"{kind}-{brand}" for kind in TYPES for brand in range(BRANDS)] + ["pasta-new"]
    return pl.DataFrame({"item": items}).with_columns(
        title=pl.col("item").str.replace("-", " no. ").str.to_titlecase(),
        product_type=pl.col("item").str.split("-").list.first(),
        in_stock=~pl.col("item").str.ends_with("0"),
    )


def types_of(rows):
    return [item.split("-")[0] for item in rows["item"]]


@pytest.fixture(scope="package")
def grocer():
    return Recommender.fit(load_ratings(orders(), items=products()))
