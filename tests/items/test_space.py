"""The item space, against its plain dense definition."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from recsys.items.space import ItemSpace

ITEMS = 40


def unit(rows):
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize(("implicit", "rating"), [(6, 3), (6, 0), (0, 0)])
def test_every_way_of_asking_gives_the_dense_similarity(implicit, rating, typed):
    rng = np.random.default_rng(0)
    users, order = rng.integers(0, 9, ITEMS), rng.permutation(ITEMS)
    chosen, liked = unit(rng.normal(size=(ITEMS, implicit))), rng.normal(size=(ITEMS, 1 + rating))
    terms = unit(rng.random((ITEMS, 8)) * (rng.random((ITEMS, 8)) < 0.25))
    types = rng.integers(-1, 3, ITEMS) if typed else np.full(ITEMS, -1)
    by_rank = chosen[order].astype(np.float32), csr_array(terms[order].astype(np.float32))
    space = ItemSpace(order.argsort(), *by_rank, liked.astype(np.float32), users, types)

    kept = (users / (users + 5))[:, None]
    vectors = np.hstack([kept * chosen, kept * unit(liked[:, 1:]), (1 + kept) / 2 * terms])
    wanted = unit(vectors) @ vectors.T / np.sqrt(1 + bool(implicit) + bool(rating))
    every, few = np.arange(ITEMS), np.array([7, 3, 7])
    mean = np.average(wanted[few], axis=0, weights=[1, 2, 3])
    assert_allclose(space.mean_similarity(few, np.array([1, 2, 3])), mean, atol=1e-5)
    if typed:
        wanted = (np.maximum(wanted, 0) + (np.equal.outer(types, types) & (types >= 0))) / 2
    assert_allclose(space.similarity(every), wanted, atol=1e-5)
    assert_allclose(space.similarity(every, few), wanted[:, few], atol=1e-5)
    assert_allclose(space.paired(every[:, None], every), wanted, atol=1e-5)
