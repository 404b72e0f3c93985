"""All that the person has marked, their imports, and the changes that can be undone."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import streamlit as st

from recsys import RecsysError
from recsys.ui import address, cards, component, full_catalogue, imports, markup, sessions
from recsys.ui.markup import Html, Row, button, count, heading, join, label, link, region, tag
from recsys.ui.user_state import UserState

MARKS, ABSENT, CHANGES, CHOICES, NAMED = 24, 6, 6, 8, 5
_ORDERS: dict[str, Callable[[Row, float | None], Any]] = {
    "Latest": lambda item, rating: 0,
    "Highest": lambda item, rating: (rating is None, -(rating or 0)),
    "Lowest": lambda item, rating: (rating is None, rating or 0),
    "Title": lambda item, rating: re.sub("^(the|an?) ", "", label(item).casefold()),
    "Year": lambda item, rating: -(item["year"] or 0),
}


def title(me: UserState) -> str:
    return "Your ratings" if me.model.scale else f"Your {me.words.item}s"


def show() -> None:
    me = sessions.current().me
    kept = f"Kept for this browser until {sessions.KEPT_MINUTES} minutes after your last click."
    with st.container(horizontal=True, vertical_alignment="bottom", key="top"):
        lead = "Saved on this computer." if me.ledger.profile.name else kept
        st.html(markup.header(title(me), lead))
        imports.uploader("Import", imports.into_profile)
    with st.container(key="offer"):
        full_catalogue.offer_if_wanted(sessions.current())
    asked = address.query()
    component.show("ratings", _report if "report" in asked else _link if "link" in asked else _draw)


def _report(me: UserState, _: str) -> component.Regions:
    known = {str(one.id): one for one in me.ledger.changes(1000, imports=True)}
    if not (change := known.get(address.first("report"))):
        raise RecsysError("There is no such import among your last changes.")
    back = join([f"As it was on {change.date[:16]} UTC. ", link("All that you marked", "ratings")])
    undone = markup.problem("This import has been undone.") if change.undone else ""
    return {
        "frame": join([region("doubt"), heading(change.summary, back), undone, region("rows")]),
        "doubt": imports.doubt(me),
        "rows": imports.report(me, change.id),
    }


def _link(me: UserState, search: str) -> component.Regions:
    """Tie an imported title to an item, by hand."""
    key, back = address.first("link"), link("All that you marked", "ratings")
    entry = next((x.entry for x in (*me.ledger.doubts, *me.ledger.absent) if x.key == key), None)
    if entry is None:
        return {"frame": heading("That title is settled", back)}
    name = label({"title": entry.label}, whole=True)
    asked = heading(f"Which {me.words.item} is {name}?", back)
    found = me.model.search(search or entry.label, CHOICES).to_dicts()
    box = markup.search_box("Search under another name")
    nothing = tag("p.empty", "Nothing by that name. It stays in your profile all the same.")
    return {
        "frame": join([asked, box, region("choices", "div.chips")]),
        "choices": join(imports.choices(me, found, key)) or nothing,
    }


def _draw(me: UserState, search: str) -> component.Regions:
    box = markup.search_box("Find among them; typos are fine")
    listed = region("count", "div.chips.between"), box, region("marks"), region("absent")
    columns = tag("div.ledger", tag("div", *listed), region("log", "aside"))
    absent = {one.entry.label: one for one in me.ledger.absent}
    items, names = _in_place("marks", me.ledger.marks), _in_place("absent", absent)
    order = component.chosen("order", "Latest")
    # A row keeps its place when its rating changes, and a click does not search or sort again.
    memo, view = st.session_state.memo, (search, order, len(items), len(names))
    if memo.get("view") != view:
        memo["view"], memo["arranged"] = view, _arranged(me, items, names, search, order)
    items, names = memo["arranged"]
    return {
        "frame": join([region("doubt"), region("elsewhere"), columns]),
        "doubt": imports.doubt(me),
        "elsewhere": _elsewhere(me),
        "count": _count(me, order),
        "marks": _marks(me, items, search),
        "absent": _absent(me, [absent[name] for name in names if name in absent]),
        "log": _log(me),
    }


def _in_place(name: str, stored: Iterable[str]) -> list[str]:
    """The latest come first. While the page is open a row stays, even once it is removed."""
    order = st.session_state.memo.setdefault(name, {})
    order.update(dict.fromkeys(reversed([*stored])))
    return [*order]


def _arranged(
    me: UserState, items: list[str], names: list[str], search: str, order: str
) -> tuple[list[str], list[str]]:
    """Search and sort the marked `items`, and search the `names` that the catalogue lacks."""
    if search:
        found = me.ledger.search(search)
        items = [one for one in found if isinstance(one, str)]
        names = [one.entry.label for one in found if not isinstance(one, str)]
    if order != "Latest" and (key := _ORDERS.get(order)):
        ratings = {item: mark.rating for item, mark in me.ledger.marks.items()}
        items = sorted(items, key=lambda item: key(me.loaded.item(item), ratings.get(item)))
    return items, names


def _count(me: UserState, order: str) -> Html:
    kinds, words = Counter(mark.kind for mark in me.ledger.marks.values()), me.words
    said = {
        "rated": count(kinds["rated"], "rating"),
        "watched": f"{kinds['watched']:,} {words.had}",
        "watchlist": f"{kinds['watchlist']:,} on your {words.watchlist}",
        "disliked": f"{kinds['disliked']:,} not interested",
    }
    unused = {"Highest", "Lowest"} if not me.model.scale else set()
    unused |= {"Year"} if "year" in me.model.empty_columns else set()
    orders = (markup.choice(name, "order", name, order) for name in _ORDERS if name not in unused)
    counts = tag("b", " · ".join(text for kind, text in said.items() if kinds[kind]))
    sorting = tag("div.chips", tag("span.about", "Sort by"), *orders, role="group")
    return join([counts, sorting]) if kinds else Html()


def _marks(me: UserState, items: list[str], search: str) -> Html:
    n = component.length("marks", MARKS)
    shown = map(me.loaded.item, items[:n])
    if rows := [cards.row(me, item, cards.controls(item, me)) for item in shown]:
        return join([tag("ul.rows.grid", *rows), markup.more("marks", len(items) > n)])
    if search:
        return tag("p.empty", "None in this catalogue by that name.")
    start = "Nothing yet. Import a file, or start on ", link("For you", ""), "."
    return Html() if me.ledger.absent else tag("p.empty", *start)


def _absent(me: UserState, absent: list[Any]) -> Html:
    if not absent:
        return Html()
    n = component.length("absent", ABSENT)
    rows = [
        cards.absent_row(me, x.entry.label, x.mark, link("Find it by hand", "ratings", link=x.key))
        for x in absent[:n]
    ]
    lead = "They are kept, and will count under a catalogue that has them"
    return join(
        [
            heading(f"Not in this catalogue: {len(absent):,}", lead),
            tag("ul.rows.grid", *rows),
            markup.more("absent", len(absent) > n),
        ]
    )


def _elsewhere(me: UserState) -> Html:
    """Offer to copy what was marked under other catalogues. Only the person knows if it applies."""
    if "elsewhere" not in (memo := st.session_state.memo):
        memo["elsewhere"] = [*me.ledger.elsewhere]
    if not (items := [item for item in memo["elsewhere"] if item not in me.ledger.marks]):
        return Html()
    names = [markup.title(me.loaded.item(item)) for item in items[:NAMED]]
    titles = markup.listing([*names, *[f"{len(items) - NAMED:,} more"] * (len(items) > NAMED)])
    said = tag("p", "You marked titles like these under another catalogue: ", titles, ".")
    copy = button(f"They are the same {me.words.item}s: copy my marks", "carry", look="chip")
    return tag("div.note", said, tag("div.chips", copy))


def _log(me: UserState) -> Html:
    def row(change: Any, text: object, beside: object) -> Html:
        if change.undone:
            return tag("li.row", tag("s", text), tag("span.quiet", "Undone"))
        return tag("li.row", text, beside)

    n = component.length("changes", CHANGES)
    files = [
        row(one, link(one.summary, "ratings", report=one.id), tag("time.quiet", one.date[:10]))
        for one in me.ledger.changes(n, imports=True)
    ]
    changes = [
        row(one, one.summary, button("Undo", "undo", one.id) if one.can_undo else "")
        for one in me.ledger.changes(n)
    ]
    lists = {"Imports": files, "Latest changes": changes}
    parts = [join([heading(x), tag("ul.rows.brief", *rows)]) for x, rows in lists.items() if rows]
    return join([*parts, markup.more("changes", len(changes) == n)])
