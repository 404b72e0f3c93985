"""A table's rows as events, in the table's order."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from recsys.dataset.events import Events
from recsys.dataset.facts import overlaps
from recsys.dataset.history import History
from recsys.dataset.ids import GUEST, IdMap, labels
from recsys.dataset.meanings import (
    Meaning,
    assumed_choices,
    event_meanings,
    kind_families,
    kind_meaning,
    status_meaning,
)
from recsys.dataset.scale import Scale
from recsys.errors import RecsysError
from recsys.reading.codes import Coded, read_ids, refuse_nameless
from recsys.reading.columns import clock_column
from recsys.reading.dates import Dates, read_dates, with_clock
from recsys.reading.formats.cells import PART_LINES
from recsys.reading.formats.header import words
from recsys.reading.formats.table import Table
from recsys.reading.kinds import Kinds, flag_meanings, read_kinds, read_statuses
from recsys.reading.missing import Missing
from recsys.reading.names import SESSIONS
from recsys.reading.orders import by_order, stand_ins, with_guests
from recsys.reading.own_details import told_apart
from recsys.reading.scales import find_scale
from recsys.reading.shapes import THUMBS
from recsys.reading.undoing import RETURNED, return_meaning, with_quantities

_VISITORS = ("anonymousid", "userpseudoid", "visitorid", "cookieid", *SESSIONS)
"""What may stand for a user who has not logged in."""


@dataclass(frozen=True)
class Rules:
    """What the caller stated, or the model that the events are for has settled."""

    missing: Missing
    scale: Scale | None
    meanings: Mapping[str, str]
    like: Events | None


@dataclass
class Rows:
    """Filled in step by step by `read_rows`."""

    table: Table
    columns: Mapping[str, str]
    users: Coded
    items: Coded
    baskets: Coded | None
    rated: np.ndarray
    kept: np.ndarray
    """A mask of the rows that are events."""
    stated: Mapping[str, str]
    """The meanings that the caller, the model or a column's own values gave to kinds."""
    order: np.ndarray | None = None
    """The rows from the earliest to the latest, where their dates are not kept."""
    kinds: Kinds | None = None
    ratings: np.ndarray | None = None
    times: np.ndarray | None = None
    weights: np.ndarray | None = None
    meanings: np.ndarray | None = None
    written: np.ndarray | None = None
    """When each row's file was written, where several files hold orders."""
    scale: Scale | None = None
    conventions: dict[str, Any] = field(default_factory=dict)
    """Those of the dates, and the kinds that are `assumed` to be choices."""
    why_no_times: str = Events.why_no_times
    notices: list[str] = field(default_factory=list)

    def events(self) -> tuple[Coded, IdMap, IdMap, dict[str, np.ndarray]]:
        """Return the users, the items' ids, the kinds and the columns of the rows that are kept."""
        which: np.ndarray | slice = slice(None) if self.kept.all() else self.kept
        if self.order is not None:
            which = self.order[self.kept[self.order]]

        def kept(coded: Coded) -> Coded:
            return coded if isinstance(which, slice) else coded.take(which)

        users, items = kept(self.users), kept(self.items)
        kinds = self.kinds and kept(self.kinds.coded)
        columns = {"ratings": self.ratings, "times": self.times, "weights": self.weights}
        columns |= {"meanings": self.meanings, "stated": self.written}
        if self.baskets:
            columns["baskets"] = np.append(labels(self.baskets.ids.ids), -1)[self.baskets.rows]
        given = {name: values[which] for name, values in columns.items() if values is not None}
        given |= {"items": items.rows} | ({"kinds": kinds.rows} if kinds else {})
        return users, items.ids, kinds.ids if kinds else IdMap.of(), given

    def note(self, rows: np.ndarray, what: str) -> None:
        """Say how many rows are under a mask, which stands in `what` as {}."""
        if rows.any():
            first = self.table.place(int(rows.argmax()))
            self.notices.append(
                f"{what.replace('{}', f'{rows.sum():,} row(s)', 1)}; the first is {first}."
            )

    def leave_out(self, rows: np.ndarray, why: str) -> None:
        self.note(rows & self.kept, f"Left out {{}} {why}")
        self.kept &= ~rows


