"""What a caller may say about a table of events."""

from collections.abc import Iterable, Mapping
from typing import TypedDict

from recsys.reading.missing import Missing


class ReadingOptions(TypedDict, total=False):
    """The keywords of `load_ratings`. None is needed unless the data leaves something unclear.

    A column is given by its name, or by its number counting from 1. "none" says that a role has
    no column, whatever the names suggest.

    Attributes:
        user_column: Who acted.
        item_column: What they acted on.
        rating_column: What they thought of it.
        time_column: When.
        weight_column: A count, quantity or duration.
        event_column: The kind of event, such as view or purchase, or a flag of 0 and 1.
        basket_column: The order or session that a row belongs to.
        meaning: What kinds and statuses mean, as `{"wishlist": "had"}`, as `"wishlist=had"` or as
            a list of such texts. The meanings are had, interest, shown, dislike, undo and ignore.
        ratings: False reads each row as a plain event.
        missing: Codes for "no value", or "none" if every value is real.
        scale: The lowest and the highest possible rating.
        encoding: That of the events and of the items. Left out, it is detected.
        query: What to read, if the source is a database.
        items_query: The same for the items. Without `items`, it asks the events' database.
        items_id_column: The column of ids in the table of items.
        items_title_column: Its column of titles.
        items_detail_columns: Its columns for any of year, genres, tags, authors, imdb, tmdb, isbn
            and picture, as `{"genres": "shelf", "year": "none"}`.
    """

    user_column: str | None
    item_column: str | None
    rating_column: str | None
    time_column: str | None
    weight_column: str | None
    event_column: str | None
    basket_column: str | None
    meaning: Mapping[str, str] | Iterable[str] | str | None
    ratings: bool
    missing: Missing
    scale: tuple[float, float] | None
    encoding: str | None
    query: str | None
    items_query: str | None
    items_id_column: str | None
    items_title_column: str | None
    items_detail_columns: Mapping[str, str] | None
