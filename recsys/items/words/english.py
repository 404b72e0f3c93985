"""The words of English: how they are spelt and inflected, and which of them say nothing."""

import re
import unicodedata
from functools import cache

from spellchecker import SpellChecker

FILLER = frozenset(
    """
    a about after all also am an and any anything are as at based be been best bit by can could
    directed do else era everything featuring feel feeling film films find flick flicks for from
    full genre get give go good great had has have he her his i id idea ideally ideas if ill im in
    into is it item items its just kind like little looking lot made make makes maybe me mood more
    most movie movies much my need nice of on one ones or our pack please preferably product
    products quite rather really recommend released releases see set she should show similar so some
    someone something sort starring stories story stuff than thanks that thats the their them there
    they thing things this to tonight too us very w want was watch we what when where which who with
    would you your
    """.split()  # noqa: SIM905
)
"""Words that say nothing of what is wanted."""
FORMATS = frozenset(
    ["imax", "3d", "dvd", "blu-ray", "vhs", "hardcover", "paperback", "ebook", "kindle"]
)
"""These say how an item is sold or shown, and nothing of a taste."""
QUALIFIERS = frozenset(["non", "low", "free"])
"""These deny a word, unless the catalogue has the whole phrase, such as "low fat"."""
SPELLINGS = {
    r"film[ -]noir": "noir",
    r"science[ -]fiction|scifi": "sci-fi",
    r"rom[ -]?coms?": "romantic comedy",
    r"ww ?(?:ii|2)|world war (?:2|two)|second world war": "world war ii",
    r"feel[ -]good": "feelgood",
    r"whole family|(?:family|kid|child)[ -]friendly": "children",
    r"w/o(?:ut)?": "without",
    r"unlike": "not like",
    r"nonviolent": "non-violent",
}
"""Patterns of phrases, and the one form in which requests and the catalogue's terms are read."""
SYNONYMS = {
    **dict.fromkeys(["kid", "kids", "child", "childrens"], "children"),
    **dict.fromkeys(["teenage", "teenager", "teenagers"], "teen"),
    **dict.fromkeys(["funny", "comedic", "hilarious"], "comedy"),
    **dict.fromkeys(["scary", "frightening"], "horror"),
    **dict.fromkeys(["cartoon", "cartoons"], "animation"),
    **dict.fromkeys(["bbq", "barbeque"], "barbecue"),
    **{"romantic": "romance", "thrilling": "thriller", "violent": "violence"},
    **{"xmas": "christmas", "cozy": "cosy"},
}
"""Everyday words for what catalogues call by another."""

TOKEN = re.compile(r"[^\W_]+(?:['’][^\W_]+)*|[,;!?]|(?<=\w{3})\.(?= |$)")
"""A word, or the punctuation that ends a phrase. The stop in "Samuel L. Jackson" does not."""
_PLURAL = re.compile(r"(?<=\D[^su\d])s$")
_MUTE_E = re.compile(r"(?<=\w[oxz]|[cs]h|ss)e$")
_IE = re.compile(r"(?<=\w\w)ie$")
_SUFFIX = re.compile(r"(?<=\w{6})(?:ional|ion|ive|ical|ic|ian|ia|ed|y)$")


def standardised(text: str) -> str:
    """Return a text in single spaces and standard characters, with its `SPELLINGS` replaced."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    for pattern, spelling in SPELLINGS.items():
        text = re.sub(rf"(?i)\b(?:{pattern})\b", spelling, text)
    return text


def folded(word: str) -> str:
    """Return a word in lower case, without accents or apostrophes."""
    if not word.isascii():
        word = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word))
    return word.lower().replace("'", "").replace("’", "")


def words_of(text: str) -> list[str]:
    """Return the folded words of a text, without its punctuation."""
    return [folded(word) for word in TOKEN.findall(standardised(text)) if word[0].isalnum()]


def stem(word: str) -> str:
    """Return what a folded word shares with its plural, its synonyms and its adjective.

    Porter's stemmer goes too far for this: it makes one word of "animal" and "animation".
    """
    word = _MUTE_E.sub("", _PLURAL.sub("", SYNONYMS.get(word, word)))
    return _SUFFIX.sub("", _IE.sub("y", word))


def roots(word: str) -> list[str]:
    """Return the words that a word may be made from, as "bake" for "baking" or "sad" for "sadder".

    Only an adjective has a superlative, which tells "darker" from "boxer" and "rainy" from "party".
    """
    if not (found := re.fullmatch(r"(\w{3,}?)(ing|ed|ish|ly|y|er|est)", word)):
        return []
    root, ending = found.groups()
    superlative = {"er": root + "est", "est": root + "est", "y": root + "iest"}.get(ending)
    if superlative and not (is_english(superlative) and is_english(superlative[:-2] + "r")):
        return []
    return [root, root + "e", re.sub(r"i$", "y", re.sub(r"(.)\1$", r"\1", root))]


def is_english(word: str) -> bool:
    """Say whether a folded word is in the dictionary."""
    return word in _dictionary()


_dictionary = cache(SpellChecker)
