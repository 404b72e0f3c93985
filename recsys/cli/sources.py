"""The options that say what to read and how, and what the terminal is told of it."""

import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import recsys
from recsys.cli.options import Group, flag
from recsys.cli.output import counted, notify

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
Missing = Annotated[
    list[str] | None,
    Option(metavar="VALUE", help='A code for "no value"; repeatable. `none`: all values are real.'),
]
Meanings = Annotated[
    list[str] | None,
    Option(
        metavar="KIND=MEANING",
        help="What a kind or a status means: had, interest, shown, dislike, undo or ignore. "
        "Repeatable.",
    ),
]
Encoding = Annotated[str | None, Option(help="The files' encoding. Left out, it is detected.")]
UserColumn = Annotated[str | None, Option(help="The name or number of the column of users.")]
ItemColumn = Annotated[str | None, Option(help="The same for items.")]
TimeColumn = Annotated[str | None, Option(help="The same for dates.")]


def _text(meaning: str, metavar: str | None = None) -> tuple[Any, None]:
    return Annotated[str | None, Option(help=meaning, metavar=metavar)], None


READING: Group = {
    "user_column": (UserColumn, None),
    "item_column": (ItemColumn, None),
    "rating_column": _text("The same for ratings."),
    "time_column": (TimeColumn, None),
    "weight_column": _text("The same for counts, quantities or durations."),
    "event_column": _text("The same for kinds of event, such as view or purchase."),
    "basket_column": _text("The same for the order or session that a row belongs to."),
    "meaning": (Meanings, None),
    "ratings": (Annotated[bool, Option(help="Without them, each row is a plain event.")], True),
    "missing": (Missing, None),
    "scale": (Scale, None),
    "encoding": (Encoding, None),
    "query": _text("What to read, if DATA is a database.", "SQL"),
    "items_query": _text("The same for the items. Without --items, it asks DATA.", "SQL"),
    "items_id_column": _text("The column of ids in the items file."),
    "items_title_column": _text("The column of titles in the items file."),
}


def read(source: str | Path | None, **options: Any) -> "recsys.Events":
    """`load_ratings`, with its notices and a line on what was read."""
    events = recsys.load_ratings(source, **options)
    what = counted(len(events), "events")
    if events.scale:
        count, (low, high) = events.matrix.nnz, events.scale
        ratings = f"{counted(count, 'ratings')} from {low:g} to {high:g}"
        what = ratings if count == len(events) else f"{what} with {ratings}"
    guests, items = int(events.guests.sum()), counted(events.shape[1], "items")
    people = {"users": events.shape[0] - guests, "guests": guests}
    users = " and ".join(counted(n, who) for who, n in people.items() if n) or "0 users"
    where = "on" if options.get("like") else "in a catalogue of"
    notify(*map(with_flags, events.notices), f"Read {what}, by {users}, {where} {items}.")
    return events


def with_flags(notice: str) -> str:
    """A notice names an option as a keyword, as in "with meaning=." or 'with where="..."'."""
    keywords = rf"(?<=with )({'|'.join([*READING, 'where'])})=(?=([.\"]))"
    return re.sub(keywords, lambda found: flag(found[1]) + " " * (found[2] == '"'), notice)
