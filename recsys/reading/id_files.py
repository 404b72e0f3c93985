"""Files that only name things: a set of items, and another system's lists."""

import polars as pl

from recsys.dataset.events import Events
from recsys.errors import RecsysError
from recsys.reading.codes import read_item_ids
from recsys.reading.columns import choose_columns
from recsys.reading.formats.delimited import UNIT
from recsys.reading.formats.header import EmptyTable, is_figure
from recsys.reading.formats.table import Frame, Source, read_table
from recsys.reading.load import read_pairs
from recsys.reading.names import ALL_USUAL, ITEM_IDS, USUAL
from recsys.reading.roles import listing

_ID_NAMES = (*ITEM_IDS, "id", "ids", "items", "itemids", *USUAL["item"])
_RANKS = ("rank", "position", "pos")
_SCORES = ("score", "prediction", "relevance", "probability", "rating")


def load_ids(
    source: "Source | Frame", *, encoding: str | None = None, like: Events | None = None
) -> list[str]:
    """The distinct item ids of a table, in order: its column of items, or its only column.

    The header may be absent, and the file empty. Ids are spelled as the events `like` have them.
    `source` and `encoding` are as for `load_ratings`.
    """
    try:
        table = read_table(source, encoding=encoding, names=_ID_NAMES)
    except EmptyTable:
        return []
    column = table.find(*_ID_NAMES)
    if not column and len(table.columns) > 1 and table.has_header:
        raise RecsysError(
            f"{table.name} has no column of item ids among {listing(table)}. Call it 'item'."
        )
    if not column and table.typed is None:
        # An unknown word above numbers may be an id, and does no harm if it is a header.
        table = read_table(source, encoding=encoding, header=False)
        cells = [cell.strip('[]"') for cell in table.top.row(0) if cell]
        if len(table.top) == 1 < len(cells) and len(set(map(is_figure, cells))) == 1:
            table = read_table(pl.DataFrame([cells]))  # ids along one line
        elif table.separator == " ":
            table = read_table(source, encoding=encoding, header=False, separator=UNIT)
    known = like.catalogue.ids if like else None
    ids = read_item_ids(table, column or table.columns[0], known)
    return ids.unique(maintain_order=True).to_list()


def load_lists(
    source: "Source | Frame", *, encoding: str | None = None, like: Events | None = None
) -> pl.DataFrame:
    """`user`, `item` and `rank`, from lists with a `rank` (lowest first) or a `score` (highest).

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
