"""Tables with a row for each basket, given a row for each of its items."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import accumulate, chain, islice

import polars as pl

from recsys.errors import RecsysError
from recsys.reading.formats import delimited, frames
from recsys.reading.formats.header import (
    MAX_TITLE_ROWS,
    SAMPLE_ROWS,
    Record,
    count_known,
    is_figure,
    plain,
)
from recsys.reading.formats.table import Source, Table, is_hole, read_table
from recsys.reading.formats.unpack import ZIP, name_of, read_bytes
from recsys.reading.kinds import status_columns
from recsys.reading.names import ALL_USUAL, ITEM_IDS, THINGS, USUAL
from recsys.reading.shapes import NO, YES, is_flag

LISTS = ("items", "products", "skus", "itemids", "productids", "lineitems", "itemlist", "lines")
"""Names of a column with a list of items in each cell."""
MADE_BASKETS = "(basket)"
"""The column of names that are made up for the baskets of a table that has none."""
_MANY_LENGTHS = 5
"""A table of events has fewer lengths of row than this, even if it leaves empty cells off."""
_RECURRING = 0.3
_OWNERS = {*USUAL["user"]}
"""Such a column is no item, even if its first ids are all 0 and 1."""
_OF_A_BASKET = {*_OWNERS, *USUAL["basket"], *USUAL["time"]}
_ROW_NUMBERS = ("", "unnamed0", "index", "id", "tid")
_FEWEST_ITEMS = 3


def read_basket_lines(
    source: Source, encoding: str | None, stated: Mapping[str, str | None], expected: bool
) -> Table | None:
    """Read a file with each basket's items along a line. Return None if it is not one.

    Its lines differ in length, and the same names come at any place in them. A file that is
    `expected` to be one need not show that. `stated` may give its first column a role.
    """
    name = name_of(source)
    try:
        mark, records, notices = _records(name, read_bytes(source), encoding)
    except RecsysError:
        return None
    sample = [*islice(records, SAMPLE_ROWS)]
    if sample[1:] and any(plain(cell) in LISTS for cell in sample[0][1]):
        del sample[0]  # a header
    if not _are_baskets([cells for _, cells in sample], expected):
        return None
    filled = [
        (line, [cell.replace("\N{NO-BREAK SPACE}", " ") for cell in cells if cell])
        for line, cells in chain(sample, records)
    ]
    return _table(name, filled, stated, mark, notices)


def with_a_row_for_each_item(table: Table) -> Table:
    """Give each item a row of its own, if the items come as a list in each row."""
    if table.find(*ITEM_IDS, *THINGS) or not (column := table.find(*LISTS)):
        return table
    frame = table.frame if table.typed is None else table.typed
    if not isinstance(frame[column].dtype, pl.List):
        cells = table.text(column).str.strip_chars("[]{}")
        if not (cells.str.contains(r"[^\d.]").any() or len(table.columns) == 1):
            return table  # it counts the items
        parts = cells.str.extract_all(r"""\s*(?:"[^"]*"|'[^']*'|[^,;|]+)""")
        frame = frame.with_columns(
            parts.list.eval(pl.element().str.strip_chars(" '\"")).alias(column)
        )
    if frame.width == 1:
        frame = frame.with_columns(pl.Series(MADE_BASKETS, _basket_names(frame[column].to_list())))
    lines = table.select(pl.col("line")).with_columns(frame[column].alias("cells")).explode("cells")
    frame = frame.explode(column)
    is_record = frame[column].dtype == pl.Struct
    frame = frame.unnest(column, separator=".") if is_record else frame.rename({column: "item"})
    notice = f"{table.name}: gave each item that {column!r} lists a row of its own."
    long = replace(read_table(frame), name=table.name, notices=(*table.notices, notice))
    if not table.parts:
        return long
    return replace(long, rows=long.rows.with_columns(lines["line"]), parts=table.parts)


