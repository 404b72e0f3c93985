"""`factors`."""

from pathlib import Path
from typing import Annotated, Any

import polars as pl
from typer import Option

import recsys
from recsys.cli import options as opt
from recsys.cli import sources
from recsys.cli.output import check_output, deliver, notify, print_json, print_table, say
from recsys.cli.own_ratings import taste_of


def factors(
    user: opt.User = None,
    ratings: opt.OwnRatings = None,
    profile: opt.ProfileName = None,
    n: Annotated[int, Option("-n", min=1, help="How many to print. JSON and files have all.")] = 8,
    axes: Annotated[
        str, Option(help="`tastes`, those that replicate; or all the textbook's `principal` axes.")
    ] = "tastes",
    model: opt.ModelPath = opt.MODEL,
    as_json: opt.Json = False,
    output: opt.Output = None,
    scale: sources.Scale = None,
    encoding: sources.Encoding = None,
) -> None:
    """Say what each taste means, or where one person stands on them."""
    check_output(output, ratings, model)
    recommender = recsys.Recommender.load(model)
    rows = recommender.factors(axes)
    if user is None and ratings is None and profile is None:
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
    elif len(rows) > n and not (as_json or output):
        notify(f"That is {n} of the {len(rows)} factors; -n shows more.")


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
