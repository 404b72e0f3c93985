"""Top-N lists: P(interact) times P(like), among the items that are allowed."""

from dataclasses import dataclass

import numpy as np

from recsys.completion.fold_in import FoldIn
from recsys.ranking.interactions import InteractionModel
from recsys.ranking.query import Query
from recsys.ranking.top import best_under

GEM_FLOOR = 0.02
"""An item with under this share of the top item's users gains little more for being obscure."""


@dataclass(frozen=True)
class Picks:
    """List after list, each with its best first."""

    people: np.ndarray
    """Whose list, by place in the query; 0 throughout if they asked for one together."""
    items: np.ndarray
    scores: np.ndarray


def top_lists(
    query: Query, allowed: np.ndarray, interactions: InteractionModel, beliefs: FoldIn | None
) -> Picks:
    people, by_rating = query.people, query.order == "prediction"
    bounds = interactions.scores(people)
    popularity = interactions.popularity[interactions.places]
    bounds *= (popularity / popularity.max() + GEM_FLOOR) ** -query.gems
    if by_rating:
        bounds[:] = 1e30
    bounds[:, ~allowed] = -np.inf
    if not query.again:
        bounds[people.owners, people.events.items] = -np.inf

    def score(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        found, pairs = (
            bounds[rows[:, None], columns],
            (rows.repeat(columns.shape[1]), columns.ravel()),
        )
        if beliefs is None:
            return found
        if by_rating:
            return np.where(found > 0, beliefs.distribution(*pairs)[0].reshape(found.shape), found)
        return found * beliefs.liking(*pairs).reshape(found.shape)

    if query.together:
        every = np.tile(np.arange(len(allowed)), (len(people), 1))
        least = score(np.arange(len(people)), every).min(axis=0, keepdims=True)
        columns, scores = best_under(least, lambda rows, at: least[rows[:, None], at], query.n)
    else:
        columns, scores = best_under(bounds, score, query.n)
    kept = np.nonzero(scores > -np.inf)
    return Picks(kept[0], columns[kept], scores[kept])