def is_one_hot(table: Table) -> bool:
    """Say whether each item has a column of 0 and 1. The first row names them, header or not."""
    names, top = table.header, table.top
    if not table.has_header and table.typed is None:
        names, top = [name or "" for name in top.row(0)], top.slice(1)
    items = []
    for at, (name, cells) in enumerate(zip(names, top, strict=True)):
        if plain(name) not in (*ITEM_IDS, *_OWNERS, "item", "product") and _is_ticked(
            cells.alias("")
        ):
            items.append(name)
        elif plain(name) not in _OF_A_BASKET and (at or plain(name) in ALL_USUAL):
            return False
    # Events may have a few flags of their own, such as `clicked` and `bought`.
    usual = max(count_known(items, ALL_USUAL), len(status_columns(table, ())))
    return len({*items} - {""}) >= _FEWEST_ITEMS and 2 * usual < len(items) and len(top) > 0


def from_one_hot(table: Table, stated: Mapping[str, str | None]) -> Table:
    """Make a row for each 1. A first column of no known role is kept only for options to name."""
    items = [c for c in table.columns if plain(c) not in _OWNERS and _is_ticked(table.first(c))]
    is_label = table.first(table.columns[0]).is_unique().all() or len(table.top) < _FEWEST_ITEMS
    if plain(table.header[0]) in _ROW_NUMBERS or (
        is_label and plain(table.header[0]) in _OF_A_BASKET
    ):
        items = [c for c in items if c != table.columns[0]]
    labels = [c for c in table.columns if c not in items]
    if not any(stated.values()):
        labels = [c for c in labels if plain(c) in _OF_A_BASKET]
    ticks, has_zeros, hole = [], False, None
    for item in items:
        cells = table.frame[item].alias("").str.to_lowercase()
        yes, no, holes = cells.is_in(YES), cells.is_in(NO), is_hole(cells)
        if (wrong := ~(yes | no | holes)).any():
            row = wrong.arg_true()[0]
            raise table.error(
                row,
                f"{cells[row]!r} is under {item!r}, where the other rows have 0 or 1. Write 1 if "
                "the basket has the item, or give the table a row for each basket and item.",
            )
        has_zeros |= no.any()
        if not hole and holes.any() and not holes.all():
            hole = holes.arg_true()[0], item
        ticks.append(yes.arg_true().to_frame("row").with_columns(item=pl.lit(item)))
    if has_zeros and hole:
        raise table.error(
            hole[0],
            f"{hole[1]!r} has no value, so a 0 in this table may be a dislike. For baskets, fill "
            "the empty cells with 0. For ratings, give the table a row for each rating.",
        )
    lists = pl.concat(ticks).group_by("row").agg("item").sort("row")
    columns = {label: table.frame[label].gather(lists["row"]) for label in labels}
    if not stated.get("basket") and not any(plain(c) in USUAL["basket"] for c in labels):
        columns[MADE_BASKETS] = pl.Series(_basket_names(lists.rows()), dtype=pl.String)
    notice = f"{table.name}: each row is a basket, and each column of 0 and 1 is an item."
    events = read_table(pl.DataFrame(columns | {"item": lists["item"]}).explode("item"))
    return replace(events, name=table.name, notices=(*table.notices, notice))


def _is_ticked(cells: pl.Series) -> bool:
    return is_flag(cells) or is_hole(cells).all()


def _records(
    name: str, raw: bytes, encoding: str | None
) -> tuple[str | None, Iterator[Record], tuple[str, ...]]:
    """Return the file's separator, its rows and any notices."""
    if raw.startswith(ZIP):
        sheet, notices = frames.read_sheet(name, raw)
        rows = delimited.trimmed(sheet).fill_null("").collect().iter_rows()
        return None, ((line, cells) for line, *cells in rows if any(cells)), notices
    raw, notices = delimited.decode(name, raw, encoding)
    delimited.check_line_lengths(name, raw)
    text = "" if frames.JSON.match(raw) else re.sub(r'^"?sep=.*', "", raw.decode(), count=1)
    head = text[: 2**16]
    mark = max(delimited.SEPARATORS, key=head.count)
    if head.count(mark) < 3 and 2 * sum(map(is_figure, head.split())) > len(head.split()):
        mark = " "  # names hold spaces, so those part only numbers
    if re.match(r'(?:"[^"\n]*" *(?:\n+|\Z))+\Z', text):  # each whole line is in quotes
        text = text.replace('"', "")
    return mark, delimited.split_records(text, mark), notices


