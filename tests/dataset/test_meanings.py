"""What kinds mean, what is left after undos and dislikes, and which events are the same."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from recsys.dataset.catalogue import Catalogue
from recsys.dataset.events import Events, routes_of
from recsys.dataset.facts import Route
from recsys.dataset.history import Histories, History
from recsys.dataset.ids import IdMap, label, labels
from recsys.dataset.meanings import Meaning, assumed_choices, kind_meaning, known_meaning
from recsys.storage.event_entries import entries_of_events, events_of

ITEMS = IdMap.of("abcd")
NOON, HOUR = 1_700_049_600, 3600


def made(*lines: str, **facts) -> Events:
    """Each line is "user item", then any of kind, time, weight and basket; "-" is none."""
    cells = [[None if c == "-" else c for c in [*line.split(), *"----"][:6]] for line in lines]
    users, items, kinds, times, weights, baskets = zip(*cells, strict=True)
    user_ids, kind_ids = IdMap.of(users), IdMap.of(kinds)
    rows = History.of(
        ITEMS.rows(items),
        times=[float(time or "nan") for time in times],
        weights=[float(weight or 1) for weight in weights],
        kinds=kind_ids.rows(kinds),
        baskets=[*map(label, baskets)],
    )
    catalogue = Catalogue.of(ITEMS.ids.to_frame("item"))
    return Events.of(user_ids, catalogue, user_ids.rows(users), rows, kinds=kind_ids, **facts)


def posted(*lines: str, arrived: float) -> Events:
    """One request's events, as the journal gives them."""
    events = made(*lines, conventions={"assumed": []})
    arrivals = np.full(len(events), float(arrived))
    rows = replace(events.rows, routes=routes_of(events.rows.times, arrivals))
    ids = int(arrived * 100) + np.arange(len(events))
    histories = replace(events.histories, events=rows)
    return replace(events, histories=histories, arrivals=arrivals, posted=ids)


def left(events: Events) -> list[tuple[str, float]]:
    rows = events.counted.rows
    return [(ITEMS[item], weight) for item, weight in zip(rows.items, rows.weights, strict=True)]


def barred(people: Histories, again: bool) -> set[str]:
    return {ITEMS[item] for item in people.events.items[people.barred(again)]}


@pytest.mark.parametrize(
    "meaning, kinds",
    {
        "had": "purchase,BUY,transaction,Order Completed,play,Like,thumbs_up,rating,watched,"
        "checkout_completed,partially_refunded,review",
        "interest": "view,PageView,pv,click,read,AddToCart,addtocart,add-to-cart,Product Added,"
        "add_to_wishlist,view_item,begin_checkout,watchlist,bookmark,add_payment_info,Draft",
        "shown": "impression,Impressions,shown,not clicked,view_item_list,no_click,display",
        "dislike": "dislike,Not Interested,not_interested,notinterested,NOT-INTERESTED,hide,skip,"
        "skipped,thumbs down,ThumbsDown,thumbsdown,downvote",
        "undo": "return,Refund,Order Refunded,cancelled,canceled,order_cancellation,voided",
        "withdraw": "unlike,unfollow",
        "failed": "failed,payment_declined,Expired",
        "ignore": "remove_from_cart,RemoveFromCart,removefromcart,Product Removed,cart_remove",
        "undislike": "undislike,undo dislike,unhide,undo_not_interested",
    }.items(),
)
def test_usual_words_have_their_meanings_in_any_spelling(meaning, kinds):
    found = {kind: known_meaning(kind, {}) for kind in kinds.split(",")}
    assert found == dict.fromkeys(found, Meaning[meaning.upper()])


def test_something_is_always_what_people_chose():
    def words(*kinds, stated=None, had=False):
        conventions = {
            "meanings": stated or {},
            "assumed": assumed_choices(kinds, stated or {}, had),
        }
        return " ".join(kind_meaning(kind, conventions).word for kind in kinds)

    assert words("buy", "zap", "view") == "had interest interest"
    assert words("zap", "view") == "had interest"
    assert words("view", "impression") == "had shown"
    assert words("view", had=True) == words("view", stated={"view": "interest"}) == "interest"
    assert words("Zap", "buy", stated={"zap": "dislike"}) == "dislike had"


@pytest.mark.parametrize(("kind", "had"), [("like", "abc"), ("login", "ab")])
def test_a_new_kind_changes_no_other_kinds_meaning(kind, had):
    clicks = made("u a click 1", "u b click 2")
    both = clicks.merged(made(f"u c {kind} 3")).merged(made("v a click 4", "v b buy 5"))
    assert barred(both.histories.people([0]), again=False) == {*had}
    assert barred(both.histories.people([1]), again=False) == {"a", "b"}
    stated = both.merged(made("v d buy 6", conventions={"meanings": {"click": "interest"}}))
    assert barred(stated.histories.people([1]), again=False) == {"b", "d"}


def test_views_that_were_read_alone_mean_what_they_do_in_the_model():
    both = made("u a buy 1").merged(made("u b view 2"))
    assert barred(both.histories, again=False) == {"a"}


