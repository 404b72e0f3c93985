"""Events, items and pairs to predict, from whatever the user has."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from recsys.dataset.catalogue import Catalogue
from recsys.dataset.events import Events
from recsys.errors import RecsysError
from recsys.reading import movielens
from recsys.reading.codes import read_ids, refuse_nameless
from recsys.reading.columns import ALL_USUAL, choose_columns
from recsys.reading.dates import read_dates
from recsys.reading.header import EmptyTable
from recsys.reading.items import items_within, read_items
from recsys.reading.missing import Missing, stated_codes
from recsys.reading.rows import item_ids, read_rows
from recsys.reading.strays import checked_scale
from recsys.reading.table import Frame, Source, Table, read_table
from recsys.reading.unpack import paths_of
from recsys.storage.atomic import is_private

if TYPE_CHECKING:
    from scipy.sparse import sparray, spmatrix

_NO_EVENTS = pl.DataFrame(schema=["user", "item"])
_SAMPLE_NOTICE = "Using the bundled MovieLens sample, which is for non-commercial use."


def load_ratings(
    source: "Source | Frame | sparray | spmatrix | None" = None,
    *,
    items: "Source | Frame | None" = None,
    user_column: str | None = None,
    item_column: str | None = None,
    rating_column: str | None = None,
    time_column: str | None = None,
    weight_column: str | None = None,
    event_column: str | None = None,
    ratings: bool = True,
    missing: Missing = (),
    scale: tuple[float, float] | None = None,
    encoding: str | None = None,
    query: str | None = None,
    items_query: str | None = None,
    items_id_column: str | None = None,
    items_title_column: str | None = None,
    like: Events | None = None,
) -> Events:
    """Read events, rated or not, from files, a database, a data frame or a sparse matrix.

    With no source, read the bundled sample. `items` gives the items' details; with `items_query`
    alone they come from the same database. A column is stated by its name, or by its number
    counting from 1. `ratings=False` reads each row as a plain event, and `missing` gives codes for
    "no value".

    `like` is a model's events, where these are further ones for it. Its scale then holds, there may
    be no rows, and `items` may list any ids. With `like` and no source, only `items` is read.
    """
    if rating_column and not ratings:
        raise RecsysError("A column of ratings was named for events without ratings. Drop one.")
    stated = {"user": user_column, "item": item_column, "time": time_column}
    stated |= {"weight": weight_column, "event": event_column}
    stated |= {"rating": rating_column} if ratings else {}
    bundled = source is None and like is None
    if source is None:
        source = movielens.SAMPLE if bundled else _NO_EVENTS
    if items is None and items_query:
        items = source
    source, table, columns = open_events(source, stated, encoding, query, like is not None)
    numbers, words = stated_codes(missing)
    missing = [*map(str, numbers), *words] or (like.conventions.get("missing", []) if like else [])
    rows = read_rows(table, columns, missing, checked_scale(scale), like)
    users, used, kinds, history = rows.events()
    if not len(history) and like is None:
        raise RecsysError(f"No row of {table.name} is an event. {' '.join(rows.notices)}")

    notices = [*table.notices, *_understood(table, columns), *rows.notices]
    file = source if isinstance(source, Source) else None
    beside = movielens.titles_file(file) if file and items is None else None
    read = partial(
        read_items,
        encoding=encoding,
        query=items_query,
        item_column=columns["item"],
        events=file,
        id_column=items_id_column,
        title_column=items_title_column,
        used=like.catalogue.ids if like else used.ids,
        older=like.catalogue if like else None,
    )
    known, files = None, [*paths_of(source), *paths_of(beside)]
    if items is not None:
        known = read(items)
        if like is None:
            known.fitting(used.ids, sure=bool(items_id_column))
    elif beside:
        try:
            known = read(beside).fitting(used.ids, beside=True)
        except RecsysError as error:
            notices.append(f"Left out the item details beside the events. {error.cause}")
    known = known or items_within(table, columns, rows.items)
    catalogue = known.catalogue(used.ids)
    notices += known.notices + ([] if like else known.unlisted(used.ids))
    places = catalogue.ids.ids.search_sorted(used.ids.ids).to_numpy().astype(np.int32)
    history = replace(history, items=places[history.items])
    facts: dict[str, Any] = {"kinds": kinds, "scale": rows.scale, "why_no_times": rows.why_no_times}
    facts["conventions"] = {"missing": missing, "day_first": rows.day_first}
    del table, rows, used  # the file's bytes are the bulk of the memory in use
    events = Events.of(users.ids, catalogue, users.rows, history, **facts)
    ratings_read = np.count_nonzero(~np.isnan(history.ratings))
    del history
    if ratings_read and (repeats := ratings_read - events.histories.rated.nnz):
        which = "latest" if events.dated else "last"
        notices.append(f"{repeats:,} rating(s) repeat a user and item; the {which} counts.")
    return replace(
        events,
        notices=(_SAMPLE_NOTICE,) if bundled and items is None else tuple(notices),
        files=tuple(dict.fromkeys([*files, *known.files])),
        private=any(map(is_private, files)) if files else isinstance(source, str),  # a database
    )


def load_items(
    source: "Source | Frame",
    *,
    id_column: str | None = None,
    title_column: str | None = None,
    encoding: str | None = None,
    query: str | None = None,
) -> Catalogue:
    """The items of a file, a database or a data frame, with all their details."""
    listed = read_items(source, encoding, query, id_column=id_column, title_column=title_column)
    return listed.catalogue()


def load_pairs(
    source: "Source | Frame",
    *,
    user_column: str | None = None,
    item_column: str | None = None,
    time_column: str | None = None,
    encoding: str | None = None,
    like: Events | None = None,
) -> pl.DataFrame:
    """`user` and `item` for each row, in order, spelled as `like` has them.

    If there are dates, `time` holds epoch seconds, with NaN for a row that has none.
    """
    stated = {"user": user_column, "item": item_column, "time": time_column}
    _, table, columns = open_events(source, stated, encoding)
    pairs = read_pairs(table, columns, like)
    if "time" in columns:
        figures = table.scan({}, {"time": columns["time"]}).to_series()
        dates = read_dates(
            table, columns["time"], figures, like.conventions.get("day_first") if like else None
        )
        if not dates.in_doubt and not np.isnan(dates.times).all():
            return pairs.with_columns(time=dates.times)
    return pairs


def read_pairs(table: Table, columns: Mapping[str, str], like: Events | None) -> pl.DataFrame:
    cells = table.scan({role: columns[role] for role in ("user", "item")})
    user_ids, known = (like.user_ids, like.catalogue.ids) if like else (None, None)
    coded = {
        "user": read_ids(table, cells["user"], user_ids),
        "item": item_ids(table, columns["item"], read_ids(table, cells["item"], known), known),
    }
    for role, ids in coded.items():
        refuse_nameless(table, role, ids.rows < 0)
    return pl.DataFrame({role: ids.texts() for role, ids in coded.items()})


def open_events(
    source: "Source | Frame",
    stated: Mapping[str, str | None],
    encoding: str | None,
    query: str | None = None,
    may_be_empty: bool = False,
) -> tuple["Source | Frame", Table, dict[str, str]]:
    """The file that a source stands for, its table, and the column of each role."""
    if isinstance(source, Source):
        source = movielens.ratings_file(source)
    names = ALL_USUAL | {
        str(name) for name in stated.values() if name and not str(name).isdecimal()
    }
    try:
        table = read_table(source, encoding=encoding, names=names, query=query)
    except EmptyTable:
        if not may_be_empty:
            raise
        return source, read_table(_NO_EVENTS), {"user": "user", "item": "item"}
    if table.top.is_empty() and not may_be_empty:
        raise RecsysError(f"{table.name} has a header but no rows. Export it again.")
    return source, table, choose_columns(table, stated)


def _understood(table: Table, columns: Mapping[str, str]) -> list[str]:
    if table.top.is_empty():
        return []
    roles = ", ".join(f"{role} from {table.sampled(column)}" for role, column in columns.items())
    if "rating" in columns:
        return [f"{table.name}: {roles}."]
    unused = [repr(name) for name in table.columns if name and name not in columns.values()]
    others = f" Other columns: {', '.join(unused[:12])}." if unused else ""
    return [f"{table.name}: {roles}. Each row is an event without a rating.{others}"]
