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
from recsys.compute.highest import highest
from recsys.dataset.catalogue import Catalogue
from recsys.dataset.history import Histories, History
from recsys.items.terms import content_of
from recsys.lists.blend import Blend
from recsys.lists.scorer import Scorer, Weighted
from recsys.lists.signals.als import CONFIDENCE, PENALTY, fit_als
from recsys.lists.signals.cooccurrence import DAMPING, TIME_SCALE, WINDOW, Timeline
from recsys.lists.signals.ease import ease_weights
from recsys.lists.signals.family import Signal, bounded
from recsys.lists.signals.operators import Bias, Embedding, Links, Overlap, TwoSteps, pruned
from recsys.lists.signals.weighting import LAST_FIVE, Days, Norms, Pairs, Plain, Weigher
from recsys.lists.softmax import Choices, fit_softmax
from tests.lists.signals.making import clubs, events_of, fitted


def sparse(rng, shape, share):
    return csr_array((rng.random(shape) * (rng.random(shape) < share)).astype(np.float32))


@given(st.integers(1, 60), st.integers(0, 60), st.integers(0, 99))
def test_candidates_are_the_highest(count, more, seed):
    rows = np.random.default_rng(seed).integers(-5, 5, (3, count + more)).astype(np.float32)
    rows[rows < -3] = -np.inf
    for row, found in zip(rows, highest(rows, count), strict=True):
        best = np.argsort(-row, kind="stable")[:count]
        assert sorted(found) == sorted(np.where(row[best] > -np.inf, best, -1))


def test_ease_regresses_each_item_on_the_others():
    had = (np.random.default_rng(0).random((80, 12)) < 0.3).astype(np.float32)
    precision = Cooccurrence(csr_array(had)).precision
    weights = np.vstack([ease_weights(precision, rows) for rows in (slice(5), slice(5, None))])
    for item in range(12):
        others = np.delete(had, item, axis=1)
        normal = others.T @ others + had.sum() ** 0.5 * np.eye(11)
        ridge = np.linalg.solve(normal, others.T @ had[:, item])
        assert_allclose(weights[:, item], np.insert(ridge, item, 0), atol=1e-5)


def test_pruning_keeps_the_largest_weights_of_either_sign():
    rng, size = np.random.default_rng(0), 200 + 50
    weights, covered = rng.normal(size=(size, size)), rng.permutation(size + 9)[:size]
    kept = pruned(lambda rows: weights[rows], covered, size + 9).matrix.toarray()[
        np.ix_(covered, covered)
    ]
    assert ((kept != 0).sum(axis=1) == 200).all()
    assert_allclose(kept[kept != 0], weights[kept != 0], rtol=1e-3)
    dropped, least = np.abs(weights * (kept == 0)), np.abs(np.where(kept, weights, 9))
    assert (dropped.max(axis=1) <= 1.001 * least.min(axis=1)).all()


def test_fold_in_solves_the_weighted_ridge_regression():
    pattern = csr_array(np.random.default_rng(0).random((200, 90)) < 0.2).astype(np.float32)
    als = fit_als(pattern, 90, 0, None)
    items, had = als.factors.astype(np.float64), pattern[[0]].toarray()[0]
    penalty = PENALTY * ((pattern.nnz / 200) ** 0.5 + (pattern.nnz / 90) ** 0.5)
    trust = 1 + (CONFIDENCE - 1) * had
    normal = items.T * trust @ items + penalty * np.eye(items.shape[1])
    expected = np.linalg.solve(normal, items.T @ (trust * had))
    factors, duals = als.fold_in(pattern.indptr[:2], pattern[[0]].indices)
    assert_allclose(factors[0], expected, atol=2e-3)
    whitened = als.whitened.astype(float)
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
            if pair[0] != pair[1] and abs(gap) <= WINDOW:
                forward[pair] += (np.sign(gap) + 1) / 2 / apart
                wait = abs(history.times[b] - history.times[a]) / TIME_SCALE
                near[pair] += apart**-0.5 * (1 + wait) ** -0.25
    rows, counts = events.rows, np.bincount(events.rows.items)
    sequences = Timeline.of(events.histories.starts, rows.items, rows.times, 20)
    scales = np.outer(*(counts**-power for power in DAMPING))
    for links, sums in ((sequences.forward(), forward), (sequences.near(), near)):
        expected = [[sums[a, b] for b in range(20)] for a in range(20)] * scales
        assert_allclose(links.matrix.toarray(), expected, rtol=2e-3)


@pytest.fixture(scope="module")
def small():
    return fitted(events_of(*clubs(40, 72, 4, 5), width=72), ranking=False)


