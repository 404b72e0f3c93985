"""The visitor's own taste in words, and where it differs most from everyone's."""

import streamlit as st

from recsys.ui import board, markup
from recsys.ui.markup import count, join, link, tag
from recsys.ui.portrait import differences, portrait
from recsys.ui.visitor import Visitor

FEW = 10


def show() -> None:
    st.html(markup.header("Your taste", "What the model makes of you, beside everyone else."))
    board.show("taste", _draw)


def _draw(visitor: Visitor, _: str) -> board.Regions:
    taste, noun = visitor.ledger.taste, visitor.words.noun
    known = len(taste.ratings() if visitor.model.scale else taste.events())
    more = link(f"{'Rate' if visitor.model.scale else 'Mark'} a few {noun}s", "")
    if not known:
        return {"frame": tag("p.empty", more, ", and this page will describe you.")}
    words, panels = portrait(visitor.library, taste, "You")
    caution = join([f"This rests on only {count(known, noun)}. ", more, " more to sharpen it."])
    parts = [
        words,
        markup.note(caution) if known < FEW else "",
        tag("div.panels", *differences(visitor.library, taste, "You")),
        tag("div.panels", *panels),
    ]
    return {"frame": join(parts)}
