"""Generated ratings whose true structure is known."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

GENRES = ("Comedy", "Horror")
AISLES = ("Bakery", "Dairy", "Garden")


def low_rank(rows, columns, rank, seed):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns)) / np.sqrt(max(rank, 1))


def observed(truth, share, noise, seed):
    rng = np.random.default_rng(seed + 1000)
    return csr_array(
        (truth + noise * rng.normal(size=truth.shape)) * (rng.random(truth.shape) < share)
    )


def frame_of(matrix):
    cells = matrix.tocoo()
    return pl.DataFrame({"user": cells.row, "item": cells.col, "rating": cells.data}).with_columns(
        pl.format("u{}", "user").alias("user"), pl.format("i{}", "item").alias("item")
    )


def films(users=240, items=90, seed=0):
    """Stars and a catalogue. Even users favour, and mostly watch, the even items: the comedies.

    Nobody has rated the last two items.
    """
    rng = np.random.default_rng(seed)
    match = np.outer((-1) ** np.arange(users), (-1) ** np.arange(items))
    truth = 3.2 + 0.8 * match + rng.normal(0, 0.4, items) + 0.4 * low_rank(users, items, 2, seed)
    stars = np.clip(np.round(truth + rng.normal(0, 0.5, truth.shape)), 1, 5)
    seen = rng.random(truth.shape) < np.linspace(0.7, 0.1, items) * (1 + 0.5 * match)
    seen[:, -2:] = False
    ratings = frame_of(csr_array(stars * seen))
    catalogue = pl.DataFrame(
        {
            "item": [f"i{j}" for j in range(items)],
            "title": [f"Film {j} ({1980 + j % 30})" for j in range(items)],
            "genres": [GENRES[j % 2] for j in range(items)],
        }
    )
    times = 1_600_000_000 + rng.permutation(len(ratings))
    return ratings.with_columns(timestamp=times), catalogue


def shop(users=150, items=60, seed=0):
    """Half a year of purchases, with repeats, and the products. Each customer keeps to one aisle.

    Nobody has bought the last product.
    """
    rng = np.random.default_rng(seed)
    aisle = np.arange(items) % len(AISLES)
    rows = []
    for user in range(users):
        liking = np.where(aisle == user % len(AISLES), 12, 1) * rng.gamma(0.6, size=items)
        liking[-1] = 0
        bought = rng.choice(items, 30, p=liking / liking.sum())
        times = 1_704_067_200 + rng.choice(180 * 86_400, 30, replace=False)
        rows += [(f"c{user}", f"p{item}", int(t)) for item, t in zip(bought, times, strict=True)]
    products = {
        "item": [f"p{j}" for j in range(items)],
        "title": [f"Product {j}" for j in range(items)],
        "genres": [AISLES[a] for a in aisle],
        "price": [j / 2 for j in range(items)],
        "in_stock": [j % 4 > 0 for j in range(items)],
    }
    return pl.DataFrame(rows, ["user", "item", "timestamp"], orient="row"), pl.DataFrame(products)
