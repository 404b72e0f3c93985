"""What the two SQLite files beside a model share: the journal and the measurements."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from filelock import FileLock

from recsys.dataset.erasures import mark
from recsys.errors import RecsysError
from recsys.storage.atomic import replacing


def beside(model: Path, ending: str) -> Path:
    """A file's name as the model's path spells it, which stays when a link on that path is swapped.

    Where `current` is a link, `current/model.recsys` gives `current.model.recsys.ENDING`.
    """
    link = next((part for part in (model, *model.parents) if part.is_symlink()), model)
    if not os.access(link.parent, os.W_OK):
        link = model
    return link.with_name(".".join([*model.relative_to(link.parent).parts, ending]))


def folder_lock(path: Path) -> FileLock:
    """Held for the moment in which one of these files is made or moved."""
    return FileLock(path.with_name(".recsys.lock"))


def connect(path: Path) -> sqlite3.Connection:
    """To a file that exists, for use by one thread at a time."""
    database = sqlite3.connect(
        f"{path.as_uri()}?mode=rw", 30, isolation_level=None, check_same_thread=False, uri=True
    )
    database.create_function("mark", 1, mark, deterministic=True)
    return database


def create(path: Path, tables: str) -> None:
    """Make a private database unless it is there. It appears whole, so it is never empty."""
    with folder_lock(path), closing(sqlite3.connect(":memory:")) as new:
        if not path.exists():
            for ending in ("-wal", "-shm"):  # a deleted file's would be applied to this one
                Path(f"{path}{ending}").unlink(missing_ok=True)
            new.executescript(tables)
            content = bytearray(new.serialize())
            content[18:20] = b"\2\2"  # write-ahead logging, which a database in memory cannot set
            try:
                with replacing(path, private=True) as file:
                    file.write(content)
            except RecsysError as error:
                raise OSError(
                    str(error.__cause__ or "its folder is missing or read-only")
                ) from error


def rewrite(database: sqlite3.Connection) -> None:
    """Leave nothing that was deleted in the file's free pages, or in its -wal file."""
    database.execute("VACUUM")
    if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]:
        raise sqlite3.OperationalError("another program is reading it, so it cannot be rewritten")
