"""The person's own taste in words, and where it differs most from everyone's."""

import streamlit as st

from recsys.ui import component, markup
from recsys.ui.markup import count, join, link, tag
from recsys.ui.taste_panels import differences, summary
from recsys.ui.user_state import UserState

FEW = 10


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
