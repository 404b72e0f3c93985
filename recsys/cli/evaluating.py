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

_PROTOCOL = opt.group(recsys.EvaluationProtocol)
_READING: opt.Group = {"items": (sources.Items, None), **opt.READING}
_FITTING = opt.FITTING | {
    "solver": (
        Annotated[str, Option(metavar="NAME", help="A solver, or `all` to compare them.")],
        "bayes",
    )
}
_OUTPUTS: opt.Group = {
    "report": (opt.Report, None),
    "as_json": (opt.Json, False),
    "output": (opt.Output, None),
}


@opt.with_groups(
    protocol=_PROTOCOL,
    outputs=_OUTPUTS,
    reading=_READING,
    fitting=_FITTING,
)
def evaluate(
    data: sources.Data = None,
    test: Annotated[Path | None, Option(help="Score on these events.")] = None,
    model: Annotated[Path | None, Option(help="Score this model on --test; train none.")] = None,
    *,
    protocol: dict[str, Any],
    outputs: dict[str, Any],
    reading: dict[str, Any],
    fitting: dict[str, Any],
) -> None:
    """Train, and score on held-out events beside baselines."""
    from recsys.charts import check_page_path
    from recsys.evaluation import wording as shown

    report, as_json, output = outputs.values()
    if model and data:
        raise RecsysError("Give DATA to train on, or --model to score a trained one; not both.")
    subject = sources.open_model(model) if model else sources.read(data, **reading)
    known = subject.events if isinstance(subject, recsys.Recommender) else subject
    of_file = {
        name: value for name, value in reading.items() if not name.endswith(("query", "items"))
    }
    held = sources.read(test, like=known, **of_file) if test else None
    among, against = protocol["among"], protocol["against"] or []
    inputs = [model, among, *against, *getattr(subject, "files", ()), *getattr(held, "files", ())]
    check_output(output, *inputs)
    if report:
        keep_inputs(report, *inputs)
        check_page_path(report)
    protocol |= {"among": among and recsys.load_ids(among, like=known), "against": against or None}
    with showing_progress() as progress:
        result = recsys.evaluate(subject, held, progress=progress, **protocol, **fitting)
    if folder := protocol["save_split"]:
        notify(f"Wrote {folder / 'train.csv'} and {folder / 'test.csv'}.")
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
