"""An update that solves only what it touches, against a full pass over the same events."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from recsys import Recommender
from recsys.model import training
from tests.planted import low_rank

USERS, ITEMS = 400, 150


def planted():
    """People rate what suits them. The last item comes late, and so does the last user."""
    rng, truth = np.random.default_rng(0), low_rank(USERS, ITEMS, 2, 0)
    chances = 1 / (1 + np.exp(2 - 2 * truth))
    chances[:, -1] /= 2
    users, items = np.nonzero(rng.random(truth.shape) < chances)
    late = (users == USERS - 1) | (items == ITEMS - 1) | (rng.random(len(users)) < 0.002)
    ratings = np.clip(np.round(2.5 + truth[users, items] + rng.normal(0, 0.3, len(users))), 1, 5)
    times = 1_600_000_000 + rng.integers(10**7, size=len(users)) + late * 10**7
    frame = pl.DataFrame({"user": users, "item": items, "rating": ratings, "timestamp": times})
    return frame.filter(~late), frame.filter(late)


OLD, NEW = planted()


@pytest.fixture(scope="module")
def models():
    """Before the update, after it, and after a full pass instead."""
    old = Recommender.fit(OLD, rank=2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "SMALL", 0)
        patch.setattr(training, "MOST_WAITING", 0.1)
        patched = old.update(NEW)
    assert patched.summary()["waiting"] == len(NEW)
    return old, patched, old.update(NEW)


def test_it_predicts_a_new_item_and_a_new_user_as_a_full_pass_does(models):
    strangers = OLD.filter(item=0).select("user", item=ITEMS - 1)
    unseen = pl.DataFrame({"user": USERS - 1, "item": range(ITEMS)})
    for pairs in (strangers, unseen):
        before, patched, full = (m.predict(pairs)["prediction"].to_numpy() for m in models)
        assert np.abs(patched - full).mean() < 0.4 * np.abs(before - full).mean()


def test_it_counts_and_places_the_items_as_a_full_pass_does(models):
    _, patched, full = models
    assert_frame_equal(patched.items, full.items)
    lists = patched._model.interactions, full._model.interactions
    recent = [each.families.popularity.recent[each.ranks] for each in lists]
    assert_allclose(*recent, atol=0.1 * recent[1].max())
    cosines = [each.embedding @ each.embedding[-1] for each in lists]
    assert np.corrcoef(cosines)[0, 1] > 0.95


def test_every_stored_user_is_what_solving_them_gives(models, tmp_path):
    models[1].save(tmp_path / "m")
    model = Recommender.load(tmp_path / "m")._model
    people = model.events.histories
    solved = model.ratings.fold_in(people.take(np.ones(len(people.events), bool))).means
    assert_allclose(model.ratings.fold_in(people).means, solved, atol=1e-4)
    assert model.events.rating_count == model.events.matrix.nnz


def test_a_full_pass_follows_once_enough_events_wait(models, monkeypatch):
    monkeypatch.setattr(training, "SMALL", 0)
    monkeypatch.setattr(training, "MOST_WAITING", (len(NEW) + 1.5) / len(models[1].events))
    one, two = (NEW.head(1).with_columns(user=user) for user in (1000, 1001))
    model = models[1].update(one)
    assert model.summary()["waiting"] == len(NEW) + 1
    assert "waiting" not in model.update(two).summary()


def test_an_item_that_is_suddenly_among_the_best_known_does_not_wait(models, monkeypatch):
    monkeypatch.setattr(training, "SMALL", 0)
    monkeypatch.setattr(training, "MOST_WAITING", 1)
    hit = pl.DataFrame({"user": range(300), "item": 999, "rating": 4, "timestamp": 1_700_000_000})
    assert "waiting" not in models[0].update(hit).summary()
