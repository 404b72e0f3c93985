"""From a query to its table: filter, score, choose the best, and only then name things."""

import numpy as np
import polars as pl

from recsys.completion.factors import interval
from recsys.completion.fold_in import FoldIn
from recsys.lists.query import Query
from recsys.model import Model
from recsys.ranking.lists import Picks, top_lists

_GUESSES = ("prediction", "low", "high")


def answer(
    model: Model, query: Query, names: pl.Series, explain: bool, allowed: np.ndarray | None = None
) -> pl.DataFrame:
    """`names` is the `user` column. `allowed` is what the filters allow, if it is at hand."""
    if query.order == "prediction":
        model.rated()
    if allowed is None:
        allowed = query.filters.allowed(model.catalogue)
    beliefs = model.ratings.fold_in(query.people) if model.ratings else None
    picks = top_lists(query, allowed, model.interactions, beliefs)
    if query.together:
        return _for_group(model, query, names, explain, beliefs, picks)
    table = _table(model, names, picks, _guesses(model, beliefs, picks))
    return table.hstack(_reasons(model, query, beliefs, picks)) if explain else table


def _reasons(model: Model, query: Query, beliefs: FoldIn | None, picks: Picks) -> list[pl.Series]:
    from recsys.explain.reasons import reasons  # it has a kernel of its own to load

    return reasons(model, query, beliefs, picks)


def _table(model: Model, names: pl.Series, picks: Picks, guesses: np.ndarray) -> pl.DataFrame:
    ranks = np.arange(1, len(picks.items) + 1) - picks.people.searchsorted(picks.people)
    rank, people = _columns(np.array([ranks, picks.people]), ("rank", ""))
    figures = _columns(
        np.vstack([guesses, picks.scores]), (*_GUESSES, "score"), model.ratings is None
    )
    return pl.DataFrame([names[people], rank, *model.catalogue.shown(picks.items), *figures])


def _columns(rows: np.ndarray, names: tuple[str, ...], holes: bool = False) -> list[pl.Series]:
    """A column for each row. They are cut from one, as making a Series takes longer than a cut."""
    whole, count = pl.Series(rows.ravel(), nan_to_null=holes), rows.shape[1]
    return [whole.slice(at * count, count).alias(name) for at, name in enumerate(names)]


def _guesses(model: Model, beliefs: FoldIn | None, picks: Picks) -> np.ndarray:
    """A row for each of `_GUESSES`."""
    if beliefs is None:
        return np.full((len(_GUESSES), len(picks.items)), np.nan)
    return np.array(
        [*interval(*beliefs.distribution(picks.people, picks.items), model.rated()[1]).values()]
    )


def _for_group(
    model: Model,
    query: Query,
    names: pl.Series,
    explain: bool,
    beliefs: FoldIn | None,
    picks: Picks,
) -> pl.DataFrame:
    """The prediction is the group's mean, and `people` has each one's own, with their reasons."""
    count, size = len(picks.items), len(names)
    each = Picks(np.arange(size).repeat(count), np.tile(picks.items, size), np.zeros(size * count))
    guesses = _guesses(model, beliefs, each)
    own = pl.DataFrame([names.gather(each.people), *_columns(guesses, _GUESSES, holes=True)])
    if explain:
        own = own.hstack(_reasons(model, query, beliefs, each))
    by_pick = np.arange(size * count).reshape(size, count).T.ravel()
    people = own[by_pick].to_struct("people").reshape((count, size)).arr.to_list()
    means = guesses.reshape(len(guesses), size, count).mean(axis=1)
    return _table(model, pl.Series("user", [None], pl.String), picks, means).hstack([people])
