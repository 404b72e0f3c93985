"""`download`, `train` and `app`."""

from pathlib import Path
from typing import Annotated, Any

import polars as pl
from typer import Argument, Option

import recsys
from recsys.cli import options as opt
from recsys.cli import sources
from recsys.cli.output import (
    check_output,
    deliver,
    notify,
    print_json,
    print_table,
    say,
    showing_progress,
)


def download(
    name: Annotated[
        str,
        Argument(help="ml-latest-small, ml-100k, ml-1m, ml-10m, ml-20m, ml-25m, ml-32m or text."),
    ],
    folder: Annotated[Path, Option("--dir", help="Where to unpack it.")] = Path("data"),
    source: Annotated[str | None, Option("--from", help="A mirror's URL, or a local zip.")] = None,
    sha256: Annotated[str | None, Option(help="Accept a zip with this hash.")] = None,
) -> None:
    """Download a MovieLens set, or the sentence model. That is called `text`."""
    if name == "text":
        return say(f"The sentence model is in {recsys.download_text_model()}.")
    with showing_progress() as progress:
        place = recsys.download(
            name, folder=folder, source=source, sha256=sha256, progress=progress
        )
    say(
        f"{name} is in {place}, with its terms of use in its README.",
        f"Next: recsys train {name if folder == Path('data') else place}",
    )


@opt.with_groups(reading=opt.READING, fitting=opt.FITTING)
def train(
    data: sources.Data = None,
    items: sources.Items = None,
    model: opt.ModelPath = opt.MODEL,
    as_json: opt.Json = False,
    output: opt.Output = None,
    *,
    reading: dict[str, Any],
    fitting: dict[str, Any],
) -> None:
    """Train a model, choosing its rank by cross-validation."""
    settings = recsys.Settings(**fitting)
    recsys.check_model_path(model)
    with recsys.using_cluster(settings.cluster, settings.shared_folder, settings.threads):
        ratings = sources.read(data, items=items, **reading)
        check_output(output, model, *ratings.files)
        with recsys.ModelStore(model, notify) as store, showing_progress() as progress:
            ratings = store.admitted(ratings)
            fitted = recsys.Recommender.fit(ratings, progress=progress, **fitting)
            store.replace(fitted)
    summary = fitted.summary()
    if output:
        schema = {"rank": int, "rmse": float, "stderr": float}
        deliver([pl.DataFrame(summary["cv"], schema)], False, output)
    if as_json:
        print_json(summary)
    else:
        _print_training(summary, model)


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


def _print_training(summary: dict[str, Any], path: Path) -> None:
    curve, rank = summary["cv"], summary["rank"]
    if rank is None:
        return say(
            f"Learned the lists from all {summary['events']:,} events, and saved them as {path}."
        )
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
        mean, biases = (summary["cv_baselines"][name] for name in ("global_mean", "biases"))
        say(
            "",
            "That rank predicts best. " * (len(curve) > 1)
            + "`recsys factors` shows the tastes that are clear of noise.",
            f"On those ratings the global mean scores {mean:.4f}, and biases {biases:.4f}.",
        )
    parts = " and ".join(part for part in ("drift", "neighbours") if summary[part])
    if held := summary["held_out"]:
        whole = (
            f", and with {parts} {held['model']:.4f}" if parts else ", and they are the whole model"
        )
        say(f"The factors alone score {held['factors']:.4f}{whole}.")
    if len(levels := summary["histogram"]) == 1:
        say(f"Every rating is {levels[0]['rating']:g}, so the predicted ratings tell nothing.")
    elif summary["beats_mean"] is False:
        say("The model does not beat the mean rating, so its predicted ratings tell little.")
    tuned = [
        f", {name} {summary[name]:.3g}" for name in ("penalty", "multiplier") if name in summary
    ]
    say(
        f"Fitted rank {rank} with {summary['solver']}{''.join(tuned)} "
        f"on all {summary['ratings']:,} ratings, and saved it as {path}."
    )
