"""One person's films or books, from a service's export or from a plain file."""

import re
from collections import defaultdict
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from recsys.errors import RecsysError
from recsys.items.titles import YEAR
from recsys.personal.entries import DATE, FILM_SCHEMA, KINDS, Entry, entries_of, frame_of, standing
from recsys.reading.dates import read_dates
from recsys.reading.formats.table import Source, Table, Upload, is_hole, read_table, zip_members
from recsys.reading.formats.unpack import is_archive, name_of, read_bytes
from recsys.storage.writing import GUARD

__all__ = ["FILM_SCHEMA", "read_export"]

_OWN = ("kind", "low", "high", "origin", "asked", "rejected")
"""Columns that only a profile's own export has."""
_NAMES = {
    "title": ("title", "name", "movie title", "film title", "movie name", "book title"),
    "id": ("movie id", "item id", "film id", "book id", "id"),
    "isbn": ("isbn", "isbn10"),
    "isbn13": ("isbn13",),
    "author": ("author", "authors", "book author"),
    "shelf": ("exclusive shelf", "read status"),
    "show": ("show title",),
    "tmdb": ("tmdb", "tmdb id", "movie ids tmdb"),
    "either": ("item", "movie", "film", "book", "joke"),  # titles or ids
    "imdb": ("const", "imdb id", "imdb", "tconst", "movie ids imdb"),
    "original": ("original title", "original"),
    "year": ("year", "release year", "movie year", "original publication year", "year published"),
    "rating": ("your rating", "you rated", "my rating", "rating", "star rating", "score", "stars"),
    "type": ("title type", "series"),
    "date": (
        *("watched date", "date rated", "rated at", "watched at", "last watched at", "listed at"),
        *("date read", "date", "timestamp", "start time", "time"),
    ),
    "added": ("date added", "created"),
    "user": ("user", "user id", "profile name"),
    "played": ("duration", "play duration", "watch time"),
    **{name: (name,) for name in _OWN},
}
_NAMING = ("title", "id", "imdb", "tmdb", "isbn", "isbn13", "either", "original", "show")
_TRAKT = ("movie.ids.imdb", "movie.ids.trakt", "show.title")
_SERVICES = {
    "Letterboxd URI": ("film", 0.5, 5.0),
    "Const": ("film", 1.0, 10.0),  # IMDb
    "Exclusive Shelf": ("book", 1.0, 5.0),  # Goodreads
    "Read Status": ("book", 0.25, 5.0),  # The StoryGraph
    "average_rating": ("film", 0.5, 5.0),  # MovieLens
    **dict.fromkeys(_TRAKT, ("film", 1.0, 10.0)),
}
"""The column that gives each service away, and the service's medium and scale."""
_LIST = re.compile(rb"\W{0,4}Letterboxd list export.*?\n(?=\W?Position\W{1,3}Name)", re.DOTALL)
_LAST_DATE = 253_402_300_800  # the year 10000
_IN_ARCHIVE = (
    r"ratings\.csv",
    r"diary\.csv",
    r"watch(ed|list)\.csv",  # those are Letterboxd's, and the last are Trakt's
    r"(.*/)?(ratings|watched|history|(lists-)?watchlist)(-(movies|shows|history))?(-\d+)?\.json",
)
"""The files of a zipped export that say what was rated, seen or wished for."""
_SHELVES = {
    "disliked": r"(?i)(n.?t|un|never).?finish|dnf|abandon|(gave|given).?up|dropped|not.?interest",
    "watched": r"(?i)^(read|currently.reading)$",
}
"""What a shelf's name says of a book without a rating. Any other shelf is a watchlist."""
# IMDb translates its title types; "true" is from a profile's own export.
_NOT_A_FILM = (
    r"(?i)s[eé]ri|[eé]pisod|folge|podcast|game|gioco|juego|jogo|jeu|videospiel|"
    r"сериал|эпизод|シリーズ|सीरीज|^true$"
)
_EPISODE = (
    r"(?i)[:\-–] (?:(?:season|series|staffel|saison|temporada|stagione|seizoen|säsong|sezon) \d+"
    r"|(?:limited |mini-?)seri\w+)\b|\bS\d\d?[ :]?E\d\d?\b|: (?:part|volume|book|collection) \d+: "
)
"""How a viewing history marks an episode in its title, as in "A Show: Season 1: Pilot"."""
_CLIP = r"(?i)^(?:\w+_)?(?:trailer|teaser|preview|hook|recap|promo\w*|bumper|tutorial|cinemagraph)$"
_GLIMPSE = r"^0?0:0[0-4]:\d\d$"  # played for less than five minutes
_LIKE_A_RATING = r"^[-+]?\d+(?:[.,]\d+)?(?: ?/ ?\d+| ?%| stars?)?$|[★☆⭐]"
_NAMED_LIKE_A_RATING = r"(?i)rat(?:ing|ed)|score|star|thumb|like|grade|verdict|opinion"


