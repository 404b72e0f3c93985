"""Every user's chance of choosing some items, or of coming back, within so many days."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.audiences.features import DAY, Likeness, Past, Targets
from recsys.audiences.forecast import Forecast, sets_of
from recsys.compute.threads import parallel, using_threads
from recsys.dataset.panel import MOST_EVENTS, sampled
from recsys.errors import RecsysError
from recsys.lists.filters import allowed_by, listable
from recsys.lists.user_items import UserFilters
from recsys.model.trained import Model
from recsys.options.audiences import AudienceOptions
from recsys.options.lists import Filters

LOOK_ALIKES, MOST_NEW_ITEMS = 10, 50
"""New items are judged by their look-alikes, and a large set of them by a few of its items."""
REGULAR_VISITS, RARE_SILENCE = 3, 0.1
"""Someone with so many visits is lapsing if their silence, at their pace, is rarer than this."""
_STRAY_SHARE, _STRAY_DAYS = 0.001, 7
"""So few of the events, dated this long after all the others, do not move the present."""


class Audiences:
    """The present is the time of the model's latest event. Guests are in no audience."""

    def __init__(self, model: Model) -> None:
        self._model, self._histories = model, model.events.histories
        self.users = np.flatnonzero(~model.events.guests)
        if not len(self.users):
            raise RecsysError(
                "This model has no known users, so there is nobody to list.",
                user_column="If the events have customers, train again and name them",
            )
        self._items = len(model.catalogue)
        self.sample = sampled(model.events, self.users)
        """The rows of the users whom the forecast learns from."""
        self._sample = self._histories.people(self.sample)
        self.now = np.nan
        if model.events.dated:
            times = self._histories.events.times
            spaced = times[:: 1 + len(times) // MOST_EVENTS]
            usual = np.nanquantile(spaced, 1 - _STRAY_SHARE, method="lower") + _STRAY_DAYS * DAY
            self.now = float(times.max(initial=-np.inf, where=times <= usual))
        self.forecast: Callable[[int], Forecast] = lru_cache(4)(self._forecast)

    def table(self, named: np.ndarray | None, asked: AudienceOptions) -> pl.DataFrame:
        """The audience of the `named` items that pass the filters; with neither, of anything."""
        own, common = UserFilters.split(asked, self._model.catalogue)
        items = self._asked(named, common, own)
        forecast = self.forecast(asked.days)
        if asked.lapsing and np.isnan(self.now):
            raise RecsysError(f"Nobody can be called lapsing, as {forecast.why_no_chances}.")
        if asked.new and items is None:
            raise RecsysError("Everybody has had something. Name the items that they are new to.")
        users = self._model.events.users.gather(self.users)
        found = self._rows(forecast, items).insert_column(0, users)
        if items is not None:
            found = found.filter(self._open_to(items, own), ~(pl.col("had") & asked.new))
        found = found.sort("chance", descending=True, maintain_order=True)
        if forecast.why_no_chances:
            found = found.with_columns(chance=pl.lit(None, pl.Float64))
        if np.isnan(self.now):
            return found.drop("visits", "days_away", "span", "silence")
        return (_lapsing(found) if asked.lapsing else found).drop("span", "silence")

    def of_sample(self, items: np.ndarray, days: int) -> tuple[np.ndarray, np.ndarray]:
        """The `sample`'s chances of having each of some `items`, and of coming back at all."""
        with using_threads():
            forecast, past = self.forecast(days), self._present
            targets = self._likeness.targets(sets_of([*items[:, None]], self._items))
            return forecast.of_choosing(past, targets), forecast.of_returning(past)[:, 0]

    def _rows(self, forecast: Forecast, items: np.ndarray | None) -> pl.DataFrame:
        """A row for each of the `users`, who are taken a block at a time."""

        def rows(past: Past) -> pl.DataFrame:
            had = {} if items is None else {"had": past.had[:, items].sum(axis=1) > 0}
            away = past.away.astype(np.int64)
            days = {"days_away": away, "span": past.span, "silence": past.silence}
            return pl.DataFrame({"chance": chances(past), **had, "visits": past.visits, **days})

        def of_block(users: np.ndarray) -> pl.DataFrame:
            return rows(Past(self._histories.people(users), self.now, self._items))

        with using_threads():
            chances = self._chances(forecast, items)
            found = rows(self._present)  # first, so that the threads do not each fit the forecast
            if len(found) == len(self.users):
                return found
            blocks = min(1 + len(self._histories.events) // (MOST_EVENTS // 4), len(self.users))
            return pl.concat(parallel(of_block, np.array_split(self.users, blocks)))

    def _asked(
        self, named: np.ndarray | None, common: Filters, own: UserFilters
    ) -> np.ndarray | None:
        if named is None and not common.is_filtered:
            if own:
                raise RecsysError("Name the items to find an audience for, or filter them.")
            return None
        if named is None:
            items = np.flatnonzero(listable(self._model.events, common))
        else:
            items = named[allowed_by(common, self._model.catalogue)[named]]
        if not len(items):
            raise RecsysError("No item passes the filters, so there is no audience. Loosen them.")
        return items

    def _open_to(self, items: np.ndarray, own: UserFilters) -> np.ndarray:
        """A mask of the `users` for whom some of the `items` are neither disliked nor ruled out."""
        starts, disliked = self._histories.barred_items(again=True)
        shape = len(self._histories), self._items
        closed = csr_array((np.ones(len(disliked), bool), disliked, starts), shape)[self.users]
        names = self._model.events.users.gather(self.users).to_list() if own else []
        if own.exclude:
            closed += own.exclude.of_users(names)
        if own.among:
            return (own.among.of_users(names) > closed)[:, items].sum(axis=1) > 0
        return (closed[:, items] > 0).sum(axis=1) < len(items)

    def _chances(
        self, forecast: Forecast, items: np.ndarray | None
    ) -> Callable[[Past], np.ndarray]:
        """What gives each person's chance from their past."""
        if items is None:
            return lambda past: forecast.of_returning(past)[:, 0].astype(np.float64)
        if self._model.item_counts[items].any():
            targets = self._likeness.targets(sets_of([items], self._items))
        else:
            targets = self._look_alikes(items)
        return lambda past: forecast.of_choosing(past, targets).mean(axis=1, dtype=np.float64)

    def _look_alikes(self, items: np.ndarray) -> Targets:
        """For items that nobody has had, the nearest that are had, as if those were new too."""
        had = np.flatnonzero(self._model.item_counts)
        similarity = self._model.space.similarity(items[:: 1 + len(items) // MOST_NEW_ITEMS], had)
        if not (alike := np.count_nonzero(similarity > 0, axis=1)).any():
            raise RecsysError(
                "Nobody has had this yet, and its details are like no other item's.",
                items="Give it a title, a genre or other details",
            )
        nearest = np.argsort(-similarity[alike > 0], axis=1, kind="stable")
        nearest = had[nearest[:, : min(LOOK_ALIKES, alike[alike > 0].min())]]
        members = sets_of([*map(np.unique, nearest.T)], self._items)
        return replace(self._likeness.targets(members), members=csr_array(members.shape, dtype="f"))

    def _forecast(self, days: int) -> Forecast:
        return Forecast(self._sample, self.now, days, self._model.interactions.content)

    @cached_property
    def _present(self) -> Past:
        return Past(self._sample, self.now, self._items)

    @cached_property
    def _likeness(self) -> Likeness:
        return Likeness(self._present, self._model.interactions.content)


def _lapsing(rows: pl.DataFrame) -> pl.DataFrame:
    """The regulars who have gone quiet, those with most visits first."""
    span, gaps = pl.col("span"), pl.col("visits") - 1
    rows = rows.filter(
        pl.col("visits") >= REGULAR_VISITS, pl.col("silence") > -np.log(RARE_SILENCE)
    )
    rows = rows.with_columns(usual_gap=(span / gaps).ceil().cast(pl.Int64))
    return rows.sort("visits", descending=True, maintain_order=True)
