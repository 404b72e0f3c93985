"""Rebuild the bundled sample from ml-latest-small, as `recsys download` fetches it."""

from pathlib import Path

import polars as pl
import typer

from recsys import load_ratings
from recsys.reading.movielens import SAMPLE


def build(source: Path = Path("data/ml-latest-small"), folder: Path = SAMPLE) -> None:
    """Write the sample into `folder`, with the links and the tags as columns of its films."""
    films = load_ratings(source).items.select(
        pl.col("item").cast(int).alias("movieId"), "title", "genres", "tags", "imdb", "tmdb"
    )
    films.sort("movieId").write_parquet(folder / "movies.parquet", compression_level=19)
    ratings = pl.read_csv(source / "ratings.csv")
    ratings.write_parquet(folder / "ratings.parquet", compression_level=19)


if __name__ == "__main__":
    typer.run(build)
