"""All that the person has marked, their imports, and the changes that can be undone."""

from collections.abc import Iterable

import streamlit as st

from recsys import RecsysError, title_contains
from recsys.ui import address, cards, component, imports, markup, sessions
from recsys.ui.markup import Html, button, heading, join, label, link, region, tag
from recsys.ui.user_state import UserState

MARKS, ABSENT, CHANGES, CHOICES = 24, 6, 6, 8


def title(me: UserState) -> str:
    return "Your ratings" if me.model.scale else f"Your {me.words.item}s"


def show() -> None:
    me = sessions.current().me
    kept = f"Kept for this browser until {sessions.KEPT_MINUTES} minutes after your last click."
    with st.container(horizontal=True, vertical_alignment="bottom", key="top"):
        lead = "Saved on this computer." if me.ledger.profile.name else kept
        st.html(markup.header(title(me), lead))
        imports.uploader("Import", imports.into_profile)
    asked = address.query()
    component.show("ratings", _report if "report" in asked else _link if "link" in asked else _draw)


def _report(me: UserState, _: str) -> component.Regions:
    known = {str(one.id): one for one in me.ledger.profile.changes(1000, imports=True)}
    if not (change := known.get(address.first("report"))):
        raise RecsysError("There is no such import among your last changes.")
    back = join([f"As it was on {change.date[:16]} UTC. ", link("All that you marked", "ratings")])
    return {
        "frame": join([region("doubt"), heading(change.summary, back), region("rows")]),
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
    box = markup.search_box("Find among them")
    columns = tag("div", box, region("marks"), region("absent")), region("log", "aside")
    return {
        "frame": join([region("doubt"), tag("div.ledger", *columns)]),
        "doubt": imports.doubt(me),
        "marks": _marks(me, search),
        "absent": _absent(me, search),
        "log": _log(me),
    }


def _in_place(name: str, stored: Iterable[str]) -> list[str]:
    """The latest first. While the page is open a row keeps its place, even once it is removed."""
    order = st.session_state.memo.setdefault(name, {})
    order.update(dict.fromkeys(reversed([*stored])))
    return [*order]


def _marks(me: UserState, search: str) -> Html:
    if not (items := _in_place("marks", me.ledger.marks)):
        start = "Nothing yet. Import a file, or start on ", link("For you", ""), "."
        return Html() if me.ledger.absent else tag("p.empty", *start)
    if search:
        items = [x for x in items if title_contains(label(me.loaded.item(x), whole=True), search)]
    n = component.length("marks", MARKS)
    rows = [
        cards.row(me, item, cards.controls(item, me)) for item in map(me.loaded.item, items[:n])
    ]
    listed = tag("ul.rows.grid", *rows) if rows else tag("p.empty", "None here by that name.")
    return join([listed, markup.more("marks", len(items) > n)])


def _absent(me: UserState, search: str) -> Html:
    absent = {one.entry.label: one for one in me.ledger.absent}
    names = [name for name in _in_place("absent", absent) if name in absent]
    if not (names := [name for name in names if title_contains(name, search)]):
        return Html()
    n = component.length("absent", ABSENT)
    rows = [
        cards.absent_row(me, name, one.mark, link("Find it by hand", "ratings", link=one.key))
        for name in names[:n]
        for one in [absent[name]]
    ]
    lead = "They are kept, and will count under a catalogue that has them"
    return join(
        [
            heading(f"Not in this catalogue: {len(names):,}", lead),
            tag("ul.rows.grid", *rows),
            markup.more("absent", len(names) > n),
        ]
    )


def _log(me: UserState) -> Html:
    profile, n = me.ledger.profile, component.length("changes", CHANGES)
    files = [
        tag("li.row", link(one.summary, "ratings", report=one.id), tag("time.quiet", one.date[:10]))
        for one in profile.changes(n, imports=True)
    ]
    changes = [
        tag("li.row", one.summary, button("Undo", "undo", one.id) if one.can_undo else "")
        for one in profile.changes(n)
    ]
    lists = {"Imports": files, "Latest changes": changes}
    parts = [join([heading(x), tag("ul.rows.brief", *rows)]) for x, rows in lists.items() if rows]
    return join([*parts, markup.more("changes", len(changes) == n)])
