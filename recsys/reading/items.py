"""The catalogue, from a table of items or from the events' own columns."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from recsys.dataset.catalogue import ITEM_SCHEMA, Catalogue
from recsys.dataset.ids import IdMap
from recsys.errors import RecsysError
from recsys.reading import movielens
from recsys.reading.codes import Coded, read_id_column
from recsys.reading.columns import ITEM_IDS, THINGS, TITLES, USUAL, listing, stated_column
from recsys.reading.details import standard, typed
from recsys.reading.header import TYPE_SUFFIX, plain, words
from recsys.reading.table import Frame, Source, Table, read_table
from recsys.reading.unpack import name_of, paths_of

_DETAILS = {
    title: tuple(names.split())
    for title, names in {
        "title": " ".join(TITLES),
        "year": "year releaseyear movieyear yearofpublication originalpublicationyear startyear "
        "publicationyear yearpublished releasedate released publicationdate",
        "genres": "genres genre categories category productcategory categoryname class",
        "tags": "tags tag keywords keyword",
        "authors": "authors author bookauthor authorname writer",
        "imdb": "imdbid imdb const tconst",
        "tmdb": "tmdbid tmdb",
        "isbn": "isbn isbn13 isbn10",
    }.items()
}
_IDS = (*ITEM_IDS, "id", *THINGS)
ITEM_NAMES = frozenset(_IDS).union(*_DETAILS.values())
_NAMING = ("description", "desc", "label", "type", "subcategory", "category", "department")
_QUALIFYING = ("brand", "size", "color", "colour")
_LONGEST_NAME = 80
_FLAGS = movielens.GENRE_FLAGS.split("|")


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

    def check_overlap(self, used: IdMap, *, sure: bool = False, beside: bool = False) -> None:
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
) -> Items:
    """`item_column` is what the events call their items, `events` their file and `used` the ids."""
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
    frame = pl.DataFrame({"item": read_id_column(table, key, "item")} | _details(table, columns))
    if not table.has_header and len(table.columns) == 5 + len(_FLAGS):
        flags = zip(table.columns[5:], _FLAGS, strict=True)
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
    if "title" not in columns:
        title, notice = _made_titles(others)
        frame = frame.with_columns(title=title)
        notices.append(f"{table.name} has no column of titles, so {notice}.")
    frame = frame.with_columns(listed=True).hstack(others)
    if repeats := len(frame) - frame["item"].n_unique():
        frame = frame.filter(frame["item"].is_last_distinct())
        notices.append(f"{table.name}: {repeats:,} row(s) repeat an item; the last counts.")
    files = list(paths_of(source))
    for extra in movielens.extra_files(source if isinstance(source, Source) else None, events):
        try:
            more = _extra_details(extra, encoding)
        except RecsysError as error:
            notices.append(f"Left out {name_of(extra)}. {error.cause}")
            continue
        if new := [name for name in more.columns if name not in frame.columns]:
            frame = frame.join(more.select("item", *new), "item", "left")
            notices.append(f"{name_of(extra)}: {' and '.join(new)}.")
        files += paths_of(extra)
    return Items(table.name, frame, notices, tuple(files))


def open_items(
    source: "Source | Frame", encoding: str | None, query: str | None, names: Collection[str | None]
) -> Table:
    known = ITEM_NAMES | {str(name) for name in names if name and not str(name).isdecimal()}
    try:
        return read_table(source, encoding=encoding, names=known, query=query, open_ended=True)
    except RecsysError as error:
        if "query" in error.remedies:
            error.remedies["items_query"] = error.remedies.pop("query")
        raise


def item_columns(
    table: Table,
    item_column: str = "item",
    ids: str | None = None,
    titles: str | None = None,
    used: IdMap | None = None,
) -> dict[str, str]:
    """The column of `item` and of each standard detail, where there is one."""
    key = stated_column(table, "items_id_column", ids) if ids else None
    if table.has_header:
        key = key or _id_column(table, item_column, used)
        found = _named_details(table)
        if (thing := table.find(*THINGS)) and thing != key:  # `id,movie`: the second is a title
            found.setdefault("title", thing)
    else:
        key = key or table.columns[0]
        found = _unnamed_details(table, key)
    if titles:
        found["title"] = stated_column(table, "items_title_column", titles)
    return ({"item": key} if key else {}) | found


def items_within(table: Table, columns: dict[str, str], items: Coded) -> Items:
    """The details that a table of events carries itself, where they go with the item."""
    found = _named_details(table, {"name", "class", "tag", "tags"})  # these may describe the event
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


def _id_column(table: Table, item_column: str, used: IdMap | None) -> str | None:
    """The first by name, unless another, such as `id` beside `isbn`, fits the events far better."""
    names = (item_column, *_IDS, *USUAL["item"], *TITLES, *_DETAILS["imdb"])
    found = list(dict.fromkeys(filter(None, map(table.find, names))))
    if used is None or len(found) < 2:
        return found[0] if found else None
    fits = [used.ids.is_in(table.text(c).str.strip_suffix(".0").implode()).sum() for c in found]
    return next(column for column, fit in zip(found, fits, strict=True) if 2 * fit >= max(fits))


def _details(table: Table, columns: dict[str, str]) -> dict[str, pl.Series]:
    return {
        detail: standard(detail, table.text(column), spaced=column.endswith(":token_seq"))
        for detail, column in columns.items()
    }


def _first_of_its_kind(frame: pl.DataFrame) -> pl.Series:
    flat = frame.with_columns(pl.col(pl.List(pl.String)).list.join("|"))
    return flat.to_struct().is_first_distinct()


def _named_details(table: Table, ignored: Collection[str] = ()) -> dict[str, str]:
    found = {
        detail: table.find(*(name for name in names if name not in ignored))
        for detail, names in _DETAILS.items()
    }
    return {detail: column for detail, column in found.items() if column}


def _unnamed_details(table: Table, key: str) -> dict[str, str]:
    """The first column of words is the title, and the others show by their shapes what they are."""
    shapes = {"year": r"^(?:\d{4}|NULL)$", "imdb": r"^tt\d+$", "title": "", "genres": r"^\D*\p{L}"}
    names = [name for name in table.columns if name != key and table.frame[name].count()]
    if len(table.columns) == 5 + len(_FLAGS) or len(names) == 1:
        names = names[:1]
    found: dict[str, str] = {}
    for name in names:
        text = table.frame[name]
        for detail, shape in shapes.items():
            wordy = detail != "title" or 2 * text.str.contains(r"\p{L}").sum() >= text.count()
            if detail not in found and wordy and text.str.contains(shape).all():
                found[detail] = name
                break
    return found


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


def _made_titles(others: list[pl.Series]) -> tuple[pl.Series | pl.Expr, str]:
    """Something to read in place of titles, and what it is made of."""
    texts = [
        column
        for column in others
        if column.dtype == pl.String
        and column.count()
        and column.str.len_chars().median() <= _LONGEST_NAME  # type: ignore[operator]
    ]

    def called(endings: tuple[str, ...]) -> list[pl.Series]:
        return [c for end in endings for c in texts if end in words(c.name).split()]

    own = [
        column
        for column in texts
        if column.n_unique() > 0.9 * len(column)
        and column.str.contains(r"^[^/@_]*\p{L}{3}[^/@_]*$").mean() > 0.8  # type: ignore[operator]
    ]
    if not (naming := called(("name", "title")) * bool(own) or own or called(_NAMING)):
        return pl.lit(None, pl.String), "items are shown by their ids"
    extras = [] if own else called(_QUALIFYING)
    parts = [pl.coalesce(naming), *map(pl.lit, extras)]
    title = pl.when(parts[0].is_not_null()).then(
        pl.concat_str(parts, separator=", ", ignore_nulls=True)
    )
    made_of = ", ".join(repr(column.name) for column in [naming[0], *extras])
    return title, f"titles are made of {made_of}"


def _extra_details(source: Source, encoding: str | None) -> pl.DataFrame:
    """MovieLens's links.csv, or its tags.csv with a row for each time that a tag was given."""
    table = read_table(source, encoding=encoding, names=ITEM_NAMES)
    if not (key := table.find("movieid")):
        raise RecsysError("It has no column 'movieId'.")
    frame = read_id_column(table, key, "item").to_frame()
    if not (tag := table.find("tag")):
        return frame.with_columns(**_details(table, _named_details(table))).unique("item")
    given = frame.with_columns(tags=table.text(tag).str.to_lowercase()).drop_nulls()
    counted = given.group_by("item", "tags").len().sort("len", "tags", descending=[True, False])
    return counted.group_by("item").agg("tags")
