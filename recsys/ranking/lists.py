"""Top-N lists: will-watch times the chance of liking, among the items that pass the filters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.completion.factors import UserPosterior, interval
from recsys.errors import RecsysError
from recsys.model import Model
from recsys.ranking.top import best_under, largest
from recsys.settings import require_count

ORDERS = ("score", "prediction")
GEM_FLOOR = 0.02
"""An item with under this share of the top item's ratings gains little more for being obscure."""


@dataclass(frozen=True)
class Wishes:
    """What a list should hold."""

    n: int = 10
    genres: str | Sequence[str] = ()
    """Items with any of these."""
    years: tuple[int | None, int | None] | None = None
    """The first and last year; either may be None."""
    gems: float = 0.0
    """From 0, familiar, to 1, hidden gems."""
    order: str = "score"
    among: Sequence[str] | None = None
    """Only these item ids, such as a watchlist."""

    def __post_init__(self) -> None:
        require_count(self.n)
        if not 0 <= self.gems <= 1:
            raise RecsysError(f"Gems runs from 0, familiar, to 1, hidden gems; not {self.gems}.")
        if self.order not in ORDERS:
            raise RecsysError(f"The order is {' or '.join(ORDERS)}, not {self.order!r}.")


class Ranker:
    """Makes lists of one kind from one model."""

    def __init__(self, model: Model, wishes: Wishes) -> None:
        self.model, self.wishes = model, wishes
        order, counts = model.watch.order, model.factors.item_counts
        self._barred = np.flatnonzero(~_allowed(model, wishes)[order])
        fame = counts[order] / counts.max() + GEM_FLOOR
        self._obscurity = (fame**-wishes.gems).astype(np.float32)

    def lists(
        self, users: pl.Series, who: UserPosterior, will_watch: np.ndarray, seen: csr_array
    ) -> pl.DataFrame:
        """A list for each user. It writes over `will_watch`."""
        model, factors, order = self.model, self.model.factors, self.model.watch.order
        if self.wishes.order == "prediction":
            bounds = (who.means @ factors.regressors.T + factors.biases(who, slice(None)))[:, order]
        else:
            bounds = will_watch
            if self.wishes.gems:
                bounds *= self._obscurity
        bounds[:, self._barred] = -np.inf
        viewers = np.arange(len(users)).repeat(np.diff(seen.indptr))
        bounds[viewers, model.watch.places[seen.indices]] = -np.inf

        def score(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
            liking = model.chance_of_liking(*factors.distribution(who[rows], order[columns]))
            return bounds[rows[:, None], columns] * liking

        if self.wishes.order == "prediction":
            columns = largest(bounds, self.wishes.n)
            scores = np.take_along_axis(bounds, columns, axis=1)
        else:
            columns, scores = best_under(bounds, score, self.wishes.n)
        mean, deviation = factors.distribution(who, order[columns])
        rows, places = kept = np.nonzero(scores > -np.inf)
        return pl.DataFrame(
            {
                "user": users.gather(rows),
                "rank": places + 1,
                **model.describe(order[columns[kept]]).to_dict(),
                **interval(mean[kept], deviation[kept], model.scale),
                "score": (mean if self.wishes.order == "prediction" else scores)[kept],
            }
        )


def _allowed(model: Model, wishes: Wishes) -> np.ndarray:
    items, tests = model.ratings.items, []
    if genres := [wishes.genres] if isinstance(wishes.genres, str) else wishes.genres:
        known = {genre.casefold() for genre in model.genres}
        wanted = {genre.strip().casefold() for genre in genres}
        if not known:
            raise RecsysError("This model has no genres. Train it with --items FILE.")
        if unknown := wanted - known:
            raise RecsysError(
                f"There is no genre {min(unknown)!r}. Choose from {', '.join(model.genres[:40])}."
            )
        named = [genre for genre in model.genres if genre.casefold() in wanted]
        tests.append(pl.col("genres").list.eval(pl.element().is_in(named)).list.any())
    if wishes.years and wishes.years != (None, None):
        first, last = wishes.years[0] or 0, wishes.years[1] or 9999
        if not items["year"].count():
            raise RecsysError("This model has no years. Train it with --items FILE.")
        if first > last:
            raise RecsysError(f"The years {first} to {last} run backwards. Swap them.")
        tests.append(pl.col("year").is_between(first, last))
    if wishes.among is not None:
        tests.append(pl.col("item").is_in([str(item) for item in wishes.among]))
    if not tests:
        return np.ones(len(items), bool)
    return items.select(pl.all_horizontal(tests).fill_null(False)).to_series().to_numpy()
