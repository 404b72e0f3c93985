"""One list for several people, with each one's prediction."""

from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import streamlit as st

from recsys import Ledger, RecsysError, Taste, Upload, import_notices, list_profiles
from recsys.ui import board, cards, desks, imports, markup, shelves
from recsys.ui.markup import Html, Row, button, figure, heading, join, link, region, tag
from recsys.ui.pages.for_you import filtered, filters
from recsys.ui.visitor import Visitor

PICKS, MOST_PEOPLE = 10, 12


def show() -> None:
    desk = desks.current()
    with st.container(horizontal=True, vertical_alignment="bottom", key="top"):
        lead = "Choose two or more people, and get what all of them should like."
        st.html(markup.header(desk.visitor.words.night, lead))
        imports.uploader("Upload ratings", _invite)
        with st.popover("Filters"):
            wishes = filters(desk.visitor)
    # Saved profiles are the local user's business alone.
    saved = [x for x in list_profiles()["name"] if x != desk.profile.name] if desk.profile else []
    board.show("night", partial(_draw, wishes, saved))


def _invite(visitor: Visitor, file: Upload, options: dict[str, Any]) -> None:
    guest = Ledger(visitor.model)
    guest.import_file(file, **options)
    if not len(guest.taste.history):
        counts = " ".join(import_notices(guest.report(), visitor.model.items))
        raise RecsysError(f"Nothing in {file.name} is in this catalogue. {counts}")
    stem = Path(file.name).stem[:24]
    names = (f"{stem} {k}" if k > 1 else stem for k in count(1))
    visitor.guests[next(name for name in names if name not in visitor.guests)] = guest


def _draw(wishes: dict[str, Any], saved: list[str], visitor: Visitor, text: str) -> board.Regions:
    """The address says who comes: each `user` and `profile`, and the visitor unless `me=no`."""
    model, query = visitor.model, {name: st.query_params.get_all(name) for name in st.query_params}
    ledgers = {"You": visitor.ledger} if "me" not in query else {}
    ledgers |= {f"{x} ": Ledger(model, x) for x in query.get("profile", ()) if x in saved}
    ledgers |= {f" {name}": guest for name, guest in visitor.guests.items()}
    people = {name: one.taste for name, one in ledgers.items() if len(one.taste.history)}
    problems = [
        markup.problem(f"There is no profile {x} here.")
        for x in query.get("profile", ())
        if x not in saved
    ]
    for user in query.get("user", ()):
        try:
            people[f"User {user}"] = model.taste(user)
        except RecsysError as error:
            problems.append(markup.problem(error))

    def toggle(name: str, kind: str, value: str) -> Html:
        chosen = query.get(kind, [])
        others = [x for x in chosen if x != value] if value in chosen else [*chosen, value]
        coming = (value in chosen) != (kind == "me")
        changed: dict[str, Any] = query | {kind: others}
        text, look = (f"{name} ✕", "a.chip.on") if coming else (f"+ {name}", "a.chip")
        return link(text, "night", look, **changed)

    chips = [toggle("You", "me", "no")] if len(visitor.ledger.taste.history) else []
    chips += [toggle(name, "profile", name) for name in saved]
    for name, guest in visitor.guests.items():
        found = f"{len(guest.marks):,} of {len(guest.profile.films()):,} matched"
        chips.append(button(f"{name} ({found}) ✕", "leave", name, look="chip.on"))
    chips += [toggle(f"User {user}", "user", user) for user in query.get("user", ())]
    near = model.search_users(text, 6) if text else model.users.head(6 * (len(people) < 2))
    offered = [toggle(f"User {x}", "user", x) for x in near if x not in query.get("user", ())]
    box = markup.search_box("Add one of the model's users, by id")
    frame = [
        region("people", "div.chips"),
        box,
        region("found", "div.chips.found"),
        region("picks"),
    ]
    doubtful = {item for ledger in ledgers.values() for item in ledger.doubtful}
    return {
        "frame": tag("div.night", *frame),
        "people": join(chips),
        "found": join(offered),
        "picks": join([*problems, _picks(visitor, people, wishes | {"exclude": doubtful})]),
    }


def _picks(visitor: Visitor, people: dict[str, Taste], wishes: dict[str, Any]) -> Html:
    if not 2 <= len(people) <= MOST_PEOPLE:
        text = (
            f"Choose from 2 to {MOST_PEOPLE} people: upload friends' ratings, or add users above."
        )
        return tag("p.empty", text)
    n, scale = board.length("picks", PICKS), visitor.model.scale
    rows = shelves.top(visitor, [*people.values()], n, **wishes)

    def each(item: Row) -> Html:
        if scale is None:
            return Html()
        lines = (
            tag("li", tag("span", name), tag("b", figure(own["prediction"], scale)))
            for name, own in zip(people, item["people"], strict=True)
        )
        return tag("ul.each", *lines, aria_label="Predicted ratings")

    shown = [cards.card(item, each(item)) for item in rows]
    lead = "New to everyone" + ", with each one's predicted rating" * bool(scale)
    return join(
        [
            heading("For all of you", lead + filtered(wishes)),
            tag("ol.cards", *shown) if shown else tag("p.empty", "Nothing is left to recommend."),
            markup.more("picks", len(rows) == n, "More picks"),
        ]
    )
