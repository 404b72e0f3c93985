"""Each compiled part against plain NumPy."""

from collections import defaultdict
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax

from recsys.compute.cooccurrence import Cooccurrence
from recsys.dataset.catalogue import Catalogue
from recsys.dataset.content import content_of
from recsys.dataset.history import Histories, History
from recsys.ranking.fitting_kernels import highest
from recsys.ranking.implicit_als import fit_als
from recsys.ranking.linking import Sequences, ease_weights, pruned
from recsys.ranking.operators import Asked, Embedding, Links, Overlap, rows_of
from recsys.ranking.recipe import RECIPE
from recsys.ranking.softmax import Choices, fit_softmax
from recsys.ranking.top import best_under
from recsys.ranking.weightings import Weighting
from tests.ranking.making import events_of


def sparse(rng, shape, share):
    return csr_array((rng.random(shape) * (rng.random(shape) < share)).astype(np.float32))


def square(links):
    matrix = links.matrix.toarray()
    return np.pad(matrix, ((0, 0), (0, len(matrix) - matrix.shape[1])))


@given(st.integers(1, 8), st.integers(1, 300), st.integers(1, 30), st.integers(0, 99))
def test_pruning_finds_what_a_full_sort_finds(rows, columns, n, seed):
    rng = np.random.default_rng(seed)
    bounds = rng.integers(1, 20, (rows, columns)).astype(np.float32)
    bounds[rng.random(bounds.shape) < 0.3] = -np.inf
    factors = 0.5 ** rng.integers(0, 9, bounds.shape)
    order = np.argsort(-bounds * factors, axis=1, kind="stable")[:, :n]
    expected = [(r, c) for r in range(rows) for c in order[r] if bounds[r, c] > 0]
    people, items, scores = best_under(bounds, lambda r, c: factors[r, c], n)
    assert [*zip(people, items, strict=True)] == expected
    assert np.array_equal(scores, (bounds * factors)[people, items])


@given(st.integers(1, 60), st.integers(0, 60), st.integers(0, 99))
def test_candidates_are_the_highest(count, more, seed):
    rows = np.random.default_rng(seed).integers(-5, 5, (3, count + more)).astype(np.float32)
    highest(rows, found := np.empty((3, count), np.int32))
    assert np.array_equal(found, np.argsort(-rows, axis=1, kind="stable")[:, :count])


def test_ease_regresses_each_item_on_the_others():
    had = (np.random.default_rng(0).random((80, 12)) < 0.3).astype(np.float32)
    weights = ease_weights(Cooccurrence(csr_array(had)).precision)
    for item in range(12):
        others = np.delete(had, item, axis=1)
        normal = others.T @ others + had.sum() ** 0.5 * np.eye(11)
        ridge = np.linalg.solve(normal, others.T @ had[:, item])
        assert_allclose(weights[:, item], np.insert(ridge, item, 0), atol=1e-5)


def test_pruning_keeps_the_largest_weights_of_either_sign():
    rng, size = np.random.default_rng(0), RECIPE.ease_links + 50
    weights, covered = rng.normal(size=(size, size)), rng.permutation(size + 9)[:size]
    kept = square(pruned(weights, covered.astype(np.int32), size + 9))[np.ix_(covered, covered)]
    assert ((kept != 0).sum(axis=1) == RECIPE.ease_links).all()
    assert_allclose(kept[kept != 0], weights[kept != 0], rtol=1e-3)
    dropped, least = np.abs(weights * (kept == 0)), np.abs(np.where(kept, weights, 9))
    assert (dropped.max(axis=1) <= 1.001 * least.min(axis=1)).all()


def test_fold_in_solves_the_weighted_ridge_regression():
    pattern = csr_array(np.random.default_rng(0).random((200, 90)) < 0.2).astype(np.float32)
    als = fit_als(pattern, 90, 0, None)
    items, had = als.factors.astype(np.float64), pattern[[0]].toarray()[0]
    penalty = RECIPE.als_penalty * ((pattern.nnz / 200) ** 0.5 + (pattern.nnz / 90) ** 0.5)
    trust = 1 + (RECIPE.confidence - 1) * had
    normal = items.T * trust @ items + penalty * np.eye(items.shape[1])
    expected = np.linalg.solve(normal, items.T @ (trust * had))
    factors, duals = als.fold_in(pattern.indptr[:2], pattern[[0]].indices)
    assert_allclose(factors[0], expected, atol=2e-3)
    whitened = als.whitened.table[0]
    assert_allclose(duals @ whitened[had > 0] @ whitened.T, items @ expected, atol=5e-3)


