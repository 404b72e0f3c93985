"""Small pieces of HTML. Text from data is shown through these, as Streamlit would read Markdown."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from html import escape
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from recsys import display_title
from recsys.ui import address

Row = Mapping[str, Any]
_TRACK = 6
"""The length of a taste's track, in standard deviations."""
_MOST_SHARES, _NOTABLE_LIFT = 6, 1.5


class Html(str):
    """Text that is already markup."""


def tag(name: str, /, *children: object, **attributes: object) -> Html:
    """An element with its text escaped. `name` may carry classes, as in "p.about"."""
    opening, closing = _ends(name)
    for key, value in attributes.items():
        if value is not None:
            opening += f' {key.replace("_", "-")}="{escape(str(value))}"'
    return Html(f"{opening}>{join(children)}{closing}")


@lru_cache(256)
def _ends(name: str) -> tuple[str, str]:
    name, *classes = name.split(".")
    opening = f'<{name} class="{" ".join(classes)}"' if classes else f"<{name}"
    return opening, "" if name in ("input", "img") else f"</{name}>"


def join(parts: Iterable[object]) -> Html:
    return Html("".join([x if isinstance(x, Html) else escape(str(x)) for x in parts]))


def region(name: str, look: str = "div", **attributes: object) -> Html:
    return tag(look, data_region=name, **attributes)


def address_of(page: str, /, **query: object) -> str:
    """A page of the app, by the last part of its path."""
    return f"./{page}?{urlencode(address.stamped(query), doseq=True)}".removesuffix("?")


def link(text: object, page: str, /, look: str = "a", **query: object) -> Html:
    return tag(look, text, href=address_of(page, **query))


def toggle(text: object, page: str, name: str, value: str, on: bool, look: str = "a.chip") -> Html:
    """A link to this address with one `value` put `on` or taken off.

    The browser makes that change to the address as it then is, so quick clicks add up.
    """
    query = address.query()
    values = [one for one in query.get(name, ()) if one != value] + [value] * on
    href = address_of(page, **query | {name: values})
    edit = None if address.is_foreign() else json.dumps([name, value, on])
    return tag(look, text, href=href, data_edit=edit)


def choice(text: str, name: str, value: str, chosen: str) -> Html:
    """A button that sets how the page is viewed; see `component.chosen`."""
    look, pressed = ("button.chip.on", "true") if value == chosen else ("button.chip", "false")
    return tag(look, text, data_view=json.dumps({name: value}), aria_pressed=pressed)


def button(text: object, *action: object, look: str = "quiet", **attributes: object) -> Html:
    """A press sends `action`, a name and its arguments, to the page's component."""
    return tag(f"button.{look}", text, data_action=json.dumps(action), **attributes)


def search_box(hint: str) -> Html:
    """What it finds goes into the element that follows it."""
    return tag("input.search", type="search", placeholder=hint, aria_label=hint, maxlength=200)


def label(item: Row, whole: bool = False) -> str:
    """A title as people write it. Only the `whole` one has a film's other names."""
    return _written(item["title"], whole) if item["title"] else worded(item["item"])


@lru_cache(4096)
def _written(title: str, whole: bool) -> str:
    title = display_title(title)
    return title if whole else re.sub(r"(?<! [Oo]r) \(.+\)( \(\d{4}\))$", r"\1", title)


def title(item: Row, look: str = "a") -> Html:
    return _title(item["item"], label(item), look, st.session_state.get("data"))


@lru_cache(4096)
def _title(item: str, text: str, look: str, _data: str | None) -> Html:
    return link(text, "films", look, item=item)


def user(noun: str, name: str, look: str = "a") -> Html:
    return link(f"{noun.title()} {name}", "users", look, user=name)


def id_chip(user: str, typed: str) -> str:
    """The look of a chip for someone whom a search found. Enter passes over a near miss."""
    return "a.chip" if user.casefold() == typed.casefold() else "a.chip.near"


def listing(parts: Sequence[object]) -> Html:
    """As in "a, b and c"."""
    joints = [", "] * (len(parts) - 2) + [" and "] * (len(parts) > 1) + [""]
    return join(x for pair in zip(parts, joints, strict=False) for x in pair)


def worded(name: str) -> str:
    """A bare number would not read as an item."""
    return f"Item {name}" if name.isdigit() else name


