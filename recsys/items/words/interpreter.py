"""One model's way with words: what a request means, and which tags an item deserves."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from recsys.dataset.catalogue import Catalogue
from recsys.errors import RecsysError
from recsys.items.terms import describing_columns
from recsys.items.words.english import SYNONYMS, folded, stem, tokens
from recsys.items.words.paraphrase import Paraphraser
from recsys.items.words.request import Part, parse, without_coincidences
from recsys.items.words.sentences import installed_encoder
from recsys.items.words.spreading import Spreader
from recsys.items.words.themes import INFERRED, Themes
from recsys.items.words.vocabulary import Concept, Vocabulary
from recsys.items.words.weighing import FITTING, weights_of

LONGEST = 500
"""A request's characters."""
MOST_PARAPHRASED = 6
"""Of a request's words, as each takes a pass of the sentence model."""
_MOST_QUOTED = 8


class Interpreter:
    """`factors` are the model's kinds of item factors, and `counts` each item's users.

    `titled` gives the row and the title of the item that a text names, if it names one.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        factors: Sequence[np.ndarray],
        counts: np.ndarray,
        titled: Callable[[str], tuple[int, str] | None],
    ) -> None:
        self._catalogue, self._titled = catalogue, titled
        self._vocabulary = Vocabulary(catalogue)
        genres = self._vocabulary.terms.where(pl.col("kind") == "genre")
        self._spreader = Spreader(factors, genres, counts)
        self._latest: tuple[str, list[Part]] = "", []

    def understand(self, text: str) -> dict[str, Any]:
        """See `Recommender.understand`."""
        parts = self._parts(text)
        used = [
            {"words": part.words, "term": part.concept.name, "wanted": part.wanted}
            for part in parts
            if part.concept
        ]
        unknown = [*dict.fromkeys(part.words for part in parts if not part.concept)]
        suggestions = [] if used else [*self._suggestions]
        found = {"used": used, "unknown": unknown, "suggestions": suggestions}
        return found | {"message": _message(used, unknown, suggestions)}

    def weights(self, text: str, graded: bool = True) -> np.ndarray:
        """How well each item fits a request, up to 1. It is 0 for those that are ruled out.

        Unless `graded`, it is 1 for those that fit well, and 0 for all others.
        """
        if not any(part.concept for part in self._parts(text)):
            raise RecsysError(self.understand(text)["message"])
        weights = weights_of(self._parts(text), self._spreader)
        return weights if graded else (weights >= FITTING).astype(np.float32)

    def reason(self, text: str, item: int) -> str | None:
        """Which of a request's terms an item is known to have, if any, as a sentence."""
        wanted = [part.concept for part in self._parts(text) if part.concept and part.wanted]
        had = dict.fromkeys(concept.name for concept in wanted if item in concept.items)
        return f"Matches {', '.join(had)}" if had else None

    def describes(self, catalogue: Catalogue) -> bool:
        """Whether another catalogue has the same words, as when only prices or stock changed."""
        old, new = ([c for _, c in describing_columns(one)] for one in (self._catalogue, catalogue))
        return len(old) == len(new) and all(map(pl.Series.equals, old, new))

    def tags(self, item: int) -> dict[str, list[str]]:
        """An item's own `tags`, and the `inferred_tags` that items like it have."""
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
        latest = self._latest  # a front end asks for the list, and then for what was understood
        if latest[0] != text:
            parts = self._paraphrased(parse(text, self._vocabulary, self._like))
            latest = self._latest = text, without_coincidences(parts)
        return latest[1]

    def _like(self, text: str) -> Concept | None:
        if (found := self._titled(text)) is None:
            return None
        return Concept.of(f"like {found[1]}", "item", [(np.array([found[0]]), 1.0)])

    def _paraphrased(self, parts: list[Part]) -> list[Part]:
        vague = [
            at for at, part in enumerate(parts) if not part.concept or part.concept.kind == "name"
        ]
        for at in vague[:MOST_PARAPHRASED]:
            if self._paraphraser and (
                concept := self._paraphraser.concept(parts[at].words, parts[at].concept)
            ):
                parts[at] = replace(parts[at], concept=concept)
        return parts

    @cached_property
    def _paraphraser(self) -> Paraphraser | None:
        encoder = installed_encoder()
        return Paraphraser(self._vocabulary, encoder) if encoder else None

    @cached_property
    def _tags(self) -> Themes:
        return Themes(self._vocabulary, self._spreader, "tag")

    @cached_property
    def _suggestions(self) -> list[str]:
        for kind in ("tag", "genre", "category", "author", "word", "decade"):
            if found := Themes(self._vocabulary, self._spreader, kind).suggestions():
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
    """A term, with the words that were taken for it unless they are plainly its own."""
    ours, theirs = (" ".join(map(folded, tokens(text))) for text in (term, words))
    is_own = theirs in ours or (stem(theirs) == stem(ours) and theirs not in SYNONYMS)
    return term if is_own else f"{term} (for “{words}”)"
