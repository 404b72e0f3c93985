"""Which items a list may hold. A filter reads the catalogue alone, and changes nobody's taste."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral

import numpy as np
import polars as pl

from recsys.dataset.catalogue import Catalogue
from recsys.dataset.ids import as_ids
from recsys.errors import RecsysError

Years = tuple[int | None, int | None]
MOST_WHERE = 2000
_QUOTED = re.compile(r"""('[^']*'|"[^"]*")""")
# A condition may compare, count and change case. Anything that could open a table or a file, or
# build a value of any size, is refused before the SQL parser sees it.
_FORBIDDEN = re.compile(r"""['"`$;\\\[{]|--|/\*|\|\||::|@\s*\(|\d(?!e[-+]?\d+\b)[^\W\d]\w*\s*\(""")
_WORDS = {"and", "or", "not", "in", "is", "null", "true", "false", "between", "like", "ilike"}
_FUNCTIONS = {
    *("abs", "array_contains", "array_length", "coalesce", "date", "ends_with", "length"),
    *("lower", "round", "starts_with", "trim", "upper"),
}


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
    where: str | None = None
    """A SQL condition on the catalogue's columns."""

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
            tests.append(_satisfies(catalogue, self.where))
        for test in tests:
            allowed[:-1] &= test.fill_null(False).to_numpy()
        return allowed[:-1]


def _named(genres: object) -> list[str]:
    return [] if genres is None or genres is Filters.genres else as_ids(genres)


def _has_genre(catalogue: Catalogue, genres: list[str]) -> pl.Series:
    if not catalogue.genres:
        raise RecsysError("This model has no genres.", items="Give them when training,")
    wanted = {genre.casefold() for genre in genres}
    if unknown := wanted - {genre.casefold() for genre in catalogue.genres}:
        choices = ", ".join(catalogue.genres[:40])
        raise RecsysError(f"There is no genre {min(unknown)!r}. Choose from {choices}.")
    named = [genre for genre in catalogue.genres if genre.casefold() in wanted]
    return catalogue.frame["genres"].list.eval(pl.element().is_in(named)).list.any()


def _in_years(catalogue: Catalogue, years: Years) -> pl.Series:
    pair = isinstance(years, tuple | list) and len(years) == 2
    if not pair or not all(
        y is None or (isinstance(y, Integral) and 0 <= y <= 9999) for y in years
    ):
        raise RecsysError(f"The years are a first and a last, such as (1990, 1999); not {years!r}.")
    first, last = years[0] or 0, 9999 if years[1] is None else years[1]
    if not catalogue.frame["year"].count():
        raise RecsysError("This model has no years.", items="Give them when training,")
    if first > last:
        raise RecsysError(f"The years {first} to {last} run backwards. Swap them.")
    return catalogue.frame["year"].is_between(first, last)


def _satisfies(catalogue: Catalogue, where: str) -> pl.Series:
    if not isinstance(where, str) or len(where) > MOST_WHERE:
        raise RecsysError(f"A condition is text of up to {MOST_WHERE:,} characters.")
    frame = catalogue.frame
    columns = {name.casefold(): name for name in frame.columns}

    def checked(found: re.Match[str]) -> str:
        word = found[1].casefold()
        if word in _WORDS or (word in _FUNCTIONS and (found[2] or word not in columns)):
            return found[0]
        if word in columns and not found[2]:
            return f'"{columns[word]}"'
        raise RecsysError(
            f"{found[1]!r} in the condition is not a column of the items. They are "
            f"{', '.join(frame.columns[:40])}. Put text in 'single quotes'."
        )

    parts = _QUOTED.split(where)  # the odd ones are in quotes
    if _FORBIDDEN.search(_QUOTED.sub("@", where)):
        raise RecsysError(
            f"The condition {where!r} has a stray quote, or a sign that is not allowed."
        )
    parts[::2] = [re.sub(r"\b([^\W\d]\w*)(\s*\()?", checked, code) for code in parts[::2]]
    try:
        found = frame.with_columns(pl.sql_expr("".join(parts)).alias("item")).to_series()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, ValueError) as error:
        cause = str(error).splitlines()[0]
        raise RecsysError(f"The condition {where!r} cannot be applied: {cause}") from None
    if found.dtype != pl.Boolean:
        raise RecsysError(f"The condition {where!r} must be true or false for each item.")
    return found
