"""`pca` and `complete`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import recsys
from recsys.cli import options as opt
from recsys.cli import sources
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

Table = Annotated[Path, Argument(help="A row for each case, and a column for each measurement.")]


def pca(
    table: Table,
    scale: Annotated[bool, Option(help="Give every column a deviation of 1.")] = True,
    rank: Annotated[int | None, Option(min=1, help="Keep this many components.")] = None,
    report: opt.Report = None,
    as_json: opt.Json = False,
    output: Annotated[Path | None, Option(help="Write the scores as .csv or .parquet.")] = None,
    reconstruction: Annotated[
        Path | None, Option(help="Write the table as the kept components give it.")
    ] = None,
    encoding: sources.Encoding = None,
) -> None:
    """Find the principal components of any table of numbers."""
    from recsys.charts import check_page_path
    from recsys.tables.complete import checked
    from recsys.tables.wide import load_wide

    check_output(output, table)
    check_output(reconstruction, table)
    if report:
        keep_inputs(report, table)
        check_page_path(report)
    wide = checked(load_wide(table, encoding=encoding), rank)
    with showing_progress() as progress:
        found = recsys.pca(wide, scale=scale, progress=progress)
    notify(*wide.notices, *found.notices)
    if report:
        found.write_report(report)
        notify(f"Wrote {report}.")
    if output:
        deliver([found.scores_table(rank)], False, output)
    if reconstruction:
        columns = dict(
            zip(found.columns, found.reconstruct(rank or len(found.columns)).T, strict=True)
        )
        deliver([wide.original.with_columns(**columns)], False, reconstruction)
    if not as_json:
        return print_table(*found.loadings_rows(rank))
    print_json(
        {
            "columns": found.columns,
            "loadings": found.loadings[:rank].tolist(),
            "variance_share": found.variance_share[:rank].tolist(),
            "labels": found.labels,
            "scores": found.scores[:, :rank].tolist(),
        }
    )


def complete(
    table: Table,
    output: Annotated[Path, Option(help="Write the filled table as .csv or .parquet.")],
    rank: opt.Rank = "auto",
    solver: opt.Solver = "impute",
    raw: Annotated[bool, Option("--raw", help="Neither centre nor scale the columns.")] = False,
    seed: opt.Seed = 0,
    as_json: opt.Json = False,
    encoding: sources.Encoding = None,
) -> None:
    """Fill the empty cells of any table of numbers."""
    from recsys.tables.wide import load_wide

    check_output(output, table)
    wide = load_wide(table, encoding=encoding)
    notify(*wide.notices)
    with showing_progress() as progress:
        done = recsys.complete(
            wide, opt.rank_of(rank), solver=solver, raw=raw, seed=seed, progress=progress
        )
    deliver([done.table], False, output)
    if as_json:
        names = (
            "rank",
            "iterations",
            "mse",
            "held_out_rmse",
            "column_means_rmse",
            "cv",
            "objective",
        )
        return print_json({name: getattr(done, name) for name in names})
    units = "in the table's own units" if raw else "in standard deviations of each column"
    say(f"Filled at rank {done.rank} in {done.iterations} iteration(s). Errors are {units}.")
    if not done.rank:
        say("At rank 0 there are no factors, so the holes hold averages.")
    say(f"Mean squared error on the observed cells: {done.mse:.5g}")
    if done.held_out_rmse is not None:
        say(
            f"RMSE on known cells that were hidden: {done.held_out_rmse:.4g}, "
            f"against {done.column_means_rmse:.4g} for column means"
        )
