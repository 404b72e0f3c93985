import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from recsys.errors import RecsysError
from recsys.reading.table import Upload
from recsys.tables.wide import load_wide

NAN = np.nan


def load(text):
    return load_wide(Upload("w.csv", text.encode()))


def test_holes_are_filled_and_all_else_stays():
    wide = load("code,a,note,b,c,n\n007,0.1,x,NA,,1\n8,,NA,N/A,,2\n9,3,,2.5,,3\n")
    assert (wide.columns, wide.labels) == (["a", "b", "c", "n"], ["007", "8", "9"])
    assert_array_equal(wide.values, [[0.1, NAN, NAN, 1], [NAN, NAN, NAN, 2], [3, 2.5, NAN, 3]])
    filled = wide.filled(np.full((3, 4), 9.0))
    assert filled.write_csv() == (
        "code,a,note,b,c,n\n007,0.1,x,9.0,9.0,1\n8,9.0,NA,9.0,9.0,2\n9,3.0,,2.5,9.0,3\n"
    )


@pytest.mark.parametrize(
    ("text", "columns", "labels"),
    [
        ('"",a,b\n0,1500,2\n1,3,4\n', ["a", "b"], ["0", "1"]),
        ("userId,a,b,\n5,1500,2,\n6,3,4,\n", ["a", "b"], ["5", "6"]),
        ("index,town,a,b\n0,p,1500,2\n1,q,3,4\n", ["a", "b"], ["p", "q"]),
        ("Title;;\ntown;a;b\np;1\xa0500,0;2\nq;3;4\n", ["a", "b"], ["p", "q"]),
        ("town,2019,2020\np,1500,2\nq,3,4\n", ["2019", "2020"], ["p", "q"]),
        ("userId,10,31\n5,1500,2\n6,3,4\n", ["10", "31"], ["5", "6"]),
        ("town,a,2020\np,1500,2\nq,3,4\n", ["a", "2020"], ["p", "q"]),
        (",0,1\n0,1500,2\n1,3,4\n", ["0", "1"], ["0", "1"]),
        ("*,^a$\n1500,2\n3,4\n", ["*", "^a$"], ["1", "2"]),
        ("1500 2\n3 4\n", ["column 1", "column 2"], ["1", "2"]),
        ("p,1500,2\nq,3,4\n", ["column 2", "column 3"], ["p", "q"]),
    ],
)
def test_headers_and_labels(text, columns, labels):
    wide = load(text)
    assert (wide.columns, wide.labels) == (columns, labels)
    assert wide.values.tolist() == [[1500, 2], [3, 4]]


def test_a_labelled_row_of_holes_is_kept():
    wide = load("town,a,b\np,,\nq,3,4\n")
    assert_array_equal(wide.values, [[NAN, NAN], [3, 4]])
    assert "no numbers at all; the first is w.csv, line 2" in wide.notices[1]


def test_arrays_and_frames():
    values = np.array([[1 / 3, 2], [NAN, NAN], [5, 1e-300]])
    frame = pd.DataFrame(values, index=[*"pqr"], columns=["a", "b"]).assign(ok=True)
    for source in (values, frame, pl.from_pandas(frame)):
        assert_array_equal(load_wide(source).values, values)
    wide = load_wide(frame)
    assert wide.labels == [*"pqr"]
    assert wide.filled(np.zeros((3, 2))).row(1) == ("q", 0, 0, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n3,lots\n5,6\n", "line 3: 'lots' in column 'b'"),
        ("town,a,b\np,1,2\nTotal,1,2\n", "line 3: 'Total'"),
        ("a,b\nx,y\n", "no column of numbers"),
        ("town,a,b\n,-,-\np,1,2\n", "line 2: no label and no numbers"),
        ("a,b\n", "no rows"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(RecsysError, match=message):
        load(text)
