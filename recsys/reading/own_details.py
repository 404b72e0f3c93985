"""What a table of events says of its items, such as their titles."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from recsys.dataset.events import Events
from recsys.reading.codes import Coded
from recsys.reading.details import standard
from recsys.reading.formats.header import plain, words
from recsys.reading.formats.table import Table
from recsys.reading.item_roles import named_details
from recsys.reading.items import Items
from recsys.reading.names import TITLES
from recsys.reading.shapes import is_numeric
from recsys.reading.values import MOST_JUDGED, Column

_YEARS = ("year", "releaseyear", "movieyear")
_ARTISTS = ("artist", "artistname", "artists", "band", "performer")
_WORKS = (*TITLES, "song", "track", "book", "album")
_WORDS = r"^[^/@_]*[^\W\d]{2}[^/@_]* [^/@_]*$|^[A-Z][a-z]{2,}$"
_LINE_TITLE = r"(.+ )?(line ?)?(item|product)s? (name|title|description)|description"


def items_within(table: Table, columns: Mapping[str, str], items: Coded, kept: np.ndarray) -> Items:
    """Read the details that go with the item, from the rows under a mask. The commonest holds."""
    found = named_details(table, {"name", "class", "tag", "tags"})  # these may describe the event
    if "title" not in found:
        found.pop("year", None)
        found |= {"title": column} if (column := _title_column(table, columns)) else {}
    if (artist := table.find(*_ARTISTS)) and artist != columns["item"]:
        found.setdefault("authors", artist)
    taken = [column for role, column in columns.items() if role != "item"]
    frame, used, told = items.ids.ids.to_frame("item"), {}, []
    for detail, column in ((d, column) for d, column in found.items() if column not in taken):
        cells = pl.DataFrame({"row": items.rows, "text": table.text(column)}).filter(kept)
        texts = cells.drop_nulls().group_by("row", "text", maintain_order=True).len()
        usual = texts.sort("len", descending=True, maintain_order=True).unique("row", keep="first")
        # A review's headline differs from row to row.
        if len(texts) <= 1.25 * len(usual) or usual["len"].sum() > 0.9 * cells["text"].count():
            text = pl.repeat(None, len(frame), dtype=pl.String, eager=True)
            text = text.scatter(usual["row"], usual["text"])
            frame = frame.with_columns(standard(detail, text).alias(detail))
            used[detail] = column
            told.append(f"{detail} from {table.sampled(column, text)}")
    return Items(
        table.name, frame, [f"Item details: {', '.join(told)}."] * bool(told), columns=used
    )


def _title_column(table: Table, columns: Mapping[str, str]) -> str | None:
    """Find where an order's line names its item: by its heading, or as words that match the ids."""
    if named := next((c for c in table.columns if re.fullmatch(_LINE_TITLE, words(c))), None):
        return named
    item = Column(table, columns["item"])
    free = [Column(table, name) for name in table.columns if name not in columns.values()]
    titles = (
        column.name
        for column in free[:MOST_JUDGED]
        if column.form != "id" and column.subject in (None, "item") and column.is_mostly(_WORDS)
        if item.determines(column) and column.distinct > 0.8 * item.distinct
    )
    return None if item.is_mostly(_WORDS) else next(titles, None)


def told_apart(table: Table, column: str, items: Coded, like: Events | None) -> Coded:
    """Where titles serve as ids, those that a year or an artist tells apart have it added."""
    if plain(column) in (*TITLES, "movie", "film") and (year := table.find(*_YEARS)):
        items = _qualified(items, table.text(year).str.extract(r"(\d{4})").alias("year"), like)
    maker = plain(column) in _WORKS and table.find(*_ARTISTS, "author", "authors")
    if maker and not is_numeric(table.first(column)):
        items = _qualified(items, table.text(maker).alias("authors"), like)
    return items


def _qualified(items: Coded, details: pl.Series, like: Events | None) -> Coded:
    rows = pl.DataFrame({"title": items.texts(), "detail": details})
    both = rows.unique()
    full = pl.format("{} ({})", "title", "detail")
    shared = pl.col("detail").count().over("title") > 1
    # If most titles have several, they are the years or the authors of the events.
    if 2 * both.filter(shared)["title"].n_unique() > max(len(items.ids), 3) and (
        details.name == "year" or len(both) > 3 * len(items.ids)
    ):
        return items
    if like is not None:
        shared = _shared_before(like, both, full, details.name).fill_null(shared)
    both = both.with_columns(id=pl.coalesce(pl.when(shared).then(full), "title"))
    ids = rows.join(both, ["title", "detail"], "left", nulls_equal=True, maintain_order="left")[
        "id"
    ]
    distinct = ids.unique().drop_nulls()
    return Coded.of(ids, distinct, distinct)


def _shared_before(like: Events, both: pl.DataFrame, full: pl.Expr, detail: str) -> pl.Expr:
    """Whether a model tells each title apart, or has it by someone else; null if it cannot say."""
    known = like.catalogue.ids
    told = pl.when(full.is_in(known.ids.implode())).then(True)
    if detail != "authors":
        return told
    before = like.items[detail].extend_constant(None, 1).gather(known.rows(both["title"]))
    return told.fill_null(before.list.first() != standard(detail, both["detail"]).list.first())