def _are_baskets(padded: list[list[str]], expected: bool) -> bool:
    rows = [[*filter(None, row)] for row in padded]
    if not rows or any(count_known(row, ALL_USUAL) > max(len(row) / 3, 1) for row in rows[:3]):
        return False
    if expected or sum(len({*row}) < len(row) for row in rows) > _RECURRING * len(rows):
        return expected  # a row of ratings repeats its values, as a basket seldom does
    wordy = not any(is_figure(row[-1]) for row in rows[1:])
    has_holes = any("" in cells[: len(row)] for cells, row in zip(padded, rows, strict=True))
    lengths = Counter(map(len, rows))
    if has_holes and not wordy:
        return False
    if len(lengths) >= _MANY_LENGTHS and not has_holes:
        return True

    def recurs(position: int) -> bool:
        elsewhere = {cell for row in rows for at, cell in enumerate(row) if at != position}
        cells = [row[position] in elsewhere for row in rows if len(row) > position]
        return sum(cells) >= _RECURRING * len(cells)

    ragged = len(lengths) > (1 if wordy else 2) and max(lengths.values()) < 0.9 * len(rows)
    longest = max(map(len, rows[1:] or rows))
    led = wordy and longest > 2 and not has_holes and recurs(1)
    return ragged and recurs(longest - 1) and (recurs(0) or led)


def _table(
    name: str,
    records: list[Record],
    stated: Mapping[str, str | None],
    mark: str | None,
    notices: tuple[str, ...],
) -> Table:
    counts = Counter(cell for _, cells in records for cell in cells)
    # A title or a header is a line at the top with nothing that comes again.
    familiar = [any(counts[cell] > 1 for cell in cells) for _, cells in records]
    if sum(familiar) > 0.8 * len(records) and 0 < (top := familiar.index(True)) <= MAX_TITLE_ROWS:
        records = records[top:]
        notices += (f"{name}: skipped {top} row(s) of text above the baskets.",)
    lines, rows = [line for line, _ in records], [cells for _, cells in records]
    columns: dict[str, list] = {"basket": _basket_names(rows)}
    role = next((role for role, column in stated.items() if str(column) == "1"), None)
    if role or _is_led_by_counts(rows):
        columns = {} if role == "user" else columns
        columns |= {role: [row[0] for row in rows]} if role else {}
        rows = [row[1:] for row in rows]
    elif _is_led_by_labels(rows, counts):
        raise RecsysError(
            f"{name} has a list of items on each line, after a first value such as {rows[0][0]!r}.",
            basket_column="If that names the basket, give 1",
            user_column="If it names the user, give 1",
            time_column="If it is the date, give 1",
        )
    frame = pl.DataFrame([lines, *columns.values(), rows], orient="col")
    frame.columns = ["line", *map(str, range(frame.width - 1))]
    cells = delimited.trimmed(frame.explode(frame.columns[-1]).lazy()).collect().lazy()
    notices += (f"{name}: each of its {len(rows):,} lines is a list of items.",)
    return Table(name, [*columns, "item"], True, cells, mark, notices=notices)


def _is_led_by_counts(rows: list[list[str]]) -> bool:
    """Say whether each line starts with its length, or with its own number before words."""
    if all(row[0] == str(len(row) - 1) for row in rows):
        return True
    start = int(rows[0][0] == "1")
    return all(
        row[0] == str(at) and not any(map(is_figure, row[1:])) for at, row in enumerate(rows, start)
    )


def _is_led_by_labels(rows: list[list[str]], counts: Counter[str]) -> bool:
    """Say whether the first values are of another sort than the items, or rise throughout."""
    firsts = [row[0] for row in rows]
    if len(rows) < 5:
        return False
    if all(map(is_figure, firsts)) and not any(is_figure(row[-1]) for row in rows if row[1:]):
        return True
    if all(map(str.isdecimal, firsts)):
        return sorted({*map(int, firsts)}) == [*map(int, firsts)]
    return all(counts[first] == 1 for first in firsts)


def _basket_names(baskets: Iterable[object]) -> list[str]:
    """Name each basket by its line's number and a checksum of the file up to it.

    So a file that comes again, perhaps with more lines, names its baskets as it did before, while
    the baskets of another file get other names.
    """
    sums = accumulate(baskets, lambda total, one: zlib.crc32(repr(one).encode(), total), initial=0)
    return [f"{at}{total:010}" for at, total in enumerate(sums) if at]
