"""How the service's lists did with real people: the report of `recsys report`."""

import streamlit as st

from recsys import ModelStore
from recsys.ui import address, drawing, markup, sessions
from recsys.ui.user_state import LoadedModel

_DAYS = {"All the time": None, "The last 30 days": 30, "The last 7 days": 7, "The last day": 1}
_UNMEASURED = (
    "Nothing has been measured yet. Run “recsys serve --measure”, and send each "
    "list's list_id with the events that it led to. This page then shows what the lists in each "
    "place bring in."
)


def is_measured(loaded: LoadedModel) -> bool:
    return bool(loaded.path and ModelStore(loaded.path).measurements.path.exists())


def show() -> None:
    loaded = sessions.current().me.loaded
    header = markup.header("Production", "What people did with the lists that they were shown.")
    if not (loaded.path and is_measured(loaded)):
        st.html(header + markup.note(_UNMEASURED))
        return
    with st.container(horizontal=True, vertical_alignment="bottom", key="top"):
        st.html(header)
        days = address.one(
            st.selectbox, "period", [*_DAYS], "All the time", label="Period", width=200
        )
    with ModelStore(loaded.path) as store:
        report = store.report(_DAYS[days])
    st.html(markup.note(*report.sentences()))
    for section in report.sections():
        st.html(markup.heading(section.title, section.words))
        if isinstance(section.body, tuple):
            st.html(markup.table(*section.body))
        else:
            drawing.chart(section.body)
