import numpy as np
import polars as pl
import pytest

from recsys.items.search import TitleIndex
from recsys.personal.exports import read_export
from recsys.personal.matching import Matcher
from recsys.reading.formats.table import Upload
from recsys.reading.load import load_ratings
from recsys.reading.movielens import SAMPLE

# Model-labelled: titles as Letterboxd spells them, and the item that each one is.
EXPORT = """Name,Year,Rating,Expected
Return of the Jedi,1983,4,1210
The Godfather Part II,1974,5,1221
The Lord of the Rings: The Two Towers,2002,4,5952
La Haine,1995,4,97
Mad Max 2,1981,3,3703
8½,1963,5,1251
Three Colours: Blue,1993,4,307
Cinema Paradiso,1988,4,1172
Toy Story 4,2019,3,
Aladdin,2019,2,
"""


@pytest.fixture(scope="module")
def sample():
    return load_ratings(SAMPLE)


def test_the_sample_is_whole(sample):
    assert (len(sample), *sample.matrix.shape, sample.scale) == (100_836, 610, 9742, (0.5, 5))
    title, year, genres = sample.items.filter(item="2571").select("title", "year", "genres").row(0)
    assert (title, year, genres) == ("Matrix, The (1999)", 1999, ["Action", "Sci-Fi", "Thriller"])


def test_the_sample_has_tags_and_not_who_wrote_them(sample):
    assert sample.items.filter(item="1")["tags"].to_list() == [["pixar", "fun"]]
    assert not sample.items["title"].has_nulls()
    assert [*pl.read_parquet_schema(SAMPLE / "movies.parquet")] == [
        *("movieId", "title", "genres", "tags", "imdb", "tmdb")
    ]


def test_the_sample_has_the_ids_of_other_services(sample):
    series = sample.items.filter(title="Band of Brothers (2001)")
    assert series["imdb"].to_list() == [185906]
    assert sample.items.filter(item="1").select("imdb", "tmdb").row(0) == (114709, 862)


def test_an_export_matches_by_title(sample):
    matcher = Matcher(TitleIndex(sample.catalogue, np.bincount(sample.matrix.indices)))
    films = read_export(Upload("mine.csv", EXPORT.encode()))
    expected = [line.rpartition(",")[2] or None for line in EXPORT.splitlines()[1:]]
    assert matcher.match(films, sample.scale)["item"].to_list() == expected
