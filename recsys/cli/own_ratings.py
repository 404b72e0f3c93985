"""`import`, `rate`, `dislike`, `suggest` and `profile`: a person's own ratings."""

import sys
from pathlib import Path
from shlex import quote
from typing import Annotated, Any

import polars as pl
from typer import Argument, Option

import recsys
from recsys.cli import options as opt
from recsys.cli import sources
from recsys.cli.output import check_output, deliver, notify, print_table, say
from recsys.cli.serving import dislike_for_user
from recsys.errors import RecsysError

Name = Annotated[str, Argument(help="The profile's name.")]
Number = Annotated[
    int | None,
    Option("--change", metavar="N", min=1, max=10**11, help="Another, from `profile history`."),
]


def import_(
    files: Annotated[
        list[Path],
        Argument(help="Letterboxd, IMDb, Trakt, MovieLens or Goodreads exports, or plain lists."),
    ],
    profile: Annotated[str | None, Option(metavar="NAME", help="Keep the films here.")] = None,
    model: opt.ModelPath = opt.MODEL,
    as_json: opt.Json = False,
    output: opt.Output = None,
    scale: sources.Scale = None,
    encoding: sources.Encoding = None,
) -> None:
    """Match your own ratings to the catalogue, and keep them."""
    check_output(output, *files, model)
    recommender = sources.open_model(model)
    ledger = recsys.Ledger(recommender, profile)
    report = ledger.report(ledger.import_file([*files], scale=scale, encoding=encoding).id)
    _show(report, as_json, output)
    _notify_of_import(report, recommender.items)
    if profile is None:
        notify("Nothing was saved. Add --profile NAME to keep these; the app's profile is `me`.")
        return
    replaced, kept = map(report["outcome"].to_list().count, ("replaced", "kept"))
    if replaced or kept:
        notify(
            f"{replaced:,} replaced, and {kept:,} kept because the profile's entry is newer or "
            f"says more. To take it back: recsys profile undo {quote(profile)}"
        )
    notify(f"Saved. Next: recsys recommend --profile {quote(profile)}")


def _show(report: pl.DataFrame, as_json: bool, output: Path | None) -> None:
    rows = report.select(
        *("title", "year", "status", "item", "matched", "kind", "candidates"),
        *(
            pl.col("value").alias("rating"),
            "outcome",
            "was",
            pl.col("was_value").alias("was_rating"),
        ),
    )
    if deliver([rows], as_json, output):
        return
    lines = []
    for row in rows.to_dicts():
        choices = " or ".join(map(_candidate, row["candidates"]))
        found = recsys.display_title(row["matched"] or "") or choices or row["item"]
        before = _said(row["was"], row["was_rating"])
        change = f"{row['outcome']} {before}" if row["outcome"] in ("replaced", "kept") else None
        mark = _said(row["kind"], row["rating"])
        title = recsys.display_title(row["title"])
        lines.append((title, row["year"], mark, row["status"], change, found))
    print_table(["title", "year", "rating", "status", "in the profile", "in the catalogue"], lines)


def _said(kind: str, rating: float | None) -> str:
    return kind if rating is None else f"{rating:.3g}"


def _candidate(item: dict[str, Any]) -> str:
    facts = [f"id {item['item']}", "/".join(item["genres"][:2]), f"{item['ratings']:,} had it"]
    facts += [f"tt{item['imdb']:07}"] if item["imdb"] else []
    return f"{recsys.display_title(item['title'] or '')} [{', '.join(filter(None, facts))}]"


def rate(
    title_or_id: Annotated[str, Argument(help="An item's title or id.")],
    rating: Annotated[str, Argument(help="A number, or `watched`, `watchlist` or `remove`.")],
    absent: Annotated[
        bool, Option("--absent", help="Keep a title that the model's catalogue lacks.")
    ] = False,
    profile: Annotated[str, Option(metavar="NAME", help="Where to keep it.")] = "me",
    model: opt.ModelPath = opt.MODEL,
) -> None:
    """Add, change or remove one rating in a profile."""
    ledger = recsys.Ledger(sources.open_model(model), profile)
    actions = {"watched": ledger.mark_seen, "watchlist": ledger.add_to_watchlist}
    action = (actions | {"remove": ledger.remove}).get(word := rating.lower())
    try:
        item = (
            ledger.lacking(title_or_id, insist=True)
            if absent
            else ledger.find(title_or_id, stored=word == "remove")
        )
    except RecsysError as error:
        if not absent and word != "remove":
            error.remedies["absent"] = "\nIf the catalogue lacks it, keep it all the same"
        raise
    change = action(item) if action else ledger.rate(item, _number(rating))
    say(f"{change.summary}, in the profile {profile}.")


def dislike(
    items: Annotated[list[str], Argument(metavar="ITEM...", help="Titles or ids.")],
    undo: Annotated[bool, Option("--undo", help="Let them be listed again.")] = False,
    profile: Annotated[str, Option(metavar="NAME", help="Where to keep it.")] = "me",
    user: opt.User = None,
    model: opt.ModelPath = opt.MODEL,
) -> None:
    """Say "not interested". These items are then never listed for you, or for a --user."""
    if user is not None:
        return dislike_for_user(model, user, items, undo)
    ledger = recsys.Ledger(sources.open_model(model), profile)
    found = dict.fromkeys(str(ledger.find(item)) for item in items)
    for item in found:
        if undo and not (item in ledger.marks and ledger.marks[item].kind == "disliked"):
            raise RecsysError(f"The profile {profile} does not say “not interested” of {item!r}.")
    for item in found:
        change = ledger.remove(item) if undo else ledger.dislike(item)
        say(f"{change.summary}, in the profile {profile}.")


