"""A table's rows as events, in the table's order."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from recsys.dataset.events import Events
from recsys.dataset.history import History
from recsys.dataset.ids import IdMap
from recsys.dataset.scale import Scale
from recsys.errors import RecsysError
from recsys.reading.codes import Coded, read_ids, refuse_nameless
from recsys.reading.columns import TITLES
from recsys.reading.dates import Dates, read_dates
from recsys.reading.header import plain
from recsys.reading.missing import Missing
from recsys.reading.strays import find_scale
from recsys.reading.table import Table

YEARS = ("year", "releaseyear", "movieyear")
_THUMBS = dict.fromkeys(("true", "yes", "like", "up"), 1.0)
_THUMBS |= dict.fromkeys(("false", "no", "dislike", "down"), 0.0)
_MANY_ZEROS = 0.1  # a few quantities of 0 are gifts or slips; many are rows where nothing happened


@dataclass
class Rows:
    """Filled in step by step by `read_rows`."""

    table: Table
    columns: dict[str, str]
    users: Coded
    items: Coded
    kinds: Coded | None = None
    ratings: np.ndarray | None = None
    times: np.ndarray | None = None
    weights: np.ndarray | None = None
    scale: Scale | None = None
    day_first: bool | None = None
    why_no_times: str = Events.why_no_times
    kept: np.ndarray | slice = field(default_factory=lambda: slice(None))
    """The rows that are events, as a mask or in a new order."""
    notices: list[str] = field(default_factory=list)

    def events(self) -> tuple[Coded, Coded, IdMap, History]:
        """The users, items, kinds and events of the rows that are kept."""
        users, items, kinds = (
            coded if coded is None or isinstance(self.kept, slice) else coded.take(self.kept)
            for coded in (self.users, self.items, self.kinds)
        )
        assert users and items
        figures = (
            c if c is None else c[self.kept] for c in (self.ratings, self.times, self.weights)
        )
        history = History.of(items.rows, *figures, kinds.rows if kinds else None)  # type: ignore[call-arg]
        return users, items, kinds.ids if kinds else IdMap.of(), history

    def note(self, rows: np.ndarray, what: str) -> None:
        """Say how many rows are under a mask, which stands in `what` as {}."""
        if rows.any():
            first = self.table.place(int(rows.argmax()))
            self.notices.append(f"{what.format(f'{rows.sum():,} row(s)')}; the first is {first}.")


def read_rows(
    table: Table,
    columns: dict[str, str],
    missing: Missing,
    scale: Scale | None,
    like: Events | None,
) -> Rows:
    """One pass reads a clean file. Only a column with more than plain numbers is read again."""
    frame = table.scan(
        {role: columns[role] for role in ("user", "item", "event") if role in columns},
        {role: columns[role] for role in ("rating", "time", "weight") if role in columns},
    )
    rows = Rows(table, columns, *_read_pairs(table, columns, frame, like))
    if "event" in columns:
        rows.kinds = read_ids(table, frame.drop_in_place("event"))
        if len(rows.kinds.ids) > np.iinfo(np.int16).max:
            raise table.error(0, f"{columns['event']!r} has too many values to be a kind of event.")
    if "rating" in columns:
        _read_ratings(rows, frame.drop_in_place("rating"), missing, scale, like)
    rated = (
        np.zeros(len(rows.users.rows), bool) if rows.ratings is None else ~np.isnan(rows.ratings)
    )
    gone = np.zeros_like(rated)
    for role, coded in (("user", rows.users), ("item", rows.items)):
        refuse_nameless(table, role, (coded.rows < 0) & rated)
        rows.note((coded.rows < 0) & ~gone, f"Left out {{}} with no {role}")
        gone |= coded.rows < 0
        _note_thousands(rows, role, coded.ids.ids)
    if "weight" in columns:
        weights = table.numbers(columns["weight"], missing, frame.drop_in_place("weight"))
        rows.weights = weights.fill_null(1).to_numpy().clip(0, np.finfo(np.float32).max)
        many = (weights == 0).sum() > _MANY_ZEROS * len(weights)
        undone = (
            (weights <= 0 if many else weights < 0).fill_null(False).to_numpy() & ~rated & ~gone
        )
        rows.note(undone, f"Left out {{}} whose weight is {'0 or less' if many else 'negative'}")
        gone |= undone
    if gone.any():
        rows.kept = np.flatnonzero(~gone)
    if "time" in columns:
        _read_times(
            rows, _dates_like(table, columns["time"], frame.drop_in_place("time"), like), rated
        )
    return rows


def _dates_like(table: Table, column: str, figures: pl.Series, like: Events | None) -> Dates:
    """Further events for a dated model must have their dates, or they would not be told apart."""
    dates = read_dates(table, column, figures, like.conventions.get("day_first") if like else None)
    if dates.in_doubt and like is not None and like.dated:
        raise RecsysError(f"{dates.problem}.")
    return dates


def item_ids(table: Table, column: str, items: Coded, known: IdMap | None) -> Coded:
    """Where titles serve as ids, those that a column of years tells apart get their year."""
    if plain(column) not in (*TITLES, "movie", "film") or not (year := table.find(*YEARS)):
        return items
    both = pl.DataFrame({"title": items.texts(), "year": table.text(year).str.extract(r"(\d{4})")})
    dated = pl.format("{} ({})", "title", "year")
    shared = pl.col("year").drop_nulls().n_unique().over("title") > 1
    # If most titles have several years, those are the years of the events.
    if 2 * both.filter(shared)["title"].n_unique() > max(len(items.ids), 3):
        return items
    if known:
        shared |= dated.is_in(known.ids.implode())
    ids = both.select(pl.coalesce(pl.when(shared).then(dated), "title")).to_series()
    return Coded.of(ids, ids.unique().drop_nulls().sort(), ids.unique().drop_nulls().sort())


def _read_pairs(
    table: Table, columns: dict[str, str], frame: pl.DataFrame, like: Events | None
) -> tuple[Coded, Coded]:
    known = (like.user_ids, like.catalogue.ids) if like is not None else (None, None)
    for role in ("user", "item"):
        table.refuse_totals(frame[role])
    users, items = (
        read_ids(table, frame.drop_in_place(role), ids, holes="rating" not in columns)
        for role, ids in zip(("user", "item"), known, strict=True)
    )
    if columns["user"] in users.ids.ids and columns["item"] in items.ids.ids:
        again = users.rows == users.ids.row(columns["user"])
        if (again := again & (items.rows == items.ids.row(columns["item"]))).any():
            raise table.error(int(again.argmax()), "the header comes again. Delete the row.")
    return users, item_ids(table, columns["item"], items, known[1])


def _read_ratings(
    rows: Rows, figures: pl.Series, missing: Missing, scale: Scale | None, like: Events | None
) -> None:
    table, column = rows.table, rows.columns["rating"]
    text = None if figures.count() else table.text(column).str.to_lowercase()
    if text is not None and text.is_in(list(_THUMBS)).all():
        ratings = text.replace_strict(_THUMBS, return_dtype=pl.Float64).to_numpy()
    else:
        ratings = table.numbers(column, missing, figures).to_numpy()
    unrated = np.isnan(ratings)
    trained = like.scale if like is not None and like.scale and np.ptp(like.scale) else None
    if unrated.all() or ((ratings == 1).all() and not scale and not (like and like.scale)):
        if len(ratings):
            held = "is empty" if unrated.all() else "holds only 1"
            rows.notices.append(f"Column {column!r} {held}, so no event has a rating.")
        return
    rows.ratings, rows.scale = ratings, find_scale(table, column, ratings, missing, scale, trained)
    rows.note(unrated, "Kept {} with no rating as events")


def _read_times(rows: Rows, dates: Dates, rated: np.ndarray) -> None:
    if dates.rival is not None and rows.ratings is not None:
        _refuse_unclear_repeats(rows, dates, rated)
    if dates.in_doubt:
        rows.why_no_times = dates.problem
        rows.notices.append(f"The dates are not used: {dates.problem}.")
        # Both readings agree on each pair's latest rating, which must come last.
        kept = np.arange(len(rated))[rows.kept]
        rows.kept = kept[np.argsort(np.nan_to_num(dates.times[kept], nan=-np.inf), kind="stable")]
        return
    rows.day_first = dates.day_first
    rows.times, undated = dates.times, np.isnan(dates.times)
    rows.why_no_times = dates.problem or "every event has the same date"
    if dates.problem:
        rows.notices.append(f"{undated.sum():,} row(s) are left undated. {dates.problem}.")
    elif not undated.all():
        rows.note(undated, "{} have no date")


def _refuse_unclear_repeats(rows: Rows, dates: Dates, rated: np.ndarray) -> None:
    columns = {"user": rows.users.rows, "item": rows.items.rows, "rating": rows.ratings}
    frame = pl.DataFrame(columns | {"one": dates.times, "other": dates.rival}, nan_to_null=True)
    repeats = frame.with_row_index().filter(rated).filter(pl.len().over("user", "item") > 1)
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
