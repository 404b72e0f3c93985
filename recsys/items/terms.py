"""What the catalogue says of each item, as named terms.

Content signals, the rating model's features, the names of tastes and requests all read these.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.dataset.catalogue import Catalogue

LABELS = ("genre", "tag", "author", "category", "decade")
"""The kinds of term that are a whole cell, as against one word of a title or a description."""
KINDS = (*LABELS, "word")
MOST_TERMS = 64
"""From one cell, so that a long description costs no more than a short one."""
WEIGHTS = dict.fromkeys(KINDS, 1.0) | {"decade": 0.5, "word": 0.35}
"""How much a term of each kind says of an item. Similarity, names and requests all go by this."""
_LABEL_TYPES = pl.String, pl.Categorical, pl.Enum, pl.List(pl.String)
_PROSE_WORDS = 6
"""Cells of more words than this, on average, are text and not the names of categories."""


@dataclass(frozen=True, eq=False)
class Terms:
    """A catalogue's terms, and the items that have each."""

    table: pl.DataFrame
    """A row for each term: its `name`, `kind`, `weight`, source `column` and count of `items`."""
    members: csr_array
    """Terms × items, of ones."""

    def where(self, *conditions: pl.Expr) -> "Terms":
        """The terms whose rows of the table meet all of these `conditions`."""
        kept = self.table.with_row_index().filter(*conditions)
        return Terms(kept.drop("index"), self.members[kept["index"].to_numpy()])


def terms_of(catalogue: Catalogue, kinds: Collection[str] = KINDS) -> Terms:
    """Every term of these `kinds` in the `catalogue`, by column and then by name."""
    tables, rows = [], []
    for kind, column in _columns(catalogue, kinds):
        cells = column.alias("name").to_frame().with_row_index("row")
        if column.dtype == pl.List:
            cells = cells.with_columns(pl.col("name").list.head(MOST_TERMS)).explode("name")
        cells = cells.cast({"name": pl.String}).filter(pl.col("name") != "")
        row = pl.col("row").unique(maintain_order=True) if column.dtype == pl.List else "row"
        terms = cells.group_by("name").agg(row).sort("name")
        about = {
            "kind": pl.lit(kind),
            "weight": pl.lit(WEIGHTS[kind]),
            "column": pl.lit(column.name),
        }
        tables.append(terms.select("name", **about, items=pl.col("row").list.len()))
        rows.append(terms["row"].explode().drop_nulls().to_numpy())
    table, items = pl.concat(tables), np.concatenate(rows, dtype=np.int32)
    starts = np.append(0, table["items"].to_numpy().cumsum()).astype(np.int32)
    members = np.ones(len(items), np.float32), items, starts
    return Terms(table, csr_array(members, (len(table), len(catalogue))))


def content_of(catalogue: Catalogue, kinds: Collection[str] = KINDS) -> csr_array:
    """Items × terms of a `catalogue`, by tf-idf. A row has unit length, or shares no term."""
    terms = terms_of(catalogue, kinds).where(pl.col("items").is_between(2, len(catalogue) - 1))
    content = terms.members.T.tocsr()
    rarities = np.log(len(catalogue) / terms.table["items"].to_numpy())
    weights = terms.table["weight"].to_numpy() * rarities
    lengths = np.sqrt(content @ np.square(weights))
    content.data[:] = weights[content.indices] / lengths.repeat(np.diff(content.indptr))
    return content


def describing_columns(catalogue: Catalogue) -> list[tuple[str, pl.Series]]:
    """The columns of a `catalogue` that say what an item is, each after its kind of term."""
    frame = catalogue.frame
    labels = [(kind, frame[f"{kind}s"]) for kind in ("genre", "tag", "author")]
    texts = [("word", frame["title"].str.replace(r"\(\d{4}\)\s*$", ""))]
    for column in catalogue.details:
        if column.dtype == pl.String and _is_prose(column):
            texts.append(("word", column))
        elif column.dtype.is_integer() or column.dtype in _LABEL_TYPES:
            labels.append(("category", column))
    return [*labels, *texts, ("decade", (frame["year"] // 10).cast(pl.String) + "0s")]


def _columns(catalogue: Catalogue, kinds: Collection[str]) -> Iterator[tuple[str, pl.Series]]:
    for kind, column in describing_columns(catalogue):
        if kind == "word" and kind in kinds:
            yield kind, column.str.to_lowercase().str.extract_all(r"\w{2,}")
        elif kind in kinds:
            yield kind, column


def _is_prose(column: pl.Series) -> bool:
    """Long cells, or ones that are nearly all different, such as names of products."""
    cells = column.drop_nulls()
    words = cells.str.count_matches(" ", literal=True).sum() + len(cells)
    return words > _PROSE_WORDS * len(cells) or cells.n_unique() > 0.8 * len(cells)