@pytest.mark.parametrize("lead", [1, 8 * HOUR, 23 * HOUR])
def test_a_return_finds_a_purchase_whose_clock_is_ahead(lead):
    def after(undo):
        return left(made(f"u a {undo} {NOON}", f"u a buy {NOON + lead}"))

    assert after("return") == []
    assert after("payment_failed") == after("unlike") == after("undo") == [("a", 1)]
    assert left(made(f"u a return {NOON}", f"u a buy {NOON + lead + 24 * HOUR}")) == [("a", 1)]


def test_a_return_takes_from_the_order_that_it_names_and_no_other():
    bought = "u a buy 10 2 o1", "u a buy 20 3 o2", "u a failed 25 1 o3"
    assert left(made(*bought, "u a return 30 1 o1")) == [("a", 1), ("a", 3)]
    assert left(made(*bought, "u a return 5 9 o2")) == [("a", 2)]
    assert left(made(*bought, "u a return 30 1 o3")) == [("a", 2), ("a", 3)]
    assert left(made(*bought, "u a return 30 1 credit-note")) == [("a", 2), ("a", 2)]


@pytest.mark.parametrize("order", ["o1", "-"])
def test_the_latest_status_of_a_line_holds(order):
    events = made("u b - 1")
    for status, expected in [("failed", []), ("paid", [("a", 1)]), ("failed", [])]:
        events = events.merged(made(f"u a {status} 5 1 {order}"))
        assert (left(events)[1:], len(events)) == (expected, 2)
    assert left(made(f"u a paid 5 1 {order}", f"u a failed 5 1 {order}")) == [("a", 1)]


def test_a_line_is_restated_and_a_view_or_a_play_is_repeated():
    events = made("u a - 1 1 o1", "u a - 1 1 o1", "u a - 1 1 o2")
    assert len(events) == 3
    events = events.merged(made("u a - 2 4 o1"))
    assert left(events) == [("a", 1), ("a", 4)]
    assert left(events.merged(made("u a - 2 0 o1", "v a - 2 0 o9"))) == [("a", 1)]
    assert events.merged(made("v a - 2 0 o9")).shape[0] == 1
    for kind in ("view", "play"):
        twice = events.merged(made(f"u b {kind} 3 1 s")).merged(made(f"u b {kind} 4 1 s"))
        assert len(twice) == len(events) + 2


def test_a_post_from_before_the_file_of_training_does_not_overrule_it():
    events = made("u a - 5 1 o1", stated_at=NOON)
    assert left(events.merged(posted("u a buy 6 3 o1", arrived=NOON - 1))) == [("a", 1)]
    assert left(events.merged(posted("u a buy 6 3 o1", arrived=NOON + 1))) == [("a", 3)]


def test_a_return_takes_back_the_latest_purchases_as_far_as_its_quantity_goes():
    bought = made("u a - 1 2", "u a - 2 3", "u b - 2 1", "v a - 2 1", "u a - 9 7")
    assert left(bought.merged(made("u a - 5 -4"))) == [("a", 1), ("b", 1), ("a", 7), ("a", 1)]
    returned = bought.merged(made("u b refund 5 6", "u c refund 5"))
    assert barred(returned.histories, again=False) == {"a"}
    assert returned.merged(made("u b refund 5 6")).histories is returned.histories
    assert left(made("u a return 1", "u a buy 1", "u b buy 1")) == [("b", 1)]
    assert left(made("u a return", "u a buy", "u b buy")) == [("b", 1)]


def test_undos_agree_with_a_count_of_single_units():
    rng = np.random.default_rng(0)
    steps = zip(*rng.integers([0, 0, -3], [3, 4, 4], (400, 3)).T, strict=True)
    lines, units = [], {}
    for time, (user, item, quantity) in enumerate(steps):
        lines.append(f"{user} {ITEMS[item]} - {time} {quantity}")
        held = units.setdefault((user, item), [])
        held[:] = held[:quantity] if quantity < 0 else held + [time] * quantity
    rows = made(*lines).counted.rows
    assert sorted(rows.times.repeat(rows.weights.astype(int))) == sorted(
        time for held in units.values() for time in held
    )


def test_large_data_is_settled_for_the_people_concerned_alone(monkeypatch):
    lines = "u a buy 1 3", "u a return 2", "u b buy 3", "u b hide 4", "v a view 1", "w c shown 1"
    expected = left(made(*lines)), barred(made(*lines).histories, again=True)
    monkeypatch.setattr("recsys.dataset.history._SORTED_AT_ONCE", 5)
    assert (left(made(*lines)), barred(made(*lines).histories, again=True)) == expected
    assert expected == ([("a", 2), ("a", 1)], {"b"})


def test_a_cancelled_order_takes_back_no_other_order():
    events = made("u a - 1 1 o1", "u b - 1 1 o1", "u a cancelled 2 1 o2", "u b cancelled 3 1 o1")
    void = np.where(events.rows.meanings == Meaning.UNDO, Meaning.VOID, Meaning.HAD)
    rows = replace(events.rows, meanings=void.astype(np.uint8))
    assert left(replace(events, histories=replace(events.histories, events=rows)).settled()) == [
        ("a", 1)
    ]


