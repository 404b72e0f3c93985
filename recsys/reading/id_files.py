"""Files that only name things: items, users, each user's items, and another system's lists."""

import numpy as np
import polars as pl

from recsys.dataset.events import Events
from recsys.dataset.ids import IdMap
from recsys.errors import RecsysError
from recsys.reading.codes import read_ids, read_item_ids, refuse_nameless
from recsys.reading.columns import choose_columns
from recsys.reading.formats.delimited import UNIT
from recsys.reading.formats.header import EmptyTable, is_figure, plain
from recsys.reading.formats.table import Frame, Source, Table, read_table
from recsys.reading.load import read_pairs
from recsys.reading.names import ALL_USUAL, ITEM_IDS, USUAL
from recsys.reading.roles import listing

_NAMES = {
    "item": (*ITEM_IDS, "id", "ids", "items", "itemids", *USUAL["item"]),
    "user": (*USUAL["user"], "users"),
}
_KNOWN = 0.8
"""A column with no telling name holds users, or items, if the model knows this share of it."""
_RANKS = ("rank", "position", "pos")
_SCORES = ("score", "prediction", "relevance", "probability", "rating")


def load_ids(
    source: "Source | Frame", *, encoding: str | None = None, like: Events | None = None
) -> list[str] | pl.DataFrame:
    """Return what a table gives `among` or `exclude`: its distinct item ids, in order.

    If it has a column of users too, it gives rows of `user` and `item`, which hold for each alone.
    The header may be absent, and the file empty. Ids are spelled as the events `like` have them.
    `source` and `encoding` are as for `load_ratings`.
    """
    if not (found := _column(source, encoding, "item", like)):
        return []
    table, column = found
    if columns := _pair_columns(table, column, like):
        return read_pairs(table, columns, like).unique(maintain_order=True)
    ids = read_item_ids(table, column, like.catalogue.ids if like else None)
    return ids.unique(maintain_order=True).to_list()


def load_users(
    source: "Source | Frame", *, encoding: str | None = None, like: Events | None = None
) -> list[str]:
    """Return the distinct user ids of a table, in order: its column of users, or its only column.

    `source`, `encoding` and `like` are as for `load_ids`.
    """
    if not (found := _column(source, encoding, "user", like)):
        return []
    table, column = found
    coded = read_ids(
        table, table.scan({"user": column}).to_series(), like.user_ids if like else None
    )
    refuse_nameless(table, "user", coded.rows < 0)
    return coded.texts().unique(maintain_order=True).to_list()


def _names(role: str, like: Events | None) -> tuple[str, ...]:
    """Return what a column of a role may be called, first of all what it was in training."""
    trained = like.conventions.get("columns", {}).get(role) if like else None
    return (plain(trained), *_NAMES[role]) if trained else _NAMES[role]


def _column(
    source: "Source | Frame", encoding: str | None, role: str, like: Events | None
) -> tuple[Table, str] | None:
    """Return the table, and its column of a `role`'s ids or else its first. None if it is empty."""
    names = _names(role, like)
    try:
        table = read_table(source, encoding=encoding, names=(*names, "id", "ids"))
    except EmptyTable:
        return None
    column = table.find(*names, "id", "ids")
    if not column and len(table.columns) > 1 and table.has_header:
        raise RecsysError(
            f"{table.name} has no column of {role} ids among {listing(table)}. Call it {role!r}."
        )
    if not column and table.typed is None:
        # An unknown word above numbers may be an id, and does no harm if it is a header.
        table = read_table(source, encoding=encoding, header=False)
        cells = [cell.strip('[]"') for cell in table.top.row(0) if cell]
        if len(table.top) == 1 < len(cells) and len(set(map(is_figure, cells))) == 1:
            table = read_table(pl.DataFrame([cells]))  # ids along one line
        elif table.separator == " ":
            table = read_table(source, encoding=encoding, header=False, separator=UNIT)
    return table, column or table.columns[0]


def _pair_columns(table: Table, item: str, like: Events | None) -> dict[str, str] | None:
    """Find the columns of users and of items, if there are both. Where names fail, ids tell."""

    def holds(column: str, known: IdMap) -> bool:
        cells = table.first(column)
        return bool(np.count_nonzero(known.rows(cells.drop_nulls()) >= 0) > _KNOWN * len(cells))

    others = [each for each in table.columns if each != item and table.first(each).count()]
    if (user := table.find(*_names("user", like))) in others:
        return {"user": user, "item": item}
    if like is None or not others:
        return None
    if not table.has_header and holds(item, like.user_ids) and holds(others[0], like.catalogue.ids):
        return {"user": item, "item": others[0]}
    for user in (each for each in others if holds(each, like.user_ids)):
        # A count, such as the stock, may look like users. But then each item has one row.
        if table.first(item).is_duplicated().any() or not is_figure(str(table.first(user).max())):
            return {"user": user, "item": item}
    return None


def load_lists(
    source: "Source | Frame", *, encoding: str | None = None, like: Events | None = None
) -> pl.DataFrame:
    """Read lists with a `rank` (lowest first) or a `score` (highest) as `user`, `item`, `rank`.

    Each user's ranks count from 1. Ties keep the file's order, and an item its best place.

    `source`, `encoding` and `like` are as for `load_ids`.
    """
    table = read_table(source, encoding=encoding, names={*ALL_USUAL, *_RANKS, *_SCORES})
    columns = choose_columns(table, {"user": None, "item": None})
    rank = table.find(*_RANKS)
    if not (column := rank or table.find(*_SCORES)):
        raise RecsysError(
            f"{table.name} has no column 'rank' or 'score' among {listing(table)}. Add one."
        )
    order = table.numbers(column) * (1 if rank else -1)
    if order.has_nulls():
        problem = f"{column!r} is empty. Fill it in, or delete the row."
        raise table.error(order.is_null().arg_true()[0], problem)
    lists = read_pairs(table, columns, like).with_columns(rank=order)
    lists = lists.sort("user", "rank", maintain_order=True)
    lists = lists.unique(["user", "item"], keep="first", maintain_order=True)
    return lists.with_columns(rank=pl.int_range(1, pl.len() + 1).over("user"))
