"""Items as cards and rows, with the controls that rate them."""

import json
import math
from collections.abc import Mapping
from functools import cache
from zlib import crc32

from recsys import liked_threshold
from recsys.ui.markup import Html, Row, details, figure, join, label, tag

Scale = tuple[float, float]


def button(text: str, *action: object, look: str = "quiet", about: str | None = None) -> Html:
    """A press sends `action`, a name and its arguments, to the board's handlers."""
    return tag(f"button.{look}", text, data_action=json.dumps(action), aria_label=about)


def imdb(item: Row) -> Html:
    if not item["imdb"]:
        return Html()
    url = f"https://www.imdb.com/title/tt{item['imdb']:07d}/"
    return tag("a.imdb", "IMDb", href=url, target="_blank", rel="noopener noreferrer")


def named(item: Row) -> Html:
    title = button(label(item), "open", item["item"], look="title")
    return tag("div.named", title, tag("p.muted.small", details(item), imdb(item)))


def row(item: Row, beside: Html) -> Html:
    return tag("li.row", named(item), beside, data_item=item["item"])


def card(item: Row, *body: object) -> Html:
    hue = 180 + crc32("".join(item["genres"] or item["item"]).encode()) % 230  # teal to rust
    return tag("li.card", named(item), *body, data_item=item["item"], style=f"--hue:{hue}")


def pick(item: Row, scale: Scale, ratings: Mapping[str, float | None], who: str = "you") -> Html:
    """The prediction within its likely range, and the reason."""
    low, high, guess = (
        (item[key] - scale[0]) / ((scale[1] - scale[0]) or 1)
        for key in ("low", "high", "prediction")
    )
    likely = " to ".join(figure(item[end], scale).removesuffix(".0") for end in ("low", "high"))
    number = tag("b", figure(item["prediction"], scale))
    band = tag("i", style=f"left:{low:.1%};width:{high - low:.1%}")
    return join(
        [
            tag("p.why.small", reason(item, scale, ratings, who)),
            tag("p.guess.muted.small", "predicted ", number, f", likely {likely}"),
            tag("div.range", band, tag("b", style=f"left:{guess:.1%}")),
        ]
    )


def reason(item: Row, scale: Scale, ratings: Mapping[str, float | None], who: str) -> Html:
    """A low rating can raise a prediction too, so only a high one is called liking."""
    sources = [*(term for term in item["because"] if term["effect"] > 0), *item["watched"]]
    liked = [
        source
        for source in sources
        if (rating := ratings.get(source["item"])) is not None and rating >= liked_threshold(scale)
    ]
    first, *others = [*dict.fromkeys(map(label, liked or item["watched"]))] or [""]
    if not first:
        return Html()
    opening = f"Because {who} liked " if liked else f"Because {who} have seen "
    second = [" and ", tag("em", others[0])] if others and len(first + others[0]) < 60 else []
    return join([opening, tag("em", first), *second])


def controls(item: Row, scale: Scale, marks: Mapping[str, float | None]) -> Html:
    """To rate an item or mark it as seen, or to take either back."""
    key = item["item"]
    state = tag("span.muted.small", "Seen") if key in marks and marks[key] is None else ""
    other = button("Remove", "forget", key) if key in marks else button("Seen it", "seen", key)
    return tag("div.controls", rater(item, scale, marks.get(key)), state, other)


def rater(item: Row, scale: Scale, rating: float | None = None) -> Html:
    """Half stars on a scale that suits them, and a slider on any other."""
    low, high = scale
    about = {"role": "group", "aria_label": f"Rate {label(item)}", "data_rates": item["item"]}
    if low in (0.5, 1) and high in (3, 4, 5):
        return tag("div.stars", _halves(low, high, round(2 * (rating or 0))), **about)
    span = (high - low) or 1
    step = 0.5 if 3 <= span <= 20 and not low % 0.5 else 10 ** math.floor(math.log10(span / 20))
    start = low + (high - low) // (2 * step) * step if rating is None else rating
    slider = tag(
        "input", type="range", min=low, max=high, step=step, value=start, aria_label="Rating"
    )
    return tag(
        "div.slider", slider, tag("output", f"{start:g}"), tag("button.chip", "Rate"), **about
    )


@cache
def _halves(low: float, high: float, lit: int) -> Html:
    return join(
        tag(
            "button.on" if half <= lit else "button",
            value=max(half / 2, low),
            aria_label=f"{max(half / 2, low):g} stars",
            tabindex=0 if half == 2 * high else -1,
        )
        for half in range(1, int(2 * high) + 1)
    )
