"""How many factors predict a table best, and how many of its components are clear of noise."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from recsys.dataset.splits import in_folds
from recsys.progress import Progress
from recsys.tables.components import decompose
from recsys.tables.expected import Expected, pairwise_covariance
from recsys.tables.low_rank import LEAST_NOISE, LowRank

HELD_ROWS = 900
"""Folds are added until this many rows are held out."""
FOLD_TOLERANCE = 3e-4
"""A fold's covariance only has to rank the models, so its EM stops early."""
EARLY_STOPPING_ROUNDS = 3
SHUFFLES, SHUFFLED_CELLS = (5, 30), 1_000_000
"""A table is shuffled until this many cells have been, but at least and at most so many times."""
LEAST_MARGIN = 0.05
"""However long a table is, a component must pass chance's mean share by this much of it."""
UNCONFIRMED = 1.2
"""Where held-out rows gain less than a standard error, it must be this many times chance's."""
LAST_CLIFF, EARLIER_CLIFF = 1.6, 2.5
"""A cliff after the last useful factor may be lower. The Big Five's faint factors reach 1.4."""
_SPARE_AXES, _MOST_STEPS, _TOLERANCE = 3, 30, 0.005


@dataclass(frozen=True)
class ComponentCount:
    clear: int
    """How many components are clear of noise."""
    predictive: int
    """The smallest rank that predicts held-out rows within a standard error of the best."""
    curve: list[dict[str, float]]

    def sentence(self) -> str:
        if not self.curve:
            return "There are too few rows to tell any component from noise."
        words = {0: "No component is", 1: "1 component is"}
        clear = words.get(self.clear, f"{self.clear} components are") + " clear of noise"
        if self.predictive > self.clear:
            return f"{clear}. Rank {self.predictive} predicts best, with fainter factors."
        if not self.clear:
            return f"{clear}: the columns are no more related than chance would make them."
        return f"{clear}, and that rank also predicts best."


def count_components(table: Expected, seed: int, progress: Progress) -> ComponentCount:
    """Held-out rows set the most. Real tables have faint factors too, which chance then removes."""
    predictive, curve, strengths = _predictive_rank(table, seed, progress)
    if not (most := min(curve, key=lambda row: row["rmse"])["rank"] if curve else 0):
        return ComponentCount(0, 0, curve)
    progress("Shuffling the columns", 0)
    shares, chance = table.decompose(True, 1).all_shares, chance_shares(table, True, seed)
    chance *= 1 if predictive else UNCONFIRMED
    above = int(np.cumprod(shares[: int(most)] > chance[: int(most)]).sum())
    clear = max(above, _last_cliff(shares, strengths, table.rows.shape[1]))
    return ComponentCount(clear, max(clear, predictive), curve)


def _last_cliff(shares: np.ndarray, strengths: np.ndarray, width: int) -> int:
    """The last factor that is far stronger than the next, by its variance and against the noise.

    Such a factor is clear even where a general factor leaves it less variance than chance would.
    """
    sizes = np.sqrt(np.maximum(shares[: len(strengths)] * strengths, 0))
    for rank in range(len(sizes) - 1, 0, -1):
        identified = (width - rank) ** 2 >= width + rank  # Ledermann's bound
        cliff = LAST_CLIFF if rank == len(sizes) - 1 else EARLIER_CLIFF
        if identified and sizes[rank - 1] > cliff * sizes[rank]:
            return rank
    return 0


