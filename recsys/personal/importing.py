"""What an import does to a profile, and the report of it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import polars as pl

from recsys.items.search import Found
from recsys.personal.entries import Entry, answering, as_item, converted, standing
from recsys.personal.matching import MATCH_SCHEMA, Matcher, closest
from recsys.personal.store import Replacement

REPORT_SCHEMA = pl.Schema(
    {"title": pl.String, "year": pl.Int32, "series": pl.Boolean, "kind": pl.String}
    | MATCH_SCHEMA
    | {"matched": pl.String, "outcome": pl.String, "was": pl.String, "was_value": pl.Float64}
)
"""`matched` is the item's title. `outcome` is `added`, `replaced`, `kept` (the profile's entry is
newer or says more) or `unchanged`, and `was` and `was_value` are that entry's kind and rating."""


def plan_import(
    matcher: Matcher, stored: dict[int, Entry], found: dict[int, Found], new: Sequence[Entry]
) -> tuple[list[Replacement], list[dict[str, Any]]]:
    """Return the steps that take `new` into the `stored` entries, and a report's row for each."""
    results = matcher.resolve(new)
    bound = list(map(matcher.bound, new, results))
    twins = defaultdict(list)
    for at, entry in stored.items():
        for identity in entry.identities:
            twins[identity].append(at)

    # A row that has been here before means what it meant then, as settled or rejected.
    earlier: list[int | None] = []
    for place, entry in enumerate(new):
        same = [
            at
            for at in twins.get(entry.identity, ())
            if _is_twin(matcher, stored[at], found[at], bound[place])
        ]
        earlier.append(twin := same[-1] if same else None)
        if twin is None:
            continue
        kept = stored[twin]
        # An unmatched entry of no catalogue may count in another, so it is not tied to this one.
        if kept.rejected or (kept.is_unbound if found[twin].row is None else kept.asked):
            results[place], bound[place] = found[twin], as_item(bound[place], kept)

    everything = closest([*found.values(), *results])
    held: dict[object, dict[int, Entry]] = defaultdict(dict)
    things = {}
    for at, result in zip(found, everything, strict=False):
        things[at] = ("entry", at) if result.row is None else result.row
        held[things[at]][at] = stored[at]

    winners: dict[object, list[Entry]] = defaultdict(list)
    report = []
    for place, result in enumerate(everything[len(found) :]):
        entry, twin = bound[place], earlier[place]
        status, item, candidates = matcher.outcome(result)
        thing = result.rows[0] if item else ("new", place) if twin is None else ("entry", twin)
        rivals = [*held[thing].values(), *winners[thing]]
        old = standing(rivals) if rivals else None
        value, was = (one and converted(one, matcher.scale) for one in (entry, old))
        if old is None:
            outcome = "added"
        elif old.kind == entry.kind and (
            old.rating == entry.rating if was is None else was == value
        ):
            outcome = "unchanged"
        else:
            outcome = "replaced" if old.gives_way_to(entry) else "kept"
        newer = old is not None and (entry.date or "") > (old.date or "")
        if outcome in ("added", "replaced") or (outcome == "unchanged" and newer):
            winners[thing].append(entry)
        report.append(
            {"title": new[place].title or entry.label, "year": entry.year, "series": entry.series}
            | {"kind": entry.kind, "status": status, "item": item, "candidates": candidates}
            | {"value": value, "matched": item and matcher.items["title"][result.rows[0]]}
            | {"outcome": outcome, "was": old and old.kind, "was_value": was}
        )
    steps = [
        Replacement(
            held[thing],
            [answering(entries[-1], [*held[thing].values()])],
            matcher.entry(thing) if isinstance(thing, int) else None,
        )
        for thing, entries in winners.items()
        if entries
    ]
    return steps, report


def merged(files: Sequence[Sequence[Entry]]) -> list[Entry]:
    """Join the entries of several files, keeping one for a thing that several list."""
    entries: list[Entry] = []
    for file in files:
        earlier = {entry.identity: at for at, entry in enumerate(entries)}
        for entry in file:
            if (at := earlier.pop(entry.identity, None)) is None:
                entries.append(entry)
            else:
                entries[at] = standing([entries[at], entry])
    return entries


def _is_twin(matcher: Matcher, old: Entry, found: Found, new: Entry) -> bool:
    """Whether a stored entry that looks like a new one is about the same thing, here."""
    if old.is_unbound:
        return found.row is not None or not old.rejected
    here = matcher.is_ours(old.origin) or found.row is not None
    return old.origin == new.origin or (here and matcher.is_ours(new.origin))
