"""`evaluate`."""

from pathlib import Path
from textwrap import fill
from typing import Annotated, Any

import polars as pl
from typer import Option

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
from recsys.errors import RecsysError


@opt.with_groups(reading=sources.READING, fitting=opt.FITTING)
def evaluate(
    data: sources.Data = None,
    items: sources.Items = None,
    test: Annotated[Path | None, Option(help="Score on these ratings.")] = None,
    split: Annotated[
        str | None, Option(help="Without --test: random (the default), folds, time or newcomers.")
    ] = None,
    folds: Annotated[int, Option(help="How many, for --split folds.")] = 5,
    model: Annotated[Path | None, Option(help="Score this model on --test; train none.")] = None,
    rank: opt.Rank = "auto",
    solver: Annotated[
        str, Option(metavar="NAME", help="A solver, or `all` to compare them.")
    ] = "bayes",
    report: opt.Report = None,
    as_json: opt.Json = False,
    output: opt.Output = None,
    *,
    reading: dict[str, Any],
    fitting: dict[str, Any],
) -> None:
    """Train, and score predictions and lists on held-out ratings beside baselines."""
    from recsys.charts import check_page_path
    from recsys.evaluation import wording as shown
    from recsys.evaluation.report import write_report
    from recsys.evaluation.scores import METRICS

    if model and data:
        raise RecsysError("Give DATA to train on, or --model to score a trained one; not both.")
    subject = (
        recsys.Recommender.load(model) if model else sources.read(data, items=items, **reading)
    )
    held = sources.read(test, **reading) if test else None
    inputs = [model, *getattr(subject, "files", ()), *getattr(held, "files", ())]
    check_output(output, *inputs)
    if report:
        keep_inputs(report, *inputs)
        check_page_path(report)
    with showing_progress() as progress:
        result = recsys.evaluate(
            subject,
            held,
            split=split,
            folds=folds,
            rank=opt.rank_of(rank),
            solver=solver,
            progress=progress,
            **fitting,
        )
    if report:
        write_report(result, report)
        notify(f"Wrote {report}.")
    if output:
        rows = [{"model": name} | row for name, row in shown.contenders(result).items()]
        deliver([pl.DataFrame(rows, {"model": str} | dict.fromkeys(METRICS, float))], False, output)
    if as_json:
        return print_json(result)
    say(shown.headline(result))
    tables = [shown.scores_table(result)]
    if "newcomers" in result:
        tables.append(shown.newcomers_table(result))
    elif "solvers" not in result:
        tables.append(shown.bands_table(result["by_user_activity"], "user"))
        tables.append(shown.bands_table(result["by_item_popularity"], "item"))
    for table in tables:
        say("")
        print_table(*table)
    say("", *fill(shown.spectrum_words(result["spectrum"]), 100).splitlines())
