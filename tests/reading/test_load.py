import csv
import gzip
import io
import itertools
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from recsys.errors import RecsysError
from recsys.reading import dates
from recsys.reading.formats.table import Upload
from recsys.reading.load import load_pairs, load_ratings

HEADER = "user,item,rating,date\n"
MANY = "user,item,rating\n" + "".join(f"u{n},i{n % 4},{1 + n % 5}\n" for n in range(30))


def upload(text):
    return Upload("r.csv", text.encode())


def load(text, **options):
    return load_ratings(upload(text), **options)


def seconds(*when):
    return datetime(*when, tzinfo=UTC).timestamp()


def test_ids_are_text_and_sorted_as_text():
    ratings = load("user,item,rating\n7,1e3,1\nnull,10,2\n007,9,0\nNA,9,-1\n7,9,3\n")
    assert ratings.frame().rows() == [
        ("007", "9", 0),
        ("7", "1e3", 1),
        ("7", "9", 3),
        ("NA", "9", -1),
        ("null", "10", 2),
    ]
    assert (ratings.matrix.indices.dtype, ratings.matrix.dtype) == ("int32", "float64")


@pytest.mark.parametrize(
    "text",
    [
        "1 20 4.5\n2 10 3\n",
        "1::20::4.5::0\n2::10::3::0\n",
        "My ratings\n1,20,4.5\n2,10,3\n",
        "First quarter, all;;\n;;\n Stars ;Movie ID;CUSTOMER_ID\n4,5;20;1\n3;10;2\n;;\n",
        "Exported,2024-01-01,\nuser,item,rating\n1,20,4.5\n2,10,3\n",
        ",userId,movieId,note,rating\n0,1.0,20,x,4.5\n1,2.0,10,,3.0\n",
    ],
)
def test_ordinary_layouts(text):
    ratings = load(text)
    assert ratings.frame().rows() == [("1", "20", 4.5), ("2", "10", 3)]
    assert not ratings.dated


def test_frames():
    when = [datetime(2024, 1, 2, 3, tzinfo=UTC), datetime(2024, 5, 6, tzinfo=UTC)]
    columns = {"user": [1, 2], "item": [20.0, 10.0], "rating": [4.5, 3], "time": when}
    for frame in (pl.DataFrame(columns), pd.DataFrame(columns).set_index(["user", "item"])):
        ratings = load_ratings(frame)
        assert ratings.frame().drop("time").rows() == [("1", "20", 4.5), ("2", "10", 3)]
        assert ratings.rows.times.tolist() == [seconds(2024, 1, 2, 3), seconds(2024, 5, 6)]


def test_columns_are_stated_by_name_or_number():
    named = load("Liking,What,Who\n4,b,a\n", user_column="who", item_column="2", rating_column="1")
    assert named.frame().rows() == [("a", "b", 4)]
    assert (
        "user from 'Who' ('a'), item from 'What' ('b'), rating from 'Liking' ('4')"
        in named.notices[0]
    )


def test_repeats_are_kept_and_the_latest_or_last_rating_counts():
    dated = load(HEADER + "a,x,5,2024-06-01\na,y,1,2024-01-01\na,x,2,2024-01-03\na,x,3,\n")
    assert (len(dated), dated.matrix.toarray().tolist()) == (4, [[5, 1]])
    assert any("2 rating(s) repeat" in notice for notice in dated.notices)
    assert load("a,x,5\nb,x,1\na,x,2\n").matrix.data.tolist() == [2, 1]


def test_an_empty_rating_is_an_event():
    events = load(HEADER + "a,x,1,2024-01-01\nb,y,,\nc,x,2,2024-01-02\n")
    assert events.frame().rows() == [
        ("a", "x", 1, datetime(2024, 1, 1)),
        ("b", "y", None, None),
        ("c", "x", 2, datetime(2024, 1, 2)),
    ]
    assert "1 row(s) with no rating as events; the first is r.csv, line 3" in events.notices[2]


