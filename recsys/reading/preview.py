"""A first look at a file, so that a person can confirm its columns."""

from contextlib import suppress

import polars as pl

from recsys.errors import RecsysError
from recsys.options.reading import ReadingOptions
from recsys.reading import movielens
from recsys.reading.columns import ROLES, USUAL, guess_column
from recsys.reading.formats.table import Source
from recsys.reading.headerless import roles_by_place
from recsys.reading.item_roles import OTHER_DETAILS, item_columns, open_items
from recsys.reading.opening import open_table

Preview = tuple[pl.DataFrame, dict[str, str | None]]
"""The first rows as text, and for each role its column, or None if there is no clear one."""


def preview(source: Source, rows: int = 5, *, encoding: str | None = None) -> Preview:
    """A file of events' first rows, and the column that `load_ratings` would take for each role.

    The roles are `user`, `item`, `rating`, `time`, `weight`, `event` and `basket`. An item is
    needed, and a user or a basket.

    Args:
        source: A path or an `Upload`.
        rows: How many rows to give.
        encoding: That of a text file. Left out, it is detected.
    """
    table, _ = open_table(
        movielens.ratings_file(source), dict.fromkeys(ROLES), ReadingOptions(encoding=encoding)
    )
    found: dict[str, str] = {}
    for role in USUAL:
        with suppress(RecsysError):
            if not table.has_header:
                found |= roles_by_place(table, {})
            elif column := guess_column(table, role, found):
                found[role] = column
    return table.top.head(rows), {role: found.get(role) for role in ROLES}


def preview_items(source: Source, rows: int = 5, *, encoding: str | None = None) -> Preview:
    """A file of items' first rows, and its likely columns for `id`, `title` and other details.

    Args:
        source: A path or an `Upload`.
        rows: How many rows to give.
        encoding: That of a text file. Left out, it is detected.
    """
    table = open_items(source, encoding, None, ())
    found = item_columns(table)
    details = {detail: found.get(detail) for detail in ("title", *OTHER_DETAILS)}
    return table.top.head(rows), {"id": found.get("item")} | details
