import io
from decimal import Decimal
from uuid import UUID

import pandas as pd
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from recsys import RecsysError, Upload, csv_bytes, load_ids, load_lists, load_pairs, load_ratings
from recsys.dataset.ids import as_id

quick = settings(derandomize=True, max_examples=40, deadline=None, database=None)
TEXTS = st.text("a7.0-+=@' \t\n\x1c\x85\u2003,\"e\u0301é字", max_size=5).filter(as_id)


def upload(text):
    return Upload("f.csv", text.encode())


@quick
@given(
    st.lists(TEXTS, min_size=1, max_size=6).map(lambda texts: [*texts, "x"])
    | st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1, max_size=6)
    | st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=6)
)
def test_a_column_is_spelled_as_each_value_is(values):
    pairs = load_pairs(pl.DataFrame({"user": values, "item": "x"}))
    assert pairs["user"].to_list() == [as_id(value) for value in values]


@quick
@given(st.lists(TEXTS.map(as_id), min_size=1, max_size=6))
@example(["@u0", "'@u0", "-5", "'-5", "=1+1"])
@example(["7.0"])
def test_written_ids_read_back(ids):
    events = load_ratings(pl.DataFrame({"user": [*ids, "x"], "item": [*ids, "x"]}))
    written = Upload("f.csv", csv_bytes(pl.DataFrame({"user": ids, "item": ids, "rank": 1})))
    assert load_pairs(written, like=events).rows() == list(zip(ids, ids, strict=True))
    assert [*load_ids(written, like=events)["item"].unique(maintain_order=True)] == [
        *dict.fromkeys(ids)
    ]


def test_uuids_and_decimals_are_their_usual_text():
    key = UUID(int=7 << 120)
    parquet = io.BytesIO()
    pl.DataFrame({"user": [key.bytes], "item": [Decimal("310.00")]}).write_parquet(parquet)
    for source in Upload("f", parquet.getvalue()), pd.DataFrame({"user": [key], "item": [310.0]}):
        assert load_pairs(source).rows() == [(str(key), "310")]


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("", []),
        ("item\n", []),
        ("318", ["318"]),
        ("A-1\n2\n3\n2\n", ["A-1", "2", "3"]),
        ("3,1,2\n", ["3", "1", "2"]),
        ('["a", "b"]', ["a", "b"]),
        ("Blue Sky 2\nRed Road 3\n", ["Blue Sky 2", "Red Road 3"]),
        ("6,Heat\n", ["6"]),
        ("Product ID\n318.0\n7.0\n", ["318", "7"]),
        ("title,id\nHeat,6\n", ["6"]),
        ("6,Heat\n7,Alien\n", ["6", "7"]),
    ],
)
def test_a_file_of_ids(text, ids):
    assert load_ids(upload(text)) == ids


@pytest.mark.parametrize(
    "text",
    [
        "user,item,rank\nb,x,0\na,x,7\na,y,0\na,x,9\n",
        "user_id,item_id,score\nb,x,0.1\na,x,-2\na,y,3\n",
    ],
)
def test_lists_go_by_rank_or_by_score(text):
    assert load_lists(upload(text)).rows() == [("a", "y", 1), ("a", "x", 2), ("b", "x", 1)]


def test_lists_need_an_order():
    with pytest.raises(RecsysError, match="no column 'rank' or 'score'"):
        load_lists(upload("user,item\na,x\n"))
