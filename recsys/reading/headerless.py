"""The roles of columns that have no names."""

from collections.abc import Mapping

from recsys.reading.formats.table import Table
from recsys.reading.kinds import known_share
from recsys.reading.shapes import (
    THUMBS,
    figures,
    is_epoch,
    is_numeric,
    is_written_date,
    may_be_dates,
)

_WIDEST = 6
"""With more columns than this, and no dates in their place, it is no table of events."""
_UNLIKE = {"user": r"^-?\d+[.,]\d*[1-9]$", "item": r"^-?\d[.,]5$|^-?\d+\.\d{4,}$"}


def roles_by_place(table: Table, chosen: Mapping[str, str]) -> dict[str, str]:
    """User, item, rating or kind, and time, in that order, unless the values speak against it."""
    early = _early_dates(table, chosen)
    rest = [column for column in table.columns if column != early]
    places = dict(zip(("user", "item"), rest, strict=False))
    third, fourth = ([c for c in rest[at : at + 1] if table.first(c).count()] for at in (2, 3))
    if third and _holds_kinds(table, third[0]):
        places["event"] = third[0]
    elif third and not fourth and may_be_dates(table.first(third[0]), digits=8):
        places["time"] = third[0]
    elif third and not early:  # what follows the item in a log is as often a price or a category
        places["rating"] = third[0]
    if early or (fourth and may_be_dates(table.first(fourth[0]))):
        places["time"] = early or fourth[0]
    if [chosen.get("item"), chosen.get("user")] == rest[:2]:
        places |= {role: chosen[role] for role in ("user", "item")}
    if any(places.get(role) != chosen[role] for role in ("user", "item") if role in chosen):
        return {}
    if fourth and "time" not in places:
        if {"user", "item"} <= set(chosen) or len(table.columns) > _WIDEST:
            return {}
        raise table.error(
            0,
            f"there is no header, and {table.sampled(fourth[0])} holds no dates, so the order of "
            "the columns is unclear.",
            user_column="Add a header, or give the number of the users' column",
            item_column="Give the items'",
        )
    return {
        role: column
        for role, column in places.items()
        if role not in _UNLIKE or not table.first(column).str.contains(_UNLIKE[role]).any()
    }


def _early_dates(table: Table, chosen: Mapping[str, str]) -> str | None:
    """The first or second column, if it holds dates, as in a log of clicks."""
    if len(table.columns) < 3:
        return None
    # Long ids look like epoch seconds, so those count only where no rating or time follows.
    third = table.first(table.columns[2])
    is_id = not is_epoch(third) and not (is_numeric(third) and figures(third).abs().le(100).all())
    for column in table.columns[:2]:
        cells = table.first(column)
        if column not in (chosen.get("user"), chosen.get("item")) and (
            column == chosen.get("time") or is_written_date(cells) or (is_id and is_epoch(cells))
        ):
            return column
    return None


def _holds_kinds(table: Table, column: str) -> bool:
    cells = table.first(column)
    return known_share(cells) > 0 and not cells.str.to_lowercase().is_in(list(THUMBS)).all()
