"""Which column of a table holds the users, the items, the ratings and the rest."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from recsys.errors import RecsysError
from recsys.reading import names, shapes
from recsys.reading.coherence import Coherence
from recsys.reading.evidence import Evidence
from recsys.reading.formats.header import words
from recsys.reading.formats.table import Table
from recsys.reading.roles import HINT, NEVER, Reading, Verdict, choose, listing, stated_column
from recsys.reading.values import Column

ROLES = tuple(names.USUAL)
_ASKED_ABOUT = ("user", "item", "rating", "event")
"""A doubt about another role changes little, so the best reading is taken and shown."""

ItemPoints = Callable[[list[Column]], Mapping[str, float]]
"""Gives the points that some columns earn for holding ids that are known to be items'."""


@dataclass(frozen=True)
class Guess:
    columns: Reading
    """The best reading."""
    doubts: dict[str, list[str | None]]
    """For each role in doubt, the columns that may have it. None stands for no column."""


def choose_columns(
    table: Table, stated: Mapping[str, str | None], known_items: ItemPoints | None = None
) -> Reading:
    """Return a column for each role in `stated`: the one given there, or else the likeliest.

    `item` is sure to be in the result, and so is `user` unless `basket` is. One refusal names
    every role that is in doubt.
    """
    guess = guess_columns(table, stated, known_items)
    if guess.doubts:
        raise _refusal(table, guess, "rating" in stated)
    return guess.columns


def guess_columns(
    table: Table, stated: Mapping[str, str | None], known_items: ItemPoints | None = None
) -> Guess:
    """Find the best reading of the roles in `stated`, and what is in doubt about it."""
    roles, fixed = _stated(table, stated)
    evidence = Evidence(table, roles, fixed)
    candidates = {role: evidence.candidates(role) for role in roles}
    possible = [evidence.columns[c] for c, p in candidates["item"].items() if c and p > NEVER]
    # Any range of numbers overlaps another, which is too little to overturn the usual places.
    is_telling = not (evidence.places and all(column.is_numeric for column in possible))
    if known_items and len(possible) > 1 and is_telling:
        for column, points in known_items(possible).items():
            candidates["item"][column] += points
    verdict = choose(candidates, Coherence(evidence))
    doubts = _doubts(verdict, evidence)
    best = verdict.best
    if "item" not in fixed and "item" in best and "basket" in best:
        named = [evidence.columns[c] for c, p in candidates["item"].items() if c and p >= HINT - 1]
        if fuller := _fuller(evidence.columns[best["item"]], named):
            doubts["item"] = [best["item"], fuller]
    if "user" not in best and ("basket" not in best or "rating" in best):
        doubts.setdefault("user", [])
    if "item" not in best:
        doubts.setdefault("item", [])
    return Guess(best, {role: doubts[role] for role in ROLES if role in doubts})


def clock_column(table: Table, chosen: Mapping[str, str]) -> str | None:
    """Return the column with the time of day, where that stands apart from the date."""
    for column in (column for column in table.columns if column not in chosen.values()):
        is_other = names.is_ruled_out(column, "time") or names.subject(column)[0] == "of items"
        is_named = re.search(r"time|hour|clock", words(column)) or not table.has_header
        if is_named and not is_other and shapes.is_clock(table.first(column)):
            return column
    return None


def _stated(table: Table, stated: Mapping[str, str | None]) -> tuple[list[str], Reading]:
    """Return the roles that are wanted, and the columns that the caller gave for some of them."""

    def is_declined(role: str) -> bool:
        name = stated[role] or ""
        return role != "item" and str(name).lower() == "none" and not table.find("none")

    roles = [role for role in ROLES if role in stated and not is_declined(role)]
    fixed = {r: stated_column(table, f"{r}_column", stated[r]) for r in roles if stated[r]}
    for column in fixed.values():
        shared = [role for role in fixed if fixed[role] == column]
        if len(shared) > 1 and shared != ["user", "basket"]:
            raise RecsysError(
                f"{table.name}: {table.called(column)} cannot be both the {shared[0]} and the "
                f"{shared[1]}. Choose another column for one of them."
            )
    return roles, fixed


def _doubts(verdict: Verdict, evidence: Evidence) -> dict[str, list[str | None]]:
    """An empty column is as good as none, and a second name for the same ids is no other choice."""

    def column_of(reading: Reading, role: str) -> Column | None:
        column = evidence.columns[reading[role]] if role in reading else None
        return None if column is None or column.is_empty else column

    doubts: dict[str, list[str | None]] = {}
    for role in _ASKED_ABOUT:
        found = [column_of(verdict.best, role)]
        for column in (column_of(rival, role) for rival in verdict.rivals):
            is_alias = role in ("user", "item") and any(
                column and other and column.is_alias(other) and column.determines(other)
                for other in found
            )
            if column not in found and not is_alias:
                found.append(column)
        if len(found) > 1:
            doubts[role] = [column.name if column else None for column in found]
    return doubts


def _fuller(ids: Column, others: list[Column]) -> str | None:
    """A shop need not give its products codes, and the lines without one would all be lost."""
    for other in others:
        lost = (ids.cells.is_null() & other.cells.is_not_null()).sum()
        if 4 * lost > len(other.filled) and other.subject == "item":
            return other.name
    return None


def _refusal(table: Table, guess: Guess, for_training: bool) -> RecsysError:
    causes, remedies = [], {}
    for role, found in guess.doubts.items():
        columns = " or ".join(table.sampled(column) for column in found if column is not None)
        if not columns or (role in ("user", "item") and None in found):
            causes.append(f"no {role} column is clear from {listing(table)}")
        elif role == "rating" and None in found:
            causes.append(f"{columns} may or may not hold ratings")
        else:
            is_sparse = role == "item" and 4 * table.first(str(found[0])).null_count() > len(
                table.top
            )
            causes.append(
                f"the {role} could be in {columns}" + ", as many rows have no id" * is_sparse
            )
        remedies[f"{role}_column"] = f"Give the {role} column's name or number"
    if None in guess.doubts.get("user", ()) and "basket" in guess.columns:
        remedies["user_column"] += ", or `none` if the baskets have no users,"
    if None in guess.doubts.get("rating", ()):
        remedies["weight_column"] = "If it holds counts, name it"
        if any(c and shapes.is_flag(table.first(c)) for c in guess.doubts["rating"]):
            remedies["event_column"] = "If 0 means only shown, name it"
        remedies["ratings"] = "Otherwise read each row as an event"
    cause = f"{table.name}: {'; '.join(causes)}."
    if {"user", "item"} & guess.doubts.keys():
        cause += _likely_layout(table, guess, for_training)
        if for_training:
            remedies["query"] = "Any other layout can be reshaped by a SELECT on `events`,"
    return RecsysError(cause, **remedies)


def _likely_layout(table: Table, guess: Guess, for_training: bool) -> str:
    columns = [table.first(c) for c in table.columns[:20] if not any(names.subject(c))]
    if sum(shapes.most_match(cells, shapes.FLAG) for cells in columns) > 2:
        return (
            " If each row is a basket, write only 0 and 1 under each item, and remove any other "
            "column but those of the basket, the user and the date."
        )
    is_lacking = any(not found or None in found for found in guess.doubts.values())
    if is_lacking and sum(map(shapes.is_numeric, columns)) > 5:
        return " If it is a wide table, with a column for each item, give it a row for each event."
    is_personal = for_training and "rating" in guess.columns and [*guess.doubts] == ["user"]
    return " One person's own ratings are imported, and not trained on." * is_personal
