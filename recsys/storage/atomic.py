"""Writing a file so that a failure at any moment leaves the earlier one whole."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from recsys.errors import RecsysError


@contextmanager
def replacing(path: str | Path, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` only once it is complete and on disk.

    It keeps an earlier file's permissions, unless it is `private` and those let everyone read.
    """
    check_writable(path)
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.partial")
    try:
        mode = 0o600 if private or target.exists() else 0o666
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            if target.exists() and (is_private(target) or not private):
                partial.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise RecsysError(
            f"Could not write {path}: {error.strerror or error}. Any earlier file is unchanged. "
            "Free some space or choose another place."
        ) from error
    finally:
        partial.unlink(missing_ok=True)


def is_private(path: Path) -> bool:
    """Whether some of this machine's users are kept from reading a file."""
    return not path.exists() or not path.stat().st_mode & stat.S_IROTH


def check_writable(path: str | Path) -> None:
    """Refuse a place where no file can be put, so that long work need not be done first."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise RecsysError(f"{path} is a folder or a device. Give the name of a file.")
    if not target.parent.is_dir():
        raise RecsysError(f"There is no folder {Path(path).parent}. Create it first.")
    if not os.access(target.parent, os.W_OK):
        raise RecsysError(f"The folder {target.parent} is read-only. Choose another place.")
