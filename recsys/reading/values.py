"""How a column's values behave in a sample of its table, which is evidence for its role."""

from functools import cached_property

import numpy as np
import polars as pl

from recsys.dataset.parsing import MARK, STARS, bare_marks
from recsys.reading import names, shapes
from recsys.reading.dates import read_dates
from recsys.reading.formats.header import words
from recsys.reading.formats.table import Table, is_hole

MOST_JUDGED = 40
"""Beyond this many columns, only those whose names suggest a role are looked at."""
_ENOUGH_ROWS = 30
"""In fewer rows than this, ids need not recur and no distribution shows."""
_TELLING_REPEATS = 5
_SESSION_SECONDS = 3600
_THOUSANDS = r"^[1-9]\d{0,2}([.,]\d{3})*$"


class Column:
    """Each fact about a column is worked out when it is first asked for."""

    def __init__(self, table: Table, name: str) -> None:
        self.name, self._sample = name, table.sample
        self.words = words(name) if table.has_header else ""
        self.subject, self.form = names.subject(name) if table.has_header else (None, None)
        self._shares: dict[str, float] = {}
        self._counted: dict[str, tuple[int, int]] = {}

    @cached_property
    def cells(self) -> pl.Series:
        return self._sample.frame[self.name].alias("")

    @cached_property
    def filled(self) -> pl.Series:
        return self.cells.drop_nulls()

    @cached_property
    def some(self) -> pl.Series:
        """Up to a hundred of its values, which is enough to see how they are spelled."""
        return self.filled.gather_every(1 + len(self.filled) // 100)

    def is_mostly(self, pattern: str) -> bool:
        return self._share(pattern) > 0.5

    def is_all(self, pattern: str) -> bool:
        return self._share(pattern) == 1

    def _share(self, pattern: str) -> float:
        if pattern not in self._shares:
            self._shares[pattern] = shapes.share(self.some, pattern)
        return self._shares[pattern]

    @property
    def is_long(self) -> bool:
        return len(self.filled) >= _ENOUGH_ROWS

    @cached_property
    def is_empty(self) -> bool:
        return self.distinct < 3 and is_hole(self.some).all()

    @cached_property
    def distinct(self) -> int:
        return self.filled.n_unique()

    @cached_property
    def is_constant(self) -> bool:
        return self.distinct == 1 and len(self.filled) >= _TELLING_REPEATS

    @cached_property
    def counts_rows(self) -> bool:
        """A line's number goes up by 1 from row to row, but for the gaps in a sample."""
        if not _TELLING_REPEATS < self.distinct == len(self.filled) == len(self.numbers):
            return False
        return bool((np.diff(self.numbers) == 1).mean() > 0.9)

    @cached_property
    def never_recurs(self) -> bool:
        return self.counts_rows or (self.is_long and self.distinct == len(self.filled))

    @cached_property
    def is_numeric(self) -> bool:
        return shapes.is_numeric(self.some) or self.is_mostly(MARK)

    @cached_property
    def numbers(self) -> np.ndarray:
        """Its numbers, or none if it mostly holds something else."""
        cells = bare_marks(self.filled) if self.is_mostly(MARK) else self.filled
        return shapes.figures(cells).to_numpy() if self.is_numeric else np.empty(0)

    @cached_property
    def is_small(self) -> bool:
        return len(self.numbers) > 0 and bool(np.abs(self.numbers).max() <= 100)

    @cached_property
    def is_thumbs(self) -> bool:
        return not self.is_numeric and shapes.are_thumbs(self.some)

    @cached_property
    def is_flag(self) -> bool:
        return self.distinct <= 6 and shapes.is_flag(self.filled.unique())

    @cached_property
    def is_signed_flag(self) -> bool:
        """A vote is 1 or -1, and perhaps 0."""
        return self.distinct <= 3 and -1 in self.numbers and {*self.numbers} <= {-1, 0, 1}

    @cached_property
    def is_clock(self) -> bool:
        return shapes.is_clock(self.some)

    @cached_property
    def is_written_date(self) -> bool:
        return shapes.is_written_date(self.some)

    @cached_property
    def is_epoch(self) -> bool:
        return shapes.is_epoch(self.some) and bool(np.ptp(self.numbers) > 10 * self.distinct)

    @cached_property
    def is_like_day_numbers(self) -> bool:
        """A spreadsheet counts the days of this century so, with the time of day as a fraction."""
        return self.has_fractions and 36_526 < self.numbers.min() < self.numbers.max() < 55_000

    @cached_property
    def has_fractions(self) -> bool:
        return bool((self.numbers % 1).any())

    @cached_property
    def may_be_ids(self) -> bool:
        """Dates, times of day and measurements name nothing."""
        is_measured = self.has_fractions and not self.is_all(_THOUSANDS)
        return not (self.is_empty or self.is_written_date or self.is_clock or is_measured)

    @cached_property
    def is_like_codes(self) -> bool:
        """Words may be towns or colours, and numbers that are small or lean low may be amounts."""
        if not len(numbers := self.numbers):
            return self.is_mostly(r"\d|@")
        return not self.is_small and np.median(numbers) - numbers.min() > np.ptp(numbers) / 6

    @cached_property
    def seriality(self) -> float:
        """From 0 to 1. Ids are given out in a row, as postcodes, prices and titles are not."""
        if not len(self.numbers):
            return self.is_like_codes / 2
        return min(self.distinct / (float(np.ptp(self.numbers)) + 1), 1)

    @cached_property
    def is_like_marks(self) -> bool:
        """Marks come in whole or half steps up to 4, 5 or 10, and lean to the top."""
        if self.is_mostly(STARS):
            return True
        marks = self.numbers
        levels = 3 if len(marks) >= _ENOUGH_ROWS else 2
        if len(np.unique(marks)) < levels or marks.min() < 0 or (2 * marks % 1).any():
            return False
        return bool(marks.max() in (4, 5, 10) and 2 * marks.mean() > marks.max())

    @cached_property
    def is_like_counts(self) -> bool:
        """Counts are whole numbers, and 1 is by far the commonest."""
        counts = self.numbers
        if len(counts) < _ENOUGH_ROWS or self.has_fractions or self.distinct < 3:
            return False
        ones, twos = (counts == 1).mean(), (counts == 2).mean()
        return bool(counts.min() == 1 and ones > max(0.4, 1.5 * twos))

    @cached_property
    def times(self) -> np.ndarray:
        return read_dates(self._sample, self.name).times

    @cached_property
    def codes(self) -> np.ndarray:
        """Equal values have equal codes, counting from 1. An empty cell has 0."""
        codes: dict[str | None, int] = {None: 0}
        return np.array([codes.setdefault(cell, len(codes)) for cell in self.cells.to_list()], int)

    @cached_property
    def chance(self) -> float:
        """The chance that two rows have the same value."""
        return float(((np.bincount(self.codes)[1:] / max(len(self.filled), 1)) ** 2).sum())

    @cached_property
    def is_in_runs(self) -> bool:
        """The rows of each value stand together, as an order's lines do."""
        changes = int(np.count_nonzero(np.diff(self.codes[self.codes > 0])))
        return len(self.filled) - _TELLING_REPEATS > changes and changes < 1.1 * self.distinct

    def determines(self, other: "Column") -> bool:
        """Say whether rows that share a value here also share one in the `other` column.

        So an order determines its customer, and a product its price. It must happen too often to
        be chance.
        """
        repeats, differing = self._repeats(other)
        return repeats * (1 - other.chance) >= _TELLING_REPEATS and differing <= _slips(repeats)

    def agrees(self, other: "Column") -> bool:
        """Say whether no value here stands beside two in the `other` column, however few rows."""
        return self._repeats(other)[1] == 0

    def _repeats(self, other: "Column") -> tuple[int, int]:
        """Count the rows whose value came before, and those of them that differ in the `other`."""
        if other.name not in self._counted:
            both = (self.codes > 0) & (other.codes > 0)
            own, others = self.codes[both], other.codes[both]
            usual = np.zeros(self.distinct + 1, np.int64)
            usual[own] = others
            counts = len(own) - np.count_nonzero(usual), np.count_nonzero(usual[own] != others)
            self._counted[other.name] = int(counts[0]), int(counts[1])
        return self._counted[other.name]

    def is_alias(self, other: "Column") -> bool:
        """Say whether the two name the same things, as a product's code and its title do."""
        return all(
            one._repeats(another)[1] <= _slips(one._repeats(another)[0])
            for one, another in ((self, other), (other, self))
        )

    def burstiness(self, time: "Column") -> float:
        """Return how often, beyond chance, an event is soon followed by one with the same value.

        People act in sessions, so this is high for users and near 0 for items.
        """
        times = time.times
        if len(times) < _ENOUGH_ROWS or not np.nan_to_num(times % 86_400).any():
            return 0
        order = np.lexsort((np.random.default_rng(0).random(len(times)), times))
        again = (np.diff(self.codes[order]) == 0) & (np.diff(times[order]) < _SESSION_SECONDS)
        return max(float(again.mean()) - self.chance, 0)


def _slips(repeats: int) -> float:
    """Return how many of some repeated rows may be mistyped or corrected."""
    return max(0.02 * repeats, repeats >= _ENOUGH_ROWS)
