"""Whether views, and showings without a response, help to foretell what people go on to have.

A log may hold thirty views for each purchase, most of them of whatever the home page showed. So
neither is taken on trust: each must earn its part on the validation split.
"""

import numpy as np

from recsys.compute.threads import spans
from recsys.dataset.events import Events
from recsys.dataset.history import Histories
from recsys.dataset.meanings import Meaning
from recsys.lists.interactions import N_CANDIDATES, InteractionModel
from recsys.lists.rerank import fatigue_of
from recsys.lists.validation import ValidationSplit

_LENGTH = 20
"""Of the lists that are judged. Longer ones than people see make for a steadier figure."""
_BLOCK = 512


def doubtful_kinds(events: Events, kind_weights: np.ndarray) -> list[np.ndarray]:
    """Sets of kinds to try the lists without: all that show interest, and the weakest of those."""
    kinds = np.unique(events.rows.kinds[events.rows.meanings == Meaning.INTEREST])
    weakest = kinds[np.argsort(kind_weights[kinds])[:1]]
    return [kinds, weakest][: len(kinds)]


def quality(
    model: InteractionModel, split: ValidationSplit, shown: Histories | None = None
) -> float:
    """The lists' summed DCG on the held-out events, perhaps with fatigue from `shown` events."""
    total, discounts = 0.0, 1 / np.log2(np.arange(_LENGTH) + 2)
    showings = None if shown is None else shown.shown(len(model.order))
    for later in split.held:
        people, targets = split.examples(later, np.arange(len(model.order)))
        for rows in spans(len(people), _BLOCK):
            some = people.people(rows)
            scoring = model.scoring(some, later)
            items = scoring.candidates(N_CANDIDATES)
            chances, cells = scoring.chances(items), np.arange(len(items))[:, None]
            if showings is not None:
                chances *= fatigue_of(showings[some.users][cells, items].toarray())
            best = items[cells, np.argsort(-chances, axis=1)[:, :_LENGTH]]
            hits = (targets[rows][cells, best].toarray() > 0) & (best >= 0)
            total += float((hits @ discounts[: hits.shape[1]]).sum())
    return total
