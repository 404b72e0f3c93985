"""One list for several people, with each one's prediction."""

from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from recsys import Ledger, RecsysError, Taste, Upload, import_notices, list_profiles
from recsys.ui import address, cards, component, filters, imports, markup, sessions, shelves
from recsys.ui.markup import Html, Row, button, figure, heading, join, region, tag
from recsys.ui.user_state import UserState

PICKS, SAVED, MOST_PEOPLE = 10, 5, 12

People = list[tuple[str, Taste]]
"""Each one's name and taste. Two may have the same name."""


def title(me: UserState) -> str:
    return "Film night" if me.words.item == "film" else "Together"


def show() -> None:
    session = sessions.current()
    with st.container(horizontal=True, vertical_alignment="bottom", key="top"):
        lead = "Choose two or more people, and get what all of them should like."
        st.html(markup.header(title(session.me), lead))
        imports.uploader("Add a friend", _invite, named=True)
        with st.popover("Filters"):
            options = filters.controls(session.me)
    # Saved profiles are the local user's business alone.
    own = session.profile
    saved = [name for name in list_profiles()["name"] if name != own.name] if own else []
    component.show("night", partial(_draw, options, saved))


def _invite(me: UserState, files: list[Upload], options: dict[str, Any], name: str) -> None:
    """The files are one friend's, who may be here already; or with no name, each is another's."""
    groups = [files] if (name := name.strip()) else [[file] for file in files]
    causes, remedies = [], dict[str, str]()
    for group in groups:
        friend = me.friends.get(name) or Ledger(me.model)
        try:
            friend.import_file([*group], **options)
            if not (friend.marks or friend.doubts):
                counts = " ".join(import_notices(friend.report(), me.model.items))
                given = " or ".join(file.name for file in group)
                raise RecsysError(f"Nothing in {given} is in this catalogue. {counts}")
        except RecsysError as error:
            causes.append(error.cause)
            remedies |= error.remedies
            continue
        stem = Path(group[0].name).stem[:24]
        numbered = [stem, *(f"{stem} {k + 2}" for k in range(len(me.friends)))]
        me.friends[name or next(x for x in numbered if x not in me.friends)] = friend
    if causes:
        raise RecsysError(" ".join(causes), **remedies)


def _draw(options: dict[str, Any], saved: list[str], me: UserState, text: str) -> component.Regions:
    """The address says who comes: each `user` and `profile`, and the person unless `me=no`.

    A friend comes unless they are named as `away`.
    """
    model, query, noun = me.model, address.query(), me.words.user.title()
    users, profiles, away = (query.get(kind, []) for kind in ("user", "profile", "away"))
    known = len(me.ledger.marks) > len(me.disliked)
    ledgers = [("You", me.ledger)] * (known and "me" not in query)
    ledgers += [(name, Ledger(model, name)) for name in profiles if name in saved]
    ledgers += [(name, one) for name, one in me.friends.items() if name not in away]
    people = [(name, ledger.taste) for name, ledger in ledgers]
    problems = [f"There is no profile {name} here." for name in profiles if name not in saved]
    for user in users:
        try:
            people.append((f"{noun} {user}", model.taste(user)))
        except RecsysError as error:
            problems.append(error.cause)

    def toggle(name: str, kind: str, value: str, look: str = "a.chip") -> Html:
        named = value in query.get(kind, [])
        coming = named != (kind in ("me", "away"))
        text, look = (f"{name} ✕", f"{look}.on") if coming else (f"+ {name}", look)
        return markup.toggle(text, "night", kind, value, not named, look)

    chips = [toggle("You", "me", "no")] if known else []
    chips += [toggle(name, "profile", name) for name in saved]
    for name, friend in me.friends.items():
        found = f"{len(friend.marks):,} of {len(friend.profile.films()):,} matched"
        chips.append(toggle(f"{name} ({found})", "away", name))
        chips += [button(f"Forget {name}’s files", "forget", name)] * (name in away)
    chips += [toggle(f"{noun} {user}", "user", user) for user in users]
    near = model.search_users(text, 6) if text else me.loaded.users.head(6 * (len(people) < 2))
    others = (
        toggle(f"{noun} {x}", "user", x, markup.id_chip(x, text)) for x in near if x not in users
    )
    box = markup.search_box(f"Add one of the model's {me.words.user}s, by id")
    frame = [region("people", "div.chips"), box, region("found", "div.chips.found")]
    unwanted = {*me.disliked}.union(*(ledger.doubtful for _, ledger in ledgers))
    options = options | {"exclude": unwanted}
    return {
        "frame": tag("div.night", *frame, region("doubt"), region("picks")),
        "people": join(chips),
        "found": join(others),
        "doubt": next(filter(None, (imports.doubt(me, name) for name in me.friends)), Html()),
        "picks": join([*map(markup.problem, problems), _picks(me, people, options)]),
    }


def _picks(me: UserState, people: People, options: dict[str, Any]) -> Html:
    if not 2 <= len(people) <= MOST_PEOPLE:
        how = f"add friends' files, or {me.words.user}s by their ids"
        return tag("p.empty", f"Choose from 2 to {MOST_PEOPLE} people: {how}.")
    n, scale = component.length("picks", PICKS), me.model.scale
    tastes = [taste for _, taste in people]

    def card(item: Row) -> Html:
        lines = (
            tag("li", tag("span", name), tag("b", figure(own["prediction"], scale)))
            for (name, _), own in zip(people, item["people"], strict=True)
            if scale
        )
        each = tag("ul.each", *lines, aria_label="Predicted ratings") if scale else ""
        wishers = markup.listing([name for name, one in people if item["item"] in one.watchlist])
        saved = tag("p.why", "Saved by ", wishers) if wishers else ""
        return cards.card(me, item, saved, each, cards.not_interested(item, me))

    rows = shelves.top(me, tastes, n, **options)
    lead = "New to everyone" + ", with each one's predicted rating" * bool(scale)
    parts = [
        heading("For all of you", lead + filters.in_words(options)),
        cards.shelf([*map(card, rows)], "Nothing is left to recommend."),
        markup.more("picks", len(rows) == n, "More picks"),
    ]
    wished = {item for taste in tastes for item in taste.watchlist} - {x["item"] for x in rows}
    n = component.length("saved", SAVED)
    if wished and (rows := shelves.top(me, tastes, n, among=wished, **options)):
        parts += [
            heading(f"From your {me.words.watchlist}s", "The best for all of you first"),
            cards.shelf([*map(card, rows)]),
            markup.more("saved", len(rows) == n < len(wished)),
        ]
    return join(parts)
