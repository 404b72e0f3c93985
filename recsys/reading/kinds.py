"""Each row's kind, from whatever says what happened: its event, a status, or a flag of 0 and 1."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from recsys.dataset.ids import IdMap
from recsys.dataset.meanings import STATED, Meaning, known_meaning, spaced
from recsys.errors import Notice
from recsys.reading.codes import Coded, read_ids
from recsys.reading.formats.header import words
from recsys.reading.formats.table import Table, is_hole
from recsys.reading.orders import by_order
from recsys.reading.shapes import NO, YES, is_flag, most_match
from recsys.reading.undoing import RETURNED, is_date, undoing_kind

MOST_KINDS = 50
OF_OTHER_THINGS = (
    r"\b(user|customer|account|member|membership|marital|subscription|product|stock|inventory"
    r"|listing|category|genre|tag|title|description|page|device|marketing)s?\b"
)
"""A status or a type of one of these says nothing of the event."""
_FLAG = (
    r"(?:(?:is|has|was|did|order|item) ?)*"
    r"((?:click|view|watch|play|listen|convert|book|install|return|refund|cancel|void)(?:l?ed)?"
    r"|purchased?|buy|bought|ordered|conversion|booking|(?:add(?:ed)? to )?cart|cancellation"
    r"|disliked?|hated?|skip(?:ped)?|not interested)(?: flag| status| ind| yn)?"
)
_PRECEDENCE = ("shown", "interest", "had", "ignore", "undislike", "dislike", "undo")
"""Where a row's columns differ, the last of these holds: what was clicked and bought was had."""
_EFFECTS = {
    Meaning.INTEREST: ", which teaches taste and may be listed",
    Meaning.SHOWN: ", which teaches nothing",
    Meaning.DISLIKE: ", which is never listed",
    Meaning.UNDO: ", which takes a purchase back",
}


@dataclass(frozen=True)
class Kinds:
    coded: Coded
    void: np.ndarray
    """A mask of the rows whose kind is their own order's status, which takes back no other."""
    tallies: dict[str, dict[str, int]]
    """By column, how many rows have each value."""

    def notices(self, meanings: Mapping[str, Meaning], stated: Mapping[str, str]) -> list[str]:
        """Return what each value was taken for. `meanings` lacks those that are no row's kind."""
        notices: list[str] = []
        for column, tally in self.tallies.items():
            named: dict[Meaning, list[str]] = {}
            for word in sorted(tally, key=tally.__getitem__, reverse=True)[:MOST_KINDS]:
                count = f"{tally[word]:,}" + " rows" * (not named and tally[word] > 1)
                meaning = meanings.get(word, known_meaning(word, stated) or Meaning.HAD)
                named.setdefault(STATED[meaning.word], []).append(f"{word!r} ({count})")
            parts = (f"{', '.join(v)} for {m.word}{_EFFECTS.get(m, '')}" for m, v in named.items())
            notices += [f"In {column}, took {'; '.join(parts)}."] * bool(named)
        if notices:
            notices[-1] = Notice(notices[-1], meaning="To change one, give KIND=MEANING")
        return notices


def status_columns(table: Table, taken: Collection[str]) -> list[str]:
    """Find the columns, besides the kind of event, that say whether a row came to anything."""

    def is_status(column: str) -> bool:
        name, cells = words(column), table.first(column)
        if re.fullmatch(_FLAG, name) and (is_flag(cells) or not cells.count()):
            return True
        if undoing_kind(name, cells):
            return True
        if re.search(OF_OTHER_THINGS, name):
            return False
        if name.endswith("status") or re.search(r"\bstatus\b", name):
            return not most_match(cells, r"^[\W\d]*$")
        return bool(re.search(r"\b(state|outcome|result)$", name)) and known_share(cells) > 0.5

    return [c for c in table.columns if table.has_header and c not in taken and is_status(c)]


def known_share(cells: pl.Series) -> float:
    """Return the share of these cells that are usual words for kinds."""
    counts = Counter(filter(None, cells.to_list()))
    if not 0 < len(counts) <= MOST_KINDS:
        return 0
    known = (word for word in counts if len(word) < 40 and known_meaning(word, {}) is not None)
    return sum(counts[word] for word in known) / counts.total()


