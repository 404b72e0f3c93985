import re
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from recsys import Recommender, RecsysError, evaluate
from recsys.dataset.splits import at_random
from recsys.evaluation import protocols
from recsys.evaluation.report import write_report
from recsys.settings import SOLVER_NAMES
from tests.planted import frame_of, low_rank, observed

QUICK = {"rank": 3, "sweeps": 8}


def by_hand(lists, test):
    gains, recalls = [], []
    for (user,), liked in test.filter(pl.col("rating") >= 4).group_by("user"):
        hits = [place for place, item in enumerate(lists(user)) if item in liked["item"]]
        ideal = sum(1 / np.log2(place + 2) for place in range(min(10, len(liked))))
        gains.append(sum(1 / np.log2(place + 2) for place in hits) / ideal)
        recalls.append(len(hits) / len(liked))
    return pytest.approx((np.mean(gains), np.mean(recalls)))


def test_it_scores_exactly_what_the_recommender_delivers(film_ratings):
    held = at_random(len(film_ratings), 7)
    train, test = film_ratings.take(~held), film_ratings.take(held).frame()
    result, model, known = evaluate(train, test), Recommender.fit(train), train.frame()
    guesses = model.predict(test)
    errors = (guesses["prediction"] - test["rating"]).to_numpy()
    assert (result["rank"], result["test_ratings"]) == (model.rank, len(test))
    assert result["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert result["mae"] == pytest.approx(np.abs(errors).mean())
    assert result["coverage80"] == test["rating"].is_between(guesses["low"], guesses["high"]).mean()
    assert (result["ndcg10"], result["recall10"]) == by_hand(
        lambda u: model.recommend(u)["item"], test
    )
    assert evaluate(model, test) == result

    mean, biases, popularity = result["baselines"].values()
    famous = known["item"].value_counts().sort("count", "item", descending=[True, False])["item"]
    unseen = by_hand(
        lambda u: famous.filter(~famous.is_in(known.filter(user=u)["item"].implode()))[:10], test
    )
    assert (popularity["ndcg10"], popularity["recall10"]) == unseen
    assert mean["rmse"] == pytest.approx(
        ((test["rating"] - known["rating"].mean()) ** 2).mean() ** 0.5
    )
    assert result["rmse"] < biases["rmse"] < mean["rmse"]
    assert result["ndcg10"] > popularity["ndcg10"]
    for bands in (result["by_user_activity"], result["by_item_popularity"]):
        assert sum(b["test_ratings"] * b["rmse"] ** 2 for b in bands) == pytest.approx(
            errors @ errors
        )


@pytest.mark.parametrize("how", ["test file", "random", "time"])
def test_changing_the_test_ratings_changes_no_prediction(film_ratings, monkeypatch, how):
    delivered, run_trial = [], protocols.run_trial

    def spy(model, test):
        delivered.append((model.predict(test), pl.concat(model.recommend_all()), test["rating"]))
        return run_trial(model, test)

    monkeypatch.setattr(protocols, "run_trial", spy)
    [held] = protocols._masks(film_ratings, how.replace("test file", "random"), 5, 0)
    changed = replace(film_ratings, matrix=film_ratings.matrix.copy())
    changed.matrix.data[held] = 20 - changed.matrix.data[held]
    for ratings in (film_ratings, changed):
        if how == "test file":
            evaluate(ratings.take(~held), ratings.take(held), sweeps=5)
        else:
            evaluate(ratings, split=how, sweeps=5)
    assert [one.equals(other) for one, other in zip(*delivered, strict=True)] == [True, True, False]


@pytest.mark.parametrize("solver", ["bayes", "als"])
def test_intervals_cover_four_fifths_of_gaussian_ratings(solver):
    frame = frame_of(observed(low_rank(600, 300, 3, 0), 0.25, 0.5, 0))
    assert evaluate(frame, solver=solver, ranking=False, **QUICK)["coverage80"] == pytest.approx(
        0.8, abs=0.035
    )


def test_folds_score_every_rating(film_ratings):
    assert evaluate(film_ratings, split="folds", folds=3, **QUICK)["test_ratings"] == len(
        film_ratings
    )


def test_newcomers_gain_from_their_ratings(film_ratings):
    steps = evaluate(film_ratings, split="newcomers", **QUICK)["newcomers"]
    assert [step["ratings"] for step in steps] == [0, 1, 3, 5, 10, 20]
    assert steps[0]["rmse"] > steps[2]["rmse"] > steps[5]["rmse"]
    assert all(step["ndcg10"] > step["popularity_ndcg10"] for step in steps[2:])


def test_all_solvers_are_compared_in_a_report_that_needs_no_network(film_ratings, tmp_path):
    result = evaluate(film_ratings, solver="all", sweeps=4, ranking=False)
    assert tuple(row["solver"] for row in result["solvers"]) == SOLVER_NAMES
    assert all(row["rmse"] < result["baselines"]["biases"]["rmse"] for row in result["solvers"])
    write_report(result, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.count("<svg") == 5
    assert all(f"{row['rmse']:.4f}" in page for row in result["solvers"])
    assert not re.search(r"<script|https?:|src=", page)


def test_splits_that_cannot_be_made_are_refused(film_ratings):
    with pytest.raises(RecsysError, match="needs usable dates"):
        evaluate(film_ratings.frame(), split="time")
    with pytest.raises(RecsysError, match="too few"):
        evaluate(film_ratings.frame().head(5))
    with pytest.raises(RecsysError, match="over 20 ratings"):
        evaluate(film_ratings.frame().group_by("user").head(5), split="newcomers")
