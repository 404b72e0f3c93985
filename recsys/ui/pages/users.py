"""Any trained user: their history, their list and their taste."""

import random
from functools import partial

import polars as pl
import streamlit as st

from recsys import RecsysError, Taste
from recsys.ui import address, audiences, cards, component, markup, sessions, shelves
from recsys.ui.markup import Html, Row, figure, heading, join, link, region, tag
from recsys.ui.pages.your_taste import chosen, differences, summary
from recsys.ui.user_state import UserState

CHOICES, HISTORY = 10, 100


def show() -> None:
    me, user = sessions.current().me, address.first("user")
    component.show("users", partial(_draw, user))
    if me.is_shop and not user:
        audiences.lapsing(me)


def _draw(user: str, me: UserState, text: str) -> component.Regions:
    model, noun, body, problem = me.model, me.words.user, Html(), Html()
    title = f"{noun.title()}s"
    if user:
        try:
            body, title = _person(me, model.taste(user)), f"{noun.title()} {user}"
        except RecsysError:
            problem = markup.problem(f"There is no {noun} {user!r} in this model. These are near.")
            text = text or user
    st.set_page_config(page_title=title)
    near = model.search_users(text, CHOICES) if text else me.loaded.users.head(CHOICES * (not user))
    chips = [markup.user(noun, one, markup.id_chip(one, text)) for one in near]
    if text and not problem and text.casefold() not in map(str.casefold, near):
        chips.insert(0, tag("span.muted", "Nobody has that id. The nearest:"))
    anyone = st.session_state.memo.setdefault("anyone", random.choice(me.loaded.users))
    surprise = link("Surprise me", "users", "a.chip", user=anyone)
    frame = [
        region("top"),
        markup.search_box(f"Find one of {len(me.loaded.users):,} {noun}s, by id"),
        region("found", "div.chips.found"),
        region("user"),
    ]
    top = markup.header(title, "See the catalogue through somebody else's eyes.")
    return {
        "frame": join(frame),
        "top": join([top, problem]),
        "found": join(chips if text else [*chips, surprise]),
        "user": body,
    }


def _card(me: UserState, item: Row) -> Html:
    said = cards.reason(item, theirs=True), cards.guess(item, me.model.scale)
    return cards.card(me, item, *said, cards.not_interested(item, me))


def _person(me: UserState, taste: Taste) -> Html:
    scale = me.model.scale
    history = (
        chosen(me, taste)
        .group_by("item", maintain_order=True)
        .agg(
            pl.first("title", "year", "genres"),
            pl.col("rating").drop_nulls().first(),
            times=pl.len(),
        )
    )
    history = history.sort("rating", "times", descending=True, nulls_last=True, maintain_order=True)
    ratings = dict(history.select("item", "rating").drop_nulls().rows())
    facts = {f"{me.words.item.title()}s": f"{len(history):,}"}
    if scale and ratings:
        facts["Average rating"] = figure(sum(ratings.values()) / len(ratings), scale)
    else:
        facts["Events"] = f"{history['times'].sum():,}"

    def picks(n: int, **options: object) -> list[Html]:
        return [_card(me, x) for x in shelves.top(me, taste, n, explain=True, **options)]

    repeats = not scale and (history["times"] > 1).any()
    again = picks(5, again=True, among=history["item"].to_list()) if repeats else []
    rows = [
        cards.row(
            me,
            item,
            tag(
                "span.score",
                tag("b", f"{x:g}") if (x := item["rating"]) is not None else f"{item['times']}×",
            ),
        )
        for item in history.head(component.length("history", HISTORY)).to_dicts()
    ]
    more = tag("li", markup.more("history", len(rows) < len(history)))
    title = (
        ("What they rated", "The highest first")
        if ratings
        else ("Their history", "The most often first")
    )
    had = tag("section", heading(*title), tag("ul.rows.brief", *rows, more, tabindex=0))
    words, panels = summary(me, taste, "They")
    return join(
        [
            tag("div.hero", words, markup.facts(facts)),
            heading("Their picks"),
            cards.shelf(picks(10), f"They have {me.words.had} everything."),
            *([heading(f"Likely to be {me.words.had} again"), cards.shelf(again)] if again else []),
            tag("div.panels", *panels, had, *differences(me, taste, "They")),
        ]
    )
