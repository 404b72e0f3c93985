"""Finding cliques: the non-negative factors of what people like that both halves of them share."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, diags_array

from recsys.compute.nmf import Sketch, weights_for
from recsys.compute.threads import one_blas_thread
from recsys.dataset.panel import Panel
from recsys.explain.replication import halves, matched

SIZES = (2, 3, 4, 6, 8, 12, 16, 24)
"""The numbers of components that are tried."""
LEAST_AGREEMENT = 0.6
"""The correlation of the halves' versions of a clique. For all the users together that is a
reliability of 0.75, by the Spearman–Brown formula."""
LEAST_COHESION = 1.5
"""The variance of people's scores on a clique, over what independent items would give. The
bestsellers replicate in any data, but are no clique: their cohesion is about 1."""
MOST_OVERLAP = 0.85
"""Two components whose scores, less their noise, correlate more than this have the same people."""
FAILURE_COST = 0.25
"""Of a clique, for each component that is none. Else a clique that split by chance would win."""
_DAMPING = 5
"""Each person counts about equally, but for those with fewer likes than this."""
_SKETCH_RANK = 32


def settled(panel: Panel) -> Panel:
    """The panel with its `basis` found, and without its people's likes."""
    if panel.likes is None:
        return panel
    basis, count = np.zeros((0, len(panel.items)), np.float32), 0
    if sizes := [size for size in SIZES if size <= min(panel.likes.shape) / 3]:
        with one_blas_thread():
            cells = scaled(panel.likes, panel.fans)
            components, holds = _Search(cells).best(sizes)
            if (count := int(holds.sum())) > 1:  # a lone clique is just everybody
                basis = _ordered(cells, components, holds)
    return replace(panel, likes=None, basis=basis, count=min(count, len(basis)))


def scaled(likes: csr_array, fans: np.ndarray) -> csr_array:
    """The likes, with busy people and well-known items counting for less."""
    by_person = diags_array((np.diff(likes.indptr) + _DAMPING) ** -0.5)
    return (by_person @ likes @ diags_array(item_weights(fans))).astype(np.float32)


def item_weights(fans: np.ndarray) -> np.ndarray:
    return (fans + 3) ** -0.35


def shares_of(cells: csr_array, basis: np.ndarray) -> np.ndarray:
    """People × components: the part of each one's `scaled` likes that a component accounts for."""
    parts = weights_for(cells, basis) * basis.sum(axis=1, dtype=np.float64)
    return parts / np.maximum(parts.sum(axis=1, keepdims=True), 1e-30)


class _Search:
    def __init__(self, cells: csr_array) -> None:
        self._whole = Sketch.of(cells, _SKETCH_RANK)
        self._splits = [[_Half(cells[rows]) for rows in split] for split in halves(cells.shape[0])]

    def best(self, sizes: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """The components at the size that gives most cliques, and which of them are cliques."""

        def worth(size: int) -> float:
            holds = tried[size][1]
            return holds.sum() - FAILURE_COST * (~holds).sum()

        tried = {size: self._tried(size) for size in sizes}
        if (count := int(tried[max(tried, key=worth)][1].sum())) > 1 and count not in tried:
            tried[count] = self._tried(count)
        return tried[max(tried, key=worth)]

    def _tried(self, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Each half's components are judged on the other half's people."""
        components, agreements, moments = self._whole.factorised(size), [], []
        for first, second in self._splits:
            ours, theirs, agreement = matched(
                components, first.sketch.factorised(size), second.sketch.factorised(size)
            )
            agreements.append(agreement)
            moments += [second.covariances(ours), first.covariances(theirs)]
        found, independent = np.swapaxes(moments, 0, 1)
        cohesions = found.diagonal(0, 1, 2) / np.maximum(independent.diagonal(0, 1, 2), 1e-3)
        holds = np.median(agreements, axis=0) >= LEAST_AGREEMENT
        holds &= np.median(cohesions, axis=0) >= LEAST_COHESION
        shared = (found - independent).mean(axis=0) * np.outer(holds, holds)
        deviations = np.sqrt(np.maximum(shared.diagonal(), 1e-9))
        twins = shared > MOST_OVERLAP * np.outer(deviations, deviations)
        return components, holds & ~np.tril(twins, -1).any(axis=1)


class _Half:
    def __init__(self, cells: csr_array) -> None:
        self.sketch, self._cells = Sketch.of(cells, _SKETCH_RANK), cells
        activity = np.sqrt(np.diff(cells.indptr) + _DAMPING)[:, None] ** np.arange(-1, 3)
        axes, sizes, _ = np.linalg.svd(activity, full_matrices=False)
        self._by_activity = cells.T @ axes[:, sizes > 1e-9 * sizes[0]]
        self._own = cells.power(2).sum(axis=0) - np.square(self._by_activity).sum(axis=1)

    def covariances(self, components: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The covariances of equally active people's scores, and what independent items give."""
        scores, expected = self._cells @ components.T, self._by_activity.T @ components.T
        return scores.T @ scores - expected.T @ expected, components * self._own @ components.T


def _ordered(cells: csr_array, components: np.ndarray, holds: np.ndarray) -> np.ndarray:
    """The cliques by their size and then the rest, each scaled by how much people have of it."""
    shares = shares_of(cells, components) * holds
    sizes = np.bincount(shares.argmax(axis=1)[shares.any(axis=1)], minlength=len(holds))
    amounts = weights_for(cells, components).sum(axis=0)
    return (amounts[:, None] * components)[np.lexsort((-sizes, ~holds))]
