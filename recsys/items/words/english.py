"""The little English that reading a request, or naming a taste, takes."""

import re
import unicodedata

FILLER = frozenset(
    """
    a about after all also am an and any anything are as at be been bit by can could do feel feeling
    film films find flick flicks for from get give good great had has have he her his i id idea
    ideas im in into is it item items its just kind like little looking lot make makes maybe me mood
    more movie movies much my need nice of on one or our pack please product products quite rather
    really recommend set she should show similar so some someone something sort stories story stuff
    than that the their them there they thing things this to tonight too us very want was watch we
    what when where which who with would you your
    """.split()  # noqa: SIM905
)
"""Words that say nothing of what is wanted."""
FORMATS = frozenset(
    ["imax", "3d", "dvd", "blu-ray", "vhs", "hardcover", "paperback", "ebook", "kindle"]
)
"""These say how an item is sold or shown, and nothing of a taste."""
NEGATIONS = frozenset(
    ["not", "no", "non", "without", "except", "nothing", "never", "avoid", "dont", "isnt", "nor"]
)
BREAKS = frozenset([",", ";", ".", "!", "?", "but", "with"])
"""A negation reaches as far as one of these."""
OCCASIONS = frozenset(["night", "evening", "day", "weekend"])
"""At the end of a phrase, as in "pizza night", these ask also for what goes with it."""

_TOKEN = re.compile(r"[^\W_]+(?:['’][^\W_]+)*|[,;!?]|\.(?= |$)")
_SPELT_OUT = {
    re.compile(rf"\b(?:{short})\b", re.IGNORECASE): long
    for short, long in {
        r"science[ -]fiction|scifi": "sci-fi",
        r"rom[ -]?coms?": "romantic comedy",
        r"ww ?(?:ii|2)|world war (?:2|two)|second world war": "world war ii",
    }.items()
}
_DECADES = ["twenties", "thirties", "forties", "fifties", "sixties", "seventies", "eighties"]
SYNONYMS = {
    **dict.fromkeys(["kid", "kids", "child", "childrens"], "children"),
    **dict.fromkeys(["funny", "comedic", "hilarious"], "comedy"),
    **dict.fromkeys(["scary", "frightening"], "horror"),
    **dict.fromkeys(["cartoon", "cartoons"], "animation"),
    **dict.fromkeys(["bbq", "barbeque"], "barbecue"),
    **{"romantic": "romance", "thrilling": "thriller", "xmas": "christmas", "cozy": "cosy"},
    **{f"{tens}0s": f"{19 if tens > 1 else 20}{tens}0s" for tens in range(10)},
    **{word: f"19{tens}0s" for tens, word in enumerate([*_DECADES, "nineties"], 2)},
}
"""Everyday words for what catalogues call by another."""
_PLURAL = re.compile(r"(?<=\D[^su\d])s$")
_MUTE_E = re.compile(r"(?<=\w[oxz]|[cs]h|ss)e$")
_IE = re.compile(r"(?<=\w\w)ie$")
_SUFFIX = re.compile(r"(?<=\w{6})(?:ional|ion|ive|ical|ic|ian|ia|ed|y)$")


def tokens(text: str) -> list[str]:
    """The words of a text as typed, and the punctuation that ends a phrase."""
    text = unicodedata.normalize("NFKC", text)
    for short, long in _SPELT_OUT.items():
        text = short.sub(long, text)
    return _TOKEN.findall(text)


def folded(word: str) -> str:
    """In lower case, without accents or apostrophes."""
    if not word.isascii():
        word = "".join(
            c for c in unicodedata.normalize("NFD", word) if not "\u0300" <= c <= "\u036f"
        )
    return word.casefold().replace("'", "").replace("’", "")


def stem(word: str) -> str:
    """What a folded word shares with its plural, its synonyms and, if it is long, its adjective.

    Porter's stemmer goes too far for this: it makes one word of "animal" and "animation".
    """
    word = _MUTE_E.sub("", _PLURAL.sub("", SYNONYMS.get(word, word)))
    return _SUFFIX.sub("", _IE.sub("y", word))


def roots(word: str) -> list[str]:
    """What a word may be made from, as "gardening" is from "garden" and "baking" from "bake"."""
    root = re.sub(r"(?<=\w{3})(?:ing|ed|ly|ish|y)$", "", word)
    return [root, root + "e"] if root != word else []
