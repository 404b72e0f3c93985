"""Which item of a catalogue an entry means. A wrong match is worse than none."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any
from zlib import crc32

import numpy as np
import polars as pl
from rapidfuzz import fuzz

from recsys.dataset.catalogue import ITEM_SCHEMA, SHOWN
from recsys.dataset.events import Events
from recsys.dataset.ids import IdMap
from recsys.dataset.scale import Scale
from recsys.errors import RecsysError
from recsys.items import titles
from recsys.items.search import Found, TitleIndex
from recsys.personal.entries import (
    Entry,
    answering,
    as_item,
    converted,
    entries_of,
    standing,
    without_strays,
)
from recsys.personal.origins import Belonging, Fingerprint, service_of

CANDIDATE = pl.Struct({**{name: ITEM_SCHEMA[name] for name in SHOWN}, "ratings": pl.Int64})
MATCH_SCHEMA = pl.Schema(
    [("status", str), ("item", str), ("candidates", pl.List(CANDIDATE)), ("value", float)]
)
_OUTSIDE_IDS = ("imdb", "tmdb", "isbn")
_FEWEST_TO_VOUCH = 3
_RETITLED = 90  # one title's words are among the other's, but for a slip
_NOTHING = Found([])


@dataclass(frozen=True, eq=False)
class Matcher:
    """Matches a person's entries to the catalogue of an `index`, which came with these `events`.

    Its tables are built on first use and never changed, so threads can share one matcher.
    """

    index: TitleIndex
    events: Events | None = None

    @property
    def items(self) -> pl.DataFrame:
        return self.index.catalogue.frame

    @property
    def ids(self) -> IdMap:
        return self.index.catalogue.ids

    @cached_property
    def fingerprint(self) -> Fingerprint:
        return Fingerprint(self.items, self.index.counts, self.events)

    @cached_property
    def scale(self) -> Scale | None:
        """The scale that a person's own ratings are put on."""
        if self.events is None or self.events.scale is None:
            return None
        return without_strays(self.events.rows.ratings, self.events.scale)

    def find(self, title_or_id: object) -> int:
        """Return the one row that an id, or failing that a typed title, names."""
        return self.index.find(title_or_id)

    def namesakes(self, text: str) -> list[str]:
        """If `text` is an id, return the titles of other items that are called so."""
        return self.index.namesakes(text)

    def match(self, films: pl.DataFrame, scale: Scale | None) -> pl.DataFrame:
        """Add `status`, `item`, `candidates` and `value`, the rating on `scale`, to `films`."""
        entries, scale = entries_of(films), self.scale or scale
        check_ratings(entries, scale)
        rows = [
            (*self.outcome(found), converted(entry, scale))
            for entry, found in zip(entries, closest(self.resolve(entries)), strict=True)
        ]
        return films.with_columns(pl.DataFrame(rows, MATCH_SCHEMA, orient="row"))

    def resolve(self, entries: Sequence[Entry]) -> list[Found]:
        """Find what each entry means on its own. `closest` settles those that want one item."""
        results = [self._resolve(entry) for entry in entries]
        exports = defaultdict(list)
        for at, entry in enumerate(entries):
            if service_of(entry.origin) or (entry.origin and entry.is_unbound):
                exports[entry.origin].append(at)
        for places in exports.values():
            # An export of which most titles are here is about such things as the catalogue has.
            here = sum(results[at].row is not None for at in places)
            vouched = here >= _FEWEST_TO_VOUCH and 2 * here > len(places)
            for at in places:
                results[at] = self._confirmed(entries[at], results[at], vouched)
        return results

    def is_ours(self, origin: str | None) -> bool:
        """Whether an origin is this catalogue, or none."""
        return self.fingerprint.belonging(origin) != Belonging.FOREIGN

    def outcome(self, found: Found) -> tuple[str, str | None, list[dict[str, Any]]]:
        """Return the status, the item, and the candidates with what tells them apart."""
        if found.row is not None:
            return found.status, self.ids[found.row], []
        described = (
            self.items.row(row, named=True) | {"ratings": int(self.index.counts[row])}
            for row in found.rows[:10]
        )
        fields = [field.name for field in CANDIDATE.fields]
        return found.status, None, [{name: one[name] for name in fields} for one in described]

    def entry(self, row: int, kind: str = "watched", rating: float | None = None) -> Entry:
        """Describe an item as an entry, which matches back to that very item."""
        entry = self._item(row)._replace(kind=kind, origin=self.fingerprint.origin())
        if kind != "rated":
            return entry
        if self.scale is None:
            raise RecsysError("This model knows no ratings. Mark the item as watched instead.")
        low, high = self.scale
        if not isinstance(rating, Real) or not low <= float(rating) <= high:
            raise RecsysError(f"Give a rating from {low:g} to {high:g}.")
        return entry._replace(rating=float(rating), low=low, high=high)

    def scaled(self, entry: Entry) -> Entry:
        """Give the model's scale to a rating that has none of its own."""
        if entry.rating is None or entry.low is not None:
            return entry
        if self.scale is None:
            raise RecsysError(
                "This model knows no ratings, so it cannot tell what yours are out of.",
                scale="State their scale",
            )
        return entry._replace(low=self.scale[0], high=self.scale[1])

    def bound(self, entry: Entry, found: Found) -> Entry:
        """Tie an imported entry to this catalogue and, after an exact match, to its item's ids.

        A looser match is made again each time, since a later edition may have the very title.
        """
        if not entry.is_unbound:
            return entry
        if found.row is None or found.looseness:
            service = service_of(entry.origin) if found.row is None else ""
            # Beside a title, an id that matched nothing is another catalogue's.
            own, origin = None if entry.title else entry.id, self.fingerprint.origin(service)
            return answering(entry._replace(id=own, origin=origin), [entry])
        item = self.entry(found.row)
        if not (entry.title and self.index.catalogue.titles[found.row]):
            return as_item(entry, item)
        ids = {name: getattr(entry, name) or getattr(item, name) for name in _OUTSIDE_IDS}
        return answering(entry._replace(id=item.id, origin=item.origin, **ids), [entry])

    def rejecting(self, entry: Entry, rows: Sequence[int]) -> Entry:
        """Note in an entry that it is none of these items."""
        keys = [*(entry.rejected or "").split(), *map(self._key, rows)]
        return entry._replace(rejected=" ".join(keys) or None)

    def is_film(self, row: int) -> bool:
        """Whether an item has an IMDb or a TMDB id."""
        return bool(self._columns["imdb"][row] or self._columns["tmdb"][row])

    def _key(self, row: int) -> str:
        return f"{crc32(f'{self.ids[row]}/{self.index.labels[row]}'.encode()):08x}"

    def _resolve(self, entry: Entry) -> Found:
        belonging = self.fingerprint.belonging(entry.origin)
        own = self.ids.row(entry.id) if entry.id else -1
        if belonging == Belonging.FOREIGN:
            found = Found(self._by_outside_id(entry))
        elif own >= 0 and self._is_same(entry, own, by_id=belonging == Belonging.BY_ID):
            found = Found([own])
        elif rows := self._by_outside_id(entry):
            found = Found(rows)
        else:
            found = self._by_title(entry)
            if found.sure and own in found.rows:  # the id chooses among namesakes
                found = replace(found, rows=[own])
            elif own >= 0 and belonging == Belonging.BY_ID and found.row is None:
                found = self._retitled(entry, own)
        if entry.rejected:
            rows = [row for row in found.rows if self._key(row) not in entry.rejected.split()]
            return replace(found, rows=rows, sure=found.sure and rows == found.rows)
        return found

    def _is_same(self, entry: Entry, own: int, *, by_id: bool) -> bool:
        """Whether an entry is the item that has its id.

        In the entry's own catalogue the name is enough. Ids differ between data sets, so in a file
        all else must agree.
        """
        item = self._item(own)
        title, label = (entry.title or "").strip(), self.index.labels[own].strip()
        if not by_id:
            agree = entry.imdb in (None, item.imdb) and entry.tmdb in (None, item.tmdb)
            return agree and (not title or (title, entry.year) == (label, item.year))
        if entry.imdb and item.imdb:
            return entry.imdb == item.imdb
        if title in ("", entry.id, label):
            return True
        return titles.parse(title).name in titles.parse(label).names

    def _retitled(self, entry: Entry, own: int) -> Found:
        """Within one catalogue a title gets corrected, but an id may also be used again."""
        item = self._item(own)
        names = (titles.plain(name) for name in (entry.title or "", self.index.labels[own]))
        alike = fuzz.token_set_ratio(*names) >= _RETITLED and entry.year == item.year
        return Found([own], sure=alike and not _differ(entry, item))

    def _by_outside_id(self, entry: Entry) -> list[int]:
        """Find the rows by IMDb id, TMDB id or ISBN. TMDB numbers its series apart from films."""
        tmdb = None if entry.series else entry.tmdb
        for name, ours in ("imdb", entry.imdb), ("tmdb", tmdb), ("isbn", _book(entry.isbn)):
            if ours and (rows := self._rows_by_outside_id[name].get(ours)):
                return rows
        return []

    def _by_title(self, entry: Entry) -> Found:
        title = entry.title or entry.id
        if title is None or (title == entry.id and title.isdigit()):
            return _NOTHING
        texts = [text for text in (entry.original, title) if text]
        year = titles.name_and_year(title, entry.year)[1]
        if entry.series:
            # A catalogue of films has a few mini-series, and many films named like a series.
            found = self.index.look_up(texts, year) if year else _NOTHING
            exact = found.rows if found.sure and not found.looseness else []
            return Found([row for row in exact if not _differ(entry, self._item(row))], sure=False)
        by_author = self._by_author(entry, texts) if entry.author else None
        found = by_author or self.index.look_up(texts, year)
        if any(_differ(entry, self._item(row)) for row in found.rows):
            # Another id nearly always means another film, but the sites do merge entries.
            return Found([row for row in found.rows if self.index.years[row] == year], sure=False)
        return found

    def _by_author(self, entry: Entry, texts: list[str]) -> Found | None:
        """A book's year is its edition's, and its author says more. None means that it cannot."""
        found = self.index.look_up(texts, None)
        if any(self._columns["authors"][row] for row in found.rows):
            return replace(found, rows=[row for row in found.rows if self._wrote(entry, row)])
        return found if len(found.rows) == 1 else None

    def _confirmed(self, entry: Entry, found: Found, vouched: bool) -> Found:
        """An export may be of another sort of thing than the catalogue, so a title needs backing.

        The item's outside id tells whether it is a film or a book. Failing that, the file must be
        `vouched` for, or the author or the exact year must agree. Otherwise the person is asked.
        """
        service, numbered = service_of(entry.origin), self._by_outside_id(entry)
        year = titles.name_and_year(entry.title or "", entry.year)[1]
        possible, backed = [], []
        for row in found.rows:
            item = self._item(row)
            sort = "film" if self.is_film(row) else "book" if item.isbn else ""
            if row not in numbered and service and sort not in ("", service):
                continue
            possible.append(row)
            same_year = year and self.index.years[row] == year and not found.looseness
            if (
                row in numbered
                or (vouched and entry.is_unbound)
                or (sort and sort == (service or "film"))
                or (entry.id == item.id and self._is_same(entry, row, by_id=False))
                or (self._wrote(entry, row) if entry.author else same_year)
            ):
                backed.append(row)
        return replace(found, rows=backed) if backed else Found(possible, sure=False)

    def _wrote(self, entry: Entry, row: int) -> bool:
        """Whether an entry's author is an item's, however the initials and order are written."""
        ours, *theirs = (
            {word for word in titles.plain(name).split() if len(word) > 1 or word.isdigit()}
            for name in (entry.author or "", *self._columns["authors"][row])
        )
        return any(ours <= words or words <= ours for words in theirs)

    def _item(self, row: int) -> Entry:
        columns = self._columns
        return Entry(
            title=self.index.labels[row],
            id=self.ids[row],
            author=next(iter(columns["authors"][row]), None),
            **{name: columns[name][row] for name in ("year", *_OUTSIDE_IDS)},
        )

    @cached_property
    def _columns(self) -> dict[str, list[Any]]:
        columns = self.items.select("year", *_OUTSIDE_IDS).to_dict(as_series=False)
        authors = self.items["authors"]
        nobody: list[Any] = [()] * len(authors)
        return columns | {"authors": authors.to_list() if authors.list.len().sum() else nobody}

    @cached_property
    def _rows_by_outside_id(self) -> dict[str, dict[Any, list[int]]]:
        ids = self.items["item"]
        isbns = self.items["isbn"].fill_null(ids.set(ids.str.len_chars() < 10, None))
        columns = self._columns | {"isbn": [*map(_book, isbns)]}
        rows: dict[str, dict[Any, list[int]]] = {name: {} for name in _OUTSIDE_IDS}
        for name, table in rows.items():
            for row, value in enumerate(columns[name]):
                if value:
                    table.setdefault(value, []).append(row)
        return rows


