"""The charts, in the theme's colours."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
import polars as pl
import streamlit as st

GOLD, BLUE, PAPER, PANEL = "#f2b441", "#6cb6e8", "#eeeae2", "#1d1f2a"
_WHOLE = alt.Axis(tickMinStep=1, format="d")


def show(chart: Any, height: int = 280) -> None:
    st.altair_chart(chart.properties(height=height), width="stretch")


def histogram(rows: Sequence[Mapping[str, Any]]) -> Any:
    return (
        alt.Chart(pl.DataFrame(rows))
        .mark_bar(color=GOLD, cornerRadiusEnd=4)
        .encode(
            alt.X("rating:O", title="Rating").axis(labelAngle=0, format=".3~r", labelOverlap=True),
            alt.Y("count:Q", title="Times given").axis(
                format="~s", labelExpr="datum.value ? datum.label : 0", tickMinStep=1
            ),
            tooltip=["rating", "count"],
        )
    )


def curve(frame: pl.DataFrame, x: str, y: str) -> Any:
    """A line through the columns that have these names, over whole numbers."""
    return (
        alt.Chart(frame)
        .mark_line(color=GOLD, point=alt.OverlayMarkDef(color=GOLD, size=28))
        .encode(
            alt.X(f"{x}:Q", axis=_WHOLE).scale(nice=False, zero=False, padding=8),
            alt.Y(f"{y}:Q").scale(zero=False),
            tooltip=[x, alt.Tooltip(y, format=".4~f")],
        )
    )


def rule(text: str, *, on_left: bool = False, **place: float) -> Any:
    """A dashed and labelled line at some `x` or `y`."""
    line = alt.Chart(pl.DataFrame({"text": [text]})).encode(
        **{axis: alt.datum(value) for axis, value in place.items()}
    )
    edge: Any = {"y": alt.value(16)} if "x" in place else {"x": alt.value("width")}
    words = line.mark_text(
        color=BLUE, align="left" if on_left else "right", dx=6 if on_left else -6, dy=-8, size=13
    )
    return line.mark_rule(color=BLUE, strokeDash=[5, 4]) + words.encode(text="text", **edge)


def heat_map(cells: pl.DataFrame) -> Any:
    """Of columns `Taste`, `Name`, `Genre` and `Points`."""
    reach = cells["Points"].abs().quantile(0.97) or 1  # one extreme cell would dim the rest
    colours = alt.Scale(
        domain=[-reach, 0, reach], range=[BLUE, PANEL, GOLD], interpolate="rgb", clamp=True
    )
    return (
        alt.Chart(cells)
        .mark_rect(cornerRadius=3, stroke="#12131a", strokeWidth=2)
        .encode(
            alt.X("Taste:O").axis(orient="top", labelAngle=0),
            alt.Y("Genre:N", title=None).axis(labelOverlap=False),
            alt.Color("Points:Q", scale=colours, legend=None),
            tooltip=["Name", "Genre", alt.Tooltip("Points", format="+.2f")],
        )
    )


def item_map(items: pl.DataFrame, you: tuple[float, float] | None, titles: Sequence[str]) -> Any:
    """Of columns `x`, `y`, `Name`, `Ratings`, `Kind` and `named`, which asks for a label."""
    x, y = (
        alt.X("x:Q", title=titles[0]).axis(labels=False, grid=False).scale(padding=24, nice=False),
        alt.Y("y:Q", title=titles[1]).axis(labels=False, grid=False).scale(padding=24, nice=False),
    )
    kinds = alt.Scale(domain=["You rated", "Others"], range=[GOLD, BLUE])
    base = alt.Chart(items).encode(x, y)
    dots = base.mark_circle().encode(
        alt.Size("Ratings:Q", legend=None).scale(range=[25, 260]),
        alt.Color("Kind:N", scale=kinds).legend(orient="top", title=None),
        opacity=alt.condition("datum.Kind == 'Others'", alt.value(0.45), alt.value(1)),
        tooltip=["Name", "Ratings"],
    )
    inward = alt.ExprRef(expr="datum.x > 0 ? 'right' : 'left'")
    names = base.mark_text(color=PAPER, dy=-11, align=inward, limit=170, size=12)
    chart = dots + names.encode(text="Name").transform_filter("datum.named")
    if you is None:
        return chart
    spot = alt.Chart(pl.DataFrame({"x": [you[0]], "y": [you[1]]})).encode(x, y)
    mark = spot.mark_point(shape="diamond", size=320, fill=GOLD, stroke=PAPER, opacity=1)
    return chart + mark + spot.mark_text(text="You", color=GOLD, dy=24, size=16, fontWeight="bold")
