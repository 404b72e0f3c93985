import sqlite3
from contextlib import closing

import pytest

from recsys import RecsysError
from recsys.storage import sqlite
from recsys.storage.sqlite import Database, Schema

FIRST = Schema(7, "CREATE TABLE notes (text)")
SECOND = Schema(7, "CREATE TABLE notes (text, stars)", ["ALTER TABLE notes ADD COLUMN stars"])
SERVED = Schema(7, FIRST.tables, served=True, durable=False)


def opened(path, schema):
    return closing(Database(path, schema, lambda error: RecsysError(str(error))))


def note(database, text="a"):
    with database.writing() as connection:
        connection.execute("INSERT INTO notes (text) VALUES (?)", [text])


def test_only_writing_makes_or_upgrades_a_file(tmp_path):
    with opened(path := tmp_path / "notes", FIRST) as database:
        assert database.query("SELECT * FROM notes") == []
        assert not path.exists()
        note(database)
        assert database.query("SELECT * FROM notes") == [("a",)]
    content = path.read_bytes()
    with opened(path, SECOND) as database:
        assert database.query("SELECT * FROM notes") == [("a", None)]
        assert path.read_bytes() == content
        note(database, "b")
        assert database.query("SELECT * FROM notes") == [("a", None), ("b", None)]
    with opened(path, FIRST) as database, pytest.raises(RecsysError, match="newer recsys"):
        note(database)


def test_a_database_in_memory_keeps_what_was_written():
    with opened(None, SECOND) as database:
        note(database)
        with database.reading() as connection:
            assert connection.execute("SELECT text FROM notes").fetchall() == [("a",)]


def test_nobody_can_write_while_the_log_is_checkpointed(tmp_path, monkeypatch):
    """That is the race of SQLite's WAL-reset bug. The log must stay small all the same."""
    path, connect, blocked = tmp_path / "notes", sqlite3.connect, []

    def try_to_write(statement):
        if "wal_checkpoint(PASSIVE)" in statement:
            with closing(connect(path, timeout=0)) as rival:
                try:
                    rival.execute("BEGIN IMMEDIATE")
                    blocked.append(False)
                except sqlite3.OperationalError:
                    blocked.append(True)

    def traced(*given, **named):
        (connection := connect(*given, **named)).set_trace_callback(try_to_write)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    monkeypatch.setattr(sqlite, "_LOG_BYTES", 50_000)
    with opened(path, SERVED) as database:
        for _ in range(100):
            note(database, "x" * 5000)
        assert (tmp_path / "notes-wal").stat().st_size < 100_000
        with database.writing() as connection:
            assert connection.execute("PRAGMA wal_autocheckpoint").fetchall() == [(0,)]
            database.checkpoint()  # gives way at once
        database.checkpoint()
        assert database.query("SELECT count(*) FROM notes") == [(100,)]
    assert len(blocked) > 5
    assert all(blocked)
