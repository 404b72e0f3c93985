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
    test: Annotated[Path | None, Option(help="Score on these events.")] = None,
    split: Annotated[
        str | None,
        Option(help="Without --test: random (the default), folds, time, last, date or newcomers."),
    ] = None,
    folds: Annotated[int, Option(help="How many, for --split folds.")] = 5,
    cutoff: Annotated[
        str | None, Option(metavar="DATE", help="For --split date: hold out from then on.")
    ] = None,
    k: Annotated[int, Option("-k", help="The length of the lists that are scored.")] = 10,
    order: Annotated[
        str | None, Option(help="score, taste or prediction. Left out, what suits the split.")
    ] = None,
    again: opt.Again = False,
    among: opt.Among = None,
    against: Annotated[
        Path | None,
        Option(metavar="LISTS", help="Another system's: user, item, and rank or score."),
    ] = None,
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
    """Train, and score predictions and lists on held-out events beside baselines."""
    from recsys.charts import check_page_path
    from recsys.evaluation import wording as shown

    if model and data:
        raise RecsysError("Give DATA to train on, or --model to score a trained one; not both.")
    subject = (
        recsys.Recommender.load(model) if model else sources.read(data, items=items, **reading)
    )
    known = subject.events if isinstance(subject, recsys.Recommender) else subject
    of_file = {name: value for name, value in reading.items() if not name.endswith("query")}
    held = sources.read(test, like=known, **of_file) if test else None
    inputs = [model, among, against, *getattr(subject, "files", ()), *getattr(held, "files", ())]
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
            cutoff=cutoff,
            k=k,
            order=order,
            again=again,
            among=among and recsys.load_ids(among, like=known),
            against=against,
            rank=opt.rank_of(rank),
            solver=solver,
            progress=progress,
            **fitting,
        )
    if report:
        recsys.write_report(result, report)
        notify(f"Wrote {report}.")
    if output:
        rows = [{"model": name} | row for name, row in shown.contenders(result).items()]
        deliver(
            [pl.DataFrame(rows, {"model": str} | dict.fromkeys(result["stderr"], float))],
            False,
            output,
        )
    if as_json:
        return print_json(result)
    say(shown.headline(result))
    for _, words, cells in shown.tables(result):
        say("", *fill(words, 100).splitlines())
        print_table(*cells)
    if result["rmse"] is not None and not {"newcomers", "solvers"} & result.keys():
        for bands, whose in (("by_user_activity", "user"), ("by_item_popularity", "item")):
            say("")
            print_table(*shown.bands_table(result[bands], whose))
    if result["spectrum"]:
        say("", *fill(shown.spectrum_words(result["spectrum"]), 100).splitlines())
