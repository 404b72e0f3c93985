"""Split, train and score. A test event never reaches the model that is scored on it."""

from dataclasses import asdict, replace
from datetime import date
from pathlib import Path
from typing import Any

from recsys.dataset import splits
from recsys.dataset.events import Events
from recsys.dataset.ids import as_ids
from recsys.errors import RecsysError
from recsys.evaluation import held_out, newcomers
from recsys.evaluation.scores import metric_names, summarise
from recsys.evaluation.trial import Asked, Trial, run_trial
from recsys.lists.query import ORDERS
from recsys.progress import Progress, silent
from recsys.reading.dates import seconds
from recsys.reading.id_files import load_lists
from recsys.reading.load import load_ratings
from recsys.reading.table import Frame, Source
from recsys.recommender import Recommender
from recsys.settings import SOLVER_NAMES, Settings, require_choice, require_flag, require_whole

MOST_PLACES = 1000


def evaluate(
    data: "Events | Recommender | Source | Frame",
    test: "Events | Source | Frame | None" = None,
    *,
    split: str | None = None,
    folds: int = splits.FOLDS,
    cutoff: str | date | float | None = None,
    k: int = 10,
    order: str | None = None,
    again: bool = False,
    among: object = None,
    against: "Source | Frame | None" = None,
    rank: int | str = "auto",
    solver: str = "bayes",
    penalty: float | None = None,
    plain: bool = False,
    sweeps: int | None = None,
    features: int | None = None,
    ranking: bool = True,
    seed: int = 0,
    threads: int | None = None,
    cluster: str | None = None,
    shared_folder: str | Path | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Train on `data` and score on `test`, or else on a `split` of it; by default a random one.

    A trained Recommender is scored as it is. With `solver="all"`, `solvers` compares them.
    Lists of `k` are scored, in the `order` that suits the split, beside any lists given `against`.
    """
    first = SOLVER_NAMES[0] if solver == "all" else solver
    settings = Settings(
        *(rank, first, penalty, plain, sweeps, features, ranking),
        *(seed, threads, cluster, shared_folder),
    )
    require_whole("length of a list", k, 1, MOST_PLACES)
    require_flag("again", again)
    require_choice("order", order or ORDERS[0], ORDERS)
    split = _checked_split(split, test is not None, cutoff is not None, against is not None)

    events = data.events if isinstance(data, Recommender) else _loaded(data)
    held = None if test is None else _loaded(test, events)
    later = split in ("time", "last", "date") or (
        held is not None and held_out.comes_later(events, held)
    )
    theirs = None if against is None else load_lists(against, like=events)
    only = None if among is None else as_ids(among)
    asked = Asked(k, order or ("score" if later else "taste"), again, only, theirs)

    if isinstance(data, Recommender):
        if held is None:
            raise RecsysError("A trained model has seen all its own events.", test="Give it others")
        if solver == "all" or replace(settings, seed=0, threads=None) != Settings():
            raise RecsysError("A trained model is scored as it is. Leave out the fitting options.")
        return _result(data, [run_trial(data, held, asked)], split, asked, held)

    masks = [] if held is not None else held_out.masks(events, split, folds, seconds(cutoff), seed)
    compared = SOLVER_NAMES if solver == "all" and events.scale else (first,)
    results = [
        _train_and_score(
            events, held, masks, split, asked, replace(settings, solver=name), progress
        )
        for name in compared
    ]
    if len(results) == 1:
        return results[0]
    shown = ("solver", "rank", *metric_names(k), "stderr", "objective")
    return results[0] | {"solvers": [{key: row[key] for key in shown} for row in results]}


def _checked_split(split: str | None, tested: bool, cut: bool, against: bool) -> str:
    if tested and (split is not None or cut):
        raise RecsysError("Give either a test file or a split, not both.")
    if tested:
        return "test"
    split = split or ("date" if cut else "random")
    require_choice("split", split, held_out.SPLITS)
    if cut and split != "date":
        raise RecsysError(f"A cutoff goes with the split by date, not with {split!r}.")
    if against and split in ("folds", "newcomers"):
        raise RecsysError(
            "Another system's lists must come from the same training events as ours, and this "
            "split has no one set of those.",
            test="Hold out the same events from both, and give them",
        )
    return split


def _loaded(source: "Events | Source | Frame", like: Events | None = None) -> Events:
    return source if isinstance(source, Events) else load_ratings(source, like=like)


def _train_and_score(
    events: Events,
    test: Events | None,
    masks: list[Any],
    split: str,
    asked: Asked,
    settings: Settings,
    progress: Progress,
) -> dict[str, Any]:
    parts = (
        [(events, test)] if test is not None else ((events.take(~m), events.take(m)) for m in masks)
    )
    trials = []
    for index, (train, hidden) in enumerate(parts):
        report = _labelled(progress, f"Fold {index + 1} of {len(masks)}: " * (len(masks) > 1))
        model = Recommender.fit(train, progress=report, **asdict(settings))
        if split == "newcomers":
            steps = newcomers.run_steps(model, hidden, asked, settings.seed, progress)
            last = _result(model, [steps[-1].trial], split, asked)
            return last | {"newcomers": [step.summary(asked.k) for step in steps]}
        report("Scoring", 0)
        trials.append(run_trial(model, hidden, asked))
        report("Scoring", 1)
    return _result(model, trials, split, asked, test)


def _labelled(progress: Progress, label: str) -> Progress:
    return lambda stage, done: progress(label + stage, done)


def _result(
    model: Recommender, trials: list[Trial], split: str, asked: Asked, test: Events | None = None
) -> dict[str, Any]:
    """With several trials, what describes the model is of the last one's."""
    training, result = model.summary(), summarise(trials, asked.k)
    result |= {"split": split, "k": asked.k, "order": asked.order, "again": asked.again}
    result |= {"train_events": training["events"], "train_ratings": training["ratings"]}
    if test is not None:
        ours, theirs = (e.frame()[e.histories.rated.data] for e in (model.events, test))
        result["also_in_training"] = len(theirs.join(ours, on=["user", "item"], how="semi"))
    described = {key: training[key] for key in ("solver", "rank", "cv", "objective")}
    return result | described | {"spectrum": asdict(model.spectrum()) if model.scale else None}