def read_export(
    source: Source, *, encoding: str | None = None, scale: tuple[float, float] | None = None
) -> pl.DataFrame:
    """Read a row (`FILM_SCHEMA`) for each film, in the file's order.

    `low` and `high` are `scale`, or else the service's; null leaves them to the model. The `source`
    is an export or a plain list, whose `encoding` is detected if left out.
    """
    if scale and not -float("inf") < scale[0] < scale[1] < float("inf"):
        raise RecsysError("A scale is the lowest rating and then the highest, as in 1 10.")
    members = zip_members(source) if is_archive(source) else {}
    files: list[Source] = [
        members[name]
        for form in _IN_ARCHIVE
        for name in sorted(members)
        if re.fullmatch(form, name)
    ]
    chosen: dict[str, Entry] = {}
    for file in files or [source]:
        for identity, entry in _read(file, encoding, scale).items():
            # The ratings' own file has the current one, whatever the dates in a diary.
            if identity not in chosen or chosen[identity].kind != entry.kind:
                chosen[identity] = standing([chosen.get(identity, entry), entry])
    if not chosen:
        raise RecsysError(f"{name_of(source)} lists no films. Rate some, and export it again.")
    return frame_of(chosen.values())


def _read(
    source: Source, encoding: str | None, scale: tuple[float, float] | None
) -> dict[str, Entry]:
    """Read the entry that counts for each identity."""
    if (raw := read_bytes(source)).translate(None, b" \r\n") == b"[]":
        return {}
    if listed := _LIST.match(raw):  # a table about the list stands above the films
        raw = b"\n" * listed[0].count(b"\n") + raw[listed.end() :].replace(
            b"URL", b"Letterboxd URI", 1
        )
    names = [*chain(*_NAMES.values()), *_SERVICES]
    table = read_table(Upload(name_of(source), raw), encoding=encoding, names=names)
    if table.separator and table.name.lower().endswith(".json") and not table.has_header:
        raise RecsysError(
            f"{table.name} is not JSON. Remove any text around it, or export it again."
        )
    service = next((known for mark, known in _SERVICES.items() if table.find(mark)), None)
    columns = _columns(table, plain=service is None)
    if "shelf" in columns or table.find(*_TRAKT):
        columns.pop("id", None)  # the service's own for a book or a viewing, which nothing shares
    blank = pl.Series([None] * table.frame.height, dtype=pl.String)

    def text(role: str) -> pl.Series:
        cells = table.text(columns[role]) if role in columns else blank
        return cells.str.replace(GUARD, "$1") if table.separator else cells

    def numbers(role: str) -> pl.Series:
        return table.numbers(columns[role]) if role in columns else blank.cast(pl.Float64)

    def refuse(wrong: pl.Series, role: str, problem: str, **remedies: str) -> None:
        if wrong.any():
            row = wrong.arg_true()[0]
            raise table.error(row, problem.format(repr((text(role)[row] or "")[:80])), **remedies)

    title, year, rating, kind = text("title"), numbers("year"), numbers("rating"), text("kind")
    title = title.fill_null(text("original")).fill_null(text("show"))
    isbn, isbn13 = (text(role).str.extract(r"(\d[-\d ]*[\dXx])") for role in ("isbn", "isbn13"))
    tmdb = numbers("tmdb")
    if "shelf" in columns:  # Goodreads writes 0 for no rating, and has books from before the year 1
        rating, year = (cells.set((cells <= 0).fill_null(False), None) for cells in (rating, year))
    imdb = text("imdb").str.extract(r"(?i)(?:^|tt)([0-9]{1,12})(?:\.0|/.*)?$").cast(pl.Int64)
    episode = (
        title.str.normalize("NFKC").str.contains(_EPISODE)
        & year.is_null()
        & ~title.str.contains(YEAR)
    )
    medium, low, high = service or (None, None, None)
    low, high = scale or (low, high)
    films = pl.DataFrame(
        {
            "title": title,
            "year": year.fill_null(title.str.extract(YEAR).cast(pl.Float64, strict=False)),
            "imdb": imdb,
            "id": text("id")
            if service or "kind" in columns
            else text("id").fill_null(text("isbn")),
            "kind": kind.str.to_lowercase(),
            "rating": rating,
            "low": numbers("low"),
            "high": numbers("high"),
            "original": text("original"),
            "series": text("type")
            .str.contains(_NOT_A_FILM)
            .fill_null(text("show").str.contains(""))
            .fill_null(episode.set(~episode.fill_null(False), None)),
            "tmdb": tmdb,
            "isbn": isbn.fill_null(isbn13),
            "author": text("author"),
            "date": blank,
            **{role: text(role) for role in ("origin", "asked", "rejected")},
        }
    )
    rated = pl.col("rating").is_not_null()
    # Letterboxd's watched.csv and watchlist.csv differ in name alone; IMDb numbers its lists.
    wished = bool(
        re.search("(?i)(watch|wish)[-_ ]?list", Path(table.name).name)
        or (service and table.find("Position", "listed at"))
        or ("rating" not in columns and table.find("average_rating"))  # MovieLens's wishlist
    )
    usual = pl.coalesce(
        *(
            pl.when(text("shelf").str.contains(form)).then(pl.lit(k))
            for k, form in _SHELVES.items()
        ),
        pl.when(text("shelf").is_not_null()).then(pl.lit("watchlist")),
        pl.lit("watchlist" if wished else "watched"),
    )
    unrated = pl.col("kind").replace("rated", None).fill_null(usual)
    numbered = pl.when(pl.coalesce("imdb", "tmdb").is_not_null()).then(pl.lit("film"))
    films = films.with_columns(
        origin=pl.coalesce("origin", pl.lit(medium, pl.String), numbered),
        kind=pl.when(rated).then(pl.lit("rated")).otherwise(unrated),
        low=pl.when(rated).then(pl.coalesce("low", pl.lit(low))),
        high=pl.when(rated).then(pl.coalesce("high", pl.lit(high))),
    )
    refuse(
        title.is_null()
        & text("imdb").is_null()
        & films["id"].is_null()
        & tmdb.is_null()
        & films["isbn"].is_null(),
        "title",
        "there is no title or id. Add one, or remove the row.",
    )
    refuse(
        imdb.is_null() & ~is_hole(text("imdb")),
        "imdb",
        "{} is not an IMDb id. Write it like tt0133093, or leave the cell empty.",
    )
    refuse((tmdb % 1 != 0) | ~tmdb.is_between(1, 1e12), "tmdb", "{} is not a TMDB id, such as 603.")
    refuse(
        (year % 1 != 0) | ~year.is_between(1, 9999),
        "year",
        "{} is not a year. Write it like 1999, or leave the cell empty.",
    )
    refuse(~films["kind"].is_in(KINDS), "kind", f"{{}} is not a kind. Write {' or '.join(KINDS)}.")
    refuse(
        (rating < films["low"]) | (rating > films["high"]),
        "rating",
        "the rating {} is off this file's scale.",
        scale="Correct it, or state the scale",
    )
    refuse(
        text("user") != text("user").shift(),
        "user",
        "{} is a second user. Keep one person's rows, or give this file to `recsys train`.",
    )
    dated = [columns[role] for role in ("date", "added") if role in columns]
    counted = films["kind"] != "watched"
    counted |= service is not None or "kind" in columns or ~_glimpses(table, columns)
    return _newest(table, films.cast(FILM_SCHEMA), counted, dated)


