"""`pca` and `complete` as scikit-learn transformers. They need the `sklearn` extra."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from recsys.errors import RecsysError
from recsys.tables.complete import complete
from recsys.tables.pca import pca
from recsys.tables.wide import Wide, load_wide

__all__ = ["PCA", "Completer"]


class _TakesHoles(TransformerMixin, BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _rows(self, X: Any, *, fitting: bool) -> np.ndarray:
        if not fitting:
            check_is_fitted(self)
        return validate_data(
            self,
            X,
            reset=fitting,
            dtype=np.float64,
            ensure_all_finite="allow-nan",
            ensure_min_samples=2 if fitting else 1,
        )


class PCA(_TakesHoles):
    """Principal components of rows in which NaN is a hole. `result_` is what `recsys.pca` gives.

    Args:
        n_components: A number, a share of the variance to pass, None for all, or "auto" for those
            that are clear of noise. "auto" keeps at least one, as a pipeline needs a column.
        scale: Whether to give every column a standard deviation of 1.
        rotate: None, "varimax" or "promax".
        seed: The same seed gives the same result.
    """

    def __init__(
        self,
        n_components: float | str | None = "auto",
        *,
        scale: bool = True,
        rotate: str | None = None,
        seed: int = 0,
    ) -> None:
        self.n_components, self.scale, self.rotate, self.seed = n_components, scale, rotate, seed

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of the rows `X`. `y` is ignored."""
        rows = self._rows(X, fitting=True)
        find = partial(
            pca, _named(self, rows), scale=self.scale, rotate=self.rotate, seed=self.seed
        )
        rank: Any = self.n_components
        if isinstance(rank, float) and 0 < rank < 1:
            shares = find(1).all_shares
            rank = 1 + np.count_nonzero(shares.cumsum()[:-1] <= rank)
        if not (found := find(rank)).rank:
            found = find(1)
        self.result_, self.n_components_ = found, found.rank
        self.mean_, self.scale_, self.components_ = found.centre, found.scale, found.loadings
        self.explained_variance_ = found.variances * len(rows) / (len(rows) - 1)
        self.explained_variance_ratio_ = found.variance_share
        self.n_samples_, self.singular_values_ = len(rows), np.sqrt(found.variances * len(rows))
        left = self.explained_variance_.sum() * (1 / found.variance_share.sum() - 1)
        unkept = min(rows.shape) - found.rank
        self.noise_variance_ = max(left, 0) / unkept if unkept else 0.0
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The scores of the rows `X`."""
        rows = self._rows(X, fitting=False)
        return self.result_.transform(rows)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The rows that the scores `X` stand for."""
        check_is_fitted(self)
        if (scores := check_array(X)).shape[1] != self.n_components_:
            raise RecsysError(f"There are {self.n_components_} components, not {scores.shape[1]}.")
        return self.result_.restore(scores)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """`PC1`, `PC2` and so on. Any `input_features` must be the names that `fit` saw."""
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)  # checks the names
        return np.array(self.result_.names, object)


class Completer(OneToOneFeatureMixin, _TakesHoles):
    """Fills each NaN. `result_` is what `recsys.complete` gives.

    Args:
        rank: The number of factors, or "auto" to let held-out cells decide.
        solver: "gaussian", one of `SOLVER_NAMES`, or "auto" for the best on held-out cells.
        raw: Whether to leave the columns as they are, neither centred nor scaled.
        seed: The same seed gives the same result.
    """

    def __init__(
        self, rank: int | str = "auto", *, solver: str = "auto", raw: bool = False, seed: int = 0
    ) -> None:
        self.rank, self.solver, self.raw, self.seed = rank, solver, raw, seed

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the rows `X` how to fill holes. `y` is ignored."""
        table = _named(self, self._rows(X, fitting=True))
        self.result_ = complete(table, self.rank, solver=self.solver, raw=self.raw, seed=self.seed)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The rows `X` with their holes filled."""
        rows = self._rows(X, fitting=False)
        return self.result_.transform(rows)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The rows `X` as they are: filling changes no units, and a fill is like any value."""
        check_is_fitted(self)
        return check_array(X, dtype=np.float64, ensure_all_finite="allow-nan", copy=True)


def _named(estimator: _TakesHoles, rows: np.ndarray) -> Wide:
    """Every column is a measurement and every value is real, whatever it is called or spells."""
    wide = load_wide(rows, missing="none")
    return replace(wide, columns=list(getattr(estimator, "feature_names_in_", wide.columns)))
