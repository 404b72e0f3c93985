"""What a Gaussian misses, such as curves and clusters, learned from its residuals by trees.

Geurts, Ernst and Wehenkel, "Extremely randomized trees" (2006). A leaf is a set of similar rows, so
this is a correction by neighbours, with a notion of nearness that each column learns for itself.
"""

from dataclasses import dataclass

import numpy as np
from numba import float64, int32, int64, types, uint32, uint64

from recsys.compute.jit import inner, kernel, reads, writes
from recsys.compute.threads import parallel
from recsys.tables.gaussian import Gaussian

PILOT_TREES = 16
"""Enough to tell whether a column has anything for trees to find, and to score a fold."""
LEAST_GAIN = 0.005
"""The share of a column's squared error that the pilot must remove for the rest to be grown."""
TRIES = 8
"""Random splits at each node. Twice as many gained 0.1%."""
LEAF = 2
"""Rows in a leaf, at least. 4 lost 0.6%, and 1 gained nothing."""
BAG = 0.75
"""Each tree's share of the rows. The others tell how far to trust it."""
MOST_BAG = 5000
"""Bounds the time and memory on a long table."""
WEIGHT_PRIOR = 4.0
"""Draws the trees' weight towards a half, which steadies it on a few dozen rows."""


@dataclass(frozen=True)
class Forest:
    links: np.ndarray
    """For each tree and node, the column that it splits on and its first child; 0 at a leaf."""
    numbers: np.ndarray
    """A split's threshold, or a leaf's mean residual."""
    weight: float

    def predict(self, rows: np.ndarray) -> np.ndarray:
        total = np.zeros(len(rows))
        _add_leaves(self.links, self.numbers, rows, total)
        return self.weight * total / len(self.links)


