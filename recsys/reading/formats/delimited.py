"""Separated text as rows of cells, each with the number of its line."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import cache
from itertools import islice

import polars as pl

from recsys.dataset.ids import PADDING
from recsys.errors import Notice, RecsysError
from recsys.reading.formats.header import (
    MAX_TITLE_ROWS,
    SAMPLE_ROWS,
    Record,
    count_known,
    is_figure,
)

MAX_LINE_BYTES = 2**22
SEPARATORS = ("::", "\t", ";", ",", "|")  # ties go to the one less likely to occur inside a cell

UNIT = "\x1f"  # stands in for `::`, and parts no cells in a file of one column
_NO_TABLES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"%PDF-", b"II*\0", b"MM\0*")
ENCODINGS = ("utf-8", "utf-16", "cp1252", "cp1251", "cp1253", "cp932", "cp949", "gb18030")
"""Given every encoding to choose from, chardet takes Western text for cp1250."""


def decode(name: str, raw: bytes, encoding: str | None) -> tuple[bytes, tuple[str, ...]]:
    """Return the text in UTF-8 with LF between lines, and a notice if its encoding was a guess.

    This is how every reader turns bytes into text.
    """
    if raw.startswith(_NO_TABLES):
        raise RecsysError(
            f"{name} is a picture or a document, and not a table. Choose another file."
        )
    notices: tuple[str, ...] = ()
    if encoding or not raw.isascii():
        import chardet

        found = (
            encoding
            or chardet.detect(raw, max_bytes=len(raw), include_encodings=ENCODINGS)["encoding"]
        )
        try:
            text = raw.decode(found or "utf-8")
        except (LookupError, UnicodeError, TypeError) as error:
            problem = f"{name} cannot be read as text in {found or 'any usual encoding'}."
            raise RecsysError(problem, encoding="Name its encoding") from error
        if not encoding and not (found or "").lower().startswith("utf-8"):
            letter = re.search(r"[^\0-\x7f]", text)
            at = letter.start() if letter else 0
            sample = text[max(at - 20, text.rfind("\n", 0, at) + 1) : at + 20].splitlines()[:1]
            guess = f"{name} is read as {found}, which gives {''.join(sample)!r}."
            notices = (Notice(guess, encoding="If that is garbled, name the encoding"),)
        raw = text.encode(errors="replace").removeprefix("\ufeff".encode())
    if b"\0" in raw[:2] or raw[:64].count(0) > 8:
        raise RecsysError(
            f"{name} is not text in a usual encoding, nor Parquet, xlsx or SQLite.",
            encoding="Save it as one of those, or name its encoding",
        )
    if b"\r" in raw:
        raw = raw.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return raw, notices


def check_line_lengths(name: str, data: bytes) -> None:
    start = 0
    while len(data) - start > MAX_LINE_BYTES:
        end = data.rfind(b"\n", start, start + MAX_LINE_BYTES + 1)
        if end < 0:
            line = data.count(b"\n", 0, start) + 1
            raise RecsysError(
                f"{name}, line {line}: longer than the limit of {MAX_LINE_BYTES // 2**20} MB. "
                "Check that this is a table, with a line for each row."
            )
        start = end + 1


def sample_records(
    data: bytes, separator: str | None, names: Collection[str] | None
) -> tuple[str, list[Record]]:
    """Return the separator, as given, declared or found, and the first rows under it."""
    end = data.find(b"\n", 2**16)
    head = data[: end if end > 0 else len(data)].decode()
    if declared := re.match(r'"?sep=([^"\n])"?[,;\t]*\n', head, re.IGNORECASE):
        separator, head = separator or declared[1], head[declared.end() - 1 :]

    @cache
    def sample(mark: str) -> list[Record]:
        worth_trying = mark in head or mark in (separator, UNIT, " ")
        return list(islice(split_records(head, mark), SAMPLE_ROWS if worth_trying else 0))

    separator = separator or _likeliest(sample, names)
    return separator, sample(separator)


def _likeliest(sample: Callable[[str], list[Record]], names: Collection[str] | None) -> str:
    def agreement(mark: str) -> float:
        widths = Counter(len(cells) for _, cells in sample(mark) if len(cells) > 1)
        return max(widths.values(), default=0) / max(len(sample(mark)), 1)

    def gives_header(mark: str) -> bool:
        rows = [cells for _, cells in sample(mark)]
        return any(
            len(row) == len(rows[-1]) and count_known(row, names) > 1
            for row in rows[:MAX_TITLE_ROWS]
        )

    if headed := [*filter(gives_header, SEPARATORS)]:
        return max(headed, key=agreement)
    best = max(SEPARATORS, key=agreement)
    # Spaces occur in any text, so they need more evidence than the other marks.
    spaced = [cells for _, cells in sample(" ")]
    figures = 2 * sum(any(map(is_figure, cells)) for cells in spaced) >= len(spaced)
    if (
        agreement(" ") == 1 > agreement(best)
        or (figures and agreement(best) < 0.5 <= agreement(" "))
        or (gives_header(" ") and agreement(" ") > agreement(best))
    ):
        return " "
    rows = [cells for _, cells in sample(best) if len(cells) > 1]
    return best if agreement(best) > 0.5 or any(any(map(is_figure, row)) for row in rows) else UNIT


def split_records(text: str, separator: str) -> Iterator[Record]:
    """Give the rows that are not blank. A quote that encloses no whole cell is a letter."""
    mark = re.escape(separator) if separator != " " else r"[ \t]++(?!\n|\Z)"
    doubled, escaped = r'"((?:[^"]++|"")*+)" *?', r'"((?:[^"\\]++|\\.)*+)" *?'
    quoted = "(?!)()()" if separator == "::" else f"{doubled}|{escaped}"
    bare = {"::": r"[^\n]*?", " ": r"[^ \t\n]*+[ \t]*?"}.get(separator, rf"[^\n{mark}]*+")
    cells: list[str] = []
    line = start = 1
    for match in re.finditer(rf" *+(?:{quoted}|({bare}))(?:({mark})|\n|\Z)", text):
        inside, slashed, cell, more = match.groups()
        if inside is not None:
            cell, line = inside.replace('""', '"'), line + inside.count("\n")
        elif slashed is not None:
            cell, line = re.sub(r'\\(["\\])', r"\1", slashed), line + slashed.count("\n")
        cells.append(cell.strip(PADDING))
        if not more:
            if any(cells) and not (len(cells) == 1 and cells[0].startswith("```")):
                yield start, cells
            line += 1
            cells, start = [], line


def trimmed(rows: pl.LazyFrame, is_composed: bool = False) -> pl.LazyFrame:
    """Take the padding off cells, compose their accents unless they are, and null the empty."""
    cells = pl.exclude("line").str.strip_chars(PADDING)
    cells = cells if is_composed else cells.str.normalize("NFC")
    return rows.with_columns(pl.when(cells != "").then(cells))


def filled(rows: pl.LazyFrame) -> pl.LazyFrame:
    """Leave out the rows that have no cell."""
    return rows.filter(pl.any_horizontal(pl.exclude("line").is_not_null()))
