"""The one way in which columns get their roles: every reading is scored, and the best is taken.

Points are rough logarithms of odds. Each column has points for each role, from its name and its
values, and a whole reading gains or loses more for how its columns fit together.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from recsys.errors import RecsysError
from recsys.reading.formats.header import plain
from recsys.reading.formats.table import Table

USUAL_NAME, LIKELY_NAME, VAGUE_NAME, HINT, TIE = 10.0, 6.0, 4.0, 3.0, 0.5
LACKING = -5.0
"""What a reading loses for having no item, or nobody whose events they are."""
MISFIT = -7.0
"""What values that speak against a role cost. It outweighs a likely name, but not a usual one."""
NEVER = -math.inf
MARGIN = 2.0
"""A second reading that is within this many points of the best leaves the choice in doubt."""
_MOST_CANDIDATES = 5

Points = dict[str | None, float]
"""The points of each column that might have one role. None stands for having no such column."""
Reading = dict[str, str]
"""The column of each role that has one."""


@dataclass(frozen=True)
class Verdict:
    best: Reading
    rivals: list[Reading]
    """The other readings that are nearly as good, the best first."""


def choose(
    candidates: Mapping[str, Points], together: Callable[[Reading], float] = lambda _: 0
) -> Verdict:
    """Find the best reading. `together` scores the fit of a whole one. Ties go to the left."""
    shortlists = [(role, _shortlist(points)) for role, points in candidates.items()]

    def readings(at: int, total: float, reading: Reading) -> Iterator[tuple[float, Reading]]:
        if at == len(shortlists):
            yield total + together(reading), reading
            return
        role, shortlist = shortlists[at]
        for column, points in shortlist:
            more = reading if column is None else reading | {role: column}
            yield from readings(at + 1, total + points, more)

    (most, best), *others = sorted(readings(0, 0, {}), key=lambda scored: -scored[0])
    return Verdict(best, [reading for total, reading in others if total > most - MARGIN])


def _shortlist(points: Points) -> list[tuple[str | None, float]]:
    columns = [(column, score) for column, score in points.items() if column is not None]
    columns = sorted((pair for pair in columns if pair[1] > NEVER), key=lambda pair: -pair[1])
    return [*columns[:_MOST_CANDIDATES], *[(None, points.get(None, 0))] * (None in points)]


def by_usual_names(table: Table, names: Sequence[str]) -> Points:
    """The first of these `names` that a table has beats the later ones, unless it is a misfit."""
    present = {plain(name) for name in table.header}
    found = dict.fromkeys(filter(None, (table.find(name) for name in names if name in present)))
    return {
        column: USUAL_NAME if at == 0 else USUAL_NAME - HINT + 1 / (at + 10)
        for at, column in enumerate(found)
    }


def stated_column(table: Table, option: str, name: object) -> str:
    """Return the column that a caller gave for an `option`, by its name or its number."""
    name = str(name)
    if column := name if name in table.columns else table.find(name):
        return column
    if name.isdecimal() and 1 <= int(name) <= len(table.columns):
        return table.columns[int(name) - 1]
    raise RecsysError(
        f"{table.name} has no column {name!r} among {listing(table)}.",
        **{option: "Give a column's name, or its number counting from 1,"},
    )


def listing(table: Table) -> str:
    """Name a table's columns, for a message."""
    if not table.has_header:
        return f"its {len(table.columns)} unnamed column(s)"
    return "its columns " + ", ".join(repr(name[:40]) for name in table.columns[:20])
