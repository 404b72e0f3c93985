"""Whole fits and updates, on ratings with planted drift and twins."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from recsys import load_ratings
from recsys.completion.biases import baseline_predictions
from recsys.completion.estimation import update_ratings
from recsys.completion.neighbours import LINK_FLOOR, LINK_SHRINKAGE, LINKS
from recsys.compute.cooccurrence import Cooccurrence
from recsys.compute.threads import using_threads
from recsys.dataset.history import Histories, History
from recsys.options.fitting import SOLVER_NAMES, Settings
from recsys.progress import silent
from tests import planted
from tests.completion.fitting import Fitted, fitted, guesses, rmse, split
from tests.planted import films, frame_of, low_rank, observed

QUICK = {"rank": 2, "sweeps": 8}


def moody():
    """Each user rates in eight sittings, a month apart, and has a mood in each."""
    frame, rng = frame_of(observed(low_rank(300, 200, 2, 0), 0.3, 0.5, 0)), np.random.default_rng(1)
    sittings = rng.integers(0, 8, len(frame))
    moods = rng.normal(0, 0.5, (300, 8))[frame["user"].str.slice(1).cast(int), sittings]
    times = 1_600_000_000 + 2_600_000 * sittings + rng.integers(0, 3600, len(frame))
    return frame.with_columns(rating=pl.col("rating") + moods, timestamp=times)


def twins():
    """Items 2j and 2j + 1 are mostly had together, and share a quirk of each user's."""
    rng = np.random.default_rng(2)
    quirks = rng.normal(0, 0.6, (400, 60)).repeat(2, axis=1)
    seen = (rng.random((400, 60)) < 0.3).repeat(2, axis=1) & (rng.random((400, 120)) < 0.9)
    values = low_rank(400, 120, 2, 0) + quirks + rng.normal(0, 0.4, (400, 120))
    return frame_of(csr_array(values * seen))


def test_planted_drift_is_found_and_intervals_are_honest_with_a_date_and_without():
    train, test = split(moody())
    fit, plain = fitted(train, **QUICK), fitted(train, plain=True, **QUICK)
    assert (fit.record["drift"], plain.record["drift"]) == (True, False)
    assert np.argmax(fit.model.drift.variances) == 1
    assert rmse(fit, test) < 0.85 * rmse(plain, test)
    assert fit.record["held_out"]["model"] < 0.9 * fit.record["held_out"]["factors"]
    for pairs in (test, test.drop("timestamp")):
        mean, deviation = guesses(fit, pairs)
        assert 0.77 < np.mean(np.abs(mean - test["rating"].to_numpy()) < 1.2816 * deviation) < 0.84


@pytest.mark.parametrize("rank", [{"rank": 2}, {}])
def test_the_record_can_be_saved_when_only_a_sample_was_compared(rank, monkeypatch):
    monkeypatch.setattr("recsys.completion.validation.MOST_COMPARED", 200)
    record = fitted(moody(), sweeps=4, **rank).record
    assert json.loads(json.dumps(record))["beats_mean"] is True


def test_with_shuffled_dates_and_no_twins_it_is_the_plain_model():
    train, test = split(moody().with_columns(pl.col("timestamp").shuffle(0)))
    fit = fitted(train, **QUICK)
    assert not fit.record["drift"] and not fit.record["neighbours"]
    assert rmse(fit, test) == pytest.approx(rmse(fitted(train, plain=True, **QUICK), test))


def test_twins_become_neighbours_and_a_newcomers_rating_of_one_lifts_the_other():
    train, test = split(twins())
    fit = fitted(train, **QUICK)
    assert rmse(fit, test) < 0.9 * rmse(fitted(train, plain=True, **QUICK), test)
    rows = fit.events.catalogue.ids.rows([f"i{j}" for j in range(120)])
    assert (
        fit.model.neighbours.weights.argmax(axis=1)[rows].tolist()
        == rows[np.arange(120) ^ 1].tolist()
    )
    fan = Histories.of([History.of(rows[:1], [3.0])])
    lifted, unlifted = (
        model.fold_in(fan).predict(np.zeros(120, int), rows)[0]
        for model in (fit.model, replace(fit.model, neighbours=None))
    )
    assert np.argmax(lifted - unlifted) == 1 and lifted[1] > unlifted[1] + 0.3


def test_the_neighbours_weights_equal_the_dense_formula():
    events, model, _ = fitted(twins(), **QUICK)
    cells, seen = events.matrix.tocoo(), events.interactions.toarray()
    means = replace(model, neighbours=None).predict(events.histories, cells.row, cells.col)[0]
    errors = np.zeros(events.shape)
    errors[cells.coords] = (cells.data - means) / model.factors.spread
    both = seen.T @ seen
    inverse = np.linalg.inv(both + np.sqrt(seen.sum()) * np.eye(120))
    partial = np.maximum(-inverse / np.sqrt(np.outer(inverse.diagonal(), inverse.diagonal())), 0)
    partial *= partial >= np.sort(partial)[:, [-LINKS]]
    weights = partial * np.maximum(errors.T @ errors / (both + LINK_SHRINKAGE) + LINK_FLOOR, 0)
    assert_allclose(model.neighbours.weights.toarray(), weights, atol=1e-4)


def test_on_a_few_dozen_ratings_it_is_no_worse_than_the_biases():
    ours, theirs = [], []
    for seed in range(6):
        frame = films(12, 10, seed)[0].sample(fraction=1, shuffle=True, seed=seed)
        fit, test = fitted(frame[:32]), frame[32:]
        rows = fit.events.user_ids.rows(test["user"]), fit.events.catalogue.ids.rows(test["item"])
        known = (rows[0] >= 0) & (rows[1] >= 0)
        truth = test["rating"].to_numpy()
        ours += [*(guesses(fit, test)[0] - truth)[known]]
        theirs += [*(baseline_predictions(fit.events.matrix, *rows)["biases"] - truth)[known]]
    assert np.mean(np.square(ours)) <= np.mean(np.square(theirs)) + 1e-6


