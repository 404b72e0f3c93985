"""Requests that arrive together are answered together, which takes less work for each."""

from asyncio import sleep
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

Work = Callable[[list[Any]], list[Any]]


@dataclass
class _Batch:
    work: Work
    given: list[Any] = field(default_factory=list)

    @cached_property
    def results(self) -> list[Any] | None:
        try:
            return self.work(self.given)
        except Exception:  # each then tries alone, so that one's failure is nobody else's
            return None


class Batcher:
    """For one event loop. Nobody waits for a request that has not come yet."""

    def __init__(self) -> None:
        self._open: dict[Hashable, _Batch] = {}

    async def result(self, key: Hashable, value: Any, work: Work) -> Any:
        """`work([value])[0]`, in one call for all who bring this `key` in a turn of the loop."""
        batch = self._open.setdefault(key, _Batch(work))
        place = len(batch.given)
        batch.given.append(value)
        await sleep(0)
        if self._open.get(key) is batch:
            del self._open[key]
        return batch.results[place] if batch.results else work([value])[0]
