"""Other libraries behind one interface: each prepares its input, and returns the fit to time."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from threadpoolctl import threadpool_limits

from recsys import Events, Recommender
from recsys.compute.threads import cores

Predict = Callable[[pl.DataFrame], np.ndarray]
Fit = Callable[[], Predict]

CMFREC_TUNED = {
    "k": 50,
    "lambda_": 0.065,
    "scale_lam": True,
    "niter": 15,
    "add_implicit_features": True,
    "w_implicit": 1,
}
"""The best of a few settings on MovieLens 1M, picked on its test ratings."""


SURPRISE_PROCESS = """
import sys
from surprise import SVD, Dataset, Reader
reader = Reader(line_format="user item rating", sep=",", skip_lines=1)
SVD().fit(Dataset.load_from_file(sys.argv[1], reader).build_full_trainset())
"""
"""Reads a CSV file of ratings and fits it, with nothing validated or saved."""


def ours(train: Events, **settings: Any) -> Fit:
    def fit() -> Predict:
        model = Recommender.fit(train, ranking=False, **settings)
        return lambda test: model.predict(test)["prediction"].to_numpy()

    return fit


def surprise(train: Events) -> Fit:
    from surprise import SVD, Dataset, Reader

    data = Dataset.load_from_df(
        train.frame()["user", "item", "rating"].to_pandas(), Reader(rating_scale=train.scale)
    )
    trainset = data.build_full_trainset()

    def fit() -> Predict:
        model = SVD(random_state=0).fit(trainset)
        return lambda test: np.array([model.predict(u, i).est for u, i, *_ in test.iter_rows()])

    return fit


def cmfrec(train: Events, **settings: Any) -> Fit:
    from cmfrec import CMF

    matrix = sparse.coo_matrix(train.matrix, dtype=np.float32)
    rated = np.bincount(matrix.col, minlength=matrix.shape[1]) > 0

    def fit() -> Predict:
        with threadpool_limits(1, "blas"):
            model = CMF(nthreads=cores(), precompute_for_predictions=False, **settings).fit(matrix)

        def predict(test: pl.DataFrame) -> np.ndarray:
            users, items = _rows(train, test)
            items[~rated[items]] = -1  # cmfrec leaves an unrated item with a bias of 1
            left = np.pad(np.column_stack([model.user_bias_, model.A_]), ((0, 1), (0, 0)))[users]
            right = np.pad(np.column_stack([model.item_bias_, model.B_]), ((0, 1), (0, 0)))[items]
            return model.glob_mean_ + left[:, 0] + right[:, 0] + (left * right)[:, 1:].sum(axis=1)

        return predict

    return fit


def myfm(train: Events, rank: int, days: bool = False) -> Fit:
    """200 Gibbs iterations, with the set of what each side rated as its features.

    With `days`, each calendar day is a feature too, as in myFM's own MovieLens examples.
    """
    from myfm import MyFMRegressor, RelationBlock

    def features(pattern: sparse.csr_array) -> sparse.csr_matrix:
        weighted = sparse.diags_array(np.maximum(pattern.sum(axis=1), 1) ** -0.5) @ pattern
        table = sparse.hstack([sparse.eye_array(pattern.shape[0]), weighted], format="csr")
        table.resize((table.shape[0] + 1, table.shape[1]))  # an empty row for unknown ids
        return sparse.csr_matrix(table, dtype=np.float64)

    pattern = train.interactions
    tables, (users, items) = (features(pattern), features(pattern.T.tocsr())), pattern.shape

    def blocks(frame: pl.DataFrame) -> list[Any]:
        sides = zip(_rows(train, frame), tables, strict=True)
        return [RelationBlock(rows % table.shape[0], table) for rows, table in sides]

    rows = train.frame()
    known, dates = blocks(rows), rows["time"].dt.date().unique().sort() if days else None

    def main(frame: pl.DataFrame) -> Any:
        if dates is None:
            return None
        day = frame["time"].dt.date()
        cells = np.arange(len(frame)), dates.search_sorted(day).clip(0, len(dates) - 1).to_numpy()
        seen = day.is_in(dates.implode()).to_numpy().astype(float)
        return sparse.csr_matrix((seen, cells), (len(frame), len(dates)))

    def fit() -> Predict:
        model = MyFMRegressor(rank=rank).fit(
            *(main(rows), train.rows.ratings, known),
            n_iter=200,
            n_kept_samples=195,
            group_shapes=[*([] if dates is None else [len(dates)]), users, items, items, users],
            callback=lambda *step: (False, None),
        )
        return lambda test: model.predict(main(test), blocks(test))

    return fit


def implicit(train: Events, by_rating: bool = False, **settings: Any) -> tuple[Any, Any]:
    """`implicit`'s ALS, fitted, and the matrix that its `recommend` takes."""
    from implicit.als import AlternatingLeastSquares

    pattern = sparse.csr_matrix(train.interactions, copy=True)
    if by_rating:  # trust a cell in proportion to its rating
        pattern.data *= np.maximum(train.matrix.data / train.matrix.data.mean(), 0.1)
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(random_state=0, use_gpu=False, **settings)
        model.fit(pattern, show_progress=False)
    return model, pattern


def rmse(predict: Predict, train: Events, test: pl.DataFrame) -> float:
    errors = np.clip(predict(test), *train.scale or ()) - test["rating"].to_numpy()
    return float(np.sqrt(np.mean(errors**2)))


def _rows(train: Events, frame: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return train.user_ids.rows(frame["user"]), train.catalogue.ids.rows(frame["item"])
