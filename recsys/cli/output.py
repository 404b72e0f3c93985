"""What reaches the terminal. Users' text is shown as typed, and never acts on the terminal."""

import json
import re
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

import recsys
from recsys.errors import RecsysError
from recsys.progress import Progress

if TYPE_CHECKING:
    import polars as pl

# Control codes, and the marks that reorder a line or break it.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_FIGURE = re.compile(r"[-+]?[\d.,]+%?( ±\S+| \([\d.,]+\))?|")


def printable(text: str) -> str:
    return _ACTIVE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def notify(*notices: str) -> None:
    for notice in notices:
        print(*map(printable, notice.split("\n")), sep="\n", file=sys.stderr)


def counted(count: int, things: str) -> str:
    return f"{count:,} {things[:-1] if count == 1 else things}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, never wrapped or cut short. Columns with nothing in them are left out."""
    cells = [
        [printable("" if cell is None else str(cell)) for cell in row] for row in [header, *rows]
    ]
    columns = []
    for column in zip(*cells, strict=True):
        if any(column[1:]) or len(column) == 1:
            width = max(map(cell_len, column))
            pad = str.rjust if all(map(_FIGURE.fullmatch, column[1:])) else str.ljust
            columns.append([pad(cell, width + len(cell) - cell_len(cell)) for cell in column])
    heading, *lines = ("  ".join(row).rstrip() for row in zip(*columns, strict=True))
    print(f"\x1b[1m{heading}\x1b[0m" if sys.stdout.isatty() else heading, *lines, sep="\n")


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def deliver(
    frames: "Iterable[pl.DataFrame]",
    as_json: bool,
    output: Path | None,
    empty: Collection[str] = (),
) -> bool:
    """Send rows where a program asked for them. False means that a person is to be shown them.

    A file leaves out the columns that the model leaves `empty`. JSON has every field.
    """
    if as_json:
        frames = _printed_as_json(frames)
    if output:
        recsys.write_table((frame.drop(*empty, strict=False) for frame in frames), output)
        notify(f"Wrote {output}.")
    elif as_json:
        for _ in frames:
            pass
    return as_json or output is not None


def _printed_as_json(frames: "Iterable[pl.DataFrame]") -> "Iterator[pl.DataFrame]":
    opening = "["
    for frame in frames:
        for row in frame.iter_rows(named=True):
            sys.stdout.write(f"{opening}\n  {json.dumps(row, allow_nan=False)}")
            opening = ","
        yield frame
    print("[]" if opening == "[" else "\n]")


def check_output(output: Path | None, *inputs: str | Path | None) -> None:
    """Refuse, before any work, a table that cannot be written or would replace an input."""
    if output:
        keep_inputs(output, *inputs)
        recsys.check_table_path(output)


def keep_inputs(output: Path, *inputs: str | Path | None) -> None:
    for source in inputs:
        if source and output.exists() and Path(source).exists() and output.samefile(source):
            raise RecsysError(f"{output} is an input of this command. Write to another file.")


@contextmanager
def showing_progress() -> Iterator[Progress]:
    """A bar on a terminal; elsewhere, a line for each stage."""
    if not sys.stderr.isatty():
        stages = [""]

        def announce(stage: str, done: float) -> None:
            if stage != stages[-1]:
                stages.append(stage)
                notify(f"{stage}...")

        yield announce
        return

    from rich import console, progress

    name = progress.TextColumn("{task.description}", markup=False)
    columns = (
        name,
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=1.001)  # a full bar would stop the clock
        yield lambda stage, done: bar.update(task, description=printable(stage), completed=done)
