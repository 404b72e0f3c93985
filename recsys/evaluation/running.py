"""Split, train and score. A test event never reaches the model that is scored on it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import polars as pl

from recsys.dataset.events import Events
from recsys.dataset.ids import as_ids
from recsys.errors import RecsysError
from recsys.evaluation import held_out, newcomers, rivals
from recsys.evaluation.cases import chosen
from recsys.evaluation.scores import metric_names, summarise
from recsys.evaluation.trial import Tester, Trial
from recsys.lists.user_items import is_per_user
from recsys.options import takes
from recsys.options.evaluating import BY_TIME, EvaluationProtocol
from recsys.options.fitting import SOLVER_NAMES, Settings
from recsys.progress import Progress, silent
from recsys.reading.formats.table import Frame, Source
from recsys.reading.load import load_ratings
from recsys.recommender import Recommender

QUICK_EVENTS = 500_000
"""`quick_evaluation` keeps to about this many, which take seconds."""
REPEATS = 0.2
"""Where this share of the choices repeats an earlier one, a list is expected to hold repeats."""


@takes(EvaluationProtocol, Settings)
def evaluate(
    data: "Events | Recommender | Source | Frame",
    test: "Events | Source | Frame | None" = None,
    *,
    progress: Progress = silent,
    **options: Any,
) -> dict[str, Any]:
    """Train a model, and score its predictions and lists on held-out events beside baselines.

    Args:
        data: The events to train on, or anything that `load_ratings` reads. A trained
            `Recommender` is scored as it is.
        test: The events to score on. Left out, a split of `data` is held out.
        progress: Called with the name of each stage and the share of it that is done.
        **options: Those below. `solver="all"` also compares the solvers' factors alone.

    Returns:
        The metrics, their `stderr`, the `baselines` and any `rivals`, as plain JSON values.
    """
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    own = {f.name: given.pop(f.name) for f in fields(EvaluationProtocol) if f.name in given}
    if compared := given.get("solver") == "all":
        given["solver"] = SOLVER_NAMES[0]
    protocol, settings = EvaluationProtocol(**own), Settings(**given)
    if isinstance(data, Recommender):
        if test is None:
            raise RecsysError("A trained model has seen all its own events.", test="Give it others")
        if compared or replace(settings, seed=0, threads=None) != Settings():
            raise RecsysError("A trained model is scored as it is. Leave out the fitting options.")
    events = data.events if isinstance(data, Recommender) else _loaded(data)
    held = None if test is None else _meant_as(events, _loaded(test, events))
    theirs = rivals.load(protocol.against, events)
    run = _Run(events, held, _settled(protocol, events, held), settings, theirs, progress)
    if isinstance(data, Recommender):
        return run.result(data)
    result = run.result()
    if not (compared and events.scale):
        return result
    plain = replace(
        run,
        protocol=replace(run.protocol, implicit=False, audiences=False, save_split=None),
        rivals={},
    )
    alone = (replace(settings, solver=name, plain=True) for name in SOLVER_NAMES)
    rows = [result if s == settings else replace(plain, settings=s).result() for s in alone]
    shown = ("solver", "rank", *metric_names(protocol.k), "stderr", "objective")
    return result | {"solvers": [{key: row[key] for key in shown} for row in rows]}


def quick_evaluation(events: Events, *, progress: Progress = silent) -> dict[str, Any]:
    """`evaluate` with nothing to choose, in seconds on data of any size.

    The latest events are held out where there are dates, and repeats count where they are common.
    Large data is cut to a sample of its users, and `share_of_users` says how large a one.

    Args:
        events: What a model was trained on: its `events`.
        progress: Called with the name of each stage and the share of it that is done.
    """
    sample = held_out.some_users(events, QUICK_EVENTS, seed=0)
    had, split = chosen(sample), None
    if sample.dated and not sample.guests.all():
        # A cut through a user's events would part a basket, whose halves give each other away.
        split = "time" if sample.grouping is None else "date"
    again = had.n_unique(["user", "item"]) < (1 - REPEATS) * len(had)
    result = evaluate(sample, split=split, again=again, audiences=False, progress=progress)
    return result | {"share_of_users": len(sample.users) / len(events.users)}


def _loaded(source: "Events | Source | Frame", like: Events | None = None) -> Events:
    return source if isinstance(source, Events) else load_ratings(source, like=like)


def _meant_as(train: Events, test: Events) -> Events:
    """Kinds mean what they do in training. Alone, a test file of views would be one of choices."""
    stated = test.conventions.get("meanings", {}) | train.conventions.get("meanings", {})
    trained = {"meanings": stated, "assumed": train.conventions.get("assumed", [])}
    return replace(test, conventions=test.conventions | trained).settled()


def _settled(
    protocol: EvaluationProtocol, events: Events, test: Events | None
) -> EvaluationProtocol:
    """With the split and the order that suit the data, where they were left out."""
    split, cut = protocol.split, protocol.cutoff is not None
    if test is not None and (split not in (None, "basket") or cut or protocol.save_split):
        raise RecsysError("Give either a test file or a split, not both.")
    if split is None and events.guests.all():
        split = "basket"
    elif split is None and test is None:
        split = "date" if cut else "random"
    if test is None:
        later = split in (*BY_TIME, "basket")
    else:
        later = split == "basket" or held_out.comes_later(events, test)
    if is_per_user(protocol.among):
        raise RecsysError(
            "An evaluation ranks the same items for everyone.", among="Give the items alone"
        )
    among = None if protocol.among is None else as_ids(protocol.among)
    order = protocol.order or ("score" if later else "taste")
    return replace(protocol, split=split, order=order, among=among)


@dataclass(frozen=True)
class _Run:
    events: Events
    test: Events | None
    protocol: EvaluationProtocol
    settings: Settings
    rivals: dict[str, pl.DataFrame]
    progress: Progress

    def result(self, trained: Recommender | None = None) -> dict[str, Any]:
        """With several folds, what describes the model is of the last one's."""
        protocol, trials = self.protocol, list[Trial]()
        extra: dict[str, Any] = {}
        for train, test, progress in self._parts():
            if protocol.save_split is not None:
                held_out.save(train, test, Path(protocol.save_split))
            model = trained or Recommender.fit(train, progress=progress, **vars(self.settings))
            tester = Tester(model, protocol, self.settings, progress)
            if protocol.split == "newcomers":
                steps = newcomers.run_steps(tester, test)
                extra["newcomers"] = [step.summary(protocol.k) for step in steps]
                trials.append(steps[-1].trial)
            elif protocol.split == "basket":
                trials.append(tester.of_baskets(test))
            else:
                trials.append(tester.of_users(test, self.rivals))
                if protocol.audiences and (found := tester.of_audiences(test, trials[-1].implicit)):
                    extra["audiences"] = found
        if self.test is not None:
            ours, theirs = (_rated_pairs(events) for events in (self.events, self.test))
            extra["also_in_training"] = len(theirs.join(ours, on=["user", "item"], how="semi"))
        return summarise(trials, protocol.k) | self._description(model) | extra

    def _parts(self) -> Iterator[tuple[Events, Events, Progress]]:
        if self.test is not None:
            yield self.events, self.test, self.progress
            return
        masks = held_out.masks(self.events, self.protocol, self.settings.seed)
        for index, held in enumerate(masks):
            label = f"Fold {index + 1} of {len(masks)}: " * (len(masks) > 1)
            yield self.events.take(~held), self.events.take(held), _labelled(self.progress, label)

    def _description(self, model: Recommender) -> dict[str, Any]:
        protocol, training = self.protocol, model.summary()
        return {
            "split": protocol.split or "test",
            **{key: getattr(protocol, key) for key in ("k", "order", "again", "variety")},
            "train_events": training["events"],
            "train_ratings": training["ratings"],
            **{key: training[key] for key in ("solver", "rank", "cv", "objective")},
            **{part: training[part] for part in ("drift", "neighbours")},
            "spectrum": asdict(model.spectrum()) if model.scale else None,
        }


def _labelled(progress: Progress, label: str) -> Progress:
    return lambda stage, done: progress(label + stage, done)


def _rated_pairs(events: Events) -> pl.DataFrame:
    return events.counted.frame()[events.counted.histories.rated.data]
