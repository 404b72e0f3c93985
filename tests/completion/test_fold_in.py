"""Recursive least squares against the batch solve."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from recsys.completion.fold_in import FEATURE_STRENGTH, FoldIn

ITEM, STARS = st.integers(0, 89), st.floats(1, 5)
STEP = st.one_of(st.tuples(ITEM, STARS), st.tuples(ITEM, st.none()), st.dictionaries(ITEM, STARS))


@pytest.fixture(scope="module")
def model(film_model):
    return film_model._model


def apply(person, ratings, step):
    if isinstance(step, dict):
        person.rate_many(step)
        ratings |= step
    elif step[1] is None:
        person.forget(step[0])
        ratings.pop(step[0], None)
    else:
        person.rate(*step)
        ratings[step[0]] = step[1]


def assert_batch(person, ratings, mean, precision, noise):
    factors, items = person.factors, list(ratings)
    z = factors.regressors[items].astype(float)
    y = (np.array([*ratings.values()]) - factors.offset) / factors.spread - factors.items[items, 0]
    weighted = z.T / (noise + factors.item_noise[items].astype(float))
    covariance = np.linalg.inv(precision + weighted @ z)
    assert_allclose(person.covariance, covariance, rtol=0, atol=1e-8)
    assert_allclose(person.mean, covariance @ (precision @ mean + weighted @ y), rtol=0, atol=1e-8)


def assert_newcomer(person, ratings):
    prior, n = person.factors.newcomer, len(ratings)
    own = prior.pull[list(ratings)].astype(float).sum(0) / np.sqrt(max(n, 1)) - prior.centre
    assert_batch(
        person, ratings, prior.mean + own * n / (n + FEATURE_STRENGTH), prior.precision, prior.noise
    )


@settings(max_examples=60)
@given(st.lists(STEP, max_size=25))
def test_any_order_equals_the_batch_solve(model, steps):
    person, ratings = FoldIn(model.factors), {}
    for step in steps:
        apply(person, ratings, step)
    assert_newcomer(person, ratings)


def test_it_still_does_after_ten_thousand_steps(model):
    rng, person, ratings = np.random.default_rng(0), FoldIn(model.factors), {}
    for item, stars in zip(rng.integers(0, 90, 10_000), rng.integers(0, 6, 10_000), strict=True):
        apply(person, ratings, (int(item), float(stars) or None))
    assert_newcomer(person, ratings)


@settings(max_examples=60)
@given(st.integers(0, 239), st.lists(STEP, max_size=15))
def test_so_it_does_on_top_of_a_trained_user_and_the_terms_add_up(model, user, steps):
    factors, person, ratings = model.factors, FoldIn(model.factors, user, model.history(user)), {}
    for step in steps:
        apply(person, ratings, step)
    assert person.ratings.items() >= ratings.items()
    start = FoldIn(factors, user, person.history)
    assert_batch(
        person, ratings, start.mean, np.linalg.inv(start.covariance), factors.users.noise[user]
    )

    items = np.arange(90)
    baselines, effects = person.terms(items)
    assert_allclose(
        baselines + effects.sum(1),
        factors.distribution(person.posterior(), items[None])[0][0],
        atol=1e-8,
    )


def test_solving_a_trained_user_again_gives_their_fitted_row(model):
    for user in range(0, 240, 20):
        again = FoldIn(model.factors, user, model.history(user)).posterior()
        assert_allclose(again.means[0], model.factors.users.means[user], atol=1e-4)
        assert_allclose(again.variances[0], model.factors.users.variances[user], rtol=1e-4)
