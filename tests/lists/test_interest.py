"""Impressions, views and dislikes beside purchases, on planted tastes."""

import numpy as np
import polars as pl
import pytest

from recsys import Recommender, evaluate

USERS, ITEMS = 500, 200
RNG = np.random.default_rng(0)
LIKING = np.exp(RNG.normal(size=(USERS, 5)) @ RNG.normal(size=(5, ITEMS)) * 0.7)
EVEN = np.ones((USERS, ITEMS))
HOME_PAGE = EVEN * (np.arange(ITEMS) < 12)


def log(kind, odds, count, repeats=True):
    rng = np.random.default_rng(count)
    items = np.concatenate([rng.choice(ITEMS, count, repeats, row / row.sum()) for row in odds])
    times = 1_700_000_000 + rng.integers(0, 10**7, len(items))
    rows = {"user": np.arange(USERS).repeat(count), "item": items, "timestamp": times}
    return pl.DataFrame(rows).with_columns(event=pl.lit(kind))


BOUGHT = log("purchase", LIKING, 10, repeats=False)
TEST, TRAIN = BOUGHT.gather_every(5), BOUGHT.filter(pl.int_range(pl.len()) % 5 > 0)


def quality(*others):
    model = Recommender.fit(pl.concat([TRAIN, *others]))
    return evaluate(model, TEST, implicit=False)["ndcg10"]


@pytest.fixture(scope="module")
def alone():
    return quality()


@pytest.mark.parametrize("odds", [EVEN, HOME_PAGE, LIKING**0.5], ids=["any", "same", "aimed"])
def test_ten_impressions_for_each_purchase_cost_nothing(odds, alone):
    assert quality(log("impression", odds, 80)) == pytest.approx(alone, rel=0.03)


@pytest.mark.parametrize("odds", [EVEN, HOME_PAGE], ids=["any", "same"])
def test_views_that_tell_nothing_do_no_harm(odds, alone):
    assert quality(log("view", odds, 40)) == pytest.approx(alone, rel=0.01)


def test_views_that_tell_are_used_even_beside_clicks_that_do_not(alone):
    assert quality(log("view", LIKING, 20), log("click", EVEN, 30)) > 1.1 * alone


def test_what_everybody_views_and_few_buy_does_not_lead(alone):
    assert quality(log("view", LIKING, 10), log("view", HOME_PAGE, 30)) > alone


def test_dislikes_do_no_harm(alone):
    disliked = log("dislike", 1 / LIKING, 5).join(BOUGHT, on=["user", "item"], how="anti")
    assert quality(disliked) >= 0.995 * alone


def test_someone_with_only_idle_views_still_gets_lists_by_them():
    model = Recommender.fit(pl.concat([TRAIN, log("view", EVEN, 40)]))

    def picks(kind):
        taste = model.taste()
        taste.add_events([{"item": item, "event": kind} for item in "123"])
        return taste.recommend(exclude=[*"123"])["item"].to_list()

    assert len({*picks("view")} & {*picks("purchase")}) >= 8


def test_one_persons_repeats_do_not_reach_other_peoples_lists():
    """In a shop of passing fashions, where the lists lean on what is rising."""
    rng, days = np.random.default_rng(0), np.random.default_rng(1).uniform(0, 300, 9000)
    items = (days + rng.normal(0, 12, 9000)).astype(int)
    rows = {"user": rng.integers(0, 300, 9000), "item": items, "timestamp": 1.7e9 + days * 86_400}
    model = Recommender.fit(events := pl.DataFrame(rows))
    start, item = int(events["timestamp"].max()), str(items.min())
    flood = pl.DataFrame({"user": "0", "item": item, "timestamp": range(start, start + 10_000)})
    assert len(pl.concat(model.update(flood).recommend_all()).filter(item=item)) < 30
