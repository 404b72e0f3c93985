"""A query on a file."""

import polars as pl
import pytest

from recsys import RecsysError, Upload, load_items, load_ratings

ODD = Upload("odd.csv", b"Who;Ticket;Line Qty;test\n007;A-1;10;no\n7;A-2;9,5;no\n7;B-1;2;yes\n")
QUERY = """SELECT who AS user, substr(ticket, 1, 1) AS item, "line qty" AS qty
FROM events WHERE test = 'no' AND "Line Qty" > 3; -- without the trials"""


def test_numbers_compare_as_numbers_and_ids_keep_their_spelling():
    assert load_ratings(ODD, query=QUERY).frame().rows() == [("007", "A", 10), ("7", "A", 9.5)]


def test_frames_parts_items_and_files_without_a_header(tmp_path):
    frame = pl.DataFrame({"a": [1, 2], "b": ["[5, 6]", "[5]"]})
    listed = "SELECT a AS user, value AS item FROM events, json_each(b)"
    assert load_ratings(frame, query=listed).frame().rows() == [("1", "5"), ("1", "6"), ("2", "5")]
    for part in "12":
        (tmp_path / f"{part}.csv").write_text(f"9,{part}\n9,3\n")
    summed = "SELECT column1 AS user, column2 AS item, count(*) AS plays FROM events GROUP BY 1, 2"
    assert load_ratings(tmp_path, query=summed).rows.weights.tolist() == [1, 1, 2]
    titled = "SELECT ticket AS id, who || '!' AS title FROM items"
    assert load_items(ODD, query=titled).titles == ["007!", "7!", "7!"]


@pytest.mark.parametrize(
    "query",
    [
        "ATTACH '{}' AS other",
        "VACUUM INTO '{}'",
        "SELECT 1; ATTACH '{}' AS other",
        "SELECT * FROM read_csv('{}')",
        "SELECT * FROM '{}'",
        "SELECT readfile('{}')",
        "SELECT load_extension('{}')",
        "PRAGMA database_list",
        "DELETE FROM events",
        'SELECT "whom" AS user, ticket AS item FROM events',
    ],
)
def test_a_query_reads_its_own_file_and_does_nothing_else(query, tmp_path):
    (secret := tmp_path / "other.csv").write_text("user,item\na,x\n")
    for path in secret, tmp_path / "new":
        with pytest.raises(RecsysError, match=r"Cannot run the query on odd.csv.*'Line Qty'"):
            load_ratings(ODD, query=query.format(path))
    assert [*tmp_path.iterdir()] == [secret]


def test_overlapping_files_count_once_unless_the_query_combines_them(tmp_path):
    for name, rows in {"1": "1,a,x\n2,b,y\n", "2": "9,test,x\n", "3": "2,b,y\n3,a,y\n"}.items():
        (tmp_path / f"{name}.csv").write_text(f"order_id,user,item\n{rows}")
    assert len(load_ratings(tmp_path, query="SELECT * FROM events WHERE user != 'test'")) == 3
    counted = "SELECT user, item, count(*) OVER () AS plays FROM events"
    assert {*load_ratings(tmp_path, query=counted).rows.weights} == {5}
