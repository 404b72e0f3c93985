"""`import`, `rate`, `suggest` and `profile`: a person's own ratings."""

from pathlib import Path
from typing import Annotated

import polars as pl
from typer import Argument, Option

import recsys
from recsys.cli import options as opt
from recsys.cli import sources
from recsys.cli.output import check_output, deliver, notify, print_table, say
from recsys.errors import RecsysError

Name = Annotated[str, Argument(help="The profile's name.")]


def import_(
    file: Annotated[
        Path, Argument(help="A Letterboxd, IMDb or MovieLens export, or a plain list.")
    ],
    profile: Annotated[str | None, Option(metavar="NAME", help="Keep the films here.")] = None,
    model: opt.ModelPath = opt.MODEL,
    as_json: opt.Json = False,
    output: opt.Output = None,
    scale: sources.Scale = None,
    encoding: sources.Encoding = None,
) -> None:
    """Match your own ratings to the model's catalogue, and keep them in a profile."""
    check_output(output, file, model)
    recommender = recsys.Recommender.load(model)
    films = recsys.read_export(file, scale=scale, encoding=encoding)
    matches = recommender.match(films)
    if profile is not None:
        recsys.Profile(profile).add(recommender.matcher.pinned(films, recommender.scale))
    rows = matches.join(
        recommender.items.select("item", matched="title"),
        on="item",
        how="left",
        maintain_order="left",
    ).select(
        pl.coalesce("title", "id"),
        "year",
        "status",
        "item",
        "matched",
        "kind",
        "candidates",
        rating="value",
    )
    if not deliver([rows], as_json, output):
        lines = []
        for row in rows.to_dicts():
            choices = " or ".join(f"{one['title']} [{one['item']}]" for one in row["candidates"])
            rating = row["kind"] if row["rating"] is None else f"{row['rating']:.3g}"
            lines.append(
                (
                    row["title"],
                    row["year"],
                    rating,
                    row["status"],
                    row["matched"] or choices or row["item"],
                )
            )
        out_of = f"out of {recommender.scale[1]:g}"
        print_table(["title", "year", out_of, "status", "in the catalogue"], lines)
    notify(*recsys.import_notices(matches, recommender.items))
    if profile is None:
        notify("Nothing was saved. Add --profile NAME to keep these; the app's profile is `me`.")
    else:
        notify(f"Saved. Next: recsys recommend --profile {profile}")


def rate(
    title_or_id: Annotated[str, Argument(help="An item's title or id.")],
    rating: Annotated[str, Argument(help="A number, or `watched`, `watchlist` or `remove`.")],
    profile: Annotated[str, Option(metavar="NAME", help="Where to keep it.")] = "me",
    model: opt.ModelPath = opt.MODEL,
) -> None:
    """Add, change or remove one rating in a profile."""
    from recsys.personal.films import FILM_SCHEMA, is_called

    recommender, saved = recsys.Recommender.load(model), recsys.Profile(profile)
    kind, value = _kind_and_value(rating)
    stored = recommender.match(saved.films() if saved.exists() else FILM_SCHEMA.to_frame())
    named = stored.filter(is_called(title_or_id))
    if kind == "remove" and len(named) == 1:  # it need not be in the catalogue
        saved.remove(stored.filter(item=named["item"][0]) if named["item"][0] else named)
        return say(f"{named['title'][0]}: removed from the profile {profile}.")

    film = recommender.items.row(recommender.matcher.find(title_or_id), named=True)
    label, earlier = film["title"] or film["item"], stored.filter(item=film["item"])
    if others := recommender.matcher.namesakes(title_or_id):
        raise RecsysError(
            f"{title_or_id!r} is the id of {label}, and the name of {' and '.join(others)}. "
            "Give the title with its year."
        )
    if kind == "remove":
        if earlier.is_empty():
            raise RecsysError(
                f"{label} is not in the profile. `recsys profile export {profile}` shows what is."
            )
        saved.remove(earlier)
        return say(f"{label}: removed from the profile {profile}.")
    if kind != "rated" and "rated" in earlier["kind"]:
        raise RecsysError(f"{label} has a rating, which would be lost. Remove it first.")
    saved.replace(earlier, recommender.matcher.film(film["item"], kind, value, recommender.scale))
    say(f"{label}: {rating}, in the profile {profile}.")


def _kind_and_value(rating: str) -> tuple[str, float | None]:
    if rating.lower() in ("watched", "watchlist", "remove"):
        return rating.lower(), None
    try:
        return "rated", float(rating.replace(",", "."))
    except ValueError:
        raise RecsysError(f"{rating!r} is not a number, watched, watchlist or remove.") from None


def suggest(
    user: opt.User = None,
    ratings: opt.OwnRatings = None,
    profile: opt.ProfileName = None,
    n: opt.Count = 10,
    model: opt.ModelPath = opt.MODEL,
    as_json: opt.Json = False,
    output: opt.Output = None,
    scale: sources.Scale = None,
    encoding: sources.Encoding = None,
) -> None:
    """Say what to rate next: probably seen, and telling the model most."""
    check_output(output, ratings, model)
    rows = taste_of(
        recsys.Recommender.load(model), user, ratings, profile, scale, encoding
    ).to_rate(n)
    if user is None and ratings is None and profile is None:
        notify("These are for someone with no ratings. For your own, add --profile NAME.")
    if not deliver([rows], as_json, output):
        print_table(
            ["item", "title", "genres"],
            rows.select("item", "title", pl.col("genres").list.join(", ")).rows(),
        )


def list_profiles(as_json: opt.Json = False) -> None:
    """List the saved profiles."""
    rows = recsys.list_profiles()
    if not deliver([rows], as_json, None):
        print_table(rows.columns, rows.rows())


def export_profile(name: Name, as_json: opt.Json = False, output: opt.Output = None) -> None:
    """Print a profile, or write it as a file that `import` reads."""
    check_output(output)
    films = recsys.Profile(name).films()
    if not deliver([films], as_json, output):
        shown = films.select(pl.coalesce("title", "id"), "year", "kind", "rating", out_of="high")
        print_table(["title", "year", "kind", "rating", "out of"], shown.rows())


def delete_profile(name: Name) -> None:
    """Delete a profile for good."""
    recsys.Profile(name).delete()
    say(f"Deleted the profile {name}.")


def taste_of(
    recommender: "recsys.Recommender",
    user: str | None,
    ratings: Path | None,
    profile: str | None,
    scale: tuple[float, float] | None,
    encoding: str | None,
) -> "recsys.Taste":
    """A trained user or a newcomer, with a profile's films and then a file's on top."""
    taste, films = recommender.taste(user), []
    if profile is not None:
        films.append(recsys.Profile(profile).films())
    if ratings is not None:
        films.append(recsys.read_export(ratings, scale=scale, encoding=encoding))
    if films:
        matches = recommender.match(pl.concat(films))
        notify(*recsys.import_notices(matches, recommender.items))
        if len(matches) and not matches["item"].count():
            raise RecsysError(
                "None of those films is in this model, so a list would not be yours. "
                "`recsys import FILE` shows what became of each."
            )
        taste.take_in(matches)
    return taste