@pytest.mark.parametrize(
    ("text", "options", "columns"),
    [
        ("a,x\nb,y\n", {}, {}),
        ("a,x,1\nb,y,1\n", {}, {}),
        ("a,x,4\nb,y,5\n", {"ratings": False}, {}),
        ("user,item,price\na,x,4\nb,y,5\n", {}, {}),
        ("a,x,view\nb,y,buy\n", {}, {"event": ["view", "buy"]}),
        ("visitorid,event,itemid,value\na,view,x,4\nb,,y,5\n", {}, {"event": ["view", None]}),
        ("user,item,plays\na,x,40\nb,y,\n", {}, {"weight": [40, 1]}),
        ("user;item;qty\na;x;1 200\nb;y;1 300\n", {}, {"weight": [1200, 1300]}),
        ("user,item,feedback\na,x,Like\nb,y,dislike\n", {}, {"rating": [1, 0]}),
        ("^a$,*,user,item\np,q,a,x\nr,s,b,y\n", {}, {}),
        ("user,item,clicks\na,x,2\na,y,0\nb,y,1\n", {}, {"weight": [2, 1]}),
        ("user,item,rating\na,x,40\nb,y,2\n", {"weight_column": "rating"}, {"weight": [40, 2]}),
        ("a,x,20240105\nb,y,20240106\n", {}, {"time": [datetime(2024, 1, d) for d in (5, 6)]}),
        ("user,item,value,review_stars\na,x,9.99,4\nb,y,20,5\n", {}, {"rating": [4, 5]}),
        ("user,hotel_id,title,rating\na,x,Good,4\nb,y,Great,5\n", {}, {"rating": [4, 5]}),
        ("user,wine_id,order_id\na,x,1\nb,y,2\n", {}, {"basket": [1, 2]}),
        ("user,item,order_id\na,x,1\nb,y,2\n", {"basket_column": "none"}, {}),
        ("Buyer Email,Variant SKU,Zip Code\na,x,1\nb,y,2\n", {"user_column": 1}, {}),
        ("Member_number,itemDescription\na,x\nb,y\n", {}, {}),
        ("user,item,type\na,x,view\nb,y,view\n", {}, {"event": ["view", "view"]}),
        ("user,item,what\na,x,view\nb,y,buy\n", {}, {"event": ["view", "buy"]}),
        ("user,item,product_type,State\na,x,Watches,Cartago\nb,y,Baskets,Ohio\n", {}, {}),
    ],
)
def test_each_column_gets_its_role(text, options, columns):
    expected = {"user": ["a", "b"], "item": ["x", "y"]} | columns
    assert load(text, **options).frame().to_dict(as_series=False) == expected


def test_remakes_differ_by_year():
    text = "user,title,year,rating\na,Red Road,1984,1\na,Red Road,2021,5\na,Old Mill,1995,4\n"
    events = load(text)
    assert events.items.select("item", "title", "year").rows() == [
        ("Old Mill", "Old Mill", 1995),
        ("Red Road (1984)", "Red Road", 1984),
        ("Red Road (2021)", "Red Road", 2021),
    ]
    pairs = load_pairs(upload("user,title,year\nb,Red Road,2021\nb,Old Mill,1995\n"), like=events)
    assert pairs["item"].to_list() == ["Red Road (2021)", "Old Mill"]


def test_further_events_take_the_models_scale():
    trained = load(MANY, scale=(0, 10))
    for rating in (0, 1, 5):
        more = load(f"user,item,rating\nnew,i1,{rating}\n", like=trained)
        assert (more.scale, more.rows.ratings.tolist()) == ((0, 10), [rating])
    assert load("user,item\nnew,i1\n", like=trained).scale is None
    for nothing in HEADER, "[]":
        assert trained.merged(load(nothing, like=trained)).frame().equals(trained.frame())
    with pytest.raises(RecsysError, match="line 2: the rating -1 is outside the model's scale"):
        load("user,item,rating\nnew,i1,-1\n", like=trained)
    arrivals = upload("item,title\ni8,New\ni9,Newer\n")
    assert load("a,i1,3\n", items=arrivals, like=trained).shape == (1, 3)
    assert load_ratings(items=arrivals, like=trained).shape == (0, 2)