@dataclass(frozen=True)
class Corrected:
    gaussian: Gaussian
    forests: dict[int, Forest]
    """For the columns in which trees found something."""

    def predict(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        filled, variances = self.gaussian.predict(rows)
        fills = filled.copy()
        for column, forest in self.forests.items():
            holes = np.isnan(rows[:, column])
            fills[holes, column] += forest.predict(filled[holes])
        return fills, variances


def correct(gaussian: Gaussian, rows: np.ndarray, trees: int, seed: int) -> Corrected:
    """A forest for each column, over the rows as the Gaussian fills them with that one hidden."""

    def forest_for(column: int) -> Forest | None:
        rng = np.random.default_rng([seed, column])
        known = rng.permutation(np.flatnonzero(~np.isnan(rows[:, column])))
        hidden = rows[known[: 4 * MOST_BAG]]
        truth, hidden[:, column] = hidden[:, column].copy(), np.nan
        filled = gaussian.predict(hidden)[0]
        residuals = truth - filled[:, column]
        if len(truth) < 4 * LEAF or not np.ptp(truth):
            return None
        forest, gain = _forest(filled, residuals, PILOT_TREES, rng)
        if gain < LEAST_GAIN:
            return None
        return forest if trees == PILOT_TREES else _forest(filled, residuals, trees, rng)[0]

    forests = enumerate(parallel(forest_for, range(rows.shape[1])))
    return Corrected(gaussian, {column: forest for column, forest in forests if forest})


def _forest(
    rows: np.ndarray, residuals: np.ndarray, trees: int, rng: np.random.Generator
) -> tuple[Forest, float]:
    """The trees, weighted by how they do on rows they did not see, and the share that they gain."""
    size = min(int(BAG * len(rows)), MOST_BAG)
    orders = rng.permuted(np.tile(np.arange(len(rows), dtype=np.uint32), (trees, 1)), axis=1)
    links = np.zeros((trees, 2 * size // LEAF, 2), np.int32)
    numbers, unseen = np.zeros(links.shape[:2]), np.zeros((2, len(rows)))
    state = rng.integers(2**63, size=1, dtype=np.uint64)
    _grow(rows, residuals, orders, size, state, (links, numbers), unseen)
    predicted, total = unseen[0] / np.maximum(unseen[1], 1), residuals @ residuals + 1e-300
    prior = WEIGHT_PRIOR * total / len(rows)
    weight = max((predicted @ residuals + prior / 2) / (predicted @ predicted + prior), 0)
    gain = 1 - np.sum((residuals - weight * predicted) ** 2) / total
    return Forest(links, numbers, float(weight)), float(gain)


@inner
def _uniform(state: np.ndarray) -> float:
    """Knuth's 64-bit linear congruential generator. It keeps no state but `state`."""
    state[0] = state[0] * uint64(6364136223846793005) + uint64(1442695040888963407)
    return int64(state[0] >> uint64(11)) / 2.0**53


@inner
def _leaf(links: np.ndarray, numbers: np.ndarray, row: np.ndarray) -> float:
    node = 0
    while links[node, 1]:
        node = links[node, 1] + (1 if row[links[node, 0]] > numbers[node] else 0)
    return numbers[node]


@inner
def _best_split(
    rows: np.ndarray, own: np.ndarray, members: np.ndarray, state: np.ndarray
) -> tuple[int, float]:
    """Of random cuts between two members, the one that best parts `own`, their centred errors."""
    count, best, split = len(members), 0.0, (-1, 0.0)
    for _ in range(TRIES if count >= 2 * LEAF else 0):
        column = np.uint32(_uniform(state) * rows.shape[1])
        a = rows[members[np.uint32(_uniform(state) * count)], column]
        b = rows[members[np.uint32(_uniform(state) * count)], column]
        threshold, below, part = a + _uniform(state) * (b - a), 0, 0.0
        for at in range(count):
            goes = rows[members[at], column] <= threshold
            below += goes
            part += goes * own[at]
        if LEAF <= below <= count - LEAF and part**2 > best * below * (count - below):
            best, split = part**2 / (below * (count - below)), (int(np.int64(column)), threshold)
    return split


@kernel(
    reads(float64, 2),
    reads(float64),
    writes(uint32, 2),
    int64,
    writes(uint64),
    types.Tuple((writes(int32, 3), writes(float64, 2))),
    writes(float64, 2),
)
def _grow(
    rows: np.ndarray,
    residuals: np.ndarray,
    orders: np.ndarray,
    size: int,
    state: np.ndarray,
    forest: tuple[np.ndarray, np.ndarray],
    unseen: np.ndarray,
) -> None:
    """A tree on the first `size` rows of each order. `unseen` sums and counts others' leaves."""
    links, numbers = forest
    spans, own = np.empty((links.shape[1], 2), np.int64), np.empty(size)
    for tree in range(len(orders)):
        spans[0, 0], spans[0, 1], node, nodes = 0, size, 0, 1
        while node < nodes:
            start, stop, mean = spans[node, 0], spans[node, 1], 0.0
            members = orders[tree, start:stop]
            for member in members:
                mean += residuals[member] / len(members)
            for at in range(len(members)):
                own[at] = residuals[members[at]] - mean
            column, threshold = _best_split(rows, own, members, state)
            numbers[tree, node] = mean if column < 0 else threshold
            if column >= 0:
                below = 0
                for at in range(len(members)):
                    goes = rows[members[at], column] <= threshold
                    members[at], members[below] = members[below], members[at]
                    below += goes
                links[tree, node, 0], links[tree, node, 1] = column, nodes
                spans[nodes, 0], spans[nodes, 1] = start, start + below
                spans[nodes + 1, 0], spans[nodes + 1, 1] = start + below, stop
                nodes += 2
            node += 1
        for other in orders[tree, size:]:
            unseen[0, other] += _leaf(links[tree], numbers[tree], rows[other])
            unseen[1, other] += 1


@kernel(reads(int32, 3), reads(float64, 2), reads(float64, 2), writes(float64))
def _add_leaves(
    links: np.ndarray, numbers: np.ndarray, rows: np.ndarray, total: np.ndarray
) -> None:
    for tree in range(len(links)):
        for at in range(len(rows)):
            total[at] += _leaf(links[tree], numbers[tree], rows[at])
