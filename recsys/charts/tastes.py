"""A model's tastes as one page: how many there are, what each means, and a map of the items."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from recsys.charts.maps import item_map
from recsys.charts.page import Section, write_page
from recsys.charts.plots import genre_heat_map, rank_curve
from recsys.items.titles import display_title

MOST_TASTES, MOST_GENRES = 8, 24
Row = dict[str, Any]


def write_tastes(
    path: str | Path, summary: Row, tastes: pl.DataFrame, items: pl.DataFrame, principal: bool
) -> None:
    """Write the page from a model's `summary`, `factors` and `item_map`."""
    rank, rows = summary["rank"], tastes.head(MOST_TASTES).to_dicts()
    what = "events" if rank is None else "ratings"
    words = f"{summary[what]:,} {what} from {summary['users']:,} users, of {summary['items']:,} "
    words += "items. " if rank is None else f"items. The model predicts with {rank} factor(s). "
    if principal:
        words += f"These are the first {len(rows)} principal axes, whether clear of noise or not."
    else:
        words += f"{len(rows)} taste(s) are clear of noise: two random halves of the users both "
        words += "find them. They are turned by varimax, and named from the catalogue's words."
    write_page(path, "Tastes", words, _sections(summary, rows, items))


def _sections(summary: Row, tastes: list[Row], items: pl.DataFrame) -> Iterator[Section]:
    if len(summary["cv"]) > 1:
        words = "The smallest rank that predicts held-out ratings as well as the best is chosen."
        yield Section("Rank", words, rank_curve(summary["cv"], summary["rank"]))
    if not tastes:
        return
    shares = [[_name(taste), f"{taste['variance_share']:.1%}"] for taste in tastes]
    words = "Each taste's share of the factors' variance. Below are its two ends. A user leans to "
    words += "one if they are at least a standard deviation from the average."
    yield Section("Shares", words, (["taste", "share"], shares))
    for taste in tastes:
        yield Section(_name(taste), "", _ends(taste), text_columns=3)
    if genres := tastes[0]["genres"]:
        strength = {genre: max(abs(t["genres"][genre]) for t in tastes) for genre in genres}
        shown = sorted(sorted(strength, key=lambda genre: -strength[genre])[:MOST_GENRES])
        points = {_name(taste): {g: taste["genres"][g] for g in shown} for taste in tastes}
        words = "Green genres go with a taste's first name, and orange ones with its second."
        if summary["rank"] is not None:
            words += " The unit is rating points for each deviation of a person's place."
        chart = genre_heat_map(points).properties(height=22 * len(shown))
        yield Section("Genres", words, chart, wide=True)
    yield _map(tastes, items)


def _ends(taste: Row) -> tuple[list[str], list[list[str]]]:
    ends = "high", "low"
    rows = [
        ["users", *(f"{taste[f'{end}_users']:,} lean this way" for end in ends)],
        ["who favour", *(", ".join(taste[f"{end}_tastes"]) for end in ends)],
    ]
    for at, pair in enumerate(zip(taste["high"], taste["low"], strict=False)):
        rows.append(["items" * (at == 0), *map(display_title, pair)])
    return ["", taste["high_name"], taste["low_name"]], rows


def _map(tastes: list[Row], items: pl.DataFrame) -> Section:
    """With one taste, the second axis is how well known an item is."""
    titles = [f"← {taste['low_name']}  ·  {taste['high_name']} →" for taste in tastes[:2]]
    places = items.select("place 1", "place 2" if len(tastes) > 1 else "users").to_numpy()
    labels = [display_title(title or item) for item, title in items["item", "title"].rows()]
    words = f"The {len(items):,} best known items, in standard deviations along each taste."
    return Section("The map", words, item_map(places, labels, [*titles, "Users"]), wide=True)


def _name(taste: Row) -> str:
    return f"{taste['factor']}. {taste['name']}"
