"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from recsys import SOLVER_NAMES

MODEL = Path("model.recsys")
Group = dict[str, tuple[Any, Any]]
"""Options by the name of the API's keyword, each with its annotation and its default."""


def with_groups(**groups: Group) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command some groups of options. It gets each group as one dictionary."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(**given: Any) -> None:
            grouped = {
                key: {name: given.pop(name) for name in group} for key, group in groups.items()
            }
            command(**given, **grouped)

        own = [p for p in signature(command).parameters.values() if p.name not in groups]
        added = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=kind)
            for group in groups.values()
            for name, (kind, default) in group.items()
        ]
        run.__signature__ = Signature(own + added)  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in own + added}
        return run

    return decorate


def flag(option: str) -> str:
    """What sets one of the API's keywords here."""
    return _FLAGS.get(option, "--" + option.replace("_", "-"))


_FLAGS = {
    "ratings": "--no-ratings",
    "ranking": "--no-ranking",
    "source": "--from",
    "folder": "--dir",
}


def rank_of(text: str) -> int | str:
    return int(text) if text.isdecimal() else text.lower()


Rank = Annotated[str, Option(metavar="auto|N", help="The number of factors.")]
Solver = Annotated[str, Option(metavar="NAME", help=f"One of {', '.join(SOLVER_NAMES)}.")]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Threads = Annotated[int | None, Option(help="Left out, all cores.")]
CLUSTER: Group = {
    "cluster": (
        Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler, or `local`.")],
        None,
    ),
    "shared_folder": (
        Annotated[Path | None, Option(help="A folder that the cluster's workers can read.")],
        None,
    ),
}
FITTING: Group = {
    "penalty": (
        Annotated[float | None, Option(help="For als and cd. Left out, it is chosen.")],
        None,
    ),
    "plain": (
        Annotated[bool, Option("--plain", help="The factors alone: no drift or neighbours.")],
        False,
    ),
    "sweeps": (
        Annotated[int | None, Option(help="Stop after this many, not at convergence.")],
        None,
    ),
    "features": (
        Annotated[int | None, Option(help="The size of the who-rated-what embedding; 0 for none.")],
        None,
    ),
    "ranking": (
        Annotated[bool, Option(help="Learn the lists. Predicted ratings do without it.")],
        True,
    ),
    "text": (
        Annotated[bool, Option("--text", help="Read descriptions with the sentence model.")],
        False,
    ),
    "seed": (Seed, 0),
    "threads": (Threads, None),
    **CLUSTER,
}

ModelPath = Annotated[Path, Option("--model", help="The model file.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
Output = Annotated[Path | None, Option(help="Write the table as .csv or .parquet.")]
Report = Annotated[Path | None, Option(help="Write charts as one .html page.")]
Count = Annotated[int, Option("-n", help="The length of the list.")]

User = Annotated[str | None, Option(metavar="ID", help="A user whom the model was trained on.")]
OwnRatings = Annotated[
    Path | None,
    Option("--ratings", help="A Letterboxd, IMDb or MovieLens export, or titles with ratings."),
]
ProfileName = Annotated[str | None, Option("--profile", metavar="NAME", help="Saved ratings.")]

Again = Annotated[bool, Option("--again", help="Let a list hold what the person has had before.")]
Among = Annotated[Path | None, Option(metavar="FILE", help="Only the item ids in this file.")]
FILTERS: Group = {
    "genre": (
        Annotated[list[str] | None, Option(help="Only this genre; repeat it for more.")],
        None,
    ),
    "without_genre": (
        Annotated[list[str] | None, Option(help="Not this genre; repeatable.")],
        None,
    ),
    "years": (Annotated[str | None, Option(help="Such as 1994, 1990-1999, 2010- or -1970.")], None),
    "among": (Among, None),
    "exclude": (
        Annotated[Path | None, Option(metavar="FILE", help="Not the item ids in this file.")],
        None,
    ),
    "where": (
        Annotated[
            str | None,
            Option(
                metavar="SQL", help="A condition on the items file's columns, such as 'price < 20'."
            ),
        ],
        None,
    ),
}
