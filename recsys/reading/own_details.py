"""What a table of events says of its items: their titles, and which of them may be no goods."""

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

_YEARS = ("year", "releaseyear", "movieyear")
_ARTISTS = ("artist", "artistname", "artists", "band", "performer")
_WORKS = (*TITLES, "song", "track", "book", "album")
_LINE_TITLE = r"(.+ )?(line ?)?(item|product)s? (name|title|description)|description"
_CHARGE = (
    r"(?i)^(?:\S+ ){0,3}(?:postage|shipping|carriage|delivery|freight|handling|fees?|tax|vat"
    r"|(?:sur)?charges?|commission|discounts?|adjustments?|gratuity|rounding)$"
    r"|^(?:manual|samples|tip|coupon|deposit)$"
    r"|^(?:adjust|(?:shipping|delivery) (?:costs?|protection|insurance))\b"
)
_MOST_CHARGES = 15


def items_within(table: Table, columns: Mapping[str, str], items: Coded, kept: np.ndarray) -> Items:
    """The details in the rows under a mask, where they go with the item. The commonest holds."""
    found = named_details(table, {"name", "class", "tag", "tags"})  # these may describe the event
    if "title" not in found:
        found.pop("year", None)
        found |= {"title": column} if (column := title_column(table)) else {}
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


def title_column(table: Table) -> str | None:
    """The column in which an order's line names its item."""
    return next((c for c in table.columns if re.fullmatch(_LINE_TITLE, words(c))), None)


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


def charges_notice(events: Events) -> list[str]:
    """Names the few items that look like a shop's charges. No rule could be sure of them."""
    items = events.items.select(
        "item", "title", rows=np.bincount(events.rows.items, minlength=events.shape[1])
    )
    # Only ids that are safe to paste into a shell and into SQL are named.
    found = items.filter(
        pl.coalesce("title", "item").str.contains(_CHARGE),
        pl.col("item").str.contains(r"^[\w ./#-]{1,40}$"),
        pl.col("rows") > 0,
    )
    if not 0 < len(found) <= _MOST_CHARGES:
        return []
    found = found.sort("rows", "item", descending=[True, False])
    names = ", ".join(dict.fromkeys(repr(title or item) for item, title, _ in found.iter_rows()))
    ids = ", ".join(f"'{item}'" for item in found["item"])
    return [
        f"These items look like charges and not goods: {names}. If they are, keep them off every "
        f'list with where="item NOT IN ({ids})".'
    ]
