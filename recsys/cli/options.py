"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from recsys.settings import SOLVER_NAMES

MODEL = Path("model.recsys")
READING = ("user_column", "item_column", "rating_column", "time_column", "scale", "encoding")
FITTING = ("solver", "sweeps", "features", "ranking", "seed", "threads", "cluster", "shared_folder")


def given(arguments: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """The named ones among a command's arguments, to pass on to the API."""
    return {name: arguments[name] for name in names}


def rank_of(text: str) -> int | str:
    return int(text) if text.isdecimal() else text.lower()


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

Rank = Annotated[str, Option(metavar="auto|N", help="The number of factors.")]
Solver = Annotated[str, Option(metavar="NAME", help=f"One of {', '.join(SOLVER_NAMES)}.")]
Sweeps = Annotated[int | None, Option(help="Stop after this many, not at convergence.")]
Features = Annotated[
    int | None, Option(help="The size of the who-rated-what embedding; 0 for none.")
]
Ranking = Annotated[
    bool, Option(help="Learn what each user will watch. Only predicted ratings do without it.")
]
Seed = Annotated[int, Option(help="The same seed gives the same result.")]
Threads = Annotated[int | None, Option(help="Left out, all cores.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler, or `local`.")]
SharedFolder = Annotated[Path | None, Option(help="A folder that the cluster's workers can read.")]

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
