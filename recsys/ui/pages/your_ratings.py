"""All that the visitor has marked, their imports, and the changes that can be undone."""

import streamlit as st

from recsys import RecsysError
from recsys.ui import board, cards, desks, imports, markup
from recsys.ui.markup import Html, button, heading, join, link, region, tag
from recsys.ui.visitor import Visitor

MARKS, CHANGES = 24, 6


def title(visitor: Visitor) -> str:
    return "Your ratings" if visitor.model.scale else f"Your {visitor.words.noun}s"


def show() -> None:
    desk = desks.current()
    kept = f"Kept for this browser until {desks.KEPT_MINUTES} minutes after your last click."
    with st.container(horizontal=True, vertical_alignment="bottom", key="top"):
        lead = "Saved on this computer." if desk.visitor.ledger.profile.name else kept
        st.html(markup.header(title(desk.visitor), lead))
        imports.uploader("Import", imports.into_profile)
    board.show("ratings", _report if "report" in st.query_params else _draw)


def _report(visitor: Visitor, _: str) -> board.Regions:
    known = {str(one.id): one for one in visitor.ledger.profile.changes(1000, imports=True)}
    if not (change := known.get(st.query_params["report"])):
        raise RecsysError("There is no such import among your last changes.")
    back = join([f"As it was on {change.date[:16]} UTC. ", link("All that you marked", "ratings")])
    frame = [region("doubt"), heading(change.summary, back), imports.report(visitor, change.id)]
    return {"frame": join(frame), "doubt": imports.doubt(visitor)}


def _draw(visitor: Visitor, search: str) -> board.Regions:
    box = markup.search_box("Find among them")
    columns = tag("div", box, region("marks")), region("log", "aside")
    return {
        "frame": join([region("doubt"), tag("div.ledger", *columns)]),
        "doubt": imports.doubt(visitor),
        "marks": _marks(visitor, search.casefold()),
        "log": _log(visitor),
    }


def _marks(visitor: Visitor, search: str) -> Html:
    """The latest first. While the page is open a row keeps its place, even once it is removed."""
    order = st.session_state.view.setdefault("order", {})
    order.update(dict.fromkeys(reversed(visitor.ledger.marks)))
    n, rows = board.length("marks", MARKS), list[Html]()
    for item in map(visitor.library.item, order):
        if len(rows) > n:
            break
        if search in markup.label(item, whole=True).casefold():
            rows.append(cards.row(item, cards.controls(item, visitor)))
    if not order:
        return tag("p.empty", "Nothing yet. Import a file, or start on ", link("For you", ""), ".")
    listed = tag("ul.rows.grid", *rows[:n]) if rows else tag("p.empty", "None by that name.")
    return join([listed, markup.more("marks", len(rows) > n)])


def _log(visitor: Visitor) -> Html:
    profile, n = visitor.ledger.profile, board.length("changes", CHANGES)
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
