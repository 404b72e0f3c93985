"""From a source of events to a table with a row for each event, and the column of each role."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from recsys.dataset.events import Events
from recsys.errors import RecsysError
from recsys.options.reading import ReadingOptions
from recsys.reading import movielens
from recsys.reading.basket_lines import (
    LISTS,
    from_one_hot,
    is_one_hot,
    read_basket_lines,
    with_a_row_for_each_item,
)
from recsys.reading.columns import ROLES, choose_columns, guess_columns
from recsys.reading.formats.header import EmptyTable, count_known
from recsys.reading.formats.table import Frame, Source, Table, is_database, read_table
from recsys.reading.item_roles import ID_NAMES, OTHER_DETAILS, item_columns, open_items
from recsys.reading.names import ALL_USUAL
from recsys.reading.roles import LIKELY_NAME
from recsys.reading.values import Column

Preview = tuple[pl.DataFrame, dict[str, str | None]]
"""The first rows as text, and for each role its column, or None if there is no clear one."""


@dataclass(frozen=True)
class Opened:
    source: "Source | Frame"
    """The file that a folder or a set's name stands for, or else the source as it was given."""
    beside: Source | None
    """The file of items that lies beside it, unless one was given."""
    table: Table
    columns: dict[str, str]
    conventions: dict[str, Any]
    """What a model remembers, to read further events likewise."""


def preview(
    source: Source,
    rows: int = 5,
    *,
    items: Source | None = None,
    encoding: str | None = None,
    query: str | None = None,
) -> Preview:
    """Return a file of events' first rows, and the column that `load_ratings` takes for each role.

    The roles are `user`, `item`, `rating`, `time`, `weight`, `event` and `basket`. An item is
    needed, and a user or a basket. A role that is in doubt has no column.

    Args:
        source: A path or an `Upload`.
        rows: How many rows to give.
        items: The table of items, which may tell which column holds the items.
        encoding: That of a text file. Left out, it is detected.
        query: A SELECT that reshapes the source first.
    """
    options, stated = ReadingOptions(encoding=encoding, query=query), dict.fromkeys(ROLES)
    table, _ = _open_table(movielens.ratings_file(source), stated, options, None)
    guess = guess_columns(table, stated, partial(_known_items, items, options, None))
    clear = {role: column for role, column in guess.columns.items() if role not in guess.doubts}
    return table.top.head(rows), stated | clear


def preview_items(source: Source, rows: int = 5, *, encoding: str | None = None) -> Preview:
    """Return a file of items' first rows, and its columns for `id`, `title` and other details.

    Args:
        source: A path or an `Upload`.
        rows: How many rows to give.
        encoding: That of a text file. Left out, it is detected.
    """
    table = open_items(source, encoding, None, ())
    found = item_columns(table)
    details = {detail: found.get(detail) for detail in ("title", *OTHER_DETAILS)}
    return table.top.head(rows), {"id": found.get("item")} | details


def open_events(
    source: "Source | Frame",
    stated: Mapping[str, str | None],
    options: ReadingOptions,
    like: Events | None = None,
    items: "Source | Frame | None" = None,
) -> Opened:
    """Open a source and find the roles in `stated`. Further events for a model may be none."""
    beside = None
    if isinstance(source, Source):
        source = movielens.ratings_file(source)
        beside = movielens.titles_file(source) if items is None else None
    table, is_baskets = _open_as_before(source, stated, options, like)
    if table.top.is_empty() and like is None:
        if options.query:
            raise RecsysError(f"The query on {table.name} gives no rows.", query="Give another")
        raise RecsysError(f"{table.name} has a header but no rows. Export it again.")
    if is_baskets:
        return Opened(source, beside, table, {c: c for c in table.columns}, {"basket_lines": True})
    known = partial(_known_items, beside if items is None else items, options, like)
    columns = choose_columns(table, _as_before(table, stated, like), known)
    conventions: dict[str, Any] = {"columns": columns, "header": table.columns}
    if options.query and not is_database(source):
        conventions["query"] = options.query
    return Opened(source, beside, table, columns, conventions)


