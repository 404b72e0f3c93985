"""Taking in an export: the form, the titles in doubt, and the report."""

from collections.abc import Callable
from itertools import compress
from typing import Any

import polars as pl
import streamlit as st

from recsys import RecsysError, Upload, import_notices
from recsys.ui import board, cards, desks, markup
from recsys.ui.markup import Html, Row, button, count, join, link, tag
from recsys.ui.visitor import Visitor

_CONTROLS = {"scale": "“Lowest rating” and “Highest rating”", "encoding": "“Text encoding”"}
_COLUMNS = ("In the file", "In the catalogue", "The file says", "You had")
_ROWS = 25


def scale_and_encoding(key: str) -> dict[str, Any]:
    """The controls that any file of ratings may need, as options for its reader."""
    *ends, other = st.columns(3, vertical_alignment="bottom")
    scale = tuple(
        place.number_input(
            f"{end} rating", value=None, format="%g", placeholder="Auto", key=f"{key}-{end}"
        )
        for place, end in zip(ends, ("Lowest", "Highest"), strict=True)
    )
    hint = "Such as cp1251 or shift_jis, if the text looks garbled"
    encoding = other.text_input("Text encoding", placeholder="Auto", help=hint, key=f"{key}-text")
    if scale.count(None) == 1:
        st.caption("A scale needs both the lowest and the highest rating.")
    return {"scale": None if None in scale else scale, "encoding": encoding.strip() or None}


def uploader(name: str, take_in: Callable[[Visitor, Upload, dict[str, Any]], None]) -> None:
    """A popover that hands each file to `take_in`, with the options for reading it."""
    key = f"export-{st.session_state.get('imports', 0)}"  # a new one closes and empties it
    with st.container(key=f"holds-{key}", width="content"), st.popover(name, key=f"in-{key}"):
        text = "A Letterboxd, IMDb, Trakt or Goodreads export, or any table of titles and ratings"
        files = st.file_uploader(text, key=key, accept_multiple_files=True)
        st.caption("Only if the file needs them, set these first:")
        options = scale_and_encoding(key)
    if not files:
        return
    st.session_state.imports = st.session_state.get("imports", 0) + 1
    try:
        with desks.current().visitor as visitor:
            for file in files:
                take_in(visitor, Upload(file.name, file.getvalue()), options)
    except RecsysError as error:
        board.complain(error.worded(lambda x: _CONTROLS.get(x) and f"{_CONTROLS[x]} in {name}"))
    st.rerun()


def into_profile(visitor: Visitor, file: Upload, options: dict[str, Any]) -> None:
    change = visitor.ledger.import_file(file, **options)
    report = visitor.ledger.report(change.id)
    counts = import_notices(report, visitor.model.items)[0]
    if replaced := len(report.filter(outcome="replaced")):
        counts += f" {replaced:,} replaced."
    board.confirm(change, tag("span", counts), link("See the report", "ratings", report=change.id))


def doubt(visitor: Visitor) -> Html:
    """The first imported title that could be several items, with what tells those apart."""
    if not (doubts := visitor.ledger.doubts):
        return Html()
    first = doubts[0]

    def choice(item: Row) -> Html:
        known = count(item["ratings"], "rating" if visitor.model.scale else "user")
        about = " · ".join(filter(None, [*item["genres"], known, f"id {item['item']}"]))
        text = join([tag("b", markup.label(item, whole=True)), tag("span.about", about)])
        choose = button(text, "settle", first.key, item["item"], look="choice")
        return tag("div", choose, cards.imdb(item))

    name = markup.label({"title": first.entry.label}, whole=True)
    asked = tag("p", "Which one is ", tag("b", name), f"? ({len(doubts):,} to settle)")
    none = button("None of these", "settle", first.key, None, look="chip")
    return tag("div.note.doubt", asked, tag("div.chips", *map(choice, first.candidates), none))


def report(visitor: Visitor, change: int) -> Html:
    """What became of each row of an import."""
    rows = visitor.ledger.report(change)
    status, outcome = pl.col("status"), pl.col("outcome")
    clashes = outcome.is_in(["replaced", "kept"])
    groups = {
        "Replaced": (outcome == "replaced", "These took the place of what you had"),
        "Not taken": (outcome == "kept", "What you had is newer, or says more"),
        "Ambiguous": (~clashes & (status == "ambiguous"), "Each could be several; you choose"),
        "Not in this catalogue": (~clashes & (status == "absent"), "Kept for other catalogues"),
        "Matched": (~clashes & (status == "matched"), ""),
    }

    def linked(item: Row) -> object:
        """The import may have been into another catalogue, with other ids."""
        library = visitor.library
        here = item["item"] in library and library.item(item["item"])["title"] == item["title"]
        return markup.title(item) if here else markup.label(item)

    def cells(row: Row) -> list[object]:
        name = markup.label(row, whole=True)
        if row["year"] and f"({row['year']}" not in name:
            name += f" ({row['year']})"
        items = [{"item": row["item"], "title": row["matched"]}] if row["item"] else []
        found = markup.listing([linked(one) for one in items or row["candidates"]])
        now, was = (
            kind if value is None else f"{value:g}"
            for kind, value in ((row["kind"], row["value"]), (row["was"], row["was_value"]))
        )
        return [name, found, now, was]

    parts = [markup.note(*import_notices(rows, visitor.model.items))]
    for name, (test, lead) in groups.items():
        if len(group := rows.filter(test)):
            shown = [*map(cells, group.head(board.length(name, _ROWS)).to_dicts())]
            used = [any(column) for column in zip(*shown, strict=True)]
            table = ([*compress(row, used)] for row in shown)
            parts += [
                markup.heading(f"{name}: {len(group):,}", lead),
                markup.table([*compress(_COLUMNS, used)], table),
                markup.more(name, len(shown) < len(group)),
            ]
    return join(parts)
