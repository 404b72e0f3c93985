"""What a list is asked to be. Every list, from any front end, starts as one of these."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any, TypedDict, Unpack

import numpy as np

from recsys.dataset.history import Histories
from recsys.dataset.ids import one_or_many
from recsys.errors import RecsysError
from recsys.lists.filters import Filters, Years
from recsys.settings import require_choice, require_count, require_flag, require_whole

ORDERS = ("score", "taste", "prediction")
VARIETY = 0.5
MOST_BOOSTS, MOST_FACTOR = 10, 1000


class FilterOptions(TypedDict, total=False):
    """The keywords that say which items a list may hold; see `Filters`."""

    genres: str | Iterable[str]
    without_genres: str | Iterable[str]
    years: Years | None
    among: object
    exclude: object
    where: str | Sequence[str] | None


class ListOptions(FilterOptions, total=False):
    """The keywords that shape a list; see `Recommender.recommend`."""

    about: str | None
    order: str
    gems: float
    again: bool
    variety: float | None
    boost: str | Sequence[str] | None
    pin: object
    offset: int
    explain: bool


@dataclass(frozen=True)
class Query:
    people: Histories
    n: int = 10
    filters: Filters = field(default_factory=Filters)
    order: str = "score"
    gems: float = 0.0
    again: bool = False
    variety: float = VARIETY
    boost: str | Sequence[str] | None = None
    pin: object = None
    offset: int = 0
    explain: bool = False
    about: str | None = None
    basket: np.ndarray | None = None
    """The catalogue rows of the items in the cart."""
    together: bool = False
    """Whether the people want one list for them all."""
    shown: Sequence[Mapping[Any, int]] = ()
    """Each one's `Taste.shown`."""

    @classmethod
    def of(
        cls,
        people: Histories,
        n: int,
        basket: np.ndarray | None = None,
        together: bool = False,
        shown: Sequence[Mapping[Any, int]] = (),
        /,
        **options: Unpack[ListOptions],
    ) -> "Query":
        if unknown := options.keys() - ListOptions.__optional_keys__:
            raise TypeError(f"A list has no option {min(unknown)!r}.")
        given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
        filters = Filters(**{key: given.pop(key) for key in _FILTERS if key in given})
        return cls(people, n, filters, basket=basket, together=together, shown=shown, **given)

    def __post_init__(self) -> None:
        require_count(self.n)
        require_whole("offset", self.offset, 0, 10**9)
        require_choice("order", self.order, ORDERS)
        require_flag("again", self.again)
        _require_share(self.gems, "Gems runs from 0, familiar, to 1, hidden gems")
        _require_share(self.variety, "Variety runs from 0, the plain order of scores, to 1")
        if self.boosts and self.order == "prediction":
            raise RecsysError("A list in the order of predicted ratings takes no boost.")

    def without(self, items: set[str]) -> "Query":
        """With the ids of some more `items` to exclude."""
        if not items:
            return self
        given = () if self.filters.exclude is None else one_or_many(self.filters.exclude)
        return replace(self, filters=replace(self.filters, exclude=[*given, *items]))

    @property
    def boosts(self) -> list[tuple[float, str]]:
        """Each one's factor and condition."""
        given = [] if self.boost is None else [*one_or_many(self.boost)]
        if len(given) > MOST_BOOSTS:
            raise RecsysError(f"A list takes at most {MOST_BOOSTS} boosts.")
        return [*map(_boost, given)]


_FILTERS = tuple(each.name for each in fields(Filters))


def _require_share(value: object, rule: str) -> None:
    if not isinstance(value, (float, Real)) or not 0 <= float(value) <= 1:
        raise RecsysError(f"{rule}; not {value!r}.")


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
