"""What the factors mean: their two ends, their genres, and a map."""

import numpy as np
import streamlit as st

from recsys import charts
from recsys.ui import address, drawing, markup, sessions
from recsys.ui.markup import Html, Row, count, heading, label, link, tag
from recsys.ui.user_state import UserState

MAPPED, MOST_GENRES = 400, 24
MOST_NAMES = 24
_LINE, _MARGIN = 0.03, 0.012
"""A name stays these shares of the map from the middle of any dot above it, and beside it."""
_LEAST_ROOM, _ROOM_ON_A_PHONE, _MOST_ROOM = 0.13, 0.24, 0.45
_NO_TASTES = (
    "These data show no differences of taste that hold up: only that some things are better liked "
    "than others. More data may reveal some."
)


def show() -> None:
    me = sessions.current().me
    st.html(markup.header("Tastes", "The ways in which people differ, the strongest first."))
    if not (factors := me.model.factors().to_dicts()):
        st.html(markup.note(_NO_TASTES))
        return
    st.html(tag("div.tastes", *(_ends(me, factor) for factor in factors)))
    if len(factors) > 1:  # a map needs two axes
        _map(me, factors)
    if factors[0]["genres"]:
        genres = me.words.genres
        lead = f"Gold {genres} go with a taste's first name, and blue with its second."
        st.html(heading(f"Tastes and {genres}", lead))
        # Many tastes' names would overlap on a phone, so there their chart scrolls.
        with st.container(key="wide" if len(factors) > 4 else None):
            _genres(factors)


def _name(factor: Row) -> str:
    return f"{factor['factor']}. {' vs '.join(markup.poles(factor))}"


def _ends(me: UserState, factor: Row) -> Html:
    def end(side: str, name: str, look: str) -> Html:
        titles = (tag("li", markup.title(me.loaded.item(x))) for x in factor[f"{side}_items"])
        fans = tag("p.about", f"{count(factor[f'{side}_users'], me.words.user)} at this end")
        return tag(f"div.{look}", tag("h3", name), tag("ul", *titles), fans)

    share = f"Taste {factor['factor']} · {factor['variance_share']:.0%} of the differences"
    ends = map(end, ("high", "low"), markup.poles(factor), ("up", "down"))
    return tag("article", tag("p.about", share), tag("div.ends", *ends))


def _map(me: UserState, factors: list[dict]) -> None:
    with me:
        had, own = {*me.had}, me.ledger.taste.factors()["place"].to_numpy()
    you = "Gold ones are yours." if had else "Mark a few to see yourself here."
    st.html(heading("The map", f"Neighbours please the same people. Press one to open it. {you}"))
    names, axes = [*map(_name, factors)], []
    for at, (name, column) in enumerate(zip(("across", "up"), st.columns(2), strict=True)):
        first = names[min(at, len(names) - 1)]
        axes.append(
            names.index(address.one(column.selectbox, name, names, first, label=name.title()))
        )
    items = me.model.item_map(MAPPED)
    points = np.column_stack([items[f"place {k + 1}"] for k in axes])
    if had:
        points = np.vstack([points, own[axes]])
    spans = np.ptp(points, axis=0)
    shares = (points - points.min(axis=0)) / np.where(spans, spans, 1)
    shares = 0.5 + (shares - 0.5) * [0.8, 0.92]  # the sides have room for names
    marks = _dots(items.select("item", "title", "users").to_dicts(), shares, had)
    if had:
        marks.append(tag("b.you", "You", style=_position(*shares[-1])))
    (right, left), (top, bottom) = (markup.poles(factors[k]) for k in axes)
    across = tag("div.across", tag("span", "← ", left), tag("span", right, " →"))
    field = tag("div.field", *marks)
    st.html(tag("div.map", tag("p", "↑ ", top), field, tag("p", "↓ ", bottom), across))


def _dots(items: list[dict], shares: np.ndarray, had: set[str]) -> list[Html]:
    """Draw a link for each item, and then some names. Tab stops only at the names."""
    most, dots = max(item["users"] for item in items) or 1, []
    for item, (x, y) in zip(items, shares, strict=False):
        look = "a.dot.own" if item["item"] in had else "a.dot"
        style = f"{_position(x, y)};--size:{6 + 10 * (item['users'] / most) ** 0.5:.0f}px"
        href = markup.address_of("films", item=item["item"])
        dots.append(tag(look, href=href, title=label(item), style=style, tabindex=-1))
    return [*dots, *_names(items, shares)]


def _names(items: list[dict], shares: np.ndarray) -> list[Html]:
    """Name the outermost items that have room beside them, so that no name lies over a dot."""
    taken = np.column_stack([shares[:, 0], shares])  # left, right and height of dots and names
    names: list[tuple[float, Html]] = []
    for at in np.argsort(-np.hypot(*(shares[: len(items)] - 0.5).T)):
        x, y = shares[at]
        in_line = (abs(taken[:, 2] - y) < _LINE) & (np.arange(len(taken)) != at)
        left, right = taken[in_line, 0], taken[in_line, 1]
        to_the_left = x - right[left <= x].max(initial=0)
        to_the_right = left[right >= x].min(initial=1) - x
        room = min(max(to_the_left, to_the_right) - _MARGIN, _MOST_ROOM)
        if room < _LEAST_ROOM or len(names) == MOST_NAMES:
            continue
        leftwards = to_the_left > to_the_right
        taken = np.vstack([taken, [x - room, x, y] if leftwards else [x, x + room, y]])
        look = "span.name" + ".left" * bool(leftwards) + ".short" * bool(room < _ROOM_ON_A_PHONE)
        name = link(label(items[at]), "films", item=items[at]["item"])
        names.append((-y, tag(look, name, style=f"{_position(x, y)};max-width:{room:.1%}")))
    return [name for _, name in sorted(names)]


def _position(x: float, y: float) -> str:
    return f"left:{x:.1%};top:{1 - y:.1%}"


def _genres(factors: list[dict]) -> None:
    strength = {g: max(abs(f["genres"][g]) for f in factors) for g in factors[0]["genres"]}
    genres = sorted(sorted(strength, key=lambda genre: -strength[genre])[:MOST_GENRES])
    values = {_name(f): {genre: f["genres"][genre] for genre in genres} for f in factors}
    # The height includes the legend, and the tastes' names, which stand upright on a phone.
    drawing.chart(charts.genre_heat_map(values), 270 + 22 * len(genres))
