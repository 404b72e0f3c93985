"""The fitted factors and biases as tables with their ids, in the ratings' own units."""

import numpy as np
import polars as pl

from recsys.explain.tastes import user_factors
from recsys.model import Model


def factors(model: Model, side: str) -> pl.DataFrame:
    if model.ratings:
        values = _rows(model, side)[:, 1:] * model.ratings.factors.spread**0.5
    else:
        values = user_factors(model) if side == "user" else model.interactions.embedding
    return _ids(model, side).hstack(as_columns(values))


def biases(model: Model, side: str) -> pl.DataFrame:
    bias = _rows(model, side)[:, 0] * model.rated()[0].factors.spread
    return _ids(model, side).with_columns(bias=bias)


def as_columns(values: np.ndarray) -> list[pl.Series]:
    return [pl.Series(f"factor {k}", column) for k, column in enumerate(values.T, 1)]


def _rows(model: Model, side: str) -> np.ndarray:
    fitted = model.rated()[0].factors
    return (fitted.users.means if side == "user" else fitted.items).astype(np.float64)


def _ids(model: Model, side: str) -> pl.DataFrame:
    return (model.events.users if side == "user" else model.catalogue.ids.ids).to_frame(side)