def _differ(entry: Entry, item: Entry) -> bool:
    """Whether the two have different IMDb or TMDB ids."""
    pairs = (entry.imdb, item.imdb), (entry.tmdb, item.tmdb)
    return any(ours and theirs and ours != theirs for ours, theirs in pairs)


def _book(isbn: str | None) -> str | None:
    """Return the digits that a book's ISBN-10 and ISBN-13 share."""
    if not isbn or not re.fullmatch(r"\d{6,12}[\dXx]", digits := re.sub(r"[-\s]", "", isbn)):
        return None
    return digits.zfill(10)[:-1].removeprefix("978" if len(digits) == 13 else "")


def check_ratings(entries: Sequence[Entry], scale: Scale | None) -> None:
    """Refuse a rating that has no scale of its own and does not fit the model's."""
    for rating in (entry.rating for entry in entries if entry.low is None):
        if scale and rating is not None and not scale[0] <= rating <= scale[1]:
            raise RecsysError(
                f"The rating {rating:g} is outside the model's scale of {scale[0]:g} to "
                f"{scale[1]:g}.",
                scale="State the scale of your ratings",
            )


def closest(results: Sequence[Found]) -> list[Found]:
    """A looser match never takes an item that a closer one has: it is left in doubt."""
    best: dict[int, int] = {}
    for found in results:
        if found.row is not None:
            best[found.row] = min(found.looseness, best.get(found.row, found.looseness))
    return [
        replace(found, sure=False)
        if found.row is not None and found.looseness > best[found.row]
        else found
        for found in results
    ]


