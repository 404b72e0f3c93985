"""Scatter plots whose labels do not overlap. They have a fixed size, as the labels' places need."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import altair as alt
import numpy as np
import polars as pl

from recsys.charts.plots import Chart

WIDTH, HEIGHT = 940, 640
_MOST_POINTS, _MOST_ARROWS, _MOST_GROUPS, _MOST_LABELLED_ROWS = 4000, 30, 10, 200
_MOST_LETTERS = 32
_INK = "#1e293b"


def biplot(
    scores: np.ndarray,
    loadings: np.ndarray,
    labels: Sequence[str],
    columns: Sequence[str],
    titles: Sequence[str],
    groups: pl.Series | None = None,
) -> Chart:
    """Rows at their two scores, coloured by any `groups`, and columns along their two loadings."""
    shown = slice(None, None, 1 + len(labels) // _MOST_POINTS)
    points, labels, lengths = scores[shown], labels[shown], np.hypot(*loadings.T)
    longest = np.argsort(-lengths, kind="stable")[:_MOST_ARROWS]
    reach = np.abs(points).max(axis=0) / np.maximum(np.abs(loadings).max(axis=0), 1e-12)
    tips = loadings[longest] * 0.9 * reach.min()
    canvas = _Canvas(np.vstack([points, tips]), titles)
    layers = [
        canvas.dots(points, labels, None if groups is None else groups[shown]),
        canvas.lines(0 * tips, tips).mark_rule(color=_INK, opacity=0.55),
        *canvas.labels(tips, [columns[at] for at in longest], emphatic=True),
    ]
    if len(labels) <= _MOST_LABELLED_ROWS:
        outermost = np.argsort(-np.hypot(*points.T), kind="stable")
        layers += canvas.labels(points[outermost], [labels[at] for at in outermost])
    return alt.LayerChart(layer=layers, width=WIDTH, height=HEIGHT)


def item_map(places: np.ndarray, labels: Sequence[str], titles: Sequence[str]) -> Chart:
    """Items at their places on two tastes. The earlier ones are the first to get a label."""
    canvas = _Canvas(places, titles)
    layers = [canvas.dots(places, labels, None), *canvas.labels(places, labels)]
    return alt.LayerChart(layer=layers, width=WIDTH, height=HEIGHT)


@dataclass
class _Canvas:
    """A plot that has room for some `points`, and knows which of its pixels labels have taken."""

    points: np.ndarray
    titles: Sequence[str]
    taken: np.ndarray = field(default_factory=lambda: np.zeros((WIDTH, HEIGHT), bool))

    def __post_init__(self) -> None:
        low, high = self.points.min(axis=0), self.points.max(axis=0)
        margin = np.where(high > low, high - low, 1) * [0.08, 0.05]
        self.low, self.high = low - margin, high + margin
        self.unit = (self.high - self.low) / [WIDTH, HEIGHT]

    def dots(
        self, points: np.ndarray, labels: Sequence[str], groups: pl.Series | None
    ) -> alt.Chart:
        few = len(points) <= _MOST_LABELLED_ROWS
        for x, y in ((points - self.low) / self.unit).astype(int) if few else []:
            self.taken[x - 2 : x + 3, y - 2 : y + 3] = True
        group, legend = pl.Series([""] * len(points)), None
        if groups is not None:
            group = groups.fill_null("(empty)").alias("group")
            common = group.value_counts().sort("count", "group", descending=True)["group"]
            if len(common) > _MOST_GROUPS:
                group = group.set(~group.is_in(common[: _MOST_GROUPS - 1].implode()), "(others)")
            legend = alt.Legend(orient="top", title=groups.name, labelLimit=160, symbolOpacity=1)
        # The leftovers come last, so that the real groups get the theme's first colours.
        order = sorted({*group}, key=lambda name: (name in ("(others)", "(empty)"), name))
        colour = alt.Color("group:N", legend=legend, scale=alt.Scale(domain=order))
        opacity = np.interp(len(points), [_MOST_LABELLED_ROWS, 2000], [0.85, 0.35])
        return (
            self._at(points, text=labels, group=group)
            .mark_circle(size=40 if few else 20, opacity=float(opacity))
            .encode(colour, tooltip="text:N", description="text:N")
        )

    def lines(self, starts: np.ndarray, ends: np.ndarray) -> alt.Chart:
        return self._at(starts, x2=ends[:, 0], y2=ends[:, 1]).encode(x2="x2:Q", y2="y2:Q")

    def labels(
        self, points: np.ndarray, texts: Sequence[str], emphatic: bool = False
    ) -> list[alt.Chart]:
        """Each text beside its point, if there is room. An `emphatic` one moves away to find it."""
        size = 13 if emphatic else 11
        texts = [t if len(t) <= _MOST_LETTERS else t[: _MOST_LETTERS - 1] + "…" for t in texts]
        gaps = range(4, 160, 10) if emphatic else range(5, 6)
        found = [self._place(*each, size, gaps) for each in zip(points, texts, strict=True)]
        placed = [at for at, place in enumerate(found) if place is not None]
        centres, edges = np.reshape([found[at] for at in placed], (-1, 2, 2)).transpose(1, 0, 2)
        words = self._at(centres, text=pl.Series([texts[at] for at in placed], dtype=pl.String))
        words = words.encode(text="text:N")
        if not emphatic:
            return [words.mark_text(fontSize=size, color=_INK, opacity=0.8)]
        return [
            self.lines(points[placed], edges).mark_rule(color=_INK, strokeDash=[1, 2]),
            words.mark_text(
                fontSize=size,
                fontWeight="bold",
                stroke="white",
                strokeWidth=4,
                strokeJoin="round",
                aria=False,
            ),
            words.mark_text(fontSize=size, fontWeight="bold", color=_INK),
        ]

    def _place(self, point: np.ndarray, text: str, size: int, gaps: range) -> np.ndarray | None:
        """The centre of the nearest free box for a text, and its edge; outwards, if it can be."""
        ems = sum(1 if ord(c) > 0x2E7F else 0.7 if c.isupper() else 0.56 for c in text)
        half, pixel = np.array([ems * size / 2 + 3, size / 2 + 2]), (point - self.low) / self.unit
        outwards = np.arctan2(*(point / self.unit)[::-1])
        turns = np.round(outwards / (np.pi / 4)) + np.array([0, 1, -1, 2, -2, 3, -3, 4])
        ways = np.column_stack([np.cos(turns * np.pi / 4), np.sin(turns * np.pi / 4)])
        for gap in gaps:
            for way in ways:
                edge = pixel + gap * way
                centre = edge + way.round() * half
                (left, bottom), (right, top) = np.array([centre - half, centre + half], int)
                inside = left >= 0 and bottom >= 0 and right <= WIDTH and top <= HEIGHT
                if inside and not self.taken[left:right, bottom:top].any():
                    self.taken[left:right, bottom:top] = True
                    return self.low + self.unit * np.array([centre, edge])
        return None

    def _at(self, points: np.ndarray, **columns: object) -> alt.Chart:
        across, up = (
            alt.Scale(domain=[*ends], nice=False) for ends in zip(self.low, self.high, strict=True)
        )
        frame = pl.DataFrame({"x": points[:, 0], "y": points[:, 1]} | columns)
        return alt.Chart(frame).encode(
            alt.X("x:Q", title=self.titles[0], scale=across).axis(tickCount=10),
            alt.Y("y:Q", title=self.titles[1], scale=up).axis(tickCount=8),
        )
