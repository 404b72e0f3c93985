"""The points that a whole reading of events gains or loses for how its columns fit each other.

A basket has one user and one time. A user has several items, at several times. What is fixed for
each item or user, such as a price or a postcode, describes it and has no role of its own.
"""

from functools import cache

from recsys.reading import names
from recsys.reading.evidence import ID_ROLES, ORDER_NUMBER, Evidence
from recsys.reading.formats.header import plain
from recsys.reading.roles import (
    HINT,
    LACKING,
    LIKELY_NAME,
    MARGIN,
    MISFIT,
    NEVER,
    TIE,
    VAGUE_NAME,
    Reading,
)
from recsys.reading.values import Column

_SPELLINGS = {
    "user": {r"@|(?i:^(user|cust|member|visitor))": 3.5, r"(?i)^u[-_]?\d+$": 1.5},
    "item": {
        r"(?i)^(item|prod|sku|movie|film|book|song|tt\d{7}$|B0\w{8}$)|\((19|20)\d\d\)$": 3.5,
        r"(?i)^i[-_]?\d+$": 1.5,
    },
}
"""The way in which ids are spelled may tell users from items."""
_PRICE = r"^\D?\d+[.,]\d\d$"
_BASKETS_OF_A_USER, _BASKETS_OF_A_BRANCH = 12, 40
_FEW_WORDS = 20


