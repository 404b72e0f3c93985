"""Filling the kernels' cache on several cores. Numba compiles on only one thread of a process."""

import gc
import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

from recsys.compute.jit import Kernel
from recsys.compute.processes import python_process
from recsys.compute.threads import thread_count
from recsys.progress import Progress

_STAGE = "Compiling, for the first run only"
_MOST_PROCESSES = 4
"""With more, the others would only wait for the largest kernel."""


def compile_ahead(modules: Sequence[str], progress: Progress) -> None:
    """Compile the kernels of these modules that are not cached, in a process for each thread.

    What another process fails to compile is left to the kernel's first call.
    """
    if not (kernels := _uncached(modules)):
        return
    with tempfile.TemporaryDirectory(prefix="recsys-") as claims, ExitStack() as stack:
        others = [
            stack.enter_context(python_process("-m", __name__, claims, *modules))
            for _ in range(min(thread_count(), _MOST_PROCESSES, len(kernels)) - 1)
        ]
        for done, kernel in enumerate(kernels):
            progress(_STAGE, done / len(kernels))
            _compile_unless_claimed(kernel, Path(claims))
        for process in others:
            process.wait()


def _uncached(modules: Sequence[str]) -> list[Kernel]:
    """The largest first, so that the processes end together."""
    members = (member for name in modules for member in vars(import_module(name)).values())
    kernels = dict.fromkeys(each for each in members if isinstance(each, Kernel))
    missing = [kernel for kernel in kernels if kernel.awaits_caching]
    return sorted(missing, key=lambda kernel: -len(kernel.function.__code__.co_code))


def _compile_unless_claimed(kernel: Kernel, claims: Path) -> None:
    try:
        (claims / f"{kernel.function.__module__}.{kernel.function.__name__}").mkdir()
    except FileExistsError:
        return
    kernel.compiled  # noqa: B018 - which fills the cache


if __name__ == "__main__":
    gc.disable()
    for each in _uncached(sys.argv[2:]):
        _compile_unless_claimed(each, Path(sys.argv[1]))
    os._exit(0)  # freeing the compiler's objects would keep the caller waiting
