"""P(like): what is kept of the ratings, and how it answers for any history."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from recsys.completion.factors import Factors
from recsys.completion.fold_in import FoldIn
from recsys.dataset.history import Histories


@dataclass(frozen=True)
class RatingModel:
    factors: Factors
    liked_cut: float
    """Midway between the lowest rating that counts as liked and the one below it."""

    def fold_in(self, people: Histories) -> FoldIn:
        return FoldIn(self.factors, self.liked_cut, people)

    def predict(
        self, trained: Histories, users: np.ndarray, items: np.ndarray, times: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """`FoldIn.distribution` for any number of pairs of rows, where -1 is an unknown id."""
        return self.factors.predict(users, items)


def with_prior_means(factors: Factors, ratings: csr_array) -> Factors:
    """For a solver with no priors: the prior means under which each user's row is the solution."""
    z, means = factors.regressors.astype(np.float64), factors.users.means
    cells = ratings.tocoo()
    errors = ratings.astype(np.float64)
    errors.data = (cells.data - factors.predict(cells.row, cells.col)[0]) / (factors.spread or 1)
    pulls = errors @ z / factors.users.noise[:, None]
    shifted = means - np.linalg.solve(factors.precision, pulls.T).T
    return replace(factors, prior_means=shifted.astype(np.float32))
