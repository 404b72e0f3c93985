"""The same events from every kind of source."""

import gzip
import json
import traceback

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import coo_array, csr_matrix

from recsys import RecsysError, Upload, load_ratings

EVENTS = """user_id,item_id,rating,rated_at
007,1,4.5,2024-01-31 10:00:00
7,2,,2024-02-01 00:00:00
Zoë,1,1.1,
7,2,3,2024-02-03 09:30:00
"""
ITEMS = "item_id,title,price,in_stock\n1,Tea,9.5,true\n2,Jam,25,false\n"
FRAME = pl.read_csv(EVENTS.encode(), schema_overrides={"user_id": pl.String})


def expected():
    return load_ratings(Upload("e", EVENTS.encode()), items=Upload("i", ITEMS.encode()))


def assert_same(events):
    assert events.frame().equals(expected().frame())
    assert events.scale == expected().scale


def failure(source, **options):
    """All that a traceback would show."""
    with pytest.raises(RecsysError) as caught:
        load_ratings(source, **options)
    return "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "text",
    [
        FRAME.write_json(),
        FRAME.write_ndjson(),
        json.dumps({"count": 4, "data": FRAME.to_dicts()}, indent=2),
        json.dumps(FRAME.to_dict(as_series=False)),
        FRAME.to_pandas().to_json(),
        FRAME.select(pl.exclude("user_id"), user=pl.struct(id="user_id")).write_ndjson(),
    ],
    ids=range(6),
)
def test_json(text):
    assert_same(load_ratings(Upload("e", gzip.compress(text.encode()))))


def test_frames_of_any_types():
    dated = FRAME.with_columns(pl.col("rated_at").str.to_datetime(time_zone="UTC"))
    assert_same(load_ratings(dated.cast({"user_id": pl.Categorical, "rating": pl.Float32})))
    odd = dated.to_pandas().assign(
        band=pd.cut([1, 2, 3, 4], 2),
        month=pd.period_range("2024-01", periods=4, freq="M"),
        wave=1j,
        mixed=[1, "a", None, [2]],
    )
    assert_same(load_ratings(odd))


def test_a_sparse_matrix():
    rated = load_ratings(coo_array(([4.0, 0.0, 2.0], ([0, 0, 10], [5, 1, 5]))))
    assert rated.frame().rows() == [("0", "1", 0), ("0", "5", 4), ("10", "5", 2)]
    for ones in np.eye(2), np.eye(2, dtype=bool):
        assert load_ratings(csr_matrix(ones)).frame().rows() == [("0", "0"), ("1", "1")]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_parts(kind, tmp_path):
    parts = {"part-9": FRAME[:2], "part-10": FRAME[2:].select(reversed(FRAME.columns))}
    for name, part in parts.items():
        getattr(part, f"write_{kind}")(tmp_path / f"{name}.{kind}")
    (tmp_path / "_SUCCESS").write_text("done")
    for source in tmp_path, f"{tmp_path}/part-*":
        assert_same(events := load_ratings(source))
        assert events.files == tuple(tmp_path / f"{name}.{kind}" for name in parts)
    place = "line 2" if kind == "csv" else "row 1"
    assert f"part-10.{kind}, {place}: the rating 1.1" in failure(tmp_path, scale=(2, 5))
    (tmp_path / "stock.csv").write_text(ITEMS)
    assert "not parts of one table" in failure(tmp_path)


def test_folders_of_a_partitioned_table_give_a_column(tmp_path):
    for day in "2024-01-01", "2024-01-02":
        (tmp_path / f"date={day}").mkdir()
        pl.DataFrame({"user": "a", "item": "x"}).write_parquet(tmp_path / f"date={day}/0.parquet")
    assert np.diff(load_ratings(tmp_path).rows.times).tolist() == [86_400]
