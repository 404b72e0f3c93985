"""What an event means: from the name of its kind, its quantity, and what else the data holds."""

import re
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from functools import lru_cache

import numpy as np

from recsys.dataset.ids import one_or_many
from recsys.errors import RecsysError


class Meaning(IntEnum):
    """Model files hold these numbers, so they never change."""

    HAD = 0
    """Teaches taste, and is listed again only on request."""
    INTEREST = 1
    """Teaches taste, and may be listed."""
    SHOWN = 2
    """Was put before the person, which teaches nothing."""
    DISLIKE = 3
    """Is never listed, and the person's earlier unrated events on the item teach nothing."""
    UNDO = 4
    """Takes back the latest `HAD` events on its item, as far as its quantity goes."""
    IGNORE = 5
    UNDISLIKE = 6
    """Takes back the dislikes of its item."""
    VOID = 7
    """An order line whose own status is an undo. It takes back that order, and no other."""
    RETRACT = 8
    """A plain "undo". It is an `UNDISLIKE` if its item is disliked, and otherwise an `UNDO`."""

    @property
    def word(self) -> str:
        """What users call it."""
        return "undo" if self in (Meaning.VOID, Meaning.RETRACT) else self.name.lower()


def _any_of(stems: str) -> str:
    """A pattern for words that start with one of some stems.

    A `$` ends a whole word, and a dot is the space in a phrase, which may be left out.
    """
    return r"\b(?:{})".format("|".join(stems.split()).replace("$", r"\b").replace(".", " ?"))


# The first match decides, so that "order cancelled" and "remove from cart" are not read by their
# nouns.
_USUAL = [
    (meaning, _any_of(stems))
    for meaning, stems in [
        (Meaning.UNDISLIKE, "un(do)?.(dislike|hide|block|dismiss|not.interested) remove.dislike"),
        (Meaning.IGNORE, r"(remov|delet)[a-z\s]*(cart|basket|bag|list)"),
        (Meaning.IGNORE, "(cart|basket|wishlist).(remov|delet) remove unsave unbookmark ignore$"),
        (Meaning.INTEREST, "partial(ly)?.(view|watch|play|read) (plan|want)s?.to to.(read|watch)"),
        (Meaning.HAD, "(partial(ly)?|part|not|no|non).(refund|return|cancel)"),
        (Meaning.RETRACT, "^undo$(?!\\s)"),
        (Meaning.UNDO, "return(s|ed)?$ refund cancel void chargeback revers undo$ rma$ restocked"),
        (Meaning.UNDO, "fail declin reject denied fraud$"),
        (Meaning.UNDO, "un(like|favou?rite|follow|subscribe|install)"),
        (Meaning.DISLIKE, "dislik (not|no|un).interest not.(like|for.me) thumbs?.down down.vot"),
        (Meaning.DISLIKE, "hide hidden skip dismiss block hate negative$ swipe.left"),
        (Meaning.SHOWN, "impress shown?$ display expos served$ unclick"),
        (Meaning.SHOWN, "(not|no|non).(click|view|watch|play|listen|read$|seen|open|add|cart)"),
        (Meaning.SHOWN, "(not|no|non).(purchas|buy|bought|order|conver|book|install|show)"),
        (Meaning.SHOWN, "view.(item.list|promotion) (product|item).list.view"),
        (Meaning.INTEREST, "cart basket bag$ add.to wish watch.list checkout(?!.complet)"),
        (Meaning.INTEREST, "view page.view pv$ click detail brows visit trailer preview"),
        (Meaning.HAD, "purchas buy bought order transaction checkout sale sold$ paid$ conver"),
        (Meaning.HAD, "play watch listen stream like love fav thumbs?.up up.vot positive$"),
        (Meaning.HAD, "rat(e|ed|ing)$ review star$ starred download install book(ed|ing)?$"),
        (Meaning.HAD, "rent borrow subscri enrol complet finish deliver shipped had$ seen$"),
        (Meaning.INTEREST, "read$ opened (e?mail|app).open select tap$ search save bookmark"),
        (Meaning.INTEREST, "share add interest abandon draft$"),
        (Meaning.IGNORE, "trash delet"),
    ]
]
STATED = {meaning.word: meaning for meaning in Meaning if meaning < Meaning.VOID}
"""The meanings that a user may give to a kind."""


