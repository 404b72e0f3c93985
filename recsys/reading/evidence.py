"""The points that one column of events earns for each role, from its name, place and values."""

import re
from collections.abc import Collection, Mapping
from functools import cached_property

from recsys.dataset.meanings import known_meaning
from recsys.dataset.scale import MOST_LEVELS
from recsys.reading import names, shapes
from recsys.reading.formats.header import plain
from recsys.reading.formats.table import Table
from recsys.reading.kinds import MOST_KINDS, OF_OTHER_THINGS, known_share, status_columns
from recsys.reading.roles import (
    HINT,
    LACKING,
    LIKELY_NAME,
    MARGIN,
    NEVER,
    TIE,
    USUAL_NAME,
    VAGUE_NAME,
    Points,
    by_usual_names,
)
from recsys.reading.values import MOST_JUDGED, Column

ID_ROLES = ("user", "item", "basket")
ORDER_NUMBER = r"^#\S*\d"
_LATER_DATES = r"\b(ship|deliver|fulfil|updat|modif|paid|end)"
_OF_KINDS = r"(type|kind|event|action|feedback|activity|interaction|reaction|signal|verb)$"


class Evidence:
    """The evidence for some `roles` in a table, of which those in `fixed` have their columns."""

    def __init__(self, table: Table, roles: Collection[str], fixed: Mapping[str, str]) -> None:
        self.table, self.roles, self.fixed = table, roles, fixed
        self.columns = {name: Column(table, name) for name in table.columns}
        self.judged = [*self.columns.values()][:MOST_JUDGED]
        self._statuses = status_columns(table, ())
        self._usual = {role: self._by_usual_name(role) for role in names.USUAL}
        self._named = {
            name: {role: points for role in names.USUAL if (points := self._by_name(column, role))}
            for name, column in self.columns.items()
        } | {name: {role: USUAL_NAME} for role, name in fixed.items()}

    def candidates(self, role: str) -> Points:
        """Return each column's points for a role."""
        if role in self.fixed:
            return {self.fixed[role]: 0}
        free = (
            column
            for name, column in self.columns.items()
            if name not in self.fixed.values() or plain(name) in names.SESSIONS
        )
        return {column.name: self.points(column, role) for column in free} | {None: 0}

    def named(self, column: Column, role: str) -> float:
        """Return the points that a column's name alone gives it for a role."""
        if self.fixed.get(role) == column.name:
            return USUAL_NAME
        return self._named[column.name].get(role, self._usual[role].get(column.name, 0))

    def points(self, column: Column, role: str) -> float:
        """Return a column's points for a role. A name that suggests another role rules it out."""
        named = self.named(column, role)
        is_free = not self._named[column.name] and column.name not in self._statuses
        if not (named or (is_free and column in self.judged) or self._is_misnamed(column, role)):
            return NEVER
        if column.is_empty:
            return TIE if column.name in self._usual[role] else NEVER
        is_placed = self.places.get(role) is column
        if role in ID_ROLES:
            return self._as_ids(column, role, named, is_placed)
        if role == "weight":
            return self._as_weights(column, named)
        judge = {"rating": self._as_ratings, "time": self._as_times, "event": self._as_kinds}[role]
        return judge(column, named, is_placed)

    @cached_property
    def places(self) -> dict[str, Column]:
        """A file with no header has user, item, rating or kind, and time, which may also lead.

        The result is empty if the values do not fit that order.
        """
        columns = [] if self.table.has_header else [c for c in self.judged if not c.is_clock]
        # Long ids look like epoch seconds, so those lead only where no rating or time follows.
        may_lead = any(not (c.is_epoch or c.is_small) for c in columns[2:3])
        early = [c for c in columns[:2] if c.is_written_date or (c.is_epoch and may_lead)][:1]
        rest = [column for column in columns if column not in early]
        if len(rest) < 2 or not all(column.may_be_ids for column in rest[:2]):
            return {}
        if rest[0].never_recurs and any(c.may_be_ids and not c.is_like_marks for c in rest[2:3]):
            return {}
        first_two = {rest[0].name, rest[1].name}
        if any(self.fixed.get(role, rest[0].name) not in first_two for role in ("user", "item")):
            return {}
        places = dict(zip(("user", "item", "event"), rest, strict=False))
        if early:  # what follows the item in a log is as often a price or a category
            return places | {"time": early[0]}
        if len(rest) == 3 and shapes.may_be_dates(rest[2].some, digits=8):
            return {"user": rest[0], "item": rest[1], "time": rest[2]}
        places |= {"rating": rest[2]} if rest[2:] else {}
        if len(rest) < 4 or rest[3].is_empty:
            return places
        return places | {"time": rest[3]} if shapes.may_be_dates(rest[3].some) else {}

    @cached_property
    def lone_figures(self) -> Column | None:
        """If one column of figures is all that a table has to spare, it is there for a reason."""
        spare = [
            c for c in self.judged if not (self._named[c.name] or c.is_empty or c.never_recurs)
        ]
        return spare[0] if len(spare) == 1 and spare[0].is_small else None

    @cached_property
    def names_ids(self) -> bool:
        """The names or the places of the columns tell the items, and the users or the baskets."""
        roles = {role for named in self._named.values() for role in named}
        if any(column.form == "id" and not column.subject for column in self.judged):
            roles.add("item")
        return bool(self.places) or ("item" in roles and not roles.isdisjoint(("user", "basket")))

    def _by_usual_name(self, role: str) -> Points:
        if role not in self.roles or role in self.fixed:
            return {}
        taken = [*self.fixed.values(), *(self._statuses if role == "weight" else ())]
        taken = [plain(name) for name in taken if role != "basket"]
        points = by_usual_names(self.table, [n for n in names.USUAL[role] if n not in taken])
        # A title may be a review's headline, so it does not outrank a column of ids.
        if role == "item" and points and plain(str(next(iter(points)))) in names.TITLES:
            return {column: score - LIKELY_NAME for column, score in points.items()}
        return points

    def _by_name(self, column: Column, role: str) -> float:
        name = plain(column.name)
        if not self.table.has_header:
            return 0
        if name in names.USUAL[role]:
            return self._usual[role].get(column.name, HINT)
        if role == "user" and re.fullmatch("session(id|key)?", name):
            return HINT  # sessions stand for the users where there are no others
        if role == "rating" and name in names.VAGUE_RATINGS and name != "score":
            return VAGUE_NAME - MARGIN * (column.name != self.table.find(*names.VAGUE_RATINGS))
        if role in ID_ROLES:
            if name in names.ALL_USUAL or column.subject != role or not column.form:
                return 0
            if (
                name.endswith("s")
                and not name.endswith("ids")
                and column.is_small
                and column.distinct <= MOST_LEVELS
            ):
                return 0  # `items` may count them
            if "mail" in column.words and not column.is_mostly("@|^[0-9a-f]{16}"):
                return 0
            is_qualified = role == "user" and names.subject(column.words.split()[0])[0] == "other"
            if column.form == "title" or is_qualified:  # a `staff_user` is seldom the customer
                return HINT
            return LIKELY_NAME + MARGIN * name.endswith("sku")
        return LIKELY_NAME * (role != "event" and names.is_likely(column.name, role))

    def _is_misnamed(self, column: Column, role: str) -> bool:
        """`feedback` may hold kinds and not ratings, and `interaction` votes and not kinds."""
        named = self._named[column.name].keys()
        if role == "event":
            return named == {"rating"}
        return role == "rating" and named == {"event"} and column.is_signed_flag

    def _as_ids(self, column: Column, role: str, named: float, is_placed: bool) -> float:
        """Ids recur, and they are no dates, measurements or flags."""
        if role == "basket":
            is_flag = plain(column.name) in ("order", "cart", "checkout") and column.is_flag
            if is_flag or column.is_mostly(shapes.ROUNDED):
                return NEVER
            misfit = 0.0
        else:
            misfit = LACKING * column.never_recurs - VAGUE_NAME * column.is_constant
        if named and role == "item" and column.is_long and column.counts_rows:
            return TIE  # it is no likelier than a column whose name says nothing
        if named:
            return max(named + misfit, LACKING + MARGIN)
        if is_placed:
            return MARGIN + misfit
        # Under a name such as `customer_phone`, codes may still be the customers' ids.
        is_about = column.subject == role != "basket" and not column.form and column.is_like_codes
        is_of_another = column.subject and not is_about
        if is_of_another or not column.may_be_ids or column.is_flag or column.is_constant:
            return NEVER
        # This only ranks a long shortlist, and columns that name the same things.
        fineness = column.distinct / len(column.filled) / 10 + column.seriality / 50
        if role == "basket" and column.is_mostly(ORDER_NUMBER):
            return USUAL_NAME + MARGIN if column.form else LIKELY_NAME
        if role == "basket":
            return NEVER if column.never_recurs else TIE + fineness
        is_an_id = column.form == "id" and plain(column.name) not in names.BARE_IDS
        if is_an_id and role == "item":
            return VAGUE_NAME + TIE + misfit
        if not (column.is_long or column.is_in_runs):
            return LACKING - TIE  # it is possible, but nothing can show it
        is_figure = column.is_like_marks or column.is_like_counts or column.is_epoch
        misfit -= TIE * (bool(self.places) and column not in self.places.values())
        return misfit + fineness + HINT * (is_an_id - is_figure - (column.distinct <= 5))

    def _as_ratings(self, column: Column, named: float, is_placed: bool) -> float:
        """0 points leave it in doubt, as ratings taken for plain events would count dislikes."""
        if column.name in self._usual["rating"]:
            return named
        if named >= LIKELY_NAME:
            return named if column.is_numeric else NEVER
        if named or column.is_signed_flag:
            is_flagged = any(self.columns[status].is_flag for status in self._statuses)
            return NEVER if is_flagged else named or VAGUE_NAME
        if is_placed:
            is_rating = column.is_thumbs or (column.is_numeric and not column.is_like_counts)
            return VAGUE_NAME * is_rating
        if column.subject or column.form or column.distinct < 2 or column.never_recurs:
            return NEVER
        if column.is_like_marks:
            return HINT * (column.is_long and column.numbers.max() >= 5)
        if not self.names_ids:  # then any mark or answer that nothing explains is asked about
            return 0 if (column.is_small or column.is_flag) and not column.is_like_counts else NEVER
        return 0 if column is self.lone_figures and not column.is_like_counts else NEVER

    def _as_times(self, column: Column, named: float, is_placed: bool) -> float:
        if column.is_clock or names.is_ruled_out(column.name, "time"):
            return NEVER
        if column.name in self._usual["time"] or is_placed:
            return named or VAGUE_NAME
        leaning = TIE * ("timestamp" in column.words) - bool(re.search(_LATER_DATES, column.words))
        if named:
            return named + leaning if shapes.may_be_dates(column.some) else NEVER
        is_timely = re.search(r"time|day|when|created|stamp", column.words)
        if column.is_written_date or (is_timely and shapes.is_epoch(column.some)):
            return VAGUE_NAME + leaning
        is_counted = column.is_epoch or column.is_like_day_numbers
        return HINT if is_counted and not (column.subject or column.form) else NEVER

    def _as_weights(self, column: Column, named: float) -> float:
        if not named:
            return HINT if column.is_like_counts and not (column.subject or column.form) else NEVER
        return named if column.is_numeric else NEVER

    def _as_kinds(self, column: Column, named: float, is_placed: bool) -> float:
        """Kinds are few, and the surest sign is usual words that have several meanings."""
        if column.distinct > MOST_KINDS or column.is_signed_flag:
            return NEVER
        name, share = column.words, known_share(column.filled)
        is_varied = share == 1 and len({known_meaning(k, {}) for k in column.filled.unique()}) > 1
        if named:
            return named + HINT * is_varied - VAGUE_NAME * column.is_constant
        if name in ("label", "target") and column.is_flag:
            return LIKELY_NAME
        if (is_placed or self._named[column.name]) and column.is_thumbs:
            return NEVER
        if is_placed and share > 0:
            return VAGUE_NAME + HINT
        if re.search(OF_OTHER_THINGS, name) and not re.search(r"(action|event|activity)$", name):
            return NEVER
        if share > 0.5 and re.search(_OF_KINDS, name):
            is_own = share == 1 or name.split()[0] not in ("item", "content", "media", "payment")
            return LIKELY_NAME + HINT * is_varied if is_own else NEVER
        return LIKELY_NAME if is_varied else NEVER
