"""One item: what resembles it, how it was rated, and by whom."""

from functools import partial
from typing import Any

import streamlit as st

from recsys import charts, liked_threshold
from recsys.ui import board, cards, desks, drawing, markup, shelves
from recsys.ui.markup import Html, Row, count, figure, heading, join, label, region, tag
from recsys.ui.visitor import Library, Visitor


def show() -> None:
    library, asked = desks.current().visitor.library, st.query_params.get("item")
    item = library.model.about(asked) if asked and asked in library else None
    if item:
        st.set_page_config(page_title=label(item))
    board.show("films", partial(_draw, asked, item))
    if item and item["users"]:
        _audience(library, item)


def _draw(asked: str | None, item: Row | None, visitor: Visitor, text: str) -> board.Regions:
    found = visitor.model.search(text, 8).to_dicts() if text else []
    nothing = tag("p.muted", "Nothing by that name.") if text else Html()
    noun = visitor.words.noun
    box = markup.search_box(f"Search for any {noun}; typos are fine")
    top = [markup.header(f"{noun.title()}s", "Look one up, and follow it to others like it.")]
    top += [markup.problem(f"There is no {noun} with the id {asked!r} here.")] if asked else []
    return {
        "frame": join([region("top"), box, region("found", "div.chips.found"), region("item")]),
        "top": join([] if item else top),
        "found": join(markup.title(row, "a.chip") for row in found) or nothing,
        "item": _portrait(visitor, item) if item else _best_known(visitor),
    }


def _best_known(visitor: Visitor) -> Html:
    shown = (
        cards.card(row, tag("p.guess", tag("b", f"{row['users']:,}"), " users"))
        for row in visitor.library.best_known
    )
    return join([heading("The best known"), tag("ol.cards", *shown)])


def _portrait(visitor: Visitor, item: Row) -> Html:
    scale, mark = visitor.model.scale, visitor.ledger.marks.get(item["item"])
    facts = {"Ratings": f"{item['ratings']:,}"} if scale else {"Users": f"{item['users']:,}"}
    if scale:
        facts["Average rating"] = "None" if item["mean"] is None else figure(item["mean"], scale)
        if mark and mark.rating is not None:
            facts["Your rating"] = figure(mark.rating, scale)
        else:
            guess = visitor.ledger.taste.predict([item["item"]])["prediction"][0]
            facts["Predicted for you"] = figure(guess, scale)
    about = tag("p.muted", markup.details(item, 10), cards.imdb(item))
    named = tag("div", tag("h1", label(item, whole=True)), about, cards.controls(item, visitor))
    hero = tag("div.hero", named, markup.facts(facts), data_item=item["item"])

    similar = shelves.neighbours(visitor, item["item"], 10)
    shown = [
        cards.card(
            row,
            tag(
                "p.guess",
                tag("b", f"{row['similarity']:.0%}"),
                " alike, by its details" if row["by_details"] else " alike",
            ),
        )
        for row in similar
    ]
    lead = "Chosen and liked by the same people" if scale else "Chosen by the same people"
    if not item["users"]:
        lead = f"Nobody here has {visitor.words.had} it, so these go by its details alone"
    elif item["users"] < 5:
        lead = f"With only {count(item['users'], 'user')}, these go mostly by its details"
    listed = tag("ol.cards", *shown) if shown else tag("p.empty", "Too little is known of it.")
    return join([hero, heading("More like this", lead if shown else ""), listed])


def _audience(library: Library, item: dict[str, Any]) -> None:
    scale, factors = library.model.scale, item["factors"].head(6).to_dicts()
    columns = iter(st.columns(1 + bool(item["ratings"]) + bool(factors), gap="large"))
    if item["ratings"]:
        with next(columns):
            st.html(heading("How it was rated", count(item["ratings"], "rating")))
            ends = [{"rating": end, "count": 0} for end in library.scale or ()]
            drawing.chart(charts.histogram(ends + item["histogram"]))
    fans = [
        [markup.user(user), *([f"{rating:g}"] if scale else [])]
        for user, rating, _ in item["fans"].rows()[:7]
        if not scale or (rating is not None and rating >= liked_threshold(scale))
    ]
    also = ", ".join(map(markup.worded, item["fans_like"]))
    table = markup.table(["User", "Rating"][: 1 + bool(scale)], fans)
    next(columns).html(
        heading("Who likes it", f"People who favour {also}" if also else "Its keenest users")
        + (table if fans else tag("p.empty", "Nobody yet."))
    )
    for column in columns:
        loadings = library.model.item_map().select("^factor \\d+$").to_numpy()
        places = markup.sides(factors, "points", float(abs(loadings).max()) or 1)
        column.html(
            heading("Where it stands", "The ends are as far as well-known ones go") + places
        )
