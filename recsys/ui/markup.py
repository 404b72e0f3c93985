"""Small pieces of HTML. Text from data is shown through these, as Streamlit would read Markdown."""

import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

Row = Mapping[str, Any]


class Html(str):
    """Text that is already markup."""


def tag(name: str, *children: object, **attributes: object) -> Html:
    """An element with its text escaped. `name` may carry classes, as in "p.muted.small"."""
    name, *classes = name.split(".")
    named = {"class": " ".join(classes) or None, **attributes}
    opening = "".join(
        f' {key.replace("_", "-")}="{escape(str(value))}"'
        for key, value in named.items()
        if value is not None
    )
    return Html(f"<{name}{opening}>{join(children)}{'' if name == 'input' else f'</{name}>'}")


def join(parts: Iterable[object]) -> Html:
    return Html("".join(x if isinstance(x, Html) else escape(str(x)) for x in parts))


def label(item: Row) -> str:
    return item["title"] or worded(item["item"])


def worded(name: str) -> str:
    """A bare number would not read as an item."""
    return f"Item {name}" if name.isdigit() else name


def poles(factor: Row) -> tuple[str, str]:
    """The names of a factor's high and low ends."""
    high, _, low = factor["name"].partition(" vs ")
    return worded(high), worded(low)


def details(item: Row, genres: int = 3) -> str:
    """The year, unless the title has it, and the genres."""
    year = item["year"] if f"({item['year']}" not in label(item) else None
    return " · ".join(map(str, filter(None, [year, *item["genres"][:genres]])))


def figure(value: float, scale: tuple[float, float]) -> str:
    """A rating, to as many places as its scale deserves."""
    places = max(0, math.ceil(math.log10(25 / ((scale[1] - scale[0]) or 4))))
    return f"{value:,.{places}f}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def header(title: str, lead: str) -> Html:
    return tag("header.page", tag("h1", title), tag("p.muted", lead))


def heading(title: str, lead: str = "") -> Html:
    return tag("header.section", tag("h2", title), tag("p.muted", lead))


def note(*lines: str) -> Html:
    return tag("div.note", *(tag("p", line) for line in lines), role="status")


def problem(error: object) -> Html:
    return tag("div.note.problem", error, role="alert")


def facts(values: Mapping[str, object]) -> Html:
    return tag("dl.facts", *(tag("div", tag("dt", k), tag("dd", v)) for k, v in values.items()))


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Html:
    head = tag("tr", *(tag("th", column) for column in columns))
    body = (tag("tr", *(tag("td", "" if x is None else x) for x in row)) for row in rows)
    return tag("div.scrolls", tag("table.plain", head, *body), tabindex=0)


def leanings(rows: Sequence[Sequence[Any]]) -> Html:
    """Named values as bars on either side of zero."""
    reach = max((abs(value) for _, value in rows), default=0) or 1

    def bar(name: str, value: float) -> Html:
        fill = tag("i.up" if value > 0 else "i.down", style=f"width:{abs(value) / reach / 2:.1%}")
        return tag("li", tag("span", name), tag("span.axis", fill), tag("b", f"{value:+z.2f}"))

    return tag("ul.leanings", *(bar(*row) for row in rows))


def sides(factors: Iterable[Row], column: str) -> Html:
    """A place on each factor, between the names of its two ends."""
    rows = list(factors)
    reach = 1.1 * max((abs(row[column]) for row in rows), default=0) or 1

    def side(row: Row) -> Html:
        high, low = poles(row)
        value = row[column]
        dot = tag("i.up" if value > 0 else "i.down", style=f"left:{0.5 + value / reach / 2:.1%}")
        track = tag("span.track", dot, title=f"Taste {row['factor']}: {value:+.2f}")
        return tag("li", tag("span", low), tag("span", high), track)

    return tag("ul.sides", *map(side, rows))
