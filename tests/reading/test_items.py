from datetime import date

import polars as pl
import pytest

from recsys import RecsysError, Upload, load_items, load_ratings, preview, preview_items
from recsys.dataset.catalogue import ITEM_SCHEMA

RATINGS = Upload("r.csv", b"user,item,rating\na,1,4\na,2,3\n")
USUAL = ("item", "title", "year", "genres", "imdb", "listed")


def load(text, **options):
    return load_ratings(RATINGS, items=Upload("i.csv", text.encode()), **options)


def items(text, **options):
    return load(text, **options).items


def test_the_catalogue_has_all_rated_and_all_listed_items():
    catalogue = items("id,title,genres\n1,Heat (1995),Crime|Drama\n10,=1+1,(no genres listed)\n")
    assert catalogue.schema == ITEM_SCHEMA
    assert catalogue.select(USUAL).rows() == [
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
        "1,1995,Heat,Crime|Drama,tt0113277\n",
        "id;title;year;imdb;genres\n1;Heat;1995.0;113277;['Crime', 'Drama']\n",
        "id;title;year;imdb;genres\n1;Heat;1995;113277;"
        "[{'id': 1, 'name': 'Crime'}, {'id': 2, 'name': 'Drama'}]\n",
        '[{"id": 1, "title": "Heat", "year": 1995, "imdb": 113277,'
        '"genres": [{"name": "Crime"}, {"name": "Drama"}]}]',
    ],
)
def test_a_users_own_columns(text):
    assert items(text).select(USUAL).row(0) == ("1", "Heat", 1995, ["Crime", "Drama"], 113277, True)


def test_every_other_column_is_kept_with_its_type():
    catalogue = load_items(
        Upload(
            "i.csv",
            b"sku;name;category;in_stock;vegan;price;stock;added;code;listed\n"
            b"a;Tea;Drinks;1;yes;$9,50;1;2024-01-31;007;x\n"
            b"b;Jam;Food;0;No;25;NA;;12;y\n",
        )
    )
    assert {column.name: column.to_list() for column in catalogue.details} == {
        "name": ["Tea", "Jam"],
        "category": ["Drinks", "Food"],
        "in_stock": [True, False],
        "vegan": [True, False],
        "price": [9.5, 25],
        "stock": [1, None],
        "added": [date(2024, 1, 31), None],
        "code": ["007", "12"],
        "listed_": ["x", "y"],
    }
    assert catalogue.frame.filter(pl.sql_expr("in_stock and price < 20"))["title"].item() == "Tea"


def test_books():
    catalogue = items(
        "id;Book-Author;ISBN;keywords\n"
        "1;Austen, Jane;0-14-143951-x;love, class\n2;Ann Lee, Bo Li;439023483;\n"
    )
    assert catalogue.select("authors", "isbn", "tags", "Book-Author").rows() == [
        (["Austen, Jane"], "014143951X", ["love", "class"], "Austen, Jane"),
        (["Ann Lee", "Bo Li"], "0439023483", [], "Ann Lee, Bo Li"),
    ]


@pytest.mark.parametrize(
    ("text", "titles", "notice"),
    [
        ("id,Titel\n1,Heat\n2,Alien\n", ["Heat", "Alien"], "made of 'Titel'"),
        ("id,type,size\n1,TEA,2 OZ\n2,TEA,\n", ["TEA, 2 OZ", "TEA"], "made of 'type', 'size'"),
        ("id,price\n1,3\n2,4\n", [None, None], "shown by their ids"),
    ],
)
def test_without_a_title_column_the_notice_says_what_is_shown(text, titles, notice):
    events = load(text)
    assert events.items["title"].to_list() == titles
    assert notice in events.notices[-1]


def test_an_update_without_titles_keeps_the_real_ones():
    trained = load("id,title\n1,Heat\n2,Alien\n")
    newer = load_ratings(items=Upload("i.csv", b"id,type\n1,DVD\n3,Tape\n"), like=trained)
    assert trained.merged(newer).items["title"].to_list() == ["Heat", "Alien", "Tape"]


def test_a_word_among_numbers_is_pointed_out():
    notices = load("id,title,price\n1,A,3\n2,B,ask\n3,C,4\n").notices
    assert "i.csv: 'price' is text, as it holds 'ask'." in notices


def test_a_last_column_of_titles_may_hold_unquoted_commas():
    titles = items("1,1981,Harbour\n2,1984,10,000 Mills, Part Two\n3,1985,Road\n")["title"]
    assert titles.to_list() == ["Harbour", "10,000 Mills, Part Two", "Road"]


def test_columns_are_previewed_and_stated():
    text = "key,what,title\n1,Heat,Mr\n2,Alien,Ms\n"
    rows, guesses = preview_items(Upload("i.csv", text.encode()), 1)
    assert (rows.rows(), guesses["title"]) == ([("1", "Heat", "Mr")], "title")
    stated = items(text, items_id_column="key", items_title_column="2")
    assert stated.select("item", "title").rows() == [("1", "Heat"), ("2", "Alien")]
    rows, guesses = preview(Upload("e.csv", b"who,sku,qty,order date\na,1,2,2024-01-31\n"))
    found = {"item": "sku", "weight": "qty", "time": "order date"}
    assert guesses == dict.fromkeys(["user", "rating", "event"]) | found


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
    row = load_ratings(Upload("r.csv", text)).items.select(USUAL).row(0)
    assert row == ("1", "Heat (1995)", 1995, ["Crime"], None, False)


def test_the_headlines_of_reviews_are_no_titles():
    text = b"user,item,title,rating\na,1,Great,5\nb,1,Awful,1\n"
    assert load_ratings(Upload("r.csv", text)).items["title"].to_list() == [None]


def test_ids_of_another_scheme_are_refused_unless_confirmed():
    events = pl.DataFrame({"user": "a", "item": range(20)})
    foreign = pl.DataFrame({"id": range(18, 38), "title": "x"})
    with pytest.raises(RecsysError, match=r"lists 2 of the 20 items.*among its 20"):
        load_ratings(events, items=foreign)
    assert load_ratings(events, items=foreign, items_id_column="id").shape == (1, 38)
    assert load_ratings(events, items=foreign.head(2)).shape == (1, 20)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,title\n01,Heat\n", "none of the 2 items.*'01'"),
        ("id,title,year\n1,Heat, Part Two,1995\n", "line 2: 4 cells"),
        ("id,title\n1,Heat\n1,Heat\n1,Alien\n", "line 4: item '1' is listed again"),
        ("id,title\n1,Heat\n,Alien\n", "line 3: the item id is missing"),
        ("key,year\n1,1995\n", "no column of item ids"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(RecsysError, match=message):
        items(text)
