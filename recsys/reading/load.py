"""Ratings, and pairs to predict, from whatever the user has."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.dataset.catalogue import Catalogue
from recsys.dataset.events import Events
from recsys.dataset.history import History, masked
from recsys.dataset.ids import IdMap
from recsys.errors import RecsysError
from recsys.reading import codes, movielens
from recsys.reading.columns import ALL_USUAL, choose_columns
from recsys.reading.dates import Dates, read_dates
from recsys.reading.items import catalogue, items_within, read_items
from recsys.reading.strays import check_scale
from recsys.reading.table import Frame, Source, Table, read_table
from recsys.reading.unpack import name_of, paths_of

_ROUNDED_ID = r"^\d[.,]\d{1,5}E\+[12]\d$"
_SAMPLE_NOTICE = "Using the bundled MovieLens sample, which is for non-commercial use."


@dataclass(frozen=True)
class _Rows:
    """A table's ratings in its own order."""

    table: Table
    columns: dict[str, str]
    frame: pl.DataFrame
    """Coded `user` and `item`, and `rating`, for the rows that have a rating."""
    rated: np.ndarray | None
    """Which of the table's rows those are; None if all."""
    dates: Dates | None


@dataclass(frozen=True)
class _Catalogue:
    items: pl.DataFrame
    notices: list[str] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)


def load_ratings(
    source: "Source | Frame | None" = None,
    *,
    items: "Source | Frame | None" = None,
    user_column: str | None = None,
    item_column: str | None = None,
    rating_column: str | None = None,
    time_column: str | None = None,
    scale: tuple[float, float] | None = None,
    encoding: str | None = None,
) -> Events:
    """Read a file, a MovieLens folder or zip, a downloaded set by name, or a data frame.

    With no source, read the bundled sample. `items` gives titles, years, genres and IMDb ids.
    A column is stated by its name, or by its number counting from 1.
    """
    bundled = source is None and items is None
    source = movielens.SAMPLE if source is None else source
    stated = {"user": user_column, "item": item_column, "rating": rating_column}
    source, table, columns = _open(source, stated | {"time": time_column}, encoding)
    rows = _read_rows(table, columns, scale)
    known = _catalogue(rows, source, items, encoding)
    ratings = _assemble(rows, known.items)
    understood = ", ".join(f"{role} from {column!r}" for role, column in columns.items())
    notices = (*table.notices, f"{table.name}: {understood}.", *known.notices, *ratings.notices)
    return replace(
        ratings,
        scale=(float(scale[0]), float(scale[1])) if scale else ratings.scale,
        notices=(_SAMPLE_NOTICE,) if bundled else notices,
        files=tuple(dict.fromkeys(p for read in [source, *known.sources] for p in paths_of(read))),
    )


def load_pairs(
    source: "Source | Frame",
    *,
    user_column: str | None = None,
    item_column: str | None = None,
    encoding: str | None = None,
) -> pl.DataFrame:
    """Columns `user` and `item`, with a row for each row of the source, in order."""
    _, table, columns = _open(source, {"user": user_column, "item": item_column}, encoding)
    pairs = table.select(*(table.ids(column).alias(role) for role, column in columns.items()))
    _check_ids(table, pairs, pl.lit(True))
    return pairs


def _open(
    source: "Source | Frame", stated: dict[str, str | None], encoding: str | None
) -> tuple["Source | Frame", Table, dict[str, str]]:
    if isinstance(source, Source):
        source = movielens.ratings_file(source)
    names = ALL_USUAL | {name for name in stated.values() if name and not str(name).isdecimal()}
    table = read_table(source, encoding=encoding, names=names)
    if table.rows.head(1).collect().is_empty():
        raise RecsysError(f"{table.name} has a header but no rows. Export it again.")
    return source, table, choose_columns(table, stated)


def _check_ids(table: Table, frame: pl.DataFrame, needed: pl.Expr) -> None:
    for role in ("user", "item"):
        missing = frame.select(pl.col(role).is_null() & needed).to_series()
        if missing.any():
            raise table.error(
                missing.arg_true()[0], f"the {role} id is missing. Fill it in, or delete the row."
            )
        ids = frame[role].unique().cast(pl.String)
        if len(rounded := ids.filter(ids.str.contains(_ROUNDED_ID))):
            row = frame[role].cast(pl.String).is_in(rounded.implode()).arg_true()[0]
            raise table.error(
                row,
                f"the {role} id {frame[role][row]!r} is a long number that a spreadsheet rounded, "
                "so different ids would be merged. Format the column as text, and export it again.",
            )


def _read_rows(table: Table, columns: dict[str, str], scale: tuple[float, float] | None) -> _Rows:
    """One pass reads a clean file. Only a column with more than plain numbers is read again."""
    ids = [codes.coded(table.ids(columns[role])).alias(role) for role in ("user", "item")]
    figures = [
        table.cell(columns[role]).alias(role) for role in ("rating", "time") if role in columns
    ]
    frame = table.select(*ids, *(cell.cast(pl.Float64, strict=False) for cell in figures))
    if frame["rating"].is_finite().sum() < len(frame):
        frame = frame.with_columns(rating=table.numbers(columns["rating"]))
    ratings = frame["rating"]
    if not ratings.count():
        raise RecsysError(
            f"{table.name}: column {columns['rating']!r} is empty. "
            "Name the column of ratings with --rating-column."
        )
    _check_ids(table, frame, pl.col("rating").is_not_null())
    table.refuse_totals(frame["user"])
    table.refuse_totals(frame["item"])
    check_scale(table, columns["rating"], ratings, scale)
    rated = ratings.is_not_null().to_numpy() if ratings.has_nulls() else None
    dates = None
    if "time" in columns:
        dates = read_dates(table, columns["time"], frame.drop_in_place("time"), rated)
    if rated is not None:
        frame = frame.filter(rated)
        dates = dates and replace(dates, readings=tuple(times[rated] for times in dates.readings))
    return _Rows(table, columns, frame, rated, dates)


