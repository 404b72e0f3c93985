"""The contract that every family of signals keeps. A new family is tested by being listed."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import eye_array

from recsys.compute.cooccurrence import Cooccurrence
from recsys.compute.threads import using_threads
from recsys.lists.blend import Blend
from recsys.lists.fitting import training_data
from recsys.lists.interactions import InteractionModel
from recsys.lists.scorer import Weighted
from recsys.lists.signals.families import KINDS, Families
from recsys.lists.signals.weighting import Norms
from recsys.options.fitting import Settings
from recsys.storage import schema
from tests.lists.signals.making import events_of

USERS, LENGTH, ITEMS = 300, 25, 60


def data_of(items):
    """Dated walks with some repeats, on tagged items: every family has a use for them."""
    rng = np.random.default_rng(0)
    steps = rng.choice(4, (USERS, LENGTH), p=[0.03, 0.8, 0.1, 0.07]).cumsum(axis=1)
    walks = (steps + rng.integers(0, items, (USERS, 1))) % items
    tags = {"tags": [[f"t{item % 5}"] for item in range(items)]}
    times = np.tile(np.arange(LENGTH), USERS) * 3600.0
    events = events_of(np.arange(USERS).repeat(LENGTH), walks.ravel(), items, tags, times=times)
    own = {"vectors": rng.normal(size=(items, 4)), "links": eye_array(items, k=1)}
    return training_data(
        events, Cooccurrence(events.interactions), Settings(signals=own), np.ones(1)
    )


@pytest.fixture(scope="module")
def data():
    return data_of(ITEMS)


@pytest.fixture(scope="module", params=KINDS)
def family(request, data):
    with using_threads(1):
        return KINDS[request.param].fit(data, None)


def values(family, data, people=slice(5)):
    """People × signals × items."""
    signals, norms = family.signals(), Norms.of(data.events, data.bounded)
    model = InteractionModel(data.order, norms, Families.counted(data), Blend.prior(signals))
    vars(model).update(signals=signals)
    pairs = model.weigher.pairs(some := data.events.histories.people(people))[0]
    weighted = Weighted(pairs, np.ones((len(some), 2 * len(signals)), np.float32), None)
    return model.scorer.features(weighted, np.tile(data.ranks, (len(some), 1)), True)[:, ::2]


def test_names_are_unique(data):
    names = [signal.name for signal in Families.fit(data).signals()]
    assert len(names) == len({*names})


def test_it_fits_its_items_and_tells_them_apart(family, data):
    for signal in family.signals():
        signal.operator.check(ITEMS)
    found = values(family, data)
    assert np.isfinite(found).all() and found.std(axis=2).max() > 0


def test_a_person_gets_the_same_alone(family, data):
    assert np.array_equal(values(family, data, slice(3, 4))[0], values(family, data)[3])


def test_the_model_file_holds_all_of_it(family, data):
    opened = schema.read(type(family), schema.written(family, "it"), "it")
    assert np.array_equal(values(opened, data), values(family, data))


def test_threads_change_nothing(family, data):
    with using_threads(3):
        again = type(family).fit(data_of(ITEMS), None)
    assert np.array_equal(values(again, data), values(family, data))


@pytest.mark.parametrize("few_new", [False, True])
def test_a_later_fit_keeps_its_signals_and_takes_in_new_items(family, data, few_new):
    grown = replace(data_of(ITEMS + 3), earlier_order=data.order, few_new=few_new)
    later = type(family).fit(grown, family)
    assert {each.name for each in later.signals()} >= {each.name for each in family.signals()}
    for signal in later.signals():
        signal.operator.check(ITEMS + 3)
    assert np.isfinite(values(later, grown)).all()
