"""The choices that a fit can be given. None of them needs changing."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypedDict

from platformdirs import user_data_path

from recsys.errors import RecsysError

SOLVER_NAMES = ("bayes", "als", "cd", "impute", "spectral")
MOST_RANK = 1024


@dataclass(frozen=True)
class Settings:
    """The keywords of `Recommender.fit`. A wrong one is refused when this is made."""

    rank: int | str = "auto"
    """The number of factors, or "auto" to choose it by cross-validation."""
    solver: str = "bayes"
    """One of `SOLVER_NAMES`."""
    penalty: float | None = None
    """For `als` and `cd`. Left out, it is chosen on held-out ratings."""
    plain: bool = False
    """Whether to fit the factors alone, without drift or neighbours."""
    sweeps: int | None = None
    """Left out, the solver stops when it has converged."""
    features: int | None = None
    """The size of the who-rated-what embedding; 0 for none. Left out, it grows with the data."""
    ranking: bool = True
    """Whether to learn the interaction model. Without it, lists go by popularity and liking."""
    seed: int = 0
    """The same seed gives the same model."""
    threads: int | None = None
    """Left out, all cores."""
    cluster: str | None = None
    """A Dask scheduler's address, or "local"."""
    shared_folder: str | Path | None = None
    """Where a cluster's workers find their work. Left out, it is the temporary folder."""
    text: bool = False
    """Whether the sentence model reads the items' descriptions, as a signal for new items. It needs
    the `text` extra, and is fetched if it is not here yet."""
    signals: Mapping[str, Any] = field(default_factory=dict)
    """Your own signals by name; see docs/signals.md. Each is a function from `Events` to an array
    with a row for each item or to a sparse matrix of items × items, or a model of `implicit`."""

    def __post_init__(self) -> None:
        require_choice("solver", self.solver, SOLVER_NAMES)
        if self.cluster and self.solver != "bayes":
            raise RecsysError("Only the bayes solver runs on a cluster. Leave out one of the two.")
        if self.penalty is not None:
            if self.solver not in ("als", "cd"):
                raise RecsysError("Only als and cd take a penalty.", solver="Choose one of them")
            if not isinstance(self.penalty, Real) or not 0 < self.penalty < math.inf:
                raise RecsysError(f"The penalty must be a positive number, not {self.penalty!r}.")
        if not isinstance(self.signals, Mapping) or not all(
            name and isinstance(name, str) for name in self.signals
        ):
            raise RecsysError("Give signals as a mapping from their names to functions or models.")
        if (self.signals or self.text) and not self.ranking:
            raise RecsysError("Signals are for lists, which are not learned without ranking.")
        for name in ("plain", "ranking", "text"):
            require_flag(name, getattr(self, name))
        if self.rank != "auto":
            require_whole("rank", self.rank, 0, MOST_RANK)
        require_whole("seed", self.seed, 0, 2**32 - 1)
        limits = {"sweeps": (1, 100_000), "features": (0, 1024), "threads": (1, 1024)}
        for name, (least, most) in limits.items():
            if (value := getattr(self, name)) is not None:
                require_whole(name, value, least, most)

    @property
    def stated_rank(self) -> int | None:
        return None if self.rank == "auto" else int(self.rank)


class FitOptions(TypedDict, total=False):
    """`Settings` as keywords."""

    rank: int | str
    solver: str
    penalty: float | None
    plain: bool
    sweeps: int | None
    features: int | None
    ranking: bool
    seed: int
    threads: int | None
    cluster: str | None
    shared_folder: str | Path | None
    text: bool
    signals: Mapping[str, Any]


def require_whole(name: str, value: object, least: int, most: int) -> None:
    if not isinstance(value, (int, Integral)) or not least <= int(value) <= most:
        raise RecsysError(
            f"The {name} must be a whole number from {least} to {most:,}, not {value!r}."
        )


def home_folder() -> Path:
    """Where profiles and the sentence model are kept."""
    home = os.environ.get("RECSYS_HOME") or user_data_path("recsys", appauthor=False)
    return Path(home).expanduser()


def require_count(n: object) -> None:
    if not isinstance(n, (int, Integral)) or int(n) < 1:
        raise RecsysError(f"The length of a list must be a whole number from 1 up, not {n!r}.")


def require_flag(name: str, value: object) -> None:
    if value not in (True, False):
        raise RecsysError(f"The option {name} is true or false, not {value!r}.")


def require_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise RecsysError(f"There is no {name} {value!r}. Choose from {', '.join(choices)}.")
