"""Tables of products in which a variant's row gives only what differs from its product's."""

from dataclasses import replace

import numpy as np
import polars as pl

from recsys.reading.formats.header import words
from recsys.reading.formats.table import Table
from recsys.reading.names import ITEM_IDS

IS_VARIANT, HAS_VARIANTS = "is_variant", "has_variants"
"""The columns that are added to a table in which a product has a row beside its variants'."""


def with_variants_filled(table: Table, columns: dict[str, str]) -> Table:
    """Give each item a whole row. `columns` are as `item_columns` gives them.

    A variant takes its product's details where it has none. A row of a product that has no id of
    its own, such as one that only adds a picture, is passed over.
    """
    if not table.has_header or "title" not in columns:
        return table
    products = _by_parent(table, columns["item"])
    has_parents = products is not None
    if products is None and (products := _by_group(table, columns["title"])) is None:
        return table
    ids, rows = table.text(columns["item"]), np.arange(len(products))
    variants = products != rows
    kept = (ids.is_not_null() & ~(pl.Series(variants) & ids.eq_missing(ids[products]))).to_numpy()
    own = {columns["item"]}

    def filled(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
        whole = []
        for cells, name in zip(frame, names, strict=True):
            empty = cells.is_null().to_numpy() & (name not in own)
            whole.append(cells[np.where(empty, products, rows)[kept]])
        return pl.DataFrame(whole)

    # What the variants state for themselves, such as a sale price, is not their product's to give.
    stating = table.frame.filter(variants & kept)
    own |= {cells.name for cells in stating if cells.count()} - {*columns.values()}
    notice = f"{table.name}: {len(stating):,} variant(s) take their product's details"
    notice += (
        "."
        if kept.all()
        else f", and {(~kept).sum():,} row(s) with no id of their own are left out."
    )
    cells = filled(table.rows.collect(), ["", *table.columns])
    typed = None if table.typed is None else filled(table.typed, table.columns)
    levels = {IS_VARIANT: variants, HAS_VARIANTS: np.isin(rows, products[variants])}
    header = table.header
    if has_parents and not any(map(table.find, levels)):
        for name, mask in levels.items():
            cells = cells.with_columns(pl.Series(str(len(header)), mask[kept]).cast(pl.String))
            typed = None if typed is None else typed.with_columns(pl.Series(name, mask[kept]))
            header = [*header, name]
    return replace(table, header=header, rows=cells.lazy(), typed=typed, batches=()).noting(notice)


def _by_parent(table: Table, ids: str) -> np.ndarray | None:
    """Return each row's product, where a column such as `parent` names another row."""
    for column in table.columns:
        if column != ids and "parent" in words(column).split():
            named = table.text(column).str.strip_prefix("id:")
            places: dict[str, int] = {}
            keys = filter(None, (*map(table.find, ITEM_IDS), table.columns[0], ids))
            for other in (table.text(key) for key in keys if key != column):
                places |= {name: row for row, name in enumerate(other) if name is not None}
            products = np.array([places.get(name, row) for row, name in enumerate(named)])
            if (products != np.arange(len(named))).any():
                return products
    return None


def _by_group(table: Table, title: str) -> np.ndarray | None:
    """Find each row's product, where a column gathers untitled rows round one with a title.

    Any column but the first may do so by chance, so there a product's rows must also be adjacent.
    """
    titled = table.text(title).is_not_null()
    if titled.all() or not titled.any():
        return None
    rows = pl.int_range(len(titled), eager=True)
    for at, groups in enumerate(table.frame):
        named = groups.filter(titled)
        if named.has_nulls() or not named.is_unique().all():
            continue
        products = groups.replace_strict(named, rows.filter(titled), default=rows)
        adjacent = len(named) > 1 and len(groups.rle()) == groups.n_unique()
        if 2 * (products != rows).sum() > (~titled).sum() and (at == 0 or adjacent):
            return products.to_numpy()
    return None
