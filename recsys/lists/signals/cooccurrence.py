"""Counts of the items that share a short history, or that come near each other in time."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from recsys.compute import slabs
from recsys.compute.blocks import Block
from recsys.compute.cells import occurrences
from recsys.compute.engines import distribute
from recsys.compute.slabs import unit_rows
from recsys.compute.svd import rough_right_vectors
from recsys.compute.threads import spans
from recsys.lists.signals.family import Signal, TrainingData
from recsys.lists.signals.operators import Embedding, Links, TwoSteps
from recsys.lists.signals.weighting import LAST_FIVE, LAST_ONE

LINKS = 40
"""For each item."""
WINDOW = 20
"""Events further apart than this are not a pair."""
TIME_SCALE = 86_400.0
"""Seconds: events further apart than about this are less of a pair."""
DAMPING = 0.5, 0.3
"""A link is divided by these powers of its source's and its target's counts."""
_SAMPLED_EVENTS = 1000
"""Of each item. More would hardly change its strongest links."""
_LARGEST_TIE = 60
"""More events than this at one time are an import, and not a basket."""
_LONGEST_HISTORY = 100
"""Longer ones cost their square, and say little of any one pair."""
_SMOOTHING_ROUNDS = 2
_SOURCES, _PIECES = 256, 128


@dataclass(frozen=True, eq=False)
class Together:
    """What shares a short history with each item."""

    links: Links

    @classmethod
    def fit(cls, data: TrainingData, earlier: "Together | None") -> "Together":
        short = data.pattern[np.flatnonzero(np.diff(data.pattern.indptr) <= _LONGEST_HISTORY)]
        ties = Timeline.of(short.indptr, short.indices, np.zeros(short.nnz), len(data.order))
        return cls(ties.counted(0.5, _LONGEST_HISTORY))

    def signals(self) -> list[Signal]:
        return [Signal("together all", self.links)]


@dataclass(frozen=True, eq=False)
class Transitions:
    forward: Links
    """What follows each item."""
    near: Links
    """What comes just before or after it, the more so on the same day."""
    smooth: np.ndarray
    """Unit vectors from the leading eigenvectors of `near`, whose cosines fill its holes."""

    @classmethod
    def fit(cls, data: TrainingData, earlier: "Transitions | None") -> "Transitions | None":
        if not data.dated:
            return None
        starts, events = data.bounded.starts, data.bounded.events
        timeline = Timeline.of(starts, events.items, events.times, len(data.order))
        if earlier and data.few_new:
            smooth = data.moved(earlier.smooth)[: data.n_head_items]
            return cls(timeline.forward(), data.moved_links(earlier.near), smooth)
        forward, near = timeline.forward(), timeline.near()
        del timeline  # the smoothing needs the room
        return cls(forward, near, _smoothed(near, data.n_head_items, data.seed))

    def signals(self) -> list[Signal]:
        signal = partial(Signal, least=-np.inf, dated=True)
        smooth = Embedding(self.smooth, self.smooth)
        return [
            signal("forward short", self.forward, LAST_ONE, prior=0.2),
            signal("forward medium", self.forward, LAST_FIVE, prior=0.2),
            signal("near short", self.near, LAST_ONE, prior=0.05),
            signal("near medium", self.near, LAST_FIVE, prior=0.05),
            signal("onward short", TwoSteps(self.near), LAST_ONE),
            signal("smooth short", smooth, LAST_ONE, prior=0.2),
            signal("smooth all", smooth, prior=0),
        ]


@dataclass(frozen=True)
class Timeline:
    """Everyone's events end to end. Those of one person at one time are a tie, with no order."""

    items: np.ndarray
    times: np.ndarray
    ties: np.ndarray
    """The size of each event's tie, up to 255."""
    positions: np.ndarray
    """Twice the middle of each event's tie, with a wide gap between people."""
    counts: np.ndarray
    """How many events each item has."""
    strides: np.ndarray
    """Of each item's events, one in so many is sampled."""
    sampled: tuple[np.ndarray, np.ndarray]
    """Where each item's sampled events start, and those events."""

    @classmethod
    def of(cls, starts: np.ndarray, items: np.ndarray, times: np.ndarray, width: int) -> "Timeline":
        from recsys.lists.signals.fit_kernels import lay_out

        times = np.nan_to_num(times) if np.isnan(times).any() else times
        counts = occurrences(items, width)
        strides = 1 + counts // _SAMPLED_EVENTS
        firsts = np.append(0, np.cumsum(-(-counts // strides)))
        ties, positions = np.empty(len(items), np.uint8), np.empty(len(items), np.uint32)
        events, people = np.empty(firsts[-1], np.int32), starts.astype(np.int32, copy=False)
        cursors = np.column_stack([firsts[:-1], strides, np.zeros_like(strides)])
        lay_out(people, items, times, 2 * WINDOW + 1, cursors, ties, positions, events)
        return cls(items, times, ties, positions, counts, strides, (firsts, events))

    def forward(self) -> Links:
        return self.counted(1, _LARGEST_TIE, both_ways=False)

    def near(self) -> Links:
        return self.counted(0.5, _LARGEST_TIE, time_scale=TIME_SCALE)

    def counted(
        self, power: float, largest: int, both_ways: bool = True, time_scale: float = 0
    ) -> Links:
        """Each pair of events counts gap^−power, unless they are in a tie of over `largest`."""
        from recsys.lists.signals.fit_kernels import count_pairs

        later = np.maximum(np.arange(2 * WINDOW + 1, dtype=np.float32) / 2, 1) ** -power
        # In a tie of n, two events are (n + 1) / 3 apart on average, and as often each way round.
        tied = np.maximum((np.arange(largest + 1, dtype=np.float32) + 1) / 3, 1) ** -power
        by_gap = (later, tied, later) if both_ways else (later[:1], tied / 2, later)
        (starts, events), counts = self.sampled, np.maximum(self.counts, 1).astype(np.float32)
        of_source, of_target = (counts**-damping for damping in DAMPING)
        shape = len(counts), LINKS
        targets, weights = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        given = events, self.items, self.positions, self.ties, self.times, *by_gap, time_scale

        def count(rows: slice) -> tuple[np.ndarray, np.ndarray]:
            bounds, size = starts[rows.start : rows.stop + 1], (rows.stop - rows.start, LINKS)
            kept, sums = np.zeros(size, np.int32), np.zeros(size, np.float32)
            count_pairs(bounds, *given, self.strides[rows], of_target, kept, sums)
            return kept, sums * of_source[rows, None]

        def fill(rows: slice, found: tuple[np.ndarray, np.ndarray]) -> None:
            targets[rows], weights[rows] = found

        distribute(count, spans(len(counts), max(_SOURCES, len(counts) // _PIECES)), fill)
        return Links.of(np.arange(len(counts)), targets, weights, len(counts))


def _smoothed(links: Links, n_items: int, seed: int) -> np.ndarray:
    graph = links.matrix[:n_items, :n_items]
    graph = graph + graph.T
    scale = np.maximum(graph.sum(axis=1), 1e-9) ** -0.5
    graph.data *= scale.repeat(np.diff(graph.indptr)) * scale[graph.indices]
    rows = Block.of(graph)

    def squared(basis: np.ndarray) -> np.ndarray:
        return rows.times(rows.times(basis))

    basis = rough_right_vectors(squared, n_items, slabs.WIDTH, _SMOOTHING_ROUNDS, seed)
    return unit_rows(rows.times(basis)).astype(np.float16)
