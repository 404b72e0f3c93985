"""The choices that an evaluation can be given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, TypeAlias

from recsys.dataset.history import Histories, History
from recsys.dataset.splits import FOLDS
from recsys.errors import RecsysError
from recsys.lists.query import VARIETY, Query
from recsys.reading.formats.table import Frame, Source
from recsys.settings import FitOptions, require_choice, require_flag, require_whole

SPLITS = ("random", "folds", "time", "last", "date", "basket", "newcomers")
BY_TIME = ("time", "last", "date")
LONGEST_LIST = 1000
Rivals: TypeAlias = "Source | Frame | Sequence[Source | Frame] | Mapping[str, Source | Frame]"


class EvaluateOptions(FitOptions, total=False):
    """`EvaluationProtocol` and `Settings` as keywords. None stands for one that is left out."""

    split: str | None
    folds: int
    cutoff: str | date | float | None
    k: int
    order: str | None
    again: bool
    variety: float | None
    among: object
    against: "Rivals | None"
    save_split: str | Path | None
    implicit: bool


@dataclass(frozen=True)
class EvaluationProtocol:
    """What `evaluate` holds out, which lists it scores, and what it sets them against."""

    split: str | None = None
    """One of `SPLITS`. Left out, it is `random`; or `date` if there is a cutoff; or `basket` for
    baskets without users. With test events it is left out, or `basket` to complete theirs."""
    folds: int = FOLDS
    """How many, for the split `folds`."""
    cutoff: str | date | float | None = None
    """Where the splits `date` and `basket` begin to hold out. Left out, at the latest tenth."""
    k: int = 10
    """The length of the lists."""
    order: str | None = None
    """Left out, `score` if the test events come after the training events, and else `taste`."""
    again: bool = False
    """Whether what a person has had may be listed, and counts if it is chosen again."""
    variety: float = VARIETY
    """From 0, the plain order of scores, to 1."""
    among: object = None
    """Item ids. Only these are listed, and only test events on these count."""
    against: "Rivals | None" = None
    """Other systems' lists, made from the same training events: one table, several, or a mapping
    from their names. Each has `user`, `item`, and `rank` or `score`."""
    save_split: str | Path | None = None
    """A folder in which to write `train.csv` and `test.csv`, for another system to train on."""
    implicit: bool = True
    """Whether `implicit`'s ALS is among the baselines."""

    def __post_init__(self) -> None:
        require_whole("length of a list", self.k, 1, LONGEST_LIST)
        require_flag("implicit", self.implicit)
        # A list refuses its own wrong options, and had better do so before the training.
        Query.of(Histories.of([History.of()]), self.k, **self.list_options, again=self.again)
        require_choice("split", self.split or SPLITS[0], SPLITS)
        if self.cutoff is not None and self.split not in (None, "date", "basket"):
            raise RecsysError(
                f"A cutoff goes with the split by date or by basket, not with {self.split!r}."
            )
        shared = self.against is not None or self.save_split is not None
        if shared and self.split in ("folds", "basket", "newcomers"):
            raise RecsysError(
                "Another system is compared by one list for each user, from one set of training "
                f"events. The split {self.split!r} does not give those.",
                split="Choose random, time, last or date",
            )

    @property
    def list_options(self) -> dict[str, Any]:
        """The keywords that every scored list is asked for with."""
        return {"order": self.order, "variety": self.variety, "among": self.among}
