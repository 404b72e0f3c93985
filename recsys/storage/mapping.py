"""A file's content as a read-only array that never changes, whatever then happens to the file.

A large file is mapped, so that processes share one copy and hold only the pages that they use.
Renaming another file into its place leaves a mapping whole, but writing over it, as `cp` does,
would crash its readers. So a file is mapped only under a lease: Linux then holds up any writer
until we have put a copy in the mapping's place. Where no lease is to be had, the file is read.
"""

import ctypes
import mmap
import os
import signal
import sys
import threading
import time
import weakref
from pathlib import Path

import numpy as np

if sys.platform == "linux":
    import fcntl

ALIGNMENT = 64
_LEAST_MAPPED = 32 << 20
"""A smaller file is read in a few milliseconds."""
_POLL_SECONDS = 0.1
_MAP_FIXED = 0x10


def content_of(path: Path) -> np.ndarray:
    """The file's bytes, which start on a multiple of `ALIGNMENT`."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size >= _LEAST_MAPPED and _leased(file.fileno()):
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            watched = os.dup(file.fileno()), weakref.ref(mapping)
            threading.Thread(target=_guard, args=watched, name="recsys-lease", daemon=True).start()
            return np.ndarray(len(mapping), np.uint8, mapping)
        memory = np.empty(size + ALIGNMENT, np.uint8)
        content = memory[-memory.ctypes.data % ALIGNMENT :][:size]
        content = content[: file.readinto(content.data)]
    content.flags.writeable = False
    return content


def release(content: np.ndarray) -> None:
    """Let go of the pages of a mapped file that have been read. They come back when needed."""
    if isinstance(content.base, mmap.mmap):
        content.base.madvise(mmap.MADV_DONTNEED)


def _leased(descriptor: int) -> bool:
    """Take a lease, which Linux grants to a file's owner while nobody has it open for writing."""
    if sys.platform != "linux":
        return False
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # ignored, where SIGIO would kill
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError:
        return False
    return True


def _guard(descriptor: int, mapped: "weakref.ref[mmap.mmap]") -> None:
    """Wait until the mapping is gone, or until a writer waits for the lease."""
    while mapped() is not None and fcntl.fcntl(descriptor, fcntl.F_GETLEASE) == fcntl.F_RDLCK:
        time.sleep(_POLL_SECONDS)
    if (mapping := mapped()) is not None:
        _detach(mapping)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    os.close(descriptor)


def _detach(mapping: mmap.mmap) -> None:
    """Map a copy at the same address, in one step, so that the threads that read never notice."""
    address = ctypes.c_void_p(np.frombuffer(mapping, np.uint8).ctypes.data)
    with os.fdopen(os.memfd_create("recsys"), "w+b") as copy:
        copy.write(mapping)
        copy.flush()
        size, flags = ctypes.c_size_t(len(mapping)), mmap.MAP_SHARED | _MAP_FIXED
        libc = ctypes.CDLL(None)
        libc.mmap(address, size, mmap.PROT_READ, flags, copy.fileno(), ctypes.c_long(0))