def chance_shares(table: Expected, scaled: bool, seed: int) -> np.ndarray:
    """The variance shares that chance seldom passes, by parallel analysis (Horn, 1965).

    Each column's known values are shuffled. A share is two standard deviations above its mean.
    """
    rng, values = np.random.default_rng(seed), np.nan_to_num(table.rows)
    columns, known, deviation = values.T.copy(), ~np.isnan(table.rows.T), table.units.deviation
    sizes = np.ones(len(columns)) if scaled else deviation[deviation > 0]
    is_long = len(table.rows) > len(sizes)

    def shares_of(rows: np.ndarray) -> np.ndarray:
        if is_long:  # where nothing is correlated, EM finds about this
            covariance = pairwise_covariance(rows, known.T) * np.outer(sizes, sizes)
            return np.linalg.eigvalsh(covariance)[::-1] / np.trace(covariance)
        return decompose(rows * sizes, False, 1, ~known.T * sizes**2).all_shares

    places = np.flatnonzero(known)
    cells, shares = columns.take(places), []
    pieces = np.split(cells, known.sum(axis=1).cumsum()[:-1])
    for _ in range(np.clip(SHUFFLED_CELLS // columns.size, *SHUFFLES)):
        for piece in pieces:
            rng.shuffle(piece)
        columns.ravel()[places] = cells
        shares.append(shares_of(columns.T))
    mean = np.mean(shares, axis=0)
    chance = mean + np.maximum(2 * np.std(shares, axis=0, ddof=1), LEAST_MARGIN * mean)
    if is_long or table.model is None:
        return chance
    # The shuffles have means in their holes, so they get what the fills add to each component.
    filled = table.decompose(scaled, 1).all_shares[: len(chance)]
    return chance * np.maximum(filled / np.maximum(shares_of(values), 1e-12), 1)


def _predictive_rank(
    table: Expected, seed: int, progress: Progress
) -> tuple[int, list[dict[str, float]], np.ndarray]:
    """The rank, the curve of held-out errors, and the factors' strengths at that rank."""
    rows = table.rows[~np.isnan(table.rows).all(axis=1)]
    fits, tests = [], list[np.ndarray]()
    folds = in_folds(len(rows), seed)
    for done, held in enumerate(folds):
        progress("Validating on held-out rows", done / len(folds))
        if sum(map(len, tests)) < HELD_ROWS and held.any() and np.count_nonzero(~held) > 2:
            training = Expected.of(rows[~held], table, FOLD_TOLERANCE)
            if training.rows.size:
                fits.append(_factor_models(training, seed))
                tests.append(training.units.of(rows[held][: 5 * HELD_ROWS]))
    if not (cells := sum(np.count_nonzero(~np.isnan(test)) for test in tests)):
        return 0, [], np.ones(1)
    ranks, deviances, strengths = [], [], []
    for fitted in zip(*fits, strict=False):
        models = [model for model, _ in fitted]
        ranks.append(len(models[0].loadings))
        deviances.append(np.concatenate([*map(LowRank.deviances, models, tests)]))
        strengths.append(np.mean([each[: ranks[-1] + 1] for _, each in fitted], axis=0))
        best = int(np.argmin(np.sum(deviances, axis=1)))
        if len(ranks) - best > EARLY_STOPPING_ROUNDS:
            break
    excess = np.array(deviances) - deviances[best]
    stderr = excess.std(axis=1) * np.sqrt(excess.shape[1])
    chosen = int(np.argmax(excess.sum(axis=1) <= stderr + 1e-6 * cells))
    # A normal error of this size has the same likelihood, against 1 for the columns' means.
    errors = np.exp((excess.sum(axis=1) - excess[0].sum()) / (2 * cells))
    curve = [
        {"rank": rank, "rmse": float(error), "stderr": float(error * spread / (2 * cells))}
        for rank, error, spread in zip(ranks, errors, stderr, strict=True)
    ]
    return ranks[chosen], curve, strengths[chosen]


def _factor_models(table: Expected, seed: int) -> Iterator[tuple[LowRank, np.ndarray]]:
    """Factor analysis by maximum likelihood at rising ranks, with the factors' strengths.

    Given the noise, the likeliest loadings are the leading eigenvectors of the covariance in units
    of that noise, and the strengths are its eigenvalues. Each step refines both.
    """
    mean, variances, times_covariance = table.covariance()
    (count, width), rng = table.rows.shape, np.random.default_rng(seed)
    image, noise = np.empty((width, 0)), variances
    least_noise = max(LEAST_NOISE, 1 / count)  # a few rows may agree perfectly by chance
    yield LowRank(mean, image.T, noise), np.ones(1)
    most, rank = min(width - 1, count - 2), 0
    if isinstance(table.model, LowRank):  # its fills know nothing of further factors
        most = min(most, len(table.model.loadings) + EARLY_STOPPING_ROUNDS)
    while (rank := rank + max(1, rank // 16)) <= most:
        wanted = min(rank + _SPARE_AXES, width) - image.shape[1]
        image = np.hstack([image, times_covariance(rng.normal(size=(width, wanted)))])
        for step in range(_MOST_STEPS):
            root, before = np.sqrt(noise)[:, None], noise
            basis = np.linalg.qr(image / root)[0]
            image = times_covariance(basis / root)
            strengths, turn = (x[..., ::-1] for x in np.linalg.eigh(basis.T @ (image / root)))
            loadings = root * basis @ turn[:, :rank] * np.sqrt(np.maximum(strengths[:rank] - 1, 0))
            noise = np.maximum(variances - np.sum(loadings**2, axis=1), least_noise)
            if step > 1 and np.mean(np.abs(np.log(noise / before))) < _TOLERANCE:
                break
        # Fitted loadings take up some noise, and their errors add as much to a new row's.
        widening = (count + rank + 1) / (count - rank - 1)
        yield LowRank(mean, loadings.T, noise * widening), strengths
