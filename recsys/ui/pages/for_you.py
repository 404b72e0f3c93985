"""Rate, import, and watch the list change."""

from itertools import islice
from typing import Any

import streamlit as st

from recsys import RecsysError, Upload, csv_bytes
from recsys.ui import board, cards, markup
from recsys.ui.markup import Html, count, heading, join, label, tag
from recsys.ui.visitor import QUEUE, Visitor

PICKS, MARKS = 9, 12
MOST_GENRES = 500
_GEMS = {"Familiar": 0.0, "A little less known": 0.35, "Little known": 0.7, "Hidden gems": 1.0}
_COLUMNS = ["rank", "item", "title", "year", "genres", "prediction", "low", "high"]


def show(visitor: Visitor) -> None:
    st.session_state.view = {"picks": PICKS, "marks": MARKS}
    with st.container(horizontal=True, vertical_alignment="bottom", key="top"):
        lead = f"Rate a few {visitor.library.noun}s that you know. The list changes with each one."
        st.html(markup.header("For you", lead))
        _importer(visitor)
        with st.popover("Filters"):
            wishes = _wishes(visitor)
        st.download_button(
            "Download",
            lambda: csv_bytes(visitor.picks.select(_COLUMNS)),
            "recommendations.csv",
            "text/csv",
            on_click="ignore",
        )
    _board(visitor, wishes)


def _importer(visitor: Visitor) -> None:
    # A new key closes the popover and empties the uploader.
    key = f"export-{st.session_state.get('imports', 0)}"

    def take_in() -> None:
        st.session_state.imports = st.session_state.get("imports", 0) + 1
        try:
            if file := st.session_state[key]:
                st.session_state.notices = visitor.take_in(Upload(file.name, file.getvalue()))
        except RecsysError as error:
            visitor.problem = str(error)

    with st.container(key=f"holds-{key}", width="content"), st.popover("Import", key=f"in-{key}"):
        text = "A Letterboxd, IMDb or MovieLens export, or any table of titles and ratings"
        st.file_uploader(text, key=key, on_change=take_in)


def _wishes(visitor: Visitor) -> dict[str, Any]:
    model = visitor.model
    wishes: dict[str, Any] = {}
    if model.genres:
        wishes["genres"] = st.multiselect("Genres", model.genres[:MOST_GENRES], placeholder="Any")
    years: Any = model.items["year"].min(), model.items["year"].max()
    if years[0] != years[1] and (chosen := st.slider("Years", *years, value=years)) != years:
        wishes["years"] = chosen
    wishes["gems"] = _GEMS[st.select_slider("Familiar to hidden gems", list(_GEMS))]
    if visitor.taste.watchlist and st.toggle("Only my watchlist"):
        wishes["among"] = visitor.taste.watchlist
    return {name: wish for name, wish in wishes.items() if wish}


@st.fragment
def _board(visitor: Visitor, wishes: dict[str, Any]) -> None:
    view = st.session_state.view
    board.handle(
        "for-you",
        visitor,
        skip=visitor.skip,
        settle=visitor.settle,
        more=lambda what: view.update({what: 2 * view[what]}),
    )
    search = board.search_box(f"Search for any {visitor.library.noun}")
    panel = tag("aside", heading("Know these?"), search, tag("div", data_region="queue"))
    frame = [
        tag("div", data_region="notices"),
        tag("div.board", panel, tag("section", data_region="picks")),
        tag("section", data_region="marks"),
    ]
    board.show(
        "for-you",
        join(frame),
        notices=_notices(visitor),
        queue=_queue(visitor, board.searched("for-you")),
        picks=_picks(visitor, view["picks"], wishes),
        marks=_marks(visitor, view["marks"]),
    )


def _notices(visitor: Visitor) -> Html:
    parts = [board.trouble(visitor)]
    if notices := st.session_state.pop("notices", None):
        parts.append(markup.note(*notices))
    if len(doubts := visitor.doubts):
        doubt = doubts.row(0, named=True)
        key = {name: doubt[name] for name in ("title", "year", "imdb", "id")}
        choices = [
            cards.button(label(item), "settle", key, item["item"], look="chip")
            for item in doubt["candidates"]
        ]
        name = doubt["title"] or doubt["id"] or f"tt{doubt['imdb']}"
        if doubt["year"] and f"({doubt['year']}" not in name:
            name += f" ({doubt['year']})"
        asked = tag("p", "Which one is ", tag("b", name), f"? ({len(doubts):,} to settle)")
        skip = cards.button("None of these", "settle", key, None)
        parts.append(tag("div.note.doubt", asked, tag("div.chips", *choices, skip)))
    return join(parts)


def _queue(visitor: Visitor, search: str) -> Html:
    if search:
        found = visitor.model.search(search, QUEUE).to_dicts()
        rows = [cards.row(item, _controls(visitor, item)) for item in found]
        return tag("ul.rows", *rows) if rows else tag("p.empty", "Nothing by that name.")
    items, scale = visitor.to_rate(), visitor.model.scale
    if not items:
        return tag("p.empty", "You have been through them all.")
    rows = [
        cards.row(
            item,
            tag(
                "div.controls", cards.rater(item, scale), cards.button("Skip", "skip", item["item"])
            ),
        )
        for item in items
    ]
    others = cards.button("Show me others", "skip", *(item["item"] for item in items), look="more")
    return join([tag("ul.rows", *rows), others])


def _picks(visitor: Visitor, n: int, wishes: dict[str, Any]) -> Html:
    visitor.picks = visitor.taste.recommend(n, explain=True, **wishes)
    scale, marks = visitor.model.scale, visitor.marks
    rated = sum(rating is not None for rating in marks.values())
    lead = f"From your {count(rated, 'rating')}" if rated else "Crowd favourites, until you rate"
    shown = [
        cards.card(item, cards.pick(item, scale, marks), _controls(visitor, item))
        for item in visitor.picks.to_dicts()
    ]
    nothing = "Nothing passes these filters." if wishes else "Nothing is left to recommend."
    return join(
        [
            heading("Your picks", lead + (", filtered" if wishes else "")),
            tag("ol.cards", *shown) if shown else tag("p.empty", nothing),
            cards.button("More picks", "more", "picks", look="more") if len(shown) == n else "",
        ]
    )


def _marks(visitor: Visitor, n: int) -> Html:
    if not visitor.marks:
        return Html()
    items = map(visitor.library.item, islice(reversed(visitor.marks), n))
    kept = (
        "Saved on this computer" if visitor.profile else "Kept until you close or reload this tab"
    )
    more = cards.button("Earlier ratings", "more", "marks", look="more")
    return join(
        [
            heading("Your ratings", f"{kept}. The latest come first; search finds the rest."),
            tag("ul.rows.grid", *(cards.row(item, _controls(visitor, item)) for item in items)),
            more if len(visitor.marks) > n else "",
        ]
    )


def _controls(visitor: Visitor, item: markup.Row) -> Html:
    return cards.controls(item, visitor.model.scale, visitor.marks)
