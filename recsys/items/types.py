"""Which items are the same kind of thing, and which have the same title."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from recsys.dataset.catalogue import CATEGORY_NAME, Catalogue
from recsys.items.words.english import FORMATS

_SHARED = 0.7
"""Where fewer of the items share their label with another, it is a name and not a category."""
_COARSEST = 0.3
"""Labels that two random items share more often than this, such as film or show, are no types."""
_NARROW_ITEMS, _NARROW_SHARE = 25, 0.05
"""A type with more items than both of these is a department, which holds complements too."""
_BROAD_GENRE = 1 / 3
_SUBTITLE = r"(\S)(?::\s|\s+[-–—]+\s|\s+\().*"
_ARTICLE = r"^(?:the|an?) |, (?:the|an?|l[ae]|les|el|il|der|das)$"
_SEQUEL = (
    r"(\S) (?:(?:1[0-2]|[1-9]|ii+|i?[vx]|vi+|two|three)(?: \d{1,2} \d)?(?: (?:the|a|in|an) .*)?"
    r"|(?:part|pt|vol|volume|chapter|episode) .*"
    r"|returns?|reloaded|revolutions|resurrection|forever|begins|rises|strikes (?:back|again))$"
)


@dataclass(frozen=True, eq=False)
class ItemGroups:
    """The groups that a catalogue's items fall into. Each array has a number for every item."""

    catalogue: Catalogue

    @cached_property
    def titles(self) -> np.ndarray:
        return title_codes(self.catalogue)

    @cached_property
    def types(self) -> np.ndarray:
        return item_types(self.catalogue)

    @cached_property
    def has_narrow_type(self) -> np.ndarray:
        """A mask of the items whose type is so narrow that any of it would do for them."""
        sizes = np.bincount(self.types + 1)[self.types + 1]
        return (self.types >= 0) & (sizes <= max(_NARROW_ITEMS, _NARROW_SHARE * len(sizes)))

    @cached_property
    def substitutes(self) -> np.ndarray:
        """Items share a number if they have the same narrow type, or else the same title."""
        return np.where(self.has_narrow_type, self.types + self.titles.max() + 1, self.titles)

    @cached_property
    def genres(self) -> np.ndarray:
        """An item has a bit for each of its genres. The largest genre's is the lowest of 64."""
        bits = np.zeros(len(self.catalogue), np.uint64)
        for bit, genre in enumerate(self._genre_names):
            bits[self.catalogue.genre_rows[genre]] |= np.uint64(1 << bit)
        return bits

    @cached_property
    def decades(self) -> np.ndarray:
        """The first year of each item's decade, or NaN."""
        return self.catalogue.frame["year"].to_numpy().astype(np.float32) // 10 * 10

    @cached_property
    def _genre_names(self) -> list[str]:
        rows = self.catalogue.genre_rows
        names = [name for name in rows if name.lower() not in FORMATS]
        return sorted(names, key=lambda name: -len(rows[name]))[:64]

    @cached_property
    def _telling_genres(self) -> np.uint64:
        largest = np.uint64(1)
        return ~(largest * (np.mean(self.genres & largest) > _BROAD_GENRE))

    def rarest_shared_genre(self, item: int, other: int) -> str | None:
        both = int(self.genres[item] & self.genres[other])
        return self._genre_names[both.bit_length() - 1] if both else None

    def shared_genres(self, items: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The share of each pair's genres that both have, or ¼ where either item has none.

        One more is counted against them, as one shared genre says little. The largest genre says
        nothing if over a third of the items have it: two dramas may be far apart.
        """
        mine, theirs = self.genres[items], self.genres[others]
        both = np.bitwise_count(mine & theirs & self._telling_genres)
        either = np.bitwise_count(mine | theirs)
        return np.where((mine > 0) & (theirs > 0), both / (either + 1), 0.25)


def item_types(catalogue: Catalogue) -> np.ndarray:
    """A number from 0 for each item's type, and -1 for an item that has none.

    A type is the finest category of the items file that many items share. Columns are found by
    their headings, as brands and sizes look like categories in every other way. Each one divides
    the types of the coarser ones, so "other" among soups is not "other" among soaps. Genres are
    not types, as one film is no substitute for another of its genre.
    """
    named = [column for column in catalogue.details if CATEGORY_NAME.search(column.name)]
    types = np.full(len(catalogue), -1, np.int32)
    for labels in sorted(map(_labels, named), key=lambda labels: labels.max(initial=0)):
        pairs = (types.astype(np.int64) + 1) << 32 | (labels + 1)
        finer = _numbered(pl.Series(pairs).replace(0, None))
        sizes = np.bincount(finer[finer >= 0])
        if sizes[sizes > 1].sum() >= _SHARED * sizes.sum():
            types = finer
    sizes = np.bincount(types[types >= 0])
    coarse = sizes @ (sizes - 1) > _COARSEST * sizes.sum() * (sizes.sum() - 1)
    return np.full_like(types, -1) if coarse else types


def title_codes(catalogue: Catalogue) -> np.ndarray:
    """A number from 0 for each item, which items share only if their titles read the same.

    Case, spacing and punctuation make no difference. An item with no title has its own number.
    """
    titles = catalogue.frame["title"]
    typed = titles.drop_nulls().unique()
    plain = typed.str.to_lowercase().str.extract_all(r"[\w+#]+").list.join(" ")
    numbers = pl.Series(_numbered(plain.replace("", None)))
    codes = titles.replace_strict(typed, numbers, default=-1).to_numpy(writable=True)
    untitled = codes < 0
    codes[untitled] = codes.max(initial=-1) + 1 + np.arange(untitled.sum())
    return codes


def series_keys(titles: pl.Series) -> pl.Series:
    """What a film or a book shares with the sequels named after it. Unrelated ones may share it."""
    head = pl.col("title").str.to_lowercase().str.replace(_SUBTITLE, "$1")
    words = head.str.replace(_ARTICLE, "").str.replace_all("&", " and ")
    words = words.str.extract_all(r"[\p{L}0-9]+").list.join(" ")
    stem = words.str.replace(_SEQUEL, "$1").str.replace(r"^(\S+ \S+) and the .*", "$1")
    key = stem.str.replace_all(" ", "").str.strip_suffix("s")  # Aliens
    return titles.to_frame("title").select(key).to_series()


def _labels(column: pl.Series) -> np.ndarray:
    if column.dtype == pl.List:
        column = column.list.join("|")
    return _numbered(column.cast(pl.String).replace("", None))


def _numbered(values: pl.Series) -> np.ndarray:
    """Equal values get equal numbers, in sorted order, and nulls get -1."""
    distinct = values.drop_nulls().unique().sort()
    numbers = pl.int_range(len(distinct), dtype=pl.Int32, eager=True)
    return values.replace_strict(distinct, numbers, default=-1, return_dtype=pl.Int32).to_numpy()
