"""People's posteriors, which follow their ratings while the shared model stays as it is."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from recsys.dataset.history import Histories

if TYPE_CHECKING:
    from recsys.completion.rating_model import RatingModel

_UNDATED = np.empty(0)


@dataclass(frozen=True)
class Terms:
    """For each of some pairs, `baseline + drift + effects.sum(1)` is the unclipped prediction."""

    baseline: np.ndarray
    drift: np.ndarray
    effects: csr_array
    """Pairs × items: what each of the person's ratings adds, by the factors and as a neighbour."""
    ratings: np.ndarray
    """Those ratings, in the order of `effects.data`."""


class FoldIn:
    """What the rating model believes of some people, who are named by their place among them.

    With `which`, they are those of `people`, and -1 is someone of whom nothing is known. With
    `roots`, each one is solved and their precision kept. In pairs, item -1 is an unknown one.
    """

    def __init__(
        self,
        model: "RatingModel",
        people: Histories,
        which: np.ndarray | None = None,
        roots: bool = False,
    ) -> None:
        self._model, self._people, self._compiled = model, people, model.compiled
        self._which = np.arange(len(people)) if which is None else which
        self._folded = self._compiled.fold(people, self._which, roots)

    @property
    def means(self) -> np.ndarray:
        """A row of (bias, factors) for each person."""
        return self._folded.means

    def distribution(
        self, people: np.ndarray, items: np.ndarray, times: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The unclipped mean and standard deviation of each pair's rating."""
        factors, found = self._model.factors, self._guess(people, items, times)
        return factors.offset + factors.spread * found[0], factors.spread * np.sqrt(found[1])

    def liking(self, people: np.ndarray, items: np.ndarray) -> np.ndarray:
        """P(like) for each pair; never quite zero, so that surely disliked items keep an order."""
        factors = self._model.factors
        if not factors.spread:
            return np.ones(len(items))
        found = self._guess(people, items)
        cut = (self._model.liked_cut - factors.offset) / factors.spread
        return self._compiled.chances(found, cut)

    def terms(
        self, people: np.ndarray, items: np.ndarray, times: np.ndarray | None = None
    ) -> Terms:
        factors, found = self._model.factors, self._guess(people, items, times)
        distinct, places = np.unique(people, return_inverse=True)
        solved = self._compiled.fold(self._people, self._which[distinct], roots=True)
        effects, ratings = self._compiled.effects(solved, places, items)
        effects.data *= factors.spread
        drift = factors.spread * found[2]
        whole = factors.offset + factors.spread * found[0]
        return Terms(whole - drift - effects.sum(axis=1), drift, effects, ratings)

    def information_gain(self, person: int) -> np.ndarray:
        """How much a rating of each item would tell about this person, in nats."""
        factors = self._model.factors
        solved = self._compiled.fold(self._people, self._which[[person]], roots=True)
        whitened = factors.regressors @ np.linalg.inv(np.tril(solved.roots[0])).T.astype(np.float32)
        variance = np.einsum("ik,ik->i", whitened, whitened)
        return np.log1p(variance / (solved.noise[0] + factors.item_noise)) / 2

    def agreements(self, links: csr_array) -> np.ndarray:
        """For each link between two items: how many here rated both, and Σ error × error."""
        return self._compiled.agreements(self._folded, links)

    def _guess(
        self, people: np.ndarray, items: np.ndarray, times: np.ndarray | None = None
    ) -> np.ndarray:
        return self._compiled.guess(
            self._folded, people, items, _UNDATED if times is None else times
        )
