"""How signals add up to the logit of an interaction, with its own weights for each use.

A signal's value x makes two features, ±log(1 + scale·|x|) at a low and at a high scale, and the
logit is a weighted sum of all the features. A linear signal has a scale of 0, which stands for x.
People's lists have one blend, whose uses are `USES`. The cart has another, with uses of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from recsys.lists.signals.family import Signal

USES = ((False, False), (True, False), (False, True), (True, True))
"""Whether a list is of what comes next, and whether it may repeat. Row = next + 2 · again."""
POPULARITY = "users"
"""The signal that a history goes by if it tells nothing."""
_FEATURE_SCALES = 1.5, 10
"""Of a signal's two features, in units in which its best items' values are about 1."""


@dataclass(frozen=True, eq=False)
class Blend:
    names: tuple[str, ...]
    scales: np.ndarray
    """Signals × 2."""
    weights: np.ndarray
    """Uses × features, for a history of the usual length or more."""
    short_weights: np.ndarray
    """The same for a history of one item. Lengths between take a share of each."""

    def __post_init__(self) -> None:
        shapes = self.scales.shape, self.weights.shape, self.short_weights.shape
        if shapes != ((len(self.names), 2), *[(len(self.weights), 2 * len(self.names))] * 2):
            raise ValueError("its blend does not fit its signals")

    @classmethod
    def of(cls, signals: Sequence[Signal], weights: np.ndarray) -> "Blend":
        """With these `weights` for histories of any length, and signals of size 1."""
        names, weights = tuple(signal.name for signal in signals), weights.astype(np.float32)
        scales = np.array(_FEATURE_SCALES, np.float32) * ~per_feature(signals, "linear").reshape(
            -1, 2
        )
        return cls(names, scales, weights, weights)

    @classmethod
    def prior(cls, signals: Sequence[Signal]) -> "Blend":
        """The blend of people's lists before anything is learned."""
        priors = per_feature(signals, "prior")
        return cls.of(signals, np.array([priors * serving(signals, *use) for use in USES]))

    @classmethod
    def by_popularity(cls) -> "Blend":
        weights = np.tile(np.array([1, 0], np.float32), (len(USES), 1))
        return cls((POPULARITY,), np.zeros((1, 2), np.float32), weights, weights)

    def sized(self, sizes: np.ndarray) -> "Blend":
        """For signals whose large values are so many times larger."""
        scales = self.scales / np.maximum(sizes, 1e-9)[:, None]
        return replace(self, scales=scales.astype(np.float32))

    def by_length(self, usual_length: float) -> np.ndarray:
        """Uses × lengths × features, from a length of 0 to the first that is not short."""
        short = short_share(np.arange(int(np.ceil(usual_length)) + 1), usual_length)[:, None]
        table = (1 - short) * self.weights[:, None] + short * self.short_weights[:, None]
        table[:, 0] = np.arange(table.shape[2]) == 2 * self.names.index(POPULARITY)
        return table.astype(np.float32)

    def of_signals(self, kept: np.ndarray) -> "Blend":
        """With only the signals under a mask."""
        names = tuple(np.array(self.names)[kept].tolist())
        weights = (each[:, kept.repeat(2)] for each in (self.weights, self.short_weights))
        return Blend(names, self.scales[kept], *weights)


def short_share(lengths: np.ndarray, usual_length: float) -> np.ndarray:
    """The short weights' share of a blend: 1 for a history of one item, 0 at the usual length."""
    whole = np.log(max(usual_length, 1))
    return np.maximum(whole - np.log(np.maximum(lengths, 1)), 0) / (whole or 1)


def per_feature(signals: Sequence[Signal], field: str) -> np.ndarray:
    return np.repeat([getattr(signal, field) for signal in signals], 2)


def serving(signals: Sequence[Signal], later: bool, again: bool) -> np.ndarray:
    """Which features a use may weigh. A linear signal's two are the same, so the first serves."""
    spare = per_feature(signals, "linear") & (np.arange(2 * len(signals)) % 2 == 1)
    return (
        ~spare & (later | ~per_feature(signals, "dated")) & (again | ~per_feature(signals, "again"))
    )