def _catalogue(
    rows: _Rows, source: "Source | Frame", items: "Source | Frame | None", encoding: str | None
) -> _Catalogue:
    rated = codes.vocabulary(rows.frame["item"])
    notices: list[str] = []
    sources: list[Source] = []
    beside = movielens.titles_file(source) if isinstance(source, Source) else None
    if (titles := beside if items is None else items) is not None:
        name = name_of(titles) if isinstance(titles, Source) else "the items frame"
        try:
            listed, sources = read_items(titles, encoding, rows.columns["item"])
            matches = int(rated.is_in(listed["item"].implode()).sum())
            # A file that merely lies beside the ratings must prove that it belongs to them.
            if matches <= (len(rated) // 2 if items is None else 0):
                raise RecsysError(
                    f"{name} lists {matches or 'none'} of the {len(rated):,} rated items: its ids "
                    f"look like {listed['item'].sort().head(3).to_list()}, and theirs like "
                    f"{rated.head(3).to_list()}. Give --items a file with the same ids."
                )
        except RecsysError as error:
            if items is not None or beside is None:
                raise
            notices, sources = [f"Left out the titles beside the ratings. {error}"], [beside]
        else:
            read = " and ".join(map(name_of, sources)) or name
            notices = [f"Item details come from {read}."]
            if matches < len(rated):
                notices.append(f"{len(rated) - matches:,} rated item(s) are not in {name}.")
            return _Catalogue(catalogue(rated, listed, is_listed=True), notices, sources)
    within = items_within(rows.table, rows.columns)
    if within is not None:
        notices.append(f"Item details ({', '.join(within.columns[1:])}) come from the ratings.")
    return _Catalogue(catalogue(rated, within, is_listed=False), notices, sources)


def _assemble(rows: _Rows, items: pl.DataFrame) -> Events:
    """Empties `rows.frame` as it goes, as its columns are the bulk of the memory in use."""
    frame, dates, notices = rows.frame, rows.dates, []
    users = codes.vocabulary(frame["user"])
    order = codes.arrange(
        codes.positions(frame.drop_in_place("user"), users),
        codes.positions(frame.drop_in_place("item"), items["item"]),
        (len(users), len(items)),
    )
    values = frame.drop_in_place("rating").to_numpy()
    if rows.rated is not None:
        notices.append(
            f"Left out {(~rows.rated).sum():,} row(s) with no rating; "
            f"the first is {rows.table.place(int(rows.rated.argmin()))}."
        )
    for role, ids in (("user", users), ("item", items["item"])):
        grouped = ids.str.contains(r"^[1-9]\d{0,2}(?:[,.\s]\d{3})+$")
        if grouped.any() and (grouped | ids.str.contains(r"^\d{1,3}$")).all():
            example = ids.filter(grouped)[0]
            notices.append(f"Ids are text: the {role} {example!r} keeps its thousands marks.")
    last = codes.last_of_pair(order)
    if repeats := len(last) - np.count_nonzero(last):
        winners = _winners(rows, order, last, values) if dates else order.data[last]
        order = masked(order, last)
        order.data = winners
        dated = dates and _varies(dates.readings[0])
        notices.append(
            f"{repeats:,} rating(s) repeated a user and item; "
            f"kept the {'latest' if dated else 'last'} of each pair."
        )
    usable = dates is not None and not dates.problem
    times = dates.readings[0][order.data] if dates and usable else None
    owners = np.arange(len(users)).repeat(np.diff(order.indptr))
    events = History.of(order.indices, values[order.data], times)
    ratings = Events.of(IdMap(users), Catalogue(items), owners, events)
    ratings = replace(ratings, notices=tuple(notices))
    if dates is None:
        return ratings
    if dates.problem:
        unused = f"The dates are not used: {dates.problem}."
        return replace(ratings, why_no_times=dates.problem, notices=(*notices, unused))
    if not _varies(dates.readings[0]):
        return replace(ratings, why_no_times="every rating has the same date")
    return ratings


def _varies(times: np.ndarray) -> bool:
    return times.min() < times.max()


def _winners(rows: _Rows, order: csr_array, last: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The latest row of each pair, provided that no doubt about the dates changes its rating."""
    assert rows.dates
    winners, *others = (codes.latest(order, last, times) for times in rows.dates.readings)
    for other in others:
        if (differs := values[winners] != values[other]).any():
            row = int(winners[differs.argmax()])
            raise rows.table.error(
                row if rows.rated is None else int(np.flatnonzero(rows.rated)[row]),
                "this user rated this item more than once, and it is unclear which is the latest "
                f"({rows.dates.problem}).",
            )
    return winners
