"""A first look at a file, so that a person can confirm its columns."""

from contextlib import suppress

import polars as pl

from recsys.errors import RecsysError
from recsys.reading import movielens
from recsys.reading.columns import ALL_USUAL, ROLES, USUAL, choose_columns, guess_column
from recsys.reading.item_roles import item_columns, open_items
from recsys.reading.table import Source, read_table

Preview = tuple[pl.DataFrame, dict[str, str | None]]
"""The first rows as text, and for each role its column, or None if there is no clear one."""


def preview(source: Source, rows: int = 5, *, encoding: str | None = None) -> Preview:
    """For events. The roles are `user`, `item`, `rating`, `time`, `weight` and `event`.

    Each is what `load_ratings` takes as, say, `user_column`. Only the first two are needed.
    """
    table = read_table(movielens.ratings_file(source), encoding=encoding, names=ALL_USUAL)
    found: dict[str, str] = {}
    for role in USUAL:
        with suppress(RecsysError):
            if not table.has_header:
                found |= choose_columns(table, {role: None})
            elif column := guess_column(table, role, found):
                found[role] = column
    return table.top.head(rows), {role: found.get(role) for role in ROLES}


def preview_items(source: Source, rows: int = 5, *, encoding: str | None = None) -> Preview:
    """For items. The roles are `id` and `title`, for `items_id_column` and `items_title_column`."""
    table = open_items(source, encoding, None, ())
    found = item_columns(table)
    return table.top.head(rows), {"id": found.get("item"), "title": found.get("title")}
