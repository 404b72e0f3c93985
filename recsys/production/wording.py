"""The production report in sentences, tables and charts, for the terminal, its page and the app."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from recsys.production.report import ENOUGH_IN_AN_ARM, ENOUGH_USERS, MAIN_ARM, Report

if TYPE_CHECKING:
    from recsys.charts import Section

Table = tuple[str, str, tuple[list[str], list[list[str]]]]
"""A title, a sentence on how to read it, and its header and rows."""
_CHARTED_KINDS = 4
_ENOUGH_LISTS = 5


def headline(report: Report) -> list[str]:
    """What was measured, and what the test shows, if there is one."""
    if not report["lists"]:
        return ["No list was shown in this time."]
    lines = [
        f"The service showed {_some(report['lists'], 'list')} to {_some(report['users'], 'user')}, "
        f"from {_moment(report['from'])} to {_moment(report['to'])} UTC."
    ]
    if not report["events_from_lists"]:
        lines.append("No event has named a list yet. Send each list's list_id with its events.")
    if unmatched := report["unmatched_events"]:
        lines.append(
            f"Left out of the lists' rates: {_some(unmatched, 'event')} whose list is not on "
            "record, or did not hold the item."
        )
    return lines + ([*_verdicts(report["test"])] if report["test"] else [])


def tables(report: Report) -> Iterator[Table]:
    if (test := report["test"]) and test["lifts"]:
        header = ["events", "of", MAIN_ARM, test["against"], "lift", "95% interval", "verdict"]
        rows = [
            [
                *(row["event"], "100 lists" if row["per"] == "list" else "100 users"),
                *(f"{100 * row[name]:.2f}" for name in ("rate", "against_rate")),
                "" if row["low"] is None else f"{row['lift']:+.1%}",
                *(_interval(row), row["verdict"]),
            ]
            for row in test["lifts"]
        ]
        words = (
            "For lists, the events that named them. For users, all that they did after their "
            "first list, which shows whether the lists add sales or only move them."
        )
        yield f"The model against {test['against']}", words, (header, rows)
    words = "Events for every 100 lists, with 95% intervals."
    for title, key, found in (
        ("Each kind of list", "arm", report["rates"]),
        (
            "Each position",
            "position",
            [row for row in report["positions"] if row["lists"] >= _ENOUGH_LISTS],
        ),
    ):
        if found:
            header = ["list", key, "shown", "users", *(f"{e} per 100" for e in found[0]["events"])]
            yield title, words, (header, [_cells(row, key) for row in found])


def sections(report: Report) -> "list[Section]":
    """The charts, and then the tables."""
    from recsys.charts import Section

    return [*_charts(report), *(Section(*table, wide=True) for table in tables(report))]


def write_page(report: Report, path: str | Path) -> None:
    """One HTML page that opens offline."""
    from recsys import charts

    charts.write_page(path, "How the lists did", " ".join(headline(report)), sections(report))


def _verdicts(test: Report) -> Iterator[str]:
    ours, theirs = test["users"], test["against_users"]
    other = "the popular list" if test["against"] == "popular" else test["against"]
    yield (
        f"In the test since {_moment(test['from'])}, {_some(ours, 'user')} got the model and "
        f"{theirs:,} got {other}."
    )
    if test["split_is_off"]:
        yield (
            f"Warning: the split of users is off. {theirs / (ours + theirs):.1%} are in the other "
            f"arm, where {test['share']:.1%} should be. One arm may have failed, or some users' "
            "requests may be cached or filtered. Do not trust the lifts until you know why."
        )
    by_list = [row for row in test["lifts"] if row["per"] == "list" and row["lift"] is not None]
    named = {row["event"] for row in by_list}
    rows = by_list + [r for r in test["lifts"] if r["per"] == "user" and r["event"] not in named]
    ready = [row for row in rows if row["verdict"] != "too early"]
    for row in ready:
        what = f"{row['event']!r} events per {row['per']}"
        size = f"{row['lift']:+.1%}, with a 95% interval of {_interval(row)}"
        if row["verdict"] == "unclear":
            yield f"There is no clear difference yet in {what}: {size}."
        else:
            more = "more" if row["verdict"] == "higher" else "fewer"
            yield f"The model brings {more} {what} than {other}: {size}."
    if len(ready) < len(rows) or not rows:
        early = ", ".join(repr(row["event"]) for row in rows if row not in ready)
        yield (
            f"It is too early to tell{f' for {early}' if early else ''}: that needs "
            f"{ENOUGH_USERS} users with such an event, and {ENOUGH_IN_AN_ARM} in each arm."
        )


def _charts(report: Report) -> "Iterator[Section]":
    from recsys import charts

    if lifts := [row for row in (report["test"] or {}).get("lifts", ()) if row["low"] is not None]:
        rows = [
            row | {"name": f"{row['event']} per {row['per']}", "value": row["lift"]}
            for row in lifts
        ]
        chart = charts.intervals(rows, f"The model's lift over {report['test']['against']}", "+.0%")
        yield charts.Section("Lift", "A bar that crosses zero shows no clear difference.", chart)
    seen = [event for row in report["rates"] for event, e in row["events"].items() if e["count"]]
    for event in [*dict.fromkeys(seen)][:_CHARTED_KINDS]:
        for title, key, found in (
            ("by kind of list", "arm", report["rates"]),
            ("by position", "position", report["positions"]),
        ):
            rows = [
                cell | {"name": f"{row['kind']}, {row[key]}", "value": cell["rate"]}
                for row in found
                if (cell := row["events"][event])["count"]
            ]
            chart = charts.intervals(rows, "Events for each list shown", ".1%")
            yield charts.Section(f"{event}, {title}", "Each bar is a 95% interval.", chart)


def _cells(row: Report, key: str) -> list[str]:
    rates = (
        f"{100 * e['rate']:.2f} ({100 * e['low']:.2f} to {100 * e['high']:.2f})"
        if row["lists"] >= _ENOUGH_LISTS
        else "too few lists"
        for e in row["events"].values()
    )
    return [row["kind"], str(row[key]), f"{row['lists']:,}", f"{row['users']:,}", *rates]


def _interval(row: Report) -> str:
    return "" if row["low"] is None else f"{row['low']:+.1%} to {row['high']:+.1%}"


def _some(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def _moment(stamp: str) -> str:
    return stamp[:16].replace("T", " ")
