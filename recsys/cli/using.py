"""`predict` and `recommend`."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from typer import Argument, Option

import recsys
from recsys.cli import options as opt
from recsys.cli import sources
from recsys.cli.output import check_output, deliver, notify, print_table
from recsys.cli.own_ratings import taste_of
from recsys.cli.showing import guess, print_picks, print_reasons
from recsys.errors import RecsysError

_PAIRS = opt.group(recsys.ReadingOptions, "user_column", "item_column", "time_column", "encoding")


@opt.with_groups(reading=_PAIRS)
def predict(
    pairs: Annotated[Path, Argument(help="A table with a user and an item in each row.")],
    model: opt.ModelPath = opt.MODEL,
    as_json: opt.Json = False,
    output: opt.Output = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Predict ratings, each with its 80% interval."""
    check_output(output, pairs, model)
    rows = sources.open_model(model).predict(pairs, **reading)
    if unknown := len(rows.filter(~(pl.col("known_user") & pl.col("known_item")))):
        notify(f"{unknown:,} of {len(rows):,} rows have an unknown id; the priors answer them.")
    if not deliver([rows], as_json, output):
        print_table(
            ["user", "item", "predicted", "80% range", "unknown"], map(_pair, rows.to_dicts())
        )


@opt.with_groups(shaping=opt.LISTS, sharing=opt.CLUSTER)
def recommend(
    user: Annotated[
        list[str] | None, Option(metavar="ID", help="A trained user. Repeat it for a group.")
    ] = None,
    profile: Annotated[
        list[str] | None, Option(metavar="NAME", help="Saved ratings. Repeat it for a group.")
    ] = None,
    ratings: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE", help="A personal export, or titles with ratings. Repeat it for a group."
        ),
    ] = None,
    basket: Annotated[
        list[str] | None, Option(metavar="ITEM", help="An item in the cart; repeatable.")
    ] = None,
    everyone: Annotated[bool, Option("--all", help="Every trained user.")] = False,
    users: Annotated[
        Path | None,
        Option(metavar="FILE", help="With --all, only these users, such as an audience."),
    ] = None,
    cap: Annotated[
        str | None,
        Option(
            metavar="N|COLUMN",
            help="With --all, the most people who may get one item, or a column that says.",
        ),
    ] = None,
    n: opt.Count = 10,
    watchlist: Annotated[bool, Option("--watchlist", help="Rank your watchlist.")] = False,
    model: opt.ModelPath = opt.MODEL,
    as_json: opt.Json = False,
    output: opt.Output = None,
    scale: sources.Scale = None,
    encoding: sources.Encoding = None,
    *,
    shaping: dict[str, Any],
    sharing: dict[str, Any],
) -> None:
    """List what someone will like, or what completes a basket."""
    about, pin, offset = shaping["about"], shaping["pin"], shaping["offset"]
    someone = any((user, profile, ratings, basket))
    if everyone == someone and (someone or about is None):
        raise RecsysError(
            "Say for whom: --user ID, --profile NAME, --ratings FILE or --basket ITEM; or else "
            "--all. --about TEXT needs nobody."
        )
    if sharing["cluster"] and not everyone:
        raise RecsysError("A cluster shares only the lists of --all. Leave out --cluster.")
    if (users or cap is not None) and not everyone:
        raise RecsysError("--users and --cap shape the lists of --all. Add it, or leave them out.")
    check_output(output, *ratings or (), users, shaping["among"], *shaping["exclude"] or (), model)
    recommender = sources.open_model(model)
    asked = filters_of(recommender, shaping)
    if about is not None and (understood := recommender.understand(about))["used"]:
        notify(understood["message"])
    asked["pin"] = pin and [item_named(recommender, text)["item"] for text in pin]
    people = _people(recommender, user or [], profile or [], ratings or [], scale, encoding)
    if watchlist:
        if not (listed := {item for person in people for item in person.watchlist}):
            raise RecsysError(
                "No film of a watchlist is in this model. Import one with your ratings."
            )
        asked["among"] = _narrowed(asked["among"], listed)
    frames: Iterable[pl.DataFrame]
    if everyone:
        asked["cap"] = int(cap) if cap and re.fullmatch(r"-?\d{1,18}", cap) else cap
        asked["users"] = users and _known_users(recommender, users)
        frames = _shared(recommender.recommend_all(n, **asked), **sharing)
        frames = frames if cap is None else _counted(frames, n)
    else:
        items = basket and [item_named(recommender, text)["item"] for text in basket]
        frames = [picks := recommender.recommend(people, n, basket=items, **asked)]
        if basket and recommender.summary()["cart"] == "due":
            notify("This model has not learned to complete baskets. Run `recsys update --retrain`.")
        if picks.is_empty() and offset:
            notify(f"The list has no picks after the first {offset:,}.")
        elif picks.is_empty():
            notify("Nothing is left to recommend: no unseen item passes the filters.")
    if not deliver(frames, as_json, output, recommender.empty_columns):
        for frame in frames:
            (print_reasons if asked["explain"] else print_picks)(frame, everyone)


