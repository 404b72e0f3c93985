"""The person's own taste, in words and in panels. A trained user's page has the same."""

import re

import polars as pl
import streamlit as st

from recsys import Taste
from recsys.ui import cards, component, markup
from recsys.ui.markup import Html, count, figure, heading, join, link, listing, tag
from recsys.ui.user_state import UserState

NOTABLE_POINTS = 0.04
"""A difference in ratings that is a smaller share of the scale is not put into words."""
_UNRATED_SPAN = 20.0  # stands for the scale where affinities are in doublings
_SHOWN, FEW = 6, 10


def show() -> None:
    st.html(markup.header("Your taste", "What the model makes of you, beside everyone else."))
    component.show("taste", _draw)


def _draw(me: UserState, _: str) -> component.Regions:
    taste, noun = me.ledger.taste, me.words.item
    known = len(taste.ratings() if me.model.scale else me.had)
    more = link(
        f"{'Rate' if me.model.scale else 'Mark'} a few {'more' if known else noun + 's'}", ""
    )
    if not known:
        return {"frame": tag("p.empty", more, ", and this page will describe you.")}
    words, panels = summary(me, taste, "You")
    caution = join([f"This rests on only {count(known, noun)}. ", more, " to sharpen it."])
    parts = [
        words,
        markup.note(caution) if known < FEW else "",
        tag("div.panels", *differences(me, taste, "You")),
        tag("div.panels", *panels),
    ]
    return {"frame": join(parts)}


def summary(me: UserState, taste: Taste, who: str) -> tuple[Html, list[Html]]:
    """A few sentences, and the panels behind them. `who` is "You" or "They"."""
    scale, words = me.model.scale, me.words
    span = (scale[1] - scale[0] or 1) if scale else _UNRATED_SPAN
    genres, average = taste.genres(), f"the average {words.user}"
    factors = taste.factors().to_dicts() if scale else []  # choices are better told by cliques
    cliques = me.loaded.cliques_of(taste).to_dicts()
    whose = "Your" if who == "You" else "Their"
    lead = f"The share of what {who.lower()} like that goes with each group"
    panels = [markup.cliques(f"{whose} cliques", lead, cliques)]
    if leaning := [row for row in genres.select("genre", "affinity").rows() if round(row[1], 2)]:
        ends = leaning if len(leaning) <= 16 else leaning[:8] + leaning[-8:]
        lead = f"Rating points against {average}" if scale else "+1 is twice the usual share"
        bars = markup.leanings(ends, span / 8)
        panels.append(tag("section", heading(words.genres.capitalize(), lead), bars))
    if factors:
        title = heading(f"Where {who.lower()} stand", f"The middle is {average}")
        panels.append(tag("section", title, markup.sides(factors)))

    lines: list[list[object]] = []
    usual = genres.filter(pl.col("items") > 1).sort("items", descending=True, maintain_order=True)
    if len(usual):
        lines.append([f"{who} have {words.had} ", _stressed(usual.head(2)), " most often."])
    verb, ways = ("rate", ("higher", "lower")) if scale else ("choose", ("more", "less"))
    for sign, way in zip((1, -1), ways, strict=True):
        leaning_so = genres[::sign].filter("notable", sign * pl.col("affinity") > 0)
        if len(leaning_so):
            lines.append([f"{who} {verb} ", _stressed(leaning_so), f" {way} than most people do."])
    if cliques and not scale:
        name = tag("b", markup.worded(cliques[0]["name"]))
        lines.append([f"{who} belong most to the clique ", name, "."])
    for factor in sorted((x for x in factors if x["notable"]), key=lambda x: -abs(x["place"])):
        poles = markup.poles(factor)[:: 1 if factor["place"] > 0 else -1]
        near, far = (re.sub("^Like ", f"{words.item}s like ", end) for end in poles)
        lines.append([f"{who} would take ", tag("b", near), f" over {far}."])
    if scale and abs(extra := taste.generosity or 0) > NOTABLE_POINTS * span:
        points = f"{figure(abs(extra), scale)} points {'higher' if extra > 0 else 'lower'}"
        lines.append([f"Overall {who.lower()} rate {points} than most."])
    lines = lines or [[f"So far {who.lower()} are close to average."]]
    return tag("div.words", *(tag("p", *line) for line in lines)), panels


def differences(me: UserState, taste: Taste, who: str) -> list[Html]:
    """The ratings furthest from the average user's; without ratings, the rarest choices."""
    if (scale := me.model.scale) is None:
        had = map(me.loaded.item, chosen(me, taste)["item"].unique(maintain_order=True))
        rows = [
            cards.row(me, item, tag("span.about", count(*me.had_by(item["item"]))))
            for item in sorted(had, key=lambda item: me.had_by(item["item"]))[:_SHOWN]
        ]
        lead = f"Those that the fewest others have {me.words.had}"
        return [_panel("Least usual choices", lead, rows)]

    def beside(item: markup.Row) -> Html:
        own = tag("b", f"{item['rating']:g}")
        return cards.row(me, item, tag("span.score", own, f" vs {figure(item['usual'], scale)}"))

    rated = taste.ratings()
    usual = me.model.taste().predict(rated["item"])["prediction"]
    rated = rated.with_columns(usual=usual, gap=pl.col("rating") - usual)
    panels = []
    for sign, way in ((1, "more"), (-1, "less")):
        apart = rated.filter(sign * pl.col("gap") > 2 * NOTABLE_POINTS * (scale[1] - scale[0]))
        if rows := [*map(beside, apart.sort(-sign * pl.col("gap")).head(_SHOWN).to_dicts())]:
            lead = f"Beside what the average {me.words.user} would give"
            panels.append(_panel(f"{who} liked these {way} than most", lead, rows))
    return panels


def chosen(me: UserState, taste: Taste) -> pl.DataFrame:
    """The events that count, which leaves out what was only shown, turned down or sent back."""
    counted = me.model.taste()
    counted.history = taste.history.counted
    return counted.events()


def _panel(title: str, lead: str, rows: list[Html]) -> Html:
    return tag("section", heading(title, lead), tag("ul.rows.brief", *rows))


def _stressed(genres: pl.DataFrame) -> Html:
    return listing([tag("b", name) for name in genres["genre"]])
