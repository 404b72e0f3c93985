"""An entry says what one person did with one item, and carries its rating's own scale."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from recsys.dataset.scale import Scale
from recsys.items.titles import display_title, name_and_year, split_year

KINDS = ("watchlist", "disliked", "watched", "rated")  # each says more than the one before
DATE = "%Y-%m-%d %H:%M:%S%.3f"
_OUT_OF = (5, 10, 100)
_STRAY_SHARE, _MOST_STRAYS = 0.01, 20


class Entry(NamedTuple):
    """A film, a book or any other item, and what the person did with it."""

    title: str | None = None  # as typed
    year: int | None = None
    imdb: int | None = None
    id: str | None = None  # in the catalogue of its origin
    kind: str = "watched"  # one of KINDS
    rating: float | None = None
    low: float | None = None  # the scale of the rating; None means the model's
    high: float | None = None
    original: str | None = None  # the title in its own language
    series: bool | None = None  # true for a series, an episode or a game
    tmdb: int | None = None
    isbn: str | None = None
    author: str | None = None
    date: str | None = None  # in UTC, as DATE, so that text order is time order
    origin: str | None = None  # see origins.py
    asked: str | None = None  # the identities that it stands for, separated by tabs
    rejected: str | None = None  # keys of the items that it is not, separated by spaces

    @property
    def identity(self) -> str:
        """A text that is equal for entries that are plainly the same, whatever the catalogue."""
        if self.imdb:
            return f"tt{self.imdb}"
        face = (*name_and_year(self.title or "", self.year), self.id, self.tmdb, self.isbn)
        return "|".join(" ".join(str(part or "").split()) for part in (*face, self.author))

    @property
    def identities(self) -> set[str]:
        return {self.identity, *(self.asked.split("\t") if self.asked else ())}

    @property
    def is_unbound(self) -> bool:
        """Whether it belongs to no catalogue, like a file's row or an entry of format 1."""
        return ":" not in (self.origin or "")

    @property
    def label(self) -> str:
        """The name to show for it, with its year."""
        ids = self.id or self.isbn or (f"tt{self.imdb:07}" if self.imdb else f"TMDB {self.tmdb}")
        name = self.title or ids
        return f"{name} ({self.year})" if self.year and not split_year(name)[1] else name

    def is_called(self, text: str) -> bool:
        """Whether it has this very title, as typed or as shown, and its year if one is given."""
        (name, year), (ours, made) = (name_and_year(display_title(t)) for t in (text, self.label))
        return name == ours and year in (None, made)

    def gives_way_to(self, later: "Entry") -> bool:
        """The kind that says more wins; then the newer entry, or else the one stored later."""
        if self.kind != later.kind:
            return KINDS.index(self.kind) < KINDS.index(later.kind)
        return not (self.date and later.date) or self.date <= later.date


_TYPES = {"year": pl.Int32, "imdb": pl.Int64, "tmdb": pl.Int64, "series": pl.Boolean}
_TYPES |= dict.fromkeys(("rating", "low", "high"), pl.Float64)
FILM_SCHEMA = pl.Schema({name: _TYPES.get(name, pl.String)() for name in Entry._fields})


def entries_of(films: pl.DataFrame) -> list[Entry]:
    return [Entry(*row) for row in films.select(Entry._fields).rows()]


def frame_of(entries: Iterable[Entry]) -> pl.DataFrame:
    return pl.DataFrame([tuple(entry) for entry in entries], FILM_SCHEMA, orient="row")


def standing(entries: Iterable[Entry]) -> Entry:
    """Return the entry that counts, of several for one thing in the order they were stored."""
    return reduce(lambda old, new: new if old.gives_way_to(new) else old, entries)


def as_item(entry: Entry, item: Entry) -> Entry:
    """Say of `item` what `entry` says. The result also answers to the entry's identity."""
    said = {name: getattr(entry, name) for name in ("kind", "rating", "low", "high", "date")}
    return answering(item._replace(**said), [entry])


def answering(entry: Entry, others: Sequence[Entry]) -> Entry:
    """Let `entry` stand for `others`, so that an import of any of them finds it."""
    asked = entry.identities.union(*(other.identities for other in others)) - {entry.identity}
    return entry._replace(asked="\t".join(sorted(asked)) or None)


def without_strays(ratings: np.ndarray, scale: Scale) -> Scale:
    """Narrow a scale that a few strays have widened, such as one 10 or one -1 among five stars."""
    few = min(_MOST_STRAYS, _STRAY_SHARE * np.count_nonzero(~np.isnan(ratings)))
    low, high = scale
    if low < 0 and 0 < np.count_nonzero(ratings < 0) <= few:
        low = float(ratings[ratings >= 0].min())
    for top in (top for top in _OUT_OF if top < high):
        if 0 < np.count_nonzero(ratings > top) <= few < np.count_nonzero(ratings == top):
            return low, float(top)
    return low, high


def converted(entry: Entry, scale: Scale | None) -> float | None:
    """Return an entry's rating on another scale."""
    if entry.rating is None or scale is None:
        return None
    if entry.low is None or entry.high is None or (entry.low, entry.high) == scale:
        return entry.rating
    bottom, top = scale
    if _counts_up(entry.low, entry.high) and _counts_up(bottom, top):
        value = entry.rating * top / entry.high
    else:
        share = (entry.rating - entry.low) / span if (span := entry.high - entry.low) else 0.5
        value = bottom + share * (top - bottom)
    return min(max(value, bottom), top)


def _counts_up(low: float, high: float) -> bool:
    """Stars and marks out of ten count up from nothing, wherever their lowest step is."""
    return low >= 0 and high > 0 and (low <= high / 4 or high in _OUT_OF)