def test_a_dislike_of_an_unseen_kind_bars_its_item_until_it_is_undone():
    events = made("u a buy 1", "u b view 2", "u c impression 3", "u c impression 4")
    history = events.histories[0]
    shown = history.meanings == Meaning.SHOWN
    assert events.histories.tally(shown, np.zeros(4), np.arange(4)).tolist() == [0, 0, 2, 0]
    for kind in ["Not interested", "undislike"] * 2:
        history = events.extended(history, [{"item": "b", "event": kind}])
        disliked = set() if kind == "undislike" else {"b"}
        assert barred(Histories.of([history]), again=True) == disliked
        assert barred(Histories.of([history]), again=False) == {"a"} | disliked
        assert {ITEMS[item] for item in history.counted.items} == {"a", "b"} - disliked


def test_a_plain_undo_lifts_a_dislike_or_else_takes_back_a_purchase():
    events = made("u a buy 1", "u a hide 2", "u a undo 3", "u b buy 4", "u b undo 5")
    assert left(events) == [("a", 1)] and not barred(events.histories, again=True)
    assert barred(made("u a hide 2", "u a refund 3").histories, again=True) == {"a"}


def test_events_in_other_baskets_are_never_repeats():
    events = made("u b").merged(made("u a - - - 1001")).merged(made("u a - - - 1002"))
    assert len(events) == 3
    assert events.merged(made("u a - - - 1001")).histories is events.histories
    assert events.merged(made("u a", "u a")).histories is events.histories


def test_an_exported_event_stands_for_only_one_that_was_posted():
    events = made("u a - 5 - o1", "u b - 6").merged(first := posted("u a buy 5", arrived=900))
    assert (len(events), events.rows.baskets[0]) == (2, label("o1"))
    assert events.rows.routes.tolist() == [Route.BOTH, Route.FILE]
    assert events.merged(first).histories is events.histories
    assert len(events.merged(posted("u a buy 5", arrived=901))) == 3


def test_an_event_that_was_posted_as_it_happened_is_known_in_a_later_export_only():
    export = made(f"u a view {NOON + 2 * HOUR}", "u b buy 1", stated_at=NOON + 3 * HOUR)
    earlier, later = (posted(f"u a view {t}", arrived=t) for t in (NOON, NOON + 4 * HOUR))
    both = made("u b buy 1").merged(earlier).merged(export)
    assert len(both) == len(export.merged(earlier)) == 2
    assert both.merged(export).histories is both.histories
    assert len(export.merged(later)) == 3


def test_baskets_come_from_their_names_or_from_equal_times():
    events = made("u a - 1 1 x", "u b - 2 1 y", "u c - 3 1 x", "v a - 4", "v d - 4", "v b - 5")
    found = zip(
        events.grouping.owners, events.grouping.times, events.baskets.toarray(), strict=True
    )
    assert sorted((o, t, "".join(ITEMS.ids.filter(row > 0))) for o, t, row in found) == [
        (0, 1, "ac"),
        (0, 2, "b"),
        (1, 4, "ad"),
        (1, 5, "b"),
    ]
    assert made("u a - 1", "u b - 2").baskets is None and made("u a", "u b").baskets is None
    timed = made("u a - 1", "u b - 1", "u c - 2")
    rated = replace(timed.histories, events=replace(timed.rows, ratings=np.ones(3)))
    assert timed.baskets is not None and replace(timed, histories=rated).baskets is None


def test_labels_are_the_same_one_by_one_and_together():
    names = ["1001", "01001", "-5", "+5", "#1060", None, "9" * 18, "9" * 19, "é", "0"]
    assert labels(pl.Series(names)).tolist() == [*map(label, names)]
    assert len({*map(label, names)}) == len(names) and label(label("#1060")) == label("#1060")


def test_columns_in_which_nothing_was_given_take_no_memory():
    people = Histories.of([History.of([1, 2]), History.of([3])]).people(np.array([1, 0, 0]))
    assert [column.strides for column in people.events.all_columns[5:]] == [(0,)] * 4
    assert people.counted is people


def test_saved_events_keep_their_meanings_and_older_ones_take_theirs():
    events = made("u a buy 1 1 o1", "u b hide 2", "v c impression 3", "v d buy 4")
    entries = entries_of_events(events)
    for _ in range(2):
        opened = events_of(entries)
        assert left(opened) == [("a", 1), ("d", 1)] and opened.frame().equals(events.frame())
        entries = {k: v for k, v in entries.items() if k not in ("events.meanings", "posted")}


def test_erased_users_leave_the_others_as_they_were():
    events = made("u a buy 1", "v b buy 2", "w c view 3")
    fewer = events.without_users(np.array([1]))
    assert fewer.frame().equals(events.frame().remove(user="v")) and fewer.shape == (2, 4)
