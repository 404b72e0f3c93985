"""From pairs of ids to predicted ratings."""

from datetime import UTC, date, datetime, time
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from recsys.completion.factors import interval
from recsys.dataset.ids import as_id
from recsys.errors import RecsysError
from recsys.model import Model

Ids = pl.Series | list[str]


def predictions(model: Model, users: Ids, items: Ids, times: np.ndarray | None) -> pl.DataFrame:
    (ratings, scale), known = model.rated(), model.events
    rows, columns = known.user_ids.rows(users), known.catalogue.ids.rows(items)
    guesses = interval(*ratings.predict(known.histories, rows, columns, times), scale)
    flags = {"known_user": rows >= 0, "known_item": columns >= 0}
    ids = [pl.Series("user", users, pl.String), pl.Series("item", items, pl.String)]
    return pl.DataFrame([*ids, *(pl.Series(*column) for column in (guesses | flags).items())])


def columns_of(pairs: tuple[Any, ...] | list[Any]) -> tuple[list[str], list[str], np.ndarray]:
    """The users, items and times of one tuple, or of many."""
    one = len(pairs) and not isinstance(pairs[0], tuple | list)
    rows = [pairs] if one else pairs
    for row in rows:
        if not isinstance(row, tuple | list) or len(row) not in (2, 3):
            raise RecsysError(f"A pair is (user, item) or (user, item, time), not {row!r}.")
    times = np.array([seconds(row[2]) if len(row) == 3 else np.nan for row in rows], np.float64)
    return [as_id(row[0]) for row in rows], [as_id(row[1]) for row in rows], times


def seconds(when: Any) -> float:
    """Since the epoch; NaN for None. A time with no zone is in UTC, as it is in a file."""
    if when is None or isinstance(when, Real):
        return np.nan if when is None else float(when)
    try:
        when = datetime.fromisoformat(when) if isinstance(when, str) else when
        when = datetime.combine(when, time()) if type(when) is date else when
        return float(when.replace(tzinfo=when.tzinfo or UTC).timestamp())
    except (ValueError, AttributeError):
        raise RecsysError(f"{when!r} is not a time. Write 2024-01-31, or epoch seconds.") from None
