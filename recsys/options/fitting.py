"""The choices that a fit can be given. None of them needs changing."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

from recsys.errors import RecsysError
from recsys.options import Options, option, require_whole

SOLVER_NAMES = ("bayes", "als", "cd", "impute", "spectral")
MOST_RANK = 1024


def rank_of(text: str) -> int | str:
    return int(text) if text.isdecimal() else text.lower()


@dataclass(frozen=True)
class Settings(Options):
    """The keywords of `Recommender.fit`."""

    rank: int | str = option(
        "auto",
        "The number of factors; `auto` chooses it by cross-validation.",
        metavar="auto|N",
        parse=rank_of,
    )
    solver: str = option(
        "bayes", f"One of {', '.join(SOLVER_NAMES)}.", choices=SOLVER_NAMES, metavar="NAME"
    )
    penalty: float | None = option(
        None, "For als and cd. Left out, it is chosen on held-out ratings.", float
    )
    plain: bool = option(False, "The factors alone: no drift or neighbours.")
    sweeps: int | None = option(
        None, "Stop after this many, not at convergence.", int, limits=(1, 100_000)
    )
    features: int | None = option(
        None,
        "The size of the who-rated-what embedding; 0 for none. Left out, it grows with the data.",
        int,
        limits=(0, 1024),
    )
    ranking: bool = option(True, "Learn the lists. Without it, they go by popularity and liking.")
    seed: int = option(0, "The same seed gives the same result.", limits=(0, 2**32 - 1))
    threads: int | None = option(None, "Left out, all cores.", int, limits=(1, 1024))
    cluster: str | None = option(None, "A Dask scheduler, or `local`.", str, metavar="ADDRESS")
    shared_folder: str | Path | None = option(
        None, "A folder that the cluster's workers can read. Left out, the temporary one.", Path
    )
    text: bool = option(
        False, "Read descriptions with the sentence model, which needs the `text` extra."
    )
    signals: Mapping[str, Any] | None = option(
        None,
        "Your own signals by name; see docs/signals.md. Each is a model of `implicit`, or a "
        "function from `Events` to vectors for the items or to a sparse matrix of items × items.",
        None,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rank != "auto":
            require_whole("rank", self.rank, 0, MOST_RANK)
        if self.cluster and self.solver != "bayes":
            raise RecsysError("Only the bayes solver runs on a cluster. Leave out one of the two.")
        if self.penalty is not None:
            if self.solver not in ("als", "cd"):
                raise RecsysError("Only als and cd take a penalty.", solver="Choose one of them")
            if not isinstance(self.penalty, Real) or not 0 < self.penalty < math.inf:
                raise RecsysError(f"The penalty must be a positive number, not {self.penalty!r}.")
        if not isinstance(self.own_signals, Mapping) or not all(
            name and isinstance(name, str) for name in self.own_signals
        ):
            raise RecsysError("Give signals as a mapping from their names to functions or models.")
        if (self.signals or self.text) and not self.ranking:
            raise RecsysError("Signals are for lists, which are not learned without ranking.")

    @property
    def stated_rank(self) -> int | None:
        return None if self.rank == "auto" else int(self.rank)

    @property
    def own_signals(self) -> Mapping[str, Any]:
        return {} if self.signals is None else self.signals