def test_the_record_is_json_and_says_whether_the_model_beats_the_mean_and_converged():
    noise = fitted(frame_of(observed(np.zeros((40, 30)), 0.3, 1, 0))).record
    stages = {}
    real = fitted(
        films()[0], progress=lambda stage, done: stages.setdefault(stage, []).append(done)
    )
    assert (noise["beats_mean"], real.record["beats_mean"]) == (False, True)
    assert json.loads(json.dumps(real.record)) == real.record and real.record["converged"]
    assert all(shares == sorted(shares) and shares[-1] <= 1 for shares in stages.values())
    hasty = fitted(real.events, rank=3, sweeps=1, plain=True).record
    assert (hasty["converged"], hasty["held_out"], hasty["beats_mean"]) == (False, None, None)


@pytest.mark.parametrize("rated", [1, 3, 12, 400])
@pytest.mark.parametrize("solver", ["bayes", "als"])
def test_a_handful_of_ratings_among_unrated_repeated_and_undated_rows_train(rated, solver):
    events = load_ratings(pl.concat([films()[0], films(seed=1)[0]]))
    rng, rows = np.random.default_rng(0), events.rows
    ratings = np.where(rng.permutation(len(rows)) < rated, rows.ratings, np.nan)
    rows = replace(
        rows, ratings=ratings, times=np.where(rng.random(len(rows)) < 0.3, np.nan, rows.times)
    )
    events = replace(events, histories=replace(events.histories, events=rows))
    model = fitted(events, solver=solver, sweeps=5).model
    model.check(events.shape)
    users = np.append(np.arange(240), -1)
    mean, deviation = model.predict(events.histories, users, np.zeros(241, int))
    assert ((mean > 0) & (mean < 6) & (deviation < 3)).all()
    assert_allclose(mean[:-1][np.diff(events.matrix.indptr) == 0], mean[-1])


@pytest.mark.parametrize("solver", ["als", "cd"])
def test_a_stated_penalty_is_the_one_in_the_objective(solver):
    events, model, record = fitted(films()[0], solver=solver, rank=0, penalty=30.0, plain=True)
    cells, (users, items) = events.matrix.tocoo(), events.shape
    design = np.hstack([np.eye(users)[cells.row], np.eye(items)[cells.col]])
    counts = np.bincount(cells.col)
    penalties = 30 * np.append(np.ones(users), np.sqrt(counts / counts.mean()))
    centred = cells.data - cells.data.mean()
    best = design @ np.linalg.solve(design.T @ design + np.diag(penalties), design.T @ centred)
    found = model.predict(events.histories, cells.row, cells.col)[0]
    assert record["penalty"] == 30
    assert_allclose(found - cells.data.mean(), best, atol=5e-3)


def test_a_small_update_keeps_the_neighbours_and_learns_a_new_item():
    late = pl.col("item") == "i7"
    train, test = split(twins().with_columns(pl.col("rating") + 2 * late))
    old = fitted(train.remove(late), rank=2, sweeps=8)
    events = old.events.merged(load_ratings(train.filter(late)))
    with using_threads(1):
        model, record = update_ratings(old.model, old.record, events, None, Settings(), silent)
    model.check(events.shape)
    assert np.array_equal(model.neighbours.weights.data, old.model.neighbours.weights.data)
    new = Fitted(events, model, record)
    assert rmse(new, test.filter(late)) < 0.6 * rmse(old, test.filter(late))
    assert rmse(new, test.remove(late)) < 1.005 * rmse(old, test.remove(late))


@pytest.mark.parametrize("solver", SOLVER_NAMES)
def test_an_update_with_new_users_and_items_is_about_as_good_as_training_again(solver):
    train, test = split(moody() if solver == "bayes" else twins())
    late = (
        pl.col("user").str.ends_with("17")
        | pl.col("item").str.ends_with("7")
        | (pl.row_index() % 20 == 0)
    )
    old = fitted(train.remove(late), solver=solver, rank=2, sweeps=8)
    events = old.events.merged(load_ratings(train.filter(late)))
    with using_threads(1):
        given = events, Cooccurrence(events.interactions), Settings(sweeps=8), silent
        model, record = update_ratings(old.model, old.record, *given)
    model.check(events.shape)
    assert record.keys() == old.record.keys()
    assert (record["drift"], record["neighbours"]) == (solver == "bayes", solver != "bayes")
    again = rmse(fitted(train, solver=solver, rank=2, sweeps=8), test)
    assert rmse(Fitted(events, model, record), test) < 1.02 * again


def test_very_many_ratings_are_warmed_up_and_refitted_briefly_with_no_loss(monkeypatch):
    frame = planted.frame_of(planted.observed(planted.low_rank(1500, 500, 4, 0), 0.35, 0.5, 0))
    train, test = split(frame, 0.05)
    usual = fitted(train, plain=True)
    monkeypatch.setattr("recsys.dataset.splits.MOST_HELD", 8000)
    monkeypatch.setattr("recsys.completion.validation.ENOUGH_HELD", 8000)
    monkeypatch.setattr("recsys.compute.blocks.BLOCK_USERS", 300)
    monkeypatch.setattr("recsys.completion.problem.LEAST_SAMPLE", 50_000)
    brief = fitted(train, plain=True)
    assert brief.model.factors.rank == usual.model.factors.rank == 4
    assert brief.record["converged"] and len(brief.record["objective"]) == 2
    assert rmse(brief, test) == pytest.approx(rmse(usual, test), abs=0.002)
