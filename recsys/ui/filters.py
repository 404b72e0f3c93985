"""The controls that narrow and shape a list."""

from typing import Any

import streamlit as st

from recsys.ui import address
from recsys.ui.user_state import UserState

MOST_GENRES = 500
_GEMS = {"Familiar": 0.0, "A little less known": 0.35, "Little known": 0.7, "Hidden gems": 1.0}
_VARIETY = {"None": 0.0, "Some": None, "More": 0.75, "The most": 1.0}


def controls(me: UserState) -> dict[str, Any]:
    """Draw them, and give what they are set to as options for a list."""
    model = me.model
    options: dict[str, Any] = {}
    if genres := model.genres[:MOST_GENRES]:
        options["genres"] = address.several("genre", me.words.genres.capitalize(), genres)
    years: Any = model.items["year"].min(), model.items["year"].max()
    if years[0] != years[1] and (chosen := address.span("years", "Years", years)) != years:
        options["years"] = chosen
    known = address.one(st.select_slider, "known", [*_GEMS], "Familiar", label="How well known")
    options = {name: value for name, value in (options | {"gems": _GEMS[known]}).items() if value}
    hint = "With more, fewer picks are of one kind or one series"
    varied = address.one(
        st.select_slider, "variety", [*_VARIETY], "Some", label="Variety", help=hint
    )
    return options if varied == "Some" else options | {"variety": _VARIETY[varied]}


def in_words(options: dict[str, Any]) -> str:
    """The filters in a few words, to follow a sentence."""
    parts = [" or ".join(options.get("genres", ()))]
    parts += ["{} to {}".format(*options["years"])] if "years" in options else []
    parts += [name.lower() for name, gems in _GEMS.items() if gems == options.get("gems")]
    if "variety" in options:
        parts += [f"variety: {x.lower()}" for x in _VARIETY if _VARIETY[x] == options["variety"]]
    return "".join(f" · {part}" for part in parts if part)