def test_thousands_marks_in_ids_stay_with_a_notice():
    ratings = load("1;1.029;3\n1;31;4\n")
    assert ratings.items["item"].to_list() == ["1.029", "31"]
    assert "'1.029' keeps its thousands marks" in ratings.notices[-1]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (MANY + "a,b,great\n", {}, "line 32: 'great'"),
        (MANY + "a,b,55\n", {}, "line 32: the rating 55 is outside.*1 to 5.*scale="),
        (MANY + "a,b,-99\n", {}, "-99 stands apart.*missing="),
        (MANY, {"scale": (1, 4)}, "line 6: the rating 5 is outside"),
        (MANY, {"scale": (5, 1)}, "is no scale"),
        (MANY, {"scale": 5}, "is no scale"),
        (MANY, {"missing": [[1]]}, "is no code"),
        (MANY + "a,9.78144E+12,3\n", {}, "line 32: the item id '9.78144E.12' is a long number"),
        (MANY + ",b,3\n", {}, "line 32: the user id is missing"),
        (MANY + "Total,7,90\n", {}, "line 32: 'Total' marks a row of totals"),
        (MANY, {"time_column": "when"}, "no column 'when'"),
        (MANY, {"user_column": "item"}, "no item column"),
        ("user,item,Note\na,b,3\nb,b,1\n", {}, "'Note'.*may not hold ratings.*rating_column="),
        ("user,item,food_rating,wine_rating\na,b,3,4\n", {}, "'food_rating'.* or 'wine_rating'"),
        ("user,wine_id,title,rating\na,b,Good,4\n", {}, "'wine_id'.* or 'title'.*item_column="),
        ("a,x,good\nb,x,bad\n", {}, "'good'. may or may not hold ratings"),
        ("user,item,rating\na,b,20240105\n", {}, "look like dates"),
        ("user,item\na,x\nuser,item\nb,y\n", {}, "line 3: the header comes again"),
        ("1:\n10,4,2005-02-10\n11,3,2005-03-10\n2:\n10,5,2005-02-11\n", {}, "a block of one item"),
        ("9,99,-6.3,-7,4.8,99,2,1\n8,5.4,-5,99,2.9,99,7,3\n", {}, "wide table"),
        ("user,item,rating\n", {}, "no rows"),
        (MANY, {"user_column": 1, "item_column": "user"}, "'user' cannot be both the user and"),
        ("user,item,rating\na,x,PG\n", {}, "'PG'.*plain event with ratings="),
        (MANY, {"meaning": "wishlist"}, "is not KIND=MEANING"),
        (MANY, {"meaning": {"wishlist": "love"}}, "cannot mean 'love'"),
        ("user,item,event\na,x,impression\n", {}, "that a user chose.*meaning="),
        ("order_id,item,rating\n1,x,4\n", {}, "no user column"),
        ("user,item\n,b\n", {}, "No row of r.csv is an event"),
        ("0,1,20,4\n1,2,10,3\n", {}, "no user column.*no item column"),
        ("4.5,20,1\n3,10,2\n", {}, "no user column"),
        (HEADER + "a,x,1,01/02/2024\na,x,2,02/01/2024\n", {}, "unclear which is the latest"),
        (HEADER + "a,x,1,2024-01-01\na,x,2,soon\n", {}, "unclear which is the latest.*'soon'"),
    ],
    ids=itertools.count(),
)
def test_refusals(text, options, message):
    with pytest.raises(RecsysError, match=message):
        load(text, **options)


@pytest.mark.parametrize(
    ("spelling", "clock"),
    [
        *[
            (day, ())
            for day in [
                "2024-01-31",
                "2024/1/31",
                "31/01/2024",
                "1/31/2024",
                "1/31/24",
                "31.01.2024",
                "31-01-2024",
                "31 Jan 2024",
                "31-Jan-24",
                "January 31st, 2024",
                "20240131",
                "45322",
                "1706659200",
                "1706659200000",
                "1,706,659,200",
            ]
        ],
        ("2024-01-31T13:05:09Z", (13, 5, 9)),
        ("2024-01-31 15:05:09.250+02:00", (13, 5, 9, 250_000)),
        ("Wed, 31 Jan 2024 13:05:09 GMT", (13, 5, 9)),
        ("1/31/2024 1:05 PM", (13, 5)),
        ("20240131T093000Z", (9, 30)),
        ("20240131T150000+0530", (9, 30)),
    ],
)
def test_date_spellings(spelling, clock):
    ratings = load(HEADER + f'a,x,1,"{spelling}"\nb,x,2,2020-02-03\n')
    assert ratings.rows.times.tolist() == [seconds(2024, 1, 31, *clock), seconds(2020, 2, 3)]


@pytest.mark.parametrize("when", [1706659200, 1706659200_000, 1.7066592e15, 20240131, 45322])
def test_one_time_is_read_as_a_column_of_them_is(when):
    assert dates.seconds(when) == dates.seconds(f"{when:.0f}") == seconds(2024, 1, 31)


def test_arrow_tables_and_parquet_with_an_offset_for_a_zone():
    times = pa.array([1706659200], pa.timestamp("s", "+05:30"))
    table, file = pa.table({"user": [1], "item": [2], "time": times}), io.BytesIO()
    parquet.write_table(table, file)
    for source in table, table.to_pandas(), Upload("r.parquet", file.getvalue()):
        assert load_ratings(source).frame().rows() == [("1", "2", datetime(2024, 1, 31))]


def test_one_clear_date_settles_the_order_of_day_and_month():
    ratings = load(HEADER + "a,x,1,01/02/2024\nb,x,2,13/02/2024\n")
    assert ratings.rows.times.tolist() == [seconds(2024, 2, 1), seconds(2024, 2, 13)]


