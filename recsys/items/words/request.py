"""The parts of a request: which of its phrases are wanted, and how far each "no" reaches."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from recsys.items.words.doubts import with_doubts
from recsys.items.words.english import folded
from recsys.items.words.phrases import Phrase
from recsys.items.words.vocabulary import Concept

_PLAIN_DENIALS = ("no", "not", "isnt", "arent")
"""Before a title, these leave out that one, while a dislike also leaves out what is like it."""


@dataclass(frozen=True)
class Part:
    """A phrase of a request, with what the grammar says of it."""

    words: str
    """They are as typed."""
    concept: Concept | None
    """It is None if the catalogue does not know the words."""
    wanted: bool
    link: str | None = None
    """It is "or" or "and", if one of those joins the part to the one before."""
    occasion: bool = False
    """Whether what goes with it is wanted too, as in "taco night"."""
    doubtful: bool = False
    """Whether the words are a whole clause that may mean yes or no, which is not to be guessed."""

    @property
    def kind(self) -> str | None:
        return self.concept.kind if self.concept else None


def parts_of(phrases: Iterable[Phrase]) -> list[Part]:
    """Return the parts of a request, in order.

    "No" reaches to the end of its clause, and "less" over one phrase. What is merely allowed, as
    in "zombies are fine", counts only if nothing else is wanted.
    """
    parts: list[Part] = []
    negation: str | None = None  # the role of the word that is in force, if any
    start, link = 0, None  # the first part that it reaches, and the link to the next part
    allowed: set[int] = set()  # the places of the parts that are merely not minded
    is_allowing = is_exception = False
    for phrase in with_doubts(phrases):
        role, has_reached = phrase.role, len(parts) > start
        if role not in (None, "or", "and", "filler"):
            is_allowing = role == "allowing"
            is_exception = role == "except" or folded(phrase.words) in _PLAIN_DENIALS
        if role in ("or", "and"):
            link = role
        elif role == "doubt":
            parts.append(Part(phrase.words, None, wanted=True, doubtful=True))
        elif role in ("stop", "allowing") or (
            role in ("resume", "fond") and has_reached and link != "or"
        ):
            negation, link = None, None
        elif role == "except" and negation and not has_reached:  # as in "nothing except horror"
            negation = None
        elif role in ("not", "except", "less", "than"):
            # An opening "not" belongs to the next word alone: "not red bags" asks for bags.
            is_opening = phrase.words.lower() == "not" and not parts
            negation, start, link = "opening" if is_opening else role, len(parts), None
        elif role in ("free", "rejected") and parts:
            first = _last_list(parts) if role == "rejected" else len(parts) - 1
            parts[first:] = [replace(part, wanted=False) for part in parts[first:]]
        elif role == "allowed":
            allowed.update(range(_last_list(parts), len(parts)))
        elif role == "occasion" and parts:
            parts[-1] = replace(parts[-1], occasion=True)
        elif role and negation == "opening" and not has_reached:  # but "not a red bag" does not
            negation = "not"
        elif not role:
            if negation in ("less", "opening") and has_reached and link != "or":
                negation = None
            part = Part(phrase.words, phrase.concept, negation is None, link)
            if negation == "than" and part.kind == "item":  # as in "darker than Amelie"
                part, negation = replace(part, wanted=True), None
            if negation and is_exception and part.concept and part.concept.itself:
                part = replace(part, concept=part.concept.itself)
            if is_allowing:
                allowed.add(len(parts))
            if negation and has_reached and not link and (both := _joined(parts[-1], part)):
                parts[-1] = both
            else:
                parts.append(part)
            link = None
    asked = [part for at, part in enumerate(parts) if at not in allowed or not part.wanted]
    return _consistent(asked if any(part.wanted for part in asked) else parts)


def alternatives(parts: Iterable[Part]) -> list[list[Part]]:
    """Return the wanted parts in groups, where an item should fit one part of each group."""
    groups: list[list[Part]] = []
    previous = None
    for part in parts:
        if part.wanted and previous and previous.wanted and _either(previous, part):
            groups[-1].append(part)
        elif part.wanted:
            groups.append([part])
        previous = part
    return groups


def text_of(parts: Sequence[Part]) -> str:
    """Return a request that has these parts."""

    def said(part: Part) -> str:
        if part.kind == "item" or (part.kind == "title" and part.wanted):
            return f"like {part.words}"
        return part.words + " night" * part.occasion

    wanted = [" or ".join(map(said, group)) for group in alternatives(parts)]
    unwanted = [
        f"{'nothing' if part.kind == 'item' else 'no'} {said(part)}"
        for part in parts
        if not part.wanted
    ]
    return ", ".join(wanted + unwanted)


def edited(parts: Sequence[Part], at: int) -> dict[str, str]:
    """Return the request with one part `removed`, and with it `reversed`."""
    part, before, after = parts[at], parts[:at], [*parts[at + 1 :]]
    if after and part.link != "or":  # the next part was an alternative to this one alone
        after[0] = replace(after[0], link=None)
    opposite = replace(part, wanted=not part.wanted, link=None)
    return {"removed": text_of([*before, *after]), "reversed": text_of([*before, *after, opposite])}


def _either(first: Part, second: Part) -> bool:
    """Say whether two parts are alternatives. Nothing is both "diapers and wipes"."""
    if second.link == "and" and not {first.kind, second.kind} & {None, "tag"}:
        return _joined(first, second) is None
    return second.link == "or"


def _joined(first: Part, second: Part) -> Part | None:
    """Return two parts as one, so that "no romantic comedies" leaves other comedies in."""
    if not (first.concept and second.concept):
        return None
    both = first.concept.narrowed(second.concept, f"{first.concept.name} + {second.concept.name}")
    return replace(first, words=f"{first.words} {second.words}", concept=both) if both else None


def _last_list(parts: list[Part]) -> int:
    """Return the place of the first of the parts that are linked to the last."""
    return max((at for at, part in enumerate(parts) if not part.link), default=0)


def _consistent(parts: list[Part]) -> list[Part]:
    """Give up an unwanted part that means what a wanted one does, as in "horror, not too scary"."""
    wanted = {part.concept.name for part in parts if part.concept and part.wanted}
    return [
        replace(part, concept=None)
        if part.concept and not part.wanted and part.concept.name in wanted
        else part
        for part in parts
    ]