def read_rows(table: Table, columns: Mapping[str, str], rules: Rules) -> Rows:
    """One pass reads a clean file. Only a column with more than plain numbers is read again."""
    frame = table.scan(
        {role: columns[role] for role in ("user", "item", "event", "basket") if role in columns},
        {role: columns[role] for role in ("rating", "time", "weight") if role in columns},
    )
    count, coded = len(frame), _read_names(table, columns, frame, rules.like)
    users = coded.get("user") or Coded(IdMap.of(), np.full(count, -1, np.int32))
    masks = np.zeros(count, bool), np.ones(count, bool)
    rows = Rows(table, columns, users, coded["item"], coded.get("basket"), *masks, rules.meanings)
    if "rating" in columns:
        _read_ratings(rows, frame.drop_in_place("rating"), rules)
    for role, ids in (("user", rows.users), ("item", rows.items)):
        refuse_nameless(table, role, (ids.rows < 0) & rows.rated)
        _note_thousands(rows, role, ids.ids.ids)
    _read_kinds(rows, coded, rules)
    if "weight" in columns:
        _read_weights(rows, frame.drop_in_place("weight"), rules)
    _read_meanings(rows, rules.like)
    rows.leave_out(rows.items.rows < 0, "with no item")
    _read_guests(rows, rules.like)
    rows.leave_out(rows.users.rows < 0, "with no user")
    if "time" in columns:
        _read_times(rows, frame.drop_in_place("time"), rules.like)
    if len(table.parts) > 1:
        _leave_out_overlaps(rows)
    _settle_weights(rows, further=rules.like is not None)
    return rows


def read_times(
    table: Table, columns: Mapping[str, str], figures: pl.Series | None, like: Events | None
) -> Dates:
    """Return the column of dates, with the time of day if another column has it."""
    dates = read_dates(table, columns["time"], figures, None if like is None else like.conventions)
    clock = clock_column(table, columns)
    return replace(dates, times=with_clock(dates.times, table.text(clock))) if clock else dates


def _read_names(
    table: Table, columns: Mapping[str, str], frame: pl.DataFrame, like: Events | None
) -> dict[str, Coded]:
    """Return the columns that name something, by role."""
    known = {"user": like.user_ids, "item": like.catalogue.ids} if like is not None else {}
    coded = {}
    for role in (role for role in ("user", "item", "basket", "event") if role in columns):
        cells = frame.drop_in_place(role)
        table.refuse_totals(cells)
        holes = role == "basket" or (role != "event" and "rating" not in columns)
        coded[role] = read_ids(table, cells, known.get(role), holes=holes)
    pair = [(ids, columns[role]) for role, ids in coded.items()][:2]
    if all(name in ids.ids.ids for ids, name in pair):
        again = np.logical_and(*(ids.rows == ids.ids.row(name) for ids, name in pair))
        if again.any():
            raise table.error(int(again.argmax()), "the header comes again. Delete the row.")
    return coded | {"item": told_apart(table, columns["item"], coded["item"], like)}


def _read_kinds(rows: Rows, coded: Mapping[str, Coded], rules: Rules) -> None:
    like = rules.like
    if kinds := coded.get("event"):
        if len(kinds.ids) > np.iinfo(np.int16).max // 2:
            column = rows.table.called(rows.columns["event"])
            raise rows.table.error(0, f"{column} has too many values to be a kind of event.")
        every = kinds.ids if like is None else like.kinds.extended(kinds.ids)
        rows.stated = flag_meanings(every) | dict(rows.stated)
    table, columns = rows.table, rows.columns
    statuses, returns = (
        ({}, []) if rows.rated.all() else read_statuses(table, columns, rows.baskets)
    )
    is_open = RETURNED not in rows.stated and (returns or not rows.rated.any())
    if is_open and (found := return_meaning(table, statuses, returns, further=like is not None)):
        column, meaning = found
        rows.stated = {RETURNED: meaning, **rows.stated}
        if meaning == "had":
            rows.notices.append(f"{column!r} marks so many rows as returned that they are loans.")
    statuses = with_quantities(table, columns, statuses, rules.missing)
    rows.kinds = read_kinds(table, columns, coded, statuses, rows.rated, rows.stated)


def _read_weights(rows: Rows, figures: pl.Series, rules: Rules) -> None:
    """A weight of 0 says that nothing happened only where others of its kind have more."""
    weights = rows.table.numbers(rows.columns["weight"], rules.missing, figures, accounts=True)
    largest = np.finfo(np.float32).max
    rows.weights = weights.fill_null(1).to_numpy().clip(-largest, largest)
    rows.weights[rows.rated & (rows.weights < 0)] = 0
    positive = (weights > 0).fill_null(False).to_numpy()
    if (zeros := rows.weights == 0).any() and (positive.any() or rules.like is None):
        kinds = rows.kinds.coded.rows if rows.kinds else np.zeros(len(zeros), np.int8)
        rows.weights[zeros & ~np.isin(kinds, np.unique(kinds[positive]))] = 1


