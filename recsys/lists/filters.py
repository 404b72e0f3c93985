"""Which items a list may hold. A filter reads the catalogue alone, and changes nobody's taste."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from recsys.dataset.catalogue import Catalogue
from recsys.dataset.ids import as_ids, one_or_many
from recsys.errors import RecsysError
from recsys.lists.conditions import satisfying

Years = tuple[int | None, int | None]


@dataclass(frozen=True)
class Filters:
    genres: str | Iterable[str] = ()
    """Only items with any of these."""
    without_genres: str | Iterable[str] = ()
    years: Years | None = None
    """The first and last year; either may be None."""
    among: object = None
    """Only these item ids, such as a watchlist."""
    exclude: object = None
    where: str | Sequence[str] | None = None
    """A SQL condition on the catalogue's columns, or several that must all hold."""

    @property
    def is_empty(self) -> bool:
        return all(value is getattr(Filters, name) for name, value in vars(self).items())

    def allowed(self, catalogue: Catalogue) -> np.ndarray:
        """A mask of the catalogue. Ids that it does not have are passed over."""
        allowed = np.full(len(catalogue) + 1, self.among is None)
        for ids, verdict in ((self.among, True), (self.exclude, False)):
            if ids is not None:
                allowed[catalogue.ids.rows(ids)] = verdict
        tests = []
        if wanted := _named(self.genres):
            tests.append(_has_genre(catalogue, wanted))
        if unwanted := _named(self.without_genres):
            tests.append(~_has_genre(catalogue, unwanted))
        if self.years is not None and self.years != (None, None):
            tests.append(_in_years(catalogue, self.years))
        if self.where is not None:
            tests += [satisfying(catalogue, where) for where in one_or_many(self.where)]
        for test in tests:
            allowed[:-1] &= test
        return allowed[:-1]


def _named(genres: object) -> list[str]:
    return [] if genres is None or genres is Filters.genres else as_ids(genres)


def _has_genre(catalogue: Catalogue, genres: list[str]) -> np.ndarray:
    if not catalogue.genres:
        raise RecsysError("This model has no genres.", items="Give them when training,")
    wanted = {genre.casefold() for genre in genres}
    if unknown := wanted - {genre.casefold() for genre in catalogue.genres}:
        choices = ", ".join(catalogue.genres[:40])
        raise RecsysError(f"There is no genre {min(unknown)!r}. Choose from {choices}.")
    found = np.zeros(len(catalogue), bool)
    for genre, rows in catalogue.genre_rows.items():
        if genre.casefold() in wanted:
            found[rows] = True
    return found


def _in_years(catalogue: Catalogue, years: Years) -> np.ndarray:
    pair = isinstance(years, tuple | list) and len(years) == 2
    if not pair or not all(
        y is None or (isinstance(y, Integral) and 0 <= y <= 9999) for y in years
    ):
        raise RecsysError(f"The years are a first and a last, such as (1990, 1999); not {years!r}.")
    first, last = years[0] or 0, 9999 if years[1] is None else years[1]
    known = catalogue.frame["year"].to_numpy()
    if np.isnan(known).all():
        raise RecsysError("This model has no years.", items="Give them when training,")
    if first > last:
        raise RecsysError(f"The years {first} to {last} run backwards. Swap them.")
    return (first <= known) & (known <= last)
