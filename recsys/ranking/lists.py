"""Top-N lists: P(interact) times P(like), among the items that are allowed."""

from dataclasses import dataclass

import numpy as np

from recsys.completion.fold_in import FoldIn
from recsys.lists.query import Query
from recsys.ranking.interactions import InteractionModel, blocks_of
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
    chances: np.ndarray | None = None
    """P(interact), where it is at hand."""


def top_lists(
    query: Query, allowed: np.ndarray, interactions: InteractionModel, beliefs: FoldIn | None
) -> Picks:
    everyone, by_rating = query.people, query.order == "prediction"
    blocks = blocks_of(len(everyone), len(allowed))

    def bounds_of(block: slice) -> np.ndarray:
        """What no score exceeds: P(interact), and −∞ for an item that may not be listed."""
        people = everyone.people(block) if len(blocks) > 1 else everyone
        if by_rating:
            bounds = np.full((len(people), len(allowed)), np.inf, np.float32)
        else:
            bounds = interactions.scores(people, query.order, query.again)
        if query.gems:
            fame = interactions.users / interactions.users.max() + GEM_FLOOR
            bounds *= (fame**-query.gems).astype(np.float32)
        if not allowed.all():
            np.copyto(bounds, -np.inf, where=~allowed)
        if not query.again:
            bounds[people.owners, people.events.items] = -np.inf
        return bounds

    def liking(people: np.ndarray, items: np.ndarray) -> np.ndarray:
        if beliefs is None:
            return np.ones(len(items))
        return (
            beliefs.distribution(people, items)[0] if by_rating else beliefs.liking(people, items)
        )

    def least_liking(_: np.ndarray, items: np.ndarray) -> np.ndarray:
        people = np.arange(len(everyone)).repeat(len(items))
        return liking(people, np.tile(items, len(everyone))).reshape(len(everyone), -1).min(axis=0)

    def lists_of(block: slice) -> tuple[np.ndarray, ...]:
        first, bounds = block.start, bounds_of(block)
        rows, items, scores = best_under(bounds, lambda r, i: liking(r + first, i), query.n)
        found = rows + first, items, scores
        return found if by_rating or query.gems else (*found, bounds[rows, items])

    if query.together:
        bounds = _geometric_mean([bounds_of(block) for block in blocks])
        return Picks(*best_under(bounds, least_liking, query.n))
    return Picks(*map(np.concatenate, zip(*map(lists_of, blocks), strict=True)))


def _geometric_mean(blocks: list[np.ndarray]) -> np.ndarray:
    """One row, with −∞ wherever any has it."""
    bounds = np.vstack(blocks)
    mean = np.exp(np.log(np.abs(bounds)).mean(axis=0, keepdims=True))
    return np.where((bounds > 0).all(axis=0), mean, -np.inf)