def _number(rating: str) -> float:
    try:
        return float(rating.replace(",", "."))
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
    """Say what to rate next. These are probably seen, and tell the model most."""
    check_output(output, ratings, model)
    recommender = sources.open_model(model)
    rows = taste_of(recommender, user, ratings, profile, scale, encoding).to_rate(n)
    if user is None and ratings is None and profile is None:
        notify("These are for someone with no ratings. For your own, add --profile NAME.")
    if not deliver([rows], as_json, output, recommender.empty_columns):
        print_table(
            ["item", "title", "genres"],
            [
                (item, recsys.display_title(title or ""), ", ".join(genres))
                for item, title, genres in rows.select("item", "title", "genres").rows()
            ],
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
        name_or_id = pl.coalesce("title", "id", "isbn", "imdb", "tmdb")
        shown = films.select(
            name_or_id, "year", "kind", "rating", "high", pl.col("date").str.head(10)
        )
        print_table(
            ["title", "year", "kind", "rating", "out of", "date"],
            [(recsys.display_title(title), *rest) for title, *rest in shown.rows()],
        )


def history(name: Name = "me", n: opt.Count = 20, as_json: opt.Json = False) -> None:
    """List a profile's last changes."""
    saved = recsys.Profile(name)
    saved.require()
    changes = saved.changes(n)
    rows = pl.DataFrame(changes, ["id", "date", "summary", "can_undo", "undone"])
    if not deliver([rows], as_json, None):
        shown = [(x.id, x.date[:16], x.summary + " (undone)" * x.undone) for x in changes]
        print_table(["change", "date (UTC)", "what"], shown)


def undo(name: Name = "me", change: Number = None) -> None:
    """Take back the latest change, an import included. Again, and it takes the one before."""
    say(f"{recsys.Profile(name).undo(change).summary}.")


def report(
    name: Name = "me", change: Number = None, as_json: opt.Json = False, output: opt.Output = None
) -> None:
    """Show again what the latest import did."""
    check_output(output)
    saved = recsys.Profile(name)
    _show(saved.report(change), as_json, output)
    if next(x for x in saved.changes(sys.maxsize, imports=True) if change in (None, x.id)).undone:
        notify("This import has been undone since.")


def carry_over(
    name: Name = "me", model: opt.ModelPath = opt.MODEL, as_json: opt.Json = False
) -> None:
    """Copy ratings from other catalogues to this model's items of the same titles."""
    recsys.Profile(name).require()
    ledger = recsys.Ledger(sources.open_model(model), name)
    _show(ledger.report(ledger.carry_over().id), as_json, None)
    notify(f"Saved. To take it back: recsys profile undo {quote(name)}")


def settle(
    title: Annotated[str, Argument(help="An ambiguous or absent title, as it was imported.")],
    item: Annotated[str, Argument(help="The id or title of the item that it is, or `none`.")],
    profile: Annotated[str, Option(metavar="NAME", help="Where it is kept.")] = "me",
    model: opt.ModelPath = opt.MODEL,
) -> None:
    """Say which item an ambiguous or absent title is."""
    ledger = recsys.Ledger(sources.open_model(model), profile)
    doubts = [doubt for doubt in (*ledger.doubts, *ledger.absent) if doubt.entry.is_called(title)]
    if len(doubts) != 1:
        waiting = "".join(f"\n  {doubt.entry.label}" for doubt in doubts or ledger.doubts)
        unknown = f"No ambiguous or absent title is called {title!r}."
        raise RecsysError(f"Name one of these:{waiting}" if waiting else unknown)
    chosen = None if item.lower() == "none" else ledger.model.matcher.find(item)
    known = None if chosen is None else ledger.model.matcher.ids[chosen]
    say(f"{ledger.settle(doubts[0].key, known).summary}.")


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
    """Start from a trained user or a newcomer, and add a profile's films and then a file's."""
    taste, films = recommender.taste(user), []
    if profile is not None:
        films.append(recsys.Profile(profile).films())
    if ratings is not None:
        films.append(recsys.read_export(ratings, scale=scale, encoding=encoding))
    if films:
        matches = recommender.match(pl.concat(films))
        _notify_of_import(matches, recommender.items)
        unmatched = profile is not None and matches["item"].has_nulls()
        if unmatched and (elsewhere := recsys.Ledger(recommender, profile).elsewhere):
            notify(
                f"Ratings from another catalogue do not count here. To copy the {len(elsewhere):,} "
                f"with the same titles, run: recsys profile carry {quote(str(profile))}"
            )
        if len(matches) and not matches["item"].count():
            raise RecsysError(
                "None of those films is in this model, so a list would not be yours. "
                "`recsys import FILE` shows what became of each."
            )
        taste.take_in(matches)
    return taste


def _notify_of_import(matches: pl.DataFrame, items: pl.DataFrame) -> None:
    counts, *newer = recsys.import_notices(matches, items)
    if newer and items.select("year").max().item() < 2023:
        newer[0] += (
            " For films up to 2023, run `recsys download ml-32m`, then `recsys train ml-32m`."
        )
    notify(counts, *newer)
