"""`download`, `train`, `evaluate` and `app`."""

from pathlib import Path
from textwrap import fill
from typing import Annotated, Any

import polars as pl
from typer import Argument, Option

import recsys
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
from recsys.errors import RecsysError


def download(
    name: Annotated[
        str,
        Argument(help="ml-latest-small, ml-100k, ml-1m, ml-10m, ml-20m, ml-25m or ml-32m."),
    ],
    folder: Annotated[Path, Option("--dir", help="Where to unpack it.")] = Path("data"),
    source: Annotated[str | None, Option("--from", help="A mirror's URL, or a local zip.")] = None,
    sha256: Annotated[str | None, Option(help="Accept a zip with this hash.")] = None,
) -> None:
    """Download a MovieLens data set."""
    with showing_progress() as progress:
        place = recsys.download(
            name, folder=folder, source=source, sha256=sha256, progress=progress
        )
    say(
        f"{name} is in {place}, with its terms of use in its README.",
        f"Next: recsys train {name if folder == Path('data') else place}",
    )


def train(
    data: opt.Data = None,
    items: opt.Items = None,
    model: opt.ModelPath = opt.MODEL,
    rank: opt.Rank = "auto",
    solver: opt.Solver = "bayes",
    as_json: opt.Json = False,
    output: opt.Output = None,
    user_column: opt.UserColumn = None,
    item_column: opt.ItemColumn = None,
    rating_column: opt.RatingColumn = None,
    time_column: opt.TimeColumn = None,
    scale: opt.Scale = None,
    encoding: opt.Encoding = None,
    sweeps: opt.Sweeps = None,
    features: opt.Features = None,
    ranking: opt.Ranking = True,
    seed: opt.Seed = 0,
    threads: opt.Threads = None,
    cluster: opt.Cluster = None,
    shared_folder: opt.SharedFolder = None,
) -> None:
    """Train a model, choosing its rank by cross-validation."""
    reading, fitting = opt.given(locals(), opt.READING), opt.given(locals(), opt.FITTING)
    from recsys.storage.model_file import check_model_path

    recsys.Settings(opt.rank_of(rank), **fitting)
    check_model_path(model)
    ratings = _read(data, items=items, **reading)
    check_output(output, model, *ratings.files)
    with showing_progress() as progress:
        fitted = recsys.Recommender.fit(
            ratings, rank=opt.rank_of(rank), progress=progress, **fitting
        )
    fitted.save(model)
    summary = fitted.summary()
    if output:
        schema = {"rank": int, "rmse": float, "stderr": float}
        deliver([pl.DataFrame(summary["cv"], schema)], False, output)
    if as_json:
        print_json(summary)
    else:
        _print_training(summary, model)


def evaluate(
    data: opt.Data = None,
    items: opt.Items = None,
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
    user_column: opt.UserColumn = None,
    item_column: opt.ItemColumn = None,
    rating_column: opt.RatingColumn = None,
    time_column: opt.TimeColumn = None,
    scale: opt.Scale = None,
    encoding: opt.Encoding = None,
    sweeps: opt.Sweeps = None,
    features: opt.Features = None,
    ranking: opt.Ranking = True,
    seed: opt.Seed = 0,
    threads: opt.Threads = None,
    cluster: opt.Cluster = None,
    shared_folder: opt.SharedFolder = None,
) -> None:
    """Train, and score predictions and lists on held-out ratings beside baselines."""
    reading, fitting = opt.given(locals(), opt.READING), opt.given(locals(), opt.FITTING)
    from recsys.charts import check_page_path
    from recsys.evaluation import report as shown
    from recsys.evaluation.scores import METRICS

    if model and data:
        raise RecsysError("Give DATA to train on, or --model to score a trained one; not both.")
    subject = recsys.Recommender.load(model) if model else _read(data, items=items, **reading)
    held = _read(test, **reading) if test else None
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
            progress=progress,
            **fitting,
        )
    if report:
        shown.write_report(result, report)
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


def app(
    model: opt.ModelPath = opt.MODEL,
    port: Annotated[int | None, Option(min=1, max=65535, help="Left out, a free one.")] = None,
    host: Annotated[str, Option(help="Any other address lets other machines in.")] = "127.0.0.1",
    browser: Annotated[bool, Option(help="Open it in a browser.")] = True,
    profile: Annotated[str, Option(help="Where your ratings are saved.")] = "me",
) -> None:
    """Explore recommendations in a browser. With no model, train on the sample first."""
    from recsys.ui.launch import serve

    if not model.exists():
        notify(f"There is no model at {model} yet.")
        train(model=model)
    recsys.Recommender.load(model)  # a damaged file is better reported here than in the browser
    serve(model, host=host, port=port, browser=browser, profile=profile)


def _read(source: str | Path | None, **options: Any) -> "recsys.Ratings":
    ratings = recsys.load_ratings(source, **options)
    low, high = ratings.scale
    notify(
        *ratings.notices,
        f"Read {len(ratings):,} ratings from {low:g} to {high:g}, by {len(ratings.users):,} users, "
        f"in a catalogue of {len(ratings.items):,} items.",
    )
    return ratings


def _print_training(summary: dict[str, Any], path: Path) -> None:
    curve, rank = summary["cv"], summary["rank"]
    if curve:
        step = 1 + len(curve) // 18
        rows = [
            (
                row["rank"],
                f"{row['rmse']:.4f}",
                f"{row['stderr']:.4f}",
                "chosen" * (row["rank"] == rank),
            )
            for at, row in enumerate(curve)
            if at % step == 0 or row["rank"] == rank
        ]
        print_table(["rank", "held-out RMSE", "stderr", ""], rows)
        mean, biases = summary["cv_baselines"].values()
        say(
            "",
            f"On those ratings the global mean scores {mean:.4f}, and biases {biases:.4f}.",
        )
    tuned = [
        f", {name} {summary[name]:.3g}" for name in ("penalty", "multiplier") if name in summary
    ]
    say(
        f"Fitted rank {rank} with {summary['solver']}{''.join(tuned)} "
        f"on all {summary['ratings']:,} ratings, and saved it as {path}."
    )
