"""Many controls as one Streamlit element, which keeps a click quick."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import streamlit as st

from recsys import RecsysError
from recsys.ui import markup
from recsys.ui.visitor import Visitor


def handle(key: str, visitor: Visitor, **handlers: Callable[..., object]) -> None:
    """Run a board's new actions. They are resent until acknowledged, so no quick click is lost."""
    for number, name, *arguments in st.session_state.get(key, {}).get("actions") or []:
        if number > st.session_state.get("handled", 0):
            st.session_state.handled = number
            if name == "open":
                visitor.opened = arguments[0]
                st.switch_page(st.session_state.pages["films"])
            try:
                handlers[name](*arguments)
            except RecsysError as error:
                visitor.problem = str(error)


def show(key: str, frame: markup.Html, **regions: markup.Html) -> None:
    """Draw `frame`, and each region in the element whose `data-region` names it."""
    data: Mapping[str, object] = {
        "frame": frame,
        "regions": regions,
        "handled": st.session_state.get("handled", 0),
    }
    _component()(key=key, data=data, on_actions_change=lambda: None)


@cache
def _component() -> Any:
    script = Path(__file__).with_name("board.js").read_text("utf-8")
    return st.components.v2.component("board", html="<div></div>", js=script, isolate_styles=False)
