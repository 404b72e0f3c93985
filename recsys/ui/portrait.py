"""One person's taste, in words and in panels: the visitor's own, or a trained user's."""

import polars as pl

from recsys import Taste
from recsys.ui import cards, markup
from recsys.ui.markup import Html, figure, heading, join, listing, tag
from recsys.ui.visitor import Library

REACH = 2.5
"""The ends of a taste's track, in standard deviations among users."""
NOTABLE_PLACE, NOTABLE_GENRE, NOTABLE_POINTS = 0.5, 0.02, 0.04
"""Less is not put into words: in standard deviations, and twice as a share of the scale."""
_UNRATED_SPAN = 20.0  # stands for the scale where affinities are in doublings
_SHOWN = 6


def portrait(library: Library, taste: Taste, who: str) -> tuple[Html, list[Html]]:
    """A few sentences, and the panels behind them. `who` is "You" or "They"."""
    scale = library.model.scale
    span = (scale[1] - scale[0] or 1) if scale else _UNRATED_SPAN
    genres = taste.genres().select("genre", "affinity", "items").rows()
    factors = taste.factors().head(8).to_dicts()
    panels = []
    if leaning := [row for row in genres if round(row[1], 2)]:
        ends = leaning if len(leaning) <= 16 else leaning[:8] + leaning[-8:]
        lead = "Rating points against the average user" if scale else "+1 is twice the usual share"
        bars = markup.leanings([row[:2] for row in ends], span / 8)
        panels.append(tag("section", heading("Genres", lead), bars))
    if factors:
        title = heading(f"Where {who.lower()} stand", "The middle is the average user")
        panels.append(tag("section", title, markup.sides(factors, "place", REACH)))

    lines = []
    liked = [name for name, x, had in genres if had and x > NOTABLE_GENRE * span][:3]
    disliked = [name for name, x, _ in genres[::-1] if x < -NOTABLE_GENRE * span][:2]
    if usual := [name for name, _, had in sorted(genres, key=lambda row: -row[2])[:2] if had > 1]:
        lines.append(join([f"{who} have {library.words.had} ", _stressed(usual), " most often."]))
    verb, ways = ("rate", ("higher", "lower")) if scale else ("choose", ("more", "less"))
    for names, way in zip((liked, disliked), ways, strict=True):
        if names:
            lines.append(join([f"{who} {verb} ", _stressed(names), f" {way} than most people do."]))
    named: set[str] = set()  # two tastes may share a name, and would seem to contradict each other
    for factor in sorted(factors, key=lambda row: -abs(row["place"]))[:2]:
        near, far = markup.poles(factor)[:: 1 if factor["place"] > 0 else -1]
        if abs(factor["place"]) >= NOTABLE_PLACE and not named & {near, far}:
            lines.append(join([f"{who} would take ", tag("b", near), f" over {far}."]))
            named |= {near, far}
    if scale and abs(extra := taste.generosity or 0) > NOTABLE_POINTS * span:
        way = "higher" if extra > 0 else "lower"
        lines.append(
            join(
                [f"Overall {who.lower()} rate {figure(abs(extra), scale)} points {way} than most."]
            )
        )
    average = tag("p", f"So far {who.lower()} are close to average.")
    return tag("div.words", join(tag("p", line) for line in lines) or average), panels


def differences(library: Library, taste: Taste, who: str) -> list[Html]:
    """The ratings furthest from the average user's; without ratings, the rarest choices."""
    if (scale := library.model.scale) is None:
        had = [library.item(item) for item in taste.events()["item"].unique(maintain_order=True)]
        rows = [
            cards.row(item, tag("span.about", markup.count(item["users"], "user")))
            for item in sorted(had, key=lambda item: item["users"])[:_SHOWN]
        ]
        return [_panel("Least usual choices", "Those that the fewest others have had", rows)]
    rated = taste.ratings()
    usual = library.model.taste().predict(rated["item"])["prediction"]
    rated = rated.with_columns(usual=usual, gap=pl.col("rating") - usual)
    panels = []
    for sign, way in ((1, "more"), (-1, "less")):
        apart = rated.filter(sign * pl.col("gap") > 2 * NOTABLE_POINTS * (scale[1] - scale[0]))
        rows = [
            cards.row(
                item,
                tag(
                    "span.score",
                    tag("b", f"{item['rating']:g}"),
                    f" vs {figure(item['usual'], scale)}",
                ),
            )
            for item in apart.sort(-sign * pl.col("gap")).head(_SHOWN).to_dicts()
        ]
        if rows:
            lead = "Beside what the average user would give"
            panels.append(_panel(f"{who} liked these {way} than most", lead, rows))
    return panels


def _panel(title: str, lead: str, rows: list[Html]) -> Html:
    return tag("section", heading(title, lead), tag("ul.rows.brief", *rows))


def _stressed(names: list[str]) -> Html:
    return listing([tag("b", name) for name in names])
