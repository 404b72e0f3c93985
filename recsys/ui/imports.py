"""Taking in exports: the form, the titles in doubt, and the report."""

from collections.abc import Callable, Iterable
from itertools import compress
from typing import Any

import polars as pl
import streamlit as st

from recsys import Ledger, RecsysError, Upload, import_notices
from recsys.ui import cards, component, markup, sessions
from recsys.ui.markup import Html, Row, button, count, join, link, tag
from recsys.ui.user_state import UserState

CONTROLS = {"scale": "“Lowest rating” and “Highest rating”", "encoding": "“Text encoding”"}
_SOURCES = {"film": "Letterboxd, IMDb or Trakt exports, or ", "book": "A Goodreads export, or "}
_COLUMNS = ("In the file", "In the catalogue", "The file says", "You had")
_ROWS = 25

Control = Callable[..., Any]
"""Draws a Streamlit widget, given that, a name, its first value, its label and its options."""


def scale_and_encoding(control: Control) -> dict[str, Any]:
    """The controls that any file of ratings may need, as options for its reader."""
    *ends, other = st.columns(3, vertical_alignment="bottom")
    scale = tuple(
        control(place.number_input, end, None, f"{end} rating", format="%g", placeholder="Auto")
        for place, end in zip(ends, ("Lowest", "Highest"), strict=True)
    )
    hint = "Such as cp1251 or shift_jis, if the text looks garbled"
    encoding = control(other.text_input, "text", "", "Text encoding", placeholder="Auto", help=hint)
    if scale.count(None) == 1:
        st.caption("A scale needs both the lowest and the highest rating.")
    return {"scale": None if None in scale else scale, "encoding": encoding.strip() or None}


def uploader(name: str, take_in: Callable[..., None], *, named: bool = False) -> None:
    """A popover that gives `take_in` the person's state, the files and the options to read them.

    A `named` one also asks whose they are, and waits for a button.
    """
    state, me = st.session_state, sessions.current().me
    key = f"export-{me.key}-{state.get('imports', 0)}"  # a new one closes and empties it

    def control(widget: Control, name: str, value: object, label: str, **look: Any) -> Any:
        return widget(label, value=value, key=f"{key}-{name}", **look)

    with st.container(key=f"holds-{key}", width="content"), st.popover(name, key=f"in-{key}"):
        what = "titles and ratings" if me.model.scale else "titles or ids"
        text = f"{_SOURCES.get(me.words.item, '')}any table of {what}"
        files = st.file_uploader(text[0].upper() + text[1:], key=key, accept_multiple_files=True)
        whose, ready = {}, bool(files)
        if named:
            hint = "Leave it empty if each file is another person's"
            whose["name"] = control(
                st.text_input, "who", "", "Name", placeholder=hint, max_chars=24
            )
            ready = st.button("Add", type="primary", disabled=not files)
        st.caption("Only if the files need them, set these first:")
        options = scale_and_encoding(control)
    if not ready:
        return
    state.imports = state.get("imports", 0) + 1
    component.withdraw_complaint()
    try:
        with me:
            take_in(me, [Upload(file.name, file.getvalue()) for file in files], options, **whose)
    except RecsysError as error:
        component.complain(error.worded(lambda x: CONTROLS.get(x) and f"{CONTROLS[x]} in {name}"))
    st.rerun()


def into_profile(me: UserState, files: list[Upload], options: dict[str, Any]) -> None:
    change = me.ledger.import_file([*files], **options)
    report = me.ledger.report(change.id)
    counts = import_notices(report, me.model.items)[0]
    if replaced := len(report.filter(outcome="replaced")):
        counts += f" {replaced:,} replaced."
    see = link("See the report", "ratings", report=change.id)
    component.confirm(change, tag("span", counts), see)


