"""The bytes of a file, an upload or a member of a zip, unpacked within a limit."""

import gzip
import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from glob import glob
from io import BytesIO
from pathlib import Path
from typing import IO
from urllib.parse import unquote
from zipfile import BadZipFile, ZipFile

from recsys.errors import RecsysError

MAX_UNPACKED_BYTES = 4 * 2**30
MAX_PACKING_RATIO = 200  # tables shrink 3 to 30 times; a bomb shrinks 1,000 times
ALWAYS_UNPACKED_BYTES = 64 * 2**20
TABLE_ENDING = r"\.(csv|tsv|txt|dat|parquet|xlsx|json|jsonl|ndjson)(\.gz)?"
ZIP, GZIP = b"PK\x03\x04", b"\x1f\x8b"


@dataclass(frozen=True)
class Upload:
    """A file's `content`, held in memory, and its `name`, whose ending tells the format."""

    name: str
    content: bytes = field(repr=False)


@dataclass(frozen=True)
class Member:
    """A file inside a zip, which is unpacked only when it is read."""

    archive: "Source"
    path: str


Source = str | Path | Upload | Member


def is_uri(source: object) -> bool:
    """Say whether a source is a URI, even with the one slash that a `Path` leaves of two."""
    return isinstance(source, str | Path) and bool(re.match(r"[A-Za-z][\w+:]+:[/\\]", str(source)))


def name_of(source: Source) -> str:
    """Return what messages call a source. Of a URI, that is only its scheme, host and path."""
    if isinstance(source, Member):
        return f"{name_of(source.archive)}/{source.path}"
    if isinstance(source, Upload):
        return source.name
    if not is_uri(source):
        return re.sub(r"(?i)\b(password|pwd)=.*|^[^/:]+:[^/\\].*@", "***", str(source))
    scheme, rest = re.split(r":[/\\]{1,2}", str(source), maxsplit=1)
    login, _, place = rest.rpartition("@")
    return f"{scheme}://{'' if '=' in login else re.split('[?;&]', place)[0]}"


def parts_of(source: object) -> list[Path]:
    """Return the tables in a folder, or the files that fit a pattern such as `logs/*.csv`."""
    if not isinstance(source, str | Path) or Path(source).is_file():
        return []
    if Path(source).is_dir():
        found = [
            path
            for path in Path(source).rglob("*")
            if re.search(TABLE_ENDING + "$", path.name.lower())
            and not any(step.startswith((".", "_")) for step in path.relative_to(source).parts)
        ]
    elif re.search(r"[*?[]", str(source)):
        found = [Path(name) for name in glob(str(source), recursive=True)]  # noqa: PTH207
    else:
        return []
    if not (found := [path for path in found if path.is_file() and path.stat().st_size]):
        raise RecsysError(f"There is no table in {name_of(source)}. Name the file to read.")
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


def paths_of(source: object) -> tuple[Path, ...]:
    """Return the files on disk behind a source."""
    if isinstance(source, Member):
        return paths_of(source.archive)
    if not isinstance(source, str | Path):
        return ()
    if is_uri(source):
        scheme, path = re.split(":/{0,2}", str(source), maxsplit=1)
        return (Path(unquote(path)).resolve(),) if scheme.lower() == "sqlite" else ()
    return tuple(path.resolve() for path in parts_of(source) or [Path(source)])


def start_of(source: Source) -> bytes:
    """Return the first bytes of the content, out of any gzip, which tell its format."""
    if not _can_reopen(source):
        return b""
    if is_archive(source) and len(members := zip_members(source)) == 1:
        [source] = members.values()
    with _opened(source) as file:
        is_packed = file.read(len(GZIP)) == GZIP
        file.seek(0)
        return (gzip.open(file) if is_packed else file).read(32)


def _can_reopen(source: Source) -> bool:
    """A pipe can be read only once."""
    return not isinstance(source, str | Path) or (not is_uri(source) and Path(source).is_file())


def is_archive(source: Source) -> bool:
    """Say whether it is a zip of files, which a workbook is not."""
    if isinstance(source, Member) or not _can_reopen(source):
        return False
    with _opened(source) as file:
        return file.read(len(ZIP)) == ZIP and "xl/workbook.xml" not in ZipFile(file).namelist()


def zip_members(source: Source) -> dict[str, Member]:
    """Return a zip's visible files by their paths, less a folder that holds them all."""
    with _opened(source) as file:
        paths = [
            path
            for path in ZipFile(file).namelist()
            if not path.endswith("/") and not Path(path).name.startswith(".")
        ]
    tops = {path.partition("/")[0] + "/" for path in paths}
    top = tops.pop() if len(tops) == 1 else ""
    return {path.removeprefix(top): Member(source, path) for path in paths}


def read_bytes(source: Source) -> bytes:
    """Return the content, out of its gzip or its zip of one file. A workbook stays as it is."""
    if is_archive(source):
        members = zip_members(source)
        if len(members) != 1:
            raise RecsysError(
                f"{name_of(source)} holds {len(members)} files ({', '.join(list(members)[:5])}), "
                "not one table. Unpack it and name the file to read."
            )
        [source] = members.values()
    with _opened(source) as file:
        content = file.read()
        if content.startswith(GZIP):
            content = _gunzip(source, content)
        if content.startswith(ZIP):
            unpacked = sum(part.file_size for part in ZipFile(BytesIO(content)).infolist())
            _check_size(source, len(content), unpacked)
    return content


def _gunzip(source: Source, packed: bytes) -> bytes:
    unpacked = BytesIO()
    with gzip.open(BytesIO(packed)) as file:
        while block := file.read(2**24):
            unpacked.write(block)
            _check_size(source, len(packed), unpacked.tell())
    return unpacked.getvalue()


def _check_size(source: Source, packed: int, unpacked: int) -> None:
    limit = min(MAX_UNPACKED_BYTES, max(ALWAYS_UNPACKED_BYTES, packed * MAX_PACKING_RATIO))
    if unpacked > limit:
        raise RecsysError(
            f"{name_of(source)} unpacks to more than {limit // 2**20:,} MB, the limit for a file "
            "of its size. If it really is a table, unpack it yourself and name the result."
        )


@contextmanager
def _opened(source: Source) -> Iterator[IO[bytes]]:
    name = name_of(source)
    try:
        if isinstance(source, Member):
            with _opened(source.archive) as file, ZipFile(file) as archive:
                entry = archive.getinfo(source.path)
                _check_size(source, entry.compress_size, entry.file_size)
                with archive.open(entry) as member:
                    content = member.read(entry.file_size)  # no more than it declared
            yield BytesIO(content)
        elif isinstance(source, Upload):
            yield BytesIO(source.content)
        else:
            with Path(source).open("rb") as file:
                yield file
    except (
        BadZipFile,
        gzip.BadGzipFile,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        RuntimeError,  # a password, or an unknown method
        ValueError,
    ) as error:
        raise RecsysError(
            f"{name} cannot be unpacked ({error}). Fetch it again, or unpack it yourself."
        ) from error
    except OSError as error:
        raise RecsysError(
            f"Cannot read {name}: {error.strerror or error}. Check the path and its permissions."
        ) from None  # what was given may be a mistyped address, with a password
