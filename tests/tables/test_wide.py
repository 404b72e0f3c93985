import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from recsys import RecsysError, complete
from recsys.reading.formats.table import Upload
from recsys.tables import sheet
from recsys.tables.refill import filled_table
from recsys.tables.wide import load_wide

NAN = np.nan


def load(text):
    return load_wide(Upload("w.csv", text.encode()))


def test_holes_are_filled_and_all_else_stays():
    wide = load("code,a,note,b,c,n\n007,0.1,x,NA,,1\n8,,NA,N/A,,2\n9,3,,2.5,,3\n")
    assert (wide.columns, wide.labels) == (["a", "b", "n"], ["007", "8", "9"])
    assert_array_equal(wide.values, [[0.1, NAN, 1], [NAN, NAN, 2], [3, 2.5, 3]])
    filled = filled_table(wide, np.nan_to_num(wide.values, nan=9))
    assert filled.write_csv() == (
        "code,a,note,b,c,n\n007,0.1,x,9.0,,1\n8,9.0,NA,9.0,,2\n9,3.0,,2.5,,3\n"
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
    assert filled_table(wide, np.nan_to_num(values)).row(1) == ("q", 0, 0, True)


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


ROWS = [[f"r{row}", *(f"{row * at % 7}.{at}0" for at in range(30))] for row in range(6)]
HEADER = ["name", *(f"x{at}" for at in range(30))]


@pytest.mark.parametrize(
    ("header", "odd", "form"),
    [
        (HEADER, "1e3", "{}"),
        (HEADER, "", '"{}"'),
        (HEADER, "NA", " {} "),
        (HEADER, "−4", "{}"),
        (HEADER, "007", "{}"),
        (HEADER, "lots", "{}"),
        (["", *map(str, range(30))], "", "{}"),
        (ROWS[1], "5", "{}"),
    ],
)
def test_the_direct_route_reads_what_the_general_one_does(header, odd, form, monkeypatch):
    rows = [header, *ROWS, [], ["é", odd, *ROWS[2][2:]]]
    text = "\r\n".join(",".join(map(form.format, row)) for row in rows)

    def outcome():
        try:
            wide = load(text)
        except RecsysError as error:
            return str(error)
        written = filled_table(wide, np.nan_to_num(wide.values), as_text=True).write_csv()
        return wide.columns, wide.labels, wide.notices, wide.values.tobytes(), written

    with monkeypatch.context() as patch:
        patch.delattr(sheet, "read_table")
        direct = outcome()
    monkeypatch.setattr(sheet, "_DIRECT_FROM", 100)
    assert direct == outcome()


def test_a_wide_frame_keeps_its_index_and_names():
    frame = pd.DataFrame(np.arange(60.0).reshape(2, 30), index=["p", "q"]).add_prefix("x")
    wide = load_wide(frame)
    assert (wide.labels, wide.columns) == (["p", "q"], [*frame])
    assert_array_equal(wide.values, frame)


def test_codes_for_no_value():
    text = b"a,b\n50.1,1\n-200,2\n52.5,gone\n-200,4\n49,5\n51,6\n"
    with pytest.raises(RecsysError, match=r"'a': -200 stands apart.*missing="):
        load_wide(Upload("w.csv", text), missing="gone")
    wide = load_wide(Upload("w.csv", text), missing=["-200", "gone"])
    assert np.isnan(wide.values).sum(axis=0).tolist() == [2, 1]
    array = np.nan_to_num(wide.values, nan=999)
    with pytest.raises(RecsysError, match="999 stands apart"):
        load_wide(array)
    assert_array_equal(load_wide(array, missing=999).values, wide.values)
    assert_array_equal(load_wide(array, missing="none").values, array)


def test_known_cells_come_back_digit_for_digit(tmp_path):
    rows = [
        [f"=u{k}", str(2**53 + 1 + 1000 * k), f"{k}", f"{1.5 * k:.2f}", "-1%"] for k in range(8)
    ]
    rows[3][1] = rows[4][2] = rows[5][3] = ""
    done = complete(Upload("w.csv", "\n".join(["who,n,a,b,c", *map(",".join, rows)]).encode()))
    done.write(tmp_path / "out.csv")
    for before, line in zip(rows, (tmp_path / "out.csv").read_text().split()[1:], strict=True):
        who, *after = line.split(",")
        assert who == f"'{before[0]}"
        assert [old or new for old, new in zip(before[1:], after, strict=True)] == after
    assert done.table.dtypes == [pl.String, pl.Int64, pl.Float64, pl.Float64, pl.String]
    assert done.table["n"][0] == 2**53 + 1


def test_a_frames_types_keep_their_digits():
    frame = pl.DataFrame(
        {
            "big": [2**60 + 1, None, 2**60 + 2001, 2**60 + 3001],
            "single": pl.Series([0.1, 0.2, None, 0.4], dtype=pl.Float32),
            "money": pl.Series(["1.10", "2.20", None, "4.40"]).cast(pl.Decimal(9, 2)),
        }
    )
    for before, after in zip(frame, complete(frame).table, strict=True):
        assert not after.has_nulls()
        assert after.filter(before.is_not_null()).equals(before.drop_nulls(), check_dtypes=True)


def test_too_large_a_table_is_refused_before_it_is_loaded(monkeypatch):
    with pytest.raises(RecsysError, match="at most 10,000"):
        load_wide(np.broadcast_to(np.int8(0), (10_001, 10**6)))
    monkeypatch.setattr(sheet, "_BYTES_PER_CELL", 2**50)
    monkeypatch.delattr(pl, "scan_lines")
    with pytest.raises(RecsysError, match="memory is free"):
        load("\n".join(map(",".join, [HEADER, *ROWS])))
