"""The choices that a list can be given."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from recsys.errors import RecsysError
from recsys.options import Id, Options, declared, option

Years = tuple[int | None, int | None]
MOST_BOOSTS = 10


def years_of(text: str) -> Years:
    if not (found := re.fullmatch(r"\s*(\d{4})?\s*([-–:]|\.\.)?\s*(\d{4})?\s*", text)):
        raise RecsysError(f"Cannot read the years {text!r}. Write 1994, 1990-1999, 2010- or -1970.")
    first, last = (int(year) if year else None for year in found.group(1, 3))
    return first, last if found[2] or last else first


@dataclass(frozen=True)
class Filters(Options):
    """Which items a list may hold. A filter reads the catalogue alone, and changes no taste."""

    genres: str | Iterable[str] | None = option(
        None, "Only items with any of these genres.", Id, most=100, flag="--genre"
    )
    without_genres: str | Iterable[str] | None = option(
        None, "No item with any of these genres.", Id, most=100, flag="--without-genre"
    )
    years: Years | None = option(
        None,
        "The first and the last year. Either may be left open.",
        int | None,
        most=2,
        metavar="1994|1990-1999|2010-",
        parse=years_of,
    )
    among: object = option(
        None,
        "Only these item ids. Beside users, they hold for each alone.",
        Id,
        most=10_000,
        metavar="FILE",
    )
    exclude: object = option(
        None,
        "None of these item ids. Beside users, they hold for each alone.",
        Id,
        most=10_000,
        metavar="FILE",
    )
    where: str | Sequence[str] | None = option(
        None,
        "A SQL condition on the items' columns, such as `price < 20`.",
        str,
        longest=2000,
        metavar="SQL",
    )

    @property
    def is_filtered(self) -> bool:
        return any(getattr(self, name) is not None for name in declared(Filters))


@dataclass(frozen=True)
class ListOptions(Filters):
    """What shapes a person's list, beside the filters."""

    about: str | None = option(
        None, 'A request in words, such as "80s horror".', str, longest=500, metavar="TEXT"
    )
    order: str = option(
        "score",
        "`score` is what comes next; in `taste` the whole history counts alike; `prediction` is "
        "by the predicted rating alone.",
        choices=("score", "taste", "prediction"),
    )
    gems: float = option(0.0, "From 0, familiar, to 1, hidden gems.", limits=(0, 1))
    again: bool = option(False, "Let a list hold what the person has had before.")
    variety: float = option(0.5, "From 0, the plain order of scores, to 1.", limits=(0, 1))
    boost: str | Sequence[str] | None = option(
        None,
        "Multiply some items' scores, as in `2: price < 5`.",
        str,
        most=MOST_BOOSTS,
        metavar='"FACTOR: SQL"',
    )
    pin: object = option(
        None,
        "Items that lead the list, unless a filter or a dislike rules them out.",
        Id,
        most=100,
        metavar="ITEM",
    )
    offset: int = option(0, "Pass over this many picks, for a later page.", limits=(0, 10**9))
    explain: bool = option(False, "Give each pick's reason, and the figures behind it.")
