"""What the tastes mean, told through words, well-known items and the users at each end."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from recsys.compute.threads import spans
from recsys.dataset.history import Histories, History
from recsys.explain.genres import Genres
from recsys.explain.naming import End, Namer
from recsys.explain.tastes import find_tastes, well_known
from recsys.model.trained import Model

LEANING = 1.0
"""A user this many standard deviations from the average is counted at that end."""
NOTABLE = 0.5
"""A smaller place is not worth a sentence."""
_USERS_AT_ONCE = 5000
_SIGNS = {"high": 1, "low": -1}


class FactorSummary:
    def __init__(self, model: Model, axes: str) -> None:
        self.model, self.tastes = model, find_tastes(model, axes)
        self.loadings = self.tastes.loadings
        self._known = well_known(model)

    @cached_property
    def genres(self) -> Genres:
        return Genres(self.model, self.loadings)

    @cached_property
    def table(self) -> pl.DataFrame:
        """A row for each taste."""
        places = self.tastes.user_places()
        rows = self.named(variance_share=self.tastes.shares).to_dicts()
        for k, row in enumerate(rows):
            leanings = self.genres.loadings[:, k].tolist()
            row["genres"] = dict(zip(self.genres.names, leanings, strict=True))
            for end, sign in _SIGNS.items():
                there, shown = places[sign * places[:, k] >= LEANING], self._ends[k][end].shown
                row[end] = self.model.labels(shown)
                row[f"{end}_items"] = [self.model.catalogue.ids[item] for item in shown]
                row[f"{end}_users"] = len(there)
                row[f"{end}_tastes"] = self.favourites(there.mean(axis=0)) if len(there) else []
        texts = pl.List(pl.String)
        parts = {"": texts, "_items": texts, "_users": pl.Int64, "_tastes": texts}
        schema: dict[str, Any] = {
            **self._names.schema,
            "variance_share": pl.Float64,
            "genres": pl.Struct(dict.fromkeys(self.genres.names, pl.Float64)),
            **{end + part: kind for part, kind in parts.items() for end in _SIGNS},
        }
        return pl.DataFrame(rows, schema)

    def favourites(self, place: np.ndarray) -> list[str]:
        """The genres that someone at this place favours against the average; else titles."""
        if self.genres.names:
            return self.genres.leading(place, 3)
        return self.model.labels(self._known[np.argsort(-self.loadings[self._known] @ place)[:3]])

    def person(self, history: History) -> pl.DataFrame:
        """One person's place on each taste, its worth for a typical item, and if it is notable."""
        place = self.tastes.places(Histories.of([history]))[0]
        notable = self._notable(place[: self.tastes.count], self.genres.of_person(history, place))
        return self.named(place=place, points=place * self.tastes.sizes, notable=notable)

    def person_genres(self, history: History) -> pl.DataFrame:
        return self.genres.of_person(history, self.tastes.places(Histories.of([history]))[0])

    def everyone(self) -> pl.DataFrame:
        """A row for each user but guests, with what `person` and `person_genres` would give."""
        events, count = self.model.events, self.tastes.count
        own = ["user", *(f"factor {k + 1}" for k in range(count))]
        names = [*own[1:], *(name + " (genre)" * (name in own) for name in self.genres.names)]
        users = np.flatnonzero(~events.guests)
        values = np.empty((len(users), len(names)))
        for block in spans(len(users), _USERS_AT_ONCE):
            people = events.histories.people(users[block])
            places = self.tastes.places(people)
            values[block] = np.hstack(
                [places[:, :count], self.genres.affinities(people, places)[0]]
            )
        return pl.DataFrame({"user": events.users[users]} | dict(zip(names, values.T, strict=True)))

    def item_map(self, rows: np.ndarray) -> list[pl.Series]:
        """These items' loadings as `factor 1`, `factor 2`, ..., and their places likewise."""
        both = {"factor": self.loadings[rows], "place": self.tastes.item_places(rows)}
        return [
            pl.Series(f"{name} {k + 1}", values[:, k])
            for name, values in both.items()
            for k in range(self.tastes.count)
        ]

    def named(self, **columns: np.ndarray) -> pl.DataFrame:
        """Columns of one value an axis, beside the number and names of each that is shown."""
        shown = {name: values[: self.tastes.count] for name, values in columns.items()}
        return self._names.with_columns(**shown)

    def _notable(self, place: np.ndarray, genres: pl.DataFrame) -> np.ndarray:
        """The strongest places, but for any whose words go against something said before it."""
        leanings = genres.filter("notable")["genre", "affinity"].rows()
        said = {word: np.sign(lean) for genre, lean in leanings for word in genre.lower().split()}
        notable = np.zeros(len(place), bool)
        for k in np.argsort(-np.abs(place), kind="stable")[:3]:
            claims = {
                word: sign * np.sign(place[k])
                for end, sign in _SIGNS.items()
                for word in " ".join(self._ends[k][end].terms).lower().split()
            }
            agrees = all(said.get(word, way) == way for word, way in claims.items())
            if agrees and abs(place[k]) >= NOTABLE:
                notable[k] = True
                said |= claims
        return notable

    @cached_property
    def _ends(self) -> list[dict[str, End]]:
        namer = Namer(self.model.catalogue, self._known)
        # Of two items that lie equally far out, the better known is surer, and a better example.
        counts = self.model.item_counts[self._known, None]
        shrinkage = np.sqrt(counts / (counts + np.median(counts)))
        places = (self.loadings[self._known] * shrinkage).T[: self.tastes.count]
        return [{end: namer.end(sign * axis) for end, sign in _SIGNS.items()} for axis in places]

    @cached_property
    def _names(self) -> pl.DataFrame:
        names = {f"{end}_name": [ends[end].name for ends in self._ends] for end in _SIGNS}
        return pl.DataFrame(names, dict.fromkeys(names, pl.String)).select(
            pl.int_range(1, len(self._ends) + 1).alias("factor"),
            pl.format("{} vs {}", *names).alias("name"),
            *names,
        )
