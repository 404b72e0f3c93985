"""Who will probably choose a product, and who is drifting away, each with a download."""

from collections.abc import Callable
from functools import partial

import polars as pl
import streamlit as st

from recsys import RecsysError, csv_bytes
from recsys.ui import address, component, markup
from recsys.ui.markup import count, heading, tag
from recsys.ui.user_state import UserState

DAYS, SHOWN = 28, 10
_COLUMNS = {
    "chance": "Chance",
    "had": "Had it",
    "visits": "Visits",
    "days_away": "Days away",
    "usual_gap": "Usual gap in days",
}


def of_item(me: UserState, item: str) -> None:
    noun = me.words.user
    lead = f"Who is likeliest to choose it in the {DAYS} days after the latest event"
    with st.container(horizontal=True, vertical_alignment="bottom", key="audience"):
        st.html(heading("Its audience", lead))
        new = address.switch("new", f"Only {noun}s new to it")
    if (people := _found(me, item, new=new)) is None:
        return
    if why := me.model.why_no_chances(DAYS):
        said = f"The likeliest come first. There are no chances, as {why}."
    else:
        said = (
            f"Of {count(len(people), noun)}, expect {_expected(people)} to choose it. "
            "They would do so anyway: a message may not change that."
        )
    _show(me, people, said, "Download the audience", "audience.csv")


def lapsing(me: UserState) -> None:
    noun = me.words.user
    lead = "Regulars who have stayed away far longer than they usually do"
    st.html(heading(f"Lapsing {noun}s", lead))
    if (people := _found(me, None, lapsing=True)) is not None:
        said = (
            f"{len(people):,} of {count(len(me.loaded.users), noun)}, the most visits first. "
            f"Expect {_expected(people)} to come back within {DAYS} days by themselves."
        )
        _show(me, people, said, f"Download the lapsing {noun}s", "lapsing.csv")


def _found(me: UserState, item: str | None, **options: bool) -> pl.DataFrame | None:
    try:
        with st.spinner("Working out the chances"):
            return me.model.audience(item, days=DAYS, **options)
    except RecsysError as error:
        st.html(markup.note(error.worded(component.no_control)))
        return None


def _expected(people: pl.DataFrame) -> str:
    total = people["chance"].sum()
    return f"{total:,.0f}" if total >= 10 else f"{total:.1f}"


def _show(me: UserState, people: pl.DataFrame, said: str, button: str, file: str) -> None:
    if people.is_empty():
        st.html(tag("p.muted", "There is nobody."))
        return
    names = [name for name in people.columns if name in _COLUMNS and people[name].count()]
    rows = (
        [markup.link(user, "users", user=user), *map(_cell, names, values)]
        for user, *values in people.head(SHOWN).select("user", *names).rows()
    )
    columns = _COLUMNS | {"had": f"{me.words.had.capitalize()} it"}
    header = [me.words.user.title(), *(columns[name] for name in names)]
    st.html(tag("p", said) + markup.table(header, rows))
    table = partial(_table, people, me.loaded.latest_users)
    st.download_button(button, table, file, "text/csv", on_click="ignore")


def _cell(column: str, value: float) -> str:
    if column == "had":
        return "Yes" if value else "No"
    if column == "chance":
        return "over 99%" if value > 0.99 else f"{value:.0%}" if value >= 0.1 else f"{value:.1%}"
    return f"{value:,.0f}"


def _table(people: pl.DataFrame, latest_users: Callable[[], pl.Series] | None) -> bytes:
    """Leave out anyone who has been erased since the page was drawn."""
    if latest_users:
        people = people.filter(pl.col("user").is_in(latest_users().implode()))
    return csv_bytes(people)
