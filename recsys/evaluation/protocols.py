"""Split, train and score. A test rating never reaches the model that is scored on it."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
import polars as pl

from recsys.dataset import splits
from recsys.dataset.events import Events
from recsys.errors import RecsysError
from recsys.evaluation import newcomers
from recsys.evaluation.scores import METRICS, summarise
from recsys.evaluation.trial import Trial, run_trial
from recsys.progress import Progress, silent
from recsys.reading.load import load_ratings
from recsys.reading.table import Frame, Source
from recsys.recommender import Recommender
from recsys.settings import SOLVER_NAMES, Settings, require_whole

SPLITS = ("random", "folds", "time", "newcomers")
FEWEST_RATINGS = 15


def evaluate(
    data: "Events | Recommender | Source | Frame",
    test: "Events | Source | Frame | None" = None,
    *,
    split: str | None = None,
    folds: int = splits.FOLDS,
    progress: Progress = silent,
    **settings: Any,
) -> dict[str, Any]:
    """Train on `data` and score on `test`, or else on a `split` of it; by default a random one.

    A trained Recommender is scored as it is. With `solver="all"`, `solvers` compares them.
    """
    if test is not None and split is not None:
        raise RecsysError("Give either a test file or a split, not both.")
    held = None if test is None else _loaded(test)
    if isinstance(data, Recommender):
        if held is None:
            raise RecsysError("A trained model has seen all its own ratings. Give it --test FILE.")
        return _result(data, [run_trial(data, held.frame())], "test", held)
    ratings = _loaded(data)
    if settings.get("solver") == "all":
        results = [
            evaluate(
                ratings,
                held,
                split=split,
                folds=folds,
                progress=progress,
                **settings | {"solver": name},
            )
            for name in SOLVER_NAMES
        ]
        shown = ("solver", "rank", *METRICS, "stderr", "objective")
        return results[0] | {"solvers": [{key: row[key] for key in shown} for row in results]}

    seed, trials = Settings(**settings).seed, []
    split = "test" if held is not None else split or "random"
    parts = [(ratings, held.frame())] if held is not None else _parts(ratings, split, folds, seed)
    for index, (train, hidden) in enumerate(parts):
        label = f"Fold {index + 1} of {folds}: " if split == "folds" else ""
        model = Recommender.fit(train, progress=_labelled(progress, label), **settings)
        if split == "newcomers":
            return _newcomers_result(model, newcomers.run_steps(model, hidden, seed, progress))
        progress(f"{label}Scoring", 0)
        trials.append(run_trial(model, hidden))
        progress(f"{label}Scoring", 1)
    return _result(model, trials, split, held)


def _loaded(source: "Events | Source | Frame") -> Events:
    return source if isinstance(source, Events) else load_ratings(source)


def _labelled(progress: Progress, label: str) -> Progress:
    return lambda stage, done: progress(label + stage, done)


def _parts(
    ratings: Events, split: str, folds: int, seed: int
) -> Iterator[tuple[Events, pl.DataFrame]]:
    for held in _masks(ratings, split, folds, seed):
        yield ratings.take(~held), ratings.take(held).frame()


def _masks(ratings: Events, split: str, folds: int, seed: int) -> list[np.ndarray]:
    if split not in SPLITS:
        raise RecsysError(f"There is no split {split!r}. Choose from {', '.join(SPLITS)}.")
    if len(ratings) < FEWEST_RATINGS:
        raise RecsysError(
            f"There are too few ratings to hold some out and validate on the rest: {len(ratings)}, "
            f"where {FEWEST_RATINGS} are needed. Give more."
        )
    if split == "random":
        return [splits.at_random(len(ratings), seed)]
    if split == "folds":
        require_whole("number of folds", folds, 2, min(100, len(ratings)))
        return splits.in_folds(len(ratings), seed, folds)
    if split == "newcomers":
        return [newcomers.held_out(ratings, seed)]
    if not ratings.dated:
        raise RecsysError(
            f"A split by time needs usable dates, but {ratings.why_no_times}. "
            "Name the dates with --time-column, or use --split random."
        )
    if len(ratings) == len(ratings.users):
        raise RecsysError("No user has two ratings, so none has a latest. Use --split random.")
    return [splits.latest(ratings.histories.starts, ratings.rows.times, seed)]


def _result(
    model: Recommender, trials: list[Trial], split: str, test: Events | None = None
) -> dict[str, Any]:
    """With several trials, what describes the model is of the last one's."""
    training = model.summary()
    result = summarise(trials) | {"split": split, "train_ratings": training["ratings"]}
    if test is not None:
        both = test.frame().join(model.ratings.frame(), on=["user", "item"], how="semi")
        result["also_in_training"] = len(both)
    described = {key: training[key] for key in ("solver", "rank", "cv", "objective")}
    return result | described | {"spectrum": asdict(model.spectrum())}


def _newcomers_result(model: Recommender, trials: list[Trial]) -> dict[str, Any]:
    """The headline figures are those after the last step."""
    steps = []
    for given, trial in zip(newcomers.STEPS, trials, strict=True):
        scores = summarise([trial])
        popular = scores["baselines"]["popularity"]["ndcg10"]
        own = {key: scores[key] for key in ("rmse", "coverage80", "ndcg10", "stderr")}
        steps.append({"ratings": given, **own, "popularity_ndcg10": popular})
    return _result(model, trials[-1:], "newcomers") | {"newcomers": steps}
