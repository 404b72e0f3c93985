"""Where a table starts, and whether its first row names the columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from recsys.errors import RecsysError

SAMPLE_ROWS = 200
MAX_TITLE_ROWS = 30
HOLES = (
    *("na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "nil", "\\n"),
    *("?", "-", "--", "–", "—", "."),
)

TYPE_SUFFIX = re.compile(r":(?:token|float)(?:_seq)?$")
"""What RecBole adds to each name in a header."""

_DIGIT, _FEWEST_ROWS = re.compile(r"\d"), 20
_UNIT = r"[(\[].*[)\]]|id|text|string|units?"

Record = tuple[int, list[str]]
"""A line number and the trimmed cells that start on it."""


class EmptyTable(RecsysError):
    """A file without a single cell, which for some readers is no fault."""


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    width: int
    first_line: int
    """Data starts on this line or after it."""
    titles: int
    """How many rows above the data are no part of the table: titles, or a row of units."""


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """A column's name without case, accents, spacing or punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", TYPE_SUFFIX.sub("", name)).casefold())


def words(name: str) -> str:
    """Return a column's name as words in lower case: `InvoiceDate` is "invoice date"."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", TYPE_SUFFIX.sub("", name))
    return parted.strip().casefold()


def is_figure(cell: str) -> bool:
    """Say whether a cell looks like a number or a date in digits."""
    return re.fullmatch(r"[-+−]?[.,]?\d[-+\d.,:/ TZeE]*", cell) is not None


def count_known(cells: list[str], names: Collection[str] | None) -> int:
    return sum(plain(cell) in names for cell in cells) if names else 0


def find_layout(
    name: str, sample: list[Record], names: Collection[str] | None, header: bool | None
) -> Layout:
    """Judge from the first rows. `names` (plain) and `header` are as in `read_table`."""
    sample = [(line, cells) for line, cells in sample if any(cells)]
    if not sample:
        raise EmptyTable(f"{name} is empty. Export or download it again.")
    rows = [cells for _, cells in sample]
    at = None if header is False else _header_row(rows, names, bool(header))
    if at is not None:
        units = at + 2 < len(rows) and _are_units(rows[at + 1], rows[at + 2 :])
        return Layout(rows[at], len(rows[at]), sample[at + units][0] + 1, at + units)
    fullest = max(map(_filled, rows))
    at = next(
        at
        for at, cells in enumerate(rows)
        if any(map(is_figure, cells)) or 2 * _filled(cells) > fullest
    )
    widths = [len(cells) for cells in rows[at:]]
    return Layout(None, max(widths, key=widths.count), sample[at][0], at)


def _filled(cells: list[str]) -> int:
    """The first cell always counts, as the corner above a column of labels is often empty."""
    return 1 + sum(map(bool, cells[1:]))


def _header_row(rows: list[list[str]], names: Collection[str] | None, certain: bool) -> int | None:
    sizes = sorted(map(_filled, rows))
    usual, fullest = sizes[len(sizes) // 2], sizes[-1]
    candidates = {}
    for at, cells in enumerate(rows[:MAX_TITLE_ROWS]):
        hits, filled = count_known(cells, names), _filled(cells)
        if certain or hits > 1 or not any(map(is_figure, cells)):
            if 2 * filled > usual:
                # One usual name is weak evidence: a film may be called `Show`.
                candidates[at] = (max(hits, 1), len(cells) == len(rows[-1]), filled)
        elif filled >= usual and (2 * filled > fullest + 1 or at == 0):
            break  # the data has begun
    if not candidates:
        return None
    best = max(candidates, key=candidates.__getitem__)
    if (
        certain
        or count_known(rows[best], names)
        or _words_over_figures(rows[best], rows[best + 1 :])
        or _is_unlike(rows[best], rows[best + 1 :])
    ):
        return best
    return best if names is None and any(map(_is_word, rows[best])) else None


def _is_word(cell: str) -> bool:
    return bool(cell) and cell.lower() not in HOLES


def _words_over_figures(cells: list[str], below: list[list[str]]) -> int:
    """Count the words of a row that stand above a column of figures."""
    columns = (
        [is_figure(row[at]) for row in below if at < len(row) and _is_word(row[at])]
        for at, cell in enumerate(cells)
        if _is_word(cell)
    )
    return sum(sum(figures) > 0.8 * len(figures) for figures in columns)


def _is_unlike(cells: list[str], below: list[list[str]]) -> bool:
    """Say whether each cell is a word that is new to a column of codes or of recurring values."""
    if len(below) < _FEWEST_ROWS or len(cells) < 2 or any(map(_DIGIT.search, cells)):
        return False
    columns = [Counter(row[at] for row in below if row[at:]) for at in range(len(cells))]
    return all(
        cell not in counts
        and sum(n for value, n in counts.items() if n > 1 or _DIGIT.search(value))
        > 0.9 * counts.total()
        for cell, counts in zip(cells, columns, strict=True)
    )


def _are_units(cells: list[str], below: list[list[str]]) -> bool:
    """Say whether the row under a header describes its columns, with cells such as `kg` or `(UTC)`.

    One word among numbers may be a slip in a row of data, so such a row must show more than that.
    """
    if any(map(is_figure, cells)):
        return False
    bare = [cell for cell in cells if _is_word(cell) and not re.fullmatch(_UNIT, cell, re.I)]
    over_figures = _words_over_figures(cells, below)
    explained = over_figures and len(bare) == _words_over_figures(
        [c * (c in bare) for c in cells], below
    )
    return over_figures > 1 or bool(explained) or (not bare and sum(map(_is_word, cells)) > 1)
