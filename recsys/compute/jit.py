"""How Python functions become compiled kernels, and how those are cached."""

import ast
import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import caching
from numba.core.runtime import rtsys

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc"},
    "no_cfunc_wrapper": True,
}
_INNER_OPTIONS: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True}

inner = numba.njit(**_INNER_OPTIONS)
"""Marks a function that only kernels call. It is compiled and cached as a part of them."""


def kernel(*arguments: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Compile a serial function that releases the GIL, for callers to run on their own threads.

    It is compiled again after a change to its module, or to one of this package's that its module
    takes names from with a top-level `from … import`, however indirectly.
    """

    def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
        dispatcher = numba.njit(**_OPTIONS)(function)
        with suppress(RuntimeError):  # nowhere to keep a cache
            dispatcher._cache = _Cache(function)
        dispatcher.compile(arguments)
        dispatcher.disable_compile()
        return dispatcher

    return compiled


def reads(dtype: Any, dimensions: int = 1) -> Any:
    """The type of a contiguous array that a kernel only reads, so it may be memory-mapped."""
    return types.Array(dtype, dimensions, "C", readonly=True)


def writes(dtype: Any, dimensions: int = 1) -> Any:
    return types.Array(dtype, dimensions, "C")


def bundle(kind: Any) -> Any:
    """The type of a NamedTuple whose fields are `Annotated` with their own Numba types."""
    return types.BaseTuple.from_types(_field_types(kind), kind)


def bundled(kind: Any, **values: Any) -> Any:
    """Such a NamedTuple of floats and `reads` arrays, with each value made its field's type."""

    def converted(value: Any, wanted: Any) -> Any:
        if not isinstance(wanted, types.Array):
            return float(value)
        array = np.require(value, str(wanted.dtype), ["C", "A", "E"]).view()
        array.flags.writeable = False
        return array

    return kind(*map(converted, kind(**values), _field_types(kind)))


def _field_types(kind: Any) -> list[Any]:
    return [annotation.__metadata__[0] for annotation in kind.__annotations__.values()]


class _Cache(caching.FunctionCache):
    """Numba's own looks only at the kernel's file, and stops at a damaged entry."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        digests = sorted(_source(module)[0] for module in _depends_on(function.__module__))
        stamp = hashlib.sha256(b"".join(digests)).hexdigest()[:12]
        # In the name, so that no process can pair a new index with the old code.
        name = f"{self._impl.filename_base}-{stamp}"
        self._cache_file = caching.IndexDataCacheFile(self._cache_path, name, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # all that compiled code needs; the compiler takes 0.2 s to load
        try:
            return self._load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that could not be replaced
            super().save_overload(signature, compiled)


def _depends_on(module: str) -> set[str]:
    found, waiting = set(), {module}
    while waiting:
        found |= waiting
        waiting = {name for each in waiting for name in _source(each)[1]} - found
    return found


@cache
def _source(module: str) -> tuple[bytes, list[str]]:
    """A digest of a module, and the modules of its package that it imports from."""
    text, package = Path(inspect.getfile(sys.modules[module])).read_bytes(), module.split(".")[0]
    names = [
        name
        for node in ast.parse(text).body
        if isinstance(node, ast.ImportFrom) and node.module
        for name in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
    ]
    own = [name for name in names if name in sys.modules and name.startswith(f"{package}.")]
    return hashlib.sha256(text).digest(), own
