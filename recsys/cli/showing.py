"""Lists and their reasons, as people read them in a terminal."""

from typing import Any

import polars as pl

import recsys
from recsys.cli.output import print_table, say

Row = dict[str, Any]

_LOOSE = "loose match"


def print_picks(picks: pl.DataFrame, everyone: bool) -> None:
    if not (rows := picks.to_dicts()):
        return
    names = [person["user"] or "you" for person in rows[0].get("people", ())]
    lines = [
        (
            *(row["user"] if everyone else "", row["rank"], row["item"], title(row)),
            *([guess(person)[0] for person in row["people"]] if names else guess(row)),
            *(", ".join(row["genres"]), _LOOSE * row.get("loose", False)),
        )
        for row in rows
    ]
    guesses = [f"for {name}" for name in names] or ["predicted", "80% range"]
    print_table(["user", "#", "item", "title", *guesses, "genres", ""], lines)


def print_related(picks: pl.DataFrame) -> None:
    """The rows of `similar` or `goes_with`, for one item or for all."""
    figure, basis = ("lift", "by type") if "lift" in picks.columns else ("similarity", "by details")
    lines = [
        (
            *(row.get("source"), row["item"], title(row), f"{row[figure]:.2f}"),
            *(", ".join(row["genres"]), basis * row["by_details"]),
        )
        for row in picks.iter_rows(named=True)
    ]
    if lines:
        print_table(["source", "item", "title", figure, "genres", ""], lines)


def print_reasons(picks: pl.DataFrame, everyone: bool) -> None:
    for row in picks.to_dicts():
        heading = f"For {row['user']}: " * everyone + f"{row['rank']}. {label(row)}"
        heading += f" ({_LOOSE})" * row.get("loose", False)
        if "people" not in row:
            _print_why(heading, row)
        else:
            say(heading)
            for person in row["people"]:
                _print_why(f" For {person['user'] or 'you'}", person)
        say("")


def _print_why(heading: str, row: Row) -> None:
    """Say why a pick is listed, and then, as another question, how its rating was predicted."""
    say(heading)
    if row["baseline"] is None:
        say(f"   {row['reason']}")
        return
    say(f"   Why is it listed? {row['reason']}")
    say("   Why is it predicted {}, likely {}? Every rating counts here:".format(*guess(row)))
    drift = row["baseline_drift"]
    say(f"   {row['baseline'] - drift:6.2f}  baseline")
    terms = [
        (term["effect"], f"{label(term)}, rated {term['rating']:g}") for term in row["because"]
    ]
    for effect, cause in [
        (drift, "drift: their latest ratings"),
        *terms,
        (row["others"], "all other ratings"),
    ]:
        if abs(effect) >= 0.005:
            say(f"   {effect:+6.2f}  {cause}")


def guess(row: Row) -> tuple[str, str]:
    if row["prediction"] is None:
        return "", ""
    return f"{row['prediction']:.2f}", f"{row['low']:.2f} to {row['high']:.2f}"


def title(row: Row) -> str:
    return recsys.display_title(row["title"]) if row["title"] else ""


def label(row: Row) -> str:
    return title(row) or row["item"]
