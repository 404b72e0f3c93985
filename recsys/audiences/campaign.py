"""Lists for many users at once, in which no item goes to more people than its cap allows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from recsys.compute.engines import current_engine
from recsys.compute.threads import parallel, spans, thread_count, using_threads
from recsys.dataset.catalogue import ITEM_SCHEMA, Catalogue
from recsys.dataset.events import Events
from recsys.errors import RecsysError
from recsys.lists.query import Query
from recsys.lists.rerank import Page, Scored
from recsys.lists.scoring import n_candidates
from recsys.model.trained import Model
from recsys.pipeline.steps import Lists, Shaping, blocks_of

FEW_CELLS, MOST_CELLS = 1_000_000, 16_000_000
"""Of people × items that they may bid for. With few, they bid for the whole catalogue."""
_BLOCKS_A_BATCH, _FEWEST_A_TURN = 64, 32


class Campaign:
    """One `query`, asked for each of the users in some rows."""

    def __init__(self, model: Model, query: Query, users: np.ndarray, threads: int | None) -> None:
        self._model, self._query, self._users, self._threads = model, query, users, threads
        self._shaping = Shaping.of(model, query)
        items = len(model.catalogue)
        self._n = min(query.n, items)
        depth = max(4 * self._n, min(n_candidates(items), MOST_CELLS // max(1, len(users))))
        self._depth = items if len(users) * items <= FEW_CELLS else min(depth, items)
        """How many items each person bids for at a time."""

    def tables(self) -> Iterator[pl.DataFrame]:
        """Everybody's own list, a batch of people at a time."""
        return map(pl.concat, self._batches(lambda block: self._lists(block).answer()))

    def capped(self, cap: object) -> Iterator[pl.DataFrame]:
        """The same within a `cap`, for the greatest total score. A bad one is refused at once."""
        if self._query.offset:
            raise RecsysError("Capped lists have no later pages. Ask for longer lists instead.")
        return self._capped(_stock(cap, self._model.catalogue, len(self._users)))

    def _capped(self, stock: np.ndarray) -> Iterator[pl.DataFrame]:
        picks = self._allotted(stock)

        def table(block: slice) -> pl.DataFrame:
            page = Page.of(Scored(picks.items[block], picks.scores[block]), 0, self._n)
            pinned = np.isin(page.items, self._shaping.pins)
            return self._lists(block).table(page._replace(pinned=pinned))

        yield from map(pl.concat, self._batches(table))

    def _allotted(self, stock: np.ndarray) -> Scored:
        """Everybody bids at once. Then those who are left short bid for what is still in stock."""
        shaping = self._shaping.within(stock > 0)
        if shaping.weights is not None:
            stock[(shaping.weights == 0) & ~np.isin(np.arange(len(stock)), shaping.pins)] = 0
        batches = self._batches(lambda block: self._wishes(block, shaping))
        wishes = _joined(part for batch in batches for part in batch)
        shape = len(self._users), self._n
        picks = Scored(np.full(shape, -1, np.int32), np.full(shape, -np.inf, np.float32))
        again = self._sell(picks, np.arange(len(self._users)), wishes, stock)
        # Those whose last wishes are the strongest will make most of what is left.
        waiting = np.argsort(-wishes.scores[:, -1], kind="stable")
        waiting = waiting[again[waiting]]
        with using_threads(self._threads):
            while len(waiting) and stock.any():
                # One turn sells about a list's depth of items, so it takes only so many people.
                served = self._depth * np.median(stock[stock > 0]) / self._n
                turn = min(
                    max(int(2 * served), _FEWEST_A_TURN),
                    blocks_of(self._query, len(waiting), len(stock))[0].stop,
                )
                people, left = waiting[:turn], self._shaping.within(stock > 0)
                shares = np.array_split(people, min(thread_count(), len(people)))
                wishes = _joined(parallel(partial(self._wishes, shaping=left), shares))
                again = self._sell(picks, people, wishes, stock)
                waiting = np.append(people[again], waiting[turn:])
        return picks

    def _wishes(self, people: slice | np.ndarray, shaping: Shaping) -> Scored:
        """A long list for each of some `people`, all of one width."""
        depth = self._depth
        page = Page.of(self._lists(people, shaping).picks(depth), 0, depth)
        shape = len(self._users[people]), depth
        wishes = Scored(np.full(shape, -1, np.int32), np.zeros(shape, np.float32))
        wishes.items[page.people, page.ranks - 1] = page.items
        wishes.scores[page.people, page.ranks - 1] = page.scores
        return wishes

    def _sell(
        self, picks: Scored, people: np.ndarray, wishes: Scored, stock: np.ndarray
    ) -> np.ndarray:
        """Add what the `people` win to their `picks`, out of the `stock`.

        Return a mask of those who should bid again: they are short, and could not bid for all.
        """
        from recsys.audiences.auction import auction

        own = Scored(picks.items[people], picks.scores[people])
        repeats = self._repeats(np.hstack([own.items, wishes.items]))[:, self._n :]
        items = np.where(repeats, -1, wishes.items)
        worth = wishes.scores - wishes.scores.min(initial=0) + 1e-30  # a rating may be below 0
        rows, columns = auction(items, worth, (own.items < 0).sum(axis=1), stock).nonzero()
        stock -= np.bincount(items[rows, columns], minlength=len(stock))
        places = (own.items >= 0).sum(axis=1)[rows] + np.arange(len(rows)) - rows.searchsorted(rows)
        own.items[rows, places] = items[rows, columns]
        own.scores[rows, places] = wishes.scores[rows, columns]
        picks.items[people], picks.scores[people] = own.at(np.argsort(-own.scores, kind="stable"))
        has_more = (wishes.items[:, -1] >= 0) | (items != wishes.items).any(axis=1)
        return (picks.items[people, -1] < 0) & has_more & (len(rows) > 0)

    def _repeats(self, items: np.ndarray) -> np.ndarray:
        """Mask the `items` that came earlier in their row, or in a varied list whose title did."""
        names = items
        if self._query.variety:
            is_own = (items < 0) | np.isin(items, self._shaping.pins)
            names = np.where(is_own, -2 - items, self._model.groups.titles[items])
        order, repeats = np.argsort(names, axis=1, kind="stable"), np.zeros(items.shape, bool)
        is_next_same = np.diff(np.take_along_axis(names, order, 1)) == 0
        np.put_along_axis(repeats, order[:, 1:], is_next_same, 1)
        return repeats

    def _lists(self, people: slice | np.ndarray, shaping: Shaping | None = None) -> Lists:
        events, users = self._model.events, self._users[people]
        query = replace(self._query, people=events.histories.people(users))
        return Lists(self._model, query, events.users[users].to_list(), shaping or self._shaping)

    def _batches(self, work: Callable[[slice], Any]) -> Iterator[list[Any]]:
        blocks = blocks_of(self._query, len(self._users), len(self._model.catalogue)) or [slice(0)]
        mapper = current_engine().mapper(work)
        for batch in spans(len(blocks), _BLOCKS_A_BATCH):
            with using_threads(self._threads):
                results = mapper(blocks[batch], lambda _, result: result)
            yield results


