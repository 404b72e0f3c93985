"""How Python functions become compiled kernels, and how those are cached."""

import gc
import hashlib
import inspect
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property, partial, update_wrapper
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc"},
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
}
_IMPORT = re.compile(r"^from (\S+) import (\([^)]*|.*)", re.MULTILINE)

inner = register_jitable(**_OPTIONS)
"""Marks a function that only kernels call. It is compiled and cached as a part of them."""


def kernel(*arguments: Any) -> Callable[[Callable[..., Any]], "Kernel"]:
    """Make a `Kernel` of a function whose arguments have these Numba types."""
    return partial(Kernel, arguments)


class Kernel:
    """A serial function that releases the GIL, for callers to run on their own threads.

    Its first call loads it from the cache, or compiles it. It is compiled again after a change to
    its module, or to one of this package's that its module takes names from with a top-level
    `from … import`, however indirectly.
    """

    def __init__(self, arguments: tuple[Any, ...], function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self.arguments, self.function = arguments, function

    def __call__(self, *values: Any) -> Any:
        return self.compiled(*values)

    def __reduce__(self) -> str:
        """It travels to a cluster's workers by name."""
        return self.function.__name__

    @cached_property
    def compiled(self) -> Any:
        dispatcher, collecting = numba.njit(**_OPTIONS)(self.function), gc.isenabled()
        if self._cache:
            dispatcher._cache = self._cache
        if collecting:
            gc.disable()  # the compiler makes so many objects that collecting slows it by a tenth
        try:
            dispatcher.compile(self.arguments)
        finally:
            if collecting:
                gc.enable()
        dispatcher.disable_compile()
        return dispatcher

    @property
    def awaits_caching(self) -> bool:
        """Whether there is a cache, and this version of the kernel is not in it yet."""
        if "compiled" in vars(self) or not self._cache:
            return False
        return not any(Path(self._cache.cache_path).glob(f"*.{self.function.__qualname__}-*.nbc"))

    @cached_property
    def _cache(self) -> "_Cache | None":
        # Numba looks only at the kernel's own file, but it names the cache's files after this.
        self.function.__qualname__ = f"{self.function.__name__}_{_stamp(self.function.__module__)}"
        try:
            return _Cache(self.function)
        except RuntimeError:  # there is nowhere to keep one
            return None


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


class _Cache(FunctionCache):
    """Numba's own loads its whole compiler first, which takes 0.2 s, and stops at any fault."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # all that compiled code needs
        try:
            return self._load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that could not be replaced
            super().save_overload(signature, compiled)


@cache
def _stamp(module: str) -> str:
    """A digest of the compiler's version, a module, and all that it depends on in its package."""
    found, waiting = set(), {module}
    while waiting:
        found |= waiting
        waiting = {name for each in waiting for name in _source(each)[1]} - found
    texts = [numba.__version__, sys.version, *(_source(name)[0] for name in sorted(found))]
    return hashlib.sha256("".join(texts).encode()).hexdigest()[:12]


@cache
def _source(module: str) -> tuple[str, list[str]]:
    """A module's text, and the modules of its package that it imports from."""
    text = Path(inspect.getfile(sys.modules[module])).read_text("utf-8")
    names = [
        name
        for source, taken in _IMPORT.findall(text)
        for name in (source, *(f"{source}.{word}" for word in re.findall(r"\w+", taken)))
    ]
    package = module.split(".")[0] + "."
    return text, [name for name in names if name.startswith(package) and name in sys.modules]
