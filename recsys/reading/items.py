"""The catalogue, from a table of items or from the events' own columns."""

from dataclasses import dataclass, field, replace
from functools import partial, reduce
from pathlib import Path

import polars as pl

from recsys.dataset.catalogue import ITEM_SCHEMA, Catalogue
from recsys.dataset.ids import IdMap
from recsys.errors import RecsysError
from recsys.reading import movielens
from recsys.reading.codes import Coded, read_item_ids
from recsys.reading.columns import listing, stated_column
from recsys.reading.details import made_titles, standard, typed, why_text
from recsys.reading.header import TYPE_SUFFIX, plain, words
from recsys.reading.item_roles import (
    ITEM_NAMES,
    has_genre_flags,
    item_columns,
    named_details,
    open_items,
)
from recsys.reading.table import Frame, Source, Table, read_table
from recsys.reading.unpack import paths_of


@dataclass(frozen=True)
class Items:
    name: str
    frame: pl.DataFrame
    """`item`, any other columns of `ITEM_SCHEMA`, and the table's own."""
    notices: list[str] = field(default_factory=list)
    files: tuple[Path, ...] = ()

    def catalogue(self, used: IdMap | None = None) -> Catalogue:
        """These items and those that have events, sorted by id."""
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
        """Refuse ids of another scheme. A file that merely lies beside the events needs more."""
        matches = self._matches(used)
        enough = len(used) + 1 if beside else max(min(len(used), len(self.frame)), 1)
        if not sure and 2 * matches < enough:
            raise RecsysError(
                f"{self.name} lists {matches or 'none'} of the {len(used):,} items that have "
                f"events, among its {len(self.frame):,}, so its ids are probably of another kind. "
                f"They look like {self.frame['item'].sort().head(3).to_list()}, and the events' "
                f"like {used.ids.head(3).to_list()}.",
                items_id_column="Give a file with the same ids, or confirm its column of ids",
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
    used: IdMap | None = None,
    older: Catalogue | None = None,
) -> Items:
    """`item_column` is what the events call their items, `events` their file and `used` the ids.

    `older` is the catalogue that this one will update, whose titles outrank any that are made up.
    """
    table = open_items(source, encoding, query, [item_column, id_column, title_column])
    columns = item_columns(table, item_column, id_column, title_column, used)
    if "item" not in columns:
        raise RecsysError(
            f"{table.name} has no column of item ids among {listing(table)}.",
            items_id_column="Call that column 'item', or name it",
        )
    understood = ", ".join(f"{role} from {table.sampled(name)}" for role, name in columns.items())
    notices = [*table.notices, f"{table.name}: {understood}."]
    key = columns.pop("item")
    frame = pl.DataFrame({"item": read_item_ids(table, key)} | _details(table, columns))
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
    others = _other_columns(table, key, columns)
    notices += [why for column in others if (why := why_text(table, column))]
    if "title" not in columns:
        titles, made_of = made_titles(others)
        if older is None:
            notices.append(f"{table.name} has no column of titles, so {made_of}.")
        else:
            kept = older.frame["title"].extend_constant(None, 1)
            titles = pl.coalesce(kept.gather(older.ids.rows(frame["item"])), titles)
        frame = frame.with_columns(title=titles)
    frame = frame.with_columns(listed=True).hstack(others)
    if repeats := len(frame) - frame["item"].n_unique():
        frame = frame.filter(frame["item"].is_last_distinct())
        notices.append(f"{table.name}: {repeats:,} row(s) repeat an item; the last counts.")
    listed = Items(table.name, frame, notices, paths_of(source))
    extras = movielens.extra_files(source if isinstance(source, Source) else None, events)
    return reduce(partial(_with_extras, encoding=encoding), extras, listed)


def items_within(table: Table, columns: dict[str, str], items: Coded) -> Items:
    """The details that a table of events carries itself, where they go with the item."""
    found = named_details(table, {"name", "class", "tag", "tags"})  # these may describe the event
    if "title" not in found:
        found.pop("year", None)
        found |= {"title": column} if (column := table.find("description")) else {}
    taken = [column for role, column in columns.items() if role != "item"]
    frame, used = items.ids.ids.to_frame("item"), []
    for detail, column in ((d, column) for d, column in found.items() if column not in taken):
        cells = pl.DataFrame({"row": items.rows, "text": table.text(column)}).drop_nulls()
        texts = cells.filter(pl.col("row") >= 0).unique(maintain_order=True)
        first = texts.unique("row", keep="first")
        if len(texts) <= 1.25 * len(first):  # a review's headline differs from row to row
            text = pl.repeat(None, len(frame), dtype=pl.String, eager=True)
            text = text.scatter(first["row"], first["text"])
            frame = frame.with_columns(standard(detail, text).alias(detail))
            used.append(f"{detail} from {table.sampled(column)}")
    return Items(table.name, frame, [f"Item details: {', '.join(used)}."] if used else [])


def _details(table: Table, columns: dict[str, str]) -> dict[str, pl.Series]:
    return {
        detail: standard(detail, table.text(column), spaced=column.endswith(":token_seq"))
        for detail, column in columns.items()
    }


def _first_of_its_kind(frame: pl.DataFrame) -> pl.Series:
    flat = frame.with_columns(pl.col(pl.List(pl.String)).list.join("|"))
    return flat.to_struct().is_first_distinct()


def _other_columns(table: Table, key: str, columns: dict[str, str]) -> list[pl.Series]:
    """Every named column but the ids and those that a standard one of the same name stands for."""
    same = {column for detail, column in columns.items() if plain(column) == detail}
    others = {}
    for column in table.columns if table.has_header else ():
        name = TYPE_SUFFIX.sub("", column)
        if column != key and column not in same and words(name):
            while name in ITEM_SCHEMA or name in others:
                name += "_"
            others[name] = typed(table, column).alias(name)
    return list(others.values())


def _with_extras(items: Items, source: Source, encoding: str | None) -> Items:
    """With MovieLens's links.csv, or its tags.csv, which has a row for each use of a tag."""
    items = replace(items, files=items.files + paths_of(source))
    try:
        table = read_table(source, encoding=encoding, names=ITEM_NAMES)
        more = read_item_ids(table, stated_column(table, "item_column", "movieId")).to_frame()
        if tag := table.find("tag"):
            given = more.with_columns(tags=table.text(tag).str.to_lowercase()).drop_nulls()
            tally = given.group_by("item", "tags").len()
            more = tally.sort("len", "tags", descending=[True, False]).group_by("item").agg("tags")
        else:
            more = more.with_columns(**_details(table, named_details(table))).unique("item")
    except RecsysError as error:
        return replace(items, notices=[*items.notices, f"Left out a file: {error.cause}"])
    if not (new := [name for name in more.columns if name not in items.frame.columns]):
        return items
    frame = items.frame.join(more.select("item", *new), "item", "left")
    return replace(items, frame=frame, notices=[*items.notices, f"{table.name}: {', '.join(new)}."])
