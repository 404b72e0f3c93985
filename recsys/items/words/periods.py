"""Periods in a request: years, decades, ranges of them, "recent", and a viewer's age."""

import re

import numpy as np

from recsys.items.words.vocabulary import Concept, Lexicon

EXTREME_SHARE = 0.1
"""This share of a catalogue is "recent", and as much is "old"."""
_DECADES = ["twenties", "thirties", "forties", "fifties", "sixties", "seventies", "eighties"]
_DECADES += ["nineties", "noughties"]
_NUMBERS = """
    zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen
    """.split()  # noqa: SIM905
_PARTS = {"early": (0, 3), "mid": (3, 6), "late": (6, 9), "": (0, 9)}
_DECADE = rf"(?:(?:early|mid|late) )?(?:(?:1[5-9]|20)?[0-9]0s|{'|'.join(_DECADES)})"
_PERIOD = rf"(?:the )?({_DECADE}|(?:1[5-9]|20)[0-9][0-9])"
_NUMBER = rf"([0-9]{{1,2}}|{'|'.join(_NUMBERS)})"
_PATTERNS = {
    kind: re.compile(rf"(?:{pattern})(?= |$)")
    for kind, pattern in {
        "range": rf"between {_PERIOD} and {_PERIOD}|{_PERIOD} (?:to |until |through )?{_PERIOD}",
        "before": rf"(?:before|pre|prior to|(?:older|earlier) than) {_PERIOD}",
        "until": rf"(?:until|up to) {_PERIOD}|{_PERIOD} (?:or|and) (?:earlier|older|before)",
        "after": rf"(?:after|post|(?:newer|later|more recent) than) {_PERIOD}",
        "since": rf"since {_PERIOD}|{_PERIOD} (?:onwards?|(?:or|and) (?:later|newer|after))",
        "within": _PERIOD,
        "century": r"(this|21st|last|20th|19th) century",
        "last": rf"(?:last|past) {_NUMBER} years",
        "recent": "recent|recently|new|newer|newest|latest|modern",
        "old": "old|older|oldest|oldies?",
    }.items()
}
_AGE = re.compile(rf"(?:{_NUMBER} (?:years?|yrs?) olds?|aged? {_NUMBER})(?= |$)")


def period_at(text: str, vocabulary: Lexicon) -> tuple[int, Concept | None]:
    """Return how many words at the start of a folded `text` name a period, and its items."""
    if found := _AGE.match(text):
        age = _number(found[1] or found[2])
        word = "children" if age < 13 else "teen" if age < 20 else None
        return len(found[0].split()), vocabulary.concept(word) if word else None
    years = vocabulary.years
    for kind, pattern in _PATTERNS.items():
        if (found := pattern.match(text)) and not np.isnan(years).all():
            name, first, last = _bounds(kind, [*filter(None, found.groups())], years)
            items = np.flatnonzero((years >= first) & (years <= last))
            concept = Concept.of(name, "years", items, fragment=kind in ("recent", "old"))
            return len(found[0].split()), concept
    return 0, None


def _bounds(kind: str, said: list[str], years: np.ndarray) -> tuple[str, float, float]:
    """Return the name of a period, and its first and last years."""
    if kind == "century":
        start = {"this": 2000, "21st": 2000, "19th": 1800}.get(said[0], 1900)
        kind, said = ("since", ["2000"]) if start == 2000 else (kind, [f"{start}", f"{start + 99}"])
    elif kind == "last":
        kind, said = "after", [f"{np.nanmax(years) - _number(said[0]):.0f}"]
    elif kind == "recent":
        kind, said = "since", [f"{np.nanquantile(years, 1 - EXTREME_SHARE):.0f}"]
    elif kind == "old":
        kind, said = "before", [f"{np.nanquantile(years, EXTREME_SHARE) + 1:.0f}"]
    ends = [year for period in said for year in _ends(period)]
    first, last = min(ends), max(ends)
    if kind in ("before", "until"):
        limit = first if kind == "before" else last + 1
        return f"before {limit}", -np.inf, limit - 1
    if kind == "after":
        return f"after {last}", last + 1, np.inf
    if kind == "since":
        return f"since {first}", first, np.inf
    if first % 10 == 0 and last == first + 9:
        return f"{first}s", first, last
    return f"{first} to {last}" if first < last else f"{first}", first, last


def _ends(period: str) -> tuple[int, int]:
    """Return the first and last years of a year, a decade or a part of one."""
    if period.isdecimal():
        return int(period), int(period)
    part, _, decade = period.rpartition(" ")
    start = 1920 + 10 * _DECADES.index(decade) if decade in _DECADES else int(decade[:-1])
    if start < 100:
        start += 1900 if start >= 20 else 2000
    return start + _PARTS[part][0], start + _PARTS[part][1]


def _number(word: str) -> int:
    return int(word) if word.isdecimal() else _NUMBERS.index(word)
