"""One person's films from a Letterboxd, IMDb or MovieLens export, or from a plain file."""

import re
from itertools import chain
from pathlib import Path

import polars as pl

from recsys.errors import RecsysError
from recsys.personal.films import FILM_SCHEMA, IDENTITY, KINDS, once
from recsys.personal.titles import YEAR
from recsys.reading.table import Source, Table, is_hole, read_table, zip_members
from recsys.reading.unpack import is_archive, name_of

__all__ = ["FILM_SCHEMA", "read_export"]

_NAMES = {
    "title": ("title", "name", "movie title", "film title", "movie name", "book title"),
    "id": ("movie id", "item id", "film id", "book id", "isbn", "id"),
    "either": ("item", "movie", "film", "book", "joke"),  # titles or ids
    "imdb": ("const", "imdb id", "imdb", "tconst"),
    "original": ("original title", "original"),
    "year": ("year", "release year"),
    "rating": ("your rating", "you rated", "my rating", "rating", "score", "stars"),
    "type": ("title type", "series"),
    "date": ("watched date", "date rated", "date"),
    "user": ("user", "user id"),
    **{name: (name,) for name in ("kind", "low", "high")},
}
_SERVICES = {"Letterboxd URI": (0.5, 5.0), "Const": (1.0, 10.0), "average_rating": (0.5, 5.0)}
"""The column that gives each service away, and the service's scale."""
_LETTERBOXD = ("ratings.csv", "diary.csv", "watched.csv", "watchlist.csv")
# IMDb translates its title types; "true" is from a profile's own export.
_NOT_A_FILM = (
    r"(?i)s[eé]ri|[eé]pisod|folge|podcast|game|gioco|juego|jogo|jeu|videospiel|"
    r"сериал|эпизод|シリーズ|सीरीज|^true$"
)
_GUARD = r"^'('*\s*[=+\-@])"  # the apostrophe that keeps a cell from running as a formula


def read_export(
    source: Source, *, encoding: str | None = None, scale: tuple[float, float] | None = None
) -> pl.DataFrame:
    """A row (`FILM_SCHEMA`) for each film, in the file's order.

    `low` and `high` are `scale`, or else the service's; null leaves them to the model.
    """
    if scale and not -float("inf") < scale[0] < scale[1] < float("inf"):
        raise RecsysError("--scale takes the lowest rating and then the highest, as in 1 10.")
    members = zip_members(source) if is_archive(source) else {}
    files: list[Source] = [members[name] for name in _LETTERBOXD if name in members]
    parts = [_read(file, encoding, scale) for file in files or [source]]
    # Of equal rows the last counts, so ratings.csv, which has the current rating, goes last.
    chosen = once(pl.concat(reversed(parts)))
    if chosen.is_empty():
        raise RecsysError(f"{name_of(source)} lists no films. Rate some, and export it again.")
    order = pl.concat(parts).select(_film=IDENTITY).unique(maintain_order=True)
    ordered = order.join(chosen.with_columns(_film=IDENTITY), on="_film", maintain_order="left")
    return ordered.select(FILM_SCHEMA.names())


