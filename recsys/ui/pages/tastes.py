"""What the factors mean: their two ends, their genres, and a map."""

import numpy as np
import polars as pl
import streamlit as st

from recsys.ui import charts, markup
from recsys.ui.markup import Html, Row, count, heading, label, tag
from recsys.ui.visitor import Visitor

FIRST, MAPPED, MOST_COLUMNS, MOST_GENRES = 4, 400, 12, 30


def show(visitor: Visitor) -> None:
    st.html(markup.header("Tastes", "The ways in which people disagree, the strongest first."))
    if not visitor.model.rank:
        st.html(
            markup.note(
                "These ratings show no differences of taste: only that some people rate higher, "
                "and that some things are better liked. More ratings may reveal some."
            )
        )
        return
    factors = visitor.model.factors().to_dicts()
    st.html(tag("div.tastes", *map(_ends, factors[:FIRST])))
    if rest := factors[FIRST:]:
        with st.expander(count(len(rest), "subtler taste")):
            st.html(tag("div.tastes", *map(_ends, rest)))
    _map(visitor, factors)
    if visitor.model.genres:
        st.html(
            heading("Tastes and genres", "Gold genres go with a taste's gold end, blue with blue.")
        )
        _genres(factors[:MOST_COLUMNS])


def _name(factor: Row) -> str:
    return " vs ".join(markup.poles(factor))


def _ends(factor: Row) -> Html:
    def end(side: str, look: str) -> Html:
        titles = (tag("li", markup.worded(title)) for title in factor[side])
        fans = tag("p.muted.small", f"{count(factor[f'{side}_users'], 'user')} at this end")
        return tag(f"div.{look}", tag("ul", *titles), fans)

    share = f"Taste {factor['factor']} · {factor['variance_share']:.0%} of the differences"
    ends = tag("div.ends", end("high", "up"), end("low", "down"))
    return tag("article", tag("p.muted.small", share), tag("h3", _name(factor)), ends)


def _map(visitor: Visitor, factors: list[dict]) -> None:
    rated = [item for item, rating in visitor.marks.items() if rating is not None]
    you = "The diamond shows which way you lean." if rated else "Rate a few to see yourself here."
    st.html(heading("The map", f"Neighbours please the same people. Point at a dot. {you}"))
    axes = [
        column.selectbox(
            name,
            range(len(factors)),
            min(at, len(factors) - 1),
            format_func=lambda k: f"{k + 1}. {_name(factors[k])}",
        )
        for at, (name, column) in enumerate(zip(("Across", "Up"), st.columns(2), strict=True))
    ]
    items = visitor.model.item_map(MAPPED)
    points = np.column_stack([items[f"factor {k + 1}"] for k in axes])
    frame = pl.DataFrame(
        {
            "x": points[:, 0],
            "y": points[:, 1],
            "Name": [label(item) for item in items.select("item", "title").to_dicts()],
            "Ratings": items["ratings"],
            "Kind": np.where(items["item"].is_in(rated), "You rated", "Others"),
            "named": _apart(points),
        }
    )
    # A place is in deviations among users, so it is drawn in deviations among the dots.
    place = visitor.taste.factors()["place"].to_numpy()[axes] * points.std(axis=0)
    titles = [" ← · → ".join(markup.poles(factors[k])[::-1]) for k in axes]
    charts.show(charts.item_map(frame, tuple(place) if rated else None, titles), 560)


def _apart(points: np.ndarray) -> np.ndarray:
    """The outermost items whose labels each have a line to themselves."""
    heights = points[:, 1]
    named, gap = np.zeros(len(heights), bool), np.ptp(heights) / 16
    for at in np.argsort(-np.hypot(*points.T)):
        named[at] = (np.abs(heights[named] - heights[at]) > gap).all()
    return named


def _genres(factors: list[dict]) -> None:
    first = factors[0]["genres"]
    genres = sorted(first, key=lambda genre: -abs(first[genre]))[:MOST_GENRES]
    cells = [(f["factor"], f["name"], g, f["genres"][g]) for f in factors for g in genres]
    frame = pl.DataFrame(cells, ["Taste", "Name", "Genre", "Points"], orient="row")
    charts.show(charts.heat_map(frame), 70 + 25 * len(genres))
