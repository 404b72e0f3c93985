"""The fitted factors and biases as tables with their ids, on the axes of the tastes."""

import numpy as np
import polars as pl

from recsys.explain.tastes import Tastes
from recsys.model import Model


def factors(tastes: Tastes, side: str) -> pl.DataFrame:
    model = tastes.model
    if model.ratings:
        values = tastes.user_places() if side == "user" else tastes.loadings
    else:  # the basis is orthogonal, so the products of both sides stay as they were
        lists = model.interactions
        vectors = lists.embed(model.events.histories) if side == "user" else lists.embedding
        values = vectors @ tastes.basis
    columns = [pl.Series(f"factor {k}", column, pl.Float64) for k, column in enumerate(values.T, 1)]
    return _ids(model, side).hstack(columns)


def biases(tastes: Tastes, side: str) -> pl.DataFrame:
    fitted = tastes.model.rated()[0].factors
    if side == "user":
        bias = fitted.spread * fitted.users.means[:, 0].astype(np.float64)
    else:  # places are measured from the average user, so that user's liking is part of the bias
        bias = fitted.spread * fitted.items[:, 0] + tastes.items @ tastes.centre
    return _ids(tastes.model, side).with_columns(bias=bias)


def _ids(model: Model, side: str) -> pl.DataFrame:
    return (model.events.users if side == "user" else model.catalogue.ids.ids).to_frame(side)
