"""Text ids, and the rows that they name."""

import hashlib
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np
import polars as pl

PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\ufeff"
"""What may stand unseen around a cell's text."""
GUEST = "(guest) "
"""The id of a user who is only a basket is this, and then the basket's name."""
_LABEL_DIGITS = 18


def as_id(value: object) -> str:
    """The one spelling of an id: 318, 318.0 and " 318" are "318", and accents are composed."""
    if not isinstance(value, str | bool) and isinstance(value, Real) and value % 1 == 0:
        return str(int(value))  # type: ignore[call-overload]
    return unicodedata.normalize("NFC", str(value).strip(PADDING))


def as_ids(values: object) -> list[str]:
    """`as_id` for one id, or for each of many."""
    return [*map(as_id, one_or_many(values))]


def label(name: object) -> int:
    """A number for the name of a basket or an event, the same on every machine; -1 for None.

    Such names are many, and are only ever compared, so models keep these in place of the text. A
    whole number is its own label, so a table that shows labels reads back to the same ones.
    """
    if name is None or not (text := as_id(name)):
        return -1
    if text.isdecimal() and len(text) <= _LABEL_DIGITS and str(int(text)) == text:
        return int(text)
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest) % 10**_LABEL_DIGITS


def labels(names: pl.Series) -> np.ndarray:
    """`label` for each of many names that are spelled as `as_id` spells them."""
    texts = names.cast(pl.String)
    numbers = texts.cast(pl.Int64, strict=False)
    own = (numbers.cast(pl.String) == texts) & numbers.is_between(0, 10**_LABEL_DIGITS - 1)
    others = texts.filter(~own.fill_null(False)).drop_nulls().unique()
    hashed = pl.Series([*map(label, others)], dtype=pl.Int64)
    found = texts.replace_strict(others, hashed, default=numbers, return_dtype=pl.Int64)
    return found.fill_null(-1).to_numpy()


def one_or_many(values: object) -> Iterable[object]:
    """A string is one value, never its letters."""
    several = isinstance(values, Iterable) and not isinstance(values, str | bytes)
    return values if several else [values]  # type: ignore[return-value]


@dataclass(frozen=True, eq=False)
class IdMap:
    """Sorted at first, so that row order never matters. Later ids go last, so rows never move."""

    ids: pl.Series

    @classmethod
    def of(cls, ids: pl.Series | Iterable[str] = ()) -> "IdMap":
        return cls(pl.Series(values=ids).cast(pl.String).drop_nulls().unique().sort())

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"IdMap({len(self):,} ids)"

    def __getitem__(self, row: int) -> str:
        return self._texts[row]

    def row(self, value: object) -> int:
        """The row of an id, or -1 if it has none."""
        if isinstance(value, str) and value in self._rows:
            return self._rows[value]
        text = as_id(value)
        row = self._rows.get(text, -1)
        if row < 0 and text.endswith(".0"):  # a whole number that was saved as a float
            return self._rows.get(text[:-2], -1)
        return row

    def rows(self, values: object) -> np.ndarray:
        """`row` for one id, or for each of many."""
        if isinstance(values, pl.Series) and len(values) > len(self):
            distinct = values.unique()
            rows = values.replace_strict(distinct, self.rows(distinct.to_list()))
            return rows.to_numpy().astype(np.int32)
        return np.array([*map(self.row, one_or_many(values))], np.int32)

    def extended(self, other: "IdMap") -> "IdMap":
        new = other.ids.filter(self.rows(other.ids) < 0)
        return IdMap(pl.concat([self.ids, new.sort()])) if len(new) else self

    @cached_property
    def _texts(self) -> list[str]:
        return self.ids.to_list()

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {text: row for row, text in enumerate(self._texts)}
