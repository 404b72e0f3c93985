"""The one public object: ids in, tables out."""

from collections.abc import Iterator, Mapping
from copy import copy, deepcopy
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from recsys.audiences.campaign import Campaign, rows_of
from recsys.compute.engines import using_cluster
from recsys.compute.threads import using_threads
from recsys.dataset.catalogue import Catalogue, lasting
from recsys.dataset.erasures import Erasures
from recsys.dataset.events import Events
from recsys.dataset.history import Histories
from recsys.dataset.ids import as_id, as_ids, one_or_many
from recsys.dataset.panel import Panel
from recsys.errors import RecsysError
from recsys.explain.factor_summary import FactorSummary
from recsys.explain.leaning import leaning
from recsys.explain.related import related, related_to_each
from recsys.explain.tastes import AXES, bias_table, factor_table
from recsys.lists.filters import listable
from recsys.lists.query import Query
from recsys.lists.user_items import UserFilters
from recsys.model import model_file
from recsys.model.trained import Model, entries_of, model_of
from recsys.options import require_choice, require_count, takes
from recsys.options.audiences import AudienceOptions
from recsys.options.fitting import Settings
from recsys.options.lists import Filters, ListOptions
from recsys.pipeline import predictions
from recsys.pipeline.steps import blocks_of
from recsys.progress import Progress, silent
from recsys.storage.schema import Entries
from recsys.taste import Taste, lists_for

if TYPE_CHECKING:
    from recsys.audiences.audience import Audiences
    from recsys.charts.plots import Chart
    from recsys.compute.spectrum import Spectrum
    from recsys.explain.cliques import Cliques
    from recsys.personal.matching import Matcher
    from recsys.reading.formats.table import Frame, Source


