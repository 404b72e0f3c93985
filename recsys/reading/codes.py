"""A column of ids as row numbers. Only its distinct values are ever spelled as text."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from recsys.compute.threads import parallel, spans
from recsys.dataset.ids import IdMap, as_id
from recsys.reading.formats.delimited import PADDING
from recsys.reading.formats.table import Table, is_hole
from recsys.reading.shapes import ROUNDED
from recsys.storage.writing import GUARD

_PLACEHOLDERS = ["(not set)", "(none)", "(null)", "(blank)"]
"""What analytics tools and pivot tables write in an empty cell."""


@dataclass(frozen=True)
class Coded:
    ids: IdMap
    rows: np.ndarray
    """For each row of the table, the place of its id, or -1 if it has none."""

    @classmethod
    def of(cls, cells: pl.Series, distinct: pl.Series, spelled: pl.Series) -> "Coded":
        places = (spelled.rank("dense").cast(pl.Int32) - 1).fill_null(-1)
        ranks, firsts = np.unique(places.to_numpy(), return_index=True)
        ids = IdMap(spelled.alias("").cast(pl.String)[firsts[ranks >= 0]])
        codes = distinct.to_physical().to_numpy() if len(distinct) else np.array([-1])
        # A look-up in a table is quicker than a join.
        if codes.dtype.kind in "iu" and 0 <= codes.min() <= codes.max() < len(cells) + 2**20:
            lookup = np.full(int(codes.max()) + 2, -1, np.int32)
            lookup[codes] = places
            rows = np.empty(len(cells), np.int32)

            def look_up(some: slice) -> None:
                numbers = cells[some].to_physical().cast(pl.Int64)
                rows[some] = lookup[numbers.fill_null(-1).to_numpy()]

            parallel(look_up, spans(len(cells), 1 << 17))
            return cls(ids, rows)
        joined = cells.replace_strict(distinct, places, default=-1, return_dtype=pl.Int32)
        return cls(ids, joined.to_numpy())

    def texts(self) -> pl.Series:
        return self.ids.ids.extend_constant(None, 1).gather(self.rows)

    def counts(self) -> np.ndarray:
        """Count the rows that have each id."""
        return np.bincount(self.rows + 1, minlength=len(self.ids) + 1)[1:]

    def tally(self) -> dict[str, int]:
        return {text: int(n) for text, n in zip(self.ids.ids, self.counts(), strict=True) if n}

    def take(self, keep: np.ndarray | slice) -> "Coded":
        """Return the rows under a mask, with only the ids that they use."""
        rows = self.rows[keep]
        used = Coded(self.ids, rows).counts() > 0
        places = np.append(used.cumsum() - 1, -1).astype(np.int32)
        return Coded(IdMap(self.ids.ids.filter(used)), places[rows])


def read_ids(
    table: Table, cells: pl.Series, known: IdMap | None = None, *, holes: bool = False
) -> Coded:
    """Number the ids in some `cells` from `Table.scan`. A model's `known` ids stay as they are.

    With `holes`, a word such as NULL among whole numbers is no id, and nor is "(not set)".
    """
    distinct = cells.unique().drop_nulls()
    if cells.dtype.is_integer():
        return Coded.of(cells, distinct, distinct.cast(pl.String))
    ids = spelled(distinct)
    if table.separator:
        ids = ids.str.replace(GUARD, "$1")
    if holes:
        ids = ids.set(ids.is_in(_PLACEHOLDERS).fill_null(False), None)
    words = ids.filter(~ids.str.contains(r"^[0-9]+(\.0)?$")) if holes else ids.clear()
    if 0 < len(words) < 100 and is_hole(words).all():
        ids = ids.set(is_hole(ids), None)
    if ids.str.contains(r"^-?\d+\.0$").all() and not (
        known and ids.is_in(known.ids.implode()).any()
    ):
        ids = ids.str.strip_suffix(".0")  # whole numbers that were saved as floats
    coded = Coded.of(cells, distinct, ids)
    if (rounded := coded.ids.ids.str.contains(ROUNDED)).any():
        row = int(np.isin(coded.rows, rounded.arg_true()).argmax())
        raise table.error(
            row,
            f"the {cells.name} id {cells[row]!r} is a long number that a spreadsheet rounded, so "
            "different ids would be merged. Format the column as text, and export it again.",
        )
    return coded


def read_item_ids(table: Table, column: str, known: IdMap | None = None) -> pl.Series:
    """Read a column of ids as text, named `item`. A row without one is refused."""
    coded = read_ids(table, table.scan({"item": column}).to_series(), known)
    refuse_nameless(table, "item", coded.rows < 0)
    return coded.texts().alias("item")


def refuse_nameless(table: Table, role: str, nameless: np.ndarray) -> None:
    if nameless.any():
        problem = f"the {role} id is missing. Fill it in, or delete the row."
        raise table.error(int(nameless.argmax()), problem)


def spelled(values: pl.Series) -> pl.Series:
    """Spell each value as `as_id` does. Whole numbers and plain ASCII need no call."""
    if values.dtype.is_float():
        texts = [None if value is None else as_id(value) for value in values.fill_nan(None)]
        return pl.Series(texts, dtype=pl.String)
    ids = values.cast(pl.String)
    odd = (~ids.str.contains(r"^[!-~](?:[ -~]*[!-~])?$")).arg_true()
    texts = [as_id(text.strip(PADDING)) or None for text in ids.gather(odd)]
    return ids.clone().scatter(odd, pl.Series(texts, dtype=pl.String))
