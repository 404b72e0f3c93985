"""Words that the catalogue lacks, taken for its nearest terms by the sentence model."""

import numpy as np

from recsys.items.words.english import FILLER
from recsys.items.words.sentences import Encoder
from recsys.items.words.vocabulary import NAME, Concept, Vocabulary

MOST_TERMS = 4000
"""The commonest are read, which takes a few seconds once."""
LEAST_SIMILARITY = 0.55
"""Unrelated words reach about 0.5."""
NEAREST, NEARLY = 3, 0.85
"""Besides the nearest term, a few more count, if they have this share of its similarity."""


class Paraphraser:
    def __init__(self, vocabulary: Vocabulary, encoder: Encoder) -> None:
        self._vocabulary, self._encoder = vocabulary, encoder
        names, kinds = vocabulary.names, vocabulary.kinds
        terms = [
            term
            for term in np.argsort(vocabulary.sizes, kind="stable")[::-1].tolist()
            if kinds[term] not in ("name", "author", "decade")
            and len(names[term]) > 2
            and names[term] not in FILLER
        ]
        self._terms = terms[:MOST_TERMS]
        self._vectors = encoder.encode([names[term] for term in self._terms])

    def concept(self, words: str, in_titles: Concept | None) -> Concept | None:
        """The terms nearest to some words, together with the items that have them `in_titles`."""
        if not words.isascii():  # the model knows only English
            return None
        similarity = self._vectors @ self._encoder.encode([words])[0]
        least = max(LEAST_SIMILARITY, NEARLY * similarity.max(initial=0))
        nearest = [at for at in np.argsort(-similarity)[:NEAREST] if similarity[at] >= least]
        if not nearest:
            return None
        known, terms = self._vocabulary, [self._terms[at] for at in nearest]
        names = {known.names[term].lower(): known.names[term] for term in terms}
        parts = [(known.members(self._terms[at]), float(similarity[at])) for at in nearest]
        if in_titles:
            parts.append((in_titles.items, NAME * parts[0][1]))
        return Concept.of(" or ".join(names.values()), "paraphrase", parts)