def choices(me: UserState, items: Iterable[Row], key: str, friend: str | None = None) -> list[Html]:
    """A button for each item that an entry could be, with what tells them apart."""

    def choice(item: Row) -> Html:
        scale = me.model.scale
        had = count(item["ratings"], "rating") if scale else count(*me.had_by(item["item"]))
        authors = me.loaded.authors(item["item"])
        about = " · ".join([*authors[:2], *item["genres"][:4], had, f"id {item['item']}"])
        text = join([tag("b", markup.label(item, whole=True)), tag("span.about", about)])
        choose = button(text, "settle", key, item["item"], friend, look="choice")
        return tag("div", choose, cards.imdb(item))

    return [*map(choice, items)]


def doubt(me: UserState, friend: str | None = None) -> Html:
    """The first imported title that could be several items: the person's own, or a friend's."""
    ledger: Ledger = me.ledger if friend is None else me.friends[friend]
    if not (doubts := ledger.doubts):
        return Html()
    first, whose = doubts[0], "" if friend is None else f"{friend}’s "
    name = markup.label({"title": first.entry.label}, whole=True)
    asked = tag("p", f"Which one is {whose}", tag("b", name), f"? ({len(doubts):,} to settle)")
    answers = choices(me, first.candidates, first.key, friend)
    answers.append(button("None of these", "settle", first.key, None, friend, look="chip"))
    if friend is None:
        answers.append(link("Search for it", "ratings", "a.chip", link=first.key))
    return tag("div.note.doubt", asked, tag("div.chips", *answers))


def report(me: UserState, change: int) -> Html:
    """What became of each row of an import."""
    rows = me.ledger.report(change)
    status, outcome = pl.col("status"), pl.col("outcome")
    clashes = outcome.is_in(["replaced", "kept"])
    groups = {
        "Replaced": (outcome == "replaced", "These took the place of what you had"),
        "Not taken": (outcome == "kept", "What you had is newer, or says more"),
        "Ambiguous": (~clashes & (status == "ambiguous"), "Each could be several; you choose"),
        "Not in this catalogue": (~clashes & (status == "absent"), "Kept for other catalogues"),
        "Matched": (~clashes & (status == "matched"), ""),
    }
    absent = {(x.entry.title or x.entry.label, x.entry.year): x.key for x in me.ledger.absent}
    kinds = {"watched": me.words.had, "watchlist": me.words.watchlist, "disliked": "not interested"}

    def linked(item: Row, name: str) -> object:
        """The import may have been into another catalogue, with other ids."""
        here = item["item"] in me.loaded and me.loaded.item(item["item"])["title"] == item["title"]
        return link(name, "films", item=item["item"]) if here else name

    def cells(row: Row) -> list[object]:
        name = markup.label(row, whole=True)
        if row["year"] and f"({row['year']}" not in name:
            name += f" ({row['year']})"
        matched = {"item": row["item"], "title": row["matched"]}
        items = [matched] if row["item"] else row["candidates"]
        names = dict(markup.told_apart(items))
        found = markup.listing([linked(one, names[one["item"]]) for one in items])
        if not found and (key := absent.get((row["title"], row["year"]))):
            found = link("Find it by hand", "ratings", "a.state", link=key)
        now, was = (
            kinds.get(kind, kind) if value is None else f"{value:g}"
            for kind, value in ((row["kind"], row["value"]), (row["was"], row["was_value"]))
        )
        return [name, found, now, was]

    parts = [markup.note(*import_notices(rows, me.model.items))]
    for name, (test, lead) in groups.items():
        if len(group := rows.filter(test)):
            shown = [*map(cells, group.head(component.length(name, _ROWS)).to_dicts())]
            used = [any(column) for column in zip(*shown, strict=True)]
            table = ([*compress(row, used)] for row in shown)
            parts += [
                markup.heading(f"{name}: {len(group):,}", lead),
                markup.table([*compress(_COLUMNS, used)], table),
                markup.more(name, len(shown) < len(group)),
            ]
    return join(parts)
