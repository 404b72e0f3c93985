"""Whole fits, on events with a planted cause."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from recsys.compute.cooccurrence import Cooccurrence
from recsys.dataset.history import Histories, History
from recsys.dataset.ids import IdMap
from recsys.lists.fitting import update_interactions
from recsys.options.fitting import Settings
from recsys.progress import silent
from tests.lists.signals.making import chances, clubs, events_of, fitted, listed


@pytest.fixture(scope="module")
def walks():
    """Each user goes twelve steps round a ring of items."""
    rng = np.random.default_rng(0)
    items = (rng.integers(0, 80, (300, 1)) + np.arange(12)).ravel() % 80
    columns = {"times": np.tile(np.arange(12) * 3600.0, 300), "ratings": rng.integers(3, 6, 3600)}
    details = {"tags": [[f"t{item // 10}"] for item in range(80)]}
    events = events_of(np.arange(300).repeat(12), items, details=details, **columns)
    return events, fitted(events)


def test_only_a_dated_history_gets_what_comes_next(walks):
    _, model = walks
    items = np.arange(30, 36)
    dated, undated = History.of(items, times=items * 3600.0), History.of(items)
    assert listed(model, dated, n=1) == [36]
    assert {29, 36} <= {*listed(model, undated, n=4)}
    assert np.array_equal(listed(model, dated, later=False), listed(model, undated))


def test_the_order_of_events_at_one_time_means_nothing(walks):
    lists = [History.of(items, times=[0, 9, 9, 9]) for items in ([5, 20, 40, 60], [5, 60, 20, 40])]
    first, second = chances(walks[1], Histories.of(lists))
    assert_allclose(first, second, rtol=1e-4)


def test_scores_are_the_same_alone_or_in_any_company(walks):
    events, model = walks
    people = [events.histories[3], History.of(), History.of([1, 2]), events.histories[9]]
    together = chances(model, Histories.of(people))
    assert (together > 0).all() and (together < 1).all()
    for person, row in zip(people, together, strict=True):
        assert np.array_equal(chances(model, Histories.of([History.of(*person.columns)]))[0], row)


@pytest.mark.parametrize("later", [True, False])
def test_lifts_add_up_to_the_logit(walks, later):
    events, model = walks
    people = [events.histories[0], History.of(), History.of([7, 8], [5, 2]), events.histories[1]]
    scoring, items = model.scoring(Histories.of(people), later), np.arange(80)
    logits, terms = (work(np.tile(items, (4, 1))) for work in (scoring.logits, scoring.terms))
    biases = terms[:, np.isin(model.blend.names, ["users", "recent", "rising"])].sum(axis=1)
    starts, ranks, _ = scoring.people.pairs
    lifts, odd = scoring.lifts(np.tile(items, (4, 1)), ranks >= 0), ranks % 2 == 1
    assert_allclose(scoring.lifts(np.tile(items, (4, 1)), odd), lifts * odd[:, None], atol=1e-3)
    for at, person in enumerate(people):
        own = slice(starts[at], starts[at + 1])
        assert {*model.order[ranks[own]]} == {*person.items}
        assert_allclose(lifts[own].sum(axis=0) + biases[at], logits[at], atol=1e-3)


def test_threads_and_row_order_change_nothing(walks):
    events, model = walks
    order = np.random.default_rng(0).permutation(len(events))
    owners, rows = events.histories.owners[order], events.rows.take(order)
    again = fitted(events.of(events.user_ids, events.catalogue, owners, rows), threads=3)
    assert np.array_equal(again.blend.weights, model.blend.weights)
    assert np.array_equal(chances(again, events.histories), chances(model, events.histories))


def test_one_item_leads_to_its_club_and_none_to_the_most_had():
    users, items = clubs()
    model = fitted(events_of(np.append(users, np.arange(300)), np.append(items, [120] * 300)))
    assert (listed(model, History.of([5]))[1:] % 4 == 1).sum() >= 8
    assert listed(model, History.of())[0] == 120


def test_dislikes_ask_for_no_more_of_the_kind():
    users, items = clubs()
    model = fitted(events_of(users, items, ratings=np.arange(len(users)) % 5 + 1))
    assert (listed(model, History.of([0, 4, 8, 1], [1, 1, 1, 5])) % 4 == 1).all()
    assert np.array_equal(
        listed(model, History.of([0], [1]), again=True), listed(model, History.of())
    )


def test_new_items_are_reached_through_their_tags():
    tags = [[f"club {item % 4}"] for item in range(128)]
    model = fitted(events_of(*clubs(), width=128, details={"tags": tags}))
    ranked = listed(model, History.of(np.arange(2, 60, 4)), n=128)
    assert (ranked[:17] % 4 == 2).all() and {122, 126} <= {*ranked[:17]}
    assert (listed(model, History.of([123])) % 4 == 3).all()


def test_again_offers_what_is_bought_most():
    rng = np.random.default_rng(0)
    habits = rng.permuted(np.tile(np.arange(60), (200, 1)), axis=1)[:, :8]
    items = np.take_along_axis(habits, rng.choice(8, (200, 60), p=[0.44, *[0.08] * 7]), 1).ravel()
    quantities = np.where(rng.random(len(items)) < 0.02, 50_000, 1)
    times = rng.random(len(items)) * 1e7
    events = events_of(np.arange(200).repeat(60), items, times=times, weights=quantities)
    model, people = fitted(events), [events.histories[user] for user in range(200)]
    assert (listed(model, *people, n=1, again=True) == habits[:, 0]).mean() > 0.95
    assert not np.isin(listed(model, people[0], n=60), people[0].items).any()


def test_a_kind_that_tells_nothing_is_worth_little():
    users, bought = clubs()
    viewed = np.random.default_rng(1).integers(0, 120, len(users))
    kinds = np.repeat([0, 1], len(users))
    events = events_of(np.tile(users, 2), np.append(bought, viewed), kinds=kinds)
    model = fitted(replace(events, kinds=IdMap.of(["buy", "view"])))
    buy, view, _ = model.norms.kind_weights
    assert buy > 2 * view
    torn = History.of([0, 4, 8, 1, 5, 9], kinds=[0, 0, 0, 1, 1, 1])
    assert (listed(model, torn) % 4 == 0).mean() >= 0.7


def test_an_update_keeps_the_blend_and_takes_in_new_items():
    users, items = clubs()
    model = fitted(events_of(users, items, details={"tags": [[f"{j % 7}"] for j in range(120)]}))
    fans = np.arange(2, 300, 4)
    events = events_of(np.append(users, fans), np.append(items, [120] * len(fans)))
    newer = update_interactions(
        model, True, events, Cooccurrence(events.interactions), Settings(), silent
    )
    newer.check(121)  # though the tags have gone
    assert newer.blend is model.blend
    assert 120 in listed(newer, History.of([2, 6, 10]), n=3)
    assert 120 not in listed(newer, History.of([1, 5, 9]))


@pytest.mark.parametrize("ranking", [True, False])
@pytest.mark.parametrize("times", [None, "same", "rising", "some"])
@pytest.mark.parametrize(
    ("users", "items"),
    [
        ([0], [0]),
        ([0] * 6, range(6)),
        (range(6), [0] * 6),
        (range(6), range(6)),
        ([0] * 5, [1] * 5),
        ([0, 0, 0, 1, 1, 1, 2, 2, 3, 3], [0, 1, 2, 1, 2, 3, 0, 4, 4, 1]),
    ],
)
def test_degenerate_events_give_whole_lists(users, items, times, ranking):
    steps = np.arange(len(users), dtype=float)
    times = {"same": 0 * steps, "rising": steps, "some": np.where(steps % 2, steps, np.nan)}.get(
        times
    )
    width = max(items) + 2
    details = {"genres": [[f"g{item % 2}"] for item in range(width)]}
    events = events_of(users, list(items), width, details, times=times)
    model = fitted(events, ranking=ranking)
    model.check(width)
    scoring = model.scoring(events.histories, later=True, again=True)
    items = scoring.candidates(99)
    assert (np.sort(items) == np.arange(width)).all()
    assert ((scoring.chances(items) > 0) & (scoring.chances(items) < 1)).all()
    assert np.isfinite(scoring.lifts(items, scoring.people.pairs.items >= 0)).all()
    assert np.isfinite(model.embed(events.histories) @ model.embedding.T).all()


def test_a_history_may_be_very_long(walks):
    steps = np.arange(100_000)
    history = History.of(steps % 70, times=steps * 60.0)
    assert {*listed(walks[1], history)} == {*range(70, 80)}


def test_parts_that_do_not_fit_are_refused(walks):
    model = walks[1]
    families, (ease, steps) = model.families, (model.families.ease, model.families.transitions)
    broken = [
        {"ease": replace(ease, links=replace(ease.links, targets=ease.links.targets + 1))},
        {"ease": replace(ease, links=replace(ease.links, starts=ease.links.starts[::-1]))},
        {"transitions": replace(steps, smooth=np.ones((81, 64)))},
        {"content": replace(families.content, terms=families.content.terms[:5])},
        {"transitions": None},
    ]
    for changes in broken:
        with pytest.raises((ValueError, LookupError)):
            replace(model, families=replace(families, **changes)).check(80)
    with pytest.raises(ValueError):
        replace(model, order=model.order * 0).check(80)
