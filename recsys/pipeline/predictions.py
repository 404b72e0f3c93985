"""From pairs of ids to predicted ratings."""

from typing import Any

import numpy as np
import polars as pl

from recsys.completion.factors import interval
from recsys.dataset.ids import as_id
from recsys.errors import RecsysError
from recsys.model.trained import Model

_SCHEMA = pl.Schema(
    [
        *((name, pl.String()) for name in ("user", "item")),
        *((name, pl.Float64()) for name in ("prediction", "low", "high")),
        *((name, pl.Boolean()) for name in ("known_user", "known_item")),
    ]
)


def of_table(model: Model, pairs: pl.DataFrame) -> pl.DataFrame:
    times = pairs["time"].to_numpy() if "time" in pairs.columns else None
    columns = pairs["user"], pairs["item"], *_figures(model, pairs["user"], pairs["item"], times)
    return pl.DataFrame(dict(zip(_SCHEMA, columns, strict=True)))


def of_tuples(model: Model, pairs: tuple[Any, ...] | list[Any]) -> pl.DataFrame:
    """For one tuple or many. A few rows make a frame sooner than its columns would."""
    from recsys.reading.dates import seconds

    rows = [pairs] if len(pairs) and not isinstance(pairs[0], tuple | list) else pairs
    for row in rows:
        if not isinstance(row, tuple | list) or len(row) not in (2, 3):
            raise RecsysError(f"A pair is (user, item) or (user, item, time), not {row!r}.")
    users, items = [as_id(row[0]) for row in rows], [as_id(row[1]) for row in rows]
    trained = model.events.conventions
    times = np.array(
        [seconds(row[2], trained) if len(row) == 3 else np.nan for row in rows], np.float64
    )
    figures = (column.tolist() for column in _figures(model, users, items, times))
    return pl.DataFrame([*zip(users, items, *figures, strict=True)], _SCHEMA, orient="row")


def _figures(
    model: Model, users: object, items: object, times: np.ndarray | None
) -> list[np.ndarray]:
    (ratings, scale), known = model.rated(), model.events
    rows, columns = known.user_ids.rows(users), known.catalogue.ids.rows(items)
    guesses = interval(*ratings.predict(known.histories, rows, columns, times), scale)
    return [*guesses.values(), rows >= 0, columns >= 0]
