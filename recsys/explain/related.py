"""The tables of a product page: an item's alternatives, and its complements."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from recsys.compute.cells import cell_rows
from recsys.compute.threads import parallel, spans, using_threads
from recsys.lists.baskets.alternatives import Alternatives
from recsys.lists.baskets.complements import Complements
from recsys.model.trained import Model

Relation = Alternatives | Complements
_BLOCKS_A_BATCH = 8


def related(
    model: Model, relation: Relation, items: np.ndarray, n: int, allowed: np.ndarray
) -> pl.DataFrame:
    """The `n` `allowed` items that stand best in a `relation` to these `items` together."""
    picks = relation.best(items, n, allowed)
    rows = np.arange(len(items)).repeat(picks.nnz)
    figures = relation.figures(items, rows, np.tile(picks.indices, len(items)))
    each = {name: values.reshape(len(items), -1) for name, values in figures.items()}
    return _table(model, picks, {name: _OF_SEVERAL[name](each[name], axis=0) for name in each})


def related_to_each(
    model: Model, relation: Relation, n: int, allowed: np.ndarray, threads: int | None
) -> Iterator[pl.DataFrame]:
    """What `related` gives each item of the catalogue, after that item's id as the `source`."""

    def table(items: np.ndarray) -> pl.DataFrame:
        picks = relation.best_of_each(items, n, allowed)
        rows = cell_rows(picks)
        found = _table(model, picks, relation.figures(items, rows, picks.indices))
        return found.insert_column(0, model.catalogue.ids.ids.gather(items[rows]).alias("source"))

    blocks = relation.blocks(n)
    for batch in spans(len(blocks), _BLOCKS_A_BATCH):
        with using_threads(threads):
            frames = parallel(table, blocks[batch])
        yield pl.concat(frames, rechunk=True)


_OF_SEVERAL: dict[str, Callable[..., np.ndarray]] = {"by_details": np.all, "lift": np.max}


def _table(model: Model, picks: csr_array, figures: dict[str, np.ndarray]) -> pl.DataFrame:
    columns = {"similarity": picks.data.astype(np.float64)} | figures
    named = (pl.Series(name, values) for name, values in columns.items())
    return pl.DataFrame([*model.catalogue.shown(picks.indices), *named])
