"""From chosen items to the table that people get. Only here are things named."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from recsys.completion.factors import interval
from recsys.explain.reasons import reasons
from recsys.lists.baskets.cart import CartScoring
from recsys.lists.query import Query
from recsys.lists.rerank import Page
from recsys.lists.scoring import Scoring
from recsys.model.trained import Model

if TYPE_CHECKING:
    from recsys.completion.fold_in import FoldIn

_GUESSES = ("prediction", "low", "high")


def table(
    model: Model,
    query: Query,
    names: Sequence[str | None],
    page: Page,
    scoring: Scoring | CartScoring | None,
    posteriors: "FoldIn | None",
    loose_items: np.ndarray | None,
) -> pl.DataFrame:
    """A group's prediction is their mean, and `people` has each one's own, with their reasons.

    Reasons are given if there is a `scoring`. `loose_items` masks the loose matches of a request.
    """
    count, size = len(page.items), len(names)
    each = page.for_each(size) if query.together else page
    guesses = _guesses(model, posteriors, each)
    why = reasons(model, query, each, scoring, posteriors) if scoring else []
    loose = [] if loose_items is None else [pl.Series("loose", loose_items[page.items])]
    if not query.together:
        return _users(names, page).hstack(_rows(model, page, guesses) + loose + why)
    own = _users(names, each).hstack([*_columns(guesses, _GUESSES, True), *why])
    by_pick = np.arange(size * count).reshape(size, count).T.ravel()
    people = own[by_pick].to_struct("people").reshape((count, size)).arr.to_list()
    means = guesses.reshape(len(guesses), size, count).mean(axis=1)
    return _users([None], page).hstack([*_rows(model, page, means), *loose, people])


def _users(names: Sequence[str | None], page: Page) -> pl.DataFrame:
    return pl.Series("user", [names[at] for at in page.people.tolist()], pl.String).to_frame()


def _rows(model: Model, page: Page, guesses: np.ndarray) -> list[pl.Series]:
    figures = np.concatenate([guesses, page.scores[None]])
    return [
        *(pl.Series("rank", page.ranks), *model.catalogue.shown(page.items)),
        *_columns(figures, (*_GUESSES, "score"), model.ratings is None),
    ]


def _columns(rows: np.ndarray, names: tuple[str, ...], holes: bool = False) -> list[pl.Series]:
    """A column for each row. They are cut from one, as making a Series takes longer than a cut."""
    whole, count = pl.Series(rows.ravel(), nan_to_null=holes), rows.shape[1]
    return [whole.slice(at * count, count).alias(name) for at, name in enumerate(names)]


def _guesses(model: Model, posteriors: "FoldIn | None", page: Page) -> np.ndarray:
    """A row for each of `_GUESSES`."""
    if posteriors is None:
        return np.full((len(_GUESSES), len(page.items)), np.nan)
    found = posteriors.predict(page.people, page.items)
    return np.array([*interval(found.mean, found.deviation, model.rated()[1]).values()])
