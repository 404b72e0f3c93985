"""How well each item fits a request, as a weight for its score.

The constants are in nats, so 2.3 is a factor of ten. A person's own scores for well-known items
span about five nats: taste reorders what fits about equally, and cannot bring in what does not.
"""

from collections.abc import Sequence

import numpy as np

from recsys.items.words.request import Part
from recsys.items.words.spreading import Spreader
from recsys.items.words.vocabulary import Concept

UNLIKE, ATYPICAL = 12.0, 4.0
"""What an item loses for being average, and not like the items that have a word: if it lacks the
word itself, and if it has it."""
UNCERTAIN = 8.0
"""What it loses at a certainty of 0."""
LACKING = {"tag": 3.0, "paraphrase": 3.0, "name": 3.0, "item": 0.0, "word": 6.0}
COMPLETE = 9.0
"""What it loses for lacking a term. Most items that a tag fits were never given it, while every
item has its genres, decade, authors and categories."""
NAME_WEIGHT = 0.4
"""Beside other words, one that is only in works' titles counts this much."""
AVOIDED = 4.0
"""What an item loses for being as like as can be to those that are ruled out."""
FITTING = np.exp(-5.0)
"""Where there is no score to weigh, an item with this weight fits and one with less does not."""
LEAST = -45.0
"""Below the best, so that a score times a weight is still a float32 above 0."""


def weights_of(parts: Sequence[Part], spreader: Spreader) -> np.ndarray:
    """For each item, from 1 for the best fit down. Only what is ruled out gets 0."""
    total = np.zeros(len(spreader.ranks), np.float32)  # by popularity rank, as is all that follows
    fits, shares, ruled_out = list[np.ndarray](), list[float](), list[np.ndarray]()
    for part in parts:
        if (concept := part.concept) is None:
            continue
        own = spreader.ranks[concept.items]
        if concept.kind == "decade":  # nothing is nearly of a decade
            resemblance = np.full_like(total, part.wanted)
        else:
            resemblance = spreader.resemblance(spreader.direction(concept.items, concept.certainty))
        if not part.wanted or concept.kind == "item":
            ruled_out.append(own)
        if not part.wanted:
            total -= AVOIDED * np.maximum(resemblance, 0)
            continue
        fit = _fit(concept, part.occasion, own, resemblance)
        if part.alternative and fits:
            np.maximum(fits[-1], fit, out=fits[-1])
        else:
            fits.append(fit)
            shares.append(NAME_WEIGHT if concept.kind == "name" else 1.0)
    for fit, share in zip(fits, shares, strict=True):
        total += share / max(shares) * fit
    barred = np.concatenate([np.empty(0, int), *ruled_out])
    total[barred] = -1e9
    total -= total.max()
    np.exp(np.maximum(total, LEAST, out=total), out=total)
    total[barred] = 0
    return total.take(spreader.ranks)


def _fit(concept: Concept, occasion: bool, own: np.ndarray, resemblance: np.ndarray) -> np.ndarray:
    """What each item loses on one concept, which the `own` ones are known to fit."""
    broad = occasion and concept.kind not in ("genre", "decade")
    lacking = 0 if broad else LACKING.get(concept.kind, COMPLETE)
    fit = UNLIKE * resemblance - (UNLIKE + lacking)
    having = ATYPICAL * (resemblance[own] - 1) + UNCERTAIN * (concept.certainty - 1)
    fit[own] = np.maximum(having, fit[own])
    return fit
