"""`pca` and `complete`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import recsys
from recsys import SOLVER_NAMES
from recsys.cli import options as opt
from recsys.cli.output import (
    check_output,
    deliver,
    keep_inputs,
    notify,
    print_json,
    print_table,
    say,
    showing_progress,
)
from recsys.options.tables import PCAOptions, TableOptions

Table = Annotated[Path, Argument(help="A row for each case, and a column for each measurement.")]
_PCA_FIELDS = (
    "rank predictive_rank columns loadings variance_share communalities correlations labels scores"
)
_FIELDS = "solver rank iterations converged mse held_out_rmse column_means_rmse tried cv objective"


def _file(meaning: str) -> tuple[Any, None]:
    return Annotated[Path | None, Option(help=meaning)], None


_READING = opt.group(TableOptions)
_PCA_FILES: opt.Group = {
    "output": _file("Write the scores as .csv or .parquet."),
    "loadings": _file("Write the loadings likewise."),
    "reconstruction": _file("Write the table as the kept components give it."),
    "intervals": _file("Write 95% bootstrap intervals for the loadings and variance shares."),
    "report": (opt.Report, None),
}
_SOLVERS = f"One of auto, gaussian, {', '.join(SOLVER_NAMES)}."
_FILLING: opt.Group = {
    **opt.group(recsys.Settings, "rank", "seed"),
    "solver": (Annotated[str, Option(metavar="NAME", help=_SOLVERS)], "auto"),
    "raw": (Annotated[bool, Option("--raw", help="Neither centre nor scale the columns.")], False),
}


@opt.with_groups(choices=opt.group(PCAOptions), files=_PCA_FILES, reading=_READING)
def pca(
    table: Table,
    as_json: opt.Json = False,
    *,
    choices: dict[str, Any],
    files: dict[str, Path | None],
    reading: dict[str, Any],
) -> None:
    """Find the principal components of any table of numbers."""
    output, loadings, reconstruction, intervals, report = files.values()
    _check_outputs(table, report, output, loadings, reconstruction, intervals)
    wide = recsys.load_wide(table, **reading)
    notify(*wide.notices)
    with showing_progress() as progress:
        found = recsys.pca(wide, **choices, intervals=bool(intervals), progress=progress)
    _write(report, found.write_report)
    for path, frame in (
        (output, found.scores_table),
        (loadings, found.loadings_table),
        (reconstruction, found.reconstruction_table),
    ):
        if path:
            deliver([frame()], False, path)
    if found.intervals is not None:
        deliver([found.intervals], False, intervals)
    verdict = [found.counted.sentence()] if found.counted and not as_json else []
    notify(*(notice for notice in found.notices if notice not in verdict))
    say(*verdict)
    if as_json:
        fields = {name: getattr(found, name) for name in _PCA_FIELDS.split()}
        print_json({k: v.tolist() if hasattr(v, "tolist") else v for k, v in fields.items()})
    elif found.rank:
        print_table(
            *found.loadings_rows(found.rank) if found.options.rank else found.loadings_rows()
        )
        if choices["rotate"] == "promax":
            say("")
            print_table(*found.correlations_rows())


@opt.with_groups(filling=_FILLING, reading=_READING)
def complete(
    table: Table,
    output: Annotated[Path, Option(help="Write the filled table as .csv or .parquet.")],
    intervals: Annotated[
        Path | None, Option(help="Write each fill with its 80% interval, as .csv or .parquet.")
    ] = None,
    report: opt.Report = None,
    as_json: opt.Json = False,
    *,
    filling: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Fill the empty cells of any table of numbers."""
    _check_outputs(table, report, output, intervals)
    wide = recsys.load_wide(table, **reading)
    notify(*wide.notices)
    with showing_progress() as progress:
        done = recsys.complete(wide, **filling, progress=progress)
    _write(output, done.write)
    _write(report, done.write_report)
    if intervals:
        deliver([done.fills()], False, intervals)
    if as_json:
        fields = {name: getattr(done, name) for name in _FIELDS.split()}
        return print_json(fields | {"column_errors": done.column_errors.to_dicts()})
    say(*done.sentences(), "")
    print_table(*done.errors_rows())


def _check_outputs(table: Path, report: Path | None, *outputs: Path | None) -> None:
    paths = [path.resolve() for path in outputs if path]
    if len(set(paths)) < len(paths):
        raise recsys.RecsysError("Two outputs have the same file name. Give each its own.")
    for output in outputs:
        check_output(output, table)
    if report:
        from recsys.charts import check_page_path

        keep_inputs(report, table)
        check_page_path(report)


def _write(path: Path | None, write: Callable[[Path], None]) -> None:
    if path:
        write(path)
        notify(f"Wrote {path}.")
