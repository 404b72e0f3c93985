"""Reading a request: which of its words name something, and which of those are not wanted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from recsys.items.words.english import BREAKS, FILLER, NEGATIONS, OCCASIONS, folded, tokens
from recsys.items.words.vocabulary import Concept, Vocabulary

LONGEST_PHRASE, LONGEST_TITLE = 5, 12
"""In words."""
Titled = Callable[[str], Concept | None]
_JOINTS = BREAKS | NEGATIONS | {"and", "or", "for", "from"}
_SUBJECTS = ("i", "id", "we", "would", "feel", "really")


@dataclass(frozen=True)
class Part:
    """A word or phrase of a request."""

    words: str
    """As typed."""
    concept: Concept | None
    """None if it is unknown."""
    wanted: bool = True
    alternative: bool = False
    """Whether "or" joins it to the part before."""
    occasion: bool = False
    """Whether what goes with it is wanted too, as in "taco night"."""


def parse(text: str, vocabulary: Vocabulary, titled: Titled) -> list[Part]:
    """The parts of a request, in order. `titled` finds the item that has some title."""
    typed = tokens(text)
    words = [folded(word) for word in typed]
    spelt = [word if _is_grammar(word) else vocabulary.respelt(word) for word in words]
    parts: list[Part] = []
    at, wanted, alternative, comparing = 0, True, False, False
    while at < len(words):
        word = words[at]
        size, concept = _title(typed[at:], titled) if comparing else (0, None)
        if concept is None:
            size = _phrase_length(spelt[at:], vocabulary)
            if size == 1 and (_is_grammar(word) or _is_occasion(words, at)):
                wanted = word in BREAKS or (wanted and word not in NEGATIONS)
                alternative = alternative or word == "or"
                comparing = _compares(words[: at + 1], parts)
                at += 1
                continue
            concept = vocabulary.concept(*spelt[at : at + size])
        end = at + size
        occasion = end < len(words) and _is_occasion(words, end)
        parts.append(Part(" ".join(typed[at:end]), concept, wanted, alternative, occasion))
        at, alternative, comparing = end, False, False
    return parts


def _is_grammar(word: str) -> bool:
    return word in _JOINTS or word in FILLER


def _compares(before: Sequence[str], parts: Sequence[Part]) -> bool:
    """Whether a title may come next: after "like", but not "I like", or after another title."""
    if before[-1] in ("and", "or", ","):
        return any(part.concept and part.concept.kind == "item" for part in parts[-1:])
    previous, last = ["", *before][-2:]
    return (previous, last) == ("similar", "to") or (last == "like" and previous not in _SUBJECTS)


def _is_occasion(words: Sequence[str], at: int) -> bool:
    is_last = at + 1 == len(words) or _is_grammar(words[at + 1])
    return words[at] in OCCASIONS and at > 0 and is_last


def _phrase_length(words: Sequence[str], vocabulary: Vocabulary) -> int:
    sizes = range(min(LONGEST_PHRASE, len(words)), 1, -1)
    return next((size for size in sizes if vocabulary.is_phrase(words[:size])), 1)


def _title(typed: Sequence[str], titled: Titled) -> tuple[int, Concept | None]:
    """The longest title that starts here and ends at a joint, and its number of tokens."""
    words = [folded(word) for word in typed[:LONGEST_TITLE]]
    ends = [at for at, word in enumerate(words) if at and word in _JOINTS]
    for size in reversed([*ends, len(words)]):
        if words[size - 1] not in BREAKS and (item := titled(" ".join(typed[:size]))):
            return size, item
    return 0, None


def without_coincidences(parts: list[Part]) -> list[Part]:
    """Among unknown words, a few loose matches are only chance.

    Some title has almost any word of any language, and some term is nearest to it.
    """
    kinds = [part.concept and part.concept.kind for part in parts]
    foreign = any(not part.concept and not part.words.isascii() for part in parts)
    lost = foreign or kinds.count(None) >= max(2, len(kinds) / 2)
    if lost and {*kinds} <= {None, "name", "paraphrase"}:
        return [replace(part, concept=None) for part in parts]
    return parts
