"""The contract that every solver keeps, and what the default one promises besides."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from copy import copy, deepcopy

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from recsys import Recommender, RecsysError, load_ratings
from recsys.options.fitting import SOLVER_NAMES
from tests.planted import films, frame_of, low_rank, observed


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
    model = Recommender.fit(load_ratings(frame, missing="none"), solver=solver, sweeps=10)
    low, high = model.scale
    pairs = model.users.to_frame("user").join(model.items.select("item"), how="cross")
    guesses = model.predict(pairs)["prediction", "low", "high"].to_numpy()
    assert ((low <= guesses) & (guesses <= high)).all()
    picks = model.recommend(model.users[0], explain=True)
    assert np.isfinite(picks["score", "baseline", "others"].to_numpy()).all()
    assert model.similar(model.items["item"][0])["similarity"].is_finite().all()
    assert len(model.factors()) <= len(model.factors("principal")) == model.rank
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
    assert not {"altair", "streamlit", "fastapi", "pandas", "sklearn"} & set(loaded)


def test_one_id_is_never_split_and_has_one_spelling():
    frame = frame_of(observed(low_rank(40, 400, 2, 0), 0.3, 0.5, 0))
    frame = frame.with_columns(pl.col("item").str.strip_prefix("i").replace("7", "Amélie"))
    model = Recommender.fit(frame, rank=2, ranking=False)
    taste = model.taste("u1")
    taste.forget(318)
    assert taste.recommend(among="318")["item"].to_list() == ["318"]
    assert taste.predict("318")["item"].to_list() == ["318"]
    table = pl.DataFrame({"user": ["u2"], "item": [318.0]})
    answers = [model.predict(table), model.predict(("u2", 318.0)), model.taste("u2").predict(318.0)]
    assert len({round(found["prediction"].item(), 4) for found in answers}) == 1
    taste.rate("Ame\u0301lie", 0)
    assert taste.ratings().filter(item="Amélie")["rating"].item() == 0


def test_a_history_answers_the_same_whether_trained_on_or_given_later(model):
    taste, before = model.taste("u4"), model.recommend("u4", order="taste")
    own = dict(taste.ratings().select("item", "rating").rows())
    taste.rate_many(own)
    assert_frame_equal(taste.recommend(order="taste"), before)
    item, rating = own.popitem()
    taste.rate(item, 6 - rating + (rating == 3))
    taste.rate(item, rating)
    assert not taste.history.trained
    assert_frame_equal(taste.recommend(order="taste"), before, rel_tol=2e-3)


def test_a_basket_and_ratings_make_a_newcomer_or_add_to_a_user(film_model):
    horror = film_model.recommend(basket=["i1", "i3", "i5"], n=5, exclude="i7")
    assert horror["genres"].to_list() == [["Horror"]] * 5
    assert not {"i1", "i3", "i5", "i7"} & set(horror["item"])
    first = film_model.recommend("u0")["item"][0]
    taste = film_model.taste("u0")
    taste.rate(first, 1)
    assert_frame_equal(film_model.recommend("u0", ratings={first: 1}), taste.recommend())


def test_lists_for_some_people_are_those_that_each_gets_alone(film_model, monkeypatch):
    monkeypatch.setattr("recsys.pipeline.steps._BLOCK_CELLS", 2 * 90)
    unsure = film_model.taste("u1", name="unsure")
    unsure.doubtful = {first := film_model.recommend("u1")["item"][0]}
    people = [unsure, "u1", film_model.taste(name="new"), "u2"]
    lists = film_model.recommend_each(people, 5, explain=True)
    alone = pl.concat(film_model.recommend(one, 5, explain=True) for one in people)
    assert_frame_equal(lists, alone, check_exact=True)
    assert lists.filter(item=first)["user"].is_in(["unsure", "u1"]).sum() == 1
    assert first not in unsure.recommend(pin=first, again=True)["item"]
    unsure.add_events([{"item": first, "event": "view"}])
    assert first not in unsure.recommend(90, again=True)["item"]


def test_a_group_gets_one_list_with_each_ones_prediction(film_model):
    picks = film_model.recommend(["u0", "u1"], 5, explain=True)
    had = film_model.events.frame().filter(pl.col("user").is_in(["u0", "u1"]))
    assert not set(picks["item"]) & set(had["item"])
    each = picks.select("item", "people").explode("people").unnest("people")
    assert each["user"].to_list() == ["u0", "u1"] * 5
    assert_allclose(
        each["prediction"], film_model.predict(each["user", "item"])["prediction"], atol=1e-4
    )
    assert_allclose(picks["prediction"], each["prediction"].to_numpy().reshape(5, 2).mean(1))


def test_a_reason_is_never_something_disliked(film_model):
    taste = film_model.taste()
    taste.rate_many({"i0": 5, "i2": 5, "i4": 1, "i1": 1, "i3": 2})
    picks = taste.recommend(40, explain=True)
    raising = picks["because"].explode().struct.unnest().filter(pl.col("effect") > 0)
    assert (
        set(raising["item"])
        == set(picks["watched"].explode().struct["item"].drop_nulls())
        == {"i0", "i2"}
    )
    assert film_model.taste().recommend(explain=True)["popular"].all()
    for gems in (0, 0.1):
        famous_horror = film_model.recommend(
            basket=["i20", "i22"], among="i1", gems=gems, explain=True
        )
        assert famous_horror["popular", "watched"].row(0) == (True, [])
    assert not picks["popular"][0]


def test_purchases_give_lists_and_refuse_what_needs_ratings(shop_model, tmp_path):
    shop_model.save(tmp_path / "m")
    model = Recommender.load(tmp_path / "m")
    assert_frame_equal(model.events.frame(), shop_model.events.frame())
    assert_frame_equal(model.events.items, shop_model.events.items)
    assert (model.summary()["ratings"], model.summary()["rank"]) == (0, None)
    picks = model.recommend("c1", 3, explain=True, where="in_stock and price < 25")
    assert picks["genres"].to_list() == [["Dairy"]] * 3
    assert picks["prediction", "low", "high"].null_count().row(0) == (3, 3, 3)
    bought = set(model.taste("c1").events()["item"])
    assert not bought & set(picks["item"])
    assert model.recommend("c1", 1, again=True)["item"][0] in bought
    for needs_ratings in (
        lambda: model.predict(("c1", "p1")),
        lambda: model.recommend("c1", order="prediction"),
        lambda: model.taste().rate("p1", 5),
    ):
        with pytest.raises(RecsysError, match="without ratings"):
            needs_ratings()


def test_factors_and_biases_give_the_plain_models_predictions(film_ratings):
    model = Recommender.fit(film_ratings.matrix, rank=3, plain=True, ranking=False)
    user, item = model.user_factors.row(5), model.item_factors.row(9)
    biases = model.user_biases["bias"][5] + model.item_biases["bias"][9]
    expected = np.clip(model.mean + biases + np.dot(user[1:], item[1:]), 1, 5)
    assert model.predict([(user[0], item[0])])["prediction"].item() == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize("solver", ["bayes", "als"])
def test_an_update_takes_in_events_users_items_and_details_once(solver):
    ratings, catalogue = films()
    late = (pl.col("user") == "u2") | (pl.col("item") == "i1") | (pl.col("timestamp") % 10 == 0)
    old = Recommender.fit(
        ratings.remove(late), items=catalogue.remove(item="i1"), solver=solver, rank=3
    )
    new = old.update(ratings.filter(late), items=catalogue.with_columns(price=2))
    assert new.users.to_list() == [*old.users, "u2"]
    assert (len(new.events), new.rank) == (len(ratings), 3)
    assert new.summary()["since_training"]["events"] == len(ratings.filter(late))
    assert new.recommend("u2", 5, where="price = 2")["genres"].to_list() == [["Comedy"]] * 5
    fan, critic = new.predict([("u1", "i1"), ("u0", "i1")])["prediction"]
    assert fan > critic + 0.8
    assert new.update(ratings, items=catalogue.with_columns(price=2)) is new
    assert "u2" not in old.users
    with pytest.raises(RecsysError, match="scale"):
        new.update(ratings.head(1).with_columns(rating=9))


def test_what_is_handed_out_cannot_change_the_model(film_model):
    film_model.summary()["objective"].clear()
    film_model.items.drop_in_place("title")
    assert film_model.summary()["objective"]
    assert "title" in film_model.items.columns
    assert repr(film_model).startswith("Recommender(") and len(repr(film_model)) < 80


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.search("film", -1),
        lambda model: model.item_map("many"),
        lambda model: model.recommend("u0", gems="a lot"),
        lambda model: model.recommend("u0", n=2.5),
        lambda model: model.recommend(),
        lambda model: model.recommend(ratings=["i1"]),
        lambda model: model.taste().rate("i1", "5"),
        lambda model: model.predict([("u0",)]),
        lambda model: model.predict(("u0", "i1", "soon")),
        lambda model: model.similar([]),
    ],
)
def test_a_wrong_value_is_a_recsys_error(film_model, call):
    with pytest.raises(RecsysError):
        call(film_model)


def test_a_used_model_can_be_pickled_and_copied(shop_model):
    ask = {"user": "c0", "where": "price > 3", "explain": True}
    picks = shop_model.recommend(**ask)
    shop_model.factors(), shop_model.similar("p1")
    for other in (pickle.loads(pickle.dumps(shop_model)), copy(shop_model), deepcopy(shop_model)):
        assert other.recommend(**ask).equals(picks)


FORKING = """
import multiprocessing, sys, recsys
model = recsys.Recommender.load(sys.argv[1])

def ask(where):
    try:
        return model.recommend("c0", where=where)["item"].to_list()
    except recsys.RecsysError as error:
        return str(error)

asked = [None, "price > 3"]
wanted = [*map(ask, asked)]
with multiprocessing.get_context("fork").Pool(1) as pool:
    *found, refusal = pool.map_async(ask, [*asked, "price > 4"]).get(60)
assert found == wanted and "spawn" in refusal
"""


def test_a_forked_child_gets_its_lists_or_the_remedy(shop_model, tmp_path):
    shop_model.save(path := tmp_path / "model.recsys")
    subprocess.run([sys.executable, "-c", FORKING, path], check=True)
