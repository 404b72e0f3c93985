"""Which of a table's columns are measurements, and their values."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np
import polars as pl

from recsys.errors import RecsysError
from recsys.options.tables import TableOptions
from recsys.reading.formats.header import plain
from recsys.reading.formats.table import is_hole
from recsys.reading.missing import stated_codes, without_codes
from recsys.tables.answers import answer_numbers
from recsys.tables.sheet import Sheet

_ID_NAME = re.compile(
    r"(?i:|id|index|idx|row|row.?names?|label|name|key|#|no\.|unnamed: 0|.*[\W_]id"
    r"|(start|end|recorded)?[\W_]*date|timestamp)|.*[a-z]I[dD]"
)
_CASE_NAME = re.compile(
    r"(?i)(user|respondent|response|participant|subject|person|patient|student|customer|case"
    r"|record|serial)[\W_]*(id|no\.?|nr|num|number|code)?"
)
_PAPERWORK = {"status", "progress", "finished", "durationinseconds"}
_PAPERWORK |= {"locationlatitude", "locationlongitude", "qrecaptchascore"}
"""What survey tools record about a response, beside its answers."""
_FEWEST_COUNTED, _FEWEST_IDS = 5, 8
"""With fewer rows, measurements too often look like a running number, or like other ids."""


@dataclass(frozen=True)
class Measured:
    names: list[str]
    values: np.ndarray
    notices: list[str]


def read_measurements(
    sheet: Sheet, positions: dict[str, int], options: TableOptions, is_survey: bool
) -> Measured:
    """A column that the `options` ask for is a measurement, whatever it is called."""
    wanted, asked = chosen([*positions], options)
    paperwork = [name for name in wanted if is_survey and plain(name) in _PAPERWORK]
    wanted = [n for n in wanted if n in asked or not (_ID_NAME.fullmatch(n) or n in paperwork)]
    settled, words = sheet.settled().tolist(), stated_codes(options.missing)[1]
    texts = {}
    for name in wanted:  # only columns with some odd cell are read one by one
        if not settled[positions[name]]:
            text = sheet.text(positions[name])
            texts[name] = text.set(text.str.to_lowercase().is_in(words).fill_null(False), None)
    worded = {
        name: text
        for name, text in texts.items()
        if text.str.contains(r"[^\d\s.,+-]").any() or not mostly_numbers(text)
    }
    numbers = answer_numbers(worded, lone=len(worded) == len(wanted) or bool(asked & worded.keys()))
    texts |= {name: texts[name].replace(numbers[name]) for name in numbers}
    names = [
        name
        for name in wanted
        if name not in texts
        or name in numbers
        or _is_numeric(texts[name], sheet.original(positions[name]).dtype)
    ]
    if unusable := sorted(asked - {*names}):
        raise RecsysError(
            f"The column {unusable[0]!r} holds neither numbers nor answers on a usual scale.",
            columns="Name only measurements",
        )
    values = sheet.figures.take([positions[name] for name in names], axis=1)
    for at, name in enumerate(names):
        if name in texts:
            values[:, at] = sheet.table.parse_numbers(name, texts[name]).to_numpy()
    values = without_codes(values, options.missing)
    empty = [names[at] for at in empty_columns(values)]
    ids = [names[at] for at in _id_columns(names, values) if names[at] not in asked]
    if left_out := {*empty, *ids}:
        kept = [at for at, name in enumerate(names) if name not in left_out]
        names, values = [names[at] for at in kept], values.take(kept, axis=1)
    said = {"Left out, as wholly empty": empty, "Taken for ids, not measurements": ids}
    notices = [f"{words}: {listed(which)}." for words, which in said.items() if which]
    return Measured(names, values, notices + _scale_notices(numbers))


def chosen(names: list[str], options: TableOptions) -> tuple[list[str], set[str]]:
    """The columns that the options leave, in order, and those that are asked for by name."""
    named = _entries(options.columns)
    wanted = {name for entry in named for name in _matching(entry, names)} or {*names}
    wanted -= {name for entry in _entries(options.without) for name in _matching(entry, names)}
    if not wanted:
        raise RecsysError("No column is left.", without="Leave out fewer")
    return [name for name in names if name in wanted], wanted & {*named}


def empty_columns(values: np.ndarray) -> np.ndarray:
    doubtful = np.flatnonzero(np.isnan(values[0]))
    return doubtful[np.isnan(values[:, doubtful]).all(axis=0)]


def mostly_numbers(text: pl.Series) -> bool:
    present = text.filter(~is_hole(text))
    numbers = present.str.contains(
        r"^[-+−]?(?:[\d\s'’]*|[\d,]*|[\d.]*)[.,]?\d+\.?(?:[eE][-+]?\d+)?$"
    )
    return 2 * numbers.sum() >= len(present)


def listed(names: Sequence[str], most: int = 20) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def _entries(given: str | Iterable[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else [*map(str, () if given is None else given)]


def _matching(entry: str, names: list[str]) -> list[str]:
    """The columns that a name, a range or a pattern stands for, or a list of them with commas."""
    first, _, last = entry.partition(":")
    if entry in names:
        return [entry]
    if first in names and last in names:
        start, stop = sorted(map(names.index, (first, last)))
        return names[start : stop + 1]
    if found := [name for name in names if fnmatchcase(name.casefold(), entry.casefold())]:
        return found
    if "," in entry:
        return [name for part in entry.split(",") for name in _matching(part.strip(), names)]
    raise RecsysError(f"There is no column {entry!r}. The table has {listed(names)}.")


def _is_numeric(text: pl.Series, kind: pl.DataType) -> bool:
    codes_or_dates = text.str.contains(r"^(?:0\d+|\d\d?\.\d\d?\.\d{2,4})$").any()
    return not codes_or_dates and not kind.is_temporal() and mostly_numbers(text)


def _id_columns(names: list[str], values: np.ndarray) -> list[int]:
    """The columns of whole numbers that are named for a case, count the rows, or lead as ids do."""
    ids = [
        at
        for at, name in enumerate(names)
        if _CASE_NAME.fullmatch(name) and not np.nansum(values[:, at] % 1)
    ]
    if len(values) < _FEWEST_COUNTED or len(names) < 3:
        return ids
    doubtful = np.flatnonzero((values[1] - values[0] == 1) & (values[0] % 1 == 0))
    counting = doubtful[(np.diff(values[:, doubtful], axis=0) == 1).all(axis=0)].tolist()
    return sorted({*ids, *counting}) or [0] * _leads_as_an_id(values)


def _leads_as_an_id(values: np.ndarray) -> bool:
    """Whether the first column's whole numbers all differ, and the table shows why."""
    first, count = values[:, 0], len(values)
    if count < _FEWEST_IDS or (first % 1 != 0).any() or len(np.unique(first)) < count:
        return False
    levels = max(len(np.unique(column)) for column in values[:, 1:20].T)
    if levels == count and not (values[:, 1:20] % 1).any():
        return False  # the other columns are like it, as in a table of ranks or of counts
    in_order = (np.diff(first) > 0).all()
    ties_by_chance = count**2 / (2 * np.ptp(first))
    return bool(in_order or ties_by_chance > 6 or levels <= min(12, count / 2))


def _scale_notices(numbers: dict[str, dict[str, str]]) -> list[str]:
    """For each scale, its columns and the numbers that its answers were given."""
    scales: list[tuple[list[str], dict[str, int]]] = []
    for name, cells in numbers.items():
        own = {cell.lower(): int(n) for cell, n in cells.items() if n.isdecimal() and n != cell}
        same = [
            scale
            for scale in scales
            if (shared := own.keys() & scale[1].keys() - {"neutral"})
            and all(own[answer] == scale[1][answer] for answer in shared)
        ]
        if same:
            same[0][0].append(name)
            same[0][1].update(own)
        elif own:
            scales.append(([name], own))
    return [
        f"In {listed(names, 3)}, "
        + ", ".join(f"{cell!r} is {own[cell]}" for cell in sorted(own, key=lambda c: (own[c], c)))
        + "."
        for names, own in scales
    ]
