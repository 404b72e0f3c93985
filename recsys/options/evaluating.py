"""The choices that an evaluation can be given."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from recsys.errors import RecsysError
from recsys.options import Options, as_in, declared, option
from recsys.options.audiences import AudienceOptions
from recsys.options.lists import ListOptions

SPLITS = ("random", "folds", "time", "last", "date", "basket", "newcomers")
BY_TIME = ("time", "last", "date")


@dataclass(frozen=True)
class EvaluationProtocol(Options):
    """What `evaluate` holds out, which lists it scores, and what it sets them against."""

    split: str | None = option(
        None,
        f"One of {', '.join(SPLITS)}. Left out, it is random; or date if there is a cutoff; or "
        "basket for baskets without users. With test events, only basket may be given.",
        str,
        choices=SPLITS,
    )
    folds: int = option(5, "How many, for the split `folds`.")
    cutoff: str | date | float | None = option(
        None,
        "Where the splits `date` and `basket` begin to hold out. Left out, at the latest tenth.",
        str,
        metavar="DATE",
    )
    k: int = option(10, "The length of the lists that are scored.", limits=(1, 1000), flag="-k")
    order: str | None = option(
        None,
        "The lists' order. Left out, `score` if the test events come later, and else `taste`.",
        str,
        choices=declared(ListOptions)["order"].choices,
    )
    again: bool = as_in(ListOptions, "again")
    variety: float = as_in(ListOptions, "variety")
    among: object = as_in(ListOptions, "among")
    against: Any = option(
        None,
        "Other systems' lists, made from the same training events: user, item, and rank or score.",
        Path,
        most=100,
        metavar="LISTS",
    )
    save_split: str | Path | None = option(
        None,
        "Write train.csv and test.csv here, for another system to train on.",
        Path,
        metavar="FOLDER",
    )
    implicit: bool = option(True, "Fit implicit's ALS as a baseline.")
    audiences: bool = option(True, "Score audiences too, if all the test events follow one date.")
    days: int = as_in(AudienceOptions, "days")

    def __post_init__(self) -> None:
        super().__post_init__()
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
