"""The options that say what to read and how, and what the terminal is told of it."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import recsys
from recsys.cli.options import flag
from recsys.cli.output import counted, notify
from recsys.errors import worded

Data = Annotated[
    str | None,
    Argument(
        metavar="[DATA]",
        help="Ratings or other events: a file, a folder, a glob, a zip, a database URI, or the "
        "name of a downloaded set. Left out, it is the bundled sample.",
    ),
]
Items = Annotated[
    str | None,
    Option(metavar="FILE", help="Item ids with titles and any other details: a file or a URI."),
]
Scale = Annotated[
    tuple[float, float] | None, Option(metavar="LOW HIGH", help="The scale of the file's ratings.")
]
Encoding = Annotated[str | None, Option(help="The file's encoding. Left out, it is detected.")]
"""Of one person's own file."""


def open_model(path: Path) -> "recsys.Recommender":
    """Open a model with what its journal adds, so that a command agrees with the service."""
    with recsys.ModelStore(path, notify) as store:
        return store.load()


def read(source: str | Path | None, **options: Any) -> "recsys.Events":
    """Call `load_ratings`, and print its notices and a line on what was read."""
    events = recsys.load_ratings(source, **options)
    what = counted(len(events), "events")
    if events.scale:
        count, (low, high) = events.rating_count, events.scale
        ratings = f"{counted(count, 'ratings')} from {low:g} to {high:g}"
        what = ratings if count == len(events) else f"{what} with {ratings}"
    guests, items = int(events.guests.sum()), counted(events.shape[1], "items")
    people = {"users": events.shape[0] - guests, "guests": guests}
    users = " and ".join(counted(n, who) for who, n in people.items() if n) or "0 users"
    where = "on" if options.get("like") else "in a catalogue of"
    notify(*map(with_flags, events.notices), f"Read {what}, by {users}, {where} {items}.")
    return events


def with_flags(notice: str) -> str:
    return worded(notice, flag)
