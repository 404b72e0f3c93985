import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from recsys.errors import RecsysError
from recsys.personal.entries import Entry
from recsys.personal.ledger import Ledger
from recsys.personal.profiles import Profile, list_profiles
from recsys.personal.store import Replacement

HERE = Path(__file__).parent
PRELUDE = """
import sys
from tests.personal.test_profiles import Entry, Profile, Replacement, add
"""


@pytest.fixture
def me(tmp_path, monkeypatch):
    monkeypatch.setenv("RECSYS_HOME", str(tmp_path / "mes données?"))
    return Profile("me")


def add(profile, *titles):
    with profile.opened(write=True) as store:
        store.record("added", [Replacement({}, [Entry(title, 1999)]) for title in titles])


def writer(code, *arguments):
    command = [sys.executable, "-c", PRELUDE + code, *arguments]
    return subprocess.Popen(
        command, cwd=HERE.parent.parent, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )


def test_list_and_delete(me):
    assert list_profiles().is_empty()
    add(me, "A", "B")
    assert list_profiles().rows() == [("me", 0, 2, 0, 0, None)]
    with pytest.raises(RecsysError, match="Choose from me"):
        Profile("you").films()
    me.delete()
    assert not me.exists()


@pytest.mark.parametrize("name", ["", "..", "../a", "a/b", "a\\b", "C:a", "a\n", "a" * 61])
def test_names_stay_in_the_folder(name):
    with pytest.raises(RecsysError, match="cannot name a profile"):
        Profile(name)


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_private(me):
    add(me, "A")
    assert [path.stat().st_mode & 0o777 for path in (me.path, me.path.parent)] == [0o600, 0o700]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("PRAGMA user_version = 5", "newer recsys"),
        ("PRAGMA application_id = 0", "another program"),
        ("DROP TABLE films", "damaged"),
        ("UPDATE films SET year = 'soon'", "damaged"),
        (None, "damaged"),
    ],
)
def test_unreadable_files_are_explained_and_left_alone(me, change, message):
    add(me, "A")
    if change:
        with closing(sqlite3.connect(me.path, isolation_level=None)) as database:
            database.execute(change)
    else:
        me.path.write_bytes(me.path.read_bytes()[:3000])
    before = me.path.read_bytes()
    with pytest.raises(RecsysError, match=message):
        me.films() if "UPDATE" in (change or "") else add(me, "B")
    assert message in list_profiles()["problem"][0]
    assert me.path.read_bytes() == before


def test_format_1_opens_unchanged_and_migrates_whole(me):
    me.path.parent.mkdir(parents=True)
    shutil.copy(HERE / "profile-v1.sqlite", me.path)
    assert me.films().select("title", "year", "imdb", "kind", "rating", "high").rows() == [
        ("Amélie", 2001, 211915, "rated", 9, 10),
        ("Dune", 2021, None, "watchlist", None, None),
    ]
    before = me.films()
    assert me.path.read_bytes() == (HERE / "profile-v1.sqlite").read_bytes()
    add(me, "A")
    assert me.films().head(2).equals(before)
    me.undo()
    assert me.films().equals(before)


def test_format_2_opens_unchanged_and_migrates_with_its_log(me, films):
    """Release 0.2.0 rated item 6, saved item 3, imported three films and settled Emma as item 6."""
    me.path.parent.mkdir(parents=True)
    shutil.copy(HERE / "profile-v2.sqlite", me.path)
    ledger, before, log = Ledger(films, me), me.films(), me.changes()
    assert {item: mark.rating for item, mark in ledger.marks.items()} == {"3": None, "8": 4, "6": 5}
    assert me.report()["status"].to_list() == ["matched", "ambiguous", "absent"]
    assert me.path.read_bytes() == (HERE / "profile-v2.sqlite").read_bytes()
    ledger.dislike("1")
    assert me.films().head(4).equals(before) and me.changes()[1:] == log and len(log) == 4
    ledger.undo(me.changes(imports=True)[0].id)
    assert me.films().select("id", "kind", "rating").rows() == [
        ("6", "rated", 1),
        ("3", "watchlist", None),
        ("1", "disliked", None),
    ]


def test_two_writers_lose_nothing(me):
    code = """
print(flush=True); sys.stdin.read()
for n in range(15): add(Profile("me"), f"{sys.argv[1]} {n}")
"""
    with writer(code, "a") as first, writer(code, "b") as second:
        for process in first, second:
            process.stdout.readline()
        for process in first, second:
            process.stdin.close()
    assert (first.returncode, second.returncode) == (0, 0)
    assert set(me.films()["title"]) == {f"{name} {n}" for name in "ab" for n in range(15)}


def test_a_killed_writer_leaves_the_profile_whole(me):
    add(me, "A")
    size = me.path.stat().st_size
    code = """
with Profile("me").opened(write=True) as store:
    store.record("long", [Replacement({}, [Entry(f"{n:09000}")]) for n in range(400)])
    print(flush=True); sys.stdin.read()
"""
    with writer(code) as process:
        process.stdout.readline()
        process.kill()
    assert me.path.stat().st_size > size  # the write had reached the file
    assert me.films()["title"].to_list() == ["A"]
