"""The container of a model file: JSON, then raw arrays that can be memory-mapped, then a checksum.

`docs/files.md` describes it. Nothing in it is code.
"""

import json
import struct
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from recsys.errors import RecsysError

MAGIC = b"\x89RECSYS\n"
VERSION = 1
_PREAMBLE = struct.Struct("<8sIQ")  # the magic, the version, the length of the JSON
_CHECKSUM = struct.Struct("<I")
_ALIGNMENT = 64
_TYPES = {"|u1", "<i4", "<i8", "<f4", "<f8"}


def write(file: BinaryIO, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    index, offset = {}, 0
    for name, array in arrays.items():
        index[name] = {"type": array.dtype.str, "shape": array.shape, "offset": offset}
        offset += array.nbytes + -array.nbytes % _ALIGNMENT
    header = json.dumps({"values": values, "arrays": index}, allow_nan=False).encode()
    head = np.frombuffer(_PREAMBLE.pack(MAGIC, VERSION, len(header)) + header, np.uint8)
    checksum = 0
    for array in (head, *arrays.values()):
        for piece in (array.ravel().view(np.uint8).data, bytes(-array.nbytes % _ALIGNMENT)):
            file.write(piece)
            checksum = zlib.crc32(piece, checksum)
    file.write(_CHECKSUM.pack(checksum))


def is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def read(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The values, and read-only views of the arrays. A damaged file raises ValueError."""
    if not is_archive(path):
        raise RecsysError(f"{path} is not a recsys model. Make one with `recsys train`.")
    content = np.asarray(np.memmap(path, np.uint8, "r"))
    if len(content) < _PREAMBLE.size + _CHECKSUM.size:
        raise ValueError("it is cut short")
    _, version, length = _PREAMBLE.unpack_from(content.data)
    if version > VERSION:
        raise RecsysError(
            f"{path} has format version {version}, and this recsys reads up to {VERSION}. "
            "Upgrade recsys, or train the model again."
        )
    if _checksum(path, len(content) - _CHECKSUM.size) != content[-_CHECKSUM.size :].tobytes():
        raise ValueError("it was cut short or altered, as its checksum does not match")
    end = _PREAMBLE.size + length
    header = json.loads(content[_PREAMBLE.size : end].tobytes())
    body = content[end + -end % _ALIGNMENT :]
    arrays = {}
    for name, entry in header["arrays"].items():
        if entry["type"] not in _TYPES:
            raise ValueError(f"{name} is not an array of numbers")
        arrays[name] = np.ndarray(entry["shape"], entry["type"], body.data, entry["offset"])
    return header["values"], arrays


def _checksum(path: Path, length: int) -> bytes:
    """Read rather than mapped, so that checking a large model does not make it all resident."""
    checksum = 0
    with path.open("rb") as file:
        for start in range(0, length, 1 << 20):
            checksum = zlib.crc32(file.read(min(1 << 20, length - start)), checksum)
    return _CHECKSUM.pack(checksum)
