"""Events, items and pairs to predict, from whatever the user has."""

import time
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from recsys.compute.threads import using_threads
from recsys.dataset.catalogue import Catalogue
from recsys.dataset.events import Events
from recsys.dataset.ids import IdMap
from recsys.dataset.meanings import Meaning, checked_meanings, spaced
from recsys.errors import RecsysError, worded
from recsys.options import takes
from recsys.options.reading import ReadingOptions
from recsys.reading import movielens
from recsys.reading.account import columns_told, rows_told
from recsys.reading.basket_lines import MADE_BASKETS
from recsys.reading.codes import read_ids, refuse_nameless
from recsys.reading.columns import ROLES
from recsys.reading.formats.table import Frame, Source, Table
from recsys.reading.formats.unpack import paths_of
from recsys.reading.items import Items, read_items
from recsys.reading.missing import stated_codes
from recsys.reading.opening import Opened, open_events
from recsys.reading.own_details import items_within, told_apart
from recsys.reading.rows import Rows, Rules, read_rows, read_times
from recsys.reading.scales import checked_scale
from recsys.reading.withheld import withheld
from recsys.storage.atomic import is_private

if TYPE_CHECKING:
    from scipy.sparse import sparray, spmatrix

_SAMPLE_NOTICE = "Using the bundled MovieLens sample, which is for non-commercial use."


@takes(ReadingOptions)
def load_ratings(
    source: "Source | Frame | sparray | spmatrix | None" = None,
    *,
    items: "Source | Frame | None" = None,
    like: Events | None = None,
    **keywords: Any,
) -> Events:
    """Read events, rated or not. The result's `notices` say what was understood.

    Args:
        source: A file, a folder, a glob, a database's URI, an `Upload`, a data frame or a sparse
            matrix. Left out, it is the bundled sample.
        items: A table of the items' titles and other details.
        like: A model's events, where these are further ones for it. Its scale and its meanings
            then hold, there may be no rows, and `items` may list any ids. With `like` and no
            source, only `items` is read.
    """
    options = ReadingOptions.of(keywords)
    rules, bundled = _rules(options, like), source is None and like is None
    if source is None:
        source = movielens.SAMPLE if bundled else pl.DataFrame(schema=["user", "item"])
    if items is None and options.items_query:
        items = source
    opened = open_events(source, _stated_columns(options), options, like, items)
    threads = using_threads if opened.table.batches else nullcontext
    with threads():
        rows = read_rows(opened.table, opened.columns, rules)
    users, used, kinds, columns = rows.events()
    notices = rows.notices + _absent_kinds(options, rows)
    if like is None:
        _require_choices(rows)

    known = _details(opened, items, used, options, like, notices) or items_within(
        opened.table, opened.columns, rows.items, rows.kept
    )
    catalogue = known.catalogue(used)
    catalogues = [catalogue] if like is None else [catalogue, like.catalogue]
    notices[:0] = [*opened.table.notices, *_account(opened, rows, known, catalogues)]
    notices += known.notices + ([] if like else known.unlisted(used))
    places = catalogue.ids.ids.search_sorted(used.ids).to_numpy().astype(np.int32)
    columns["items"] = places[columns["items"]]
    files = [*paths_of(opened.source), *paths_of(opened.beside)]
    conventions = {"missing": rules.missing} | rows.conventions | opened.conventions
    conventions |= {"meanings": dict(rows.stated)} if rows.stated else {}
    if "columns" in conventions and "genres" in known.columns:
        conventions["columns"] = opened.columns | {"genres": known.columns["genres"]}
    facts: dict[str, Any] = {
        "kinds": kinds,
        "scale": rows.scale,
        "why_no_times": rows.why_no_times,
        "conventions": conventions,
        "stated_at": _written_at(opened, like),
        "files": tuple(dict.fromkeys([*files, *known.files])),
        "private": any(map(is_private, files)) if files else isinstance(source, str),  # a database
    }
    del opened, rows  # so that each column is freed as soon as it is sorted
    with threads():
        events = Events.of(users.ids, catalogue, users.rows, columns, **facts)
        del users
        notices += _repeated_ratings(events)
    if like is None or options.where is not None:
        whole = (
            events if like is None else replace(like, catalogue=like.catalogue.merged(catalogue))
        )
        kept_off, told = withheld(whole, options.where)
        events, notices = replace(events, conventions=events.conventions | kept_off), notices + told
    is_sample = bundled and items is None and options.where is None
    return replace(events, notices=(_SAMPLE_NOTICE,) if is_sample else (*notices,))


def load_items(
    source: "Source | Frame",
    *,
    id_column: str | None = None,
    title_column: str | None = None,
    encoding: str | None = None,
    query: str | None = None,
) -> Catalogue:
    """Return the items of a file, a database or a data frame, with all their details.

    Args:
        source: A path, a database's URI, an `Upload` or a data frame.
        id_column: The column of ids, by its name or its number counting from 1.
        title_column: The column of titles, likewise.
        encoding: That of a text file. Left out, it is detected.
        query: A SELECT on a database, or on a file as the table `items`.
    """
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
    """Read `user` and `item` for each row, in order, and any `time` as epoch seconds or NaN.

    Args:
        source: A path, an `Upload` or a data frame.
        user_column: The column of users, by its name or its number counting from 1.
        item_column: The column of items, likewise.
        time_column: The column of dates, likewise.
        encoding: That of a text file. Left out, it is detected.
        like: A model's events, whose spelling of ids and dates then holds.
    """
    stated = {"user": user_column, "item": item_column, "time": time_column}
    opened = open_events(source, stated, ReadingOptions(encoding=encoding), like)
    table, columns = opened.table, opened.columns
    pairs = read_pairs(table, columns, like)
    if "time" in columns:
        dates = read_times(table, columns, table.scan({}, {"": columns["time"]}).to_series(), like)
        if not dates.in_doubt and not np.isnan(dates.times).all():
            return pairs.with_columns(time=dates.times)
    return pairs


