"""The compiled fold-in against dense solves."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from scipy.stats import norm

from recsys.completion import fold_in, rating_model
from recsys.completion.drift import Drift
from recsys.completion.neighbours import Neighbours
from recsys.dataset.history import Histories, History
from tests.completion.fitting import fitted
from tests.planted import films

ITEMS = np.arange(90)
FIRST = np.zeros(90, int)
NOTHING = st.just(np.nan)
TIME = st.one_of(NOTHING, st.integers(0, 600), st.integers(0, 10**8))
EVENTS = st.lists(
    st.tuples(st.integers(0, 89), st.one_of(NOTHING, st.floats(1, 5)), TIME), max_size=14
)
USER = st.sampled_from([-1, -1, 0, 7, 100])


@pytest.fixture(scope="module")
def trained():
    ratings, catalogue = films()
    return fitted(ratings, items=catalogue)


@pytest.fixture(scope="module")
def model(trained):
    """With a drift and neighbours of its own, whatever validation made of them."""
    rng = np.random.default_rng(0)
    weights = rng.random((90, 90)) * (rng.random((90, 90)) < 0.2) * (1 - np.eye(90)) / 20
    neighbours = Neighbours(csr_array(weights, dtype=np.float32), 0.8)
    return replace(trained.model, drift=Drift((0.3, 0.2, 0.1)), neighbours=neighbours)


def history_of(events, user):
    return replace(History.of(*zip(*events, strict=True)), user=user)


def regressors(factors):
    return np.column_stack([np.ones(90), factors.items[:, 1:]])


def covariance(drift, left, right):
    """A matrix for each process; zero wherever a date is missing."""
    gaps = np.abs(np.subtract.outer(left, right))
    parts = zip(drift.variances, drift.lifetimes, strict=True)
    return np.nan_to_num([variance * np.exp(-gaps / lifetime) for variance, lifetime in parts])


def dense(model, history, times):
    """The baseline, the drift, and each rating's effect on every item; and the precision."""
    factors, new = model.factors, model.factors.newcomer
    latest = {i: (y, t) for i, y, t in zip(*history.columns[:3], strict=True) if not np.isnan(y)}
    rated, n = list(latest), len(latest)
    y, when = np.reshape([*latest.values()], (n, 2)).T
    y = (y - factors.offset) / factors.spread - factors.items[rated, 0]
    every, biases = regressors(factors).astype(float), factors.items[:, 0].astype(float)
    z, uncertain = every[rated], np.diag([0, *factors.item_variances[rated, 1:].sum(0)])
    if history.user >= 0:
        weights = np.full(n, 1 / float(factors.users.noise[history.user]))
        precision = factors.precision + uncertain / factors.users.noise[history.user]
        shift = factors.precision @ factors.prior_means[history.user]
    else:
        settled = (n / new.settled_count) ** 2
        own = new.pull[rated].sum(0) / np.sqrt(n) - new.centre if n else 0
        weights = (1 - settled) / (new.noise + factors.item_noise[rated]) + settled / new.noise
        precision = (1 - settled) * new.precision + settled * (
            factors.precision + uncertain / new.noise
        )
        shift = (1 - settled) * new.precision @ (new.mean + own * n / (n + new.feature_strength))
        shift += settled * factors.precision @ (own + [1, np.log1p(n)] @ new.activity)
        biases += new.audience * (1 - settled) * new.novelty_strength / (new.novelty_strength + n)
    precision = precision + z.T * weights @ z
    along = every @ np.linalg.inv(precision)
    baseline, effects = along @ shift, along @ z.T * weights * y
    errors = y - (baseline + effects.sum(1))[rated]

    alpha = np.linalg.solve(covariance(model.drift, when, when).sum(0) + np.eye(n), errors)
    last = np.fmax.reduce(when, initial=np.nan)
    later = covariance(model.drift, last, when)[-1] @ alpha
    drift = np.where(np.isnan(times), later, covariance(model.drift, times, when).sum(0) @ alpha)
    near = model.neighbours.weights.toarray()[:, rated]
    effects += model.neighbours.strength * near * alpha / (0.01 + near.sum(1, keepdims=True))
    whole = np.zeros((90, 90))
    whole[:, rated] = factors.spread * effects
    baseline = factors.offset + factors.spread * (baseline + biases)
    return baseline, factors.spread * drift, whole, precision


@settings(max_examples=80)
@given(EVENTS, USER, st.lists(TIME, min_size=1, max_size=5))
def test_predictions_and_their_terms_equal_a_dense_solve(model, events, user, times):
    history, times = history_of(events, user), np.resize(np.array(times, float), 90)
    baseline, drift, effects, _ = dense(model, history, times)
    posteriors = model.fold_in(Histories.of([history]))
    found = posteriors.predict(FIRST, ITEMS, times)[0]
    assert_allclose(found, baseline + drift + effects.sum(1), atol=2e-5)
    terms = posteriors.terms(FIRST, ITEMS, times)
    assert_allclose(terms.baseline, baseline, atol=2e-5)
    assert_allclose(terms.drift, drift, atol=2e-5)
    assert_allclose(terms.effects.toarray(), effects, atol=2e-5)
    latest = history.latest_ratings()
    assert terms.ratings.tolist() == [latest[item] for item in terms.effects.indices]


