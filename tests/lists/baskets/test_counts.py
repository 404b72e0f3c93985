import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from recsys.compute.cells import top_cells
from recsys.dataset.baskets import Grouping
from recsys.lists.baskets import counts
from recsys.lists.baskets.counts import MOST_REPEATS, Baskets


def baskets_of(held, owners, times=None):
    times = np.full(len(held), np.nan) if times is None else times
    return Baskets.of(Grouping(np.empty(0), csr_array(held, dtype=np.float32), owners, times))


@given(st.integers(0, 1000), st.integers(1, 15), st.integers(1, 12))
def test_the_top_cells_are_those_of_a_sort_with_one_of_a_group(seed, n, n_groups):
    rng = np.random.default_rng(seed)
    scores, groups = rng.integers(-2, 6, (4, 12)), rng.integers(n_groups, size=12)
    found = top_cells(csr_array(scores), n, groups)
    for row, values in enumerate(scores):
        best = {}
        for column in sorted(np.flatnonzero(values), key=lambda column: -values[column]):
            best.setdefault(groups[column], column)
        kept = found.indices[found.indptr[row] : found.indptr[row + 1]]
        assert kept.tolist() == [*best.values()][:n]


def test_strangers_baskets_of_one_size_are_plainly_counted():
    held = np.random.default_rng(0).random((400, 9)).argsort(axis=1) < 3
    found, every = baskets_of(held, np.arange(400)).counts, np.arange(9)
    pairs = held.T.astype(int) @ held * (1 - np.eye(9))
    assert found.together(every).toarray() == pytest.approx(pairs, rel=1e-4)
    by_chance = found.by_chance(np.zeros(8, int), every[1:])
    assert by_chance.sum() == pytest.approx(pairs[0].sum(), rel=1e-4)
    assert by_chance == pytest.approx(pairs[0, 1:], rel=0.3)


@given(st.integers(0, 1000), st.integers(1, 500))
def test_no_person_counts_past_the_bound(seed, size):
    rng = np.random.default_rng(seed)
    held = rng.random((size, 6)) < rng.random(6)
    held[:, 0] = True
    baskets = baskets_of(held, np.zeros(size, int), rng.random(size))
    for found in baskets.counts.together(np.arange(6)).data, baskets.popularity(20):
        assert found.max(initial=0) <= MOST_REPEATS * 1.0001


def test_the_work_is_bounded_by_leaving_out_the_longest_and_oldest(monkeypatch):
    monkeypatch.setattr(counts, "_MOST_PAIRS", 3 * 2**2)
    held = np.arange(400) < np.array([2, 2, 2, 400, 2, 2])[:, None]
    assert baskets_of(held, np.arange(6), np.arange(6.0)).rows.tolist() == [2, 4, 5]
