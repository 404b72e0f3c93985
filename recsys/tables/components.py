"""Principal components, from the smaller of a table's two Gram matrices."""

from dataclasses import dataclass, replace

import numpy as np

from recsys.compute.rotation import normalised_varimax, promax
from recsys.compute.svd import fixed_signs
from recsys.options import require_whole
from recsys.tables.low_rank import LowRank

_LEAST_EIGENVALUE = 1e-8
"""Below this share of the largest, loadings from the rows' Gram matrix lose half their digits."""
_MOST_OFFSET = 30
"""A column whose mean is within this many deviations of 0 loses three digits if left uncentred."""
_ROTATIONS = {"varimax": normalised_varimax, "promax": promax}


@dataclass(frozen=True, repr=False)
class Decomposition:
    """A table as `centre` + `scale` · (`scores` @ `loadings`), and a remainder."""

    centre: np.ndarray
    scale: np.ndarray
    axes: np.ndarray
    """A unit vector for each component that is kept, before any rotation."""
    projections: np.ndarray
    """The rows' places along the `axes`."""
    eigenvalues: np.ndarray
    """The variance along every principal axis, whether it is kept or not."""
    column_variances: np.ndarray
    """Each column's variance, once it is scaled."""
    turn: np.ndarray | None
    """If the components are rotated, the matrix that takes the `axes` to the `loadings`."""

    @property
    def rank(self) -> int:
        return len(self.axes)

    @property
    def loadings(self) -> np.ndarray:
        """A row for each component, whose largest entry is positive."""
        return self.axes if self.turn is None else self.turn @ self.axes

    @property
    def scores(self) -> np.ndarray:
        """A row for each of the table's, and a column for each component."""
        return self._turned(self.projections)

    @property
    def total_variance(self) -> float:
        return float(self.column_variances.sum())

    @property
    def variances(self) -> np.ndarray:
        """The variance that each component explains. Correlated ones split what they share."""
        if self.turn is None:
            return self.eigenvalues[: self.rank]
        return np.sum(self.correlations * (self.turn @ self.turn.T), axis=1)

    @property
    def variance_share(self) -> np.ndarray:
        return self.variances / self.total_variance

    @property
    def all_shares(self) -> np.ndarray:
        """The variance share of every principal axis, whether it is kept or not."""
        return self.eigenvalues / self.total_variance

    @property
    def correlations(self) -> np.ndarray:
        """The correlations among the components, which only promax allows."""
        if self.turn is None:
            return np.eye(self.rank)
        back = np.linalg.inv(self.turn)
        return back.T * self.eigenvalues[: self.rank] @ back

    @property
    def communalities(self) -> np.ndarray:
        """The share of each column's variance that the kept components explain."""
        explained = self.eigenvalues[: self.rank] @ self.axes**2
        return np.minimum(explained / np.where(self.column_variances, self.column_variances, 1), 1)

    def restore(self, scores: np.ndarray) -> np.ndarray:
        """Rows in the table's own units, from their leading scores."""
        return self.centre + self.scale * (scores @ self.loadings[: scores.shape[1]])

    def reconstruct(self, rank: int | None = None) -> np.ndarray:
        """The table in its own units, from the first `rank` components, or all that were kept."""
        if rank is not None:
            require_whole("rank", rank, 0, len(self.centre))
        return self.restore(self.scores[:, :rank])

    def rotated(self, name: str | None) -> "Decomposition":
        """The components after a rotation, the largest first. Their scores have a variance of 1."""
        if name is None or not self.rank:
            return self
        lengths = np.sqrt(np.maximum(self.variances, 1e-12 * self.total_variance))
        turn = _ROTATIONS[name](self.axes.T * lengths).T * lengths
        turn *= fixed_signs((turn @ self.axes).T)[:, None]
        order = np.argsort(-replace(self, turn=turn).variances, kind="stable")
        return replace(self, turn=turn[order])

    def low_rank(self) -> LowRank:
        """The model of centred and scaled rows in which what the components leave is noise."""
        rank = min(self.rank, len(self.centre) - 1)
        variances = self.eigenvalues[:rank]
        noise = (self.total_variance - variances.sum()) / (len(self.centre) - rank)
        lengths = np.sqrt(np.maximum(variances - noise, 0))
        return LowRank(np.zeros(len(self.centre)), lengths[:, None] * self.axes[:rank], noise)

    def _turned(self, projections: np.ndarray) -> np.ndarray:
        return projections if self.turn is None else projections @ np.linalg.inv(self.turn)