def _glimpses(table: Table, columns: dict[str, str]) -> pl.Series:
    """Mark the rows of a viewing history that are trailers, or were played only for a moment."""
    forms = {column: _CLIP for column in table.columns if column not in columns.values()}
    forms |= {columns["played"]: _GLIMPSE} if "played" in columns else {}
    marked = pl.repeat(False, table.frame.height, eager=True)
    for column, form in forms.items():
        marked |= table.text(column).str.contains(form).fill_null(False)
    return marked


def _newest(
    table: Table, films: pl.DataFrame, counted: pl.Series, columns: list[str]
) -> dict[str, Entry]:
    """Choose among each film's `counted` rows, dated by the first column that has a date for each.

    Where day and month could be either way round, both ways must choose the same ratings, and
    the earlier date is kept, so that a doubt never overwrites a newer rating.
    """
    seconds, problem = np.full((2, len(films)), np.nan), ""
    for column in columns:
        dates, wanted = read_dates(table, column), np.isnan(seconds[0])
        readings = np.stack([dates.times, dates.times if dates.rival is None else dates.rival])
        if (np.abs(readings[:, wanted]) > _LAST_DATE).any():
            raise RecsysError(f"{dates.problem or f'{table.name}: {column!r} holds no dates'}.")
        seconds[:, wanted], problem = readings[:, wanted], problem or dates.problem

    def chosen(times: np.ndarray) -> dict[str, Entry]:
        stamps = pl.Series(times * 1000, nan_to_null=True)
        dates = stamps.round().cast(pl.Datetime("ms")).dt.to_string(DATE)
        rows = defaultdict(list)
        for entry in entries_of(films.with_columns(date=dates).filter(counted)):
            rows[entry.identity].append(entry)
        return {identity: standing(entries) for identity, entries in rows.items()}

    if not problem:
        return chosen(seconds[0])
    one, other, earlier = map(chosen, (*seconds, np.fmin(*seconds)))
    if any(entry.rating != other[identity].rating for identity, entry in one.items()):
        raise RecsysError(f"{problem}.")
    return {key: entry._replace(date=earlier[key].date) for key, entry in one.items()}


