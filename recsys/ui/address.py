"""Controls whose only state is the page's address, so that reload, Back and shared links work.

While an upload is explored, the address also names that model as `data`. A control reads only an
address that was made under its own model, so that nothing set for one model filters another.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import urlencode

import streamlit as st


def query() -> dict[str, list[str]]:
    return {name: st.query_params.get_all(name) for name in st.query_params}


def current() -> str:
    """Equal for two runs that show the same page of the same model."""
    return f"{st.session_state.data}/{st.session_state.path}?{urlencode(query(), doseq=True)}"


def values(name: str) -> list[str]:
    ours = st.query_params.get("data", "") == st.session_state.data
    return st.query_params.get_all(name) if ours else []


def changed(**given: Any) -> dict[str, Any]:
    """This page's query, with these values in it."""
    ours = st.query_params.get("data", "") == st.session_state.data
    return stamped(**(query() if ours else {}) | given)


def stamped(**given: Any) -> dict[str, Any]:
    """A link's query, for `values` to read."""
    return given | {"data": st.session_state.data or []}


def text(name: str, label: str, longest: int, **look: Any) -> str:
    given = "".join(values(name)[:1])[:longest]
    return _control(st.text_input, name, "", given, label=label, max_chars=longest, **look).strip()


def switch(name: str, label: str) -> bool:
    return _control(st.toggle, name, False, values(name) == ["true"], label=label)


def several(name: str, label: str, options: Sequence[str]) -> list[str]:
    chosen = [value for value in dict.fromkeys(values(name)) if value in options]
    look = {"label": label, "options": options, "placeholder": "Any"}
    return _control(st.multiselect, name, [], chosen, **look)


def one(
    widget: Callable[..., Any], name: str, options: Sequence[str], first: str, **look: Any
) -> str:
    """One of some options, which is `first` until another is chosen."""
    chosen = next((value for value in values(name) if value in options), first)
    return _control(widget, name, first, chosen, options=options, **look)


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
        after = changed(**{name: [] if new == blank else "true" if new is True else new})
        st.query_params.from_dict({name: value for name, value in after.items() if value != []})

    state[key] = value
    widget(key=key, on_change=write, **look)
    return value
