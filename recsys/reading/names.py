"""What a column's name says of its role. It is a prior, which the values may overturn."""

import re
from collections.abc import Iterator
from functools import lru_cache

from recsys.reading.formats.header import words


def _names(stems: str, endings: str = "") -> tuple[str, ...]:
    return tuple(stem + end for end in [*endings.split(), ""] for stem in stems.split())


_THINGS = "item movie film product book song track game anime article business recipe show"
_PEOPLE = "user customer cust member reviewer rater viewer reader client person"
_VISITORS = "household visitor shopper buyer listener player account"
_ORDERS = "order invoice basket cart receipt transaction bill ticket checkout"
_NUMBERED = "id no number num nr key ref code name"

THINGS = _names(_THINGS)
ITEM_IDS = (
    *_names(_THINGS, "id no number code")[: -len(THINGS)],
    *_names("iid isbn asin parentasin sku stockcode"),
)
TITLES = ("title", *_names(_THINGS, "title name")[: -len(THINGS)], "name", "originaltitle")
TITLES += ("primarytitle",)
BARE_IDS = _names(_NUMBERED)
SESSIONS = _names("session usersession visit", _NUMBERED)
USUAL = {
    "user": (
        *_names(_PEOPLE, "id name"),
        *_names("uid userno customerno customernumber membernumber email"),
        *_names(_VISITORS, "id key"),
    ),
    "item": (
        *ITEM_IDS,
        *THINGS,
        "artistid",
        *_names("video hotel restaurant venue course joke", "id"),
        "imdbid",
        *(name for name in TITLES if name != "name"),
        *_names("artist", "name"),
    ),
    "rating": _names(
        "rating userrating yourrating myrating bookrating movierating starrating ratingvalue "
        "ratings reviewscore stars overall"
    ),
    "time": _names(
        "timestamp ratedat daterated ratingdate ratingtimestamp datetime date time ts epoch "
        "unixtime unixreviewtime timestampms reviewdate reviewtime createdat updatedat tdat"
    ),
    "weight": _names(
        "netquantity netqty quantitynet netunits netitemssold "
        "weight quantity qty count plays playcount listens listencount views viewcount clicks "
        "click clicked isclick purchased purchases visits units duration watchtime playtime "
        "dwelltime hours hoursplayed minutes"
    ),
    "event": _names("event action interaction behavior behaviour activity", "type name"),
    "basket": (*_names(_ORDERS, _NUMBERED), *SESSIONS),
}
"""The usual names of each role, without spacing and in order of preference."""
VAGUE_RATINGS = _names("score rate grade vote value liked like thumb thumbs feedback isrecommended")
ALL_USUAL = frozenset(VAGUE_RATINGS).union(*USUAL.values())

_LIKELY = {
    "time": (
        r"\b(timestamp|datetime|date)\b|. (time|at|ts|dt|on)$|(date|timestamp)$",
        r"release|released|birth\w*|dob|publication|published|signup|joined|regist\w+|since|"
        r"due(date)?|deadline|expir\w+|(date)?(cancel|refund|return|void)\w*|"
        r"(watch|play|dwell|run|read) time",
    ),
    "weight": (r"quantity|qty", r"\w*(stock|inventory|available|return|refund|cancel)\w*"),
    "rating": (
        r"\b(rating|stars|score)\b",
        "avg|average|mean|count|num|number|total|id|imdb|credit|content|age",
    ),
}
"""For the roles that hold figures: what a likely name has, and the words that rule a name out."""
_NOUNS = {
    "user": f"{_PEOPLE} {_VISITORS} uid email mail voter patron borrower subscriber student "
    "learner respondent participant follower donor guest anonymous cookie",
    "item": f"{_THINGS} lineitem sku isbn asin upc ean gtin barcode video hotel restaurant venue "
    "course joke",
    "basket": f"{_ORDERS} session visit",
    "of items": "price category genre brand department year type size color colour",
    "of users": "zip zipcode postcode postal country city state region age gender sex",
    "other": "review rating row line index unnamed store shop branch seller vendor staff agent "
    "interaction event payment discount coupon currency device cost value amount revenue sales "
    "total tax shipping month week weekday day dow hour rank position avg average mean pct "
    "percent percentage progress count status marketing consent verified opt sent opened",
}
_SUBJECTS = {noun: subject for subject, nouns in _NOUNS.items() for noun in nouns.split()}
_ID_WORDS = {*_NUMBERED.split(), "uuid", "guid", "hash", "idx", "fk", "pk", "identifier"} - {"name"}
_TITLE_WORDS = {"name", "title", "description"}
_KNOWN_WORD = re.compile(
    "|".join(sorted({*_SUBJECTS, *_ID_WORDS, *_TITLE_WORDS, "ids"}, key=len)[::-1])
)


def is_likely(name: str, role: str) -> bool:
    """Say whether a name suggests a time, a weight or a rating."""
    return bool(re.search(_LIKELY[role][0], words(name))) and not is_ruled_out(name, role)


def is_ruled_out(name: str, role: str) -> bool:
    """Say whether a name is that of another time, quantity or score than the event's own."""
    return bool(re.search(rf"\b({_LIKELY[role][1]})\b", words(name)))


@lru_cache(maxsize=1024)
def subject(name: str) -> tuple[str | None, str | None]:
    """Return what a name is about, as a key of `_NOUNS`, and whether it is an "id" or a "title".

    The last noun decides, so `customer_order_ids` is a basket's id and `item_price` a detail.
    """
    about, form = None, None
    for word in _parted(words(name).replace("e mail", "email")):
        stem = word if word in _SUBJECTS else word.removesuffix("s")
        if stem in _SUBJECTS:
            if not (about == "other" and stem in ("email", "mail")):  # such as a seller's
                about, form = _SUBJECTS[stem], "id"
        elif stem in _ID_WORDS:
            form = "id"
        elif stem in _TITLE_WORDS:
            form = "title"
        elif len(stem) > 2 and stem != "address":
            form = None
    return about, form


def person_in(name: str) -> str:
    """Return the word for a person in the name of a column of users, such as "customer"."""
    people = (word for word in words(name).split() if _SUBJECTS.get(word) == "user")
    return next((word for word in people if re.search("(er|or|nt|on)$", word)), "user")


def _parted(name: str) -> Iterator[str]:
    """Part the words of a name, and also those that run together, as in ORDERLINENUMBER."""
    for word in name.split():
        parts = _KNOWN_WORD.findall(word)
        yield from parts if "".join(parts) == word else [word]
