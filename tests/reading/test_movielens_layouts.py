import shutil

import pytest

from recsys.errors import RecsysError
from recsys.reading.formats.table import Upload
from recsys.reading.load import load_ratings

TITLE = "Les Misérables (1999)"
LAYOUTS = {
    "ml-100k": {
        "u.data": b"1\t7\t4\t900000000\n2\t7\t3\t900000001\n",
        "u.item": f"7|{TITLE}|01-Jan-1999||http://x|0|1|1{'|0' * 16}\n".encode("latin-1"),
    },
    "ml-1m": {
        "ratings.dat": b"1::7::4::900000000\n2::7::3::900000001\n",
        "movies.dat": f"7::{TITLE}::Action|Adventure\n".encode("latin-1"),
    },
    "ml-32m": {
        "ratings.csv": b"userId,movieId,rating,timestamp\n1,7,4.0,900000000\n2,7,3.0,900000001\n",
        "movies.csv": f'movieId,title,genres\n7,"{TITLE}",Action|Adventure\n'.encode(),
        "links.csv": b"movieId,imdbId,tmdbId\n7,0012345,862\n",
        "tags.csv": b"userId,movieId,tag,timestamp\n1,7,a,0\n1,7,Sun,0\n2,7,sun,0\n2,8,b,0\n",
    },
}


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_set_by_name_folder_file_zip_or_upload(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = write(tmp_path / "data" / name, LAYOUTS[name])
    files = tuple(folder / file for file in LAYOUTS[name])
    shutil.make_archive("set", "zip", folder.parent)
    archive = tmp_path / "set.zip"
    upload = Upload("set.zip", archive.read_bytes())
    extra = (12345, 862, ["sun", "a"]) if name == "ml-32m" else (None, None, [])
    sources = {name: files, folder: files, files[0]: files, archive: (archive,), upload: ()}
    for source, read in sources.items():
        ratings = load_ratings(source)
        assert ratings.frame().drop("time").rows() == [("1", "7", 4), ("2", "7", 3)]
        assert ratings.rows.times.tolist() == [900000000, 900000001]
        details = ratings.items.select("title", "year", "genres", "imdb", "tmdb", "tags")
        assert details.rows() == [(TITLE, 1999, ["Action", "Adventure"], *extra)]
        assert ratings.files == read
        assert files[1].name in ratings.notices[2]


def test_tags_beside_the_ratings_join_items_from_elsewhere(tmp_path):
    write(tmp_path, LAYOUTS["ml-32m"])
    events = load_ratings(tmp_path, items=Upload("i.csv", b"id,title\n7,Summer\n"))
    assert events.items.select("title", "tags").rows() == [("Summer", ["sun", "a"])]


def test_a_folder_of_a_split_gives_its_training_events_and_its_items(tmp_path):
    files = {"train.csv": b"user,item\na,1\n", "test.csv": b"user,item\nb,2\n"}
    events = load_ratings(write(tmp_path, files | {"items.csv": b"item,tags\n1,x|y\n2,z\n"}))
    assert events.frame().rows() == [("a", "1")]
    assert events.items["tags"].to_list() == [["x", "y"], ["z"]]


def test_recbole_files(tmp_path):
    inter = b"user_id:token\titem_id:token\trating:float\n1\t7\t4\n"
    item = b"item_id:token\tmovie_title:token_seq\tclass:token_seq\n7\tOld Mill\tComedy War\n"
    events = load_ratings(write(tmp_path, {"a.inter": inter, "a.item": item}))
    assert events.frame().rows() == [("1", "7", 4)]
    assert events.items.select("title", "genres").rows() == [("Old Mill", ["Comedy", "War"])]


def test_titles_of_other_items_are_left_out(tmp_path):
    write(tmp_path, LAYOUTS["ml-1m"] | {"movies.dat": b"8::Other (2000)::Drama\n"})
    ratings = load_ratings(tmp_path / "ratings.dat")
    assert ratings.items.select("item", "title").rows() == [("7", None)]
    assert "Left out the item details" in ratings.notices[2]


@pytest.mark.parametrize(
    ("source", "message"),
    [("ml-1m", "recsys download ml-1m"), (".", "no table in"), ("x.csv", "Cannot read x.csv")],
)
def test_what_is_not_there(source, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(RecsysError, match=message):
        load_ratings(source)


def test_no_source_is_the_sample():
    ratings = load_ratings()
    assert (len(ratings), len(ratings.users)) == (100_836, 610)
    assert ratings.items.row(0)[:3] == ("1", "Toy Story (1995)", 1995)
