"""Making the sparse operators: EASE, and counts of the items that come near each other."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array, diags_array

from recsys.compute import slabs
from recsys.compute.blocks import LocalRows, multiply
from recsys.compute.svd import rough_right_vectors
from recsys.compute.threads import parallel, spans
from recsys.ranking.operators import Embedding, Links, unit_rows
from recsys.ranking.recipe import RECIPE

_SOURCES = 512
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
        cls, starts: np.ndarray, items: np.ndarray, times: np.ndarray | None, width: int
    ) -> "Sequences":
        """Without times, each history is one tie."""
        times = np.zeros(len(items)) if times is None else np.nan_to_num(times)
        edges = np.append(True, np.append(times[1:] != times[:-1], True))[: len(items) + 1]
        edges[starts] = True
        bounds = np.flatnonzero(edges)
        sizes, owners = np.diff(bounds), starts.searchsorted(bounds[:-1], "right")
        places = bounds[:-1] + bounds[1:] + owners * (2 * RECIPE.window + 1)
        cells = np.ones(len(items), bool), items, np.arange(len(items) + 1, dtype=np.int32)
        by_item = csr_array(cells, (len(items), width)).T.tocsr()
        return cls(
            items, times, sizes.astype(np.int32).repeat(sizes), places.repeat(sizes), by_item
        )

    def forward(self) -> Links:
        """What follows each item, by 1 / gap."""
        return self._counted(1, RECIPE.largest_tie, both_ways=False)

    def near(self) -> Links:
        """What comes just before or after it, the more so in the same sitting."""
        return self._counted(0.5, RECIPE.largest_tie, patience=RECIPE.patience)

    def together(self) -> Links:
        """What shares a short history with it. For sequences without times."""
        return self._counted(0.5, RECIPE.longest_together)

    def _counted(
        self, power: float, largest: int, both_ways: bool = True, patience: float = 0
    ) -> Links:
        from recsys.ranking.fitting_kernels import count_pairs

        gaps = np.maximum(np.arange(2 * RECIPE.window + 1, dtype=np.float32) / 2, 0.5)
        later = gaps**-power
        # In a tie of n, two events are (n + 1) / 3 apart on average, and as often each way round.
        tied = np.maximum((np.arange(largest + 1, dtype=np.float32) + 1) / 3, 1) ** -power
        by_gap = (later, tied, later) if both_ways else (later[:1], tied / 2, later)
        starts, events = self.by_item.indptr, self.by_item.indices
        counts = np.maximum(np.diff(starts), 1).astype(np.float32)
        of_source, of_target = (counts**-damping for damping in RECIPE.damping)
        shape = len(counts), RECIPE.links
        targets, weights = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        given = events, self.items, self.places, self.ties, self.times, *by_gap, patience, of_target

        def count(rows: slice) -> None:
            count_pairs(starts[rows.start : rows.stop + 1], *given, targets[rows], weights[rows])
            weights[rows] *= of_source[rows, None]

        # Items come from the most had down, so the first pieces are the short ones.
        edges = np.unique(
            np.append(starts.searchsorted(np.linspace(0, len(events), 33)[:-1]), len(counts))
        )
        parallel(count, [slice(*edge) for edge in pairwise(edges)])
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
