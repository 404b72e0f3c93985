"""A first look at a ratings file, so that a person can confirm its columns."""

from contextlib import suppress

import polars as pl

from recsys.errors import RecsysError
from recsys.reading import movielens
from recsys.reading.columns import ALL_USUAL, choose_columns
from recsys.reading.table import Source, read_table


def preview(source: Source, rows: int = 5) -> tuple[pl.DataFrame, dict[str, str | None]]:
    """The first rows as text, and the column for `user`, `item` and `rating` where it is clear."""
    table = read_table(movielens.ratings_file(source), names=ALL_USUAL)
    top = table.rows.drop("line").head(rows).collect()
    top.columns = table.columns
    guesses: dict[str, str | None] = dict.fromkeys(("user", "item", "rating"))
    for role in guesses:
        with suppress(RecsysError):
            guesses |= choose_columns(table, {role: None})
    return top, guesses
