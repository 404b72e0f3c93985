"""One model's way with words: what a request means, and which tags an item deserves."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from recsys.dataset.catalogue import Catalogue
from recsys.errors import RecsysError
from recsys.items.space import ItemSpace
from recsys.items.titles import series_keys
from recsys.items.words.english import SYNONYMS, stem, words_of
from recsys.items.words.periods import period_at
from recsys.items.words.phrases import LONGEST_TITLE, Phrases
from recsys.items.words.request import Part, edited, parts_of
from recsys.items.words.sentences import Paraphraser, installed_encoder
from recsys.items.words.themes import INFERRED, Themes
from recsys.items.words.vocabulary import Concept, Lexicon
from recsys.items.words.weighing import Match, match_of

LONGEST = 500
"""A request has at most this many characters."""
NEAREST = 50
"""This many items are "like" another. The rest are loose matches."""
MOST_PARAPHRASED = 6
"""Only this many of a request's phrases are paraphrased, as each takes a pass of the model."""
_MOST_QUOTED, _CACHED_REQUESTS = 8, 8


class Interpreter:
    """Reads requests. `titled` gives the row and the title of the item that a text names."""

    def __init__(
        self,
        catalogue: Catalogue,
        space: ItemSpace,
        titled: Callable[[str], tuple[int, str] | None],
    ) -> None:
        self._catalogue, self._space, self._titled = catalogue, space, titled
        self._vocabulary = Lexicon(catalogue)
        # A front end asks for the list, for its loose matches and for what was understood.
        self._read = lru_cache(_CACHED_REQUESTS)(self._parts_of)
        self._matched = lru_cache(_CACHED_REQUESTS)(lambda text: match_of(self._read(text), space))

    def understand(self, text: str) -> dict[str, Any]:
        """See `Recommender.understand`."""
        parts = self._parts(text)
        used = [
            {"words": part.words, "term": part.concept.name, "wanted": part.wanted}
            | edited(parts, at)
            for at, part in enumerate(parts)
            if part.concept
        ]
        unknown = [*dict.fromkeys(part.words for part in parts if not part.concept)]
        suggestions = [] if used else [*self._by_title(text), *self._suggestions]
        found = {"used": used, "unknown": unknown, "suggestions": suggestions}
        return found | {"message": _message(used, unknown, suggestions)}

    def match(self, text: str) -> Match:
        """Return how well each item fits a request. One that is not understood is refused."""
        if not any(part.concept for part in self._parts(text)):
            raise RecsysError(self.understand(text)["message"])
        return self._matched(text)

    def weights(self, text: str, graded: bool = True) -> np.ndarray:
        """Return each item's weight for a request. Unless `graded`, all that fit it have 1."""
        match = self.match(text)
        return match.weights if graded else (~match.loose).astype(np.float32)

    def reason(self, text: str, item: int) -> str | None:
        """Say which of a request's terms an item is known to have, if any."""
        wanted = [part.concept for part in self._parts(text) if part.concept and part.wanted]
        had = dict.fromkeys(concept.name for concept in wanted if item in concept.items)
        return f"Matches {', '.join(had)}" if had else None

    def tags(self, item: int) -> dict[str, list[str]]:
        """Return an item's own `tags`, and the `inferred_tags` that items like it have."""
        own = self._catalogue.frame["tags"][item].to_list()
        inferred = [tag for tag in self._tags.inferred(item) if tag not in own]
        return {"tags": own, "inferred_tags": inferred[:INFERRED]}

    def _parts(self, text: str) -> list[Part]:
        if not isinstance(text, str):
            raise RecsysError(f"A request is text, such as 'time travel'; not {text!r:.60}.")
        if len(text) > LONGEST:
            raise RecsysError(
                f"A request has at most {LONGEST} characters, and this one has {len(text):,}. "
                "A few words work best."
            )
        return self._read(text)

    def _parts_of(self, text: str) -> list[Part]:
        parts = self._dated(parts_of(Phrases(text, self._vocabulary, self._like)))
        unknown = [at for at, part in enumerate(parts) if not (part.concept or part.doubtful)]
        for at in unknown[:MOST_PARAPHRASED]:
            if self._paraphraser:
                parts[at] = replace(parts[at], concept=self._paraphraser.concept(parts[at].words))
        return parts

    def _dated(self, parts: list[Part]) -> list[Part]:
        """Count "newer" and "older" from the year of X, in a request for what is like X."""
        sources = [part.concept.source for part in parts if part.concept and part.wanted]
        years = self._vocabulary.years[[row for row in sources if row is not None]]
        for at, part in enumerate(parts):
            if part.words.lower() in ("newer", "older") and np.isfinite(years).any():
                period = f"{part.words.lower()} than {np.nanmean(years):.0f}"
                parts[at] = replace(part, concept=period_at(period, self._vocabulary)[1])
        return parts

    def _like(self, text: str) -> Concept | None:
        """Return the items that `similar` gives for a title, each less sure than the one before."""
        if (found := self._titled(text)) is None:
            return None
        row, title = found
        similarity = self._space.similarity(np.array([row]))[0]
        similarity[row] = -np.inf
        nearest = np.argsort(-similarity, stable=True)[: min(NEAREST, len(similarity) // 4)]
        concept = Concept.of(f"like {title}", "item", nearest, 1 / (1 + np.arange(len(nearest))))
        rows = np.append(row, nearest)
        series = series_keys(self._catalogue.frame["title"].gather(rows).fill_null("")).to_numpy()
        itself = Concept.of(title, "title", rows[series == series[0]])
        return replace(concept, source=row, itself=itself) if concept else None

    def _by_title(self, text: str) -> list[str]:
        """Return the requests that would find titles by a `text` that is no theme."""
        if not (words := words_of(text)):
            return []
        in_titles = self._vocabulary.in_titles(words[0]) if len(words) == 1 else None
        if len(words) <= LONGEST_TITLE and self._titled(text):
            return [f"like {' '.join(words)}"]
        return [in_titles.name] if in_titles else []

    @cached_property
    def _paraphraser(self) -> Paraphraser | None:
        encoder = installed_encoder()
        return Paraphraser(self._vocabulary, encoder) if encoder else None

    @cached_property
    def _tags(self) -> Themes:
        return Themes(self._vocabulary, self._space, "tag")

    @cached_property
    def _suggestions(self) -> list[str]:
        for kind in ("tag", "genre", "category", "author", "word"):
            if found := Themes(self._vocabulary, self._space, kind).suggestions():
                return found
        return []


def _message(used: list[dict[str, Any]], unknown: list[str], suggestions: list[str]) -> str:
    sentences = []
    for wanted, opening in ((True, "Looking for"), (False, "Leaving out")):
        if terms := [
            _shown(part["term"], part["words"]) for part in used if part["wanted"] == wanted
        ]:
            sentences.append(f"{opening}: {', '.join(dict.fromkeys(terms))}.")
    if unknown:
        quoted = ", ".join(f"“{words:.40}”" for words in unknown[:_MOST_QUOTED])
        more = f" and {len(unknown) - _MOST_QUOTED} more" if len(unknown) > _MOST_QUOTED else ""
        sentences.append(f"Not known in this catalogue: {quoted}{more}.")
    elif not used:
        sentences.append("Say in a few words what you are looking for.")
    if suggestions:
        sentences.append(f"Try: {', '.join(suggestions)}.")
    elif not used:
        sentences.append("Requests need an items file with genres, tags or descriptions.")
    return " ".join(sentences)


def _shown(term: str, words: str) -> str:
    """Return a term, with the words that were taken for it unless they are plainly its own."""
    ours, theirs = (" ".join(words_of(text)) for text in (term, words))
    is_own = theirs in ours or (stem(theirs) == stem(ours) and theirs not in SYNONYMS)
    return term if is_own else f"{term} (for “{words}”)"
