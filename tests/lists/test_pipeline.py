"""Lists through the public object, where P(like) comes in."""

from functools import partial

import numpy as np
import polars as pl
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from recsys import Recommender
from recsys.dataset.history import Histories
from recsys.pipeline import steps
from tests.lists.signals.making import clubs


def test_the_score_is_the_chance_of_interacting_times_that_of_liking(film_model):
    model, picks = film_model._model, film_model.recommend("u0", 1000, variety=0)
    people, items = Histories.of([film_model.taste("u0").history]), model.item_rows(picks["item"])
    liking = model.ratings.fold_in(people).predict(np.zeros(len(items), np.int32), items).liking
    assert_allclose(
        picks["score"],
        model.interactions.scoring(people, True).chances(items[None])[0] * liking,
        1e-5,
    )
    assert sorted([*items, *people.events.items]) == [*range(len(model.catalogue))]
    assert picks["score"].is_sorted(descending=True) and picks["score"].min() > 0


def test_every_plain_list_agrees_with_the_longest(film_model):
    plain = partial(film_model.recommend, "u0", variety=0)
    everything = plain(1000)
    assert plain(3).equals(everything.head(3))
    wanted = everything.filter(pl.col("genres").list.contains("Horror"), pl.col("year") >= 1995)
    found = plain(5, genres="horror", years=(1995, None))
    assert_frame_equal(found["item", "score"], wanted["item", "score"].head(5))
    last = everything["item"].tail(3).to_list()
    assert plain(among=last[::-1])["item"].to_list() == last
    assert plain(among=[], explain=True).is_empty()


def test_a_batch_gives_each_user_their_own_list(film_model):
    batch = pl.concat(film_model.recommend_all(5))
    for user in ("u0", "u7", "u239"):
        assert batch.filter(user=user)["item"].equals(film_model.recommend(user, 5)["item"])


def test_ordering_by_prediction(film_model):
    best = film_model.recommend("u0", 1000)["prediction"].sort(descending=True).head(5)
    assert_allclose(film_model.recommend("u0", 5, order="prediction", gems=1)["prediction"], best)


def test_gems_are_ever_less_known(film_model):
    def fame(gems):
        picks = pl.concat(film_model.recommend_all(5, gems=gems))
        return picks.join(film_model.items, on="item")["ratings"].mean()

    assert fame(0) > fame(0.5) > fame(1)


def test_a_group_gets_what_none_has_had_and_the_least_keen_likes(film_model):
    model, group = film_model._model, ["u0", "u1", "u2"]
    people = Histories.of([film_model.taste(user).history for user in group])
    picks = film_model.recommend(group, 1000, variety=0)
    items = model.item_rows(picks["item"])
    assert sorted(items) == [*np.setdiff1d(range(len(model.catalogue)), people.events.items)]
    beliefs = model.ratings.fold_in(people)
    least = np.min(
        [beliefs.predict(np.full(len(items), at), items).liking for at in range(3)], axis=0
    )
    chance = model.interactions.scoring(people, True).chances(np.tile(items, (3, 1))).astype(
        float
    ).prod(axis=0) ** (1 / 3)
    assert_allclose(picks["score"], chance * least, rtol=1e-4)
    assert len(film_model.recommend(group, 1000, again=True)) == len(model.catalogue)


def test_a_crowd_of_new_items_does_not_push_known_ones_out_of_the_candidates(monkeypatch):
    users, items = clubs(users=600, items=400, count=8)
    tags = {"item": range(12_000), "tags": [f"t{item % 8}" for item in range(12_000)]}
    model = Recommender.fit(pl.DataFrame({"user": users, "item": items}), items=pl.DataFrame(tags))
    usual = pl.concat(model.recommend(user) for user in model.users[:20])
    monkeypatch.setattr(steps, "ROUNDS", ((32, 1000),))
    everything = pl.concat(model.recommend(user) for user in model.users[:20])
    assert_allclose(usual["score"], everything["score"], rtol=1e-4)
