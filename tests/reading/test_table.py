import gzip
import io
import zipfile
from datetime import datetime

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import example, given, settings
from hypothesis import strategies as st

from recsys.errors import RecsysError
from recsys.reading.formats import delimited, unpack
from recsys.reading.formats.table import Upload, read_table, zip_members

CLEAN = "name,size\nZoë,1.5\n007,2\nAnn,3\n"
ROWS = [("Zoë", "1.5"), ("007", "2"), ("Ann", "3")]


def read(content, **options):
    content = content.encode() if isinstance(content, str) else content
    return read_table(Upload("t.csv", content), **options)


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


FORMS = {
    **{f"separator {mark!r}": CLEAN.replace(",", mark) for mark in [*",;\t| ", "::", ", ", "   "]},
    **{code: CLEAN.encode(code) for code in ("utf-8-sig", "utf-16")},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,\n  \n"),
    "title": "Sizes\n\n" + CLEAN,
    "sep line": "sep=^\n" + CLEAN.replace(",", "^"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "quotes": '"name","size"\n"Zoë","1.5"\n"007","2"\n"Ann",3\n',
    "padded quotes": 'name, size\n "Zoë" , "1.5"\n007,2\nAnn,3\n',
    "separators after the data": "name,size\nZoë,1.5,\n007,2,\nAnn,3,\n",
    "separate accents": CLEAN.replace("ë", "e\u0308"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped({"in/t.csv": CLEAN, "__MACOSX/in/._t.csv": "x"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_table(form):
    table = read(FORMS[form])
    assert (table.has_header, table.frame.columns) == (True, ["name", "size"])
    assert table.frame.rows() == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.text("Ab1 ,*éÉßÅø€½—Я字", min_size=1, max_size=12).map(" ".join))
@example("charset=cp1252 é")
def test_unicode_is_decoded_whatever_it_looks_like(encoding, text):
    assert delimited.decode("t.csv", text.encode(encoding), None)[0].decode() == text


@pytest.mark.parametrize(
    ("encoding", "titles"),
    [
        ("cp1252", ["Les Misérables", "Le Fabuleux Destin d'Amélie Poulain"]),
        ("cp1251", ["Белое солнце пустыни", "Война и мир"]),
        ("cp1253", ["Ο θίασος του χειμώνα", "Μια αιωνιότητα και μια μέρα"]),
        ("cp932", ["千と千尋の神隠し", "となりのトトロ"]),
        ("cp949", ["살인의 추억", "봄 여름 가을 겨울 그리고 봄"]),
        ("gb18030", ["大红灯笼高高挂", "我的父亲母亲"]),
    ],
)
def test_code_pages_are_detected_and_named(encoding, titles):
    table = read("id,title\n1,{}\n2,{}\n".format(*titles).encode(encoding))
    assert table.frame["title"].to_list() == titles
    assert "is read as" in table.notices[0] and titles[0] in table.notices[0]


def test_another_encoding_is_named():
    assert read("имя,n\nЯн,1\n".encode("cp1251"), encoding="cp1251").frame["имя"][0] == "Ян"


def test_a_workbook_keeps_ids_digits_dates_and_row_numbers():
    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed) as book:
        book.add_worksheet("Notes").write(0, 0, "See the next sheet")
        sheet = book.add_worksheet("Data")
        for at, row in enumerate(
            [["Title"], ["id", "x", "on"], ["007", 1.23456789e-7], [1.0, 2]], 1
        ):
            sheet.write_row(at, 0, row)
        sheet.write(4, 2, datetime(2024, 1, 2), book.add_format({"num_format": "dd/mm/yy"}))
    table = read(packed.getvalue())
    assert table.frame["id"].to_list() == ["007", "1"]
    assert table.numbers("x").to_list() == [1.23456789e-7, 2]
    assert table.frame["on"][1] == "2024-01-02 00:00:00"
    assert table.line(1) == 5
    assert "'Data'" in table.notices[0]


def test_a_hidden_sheet_is_passed_over_and_a_failed_formula_matters_only_where_used():
    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed) as book:
        shown, hidden = book.add_worksheet("Shown"), book.add_worksheet("Old")
        hidden.write_column(0, 0, range(50))
        hidden.hide()
        for at, row in enumerate([["a", "b"], [1, 2], [3]]):
            shown.write_row(at, 0, row)
        shown.write_formula(2, 1, "=oops()", None, "#NAME?")
    table = read(packed.getvalue())
    assert table.numbers("a").to_list() == [1, 3]
    with pytest.raises(RecsysError, match="row 3: '#NAME'"):
        table.numbers("b")


def test_quotes_may_be_escaped_by_backslashes():
    table = read('"a";"b"\n"1";"The \\"Paper\\"; or, Not"\n"2";"12\\""\n"3";"C:\\"\n')
    assert table.frame["b"].to_list() == ['The "Paper"; or, Not', '12"', "C:\\"]


def test_frames_and_parquet_become_text():
    frame = pl.DataFrame({"a": [1, 2], "b": [1.0, float("nan")], "c": [" x ", ""]})
    parquet = io.BytesIO()
    frame.write_parquet(parquet)
    for source in (frame, frame.lazy(), frame.to_pandas(), Upload("t", parquet.getvalue())):
        assert read_table(source).frame.rows() == [("1", "1", "x"), ("2", None, None)]
    mixed = pd.DataFrame({"a": [1, "x"]}, index=pd.Index(["p", "q"], name="key"))
    assert read_table(mixed).frame.rows() == [("p", "1"), ("q", "x")]


@pytest.mark.parametrize(("cell", "line"), [("x", 6), ('"x\ny"', 7)])
def test_lines_count_titles_blanks_and_breaks_in_cells(cell, line):
    table = read(f"Title\n\na,b,c\n1,2,{cell}\n\n3,4,z\n")
    assert str(table.error(1, "wrong")) == f"t.csv, line {line}: wrong"


def test_a_quote_inside_a_cell_is_a_letter():
    table = read('id\ttitle\n1\t"Great" Expectations\n2\t12" Single\n3\t"a ""b"""\n')
    assert table.frame["title"].to_list() == ['"Great" Expectations', '12" Single', 'a "b"']


def test_one_column():
    titles = ["Heat", "Matrix, The", "Toy Story 2"]
    assert read("\n".join(["title", *titles])).frame["title"].to_list() == titles


def test_columns_are_found_in_any_spelling_but_not_among_twins():
    table = read(" Movie_ID ,x,X\n1,2,3\n")
    assert (table.find("item", "movieId"), table.find("user")) == ("Movie_ID", None)
    with pytest.raises(RecsysError, match="columns 2 and 3"):
        table.find("x")


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,5", "2", "NA"], [1.5, 2, None]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1\xa0234,5", "0,125"], [1234.5, 0.125]),
        (["1,234", "0.5"], [1234, 0.5]),
        (["−1", "1e2", "５"], [-1, 100, 5]),
    ],
)
def test_numbers(cells, numbers):
    assert read_table(pl.DataFrame({"x": cells})).numbers("x").to_list() == numbers


