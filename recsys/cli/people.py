"""`cliques` and `audience`."""

from typing import Annotated, Any

import polars as pl
from typer import Argument, Option

import recsys
from recsys.cli import options as opt
from recsys.cli import sources
from recsys.cli.output import check_output, counted, deliver, keep_inputs, notify, print_table, say
from recsys.cli.own_ratings import taste_of
from recsys.cli.showing import label
from recsys.cli.using import filters_of, item_named
from recsys.errors import RecsysError
from recsys.options.audiences import AudienceOptions

_PRINTED_ITEMS, _PRINTED_USERS = 5, 10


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
    recommender = sources.open_model(model)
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


@opt.with_groups(options=opt.group(AudienceOptions))
def audience(
    items: Annotated[
        list[str] | None,
        Argument(
            metavar="[ITEM]...", help="Titles or ids. With none and no filter, any event counts."
        ),
    ] = None,
    n: Annotated[
        int | None, Option("-n", min=1, help="How many. Left out, JSON and files have everyone.")
    ] = None,
    model: opt.ModelPath = opt.MODEL,
    as_json: opt.Json = False,
    output: opt.Output = None,
    *,
    options: dict[str, Any],
) -> None:
    """List who will probably choose an item, or come back."""
    asked = AudienceOptions.of(options)
    check_output(output, options["among"], *options["exclude"] or (), model)
    recommender = sources.open_model(model)
    named = [_item_not_genre(recommender, text) for text in items or ()]
    ids = [item["item"] for item in named] or None
    everyone = recommender.audience(ids, **filters_of(recommender, options))
    rows = everyone.head(n or (len(everyone) if as_json or output else _PRINTED_USERS))
    if named and not any(item["users"] for item in named):
        notify(
            "Nobody has had it yet, so it is judged by the items whose details are most like it."
        )
    deed = "choose an item that passes the filters" if asked.is_filtered else "come back"
    if named:
        deed = f"choose {' or '.join(map(label, named))}"
    if why := recommender.why_no_chances(asked.days):
        notify(f"There are no chances, as {why}. People are only put in order.")
    else:
        notify(*_expectations(everyone, rows, deed, asked))
    if not deliver([rows], as_json, output) and len(rows):
        _print_audience(rows)


def _item_not_genre(recommender: "recsys.Recommender", text: str) -> dict[str, Any]:
    try:
        return item_named(recommender, text)
    except RecsysError:
        if (recommender.items["genres"].explode().str.to_lowercase() == text.lower()).any():
            raise RecsysError(f"{text!r} is a genre, not an item. Give it to --genre.") from None
        raise


def _expectations(
    everyone: pl.DataFrame, rows: pl.DataFrame, deed: str, asked: AudienceOptions
) -> list[str]:
    def expected(people: pl.DataFrame) -> str:
        count = people["chance"].sum()
        return (
            f"{count:,.0f}" if count >= 10 else f"{count:.2g}" if count >= 0.01 else "next to none"
        )

    who = counted(len(everyone), "lapsing users" if asked.lapsing else "users")
    who += " who have never had it" * asked.new
    words = f"Of {who}, expect {expected(everyone)} to {deed} within {counted(asked.days, 'days')}"
    if len(rows) < len(everyone):
        words += f", and {expected(rows)} of the {len(rows):,} listed"
    return [
        f"{words}.",
        "They would do so anyway: this is no proof that a message changes anything.",
    ]


def _print_audience(rows: pl.DataFrame) -> None:
    lines = (
        (
            *(row["user"], "" if row["chance"] is None else f"{row['chance']:.1%}"),
            *("yes" * row.get("had", False), *map(row.get, ("visits", "days_away", "usual_gap"))),
        )
        for row in rows.iter_rows(named=True)
    )
    print_table(["user", "chance", "had it", "visits", "days away", "usual gap"], lines)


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
