import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from recsys.dataset.catalogue import ITEM_SCHEMA
from recsys.errors import RecsysError
from recsys.personal.films import FILM_SCHEMA
from recsys.personal.matching import Matcher, latest
from recsys.personal.profiles import Profile, list_profiles

HERE = Path(__file__).parent
STARS = (0.5, 5)
PRELUDE = """
import sqlite3, sys, polars as pl
from recsys.personal.profiles import FILM_SCHEMA, Profile
def films(*titles):
    return pl.DataFrame([{"title": title, "kind": "watched"} for title in titles], FILM_SCHEMA)
"""


@pytest.fixture
def me(tmp_path, monkeypatch):
    monkeypatch.setenv("RECSYS_HOME", str(tmp_path / "mes données?"))
    return Profile("me")


def film(title, rating=None, kind="watched", year=1999):
    row = {"title": title, "year": year, "kind": kind}
    if rating:
        row |= {"kind": "rated", "rating": rating, "low": 0.5, "high": 5}
    return pl.DataFrame([row], FILM_SCHEMA)


def writer(code, *arguments):
    command = [sys.executable, "-c", PRELUDE + code, *arguments]
    return subprocess.Popen(
        command, cwd=HERE.parent.parent, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )


def test_a_rating_is_replaced_only_by_a_rating(me):
    me.add(pl.concat([film("A", 2), film("B", kind="watchlist"), film("A", 1, year=1950)]))
    me.add(pl.concat([film("a", 4), film("B")]))
    me.add(pl.concat([film("A"), film("A", kind="watchlist"), film("B", kind="watchlist")]))
    assert me.films().select("title", "kind", "rating").rows() == [
        ("A", "rated", 1),
        ("a", "rated", 4),
        ("B", "watched", None),
    ]


def test_list_remove_and_delete(me):
    assert list_profiles().is_empty()
    me.add(pl.concat([film("A", 2), film("B"), film("C")]))
    me.remove(film("B"))
    assert list_profiles().rows() == [("me", 1, 1, 0, None)]
    with pytest.raises(RecsysError, match="Choose from me"):
        Profile("you").films()
    me.delete()
    assert not me.exists()


def test_an_imported_film_is_rated_again_under_its_catalogue_title(me):
    items = pl.DataFrame([{"item": "7", "title": "Matrix, The (1999)", "year": 1999}], ITEM_SCHEMA)
    matcher = Matcher(items, np.ones(1))
    me.add(pl.concat([film("The Matrix", 2), film("Unmatched", 3)]))
    me.add(matcher.film("7", "rated", 5, STARS))
    assert latest(matcher.match(me.films(), STARS))["value"].to_list() == [5]

    stored = matcher.match(me.films(), STARS).filter(item="7")
    me.replace(stored, matcher.film("7", "watched", None, STARS))
    assert me.films().select("id", "rating").rows() == [(None, 3), ("7", None)]
    me.remove(matcher.match(me.films(), STARS).filter(item="7"))
    assert me.films().equals(film("Unmatched", 3))


@pytest.mark.parametrize("name", ["", "..", "../a", "a/b", "a\\b", "C:a", "a\n", "a" * 61])
def test_names_stay_in_the_folder(name):
    with pytest.raises(RecsysError, match="cannot name a profile"):
        Profile(name)


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_private(me):
    me.add(film("A"))
    assert [path.stat().st_mode & 0o777 for path in (me.path, me.path.parent)] == [0o600, 0o700]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("PRAGMA user_version = 2", "newer recsys"),
        ("PRAGMA application_id = 0", "another program"),
        ("DROP TABLE films", "damaged"),
        ("UPDATE films SET year = 'soon'", "damaged"),
        (None, "damaged"),
    ],
)
def test_unreadable_files_are_explained_and_left_alone(me, change, message):
    me.add(film("A"))
    if change:
        with closing(sqlite3.connect(me.path, isolation_level=None)) as database:
            database.execute(change)
    else:
        me.path.write_bytes(me.path.read_bytes()[:3000])
    before = me.path.read_bytes()
    with pytest.raises(RecsysError, match=message):
        me.films() if "UPDATE" in (change or "") else me.add(film("B"))
    assert message in list_profiles()["problem"][0]
    assert me.path.read_bytes() == before


def test_version_1_opens(me):
    me.path.parent.mkdir(parents=True)
    shutil.copy(HERE / "profile-v1.sqlite", me.path)
    assert me.films().select("title", "year", "imdb", "kind", "rating", "high").rows() == [
        ("Amélie", 2001, 211915, "rated", 9, 10),
        ("Dune", 2021, None, "watchlist", None, None),
    ]


def test_two_writers_lose_nothing(me):
    code = """
print(flush=True); sys.stdin.read()
for n in range(15): Profile("me").add(films(f"{sys.argv[1]} {n}"))
"""
    with writer(code, "a") as first, writer(code, "b") as second:
        for process in first, second:
            process.stdout.readline()
        for process in first, second:
            process.stdin.close()
    assert (first.returncode, second.returncode) == (0, 0)
    assert set(me.films()["title"]) == {f"{name} {n}" for name in "ab" for n in range(15)}


def test_a_killed_writer_leaves_the_profile_whole(me):
    me.add(film("A", 4))
    size = me.path.stat().st_size
    code = """
class Stalling(sqlite3.Connection):
    def execute(self, sql, *values):
        if sql == "COMMIT":
            print(flush=True); sys.stdin.read()
        return super().execute(sql, *values)
connect = sqlite3.connect
sqlite3.connect = lambda *args, **options: connect(*args, **options, factory=Stalling)
Profile("me").add(films(*(f"{n:09000}" for n in range(400))))
"""
    with writer(code) as process:
        process.stdout.readline()
        process.kill()
    assert me.path.stat().st_size > size  # the write had reached the file
    assert me.films().equals(film("A", 4))
