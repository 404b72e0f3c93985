"""Measurements inside one process, for `release.py` to run under each version of recsys.

Each version runs its own copy of this module, so the probes must keep their names and arguments.

    python -m benchmarks.probes NAME ARGUMENTS    # a JSON list in, and a line of JSON out
"""

import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import recsys
from benchmarks.measure import in_turns, timer
from recsys import Recommender

CALLS = 300


def location() -> str:
    return str(Path(recsys.__file__).parent.parent)


def one_list(model: str, other: str, repeats: int) -> tuple[float, float]:
    """The seconds of one list from each of two models."""
    return in_turns(_listing(Recommender.load(model)), _listing(Recommender.load(other)), repeats)


def every_list(model: str, repeats: int) -> float:
    trained = Recommender.load(model)
    trained.recommend(trained.users[0])
    return float(
        np.median([timer(lambda: list(trained.recommend_all()))() for _ in range(repeats)])
    )


def _some(users: int) -> np.ndarray:
    return np.random.default_rng(0).choice(users, CALLS)


def _listing(model: Recommender) -> Callable[[], float]:
    return _each(model.recommend, model.users.gather(_some(len(model.users))).to_list())


def _each(call: Callable[[Any], object], arguments: Sequence[Any]) -> Callable[[], float]:
    return lambda: timer(lambda: [call(argument) for argument in arguments])() / len(arguments)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*json.loads(sys.argv[2]))))
