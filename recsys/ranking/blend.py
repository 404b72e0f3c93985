"""How signals add up to the logit of an interaction, with a row of weights for each use."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from recsys.ranking.recipe import POPULARITIES, SIGNALS

USES = ((False, False), (True, False), (False, True), (True, True))
"""Whether a list is of what comes next, and whether it may repeat. Row = next + 2 · again."""
POPULAR = len(USES)
"""The last row, for a history that tells nothing."""


@dataclass(frozen=True, eq=False)
class Blend:
    names: tuple[str, ...]
    knees: np.ndarray
    """Signals × 2, in each signal's own units."""
    weights: np.ndarray
    """Uses × (each signal at its two knees, then each popularity)."""

    @classmethod
    def prior(cls, names: tuple[str, ...], knees: np.ndarray, dated: bool) -> "Blend":
        """What holds before anything is learned."""
        priors = column(names, "prior")
        rows = [priors * serving(names, later and dated, again) for later, again in USES]
        popular = np.zeros(len(rows[0]))
        popular[-len(POPULARITIES)] = 1
        return cls(names, knees.astype(np.float32), np.array([*rows, popular], np.float32))

    def logits(
        self, uses: np.ndarray, popular: np.ndarray, values: Callable[[str], np.ndarray]
    ) -> np.ndarray:
        """People × places, given each person's use, and a way to get each signal's values."""
        out = popular[uses]
        for signal, weights in self.active(uses):
            self.add(signal, values(self.names[signal]), weights, out)
        return out

    def popular(self, popularities: np.ndarray) -> np.ndarray:
        """Uses × places: the part of the logit that is the same for everybody."""
        return (self.weights[:, -len(POPULARITIES) :, None] * popularities).sum(axis=1)

    def active(self, uses: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """Each signal that any of these uses needs, with its two weights in each."""
        pairs = self.weights[uses, : -len(POPULARITIES)].reshape(len(uses), len(self.names), 2)
        pairs = np.ascontiguousarray(pairs.transpose(1, 0, 2))
        return [(at, pairs[at]) for at in np.flatnonzero(pairs.any(axis=(1, 2))).tolist()]

    def add(self, signal: int, values: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
        """Add a signal's term to `out`, with a row of `weights` for each row of `values`."""
        from recsys.ranking.scoring_kernels import bend

        bend(values, self.knees[signal], weights, out)

    def check(self) -> None:
        count = len(self.names)
        shapes = (count, 2), (POPULAR + 1, 2 * count + len(POPULARITIES))
        if (self.knees.shape, self.weights.shape) != shapes or not {*self.names} <= {*SIGNALS}:
            raise ValueError("its blend does not fit its signals")


def column(names: tuple[str, ...], field: str) -> np.ndarray:
    """A field of `Signal`, for each of a row of weights."""
    signals = [*(SIGNALS[name] for name in names for _ in range(2)), *POPULARITIES.values()]
    return np.array([getattr(signal, field) for signal in signals])


def serving(names: tuple[str, ...], later: bool, again: bool) -> np.ndarray:
    """Which of a row of weights a use may have."""
    return (later | ~column(names, "dated")) & (again | ~column(names, "again"))
