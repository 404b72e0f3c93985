"""How well each item fits a request, as a weight for its score.

Penalties are in nats, so 2.3 is a factor of ten. A person's scores for well-known items span about
five nats: taste reorders what fits about equally, and cannot bring in what does not.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recsys.items.space import ItemSpace
from recsys.items.words.request import Part, alternatives
from recsys.items.words.vocabulary import Concept

UNLIKE_PENALTY = 18.0
"""An item that lacks a term loses this for being no more like those that have it than average."""
ATYPICAL_PENALTY = 4.0
"""An item that has the term loses this instead."""
AVOIDED_PENALTY = 8.0
"""An item loses this for being as like as can be to those with an unwanted tag."""
CERTAINTY_POWER = 4.0
"""An item that has a term is weighed by its certainty, to this power."""
LACKING_PENALTY = 9.0
"""An item loses this for lacking a genre, a year or a word, and nothing for lacking a tag, as most
items that a tag fits were never given it."""
SPAN = 20.0
"""No item that fits is further than this below the best, and the loose matches start twice as far
down. So they come last, and a score times a weight is still a float32 above 0."""
OCCASION_ITEMS = 100
"""This many items go with an occasion, such as "taco night"."""
MOST_EXAMPLES = 50
"""The best known of a term's items stand for all of them."""
_INCOMPLETE = ("tag", "item")
"""These kinds of concept fit more items than are known to have them."""


@dataclass(frozen=True, eq=False)
class Match:
    """How each item of the catalogue answers a request."""

    weights: np.ndarray
    """They go from 1 for the best fit down. Only an item that is ruled out has 0."""
    loose: np.ndarray
    """It marks the items that are not known to have all that was asked for."""


def match_of(parts: Sequence[Part], space: ItemSpace) -> Match:
    """Return how well each item fits the `parts` of a request."""
    count = len(space.users)
    total, fits, barred = np.zeros(count, np.float32), np.ones(count, bool), np.zeros(count, bool)
    for group in alternatives(parts):
        if concepts := [
            _widened(part.concept, space) if part.occasion else part.concept
            for part in group
            if part.concept
        ]:
            total += np.max([_fit(concept, space) for concept in concepts], axis=0)
            had = np.concatenate([concept.items for concept in concepts])
            fits &= np.bincount(had, minlength=count) > 0
    for part in parts:
        if part.concept and part.concept.source is not None:
            barred[part.concept.source] = True
        if part.concept and not part.wanted:
            barred[part.concept.items] = True
            if part.kind in _INCOMPLETE:
                total -= AVOIDED_PENALTY * np.maximum(_resemblance(part.concept, space), 0)

    weights, top = np.zeros(count, np.float32), 0.0
    for tier in (fits & ~barred, ~fits & ~barred):
        if tier.any():
            weights[tier] = np.exp(top + np.maximum(total[tier] - total[tier].max(), -SPAN))
            top -= 2 * SPAN
    return Match(weights, ~fits | barred)


def _widened(concept: Concept, space: ItemSpace) -> Concept:
    """Return a product's concept with the items that its buyers also choose, for an occasion."""
    if concept.kind in ("tag", "years", "item") or not space.has_types:
        return concept
    nearest = np.argsort(-_resemblance(concept, space), stable=True)[:OCCASION_ITEMS]
    return Concept.of(concept.name, concept.kind, np.append(concept.items, nearest)) or concept


def _fit(concept: Concept, space: ItemSpace) -> np.ndarray:
    """Return the log of each item's weight for one wanted concept."""
    unlikeness, own = 1 - _resemblance(concept, space), concept.items
    fit = -UNLIKE_PENALTY * unlikeness - (0 if concept.kind in _INCOMPLETE else LACKING_PENALTY)
    fit[own] = CERTAINTY_POWER * np.log(concept.certainty) - ATYPICAL_PENALTY * unlikeness[own]
    return fit


def _resemblance(concept: Concept, space: ItemSpace) -> np.ndarray:
    """Return how like a concept's items each item is, from 0 for an average one to 1."""
    if concept.kind == "years":  # nothing is nearly of a period
        return np.zeros(len(space.users), np.float32)
    best = np.argsort(-concept.certainty * space.shrinkage[concept.items], stable=True)
    best = best[:MOST_EXAMPLES]
    found = space.mean_similarity(concept.items[best], concept.certainty[best])
    found -= found.mean()
    return found / max(found.max(), 1e-9)
