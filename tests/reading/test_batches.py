"""A file gives the same table however it is cut into batches."""

import pytest

from recsys import RecsysError, Upload, load_items, load_ratings
from recsys.reading.formats import batches
from recsys.reading.formats.table import read_table

ROWS = "".join(f"{n % 7},{n % 11},{1 + n % 5}\n" for n in range(60))
ODD = {
    "plain": "",
    "blank lines": "\n\n,,\n",
    "a padded id": " 7 ,3,1\n",
    "an id that is no number": "007,Zoë,1\n",
    "a cell over many lines": '1,"' + "a long title\n" * 3 + '",2\n',
    "a stray quote": '1,5" disk,2\n',
}


@pytest.mark.parametrize("odd", ODD)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_batches_change_nothing(odd, ending, tmp_path, monkeypatch):
    text = f"\ufeffRatings\n\nuser,item,rating\n{ROWS}{ODD[odd]}{ROWS}4,4,4".replace("\n", ending)
    (path := tmp_path / "r.csv").write_bytes(text.encode())
    whole, events = read_table(path), load_ratings(path).frame()
    monkeypatch.setattr(batches, "BATCH_BYTES", 185)
    for source in path, Upload("r.csv", text.encode()):
        table = read_table(source)
        assert len(table.batches) > 2 and table.rows.collect().equals(whole.rows.collect())
        assert load_ratings(source).frame().equals(events)


@pytest.mark.parametrize(
    ("row", "why"), [("1,2", "2 cells"), ("1,2,3,4", "4 cells"), ("1,2,x", "'x'")]
)
def test_a_wrong_row_in_a_late_batch_is_refused_by_its_line(row, why, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_BYTES", 100)
    (path := tmp_path / "r.csv").write_text(f"user,item,rating\n{ROWS}{row}\n{ROWS}")
    with pytest.raises(RecsysError, match=f"line 62: {why}"):
        load_ratings(path)


def test_an_encoding_that_shows_late_is_still_found(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_BYTES", 100)
    lines = [*(f"{n},Film {n}" for n in range(40)), "99,Les Misérables à l'été"]
    (path := tmp_path / "i.csv").write_text("\n".join(["id,title", *lines]), "cp1252")
    assert load_items(path).titles[-1] == "Les Misérables à l'été"