@pytest.mark.parametrize("kind", ["bias", "links", "steps", "embedding", "gated", "overlap"])
def test_each_operator_is_its_dense_product(kind, small):
    rng = np.random.default_rng(0)
    people, terms = sparse(rng, (5, 72), 0.2), sparse(rng, (72, 90), 0.05)
    targets = rng.permuted(np.tile(np.arange(60), (70, 1)), axis=1)[:, :8]
    links = Links.of(np.arange(70), targets, rng.normal(size=(70, 8)), 70)
    vectors, gates = rng.normal(size=(2, 66, 7)), rng.normal(size=(2, 7))
    linked, (left, right) = (
        np.pad(links.matrix.toarray(), (0, 2)),
        np.pad(vectors, ((0, 0), (0, 6), (0, 0))),
    )
    squares, right = people * people, right * (np.arange(72) < 40)[:, None]
    operator, expected = {
        "bias": (Bias(vectors[0, :, 0]), np.tile(left[:, 0], (5, 1))),
        "links": (links, people @ linked),
        "steps": (TwoSteps(links), people @ linked @ linked),
        "embedding": (Embedding(*vectors, None, 40, True), people @ left @ right.T),
        "gated": (
            Embedding(*vectors, gates, 40, True),
            (people @ left * gates[0] + squares @ left * gates[1]) @ right.T,
        ),
        "overlap": (Overlap(terms, terms), (people @ terms @ terms.T).toarray()),
    }[kind]
    signal = Signal(kind, operator, (Plain.ALL, Plain.LIKING)[: 1 + (kind == "gated")])
    blend = Blend((kind,), np.float32([[0, 3]]), *np.zeros((2, 1, 2), np.float32))
    scorer = Scorer([signal], blend, {Plain.ALL: 0, Plain.LIKING: 1}, small.order)
    pairs = Pairs(people.indptr, people.indices, np.array([people.data, squares.data]))
    weighted = Weighted(pairs, np.tile(np.float32([1, 0]), (5, 1)), pairs[:2])
    items = np.tile(np.arange(72, dtype=np.int32), (5, 1))
    plain, bent = scorer.features(weighted, items).transpose(1, 0, 2)
    assert_allclose(plain, expected, atol=1e-4)
    assert_allclose(bent, np.sign(expected) * np.log1p(3 * np.abs(expected)), atol=0.06)

    log_weights = np.where(np.arange(72) % 5, 0, -np.inf).astype(np.float32)
    expected = np.where(people.toarray() != 0, -np.inf, expected + log_weights)
    offered = items[0, : {"bias": 72, "embedding": 40, "gated": 40}.get(kind, 10)]
    count = 8 if kind == "steps" else 3  # two steps are only estimated
    found, by_links = scorer.candidates(weighted, count, offered, log_weights)
    assert_allclose(by_links, np.take_along_axis(plain, found, 1) * (kind == "links"), atol=1e-5)
    best = np.sort(np.take_along_axis(expected, found, 1))[:, -3:]
    assert_allclose(best, np.sort(expected)[:, -3:])


def test_events_at_one_time_share_their_steps():
    history = History.of([3, 1, 2, 1, 0], times=[0, 86_400, 86_400, 7 * 86_400, np.nan])
    events, ranks = events_of([0] * 4, [0, 1, 2, 3]), np.arange(4, dtype=np.int32)
    weigher = Weigher(Norms.of(events, events.histories), [LAST_FIVE, Days(7)], ranks, ranks >= 0)
    pairs, _ = weigher.pairs(Histories.of([history]))
    weights, d = pairs.weights[:, np.argsort(pairs.items)], LAST_FIVE.decay
    tie, ages = (d**2 + d**3) / 2, np.exp([-6 / 7, -1])
    assert_allclose(weights[weigher.rows[LAST_FIVE]], [1, d + tie, tie, d**4], rtol=1e-6)
    assert_allclose(weights[weigher.rows[Days(7)]], [1, 1 + ages[0], *ages], rtol=1e-6)
    assert weights[Plain.TOTAL].tolist() == [1, 2, 1, 1]


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1), st.integers(1, 3))
def test_only_the_latest_repeats_are_summed_over_people(rows, most):
    users, items = np.array([*rows, (0, 0), (1, 0), (2, 0)]).T
    kept = bounded(events_of(users, items, times=np.arange(len(users))), most).events.times
    pairs = [*zip(users, items, strict=True)]
    assert sorted(kept) == [at for at, pair in enumerate(pairs) if pairs[at:].count(pair) <= most]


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
    found = fit_softmax([Choices(features, np.zeros_like(hits), hits)], prior, least)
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
