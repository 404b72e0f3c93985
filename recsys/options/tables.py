"""The choices that the reading and the PCA of a wide table can be given."""

from collections.abc import Iterable
from dataclasses import dataclass

from recsys.options import Options, as_in, option
from recsys.options.fitting import Settings, rank_of
from recsys.options.reading import ReadingOptions


@dataclass(frozen=True)
class TableOptions(Options):
    """The keywords of `load_wide`."""

    columns: str | Iterable[str] | None = option(
        None,
        "Use only these columns: a name, a range such as `A1:C5`, or a pattern such as `Q*`.",
        str,
        most=100,
        metavar="NAME",
    )
    without: str | Iterable[str] | None = option(
        None, "Leave these columns out; named likewise.", str, most=100, metavar="NAME"
    )
    missing: str | float | Iterable[str | float] | None = as_in(ReadingOptions, "missing")
    encoding: str | None = as_in(ReadingOptions, "encoding")


@dataclass(frozen=True)
class PCAOptions(Options):
    """The keywords of `pca`."""

    rank: int | str | None = option(
        None,
        "How many components to keep; `auto` keeps those that are clear of noise. "
        "Left out, it is all of them, or with a rotation `auto`.",
        str,
        metavar="auto|N",
        parse=rank_of,
    )
    scale: bool = option(True, "Give every column a standard deviation of 1.")
    rotate: str | None = option(
        None,
        "Turn the components until each column loads on few. With promax they may correlate.",
        str,
        choices=("varimax", "promax"),
        metavar="varimax|promax",
    )
    colour: str | None = option(
        None,
        "The column whose values colour the biplot. Left out, a text column with few values.",
        str,
        metavar="NAME",
    )
    seed: int = as_in(Settings, "seed")
