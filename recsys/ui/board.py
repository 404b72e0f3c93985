"""Many controls as one Streamlit element, which keeps a click quick."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import streamlit as st

from recsys import RecsysError
from recsys.ui import markup
from recsys.ui.visitor import Visitor


def handle(key: str, visitor: Visitor, **handlers: Callable[..., object]) -> None:
    """Run a board's new actions. They are resent until acknowledged, so no quick click is lost."""
    usual: dict[str, Callable[..., object]] = {
        "rate": visitor.rate,
        "seen": visitor.mark_seen,
        "forget": visitor.forget,
        "open": partial(_open, visitor),
    }
    for number, name, *arguments in st.session_state.get(key, {}).get("actions") or []:
        if number > st.session_state.get("handled", 0):
            st.session_state.handled = number
            try:
                (usual | handlers)[name](*arguments)
            except RecsysError as error:
                visitor.problem = str(error)


def trouble(visitor: Visitor) -> markup.Html:
    """What last went wrong, told once."""
    problem, visitor.problem = visitor.problem, ""
    return markup.problem(problem) if problem else markup.Html()


def search_box(hint: str) -> markup.Html:
    return markup.tag(
        "input.search", type="search", placeholder=hint, aria_label=hint, maxlength=200
    )


def searched(key: str) -> str:
    """What is in a board's search box."""
    return (st.session_state.get(key, {}).get("search") or "").strip()


def show(key: str, frame: markup.Html, **regions: markup.Html) -> None:
    """Draw `frame`, and each region in the element whose `data-region` names it."""
    data = {
        "frame": frame,
        "regions": regions,
        "handled": st.session_state.get("handled", 0),
    }
    _component()(key=key, data=data, on_actions_change=lambda: None, on_search_change=lambda: None)


def _open(visitor: Visitor, item: str) -> None:
    visitor.opened = item
    st.switch_page(st.session_state.pages["films"])


@cache
def _component() -> Any:
    script = Path(__file__).with_name("board.js").read_text("utf-8")
    return st.components.v2.component("board", html="<div></div>", js=script, isolate_styles=False)
