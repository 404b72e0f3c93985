"""What a list is asked to be. Every list, from any front end, starts as one of these."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from recsys.dataset.history import Histories
from recsys.dataset.ids import one_or_many
from recsys.errors import RecsysError
from recsys.options import require_count
from recsys.options.lists import MOST_BOOSTS, ListOptions

MOST_FACTOR = 1000


@dataclass(frozen=True, kw_only=True)
class Query(ListOptions):
    """The options of a list, with its length and the histories of the people it is for."""

    people: Histories
    n: int = 10
    basket: np.ndarray | None = None
    """The catalogue rows of the items in the cart."""
    together: bool = False
    """Whether the people want one list for them all."""
    shown: Sequence[Mapping[Any, int]] = ()
    """Each one's `Taste.shown`."""
    doubtful: frozenset[str] = frozenset()
    """The ids of more items to exclude for them all."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count(self.n)
        if self.boosts and self.order == "prediction":
            raise RecsysError("A list in the order of predicted ratings takes no boost.")

    def without(self, items: set[str]) -> "Query":
        """With the ids of some more `items` to exclude."""
        return replace(self, doubtful=self.doubtful | items) if items else self

    @property
    def boosts(self) -> list[tuple[float, str]]:
        """Each one's factor and condition."""
        given = [] if self.boost is None else [*one_or_many(self.boost)]
        if len(given) > MOST_BOOSTS:
            raise RecsysError(f"A list takes at most {MOST_BOOSTS} boosts.")
        return [*map(_boost, given)]


def _boost(text: object) -> tuple[float, str]:
    number, _, condition = str(text).partition(":")
    try:
        factor = float(number)
    except ValueError:
        factor = math.nan
    if not (1 / MOST_FACTOR <= factor <= MOST_FACTOR and condition.strip()):
        raise RecsysError(
            f"A boost is a factor from {1 / MOST_FACTOR:g} to {MOST_FACTOR}, a colon and a "
            f"condition, such as \"2: brand = 'Private'\"; not {text!r:.80}."
        )
    return factor, condition.strip()
