from itertools import product

import numpy as np
import polars as pl
import pytest

from recsys import Recommender, load_ratings

FILMS = [
    *("Psycho (1960)", "Psycho (1998)", "Toy Story (1995)", "Matrix, The (1999)", "Emma (1996)"),
    *("Emma (1996)", "Reservoir Dogs (1992)", "Heat (1995)"),
]
BOOKS = ["Psycho", "Emma", "Heat", "Old Mill", "Far Star", "Night Bus", "Kim", "She"]


def trained(titles=None, *, seed=0, users=12, rated=True, first=1, **columns):
    """A model of items `first` and on, all of which every user has had."""
    ids = [str(first + at) for at in range(len(titles or FILMS))]
    events = pl.DataFrame(list(product(range(users), ids)), ["user", "item"], orient="row")
    if rated:
        events = events.with_columns(rating=np.random.default_rng(seed).integers(1, 6, len(events)))
    items = titles and pl.DataFrame({"item": ids, "title": titles, **columns})
    return Recommender.fit(load_ratings(events, items=items), rank=1 if rated else "auto", sweeps=2)


@pytest.fixture(scope="session")
def films():
    return trained(FILMS)


@pytest.fixture(scope="session")
def books():
    return trained(BOOKS)
