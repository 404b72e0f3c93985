"""Fetching a MovieLens set, checking it, and unpacking it without harm to what is there."""

import filecmp
import hashlib
import re
import stat
import zlib
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO
from urllib.parse import urlsplit
from zipfile import BadZipFile, ZipFile

import pooch
import requests

from recsys.errors import RecsysError
from recsys.progress import Progress, silent
from recsys.reading.movielens import SETS

SITE = "https://files.grouplens.org/datasets/movielens"
MAX_BYTES = 8 * 2**30  # zipped or unpacked; the largest set unpacks to about 1 GB
_ELSEWHERE = "use --from with a mirror's URL or a local zip"


def download(
    name: str,
    *,
    folder: str | Path = Path("data"),
    source: str | Path | None = None,
    sha256: str | None = None,
    progress: Progress = silent,
) -> Path:
    """Put a set in `folder/name`, and return that path.

    `source` is a local zip, or the URL of the zip or of a folder that holds it. `sha256` takes the
    place of the published hash. A file in the way is kept, with ".old" added to its name.
    """
    if name not in SETS:
        raise RecsysError(f"There is no set called {name!r}. Choose from {', '.join(SETS)}.")
    expected = SETS[name]
    if sha256 is not None:
        expected = "sha256:" + sha256.strip().lower().removeprefix("sha256:")
        if not re.fullmatch("sha256:[0-9a-f]{64}", expected):
            raise RecsysError(f"--sha256 takes 64 hexadecimal digits, not {sha256!r}.")
    origin, target = str(source or SITE), Path(folder) / name
    is_url = origin.lower().startswith(("http://", "https://"))
    if not is_url and not Path(origin).is_file():
        raise RecsysError(f"There is no file {origin}. Give --from a zip, or an http(s) URL.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # A file without a name disappears even if the process is killed.
        with TemporaryFile(dir=folder) if is_url else Path(origin).open("rb") as archive:
            if is_url:
                _fetch(origin, name, archive, progress)
            _check_hash(archive, expected, origin)
            with TemporaryDirectory(".partial", f".{name}.", folder) as staging:
                _install(_unpack(archive, Path(staging) / name, progress), target)
    except (BadZipFile, EOFError, RuntimeError, zlib.error) as error:
        raise RecsysError(f"Cannot unpack {origin}: {error}. Please {_ELSEWHERE}.") from error
    except OSError as error:
        raise RecsysError(
            f"Could not put {name} in {folder}: {error}. Any earlier download is unchanged. "
            "Free some space or choose another place with --dir."
        ) from error
    return target


@dataclass
class _Meter:
    """What pooch expects of a progress bar."""

    progress: Progress
    total: int = 0
    done: int = 0

    def update(self, size: int) -> None:
        self.done += size
        if self.done > MAX_BYTES:
            raise BadZipFile(f"it is larger than {MAX_BYTES:,} bytes")
        self.progress("Downloading", min(self.done / self.total, 1) if self.total else 0)

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        self.progress("Downloading", 1)


def _fetch(url: str, name: str, file: IO[bytes], progress: Progress) -> None:
    try:
        parts = urlsplit(url)
        if not parts.path.lower().endswith(".zip"):
            url = parts._replace(path=f"{parts.path.rstrip('/')}/{name}.zip").geturl()
        pooch.HTTPDownloader(progressbar=_Meter(progress), chunk_size=2**16)(url, file, None)
    except requests.exceptions.SSLError as error:
        raise RecsysError(
            f"The certificate of {url} could not be verified; it may have expired. Verification "
            f"stays on, so try again later, or {_ELSEWHERE}. Details: {error}"
        ) from error
    except (requests.RequestException, ValueError) as error:
        raise RecsysError(
            f"Could not download {url}. Check the address and the connection, or {_ELSEWHERE}. "
            f"Details: {error}"
        ) from error


def _check_hash(file: IO[bytes], expected: str, origin: str) -> None:
    def digest(algorithm: str) -> str:
        file.seek(0)
        return hashlib.file_digest(file, algorithm).hexdigest()  # type: ignore[call-overload]

    algorithm, wanted = expected.split(":")
    if digest(algorithm) != wanted:
        received = digest("sha256")
        raise RecsysError(
            f"The zip from {origin} is cut short, altered or another edition: expected {expected}, "
            f"received sha256:{received}. Try again, or if you trust it, add --sha256 {received}"
        )


def _unpack(file: IO[bytes], folder: Path, progress: Progress) -> Path:
    """Unpack into `folder`, and return the zip's inner folder if it has just one."""
    with ZipFile(file) as archive:
        members = [m for m in archive.infolist() if not m.filename.startswith("__MACOSX/")]
        for member in members:
            path = PureWindowsPath(member.filename)  # knows both kinds of slash, and drives
            if path.anchor or ".." in path.parts or stat.S_ISLNK(member.external_attr >> 16):
                raise BadZipFile(f"{member.filename!r} is a link or leads out of its folder")
        total, done = sum(member.file_size for member in members), 0
        if not 0 < total <= MAX_BYTES:
            raise BadZipFile(f"it unpacks to {total:,} bytes, not between 1 and {MAX_BYTES:,}")
        for member in members:
            archive.extract(member, folder)
            done += member.file_size
            progress("Unpacking", done / total)
    first, *others = folder.iterdir()
    return first if first.is_dir() and not others else folder


def _install(new: Path, target: Path) -> None:
    """Move a folder's contents into place by renames alone, all undone if one fails."""
    with ExitStack() as undo:

        def move(source: Path, place: Path) -> None:
            if source.is_dir() and place.is_dir():
                for entry in sorted(source.iterdir()):
                    move(entry, place / entry.name)
            elif not (place.is_file() and filecmp.cmp(source, place, shallow=False)):
                aside = place
                while aside.exists() or aside.is_symlink():
                    aside = aside.with_name(f"{aside.name}.old")
                if aside != place:
                    undo.callback(place.rename(aside).rename, place)
                undo.callback(source.rename(place).rename, source)

        move(new, target)
        undo.pop_all()
