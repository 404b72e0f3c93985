import re
from dataclasses import replace
from datetime import datetime
from functools import partial

import numpy as np
import polars as pl
import pytest

import recsys
from recsys import EvaluationProtocol, Recommender, RecsysError, load_ratings
from recsys.dataset.splits import at_random
from recsys.evaluation import held_out, trial
from recsys.evaluation.report import write_report
from recsys.options.fitting import SOLVER_NAMES
from tests.planted import frame_of, low_rank, observed

QUICK = {"rank": 3, "sweeps": 8}
evaluate = partial(recsys.evaluate, implicit=False)


def mask(events, split):
    return held_out.masks(events, EvaluationProtocol(split), 0)[0]


def by_hand(lists, wanted, k=10):
    """NDCG, recall and hit rate."""
    gains, recalls = [], []
    for (user,), own in wanted.group_by("user"):
        items = set(own["item"])
        hits = [place for place, item in enumerate(list(lists(user))[:k]) if item in items]
        ideal = sum(1 / np.log2(place + 2) for place in range(min(k, len(items))))
        gains.append(sum(1 / np.log2(place + 2) for place in hits) / ideal)
        recalls.append(len(hits) / len(items))
    return pytest.approx((np.mean(gains), np.mean(recalls), np.mean(np.array(recalls) > 0)))


def of_lists(scores, k=10):
    return scores[f"ndcg{k}"], scores[f"recall{k}"], scores["hit_rate"]


@pytest.fixture(scope="module")
def parts(film_ratings):
    held = at_random(len(film_ratings), 7)
    train = film_ratings.take(~held)
    return train, film_ratings.take(held).frame(), Recommender.fit(train)


