"""What every solver is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from recsys.completion.factors import Factors
from recsys.completion.features import Features, describe
from recsys.compute.blocks import Grid
from recsys.compute.cells import occurrences
from recsys.compute.engines import Engine, LocalEngine
from recsys.compute.threads import side_by_side, spans
from recsys.progress import silent

Report = Callable[[float], None]
"""Called with the share of a fit that is done."""
LEAST_SAMPLE = 2_000_000
"""A fit to fewer of the ratings would prune weak factors that all of them support."""


@dataclass(frozen=True)
class Problem:
    """Ratings to fit. What is derived from them is kept, as a search fits them many times."""

    ratings: csr_array
    tags: np.ndarray | None = None
    embedding: int | None = None
    sweeps: int | None = None
    seed: int = 0
    as_given: bool = False
    """Whether to leave the values in their own units."""
    engine: Engine = field(default_factory=LocalEngine)
    rough: bool = False
    """Whether the fit is only to be compared with others, and so may stop sooner."""
    start: Factors | None = None
    """An earlier fit to go on from. Its users and items are the first ones here."""
    known_features: tuple[Features, np.ndarray] | None = None
    """The `features` of nearly the same ratings, to use as they are."""

    @property
    def units(self) -> tuple[float, float]:
        """The offset and spread that solvers standardise by, so that no constant has a scale."""
        return (0.0, 1.0) if self.as_given else self.moments

    @cached_property
    def moments(self) -> tuple[float, float]:
        """The ratings' mean and standard deviation."""
        values = self.ratings.data
        if values.min() == values.max():
            return float(values[0]), 0.0
        mean, parts = values.mean(dtype=np.float64), spans(len(values), 1 << 16)
        squares = sum(np.square(values[part] - mean).sum() for part in parts)
        return float(mean), float(squares / len(values)) ** 0.5

    @cached_property
    def counts(self) -> tuple[np.ndarray, np.ndarray]:
        """How many ratings each user has, and each item."""
        ratings = self.ratings
        return np.diff(ratings.indptr), occurrences(ratings.indices, ratings.shape[1])

    @property
    def density(self) -> float:
        """The ratings for each user and item that has any: how many numbers a row can be given."""
        return self.ratings.nnz / sum(int(np.count_nonzero(counts)) for counts in self.counts)

    @property
    def thin(self) -> bool:
        return self.density < 50

    @property
    def parts(self) -> int:
        """Into how many samples the users could be split, each enough for a rough fit."""
        most = self.ratings.nnz // LEAST_SAMPLE
        return 1 if self.thin or not most else min(most, len(self.grid.blocks))

    @property
    def most_sweeps(self) -> int:
        """The limit for solvers that converge slowly. Small problems can afford more."""
        return self.sweeps or int(np.clip(2e7 // self.ratings.nnz, 40, 300))

    @property
    def embedding_size(self) -> int:
        """More ratings support more dimensions, unless they are sparse: 45 at 100,000."""
        usual = round(min(np.sqrt(self.ratings.nnz) / 7, 16 * self.density, 112))
        return min(usual if self.embedding is None else self.embedding, min(self.ratings.shape) - 1)

    def standardised(self) -> csr_array:
        offset, spread = self.units
        values = (self.ratings.data - np.float64(offset)) / (spread or 1)
        return csr_array((values, self.ratings.indices, self.ratings.indptr), self.ratings.shape)

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.ratings, self.units, self.engine)

    @cached_property
    def features(self) -> tuple[Features, np.ndarray]:
        """The users', which stay with the workers, and the items' values."""
        if self.known_features:
            return self.known_features
        users, items, given = self.grid.users, self.grid.items, (self.embedding_size, self.seed)
        of_items, own = side_by_side(
            lambda _: describe(items, users, *given, self.tags).values,
            lambda _: describe(users, items, *given),
            silent,
        )
        return replace(own, values=self.engine.spill(own.values)), of_items


@dataclass(frozen=True)
class Posterior:
    """What only the `bayes` solver knows."""

    noise_precision: np.ndarray
    item_table: np.ndarray
    user_features: Features
    user_weights: np.ndarray


@dataclass(frozen=True)
class Solution:
    """Rows of (bias, factors) for standardised ratings, in whatever axes the solver ended in."""

    users: np.ndarray
    items: np.ndarray
    precision: np.ndarray
    """The precision of the users' prior, relative to the noise's unless there is a `posterior`."""
    objective: list[float]
    posterior: Posterior | None = None
    converged: bool = True
    """False if it was stopped by the limit on sweeps."""
