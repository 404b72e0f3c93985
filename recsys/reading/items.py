"""The catalogue, from a table of items or from the events' own columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from pathlib import Path

import numpy as np
import polars as pl

from recsys.dataset.catalogue import ITEM_SCHEMA, Catalogue
from recsys.dataset.column_types import retyped
from recsys.dataset.ids import IdMap
from recsys.errors import RecsysError
from recsys.reading import movielens
from recsys.reading.codes import Coded, read_ids, read_item_ids
from recsys.reading.details import made_titles, standard, typed, typed_as, why_text
from recsys.reading.formats.header import TYPE_SUFFIX, plain, words
from recsys.reading.formats.table import Frame, Source, Table, read_table
from recsys.reading.formats.unpack import paths_of
from recsys.reading.item_roles import (
    ITEM_NAMES,
    has_genre_flags,
    item_columns,
    named_details,
    open_items,
)
from recsys.reading.roles import listing, stated_column
from recsys.reading.variants import with_variants_filled


@dataclass(frozen=True)
class Items:
    name: str
    frame: pl.DataFrame
    """`item`, any other columns of `ITEM_SCHEMA`, and the table's own."""
    notices: list[str] = field(default_factory=list)
    files: tuple[Path, ...] = ()
    columns: dict[str, str] = field(default_factory=dict)
    """For each column of `frame`, the heading in the table that it was read from."""

    def catalogue(self, used: IdMap | None = None) -> Catalogue:
        """Return these items and those that have events, sorted by id."""
        frame = self.frame
        if used is not None:
            how = "full" if "listed" in frame.columns else "left"
            frame = used.ids.to_frame("item").join(frame, "item", how, coalesce=True)  # type: ignore[arg-type]
        frame = Catalogue.of(frame.sort("item")).frame
        in_title = pl.col("title").str.extract(r"\(([0-9]{4})(?:[-–][0-9]*)?\)+$").cast(pl.Int32)
        in_id = pl.col("item").str.extract(r"^tt([0-9]{7,12})$").cast(pl.Int64)
        return Catalogue(
            frame.with_columns(pl.coalesce("year", in_title), pl.coalesce("imdb", in_id))
        )

    def fitting(self, used: IdMap, *, sure: bool = False, beside: bool = False) -> "Items":
        """Refuse ids of another scheme.

        One match will do if the user is `sure` of the column. A file that merely lies `beside` the
        events needs more than others.
        """
        matches = self._matches(used)
        enough = len(used) + 1 if beside else max(min(len(used), len(self.frame)), 1)
        if 2 * matches < (1 if sure else enough):
            raise RecsysError(
                f"{self.name} lists {matches or 'none'} of the {len(used):,} items that have "
                f"events, among its {len(self.frame):,}, so its ids are probably of another kind. "
                f"They look like {self.frame['item'].sort().head(3).to_list()}, and the events' "
                f"like {used.ids.head(3).to_list()}.",
                items_id_column="Give a file with the same ids, or "
                + ("confirm its column of ids" if matches else "name another column of ids"),
            )
        return self

    def unlisted(self, used: IdMap) -> list[str]:
        absent = len(used) - self._matches(used) if "listed" in self.frame.columns else 0
        return [f"{absent:,} item(s) with events are not in {self.name}."] if absent else []

    def _matches(self, used: IdMap) -> int:
        return int(used.ids.is_in(self.frame["item"].implode()).sum())


def read_items(
    source: "Source | Frame",
    encoding: str | None,
    query: str | None,
    item_column: str = "item",
    events: Source | None = None,
    *,
    id_column: str | None = None,
    title_column: str | None = None,
    detail_columns: Mapping[str, str] | None = None,
    used: IdMap | None = None,
    older: Catalogue | None = None,
) -> Items:
    """Read a table of items for some `events`, which have the ids `used` in their `item_column`.

    `older` is the catalogue that this one will update, whose titles outrank any that are made up.
    """
    table = open_items(source, encoding, query, [item_column, id_column, title_column])
    columns = item_columns(table, item_column, id_column, title_column, used, detail_columns)
    listed = items_of(table, columns, older, used)
    if (files := paths_of(source)) and "picture" in columns:
        local = ~pl.col("picture").str.contains(r"^(?:\w+:|[/\\])")
        located = pl.when(local).then(f"{files[0].resolve().parent}/" + pl.col("picture"))
        listed = replace(
            listed, frame=listed.frame.with_columns(picture=located.otherwise("picture"))
        )
    extras = movielens.extra_files(source if isinstance(source, Source) else None, events)
    return reduce(partial(_with_extras, encoding=encoding), extras, replace(listed, files=files))


