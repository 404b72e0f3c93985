import json
from datetime import date
from functools import reduce

import numpy as np
import polars as pl
import pytest

from recsys import (
    RecsysError,
    Upload,
    check_items,
    load_items,
    load_ratings,
    preview,
    preview_items,
)
from recsys.dataset.catalogue import ITEM_SCHEMA
from recsys.storage.event_entries import entries_of_events, events_of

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
    assert {column.name: column.to_list() for column in catalogue.frame[:, len(ITEM_SCHEMA) :]} == {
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
    assert "i.csv, line 3: 'ask' is not a number, so 'price' is kept as text" in notices[-1]


def test_a_last_column_of_titles_may_hold_unquoted_commas():
    titles = items("1,1981,Harbour\n2,1984,10,000 Mills, Part Two\n3,1985,Road\n")["title"]
    assert titles.to_list() == ["Harbour", "10,000 Mills, Part Two", "Road"]


def test_any_detail_can_be_stated_or_denied():
    events = Upload("e.csv", b"user,item\na,1\n")
    books = Upload("i.csv", b"id,title,class,shelf,year\n1,Emma,Paperback,Classics,2019\n")
    assert preview_items(books)[1]["genres"] == "class"
    stated = {"genres": "shelf", "year": "none"}
    frame = load_ratings(events, items=books, items_detail_columns=stated).catalogue.frame
    assert frame.select("genres", "year").rows() == [(["Classics"], None)]
    with pytest.raises(RecsysError, match="no standard detail 'colour'"):
        load_ratings(events, items=books, items_detail_columns={"colour": "shelf"})


def test_columns_are_previewed_and_stated():
    text = "key,what,title\n1,Heat,Mr\n2,Alien,Ms\n"
    rows, guesses = preview_items(Upload("i.csv", text.encode()), 1)
    assert (rows.rows(), guesses["title"]) == ([("1", "Heat", "Mr")], "title")
    stated = items(text, items_id_column="key", items_title_column="2")
    assert stated.select("item", "title").rows() == [("1", "Heat"), ("2", "Alien")]
    rows, guesses = preview(Upload("e.csv", b"who,sku,qty,order date\na,1,2,2024-01-31\n"))
    found = {"item": "sku", "weight": "qty", "time": "order date"}
    assert guesses == dict.fromkeys(["user", "rating", "event", "basket"]) | found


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


def test_a_stated_column_of_ids_must_match_something():
    with pytest.raises(RecsysError, match="none of the 2 items"):
        load("key,title\n8,Heat\n", items_id_column="key")


@pytest.mark.parametrize(
    "source",
    [
        Upload("i.csv", b'id,title,look\n1,A,"[0.5, -1]"\n3,C,"[2e-1, 4]"\n4,D,\n'),
        Upload("i.csv", b'id,title,look\n1,A,[ 0.5 -1. ]\n3,C,"{0.2,4}"\n4,D,[]\n'),
        Upload("i.json", b'[{"id":1,"look":[0.5,-1]},{"id":3,"look":[0.2,4]},{"id":4}]'),
        pl.DataFrame({"id": [1, 3, 4], "look": [[0.5, -1.0], [0.2, 4.0], None]}),
        pl.DataFrame({"id": [1, 3, 4], "look": np.array([[0.5, -1], [0.2, 4], [0, 0]])}),
    ],
)
def test_lists_of_floats_are_vectors_and_are_saved(source):
    catalogue = events_of(entries_of_events(load_ratings(RATINGS, items=source))).catalogue
    assert not catalogue.details and catalogue.vectors["look"].dtype == np.float32
    np.testing.assert_allclose(catalogue.vectors["look"], [[0.5, -1], [0, 0], [0.2, 4], [0, 0]])


@pytest.mark.parametrize("cell", ["[0.5]", "[0.5 1 2]", "[nan 1]", "[1e99 1]", "[0.5 x]", "soon"])
def test_a_bad_vector_is_refused_by_name(cell):
    with pytest.raises(RecsysError, match=r"line 3: '.*' in column 'look' is not a list of 2 fin"):
        load(f"id,look\n1,[0.5 1]\n2,{cell}\n3,[1.5 2]\n")


def test_lists_of_ids_or_of_sizes_are_no_vectors():
    text = "id,shelves,sizes\n1,[1 2],[7.5 8]\n2,[3 4],[7 7.5 8]\n3,[1 4],[9.5]\n"
    assert not load(text).catalogue.vectors


STOCK = """id,title,price,in_stock,added,size,look
1,Tea,{},{},{},S,{}
2,Jam,4,no,2024-02-01,40,[1.5 2]
"""
GOOD = ("3", "yes", "2024-01-31", "[0.5 1]")


def updated(events, text):
    return events.merged(load_ratings(items=Upload("new.csv", text.encode()), like=events))


@pytest.mark.parametrize(("at", "cell"), [*enumerate(["on request", "preorder", "soon", "[1.5]"])])
def test_a_bad_cell_in_a_later_file_is_refused_by_line_and_value(at, cell):
    bad = STOCK.format(*GOOD[:at], cell, *GOOD[at + 1 :])
    with pytest.raises(RecsysError) as refusal:
        updated(load(STOCK.format(*GOOD)), bad)
    assert f"new.csv, line 2: {cell!r}" in str(refusal.value)


def test_events_that_were_read_apart_cannot_spoil_a_column_either():
    with pytest.raises(RecsysError, match="Item '1': 'ask' in column 'price' is not a number"):
        load(STOCK.format(*GOOD)).merged(load(STOCK.format("ask", *GOOD[1:])))


def test_a_column_keeps_its_name_and_type():
    trained = load(STOCK.format(*GOOD))
    after = updated(trained, "id,Price,In Stock,added,size\n2,2.5,1,,38\n")
    assert after.items.schema == trained.items.cast({"price": pl.Float64}).schema
    assert after.items.select("price", "in_stock", "size").rows() == [
        (3, True, "S"),
        (2.5, True, "38"),
    ]


@pytest.mark.parametrize("delisted", ["", "9,Pie,ask,maybe,never,M,\n"])
def test_a_corrected_file_mends_a_spoilt_model(delisted):
    more = "3,Oat,5,no,2024-02-02,L,\n4,Rye,6,no,2024-02-03,L,\n"
    spoilt = load(STOCK.format("on request", "preorder", "soon", GOOD[3]) + more + delisted)
    assert spoilt.items["price"].dtype == spoilt.items["in_stock"].dtype == pl.String
    good = STOCK.format(*GOOD) + more
    assert updated(spoilt, good).items.head(4).equals(load(good).items)


def test_rows_change_only_the_cells_that_they_give():
    catalogue = load(STOCK.format(*GOOD)).catalogue
    rows = [
        {"sku": 1, "price": 2.5, "added": None},
        {"sku": "7", "name": "Pie (1999)", "in_stock": 1, "category": ["Food", "Hot, Sweet"]},
        {"sku": 2.0, "in_stock": "yes", "added": "1 March 2024", "look": [0, 1.5]},
        {"sku": 1, "price": "$2.75"},
    ]
    checked = check_items(catalogue, rows)
    assert checked[0] == {"item": "1", "price": 2.5, "added": None}
    after = catalogue.patched(json.loads(json.dumps(checked)))
    assert after.frame.select("item", "title", "price", "in_stock", "added").rows() == [
        ("1", "Tea", 2.75, True, None),
        ("2", "Jam", 4, True, date(2024, 3, 1)),
        ("7", "Pie (1999)", None, True, None),
    ]
    assert after.genres == ("Food", "Hot, Sweet") and after.frame["listed"].all()
    assert after.vectors["look"].tolist() == [[0.5, 1], [0, 1.5], [0, 0]]
    one_by_one = reduce(lambda known, row: known.patched([row]), checked, catalogue)
    assert one_by_one.frame.select(after.frame.columns).equals(after.frame)
    assert catalogue.patched([{"item": "1", "price": "ask"}]).frame.equals(catalogue.frame)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"item": 2, "price": "ask"}, "row 2: 'ask' in column 'price'"),
        ({"item": 2, "in_stock": "preorder"}, "row 2: 'preorder' in column 'in_stock'"),
        ({"item": 2, "look": [1.5]}, r"row 2: '\[1.5\]' in column 'look'"),
        ({"item": 2, "prise": 1}, "no field 'prise'. Did you mean 'price'"),
        ({"item": 2, "warehouse": "red"}, "no field 'warehouse'. To add it, update"),
        ({"price": 1}, "row 2: the item id is missing"),
    ],
)
def test_bad_rows_are_refused(row, message):
    with pytest.raises(RecsysError, match=message):
        check_items(load(STOCK.format(*GOOD)).catalogue, [{"item": 1, "price": 1}, row])


