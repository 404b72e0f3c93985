"""Columns that say when a line was cancelled, refunded or sent back, or how much of it."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from recsys.dataset.ids import IdMap
from recsys.dataset.meanings import spaced
from recsys.errors import RecsysError
from recsys.reading.codes import Coded
from recsys.reading.formats.header import words
from recsys.reading.formats.table import Table
from recsys.reading.missing import Missing
from recsys.reading.shapes import LIKE_A_DATE, WRITTEN_DATE, is_numeric

RETURNED = "returned"
"""The kind of a row with a return date, whatever its column is called."""
_WHEN = "(?:at|on|date|time|datetime|timestamp|dt|ts)"
_UNDONE = rf"\b(date)?((?:cancel|refund|void|return)(?:l?ed|l?ation)?)s?({_WHEN})?\b"
_UNDONE_UNITS = r"(?=.*\b(?:quantity|qty|units)\b).*\b(cancel|refund|return)(?:l?ed)?\b"
_UNDONE_KINDS = {"cancel": "cancelled", "refund": "refunded", "return": RETURNED}
_NOT_OF_THE_LINE = (
    r"\b(by|due|until|before|deadline|expected|estimated|planned|scheduled|expir\w+|eligible|free"
    r"|window|policy|last|latest|account|membership|subscription|amount|total)\b"
)
"""A deadline or a plan does not say that anything happened, and nor does a customer's own date."""
_NEVER = (
    r"^(?:\d\d?[-/.]\d\d?[-/.])?(?:000[01]|1753|1899|1900|1970|[29]999)(?:0000|0101|1231)?(?:\D|$)"
)
"""What databases write where a column of dates may not be empty."""
_OF_LOANS = r"\b(loan|borrow|lend|rent|hire|departure|overdue|checked out)"
_MOST_SENT_BACK = 0.4
"""Few shops get more than this share of their lines back."""
_NEARLY_ALL = 0.9


def undoing_kind(name: str, cells: pl.Series) -> str | None:
    """Return what a column says was done, if it has the dates of that. `name` is in words."""
    found = re.search(_UNDONE, name)
    if not found or re.search(_NOT_OF_THE_LINE, name):
        return None
    before, kind, after = found.groups()
    if (
        before
        or after
        or re.search(rf"\b{_WHEN}\b", name)
        or cells.str.contains(WRITTEN_DATE).any()
    ):
        return RETURNED if kind.startswith("return") else kind
    return None


def is_date(cells: pl.Series) -> pl.Series:
    return cells.str.contains(LIKE_A_DATE) & ~cells.str.contains(_NEVER)


def undone_units(table: Table, columns: Mapping[str, str]) -> dict[str, str]:
    """Find the columns that say how much of the quantity was undone, and in what way."""
    is_gross = "weight" in columns and "net" not in words(columns["weight"]).split()
    return {
        column: _UNDONE_KINDS[named[1]]
        for column in (table.columns if is_gross else ())
        if (named := re.match(_UNDONE_UNITS, words(column)))
        and column not in columns.values()
        and not re.search(_NOT_OF_THE_LINE, words(column))
        and is_numeric(table.first(column))
    }


def with_quantities(
    table: Table, columns: Mapping[str, str], statuses: dict[str, Coded], missing: Missing
) -> dict[str, Coded]:
    """Add a status for each column of undone units, which undoes a line if it has them all.

    A line of which some was kept is a purchase, whatever its other columns say was undone.
    """
    if not (undone := undone_units(table, columns)):
        return statuses
    *backs, bought = (
        table.numbers(column, missing, accounts=True).fill_null(0).to_numpy()
        for column in (*undone, columns["weight"])
    )
    back = np.abs(backs).max(axis=0)  # a unit may be both returned and refunded
    partly = (back > 0) & (back < bought)
    found = {column: Coded(s.ids, np.where(partly, -1, s.rows)) for column, s in statuses.items()}
    for (column, kind), units in zip(undone.items(), backs, strict=True):
        if (whole := (units != 0) & ~partly & (bought > 0)).any():
            found[column] = Coded(IdMap.of([kind]), whole.astype(np.int32) - 1)
    return found


def return_meaning(
    table: Table, statuses: Mapping[str, Coded], dated: list[str], further: bool
) -> tuple[str, str] | None:
    """Return the column that marks most rows as returned and what that means, if it needs saying.

    A shop gets a few things back, which undoes their sale. A lender gets nearly all back. The
    `dated` statuses are return dates. `further` events for a model may be just a shop's returns.
    """
    counts = {
        column: sum(n for word, n in values.tally().items() if spaced(word) == RETURNED)
        for column, values in statuses.items()
    }
    if not any(counts.values()):
        return None
    column = max(dated or counts, key=counts.__getitem__)
    count, rows = counts[column], len(statuses[column].rows)
    said = [*map(words, table.columns), *map(spaced, statuses[column].ids.ids)]
    lends = any(re.search(_OF_LOANS, text) for text in said)
    if (lends and count > _MOST_SENT_BACK * rows) or (count >= _NEARLY_ALL * rows and not further):
        return column, "had"
    if not dated:
        return None
    if count <= _MOST_SENT_BACK * rows and not lends:
        return column, "undo"
    raise RecsysError(
        f"{table.name}: {count:,} of {rows:,} rows have a date in {column!r}. They may be "
        "purchases that were sent back, or loans that ended.",
        meaning=f"Give {RETURNED}=undo for purchases, or {RETURNED}=had for loans,",
    )
