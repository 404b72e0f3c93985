"""A basket to try: what the cart's list would offer for it."""

import streamlit as st

from recsys.ui import address, cards, component, markup, shelves
from recsys.ui.markup import Html, Row, heading, join, link, region, tag, toggle
from recsys.ui.user_state import UserState

PICKS = 10


def show() -> None:
    st.html(markup.header("Basket", "Fill a basket, and see what would complete the order."))
    component.show("basket", _draw)


def holding(text: object, items: list[str], look: str = "a.chip") -> Html:
    """A link to the basket that holds these items."""
    return link(text, "basket", look, item=items)


def _draw(me: UserState, text: str) -> component.Regions:
    basket = [item for item in dict.fromkeys(address.values("item")) if item in me.loaded]
    inside = (
        toggle(f"{name} ✕", "basket", "item", item, False, "a.chip.on")
        for item, name in markup.told_apart([*map(me.loaded.item, basket)])
    )
    found = me.model.search(text, 8).to_dicts() if text else []
    offered = (
        toggle(f"+ {name}", "basket", "item", item, True) for item, name in markup.told_apart(found)
    )
    box = markup.search_box(f"Add any {me.words.item}")
    frame = [region("inside", "div.chips"), box, region("found", "div.chips.found")]
    return {
        "frame": tag("div.night", *frame, region("picks")),
        "inside": join([*inside, holding("Empty it", [], "a.quiet") if len(basket) > 1 else ""]),
        "found": join(offered) or (tag("p.muted", "Nothing by that name.") if text else Html()),
        "picks": _picks(me, basket),
    }


def _picks(me: UserState, basket: list[str]) -> Html:
    def card(item: Row) -> Html:
        add = toggle("+ Add", "basket", "item", item["item"], True)
        why = cards.reason(item) if basket else ""
        return cards.card(
            me, item, why, tag("div.controls.last", add, cards.not_interested(item, me))
        )

    if not basket:
        title = heading("Start with one of these", f"The best known {me.words.item}s")
        return join([title, cards.shelf([*map(card, shelves.best_known(me, PICKS))])])
    n = component.length("picks", PICKS)
    rows = shelves.top(me, me.ledger.taste, n, basket=basket, explain=True)
    return join(
        [
            heading("To complete the order"),
            cards.shelf([*map(card, rows)], "Nothing is left to recommend."),
            markup.more("picks", len(rows) == n, "More picks"),
        ]
    )
