"""Rows of an items file that come as dicts, such as a change of price or of stock."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from rapidfuzz import fuzz, process

from recsys.dataset.catalogue import Catalogue
from recsys.dataset.column_types import as_text
from recsys.dataset.ids import IdMap
from recsys.errors import RecsysError
from recsys.reading.codes import read_item_ids
from recsys.reading.formats.header import plain
from recsys.reading.formats.table import read_table
from recsys.reading.item_roles import item_columns
from recsys.reading.items import item_cells
from recsys.reading.names import TITLES

MOST_COLUMNS = 200
_MISSPELT = 80
"""An unknown name that is this like a known one, out of 100, is taken for a slip."""


def check_items(catalogue: Catalogue, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """The `rows` in the names and types of a `catalogue`, for `Catalogue.patched`.

    They are read as the rows of an items file would be, but each needs only its id and the fields
    that change. The result has `item` and plain JSON values. A fault is refused by row and field.
    """
    fields = list(dict.fromkeys(field for row in rows for field in row))
    if len(fields) > MOST_COLUMNS:
        raise RecsysError(f"Items may have up to {MOST_COLUMNS} fields.")
    if not rows:
        return []
    frame = pl.DataFrame([as_text(row.get(name) for row in rows).alias(name) for name in fields])
    table = replace(read_table(frame), name="The list of items")
    # Only the ids that these rows mention can tell which field holds them, and they are few.
    known = catalogue.ids
    places = known.rows([cell for column in frame for cell in column.drop_nulls().unique()])
    columns = item_columns(table, used=IdMap.of(known.ids[np.append(places[places >= 0], 0)]))
    if "item" not in columns or (plain(columns["item"]) in TITLES and not _goes_by_name(catalogue)):
        raise RecsysError("These items have no ids. Give each a field called 'item'.")
    items = table.text(columns["item"]).alias("item")
    if items.has_nulls() or (known.rows(items) < 0).any():
        items = read_item_ids(table, columns["item"], known)
    cells, headings = item_cells(table, columns, items, catalogue)
    _refuse_strange(cells, headings, catalogue)
    dates = pl.selectors.temporal().cast(pl.String)
    checked = cells.with_columns(dates).to_dicts()
    for given, row in zip(rows, checked, strict=True):
        row["item"] = known[place] if (place := known.row(row["item"])) >= 0 else row["item"]
        for name in [name for name in row if headings[name] not in given]:
            del row[name]
    return checked


def _goes_by_name(catalogue: Catalogue) -> bool:
    """Whether the items' ids are their names, as where the events give nothing else."""
    ids, titles = catalogue.frame.head(100).select("item", "title")
    return (titles.fill_null(ids) == ids).all() and ids.str.contains(r"\p{L}").any()


def _refuse_strange(cells: pl.DataFrame, headings: dict[str, str], catalogue: Catalogue) -> None:
    known = catalogue.frame.columns
    understood = {headings[name] for name in cells.columns if name in known}
    new = [column for column in cells if column.name not in known]
    for column in (column for column in new if headings[column.name] not in understood):
        near = process.extractOne(
            column.name, known, scorer=fuzz.ratio, processor=plain, score_cutoff=_MISSPELT
        )
        raise RecsysError(
            f"The items have no field {column.name!r}. "
            + (f"Did you mean {near[0]!r}? " if near else "")
            + "To add it, update the model with an items file that has it."
        )