def test_counted_links_against_a_loop_over_pairs():
    rng = np.random.default_rng(0)
    times = rng.integers(0, 25, 150) * 300.0
    events = events_of(np.arange(150) % 5, rng.integers(0, 20, 150), times=times)
    forward, near = defaultdict(float), defaultdict(float)
    for history in map(events.histories.__getitem__, range(5)):
        steps = pl.Series(history.times).rank("average").to_numpy()
        for a, b in permutations(range(len(history)), 2):
            pair, gap = (history.items[a], history.items[b]), steps[b] - steps[a]
            apart = abs(gap) or max(1, ((steps == steps[a]).sum() + 1) / 3)
            if pair[0] != pair[1] and abs(gap) <= RECIPE.window:
                forward[pair] += (np.sign(gap) + 1) / 2 / apart
                wait = abs(history.times[b] - history.times[a]) / RECIPE.patience
                near[pair] += apart**-0.5 * (1 + wait) ** -0.25
    rows, counts = events.rows, np.bincount(events.rows.items)
    sequences = Sequences.of(events.histories.starts, rows.items, rows.times, 20)
    scales = np.outer(*(counts**-power for power in RECIPE.damping))
    for links, sums in ((sequences.forward(), forward), (sequences.near(), near)):
        expected = [[sums[a, b] for b in range(20)] for a in range(20)] * scales
        assert_allclose(square(links), expected, rtol=2e-3)


@pytest.mark.parametrize("kind", ["links", "embedding", "overlap", "squared"])
def test_operators_multiply_and_come_apart(kind):
    rng = np.random.default_rng(0)
    people, terms = sparse(rng, (5, 70), 0.2), sparse(rng, (70, 9), 0.3)
    if kind == "links":
        targets = rng.permuted(np.tile(np.arange(60), (70, 1)), axis=1)[:, :8]
        operator = Links.of(np.arange(70), targets, rng.normal(size=(70, 8)), 70)
        left, right = square(operator), np.eye(70)
    elif kind == "embedding":
        operator = Embedding(rng.normal(size=(66, 7)).astype(np.float32), reach=40)
        left = np.pad(operator.vectors, ((0, 4), (0, 0)))
        right = left * (np.arange(70) < 40)[:, None]
    else:
        operator = Overlap(terms, terms, squared=kind == "squared")
        left = right = terms.toarray()
    expected = (people @ left) ** (2 if kind == "squared" else 1) @ right.T
    found = operator.apply(rows_of(people))
    assert_allclose(np.pad(found, ((0, 0), (0, 70)))[:, :70], expected, atol=1e-4)

    owners, picks = np.arange(5).repeat(6), rng.integers(0, 70, 30, np.int32)
    cells = np.append(0, np.diff(people.indptr)[owners].cumsum())
    parts = operator.parts(rows_of(people), Asked(np.arange(0, 31, 6, np.int32), picks, cells))
    for own, owner, pick in zip(np.split(parts, cells[1:-1]), owners, picks, strict=True):
        row = people[[owner]]
        target = right[pick] * ((row @ left)[0] if kind == "squared" else 1)
        assert_allclose(own, row.data * (left[row.indices] @ target), atol=1e-4)


def test_events_at_one_time_share_their_steps():
    history = History.of([3, 1, 2, 1, 0], times=[0, 86_400, 86_400, 7 * 86_400, np.nan])
    weighting = Weighting.of(events_of([0] * 4, [0, 1, 2, 3]))
    pairs = weighting.pairs(Histories.of([history]), np.arange(4, dtype=np.int32))
    by_item, d = np.argsort(pairs.items), RECIPE.decays[1]
    tie = (d**2 + d**3) / 2
    assert_allclose(pairs.weights["medium"][by_item], [1, d + tie, tie, d**4], rtol=1e-6)
    ages = np.exp([-6 / 7, -1])
    assert_allclose(pairs.weights["week"][by_item], [1, 1 + ages[0], *ages], rtol=1e-6)
    assert pairs.weights["total"][by_item].tolist() == [1, 2, 1, 1]


@pytest.mark.parametrize("seed", range(3))
def test_the_softmax_reaches_scipys_bounded_optimum(seed):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(150, 4, 12)).astype(np.float32)
    features[:, 1] += features[:, 0]
    chances = np.exp(log_softmax(np.array([1, -0.5, 0.7, -1]) @ features, axis=1))
    hits = rng.multinomial(3, chances).astype(np.float32)
    prior, least = np.full(4, 0.2), np.array([0, 0, 0.1, -100])

    def loss(w):
        return 2 * np.square(w - prior).sum() - (hits * log_softmax(w @ features, axis=1)).sum()

    expected = minimize(loss, prior, bounds=[(low, None) for low in least]).x
    found = fit_softmax([Choices(features, np.zeros_like(hits), hits)], prior, least, 4)
    assert_allclose(found, expected, atol=0.01)


def test_content_is_tf_idf_of_what_items_share():
    frame = pl.DataFrame(
        {
            "item": [*"abcde"],
            "title": ["Red Road (1990)", "red sky (1990)", "Other", None, "Alone"],
            "tags": [["x", "y"], ["x"], ["x", "y"], [], ["z"]],
            "maker_id": [1, 2, 3, 3, 4],
            "stock": [7, 7, 7, 7, 0],
            "price": [1.0, 1.0, 2.0, 2.0, 1.0],
            "shop": ["same"] * 5,
        }
    )
    three, two = np.log(5 / 3), np.log(5 / 2)
    rows = np.array([[three, two, 0.35 * two, 0], [three, 0, 0.35 * two, 0], [three, two, 0, two]])
    rows = np.vstack([rows / np.linalg.norm(rows, axis=1)[:, None], [0, 0, 0, 1], [0, 0, 0, 0]])
    content = content_of(Catalogue.of(frame))
    assert_allclose((content @ content.T).toarray(), rows @ rows.T, atol=1e-6)
