"""Making the sparse operators: EASE, and counts of the items that come near each other."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, diags_array

from recsys.compute import slabs
from recsys.compute.blocks import LocalRows, multiply
from recsys.compute.svd import rough_right_vectors
from recsys.compute.threads import parallel, spans
from recsys.ranking.operators import Embedding, Links, unit_rows
from recsys.ranking.recipe import RECIPE

_SOURCES, _PIECES = 256, 128
_SMOOTHING_ROUNDS = 2


def ease_weights(precision: np.ndarray) -> np.ndarray:
    """Column j is the ridge regression of item j on all the others (Steck, 2019)."""
    weights = precision / -precision.diagonal()
    np.fill_diagonal(weights, 0)
    return weights


def pruned(weights: np.ndarray, covered: np.ndarray, items: int) -> Links:
    """The largest weights in each row of a matrix over the `covered` items."""
    from recsys.ranking.fitting_kernels import strongest

    shape = len(covered), min(len(covered), RECIPE.ease_links)
    targets, kept = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    weights = np.ascontiguousarray(weights, np.float32)
    parallel(
        lambda rows: strongest(covered, weights[rows], targets[rows], kept[rows]),
        spans(len(covered), _SOURCES),
    )
    order = np.argsort(covered)
    return Links.of(covered[order], targets[order], kept[order], items)


def companions(pattern: csr_array) -> Links:
    """What shares a short history with each item, from a 0/1 matrix of users × items."""
    short = pattern[np.flatnonzero(np.diff(pattern.indptr) <= RECIPE.longest_together)]
    ties = Sequences.of(short.indptr, short.indices, np.zeros(short.nnz), pattern.shape[1])
    return ties.counted(0.5, RECIPE.longest_together)


@dataclass(frozen=True)
class Sequences:
    """Everyone's events end to end. Those of one person at one time are a tie, with no order."""

    items: np.ndarray
    times: np.ndarray
    ties: np.ndarray
    """The size of each event's tie."""
    places: np.ndarray
    """Twice the middle of each event's tie, with a wide gap between people."""
    by_item: csr_array
    """Items × events."""

    @classmethod
    def of(
        cls, starts: np.ndarray, items: np.ndarray, times: np.ndarray, width: int
    ) -> "Sequences":
        times = np.nan_to_num(times) if np.isnan(times).any() else times
        cells = np.ones(len(items), bool), items, np.arange(len(items) + 1, dtype=np.int32)
        by_item = csr_array(cells, (len(items), width)).T.tocsr()
        edges = np.ones(len(items) + 1, bool)
        edges[1:-1] = times[1:] != times[:-1]
        edges[starts] = True
        bounds = np.flatnonzero(edges).astype(np.int32)
        sizes = np.diff(bounds)
        places = (np.arange(len(starts) - 1) * (2 * RECIPE.window + 1)).repeat(np.diff(starts))
        places += bounds[:-1].repeat(sizes)
        places += bounds[1:].repeat(sizes)
        return cls(items, times, sizes.repeat(sizes), places, by_item)

    def forward(self) -> Links:
        """What follows each item."""
        return self.counted(1, RECIPE.largest_tie, both_ways=False)

    def near(self) -> Links:
        """What comes just before or after it, the more so on the same day."""
        return self.counted(0.5, RECIPE.largest_tie, patience=RECIPE.patience)

    def counted(
        self, power: float, largest: int, both_ways: bool = True, patience: float = 0
    ) -> Links:
        """Each pair of events counts gap^−power, unless they are in a tie of over `largest`."""
        from recsys.ranking.fitting_kernels import count_pairs

        later = np.maximum(np.arange(2 * RECIPE.window + 1, dtype=np.float32) / 2, 1) ** -power
        # In a tie of n, two events are (n + 1) / 3 apart on average, and as often each way round.
        tied = np.maximum((np.arange(largest + 1, dtype=np.float32) + 1) / 3, 1) ** -power
        by_gap = (later, tied, later) if both_ways else (later[:1], tied / 2, later)
        starts, events = self.by_item.indptr, self.by_item.indices
        counts = np.maximum(np.diff(starts), 1).astype(np.float32)
        of_source, of_target = (counts**-damping for damping in RECIPE.damping)
        shape = len(counts), RECIPE.links
        targets, weights = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        given = events, self.items, self.places, self.ties, self.times, *by_gap, patience

        def count(rows: slice) -> None:
            bounds, most = starts[rows.start : rows.stop + 1], RECIPE.sampled_events
            count_pairs(bounds, *given, most, of_target, targets[rows], weights[rows])
            weights[rows] *= of_source[rows, None]

        parallel(count, spans(len(counts), max(_SOURCES, len(counts) // _PIECES)))
        return Links.of(np.arange(len(counts)), targets, weights, len(counts))


def smoothed(links: Links, reach: int, seed: int) -> Embedding:
    """Cosines in the leading eigenvectors of the links' normalised graph, which fill its holes."""
    graph = links.matrix[:reach]
    graph.resize((reach, reach))
    graph = graph + graph.T
    scale = diags_array(np.maximum(graph.sum(axis=1), 1e-9) ** -0.5)
    rows = LocalRows((scale @ graph @ scale).sorted_indices())

    def squared(basis: np.ndarray) -> np.ndarray:
        return multiply(rows, multiply(rows, basis))

    basis = rough_right_vectors(squared, reach, slabs.WIDTH, _SMOOTHING_ROUNDS, seed)
    return Embedding(unit_rows(multiply(rows, basis)).astype(np.float16), reach)
