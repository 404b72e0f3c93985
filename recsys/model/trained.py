"""All that training leaves, and the boundary where ids become rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, get_type_hints

import numpy as np

from recsys.completion.rating_model import RatingModel
from recsys.compute.cells import occurrences
from recsys.dataset.catalogue import Catalogue, lasting
from recsys.dataset.erasures import Erasures
from recsys.dataset.events import Events
from recsys.dataset.ids import as_id, as_ids
from recsys.dataset.panel import Panel
from recsys.errors import RecsysError
from recsys.items.space import ItemSpace
from recsys.items.terms import content_of
from recsys.items.types import ItemGroups
from recsys.lists.baskets.alternatives import Alternatives
from recsys.lists.baskets.cart import Cart
from recsys.lists.baskets.complements import Complements
from recsys.lists.baskets.counts import Baskets
from recsys.lists.filters import listable
from recsys.lists.interactions import InteractionModel
from recsys.lists.rerank import max_impressions
from recsys.storage import schema
from recsys.storage.event_entries import entries_of_events, events_of

if TYPE_CHECKING:
    from recsys.items.search import TitleIndex
    from recsys.items.words.interpreter import Interpreter


@dataclass(frozen=True, eq=False)
class Model:
    """A trained model, whose score for an item is P(interact) × P(like)."""

    events: Events
    ratings: RatingModel | None
    """P(like); None where no event has a rating."""
    interactions: InteractionModel
    """P(interact)."""
    training: dict[str, Any]
    """How the fit went, as plain JSON values."""
    cart: Cart | None = None
    """P(interact) beside a basket; None where the events came in none."""
    panel: Panel | None = None
    """What the cliques are found from; None while the events are still those of training."""

    @property
    def catalogue(self) -> Catalogue:
        return self.events.catalogue

    @property
    def core(self) -> "Model":
        """The same model without prices and stock. All that is slow to work out is kept there."""
        return self._core or self

    @cached_property
    def _core(self) -> "Model | None":
        if self.catalogue.core is self.catalogue:
            return None
        events = replace(self.events, catalogue=self.catalogue.core)
        try:
            listable(events)
        except RecsysError:  # the model's condition is on prices or stock
            events = replace(events, conventions=events.conventions | {"where": "true"})
        return replace(self, events=events)

    @lasting
    def has_baskets(self) -> bool:
        return self.events.grouping is not None

    @lasting
    def item_counts(self) -> np.ndarray:
        """How many users have an event on each item."""
        return self.interactions.users.astype(np.int64)

    @lasting
    def popularity(self) -> np.ndarray:
        """Each item's users, as a share of the top item's."""
        return (self.item_counts / max(1, self.item_counts.max())).astype(np.float32)

    @lasting
    def event_counts(self) -> np.ndarray:
        """How many events that count each item has."""
        return occurrences(self.events.counted.rows.items, len(self.catalogue))

    @lasting
    def max_impressions(self) -> int:
        return max_impressions(self.events.rows)

    @lasting
    def groups(self) -> ItemGroups:
        return ItemGroups(self.catalogue)

    @lasting
    def space(self) -> ItemSpace:
        """The one measure of how alike two items are."""
        families, none = self.interactions.families, np.zeros((len(self.catalogue), 0), np.float32)
        return ItemSpace(
            ranks=self.interactions.ranks,
            implicit=families.als.directions if families.als else none,
            terms=families.content.terms,
            rating=self.ratings.factors.items if self.ratings else none,
            users=self.item_counts,
            types=self.groups.types,
        )

    @lasting
    def alternatives(self) -> Alternatives:
        return Alternatives(self.space, self.groups.titles)

    @lasting
    def complements(self) -> Complements:
        if self.events.grouping is None:
            raise RecsysError(
                "This model's events did not come in baskets, so it cannot tell what goes with "
                "an item. Use `similar` for alternatives, or `recommend` with a basket for what "
                "the same people chose.",
                basket_column="If the events have orders or sessions, train again and name them",
            )
        return Complements(Baskets.of(self.events.grouping), self.groups, self.space)

    @property
    def cart_due(self) -> bool:
        """Whether the events have baskets and the model has no cart yet, as 0.2.0 saved none."""
        wanted = self.cart is None and self.training["settings"]["ranking"]
        return wanted and self.has_baskets

    @lasting
    def sells(self) -> bool:
        """Whether the events look like purchases."""
        kinds = self.events.kinds.ids.str.contains("(?i)purchas|buy|bought|order|transact|paid")
        return kinds.any() if len(kinds) else bool(self.cart) or self.has_baskets

    def check(self) -> None:
        """Raise ValueError unless the parts fit the events, as the compiled code trusts."""
        self.interactions.check(len(self.catalogue))
        if self.ratings:
            self.ratings.check(self.events.shape)
        if self.cart:
            self.cart.check(len(self.catalogue))
        if self.panel:
            self.panel.check(len(self.catalogue))

    def with_items(self, catalogue: Catalogue) -> "Model":
        """With a catalogue that starts with this one's items. Nothing is fitted again."""
        model = replace(self, events=replace(self.events, catalogue=catalogue))
        if catalogue.core is self.catalogue.core:
            vars(model)["_core"] = self.core
            return model
        return replace(
            model,
            ratings=self.ratings and self.ratings.with_items(len(catalogue)),
            interactions=self.interactions.with_items(content_of(catalogue)),
            cart=self.cart and self.cart.with_items(len(catalogue)),
        )

    def with_events(self, newer: Events) -> "Model":
        """Give people further events, and work out their own factors. Nothing else is fitted."""
        events, users = self.events.with_newer(newer)
        ratings = self.ratings and self.ratings.with_users(events.histories, users)
        return replace(self, events=events, ratings=ratings)

    def without_users(self, gone: Erasures) -> "Model":
        """Drop these people's ids, events and own factors. What they did afterwards stays."""
        old, rows = self.events, gone.rows(self.events.user_ids)
        ratings = self.ratings and self.ratings.without_users(rows)
        model = replace(
            self, events=replace(old.without_users(rows), erased=old.erased | gone), ratings=ratings
        )
        theirs = old.only_users(rows)
        return model if gone.covered(theirs).all() else model.with_events(theirs)

    @lasting
    def title_index(self) -> "TitleIndex":
        from recsys.items.search import TitleIndex

        return TitleIndex(self.catalogue, self.item_counts)

    @lasting
    def words(self) -> "Interpreter":
        from recsys.items.words.interpreter import Interpreter

        return Interpreter(self.catalogue, self.space, self.title_index.titled)

    @cached_property
    def condition_weights(self) -> np.ndarray | None:
        """A weight of 1 for each item that meets the model's own condition; None without one."""
        if "where" not in self.events.conventions:
            return None
        return listable(self.events).astype(np.float32)

    def best_known(self, n: int) -> np.ndarray:
        return np.argsort(-self.item_counts, kind="stable")[:n]

    def rated(self) -> tuple[RatingModel, tuple[float, float]]:
        """The rating model and its scale, for work that cannot do without them."""
        if self.ratings is None or self.events.scale is None:
            raise RecsysError(
                "This model was trained on events without ratings, so it knows no rating scale. "
                "It gives lists and similar items."
            )
        return self.ratings, self.events.scale

    def user_row(self, user: object) -> int:
        if (row := self.events.user_ids.row(user)) < 0:
            near = ", ".join(map(repr, self.near_users(as_id(user), 5)))
            raise RecsysError(
                f"There is no user {as_id(user)!r} in this model. The nearest are {near}."
            )
        return row

    def near_users(self, text: str, n: int) -> list[str]:
        from rapidfuzz import fuzz, process

        users = self.events.users.filter(~self.events.guests).to_list()
        found = process.extract(text, users, scorer=fuzz.ratio, processor=str.casefold, limit=n)
        return sorted((user for user, _, _ in found), key=lambda user: user != text)

    def item_rows(self, items: object) -> np.ndarray:
        """The rows of one id or many, all of which must be known."""
        ids = as_ids(items)
        if ((rows := self.catalogue.ids.rows(ids)) < 0).any():
            raise RecsysError(
                f"There is no item {ids[rows.argmin()]!r} in this model. Search for its title."
            )
        return rows

    def named(self, item: int) -> dict[str, Any]:
        return {"item": self.catalogue.ids[item], "title": self.catalogue.titles[item]}

    def labels(self, items: Any) -> list[str]:
        """Titles, or ids where there are none."""
        titles, ids = self.catalogue.titles, self.catalogue.ids
        return [titles[item] or ids[item] for item in items]


_PARTS = {name: kind for name, kind in get_type_hints(Model).items() if name != "events"}


def entries_of(model: Model) -> schema.Entries:
    """The entries of a model's file. docs/files.md says what each holds."""
    entries = entries_of_events(model.events)
    for name in _PARTS:
        entries |= schema.written(getattr(model, name), name)
    return entries


def model_of(entries: schema.Entries) -> Model:
    """Raises ValueError unless the parts fit together, as the compiled code trusts that they do."""
    model = Model(events_of(entries), **schema.read_fields(_PARTS, entries, ""))
    model.check()
    return model
