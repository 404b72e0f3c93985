"""Terms worth offering: as requests to try, and as tags that an item probably deserves."""

import numpy as np

from recsys.items.words.english import FILLER, FORMATS
from recsys.items.words.spreading import Spreader
from recsys.items.words.vocabulary import Vocabulary
from recsys.lists.signals.operators import unit_rows

MOST_TERMS, LEAST_ITEMS = 2000, 4
SUGGESTED, INFERRED = 8, 5
NEIGHBOURS, LEAST_VOTES, LEAST_LIFT = 12, 3, 5.0
"""An item is given a tag that so many of its nearest tagged items have, if that is so many times
what chance would give, or for a common tag, halfway from chance to all."""


class Themes:
    """The commonest terms of one `kind`, with those of their items that words spread over."""

    def __init__(self, vocabulary: Vocabulary, spreader: Spreader, kind: str) -> None:
        described = [*enumerate(zip(vocabulary.names, vocabulary.kinds, strict=True))]
        genres = {name.lower() for _, (name, its) in described if its == "genre" != kind}
        unfit = FILLER | FORMATS | genres
        terms = [
            term
            for term, (name, its) in described
            if its == kind and len(name) > 2 and name.lower() not in unfit
        ]
        terms = sorted(terms, key=lambda term: -vocabulary.sizes[term])[:MOST_TERMS]
        self._spreader, self._names = spreader, [vocabulary.names[term] for term in terms]
        self._members = vocabulary.terms.members[terms][:, spreader.head]
        self._sizes = self._members.sum(axis=1)

    def suggestions(self) -> list[str]:
        """Those whose items are well known and much alike, and unlike those of the others."""
        spreader, sizes = self._spreader, self._sizes
        sums = self._members @ spreader.vectors
        # The mean cosine between a term's items. A few items are alike by chance, so it is shrunk.
        coherence = (np.square(sums).sum(axis=1) - sizes) / (sizes + LEAST_ITEMS) ** 2
        users = self._members @ spreader.counts[spreader.head]
        worth = np.maximum(coherence, 1e-3) * np.sqrt(users + 1)
        directions, chosen = unit_rows(sums), list[str]()
        for _ in range(min(SUGGESTED, len(worth))):
            best = worth.argmax()
            chosen.append(self._names[best])
            worth *= 1 - np.clip(directions @ directions[best], 0, 0.99) ** 2
            worth[best] = -np.inf
        return chosen

    def inferred(self, item: int) -> list[str]:
        """The terms that an item's nearest neighbours agree on, the surest first."""
        spreader = self._spreader
        tagged = np.flatnonzero((self._members.sum(axis=0) > 0) & (spreader.head != item))
        similarity = spreader.vectors[tagged] @ spreader.vectors_of(np.array([item]))[0]
        nearest = np.argsort(-similarity, kind="stable")[: min(NEIGHBOURS, len(tagged) // 4)]
        votes = self._members[:, tagged[nearest[similarity[nearest] > 0]]].sum(axis=1)
        by_chance = self._sizes * len(nearest) / max(1, len(tagged))
        needed = np.minimum(LEAST_LIFT * by_chance, (by_chance + len(nearest)) / 2)
        agreed = np.flatnonzero(votes >= np.maximum(LEAST_VOTES, needed))
        return [self._names[at] for at in agreed[np.argsort(-votes[agreed], kind="stable")]]
