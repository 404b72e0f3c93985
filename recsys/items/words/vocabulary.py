"""The catalogue's own words, and the items that each one names."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA

from recsys.dataset.catalogue import Catalogue
from recsys.items.terms import MOST_TERMS, terms_of
from recsys.items.words.english import SYNONYMS, folded, roots, stem, tokens

PART, BESIDE_LABEL = 0.8, 0.4
"""How surely a word fits an item that has it only within a label or a text; and how surely if it is
also a whole label of other items, as "war" is in "Star Wars"."""
NAME = 0.6
"""Likewise in the title of a work, which unlike a product's name does not describe it."""
TYPOS = (5, 9)
"""Words of these lengths are forgiven one slip, and two. Shorter ones are too like each other."""
MANY_TAGS = 10
"""An item with more tags than this, and than most have, is less surely described by any one."""
COMMON_PHRASE = 5
"""A label of several words with fewer items than this gives way to its words, if one is a genre."""
_REMEMBERED = 256


@dataclass(frozen=True, eq=False)
class Concept:
    """What some words of a request stand for."""

    name: str
    items: np.ndarray
    """The catalogue rows that are known to fit it."""
    certainty: np.ndarray
    """Of each of those, up to 1."""
    kind: str
    """The kind of term; or `name`, for a word of works' titles, `item` or `paraphrase`."""

    @classmethod
    def of(cls, name: str, kind: str, parts: Sequence[tuple[np.ndarray, float]]) -> "Concept":
        """From groups of items, each with its certainty. An item keeps its highest."""
        parts = sorted(parts, key=lambda part: -part[1])
        items, first = np.unique(np.concatenate([rows for rows, _ in parts]), return_index=True)
        certainty = np.repeat([sure for _, sure in parts], [len(rows) for rows, _ in parts])
        return cls(name, items, (certainty[first] / parts[0][1]).astype(np.float32), kind)


class Vocabulary:
    def __init__(self, catalogue: Catalogue) -> None:
        # The ids of makers and shelves are terms too, but nobody asks for one.
        self.terms = terms_of(catalogue).where(pl.col("name").str.contains(r"\p{L}"))
        frame, kind = catalogue.frame, pl.col("kind")
        works = frame["year"].is_not_null() | (frame["authors"].list.len() > 0)
        is_name = (kind == "word") & (pl.col("column") == "title") & (2 * works.sum() > len(works))
        table = self.terms.table.with_columns(
            kind=pl.when(is_name).then(pl.lit("name")).otherwise(kind)
        )
        self.names: list[str] = table["name"].to_list()
        self.kinds: list[str] = table["kind"].to_list()
        self.sizes: list[int] = table["items"].to_list()

        tags = frame["tags"].list.len().to_numpy().clip(0, MOST_TERMS)
        usual = max(MANY_TAGS, np.median(tags[tags > 0]) if tags.any() else 0)
        self._focus = (usual / np.maximum(tags, usual)).astype(np.float32) ** 0.3
        self._labels: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self._containing: dict[str, list[int]] = defaultdict(list)
        uses = Counter(dict.fromkeys(SYNONYMS, 2))
        for term, (name, kind_of) in enumerate(zip(self.names, self.kinds, strict=True)):
            is_label = kind_of not in ("word", "name")
            words = (
                [folded(word) for word in tokens(name) if word[0].isalnum()]
                if is_label
                else [folded(name)]
            )
            key = tuple(map(stem, words))
            if is_label:
                self._labels[key].append(term)
            for word, its_stem in zip(words, key, strict=True):
                self._containing[its_stem].append(term)
                uses[word] += self.sizes[term] + is_label
        self.concept = lru_cache(_REMEMBERED)(self._concept)
        self._spellings: dict[str, list[str]] = defaultdict(list)
        for word, count in uses.most_common():
            if count > 1:
                self._spellings[word[:1]].append(word)

    def members(self, term: int) -> np.ndarray:
        members = self.terms.members
        return members.indices[members.indptr[term] : members.indptr[term + 1]]

    def is_phrase(self, words: Sequence[str]) -> bool:
        """Whether these folded words are one label."""
        key = tuple(map(stem, words))
        size = sum(self.sizes[term] for term in self._labels.get(key, ()))
        kinds = {self.kinds[term] for one in key for term in self._labels.get((one,), ())}
        return size >= (COMMON_PHRASE if "genre" in kinds else 1)

    def _concept(self, *words: str) -> Concept | None:
        """What one folded word, or a phrase, stands for here."""
        key = tuple(map(stem, words))
        labels = sorted(self._labels.get(key, ()), key=lambda term: -self.sizes[term])
        if not labels and len(words[0]) < 3:
            return None
        within = set.intersection(*({*self._containing.get(one, ())} for one in key))
        certainty = {term: NAME if self.kinds[term] == "name" else PART for term in sorted(within)}
        if any(self.kinds[term] == "genre" for term in labels):
            certainty = dict.fromkeys(certainty, BESIDE_LABEL)
        chief = self.kinds[labels[0]] if labels else None
        certainty |= {term: 1.0 if self.kinds[term] == chief else PART for term in labels}
        if not certainty:
            return None
        best = max(certainty, key=lambda term: (certainty[term], self.sizes[term]))
        parts = [(self.members(term), sure) for term, sure in certainty.items()]
        kind = self.kinds[best]
        name = self.names[best] if labels else words[0] + " (in titles)" * (kind == "name")
        concept = Concept.of(name, kind, parts)
        if kind == "tag":
            return replace(concept, certainty=concept.certainty * self._focus[concept.items])
        return concept

    def respelt(self, word: str) -> str:
        """A folded word as it is known here: itself, its root, or the commonest a slip away."""
        for form in (word, *roots(word)):
            if stem(form) in self._containing or not form.isalpha():
                return form
        slips = sum(len(word) >= length for length in TYPOS)
        for form in (word, word.removesuffix("s"), word.replace("ies", "y")):
            choices = self._spellings.get(word[0], ())
            if near := process.extractOne(form, choices, scorer=OSA.distance, score_cutoff=slips):
                return near[0]
        return word
