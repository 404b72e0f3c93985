"""Which item of a catalogue an entry, an id or a typed title means."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from recsys.dataset.catalogue import ITEM_SCHEMA, SHOWN
from recsys.dataset.events import Events
from recsys.dataset.ids import IdMap, as_id
from recsys.dataset.scale import Scale
from recsys.errors import RecsysError
from recsys.items import titles
from recsys.items.search import Found, TitleIndex
from recsys.personal.films import Entry, as_item, entries_of, standing
from recsys.personal.origins import Origins
from recsys.personal.resolving import Resolver, closest
from recsys.personal.scales import converted, without_strays

CANDIDATE = pl.Struct({**{name: ITEM_SCHEMA[name] for name in SHOWN}, "ratings": pl.Int64})
MATCH_SCHEMA = pl.Schema(
    [("status", str), ("item", str), ("candidates", pl.List(CANDIDATE)), ("value", float)]
)


@dataclass(frozen=True, eq=False)
class Matcher:
    """A catalogue (`ITEM_SCHEMA`), how many people had each item, and the events behind that.

    Indexes are built on first use and never changed, so threads can share one matcher.
    """

    items: pl.DataFrame
    counts: np.ndarray
    events: Events | None = None

    @cached_property
    def ids(self) -> IdMap:
        return self.events.catalogue.ids if self.events else IdMap(self.items["item"])

    @cached_property
    def origins(self) -> Origins:
        return Origins(self.items, self.counts, self.events)

    @cached_property
    def scale(self) -> Scale | None:
        """What a person's own ratings are put on."""
        if self.events is None or self.events.scale is None:
            return None
        return without_strays(self.events.rows.ratings, self.events.scale)

    def search(self, text: str, n: int = 10) -> list[int]:
        """Catalogue rows for a whole, partial or misspelt title, or an id; the best first."""
        own = self._row(text)
        if own >= 0 and self.ids.row(text) < 0:
            return [own]
        return self._titles.search(text, n, own)

    def find(self, title_or_id: object) -> int:
        """The one catalogue row that an id, or failing that a title, names."""
        if (own := self._row(text := as_id(title_or_id))) >= 0:
            return own
        found = self._titles.look_up([text], titles.split_year(text)[1])
        if found.status == "matched":
            return found.rows[0]
        several = found.sure and len(found.rows) > 1
        rows = found.rows if several else self.search(text, 5)
        problem = f"{text!r} names several items" if several else f"No item is called {text!r}"
        if not rows:
            raise RecsysError(f"{problem}. Check the spelling, or give an id.")
        listed = "".join(
            f"\n  {item}  {titles.display_title(title or '')}".rstrip()
            for item, title in self.items[rows[:10]].select("item", "title").rows()
        )
        raise RecsysError(f"{problem}. Give the id or the full title of one of these:{listed}")

    def titled(self, text: str) -> tuple[int, str] | None:
        """The row and title of the best known item that is called so, perhaps before its year."""
        name, _, year = text.rpartition(" ")
        rows = self._titles.look_up([text], None).rows
        if not rows and name and year.isdecimal():
            rows = self._titles.look_up([name], int(year)).rows
        return (rows[0], titles.display_title(self._titles.labels[rows[0]])) if rows else None

    def namesakes(self, text: str) -> list[str]:
        """Where `text` is an id: the full titles of other items that are called so, as *300* is."""
        if (own := self.ids.row(text)) < 0:
            return []
        name = titles.name_and_year(text)[0]
        near = self.items["title"].str.to_lowercase().str.starts_with(name).arg_true()
        others = [self.items["title"][row] for row in near if row != own]
        return [title for title in others if titles.name_and_year(title)[0] == name]

    def match(self, films: pl.DataFrame, scale: Scale | None) -> pl.DataFrame:
        """`films` with `status`, `item`, `candidates`, and `value`: the rating on `scale`."""
        entries, scale = entries_of(films), self.scale or scale
        self.check(entries, scale)
        rows = [
            (*self.outcome(found), converted(entry, scale))
            for entry, found in zip(entries, closest(self.resolver.resolve(entries)), strict=True)
        ]
        return films.with_columns(pl.DataFrame(rows, MATCH_SCHEMA, orient="row"))

    def check(self, entries: Sequence[Entry], scale: Scale | None) -> None:
        for rating in (entry.rating for entry in entries if entry.low is None):
            if scale and rating is not None and not scale[0] <= rating <= scale[1]:
                raise RecsysError(
                    f"The rating {rating:g} is outside the model's scale of {scale[0]:g} to "
                    f"{scale[1]:g}.",
                    scale="State the scale of your ratings",
                )

    def outcome(self, found: Found) -> tuple[str, str | None, list[dict[str, Any]]]:
        """The status, the item, and the candidates with what tells them apart."""
        if found.status == "matched":
            return found.status, self.ids[found.rows[0]], []
        described = (
            self.items.row(row, named=True) | {"ratings": int(self.counts[row])}
            for row in found.rows[:10]
        )
        fields = [field.name for field in CANDIDATE.fields]
        return found.status, None, [{name: one[name] for name in fields} for one in described]

    def entry(self, row: int, kind: str = "watched", rating: float | None = None) -> Entry:
        """A catalogue item as an entry, which matches back to that very item."""
        item = self.items.row(row, named=True)
        entry = Entry(
            **{name: item[name] for name in ("year", "imdb", "tmdb", "isbn")},
            title=item["title"] or item["item"],
            id=item["item"],
            kind=kind,
            author=next(iter(item["authors"]), None),
            origin=self.origins.of(row),
        )
        if kind != "rated":
            return entry
        if self.scale is None:
            raise RecsysError("This model knows no ratings. Mark the item as watched instead.")
        low, high = self.scale
        if not isinstance(rating, Real) or not low <= float(rating) <= high:
            raise RecsysError(f"Give a rating from {low:g} to {high:g}.")
        return entry._replace(rating=float(rating), low=low, high=high)

    def pinned(self, entry: Entry, found: Found) -> Entry:
        """An imported entry made fit to keep: it gains its origin, a title and a scale."""
        row = found.rows[0] if found.status == "matched" else None
        if entry.rating is not None and entry.low is None:
            if self.scale is None:
                raise RecsysError(
                    "This model knows no ratings, so it cannot tell what yours are out of.",
                    scale="State their scale",
                )
            entry = entry._replace(low=self.scale[0], high=self.scale[1])
        if row is not None and not (entry.title and self.origins.names[row]):
            return as_item(entry, self.entry(row))
        if entry.origin in (None, self.origins.medium) or (row is not None and entry.is_bare):
            described = entry.title or entry.imdb or entry.tmdb or entry.isbn
            origins = self.origins
            return entry._replace(origin=origins.by_names if described else origins.by_events)
        return entry

    def _row(self, text: str) -> int:
        """The row of an id, or of an untitled item under the name that it is shown by."""
        if (row := self.ids.row(text)) < 0 and text[:5].lower() == "item ":
            row = self.ids.row(text[5:])
            return row if row >= 0 and self.items["title"][row] is None else -1
        return row

    @cached_property
    def resolver(self) -> Resolver:
        return Resolver(self.items, self.ids, self._titles, self.origins)

    @cached_property
    def _titles(self) -> TitleIndex:
        return TitleIndex(self.items, self.counts)


def latest(matches: pl.DataFrame) -> pl.DataFrame:
    """For each matched item, the row that counts."""
    matched = matches.drop_nulls("item")
    rows: dict[str, dict[Entry, int]] = defaultdict(dict)
    for at, (item, entry) in enumerate(zip(matched["item"], entries_of(matched), strict=True)):
        rows[item].pop(entry, None)
        rows[item][entry] = at
    return matched[np.sort(np.array([each[standing(each)] for each in rows.values()], np.int64))]


def doubtful(matches: pl.DataFrame) -> set[str]:
    """The items that someone may have had, going by the titles in `matches` that are ambiguous."""
    asked = matches.filter(pl.col("kind") != "watchlist")["candidates"].to_list()
    return {one["item"] for candidates in asked for one in candidates} - {*matches["item"]}


def import_notices(matches: pl.DataFrame, items: pl.DataFrame) -> list[str]:
    """What became of an import, in sentences, from its `matches` and the model's `items`."""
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
        if newest < 2023:
            notices[-1] += (
                " For films up to 2023, run `recsys download ml-32m`, then `recsys train ml-32m`."
            )
    return notices
