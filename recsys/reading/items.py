"""The catalogue: titles, years, genres and IMDb ids."""

from collections.abc import Collection

import polars as pl

from recsys.dataset.catalogue import Catalogue
from recsys.errors import RecsysError
from recsys.reading import movielens
from recsys.reading.columns import ITEM_IDS, THINGS, TITLES
from recsys.reading.table import Frame, Source, Table, read_table

_DETAILS = {
    "title": TITLES,
    "year": ("year", "releaseyear", "yearofpublication", "releasedate", "released"),
    "genres": ("genres", "genre", "categories", "category"),
    "imdb": ("imdbid", "imdb", "const", "tconst"),
}
_IDS = (*ITEM_IDS, "id", *THINGS)
_NAMES = frozenset(_IDS).union(*_DETAILS.values())
_NO_GENRE = ("", "(no genres listed)", "unknown")
_FLAGS = movielens.GENRE_FLAGS.split("|")


def read_items(
    source: "Source | Frame", encoding: str | None, item_column: str
) -> tuple[pl.DataFrame, list[Source]]:
    """An items table as `item` and text details, and the files that it came from.

    `item_column` is what the ratings call their items, which this table may do too.
    """
    table = read_table(source, encoding=encoding, names={*_NAMES, item_column})
    details = _detail_cells(table) if table.has_header else _unnamed_cells(table)
    column = table.columns[0]
    if table.has_header:
        found = table.find(item_column, *_IDS, *TITLES, *_DETAILS["imdb"])
        if found is None:
            raise RecsysError(
                f"{table.name} has no column of item ids among {table.columns[:20]}. "
                "Call that column 'item'."
            )
        column = found
        if (thing := table.find(*THINGS)) and thing != column:  # `id,movie`: the second is a title
            details.setdefault("title", table.cell(thing))
    items = table.select(table.ids(column).alias("item"), *_aliased(details))
    if items["item"].has_nulls():
        row = items["item"].is_null().arg_true()[0]
        raise table.error(row, "the item id is missing. Fill it in, or delete the row.")
    again = ~items["item"].is_first_distinct() & items.to_struct().is_first_distinct()
    if again.any():
        row = again.arg_true()[0]
        raise table.error(
            row, f"item {items['item'][row]!r} is listed again with other details. Keep one row."
        )
    items = items.unique("item")
    if not isinstance(source, Source):
        return items, []
    if "imdb" in details or not (links := movielens.links_file(source)):
        return items, [source]
    linked, _ = read_items(links, encoding, item_column)
    if "imdb" not in linked.columns:
        return items, [source, links]
    return items.join(linked.select("item", "imdb"), on="item", how="left"), [source, links]


def items_within(table: Table, columns: dict[str, str]) -> pl.DataFrame | None:
    """The details that a table of ratings carries itself: the first of each for each item."""
    details = _detail_cells(table, {"name", "year"})  # these may describe the user
    if not details:
        return None
    if year := table.find("year") if "title" in details else None:
        details.setdefault("year", table.cell(year))
    item = table.ids(columns["item"]).alias("item")
    rows = table.rows.select(item, *_aliased(details)).drop_nulls("item")
    return rows.group_by("item").agg(pl.all().first(ignore_nulls=True)).collect(engine="streaming")


def catalogue(rated: pl.Series, listed: pl.DataFrame | None, *, is_listed: bool) -> pl.DataFrame:
    """All rated and listed items in `ITEM_SCHEMA`, sorted by id."""
    items = rated.to_frame("item")
    if listed is not None:
        listed = listed.with_columns(listed=is_listed)
        items = items.join(listed, on="item", how="full" if is_listed else "left", coalesce=True)
    absent = {name: None for name in [*_DETAILS, "listed"] if name not in items.columns}
    items = items.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)
    genre = pl.element().str.strip_chars(" []'\"")
    frame = items.select(
        "item",
        "title",
        year=pl.coalesce(
            pl.col("year").str.extract(r"\b([0-9]{4})\b"),
            pl.col("title").str.extract(r"\(([0-9]{4})(?:[-–][0-9]*)?\)+$"),
        ),
        genres=pl.col("genres")
        .fill_null("")
        .str.replace_all("[,;]", "|")
        .str.split("|")
        .list.eval(genre.filter(~genre.is_in(_NO_GENRE)).unique(maintain_order=True)),
        imdb=pl.coalesce(
            pl.col("imdb").str.extract(r"(?:^|tt)([0-9]{1,12})(?:$|[/.])"),
            pl.col("item").str.extract(r"^tt([0-9]{7,12})$"),
        ),
        listed=pl.col("listed").is_not_null() & is_listed,
    ).sort("item")
    return Catalogue.of(frame).frame


def _aliased(cells: dict[str, pl.Expr]) -> list[pl.Expr]:
    return [cell.alias(name) for name, cell in cells.items()]


def _detail_cells(table: Table, ignored: Collection[str] = ()) -> dict[str, pl.Expr]:
    found = {
        detail: table.find(*(name for name in names if name not in ignored))
        for detail, names in _DETAILS.items()
    }
    return {detail: table.cell(column) for detail, column in found.items() if column}


def _unnamed_cells(table: Table) -> dict[str, pl.Expr]:
    """After the id comes the title; then u.item's flags, or a year and genres in either order."""
    names = [name for name in table.columns[1:] if table.frame[name].count()]
    cells = {"title": table.cell(names[0])} if names else {}
    if len(table.columns) == 5 + len(_FLAGS):
        flags = zip(table.columns[5:], _FLAGS, strict=True)
        genres = [pl.when(table.cell(flag) == "1").then(pl.lit(genre)) for flag, genre in flags]
        return cells | {"genres": pl.concat_str(genres, separator="|", ignore_nulls=True)}
    for name in names[1:]:
        text = table.frame[name]
        shapes = {"year": r"^\d{4}$", "imdb": r"^tt\d+$", "genres": r"^\D*\p{L}"}
        for detail, shape in shapes.items():
            if text.str.contains(shape).all():
                cells.setdefault(detail, table.cell(name))
                break
    return cells