def latest(matches: pl.DataFrame) -> pl.DataFrame:
    """Return the row that counts for each matched item."""
    matched = matches.drop_nulls("item")
    rows: dict[str, dict[Entry, int]] = defaultdict(dict)
    for at, (item, entry) in enumerate(zip(matched["item"], entries_of(matched), strict=True)):
        rows[item].pop(entry, None)
        rows[item][entry] = at
    return matched[np.sort(np.array([each[standing(each)] for each in rows.values()], np.int64))]


def doubtful(matches: pl.DataFrame) -> set[str]:
    """Return the items that someone may have had, going by the ambiguous titles in `matches`."""
    asked = matches.filter(pl.col("kind") != "watchlist")["candidates"].to_list()
    return {one["item"] for candidates in asked for one in candidates} - {*matches["item"]}


def import_notices(matches: pl.DataFrame, items: pl.DataFrame) -> list[str]:
    """Say in sentences what became of an import, from its `matches` and the model's `items`."""
    statuses = matches["status"].to_list()
    matched, ambiguous, absent = map(statuses.count, ("matched", "ambiguous", "absent"))
    notices = [f"{matched:,} matched, {ambiguous:,} ambiguous, {absent:,} absent."]
    if (newest := items.select(pl.col("year").max()).item()) is None:
        return notices
    missing = matches.filter(pl.col("status") == "absent", pl.col("series").ne_missing(True))
    if newer := missing.filter(pl.col("year") > newest).height:
        notices.append(
            f"{newer:,} of the absent films {'is' if newer == 1 else 'are'} newer than this "
            f"catalogue, which ends in {newest}."
        )
    return notices
