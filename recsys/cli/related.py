"""`similar` and `goes-with`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import polars as pl
from typer import Argument, Option

import recsys
from recsys.cli import options as opt
from recsys.cli import sources
from recsys.cli.output import check_output, deliver, notify
from recsys.cli.showing import label, print_related
from recsys.cli.using import filters_of, item_named
from recsys.errors import RecsysError

Items = Annotated[
    list[str] | None, Argument(metavar="[ITEM]...", help="One or more titles or ids.")
]
Every = Annotated[bool, Option("--all", help="A list for every item, which `source` names.")]


@opt.with_groups(filters=opt.FILTERS)
def similar(
    items: Items = None,
    every: Every = False,
    n: opt.Count = 10,
    model: opt.ModelPath = opt.MODEL,
    as_json: opt.Json = False,
    output: opt.Output = None,
    *,
    filters: dict[str, Any],
) -> None:
    """List alternatives to an item: the same kind of thing."""
    recommender, named, asked = _opened(items, every, model, output, filters)
    if every:
        return _show(recommender, recommender.similar_all(n, **asked), as_json, output)
    rows = recommender.similar([item["item"] for item in named], n, **asked)
    unknown = not any(item["users"] for item in named)
    by = ", by details alone, as nobody has had it yet" * unknown
    notify(f"Like {' and '.join(map(label, named))}{by}:")
    if rows.is_empty():
        notify("Nothing is known to be like it" + _ending(filters))
    return _show(recommender, [rows], as_json, output)


@opt.with_groups(filters=opt.FILTERS)
def goes_with(
    items: Items = None,
    every: Every = False,
    n: opt.Count = 10,
    model: opt.ModelPath = opt.MODEL,
    as_json: opt.Json = False,
    output: opt.Output = None,
    *,
    filters: dict[str, Any],
) -> None:
    """List complements to an item: what shares its baskets."""
    recommender, named, asked = _opened(items, every, model, output, filters)
    if every:
        return _show(recommender, recommender.goes_with_all(n, **asked), as_json, output)
    rows = recommender.goes_with([item["item"] for item in named], n, **asked)
    notify(f"With {' and '.join(map(label, named))}:")
    if rows.is_empty():
        notify("Nothing shares its baskets more than by chance" + _ending(filters))
    return _show(recommender, [rows], as_json, output)


def _opened(
    items: list[str] | None, every: bool, model: Path, output: Path | None, filters: dict[str, Any]
) -> tuple["recsys.Recommender", list[dict[str, Any]], dict[str, Any]]:
    """The model, the rows of the items that were named, and the filters as the API takes them."""
    if every == bool(items):
        raise RecsysError("Name one or more items, by title or id; or give --all.")
    check_output(output, filters["among"], *filters["exclude"] or (), model)
    recommender = sources.open_model(model)
    named = [item_named(recommender, text) for text in items or ()]
    return recommender, named, filters_of(recommender, filters)


def _ending(filters: dict[str, Any]) -> str:
    return ", among the items that pass the filters." if any(filters.values()) else "."


def _show(
    recommender: "recsys.Recommender",
    frames: Iterable[pl.DataFrame],
    as_json: bool,
    output: Path | None,
) -> None:
    if not deliver(frames, as_json, output, recommender.empty_columns):
        for frame in frames:
            print_related(frame)
