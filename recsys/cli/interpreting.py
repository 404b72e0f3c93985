"""`factors`."""

from pathlib import Path
from typing import Annotated, Any

import polars as pl
from typer import Option

import recsys
from recsys.cli import options as opt
from recsys.cli import sources
from recsys.cli.output import (
    check_output,
    counted,
    deliver,
    keep_inputs,
    notify,
    print_json,
    print_table,
    say,
)
from recsys.cli.own_ratings import taste_of


def factors(
    user: opt.User = None,
    ratings: opt.OwnRatings = None,
    profile: opt.ProfileName = None,
    everyone: Annotated[
        bool, Option("--all", help="Every user's place on each taste, and affinity for each genre.")
    ] = False,
    n: Annotated[int, Option("-n", min=1, help="How many to print. JSON and files have all.")] = 8,
    axes: Annotated[
        str, Option(help="`tastes`, those that replicate; or all the textbook's `principal` axes.")
    ] = "tastes",
    model: opt.ModelPath = opt.MODEL,
    as_json: opt.Json = False,
    output: opt.Output = None,
    report: opt.Report = None,
    scale: sources.Scale = None,
    encoding: sources.Encoding = None,
) -> None:
    """Say what each taste means, or where people stand on them."""
    check_output(output, ratings, model)
    person = (user, ratings, profile) != (None, None, None)
    if everyone and person:
        raise recsys.RecsysError("Ask for one person or for --all, not both.")
    if report:
        keep_inputs(report, ratings, model)
    recommender = sources.open_model(model)
    rows = recommender.factors(axes, report=report)
    if report:
        notify(f"Wrote {report}.")
    if everyone:
        _show_everyone(recommender.factors_all(axes), as_json, output)
    elif not person:
        if not deliver([rows], as_json, output):
            for row in rows.head(n).to_dicts():
                _print_factor(row)
    else:
        _show_taste(
            taste_of(recommender, user, ratings, profile, scale, encoding), axes, n, as_json, output
        )
    if rows.is_empty() and len(recommender.factors("principal")):
        notify("No taste holds on both halves of the users. --axes principal shows every factor.")
    elif rows.is_empty():
        notify("This model has no factors: it found nothing personal in its data.")
    elif not (as_json or output):
        more = f" That is {n} of them; -n shows more." * (len(rows) > n and not everyone)
        notify(_count_words(len(rows), recommender.rank, axes) + more)


def _count_words(count: int, rank: int | None, axes: str) -> str:
    """Which question the number of factors answers."""
    if axes == "principal":
        return f"The model predicts with {counted(count, 'factors')}, clear of noise or not."
    words = f"{counted(count, 'tastes')} {'is' if count == 1 else 'are'} clear of noise"
    return words + (f"; the model predicts at rank {rank}." if rank else ".")


def _show_everyone(rows: pl.DataFrame, as_json: bool, output: Path | None) -> None:
    if not deliver([rows], as_json, output):
        lines = ([user, *(f"{x:+z.2f}" for x in values)] for user, *values in rows.iter_rows())
        print_table(rows.columns, lines)


def _show_taste(
    taste: "recsys.Taste", axes: str, n: int, as_json: bool, output: Path | None
) -> None:
    places, genres = taste.factors(axes), taste.genres().select("genre", "affinity")
    if output:
        as_rows = genres.select(name="genre", points="affinity")
        deliver([pl.concat([places, as_rows], how="diagonal")], False, output)
    if as_json:
        own = {"user": taste.user, "generosity": taste.generosity}
        print_json(own | {"factors": places.to_dicts(), "genres": dict(genres.rows())})
    if as_json or output:
        return
    rated = taste.generosity is not None
    say(
        f"In rating points against the average user. Overall: {taste.generosity:+z.2f}."
        if rated
        else "Against the average user.",
        "",
    )
    rows = [
        (k, name, f"{place:+z.1f}", f"{points:+z.2f}" * rated)
        for k, name, place, points in places.select("factor", "name", "place", "points").rows()
    ]
    if rows:
        print_table(["factor", "high end vs low end", "deviations", "points"], rows[:n])
        say("")
    if len(genres):
        shown = [
            (name, f"{value:+z.2f}" if rated else f"{2**value:.2f}")
            for name, value in genres.rows()
        ]
        print_table(["genre", "points" if rated else "times the usual share"], shown)


def _print_factor(row: dict[str, Any]) -> None:
    say(f"{row['factor']}. {row['name']}: {row['variance_share']:.1%} of the factors' variance")
    for end in ("high", "low"):
        say(f"   {row[f'{end}_name']}: {row[f'{end}_users']:,} users lean this way")
        say(*(f"      {recsys.display_title(title)}" for title in row[end]))
    say("")
