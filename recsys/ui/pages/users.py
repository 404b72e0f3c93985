"""Any trained user: their history, their list and their taste."""

import random

import streamlit as st

from recsys.ui import board, cards, markup
from recsys.ui.markup import figure, heading, join, tag
from recsys.ui.visitor import Visitor

CHOICES, HISTORY = 20, 200


def show(visitor: Visitor) -> None:
    model = visitor.model
    board.handle("users", visitor)
    st.html(markup.header("Users", "See the catalogue through somebody else's eyes."))
    search, choice, dice = st.columns([2, 2, 1], vertical_alignment="bottom")
    text = search.text_input("Find a user", key="user", placeholder="An id, or part of one")
    near = model.search_users(text, CHOICES) if text else model.users.head(CHOICES).to_list()
    user = choice.selectbox("User", near)
    dice.button(
        "Surprise me",
        on_click=lambda: st.session_state.update(user=random.choice(model.users)),
        width="stretch",
    )

    taste, scale = model.taste(user), model.scale
    history = taste.ratings()
    ratings = dict(history.select("item", "rating").rows())
    facts = {
        "Ratings": f"{len(ratings):,}",
        "Average rating": figure(sum(ratings.values()) / len(ratings), scale),
        "Generosity": f"{taste.generosity:+z.2f}",
    }
    picks = [
        cards.card(item, cards.pick(item, scale, ratings, "they"))
        for item in taste.recommend(8, explain=True).to_dicts()
    ]
    listed = tag("ol.cards", *picks) if picks else tag("p.empty", "They have rated everything.")
    rated = [
        cards.row(item, tag("b.score", f"{item['rating']:g}"))
        for item in history.head(HISTORY).to_dicts()
    ]
    order = f"The highest {HISTORY}" if len(history) > HISTORY else "The highest first"
    panels = [[heading("What they rated", order), tag("ul.rows.brief", *rated, tabindex=0)]]
    if model.rank and model.genres:
        genres = taste.genres().rows()
        ends = genres if len(genres) <= 16 else genres[:8] + genres[-8:]
        panels.append([heading("Genres", "Points against the average user"), markup.leanings(ends)])
    if model.rank:
        places = markup.sides(taste.factors().head(8).to_dicts(), "place")
        panels.append([heading("Where they stand", "On the strongest tastes"), places])
    below = tag("div.panels", *(tag("section", *panel) for panel in panels))
    board.show("users", join([markup.facts(facts), heading("Their picks"), listed, below]))
