import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsys.dataset import splits
from recsys.dataset.scale import liked_threshold
from recsys.evaluation.judging import ndcg, rmse_and_error


def test_ndcg_by_hand():
    hits = np.array([[1, 0, 0], [0, 1, 1], [1, 1, 1]])
    second = (1 / np.log2(3) + 1 / 2) / (1 + 1 / np.log2(3))
    assert ndcg(hits, np.array([1, 2, 9])) == pytest.approx([1, second, 1])


def test_the_standard_error_of_rmse_is_its_spread_over_samples():
    values, errors = np.transpose(
        [rmse_and_error(e) for e in np.random.default_rng(0).normal(size=(800, 500))]
    )
    assert errors.mean() == pytest.approx(values.std(), rel=0.1)


@pytest.mark.parametrize(
    ("scale", "below", "liked"), [((1, 5), 3.5, 4), ((0.5, 5), 3.5, 4), ((0.1, 0.5), 0.3, 0.4)]
)
def test_liked_is_the_top_quarter(scale, below, liked):
    assert below < liked_threshold(scale) <= liked


@given(st.integers(5, 200), st.integers(0, 9))
def test_folds_hold_each_rating_out_once(count, seed):
    assert (np.sum(splits.in_folds(count, seed), axis=0) == 1).all()


@given(st.lists(st.lists(st.integers(0, 30), min_size=1, max_size=40), min_size=1, max_size=6))
def test_a_split_by_time_holds_out_each_users_latest(users):
    starts = np.cumsum([0, *map(len, users)])
    held = splits.latest(starts, np.concatenate(users), 0)
    for times, mask in zip(map(np.array, users), np.split(held, starts[1:-1]), strict=True):
        assert mask.sum() == (-(-len(times) // 10) if len(times) > 1 else 0)
        assert times[mask].min(initial=99) >= times[~mask].max()
