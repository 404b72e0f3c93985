"""From a source of events to a table with a row for each, and the column of each role."""

from collections.abc import Mapping
from dataclasses import dataclass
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
from recsys.reading.columns import ALL_USUAL, ITEM_IDS, THINGS, choose_columns
from recsys.reading.formats.header import EmptyTable, count_known
from recsys.reading.formats.table import Frame, Source, Table, read_table
from recsys.reading.item_roles import open_items
from recsys.reading.own_details import title_column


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


def open_events(
    source: "Source | Frame",
    stated: Mapping[str, str | None],
    options: ReadingOptions,
    like: Events | None = None,
    items: "Source | Frame | None" = None,
) -> Opened:
    """`stated` has the roles to look for. Further events for a model may be none at all."""
    beside = None
    if isinstance(source, Source):
        source = movielens.ratings_file(source)
        beside = movielens.titles_file(source) if items is None else None
    table, is_baskets = open_table(source, stated, options, like)
    if table.top.is_empty() and like is None:
        raise RecsysError(f"{table.name} has a header but no rows. Export it again.")
    if is_baskets:
        return Opened(source, beside, table, {c: c for c in table.columns}, {"basket_lines": True})
    if like is not None and not any(stated.values()):
        stated = _as_before(table, stated, like)
    columns = choose_columns(table, stated)
    if not stated.get("item"):
        columns["item"] = _joining_ids(
            table, columns, beside if items is None else items, options, like
        )
        if like is None and "basket" in columns:
            _refuse_sparse_ids(table, columns["item"])
    return Opened(source, beside, table, columns, {"columns": columns} if table.has_header else {})


def open_table(
    source: "Source | Frame",
    stated: Mapping[str, str | None],
    options: ReadingOptions,
    like: Events | None = None,
) -> tuple[Table, bool]:
    """The table, and whether it was a file with a basket on each line."""
    encoding, query = options.encoding, options.query

    expected = like is not None and like.conventions.get("basket_lines", False)

    def baskets() -> Table | None:
        if not isinstance(source, Source) or "basket" not in stated or stated.get("item") or query:
            return None
        return read_basket_lines(source, encoding, stated, expected)

    own = {str(name) for name in stated.values() if name and not str(name).isdecimal()}
    try:
        table = read_table(source, encoding=encoding, names={*ALL_USUAL, *LISTS, *own}, query=query)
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
    table: Table, stated: Mapping[str, str | None], like: Events
) -> Mapping[str, str | None]:
    """A table that has all the columns that a model was read from is read from them again."""
    before = {role: like.conventions.get("columns", {}).get(role) for role in stated}
    return before if {*before.values()} <= {None, *table.columns} else stated


def _refuse_sparse_ids(table: Table, column: str) -> None:
    """A shop need not give its products codes, and the lines without one would all be lost."""
    if not (names := title_column(table) or table.find(*THINGS)):
        return
    named = table.first(names).is_not_null()
    if 4 * (named & table.first(column).is_null()).sum() > named.sum():
        raise RecsysError(
            f"{table.name}: many rows have an item's name in {names!r}, but no id in {column!r}.",
            item_column=f"Give {names!r} to go by the names, or {column!r} to leave them out,",
        )


def _joining_ids(
    table: Table,
    columns: Mapping[str, str],
    items: "Source | Frame | None",
    options: ReadingOptions,
    like: Events | None,
) -> str:
    """Of several columns of item ids, such as a variant's and its product's, the one to use.

    That is the model's, or else the one whose name and values the table of items has.
    """
    usual = columns["item"]
    found = filter(None, map(table.find, ITEM_IDS))
    if not (others := [column for column in found if column not in columns.values()]):
        return usual
    if like is not None:
        before = like.conventions.get("columns", {}).get("item")
        return before if before in others else usual
    if items is None:
        return usual
    try:
        listed = open_items(items, options.encoding, options.items_query, others)
    except RecsysError:
        return usual  # it is reported when the items are read
    if not (others := [*filter(listed.find, others)]):
        return usual
    keys = filter(None, map(listed.find, (usual, *ITEM_IDS, "id", *THINGS)))
    ids = pl.concat(map(listed.text, keys)).implode()
    return max(
        [usual, *others],
        key=lambda c: table.text(c).unique().is_in(ids).sum() / table.text(c).n_unique(),
    )
