import io
import json
from zipfile import ZipFile

import polars as pl
import pytest

from recsys.errors import RecsysError
from recsys.personal.exports import FILM_SCHEMA, read_export
from recsys.reading.formats.table import Upload
from recsys.storage.writing import write_table

LETTERBOXD = "Date,Name,Year,Letterboxd URI"
DIARY = f"""{LETTERBOXD},Rating,Rewatch,Tags,Watched Date
2024-01-01,Heat,1995,u1,2,Yes,,2023-06-01
2024-01-02,Up,2009,u2,3,,,2020-01-01
2024-01-03,Heat,1995,u3,1,,,2001-01-01
2024-01-04,Up,2009,u4,,Yes,,2024-01-04
"""
IMDB = """Const,Your Rating,Date Rated,Title,Original Title,Title Type,IMDb Rating,Year
tt0211915,10,2025-02-01,Amélie,Le fabuleux destin,Spielfilm,8.3,2001
tt0903747,7,2025-02-01,Breaking Bad,Breaking Bad,Série télévisée,9.5,2008
"""


def read(text, name="export.csv", **options):
    return read_export(Upload(name, text.encode()), **options)


def test_letterboxd_zip():
    with ZipFile(raw := io.BytesIO(), "w") as archive:
        archive.writestr("ratings.csv", f"{LETTERBOXD},Rating\n2024-01-01,Heat,1995,u,4.5\n")
        archive.writestr("diary.csv", DIARY)
        archive.writestr("watched.csv", f"{LETTERBOXD}\n,Heat,1995,u\n,Heat,1986,u\n")
        archive.writestr("watchlist.csv", f"{LETTERBOXD}\n,Heat,1986,u\n,Untitled,,u\n")
        for folder in "deleted", "orphaned", "lists":
            archive.writestr(f"{folder}/diary.csv", DIARY.replace("Up", "Down"))
    films = read_export(Upload("letterboxd.zip", raw.getvalue()))
    assert films.schema == FILM_SCHEMA
    assert films.select("title", "year", "kind", "rating", "low", "high").rows() == [
        ("Heat", 1995, "rated", 4.5, 0.5, 5),
        ("Up", 2009, "rated", 3, 0.5, 5),
        ("Heat", 1986, "watched", None, None, None),
        ("Untitled", None, "watchlist", None, None, None),
    ]


def test_a_diary_gives_the_rating_of_the_latest_viewing():
    assert read(DIARY).select("title", "rating").rows() == [("Heat", 2), ("Up", 3)]


@pytest.mark.parametrize("kind", ["watched", "watchlist"])
def test_letterboxd_lists_differ_by_name(kind):
    assert read(f"{LETTERBOXD}\n2024-01-01,Up,2009,u\n", f"{kind}.csv")["kind"].to_list() == [kind]


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_imdb_ratings(encoding):
    assert read_export(Upload("ratings.csv", IMDB.encode(encoding)))[:, :10].rows() == [
        ("Amélie", 2001, 211915, None, "rated", 10, 1, 10, "Le fabuleux destin", False),
        ("Breaking Bad", 2008, 903747, None, "rated", 7, 1, 10, "Breaking Bad", True),
    ]


def test_imdb_watchlist():
    films = read("Position,Const,Title,IMDb Rating,Your Rating\n1,tt1,A,8.1,\n2,tt2,B,7.0,6\n")
    assert films.select("kind", "rating").rows() == [("watchlist", None), ("rated", 6)]


def test_movielens():
    films = read(
        "movie_id,imdb_id,tmdb_id,rating,average_rating,title\n6,0113277,9,4,3,Heat (1995)"
    )
    assert films[:, :10].rows() == [
        ("Heat (1995)", 1995, 113277, "6", "rated", 4, 0.5, 5, None, None)
    ]


@pytest.mark.parametrize(
    ("text", "column", "values"),
    [
        ("title,rating\n300,4\n1917,2.5\n", "title", ["300", "1917"]),
        ("Score;Film\n4;300\n2,5;Toy Story\n", "title", ["300", "Toy Story"]),
        ("Titre,Note\nHeat,4\nUp,2.5\n", "title", ["Heat", "Up"]),
        ("Toy Story,4\nUp,2.5\n", "title", ["Toy Story", "Up"]),
        ("Heat,1995,4\nUp,2009,2.5\n", "year", [1995, 2009]),
        ("movieId,rating\n007,4\n7,2.5\n", "id", ["007", "7"]),
        ("item,rating\nA-1,4\n7,2.5\n", "id", ["A-1", "7"]),
        ("1,4\n2,2.5\n", "id", ["1", "2"]),
        ("tt0133093,4\ntt01,2.5\n", "imdb", [133093, 1]),
    ],
)
def test_plain_files(text, column, values):
    films = read(text)
    assert films[column].to_list() == values
    assert films.select("rating", "high").rows() == [(4, None), (2.5, None)]


