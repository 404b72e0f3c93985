"""Any trained user: their history, their list and their taste."""

import random
from functools import partial

import polars as pl
import streamlit as st

from recsys import RecsysError, Taste
from recsys.ui import board, cards, markup, shelves
from recsys.ui.markup import Html, figure, heading, join, link, region, tag
from recsys.ui.portrait import differences, portrait
from recsys.ui.visitor import Visitor

CHOICES, HISTORY = 10, 100


def show() -> None:
    user = st.query_params.get("user", "")
    board.show("users", partial(_draw, user))


def _draw(user: str, visitor: Visitor, text: str) -> board.Regions:
    model, body, problem, title = visitor.model, Html(), Html(), "Users"
    if user:
        try:
            body, title = _person(visitor, model.taste(user)), f"User {user}"
        except RecsysError:
            problem = markup.problem(f"There is no user {user!r} in this model. These are near.")
            text = text or user
    near = model.search_users(text, CHOICES) if text else model.users.head(CHOICES * (not user))
    anyone = st.session_state.view.setdefault("anyone", random.choice(model.users))
    chips = [markup.user(one, "a.chip") for one in near]
    frame = [
        region("top"),
        markup.search_box(f"Find one of {len(model.users):,} users, by id"),
        region("found", "div.chips.found"),
        region("user"),
    ]
    chips.append(link("Surprise me", "users", "a.chip", user=anyone))
    top = markup.header(title, "See the catalogue through somebody else's eyes.")
    return {"frame": join(frame), "top": join([top, problem]), "found": join(chips), "user": body}


def _person(visitor: Visitor, taste: Taste) -> Html:
    scale, library = visitor.model.scale, visitor.library
    history = (
        taste.events()
        .group_by("item", maintain_order=True)
        .agg(
            pl.first("title", "year", "genres"),
            pl.col("rating").drop_nulls().first(),
            times=pl.len(),
        )
    )
    history = history.sort("rating", "times", descending=True, nulls_last=True, maintain_order=True)
    ratings = dict(history.select("item", "rating").drop_nulls().rows())
    facts = {f"{visitor.words.noun.title()}s": f"{len(history):,}"}
    if scale and ratings:
        facts["Average rating"] = figure(sum(ratings.values()) / len(ratings), scale)
    else:
        facts["Events"] = f"{history['times'].sum():,}"
    picks = [
        cards.card(item, cards.reason(item, scale, ratings, "they"), cards.guess(item, scale))
        for item in shelves.top(visitor, taste, 10, explain=True)
    ]
    rows = [
        cards.row(
            item,
            tag(
                "span.score",
                tag("b", f"{x:g}") if (x := item["rating"]) is not None else f"{item['times']}×",
            ),
        )
        for item in history.head(board.length("history", HISTORY)).to_dicts()
    ]
    more = tag("li", markup.more("history", len(rows) < len(history)))
    title = (
        ("What they rated", "The highest first")
        if ratings
        else ("Their history", "The most often first")
    )
    had = tag("section", heading(*title), tag("ul.rows.brief", *rows, more, tabindex=0))
    words, panels = portrait(library, taste, "They")
    return join(
        [
            tag("div.hero", words, markup.facts(facts)),
            heading("Their picks"),
            tag("ol.cards", *picks) if picks else tag("p.empty", "They have had everything."),
            tag("div.panels", had, *panels),
            tag("div.panels", *differences(library, taste, "They")),
        ]
    )