def poles(factor: Row) -> tuple[str, str]:
    """The names of a factor's high and low ends."""
    return worded(factor["high_name"]), worded(factor["low_name"])


def told_apart(items: Sequence[Row]) -> list[tuple[str, str]]:
    """Each one's id and label, for chips. The labels of namesakes end in their ids."""
    names = [*map(label, items)]
    return [
        (item["item"], name + f" · {_id(item)}" * (names.count(name) > 1))
        for item, name in zip(items, names, strict=True)
    ]


def _id(item: Row) -> str:
    return f"id\N{NO-BREAK SPACE}{item['item']}"


def details(item: Row, authors: Sequence[str], most: int = 3) -> str:
    """Authors, a year that the title lacks, and genres. With no year, the id parts namesakes."""
    year = item["year"] if f"({item['year']}" not in label(item) else None
    key = item["title"] not in (None, item["item"]) and not item["year"] and _id(item)
    parts = [", ".join(authors[:most]), year, *item["genres"][:most], key]
    return " · ".join(map(str, filter(None, parts)))


def figure(value: float, scale: tuple[float, float]) -> str:
    """A rating, to as many places as its scale deserves."""
    places = max(0, math.ceil(math.log10(25 / ((scale[1] - scale[0]) or 4))))
    return f"{value:,.{places}f}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def header(title: str, lead: str) -> Html:
    return tag("header.page", tag("h1", title), tag("p.muted", lead))


def heading(title: object, lead: object = "") -> Html:
    return tag("header.section", tag("h2", title), tag("p.muted", lead))


def note(*lines: object) -> Html:
    return tag("div.note", *(tag("p", line) for line in lines), role="status")


def problem(error: object) -> Html:
    return tag("div.note.problem", error, role="alert")


def facts(values: Mapping[str, object]) -> Html:
    return tag("dl.facts", *(tag("div", tag("dt", k), tag("dd", v)) for k, v in values.items()))


def table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Html:
    head = tag("tr", *(tag("th", column) for column in columns))
    body = (tag("tr", *(tag("td", "" if x is None else x) for x in row)) for row in rows)
    return tag("div.scrolls", tag("table.plain", head, *body), tabindex=0)


def leanings(rows: Sequence[Sequence[Any]], least: float) -> Html:
    """Named values as bars on either side of zero. A bar is full at no less than `least`."""
    reach = max([least, *(abs(value) for _, value in rows)])

    def line(name: str, value: float) -> Html:
        fill = tag("i.up" if value > 0 else "i.down", style=f"width:{abs(value) / reach / 2:.1%}")
        return tag("li", tag("span", name), tag("span.axis", fill), tag("b", f"{value:+z.2f}"))

    return tag("ul.leanings", *(line(*row) for row in rows))


def bar(share: float) -> Html:
    return tag("span.bar", tag("i", style=f"width:{share:.1%}"))


def cliques(title: str, lead: str, rows: Sequence[Row]) -> Html:
    """A panel of the largest shares of some cliques, with each one's `lift` if it has one."""

    def line(row: Row) -> Html:
        lift = f"{row['lift']:.1f}× usual · " if row.get("lift", 0) >= _NOTABLE_LIFT else ""
        share = tag("span", lift, tag("b", f"{row['share']:.0%}"))
        named = tag("p.between", link(worded(row["name"]), "cliques"), share)
        return tag("li", named, bar(row["share"]))

    shares = tag("ul.shares", *map(line, rows[:_MOST_SHARES]))
    return tag("section", heading(title, lead), shares) if rows else Html()


def sides(factors: Iterable[Row]) -> Html:
    """A `place` on each factor, between the names of its two ends."""

    def side(row: Row) -> Html:
        high, low = poles(row)
        value = row["place"]
        along = min(max(0.5 + value / _TRACK, 0.02), 0.98)
        dot = tag("i.up" if value > 0 else "i.down", style=f"left:{along:.1%}")
        track = tag("span.track", dot, title=f"Taste {row['factor']}: {value:+.2f}")
        return tag("li", tag("span", low), tag("span", high), track)

    return tag("ul.sides", *map(side, factors))


def more(name: str, offered: bool, text: str = "Show more") -> Html:
    """The button that lengthens a list; see `component.length`."""
    return tag("button.more", text, data_more=name) if offered else Html()
