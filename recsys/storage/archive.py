"""The container of a model file: JSON, then raw arrays, then a checksum.

`docs/files.md` describes it. Nothing in it is code.
"""

import json
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from recsys.errors import RecsysError
from recsys.storage.mapping import ALIGNMENT, content_of, release

MAGIC = b"\x89RECSYS\n"
VERSION = 4
_PREAMBLE = struct.Struct("<8sIQ")  # the magic, the version, the length of the JSON
_CHECKSUM = struct.Struct("<I")
_CHECKED_AT_ONCE = 16 << 20
_TYPES = {"|u1", "|b1", "<i2", "<u2", "<f2", "<i4", "<i8", "<f4", "<f8"}


def write(file: BinaryIO, entries: dict[str, Any]) -> None:
    arrays = {name: value for name, value in entries.items() if isinstance(value, np.ndarray)}
    values = {name: value for name, value in entries.items() if name not in arrays}
    index, offset = {}, 0
    for name, array in arrays.items():
        index[name] = {"type": array.dtype.str, "shape": array.shape, "offset": offset}
        offset += array.nbytes + -array.nbytes % ALIGNMENT
    header = json.dumps({"values": values, "arrays": index}, allow_nan=False).encode()
    head = np.frombuffer(_PREAMBLE.pack(MAGIC, VERSION, len(header)) + header, np.uint8)
    checksum = 0
    for array in (head, *arrays.values()):
        for piece in (array.ravel().view(np.uint8).data, bytes(-array.nbytes % ALIGNMENT)):
            file.write(piece)
            checksum = zlib.crc32(piece, checksum)
    file.write(_CHECKSUM.pack(checksum))


def is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


@contextmanager
def opened(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """The format version and the read-only entries. A damaged file raises ValueError.

    The entries outlive the block, but what was read within it, to check them, takes no memory.
    """
    if not is_archive(path):
        raise RecsysError(f"{path} is not a recsys model. Train one first.")
    content = content_of(path)
    if len(content) < _PREAMBLE.size + _CHECKSUM.size:
        raise ValueError("it is cut short")
    _, version, length = _PREAMBLE.unpack_from(content.data)
    if version > VERSION:
        raise RecsysError(
            f"{path} has format version {version}, and this recsys reads up to {VERSION}. "
            "Upgrade recsys, or train the model again."
        )
    if not _is_intact(content):
        raise ValueError("it was cut short or altered, as its checksum does not match")
    end = _PREAMBLE.size + length
    header = json.loads(content[_PREAMBLE.size : end].tobytes())
    body = content[end + -end % ALIGNMENT :]
    arrays = {}
    for name, entry in header["arrays"].items():
        if entry["type"] not in _TYPES:
            raise ValueError(f"{name} is not an array of numbers")
        arrays[name] = np.ndarray(entry["shape"], entry["type"], body.data, entry["offset"])
    yield version, header["values"] | arrays
    release(content)


def _is_intact(content: np.ndarray) -> bool:
    checksum, covered = 0, content[: -_CHECKSUM.size]
    for start in range(0, len(covered), _CHECKED_AT_ONCE):
        checksum = zlib.crc32(covered[start : start + _CHECKED_AT_ONCE].data, checksum)
        release(content)
    return _CHECKSUM.pack(checksum) == content[-_CHECKSUM.size :].tobytes()