def test_it_scores_exactly_what_the_recommender_delivers(parts):
    train, test, model = parts
    result, known, guesses = evaluate(train, test), train.frame(), model.predict(test)
    errors = (guesses["prediction"] - test["rating"]).to_numpy()
    liked = test.filter(pl.col("rating") >= 4)
    assert (result["rank"], result["test_ratings"]) == (model.rank, len(test))
    assert result["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert result["mae"] == pytest.approx(np.abs(errors).mean())
    assert result["coverage80"] == test["rating"].is_between(guesses["low"], guesses["high"]).mean()
    assert result["order"] == "taste"
    assert of_lists(result) == by_hand(lambda u: model.recommend(u, order="taste")["item"], liked)
    assert evaluate(model, test) == result

    baselines = result["baselines"]
    famous = known["item"].value_counts().sort("count", "item", descending=[True, False])["item"]
    assert of_lists(baselines["popularity"]) == by_hand(
        lambda u: famous.filter(~famous.is_in(known.filter(user=u)["item"].implode())), liked
    )
    spread = ((test["rating"] - known["rating"].mean()) ** 2).mean() ** 0.5
    assert baselines["global_mean"]["rmse"] == pytest.approx(spread)
    assert result["rmse"] < baselines["biases"]["rmse"] < spread
    assert result["ndcg10"] > baselines["popularity"]["ndcg10"]
    assert result["novelty"] > baselines["popularity"]["novelty"] > 0
    for bands in (result["by_user_activity"], result["by_item_popularity"]):
        total = sum(band["test_ratings"] * band["rmse"] ** 2 for band in bands)
        assert total == pytest.approx(errors @ errors)


def test_purchases_are_scored_from_a_date_with_repeats_or_without(purchases):
    cutoff = datetime(2024, 5, 1)
    rows = purchases.frame()
    past, future = rows.filter(pl.col("time") < cutoff), rows.filter(pl.col("time") >= cutoff)
    future = future.join(past, on="user", how="semi")
    fame = dict(past.unique(["user", "item"])["item"].value_counts().rows())

    def most_bought(user):
        own = dict(past.filter(user=user)["item"].value_counts().rows())
        return sorted(fame, key=lambda item: (-own.get(item, 0), -fame[item], item))

    again = evaluate(purchases, split="date", cutoff="2024-05-01", again=True)
    assert (again["rmse"], again["mae"], again["coverage80"], again["rank"]) == (None,) * 4
    assert (again["order"], again["train_events"]) == ("score", len(past))
    assert of_lists(again["baselines"]["own_most_bought"]) == by_hand(most_bought, future)
    assert again["ndcg10"] > again["baselines"]["recent_popularity"]["ndcg10"]

    new = evaluate(purchases, cutoff=cutoff)
    wanted = future.join(past, on=["user", "item"], how="anti")
    assert new["scored_users"] == wanted["user"].n_unique()
    assert new["ndcg10"] > new["baselines"]["popularity"]["ndcg10"]


def test_the_last_split_holds_out_each_users_last_event(purchases):
    held = mask(purchases, "last")
    test, everything = purchases.take(held).frame(), purchases.frame()
    assert test.select("user", "time").equals(
        everything.group_by("user", maintain_order=True).agg(pl.max("time"))
    )
    assert held_out.comes_later(purchases.take(~held), purchases.take(held))


def test_a_random_split_keeps_a_pairs_events_together(purchases):
    held = mask(purchases, "random")
    train, test = purchases.take(~held), purchases.take(held)
    assert test.frame().join(train.frame(), on=["user", "item"]).is_empty()
    assert not held_out.comes_later(train, test)


@pytest.mark.parametrize("how", ["test file", "random", "time"])
def test_changing_the_test_events_changes_no_prediction_or_list(film_ratings, monkeypatch, how):
    delivered, of_users = [], trial.Tester.of_users

    def spy(tester, test, rivals):
        lists = pl.concat(tester.model.recommend_all(order=tester.protocol.order))
        delivered.append((tester.model.predict(test.frame()), lists, test.frame()["rating"]))
        return of_users(tester, test, rivals)

    monkeypatch.setattr(trial.Tester, "of_users", spy)
    held = mask(film_ratings, how.replace("test file", "random"))
    rows = film_ratings.rows
    rows = replace(rows, ratings=np.where(held, 20 - rows.ratings, rows.ratings))
    histories = replace(film_ratings.histories, events=rows)
    for events in (film_ratings, replace(film_ratings, histories=histories, scale=(1.0, 19.0))):
        if how == "test file":
            evaluate(events.take(~held), events.take(held), sweeps=5)
        else:
            evaluate(events, split=how, sweeps=5)
    assert [one.equals(other) for one, other in zip(*delivered, strict=True)] == [True, True, False]


@pytest.mark.parametrize("solver", ["bayes", "als"])
def test_intervals_cover_four_fifths_of_gaussian_ratings(solver):
    frame = frame_of(observed(low_rank(600, 300, 3, 0), 0.25, 0.5, 0))
    result = evaluate(frame, solver=solver, ranking=False, **QUICK)
    assert result["coverage80"] == pytest.approx(0.8, abs=0.035)


def test_folds_score_every_rating(film_ratings):
    result = evaluate(film_ratings, split="folds", folds=3, **QUICK)
    assert result["test_ratings"] == len(film_ratings)


def test_newcomers_gain_from_their_ratings(film_ratings):
    steps = evaluate(film_ratings, split="newcomers", **QUICK)["newcomers"]
    assert [step["ratings"] for step in steps] == [0, 1, 3, 5, 10, 20]
    assert steps[0]["rmse"] > steps[2]["rmse"] > steps[5]["rmse"]
    assert all(step["ndcg10"] > step["popularity_ndcg10"] for step in steps[2:])


def test_newcomers_need_no_ratings(film_ratings):
    result = evaluate(film_ratings.frame().drop("rating"), split="newcomers", ranking=False)
    assert result["rmse"] is None and result["ndcg10"] > 0


def test_all_solvers_are_compared_in_a_report_that_needs_no_network(film_ratings, tmp_path):
    result = evaluate(film_ratings, solver="all", sweeps=4, ranking=False)
    assert tuple(row["solver"] for row in result["solvers"]) == SOLVER_NAMES
    assert all(row["rmse"] < result["baselines"]["biases"]["rmse"] for row in result["solvers"])
    alone = evaluate(
        film_ratings, solver="als", plain=True, sweeps=4, ranking=False, implicit=False
    )
    assert result["solvers"][1]["rmse"] == alone["rmse"]
    write_report(result, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.count("<svg") == 5
    assert all(f"{row['rmse']:.4f}" in page for row in result["solvers"])
    assert not re.search(r"<script|src=|href=|url\(http", page)


def test_the_bundled_sample_keeps_its_accuracy():
    result = evaluate(load_ratings())
    assert result["rmse"] < 0.772
    assert result["ndcg10"] > 0.275
    assert 0.77 < result["coverage80"] < 0.84


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"solver": "nonsense"}, "no solver"),
        ({"rank": 3}, "scored as it is"),
        ({"split": "time"}, "not both"),
        ({"k": 0}, "from 1 to"),
        ({"order": "best"}, "no order"),
        ({"save_split": "here"}, "not both"),
        ({"split": "basket"}, "do not come in baskets"),
    ],
)
def test_wrong_options_are_refused(parts, options, message):
    with pytest.raises(RecsysError, match=message):
        evaluate(parts[2], parts[1], **options)


def test_splits_that_cannot_be_made_are_refused(film_ratings):
    frame = film_ratings.frame()
    with pytest.raises(RecsysError, match="needs usable dates"):
        evaluate(frame.drop("time"), split="time")
    with pytest.raises(RecsysError, match="run from 2020-09-13 to 2020-09-13"):
        evaluate(frame, cutoff="2030-01-01")
    with pytest.raises(RecsysError, match="too few"):
        evaluate(frame.head(5))
    with pytest.raises(RecsysError, match="over 20 items"):
        evaluate(frame.group_by("user").head(5), split="newcomers")
