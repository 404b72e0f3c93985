"""What a list is asked to be. Every list, from any front end, starts as one of these."""

from dataclasses import dataclass, field
from numbers import Real

from recsys.dataset.history import Histories
from recsys.errors import RecsysError
from recsys.lists.filters import Filters
from recsys.settings import require_choice, require_count, require_flag

ORDERS = ("score", "taste", "prediction")


@dataclass(frozen=True)
class Query:
    people: Histories
    n: int = 10
    filters: Filters = field(default_factory=Filters)
    order: str = "score"
    """`score` is what comes next for a dated history, and otherwise `taste`, in which the whole
    history counts alike. `prediction` is by the predicted rating alone."""
    gems: float = 0.0
    """From 0, familiar, to 1, hidden gems."""
    again: bool = False
    """Whether a list may hold what the person has had."""
    together: bool = False
    """Whether the people want one list for them all."""

    def __post_init__(self) -> None:
        require_count(self.n)
        require_choice("order", self.order, ORDERS)
        require_flag("again", self.again)
        if not isinstance(self.gems, Real) or not 0 <= self.gems <= 1:
            raise RecsysError(f"Gems runs from 0, familiar, to 1, hidden gems; not {self.gems!r}.")
