"""Many controls as one Streamlit element, which keeps a click quick."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from secrets import token_hex
from typing import Any

import streamlit as st

from recsys import RecsysError
from recsys.ui import desks
from recsys.ui.markup import Html, button, join, label, problem, region, tag
from recsys.ui.visitor import Visitor

Regions = dict[str, Html]
"""A `frame`, and what goes into each of its `markup.region`s. Only those that change are drawn."""


@st.fragment
def show(key: str, draw: Callable[[Visitor, str], Regions]) -> None:
    """Run the board's new actions, then `draw` it for the visitor and the text in its search box.

    Actions are resent until they are acknowledged, so that no quick click is lost. They carry the
    epoch of the page that showed them, so that none is replayed in another session or model.
    """
    state, visitor = st.session_state, desks.current().visitor
    if state.shown != visitor.key:  # another tab has switched models
        st.rerun()
    epoch, sent = state.setdefault("session", token_hex(8)) + visitor.key, state.get(key, {})
    try:
        with visitor:
            if (actions := sent.get("actions")) and actions["epoch"] == epoch:
                _run(visitor, [one for one in actions["list"] if one[0] > state.get("handled", 0)])
            regions = draw(visitor, (sent.get("search") or "").strip())
    except RecsysError as error:
        regions = {"frame": problem(error.worded(no_control))}
    regions["frame"] = join([regions["frame"], region("toast", aria_live="polite")])
    regions["toast"] = state.get("toast", Html())
    _mount(key, regions, epoch)


def fixed(key: str, html: Html) -> None:
    """Markup whose only controls are links."""
    _mount(key, {"frame": html}, None)


def follow(link: Html) -> None:
    """Go where a link leads. `st.switch_page` would leave a stray entry in the history."""
    fixed("follow", tag("div.followed", link, hidden=""))


def length(name: str, first: int) -> int:
    """How much of a list to show. A "more" action doubles it."""
    return first * st.session_state.view.get(name, 1)


def no_control(option: str) -> None:
    """For `RecsysError.worded`, where the page offers no remedy."""


def confirm(change: Any, *extra: Html, text: str | None = None) -> None:
    """Say in view what a change of the ledger did, and offer to undo it."""
    undo = button("Undo", "undo", change.id, look="chip") if change.can_undo else ""
    _toast("div.toast", text or change.summary, *extra, undo, role="status", data_change=change.id)


def complain(text: str) -> None:
    _toast("div.toast.problem", text, role="alert")


def _toast(name: str, text: str, *controls: object, **attributes: object) -> None:
    close = button("Close", "dismiss")
    st.session_state.toast = tag(name, tag("span", text), *controls, close, **attributes)


def _run(visitor: Visitor, actions: list[list[Any]]) -> None:
    state, ledger = st.session_state, visitor.ledger
    handlers: dict[str, Callable[..., Any]] = {
        "mark": partial(_mark, visitor),
        "settle": lambda key, item: confirm(ledger.settle(key, item)),
        "undo": lambda change: confirm(ledger.undo(change)),
        "skip": lambda *items: visitor.skipped.update(items),
        "leave": lambda guest: visitor.guests.pop(guest, None),
        "more": lambda name: state.view.update({name: 2 * length(name, 1)}),
        "dismiss": lambda: state.pop("toast", None),
        "look": lambda: None,
    }
    problems = []
    for state.handled, name, *arguments in actions:
        try:
            handlers[name](*arguments)
        except RecsysError as error:
            problems.append(error.worded(no_control))
    if problems:
        complain(" ".join(problems))


def _mark(visitor: Visitor, item: str, token: str, what: str | float) -> None:
    # A quick correction still carries the token from before this tab's own change.
    written = st.session_state.setdefault("written", {})
    if written.get(item) == visitor.ledger.token(item):
        token = written[item]
    change, words = visitor.mark(item, token, what), visitor.words
    said = {
        "seen": f"marked as {words.had}",
        "later": f"on your {words.watchlist}",
        "drop": "removed",
    }
    done = said[what] if isinstance(what, str) else f"rated {what:g}"
    confirm(change, text=f"{label(visitor.library.item(item))}: {done}")
    written[item] = visitor.ledger.token(item)


def _mount(key: str, regions: Regions, epoch: str | None) -> None:
    data = {"regions": regions, "epoch": epoch, "handled": st.session_state.get("handled", 0)}
    _component()(key=key, data=data, on_actions_change=lambda: None, on_search_change=lambda: None)


@cache
def _component() -> Any:
    script = Path(__file__).with_name("board.js").read_text("utf-8")
    return st.components.v2.component("board", html="<div></div>", js=script, isolate_styles=False)
