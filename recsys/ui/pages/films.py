"""One item: what resembles it, how it was rated, and by whom."""

from typing import Any

import streamlit as st

from recsys.ui import board, cards, charts, markup
from recsys.ui.markup import count, figure, heading, join, label, tag
from recsys.ui.visitor import Visitor


def show(visitor: Visitor) -> None:
    model, noun = visitor.model, visitor.library.noun
    st.html(markup.header(f"{noun.title()}s", "Look one up, and follow it to others like it."))
    found = visitor.library.best_known.head(5).to_dicts()

    def search(text: str) -> None:
        nonlocal found
        if text.strip() and (found := model.search(text, 6).to_dicts()):
            visitor.opened = found[0]["item"]

    board.handle("films", visitor, search=search)
    item = model.about(visitor.opened or visitor.library.best_known["item"][0])
    hint = f"Search for any {noun}; typos are fine"
    box = tag("input.search", type="search", placeholder=hint, aria_label=hint, maxlength=200)
    chips = [cards.button(label(row), "open", row["item"], look="chip") for row in found]
    board.show(
        "films",
        join([box, tag("div.chips", data_region="found"), tag("div", data_region="item")]),
        found=join(chips) or tag("p.muted", "Nothing by that name."),
        item=_portrait(visitor, item),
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
    similar = [
        cards.card(row, tag("p.guess.muted.small", tag("b", f"{row['similarity']:.0%}"), " alike"))
        for row in visitor.model.similar(item["item"], 8).to_dicts()
    ]
    return join(
        [
            tag("div.hero", tag("div", tag("h2", label(item)), about), markup.facts(facts)),
            heading("More like this", "Chosen and liked by the same people"),
            tag("ol.cards", *similar),
        ]
    )


def _audience(visitor: Visitor, item: dict[str, Any]) -> None:
    ratings, fans, *profile = st.columns(3 if visitor.model.rank else 2, gap="large")
    with ratings:
        st.html(heading("How it was rated", count(item["ratings"], "rating")))
        charts.show(charts.histogram(item["histogram"]))
    also = ", ".join(item["fans_like"])
    keenest = [(user, f"{x:g}") for user, x in item["fans"].select("user", "rating").rows()[:7]]
    fans.html(
        heading("Who likes it", f"People who favour {also}" if also else "Its keenest raters")
        + markup.table(["User", "Rating"], keenest)
    )
    for column in profile:
        places = markup.sides(item["factors"].head(6).to_dicts(), "points")
        column.html(heading("Where it stands", "On the strongest tastes") + places)