def items_of(
    table: Table, columns: dict[str, str], older: Catalogue | None, used: IdMap | None
) -> Items:
    """Return the items of a `table`, whose `columns` are as `item_columns` gives them.

    A column that the `older` catalogue has keeps its name and its type.
    """
    if "item" not in columns:
        raise RecsysError(
            f"{table.name} has no column of item ids among {listing(table)}.",
            items_id_column="Call that column 'item', or name it",
        )
    table = with_variants_filled(table, columns)
    understood = ", ".join(f"{role} from {table.sampled(name)}" for role, name in columns.items())
    notices = [*table.notices, f"{table.name}: {understood}."]
    ids = read_item_ids(table, columns["item"])
    bare = ids.str.replace(r"^'(\d+)$", "$1")  # a spreadsheet keeps a number as text so
    if used is not None and not ids.equals(bare) and not used.ids.str.starts_with("'").any():
        ids = bare
    frame, headings = item_cells(table, columns, ids, older)
    table.refuse_totals(frame["item"])
    if has_genre_flags(table):
        flags = zip(table.columns[5:], movielens.GENRE_FLAGS, strict=True)
        genres = [pl.when(table.cell(flag) == "1").then(pl.lit(genre)) for flag, genre in flags]
        joined = table.select(pl.concat_str(genres, separator="|", ignore_nulls=True))
        frame = frame.with_columns(genres=standard("genres", joined.to_series()))
    again = ~frame["item"].is_first_distinct() & _first_of_its_kind(frame)
    if again.any():
        row = again.arg_true()[0]
        raise table.error(
            row, f"item {frame['item'][row]!r} is listed again with other details. Keep one row."
        )
    others = [cells for cells in frame if cells.name not in ITEM_SCHEMA]
    notices += [why for cells in others if (why := why_text(table, headings[cells.name], cells))]
    if "title" not in columns:
        titles, made_of = made_titles(others)
        if older is None:
            notices.append(f"{table.name} has no column of titles, so {made_of}.")
        else:
            kept = older.frame["title"].extend_constant(None, 1)
            titles = pl.coalesce(kept.gather(older.ids.rows(frame["item"])), titles)
        frame = frame.with_columns(title=titles)
    frame = frame.with_columns(listed=True)
    if repeats := len(frame) - frame["item"].n_unique():
        frame = frame.filter(frame["item"].is_last_distinct())
        notices.append(f"{table.name}: {repeats:,} row(s) repeat an item; the last counts.")
    return Items(table.name, frame, notices, columns=headings)


def item_cells(
    table: Table, columns: dict[str, str], items: pl.Series, older: Catalogue | None
) -> tuple[pl.DataFrame, dict[str, str]]:
    """Type each row of a `table`, and return the heading that each column was read from.

    `items` are its ids, and the other arguments are as for `items_of`.
    """
    details = {detail: column for detail, column in columns.items() if detail != "item"}
    others = _other_columns(table, columns, older)
    cells = {name: _cells(table, column, name, items, older) for name, column in others.items()}
    return pl.DataFrame({"item": items} | _details(table, details) | cells), columns | others


def _details(table: Table, columns: dict[str, str]) -> dict[str, pl.Series]:
    return {
        detail: standard(detail, table.text(column), spaced=column.endswith(":token_seq"))
        for detail, column in columns.items()
    }


def _first_of_its_kind(frame: pl.DataFrame) -> pl.Series:
    flat = frame.select(name for name in frame.columns if name in ITEM_SCHEMA and name != "picture")
    flat = flat.with_columns(pl.col(pl.List(pl.String)).list.join("|"))
    return flat.to_struct().is_first_distinct()


def _other_columns(
    table: Table, columns: dict[str, str], older: Catalogue | None
) -> dict[str, str]:
    """Return the name in the catalogue, and the heading, of each column that is kept as it is.

    Those are all but the ids, and the ones that a standard column of the same name stands for.
    """
    same = {column for detail, column in columns.items() if detail in ("item", plain(column))}
    known = older.frame.columns[len(ITEM_SCHEMA) :] if older else []
    respelled = {plain(name): name for name in known}
    others: dict[str, str] = {}
    for column in table.columns if table.has_header else ():
        name = TYPE_SUFFIX.sub("", column)
        if column not in same and words(name):
            name = name if name in known else respelled.get(plain(name), name)
            while name in ITEM_SCHEMA or name in others:
                name += "_"
            others[name] = column
    return others


def _cells(
    table: Table, column: str, name: str, items: pl.Series, older: Catalogue | None
) -> pl.Series:
    """Read a column in its type in the older catalogue, unless it mends one of text."""
    if older is None or name not in older.frame.columns or not (old := older.frame[name]).count():
        return typed(table, column)
    if old.dtype == pl.String and (cells := typed(table, column)).dtype != pl.String:
        staying = ~older.frame["item"].is_in(items.implode())
        if retyped(old, cells, staying) is not None:
            return cells
    return typed_as(table, column, old.dtype)


def _with_extras(items: Items, source: Source, encoding: str | None) -> Items:
    """Add MovieLens's links.csv, or its tags.csv, which has a row for each use of a tag."""
    items = replace(items, files=items.files + paths_of(source))
    try:
        table = read_table(source, encoding=encoding, names=ITEM_NAMES)
        ids = stated_column(table, "item_column", "movieId")
        if tag := table.find("tag"):
            more = _tags(table, ids, tag)
        else:
            details = _details(table, named_details(table))
            more = read_item_ids(table, ids).to_frame().with_columns(**details).unique("item")
    except RecsysError as error:
        return replace(items, notices=[*items.notices, f"Left out a file: {error.cause}"])
    if not (new := [name for name in more.columns if name not in items.frame.columns]):
        return items
    frame = items.frame.join(more.select("item", *new), "item", "left")
    return replace(items, frame=frame, notices=[*items.notices, f"{table.name}: {', '.join(new)}."])


def _tags(table: Table, ids: str, tag: str) -> pl.DataFrame:
    """Return each item's tags, the most often given first. They are counted as numbers."""
    cells = table.scan({"item": ids, "tags": tag})
    items, distinct = read_ids(table, cells["item"]), cells["tags"].unique().drop_nulls()
    tags = Coded.of(cells["tags"], distinct, distinct.cast(pl.String).str.to_lowercase())
    pairs = (items.rows.astype(np.int64) << 32 | tags.rows)[(items.rows >= 0) & (tags.rows >= 0)]
    pairs, counts = np.unique(pairs, return_counts=True)
    order = np.argsort((pairs >> 32 << 32) - counts, kind="stable")
    rows = pl.DataFrame({"row": pairs >> 32, "tags": tags.ids.ids[pairs[order] % 2**32]})
    lists = rows.set_sorted("row").group_by("row").agg("tags")
    return lists.select("tags", item=items.ids.ids[lists["row"]])
