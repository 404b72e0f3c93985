"""The cliques as people read them: their names, items and genres, and who belongs to each."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from recsys.compute.threads import spans
from recsys.dataset.history import Histories
from recsys.dataset.panel import Panel, likes, members
from recsys.explain.clique_search import item_weights, scaled, settled, shares_of
from recsys.explain.naming import Namer
from recsys.items.words.english import FORMATS
from recsys.lists.filters import listable
from recsys.model.trained import Model

SHOWN_ITEMS, SHOWN_GENRES = 10, 3
LEAST_SHARE = 0.01
"""A smaller share of a person is left out."""
LEAST_GENRE_GAIN = 0.03
"""A genre that is a share p of a clique's likes, and q of everyone's, says p · log(p / q)."""
_USERS_A_BLOCK = 4096


class Cliques:
    """What they are is settled by the events of training. Who is in them follows later ones too."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.panel = settled(model.panel or Panel.of(model.events))
        assert self.panel.basis is not None
        self._basis, self._count = self.panel.basis, self.panel.count
        self.users = members(model.events)
        """The rows of the users who can belong to one."""

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for each clique."""
        shares, ids = self._everyone, self._model.catalogue.ids
        belonging = shares.argmax(axis=1)[shares.any(axis=1)] if self._count else []
        items = [self._most_telling(telling) for telling in self._telling]
        gain = pl.col("share") * pl.col("lift").clip(1).log()
        genres = self.genres.filter(gain >= LEAST_GENRE_GAIN).sort(-gain, maintain_order=True)
        lists = {
            "items": [[ids[item] for item in own] for own in items],
            "titles": [self._model.labels(own) for own in items],
            "genres": [
                genres.filter(clique=clique)["genre"][:SHOWN_GENRES].to_list()
                for clique in self._named["clique"]
            ],
        }
        return self._named.with_columns(
            pl.Series("users", np.bincount(np.array(belonging, int), minlength=self._count)),
            *(pl.Series(name, rows, pl.List(pl.String)) for name, rows in lists.items()),
        )

    @cached_property
    def genres(self) -> pl.DataFrame:
        """Each `genre`'s `share` of each `clique`'s likes, and its `lift` over everyone's."""
        items, fans = self.panel.items, self.panel.fans
        liked = self._basis[: self._count] / item_weights(fans)
        rows = []
        for genre, of_genre in sorted(self._model.catalogue.genre_rows.items()):
            if genre.lower() not in FORMATS and (has := np.isin(items, of_genre)).any():
                shares, usual = liked @ has / liked.sum(axis=1), fans @ has / fans.sum()
                rows += [(at + 1, genre, share, share / usual) for at, share in enumerate(shares)]
        schema = {"clique": pl.Int64, "genre": pl.String, "share": pl.Float64, "lift": pl.Float64}
        return pl.DataFrame(rows, schema, orient="row")

    def of_people(self, people: Histories, names: Sequence[str | None]) -> pl.DataFrame:
        """Each one's `share` in each `clique`, the largest first."""
        return self._rows(self._shares(people), pl.Series("user", names, pl.String))

    def of_everyone(self) -> pl.DataFrame:
        """The same for every user but the guests."""
        events = self._model.events
        known = ~events.guests[self.users]
        return self._rows(self._everyone[known], events.users.gather(self.users[known]))

    def of_item(self, item: int) -> pl.DataFrame:
        """Each clique's `share` of the people who like an `item`, and its `lift` over everyone."""
        events = self._model.events
        places = np.flatnonzero(events.rows.items == item)
        users = np.intersect1d(
            events.histories.starts.searchsorted(places, "right") - 1, self.users
        )
        users = users[likes(events.histories.people(users), events)[:, item].toarray()]
        shares = self._everyone[self.users.searchsorted(users)].sum(axis=0) / max(len(users), 1)
        lifts = shares / np.maximum(self._everyone.mean(axis=0), 1e-9)
        rows = self._named.with_columns(share=shares, lift=lifts)
        return rows.filter(shares >= LEAST_SHARE).sort("share", descending=True)

    def _shares(self, people: Histories) -> np.ndarray:
        """People × cliques. What is short of 1 lies in components that do not replicate."""
        liked = likes(people, self._model.events)[:, self.panel.items]
        shares = shares_of(scaled(liked, self.panel.fans), self._basis)[:, : self._count]
        return np.floor(shares * 1e6) / 1e6 * (shares >= LEAST_SHARE)  # lest they add up to over 1

    @cached_property
    def _everyone(self) -> np.ndarray:
        histories = self._model.events.histories
        blocks = (self.users[block] for block in spans(len(self.users), _USERS_A_BLOCK))
        shares = [self._shares(histories.people(users)) for users in blocks]
        return np.concatenate([np.empty((0, self._count)), *shares])

    def _rows(self, shares: np.ndarray, names: pl.Series) -> pl.DataFrame:
        people, cliques = shares.nonzero()
        order = np.lexsort((-shares[people, cliques], people))
        people, cliques = people[order], cliques[order]
        rows = names.gather(people).to_frame().hstack(self._named[cliques])
        return rows.with_columns(share=shares[people, cliques])

    @cached_property
    def _named(self) -> pl.DataFrame:
        names = []
        if self._count:
            # A film or a book, which has a year, is known by its title better than by its genre.
            catalogue = self._model.catalogue
            namer = Namer(catalogue, self._items, examples=catalogue.frame["year"].count() > 0)
            names = [namer.end(telling, whole=True).name for telling in self._telling]
        numbers = np.arange(1, self._count + 1)
        return pl.DataFrame({"clique": numbers, "name": pl.Series(names, dtype=pl.String)})

    @cached_property
    def _listed(self) -> np.ndarray:
        """A mask of the panel's items that may stand for a clique: all, if none is listed."""
        listed = listable(self._model.events)[self.panel.items]
        return listed | ~listed.any()

    @property
    def _items(self) -> np.ndarray:
        return self.panel.items[self._listed]

    @cached_property
    def _telling(self) -> np.ndarray:
        """Cliques × `_items`: how much a clique likes each, times its part in all liking of it."""
        basis = self._basis[:, self._listed]
        return np.square(basis[: self._count]) / np.maximum(basis.sum(axis=0), 1e-9)

    def _most_telling(self, telling: np.ndarray) -> list[int]:
        """Of items with one title, only the first."""
        items = self._items[np.argsort(-telling, kind="stable")[: np.count_nonzero(telling)]]
        firsts = pl.Series(self._model.labels(items), dtype=pl.String).arg_unique()
        return items[firsts[:SHOWN_ITEMS].to_numpy()].tolist()
