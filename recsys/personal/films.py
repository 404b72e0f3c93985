"""One person's films, described so that they mean the same whatever the catalogue."""

import polars as pl

from recsys.personal.titles import YEAR, split_year

KINDS = ("watchlist", "watched", "rated")  # each says more than the one before

FILM_SCHEMA = pl.Schema(
    {
        "title": pl.String(),  # as typed
        "year": pl.Int32(),
        "imdb": pl.Int64(),
        "id": pl.String(),  # in some catalogue, not necessarily the model's
        "kind": pl.String(),  # one of KINDS
        "rating": pl.Float64(),
        "low": pl.Float64(),  # the scale of the rating; null means the model's
        "high": pl.Float64(),
        "original": pl.String(),  # the title in its own language
        "series": pl.Boolean(),  # true for a series, an episode or a game
    }
)

_NAME = pl.col("title").str.replace(YEAR, "").str.strip_chars().str.to_lowercase()
IDENTITY = pl.coalesce(
    pl.col("imdb").cast(pl.String), pl.struct(_NAME, "year", "id").struct.json_encode()
)
"""Equal for rows that are the same film on their face, with no catalogue to ask."""


def is_called(text: str) -> pl.Expr:
    """Whether a row has this very title, in any case, and its year if it gives one."""
    name, year = split_year(text)
    return _NAME.eq(name.lower()) & (pl.col("year") == year if year else True)


def once(films: pl.DataFrame, by: pl.Expr = IDENTITY) -> pl.DataFrame:
    """Keep of each film the last of its rows that say the most."""
    says = pl.col("kind").cast(pl.Enum(KINDS)).to_physical().cast(pl.Int64)
    strength = says * pl.len() + pl.int_range(pl.len())
    ranked = films.with_columns(_film=by, _strength=strength)
    best = pl.col("_strength") == pl.col("_strength").max().over("_film")
    return ranked.filter(best).select(films.columns)


def converted(scale: tuple[float, float]) -> pl.Expr:
    """Each rating on another scale."""
    bottom, top = scale
    rating = pl.col("rating")
    low, high = pl.col("low").fill_null(bottom), pl.col("high").fill_null(top)
    # Stars and marks out of ten count up from nothing, wherever their lowest step is.
    out_of = low.is_between(0, high / 4) & (high > 0) & (0 <= bottom <= top / 4)
    share = ((rating - low) / (high - low)).fill_nan(0.5)
    return (
        pl.when((low == bottom) & (high == top))
        .then(rating)
        .when(out_of)
        .then(rating * top / high)
        .otherwise(bottom + share * (top - bottom))
        .clip(bottom, top)
    )
