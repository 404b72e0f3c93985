"""Which items a list may hold. A filter reads the catalogue alone, and changes nobody's taste."""

from numbers import Integral

import numpy as np

from recsys.dataset.catalogue import Catalogue
from recsys.dataset.events import Events
from recsys.dataset.ids import as_ids, one_or_many
from recsys.errors import RecsysError
from recsys.lists.conditions import satisfying
from recsys.lists.user_items import is_per_user
from recsys.options.lists import Filters, Years


def listable(events: Events, filters: Filters | None = None) -> np.ndarray:
    """Return a mask of the items that a list may hold, by its filters and the model's condition."""
    allowed = allowed_by(filters or Filters(), events.catalogue)
    if "where" in events.conventions:
        allowed &= satisfying(events.catalogue, events.conventions["where"])
    return allowed


def allowed_by(filters: Filters, catalogue: Catalogue) -> np.ndarray:
    """A mask of the items that pass. Ids that the catalogue does not have are passed over."""
    allowed = np.full(len(catalogue) + 1, filters.among is None)
    for ids, verdict in ((filters.among, True), (filters.exclude, False)):
        if is_per_user(ids):
            raise RecsysError(
                "Items that are named for each user hold only for users' lists and audiences. "
                "Give the items alone."
            )
        if ids is not None:
            allowed[catalogue.ids.rows(ids)] = verdict
    tests = []
    if wanted := _named(filters.genres):
        tests.append(_has_genre(catalogue, wanted))
    if unwanted := _named(filters.without_genres):
        tests.append(~_has_genre(catalogue, unwanted))
    if filters.years is not None and filters.years != (None, None):
        tests.append(_in_years(catalogue, filters.years))
    if filters.where is not None:
        tests += [satisfying(catalogue, where) for where in one_or_many(filters.where)]
    for test in tests:
        allowed[:-1] &= test
    return allowed[:-1]


def _named(genres: object) -> list[str]:
    return [] if genres is None else as_ids(genres)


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
