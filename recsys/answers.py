"""From a query to its table: filter, score, choose the best, and only then name things."""

import numpy as np
import polars as pl

from recsys.completion.factors import interval
from recsys.completion.fold_in import FoldIn
from recsys.model import Model
from recsys.ranking.lists import Picks, top_lists
from recsys.ranking.query import Query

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
    table = _table(model, names, picks, _guesses(model, beliefs, picks.people, picks.items))
    return table.hstack(_reasons(model, query, beliefs, picks)) if explain else table


def _reasons(model: Model, query: Query, beliefs: FoldIn | None, picks: Picks) -> list[pl.Series]:
    from recsys.explain.reasons import reasons  # it has a kernel of its own to load

    return reasons(model, query, beliefs, picks)


def _table(model: Model, names: pl.Series, picks: Picks, guesses: list[pl.Series]) -> pl.DataFrame:
    ranks = np.arange(1, len(picks.items) + 1) - picks.people.searchsorted(picks.people)
    return pl.DataFrame(
        [
            names[pl.Series(picks.people.astype(np.uint32))],
            pl.Series("rank", ranks),
            *model.catalogue.shown(picks.items),
            *guesses,
            pl.Series("score", picks.scores.astype(np.float64)),
        ]
    )


def _guesses(
    model: Model, beliefs: FoldIn | None, people: np.ndarray, items: np.ndarray
) -> list[pl.Series]:
    if beliefs is None:
        return [pl.Series(name, [None] * len(items), pl.Float64) for name in _GUESSES]
    guesses = interval(*beliefs.distribution(people, items), model.rated()[1])
    return [pl.Series(name, values) for name, values in guesses.items()]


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
    own = pl.DataFrame(_guesses(model, beliefs, each.people, each.items))
    own.insert_column(0, names.gather(each.people))
    if explain:
        own = own.hstack(_reasons(model, query, beliefs, each))
    places = pl.Series("place", np.tile(np.arange(count), size))
    rows = own.group_by(places, maintain_order=True).agg(
        pl.mean(*_GUESSES), people=pl.struct(own.columns)
    )
    nobody = pl.Series("user", [None], pl.String)
    return _table(model, nobody, picks, [rows[name] for name in _GUESSES]).hstack([rows["people"]])
