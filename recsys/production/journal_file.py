"""The journal's SQLite file: where it is, how it is opened, and how damage to it is noticed."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile

from recsys.dataset.erasures import mark
from recsys.dataset.meanings import DAY
from recsys.errors import RecsysError
from recsys.storage.sqlite import Database, Purpose, Schema, connect, folder_lock, run_script

FIELDS = "id, user, item, rating, time, weight, event, basket, arrived, value"
_SINCE_VERSION_2 = """
    CREATE INDEX by_user ON events (user);
    CREATE TABLE seen (fingerprint BLOB PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE packed (last_id INTEGER PRIMARY KEY, parquet BLOB NOT NULL);
    CREATE TABLE items (
        number INTEGER PRIMARY KEY AUTOINCREMENT, item TEXT NOT NULL, name TEXT NOT NULL,
        json TEXT NOT NULL, time REAL NOT NULL, UNIQUE (item, name));
    CREATE TABLE erased (mark INTEGER PRIMARY KEY, cutoff REAL NOT NULL);
    CREATE TABLE about (erasures INTEGER NOT NULL, scrubbed INTEGER NOT NULL, loss TEXT);
    INSERT INTO about VALUES (0, 0, NULL)"""
_EVENTS = """
    CREATE TABLE events (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id INTEGER NOT NULL, user TEXT NOT NULL,
        item TEXT NOT NULL, rating REAL, time REAL NOT NULL, weight REAL NOT NULL, event TEXT,
        basket INTEGER)"""
_SINCE_VERSION_3 = """
    ALTER TABLE events ADD COLUMN arrived REAL;
    ALTER TABLE events ADD COLUMN value REAL;
    ALTER TABLE erased ADD COLUMN arrived REAL"""
_FROM_VERSION_1 = f"""
    DROP INDEX by_user;
    ALTER TABLE events RENAME TO first;
    {_EVENTS};
    {_SINCE_VERSION_2};
    INSERT INTO events SELECT
        number, abs(random() % {10**18}), user, item, rating, time, weight, event, NULL FROM first;
    INSERT INTO seen SELECT fingerprint FROM first WHERE fingerprint NOT NULL;
    DROP TABLE first"""
# Version 2 kept no times of arrival, and erased people up to their last date, however far ahead.
_NOW = "CAST(strftime('%s') AS REAL)"
_FROM_VERSION_2 = f"""
    DROP TABLE IF EXISTS kinds;
    {_SINCE_VERSION_3};
    UPDATE events SET arrived = min(round(time), {_NOW});
    UPDATE erased SET cutoff = {_NOW} WHERE cutoff > {_NOW} + {DAY};
    UPDATE erased SET arrived = cutoff"""
SCHEMA = Schema(
    int.from_bytes(b"RSYJ"),
    f"{_EVENTS}; {_SINCE_VERSION_2}; {_SINCE_VERSION_3}",
    [_FROM_VERSION_1, _FROM_VERSION_2],
    served=True,
)
DELETE_ERASED = """
    DELETE FROM events WHERE EXISTS (SELECT * FROM erased WHERE mark = mark(user)
        AND (events.time <= cutoff OR events.arrived <= erased.arrived))"""
_FROM_OTHER = f"""
    INSERT INTO events ({FIELDS}) SELECT {FIELDS} FROM other.events
        WHERE id NOT IN (SELECT id FROM main.events) ORDER BY number;
    INSERT OR IGNORE INTO seen SELECT * FROM other.seen;
    INSERT OR IGNORE INTO packed SELECT * FROM other.packed;
    REPLACE INTO items SELECT NULL, item, name, json, time FROM other.items AS o WHERE time >
        ifnull((SELECT time FROM main.items WHERE (item, name) = (o.item, o.name)), 0)
        ORDER BY number;
    REPLACE INTO erased SELECT mark, max(cutoff), max(arrived) FROM
        (SELECT * FROM main.erased UNION ALL SELECT * FROM other.erased) GROUP BY mark;
    UPDATE about SET erasures = erasures + EXISTS (SELECT * FROM erased),
        loss = ifnull(loss, (SELECT loss FROM other.about));
    {DELETE_ERASED}"""
_ROOM_BYTES = 8_000_000
"""With less free space than this, the largest request may not fit."""
_WRITTEN = "SELECT erasures + (SELECT ifnull(sum(seq), 0) FROM sqlite_sequence) FROM about"


class Unusable(RecsysError):
    """The file is at fault, and not the request."""


class Damaged(Unusable):
    """The file is ours, but what it holds cannot be read."""


class JournalFile(Database):
    """The journal of whichever model a path leads to now."""

    def __init__(self, model: Path) -> None:
        super().__init__(model, SCHEMA, self._failed)
        self.model = model.absolute()
        self.failure: Unusable | None = None
        """Why the file last could not be used, until `mend` finds that it can."""
        self.openings = 0
        """Rises whenever the file in use may have become another."""
        self._opened: dict[Purpose, tuple[Path, int]] = {}
        self._used: Path | None = None

    @property
    def path(self) -> Path:
        """It lies beside the model's file itself, so all names of one model share one journal."""
        target = self.model.resolve()
        return Path(
            f"{target if os.access(target.parent, os.W_OK) else self.model}.journal"
        ).resolve()

    def exists(self) -> bool:
        """Say whether there is a journal, or a sign that there was one."""
        return any(
            map(os.path.lexists, (self.path, _tally(self.path), beside(self.model, "journal")))
        )

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Yield a connection in a transaction, which is on disk when the block ends."""
        for _ in range(3):
            with super().writing() as database:
                # Asked under the lock, so that nothing is written to a file already left.
                if current := self._is_current("write"):
                    yield database
            if current:
                with self.using("write") as database:
                    return _keep_tally(database, self._opened["write"][0])
            self.close()
        raise self._failed(OSError("it keeps being replaced, or is not on a local disk"))

    def check(self) -> None:
        """Follow a swapped link or a restored file, and raise if the file cannot be read."""
        if not all(map(self._is_current, self._locks)):
            self.close()
        self.query("SELECT 1")
        try:
            # A new connection, as ours would answer from their caches.
            with closing(connect(self._opened["read"][0], SCHEMA, write=False)) as fresh:
                fresh.execute("SELECT * FROM about").fetchall()
        except (OSError, sqlite3.Error) as error:
            self.close()
            raise self._failed(error) from error

    def mend(self) -> None:
        """Clear `failure` if its cause has gone, and otherwise raise."""
        with self.writing() as database:
            if isinstance(self.failure, Damaged):
                [(verdict,)] = database.execute("PRAGMA quick_check(1)")
                if verdict != "ok":
                    raise sqlite3.DatabaseError("some of its pages cannot be read")
            database.execute(f"PRAGMA user_version = {SCHEMA.version}")  # a write, of nothing new
        if not (self.failure and self._is_cramped()):
            self.failure = None

    def shortage(self) -> str | None:
        """Say in a sentence that the journal's disk is nearly full, if it is."""
        with suppress(OSError):
            if (free := shutil.disk_usage(self.path.parent).free) < _ROOM_BYTES:
                return (
                    f"The disk of {self.path} has only {free / 1e6:.1f} MB free, so posts may be "
                    "refused. Make room on it."
                )
        return None

    def _is_cramped(self) -> bool:
        """Say whether the file cannot grow. A small write may work still, and a quota is hidden."""
        if self.shortage():
            return True
        try:
            with TemporaryFile(dir=self.path.parent) as trial:
                trial.seek(self.path.stat().st_size)
                trial.write(bytes(_ROOM_BYTES // 8))
        except OSError:
            return True
        return False

    def finish(self) -> None:
        """Close. After a clean end of the last user, there is no -wal file left to lose."""
        sound = bool(self._connections) and not self.failure
        self.close()
        if sound and self._used and not Path(f"{self._used}-wal").exists():
            _tally(self._used).unlink(missing_ok=True)

    def _connect(self, purpose: Purpose) -> sqlite3.Connection:
        if (path := self.path) == self._used and not path.exists():
            raise sqlite3.DatabaseError("it was moved or deleted while in use")
        database = _opened(path)
        try:
            _take_over(database, path, beside(self.model, "journal"))
            self._opened[purpose], self._used = (path, path.stat().st_ino), path
        except BaseException:
            database.close()
            raise
        self.openings += purpose == "read"
        return database

    def _is_current(self, purpose: Purpose) -> bool:
        if purpose not in self._connections:
            return True
        path, inode = self._opened[purpose]
        with suppress(OSError):
            found, whole = path.stat(), Path(f"{path}-wal").exists()
            return whole and path == self.path and found.st_ino == inode and found.st_size > 0
        return False

    def _failed(self, error: Exception) -> Unusable:
        if type(error) is sqlite3.DatabaseError:
            self.failure = Damaged(
                f"The journal {self.path} is damaged: {error}. Restore it from a backup. To go on "
                f"without its events, stop the service and delete {self.path.name}*."
            )
        else:
            self.failure = Unusable(
                f"Cannot use the journal {self.path}: {error}. Check the file, its folder's "
                "permissions and the free space."
            )
        return self.failure


def beside(model: Path, ending: str) -> Path:
    """Name a file as the model's path spells it, so that it stays when a link is swapped.

    Where `current` is a link, `current/model.recsys` gives `current.model.recsys.ENDING`.
    """
    link = next((part for part in (model, *model.parents) if part.is_symlink()), model)
    if not os.access(link.parent, os.W_OK):
        link = model
    return link.with_name(".".join([*model.relative_to(link.parent).parts, ending]))


def _opened(path: Path) -> sqlite3.Connection:
    if path.exists() and not path.stat().st_size:
        raise sqlite3.DatabaseError("it is empty, so it was cut short")
    database = connect(path, SCHEMA)
    try:
        database.create_function("mark", 1, mark, deterministic=True)
        acknowledged = 0
        with suppress(FileNotFoundError, ValueError):
            acknowledged = int(_tally(path).read_bytes())
        if (missing := acknowledged - database.execute(_WRITTEN).fetchall()[0][0]) > 0:
            _note_loss(
                database,
                f"The journal {path} has lost its last {missing:,} acknowledged event(s) or "
                "change(s): it or its -wal file was deleted, cut short or replaced by an older "
                "copy. Send them again, or take them in from an export.",
            )
            _keep_tally(database, path)
    except BaseException:
        database.close()
        raise
    return database


def _take_over(database: sqlite3.Connection, path: Path, name: Path) -> None:
    """Make `name` a link to the journal, once it has a copy of the one that `name` led to."""
    if name.resolve() == path or not os.access(name.parent, os.W_OK):
        return
    with folder_lock(name):
        if (earlier := name.resolve()) == path:
            return
        if earlier.exists():
            _opened(earlier).close()
            database.execute("ATTACH ? AS other", [str(earlier)])
            with database:
                database.execute("BEGIN IMMEDIATE")
                run_script(database, _FROM_OTHER)
            database.execute("DETACH other")
        elif name.is_symlink():
            _note_loss(
                database,
                f"The journal {earlier} was deleted before its events could follow the link to "
                f"{path}. Send them again, or take them in from an export.",
            )
        (link := name.with_name(f".{name.name}.partial")).unlink(missing_ok=True)
        link.symlink_to(os.path.relpath(path, name.parent.resolve()))
        link.replace(name)


def _note_loss(database: sqlite3.Connection, loss: str) -> None:
    database.execute("UPDATE about SET loss = ?", [loss])


def _tally(path: Path) -> Path:
    """Name the count of what was acknowledged, kept outside SQLite so that a lost log shows."""
    return Path(f"{path}.tally")


def _keep_tally(database: sqlite3.Connection, path: Path) -> None:
    [(written,)] = database.execute(_WRITTEN)
    # The transaction is on disk, so a failure here must not make it seem refused.
    flags = os.O_WRONLY | os.O_CREAT
    with suppress(OSError), os.fdopen(os.open(_tally(path), flags, 0o600), "wb") as file:
        file.write(b"%20d" % written)