def _people(
    recommender: "recsys.Recommender",
    users: list[str],
    profiles: list[str],
    files: list[Path],
    scale: tuple[float, float] | None,
    encoding: str | None,
) -> list["recsys.Taste"]:
    """One of each option together describe one person. Once any is repeated, each is someone."""
    if not any((users, profiles, files)):
        return []
    if max(len(users), len(profiles), len(files)) == 1:
        user, profile = (given[0] if given else None for given in (users, profiles))
        return [taste_of(recommender, user, files[0] if files else None, profile, scale, encoding)]
    named = {name: taste_of(recommender, None, None, name, scale, encoding) for name in profiles}
    named |= {str(file): taste_of(recommender, None, file, None, scale, encoding) for file in files}
    for name, taste in named.items():
        taste.name = name
    return [*map(recommender.taste, dict.fromkeys(users)), *named.values()]


def _known_users(recommender: "recsys.Recommender", path: Path) -> list[str]:
    users = recsys.load_users(path, like=recommender.events)
    if unknown := {*users} - {*recommender.users}:
        notify(
            f"The model does not know {len(unknown):,} of the {len(users):,} users of {path}, "
            f"such as {min(unknown)!r}. They get no list."
        )
    return users


def item_named(recommender: "recsys.Recommender", text: str) -> dict[str, Any]:
    for other in recommender.matcher.namesakes(text):
        notify(f"{text!r} was taken as an id. For the item of that name, give {other!r}.")
    return recommender.items.row(recommender.matcher.find(text), named=True)


def _shared(
    frames: Iterable[pl.DataFrame], cluster: str | None, shared_folder: Path | None
) -> Iterator[pl.DataFrame]:
    with recsys.using_cluster(cluster, shared_folder):
        yield from frames


def _counted(frames: Iterable[pl.DataFrame], n: int) -> Iterator[pl.DataFrame]:
    """Pass on capped lists, and then say how many there were, as stock may have run out."""
    listed = full = 0
    for frame in frames:
        listed, full = listed + len(frame.filter(rank=1)), full + len(frame.filter(rank=n))
        yield frame
    notify(f"Within the cap, {listed:,} user(s) get a list, of whom {full:,} get a full one.")


def filters_of(recommender: "recsys.Recommender", given: dict[str, Any]) -> dict[str, Any]:
    """The options as the API takes them: with the ids that their files hold."""
    among = given["among"] and recsys.load_ids(given["among"], like=recommender.events)
    files = [recsys.load_ids(path, like=recommender.events) for path in given["exclude"] or ()]
    common = [item for ids in files if isinstance(ids, list) for item in ids]
    if not (own := [ids for ids in files if isinstance(ids, pl.DataFrame)]):
        return given | {"among": among, "exclude": common if files else None}
    if common:  # `exclude` holds each user's own, so what nobody may have comes out of `among`
        among = _narrowed(among, {*recommender.items["item"]} - {*common})
    return given | {"among": among, "exclude": pl.concat(own)}


def _narrowed(among: Any, items: set[str]) -> Any:
    """What is left of an `among`, of either kind or none, if only these `items` may be listed."""
    if isinstance(among, pl.DataFrame):
        return among.filter(pl.col("item").is_in(items))
    return items if among is None else items & {*among}


def _pair(row: dict[str, Any]) -> tuple[str, ...]:
    unknown = " and ".join(side for side in ("user", "item") if not row[f"known_{side}"])
    return row["user"], row["item"], *guess(row), unknown
