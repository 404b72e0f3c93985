import polars as pl
import pytest

from recsys.dataset.catalogue import ITEM_SCHEMA
from recsys.errors import RecsysError
from recsys.reading.load import load_ratings
from recsys.reading.table import Upload

RATINGS = Upload("r.csv", b"user,item,rating\na,1,4\na,2,3\n")


def items(text):
    return load_ratings(RATINGS, items=Upload("i.csv", text.encode())).items


def test_the_catalogue_has_all_rated_and_all_listed_items():
    catalogue = items("id,title,genres\n1,Heat (1995),Crime|Drama\n10,=1+1,(no genres listed)\n")
    assert catalogue.schema == ITEM_SCHEMA
    assert catalogue.rows() == [
        ("1", "Heat (1995)", 1995, ["Crime", "Drama"], None, True),
        ("10", "=1+1", None, [], None, True),
        ("2", None, None, [], None, False),
    ]


@pytest.mark.parametrize(
    "text",
    [
        'IMDb,Genre,Year,Name,Product ID\ntt0113277,"Crime, Drama",1995,Heat,1\n',
        "id;movie;release date;genres;imdb_id\n1;Heat;15.12.1995;Crime|Drama;0113277\n",
        "1,Heat,1995,Crime|Drama,tt0113277\n",
    ],
)
def test_a_users_own_columns(text):
    assert items(text).row(0) == ("1", "Heat", 1995, ["Crime", "Drama"], 113277, True)


def test_a_title_that_is_also_a_column_name_makes_no_header():
    titles = items("a,Heat\nb,Show\n1,Alien\n")["title"]
    assert titles.to_list() == ["Alien", None, "Heat", "Show"]


def test_titles_stay_as_typed():
    titles = ["<b>Bold</b> (2001)", "[red]x[/red] $5"]
    frame = pl.DataFrame({"item": [1, 2], "title": titles, "genres": [["A", "B"], []]})
    catalogue = load_ratings(RATINGS, items=frame).items
    assert catalogue.select("title", "genres").rows() == [(titles[0], ["A", "B"]), (titles[1], [])]


def test_ratings_may_carry_their_own_titles():
    text = b"user,name,item,title,genres,rating\na,Ann,1,,,4\nb,Bo,1,Heat (1995),Crime,3\n"
    row = load_ratings(Upload("r.csv", text)).items.row(0)
    assert row == ("1", "Heat (1995)", 1995, ["Crime"], None, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,title\n01,Heat\n", "none of the 2 rated items.*'01'"),
        ("id,title\n1,Heat\n1,Heat\n1,Alien\n", "line 4: item '1' is listed again"),
        ("id,title\n1,Heat\n,Alien\n", "line 3: the item id is missing"),
        ("key,year\n1,1995\n", "no column of item ids"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(RecsysError, match=message):
        items(text)
