"""What the reader says of its reading: each role's column, and a row or two as sentences."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta

import numpy as np

from recsys.dataset.catalogue import Catalogue
from recsys.dataset.ids import GUEST
from recsys.dataset.meanings import Meaning
from recsys.errors import Notice
from recsys.reading import names
from recsys.reading.codes import Coded
from recsys.reading.columns import clock_column
from recsys.reading.formats.header import words
from recsys.reading.formats.table import Table
from recsys.reading.items import Items
from recsys.reading.kinds import status_columns
from recsys.reading.rows import Rows
from recsys.reading.undoing import undone_units

_VERBS = {
    "interest": "showed interest in",
    "shown": "was shown",
    "dislike": "disliked",
    "undo": "did not keep",
}
_LOOKED_AT = 1000
_LONGEST_NAME = 60


def columns_told(table: Table, columns: Mapping[str, str], details: Items) -> list[str]:
    """Name the column of each role and, where there are no ratings, those that were passed over."""
    columns = dict(columns)
    if "time" in columns and (clock := clock_column(table, columns)):
        columns["time of day"] = clock
    roles = ", ".join(f"{role} from {table.sampled(column)}" for role, column in columns.items())
    if "rating" in columns:
        return [f"{table.name}: {roles}."]
    read = {*columns.values(), *status_columns(table, ()), *undone_units(table, columns)}
    read |= {*details.columns.values()} if details.name == table.name else set()
    unused = [table.called(name) for name in table.columns if name and name not in read]
    others = f" Other columns: {', '.join(unused[:12])}." if unused else ""
    notices = [f"{table.name}: {roles}. Each row is an event without a rating.{others}"]
    if "user" not in columns:
        remedy = "If a column has users, name it"
        notices.append(Notice("Each basket is a guest's.", user_column=remedy))
    return notices


def rows_told(rows: Rows, catalogues: list[Catalogue], names_baskets: bool) -> str:
    """Tell the first event, and the next that differs in its meaning or else in its user.

    An item has its title from the first of the `catalogues` that knows one.
    """
    some = np.flatnonzero(rows.kept[: int(rows.kept.argmax()) + _LOOKED_AT])
    told = [some[0]]
    for values in (rows.meanings, rows.users.rows):
        if values is not None and len(told) == 1:
            told += [*some[values[some] != values[some[0]]][:1]]
    sentences = (_sentence(rows, int(row), catalogues, names_baskets) for row in told)
    return f"For example: {' '.join(sentences)}"


def _sentence(rows: Rows, row: int, catalogues: list[Catalogue], names_baskets: bool) -> str:
    def text(coded: Coded | None) -> str:
        at = -1 if coded is None else int(coded.rows[row])
        return "" if coded is None or at < 0 else coded.ids.ids[at]

    heading = {role: words(column) for role, column in rows.columns.items()}
    user, item = text(rows.users), text(rows.items)
    kind = text(rows.kinds.coded) if rows.kinds else ""
    person = names.person_in(heading.get("user", "")).capitalize()
    who = "A guest" if user.startswith(GUEST) else f"{person} {user[:_LONGEST_NAME]}"
    titles = (t for c in catalogues for t in c.frame["title"].filter(c.frame["item"] == item))
    title = next(filter(None, titles), None)
    what = (title or (item if re.match(r"[^\W\d]{3}", item) else f"item {item}"))[:_LONGEST_NAME]
    is_order = "basket" in heading and not re.search("session|visit", heading["basket"])
    is_counted = is_order or bool(re.search("quantity|qty|units", heading.get("weight", "")))
    is_quantity = "weight" in heading and is_counted and not rows.rated[row]
    rest = f" ({kind[:_LONGEST_NAME]!r})" * bool(kind)
    if rows.weights is not None and is_quantity:
        what = f"{abs(rows.weights[row]):g} × {what}"
    meaning = Meaning.HAD if rows.meanings is None else Meaning(rows.meanings[row])
    if rows.ratings is not None and rows.rated[row]:
        deed = f"gave {what} a rating of {rows.ratings[row]:g}"
    elif meaning == Meaning.HAD:
        deed = f"{'bought' if is_order or is_quantity else 'chose'} {what}"
    else:
        deed = f"{_VERBS.get(meaning.word, 'has an event that teaches nothing on')} {what}"
    if rows.times is not None and np.isfinite(when := rows.times[row]):
        is_date = rows.conventions.get("time_unit") != "count" and -5e9 < when < 2e11
        day = is_date and (datetime(1970, 1, 1) + timedelta(seconds=when)).date()
        rest += f" on {day}" if day else f" at time {when:g}"
    if rows.weights is not None and not is_quantity:
        rest += f", with a weight of {rows.weights[row]:g}"
    if names_baskets and (basket := text(rows.baskets)):
        rest += f", in {'order' if is_order else 'session'} {basket[:_LONGEST_NAME]}"
    return f"{who} {deed}{rest}."