def _read_meanings(rows: Rows, like: Events | None) -> None:
    """Further events for a model take the meanings that its training settled."""
    if rows.kinds is None and (rows.weights is None or rows.weights.min(initial=1) > 0):
        return
    count = len(rows.rated)
    kinds = rows.kinds.coded if rows.kinds else Coded(IdMap.of(), np.full(count, -1, np.int32))
    weights = np.ones(count) if rows.weights is None else rows.weights
    names, plain = kinds.ids.ids.to_list(), bool(((kinds.rows < 0) & (weights > 0)).any())
    if like is None:
        rows.conventions["assumed"] = assumed_choices(names, rows.stated, plain)
    else:
        rows.conventions["assumed"] = like.conventions.get("assumed", [])
    conventions = rows.conventions | {"meanings": rows.stated}
    taken_for = {name: kind_meaning(name, conventions) for name in names}
    usual = np.array([*taken_for.values(), Meaning.HAD], np.uint8)[kinds.rows]
    if rows.kinds:
        void = rows.kinds.void & (usual == Meaning.UNDO)
        usual[void] = np.array([*map(status_meaning, names)], np.uint8)[kinds.rows[void]]
        rows.notices += rows.kinds.notices(taken_for, rows.stated)
    ratings = np.broadcast_to(np.nan, count) if rows.ratings is None else rows.ratings
    meanings = event_meanings(usual, ratings, weights)
    rows.meanings = meanings if meanings.any() else None


