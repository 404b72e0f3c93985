"""Separated text is parsed a batch of lines at a time, so that a large file is never held whole."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache, partial
from io import BytesIO
from itertools import groupby, islice, pairwise
from pathlib import Path
from typing import IO

import polars as pl

from recsys.errors import RecsysError
from recsys.reading.formats import delimited
from recsys.reading.formats.cells import Batch
from recsys.reading.formats.header import Layout, Record, is_figure

BATCH_BYTES = 2**22
MAX_NATIVE_COLUMNS = 100  # beyond this the pattern for a whole line is too large to compile

Piece = Callable[[], bytes]
"""A piece gives some whole lines of a text, in UTF-8 and with only LF between them."""


def pieces_in_memory(text: bytes) -> list[Piece]:
    return _pieces(partial(BytesIO, text))


def pieces_on_disk(path: Path) -> list[Piece]:
    """Return the pieces of a large file of UTF-8, or none if it must be decoded as a whole."""
    try:
        if not path.is_file() or path.stat().st_size <= BATCH_BYTES:
            return []
        pieces = _pieces(lambda: path.open("rb"))
        for piece in pieces:
            text = piece()
            delimited.check_line_lengths(path.name, text)
            if b"\0" in text or b"\r" in text:
                return []
            if not text.isascii():
                text.decode()
    except (OSError, UnicodeError, RecsysError):
        return []  # reading it whole will say what is wrong
    return pieces


def _pieces(opened: Callable[[], IO[bytes]]) -> list[Piece]:
    def read(start: int, end: int) -> bytes:
        with opened() as file:
            file.seek(start)
            text = file.read(end - start)
        text = text.removeprefix("\ufeff".encode())
        return text.replace(b"\r\n", b"\n") if b"\r" in text else text

    with opened() as file:
        size, cuts = file.seek(0, 2), [0]
        while cuts[-1] < size or len(cuts) == 1:
            file.seek(min(cuts[-1] + BATCH_BYTES, size))
            file.readline(delimited.MAX_LINE_BYTES + 2)
            cuts.append(file.tell())
    return [partial(read, start, end) for start, end in pairwise(cuts)]


def parsed(
    name: str, pieces: list[Piece], separator: str, layout: Layout, open_ended: bool
) -> list[Batch]:
    """Return batches with the columns `line`, `0`, `1` and so on. A wrong row is refused at once.

    polars parses a regular piece when its batch is called. The others are split here, slowly, and
    neighbours together, since a quoted cell may run from one into the next.
    """
    batches: list[Batch] = []
    surveyed = _surveyed(pieces, separator, layout)
    for is_regular, group in groupby(surveyed, lambda found: found[2] is not None):
        lines, texts, regular = zip(*group, strict=True)
        if is_regular:
            batches += regular
        else:
            text = b"".join(piece() for piece in texts).decode()
            batches += _split(name, text, lines[0], separator, layout, open_ended)
    return batches


def _surveyed(
    pieces: list[Piece], separator: str, layout: Layout
) -> Iterator[tuple[int, Piece, Batch | None]]:
    """Give each piece with the number of its first line, and with its batch if it is regular."""
    line = 1
    for piece in pieces:
        text, skipped = piece(), max(layout.first_line - line, 0)
        outline = text.translate(None, _ordinary_bytes(separator))
        yield (
            line,
            piece,
            _native_batch(piece, text, outline, line, skipped, separator, layout.width),
        )
        line += outline.count(b"\n")


@cache
def _ordinary_bytes(separator: str) -> bytes:
    """What is left of a text without these bytes, its outline, shows how it must be parsed."""
    telling = {*f'{separator}\n" \t\0'.encode(), *range(128, 256)}
    return bytes(byte for byte in range(256) if byte not in telling)


def _native_batch(
    piece: Piece, text: bytes, outline: bytes, line: int, skipped: int, separator: str, width: int
) -> Batch | None:
    """Return a batch that polars parses, or None if it might misread the `text`."""
    mark = delimited.UNIT if separator == "::" else separator

    def native(text: bytes) -> bytes:
        text = _without_lines(text, skipped)
        return text.replace(b"::", mark.encode()) if separator == "::" else text

    text, outline = native(text), native(outline)
    is_zlib = text.startswith((b"x^", b"x\x01"))  # so polars would think
    if width > MAX_NATIVE_COLUMNS or len(mark.encode()) > 1 or is_zlib or not text:
        return None
    quoted = separator != "::" and b'"' in outline
    empty_row = (mark * (width - 1) + "\n").encode()
    # The outline of most files is nothing but separators and line ends, which settles it.
    is_plain = separator in ",;\t|" and width > 1 and text.endswith(b"\n")
    if is_plain and outline == empty_row * (len(outline) // width):
        has_blanks = text.startswith(empty_row) or b"\n" + empty_row in text
    else:
        lines = pl.scan_lines(text, name="text").collect().to_series()
        if not (lines[0] and lines.str.contains(_row_pattern(mark, quoted, width)).all()):
            return None
        blank = pl.escape_regex(delimited.PADDING + mark)
        has_blanks = lines.str.contains(f'^[{blank}"]*$').any()
    is_padded = bool(outline.translate(None, f"{mark}\n".encode()))
    is_composed = text.isascii() or unicodedata.is_normalized("NFC", text.decode())

    def batch() -> pl.LazyFrame:
        rows = pl.scan_csv(
            native(piece()),
            has_header=False,
            separator=mark,
            quote_char='"' if quoted else None,
            schema={str(at): pl.String() for at in range(width)},
        ).with_row_index("line", line + skipped)
        rows = delimited.trimmed(rows, is_composed) if is_padded else rows
        return delimited.filled(rows) if has_blanks else rows

    return batch


def _without_lines(text: bytes, count: int) -> bytes:
    return b"".join(text.split(b"\n", count)[count:]) if count else text


def _row_pattern(mark: str, quoted: bool, width: int) -> str:
    """Return the pattern of a line that is a whole row or is blank."""
    code, repeat = rf"\x{ord(mark):02x}", "+" if mark == " " else "*"
    cell = rf'(?:[^{code}"]{repeat}|"(?:[^"]|"")*")' if quoted else f"[^{code}]{repeat}"
    return f"^(?:{cell}(?:{code}{cell}){{{width - 1}}})?$"


def _split(
    name: str, text: str, line: int, separator: str, layout: Layout, open_ended: bool
) -> list[Batch]:
    records = delimited.split_records(text, separator)
    if open_ended:
        records = _rejoined(records, text.split("\n"), separator, layout.width)
    rows = _checked(name, ((at + line - 1, cells) for at, cells in records), layout)
    schema = {"line": pl.UInt32()} | {str(at): pl.String() for at in range(layout.width)}
    frames = [
        pl.DataFrame(some, schema, orient="row")
        for some in iter(lambda: list(islice(rows, 100_000)), [])
    ]
    frames = frames or [pl.DataFrame(schema=schema)]
    return [delimited.filled(delimited.trimmed(frame.lazy())).collect().lazy for frame in frames]


def _rejoined(
    records: Iterator[Record], lines: list[str], mark: str, width: int
) -> Iterator[Record]:
    """Rows such as `4,1984,Paper Harbour, Part Two`, where only the last cell can have commas."""
    for line, cells in records:
        if len(cells) > width > 1 and all(map(is_figure, cells[: width - 1])):
            rest = lines[line - 1].split(mark, width - 1)[-1]
            if (
                any(cells[width:])
                and '"' not in rest
                and not all(map(is_figure, cells[width - 1 :]))
            ):
                cells = [*cells[: width - 1], rest]
        yield line, cells


def _checked(name: str, records: Iterator[Record], layout: Layout) -> Iterator[list[int | str]]:
    width = layout.width
    named = [at + 1 for at, cell in enumerate(layout.header or []) if cell]
    for line, cells in records:
        if len(cells) == 1 < width and re.fullmatch(r"\d+:", cells[0]):
            raise RecsysError(
                f"{name}, line {line}: {cells[0]!r} starts a block of one item's ratings, as in "
                "the Netflix Prize's layout. Write a row of user, item and rating for each rating."
            )
        if line < layout.first_line:
            continue
        if len(cells) < max(named, default=width) or any(cells[width:]):
            raise RecsysError(
                f"{name}, line {line}: {len(cells)} cells where the table has {width} columns, "
                f"in {str(cells)[:120]}. Complete the row, or put quotes around any cell that "
                "holds the separator."
            )
        yield [line, *cells[:width], *[""] * (width - len(cells))]