PRODUCTS = """Handle,Title,Body (HTML),Tags,Size,Variant SKU,Sale,Image Src
towel,Towel,<p>Pure <b>linen</b> &amp; dye.</p><p>Dries.</p>,"gift, home",S,T1,2,https://x.test/t.jpg
towel,,,,L,T2,,
towel,,,,XL,T3,3,
towel,,,,,,,https://x.test/t2.jpg
mug,Mug,Enamel,home,,M1,,pictures/mug.png
"""


@pytest.mark.parametrize("order", [1, -1])
def test_variants_take_their_products_details(order, tmp_path):
    rows = pl.read_csv(PRODUCTS.encode())
    rows.select(rows.columns[::order]).write_csv(tmp_path / "products.csv")
    frame = load_items(tmp_path / "products.csv").frame
    towel = ("Towel", "Pure linen & dye. Dries.", ["gift", "home"], "https://x.test/t.jpg")
    assert frame.select("item", "Sale", "title", "Body (HTML)", "tags", "picture").rows() == [
        ("M1", None, "Mug", "Enamel", ["home"], f"{tmp_path}/pictures/mug.png"),
        ("T1", 2, *towel),
        ("T2", None, *towel),
        ("T3", 3, *towel),
    ]


def test_an_untitled_item_is_no_variant_of_another_of_its_type():
    assert items("id,title,type\n1,Heat,DVD\n2,,DVD\n")["title"].to_list() == ["Heat", None]