def _leave_out_overlaps(rows: Rows) -> None:
    """Files that are read together count as they would one by one, in the order of writing."""
    if rows.baskets is None and rows.times is None:
        return
    written = [path.stat().st_mtime if path.exists() else 0 for path in map(Path, rows.table.parts)]
    parts = rows.table.select((pl.col("line") // PART_LINES).cast(pl.Int32)).to_series().to_numpy()
    if rows.baskets:
        rows.written = np.minimum(written, time.time())[parts]
    pairs = rows.users.rows.astype(np.int64) << 32 | rows.items.rows
    ordered = np.sort(pairs)
    if not len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
        return
    del ordered
    some = np.flatnonzero(
        rows.kept & pl.Series(pairs).is_in(pl.Series(repeated).implode()).to_numpy()
    )
    files = np.argsort(written, kind="stable").argsort()[parts[some]]
    kinds = rows.kinds.coded if rows.kinds else None
    columns = [rows.ratings, rows.times, rows.weights, kinds.rows if kinds else None, rows.meanings]
    columns.append(rows.baskets.rows if rows.baskets else None)
    events = History.of(rows.items.rows[some], *(c if c is None else c[some] for c in columns))
    conventions = rows.conventions | {"meanings": rows.stated}
    meanings = {name: kind_meaning(name, conventions) for name in (kinds.ids.ids if kinds else ())}
    again = np.zeros(len(pairs), bool)
    again[some] = overlaps(rows.users.rows[some], events, files, kind_families(meanings))
    rows.leave_out(again, "that a later file states again")


def _settle_weights(rows: Rows, further: bool) -> None:
    if rows.weights is not None and rows.meanings is not None:
        empty = (rows.weights == 0) & (rows.meanings == Meaning.IGNORE)
        if further and rows.baskets:  # such a line says that an order was edited
            empty &= rows.baskets.rows < 0
        rows.leave_out(empty, "whose weight is 0")
        returns = rows.kept & (rows.weights < 0) & (rows.meanings == Meaning.UNDO)
        rows.note(returns, "Took {} with a negative quantity for returns, which undo purchases")


def _read_guests(rows: Rows, like: Events | None) -> None:
    """A basket with no user is a user of its own, if anything in it teaches."""
    table, columns, users = rows.table, rows.columns, rows.users
    if rows.baskets and not rows.rated.any() and (nobody := stand_ins(users, rows.baskets, like)):
        absent = np.isin(users.rows, users.ids.rows(nobody))
        rows.note(absent, f"Took the user {' and '.join(map(repr, nobody))} in {{}} for no user")
        users = Coded(users.ids, np.where(absent, -1, users.rows))
    if not (absent := users.rows < 0).any():
        return
    visitors = table.find(*_VISITORS) if "user" in columns else None
    groups = {columns["basket"]: rows.baskets} if rows.baskets else {}
    if visitors and visitors not in columns.values():
        cells = table.scan({"session": visitors}).to_series()
        groups = {visitors: read_ids(table, cells, holes=True)} | groups
    if not groups:
        return
    rows.users = with_guests(users, [*groups.values()])
    is_guest = np.append(rows.users.ids.ids.str.starts_with(GUEST), False)
    if "user" in columns and "event" not in columns:
        _leave_out_stock_notes(rows, is_guest[rows.users.rows])
    teaching = (
        rows.kept if rows.meanings is None else rows.kept & (rows.meanings <= Meaning.INTEREST)
    )
    idle = is_guest & np.append(
        Coded(rows.users.ids, rows.users.rows[teaching]).counts() == 0, False
    )
    if like is not None:
        idle[:-1] &= like.user_ids.rows(rows.users.ids.ids) < 0
    rows.leave_out(idle[rows.users.rows], "with no user, in baskets where nothing was chosen")
    guests = is_guest[rows.users.rows] & rows.kept
    if "user" in columns:
        by = " or ".join(map(table.called, groups))
        rows.note(guests, f"Kept {{}} with no user, as a guest for each value of {by}")


def _leave_out_stock_notes(rows: Rows, guests: np.ndarray) -> None:
    """A line with no customer and no price is how a shop notes stock that was lost or found."""
    table = rows.table
    prices = [
        c for c in table.columns if re.fullmatch(r"((unit|line ?item|item) ?)?price", words(c))
    ]
    if prices:
        free = (table.scan({}, {"price": prices[0]}).to_series() == 0).fill_null(False).to_numpy()
        if 2 * free.sum() < len(free):
            rows.leave_out(guests & free, "with no user and a price of 0")


def _read_ratings(rows: Rows, figures: pl.Series, rules: Rules) -> None:
    missing, scale, like = rules.missing, rules.scale, rules.like
    table, column = rows.table, rows.columns["rating"]
    text = None if figures.count() else table.text(column).str.to_lowercase()
    if text is not None and text.is_in(list(THUMBS)).all():
        ratings = text.replace_strict(THUMBS, return_dtype=pl.Float64).to_numpy()
    else:
        try:
            ratings = table.numbers(column, missing, figures, marks=True).to_numpy()
        except RecsysError as error:
            if text is not None:  # no cell is a number, as in a column of PG and R
                error.remedies |= {"rating_column": "If another column has the ratings, name it"}
                error.remedies |= {"ratings": "If none has, read each row as a plain event"}
            raise
    unrated = np.isnan(ratings)
    trained = like.scale if like is not None and like.scale and np.ptp(like.scale) else None
    if unrated.all() or ((ratings == 1).all() and not scale and not (like and like.scale)):
        if len(ratings):
            held = "is empty" if unrated.all() else "holds only 1"
            rows.notices.append(f"Column {column!r} {held}, so no event has a rating.")
        return
    rows.ratings, rows.scale = ratings, find_scale(table, column, ratings, missing, scale, trained)
    rows.rated = ~unrated
    rows.note(unrated, "Kept {} with no rating as events")


def _read_times(rows: Rows, figures: pl.Series, like: Events | None) -> None:
    dates = read_times(rows.table, rows.columns, figures, like)
    if dates.in_doubt and like is not None and like.dated:
        raise RecsysError(f"{dates.problem}.")  # undated, they would not be told from the model's
    if dates.rival is not None and rows.ratings is not None:
        _refuse_unclear_repeats(rows, dates)
    if dates.in_doubt:
        rows.why_no_times = dates.problem
        rows.notices.append(f"The dates are not used: {dates.problem}.")
        # Both readings agree on each pair's latest rating, which must come last.
        rows.order = np.argsort(np.nan_to_num(dates.times, nan=-np.inf), kind="stable")
        return
    rows.conventions |= dates.conventions
    rows.times = dates.times
    if rows.baskets and np.isnan(dates.times).any():
        rows.times = dates.times[by_order([~np.isnan(dates.times)], rows.baskets)[0]]
    undated = np.isnan(rows.times)
    rows.why_no_times = dates.problem or "every event has the same date"
    if dates.problem:
        rows.notices.append(f"{undated.sum():,} row(s) are left undated. {dates.problem}.")
    elif not undated.all():
        rows.note(undated, "{} have no date")


def _refuse_unclear_repeats(rows: Rows, dates: Dates) -> None:
    columns = {"user": rows.users.rows, "item": rows.items.rows, "rating": rows.ratings}
    frame = pl.DataFrame(columns | {"one": dates.times, "other": dates.rival}, nan_to_null=True)
    repeats = frame.with_row_index().filter(rows.rated).filter(pl.len().over("user", "item") > 1)
    one, other = (
        pl.col("rating").sort_by(times, "index").last().over("user", "item")
        for times in ("one", "other")
    )
    if len(unclear := repeats.filter(one != other)):
        raise rows.table.error(
            unclear["index"][0],
            "this user rated this item more than once, and it is unclear which is the latest "
            f"({dates.problem}).",
        )


def _note_thousands(rows: Rows, role: str, ids: pl.Series) -> None:
    grouped = ids.str.contains(r"^[1-9]\d{0,2}(?:[,.\s]\d{3})+$")
    if grouped.any() and (grouped | ids.str.contains(r"^\d{1,3}$")).all():
        example = ids.filter(grouped)[0]
        rows.notices.append(f"Ids are text: the {role} {example!r} keeps its thousands marks.")