def _read(source: Source, encoding: str | None, scale: tuple[float, float] | None) -> pl.DataFrame:
    table = read_table(source, encoding=encoding, names=[*chain(*_NAMES.values()), *_SERVICES])
    service = next((scale for mark, scale in _SERVICES.items() if table.find(mark)), None)
    columns = _columns(table, plain=service is None)
    blank = pl.Series([None] * table.frame.height, dtype=pl.String)

    def text(role: str) -> pl.Series:
        cells = table.text(columns[role]) if role in columns else blank
        return cells.str.replace(_GUARD, "$1") if table.separator else cells

    def numbers(role: str) -> pl.Series:
        return table.numbers(columns[role]) if role in columns else blank.cast(pl.Float64)

    def refuse(wrong: pl.Series, role: str, problem: str) -> None:
        if wrong.any():
            row = wrong.arg_true()[0]
            raise table.error(row, problem.format(repr((text(role)[row] or "")[:80])))

    title, year, rating, kind = text("title"), numbers("year"), numbers("rating"), text("kind")
    title = title.fill_null(text("original"))
    imdb = text("imdb").str.extract(r"(?i)(?:^|tt)([0-9]{1,12})(?:\.0|/.*)?$").cast(pl.Int64)
    low, high = scale or service or (None, None)
    films = pl.DataFrame(
        {
            "title": title,
            "year": year.fill_null(title.str.extract(YEAR).cast(pl.Float64, strict=False)),
            "imdb": imdb,
            "id": text("id"),
            "kind": kind.str.to_lowercase(),
            "rating": rating,
            "low": numbers("low"),
            "high": numbers("high"),
            "original": text("original"),
            "series": text("type").str.contains(_NOT_A_FILM),
        }
    )
    rated = pl.col("rating").is_not_null()
    # Letterboxd's watched.csv and watchlist.csv differ in name alone; IMDb numbers its lists.
    wished = "watchlist" in Path(table.name).name.lower() or (service and table.find("Position"))
    unrated = pl.col("kind").replace("rated", None).fill_null(KINDS[0 if wished else 1])
    films = films.with_columns(
        kind=pl.when(rated).then(pl.lit("rated")).otherwise(unrated),
        low=pl.when(rated).then(pl.coalesce("low", pl.lit(low))),
        high=pl.when(rated).then(pl.coalesce("high", pl.lit(high))),
    )
    refuse(
        title.is_null() & text("imdb").is_null() & films["id"].is_null(),
        "title",
        "there is no title or id. Add one, or remove the row.",
    )
    refuse(
        imdb.is_null() & ~is_hole(text("imdb")),
        "imdb",
        "{} is not an IMDb id. Write it like tt0133093, or leave the cell empty.",
    )
    refuse(
        (year % 1 != 0) | ~year.is_between(1, 9999),
        "year",
        "{} is not a year. Write it like 1999, or leave the cell empty.",
    )
    refuse(~films["kind"].is_in(KINDS), "kind", f"{{}} is not a kind. Write {' or '.join(KINDS)}.")
    refuse(
        (rating < films["low"]) | (rating > films["high"]),
        "rating",
        "the rating {} is off this file's scale. Correct it, or use --scale LOW HIGH.",
    )
    refuse(
        text("user") != text("user").shift(),
        "user",
        "{} is a second user. Keep one person's ratings, or give this file to `recsys train`.",
    )
    return _by_date(films.cast(FILM_SCHEMA), text("date"))


def _by_date(films: pl.DataFrame, dates: pl.Series) -> pl.DataFrame:
    """Give a film's rated rows its latest rating, as a diary may be filled in out of order."""
    if not dates.str.contains(r"^\d{4}-\d\d-\d\d").all():
        return films
    rating = pl.col("rating")
    latest = rating.sort_by("_date", maintain_order=True).drop_nulls().last().over(IDENTITY)
    dated = films.with_columns(_date=dates)
    return dated.with_columns(rating=pl.when(rating.is_not_null()).then(latest)).drop("_date")


def _columns(table: Table, *, plain: bool) -> dict[str, str]:
    """Which column plays which role: by name, or in a narrow table by place."""
    found = {role: column for role, names in _NAMES.items() if (column := table.find(*names))}
    if "kind" not in found or "low" not in found:  # not a profile's own export
        found = {role: found[role] for role in found if role not in ("kind", "low", "high")}
    others = [
        column
        for column, typed in zip(table.columns, table.header, strict=True)
        if column not in found.values() and not re.fullmatch(r"|Unnamed: \d+", typed)
    ]
    if not found.keys() & {"title", "id", "imdb", "either", "original"}:
        if not plain or not others or len(others) > (2 if table.has_header else 3):
            raise RecsysError(
                f"{table.name} has no column of titles or ids among {', '.join(table.columns)}. "
                "Put `title` or `id`, and `rating`, above the columns."
            )
        found["either"] = others.pop(0)
        if len(others) == 2:
            first_is_year = table.text(others[0]).str.contains(r"^(1[5-9]|20)\d\d$").all()
            found["year"] = others.pop(0 if first_is_year else 1)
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
