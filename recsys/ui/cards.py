"""Items as cards and rows, with the controls that mark them."""

import math
import re
from functools import lru_cache
from typing import Any
from zlib import crc32

from recsys import Vocabulary, display_title
from recsys.ui.markup import Html, Row, details, figure, join, label, tag, title
from recsys.ui.user_state import UserState

Scale = tuple[float, float]
_THIRD = {"You": "They", "you": "they", "your": "their"}
_PERSON = re.compile(rf"\b({'|'.join(_THIRD)})\b")
_NEVER = tag("button.quiet", "Not interested", name="never")


def imdb(item: Row) -> Html:
    if not item.get("imdb"):
        return Html()
    url = f"https://www.imdb.com/title/tt{item['imdb']:07d}/"
    return tag("a.imdb", "IMDb", href=url, target="_blank", rel="noopener noreferrer")


def row(me: UserState, item: Row, *beside: object) -> Html:
    return tag("li.row", _named(me, item), *beside, data_item=item["item"])


def card(me: UserState, item: Row, *body: object) -> Html:
    hue = 180 + crc32("".join(item["genres"] or item["item"]).encode()) % 230  # teal to rust
    parts = me.loaded.pictures.of(item["item"]), _named(me, item), *body
    return tag("li.card", *parts, data_item=item["item"], style=f"--hue:{hue}")


def shelf(cards: list[Html], empty: object = "") -> Html:
    return tag("ol.cards", *cards) if cards else tag("p.empty", empty)


def _named(me: UserState, item: Row) -> Html:
    about = details(item, me.loaded.authors(item["item"]))
    return join([title(item, "a.title"), tag("p.about", about)])


def guess(item: Row, scale: Scale | None) -> Html:
    """The prediction within its likely range."""
    if scale is None:
        return Html()
    low, high, middle = (
        f"{(item[key] - scale[0]) / ((scale[1] - scale[0]) or 1):.0%}"
        for key in ("low", "high", "prediction")
    )
    ends = (figure(item[end], scale).removesuffix(".0") for end in ("low", "high"))
    likely = ("\N{EN DASH}" if scale[0] >= 0 else " to ").join(ends)
    number = tag("b", figure(item["prediction"], scale))
    place = f"--low:{low};--high:{high};--at:{middle}"
    return tag(
        "p.guess.range", "predicted ", number, ", ", tag("span", f"likely {likely}"), style=place
    )


def reason(item: Row, theirs: bool = False) -> Html:
    """The list's own sentence, with links for its titles. `theirs` is for somebody else's list."""
    links = {display_title(one["title"] or one["item"]): title(one) for one in item["watched"]}
    parts: list[str] = [item["reason"]]
    for name, link in links.items():  # the sentence names them in this order
        text = parts[-1]
        if at := f"{text} and ".find(f" {name} and ") + 1:
            parts[-1:] = text[:at], link, text[at + len(name) :]
    if theirs:
        parts[::2] = [_PERSON.sub(lambda found: _THIRD[found[0]], text) for text in parts[::2]]
    if item.get("loose"):
        parts[:0] = tag("span.loose", "Loose match.", title="It may not fit all you asked"), " "
    return tag("p.why", *parts)


def controls(item: Row, me: UserState, *instead: Html) -> Html:
    """To rate an item, mark it or take either back. They carry the token that it is shown with.

    Any controls given `instead` take the place of those that save the item or turn it down.
    """
    mark = me.ledger.marks.get(item["item"])
    about = {"data_for": item["item"], "data_token": mark.token if mark else ""}
    return _controls(me, label(item), mark, instead, about)


def absent_row(me: UserState, name: str, mark: Any, *beside: object) -> Html:
    """A title that the catalogue lacks. Its controls have no token, and name it by that title."""
    marking = _controls(me, name, mark, (), {"data_for": name})
    shown = tag("span.title", label({"title": name}, whole=True))
    return tag("li.row.absent", shown, tag("p.about", *beside), marking, data_item=name)


def not_interested(item: Row, me: UserState) -> Html:
    """That button alone, for a card that has no other controls."""
    mark = me.ledger.marks.get(item["item"])
    if mark and mark.kind != "watchlist":
        sign = "✕ " if mark.kind == "disliked" else "✓ "
        said = tag("span.quiet.state", sign, "You: ", me.words.done(mark.kind, mark.rating))
        return tag("div.controls.last", said)
    return tag(
        "div.controls.last", _NEVER, data_for=item["item"], data_token=mark.token if mark else ""
    )


def _controls(me: UserState, name: str, mark: Any, instead: tuple[Html, ...], about: Row) -> Html:
    stars = _rater(name, me.loaded.scale, mark and mark.rating)
    buttons = _buttons(mark and mark.kind, me.words, bool(instead))
    holder = "div.controls" if stars else "div.controls.unrated"
    return tag(holder, stars, buttons, *instead, **about)


@lru_cache
def _buttons(kind: str | None, words: Vocabulary, brief: bool) -> Html:
    had, watchlist = words.had.capitalize(), words.watchlist.capitalize()
    seen = tag("button.quiet", f"{had} it", name="seen")
    later = tag("button.quiet", f"+ {watchlist}", name="later")
    drop = tag("button.quiet", "Remove", name="drop")
    states: dict[str | None, list[Html]] = {
        None: [seen] if brief else [seen, later, _NEVER],
        "rated": [drop],
        "watched": [tag("span.state", f"✓ {had}"), drop],
        "watchlist": [seen, tag("button.quiet.state", f"✓ {watchlist}", name="drop"), _NEVER],
        "disliked": [tag("span.state", "✕ Not interested"), drop],
    }
    return join(states[kind])


def _rater(name: str, scale: Scale | None, rating: float | None) -> Html:
    """Half stars on a scale that suits them, which component.js fills in, or else a slider."""
    if scale is None:
        return Html()
    low, high = scale
    saved = "" if rating is None else f", now rated {rating:g}"
    about = {"role": "group", "aria_label": f"Rate {name}{saved}"}
    if low in (0.5, 1) and high in (3, 4, 5):
        return tag("div.stars", data_stars=f"{low:g} {high:g} {rating or 0:g}", **about)
    span = (high - low) or 1
    step = 0.5 if 3 <= span <= 20 and not low % 0.5 else 10 ** math.floor(math.log10(span / 20))
    start = low + (high - low) // (2 * step) * step if rating is None else rating
    slider = tag(
        "input", type="range", min=low, max=high, step=step, value=start, aria_label="Rating"
    )
    shown = tag("output", "–" if rating is None else f"{rating:g}")
    return tag("div.slider", slider, shown, tag("button.chip", "Rate"), **about)
