"""The lists that a test asks for: whose they are, what is known of them, and what they should find.

The model, the baselines and any rivals all answer the same cases.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.sparse import coo_array, csr_array

from recsys.dataset.events import Events
from recsys.dataset.meanings import Meaning
from recsys.dataset.scale import liked_threshold
from recsys.errors import RecsysError
from recsys.lists.filters import listable
from recsys.options.evaluating import EvaluationProtocol
from recsys.options.lists import Filters

BASKET_SIZES = (2, 15)
"""A longer order is a restocking, in which no one item follows from the rest."""
MOST_BASKETS = 3000
"""So many give NDCG a standard error under 0.01."""


@dataclass(frozen=True)
class Cases:
    """The matrices have a row for each name, and a column for each item of the training events."""

    names: pl.Series
    """What stands in the `user` column of each list."""
    given: csr_array
    """How strongly each has shown a liking for each item."""
    barred: csr_array
    """What each one's list may not hold."""
    allowed: np.ndarray
    """A mask of the items that any list may hold."""
    wanted: pl.DataFrame
    """The relevant pairs of `user` and `item`."""

    @classmethod
    def of(
        cls, train: Events, names: pl.Series, given: csr_array, wanted: pl.DataFrame, among: object
    ) -> "Cases":
        """Cases in which what is given may not be listed."""
        allowed = listable(train, Filters(among=among))
        withheld = train.items["item"].filter(~listable(train))
        wanted = wanted.filter(~pl.col("item").is_in(withheld.implode()))
        if among is not None:
            wanted = wanted.filter(pl.col("item").is_in(among))  # type: ignore[arg-type]
        return cls(names.alias("user"), given, given, allowed, wanted)

    def pairs(self, train: Events, matrix: csr_array) -> pl.DataFrame:
        """The `user` and `item` of each stored cell."""
        cells = matrix.tocoo()
        return pl.DataFrame([self.names.gather(cells.row), train.items["item"].gather(cells.col)])


def chosen(events: Events) -> pl.DataFrame:
    """What people really chose: no view, impression or dislike, and nothing taken back."""
    counted = events.counted
    return counted.frame().filter(counted.rows.meanings == Meaning.HAD)


def relevant(rows: pl.DataFrame, scale: tuple[float, float] | None) -> pl.DataFrame:
    """The pairs of some chosen events that a list should find: liked, or never rated."""
    pairs = rows.select("user", "item").unique()
    if scale is None or "rating" not in rows.columns:
        return pairs
    rated = rows.drop_nulls("rating").unique(["user", "item"], keep="last")
    unliked = rated.filter(pl.col("rating") < liked_threshold(scale))
    return pairs.join(unliked, on=["user", "item"], how="anti")


def of_users(train: Events, test: Events, protocol: EvaluationProtocol) -> Cases:
    """A list for each trained user. Guests never come back, so they get none."""
    users, people = np.flatnonzero(~train.guests), train.histories
    names = train.users.gather(users)
    wanted = relevant(chosen(test), train.scale).filter(pl.col("user").is_in(names.implode()))
    cases = Cases.of(train, names, strengths(train)[users], wanted, protocol.among)
    barred = people.barred(protocol.again)
    cells = people.owners[barred], people.events.items[barred]
    matrix = coo_array((np.ones(len(cells[0]), bool), cells), train.shape).tocsr()[users]
    wanted = cases.wanted.join(cases.pairs(train, matrix), on=["user", "item"], how="anti")
    return replace(cases, barred=matrix, wanted=wanted)


def of_baskets(
    train: Events, test: Events, protocol: EvaluationProtocol, seed: int
) -> tuple[Cases, pl.Series]:
    """A list for each test basket, less one item that is drawn at random; and whose each is.

    Only items that somebody had in the training events count.
    """
    counted = test.counted
    baskets = counted.take(counted.rows.meanings == Meaning.HAD)
    if (grouping := baskets.grouping) is None:
        raise no_baskets("held-out events")
    rows, cells = train.catalogue.ids.rows(baskets.items["item"]), grouping.matrix.tocoo()
    known = np.isin(rows, train.interactions.indices)[cells.col]
    shape = len(grouping.owners), len(train.catalogue)
    whole = csr_array((cells.data[known], (cells.row[known], rows[cells.col[known]])), shape)
    rng, sizes = np.random.default_rng(seed), np.diff(whole.indptr)
    fitting = np.flatnonzero((sizes >= BASKET_SIZES[0]) & (sizes <= BASKET_SIZES[1]))
    if not len(fitting):
        raise RecsysError(
            "No held-out basket has {} to {} items that were trained on.".format(*BASKET_SIZES),
            cutoff="Hold out more",
        )
    kept = np.sort(rng.permutation(fitting)[:MOST_BASKETS])
    given, names = whole[kept], pl.Series("user", kept).cast(pl.String)
    hidden = given.indptr[:-1] + rng.integers(sizes[kept])
    wanted = pl.DataFrame([names, train.items["item"].gather(given.indices[hidden])])
    given.data[hidden] = 0
    given.eliminate_zeros()
    owners = baskets.users.gather(grouping.owners[kept])
    return Cases.of(train, names, given, wanted, protocol.among), owners


def no_baskets(what: str) -> RecsysError:
    return RecsysError(
        f"The {what} do not come in baskets.",
        basket_column="Name the column of orders",
        split="Or choose another split",
    )


def strengths(events: Events) -> csr_array:
    """Users × items: 1 for a usual event, more for a high rating, and slowly more for repeats."""
    people = events.histories.counted
    cells, values = (people.owners, people.events.items), np.ones(len(people.events), np.float32)
    counts = coo_array((values, cells), events.shape).tocsr()
    if events.scale and (usual := events.matrix.data.mean() - events.scale[0]):
        relative = (people.events.ratings - events.scale[0]) / usual
        values = np.nan_to_num(np.maximum(relative, 0.1), nan=1).astype(np.float32)
    totals = coo_array((values, cells), events.shape).tocsr()
    totals.data *= (1 + np.log(counts.data)) / counts.data
    return totals
