"""One item: what resembles it, how it was rated, and by whom."""

from typing import Any

import streamlit as st

from recsys import liked_threshold
from recsys.ui import board, cards, charts, markup
from recsys.ui.markup import count, figure, heading, join, label, tag
from recsys.ui.visitor import Visitor


def show(visitor: Visitor) -> None:
    model, noun = visitor.model, visitor.library.noun
    st.html(markup.header(f"{noun.title()}s", "Look one up, and follow it to others like it."))
    text, known = board.searched("films"), visitor.library.best_known
    found = (model.search(text, 6) if text else known).to_dicts()
    if text and found and text != st.session_state.get("looked-up"):
        visitor.opened = found[0]["item"]
    st.session_state["looked-up"] = text
    board.handle("films", visitor, open=lambda item: setattr(visitor, "opened", item))
    item = model.about(visitor.opened or known["item"][0])
    box = board.search_box(f"Search for any {noun}; typos are fine")
    chips = [cards.button(label(row), "open", row["item"], look="chip") for row in found]
    board.show(
        "films",
        join([box, tag("div.chips", data_region="found"), tag("div", data_region="item")]),
        found=join(chips) or tag("p.muted", "Nothing by that name."),
        item=join([board.trouble(visitor), _portrait(visitor, item)]),
    )
    if item["ratings"]:
        _audience(visitor, item)


def _portrait(visitor: Visitor, item: dict[str, Any]) -> markup.Html:
    scale, rating = visitor.model.scale, visitor.marks.get(item["item"])
    guess = visitor.taste.predict([item["item"]])["prediction"][0]
    facts = {
        "Ratings": f"{item['ratings']:,}",
        "Average rating": "None yet" if item["mean"] is None else figure(item["mean"], scale),
        "Predicted for you" if rating is None else "Your rating": figure(
            guess if rating is None else rating, scale
        ),
    }
    about = tag("p.muted", markup.details(item, 10), cards.imdb(item))
    controls = cards.controls(item, scale, visitor.marks)
    similar = [
        cards.card(row, tag("p.guess.muted.small", tag("b", f"{row['similarity']:.0%}"), " alike"))
        for row in visitor.model.similar(item["item"], 8).to_dicts()
    ]
    return join(
        [
            tag(
                "div.hero", tag("div", tag("h2", label(item)), about, controls), markup.facts(facts)
            ),
            heading("More like this", "Chosen and liked by the same people"),
            tag("ol.cards", *similar),
        ]
    )


def _audience(visitor: Visitor, item: dict[str, Any]) -> None:
    ratings, fans, *profile = st.columns(3 if visitor.model.rank else 2, gap="large")
    with ratings:
        st.html(heading("How it was rated", count(item["ratings"], "rating")))
        charts.show(charts.histogram(item["histogram"]))
    also = ", ".join(map(markup.worded, item["fans_like"]))
    liked = liked_threshold(visitor.model.scale)
    keenest = [(user, f"{x:g}") for user, x, _ in item["fans"].rows()[:7] if x >= liked]
    fans.html(
        heading("Who likes it", f"People who favour {also}" if also else "Its keenest raters")
        + (markup.table(["User", "Rating"], keenest) if keenest else tag("p.empty", "Nobody yet."))
    )
    for column in profile:
        places = markup.sides(item["factors"].head(6).to_dicts(), "points")
        column.html(heading("Where it stands", "On the strongest tastes") + places)