def test_a_stated_scale():
    films = read("title,rating\nHeat,0\nUp,\n", scale=(-10, 10))
    assert films.select("kind", "low", "high").rows() == [
        ("rated", -10, 10),
        ("watched", None, None),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title,rating\n", "lists no films"),
        ("title,rating\nHeat,4\nUp,great\n", "line 3.*great"),
        ("title,rating\nHeat,4\n,3\n", "line 3.*no title"),
        ("title,year,rating\nHeat,95.5,4\n", "line 2.*not a year"),
        ("imdb,rating\nnm12,4\n", "line 2.*not an IMDb id"),
        (IMDB.replace(",7,", ",70,"), "line 3.*70.*scale="),
        ("user,item,rating\na,1,4\nb,1,4\n", "line 3.*second user"),
        ("title,rating,date\nUp,4,soon\n", "line 2.*not a date"),
        ("title,rating,date\nUp,4,01/02/2024\nUp,2,02/01/2024\n", "line 2.*day-first"),
        ("tmdb,rating\n1.5,4\n", "line 2.*not a TMDB id"),
        ("title,mine,yours\nHeat,4,3\n", "no column of ratings"),
        ("Year,Letterboxd URI,Rating\n1999,u,4\n", "no column of titles"),
        ("a,b,c,d\n1,2,3,4\n", "no column of titles"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(RecsysError, match=message):
        read(text)


@pytest.mark.parametrize("name", ["me.csv", "me.parquet"])
def test_a_profile_export_reads_back(tmp_path, name):
    titles = ["=1+1", "'=1+1", "'71", "+1", "-30-", "@home", "NA", 'Say "hi", Zoë']
    rows = [
        *({"title": title, "kind": "watchlist"} for title in titles),
        {"id": "-x", "kind": "rated", "rating": -2.5, "low": -10, "high": 10},
        {
            "title": "B",
            "year": 1999,
            "imdb": 7,
            "kind": "watched",
            "original": "Bé",
            "series": True,
            "tmdb": 9,
            "isbn": "0100007919",
            "author": "Al",
            "date": "2024-01-02 03:04:05.678",
            "origin": "film:titles:AAAA",
            "asked": "tt1\ttt2",
            "rejected": "00000001",
        },
    ]
    films = pl.DataFrame(rows, FILM_SCHEMA)
    write_table(films, tmp_path / name)
    assert read_export(tmp_path / name).rows() == films.rows()


@pytest.mark.parametrize(
    "dates",
    [("25/12/2024", "25/12/2020"), ("Dec 25, 2024", "1 May 2020"), ("1735084800", "1608854400")],
)
def test_the_newest_row_counts_however_dates_are_spelt(dates):
    films = read('title,rating,date\nUp,5,"{}"\nUp,1,"{}"\n'.format(*dates))
    assert films.select("rating", "date").rows() == [(5, "2024-12-25 00:00:00.000")]


def test_a_date_in_doubt_is_taken_for_the_earlier():
    assert read("title,rating,date\nUp,5,02/01/2024\n")["date"][0].startswith("2024-01-02")


def test_tmdb_ids_are_not_the_catalogues():
    films = read(",tmdb,rating\n1,862,4\n2,949,3\n")
    assert films.select("id", "tmdb", "rating").rows() == [(None, 862, 4), (None, 949, 3)]


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_a_letterboxd_list_is_a_watchlist(start):
    films = read(
        f"{start}Letterboxd list export v7\r\nDate,Name,Tags,URL,Description\r\n"
        "2024-01-02,Wet,,u,\r\n\r\nPosition,Name,Year,URL,Description\r\n1,Up,2009,u,\r\n"
    )
    assert films.select("title", "year", "kind").rows() == [("Up", 2009, "watchlist")]


def test_a_movielens_wishlist_is_a_watchlist():
    films = read("movie_id,imdb_id,tmdb_id,average_rating,title\n6,0113277,9,3.9,Heat (1995)\n")
    assert films.select("kind", "rating").rows() == [("watchlist", None)]


def test_goodreads():
    films = read(
        "Book Id,Title,Author,ISBN,My Rating,Average Rating,Date Read,Date Added,Exclusive Shelf\n"
        '1,Emma,Al,"=""014143958X""",4,3.9,2024/05/06,2020/01/01,read\n'
        '2,Kim,Bo,"=""""",0,3.9,,2021/01/01,to-read\n3,She,Cy,"=""""",0,3.9,,2022/01/01,read\n'
    )
    assert films.select("id", "isbn", "kind", "rating", pl.col("date").str.head(4)).rows() == [
        (None, "014143958X", "rated", 4, "2024"),
        (None, None, "watchlist", None, "2021"),
        (None, None, "watched", None, "2022"),
    ]


def test_trakt():
    rows = [
        {
            "type": "movie",
            "movie": {"title": "Up", "year": 2009, "ids": {"imdb": "tt1", "tmdb": 2}},
        },
        {"type": "show", "show": {"title": "Fargo", "year": 2014, "ids": {"imdb": "tt3"}}},
    ]
    rated = [row | {"rating": 8, "rated_at": "2024-01-02T10:00:00.000Z"} for row in rows]
    films = read(json.dumps(rated), "trakt.json")
    assert films.select("title", "imdb", "tmdb", "rating", "high", "series").rows() == [
        ("Up", 1, 2, 8, 10, None),
        ("Fargo", None, None, 8, 10, True),
    ]
    listed = json.dumps([rows[0] | {"listed_at": "2024-01-02T10:00:00.000Z"}])
    assert read(listed, "trakt.json")["kind"].to_list() == ["watchlist"]
    with pytest.raises(RecsysError, match="JSON"):
        read(f"// mine\n{json.dumps(rated, indent=1)}", "trakt.json")


def test_an_abandoned_book_is_neither_wished_for_nor_liked():
    shelves = ["did-not-finish", "DNF", "abandoned", "couldnt-finish", "currently-reading", "maybe"]
    rows = "".join(f"Book {at},0,{shelf}\n" for at, shelf in enumerate(shelves))
    kinds = read(f"Title,My Rating,Exclusive Shelf\n{rows}")["kind"].to_list()
    assert kinds == [*["disliked"] * 4, "watched", "watchlist"]


@pytest.mark.parametrize("folder", ["", "me/watched/"])
def test_trakts_zip(folder):
    def film(number, **more):
        ids = {"trakt": number, "imdb": f"tt{number}"}
        return {"movie": {"title": f"Film {number}", "year": 2001, "ids": ids}, **more}

    when, show = "2024-01-02T10:00:00.000Z", {"title": "Fargo", "ids": {"trakt": 9}}
    files = {
        "ratings-movies": [film(1, rating=8, rated_at=when)],
        "ratings-shows": [],
        "watched-history-1": [film(1, id=11, watched_at=when), film(2, id=12, watched_at=when)],
        "watched-history-2": [{"id": n, "show": show, "episode": {"number": n}} for n in (1, 2)],
        "lists-watchlist": [film(2, listed_at=when), film(3, listed_at=when)],
        "collection-movies": [film(4, collected_at=when)],
        "user-profile": {"username": "me"},
    }
    with ZipFile(raw := io.BytesIO(), "w") as archive:
        for name, records in files.items():
            archive.writestr(f"{folder}{name}.json", json.dumps(records, indent=1))
    films = read_export(Upload("trakt.zip", raw.getvalue())).sort("title")
    assert films.select("title", "id", "kind", "rating", "high").rows() == [
        ("Fargo", None, "watched", None, None),
        ("Film 1", None, "rated", 8, 10),
        ("Film 2", None, "watched", None, None),
        ("Film 3", None, "watchlist", None, None),
    ]


def test_episodes_in_a_viewing_history_are_series():
    episodes = ["Fargo: Season 1: Heat", "Ward: Limited Series: Up", "Dark: Staffel 2: Lügen"]
    episodes += ["Heist: Part 3: Boom", "Lost S01E02", "Up:\xa0Season\xa02:\xa0Down"]
    others = ["Kill Bill: Vol. 1", "Open Season 2", "Star Wars: Episode IV: A New Hope"]
    films = read("Title,Date\n" + "".join(f"{title},4/13/21\n" for title in episodes + others))
    assert films["series"].to_list() == [True] * 6 + [None] * 3


def test_viewing_activity_without_its_trailers_and_glimpses():
    activity = (
        "Profile Name,Start Time,Duration,Title,Supplemental Video Type,Device Type,Bookmark\n"
        "Ann,2023-02-01 20:00:00,01:21:00,Hook,,TV,01:21:00\n"
        "Ann,2023-02-02 20:00:00,00:06:07,Shrek,TEASER_TRAILER,TV,00:06:07\n"
        "Ann,2023-02-03 20:00:00,00:00:09,Heat,,TV,00:00:09\n"
    )
    assert read(activity).select("title", "kind", "date").rows() == [
        ("Hook", "watched", "2023-02-01 20:00:00.000")
    ]
    with pytest.raises(RecsysError, match=r"line 5.*second user"):
        read(activity + "Bo,2023-02-04 20:00:00,01:00:00,Up,,TV,01:00:00\n")
    with pytest.raises(RecsysError, match="no column of ratings"):
        read("title,date,where,mine\nHeat,2023-02-01,home,4\n")