def _joined(parts: Iterable[Scored]) -> Scored:
    return Scored(*map(np.concatenate, zip(*parts, strict=True)))


def rows_of(users: Any, events: Events) -> np.ndarray:
    """The rows of the known ones of some `users`, in the order given, or of all; but no guests."""
    if events.guests.all():
        raise RecsysError(
            "This model has no users, only guests' baskets, so nobody has a list. Ask what goes "
            "with an item or a basket instead.",
            user_column="If the events have users, train again and name their column",
        )
    if users is None:
        return np.flatnonzero(~events.guests)
    if hasattr(users, "columns"):
        if "user" not in users.columns:
            raise RecsysError("A table of users needs a column 'user'. Add it.")
        users = users["user"]
    rows = pl.Series(events.user_ids.rows(users)).unique(maintain_order=True).to_numpy()
    return rows[(rows >= 0) & ~events.guests[rows]]


def _stock(cap: object, catalogue: Catalogue, people: int) -> np.ndarray:
    """How many people may get each item: a number, or a column, whose empty cells set no limit."""
    others = catalogue.frame.drop(*ITEM_SCHEMA)
    numeric = [each.name for each in others if each.dtype.is_numeric()]
    if isinstance(cap, Integral) and not isinstance(cap, bool) and int(cap) > 0:
        return np.full(len(catalogue), min(int(cap), people))
    for name in sorted(others.columns, key=lambda name: name != cap):
        if isinstance(cap, str) and name.casefold() == cap.casefold():
            if name not in numeric:
                raise _not_numbers(others[name])
            counts = others[name].cast(pl.Float64).fill_nan(None).fill_null(people)
            return counts.clip(0, people).to_numpy().astype(np.int64)
    raise RecsysError(
        f"A cap is a whole number from 1 up, or a column of numbers of the items; not {cap!r}. "
        + (
            f"The columns are {', '.join(numeric)}."
            if numeric
            else "This model has no such column."
        )
    )


def _not_numbers(column: pl.Series) -> RecsysError:
    example = ""
    if column.dtype == pl.String:
        odd = column.filter(column.cast(pl.Float64, strict=False).is_null()).drop_nulls()
        example = f", but it holds {odd[0][:30]!r}" if len(odd) else ""
    return RecsysError(
        f"To be a cap, the column {column.name!r} must hold plain numbers{example}.",
        items="Correct it, and update the model with the items",
    )