def _open_as_before(
    source: "Source | Frame",
    stated: Mapping[str, str | None],
    options: ReadingOptions,
    like: Events | None,
) -> tuple[Table, bool]:
    """Further events go through the query that the model's did, if they have its columns."""
    query = like.conventions.get("query") if like is not None and "basket" in stated else None
    if not query or options.query or is_database(source):
        return _open_table(source, stated, options, like)
    try:
        table, is_baskets = _open_table(source, stated, replace(options, query=query), like)
        notice = f"{table.name} is read through the query that training had: {query}"
    except RecsysError as error:
        if "no such column" not in error.cause:
            raise
        table, is_baskets = _open_table(source, stated, options, like)
        notice = f"{table.name} lacks a column of training's query, so it is read as it is."
    return table if table.top.is_empty() else table.noting(notice), is_baskets


def _open_table(
    source: "Source | Frame",
    stated: Mapping[str, str | None],
    options: ReadingOptions,
    like: Events | None,
) -> tuple[Table, bool]:
    """Return the table, and whether it was a file with a basket on each line."""
    encoding, query = options.encoding, options.query
    before = like.conventions if like is not None else {}
    expected = before.get("basket_lines", False)

    def baskets() -> Table | None:
        if not isinstance(source, Source) or "basket" not in stated or stated.get("item") or query:
            return None
        return read_basket_lines(source, encoding, stated, expected)

    own = {str(name) for name in stated.values() if name and not str(name).isdecimal()}
    names = {*ALL_USUAL, *LISTS, *own, *before.get("columns", {}).values()}
    try:
        table = read_table(source, encoding=encoding, names=names, query=query)
    except EmptyTable:
        if like is None:
            raise
        return read_table(pl.DataFrame(schema=["user", "item"])), False
    except RecsysError:
        if lines := baskets():
            return lines, True
        raise
    if "basket" in stated and not stated.get("item") and is_one_hot(table):
        if not table.has_header:
            table = read_table(source, encoding=encoding, header=True, query=query)
        return from_one_hot(table, stated), False
    is_ragged = table.top.width == 1 or any(column.has_nulls() for column in table.top)
    is_named = table.typed is not None or count_known(table.header, ALL_USUAL) > 1
    if not is_named and (is_ragged or expected) and (lines := baskets()):
        return lines, True
    return table if stated.get("item") else with_a_row_for_each_item(table), False


def _as_before(
    table: Table, stated: Mapping[str, str | None], like: Events | None
) -> Mapping[str, str | None]:
    """A table that has the columns that a model was read from is read from them again.

    If its columns are just the same, those that were passed over then are passed over now.
    """
    conventions = like.conventions if like is not None else {}
    before = {role: conventions.get("columns", {}).get(role) for role in stated}
    is_same = {*table.columns} == {*conventions.get("header", ())}
    if any(stated.values()) or not (is_same or table.has_header):
        return stated
    if is_same and "none" not in table.columns:
        return {role: column or "none" for role, column in before.items()} | (
            {} if "basket" in stated else {"user": before["user"]}
        )
    return before if {*before.values()} <= {None, *table.columns} else stated


def _known_items(
    items: "Source | Frame | None",
    options: ReadingOptions,
    like: Events | None,
    columns: list[Column],
) -> dict[str, float]:
    """Give points to the columns whose values are the ids of the table of items or of the model."""
    keys, shared = [like.catalogue.ids.ids] if like is not None else [], []
    if items is not None and like is None:
        try:
            names = [column.name for column in columns]
            listed = open_items(items, options.encoding, options.items_query, names)
            shared = [column for column in columns if listed.find(column.name)]
            found = map(listed.find, (*(column.name for column in shared), *ID_NAMES))
            keys = [*map(listed.text, dict.fromkeys([listed.columns[0], *filter(None, found)]))]
        except RecsysError:
            return {}  # it is reported when the items are read
    if not keys:
        return {}
    ids = pl.concat(key.alias("") for key in keys).implode()
    shares = {c.name: c.filled.unique().is_in(ids).sum() / max(c.distinct, 1) for c in columns}
    best = max((shares[column.name] for column in shared), default=0)
    return {name: LIKELY_NAME for name, share in shares.items() if share > 0.5 and share >= best}