class Recommender:
    """A trained model. It never changes, so any number of threads may share one.

    Get one from `fit` or `load`. Heavy modules are imported where they are needed, so that
    recommending starts quickly.
    """

    def __init__(self, model: Model) -> None:
        self._model = model
        if "where" in model.events.conventions:
            listable(model.events)  # a process that is forked from this one could not work it out

    def __repr__(self) -> str:
        users, items = self.events.shape
        rank = "no ratings" if self.rank is None else f"rank {self.rank}"
        return f"Recommender({len(self.events):,} events, {users:,} users, {items:,} items, {rank})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (entries_of(self._stored()), self.events.private)

    @classmethod
    @takes(Settings)
    def fit(
        cls,
        ratings: "Events | Source | Frame",
        *,
        items: "Source | Frame | None" = None,
        progress: Progress = silent,
        **settings: Any,
    ) -> "Recommender":
        """Train a model.

        Args:
            ratings: Events, or anything that `load_ratings` reads.
            items: The items' titles and details, if `ratings` is not `Events` already.
            progress: Called with a stage's name and the share of it that is done.
        """
        from recsys.model.training import train
        from recsys.reading.load import load_ratings

        chosen = Settings.of(settings)
        if isinstance(ratings, Events) and items is not None:
            raise RecsysError("These events have a catalogue already. Give items to load_ratings.")
        with using_cluster(chosen.cluster, chosen.shared_folder, chosen.threads):
            if not isinstance(ratings, Events):
                ratings = load_ratings(ratings, items=items)
            return cls(train(ratings, chosen, progress))

    def update(
        self,
        events: "Events | Source | Frame | list[Events | Source | Frame] | None" = None,
        *,
        items: "Source | Frame | None" = None,
        signals: Mapping[str, Any] | None = None,
        threads: int | None = None,
        progress: Progress = silent,
    ) -> "Recommender":
        """A model that also knows these events, users, items and details; if none is new, this one.

        The rank and the blend stay as chosen. `summary()["since_training"]` says when to train.

        Args:
            events: Further events, from one source or several.
            items: New items, and new details of known ones.
            signals: Any of the signals given to `fit`, to work out again. The others keep their
                arrays, in which new items have no part.
            threads: Left out, all cores.
            progress: As for `fit`.
        """
        from recsys.model.training import update
        from recsys.reading.load import load_ratings

        settings = Settings(threads=threads, signals=signals)
        given = events if isinstance(events, list) else [] if events is None else [events]
        newer = [e if isinstance(e, Events) else load_ratings(e, like=self.events) for e in given]
        if items is not None:
            newer.append(load_ratings(items=items, like=self.events))
        model = update(self._model, newer, settings, progress)
        if model is self._model:
            return self
        return Recommender(replace(model, panel=self._panel))

    def retrain(self, *, threads: int | None = None, progress: Progress = silent) -> "Recommender":
        """Train afresh on this model's events, with its settings, and choose the rank again.

        Its `own_signals` stay as they are. They have seen every event, so none is left by which
        to weigh them fairly, and a model that has any therefore keeps its signals' weights too.
        A model without a condition gets the default one, as `events.notices` then says.

        Args:
            threads: Left out, all cores.
            progress: As for `fit`.
        """
        from recsys.model.training import train
        from recsys.reading.withheld import withheld

        events = self.events
        kept_off, told = ({}, []) if "where" in events.conventions else withheld(events, None)
        events = replace(events, conventions=events.conventions | kept_off, notices=(*told,))
        settings = Settings.of(self._model.training["settings"] | {"threads": threads})
        keeping = self._model.interactions if self.own_signals else None
        return Recommender(train(events, settings, progress, keeping))

    def with_events(self, events: Events) -> "Recommender":
        """Return at once a model whose people have further `events`. Nothing else learns from them.

        Events on unknown items are passed over.
        """
        panel = self._model.panel or Panel.of(self.events)
        return Recommender(replace(self._model.with_events(events), panel=panel))

    def erase(self, users: object) -> "Recommender":
        """A model without the ids, events and factors of some `users`, given by one id or many.

        It remembers a hash of each id, so that an old export cannot bring their events back. Their
        part in what is shared, such as the items' factors, stays until the model is trained again.
        """
        model = self._model.without_users(Erasures.of(users, self.events))
        if len(model.events) < len(self.events):
            model = replace(model, panel=self._panel)
        return Recommender(model)

    def with_items(self, catalogue: Catalogue) -> "Recommender":
        """At once, a model with a `catalogue` that changes this one's items or adds to its end."""
        changed = Recommender(self._model.with_items(catalogue))
        if changed._model.core is self._model.core:
            changed._core = self._core or self
        return changed

    @classmethod
    def load(cls, path: str | Path = "model.recsys") -> "Recommender":
        """Open the model file at a `path`, of this release or an earlier one."""
        return cls(model_file.load(path))

    def save(self, path: str | Path = "model.recsys") -> None:
        """Write one file at a `path`, atomically. It contains the training events."""
        model_file.save(self._stored(), path)

    @property
    def rank(self) -> int | None:
        """None without ratings."""
        return self._model.ratings.factors.rank if self._model.ratings else None

    @property
    def scale(self) -> tuple[float, float] | None:
        return self.events.scale

    @property
    def events(self) -> Events:
        """What the model was trained on."""
        return self._model.events

    @property
    def own_signals(self) -> list[str]:
        """The names of the `signals` that were given to `fit`."""
        custom = self._model.interactions.families.custom
        names = [member.name for member in custom.members] if custom else []
        return [name for name in names if name not in self.events.items.columns]

    @property
    def users(self) -> pl.Series:
        return self.events.users

    @property
    def empty_columns(self) -> set[str]:
        """The columns of results that these data can never fill, such as `imdb` in a shop."""
        unrated = () if self._model.ratings else ("prediction", "low", "high")
        return {*self._model.catalogue.empty_columns, *unrated}

    @property
    def has_baskets(self) -> bool:
        """Whether the events came in baskets, which `goes_with` and the cart are learned from."""
        return self._model.has_baskets

    @property
    def genres(self) -> list[str]:
        return list(self._model.catalogue.genres)

    @property
    def items(self) -> pl.DataFrame:
        """The catalogue, with each item's number of `ratings`, and of `users` with any event."""
        return self._items.clone()

    @property
    def offered(self) -> pl.DataFrame:
        """The `items` that lists may hold, which are those that meet the model's condition."""
        return self._items.filter(listable(self.events))

    @property
    def user_factors(self) -> pl.DataFrame:
        """`user`, then `factor 1`, `factor 2`, ..., numbered as in `factors()`, and then the rest.

        The factors alone predict `mean` + both biases + the product of both rows of factors.
        """
        return factor_table(self._summary().tastes, "user")

    @property
    def item_factors(self) -> pl.DataFrame:
        return factor_table(self._summary().tastes, "item")

    @property
    def user_biases(self) -> pl.DataFrame:
        """`user` and `bias`, in rating points."""
        return bias_table(self._summary().tastes, "user")

    @property
    def item_biases(self) -> pl.DataFrame:
        return bias_table(self._summary().tastes, "item")

    @property
    def mean(self) -> float:
        """The rating that the biases are measured from."""
        return self._model.rated()[0].factors.offset

    @cached_property
    def matcher(self) -> "Matcher":
        """What finds titles in this catalogue, and describes its items for a profile."""
        from recsys.personal.matching import Matcher

        return Matcher(self._model.title_index, self._model.events)

    def summary(self) -> dict[str, Any]:
        """The data's size, the rank, the cross-validation curve and the objective at each sweep."""
        users, items = self.events.shape
        sizes = {"events": len(self.events), "ratings": self.events.rating_count}
        sizes |= {"users": users, "items": items}
        fit: dict[str, Any] = {"rank": self.rank, "scale": self.scale and list(self.scale)}
        fit["cart"] = "learned" if self._model.cart else "due" if self._model.cart_due else None
        return sizes | fit | deepcopy(self._model.training)

    def predict(
        self,
        pairs: "Source | Frame | tuple[object, ...] | list[Any]",
        *,
        user_column: str | None = None,
        item_column: str | None = None,
        time_column: str | None = None,
        encoding: str | None = None,
    ) -> pl.DataFrame:
        """A prediction and its 80% interval for each pair, in order.

        Unknown ids are answered from the priors, and flagged.

        Args:
            pairs: A table, a tuple (user, item) or (user, item, time), or a list of such tuples.
            user_column: The table's column of users. Left out, it is recognised.
            item_column: The same for items.
            time_column: The same for dates.
            encoding: That of a text file. Left out, it is detected.
        """
        if isinstance(pairs, tuple | list):
            return predictions.of_tuples(self._model, pairs)
        from recsys.reading.load import load_pairs

        self._model.rated()
        asked = load_pairs(
            pairs,
            user_column=user_column,
            item_column=item_column,
            time_column=time_column,
            like=self.events,
            encoding=encoding,
        )
        return predictions.of_table(self._model, asked)

    @takes(ListOptions)
    def recommend(
        self,
        user: object = None,
        n: int = 10,
        *,
        basket: object = None,
        ratings: Mapping[Any, float] | None = None,
        **options: Any,
    ) -> pl.DataFrame:
        """The best items for someone, or one list for a group. With `about`, nobody need be named.

        Args:
            user: A user's id or a `Taste`, or several of those.
            n: The length of the list.
            basket: The ids of the items in a cart, which are never listed. If the events came in
                baskets, the list is of what completes the order.
            ratings: By item id. These and the basket add to one user's history, or else make a
                newcomer's.
        """
        people = self._people(user, basket, ratings)
        if not people and options.get("about") is None:
            raise RecsysError("Name a user, a basket or ratings. For someone new, use `taste()`.")
        cart = None if basket is None else self._model.item_rows(basket)
        return lists_for(people or [self.taste()], n, options, cart, len(people) > 1)

    def recommend_each(self, users: object, n: int = 10, **options: Any) -> pl.DataFrame:
        """A list each for some people, as `recommend` would give them one by one, but sooner.

        Args:
            users: Users' ids, or `Taste`s.
            n: The length of each list.
            **options: As for `recommend`.
        """
        if not (people := self._people(users, None, None)):
            raise RecsysError("Name at least one user.")
        query = Query.of(options, people=Histories.of([people[0].history]), n=n)
        runs = ([*run] for _, run in groupby(people, lambda person: person.doubtful))
        items = len(self._model.catalogue)
        blocks = (run[block] for run in runs for block in blocks_of(query, len(run), items))
        options |= UserFilters.parsed(options, self._model.catalogue)
        return pl.concat(lists_for(block, n, options) for block in blocks)

    def recommend_all(
        self,
        n: int = 10,
        *,
        users: object = None,
        cap: int | str | None = None,
        threads: int | None = None,
        **options: Any,
    ) -> Iterator[pl.DataFrame]:
        """Every user's list, as a stream of frames, in bounded memory. Guests get none.

        Read within `using_cluster`, the lists are made by the cluster's workers.

        Args:
            n: The length of each list.
            users: Only the known ones of these ids, or of a table's `user`, such as an `audience`.
            cap: The most people who may get one item: a number, or the name of a column of the
                items. Scarce items are shared out for the greatest total score.
            threads: Left out, all cores.
            **options: As for `recommend`.
        """
        Settings(threads=threads)
        rows = rows_of(users, self.events)
        query = Query.of(options, people=self.events.histories.people(rows[:1]), n=n)
        campaign = Campaign(self._model, query, rows, threads)
        return campaign.tables() if cap is None else campaign.capped(cap)

    @takes(AudienceOptions)
    def audience(self, items: object = None, n: int | None = None, **options: Any) -> pl.DataFrame:
        """Each `user`'s `chance` of choosing any of some items within so many days, best first.

        With no item and no filter it is the chance of any event. The chances add up to how many
        people to expect. They say who is likely to choose, not whom a message would persuade.
        `had` says who has had one of the items, and `visits` on how many days they had any event.

        Args:
            items: A title or an id, or several. One that nobody has had is judged by its details.
            n: How many people. Left out, all of them.
        """
        if n is not None:
            require_count(n)
        named = None if items is None else self._found(items)
        return self._audiences.table(named, AudienceOptions.of(options))[:n]

    def why_no_chances(self, days: int = 28) -> str | None:
        """Why an `audience` for so many `days` is only in order, with no chances; or else None."""
        return self._audiences.forecast(AudienceOptions(days=days).days).why_no_chances

    def signals(self) -> pl.DataFrame:
        """What the lists lean on: each `signal`, its `family`, and its `share`, the largest first.

        The share is the signal's part in what sets a sample of users' picks above their other
        candidates. A signal that earned no weight, such as one of noise, has 0.
        """
        return leaning(self._model.interactions, self.events.histories)

    def taste(self, user: object = None, *, name: str | None = None) -> Taste:
        """A newcomer, or a copy of a trained `user`, who can be given events without retraining.

        The `name` stands in the `user` column of their lists.
        """
        return Taste(self._model, self._summary, user, name)

    def match(self, films: pl.DataFrame) -> pl.DataFrame:
        """The `films` of `read_export` or a `Profile`, with their `status` and `item` here."""
        return self.matcher.match(films, self.scale)

    def search(self, text: str, n: int = 10) -> pl.DataFrame:
        """Up to `n` items whose title the `text` is, whole, partial or misspelt."""
        require_count(n)
        return self._items[np.array(self._model.title_index.search(as_id(text), n), np.int64)]

    def search_users(self, text: str, n: int = 10) -> list[str]:
        """The `n` ids of users that are nearest to a `text`."""
        require_count(n)
        return self._model.near_users(as_id(text), n)

    @takes(Filters)
    def similar(self, title_or_id: object, n: int = 10, **filters: Any) -> pl.DataFrame:
        """Alternatives: the same kind of thing, which the same people choose and like.

        Args:
            title_or_id: An item, or several to be like on average.
            n: The length of the list.
            **filters: As for `recommend`.
        """
        items = self._found(title_or_id)
        return related(self._model, self._model.alternatives, items, n, self._allowed(n, filters))

    def similar_all(
        self, n: int = 10, *, threads: int | None = None, **filters: Any
    ) -> Iterator[pl.DataFrame]:
        """Every item's `similar`, as a stream of frames in which `source` is the item asked about.

        Args:
            n: The length of each list.
            threads: Left out, all cores.
            **filters: As for `recommend`. They limit the picks, and not the sources.
        """
        allowed = self._allowed(n, filters, threads)
        return related_to_each(self._model, self._model.alternatives, n, allowed, threads)

    def goes_with(self, title_or_id: object, n: int = 10, **filters: Any) -> pl.DataFrame:
        """Complements: other kinds of thing that share an item's baskets. It needs `has_baskets`.

        The rows are those of `similar`, with the `lift`: how many times more often than by chance.

        Args:
            title_or_id: An item, or several to go with on average.
            n: The most items in the list.
            **filters: As for `recommend`.
        """
        complements, items = self._model.complements, self._found(title_or_id)
        return related(self._model, complements, items, n, self._allowed(n, filters))

    def goes_with_all(
        self, n: int = 10, *, threads: int | None = None, **filters: Any
    ) -> Iterator[pl.DataFrame]:
        """Every item's `goes_with`. For `n`, `threads` and `filters`, see `similar_all`."""
        allowed = self._allowed(n, filters, threads)
        return related_to_each(self._model, self._model.complements, n, allowed, threads)

    def understand(self, text: str) -> dict[str, Any]:
        """What the `text` of a request for `recommend(about=text)` is taken to mean.

        For each part that is understood, `used` has its `words`, the catalogue's `term`, whether
        it is `wanted`, and the request's text with that part `removed` and with it `reversed`.
        `unknown` has the other words. If none is understood, `suggestions` has some requests to
        try. `message` says all this in plain sentences.
        """
        return self._model.words.understand(text)

    def factors(self, axes: str = "tastes", *, report: str | Path | None = None) -> pl.DataFrame:
        """A row for each factor: its name, share, genres, and the items and users at its ends.

        The `axes` are the `tastes` that hold on both halves of the users, turned to be easy to
        read, or all of the textbook's `principal` ones. `report` is an .html file to draw them in.
        """
        table = self._summary(axes).table.clone()
        if report is not None:
            from recsys.charts.tastes import write_tastes

            write_tastes(report, self.summary(), table, self.item_map(150, axes), axes != "tastes")
        return table

    def factors_all(self, axes: str = "tastes") -> pl.DataFrame:
        """A row for each user: their place on `factor 1`, ..., and their affinity for each genre.

        The `axes` are as for `factors`. Guests have no row.
        """
        with using_threads():
            return self._summary(axes).everyone()

    def cliques(
        self, user: object = None, *, item: object = None, report: str | Path | None = None
    ) -> pl.DataFrame:
        """The groups of people who like the same things, found when they are first asked for.

        Each `clique` has a `name`, the number of `users` who belong to it most, its most telling
        `items` with their `titles`, and its `genres`. It keeps its number until the next training.

        Args:
            user: An id or a `Taste`, or several. The rows are then their `share` in each clique.
            item: A title or an id. The rows are then each clique's `share` of the people who like
                it, and its `lift`: how many times its share of everyone that is.
            report: An .html file, to draw the cliques in.
        """
        if user is not None and item is not None:
            raise RecsysError("Ask for the cliques of a user or of an item, not both.")
        if report is not None:
            from recsys.charts.cliques import write_cliques

            write_cliques(report, self._cliques.table, self._cliques.genres)
        if item is not None:
            return self._cliques.of_item(self._model.title_index.find(as_id(item)))
        if user is None:
            return self._cliques.table.clone()
        if not (people := self._people(user, None, None)):
            raise RecsysError("Name at least one user.")
        histories = Histories.of([person.history for person in people])
        return self._cliques.of_people(histories, [person.name for person in people])

    def cliques_all(self) -> pl.DataFrame:
        """Every user's `share` in each `clique`, the largest first. Guests have none."""
        return self._cliques.of_everyone()

    def clique_genres(self) -> pl.DataFrame:
        """Each `genre`'s `share` of each `clique`'s likes, and its `lift` over everyone's."""
        return self._cliques.genres.clone()

    def item_map(self, n: int = 500, axes: str = "tastes") -> pl.DataFrame:
        """The `n` best known items, with their loadings (`factor 1`, ...) and `place 1`, ...

        The `axes` are as for `factors`.
        """
        require_count(n)
        rows = self._model.best_known(n)
        return self._items[rows].hstack(self._summary(axes).item_map(rows))

    def about(self, title_or_id: object) -> dict[str, Any]:
        """The catalogue row, ratings, `factors`, tags and fans of one item, by `title_or_id`."""
        from recsys.explain.fans import fans_of

        item = self._model.title_index.find(as_id(title_or_id))
        return self._items.row(item, named=True) | fans_of(self._model, self._summary(), item)

    def rank_curve(self) -> "Chart":
        """The held-out error at each rank, as an Altair chart."""
        from recsys import charts

        if len(curve := self._model.training["cv"]) < 2:
            raise RecsysError("This model's rank was not chosen by cross-validation.")
        return charts.rank_curve(curve, self.rank or 0)

    def spectrum(self, count: int = 40) -> "Spectrum":
        """The top `count` singular values of the ratings less their biases, and noise floors."""
        from recsys.completion.biases import about_mean, fit_biases
        from recsys.compute.spectrum import spectrum

        require_count(count)
        self._model.rated()
        with using_threads():
            return spectrum(fit_biases(about_mean(self.events.matrix))[2], count)

    def _people(
        self, user: object, basket: object, ratings: Mapping[Any, float] | None
    ) -> list[Taste]:
        given = () if user is None else one_or_many(user)
        people = [one if isinstance(one, Taste) else self.taste(one) for one in given]
        if any(person._model is not self._model for person in people):
            raise RecsysError("That taste belongs to another model. Make it from this one.")
        if basket is not None or ratings is not None:
            extra = self.taste()
            if len(people) == 1:
                extra = copy(people.pop())
            if ratings is not None:
                extra.rate_many(ratings)
            extra.mark_seen(*as_ids(() if basket is None else basket))
            people.append(extra)
        return people

    @cached_property
    def _core(self) -> "Recommender | None":
        return None if self._model.core is self._model else Recommender(self._model.core)

    @lasting
    def _items(self) -> pl.DataFrame:
        users = self._model.item_counts
        rated = self.events.rating_counts
        described = self._model.catalogue.describe(np.arange(len(users)))
        return described.with_columns(ratings=rated, users=users)

    def _found(self, titles_or_ids: object) -> np.ndarray:
        if not (items := [self._model.title_index.find(text) for text in as_ids(titles_or_ids)]):
            raise RecsysError("Name at least one item, by its title or its id.")
        return np.unique(items)

    def _allowed(self, n: int, filters: dict[str, Any], threads: int | None = None) -> np.ndarray:
        require_count(n)
        Settings(threads=threads)
        return listable(self.events, Filters.of(filters))

    @cached_property
    def _audiences(self) -> "Audiences":
        from recsys.audiences.audience import Audiences

        return Audiences(self._model)

    def _stored(self) -> Model:
        """The model as it may be written. Its panel must not hold what erased people liked."""
        if self._model.panel and self._model.panel.likes is not None and self.events.erased:
            return replace(self._model, panel=self._cliques.panel)
        return self._model

    @lasting
    def _panel(self) -> Panel:
        return self._model.panel or Panel.of(self.events)

    @cached_property
    def _cliques(self) -> "Cliques":
        from recsys.explain.cliques import Cliques

        return Cliques(self._model)

    @lasting
    def _summaries(self) -> dict[str, FactorSummary]:
        return {}

    def _summary(self, axes: str = "tastes") -> FactorSummary:
        require_choice("kind of axes", axes, AXES)
        if axes not in self._summaries:
            self._summaries[axes] = FactorSummary(self._model.core, axes)
        return self._summaries[axes]


def _restored(entries: Entries, private: bool) -> Recommender:
    model = model_of(entries)
    return Recommender(replace(model, events=replace(model.events, private=private)))