def test_the_ids_are_whichever_column_the_events_use():
    events = pl.DataFrame({"user": "a", "item": ["towel", "mug"]})
    known = load_ratings(events, items=Upload("p.csv", PRODUCTS.encode())).items
    assert known.select("item", "title").rows() == [("mug", "Mug"), ("towel", "Towel")]


def test_a_variant_may_name_its_parent():
    text = "ID,SKU,Name,Categories,Parent\n7,h,Hat,Wear,\n8,h-r,Hat - Red,,h\n9,h-b,,,id:7\n"
    frame = load_items(Upload("p.csv", text.encode())).frame
    assert frame["title"].to_list() == ["Hat", "Hat", "Hat - Red"]
    assert frame["genres"].to_list() == [["Wear"]] * 3


def test_a_path_of_categories_gives_its_levels():
    text = 'id,category\n1,"Home > Kitchen, Dining > Small"\n2,"Toys > Kites, Home > Garden"\n'
    assert items(text)["genres"].to_list() == [
        ["Home", "Kitchen, Dining", "Small"],
        ["Toys", "Kites", "Home", "Garden"],
    ]


@pytest.mark.parametrize(
    ("heading", "cell", "picture"),
    [
        ("Bild", "https://x.test/a.JPG?w=2", "https://x.test/a.JPG?w=2"),
        ("thumbnail", "https://x.test/w_1,h_2/17", "https://x.test/w_1,h_2/17"),
        ("Images", "https://x.test/a.png, https://x.test/b.png", "https://x.test/a.png"),
        ("imageURL", "['https://x.test/a.png', 'https://x.test/b.png']", "https://x.test/a.png"),
        ("page", "https://x.test/17", None),
        ("cover", "paperback", None),
    ],
)
def test_pictures_are_told_by_their_values(heading, cell, picture):
    assert items(f'id,title,{heading}\n1,A,"{cell}"\n')["picture"][0] == picture
