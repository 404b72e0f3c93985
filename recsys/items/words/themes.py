"""Terms worth offering: as requests to try, and as tags that an item probably deserves."""

import numpy as np
import polars as pl

from recsys.compute.slabs import unit_rows
from recsys.items.space import ItemSpace
from recsys.items.words.english import FILLER, FORMATS, SYNONYMS
from recsys.items.words.vocabulary import Lexicon

MOST_TERMS, LEAST_ITEMS = 2000, 4
SUGGESTED, INFERRED = 8, 5
NEIGHBOURS, LEAST_VOTES, LEAST_LIFT = 12, 3, 5.0
"""An item is given a tag that so many of its nearest tagged items have, if that is so many times
what chance would give, or for a common tag, halfway from chance to all."""


class Themes:
    """The commonest terms of one `kind`, and their items."""

    def __init__(self, vocabulary: Lexicon, space: ItemSpace, kind: str) -> None:
        table, name = vocabulary.table, pl.col("name").str.to_lowercase()
        genres = table.filter(pl.col("kind") != kind, kind="genre").select(name).to_series()
        # Notes such as "in Netflix queue" and "IMDb top 250" are no themes.
        is_note = name.str.extract(r"^(\w*)").is_in(FILLER) | name.str.contains(r"\d")
        is_other = name.replace(SYNONYMS).is_in([*FORMATS, *genres])
        terms = table.filter(name.str.len_chars() > 2, ~is_note, ~is_other, kind=kind)
        terms = terms.sort("items", descending=True, maintain_order=True).head(MOST_TERMS)
        self._space, self._names, self._sizes = space, terms["name"], terms["items"].to_numpy()
        members = vocabulary.terms.members[terms["term"].to_numpy()]
        self._items = np.flatnonzero(members.sum(axis=0))
        self._members = members[:, self._items].tocsc()

    def suggestions(self) -> list[str]:
        """Return those whose items are well known and much alike, and unlike the others' items."""
        factors, sizes = self._space.factors(self._items), self._sizes
        factors = unit_rows(factors - factors.sum(axis=0) / max(1, len(factors)))
        sums = self._members @ factors
        # The mean cosine between a term's items. A few items are alike by chance, so it is shrunk.
        coherence = (np.square(sums).sum(axis=1) - sizes) / (sizes + float(LEAST_ITEMS)) ** 2
        users = self._members @ self._space.users[self._items]
        worth = np.maximum(coherence, 1e-3) * np.sqrt(users + 1)
        directions, chosen = unit_rows(sums), list[str]()
        for _ in range(min(SUGGESTED, len(worth))):
            best = int(worth.argmax())
            chosen.append(self._names[best])
            worth *= 1 - np.clip(directions @ directions[best], 0, 0.99) ** 2
            worth[best] = -np.inf
        return chosen

    def inferred(self, item: int) -> list[str]:
        """Return the terms that an item's nearest neighbours agree on, the surest first."""
        others = np.flatnonzero(self._items != item)
        similarity = self._space.similarity(np.array([item]), self._items[others])[0]
        nearest = np.argsort(-similarity, kind="stable")[: min(NEIGHBOURS, len(others) // 4)]
        votes = self._members[:, others[nearest[similarity[nearest] > 0]]].sum(axis=1)
        by_chance = self._sizes * (len(nearest) / max(1, len(others)))
        needed = np.minimum(LEAST_LIFT * by_chance, (by_chance + len(nearest)) / 2)
        agreed = np.flatnonzero(votes >= np.maximum(LEAST_VOTES, needed))
        return self._names.gather(agreed[np.argsort(-votes[agreed], kind="stable")]).to_list()