def _columns(table: Table, *, plain: bool) -> dict[str, str]:
    """Give each column its role, by name or, in a narrow table, by place."""
    found = {role: column for role, names in _NAMES.items() if (column := table.find(*names))}
    if "kind" not in found or "low" not in found:  # not a profile's own export
        found = {role: found[role] for role in found if role not in _OWN}
    others = [
        column
        for column, typed in zip(table.columns, table.header, strict=True)
        if column not in found.values() and not re.fullmatch(r"|Unnamed: \d+", typed)
    ]
    if found.keys().isdisjoint(_NAMING):
        if not plain or not others or len(others) > (2 if table.has_header else 3):
            raise RecsysError(
                f"{table.name} has no column of titles or ids among {', '.join(table.columns)}. "
                "Put `title` or `id`, and `rating`, above the columns."
            )
        found["either"] = others.pop(0)
        if len(others) == 2:
            first_is_year = table.text(others[0]).str.contains(r"^(1[5-9]|20)\d\d$").all()
            found["year"] = others.pop(0 if first_is_year else 1)
    if "date" in found and len(others) > 1 and not any(_may_rate(table, x) for x in others):
        others = []  # a viewing history
    if plain and "rating" not in found and others:
        if len(others) > 1:
            raise RecsysError(
                f"{table.name} has no column of ratings among {', '.join(table.columns)}. "
                "Call it `rating`; for films without ratings, keep only `title` and `year`."
            )
        found["rating"] = others[0]
    if either := found.pop("either", None):
        cells = table.text(either)
        if cells.str.contains(r"^tt\d+$").all():
            found.setdefault("imdb", either)
        elif "title" in found or ("year" not in found and cells.str.contains(r"^\S*\d\S*$").all()):
            found.setdefault("id", either)
        else:
            found["title"] = either
    return found


def _may_rate(table: Table, column: str) -> bool:
    named = re.search(_NAMED_LIKE_A_RATING, column)
    return bool(named or table.text(column).str.contains(_LIKE_A_RATING).any())
