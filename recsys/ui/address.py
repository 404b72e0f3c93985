"""Controls whose only state is the page's address, so that reload, Back and shared links work.

While an upload is explored, the address also names that model as `data`. A page reads only an
address that was made under its own model, so that no filter or id of one is applied to another.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import urlencode

import streamlit as st


def is_foreign() -> bool:
    """Whether the address was made under another model, where its ids meant other things."""
    return bool(st.query_params) and st.query_params.get("data", "") != st.session_state.data


def query() -> dict[str, Any]:
    names = () if is_foreign() else st.query_params
    return {name: st.query_params.get_all(name) for name in names if name != "data"}


def current() -> str:
    """Equal for two runs that show the same page of the same model."""
    return f"{st.session_state.data}/{st.session_state.path}?{urlencode(query(), doseq=True)}"


def values(name: str) -> list[str]:
    return [*query().get(name, ())]


def first(name: str) -> str:
    return "".join(values(name)[:1])


def stamped(given: dict[str, Any]) -> dict[str, Any]:
    """A query without its blanks, and with the name of the model that it is for."""
    given = {name: value for name, value in given.items() if value != []}
    return given | {"data": data} if given and (data := st.session_state.get("data")) else given


def text(name: str, label: str, longest: int, **look: Any) -> str:
    given = first(name)[:longest]
    return _control(st.text_input, name, "", given, label=label, max_chars=longest, **look).strip()


def switch(name: str, label: str) -> bool:
    return _control(st.toggle, name, False, values(name) == ["true"], label=label)


def several(name: str, label: str, options: Sequence[str]) -> list[str]:
    chosen = [value for value in dict.fromkeys(values(name)) if value in options]
    look = {"label": label, "options": options, "placeholder": "Any"}
    return _control(st.multiselect, name, [], chosen, **look)


def one(
    widget: Callable[..., Any], name: str, options: Sequence[str], usual: str, **look: Any
) -> str:
    """One of some options, which is `usual` until another is chosen."""
    chosen = next((value for value in values(name) if value in options), usual)
    return _control(widget, name, usual, chosen, options=options, **look)


def span(name: str, label: str, ends: tuple[int, int]) -> tuple[int, int]:
    numbers = (int(value) for value in values(name) if re.fullmatch("-?[0-9]{1,9}", value))
    given = tuple(sorted(min(max(number, ends[0]), ends[1]) for number in numbers))
    look = {"label": label, "min_value": ends[0], "max_value": ends[1]}
    return _control(st.slider, name, ends, given if len(given) == 2 else ends, **look)


def _control(widget: Callable[..., Any], name: str, blank: Any, value: Any, **look: Any) -> Any:
    state = st.session_state
    key = f"{name}-{state.data}"

    def write() -> None:
        new = state[key]
        change = {name: [] if new == blank else "true" if new is True else new}
        st.query_params.from_dict(stamped(query() | change))

    state[key] = value
    widget(key=key, on_change=write, **look)
    return value
