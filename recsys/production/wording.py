"""The production report in sentences, tables and charts, for the terminal, its page and the app."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recsys.options.serving import POPULAR
from recsys.production.measurements import MAIN_ARM
from recsys.production.outcomes import PURCHASE, RATING, RETURN, REVENUE
from recsys.production.report import Figures
from recsys.production.sequential import ENOUGH_USERS

if TYPE_CHECKING:
    from recsys.charts import Section

WordedTable = tuple[str, str, tuple[list[str], list[list[str]]]]
"""A title, a sentence on how to read it, and its header and rows."""
_PLACES = {
    "recommend": "Picks for you",
    "basket": "Cart",
    "about": "Asked in words",
    "similar": "Similar products",
    "goes-with": "Goes with",
}
_NOUNS = {REVENUE: "revenue", PURCHASE: "purchases", RETURN: "returns", RATING: "ratings"}
_MOST_COLUMNS = 4


class ProductionReport(dict[str, Any]):
    """How the lists did. It is the document that `report` prints as JSON, and can word itself."""

    def sentences(self) -> list[str]:
        """Give the verdict of the test, if there is one, and then say what was measured."""
        lines = [*_verdict(self["test"])] if self["test"] else []
        if others := [t for t in self["tests"] if t["id"] != self["test"]["id"]]:
            named = "; ".join(f"{t['id']}, against {_rival(t['against'])}" for t in others)
            lines.append(f"Other tests on record: {named}.")
        if not self["lists"]:
            return [*lines, "No list was shown in this time."]
        lines.append(
            f"The service showed {_some(self['lists'], 'list')} to "
            f"{_some(self['users'], 'customer')}, {_period(self)}."
        )
        if not self["events_from_lists"]:
            lines.append("No event has named a list yet. Send each list's list_id with its events.")
        if unmatched := self["unmatched_events"]:
            lines.append(
                f"Credited to no list: {_some(unmatched, 'event')} whose list is not on record, or "
                "did not hold the product."
            )
        return lines

    def tables(self) -> Iterator[WordedTable]:
        if (test := self["test"]) and any(r["count"] or r["against_count"] for r in test["lifts"]):
            yield _comparison(test)
        if not self["lists"]:
            return
        outcomes = self._outcomes()
        nouns = [_noun(outcome) for outcome in outcomes]
        rows = [[_PLACES[r["kind"]], r["arm"], *_cells(r, outcomes)] for r in self["rates"]]
        if outcomes:
            totals = [_amount(outcome, self["from_no_list"][outcome]) for outcome in outcomes]
            rows.append(["From no list", "", "", *totals])
        words = "What the lists led to, and in brackets how much that is for 100 lists."
        yield "Each place", words, (["place", "lists by", "shown", *nouns], rows)
        led = {r["kind"] for r in self["rates"] if any(e["count"] for e in r["events"].values())}
        if positions := [row for row in self["positions"] if row["kind"] in led]:
            rows = [
                [_PLACES[r["kind"]], str(r["position"]), *_cells(r, outcomes)] for r in positions
            ]
            words = "The same for each position in a list."
            yield "Each position", words, (["place", "position", "shown", *nouns], rows)

    def sections(self) -> "list[Section]":
        """Give the tables and the charts, in the order in which they are read."""
        from recsys.charts import Section

        tables = [
            Section(*table, wide=True, text_columns=1 + ("lists by" in table[2][0]))
            for table in self.tables()
        ]
        return [*tables[:1], *self._charts(), *tables[1:]]

    def write_page(self, path: str | Path) -> None:
        """Write one HTML page that opens offline."""
        from recsys import charts

        charts.write_page(path, "How the lists did", "\n".join(self.sentences()), self.sections())

    def _outcomes(self) -> list[str]:
        """List the sales, and the commonest other outcomes that a list has led to."""
        led = {name for row in self["rates"] for name, e in row["events"].items() if e["count"]}
        return [o for o in self["from_no_list"] if o in {*led, REVENUE, PURCHASE}][:_MOST_COLUMNS]

    def _charts(self) -> "Iterator[Section]":
        from recsys import charts

        test = self["test"] or {"lifts": []}
        if lifts := [r for r in test["lifts"] if r["per"] == "user" and r["low"] is not None]:
            rows = [row | {"name": _noun(row["event"]), "value": row["lift"]} for row in lifts]
            chart = charts.intervals(rows, f"The model over {_rival(test['against'])}", "+.0%")
            words = "A bar that crosses zero shows no clear difference."
            yield charts.Section("The difference for each customer", words, chart)
        led = [o for o in self._outcomes() if any(r["events"][o]["count"] for r in self["rates"])]
        for outcome in led[:1]:
            rows = [
                {"name": f"{_PLACES[row['kind']]}, {row['arm']}", "value": 100 * cell["rate"]}
                | {end: 100 * (cell[end] or cell["rate"]) for end in ("low", "high")}
                for row in self["rates"]
                if (cell := row["events"][outcome])["count"]
            ]
            noun = _noun(outcome).capitalize()
            chart = charts.intervals(rows, f"{noun} for 100 lists", ",~f")
            words = f"A bar is a 95% interval. A dot alone rests on under {ENOUGH_USERS} customers."
            yield charts.Section(f"{noun} by place", words, chart)


def _verdict(test: Figures) -> Iterator[str]:
    ours, theirs, rival = test["users"], test["against_users"], _rival(test["against"])
    noun = _noun(test["outcome"])
    if test["split_is_off"]:
        yield (
            f"Warning: {theirs / (ours + theirs):.1%} of the customers got {rival}, where "
            f"{test['share']:.1%} should have. Some requests may have failed, or been cached or "
            "filtered. Do not trust this test until you know why."
        )
    if test["verdict"] == "too early":
        yield _too_early(test)
    else:
        size = f"{test['lift']:+.1%} for each customer (95% interval {_interval(test)})"
        if test["verdict"] == "unclear":
            yet = "" if test["ended"] else " yet"
            yield f"There is no clear difference in {noun}{yet}: {size}."
            yield from _outlook(test)
        else:
            gained = test["verdict"] == "higher"
            more = "more" if gained else "less" if noun == REVENUE else "fewer"
            yield f"The model brings {more} {noun} than {rival}: {size}."
            least, most = sorted(_rough(test[end]) for end in ("gained_low", "gained_high"))
            yield (
                f"It {'gained' if gained else 'lost'} about {_rough(test['gained']):,} "
                f"{'in ' * (noun == REVENUE)}{noun} (between {least:,} and {most:,}) among the "
                "customers who got it."
            )
    if test["outcome"] == REVENUE and (unpriced := test["purchases_without_value"]):
        yield f"Revenue lacks {_some(unpriced, 'purchase')} that came with no value."
    yield (
        f"Test {test['id']} {'ran' if test['ended'] else 'has run'} {_period(test)}: "
        f"{_some(ours, 'customer')} got the model, and {theirs:,} got {rival}."
    )


def _too_early(test: Figures) -> str:
    opening = "The test ended too soon" if test["ended"] else "It is too early"
    noun = _noun(test["outcome"])
    wait = f" That should take about {_days(test['more_days'])}." if test["more_days"] else ""
    return (
        f"{opening} to compare {noun}: it takes {ENOUGH_USERS} customers with any, and the count "
        f"is {test['users_with_outcome']:,}.{wait}"
    )


def _outlook(test: Figures) -> Iterator[str]:
    if (lift := test["more_days_for_lift"]) is not None:
        wait = f"about {_days(test['more_days'])}" if test["more_days"] else "over a year"
        size = f"of {abs(lift):.0%}" if abs(lift) >= 0.01 else "this small"
        yield f"At this pace, a difference {size} would take {wait} to show."


def _comparison(test: Figures) -> WordedTable:
    def cell(row: Figures, total: str, users: str) -> str:
        each, digits = row[total] / max(test[users], 1), 2 if row["event"] == REVENUE else 3
        return f"{_amount(row['event'], row[total])} ({each:,.{digits}f})"

    rows = [
        [
            _noun(row["event"]),
            *(cell(row, "count", "users"), cell(row, "against_count", "against_users")),
            *("" if row["lift"] is None else f"{row['lift']:+.1%}", _interval(row)),
        ]
        for row in test["lifts"]
        if row["per"] == "user"
    ]
    words = (
        "All that customers did after their first list, net of returns; in brackets, for each "
        "customer. Only the first row decides the test."
    )
    if test["users_over_ceiling"]:
        ceiling = _amount(test["outcome"], test["ceiling"])
        words += f" In its difference, no customer counts for more than {ceiling}."
    header = ["", MAIN_ARM, test["against"], "difference", "95% interval"]
    return f"The model against {_rival(test['against'])}", words, (header, rows)


def _cells(row: Figures, outcomes: list[str]) -> list[str]:
    cells = ((outcome, row["events"][outcome]) for outcome in outcomes)
    amounts = (f"{_amount(name, e['count'])} ({100 * e['rate']:,.1f})" for name, e in cells)
    return [f"{row['lists']:,}", *amounts]


def _noun(outcome: str) -> str:
    return _NOUNS.get(outcome, f"'{outcome}' events")


def _rival(against: str) -> str:
    return "the popular list" if against == POPULAR else against


def _amount(outcome: str, amount: float) -> str:
    return f"{amount:,.{2 if outcome == REVENUE else 0}f}"


def _rough(number: float) -> int:
    """Round the size of a number to two figures."""
    return round(float(f"{abs(number):.2g}"))


def _interval(row: Figures) -> str:
    return "" if row["low"] is None else f"{row['low']:+.1%} to {row['high']:+.1%}"


def _days(count: int) -> str:
    return _some(count, "more day")


def _some(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def _period(span: Figures) -> str:
    start, end = (span[name][:16].replace("T", " ") for name in ("from", "to"))
    return f"from {start} to {end} UTC"
