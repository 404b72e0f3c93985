"""What the factors mean: their two ends, their genres, and a map."""

import numpy as np
import streamlit as st

from recsys import charts
from recsys.ui import board, desks, drawing, markup
from recsys.ui.markup import Html, Row, count, heading, label, tag
from recsys.ui.visitor import Library, Visitor

FIRST, MAPPED, MOST_COLUMNS, MOST_GENRES = 4, 400, 8, 24


def show() -> None:
    visitor = desks.current().visitor
    st.html(markup.header("Tastes", "The ways in which people differ, the strongest first."))
    if not (factors := visitor.model.factors().to_dicts()):
        st.html(
            markup.note(
                "These data show no differences of taste: only that some things are better liked "
                "than others. More data may reveal some."
            )
        )
        return
    articles = [_ends(visitor.library, factor) for factor in factors]
    st.html(tag("div.tastes", *articles[:FIRST]))
    if rest := articles[FIRST:]:
        with st.expander(count(len(rest), "subtler taste")):
            st.html(tag("div.tastes", *rest))
    _map(visitor, factors)
    if factors[0]["genres"]:
        lead = "Gold genres go with a taste's first name, and blue with its second."
        st.html(heading("Tastes and genres", lead))
        _genres(factors[:MOST_COLUMNS])


def _name(factor: Row) -> str:
    return f"{factor['factor']}. {' vs '.join(markup.poles(factor))}"


def _ends(library: Library, factor: Row) -> Html:
    def end(side: str, name: str, look: str) -> Html:
        titles = (tag("li", markup.title(library.item(x))) for x in factor[f"{side}_items"])
        fans = tag("p.about", f"{count(factor[f'{side}_users'], 'user')} at this end")
        return tag(f"div.{look}", tag("h3", name), tag("ul", *titles), fans)

    share = f"Taste {factor['factor']} · {factor['variance_share']:.0%} of the differences"
    ends = map(end, ("high", "low"), markup.poles(factor), ("up", "down"))
    return tag("article", tag("p.about", share), tag("div.ends", *ends))


def _map(visitor: Visitor, factors: list[dict]) -> None:
    with visitor:
        had = {*visitor.ledger.taste.events()["item"]}
        place = visitor.ledger.taste.factors()["place"].to_numpy()
    you = "The diamond shows which way you lean." if had else "Mark a few to see yourself here."
    st.html(heading("The map", f"Neighbours please the same people. Press a dot to open it. {you}"))
    names = [*map(_name, factors)]
    axes = [
        names.index(
            column.selectbox(
                name.title(), names, min(at, len(names) - 1), key=name, bind="query-params"
            )
        )
        for at, (name, column) in enumerate(zip(("across", "up"), st.columns(2), strict=True))
    ]
    items = visitor.model.item_map(MAPPED)
    points = np.column_stack([items[f"factor {k + 1}"] for k in axes])
    dots = [
        {"item": row["item"], "name": label(row), "users": row["users"], "own": row["item"] in had}
        for row in items.select("item", "title", "users").to_dicts()
    ]
    titles = ["{1} ← · → {0}".format(*markup.poles(factors[k])) for k in axes]
    # A place is in standard deviations among users, so it is drawn in those of the dots.
    chart = charts.item_map(points, dots, titles, place[axes] * points.std(axis=0) if had else None)
    for dot in drawing.chart(chart, 560, on_select="rerun").selection.get("dot") or ():
        board.follow(markup.link("", "films", item=dot["item"]))


def _genres(factors: list[dict]) -> None:
    strength = {g: max(abs(f["genres"][g]) for f in factors) for g in factors[0]["genres"]}
    genres = sorted(sorted(strength, key=lambda genre: -strength[genre])[:MOST_GENRES])
    values = {_name(f): {genre: f["genres"][genre] for genre in genres} for f in factors}
    drawing.chart(charts.genre_heat_map(values), 200 + 24 * len(genres))
