"""What a title is called once spelling habits are set aside, and how alike two titles are."""

import re
import unicodedata
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

import polars as pl
from rapidfuzz import fuzz
from rapidfuzz.distance import Indel

from recsys.items.types import series_keys

YEAR = r"\s*\(((?:1[5-9]|20)\d\d)(?:[-–]\d{0,4}\s*)?\)(?:\s*\(T?V\))?\s*$"
ARTICLE = r"^(?:the|an?|l[ae]|les|l|el|il|der|das) "

_YEAR, _ARTICLE = re.compile(YEAR.removeprefix(r"\s*")), re.compile(ARTICLE)
_ARTICLES = (
    "the|an?|l[aeo]s?|l['’]|el|il|gli|i|un[aeo]?|d(?:er|ie|as|e[nt]?)|eine?|het|een|en|ett?|"
    "[oa]s?|uma?|az"
)
_MOVED = re.compile(rf"^(.*?), ({_ARTICLES})\s*(?=$|:| - )", re.IGNORECASE)
_INSTALMENT = r"(?:part|pt|vol|volume|chapter|episode)"
_ALIAS = re.compile(rf"\s+\((?!{_INSTALMENT}\b)((?:[^()]|\([^()]*\))+)\)$", re.IGNORECASE)
_AKA = re.compile(r"(?:^|\s)a\.k\.a\b[.:]?\s*|^aka\s+", re.IGNORECASE)
_BREAK = re.compile(r":\s+|\s+[-–—]+\s+|(?:[,;] |\s(?=or:|or \())(?=or\b)")
_AUTHOR = re.compile(r"(?!The |An? |My )\S+ \S+(?:['’]s|s['’]) (.+)")
_MAY_HAVE_PARTS = re.compile(r"[-–—:,;('’]")
_COUNTED = re.compile(rf"\b{_INSTALMENT} (?=\d)")
_SAME_FILM = re.compile(r"(?:1|or|the movie|the motion picture)$|(?:an?|or|based on|the story of) ")
_MARKS = re.compile("[\u0300-\u036f]")
_WORD = re.compile(r"[^\W_]+")
_LETTERS = str.maketrans(dict(zip("øłđðı", "olddi", strict=True)) | {"æ": "ae", "œ": "oe"})
_NUMBERS = {
    word: str(number)
    for series in (
        "i ii iii iv v vi vii viii ix x xi xii xiii xiv xv xvi xvii xviii xix xx",
        "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
        "sixteen seventeen eighteen nineteen twenty",
    )
    for number, word in enumerate(series.split(), 1)
}
_TENS = ("thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_SHORT = {"doctor": "dr", "drive": "dr", "mister": "mr", "saint": "st", "versus": "vs"}
_SHORT |= _NUMBERS | {word: f"{tens}0" for tens, word in enumerate(_TENS, 3)}
_SHORTENED = {*_SHORT, *re.findall(r"\w+", _INSTALMENT)}


class TitleLikeness(Enum):
    """How a title that is asked for relates to a known one, from the closest down."""

    WHOLE = auto()  # the name and its aliases
    NAME = auto()
    ALIAS = auto()
    ARTICLE_DROPPED = auto()
    ARTICLE_CHANGED = auto()
    LONG_SUBTITLE = auto()  # "The Empire Strikes Back"
    PART = auto()  # "Star Wars"
    SPELLING = auto()
    HINT = auto()  # worth offering, never taken unasked
    NONE = auto()


class Title(NamedTuple):
    """The keys under which a title may be known."""

    name: str
    words: str
    """The name and its aliases, in plain words."""
    spellings: tuple[str, ...]
    """Each of them in plain words, as written and with its numbers as digits."""
    one_word: bool
    names: tuple[str, ...]
    """The name first, then its aliases, and last, if there are any, all of them as one."""
    bare: tuple[str, ...]
    """The same without their articles."""
    head: str
    """What comes before a subtitle, without its article; empty if there is no subtitle."""
    tail: str
    """The last subtitle, or what follows an author's name."""
    tail_words: int
    same_film: bool
    """Whether the subtitle is of a kind that cannot mark a sequel or a making-of."""

    @property
    def keys(self) -> set[str]:
        return {*self.names, *self.bare, self.head, self.tail} - {""}


def split_year(title: str) -> tuple[str, int | None]:
    """Return the name and the year of a title such as "Heat (1995)"."""
    found = _YEAR.search(title)
    if found and (name := title[: found.start()].strip()):
        return name, int(found[1])
    return title.strip(), None


def aliases(title: str) -> list[str]:
    """Return a title's name and then its other names, with articles in front and no year."""
    name, others = " ".join(split_year(title)[0].split()), list[str]()
    while name.endswith(")") and (found := _ALIAS.search(name)):
        name, others = name[: found.start()], [found[1], *others]
    names, lowered = [name, *others], title.lower()
    if "a.k.a" in lowered or "aka" in lowered:
        names = [part for text in names for part in _AKA.split(text) if part] or [name]
    return [*map(_fronted, names)]


@lru_cache(1 << 14)
def display_title(title: str) -> str:
    """A `title` as people write it: "Boat, The (1981)" is "The Boat (1981)"."""
    name = split_year(title)[0]
    end = title.strip()[len(name) :]
    while name.endswith(")") and (found := _ALIAS.search(name)):
        aka = _AKA.match(found[1])
        cut = aka.end() if aka else 0
        name, end = name[: found.start()], f" ({found[1][:cut]}{_fronted(found[1][cut:])}){end}"
    return _fronted(name) + end


def series_of(title: str) -> str:
    """A key that a `title` shares with the sequels named after it. Unrelated ones may share it."""
    return series_keys(pl.Series([title])).item()


def name_and_year(title: str, year: int | None = None) -> tuple[str, int | None]:
    """Return what two rows share if they have the very same title, in any case."""
    name, own = split_year(unicodedata.normalize("NFC", title))
    return name.casefold(), year or own


def plain(text: str) -> str:
    """Reduce a text to lower-case words without accents or punctuation."""
    if text.isascii():
        text = text.lower()
    else:
        text = _MARKS.sub("", unicodedata.normalize("NFKD", text)).casefold().translate(_LETTERS)
    return " ".join(_WORD.findall(text.replace("&", " and ").replace("+", " and "))) or text.strip()


def title_contains(title: str, text: str) -> bool:
    """Whether a `title` has the `text` that someone typed, as a search box should judge it.

    Case, accents, punctuation and the spaces between words make no difference, so "leon" is in
    *Léon*, and "wall-e" and "walle" are in *WALL·E*.
    """
    words, typed = plain(display_title(title)), plain(text)
    starts = (found.start() for found in _WORD.finditer(words))
    return typed in words or any(_key(words[at:]).startswith(_key(typed)) for at in starts)


def shortened(words: str) -> str:
    """Write "part ii" and "two" as "2" in plain words. A lone word stays: "Nine" is not "9"."""
    each = words.split()
    if _SHORTENED.isdisjoint(each) or " " not in without_article(words):
        return words
    return _COUNTED.sub("", " ".join(_SHORT.get(word, word) for word in each))


def without_article(words: str) -> str:
    return _ARTICLE.sub("", words)


def parse(title: str) -> Title:
    """Work out a title's keys. It runs on a whole catalogue, so it skips what cannot apply."""
    texts = aliases(title)
    written = [*map(plain, texts)]
    names = [*map(shortened, written)]
    spellings = tuple(written if written == names else dict.fromkeys(written + names))
    if len(names) > 1:
        names.append(" ".join(names))
    bare = [*map(without_article, names)]
    keys = tuple(map(_key, names))
    bare_keys = keys if bare == names else tuple(map(_key, bare))
    return Title(
        keys[0], names[-1], spellings, " " not in bare[0], keys, bare_keys, *_parts(texts[0])
    )


def _parts(name: str) -> tuple[str, str, int, bool]:
    """Return the `head`, `tail`, `tail_words` and `same_film` of a name."""
    if not _MAY_HAVE_PARTS.search(name):
        return "", "", 0, False
    head, tail, same_film = "", "", False
    if len(parts := _BREAK.split(name)) > 1:
        head, tail = shortened(plain(parts[0])), shortened(plain(parts[-1]))
        rest = shortened(plain(" ".join(parts[1:])))
        episode = len(parts) > 2 and plain(parts[1]).startswith("episode ")
        same_film = episode or bool(_SAME_FILM.match(rest))
    elif authored := _AUTHOR.fullmatch(name):
        tail = shortened(plain(authored[1]))
    tail_key = "" if tail.isdigit() else _key(tail)
    return _key(without_article(head)), tail_key, len(tail.split()), same_film


def likeness(asked: Title, known: Title) -> TitleLikeness:
    if asked.name == known.name:
        whole = len(asked.names) > 1 and asked.names == known.names
        return TitleLikeness.WHOLE if whole else TitleLikeness.NAME
    if asked.name in known.names or known.name in asked.names:
        return TitleLikeness.ALIAS
    if asked.name in known.bare:
        return TitleLikeness.ARTICLE_DROPPED
    if asked.bare[0] in known.bare or known.bare[0] in asked.bare:
        return TitleLikeness.ARTICLE_CHANGED
    for one, other in (asked, known), (known, asked):
        if one.tail in other.names and one.tail_words > 1:
            return TitleLikeness.LONG_SUBTITLE if one.tail_words > 2 else TitleLikeness.PART
        # Any other subtitle may mark another film: "Hansel & Gretel: Witch Hunters".
        if one.same_film and one.head in other.bare:
            return TitleLikeness.PART
    if asked.head and known.head and sorted(asked.words.split()) == sorted(known.words.split()):
        return TitleLikeness.PART  # the title and the subtitle have changed places
    if known.head and known.name == f"{asked.name}1":  # a first part
        return TitleLikeness.PART
    if asked.tail and asked.tail == known.tail:
        shorter, longer = sorted((asked.head, known.head), key=len)
        if shorter and re.fullmatch(rf"{re.escape(shorter)}\d*", longer):  # a number left out
            return TitleLikeness.PART
    if _digits(asked.name) != _digits(known.name):
        return TitleLikeness.NONE
    # One more letter inside a long title is "Colours" for "Colors". At its end it may be a
    # sequel's, and another letter makes another word: "Revolution", "Resolution".
    inside = len(asked.name) >= 10 and asked.name[-1] == known.name[-1:] and not asked.one_word
    if inside and Indel.distance(asked.name, known.name) == 1:
        return TitleLikeness.SPELLING
    pairs = (asked, known), (known, asked)
    shares_part = any(one.head in other.bare or one.tail in other.names for one, other in pairs)
    close = fuzz.ratio(asked.bare[0], known.bare[0]) >= 85
    return TitleLikeness.HINT if shares_part or close else TitleLikeness.NONE


def may_be_episode(asked: Title, known: Title) -> bool:
    """Whether a `known` title is only one part of the `asked`, as in "A Show: Meet the Parents".

    Without a year, nothing tells such a film from a series' episode of the same name.
    """
    if not asked.head or asked.name in known.names:
        return False
    by_head, by_tail = asked.head in known.bare, asked.tail in known.names + known.bare
    return by_head != by_tail and not (by_head and asked.same_film)


def _fronted(name: str) -> str:
    """Put a name's article back in front."""
    found = _MOVED.match(name) if "," in name else None
    if not found or found[1].startswith(f"{found[2]},"):
        return name  # "Die, Mommie, Die"
    space = "" if found[2][-1] in "'’" else " "
    return f"{found[2]}{space}{found[1]}{name[found.end(2) :]}"


def _key(words: str) -> str:
    return words.replace(" ", "")


def _digits(key: str) -> list[str]:
    return re.findall(r"\d+", key)
