"""`cliques` and `audience`."""

from typing import Annotated

import polars as pl
from typer import Option

import recsys
from recsys.cli import options as opt
from recsys.cli import sources
from recsys.cli.output import check_output, counted, deliver, keep_inputs, notify, print_table, say
from recsys.cli.own_ratings import taste_of
from recsys.cli.using import item_named
from recsys.errors import RecsysError

_PRINTED_ITEMS = 5


def cliques(
    user: opt.User = None,
    ratings: opt.OwnRatings = None,
    profile: opt.ProfileName = None,
    everyone: Annotated[bool, Option("--all", help="Every trained user's shares.")] = False,
    item: Annotated[
        str | None, Option("--item", metavar="ITEM", help="The cliques of those who like it.")
    ] = None,
    report: opt.Report = None,
    model: opt.ModelPath = opt.MODEL,
    as_json: opt.Json = False,
    output: opt.Output = None,
    scale: sources.Scale = None,
    encoding: sources.Encoding = None,
) -> None:
    """Find the groups of people who like the same things."""
    someone = (user, ratings, profile) != (None, None, None)
    if someone + everyone + (item is not None) > 1:
        raise RecsysError("Ask about one person, an --item or --all, but not several of those.")
    check_output(output, ratings, model)
    if report:
        keep_inputs(report, ratings, model)
    recommender = recsys.Recommender.load(model)
    rows = found = recommender.cliques(report=report)
    if report:
        notify(f"Wrote {report}.")
    if everyone:
        rows = recommender.cliques_all()
    elif someone:
        rows = recommender.cliques(taste_of(recommender, user, ratings, profile, scale, encoding))
    elif item is not None:
        rows = recommender.cliques(item=item_named(recommender, item)["item"])
    if found.is_empty():
        notify("No clique is found in both halves of the users. They are too few, or too alike.")
    elif rows.is_empty():
        notify("Too little is known of them to place them in a clique.")
    if not deliver([rows], as_json, output) and len(rows):
        (_print_cliques if rows is found else _print_shares)(rows)


def _print_cliques(rows: pl.DataFrame) -> None:
    for row in rows.to_dicts():
        say(f"{row['clique']}. {row['name']}: {counted(row['users'], 'users')}")
        if row["genres"]:
            say(f"   Genres: {', '.join(row['genres'])}")
        say(*(f"      {recsys.display_title(t)}" for t in row["titles"][:_PRINTED_ITEMS]), "")


def _print_shares(rows: pl.DataFrame) -> None:
    lines = (
        (
            *(row.get("user"), row["clique"], row["name"], f"{row['share']:.0%}"),
            f"{row['lift']:.1f}" if "lift" in row else "",
        )
        for row in rows.iter_rows(named=True)
    )
    print_table(["user", "clique", "name", "share", "times the usual"], lines)