def test_decimal_commas_elsewhere_make_a_point_mark_thousands():
    assert read("a;b\n1.234;1,5\n987;2\n").numbers("a").to_list() == [1234, 987]
    assert read("a;b\n1.234;1.5\n987;2\n").numbers("a").to_list() == [1.234, 987]
    with pytest.raises(RecsysError, match=r"line 2: the mark in '1\.200'"):
        read("a;b\n1.200;1\n987;2\n").numbers("a")


@pytest.mark.parametrize("cell", ["great", "inf", "#DIV/0!", "1,234"])
def test_what_is_not_clearly_a_number_is_refused(cell):
    with pytest.raises(RecsysError, match=f"t.csv, line 3: .*'{cell}'"):
        read(f"a\tx\n1\t2\n2\t{cell}\n").numbers("x")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (" \n", "is empty"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "line 3: 2 cells"),
        ("a,b,c\n1,2,3\n4,5,6,7\n6,7,8\n", "line 3: 4 cells"),
        ("a,b,c\n1,2,3,5\n4,5,6,5\n", "line 2: 4 cells"),
        ("1,2\n4,5,6\n6,7,8\n", "line 1: 2 cells"),
        (CLEAN.encode("utf-16-le"), "encoding="),
        (gzip.compress(CLEAN.encode())[:-9], "cannot be unpacked"),
        (zipped({"t.csv": CLEAN})[:-9], "cannot be unpacked"),
        (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "2 files"),
        (zipped({"xl/workbook.xml": "x"}), "not a readable workbook"),
        (b"PAR1 cut short", "damaged Parquet"),
    ],
    ids=range(11),
)
def test_refusals(content, message):
    with pytest.raises(RecsysError, match=message):
        read(content)


def test_limits(monkeypatch):
    monkeypatch.setattr(unpack, "MAX_UNPACKED_BYTES", 1000)
    monkeypatch.setattr(delimited, "MAX_LINE_BYTES", 100)
    for packed in (gzip.compress(b"1,2\n" * 500), zipped({"t.csv": "1,2\n" * 500})):
        with pytest.raises(RecsysError, match="unpacks to more than"):
            read(packed)
    with pytest.raises(RecsysError, match="line 51: longer than the limit"):
        read("1,2\n" * 50 + "x" * 101)


def test_a_zip_is_read_member_by_member():
    members = zip_members(Upload("e.zip", zipped({"e/a.csv": CLEAN, "e/old/a.csv": "x\n1"})))
    assert list(members) == ["a.csv", "old/a.csv"]
    assert read_table(members["a.csv"]).frame.rows() == ROWS
