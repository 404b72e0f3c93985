"""The options that say what to read and how, and what the terminal is told of it."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import recsys
from recsys.cli.options import Group
from recsys.cli.output import notify

Data = Annotated[
    str | None,
    Argument(
        metavar="[DATA]",
        help="A ratings file, a MovieLens folder or zip, or the name of a downloaded set. "
        "Left out, it is the bundled sample.",
    ),
]
Items = Annotated[Path | None, Option(help="A file of item ids with titles, years and genres.")]
UserColumn = Annotated[str | None, Option(help="The name or number of the column of users.")]
ItemColumn = Annotated[str | None, Option(help="The same for items.")]
RatingColumn = Annotated[str | None, Option(help="The same for ratings.")]
TimeColumn = Annotated[str | None, Option(help="The same for dates.")]
Scale = Annotated[
    tuple[float, float] | None, Option(metavar="LOW HIGH", help="The scale of the file's ratings.")
]
Encoding = Annotated[str | None, Option(help="If it is not UTF-8, UTF-16 or Windows-1252.")]

READING: Group = {
    "user_column": (UserColumn, None),
    "item_column": (ItemColumn, None),
    "rating_column": (RatingColumn, None),
    "time_column": (TimeColumn, None),
    "scale": (Scale, None),
    "encoding": (Encoding, None),
}


def read(source: str | Path | None, **options: Any) -> "recsys.Events":
    ratings = recsys.load_ratings(source, **options)
    low, high = ratings.scale or (0, 0)
    notify(
        *ratings.notices,
        f"Read {len(ratings):,} ratings from {low:g} to {high:g}, by {len(ratings.users):,} users, "
        f"in a catalogue of {len(ratings.items):,} items.",
    )
    return ratings
