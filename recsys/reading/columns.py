"""Which column of a table holds the users, the items, the ratings and the rest."""

import re
from collections.abc import Iterator, Mapping

import polars as pl

from recsys.dataset.meanings import known_meaning
from recsys.errors import RecsysError
from recsys.reading import shapes
from recsys.reading.formats.header import plain, words
from recsys.reading.formats.table import Table
from recsys.reading.headerless import roles_by_place
from recsys.reading.kinds import MOST_KINDS, OF_OTHER_THINGS, known_share, status_columns


def _names(stems: str, endings: str = "") -> tuple[str, ...]:
    return tuple(stem + end for end in [*endings.split(), ""] for stem in stems.split())


THINGS = _names("item movie film product book song track game anime article business recipe show")
ITEM_IDS = (
    *(thing + end for end in ("id", "no", "number", "code") for thing in THINGS),
    *_names("iid isbn asin parentasin sku stockcode"),
)
TITLES = (
    "title",
    *(thing + end for end in ("title", "name") for thing in THINGS),
    "name",
    "originaltitle",
    "primarytitle",
)
_NUMBERED = "id no number num nr key ref code name"
_ORDERS = _names("order invoice basket cart receipt transaction bill ticket checkout", _NUMBERED)
SESSIONS = _names("session usersession visit", _NUMBERED)
USUAL = {
    "user": (
        *_names("user customer cust member reviewer rater viewer reader client person", "id name"),
        *_names("uid userno customerno customernumber membernumber email"),
        *_names("household visitor shopper buyer listener player account session", "id key"),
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
    "time": _names(
        "timestamp ratedat daterated ratingdate ratingtimestamp datetime date time ts epoch "
        "unixtime unixreviewtime timestampms reviewdate reviewtime createdat updatedat tdat"
    ),
    "weight": _names(
        "weight quantity qty count plays playcount listens listencount views viewcount clicks "
        "click clicked isclick purchased purchases visits units duration watchtime playtime "
        "dwelltime hours hoursplayed minutes"
    ),
    "event": _names("event action interaction behavior behaviour activity", "type name"),
    "rating": _names(
        "rating userrating yourrating myrating bookrating movierating starrating ratingvalue "
        "ratings reviewscore stars overall"
    ),
    "basket": (*_ORDERS, *SESSIONS),
}
"""Names in order of preference. Roles earlier here get their pick first."""
ROLES = ("user", "item", "rating", "time", "weight", "event", "basket")
_VAGUE_RATINGS = _names(
    "score rate grade vote value liked like thumb thumbs feedback isrecommended"
)
ALL_USUAL = frozenset(_VAGUE_RATINGS).union(*USUAL.values())
_THING = "(line ?)?(item|product|article)s?"
# Failing a usual name: the words that a name may have, the surest first, and those that it may not.
_BY_WORDS = {
    "user": (
        [
            r"(.+ )?(user|customer|buyer|member|client|shopper) (id|key|no|number|code)",
            r"(customer|buyer|user|contact) e ?mail( address)?|e ?mail address",
            r".+ e ?mail|e ?mail .+",
        ],
        "seller|vendor|staff|agent|store|marketing|consent|verified|opt|sent|opened",
    ),
    "item": (
        [
            r"(.+ )?sku",
            rf"(.+ )?{_THING} (id|code|key|no|number)|(.+ )?(isbn|asin|upc|ean|gtin|barcode)",
            r".+ (id|code|key)",
            rf"(.+ )?{_THING} (name|title|description)",
        ],
        "order|invoice|transaction|basket|session|review|rating|row|store|shop|category|user|"
        "customer|zip|postal|country|interaction|cart|receipt|visit|bill|event|payment|discount|"
        "coupon|currency|device",
    ),
    "time": (
        [r".*\b(timestamp|datetime|date)\b.*|.+ (time|at|ts|dt|on)|.*(date|timestamp)", ".*"],
        r"release|released|birth\w*|dob|publication|published|signup|joined|regist\w+|since|"
        r"due(date)?|deadline|expir\w+|(date)?(cancel|refund|return|void)\w*|"
        r"(watch|play|dwell|run|read) time",
    ),
    "weight": (
        [r".*\b(quantity|qty)\b.*"],
        r"stock|inventory|available|return\w*|refund\w*|cancel\w*",
    ),
    "event": ([".*"], ""),
    "rating": (
        [r".*\b(rating|stars|score)\b.*"],
        "avg|average|mean|count|num|number|total|id|imdb|credit|content|age",
    ),
    "basket": ([r".*\b(order|invoice|basket|receipt|session) (id|no|number|key)"], "line|item"),
}
_LATER_DATES = r"\b(ship|deliver|fulfil|updat|modif|paid|end)"
_OF_KINDS = r"(type|kind|event|action|feedback|activity|interaction|reaction|signal|verb)$"
_NO_RATING = (
    r"\b(price|cost|value|amount|revenue|sales|total|discount|id|no|code|index|unnamed|age|year|month|"
    r"week|weekday|day|dow|hour|rank|position|order|store|size|avg|average|mean|pct|percent\w*|"
    r"progress|line)\b|^$"
)


def choose_columns(table: Table, stated: Mapping[str, str | None]) -> dict[str, str]:
    """A column for each role in `stated`: as given there, or by its name, or else by its place.

    `item` is sure to be in the result, and so is `user` unless `basket` is.
    """
    unwanted = {
        r for r, n in stated.items() if str(n).lower() == "none" and n and not table.find(n)
    }
    wanted = {role: name for role, name in stated.items() if role not in unwanted}
    chosen = {r: stated_column(table, f"{r}_column", name) for r, name in wanted.items() if name}
    for column in chosen.values():
        roles = [role for role in chosen if chosen[role] == column]
        if len(roles) > 1 and roles != ["user", "basket"]:
            raise RecsysError(
                f"{table.name}: {table.called(column)} cannot be both the {roles[0]} and the "
                f"{roles[1]}. Choose another column for one of them."
            )
    places = {} if table.has_header else roles_by_place(table, chosen)
    for role in (role for role in USUAL if role in wanted and role not in chosen):
        if table.has_header and (guess := guess_column(table, role, chosen)):
            chosen[role] = guess
        elif role in places and places[role] not in chosen.values():
            chosen[role] = places[role]
    if "user" not in chosen and ("basket" not in chosen or "rating" in chosen):
        raise _no_column(table, "user", "rating" in stated)
    if "item" not in chosen:
        raise _no_column(table, "item", False)
    if "rating" in wanted and "rating" not in chosen:
        _refuse_unnamed_ratings(table, chosen)
    return {role: chosen[role] for role in ROLES if role in chosen}


def stated_column(table: Table, option: str, name: object) -> str:
    name = str(name)
    if column := name if name in table.columns else table.find(name):
        return column
    if name.isdecimal() and 1 <= int(name) <= len(table.columns):
        return table.columns[int(name) - 1]
    raise RecsysError(
        f"{table.name} has no column {name!r} among {listing(table)}.",
        **{option: "Give a column's name, or its number counting from 1,"},
    )


def guess_column(table: Table, role: str, chosen: Mapping[str, str]) -> str | None:
    """The free column whose name and values fit this role. Refuses to choose between two."""
    taken = {plain(column) for column in chosen.values()}
    if role == "weight":
        taken |= {*map(plain, status_columns(table, ()))}
    named = (table.find(name) for name in USUAL[role] if name not in taken)
    usual = next((column for column in named if column and _may_be(table, column, role)), None)
    if role == "basket":
        return _basket_column(table, usual, chosen)
    # A title may be a review's headline, so it does not outrank a column of ids.
    if usual and not (role == "item" and plain(usual) in TITLES):
        return usual
    tiers = [*_by_words(table, role, chosen)]
    if usual and not any(tiers[:2]):
        tiers = [[usual, *tiers[2]]]
    found = next(filter(None, tiers), [])
    if len(found) > 1 and role in ("user", "item", "rating", "event"):
        raise RecsysError(
            f"{table.name}: the {role} could be in {' or '.join(map(repr, found))}.",
            **{f"{role}_column": "Name the right column"},
        )
    if role == "time" and found:
        day = min(found, key=lambda column: bool(re.search(_LATER_DATES, words(column))))
        finer = table.find(plain(day).replace("date", "timestamp"))
        return finer if finer in found else day
    if role == "rating" and not found and not {"weight", "event"} & set(chosen):
        flagged = any(shapes.is_flag(table.first(c)) for c in status_columns(table, ()))
        return None if flagged else table.find(*(n for n in _VAGUE_RATINGS if n not in taken))
    return found[0] if found else None


def clock_column(table: Table, chosen: Mapping[str, str]) -> str | None:
    """The column with the time of day, where that stands apart from the date."""
    for column in _free(table, chosen):
        name = words(column)
        timely = re.search(r"time|hour|clock", name) and not re.search(_BY_WORDS["time"][1], name)
        if (timely or not table.has_header) and shapes.is_clock(table.first(column)):
            return column
    return None


def listing(table: Table) -> str:
    if not table.has_header:
        return f"its {len(table.columns)} unnamed column(s)"
    return "its columns " + ", ".join(repr(name[:40]) for name in table.columns[:20])


def _free(table: Table, chosen: Mapping[str, str]) -> list[str]:
    return [column for column in table.columns if column not in chosen.values()]


def _may_be(table: Table, column: str, role: str) -> bool:
    """Whether the values let a column play the role that its usual name gives it."""
    cells = table.first(column)
    match role:
        case "event":
            return cells.n_unique() <= MOST_KINDS
        case "weight":
            return shapes.is_numeric(cells)
        case "time":
            return not shapes.is_clock(cells)
        case "basket":
            return not (
                shapes.is_flag(cells) and plain(column) in ("order", "cart", "checkout")
            ) and (not cells.str.contains(shapes.ROUNDED).any())
    return True


def _by_words(table: Table, role: str, chosen: Mapping[str, str]) -> Iterator[list[str]]:
    """For each of the role's patterns, the free columns whose name and values both fit."""
    patterns, barred = _BY_WORDS[role]
    free = [
        c for c in _free(table, chosen) if not re.search(rf"\b({barred})\b", words(c)) or not barred
    ]
    for pattern in patterns:
        named = (column for column in free if re.fullmatch(pattern, words(column)))
        yield [column for column in named if _shows(table, column, role, alone=pattern == ".*")]


def _shows(table: Table, column: str, role: str, alone: bool) -> bool:
    """Whether the values speak for a role: beside a likely name, or `alone`."""
    cells, name = table.first(column), words(column)
    match role:
        case "time" if alone:
            timely = re.search(r"time|day|when|created|stamp", name) and shapes.is_epoch(cells)
            return bool(timely) or shapes.is_written_date(cells)
        case "time":
            return shapes.may_be_dates(cells) and not shapes.is_clock(cells)
        case "rating":
            return shapes.is_numeric(cells)
        case "event":
            return _holds_kinds(table, column)
        case "user" if "mail" in name:
            return shapes.most_match(cells, "@|^[0-9a-f]{16}")
    return bool(cells.count()) and _may_be(table, column, role)


def _holds_kinds(table: Table, column: str) -> bool:
    """Usual words for kinds under a name such as `type`, or else words of several meanings."""
    cells, name = table.first(column), words(column)
    if name in ("label", "target") and shapes.is_flag(cells):
        return True
    if re.search(OF_OTHER_THINGS, name) and not re.search(r"(action|event|activity)$", name):
        return False
    if (share := known_share(cells)) <= 0.5 or column in status_columns(table, ()):
        return False
    if cells.str.to_lowercase().is_in(list(shapes.THUMBS)).all() and plain(name) in ALL_USUAL:
        return False
    if re.search(_OF_KINDS, name):
        return share == 1 or name.split()[0] not in ("item", "content", "media", "payment")
    return share == 1 and len({known_meaning(kind, {}) for kind in cells.drop_nulls()}) > 1


def _basket_column(table: Table, usual: str | None, chosen: Mapping[str, str]) -> str | None:
    """An order's column, or else a session's, which may be the one that stands for the users."""
    if usual and plain(usual) in _ORDERS and not table.first(usual).has_nulls():
        return usual
    vague = filter(None, map(table.find, _NUMBERED.split()))
    orders = (c for c in vague if c not in chosen.values() and _names_orders(table, c, chosen))
    found = [*orders, usual, *next(_by_words(table, "basket", chosen))]
    if plain(chosen.get("user", "")) in USUAL["basket"]:
        found.append(chosen["user"])
    return next(filter(None, found), None)


def _names_orders(table: Table, column: str, chosen: Mapping[str, str]) -> bool:
    """Whether its values are like #1001, or each joins several items of one user at one time."""
    cells = table.first(column)
    if shapes.most_match(cells, r"^#\S*\d"):
        return True
    if not shapes.most_match(cells, r"^\S*\d\S*$") or not {"user", "time", "item"} <= set(chosen):
        return False
    rows = pl.DataFrame({role: table.first(chosen[role]) for role in ("user", "time", "item")})
    rows = rows.with_columns(order=cells).drop_nulls("order")
    counts = rows.group_by("order").agg(pl.all().drop_nulls().n_unique())
    return (
        (counts["user"] <= 1).all() and (counts["time"] <= 1).all() and (counts["item"] > 1).any()
    )


def _no_column(table: Table, role: str, for_training: bool) -> RecsysError:
    cause = f"{table.name} has no {role} column that is clear from {listing(table)}."
    columns = [*map(table.first, table.columns[:20])]
    if sum(shapes.most_match(cells, shapes.FLAG) for cells in columns) > 2:
        cause += " If each row is a basket, write only 0 and 1 under each item, and remove any"
        cause += " other column but those of the basket, the user and the date."
    elif sum(map(shapes.is_numeric, columns)) > 5:
        cause += " If it is a wide table, with a column for each item, give it a row for each"
        cause += " event instead, or fill its holes with `complete`."
    elif role == "user" and for_training:
        cause += " One person's own ratings are for `import`."
    remedy = f"Call it {role!r} in a header, or give its name or number"
    return RecsysError(cause, **{f"{role}_column": remedy})


def _refuse_unnamed_ratings(table: Table, chosen: Mapping[str, str]) -> None:
    """Taking ratings for plain events would count each dislike as a sign of interest."""
    free = [column for column in _free(table, chosen) if table.first(column).count()]
    statuses = status_columns(table, ())
    for column in free:
        cells = table.first(column)
        if column in statuses or re.search(_NO_RATING, words(column)):
            continue
        if not shapes.is_numeric(cells) or not len(values := shapes.figures(cells).to_numpy()):
            continue
        starred = values.max() in (4, 5, 10) and values.min() >= 0 and not (2 * values % 1).any()
        alone = len(free) == 1 and not {"weight", "basket"} & set(chosen)
        if values.min() < values.max() and (
            (alone and abs(values).max() <= 100) or (starred and 2 * values.mean() > values.max())
        ):
            flag = (
                {"event_column": "If 0 means only shown, name it"} if shapes.is_flag(cells) else {}
            )
            raise RecsysError(
                f"{table.name}: column {column!r}, with values such as {values[0]:g}, may or may "
                "not hold ratings.",
                rating_column="If it does, name it",
                weight_column="If it holds counts, name it",
                **flag,
                ratings="Otherwise read each row as an event",
            )
