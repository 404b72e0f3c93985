"""`predict`, `recommend`, `similar` and `factors`."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from typer import Argument, Option

import recsys
from recsys.cli import options as opt
from recsys.cli import sources
from recsys.cli.output import check_output, deliver, notify, print_json, print_table, say
from recsys.cli.own_ratings import taste_of
from recsys.errors import RecsysError


def predict(
    pairs: Annotated[Path, Argument(help="A table with a user and an item in each row.")],
    model: opt.ModelPath = opt.MODEL,
    as_json: opt.Json = False,
    output: opt.Output = None,
    user_column: sources.UserColumn = None,
    item_column: sources.ItemColumn = None,
    encoding: sources.Encoding = None,
) -> None:
    """Predict ratings, each with its 80% interval."""
    check_output(output, pairs, model)
    rows = recsys.Recommender.load(model).predict(
        pairs, user_column=user_column, item_column=item_column, encoding=encoding
    )
    if unknown := len(rows.filter(~(pl.col("known_user") & pl.col("known_item")))):
        notify(f"{unknown:,} of {len(rows):,} rows have an unknown id; the priors answer them.")
    if not deliver([rows], as_json, output):
        print_table(
            ["user", "item", "predicted", "80% range", "unknown"], map(_pair, rows.to_dicts())
        )


def recommend(
    user: opt.User = None,
    everyone: Annotated[bool, Option("--all", help="Every trained user.")] = False,
    ratings: opt.OwnRatings = None,
    profile: opt.ProfileName = None,
    n: opt.Count = 10,
    genre: Annotated[list[str] | None, Option(help="Only this genre; repeat it for more.")] = None,
    years: Annotated[str | None, Option(help="Such as 1994, 1990-1999, 2010- or -1970.")] = None,
    gems: Annotated[float, Option(help="From 0, familiar, to 1, hidden gems.")] = 0.0,
    order: Annotated[
        str, Option(help="`score`, or `prediction` for the highest ratings.")
    ] = "score",
    watchlist: Annotated[bool, Option("--watchlist", help="Rank your watchlist.")] = False,
    explain: Annotated[bool, Option("--explain", help="Give each pick's reasons.")] = False,
    model: opt.ModelPath = opt.MODEL,
    as_json: opt.Json = False,
    output: opt.Output = None,
    scale: sources.Scale = None,
    encoding: sources.Encoding = None,
) -> None:
    """List what someone has not seen, will probably watch, and will probably like."""
    if everyone == (user is not None or ratings is not None or profile is not None):
        raise RecsysError(
            "Say for whom: --user ID, --ratings FILE or --profile NAME; or else --all."
        )
    check_output(output, ratings, model)
    recommender = recsys.Recommender.load(model)
    wishes: dict[str, Any] = {
        "genres": genre or (),
        "years": _years(years),
        "gems": gems,
        "order": order,
    }
    taste = None if everyone else taste_of(recommender, user, ratings, profile, scale, encoding)
    if watchlist:
        if not (taste and taste.watchlist):
            raise RecsysError(
                "No film of a watchlist is in this model. Import one with your ratings."
            )
        wishes["among"] = taste.watchlist
    frames: Iterable[pl.DataFrame]
    if taste is None:
        frames = recommender.recommend_all(n, explain=explain, **wishes)
    else:
        frames = [picks := taste.recommend(n, explain=explain, **wishes)]
        if picks.is_empty():
            notify("Nothing is left to recommend: no unseen item passes the filters.")
    if not deliver(frames, as_json, output):
        for frame in frames:
            (_print_reasons if explain else _print_picks)(frame, everyone)


def similar(
    title_or_id: Annotated[str, Argument(help="An item's title or id.")],
    n: opt.Count = 10,
    model: opt.ModelPath = opt.MODEL,
    as_json: opt.Json = False,
    output: opt.Output = None,
) -> None:
    """List the items that the same people watch and like."""
    check_output(output, model)
    recommender = recsys.Recommender.load(model)
    rows = recommender.similar(title_or_id, n)
    for title in recommender.matcher.namesakes(title_or_id):
        notify(f"{title_or_id!r} was taken as an id. For the item of that name, give {title!r}.")
    notify(
        f"Like {_label(recommender.items.row(recommender.matcher.find(title_or_id), named=True))}:"
    )
    if not deliver([rows], as_json, output):
        print_table(
            ["item", "title", "similarity", "genres"],
            [
                (r["item"], r["title"], f"{r['similarity']:.2f}", ", ".join(r["genres"]))
                for r in rows.to_dicts()
            ],
        )


def factors(
    user: opt.User = None,
    ratings: opt.OwnRatings = None,
    profile: opt.ProfileName = None,
    n: Annotated[int, Option("-n", min=1, help="How many factors to print for people.")] = 8,
    model: opt.ModelPath = opt.MODEL,
    as_json: opt.Json = False,
    output: opt.Output = None,
    scale: sources.Scale = None,
    encoding: sources.Encoding = None,
) -> None:
    """Say what each factor means, or where one person stands on them."""
    check_output(output, ratings, model)
    recommender = recsys.Recommender.load(model)
    if user is None and ratings is None and profile is None:
        rows = recommender.factors()
        if not deliver([rows], as_json, output):
            for row in rows.head(n).to_dicts():
                _print_factor(row)
    else:
        _show_taste(
            taste_of(recommender, user, ratings, profile, scale, encoding), n, as_json, output
        )
    if not recommender.rank:
        notify("This model has rank 0: biases alone, and no factors.")
    elif recommender.rank > n and not (as_json or output):
        notify(f"These are the first {n} of {recommender.rank} factors; -n shows more.")


def _show_taste(taste: "recsys.Taste", n: int, as_json: bool, output: Path | None) -> None:
    places, genres = taste.factors(), taste.genres()
    if output:
        as_rows = genres.select(name="genre", points="affinity")
        deliver([pl.concat([places, as_rows], how="diagonal")], False, output)
    if as_json:
        own = {"user": taste.user, "generosity": taste.generosity}
        print_json(own | {"factors": places.to_dicts(), "genres": dict(genres.rows())})
    if as_json or output:
        return
    say(f"In rating points against the average user. Overall: {taste.generosity:+.2f}.", "")
    rows = [
        (k, name, f"{place:+.1f}", f"{points:+.2f}") for k, name, place, points in places.rows()
    ]
    print_table(["factor", "high end vs low end", "deviations", "points"], rows[:n])
    if len(genres):
        say("")
        print_table(["genre", "points"], [(name, f"{value:+.2f}") for name, value in genres.rows()])


def _print_factor(row: dict[str, Any]) -> None:
    say(f"{row['factor']}. {row['name']}: {row['variance_share']:.1%} of the factors' variance")
    for end in ("high", "low"):
        clique = f"   {end} end: {row[f'{end}_users']:,} users"
        tastes = ", ".join(row[f"{end}_tastes"])
        say(clique + (f", who favour {tastes}" if tastes else ""))
        sided = [pair for pair in row["genres"].items() if (pair[1] > 0) == (end == "high")]
        leaning = sorted(sided, key=lambda pair: -abs(pair[1]))[:3]
        if leaning:
            say("      " + ", ".join(f"{genre} {value:+.2f}" for genre, value in leaning))
        say(*(f"      {title}" for title in row[end][:3]))
    say("")


def _print_picks(picks: pl.DataFrame, everyone: bool) -> None:
    rows = [
        (
            r["user"] if everyone else "",
            r["rank"],
            r["item"],
            r["title"],
            *_guess(r),
            ", ".join(r["genres"]),
        )
        for r in picks.to_dicts()
    ]
    if rows:
        print_table(["user", "#", "item", "title", "predicted", "80% range", "genres"], rows)


def _print_reasons(picks: pl.DataFrame, everyone: bool) -> None:
    for row in picks.to_dicts():
        whose = f"For {row['user']}: " if everyone else ""
        say(
            "{}{}. {}: predicted {}, likely {}".format(
                whose, row["rank"], _label(row), *_guess(row)
            )
        )
        say(f"   {row['baseline']:6.2f}  baseline")
        for term in row["because"]:
            say(f"   {term['effect']:+6.2f}  {_label(term)}, rated {term['rating']:g}")
        if row["others"]:
            say(f"   {row['others']:+6.2f}  all other ratings")
        if row["watched"]:
            say(f"   A likely watch after {'; '.join(map(_label, row['watched']))}")
        say("")


def _pair(row: dict[str, Any]) -> tuple[str, ...]:
    unknown = " and ".join(side for side in ("user", "item") if not row[f"known_{side}"])
    return row["user"], row["item"], *_guess(row), unknown


def _guess(row: dict[str, Any]) -> tuple[str, str]:
    return f"{row['prediction']:.2f}", f"{row['low']:.2f} to {row['high']:.2f}"


def _label(row: dict[str, Any]) -> str:
    return row["title"] or row["item"]


def _years(text: str | None) -> tuple[int | None, int | None] | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"\s*(\d{4})?\s*([-–:]|\.\.)?\s*(\d{4})?\s*", text)):
        raise RecsysError(f"Cannot read the years {text!r}. Write 1994, 1990-1999, 2010- or -1970.")
    first, last = (int(year) if year else None for year in found.group(1, 3))
    return first, last if found[2] or last else first
