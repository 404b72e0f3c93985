"""Which items meet a SQL condition, such as `in_stock and price < 20`.

A condition may come from anyone who can ask for a list. It is read here and not by a SQL engine,
so that it can reach nothing but the items' columns, and each of its steps runs exactly once.
"""

import operator
import os
import re
from collections.abc import Callable
from functools import lru_cache, partial, reduce
from itertools import accumulate
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from recsys.dataset.catalogue import Catalogue, first_process
from recsys.dataset.column_types import in_utc, read_as, type_name
from recsys.errors import RecsysError

MOST_CHARACTERS = 2000
MOST_DEPTH = 20
MOST_STEPS = 100
"""Operators, keywords and calls. The values of an `in` list are free."""
MOST_TEXT_STEPS = 20
"""Of those, the ones that read every letter of a column."""
MOST_COLUMNS = 50
MOST_WILDCARDS = 10
_REMEMBERED = 64

_TOKEN = re.compile(
    r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\w+|<>|[<>=!]=|--|\S"""
)
_LOGIC = {"or": operator.or_, "and": operator.and_}
_COMPARISONS = {
    **{"=": operator.eq, "==": operator.eq, "<>": operator.ne, "!=": operator.ne},
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
}
_SUMS = {"+": operator.add, "-": operator.sub}
_PRODUCTS = {"*": operator.mul, "/": operator.truediv, "%": operator.mod}
_CONSTANTS = {"true": True, "false": False, "null": None}
_TEXT_FUNCTIONS: dict[str, Callable[..., pl.Series]] = {
    "date": lambda value: _as(value, pl.Date()).cast(pl.Date),
    "length": lambda text: text.str.len_chars().cast(pl.Int64),
    "lower": lambda text: text.str.to_lowercase(),
    "trim": lambda text: text.str.strip_chars(),
    "upper": lambda text: text.str.to_uppercase(),
}
_FUNCTIONS: dict[str, Callable[..., pl.Series]] = _TEXT_FUNCTIONS | {
    "abs": lambda number: _number(number).abs(),
    "array_contains": lambda cells, entry: cells.list.contains(pl.lit(entry)),
    "array_length": lambda cells: cells.list.len().cast(pl.Int64),
    "coalesce": lambda first, *others: reduce(_or_else, others, first),
    "ends_with": lambda text, end: text.str.ends_with(pl.lit(end)),
    "round": lambda number, digits=None: _number(number).round(
        0 if digits is None else digits.item(), "half_away_from_zero"
    ),
    "starts_with": lambda text, start: text.str.starts_with(pl.lit(start)),
}
_TEXT_STEPS = {"like", "ilike", *_TEXT_FUNCTIONS}
_STEPS = {"not", "is", "in", "between", *_LOGIC, *_COMPARISONS, *_SUMS, *_PRODUCTS}
_STEPS |= {*_TEXT_STEPS, *_FUNCTIONS}
_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException, TypeError, OverflowError)
_masks: WeakKeyDictionary[Catalogue, Callable[[str], np.ndarray]] = WeakKeyDictionary()


def satisfying(catalogue: Catalogue, condition: object) -> np.ndarray:
    """A read-only mask of the items in a `catalogue` for which a SQL `condition` is true.

    The latest masks are kept for as long as the catalogue lives.
    """
    if not isinstance(condition, str) or len(condition) > MOST_CHARACTERS:
        raise RecsysError(f"A condition is text of up to {MOST_CHARACTERS:,} characters.")
    if catalogue not in _masks:
        _masks[catalogue] = lru_cache(_REMEMBERED)(partial(_mask, catalogue.frame))
    return _masks[catalogue](condition)


def _mask(frame: pl.DataFrame, condition: str) -> np.ndarray:
    if os.getpid() != first_process():
        raise RecsysError(
            "A new condition cannot be applied in a forked process, as polars would hang there. "
            'Start processes with multiprocessing.get_context("spawn"), or use the condition once '
            "before forking."
        )
    try:
        found = _Reader(frame, _tokens(condition, frame.columns)).whole()
    except (*_FAILURES, ValueError) as error:
        shown = condition if len(condition) <= 100 else f"{condition[:100]}…"
        cause = str(error).splitlines()[0].rstrip(".")
        raise RecsysError(f"The condition {shown!r} cannot be applied: {cause}.") from None
    return np.broadcast_to(found.fill_null(False).to_numpy(), len(frame))


def _tokens(condition: str, columns: list[str]) -> list[str]:
    """The words, values and signs of a condition that is within the limits."""
    tokens = _TOKEN.findall(condition)
    words = [token.lower() for token in tokens]
    names = {name.lower() for name in columns}
    depths = accumulate((word == "(") - (word == ")") for word in words)
    for count, most, what in (
        (max(depths, default=0), MOST_DEPTH, "levels of brackets"),
        (sum(word in _STEPS for word in words), MOST_STEPS, "operators and functions"),
        (sum(word in _TEXT_STEPS for word in words), MOST_TEXT_STEPS, "operations on text"),
        (sum(word in names or word[0] == '"' for word in words), MOST_COLUMNS, "uses of columns"),
    ):
        if count > most:
            raise ValueError(f"it has {count} {what}, and the limit is {most}. Make it simpler")
    return tokens


class _Reader:
    """Recursive descent, from the loosest operator to the tightest. Faults are ValueErrors.

    Each method returns a value for each item, or a single value that holds for all of them.
    """

    def __init__(self, frame: pl.DataFrame, tokens: list[str]) -> None:
        self._frame, self._left = frame, tokens[::-1]

    def whole(self) -> pl.Series:
        found = self._either()
        if self._left:
            raise self._unexpected()
        return _truth(found)

    def _either(self) -> pl.Series:
        found = self._both()
        while self._take("or"):
            found = _truth(found) | _truth(self._both())
        return found

    def _both(self) -> pl.Series:
        found = self._test()
        while self._take("and"):
            found = _truth(found) & _truth(self._test())
        return found

    def _test(self) -> pl.Series:
        if self._take("not"):
            return ~_truth(self._test())
        value = self._sum()
        if sign := self._take(*_COMPARISONS):
            value = _compared(sign, value, self._sum())
        elif negated := self._take("not"):
            value = ~self._fits(value, self._expect("between", "in", "like", "ilike"))
        elif word := self._take("between", "in", "like", "ilike"):
            value = self._fits(value, word)
        if self._take("is"):
            negated, wanted = self._take("not"), _CONSTANTS[self._expect(*_CONSTANTS)]
            value = value.is_null() if wanted is None else _truth(value).eq_missing(wanted)
            return ~value if negated else value
        return value

    def _fits(self, value: pl.Series, word: str) -> pl.Series:
        if word == "between":
            above = _compared(">=", value, self._sum())
            self._expect("and")
            return above & _compared("<=", value, self._sum())
        if word == "in":
            return _among(value, self._arguments())
        return _like(value, self._sum(), any_case=word == "ilike")

    def _sum(self) -> pl.Series:
        found = self._product()
        while sign := self._take(*_SUMS):
            found = _SUMS[sign](_number(found), _number(self._product()))
        return found

    def _product(self) -> pl.Series:
        found = self._value()
        while sign := self._take(*_PRODUCTS):
            found = _PRODUCTS[sign](_number(found), _number(self._value()))
        return found

    def _value(self) -> pl.Series:
        if sign := self._take(*_SUMS):
            return _number(self._value()) * (-1 if sign == "-" else 1)
        if self._take("("):
            inner = self._either()
            self._expect(")")
            return inner
        if not re.match(r"""\w|[.'"].""", self._next, re.DOTALL):
            raise self._unexpected()
        token = self._left.pop()
        word = token.lower()
        if word in _CONSTANTS:
            return pl.Series([_CONSTANTS[word]])
        if token[0] == "'":
            return pl.Series([token[1:-1].replace("''", "'")])
        if re.match(r"\.?\d", token):
            return pl.Series([int(token) if re.fullmatch(r"\d{1,18}", token) else float(token)])
        if word in ("date", "timestamp") and self._next.startswith("'"):
            return _as(self._value(), pl.Date())
        if word in _FUNCTIONS and self._next == "(":
            return self._called(word)
        return self._column(token[1:-1].replace('""', '"') if token[0] == '"' else token)

    def _called(self, function: str) -> pl.Series:
        arguments = self._arguments()
        try:
            return _FUNCTIONS[function](*arguments).alias(arguments[0].name)
        except _FAILURES:
            given = " and ".join(map(_described, arguments[:3]))
            raise ValueError(f"{function} cannot take {given}") from None

    def _column(self, name: str) -> pl.Series:
        names = self._frame.columns
        if same := [one for one in names if one.casefold() == name.casefold()]:
            return in_utc(self._frame.get_column(name if name in same else same[0]))
        raise RecsysError(
            f"{name!r} in the condition is not a column of the items. They are "
            f"{', '.join(names[:40])}. Put text in 'single quotes', and a name with spaces in "
            '"double" ones.'
        )

    def _arguments(self) -> list[pl.Series]:
        self._expect("(")
        values = [self._either()]
        while self._expect(",", ")") == ",":
            values.append(self._either())
        return values

    @property
    def _next(self) -> str:
        return self._left[-1] if self._left else ""

    def _take(self, *words: str) -> str | None:
        return self._left.pop().lower() if self._next.lower() in words else None

    def _expect(self, *words: str) -> str:
        if word := self._take(*words):
            return word
        raise self._unexpected()

    def _unexpected(self) -> ValueError:
        if self._next in ("'", '"'):
            return ValueError("a quote is never closed")
        return ValueError(f"{self._next!r} is not allowed there" if self._left else "it ends early")


def _as(value: pl.Series, dtype: Any) -> pl.Series:
    """A value of this type. Text is read as one if most of it is, and the rest counts as empty."""
    if value.dtype == pl.Null or not value.count():
        return pl.Series(value.name, dtype=dtype).clear(len(value))
    if type_name(value.dtype) == type_name(dtype):
        return value
    if value.dtype == pl.String and 2 * (read := read_as(value, dtype)).count() > value.count():
        return read
    hint = ", such as '2024-01-31'" if dtype.is_temporal() else ""
    raise ValueError(f"{_described(value)} is not {type_name(dtype)}{hint}")


def _number(value: pl.Series) -> pl.Series:
    return _as(value, pl.Float64())


def _truth(value: pl.Series) -> pl.Series:
    return value != 0 if value.dtype.is_integer() and _is_flag(value) else _as(value, pl.Boolean())


def _is_flag(value: pl.Series) -> bool:
    return value.is_between(0, 1).all()


def _alike(one: pl.Series, other: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Both in one type. Text gives way to the other's, and true and false to 1 and 0."""
    for dtype in (pl.Null, pl.String):
        if other.dtype == dtype:
            return one, _as(other, one.dtype)
        if one.dtype == dtype:
            return _as(one, other.dtype), other
    if type_name(one.dtype) != type_name(other.dtype):
        one, other = (v.cast(pl.Int64) if v.dtype == pl.Boolean else v for v in (one, other))
    return one, _as(other, one.dtype)


def _compared(sign: str, one: pl.Series, other: pl.Series) -> pl.Series:
    return _applied(_COMPARISONS[sign], one, other).cast(pl.Boolean)


def _or_else(one: pl.Series, other: pl.Series) -> pl.Series:
    return _applied(pl.coalesce, one, other)


def _applied(step: Callable[..., pl.Expr], one: pl.Series, other: pl.Series) -> pl.Series:
    values = (pl.lit(v).first() if len(v) == 1 else pl.lit(v) for v in _alike(one, other))
    return pl.select(step(*values)).to_series()


def _among(value: pl.Series, entries: list[pl.Series]) -> pl.Series:
    if any(entry.name for entry in entries):
        raise ValueError("`in` takes a list of values, and no columns")
    listed = pl.concat([entry.to_frame() for entry in entries], how="vertical_relaxed").to_series()
    value, read = _alike(value, listed)
    if read.count() < listed.count():
        _as(listed.filter(read.is_null()), value.dtype)  # this names the entry that does not fit
    both = pl.concat([v.to_frame("") for v in (value, read)], how="vertical_relaxed").to_series()
    found = both.head(len(value)).is_in(both.tail(len(read)).implode())
    return found | pl.Series([None], dtype=pl.Boolean) if read.has_nulls() else found


def _like(text: pl.Series, pattern: pl.Series, *, any_case: bool) -> pl.Series:
    if pattern.name or pattern.dtype != pl.String:
        raise ValueError("`like` takes a pattern in quotes, such as 'tea%'")
    pieces = re.split("([%_])", pattern[0])
    if len(pieces) // 2 > MOST_WILDCARDS:
        raise ValueError(f"a pattern may have up to {MOST_WILDCARDS} of % and _")
    regex = "".join({"%": ".*", "_": "."}.get(piece) or pl.escape_regex(piece) for piece in pieces)
    regex = f"^{regex}$".removeprefix("^.*").removesuffix(".*$")
    return _as(text, pl.String()).str.contains(("(?is)" if any_case else "(?s)") + regex)


def _described(value: pl.Series) -> str:
    if value.name:
        return f"{value.name!r}, which is {type_name(value.dtype)},"
    return repr(value[0]) if value.dtype == pl.String else str(value[0])
