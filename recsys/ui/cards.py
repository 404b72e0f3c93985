"""Items as cards and rows, with the controls that mark them."""

import math
from functools import lru_cache
from zlib import crc32

from recsys import liked_threshold
from recsys.ui.markup import Html, Row, details, figure, join, label, listing, tag, title
from recsys.ui.visitor import Visitor

Scale = tuple[float, float]


def imdb(item: Row) -> Html:
    if not item["imdb"]:
        return Html()
    url = f"https://www.imdb.com/title/tt{item['imdb']:07d}/"
    return tag("a.imdb", "IMDb", href=url, target="_blank", rel="noopener noreferrer")


def row(item: Row, *beside: object) -> Html:
    return tag("li.row", _named(item), *beside, data_item=item["item"])


def card(item: Row, *body: object) -> Html:
    hue = 180 + crc32("".join(item["genres"] or item["item"]).encode()) % 230  # teal to rust
    return tag("li.card", _named(item), *body, data_item=item["item"], style=f"--hue:{hue}")


def _named(item: Row) -> Html:
    return join([title(item, "a.title"), tag("p.about", details(item))])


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
    return tag("p.guess.range", "predicted ", number, f", likely {likely}", style=place)


def reason(item: Row, scale: Scale | None, ratings: Row, who: str = "you") -> Html:
    """The events that lifted a pick in the list. Only a high rating is called liking."""
    sources = item["watched"]
    least = liked_threshold(scale) if scale else math.inf
    liked = [one for one in sources if (x := ratings.get(one["item"])) is not None and x >= least]
    named = (liked or sources)[:2]
    if len("".join(map(label, named))) > 48:
        named = named[:1]
    names = listing([title(one) for one in named])
    if item["popular"] or not named:
        return tag("p.why", "Mainly because it is popular")
    return tag("p.why", f"Because {who} liked " if liked else "Goes with ", names)


def controls(item: Row, visitor: Visitor, *other: Html) -> Html:
    """To rate an item, mark it or take either back. They carry the token that it is shown with."""
    mark, words = visitor.ledger.marks.get(item["item"]), visitor.words
    stars = _rater(label(item), visitor.library.scale, mark and mark.rating)
    buttons = _buttons(mark and mark.kind, words.had, None if other else words.watchlist)
    holder = "div.controls" if stars else "div.controls.unrated"
    token = mark.token if mark else ""
    return tag(holder, stars, buttons, *other, data_token=token, data_for=item["item"])


@lru_cache
def _buttons(kind: str | None, had: str, watchlist: str | None) -> Html:
    seen = tag("button.quiet", f"{had.title()} it", name="seen")
    later = watchlist and tag("button.quiet", f"+ {watchlist.title()}", name="later")
    drop = tag("button.quiet", "Remove", name="drop")
    saved = tag("button.quiet.state", f"✓ {(watchlist or 'saved').title()}", name="drop")
    states: dict[str | None, list[str]] = {
        None: [seen, later or ""],
        "rated": [drop],
        "watched": [tag("span.state", f"✓ {had.title()}"), drop],
        "watchlist": [seen, saved],
    }
    return join(states[kind])


def _rater(name: str, scale: Scale | None, rating: float | None) -> Html:
    """Half stars on a scale that suits them, which board.js fills in, and a slider on any other."""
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
