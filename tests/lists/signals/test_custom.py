"""Users' own signals, on tastes that are planted in vectors which the events barely show."""

import numpy as np
import polars as pl
import pytest
from implicit.nearest_neighbours import CosineRecommender
from scipy.sparse import csr_array

from recsys import Recommender, RecsysError, evaluate, load_ratings

USERS, ITEMS = 500, 600
RNG = np.random.default_rng(0)
TRUTH = RNG.normal(size=(ITEMS, 6))
CHOSEN = np.argsort(RNG.gumbel(size=(USERS, ITEMS)) + RNG.normal(size=(USERS, 6)) @ TRUTH.T)[:, -8:]
ALL = pl.DataFrame(
    {"user": np.arange(USERS).repeat(8), "item": RNG.permuted(CHOSEN, axis=1).ravel()}
)
TEST, TRAIN = ALL.gather_every(4), ALL.filter(pl.int_range(pl.len()) % 4 > 0)


def truth(events):
    return TRUTH[events.items["item"].cast(int)]


def noise(events):
    return np.random.default_rng(1).normal(size=(len(events.items), 16))


def quality(model):
    return evaluate(model, TEST, implicit=False)["ndcg10"]


def share(model, name):
    return model.signals().filter(signal=name)["share"].item()


@pytest.fixture(scope="module")
def plain():
    return quality(Recommender.fit(TRAIN))


@pytest.fixture(scope="module")
def helped():
    return Recommender.fit(TRAIN, signals={"truth": truth, "noise": noise})


def test_a_useful_signal_is_picked_up(helped, plain):
    assert quality(helped) > 1.15 * plain
    assert share(helped, "truth") > 0.3 > 0.05 > share(helped, "noise")


def test_noise_does_no_harm(plain):
    assert quality(Recommender.fit(TRAIN, signals={"noise": noise})) > 0.98 * plain


def test_a_column_of_vectors_is_a_signal(plain):
    items = pl.DataFrame({"item": range(ITEMS), "look": TRUTH.tolist()})
    model = Recommender.fit(TRAIN, items=items)
    assert quality(model) > 1.15 * plain and share(model, "look") > 0.3


def test_the_blend_is_learned_on_events_that_the_function_never_saw():
    sizes = []

    def pairs(events):
        sizes.append(len(events))
        return events.interactions.T @ events.interactions

    Recommender.fit(TRAIN, signals={"pairs": pairs})
    assert sizes[0] < sizes[1] == len(TRAIN) and len(sizes) == 2


def test_a_model_of_implicit_is_fitted_as_a_copy():
    model = Recommender.fit(TRAIN, signals={"knn": (knn := CosineRecommender())})
    assert "knn" in model.signals()["signal"] and knn.similarity is None


def test_the_saved_model_needs_no_code_and_an_update_keeps_the_arrays(helped, tmp_path):
    helped.save(tmp_path / "model.recsys")
    opened = Recommender.load(tmp_path / "model.recsys")
    assert opened.recommend("0").equals(helped.recommend("0"))
    newer = opened.update(pl.DataFrame({"user": ["new"], "item": ["unheard of"]}))
    assert quality(newer) == pytest.approx(quality(helped), rel=0.05)
    assert quality(opened.update(signals={"truth": noise})) < 0.8 * quality(helped)
    with pytest.raises(RecsysError, match="no signal 'other'"):
        opened.update(signals={"other": noise})


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (lambda n: np.ones((n + 1, 2)), "has the shape"),
        (lambda n: np.ones(n), "has the shape"),
        (lambda n: csr_array((n, 2)), "has the shape"),
        (lambda n: np.full((n, 2), np.nan), "holds NaN"),
        (lambda n: csr_array(([np.inf], ([0], [1])), (n, n)), "holds NaN"),
        (lambda _: "words", "gave 'words'"),
    ],
)
def test_a_wrong_result_is_refused_by_name(result, message):
    events = load_ratings(TRAIN.head(60))
    with pytest.raises(RecsysError, match=f"'mine' {message}"):
        Recommender.fit(events, signals={"mine": lambda events: result(len(events.items))})
