import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import norm

from recsys import RecsysError
from recsys.ranking.interactions import POPULARITY_WEIGHT, pattern_of
from recsys.ranking.learning import fit_ease
from recsys.ranking.top import best_under


@given(st.integers(1, 8), st.integers(1, 300), st.integers(1, 30), st.integers(0, 99))
def test_pruning_finds_what_a_full_sort_finds(rows, columns, n, seed):
    rng = np.random.default_rng(seed)
    bounds = np.where(rng.random((rows, columns)) < 0.3, -np.inf, rng.random((rows, columns)))
    scores = bounds * rng.random((rows, columns)) ** 9
    best, found = best_under(bounds, lambda r, c: scores[r[:, None], c], n)
    assert np.array_equal(found, -np.sort(-scores, axis=1)[:, :n])
    assert np.array_equal(found, np.take_along_axis(scores, best, 1))


def test_ease_regresses_each_item_on_the_others():
    watched = (np.random.default_rng(0).random((80, 12)) < 0.3).astype(np.float32)
    weights = fit_ease(watched.T @ watched, 5)
    for item in range(12):
        others = np.delete(watched, item, axis=1)
        ridge = np.linalg.solve(others.T @ others + 5 * np.eye(11), others.T @ watched[:, item])
        assert_allclose(weights[:, item], np.insert(ridge, item, 0), atol=1e-5)


def test_the_sources_of_will_watch_add_up_to_it(film_model):
    watch, history = film_model._model.watch, pattern_of(film_model.ratings.matrix[[3]])
    factors = watch.fold_in(history)
    assert_allclose(factors, watch.user_factors[3], atol=0.02)
    personal = watch.sources(history, watch.order).sum(1)
    expected = np.maximum(personal, 0) + POPULARITY_WEIGHT * watch.popularity / (1 + history.nnz)
    for copies in ([0], [0, 0]):
        found = watch.scores(history[copies], factors[None][copies])
        assert_allclose(found[0], expected, atol=1e-5)


def test_the_score_is_will_watch_times_the_chance_of_four_stars(film_model):
    picks = film_model.recommend("u0", 100).filter(pl.col("low") > 1, pl.col("prediction") < 5)
    model, user = film_model._model, film_model._model.user_row("u0")
    will = model.watch.scores(
        pattern_of(model.ratings.matrix[[user]]), model.watch.user_factors[[user]]
    )
    deviation = (picks["prediction"] - picks["low"]) / norm.ppf(0.9)
    liking = norm.sf(3.5, picks["prediction"], deviation)
    places = model.watch.places[model.item_rows(picks["item"].to_list())]
    assert_allclose(picks["score"], will[0, places] * liking, rtol=1e-4)


def test_filters(film_model):
    everything = film_model.recommend("u0", 1000)
    wanted = everything.filter(pl.col("genres").list.contains("Horror"), pl.col("year") >= 1995)
    found = film_model.recommend("u0", 5, genres="horror", years=(1995, None))
    assert found["item"].to_list() == wanted["item"].head(5).to_list()
    last = everything["item"].tail(3).to_list()
    assert film_model.recommend("u0", among=last[::-1])["item"].to_list() == last
    assert film_model.recommend("u0", among=[]).is_empty()


def test_ordering_by_prediction(film_model):
    best = film_model.recommend("u0", 1000)["prediction"].sort(descending=True).head(5)
    assert_allclose(film_model.recommend("u0", 5, order="prediction")["prediction"], best)


def test_gems_are_ever_less_known(film_model):
    def fame(gems):
        picks = pl.concat(film_model.recommend_all(5, gems=gems))
        return picks.join(film_model.items, on="item")["ratings"].mean()

    assert fame(0) > fame(0.5) > fame(1)


@pytest.mark.parametrize(
    ("wish", "message"),
    [
        ({"genres": "Western"}, "Choose from Comedy, Horror"),
        ({"years": (2000, 1990)}, "backwards"),
        ({"gems": float("nan")}, "from 0"),
        ({"order": "best"}, "score or prediction"),
        ({"n": 0}, "from 1 up"),
    ],
)
def test_impossible_wishes_are_refused(film_model, wish, message):
    with pytest.raises(RecsysError, match=message):
        film_model.recommend("u0", **wish)
