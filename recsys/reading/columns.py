"""Which column of a table holds the users, the items, the ratings and the dates."""

from collections.abc import Mapping

import polars as pl

from recsys.errors import RecsysError
from recsys.reading.header import SAMPLE_ROWS
from recsys.reading.table import Table


def _names(words: str, endings: str = "") -> tuple[str, ...]:
    return tuple(word + end for end in [*endings.split(), ""] for word in words.split())


THINGS = _names("item movie film product book song track game anime article business recipe show")
ITEM_IDS = (
    *(thing + end for end in ("id", "no", "number", "code") for thing in THINGS),
    *_names("iid isbn asin sku"),
)
TITLES = (
    "title",
    *(thing + end for end in ("title", "name") for thing in THINGS),
    "name",
    "originaltitle",
)
USUAL = {
    "user": (
        *_names("user customer cust member reviewer rater viewer reader client person", "id name"),
        *_names("uid userno customerno customernumber email"),
    ),
    "item": (
        *ITEM_IDS,
        *THINGS,
        "artistid",
        "imdbid",
        *(name for name in TITLES if name != "name"),
    ),
    "rating": _names(
        "rating userrating yourrating myrating bookrating movierating starrating ratingvalue "
        "ratings score reviewscore stars rate overall grade vote value"
    ),
    "time": _names(
        "timestamp ratedat daterated ratingdate ratingtimestamp datetime date time ts epoch "
        "unixtime unixreviewtime timestampms reviewdate reviewtime createdat updatedat"
    ),
}
ALL_USUAL = frozenset(name for names in USUAL.values() for name in names)


def choose_columns(table: Table, stated: Mapping[str, str | None]) -> dict[str, str]:
    """A column for each role in `stated`: as given there, or by its name, or else by its place.

    Only `time` may be missing from the result.
    """
    chosen = {role: _stated(table, role, name) for role, name in stated.items() if name}
    if len(set(chosen.values())) < len(chosen):
        raise RecsysError(f"{table.name}: one column was named twice in {chosen}. Name it once.")
    wanted = [role for role in stated if role not in chosen]
    if table.has_header:
        usual = {role: table.find(*USUAL[role]) for role in wanted}
    else:
        usual = _by_place(table, wanted, chosen)
    for role in wanted:
        if (column := usual.get(role)) and column not in chosen.values():
            chosen[role] = column
        elif role != "time":
            personal = role == "user" and "rating" in stated
            raise RecsysError(
                f"{table.name} has no {role} column that is clear from {_listing(table)}. Call it "
                f"{role!r} in a header, or give its name or number with --{role}-column."
                + (" One person's own ratings go to `recsys import`." if personal else "")
            )
    return {role: chosen[role] for role in stated if role in chosen}


def _listing(table: Table) -> str:
    if not table.has_header:
        return f"its {len(table.columns)} unnamed column(s)"
    return "its columns " + ", ".join(repr(name[:40]) for name in table.columns[:20])


def _stated(table: Table, role: str, name: str) -> str:
    name = str(name)
    if column := name if name in table.columns else table.find(name):
        return column
    if name.isdecimal() and 1 <= int(name) <= len(table.columns):
        return table.columns[int(name) - 1]
    raise RecsysError(
        f"{table.name} has no column {name!r} among {_listing(table)}. "
        f"Give --{role}-column a column's name, or its number counting from 1."
    )


def _by_place(table: Table, wanted: list[str], chosen: dict[str, str]) -> dict[str, str | None]:
    """User, item, rating and date in that order, unless the values speak against it."""
    top = table.rows.drop("line").head(SAMPLE_ROWS).collect()
    places = dict(zip(USUAL, zip(table.columns, top, strict=True), strict=False))
    if "time" in places and not places["time"][1].count():
        del places["time"]
    if any(places.get(role, ("",))[0] != column for role, column in chosen.items()):
        return {}
    if "time" in places and not _mostly_dates(places["time"][1]):
        if {"user", "item", "rating"}.isdisjoint(wanted):
            return {}
        raise RecsysError(
            f"{table.place(0)}: there is no header, and column 4 holds "
            f"{places['time'][1].drop_nulls()[0]!r}, which is no date, so the order of the columns "
            "is unclear. A ratings file has a row for each rating. Add a header, or number the "
            "columns with --user-column, --item-column and --rating-column."
        )
    unlike = {"user": r"^-?\d+[.,]\d*[1-9]$", "item": r"^-?\d[.,]5$", "rating": r"^\d{9,}$"}
    return {
        role: name
        for role, (name, cells) in places.items()
        if role not in unlike or not cells.str.contains(unlike[role]).any()
    }


def _mostly_dates(cells: pl.Series) -> bool:
    dates = cells.str.contains(
        r"^\d{5}|(?:[,\s]\d{3}){3}|^\d\.\d+[eE]|\d[-/.]\d+[-/.]\d|\p{L}{3}.*\d\d"
    )
    return 2 * dates.sum() > cells.count() or (cells == "0").all()
