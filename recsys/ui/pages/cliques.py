"""The groups of people who like the same things, at a glance."""

import streamlit as st

from recsys import charts
from recsys.ui import drawing, markup, sessions
from recsys.ui.markup import Html, Row, count, heading, tag
from recsys.ui.user_state import UserState

TITLES = 5
_NO_CLIQUES = (
    "No group of people shows up in both halves of these data. They are too few, or too alike."
)


def show() -> None:
    me = sessions.current().me
    lead = "Groups of people who like the same things. Most people are a mix of several."
    st.html(markup.header("Cliques", lead))
    with st.spinner("Finding the cliques"):
        cliques = me.loaded.saved.cliques()
    if cliques.is_empty():
        st.html(markup.note(_NO_CLIQUES))
        return
    with me:
        own = dict(me.loaded.cliques_of(me.ledger.taste).select("clique", "share").rows())
    largest = max(cliques["users"]) or 1
    shown = (_clique(me, row, largest, own.get(row["clique"])) for row in cliques.to_dicts())
    st.html(tag("div.tastes.cliques", *shown))
    if len(genres := me.loaded.saved.clique_genres()):
        lead = "A large dot is much of what a clique likes, and a gold one is more than is usual"
        st.html(heading(f"Cliques and {me.words.genres}", lead))
        with st.container(key="wider"):
            chart = charts.clique_genres(cliques, genres, drawing.FAINT_TO_STRONG)
            drawing.chart(chart, 190 + 26 * len(cliques))


def _clique(me: UserState, clique: Row, largest: int, own: float | None) -> Html:
    size = count(clique["users"], me.words.user if len(me.loaded.users) else "order")
    you = tag("b.own", f"You: {own:.0%}") if own else ""
    titles = (tag("li", markup.title(me.loaded.item(item))) for item in clique["items"][:TITLES])
    return tag(
        "article",
        tag("p.about.between", tag("span", size), you),
        markup.bar(clique["users"] / largest),
        tag("h3", f"{clique['clique']}. ", markup.worded(clique["name"])),
        tag("p.about", " · ".join(clique["genres"])),
        tag("ul", *titles),
    )
