"""What the catalogue says of each item, as a sparse vector of terms."""

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.dataset.catalogue import Catalogue

MOST_TERMS = 64
"""From one cell, so that a long description costs no more than a short one."""
WORD_WEIGHT, DECADE_WEIGHT = 0.35, 0.5
"""Against 1 for a genre, tag, author or category, which say more of what an item is."""
_PROSE_WORDS = 6
"""Cells of more words than this, on average, are text and not the names of categories."""


def content_of(catalogue: Catalogue) -> csr_array:
    """Items × terms, by tf-idf. A row has unit length, or is empty if it shares no term."""
    frame = catalogue.frame
    labels = [frame["genres"], frame["tags"], frame["authors"]]
    texts = [frame["title"].str.replace(r"\(\d{4}\)\s*$", "")]
    for column in catalogue.details:
        if column.dtype == pl.String and _is_prose(column):
            texts.append(column)
        elif _is_label(column):
            labels.append(column)
    words = [text.str.to_lowercase().str.extract_all(r"\w{2,}") for text in texts]
    parts = [_terms(column, 1) for column in labels] + [_terms(w, WORD_WEIGHT) for w in words]
    parts.append(_terms(frame["year"] // 10, DECADE_WEIGHT))

    firsts = np.cumsum([0, *(terms.max(initial=-1) + 1 for _, terms, _ in parts)])
    rows, terms, weights = map(np.concatenate, zip(*parts, strict=True))
    terms = terms + firsts[:-1].repeat([len(part[0]) for part in parts])
    weights /= np.sqrt(np.bincount(rows, np.square(weights)))[rows]
    cells = rows.astype(np.int32), terms.astype(np.int32)
    return csr_array((weights.astype(np.float32), cells), (len(frame), firsts[-1]))


def _is_prose(column: pl.Series) -> bool:
    """Long cells, or ones that are nearly all different, such as names of products."""
    cells = column.drop_nulls()
    words = cells.str.count_matches(" ", literal=True).sum() + len(cells)
    return words > _PROSE_WORDS * len(cells) or cells.n_unique() > 0.8 * len(cells)


def _is_label(column: pl.Series) -> bool:
    """Names and the ids of makers or shelves. Prices and stock change, and are not taste."""
    if column.dtype.is_integer():
        return column.name.lower().endswith(("_id", " id")) or column.name.endswith(("Id", "ID"))
    return column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.List(pl.String))


def _terms(column: pl.Series, weight: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, number and weight of each term that some items have, but not all."""
    cells = column.alias("term").to_frame().with_row_index("row")
    if column.dtype == pl.List:
        cells = cells.with_columns(pl.col("term").list.head(MOST_TERMS)).explode("term")
    cells = cells.drop_nulls().cast({"term": pl.String}).unique()
    cells = cells.with_columns(items=pl.len().over("term"))
    cells = cells.filter(pl.col("items").is_between(2, len(column) - 1), pl.col("term") != "")
    cells = cells.select("row", pl.col("term").rank("dense"), "items").sort("row", "term")
    rows, terms, items = (part.to_numpy().astype(np.int64) for part in cells)
    return rows, terms - 1, weight * np.log(len(column) / items)
