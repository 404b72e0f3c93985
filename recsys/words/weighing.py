"""How well each item fits a request, as a weight for its score.

The constants are in nats, so 2.3 is a factor of ten. A person's own scores for well-known items
span about five nats: taste reorders what fits about equally, and cannot bring in what does not.
"""

from collections.abc import Sequence

import numpy as np

from recsys.words.request import Part
from recsys.words.spreading import Spreader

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
    known = [(part, part.concept) for part in parts if part.concept]
    directions = [spreader.direction(concept.items, concept.certainty) for _, concept in known]
    resemblances = spreader.resemblance(np.array(directions, np.float32))
    fits, shares = list[np.ndarray](), list[float]()
    total, ruled_out = np.zeros(resemblances.shape[1], np.float32), list[np.ndarray]()
    for (part, concept), resemblance in zip(known, resemblances, strict=True):
        if not part.wanted:
            ruled_out.append(concept.items)
            total -= AVOIDED * (concept.kind != "decade") * np.maximum(resemblance, 0)
            continue
        if concept.kind == "decade":
            resemblance[:] = 1
        fit = UNLIKE * (resemblance - 1) - LACKING.get(concept.kind, COMPLETE)
        own = ATYPICAL * (resemblance[concept.items] - 1) + UNCERTAIN * (concept.certainty - 1)
        fit[concept.items] = np.maximum(own, fit[concept.items])
        if concept.kind == "item":
            ruled_out.append(concept.items)
        if part.alternative and fits:
            np.maximum(fits[-1], fit, out=fits[-1])
        else:
            fits.append(fit)
            shares.append(NAME_WEIGHT if concept.kind == "name" else 1.0)
    for fit, share in zip(fits, shares, strict=True):
        total += share / max(shares) * fit
    for items in ruled_out:
        total[items] = -np.inf
    allowed = total > -np.inf
    return np.exp(np.maximum(total - total.max(initial=-1e9), LEAST)) * allowed
