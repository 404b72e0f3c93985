"""What a data set's things are called, so that a shop is not told about films."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from recsys.dataset.events import Events

_THINGS = "product song track album artist game article recipe course video show hotel restaurant"
_PEOPLE = "customer household shopper buyer member client reader listener player visitor student"
_BOUGHT = "purchas buy bought order checkout invoice product sku stock customer household shopper"
_FILM_GENRES = {"Animation", "Documentary", "Film-Noir"}
_VERBS = {
    "played": "play listen song track album artist game",
    "read": "read article",
    "watched": "watch video",
    "bought": _BOUGHT,
}


@dataclass(frozen=True)
class Vocabulary:
    """What some data calls an `item`, a `user` and a `watchlist`. A plural takes an s."""

    item: str = "item"
    user: str = "user"
    had: str = "had"
    """As in "you have had it"."""
    watchlist: str = "wishlist"
    genre: str = "category"
    """What sorts the items. See `genres` for its plural."""

    @classmethod
    def of(cls, events: Events) -> "Vocabulary":
        """Choose the words by the items, columns and kinds of `events`. They change no result."""
        columns, items = events.conventions.get("columns", {}), events.catalogue.frame
        item, user, genre = (_words(columns.get(role)) for role in ("item", "user", "genres"))
        film = cls("film", "user", "seen", "watchlist", "genre")
        if items["imdb"].count() or items["tmdb"].count():
            return film
        if "book" in item or items["isbn"].count() or items["authors"].list.len().sum():
            return cls("book", _first(_PEOPLE, user) or "reader", "read", "reading list", "genre")
        genres = {*items["genres"].explode().unique()}
        if {"Comedy", "Drama"} <= genres and genres & _FILM_GENRES:
            return film
        kinds = [word for kind in events.kinds.ids for word in _words(kind)]
        verbs = (
            verb
            for said in (kinds, item, _words(columns.get("basket")), user)
            for verb, stems in _VERBS.items()
            if _first(stems, said)
        )
        had = next(verbs, cls.had)
        usual = cls("product", "customer") if had == "bought" else cls()
        noun = _first(_THINGS, item) or usual.item
        named = " ".join(word for word in genre if word not in (noun, "name", "id"))
        singular = re.sub("(?<!s)s$", "", re.sub("ies$", "y", named))
        return cls(noun, _first(_PEOPLE, user) or usual.user, had, genre=singular or cls.genre)

    @property
    def genres(self) -> str:
        return re.sub("(?<=s)$", "e", re.sub("(?<![aeou])y$", "ie", self.genre)) + "s"

    def done(self, kind: str, rating: float | None) -> str:
        """What a profile's entry of some `kind` and `rating` says, as in "rated 4"."""
        if rating is not None:
            return f"rated {rating:g}"
        said = {"watchlist": f"on your {self.watchlist}", "disliked": "not interested"}
        return said.get(kind, f"marked as {self.had}")


def _words(name: str | None) -> list[str]:
    return [
        word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*", name or "")
    ]


def _first(stems: str, words: Iterable[str]) -> str | None:
    """Return the stem that the earliest word starts with."""
    return next((stem for word in words for stem in stems.split() if word.startswith(stem)), None)