@settings(max_examples=20)
@given(EVENTS, USER)
def test_so_do_the_variance_the_chance_of_liking_and_the_information(model, events, user):
    factors, history = model.factors, history_of(events, user)
    precision, z = dense(model, history, np.zeros(90))[3], regressors(factors)
    noise = factors.item_noise + (factors.newcomer.noise if user < 0 else factors.users.noise[user])
    posteriors = model.fold_in(Histories.of([history]))
    mean, deviation = posteriors.predict(FIRST, ITEMS)[:2]
    variance = noise + z**2 @ (1 / precision.diagonal())
    assert_allclose(deviation, factors.spread * np.sqrt(variance), rtol=1e-4)
    assert_allclose(
        posteriors.predict(FIRST, ITEMS).liking, norm.sf(3.5, mean, deviation), atol=1e-9
    )
    gain = np.log1p(np.diag(z @ np.linalg.solve(precision, z.T)) / noise) / 2
    assert_allclose(posteriors.information_gain(0, ITEMS), gain, rtol=1e-3)


@settings(max_examples=20)
@given(st.lists(st.tuples(EVENTS, USER), min_size=2, max_size=4), st.integers(0, 99))
def test_people_together_and_pairs_in_any_order_get_what_each_gets_alone(model, people, seed):
    histories, rng = [history_of(*person) for person in people], np.random.default_rng(seed)
    who, items = rng.integers(0, len(people), 30), rng.integers(-1, 90, 30)
    together = model.fold_in(Histories.of(histories))
    found, effects = np.array(together.predict(who, items)), together.terms(who, items).effects
    for pair, person in enumerate(who):
        alone, own = model.fold_in(Histories.of([histories[person]])), (FIRST[:1], items[[pair]])
        assert_allclose(found[:, [pair]], alone.predict(*own), rtol=1e-12)
        assert_allclose(effects[[pair]].toarray(), alone.terms(*own).effects.toarray(), atol=1e-12)


def test_a_used_model_copies_and_leaves_no_trace_for_the_next_call(model, trained):
    def asked(model):
        posteriors = model.fold_in(trained.events.histories, np.array([3, 8]))
        people = ITEMS % 2
        effects = posteriors.terms(people, ITEMS).effects.toarray()
        posteriors.agreements(model.neighbours.weights)
        return np.column_stack([*posteriors.predict(people, ITEMS), effects])

    first = asked(model)
    assert not fold_in._scratch.marks.any()
    assert np.array_equal(asked(pickle.loads(pickle.dumps(model))), first)


def test_predict_works_in_batches_and_takes_unknown_ids(model, trained, monkeypatch):
    monkeypatch.setattr(rating_model, "BATCH", 300)
    known, rng = trained.events.histories, np.random.default_rng(0)
    users, items = rng.integers(-1, 240, 2000), rng.integers(-1, 90, 2000)
    times = rng.choice([np.nan, *known.events.times[:3]], 2000)
    everyone = model.fold_in(Histories.of([*(known[user] for user in range(240)), History.of()]))
    expected = everyone.predict(users % 241, items, times)[:2]
    assert_allclose(model.predict(known, users, items, times), expected, atol=2e-5)
    assert np.shape(model.predict(known, users[:0], items[:0], None)) == (2, 0)


@pytest.mark.parametrize("solver", ["bayes", "als", "spectral"])
def test_solving_the_trained_users_again_gives_their_rows(solver):
    events, model, _ = fitted(films()[0], solver=solver, rank=3, sweeps=6)
    again = model.fold_in(replace(events.histories, trained=~events.histories.trained))
    assert_allclose(again.means, model.factors.users.means, atol=1e-5)


def test_a_stranger_with_a_long_history_gets_nearly_the_trained_users_answer(trained):
    known, factors = trained.events.histories, trained.model.factors
    soon = replace(factors, newcomer=replace(factors.newcomer, settled_count=10.0))
    strangers = replace(known, users=np.full(240, -1))
    pairs = np.arange(240).repeat(90), np.tile(ITEMS, 240)
    model = replace(trained.model, factors=soon)
    apart = np.subtract(*(model.fold_in(who).predict(*pairs)[0] for who in (known, strangers)))
    assert np.sqrt(np.mean(apart**2)) < 0.005


def test_parts_of_the_wrong_size_are_refused(model):
    factors, weights = model.factors, model.neighbours.weights.copy()
    model.check((240, 90))
    weights.indices[3] = 90
    wrong = [
        {"neighbours": Neighbours(weights)},
        {"neighbours": Neighbours(model.neighbours.weights[:-1])},
        {"drift": Drift((0.1, 0.1))},
        {"factors": replace(factors, prior_means=None)},
        {"factors": replace(factors, item_variances=factors.item_variances[:, 1:])},
        {"factors": replace(factors, newcomer=replace(factors.newcomer, pull=factors.items[1:]))},
    ]
    for parts in wrong:
        with pytest.raises(ValueError):
            replace(model, **parts).check((240, 90))
    with pytest.raises(ValueError):
        model.check((241, 90))
