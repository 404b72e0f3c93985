"""What an event means: from the name of its kind, its quantity, and what else the data holds."""

import re
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import Any

import numpy as np

from recsys.dataset.ids import one_or_many
from recsys.errors import RecsysError

DAY = 86_400
FIRST_REAL_TIME = 1e8
"""Epoch seconds, in 1973. Times that all lie before this only count the events."""


class Meaning(IntEnum):
    """What an event says of its user and item. Model files hold these numbers for good."""

    HAD = 0
    """Teaches taste, and is listed again only on request."""
    INTEREST = 1
    """Teaches taste, and may be listed."""
    SHOWN = 2
    """Was put before the person, which teaches nothing."""
    DISLIKE = 3
    """Is never listed, and the person's earlier unrated events on the item teach nothing."""
    UNDO = 4
    """A return. It takes back its order's purchases, or else the latest, up to its quantity."""
    IGNORE = 5
    UNDISLIKE = 6
    """Takes back the dislikes of its item."""
    VOID = 7
    """An order line whose own status is an undo. It takes back that order, and no other."""
    RETRACT = 8
    """A plain "undo". It is an `UNDISLIKE` if its item is disliked, and otherwise a `WITHDRAW`."""
    WITHDRAW = 9
    """An "unlike" or the like, which takes back only what came before it."""
    FAILED = 10
    """An order line that was never paid. It is a `VOID` that spares a payment at its own time."""
    REFUNDED = 11
    """A `VOID` whose goods came back. A return that names no order may tell of the same goods."""

    @property
    def word(self) -> str:
        """The name by which users know it."""
        return "undo" if self >= Meaning.VOID else self.name.lower()


VOIDS = (Meaning.VOID, Meaning.REFUNDED)
"""What a kind that means `UNDO` becomes as an order line's own status."""
STATUSES = (*VOIDS, Meaning.FAILED)


def _any_of(stems: str) -> str:
    """Return a pattern for words that start with one of some stems.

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
        (Meaning.FAILED, "fail declin reject denied fraud$ expired$"),
        (Meaning.WITHDRAW, "un(like|favou?rite|follow|subscribe|install)"),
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
_REPEATABLE = _any_of("play watch listen stream like love fav thumb up.vot rat(e|ed|ing)$ review")
"""What can be done twice in one session. Any other choice in a basket is a line of an order."""
STATED = {meaning.word: meaning for meaning in Meaning if meaning < Meaning.VOID}
"""The meanings that a user may give to a kind."""


@lru_cache(maxsize=1024)
def spaced(kind: str) -> str:
    """Spell a kind in one way: "AddToCart", "ADD_TO_CART" and "add-to-cart" are "add to cart"."""
    words = re.findall(r"-?\d+|[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", kind))
    return " ".join(words).casefold() or kind


def checked_meanings(stated: Mapping[str, str] | Iterable[str] | str) -> dict[str, str]:
    """Check what a user says that kinds mean, given by kind or as "kind=meaning"."""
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
    """Return a kind's stated meaning, or else its usual one, or None for an unknown word."""
    name = spaced(kind)
    return STATED[stated[name]] if name in stated else _usual_meaning(name)


@lru_cache(maxsize=1024)
def _usual_meaning(name: str) -> Meaning | None:
    return next((meaning for meaning, words in _USUAL if re.search(words, name)), None)


def assumed_choices(kinds: Sequence[str], stated: Mapping[str, str], had: bool) -> list[str]:
    """Return the kinds that training takes for `HAD`, though their names do not say so.

    Something must be what people chose: a `HAD` kind, or events with no kind if the data `had` any.
    Failing those, the unknown kinds are, and else the kinds of interest, as in a log of clicks.
    """
    known = {spaced(kind): known_meaning(kind, stated) for kind in kinds}
    if had or Meaning.HAD in known.values():
        return []
    chosen = None if None in known.values() else Meaning.INTEREST
    return [name for name, meaning in known.items() if meaning is chosen and name not in stated]


def kind_meaning(kind: str | None, conventions: Mapping[str, Any]) -> Meaning:
    """Return what a kind means under a model's `conventions`. No other kind has a say in it."""
    stated = conventions.get("meanings", {})
    if not kind or (spaced(kind) in conventions.get("assumed", ()) and spaced(kind) not in stated):
        return Meaning.HAD
    known = known_meaning(kind, stated)
    return Meaning.INTEREST if known is None else known


def status_meaning(kind: str) -> Meaning:
    """Return which of the `VOIDS` a status is. A cancelled order has nothing to send back."""
    sent_back = re.search(_any_of("return refund rma$"), spaced(kind))
    return Meaning.REFUNDED if sent_back else Meaning.VOID


def kind_families(meanings: Mapping[str, Meaning]) -> np.ndarray:
    """Number some kinds so that names for one thing share a number. The last is for no kind.

    The number is 0 for whatever happens to an order, as "purchase" and "paid" may be one event.
    """
    numbers: dict[str, int] = {"": 0}

    def family(kind: str, meaning: Meaning) -> int:
        name = spaced(kind)
        repeatable = _usual_meaning(name) is Meaning.INTEREST or re.search(_REPEATABLE, name)
        of_orders = meaning.word == "undo" or (meaning is Meaning.HAD and not repeatable)
        return numbers.setdefault("" if of_orders else name, len(numbers))

    return np.array([*(family(*pair) for pair in meanings.items()), 0], np.int16)


def event_meanings(of_kinds: np.ndarray, ratings: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each event's meaning, given its kind's. A rating, or a quantity up to 0, says more."""
    meanings, rated = of_kinds.astype(np.uint8), ~np.isnan(ratings)
    meanings[rated & (meanings == Meaning.INTEREST)] = Meaning.HAD
    if len(odd := np.flatnonzero((weights <= 0) & ~rated)):
        usual, negative = meanings[odd], weights[odd] < 0
        meanings[odd[(usual == Meaning.HAD) | (negative & (usual == Meaning.INTEREST))]] = (
            Meaning.IGNORE
        )
        meanings[odd[negative & among(usual, [Meaning.HAD, *VOIDS])]] = Meaning.UNDO
    return meanings


def cancels(kind: str | None, conventions: Mapping[str, Any]) -> bool:
    """Say whether a kind calls off an order, as against sending some of its goods back."""
    is_undo = kind_meaning(kind, conventions) is Meaning.UNDO
    return is_undo and bool(re.search(_any_of("cancel void"), spaced(kind)))


def posted_meanings(
    kinds: Sequence[str | None],
    places: np.ndarray,
    ratings: np.ndarray,
    weights: np.ndarray,
    conventions: Mapping[str, Any],
) -> np.ndarray:
    """Return the meanings of posted events, given each one's place among some `kinds`.

    A cancellation with a quantity of 0 is its line's own status, as it would be in an export.
    """
    usual = np.array([kind_meaning(kind, conventions) for kind in kinds], np.uint8)[places]
    if not weights.all():
        cancelled = np.array([cancels(kind, conventions) for kind in kinds])[places]
        usual[cancelled & (weights == 0)] = Meaning.VOID
    return event_meanings(usual, ratings, weights)


def among(meanings: np.ndarray, wanted: Iterable[Meaning]) -> np.ndarray:
    """Return a mask of the events that have one of the `wanted` meanings."""
    table = np.zeros(len(Meaning), bool)
    table[list(wanted)] = True
    return table[meanings]