def decompose(
    values: np.ndarray, scaled: bool, rank: int | None = None, unseen: np.ndarray | None = None
) -> Decomposition:
    """The principal components. Variances divide by the number of rows.

    `unseen` is what filled cells lack. With more rows than columns it is their covariance, summed
    over the rows; otherwise it is each cell's variance.
    """
    count, width = values.shape
    kept = min(count - 1, width, width if rank is None else rank)
    return (_by_columns if count > width else _by_rows)(values, scaled, kept, unseen)


def column_moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation of each column's known cells; 0 where there are none."""
    known, least = ~np.isnan(values), np.nan_to_num(np.fmin.reduce(values))
    counts, above = np.maximum(known.sum(axis=0), 1), np.where(known, values - least, 0)
    shift = above.sum(axis=0) / counts
    return least + shift, np.sqrt(np.sum(known * (above - shift) ** 2, axis=0) / counts)


def _by_columns(
    values: np.ndarray, scaled: bool, kept: int, unseen: np.ndarray | None
) -> Decomposition:
    count, origin = len(values), np.zeros(values.shape[1])
    sample = values[:: 1 + count // 64]
    if (np.abs(sample[0]) > _MOST_OFFSET * sample.std(axis=0)).any():
        origin = values[0]  # so that a constant column comes out as exactly 0
        values = values - origin
    mean = np.full(count, 1 / count) @ values
    covariance = values.T @ values / count - np.outer(mean, mean)
    if unseen is not None:
        covariance += unseen / count
    squares = covariance.diagonal()
    scale = np.sqrt(np.where((squares > 0) & scaled, squares, 1))
    eigenvalues, vectors = _descending(covariance / np.outer(scale, scale))
    vectors = vectors[:, :kept] * fixed_signs(vectors[:, :kept])
    weights = vectors / scale[:, None]
    projections = (weights.T @ values.T).T  # column by column, which is quicker to centre
    projections -= mean @ weights
    return Decomposition(
        origin + mean, scale, vectors.T, projections, eigenvalues, squares / scale**2, None
    )


def _by_rows(
    values: np.ndarray, scaled: bool, kept: int, unseen: np.ndarray | None
) -> Decomposition:
    count = len(values)
    centred = values - values[0]
    shift = np.full(count, 1 / count) @ centred
    centred -= shift
    squares = np.einsum("rc,rc->c", centred, centred) / count
    if unseen is not None:
        squares += unseen.mean(axis=0) * (1 - 1 / count)
    scale = np.sqrt(np.where((squares > 0) & scaled, squares, 1))
    centred /= scale
    gram = centred @ centred.T
    if unseen is not None:  # rows are independent, so only the diagonal gains, before centring
        extra = unseen @ scale**-2.0
        gram += np.diag(extra) - (extra + extra[:, None] - extra.mean()) / count
    squared, left = _descending(gram)
    sizes, left = np.sqrt(squared[:kept]), left[:, :kept]
    if unseen is None and (squared[:kept] > _LEAST_EIGENVALUE * squared[0]).all():
        vectors, projections = ((left / sizes).T @ centred).T, left * sizes
    else:
        vectors = np.linalg.qr(centred.T @ left)[0]
        projections = centred @ vectors
    signs = fixed_signs(vectors)
    vectors *= signs
    return Decomposition(
        values[0] + shift,
        scale,
        vectors.T,
        projections * signs,
        squared[:-1] / count,
        squares / scale**2,
        None,
    )


def _descending(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = np.linalg.eigh(gram)
    order = np.argsort(-values, kind="stable")
    return np.maximum(values[order], 0), vectors[:, order]