def read_pairs(table: Table, columns: Mapping[str, str], like: Events | None) -> pl.DataFrame:
    cells = table.scan({role: columns[role] for role in ("user", "item")})
    user_ids, known = (like.user_ids, like.catalogue.ids) if like else (None, None)
    coded = {
        "user": read_ids(table, cells["user"], user_ids),
        "item": told_apart(table, columns["item"], read_ids(table, cells["item"], known), like),
    }
    for role, ids in coded.items():
        refuse_nameless(table, role, ids.rows < 0)
    return pl.DataFrame({role: ids.texts() for role, ids in coded.items()})


def _written_at(opened: Opened, like: Events | None) -> float:
    """A file speaks as of the time when it was written, and anything else as of now."""
    paths = (Path(f"{path}{log}") for path in paths_of(opened.source) for log in ("", "-wal"))
    if times := [path.stat().st_mtime for path in paths if path.is_file()]:
        return min(time.time(), max(times))
    # Where no post can contradict a table, the same table always gives the same model.
    return time.time() if like is not None or "basket" in opened.columns else 0


def _stated_columns(options: ReadingOptions) -> dict[str, Any]:
    stated = {role: getattr(options, f"{role}_column") for role in ROLES}
    if not options.ratings and stated.pop("rating"):
        raise RecsysError("A column of ratings was named for events without ratings. Drop one.")
    return stated


def _rules(options: ReadingOptions, like: Events | None) -> Rules:
    before = like.conventions if like is not None else {}
    numbers, words = stated_codes(options.missing)
    missing = [*map(str, numbers), *words] or before.get("missing", [])
    meanings = before.get("meanings", {}) | checked_meanings(options.meaning or {})
    return Rules(missing, checked_scale(options.scale), meanings, like)


def _details(
    opened: Opened,
    items: "Source | Frame | None",
    used: IdMap,
    options: ReadingOptions,
    like: Events | None,
    notices: list[str],
) -> Items | None:
    """Read the table of items that was given, or else one beside the events that fits them."""
    read = partial(
        read_items,
        encoding=options.encoding,
        query=options.items_query,
        item_column=opened.columns["item"],
        events=opened.source if isinstance(opened.source, Source) else None,
        id_column=options.items_id_column,
        title_column=options.items_title_column,
        detail_columns=options.items_detail_columns,
        used=like.catalogue.ids if like else used,
        older=like.catalogue if like else None,
    )
    if items is not None:
        known = read(items)
        return known if like else known.fitting(used, sure=bool(options.items_id_column))
    try:
        return read(opened.beside).fitting(used, beside=True) if opened.beside else None
    except RecsysError as error:
        notices.append(f"Left out the item details beside the events. {error.cause}")
        return None


def _require_choices(rows: Rows) -> None:
    is_choice = (
        rows.kept if rows.meanings is None else rows.kept & (rows.meanings <= Meaning.INTEREST)
    )
    if not is_choice.any():
        what = "something that a user chose" if rows.kept.any() else "an event"
        said = " ".join(worded(notice, lambda _: None) for notice in rows.notices)
        remedies = {"meaning": "To change a kind, give KIND=MEANING"} if rows.kinds else {}
        raise RecsysError(f"No row of {rows.table.name} is {what}. {said}".strip(), **remedies)


def _account(opened: Opened, rows: Rows, details: Items, catalogues: list[Catalogue]) -> list[str]:
    is_table = not opened.conventions.get("basket_lines")
    if opened.table.top.is_empty():
        return []
    told = columns_told(opened.table, opened.columns, details) if is_table else []
    if rows.kept.any():  # the names that baskets are given here would mean nothing to a reader
        names_baskets = is_table and opened.columns.get("basket") != MADE_BASKETS
        told.insert(1, rows_told(rows, catalogues, names_baskets))
    return told


def _absent_kinds(options: ReadingOptions, rows: Rows) -> list[str]:
    """A meaning may be stated for events that are still to come, but may as well be a slip."""
    seen = [word for tally in rows.kinds.tallies.values() for word in tally] if rows.kinds else []
    absent = checked_meanings(options.meaning or {}).keys() - {*map(spaced, seen)}
    names = ", ".join(map(repr, sorted(absent)))
    return [f"No row has the kind {names}. Its meaning is kept for later events."] * bool(
        absent and len(rows.kept)
    )


def _repeated_ratings(events: Events) -> list[str]:
    ratings = np.count_nonzero(~np.isnan(events.rows.ratings))
    if not ratings or not (repeats := ratings - events.histories.rated.nnz):
        return []
    which = "latest" if events.dated else "last"
    return [f"{repeats:,} rating(s) repeat a user and item; the {which} counts."]
