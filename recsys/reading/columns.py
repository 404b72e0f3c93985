"""Which column of a table holds the users, the items, the ratings and the rest."""

import re
from collections.abc import Collection, Mapping

import polars as pl

from recsys.errors import RecsysError
from recsys.reading.header import plain, words
from recsys.reading.table import Table, is_hole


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
USUAL = {
    "user": (
        *_names("user customer cust member reviewer rater viewer reader client person", "id name"),
        *_names("uid userno customerno customernumber email"),
        *_names("household visitor shopper buyer listener player account session", "id key"),
    ),
    "item": (
        *ITEM_IDS,
        *THINGS,
        *_names("artist video hotel restaurant venue course joke", "id"),
        "imdbid",
        *(name for name in TITLES if name != "name"),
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
}
"""Names in order of preference. Roles earlier here get their pick first."""
ROLES = ("user", "item", "rating", "time", "weight", "event")
_VAGUE_RATINGS = _names(
    "score rate grade vote value liked like thumb thumbs feedback isrecommended"
)
ALL_USUAL = frozenset(_VAGUE_RATINGS).union(*USUAL.values())
# Failing a usual name: the words that a name may have, and those that it may not.
_BY_WORDS = {
    "item": (
        r".+ (id|code|key)",
        "order|invoice|transaction|basket|session|review|rating|row|store|shop|category|user|"
        "customer|zip|postal|country|interaction",
    ),
    "time": (
        r".*\b(timestamp|datetime|date)\b.*|.+ (time|at|ts)",
        "release|released|birth|publication|published|signup|joined|watch|play|dwell|run|read",
    ),
    "rating": (
        r".*\b(rating|stars|score)\b.*",
        "avg|average|mean|count|num|number|total|id|imdb|credit|content|age",
    ),
}
_NO_RATING = (
    r"\b(price|cost|value|amount|revenue|sales|total|discount|id|no|code|index|unnamed|age|year|month|"
    r"week|weekday|day|dow|hour|rank|position|order|store|size|avg|average|mean)\b|^$"
)
_KINDS = r"(?i)^(view|click|buy|purchase|order|cart|add.?to.?cart|play|listen|watch|read|save)"
_MOST_KINDS = 50


def choose_columns(table: Table, stated: Mapping[str, str | None]) -> dict[str, str]:
    """A column for each role in `stated`: as given there, or by its name, or else by its place.

    Only `user` and `item` are sure to be in the result.
    """
    chosen = {r: stated_column(table, f"{r}_column", name) for r, name in stated.items() if name}
    if len(set(chosen.values())) < len(chosen):
        raise RecsysError(f"{table.name}: one column was named twice in {chosen}. Name it once.")
    places = {} if table.has_header else _by_place(table, chosen)
    for role in (role for role in USUAL if role in stated and role not in chosen):
        column = guess_column(table, role, chosen) if table.has_header else places.get(role)
        if column and column not in chosen.values():
            chosen[role] = column
        elif role in ("user", "item"):
            raise _no_column(table, role, "rating" in stated)
    if "rating" in stated and "rating" not in chosen:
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
    """The free column whose name says that it plays this role. Refuses to choose between two."""
    taken = {plain(column) for column in chosen.values()}
    usual = table.find(*(name for name in USUAL[role] if name not in taken))
    if role == "event" and usual and table.first(usual).n_unique() > _MOST_KINDS:
        return None
    if role == "weight" and usual and not is_numeric(table.first(usual)):
        return None
    # A title may be a review's headline, so it does not outrank a column of ids.
    if usual and not (role == "item" and plain(usual) in TITLES):
        return usual
    found = [usual] * bool(usual) + _by_words(table, role, chosen.values())
    if len(found) > 1 and role != "time":
        raise RecsysError(
            f"{table.name}: the {role} could be in {' or '.join(map(repr, found))}.",
            **{f"{role}_column": "Name the right column"},
        )
    if role == "rating" and not found and not {"weight", "event"} & set(chosen):
        return table.find(*(name for name in _VAGUE_RATINGS if name not in taken))
    return found[0] if found else None


def listing(table: Table) -> str:
    if not table.has_header:
        return f"its {len(table.columns)} unnamed column(s)"
    return "its columns " + ", ".join(repr(name[:40]) for name in table.columns[:20])


def _by_words(table: Table, role: str, taken: Collection[str]) -> list[str]:
    wanted, barred = _BY_WORDS.get(role, ("(?!)", ""))
    fits = {"rating": is_numeric, "time": _mostly_dates}.get(role, lambda cells: True)
    return [
        column
        for column in table.columns
        if column not in taken
        and re.fullmatch(wanted, words(column))
        and not re.search(rf"\b({barred})\b", words(column))
        and fits(table.first(column))
    ]


def _no_column(table: Table, role: str, for_training: bool) -> RecsysError:
    cause = f"{table.name} has no {role} column that is clear from {listing(table)}."
    if sum(is_numeric(table.first(column)) for column in table.columns[:20]) > 5:
        cause += " If it is a wide table, with a column for each item, give it a row for each"
        cause += " rating instead, or fill its holes with `complete`."
    elif role == "user" and for_training:
        cause += " One person's own ratings are for `import`."
    remedy = f"Call it {role!r} in a header, or give its name or number"
    return RecsysError(cause, **{f"{role}_column": remedy})


def _refuse_unnamed_ratings(table: Table, chosen: Mapping[str, str]) -> None:
    """Taking ratings for plain events would count each dislike as a sign of interest."""
    free = [c for c in table.columns if c not in chosen.values() and table.first(c).count()]
    for column in free:
        if re.search(_NO_RATING, words(column)) or not is_numeric(table.first(column)):
            continue
        values = _figures(table.first(column)).drop_nulls().to_numpy()
        if not len(values):
            continue
        starred = values.max() in (4, 5, 10) and values.min() >= 0 and not (2 * values % 1).any()
        alone = len(free) == 1 and "weight" not in chosen and abs(values).max() <= 100
        if values.min() < values.max() and (
            alone or (starred and 2 * values.mean() > values.max())
        ):
            raise RecsysError(
                f"{table.name}: column {column!r}, with values such as {values[0]:g}, may or may "
                "not hold ratings.",
                rating_column="If it does, name it",
                weight_column="If it holds counts, name it",
                ratings="Otherwise read each row as an event",
            )


def _by_place(table: Table, chosen: Mapping[str, str]) -> dict[str, str]:
    """User, item, rating and date in that order, unless the values speak against it."""
    places = dict(zip(("user", "item"), table.columns, strict=False))
    third, fourth = (
        [c for c in table.columns[at : at + 1] if table.first(c).count()] for at in (2, 3)
    )
    if third and not fourth and _mostly_dates(table.first(third[0]), digits=8):
        places["time"] = third[0]
    elif third:
        kinds = table.first(third[0]).str.contains(_KINDS).any()
        places["event" if kinds else "rating"] = third[0]
    if fourth and _mostly_dates(table.first(fourth[0])):
        places["time"] = fourth[0]
    if [chosen.get("item"), chosen.get("user")] == table.columns[:2]:
        places |= {role: chosen[role] for role in ("user", "item")}
    if any(places.get(role) != chosen[role] for role in ("user", "item") if role in chosen):
        return {}
    if fourth and "time" not in places and not {"user", "item"} <= set(chosen):
        if len(table.columns) > 6:
            raise _no_column(table, "item", False)
        raise table.error(
            0,
            f"there is no header, and {table.sampled(fourth[0])} holds no dates, so the order of "
            "the columns is unclear.",
            user_column="Add a header, or give the number of the users' column",
            item_column="Give the items'",
        )
    if fourth and "time" not in places:
        return {}
    unlike = {"user": r"^-?\d+[.,]\d*[1-9]$", "item": r"^-?\d[.,]5$"}
    return {
        role: column
        for role, column in places.items()
        if role not in unlike or not table.first(column).str.contains(unlike[role]).any()
    }


def _figures(cells: pl.Series) -> pl.Series:
    return cells.str.replace(",", ".").cast(pl.Float64, strict=False).fill_nan(None)


def is_numeric(cells: pl.Series) -> bool:
    numbers = cells.str.contains(r"^[-+−]?[\d.,][\d.,\s'’]*(?:[eE][-+]?\d+)?$")
    return 2 * numbers.sum() > (~is_hole(cells)).sum()


def _mostly_dates(cells: pl.Series, digits: int = 5) -> bool:
    dates = cells.str.contains(
        rf"^\d{{{digits}}}|(?:[,\s]\d{{3}}){{3}}|^\d\.\d+[eE]|\d[-/.]\d+[-/.]\d|\p{{L}}{{3}}.*\d\d"
    )
    return 2 * dates.sum() > cells.count() or (digits == 5 and (cells == "0").all())
