"""What a Recommender and the baselines deliver for some test events, before it is summed up."""

from dataclasses import dataclass

import polars as pl

from recsys.dataset.events import Events
from recsys.errors import RecsysError
from recsys.evaluation.baselines import baseline_lists, with_baselines
from recsys.evaluation.judging import Verdict, judge, relevant
from recsys.lists.filters import Filters
from recsys.recommender import Recommender


@dataclass(frozen=True)
class Asked:
    """Which lists are scored."""

    k: int
    order: str
    again: bool
    among: list[str] | None = None
    against: pl.DataFrame | None = None
    """Another system's."""


@dataclass(frozen=True)
class Trial:
    events: int
    predictions: pl.DataFrame | None
    """The test ratings with `prediction`, `low`, `high`, each baseline, and the training counts."""
    lists: dict[str, Verdict]
    """Of the `model`, of each baseline, and of any system that it is set `against`."""


def run_trial(model: Recommender, test: Events, asked: Asked) -> Trial:
    """Ask the model only what `predict` and `recommend` would."""
    known, rows, k = model.events, test.frame(), asked.k
    had = known.frame().select("user", "item")
    trained = rows.filter(pl.col("user").is_in(model.users.implode()))
    wanted = relevant(model, trained, None if asked.again else had)
    frames = model.recommend_all(k, order=asked.order, again=asked.again, among=asked.among)
    lists = {"model": pl.concat(frame.select("user", "rank", "item") for frame in frames)}
    lists |= baseline_lists(
        known, k, asked.again, Filters(among=asked.among).allowed(known.catalogue)
    )
    if asked.among is not None:
        wanted = wanted.filter(pl.col("item").is_in(asked.among))
    if (theirs := asked.against) is not None:
        if not theirs["user"].is_in(wanted["user"].implode()).any():
            raise RecsysError("The other system's lists are for none of the users who are scored.")
        # The same rules for both: what ours may not list takes up no place in theirs.
        theirs = theirs if asked.again else theirs.join(had, on=["user", "item"], how="anti")
        if asked.among is not None:
            theirs = theirs.filter(pl.col("item").is_in(asked.among))
        theirs = theirs.sort("rank", "item").unique(
            ["user", "item"], keep="first", maintain_order=True
        )
        lists["against"] = theirs.with_columns(rank=pl.int_range(1, pl.len() + 1).over("user"))
    verdicts = {name: judge(model, picks, wanted, k) for name, picks in lists.items()}
    return Trial(len(test), _predictions(model, test, rows), verdicts)


def _predictions(model: Recommender, test: Events, rows: pl.DataFrame) -> pl.DataFrame | None:
    if model.scale is None or not test.matrix.nnz:
        return None
    rated = rows[test.histories.rated.data]
    guesses = model.predict(rated.select("user", "item", "^time$")).select(
        "prediction", "low", "high"
    )
    return with_baselines(model.events, rated.select("user", "item", "rating").hstack(guesses))
