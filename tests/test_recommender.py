"""The contract that every solver keeps, and what the default one promises besides."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from recsys import Recommender, RecsysError
from recsys.settings import SOLVER_NAMES
from tests.planted import frame_of, low_rank, observed


@pytest.fixture(scope="module", params=SOLVER_NAMES)
def model(request, film_ratings):
    return Recommender.fit(film_ratings, solver=request.param, rank=3, sweeps=15)


def test_a_long_list_is_exactly_the_unseen_items(model, film_ratings):
    picks, seen = model.recommend("u0", 10**12), film_ratings.frame().filter(user="u0")
    assert sorted([*picks["item"], *seen["item"]]) == film_ratings.items["item"].to_list()
    assert picks["rank"].to_list() == list(range(1, len(picks) + 1))
    assert picks["score"].is_sorted(descending=True)
    assert picks["genres"].head(5).to_list() == [["Comedy"]] * 5


def test_one_list_all_lists_and_predictions_agree(model):
    everyone = pl.concat(model.recommend_all(5))
    assert everyone["user"].n_unique() == len(model.users)
    for user in ("u0", "u7"):
        assert_frame_equal(model.recommend(user, 5), everyone.filter(user=user), abs_tol=1e-4)
    columns = ["prediction", "low", "high"]
    assert_allclose(
        model.predict(everyone.select("user", "item"))[columns], everyone[columns], atol=1e-5
    )


@pytest.mark.parametrize("user", [None, "u3"])
def test_explanations_add_up(model, user):
    taste = model.taste(user)
    taste.rate_many({"i1": 5, "i2": 1, "i3": 4})
    picks = taste.recommend(20, explain=True)
    for pick in picks.to_dicts():
        total = pick["baseline"] + sum(term["effect"] for term in pick["because"]) + pick["others"]
        assert np.clip(total, 1, 5) == pytest.approx(pick["prediction"], abs=1e-6)
        baseline, terms = taste.explain(pick["item"])
        assert baseline + terms["effect"].sum() == pytest.approx(total)
    assert {film["item"] for film in picks["watched"][0]} <= set(taste.ratings()["item"])


def test_dislikes_count_and_the_shared_model_stays_as_it_was(model):
    before = model.recommend("u0")
    for loved, genre in enumerate(["Comedy", "Horror"]):
        taste = model.taste()
        for film in range(10):
            taste.rate(f"i{film}", 5 if film % 2 == loved else 1)
        assert taste.recommend(5)["genres"].to_list() == [[genre]] * 5
    model.taste("u0").rate_many(dict.fromkeys(before["item"], 1))
    assert_frame_equal(model.recommend("u0"), before)


def test_a_saved_model_answers_the_same(model, tmp_path):
    model.save(tmp_path / "m")
    loaded = Recommender.load(tmp_path / "m")
    assert loaded.summary() == model.summary()
    assert_frame_equal(loaded.recommend("u1", explain=True), model.recommend("u1", explain=True))
    assert_frame_equal(pl.concat(loaded.recommend_all()), pl.concat(model.recommend_all()))
    assert_frame_equal(loaded.factors(), model.factors())


def test_unknown_ids_are_answered_and_flagged(model, film_ratings):
    pairs = pl.DataFrame({"user": ["u0", "new", "u0", "new"], "item": ["i0", "i0", "new", "new"]})
    found = model.predict(pairs)
    assert found["known_user"].to_list() == [True, False, True, False]
    assert found["known_item"].to_list() == [True, True, False, False]
    assert found["prediction"][1] == pytest.approx(model.taste().predict(["i0"])["prediction"][0])
    assert found["prediction"][3] == pytest.approx(film_ratings.matrix.data.mean(), abs=0.5)
    assert (found["low"] < found["prediction"]).all()


def test_an_unknown_user_is_refused_with_near_ids(film_model):
    with pytest.raises(RecsysError, match=r"no user 'U17'.*are 'u17'"):
        film_model.recommend("U17")


def test_unrated_items_are_predicted_from_their_genre(film_model):
    comedy, horror = film_model.taste("u0").predict(["i88", "i89"])["prediction"]
    assert comedy > horror + 0.5


def test_marks_removals_and_suggestions(film_model):
    taste, start = film_model.taste(), film_model.taste().recommend()
    first, second = start["item"].head(2)
    taste.mark_seen(first)
    taste.rate(second, 2)
    offered = {*taste.recommend(100)["item"], *taste.to_rate(100)["item"]}
    assert offered == set(film_model.items["item"]) - {first, second}
    taste.forget(first, second)
    assert_frame_equal(taste.recommend(), start)
    suggested = taste.to_rate(5).join(film_model.items, on="item")
    assert suggested["ratings"].min() > film_model.items["ratings"].median()
    with pytest.raises(RecsysError, match="off the scale of 1 to 5"):
        taste.rate(first, float("nan"))


def test_people_on_eight_threads_get_their_own_lists(film_model):
    def picks(film):
        taste = film_model.taste()
        taste.rate(f"i{film}", 5)
        return taste.recommend(explain=True).to_dicts()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(picks, range(32))) == [picks(film) for film in range(32)]


def test_threads_row_order_and_the_kind_of_frame_change_no_byte(tmp_path):
    frame = frame_of(observed(low_rank(1200, 300, 3, 0), 0.15, 0.5, 0))
    shuffled = frame.sample(fraction=1, shuffle=True, seed=0).to_pandas()
    Recommender.fit(frame, threads=1, sweeps=4).save(tmp_path / "one")
    Recommender.fit(shuffled, threads=2, sweeps=4).save(tmp_path / "two")
    assert (tmp_path / "one").read_bytes() == (tmp_path / "two").read_bytes()


def test_the_scale_of_the_ratings_carries_through(film_ratings):
    frame = film_ratings.frame()
    plain, scaled = (
        Recommender.fit(frame.with_columns(pl.col("rating") * k)).recommend("u0") for k in (1, 100)
    )
    assert scaled["item"].equals(plain["item"])
    assert_allclose(
        scaled["prediction", "low", "high"], plain["prediction", "low", "high"] * 100, rtol=1e-5
    )


def test_noiseless_ratings_are_completed_almost_exactly():
    truth = low_rank(120, 80, 2, 0)
    model = Recommender.fit(frame_of(observed(truth, 0.4, 0, 0)), ranking=False)
    everything = frame_of(observed(truth, 1, 0, 0))
    assert model.rank == 2
    assert_allclose(
        model.predict(everything)["prediction"], everything["rating"].clip(*model.scale), atol=0.02
    )


DEGENERATE = {
    "one user": [("a", j, j % 5) for j in range(30)],
    "one item": [(u, "x", u % 5) for u in range(30)],
    "one rating each": [(u, u, u % 5) for u in range(30)],
    "two groups": [(u, j, (u + j) % 5) for u in range(12) for j in range(12) if u % 2 == j % 2],
    "all rated all": [(u, j, (u * j) % 5) for u in range(6) for j in range(6)],
    "constant": [(u, j, 4) for u in range(6) for j in range(6) if u != j],
    "all but one equal": [
        (u, j, 4 + (u + j == 1 > u)) for u in range(6) for j in range(6) if u != j
    ],
}


@pytest.mark.parametrize("solver", SOLVER_NAMES)
@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_data_gives_finite_answers(case, solver):
    frame = pl.DataFrame(DEGENERATE[case], ["user", "item", "rating"], orient="row")
    model = Recommender.fit(frame, solver=solver, sweeps=10)
    low, high = frame["rating"].min(), frame["rating"].max()
    pairs = model.users.to_frame("user").join(model.items.select("item"), how="cross")
    guesses = model.predict(pairs)["prediction", "low", "high"].to_numpy()
    assert ((low <= guesses) & (guesses <= high)).all()
    picks = model.recommend(model.users[0], explain=True)
    assert np.isfinite(picks["score", "baseline", "others"].to_numpy()).all()
    assert model.similar(model.items["item"][0])["similarity"].is_finite().all()
    assert len(model.factors()) == model.rank
    assert np.isfinite(model.spectrum().permutation_floor)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "too few"),
        ({"rank": 3}, "at most 2"),
        ({"rank": 5000}, "0 to 1,024"),
        ({"rank": "best"}, "whole number"),
        ({"solver": "svd"}, "Choose from bayes"),
        ({"threads": 0}, "threads"),
    ],
)
def test_impossible_fits_are_refused(settings, message):
    frame = pl.DataFrame({"user": ["a", "b"], "item": ["x", "y"], "rating": [1, 2]})
    with pytest.raises(RecsysError, match=message):
        Recommender.fit(frame, **settings)


def test_recommending_imports_nothing_heavy(film_model, tmp_path):
    film_model.save(tmp_path / "m")
    code = "import recsys, sys; recsys.Recommender.load('m').recommend('u0', explain=True)"
    code += "; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert "recsys.taste" in loaded
    assert not {"numba", "streamlit", "implicit", "pandas"} & set(loaded)
