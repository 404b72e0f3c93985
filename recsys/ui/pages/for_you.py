"""Rate, import, and watch the shelves change."""

from contextlib import suppress
from functools import lru_cache, partial
from itertools import zip_longest

import polars as pl
import streamlit as st

from recsys import RecsysError, csv_bytes
from recsys.ui import (
    address,
    cards,
    component,
    filters,
    full_catalogue,
    imports,
    markup,
    sessions,
    shelves,
)
from recsys.ui.markup import Html, Row, button, count, heading, join, label, link, region, tag
from recsys.ui.user_state import UserState

PICKS = 8
LONGEST_REQUEST = 500
_COLUMNS = ["item", "title", "year", "genres", "prediction", "low", "high"]
_SHELVES = [f"shelf{at}" for at in range(shelves.FAVOURITES + 2)]


def show() -> None:
    me = sessions.current().me
    verb = "Rate" if me.model.scale else "Mark"
    with st.container(horizontal=True, vertical_alignment="bottom", key="top"):
        lead = f"{verb} a few {me.words.item}s that you know. The shelves change with each one."
        st.html(markup.header("For you", lead))
        request = _request(me)
        imports.uploader("Import", imports.into_profile)
        with st.popover("Filters"):
            view = shelves.Shelves(filters.controls(me))
            only = address.switch("watchlist", f"Only my {me.words.watchlist}")
        if request and me.model.understand(request)["used"]:
            view.options["about"] = request
        table = partial(_table, view, me.model.empty_columns - {"title"})
        unknown = bool(request) and "about" not in view.options
        st.download_button(
            "Download", table, "picks.csv", "text/csv", on_click="ignore", disabled=unknown
        )
    with st.container(key="offer"):
        full_catalogue.offer_if_wanted(sessions.current())
    understood = _understood(me, request) if request else Html()
    component.show("for-you", partial(_draw, view, only, understood))


def _request(me: UserState) -> str:
    """The box in which to ask in words, if this catalogue has any."""
    if not (words := me.model.understand("")["suggestions"]):
        return ""
    hint = "Ask for " + " or ".join(f"“{word}”" for word in words[:2])
    look = {"placeholder": hint, "label_visibility": "collapsed", "icon": ":material/chat:"}
    return address.text("about", "Ask in words", LONGEST_REQUEST, **look)


def _understood(me: UserState, request: str) -> Html:
    """Show each part of the request as a chip, or if none is understood, some words to try."""
    meant = me.model.understand(request)

    def asking(text: str, look: str, shown: str, name: str | None = None) -> Html:
        href = markup.address_of("", **address.query() | {"about": text or []})
        return tag(look, shown, href=href, title=name, aria_label=name)

    def chip(part: Row) -> Html:
        term, wanted = part["term"], part["wanted"]
        is_own = part["words"].casefold().rstrip("s") in term.casefold()
        typed = "" if is_own else tag("span.about", f"for “{part['words']}”")
        opposite = f"Leave out {term}" if wanted else f"Look for {term}"
        return tag(
            "span.chip.part.on" if wanted else "span.chip.part.off",
            tag("b", term if wanted else f"Not {term}"),
            typed,
            asking(part["reversed"], "a", "⇄", opposite),
            asking(part["removed"], "a", "✕", f"Remove {term}"),
        )

    chips = [*map(chip, meant["used"]), *(asking(x, "a.chip", x) for x in meant["suggestions"])]
    chips.append(asking("", "a.quiet", "Clear the request"))
    unknown = markup.listing([f"“{words}”" for words in meant["unknown"]])
    said = [tag("p", "Not known in this catalogue: ", unknown, ".")] if unknown else []
    if meant["suggestions"]:
        chips.insert(0, tag("span.muted", "Try"))
    return tag("div.note.request", *said, tag("div.chips", *chips))


def _table(view: shelves.Shelves, empty: set[str]) -> bytes:
    """The top picks as the cards show them, without the columns that these data leave empty."""
    rows = [{**row, "title": label(row)} for row in view.picks]
    table = pl.DataFrame(
        {name: [row[name] for row in rows] for name in _COLUMNS if name not in empty}
    )
    return csv_bytes(table.with_row_index("rank", 1))