def flag_meanings(kinds: IdMap) -> dict[str, str]:
    """Return what the values of a column of kinds mean, if it is a flag."""
    if "-1" in kinds.ids and {*kinds.ids} <= {"1", "0", "-1"}:
        return {"1": "had", "0": "shown", "-1": "dislike"}
    if not is_flag(kinds.ids):
        return {}
    return {spaced(kind): "had" if kind.lower() in YES else "shown" for kind in kinds.ids}


def read_kinds(
    table: Table,
    columns: Mapping[str, str],
    coded: Mapping[str, Coded],
    statuses: Mapping[str, Coded],
    rated: np.ndarray,
    stated: Mapping[str, str],
) -> Kinds | None:
    """Give each row a kind, from any `event` in `coded` and its statuses, unless it is rated."""
    if not statuses and "event" not in coded:
        return None
    said = {columns["event"]: coded["event"]} if "event" in coded else {}
    said |= {c: Coded(s.ids, np.where(rated, -1, s.rows)) for c, s in statuses.items()}
    tallies = {table.called(column): values.tally() for column, values in said.items()}
    void = np.full(len(rated), columns.get("event") in status_columns(table, ()))
    if not statuses:
        return Kinds(coded["event"], void, tallies)

    def rank(word: str, is_status: bool) -> int:
        meaning = known_meaning(word, stated)
        if is_status and meaning in (None, Meaning.HAD):
            return 0
        return 1 + _PRECEDENCE.index((meaning or Meaning.HAD).word)

    kinds = IdMap.of(pl.concat(values.ids.ids for values in said.values()))
    rows, best = np.full(len(rated), -1, np.int32), np.zeros(len(rated), np.int8)
    for column, values in said.items():
        is_status = column in statuses and not re.fullmatch(_FLAG, words(column))
        ranks = np.array([*(rank(w, is_status) for w in values.ids.ids), 0], np.int8)[values.rows]
        wins = np.flatnonzero(ranks > best)
        rows[wins], best[wins] = kinds.rows(values.ids.ids)[values.rows[wins]], ranks[wins]
        void[wins] |= column in statuses
    return Kinds(Coded(kinds, rows).take(slice(None)), void, tallies)


def read_statuses(
    table: Table, columns: Mapping[str, str], baskets: Coded | None
) -> tuple[dict[str, Coded], list[str]]:
    """Return each status column as words, and the names of those that have return dates.

    A flag, or a date of undoing, is called by its column's name.
    """
    found = {
        column: read_ids(table, table.scan({"status": column}).to_series())
        for column in status_columns(table, columns.values())
    }
    if baskets:
        filled = by_order([values.rows >= 0 for values in found.values()], baskets)
        found = {
            c: Coded(v.ids, v.rows[at]) for (c, v), at in zip(found.items(), filled, strict=True)
        }
    worded = {column: _worded(words(column), values) for column, values in found.items()}
    worded = {column: v for column, v in worded.items() if 0 < len(v.ids) <= MOST_KINDS}
    return worded, [c for c in worded if undoing_kind(words(c), found[c].ids.ids) == RETURNED]


def _worded(name: str, values: Coded) -> Coded:
    cells = values.ids.ids
    if undone := undoing_kind(name, cells):
        dated = np.append(is_date(cells), False)[values.rows]
        return Coded(IdMap.of([undone]), dated.astype(np.int32) - 1).take(slice(None))
    named = re.fullmatch(_FLAG, name)
    if not named or not len(cells) or (name.endswith("status") and not is_flag(cells)):
        return values
    unset = is_hole(cells) | cells.str.to_lowercase().is_in(NO)
    kind, is_set = named[1], np.append(~unset, False)[values.rows]
    if known_meaning(kind, {}) not in (Meaning.HAD, Meaning.INTEREST):
        return Coded(IdMap.of([kind]), is_set.astype(np.int32) - 1)
    both = IdMap.of([kind, f"not {kind}"])
    return Coded(both, both.rows([f"not {kind}", kind])[is_set.astype(np.int8)])