class Coherence:
    """Call it with a reading. Thousands may be tried, so the fit of their parts is remembered."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._ids, self._figures = cache(self._fit_of_ids), cache(self._fit_of_figures)
        self._may_be_people = cache(self._shows_people)
        self._is_coarser, self._likeness = cache(self._groups_other_ids), cache(self._user_likeness)

    def __call__(self, reading: Reading) -> float:
        columns = {role: self._evidence.columns[name] for role, name in reading.items()}
        user, item, basket = ids = tuple(map(columns.get, ID_ROLES))
        is_session = user is not None and user is basket and self._may_be_both(user)
        if len({*reading.values()}) < len(reading) - is_session:
            return NEVER
        points = self._ids(user, item, basket, columns.get("time"), "rating" in reading)
        is_unrated = "weight" in reading or "event" in reading
        for role in ("rating", "weight", "time"):
            if role in columns and role not in self._evidence.fixed:
                points += self._figures(role, columns[role], ids, is_unrated)
        return points

    def _is_named(self, column: Column, role: str) -> bool:
        return self._evidence.named(column, role) >= VAGUE_NAME

    def _may_be_both(self, column: Column) -> bool:
        fixed = self._evidence.fixed
        is_stated = fixed.get("user") == fixed.get("basket") == column.name
        return is_stated or plain(column.name) in names.USUAL["basket"]

    def _fit_of_ids(
        self,
        user: Column | None,
        item: Column | None,
        basket: Column | None,
        time: Column | None,
        is_rated: bool,
    ) -> float:
        evidence = self._evidence
        points = LACKING * ((not item) + (not user and (not basket or is_rated)))
        if basket and not (evidence.named(basket, "basket") or basket.is_mostly(ORDER_NUMBER)):
            points += _fit_of_basket(basket, user, item, time, is_rated)
        if item and not self._is_named(item, "item"):
            is_fixed = any(owner.determines(item) for owner in (user, basket) if owner)
            points += MISFIT * (is_fixed + self._is_coarser(item, basket, time))
        if user and not evidence.named(user, "user"):
            points += self._fit_of_unnamed_user(user, item, basket, time, is_rated)
        if user and item and not (self._is_named(user, "user") or self._is_named(item, "item")):
            order = evidence.table.columns
            points += TIE * (order.index(user.name) < order.index(item.name))
            points += self._likeness(user, time) - self._likeness(item, time)
        return points

    def _fit_of_unnamed_user(
        self,
        user: Column,
        item: Column | None,
        basket: Column | None,
        time: Column | None,
        is_rated: bool,
    ) -> float:
        is_placed = bool(self._evidence.places)
        is_one_visit = time is not None and not is_rated and user.determines(time)
        lists_items = item is not None and item.distinct == len(item.filled) and not is_placed
        points = MISFIT * (is_one_visit or lists_items or self._is_coarser(user, basket, time))
        if basket:
            is_sure = self._is_named(basket, "basket") or time is not None
            return points + _fit_of_owner(user, basket, is_sure)
        # Where neither has a name, this must not decide which of the two is the user.
        either = [user, item] if item and not self._is_named(item, "item") else [user]
        is_shown = is_placed or any(self._may_be_people(column, time) for column in either)
        return points + LACKING * (not is_shown)

    def _groups_other_ids(self, column: Column, basket: Column | None, time: Column | None) -> bool:
        """A postcode or a category only groups the ids of another column, which is no basket."""
        return any(
            other.distinct > column.distinct
            and other.may_be_ids
            and other.determines(column)
            and not other.is_alias(column)
            and not (other.is_epoch or (time and other.agrees(time)))
            and not (basket and other.is_alias(basket))
            for other in self._evidence.judged
        )

    def _shows_people(self, column: Column, time: Column | None) -> bool:
        """That no other column is left for the users is too little. Something must speak for it."""
        if column.form == "id" or column.is_like_codes or column.is_in_runs:
            return True
        others = (other for other in self._evidence.judged if other is not column)
        return self._likeness(column, time) > TIE or any(map(column.determines, others))

    def _user_likeness(self, column: Column, time: Column | None) -> float:
        """Return how much more a column is like users than like items."""
        points = VAGUE_NAME * column.burstiness(time) if time else 0.0
        for sign, role in ((1, "user"), (-1, "item")):
            spelled = [score for form, score in _SPELLINGS[role].items() if column.is_all(form)]
            is_described = any(
                (other.subject == f"of {role}s" or (role == "item" and other.is_all(_PRICE)))
                and other is not column
                and column.determines(other)
                for other in self._evidence.judged
            )
            points += sign * (max(spelled, default=0) + MARGIN * is_described)
            points += sign * HINT * (column.subject == role)
        return points

    def _fit_of_figures(
        self, role: str, column: Column, ids: tuple[Column | None, ...], is_unrated: bool
    ) -> float:
        evidence, (user, item, basket) = self._evidence, ids
        if role == "time":  # a birthday gives way to any other date
            return -3 * TIE * any(owner.determines(column) for owner in (user, item) if owner)
        items = [c for c in evidence.judged if evidence.named(c, "item") >= LIKELY_NAME]
        owners = [*filter(None, ids), *items]
        named = evidence.named(column, role) or VAGUE_NAME * column.is_signed_flag
        is_detail = any(owner.determines(column) for owner in (user, item) if owner)
        # It may be a product's average rating, the more so beside quantities or under an odd name.
        signs = is_unrated + (named == LIKELY_NAME)
        if role == "rating" and is_detail and named >= LIKELY_NAME and signs:
            return NEVER if signs == 2 else -named
        # A column with a fitting name gives way to another, but is still better than none.
        misfit = max(MISFIT, MARGIN - named) if named else MISFIT
        if column.words == "weight":  # if it is fixed, it is a mass
            misfit = -2 * named
        points = misfit * any(owner.determines(column) for owner in owners)
        if named >= LIKELY_NAME:
            return points
        if role == "weight":  # counts under an unknown name are quantities, if in an order
            is_alone = column is evidence.lone_figures or not evidence.names_ids
            return points if basket else points - (HINT - TIE if is_alone else LIKELY_NAME)
        if is_unrated or (basket and not named):
            # Beside these, only what looks just like ratings is worth asking about.
            is_suspect = column.is_like_marks and not column.subject
            return points - evidence.points(column, role) - TIE if is_suspect else NEVER
        return points + MISFIT * (not named and any(map(column.determines, owners)))


def _fit_of_basket(
    basket: Column, user: Column | None, item: Column | None, time: Column | None, is_rated: bool
) -> float:
    """Under an unknown name, a basket must show several items, one user and one time."""
    if is_rated or not item or basket.determines(item) or (user and basket.is_alias(user)):
        return NEVER
    if basket.form and user and time and basket.distinct < len(basket.filled):
        fits = basket.agrees(user) and basket.agrees(time)  # such a name needs fewer rows
    else:
        fits = basket.is_long and all(basket.determines(c) for c in (user, time) if c)
    return HINT * (bool(time) - (not user)) if fits and (time or basket.is_in_runs) else NEVER


def _fit_of_owner(user: Column, basket: Column, is_surely_basket: bool) -> float:
    """Users own baskets, and they are many, as the branches of a shop are not."""
    baskets_each = basket.distinct / user.distinct
    if user.distinct <= 5 or baskets_each > _BASKETS_OF_A_BRANCH:
        return MISFIT
    if not basket.determines(user) or basket.is_alias(user):
        return MISFIT
    if user.distinct <= _FEW_WORDS and not user.is_like_codes:
        return TIE  # they may as well be segments or towns
    return HINT * (baskets_each <= _BASKETS_OF_A_USER) if is_surely_basket else TIE