def _draw(
    view: shelves.Shelves, only: bool, request: Html, me: UserState, search: str
) -> component.Regions:
    n = component.length("picks", PICKS)
    view.fill(me, n, only, searching=bool(search))
    unknown = bool(request) and "about" not in view.options
    others = [] if only or request else view.others(me, component.length("saved", shelves.WIDTH))
    narrowed = filters.in_words(view.options) + f" · only your {me.words.watchlist}" * only
    return {
        "frame": _frame(me.words.item),
        "doubt": imports.doubt(me),
        "queue": _found(me, search) if search else _queue(me, view.queue),
        "request": request,
        "picks": Html() if unknown else _picks(me, view, narrowed, n),
        **{name: _shelf(me, shelf) for name, shelf in zip_longest(_SHELVES, others)},
    }


@lru_cache
def _frame(noun: str) -> Html:
    box = markup.search_box(f"Search for any {noun}")
    panel = tag("aside", heading("Know these?"), box, region("queue"))
    lists = region("picks", "section"), *(region(x, "section.shelf") for x in _SHELVES)
    return join([region("doubt"), tag("div.feed", panel, tag("div", region("request"), *lists))])


def _found(me: UserState, search: str) -> Html:
    """The catalogue's best matches, and the text itself, if no item is called just that."""
    found = me.model.search(search, shelves.QUEUE).to_dicts()
    rows = [cards.row(me, item, cards.controls(item, me)) for item in found]
    with suppress(RecsysError):
        entry = me.ledger.lacking(search)
        mark = next((one.mark for one in me.ledger.absent if one.entry == entry), None)
        if search not in [label(item) for item in found] and search not in me.loaded:
            # With its year it is no half-typed title, but the catalogue may have one that is close.
            whole = mark or (search.endswith(")") and not entry.rejected)
            lacking = "Not in this catalogue. " if whole or not found else "None of these? "
            lead = lacking + ("It is kept." if mark else "You can still keep it.")
            rows.insert(0 if whole else len(rows), cards.absent_row(me, entry.label, mark, lead))
    return tag("ul.rows", *rows) if rows else tag("p.empty", "Nothing by that name.")


def _queue(me: UserState, items: list[Row]) -> Html:
    if not items:
        return tag("p.empty", "You have been through them all.")
    rows = [
        cards.row(me, item, cards.controls(item, me, button("Skip", "skip", item["item"])))
        for item in items
    ]
    others = button("Show me others", "skip", *(item["item"] for item in items), look="more")
    return join([tag("ul.rows", *rows), others])


def _picks(me: UserState, view: shelves.Shelves, narrowed: str, n: int) -> Html:
    had, asked = me.had, "about" in view.options
    rated = sum(me.ledger.marks[item].rating is not None for item in had)
    source = count(rated, "rating") if rated else count(len(had), me.words.item)
    crowd = "The best known that fit" if asked else "Crowd favourites"
    lead = join(["From your ", link(source, "ratings")]) if had else crowd
    shown = [_card(me, item, cards.reason(item) if had or asked else "") for item in view.picks]
    nothing = "Nothing fits all that." if narrowed or asked else "Nothing is left to recommend."
    return join(
        [
            heading("Top picks", join([lead, narrowed])),
            cards.shelf(shown, nothing),
            markup.more("picks", len(shown) == n, "More picks"),
        ]
    )


def _shelf(me: UserState, shelf: shelves.Shelf | None) -> Html:
    if shelf is None:
        return Html()
    more = False
    if shelf.favourite:
        opening = "Because you liked " if me.model.scale else f"Because you have {me.words.had} "
        title = heading(join([opening, markup.title(shelf.favourite)]))
    elif shelf.kind == "gems":
        title = heading("Hidden gems", "Fewer people know these")
    else:
        title = heading(f"Your {me.words.watchlist}", "The most promising first")
        more = len(me.ledger.taste.watchlist) > len(shelf.items) >= shelves.WIDTH
    shown = cards.shelf([_card(me, item) for item in shelf.items])
    return join([title, shown, markup.more("saved", more)])


def _card(me: UserState, item: Row, reason: object = "") -> Html:
    return cards.card(me, item, reason, cards.guess(item, me.model.scale), cards.controls(item, me))