@pytest.mark.parametrize(
    ("first", "second", "why"),
    [
        ("01/01/2024", "01/02/2024", "line 3: '01/02/2024' could be day-first or month-first"),
        ("13/01/2024", "01/14/2024", "not in the same form"),
        ("0", "0", "the same date"),
    ],
)
def test_doubtful_dates_are_set_aside(first, second, why):
    ratings = load(HEADER + f"a,x,1,{first}\nb,x,2,{second}\n")
    assert (len(ratings), ratings.dated) == (2, False)
    assert why in ratings.why_no_times


@pytest.mark.parametrize("day", ["2024-01-31", "20240131", "1706659200"])
@pytest.mark.parametrize("odd", ["", "NA", "soon", "0"])
def test_one_missing_date_leaves_the_others(day, odd):
    events = load(HEADER + f"a,x,1,{day}\nb,x,2,{odd}\n")
    np.testing.assert_equal(events.rows.times, [seconds(2024, 1, 31), np.nan])
    assert "line 3" in events.notices[2]
    pairs = load_pairs(upload(f"user,item,date\na,x,{day}\nb,x,{odd}\n"))
    np.testing.assert_equal(pairs["time"].to_numpy(), events.rows.times)


def test_doubtful_dates_settle_a_repeat_when_both_readings_agree():
    assert load(HEADER + "a,x,1,01/02/2025\na,x,2,02/01/2024\n").matrix.data.tolist() == [1]


@pytest.mark.parametrize(
    "text", ["b,x\na,y\nb,x\n", "b x 1\na y 2\nb x 3\n", "Item,User,Rating\nx,b,\ny,a,1\nx,b,no\n"]
)
def test_pairs_keep_their_order_and_repeats(text):
    assert load_pairs(upload(text)).rows() == [("b", "x"), ("a", "y"), ("b", "x")]


IDS = st.one_of(
    st.integers(0, 9999).map(str),
    st.sampled_from(["007", "NA", "1e3", "Zoë", "a b", "a,b", "a;b", 'a"b', "a|b", "x\ny"]),
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(
    ratings=st.dictionaries(st.tuples(IDS, IDS), st.integers(-4, 10), min_size=1, max_size=15),
    order=st.permutations(range(3)),
    separator=st.sampled_from(",;\t| "),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    point=st.sampled_from(".,"),
    title=st.booleans(),
    packed=st.booleans(),
)
def test_any_dialect_reads_back(
    ratings, order, separator, quoting, ending, encoding, point, title, packed
):
    rows = [("User ID", "item", "RATING")]
    rows += [(*pair, str(value / 2).replace(".", point)) for pair, value in ratings.items()]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending)
    writer.writerows([["Ratings"], []] * title + [[row[at] for at in order] for row in rows])
    content = text.getvalue().encode(encoding)
    read = load_ratings(Upload("r", gzip.compress(content) if packed else content), scale=(-2, 5))
    assert read.frame().rows() == sorted((*pair, value / 2) for pair, value in ratings.items())


PIECES = [*(bytes([byte]) for byte in b',;\t| "\n\n\r012.-a\0\xe9'), b"::", b"1,2,3\n", b"1/2/24"]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    st.sampled_from(
        [
            b"",
            b"",
            HEADER.encode(),
            b'{"a":',
            b"SQLite format 3\0",
            b"PAR1",
            b"PK\3\4",
            b"\x1f\x8b",
            b"\xff\xfe",
        ]
    ),
    st.binary(max_size=60) | st.lists(st.sampled_from(PIECES), max_size=30).map(b"".join),
)
def test_any_bytes_give_ratings_or_a_message(start, rest):
    try:
        assert len(load_ratings(Upload("r.csv", start + rest))) > 0
    except RecsysError as error:
        assert "r.csv" in str(error)


@pytest.mark.parametrize(("telling", "month"), [("25/12/2010", 3), ("12/25/2010", 1)])
def test_further_events_keep_the_first_files_conventions(telling, month):
    first = load(f"{HEADER}a,x,4,{telling}\na,y,-1,01/01/2011\nb,x,2,02/02/2011\n", missing=-1)
    later = load(f"{HEADER}a,z,-1,01/03/2011\nb,y,3,01/03/2011\n", like=first).frame()
    assert (later["rating"].to_list(), later["time"][0].month) == ([None, 3], month)


def test_further_dates_that_nothing_settles_are_refused():
    first = load(f"{HEADER}a,x,4,2010-12-25\nb,x,2,2011-02-02\n")
    with pytest.raises(RecsysError, match="day-first or month-first"):
        load(f"{HEADER}a,z,3,01/03/2011\n", like=first)


def test_the_first_two_columns_can_be_swapped():
    events = load("x,a,4\ny,a,2\n", user_column="2", item_column="1")
    assert events.frame().rows() == [("a", "x", 4), ("a", "y", 2)]
