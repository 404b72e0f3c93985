import csv
import io
import json

import polars as pl
import pytest

from recsys.errors import RecsysError
from recsys.storage.writing import csv_bytes, write_table

FRAME = pl.DataFrame(
    {
        "=id": ["007", "=1+1"],
        "value": [-1.5, None],
        "genres": [["-a", "b"], []],
        "because": [[{"title": "é", "push": -1.0}], None],
    }
)


def cells(frame):
    return list(csv.reader(io.StringIO(csv_bytes(frame).decode(), newline="")))


@pytest.mark.parametrize(
    "text", ["=1+1", "+a", "-1+1", "-1%A1", "@x", "\tx", "\rx", " =1", "-", "'=1"]
)
def test_formulas_are_guarded(text):
    assert cells(pl.DataFrame({text: [text]})) == [[f"'{text}"], [f"'{text}"]]
    assert cells(pl.DataFrame({"a": [text]}).cast(pl.Categorical))[1] == [f"'{text}"]


@pytest.mark.parametrize(
    "text", ["-1.5", "-3e-5", "+7", "-.5", "-1%", "-1.234,5", "a=b", "'71", "^a$", "*"]
)
def test_other_text_is_left_alone(text):
    assert cells(pl.DataFrame({text: [text]})) == [[text], [text]]


def test_nested_columns():
    header, first, second = cells(FRAME)
    assert header == ["'=id", "value", "genres", "because"]
    assert first[:3] == ["007", "-1.5", "'-a|b"]
    assert json.loads(first[3]) == [{"title": "é", "push": -1.0}]
    assert second == ["'=1+1", "", "", ""]


def test_streams_equal_whole_frames(tmp_path):
    write_table(FRAME.iter_slices(1), tmp_path / "a.CSV")
    write_table(FRAME.iter_slices(1), tmp_path / "a.parquet")
    assert (tmp_path / "a.CSV").read_bytes() == csv_bytes(FRAME)
    assert pl.read_parquet(tmp_path / "a.parquet").equals(FRAME)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_an_interruption_leaves_the_earlier_file(tmp_path, name):
    def frames():
        yield FRAME
        raise KeyboardInterrupt

    (tmp_path / name).write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        write_table(frames(), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_other_formats_are_refused(tmp_path):
    with pytest.raises(RecsysError, match=r"\.csv or \.parquet"):
        write_table(FRAME, tmp_path / "a.xlsx")
