"""A page's many controls as one Streamlit component, which keeps a click quick."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from secrets import token_hex
from typing import Any

import streamlit as st

from recsys import RecsysError
from recsys.ui import address, sessions
from recsys.ui.markup import Html, button, join, problem, region, tag
from recsys.ui.user_state import UserState

Regions = dict[str, Html]
"""A `frame`, and what goes into each of its `markup.region`s. Only those that change are drawn."""
_LONGEST = 256
"""A list grows to at most this many times its first length."""


@st.fragment
def show(key: str, draw: Callable[[UserState, str], Regions]) -> None:
    """Run the new actions, then `draw` the page for this person and the text in its search box.

    Actions are resent until they are acknowledged, so that no quick click is lost. They carry the
    epoch of the page that showed them, so that none is replayed in another session or model.
    """
    state, sent = st.session_state, st.session_state.get(key, {})
    epoch, actions = state.setdefault("tab", token_hex(8)) + state.shown, sent.get("actions")
    new = []
    if actions and actions["epoch"] == epoch:
        new = [one for one in actions["list"] if one[0] > state.get("handled", 0)]
    # A search, or a return to the tab, catches up with the model's journal. A rating does not wait.
    stale = not state.pop("refreshed", False) and all(one[1] == "look" for one in new)
    me = sessions.current(refresh=stale).me
    if (state.shown, state.loaded) != (me.key, me.loaded.key):
        st.rerun()
    here, view = address.current(), sent.get("view") or {}
    state.view = view["view"] if view.get("address") == here else {}
    try:
        with me:
            _run(me, new)
            regions = draw(me, state.view.get("search", "").strip())
    except RecsysError as error:
        regions = {"frame": problem(error.worded(no_control))}
    regions["frame"] = join([regions["frame"], region("toast", aria_live="polite")])
    regions["toast"] = state.get("toast", Html())
    _mount(key, regions, epoch=epoch, address=here, view=state.view)


@st.fragment(run_every="1d")
def menu(html: Html) -> None:
    """The part that every page has. It loads the script that follows links.

    A tab with a timed fragment asks for the whole page when it reconnects. Any other would go on
    sending its clicks to a fragment that a restarted server does not have.
    """
    start = tag("span.start", tabindex=-1)  # where the keyboard is put on a new page
    _mount("menu", {"frame": join([region("menu"), start]), "menu": html})


def length(name: str, first: int) -> int:
    """How much of a list to show. Its `markup.more` button doubles it."""
    return first * min(st.session_state.view.get(name, 1), _LONGEST)


def chosen(name: str, usual: str) -> str:
    """What the page's `markup.choice` buttons of this name were last set to."""
    return str(st.session_state.view.get(name, usual))


def no_control(option: str) -> None:
    """For `RecsysError.worded`, where the page offers no remedy."""


def confirm(change: Any, *extra: Html, text: str | None = None) -> None:
    """Say in view what a change of the ledger did, and offer to undo it."""
    undo = button("Undo", "undo", change.id, look="chip.undo", title="Ctrl+Z")
    close = button("Close", "dismiss", tabindex=-1 if change.can_undo else None)
    controls = [*extra, undo if change.can_undo else "", close]
    said = tag("span", text or change.summary)
    st.session_state.toast = tag("div.toast", said, *controls, role="status", data_change=change.id)


def complain(text: str) -> None:
    close = button("Close", "dismiss")
    st.session_state.toast = tag("div.toast.problem", tag("span", text), close, role="alert")
    st.session_state.complaint = st.session_state.toast


def withdraw_complaint() -> None:
    """Take down the last error, as the person has gone on to something else."""
    state = st.session_state
    if state.get("toast") is state.pop("complaint", None):
        state.pop("toast", None)


def _run(me: UserState, actions: list[list[Any]]) -> None:
    state = st.session_state
    handlers: dict[str, Callable[..., Any]] = {
        "mark": partial(_mark, me),
        "settle": partial(_settle, me),
        "undo": lambda change: confirm(me.ledger.undo(change)),
        "carry": lambda: confirm(me.ledger.carry_over()),
        "skip": lambda *items: me.skipped.update(items),
        "forget": lambda friend: me.friends.pop(friend, None),
        "dismiss": lambda: state.pop("toast", None),
        "look": lambda: None,
    }
    problems = []
    for state.handled, name, *arguments in actions:
        try:
            if name != "look":
                withdraw_complaint()
            handlers[name](*arguments)
        except RecsysError as error:
            problems.append(error.worded(no_control))
    if problems:
        complain(" ".join(problems))


def _mark(me: UserState, item: str, token: str | None, what: str | float) -> None:
    """With no token, `item` is a title that the catalogue lacks."""
    if token is None:
        return confirm(me.mark(me.ledger.lacking(item), None, what))
    # A quick correction still carries the token from before this tab's own change.
    written = st.session_state.setdefault("written", {})
    if written.get(item) == me.ledger.token(item):
        token = written[item]
    confirm(me.mark(item, token, what))
    written[item] = me.ledger.token(item)


def _settle(me: UserState, key: str, item: str | None, friend: str | None) -> None:
    if friend is None:
        confirm(me.ledger.settle(key, item))
    elif friend in me.friends:
        me.friends[friend].settle(key, item)


def _mount(key: str, regions: Regions, **data: object) -> None:
    data |= {"regions": regions, "handled": st.session_state.get("handled", 0)}
    _component()(key=key, data=data, on_actions_change=lambda: None, on_view_change=lambda: None)


@cache
def _component() -> Any:
    script = Path(__file__).with_name("component.js").read_text("utf-8")
    return st.components.v2.component("page", html="<div></div>", js=script, isolate_styles=False)
