"""Rate, import, and watch the shelves change."""

from functools import partial
from itertools import zip_longest
from typing import Any

import polars as pl
import streamlit as st

from recsys import csv_bytes
from recsys.ui import board, cards, desks, imports, markup, shelves
from recsys.ui.markup import Html, Row, button, count, heading, join, region, tag
from recsys.ui.visitor import Visitor

PICKS = 8
MOST_GENRES = 500
_GEMS = {"Familiar": 0.0, "A little less known": 0.35, "Little known": 0.7, "Hidden gems": 1.0}
_COLUMNS = ["item", "title", "year", "genres", "prediction", "low", "high"]
_SHELVES = [f"shelf{at}" for at in range(shelves.FAVOURITES + 2)]


def show() -> None:
    with desks.current().visitor as visitor:
        verb, noun = "Rate" if visitor.model.scale else "Mark", visitor.words.noun
        with st.container(horizontal=True, vertical_alignment="bottom", key="top"):
            lead = f"{verb} a few {noun}s that you know. The shelves change with each one."
            st.html(markup.header("For you", lead))
            imports.uploader("Import", imports.into_profile)
            with st.popover("Filters"):
                view = shelves.Shelves(filters(visitor))
                watchlist = f"Only my {visitor.words.watchlist}"
                only = st.toggle(watchlist, key="watchlist", bind="query-params")
            table = partial(_table, view)
            st.download_button("Download", table, "picks.csv", "text/csv", on_click="ignore")
    board.show("for-you", partial(_draw, view, only))


def filters(visitor: Visitor) -> dict[str, Any]:
    """Controls that live in the address, as options for a list."""
    model = visitor.model
    wishes: dict[str, Any] = {}
    if genres := model.genres[:MOST_GENRES]:
        wishes["genres"] = st.multiselect(
            "Genres", genres, placeholder="Any", key="genre", bind="query-params"
        )
    years: Any = model.items["year"].min(), model.items["year"].max()
    if years[0] != years[1]:
        chosen = st.slider("Years", *years, value=years, key="years", bind="query-params")
        wishes["years"] = chosen != years and chosen
    known = st.select_slider("How well known", [*_GEMS], key="known", bind="query-params")
    return {name: wish for name, wish in (wishes | {"gems": _GEMS[known]}).items() if wish}


def filtered(wishes: dict[str, Any]) -> str:
    """The filters in a few words, to follow a sentence."""
    parts = [" or ".join(wishes.get("genres", ()))]
    parts += ["{} to {}".format(*wishes["years"])] if "years" in wishes else []
    parts += [name.lower() for name, gems in _GEMS.items() if gems == wishes.get("gems")]
    return "".join(f" · {part}" for part in parts if part)


def _table(view: shelves.Shelves) -> bytes:
    rows = [{name: row[name] for name in _COLUMNS} for row in view.picks]
    return csv_bytes(pl.DataFrame(rows, _COLUMNS).with_row_index("rank", 1))


def _draw(view: shelves.Shelves, only: bool, visitor: Visitor, search: str) -> board.Regions:
    n = board.length("picks", PICKS)
    view.fill(visitor, n, only)
    others = [] if only else view.others(visitor, board.length("saved", shelves.WIDTH))
    wishes = filtered(view.wishes) + f" · only your {visitor.words.watchlist}" * only
    box = markup.search_box(f"Search for any {visitor.words.noun}")
    panel = tag("aside", heading("Know these?"), box, region("queue"))
    main = tag(
        "div",
        region("picks", "section"),
        *(region(x, "section.shelf") for x in _SHELVES),
    )
    return {
        "frame": join([region("doubt"), tag("div.board", panel, main)]),
        "doubt": imports.doubt(visitor),
        "queue": _found(visitor, search) if search else _queue(visitor, view.queue),
        "picks": _picks(visitor, view.picks, wishes, n),
        **{name: _shelf(visitor, shelf) for name, shelf in zip_longest(_SHELVES, others)},
    }


def _found(visitor: Visitor, search: str) -> Html:
    found = visitor.model.search(search, shelves.QUEUE).to_dicts()
    rows = [cards.row(item, cards.controls(item, visitor)) for item in found]
    return tag("ul.rows", *rows) if rows else tag("p.empty", "Nothing by that name.")


def _queue(visitor: Visitor, items: list[Row]) -> Html:
    if not items:
        return tag("p.empty", "You have been through them all.")
    rows = [
        cards.row(item, cards.controls(item, visitor, button("Skip", "skip", item["item"])))
        for item in items
    ]
    others = button("Show me others", "skip", *(item["item"] for item in items), look="more")
    return join([tag("ul.rows", *rows), others])


def _picks(visitor: Visitor, picks: list[Row], wishes: str, n: int) -> Html:
    scale, marks = visitor.model.scale, visitor.ledger.marks
    ratings = {item: mark.rating for item, mark in marks.items() if mark.kind != "watchlist"}
    rated = sum(rating is not None for rating in ratings.values())
    source = count(rated, "rating") if rated else count(len(ratings), visitor.words.noun)
    lead = join(["From your ", markup.link(source, "ratings")]) if ratings else "Crowd favourites"
    shown = [
        cards.card(
            item,
            cards.reason(item, scale, ratings) if ratings else "",
            cards.guess(item, scale),
            cards.controls(item, visitor),
        )
        for item in picks
    ]
    nothing = "Nothing passes these filters." if wishes else "Nothing is left to recommend."
    return join(
        [
            heading("Top picks", join([lead, wishes])),
            tag("ol.cards", *shown) if shown else tag("p.empty", nothing),
            markup.more("picks", len(shown) == n, "More picks"),
        ]
    )


def _shelf(visitor: Visitor, shelf: shelves.Shelf | None) -> Html:
    if shelf is None:
        return Html()
    scale, more = visitor.model.scale, False
    if shelf.favourite:
        opening = "Because you liked " if scale else f"Because you have {visitor.words.had} "
        title = heading(join([opening, markup.title(shelf.favourite)]))
    elif shelf.kind == "gems":
        title = heading("Hidden gems", "Fewer people know these")
    else:
        title = heading(f"Your {visitor.words.watchlist}", "The most promising first")
        more = len(visitor.ledger.taste.watchlist) > len(shelf.items) >= shelves.WIDTH
    shown = (
        cards.card(item, cards.guess(item, scale), cards.controls(item, visitor))
        for item in shelf.items
    )
    return join([title, tag("ol.cards", *shown), markup.more("saved", more)])
