"""Clauses that may be saying no in words that the grammar lacks, and so are not acted on."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, groupby

from recsys.items.words.english import folded
from recsys.items.words.phrases import Phrase

_SUBJECT = r"(?:i|im|ive|we|weve|he|hes|she|shes|they)(?: (?:am|are|is|have|really|just|so))*"
_SOUR = re.compile(
    r"\?(?:ban|block|cut|ditch|drop|forget|hide|hold|lose|nix|omit|pass|quit|remove|scrap|spare|stop"
    r"|away|clear|enough|off|over|out|rid|against|opposite|barely|hardly|minimal|minimum"
    r"|nah|nope|meh|ugh|yuck|ew+|gross|worst|nightmares?|allerg\w+|intoleran\w+)\b"
)
_JUDGEMENT = re.compile(
    rf"(?:^| ){_SUBJECT} \?(?!\w+(?:ing|ly)\b)"  # I despise horror
    r"|TERM (?:(?:films?|movies?) )?(?:is|are) (?:(?:a|the|so|too|just|really) )*\?"  # it is dreary
    r"|TERM (?:(?:films?|movies?) )?(?!(?:for|give|show|find|get) )\S+ (?:me|us)\b"  # it annoys me
    r"|too \S+ for (?:(?:a|an) )?TERM"  # too tired for drama
    rf"|{_SOUR.pattern}"
)
"""It is matched against a clause in which a known term is TERM, and "?" opens an unknown word."""
_UNCLEAR_DENIAL = re.compile(r"\?unless|\bno \?\w+ (?:for|with) (?:(?:a|an) )?TERM")
"""The term of "no appetite for horror" is unwanted, and that of "no gore for kids" is wanted."""
_DENIALS = {"not", "except", "less", "free", "rejected", "than", "allowing", "allowed"}


def with_doubts(phrases: Iterable[Phrase]) -> Iterator[Phrase]:
    """Return the phrases, with each doubtful clause as one phrase whose role is "doubt".

    A clause is doubtful if it passes judgement on a term in unknown words, or sets a condition.
    To skip those words, as others are skipped, would make "I despise horror" a request for horror.
    """
    for clause in _clauses(phrases):
        shape, roles = " ".join(map(_shape, clause)), {phrase.role for phrase in clause}
        is_judged = _JUDGEMENT.search(shape) and not roles & _DENIALS
        if "TERM" in shape and (is_judged or _UNCLEAR_DENIAL.search(shape)):
            yield Phrase(" ".join(p.words for p in clause if p.role != "stop"), "doubt")
        else:
            yield from clause


def _clauses(phrases: Iterable[Phrase]) -> list[list[Phrase]]:
    """Cut phrases at their stops, but keep a remark with its subject, as in "horror? yuck"."""
    clauses: list[list[Phrase]] = []
    for _, group in groupby(phrases, lambda phrase: phrase.role == "stop"):
        clauses.append([*group])
        shape = " ".join(map(_shape, clauses[-1]))
        if len(clauses) > 2 and "TERM" not in shape and _SOUR.search(shape):
            clauses[-3:] = [[*chain.from_iterable(clauses[-3:])]]
    return clauses


def _shape(phrase: Phrase) -> str:
    return "TERM" if phrase.concept else "?" * (not phrase.role) + folded(phrase.words)