@lru_cache(maxsize=1024)
def spaced(kind: str) -> str:
    """A kind's one spelling: "AddToCart", "ADD_TO_CART" and "add-to-cart" are "add to cart"."""
    words = re.findall(r"-?\d+|[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", kind))
    return " ".join(words).casefold() or kind


def checked_meanings(stated: Mapping[str, str] | Iterable[str] | str) -> dict[str, str]:
    """What a user says that kinds mean, by kind or as "kind=meaning", as a model saves it."""
    if not isinstance(stated, Mapping):
        pairs = [str(text).rpartition("=") for text in one_or_many(stated)]
        if wrong := [word for kind, _, word in pairs if not kind.strip()]:
            raise RecsysError(f"{wrong[0]!r} is not KIND=MEANING, such as 'wishlist=had'.")
        stated = {kind: word for kind, _, word in pairs}
    for kind, word in stated.items():
        if str(word).strip().lower() not in STATED:
            raise RecsysError(
                f"The kind {kind!r} cannot mean {word!r}. Choose one of {', '.join(STATED)}."
            )
    return {spaced(str(kind)): word.strip().lower() for kind, word in stated.items()}


def known_meaning(kind: str, stated: Mapping[str, str]) -> Meaning | None:
    """What a kind was stated to mean, or else what it usually means; None for an unknown word."""
    name = spaced(kind)
    return STATED[stated[name]] if name in stated else _usual_meaning(name)


@lru_cache(maxsize=1024)
def _usual_meaning(name: str) -> Meaning | None:
    return next((meaning for meaning, words in _USUAL if re.search(words, name)), None)


def kind_meanings(kinds: Sequence[str], stated: Mapping[str, str], had: bool) -> list[Meaning]:
    """The meaning of each of the data's kinds. `had` is whether it has events with no kind too.

    Something must be what people chose. Failing a `HAD` kind, the unknown kinds are; failing those
    too, the kinds that usually show interest are, as in a log of clicks alone.
    """
    known = [known_meaning(kind, stated) for kind in kinds]
    had = had or Meaning.HAD in known
    unknown = Meaning.INTEREST if had else Meaning.HAD
    if had or None in known:
        return [unknown if meaning is None else meaning for meaning in known]
    return [
        Meaning.HAD if meaning is None or (meaning is Meaning.INTEREST and free) else meaning
        for meaning, free in zip(known, (spaced(kind) not in stated for kind in kinds), strict=True)
    ]


def event_meanings(of_kinds: np.ndarray, ratings: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each event's meaning, given its kind's. A rating, or a quantity up to 0, says more."""
    meanings, rated = of_kinds.astype(np.uint8), ~np.isnan(ratings)
    meanings[rated & (meanings == Meaning.INTEREST)] = Meaning.HAD
    if len(odd := np.flatnonzero((weights <= 0) & ~rated)):
        usual, negative = meanings[odd], weights[odd] < 0
        meanings[odd[(usual == Meaning.HAD) | (negative & (usual == Meaning.INTEREST))]] = (
            Meaning.IGNORE
        )
        meanings[odd[negative & among(usual, [Meaning.HAD, Meaning.VOID])]] = Meaning.UNDO
    return meanings


def among(meanings: np.ndarray, wanted: Iterable[Meaning]) -> np.ndarray:
    """A mask of the events that have one of the `wanted` meanings."""
    table = np.zeros(len(Meaning), bool)
    table[list(wanted)] = True
    return table[meanings]
