"""What measured events come to, read by the same rules as the events that a model learns from."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from recsys.dataset.events import Events
from recsys.dataset.facts import Delivery, reconcile
from recsys.dataset.history import History
from recsys.dataset.meanings import (
    Meaning,
    among,
    kind_families,
    kind_meaning,
    posted_meanings,
    spaced,
)
from recsys.dataset.standing import Acts, standing

REVENUE, PURCHASE, RETURN, RATING = "revenue", "purchase", "return", "rating"
Conventions = Mapping[str, Any]


def outcome_of(kind: str | None, conventions: Conventions) -> str:
    """Name what a `kind` of event counts as. All names for a purchase, or for one kind, agree."""
    if not kind:
        return PURCHASE
    meaning = kind_meaning(kind, conventions)
    if meaning is Meaning.HAD and spaced(kind) != REVENUE and not kind_families({kind: meaning})[0]:
        return PURCHASE
    return RETURN if meaning is Meaning.UNDO else spaced(kind)


def usual_outcome(events: Events) -> str | None:
    """Name what people choose in a model that knows no purchases, such as one of plays."""
    if not len(events.kinds):
        return None
    counts = np.bincount(events.rows.kinds[events.rows.meanings == Meaning.HAD] + 1, minlength=1)
    kinds = [None, *events.kinds.ids]
    chosen = [outcome_of(kinds[k], events.conventions) for k in np.argsort(-counts) if counts[k]]
    return None if PURCHASE in chosen else next(iter(chosen), None)


def settled(events: pl.DataFrame, conventions: Conventions) -> pl.DataFrame:
    """Give each event its `outcome` and its `revenue`, net of returns.

    An order's line counts once, as it was last stated. A purchase that was wholly taken back has
    no outcome. A return takes back its `value`, or without one the price of its quantity.
    """
    if events.is_empty():
        return events.with_columns(outcome=pl.lit(None, pl.String), revenue=0.0)
    kinds = {k: kind_meaning(k, conventions) for k in events["event"].drop_nulls().unique().sort()}
    places = events["event"].replace_strict([*kinds], range(len(kinds)), default=-1).to_numpy()
    names = pl.Series([outcome_of(kind, conventions) for kind in (*kinds, None)])
    ratings, weights = events["rating"].to_numpy(), events["weight"].to_numpy()
    meanings = posted_meanings([*kinds, None], places, ratings, weights, conventions)
    meanings[(meanings == Meaning.HAD) & (events["value"].to_numpy() < 0)] = Meaning.UNDO
    columns = ratings, events["happened"], weights, places
    items, baskets = events["item"].rank("dense"), events["basket"].fill_null(-1)
    history = History.of(items, *columns, meanings=meanings, baskets=baskets)
    delivery = Delivery(kind_families(kinds), events["time"].to_numpy())
    latest = reconcile(events["user"].rank("dense").to_numpy(), history, 0, delivery).kept

    meaning, name = pl.col("meaning"), pl.lit(names.gather(places % len(names)))
    outcome = (
        pl.when(meaning == Meaning.UNDO)
        .then(pl.lit(RETURN))
        .when(pl.col("event").is_null() & pl.col("rating").is_not_null())
        .then(pl.lit(RATING))
        .when((name != PURCHASE) | (meaning == Meaning.HAD))
        .then(name)
    )
    events = events.with_columns(meaning=meanings).with_columns(outcome=outcome)
    return _net_of_returns(_completed(events).filter(latest))


def _completed(events: pl.DataFrame) -> pl.DataFrame:
    """Fill in what a restated line or a return leaves out, from what was said of its purchase."""
    quantity, bought = pl.col("weight").abs(), pl.col("meaning") == Meaning.HAD
    price = pl.when(bought & (quantity > 0)).then(pl.col("value") / quantity)

    def of_line(column: pl.Expr) -> pl.Expr:
        earlier = column.forward_fill().over("user", "item", "basket")
        return pl.when(pl.col("basket").is_not_null()).then(earlier).otherwise(column)

    of_item = pl.when(~bought).then(price.forward_fill().backward_fill().over("user", "item"))
    return events.with_columns(
        value=pl.coalesce(pl.col("value").abs(), quantity * pl.coalesce(of_line(price), of_item)),
        happened=pl.when(bought & pl.col("basket").is_not_null())
        .then(pl.col("happened").min().over("user", "item", "basket", "outcome"))
        .otherwise("happened"),
        **{
            name: pl.when(bought).then(of_line(pl.col(name))).otherwise(name)
            for name in ("list", "position")
        },
    )


def _net_of_returns(events: pl.DataFrame) -> pl.DataFrame:
    events = events.sort("user", "item", "happened", maintain_order=True)
    pairs = events.select(pl.struct("user", "item").rle_id()).to_series().to_numpy()
    ratings, times, meanings = (events[c].to_numpy() for c in ("rating", "happened", "meaning"))
    baskets = events["basket"].fill_null(-1).to_numpy()

    def left(amounts: pl.Series, concerned: np.ndarray) -> np.ndarray:
        weights = np.where(concerned, amounts.abs().fill_null(0).to_numpy(), 0)
        return standing(Acts(pairs, ratings, times, weights, meanings, baskets)).weights

    had, purchases = meanings == Meaning.HAD, events["outcome"].eq_missing(PURCHASE).to_numpy()
    undos = among(meanings, [Meaning.UNDO, Meaning.RETRACT, Meaning.FAILED])
    taken_back = purchases & (left(events["weight"], purchases | undos) <= 0)
    return events.with_columns(
        outcome=pl.when(pl.lit(~taken_back)).then("outcome"),
        revenue=np.where(had, left(events["value"], had | undos), 0.0),
    )
