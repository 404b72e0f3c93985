"""The evidence that ties an entry to an item. A wrong match is worse than none."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from zlib import crc32

import polars as pl
from rapidfuzz import fuzz

from recsys.dataset.ids import IdMap
from recsys.items import titles
from recsys.items.search import Found, TitleIndex
from recsys.personal.films import Entry
from recsys.personal.origins import Kinship, Origins

_FEWEST_TO_VOUCH = 3
_RETITLED = 90  # one title's words are among the other's, but for a slip
_NOTHING = Found([])


@dataclass(frozen=True, eq=False)
class Resolver:
    items: pl.DataFrame
    ids: IdMap
    index: TitleIndex
    origins: Origins

    def key(self, row: int) -> str:
        """What an entry remembers of an item that it is not."""
        return f"{crc32(f'{self.ids[row]}/{self.index.labels[row]}'.encode()):08x}"

    def resolve(self, entries: Sequence[Entry]) -> list[Found]:
        """What each entry means on its own; see `closest` for when several want one item."""
        results = [self._resolve(entry) for entry in entries]
        unknown = defaultdict(list)
        for at, entry in enumerate(entries):
            if Kinship.FOREIGN < self.origins.kinship(entry.origin) < Kinship.ALIKE:
                unknown[entry.origin].append(at)
        for places in unknown.values():
            # An export of which most titles are here is about such things as the catalogue has.
            bare = entries[places[0]].is_bare
            here = sum(results[at].status == "matched" for at in places)
            if not (bare and here >= _FEWEST_TO_VOUCH and 2 * here > len(places)):
                for at in places:
                    results[at] = self._cautious(entries[at], results[at])
        return results

    def _cautious(self, entry: Entry, found: Found) -> Found:
        """Where a title may name another sort of thing, something else must agree too."""
        year = titles.name_and_year(entry.title or "", entry.year)[1]
        same_year = [row for row in found.rows if year and self.index.years[row] == year]
        ours = entry.is_bare or _filmlike(entry.origin or "", entry.title or "")
        agreed = [
            row
            for row in found.rows
            for theirs in [entry.is_bare or _filmlike(self.origins.medium, self.index.labels[row])]
            if (row in same_year and not found.looseness and ours and theirs)
            or (entry.is_bare and row == self._own(entry))
            or row in self._by_number(entry)
            or (entry.author and _wrote(entry.author, self.items["authors"][row].to_list()))
        ]
        if agreed:
            return replace(found, rows=agreed)
        return Found(found.rows if entry.is_bare else same_year, sure=False)

    def _resolve(self, entry: Entry) -> Found:
        kinship = self.origins.kinship(entry.origin)
        found = _NOTHING if kinship == Kinship.FOREIGN else self._evidence(entry)
        own = self.ids.row(entry.id) if kinship == Kinship.SAME and entry.id else -1
        if own >= 0 and entry.title in (None, entry.id):
            found = Found([own])
        elif own >= 0 and found.status != "matched":
            # Within one catalogue a title gets corrected, but an id may also be used again.
            names = (titles.plain(name) for name in (entry.title or "", self.index.labels[own]))
            alike = fuzz.token_set_ratio(*names) >= _RETITLED and entry.year == self._faces[own][1]
            found = Found([own], sure=alike and entry.imdb in (None, self._faces[own][2]))
        if entry.rejected:
            rows = [row for row in found.rows if self.key(row) not in entry.rejected.split()]
            return replace(found, rows=rows, sure=found.sure and rows == found.rows)
        return found

    def _evidence(self, entry: Entry) -> Found:
        if (own := self._own(entry)) >= 0:
            return Found([own])
        if rows := self._by_number(entry):
            return Found(rows)
        title = entry.title
        if title is None and not (entry.id or "0").isdigit():
            title = entry.id
        if title is None or entry.series or (title == entry.id and title.isdigit()):
            return _NOTHING
        texts = [text for text in (entry.original, title) if text]
        year = titles.name_and_year(title, entry.year)[1]
        if entry.author:  # a book's year is its edition's, and its author says more
            found = self.index.look_up(texts, None)
            if any(authors := [self.items["authors"][row].to_list() for row in found.rows]):
                pairs = zip(found.rows, authors, strict=True)
                return replace(found, rows=[r for r, names in pairs if _wrote(entry.author, names)])
            if len(found.rows) == 1:
                return found
        found = self.index.look_up(texts, year)
        for name, ours in ("imdb", entry.imdb), ("tmdb", entry.tmdb):
            if ours and any(self.items[name][row] for row in found.rows):
                # Another id nearly always means another film, but the sites do merge entries.
                return Found([r for r in found.rows if self.index.years[r] == year], sure=False)
        return found

    def _own(self, entry: Entry) -> int:
        """The row of the entry's id. Ids differ between data sets, so all else must agree."""
        if entry.id is None or (row := self.ids.row(entry.id)) < 0:
            return -1
        title, year, imdb, tmdb = self._faces[row]
        same = (entry.title or "").strip() == (title or entry.id).strip() and entry.year == year
        agree = entry.imdb in (None, imdb) and entry.tmdb in (None, tmdb)
        return row if (entry.title is None or same) and agree else -1

    def _by_number(self, entry: Entry) -> list[int]:
        """By IMDb id, TMDB id or ISBN. TMDB numbers its series apart from its films."""
        tmdb = None if entry.series else entry.tmdb
        for name, ours in ("imdb", entry.imdb), ("tmdb", tmdb), ("isbn", _book(entry.isbn)):
            if ours and (rows := self._numbers[name].get(ours)):
                return rows
        return []

    @cached_property
    def _faces(self) -> list[tuple[Any, ...]]:
        return self.items.select("title", "year", "imdb", "tmdb").rows()

    @cached_property
    def _numbers(self) -> dict[str, dict[Any, list[int]]]:
        ids = self.items["item"]
        isbns = self.items["isbn"].fill_null(ids.set(ids.str.len_chars() < 10, None))
        columns = {"imdb": self.items["imdb"], "tmdb": self.items["tmdb"]}
        numbers: dict[str, dict[Any, list[int]]] = {}
        for name, values in (*columns.items(), ("isbn", map(_book, isbns))):
            for row, value in enumerate(values):
                numbers.setdefault(name, {}).setdefault(value, []).append(row)
        return numbers


def _filmlike(origin: str, title: str) -> bool:
    """A novel may share its film's name and year, but is not written as "Psycho (1960)"."""
    return origin.startswith("film") or titles.split_year(title)[1] is not None


def _book(isbn: str | None) -> str | None:
    """The digits that a book's ISBN-10 and ISBN-13 share."""
    if not isbn or not re.fullmatch(r"\d{6,12}[\dXx]", digits := re.sub(r"[-\s]", "", isbn)):
        return None
    return digits.zfill(10)[:-1].removeprefix("978" if len(digits) == 13 else "")


def _wrote(author: str, names: list[str]) -> bool:
    """Whether an author is among them, however the initials and the order are written."""
    ours, *theirs = (
        {word for word in titles.plain(name).split() if len(word) > 1 or word.isdigit()}
        for name in (author, *names)
    )
    return any(ours <= words or words <= ours for words in theirs)


def closest(results: Sequence[Found]) -> list[Found]:
    """A looser match never takes an item that a closer one has: it is left in doubt."""
    best: dict[int, int] = {}
    for found in results:
        if found.status == "matched":
            best[found.rows[0]] = min(found.looseness, best.get(found.rows[0], found.looseness))
    return [
        replace(found, sure=False)
        if found.status == "matched" and found.looseness > best[found.rows[0]]
        else found
        for found in results
    ]
