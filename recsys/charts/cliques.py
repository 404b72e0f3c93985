"""Charts of the cliques, and the page that holds them."""

from pathlib import Path

import altair as alt
import polars as pl

from recsys.charts.page import Section, write_page
from recsys.charts.plots import Chart
from recsys.items.titles import display_title

MOST_GENRES = 20
_ROW, _LABEL = 26, 380
"""In pixels, the height of a clique's row and the most width of its name."""
_CLIQUE = pl.format("{}. {}", "clique", "name").alias("Clique")


def clique_sizes(cliques: pl.DataFrame) -> Chart:
    """A bar for each row of `Recommender.cliques`, as long as its number of users."""
    frame = cliques.select(
        _CLIQUE, Users="users", Items=pl.col("titles").list.head(5).list.join("; ")
    )
    bars = alt.Chart(frame).encode(
        alt.X("Users:Q", title="Users who belong to it most").axis(tickMinStep=1, tickCount=5),
        _by_clique(),
        tooltip=["Clique:N", "Users:Q", "Items:N"],
    )
    first = alt.ColorDatum("users", legend=None)  # the theme's first colour
    return alt.LayerChart(
        layer=[bars.mark_bar(cornerRadiusEnd=3).encode(first)], height=_ROW * max(len(frame), 1)
    )


def clique_genres(
    cliques: pl.DataFrame, genres: pl.DataFrame, colours: tuple[str, str] = ("#cbd5e1", "#0f766e")
) -> Chart:
    """A dot for each clique and genre: its area is the genre's share of the clique's likes.

    The `colours` are for a usual share, and for one far above it.
    """
    gain = (pl.col("share") * pl.col("lift").clip(1).log()).max()
    shown = genres.group_by("genre").agg(gain=gain).top_k(MOST_GENRES, by=["gain", "genre"])
    frame = cliques.join(genres.join(shown, on="genre"), on="clique", maintain_order="left")
    frame = frame.filter(pl.col("share") > 0).select(
        _CLIQUE, Genre="genre", Share="share", Lift="lift"
    )
    lifts = alt.Scale(type="log", domain=[1, 4], range=[*colours], clamp=True, interpolate="rgb")
    dots = alt.Chart(frame).mark_circle(opacity=1)
    dots = dots.encode(
        alt.X("Genre:N", title=None).axis(orient="top", labelAngle=-45, labelOverlap=False),
        _by_clique(),
        alt.Size("Share:Q", title="Share of its likes")
        .legend(format=".0%", tickCount=3, orient="bottom")
        .scale(rangeMax=500),
        alt.Color("Lift:Q", title="Times the usual", scale=lifts).legend(
            values=[1, 2, 4], orient="bottom"
        ),
        tooltip=[
            "Clique:N",
            "Genre:N",
            alt.Tooltip("Share:Q", format=".0%"),
            alt.Tooltip("Lift:Q", format=".1f"),
        ],
    )
    return alt.LayerChart(layer=[dots], height=_ROW * max(len(cliques), 1))


def write_cliques(path: str | Path, cliques: pl.DataFrame, genres: pl.DataFrame) -> None:
    sections, words = [], "No group of people is found in both halves of the users."
    if len(cliques):
        words = f"{len(cliques)} groups of people, each of which is found in both halves of them."
        sizes = "Each person is counted once, in the clique that accounts for most of their likes."
        sections.append(Section("Sizes", sizes, clique_sizes(cliques), wide=True))
    if len(genres):
        dots = "A large dot is much of what a clique likes, and a dark one is more than is usual."
        sections.append(Section("Genres", dots, clique_genres(cliques, genres), wide=True))
    for name, users, titles in cliques.select(_CLIQUE, "users", "titles").rows():
        items = ["Its most telling items"], [[display_title(title)] for title in titles]
        sections.append(Section(name, f"{users:,} users belong to it most.", items))
    write_page(path, "Cliques", words, sections)


def _by_clique() -> alt.Y:
    return alt.Y("Clique:N", title=None, sort=None).axis(labelLimit=_LABEL, labelOverlap=False)
