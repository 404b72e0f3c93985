"""What a caller may say about a table of events."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from recsys.options import Options, option


@dataclass(frozen=True)
class ReadingOptions(Options):
    """The keywords of `load_ratings`. None is needed unless the data leaves something unclear.

    A column is given by its name, or by its number counting from 1. "none" says that a role has
    no column, whatever the names suggest.
    """

    user_column: str | None = option(None, "The name or number of the column of users.", str)
    item_column: str | None = option(None, "The column of items.", str)
    rating_column: str | None = option(None, "The column of ratings.", str)
    time_column: str | None = option(None, "The column of dates.", str)
    weight_column: str | None = option(None, "The column of counts, quantities or durations.", str)
    event_column: str | None = option(
        None, "The column of kinds of event, such as view or purchase, or a flag of 0 and 1.", str
    )
    basket_column: str | None = option(None, "The column of orders or sessions.", str)
    meaning: Mapping[str, str] | Iterable[str] | str | None = option(
        None,
        "What a kind or a status means, as in `wishlist=had`: had, interest, shown, dislike, undo "
        "or ignore.",
        str,
        most=100,
        metavar="KIND=MEANING",
    )
    ratings: bool = option(True, "Without them, each row is a plain event.")
    missing: str | float | Iterable[str | float] | None = option(
        None,
        'Numbers or phrases for "no value"; `none` if all values are real.',
        str,
        most=100,
        metavar="VALUE",
    )
    scale: tuple[float, float] | None = option(
        None, "The lowest and the highest possible rating.", tuple[float, float], metavar="LOW HIGH"
    )
    encoding: str | None = option(None, "The files' encoding. Left out, it is detected.", str)
    query: str | None = option(
        None, "A SELECT on a database, or on a file as the table `events`.", str, metavar="SQL"
    )
    items_query: str | None = option(
        None, "A SELECT for the items. Alone, it asks the events' source.", str, metavar="SQL"
    )
    where: str | None = option(
        None,
        "A SQL condition that the items of every list must meet. The model keeps it. Left out, "
        "it rules out a shop's charges; `true` allows every item.",
        str,
        metavar="SQL",
    )
    items_id_column: str | None = option(None, "The column of ids in the items file.", str)
    items_title_column: str | None = option(None, "The column of titles in the items file.", str)
    items_detail_columns: Mapping[str, str] | None = option(
        None,
        "The items' columns for any of year, genres, tags, authors, imdb, tmdb, isbn and picture, "
        'as `{"genres": "shelf", "year": "none"}`.',
        None,
    )
