"""Logistic regressions that learn, from the latest windows of days, what the next one holds."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import expit

from recsys.audiences.features import DAY, Likeness, Past, Targets, chosen
from recsys.compute.threads import parallel
from recsys.dataset.history import Histories

WINDOWS, ITEMS, SETS = 2, 200, 100
"""So many windows are learned from, with so many single items or sets of them in each."""
FEWEST_RETURNS = 10
"""If fewer people than this came back in the windows, chances cannot be learned."""
HELD_SHARE = 0.2
"""Without usable dates, this share of the events stands in for a window, to learn an order from."""
_EXAMPLES = 30_000
"""A window gives a regression at most about so many noes. The intercept allows for the others."""
_PENALTY, _NEWTON_STEPS = 3.0, 8


@dataclass(frozen=True)
class Window:
    """What some people did before a moment, and what they did next."""

    past: Past
    later: Histories


class Forecast:
    """The chances for the next so many `days`, as a `sample` of the people teach them."""

    def __init__(self, sample: Histories, now: float, days: int, terms: csr_array) -> None:
        self._sample, self._terms, self._items = sample, terms, terms.shape[0]
        self._windows, self._choosing = [*self._latest(now, days)], cache(self._fitted)
        returns = sum(np.count_nonzero(each.later.counted.counts) for each in self._windows)
        self.why_no_chances = None
        """Why its numbers only put people in order, if they do."""
        if np.isnan(now):
            self.why_no_chances = "the events have no usable dates"
        elif not self._windows:
            self.why_no_chances = f"the events cover less than twice {days} days"
        elif returns < FEWEST_RETURNS:
            self.why_no_chances = f"only {returns} people have lately come back within {days} days"
        if self.why_no_chances:
            held = np.random.default_rng(0).random(len(sample.events)) < HELD_SHARE
            self._windows = [self._window(~held, held, now)]

    def of_returning(self, past: Past) -> np.ndarray:
        """A column of each person's chance of any event."""
        return _chances(self._returning, past.habits)

    def of_choosing(self, past: Past, targets: Targets) -> np.ndarray:
        """People × targets: the chance of having any of its items, which coming back bounds."""
        features, had = targets.features(past)
        new, again = (_chances(weights, features) for weights in self._choosing(targets.several))
        return np.where(had, again, new) * self.of_returning(past)

    def _latest(self, now: float, days: int) -> Iterator[Window]:
        times = np.nan_to_num(self._sample.events.times, nan=-np.inf)
        first = np.fmin.reduce(self._sample.events.times, initial=np.nan)
        for end in now - days * DAY * np.arange(WINDOWS):
            if (start := end - days * DAY) - first >= days * DAY:
                yield self._window(times <= start, (start < times) & (times <= end), start)

    def _window(self, before: np.ndarray, during: np.ndarray, start: float) -> Window:
        earlier, later = self._sample.take(before), self._sample.take(during)
        known = np.flatnonzero(earlier.counts)
        return Window(Past(earlier.people(known), start, self._items), later.people(known))

    @cached_property
    def _returning(self) -> np.ndarray:
        features = np.vstack([np.hstack(window.past.habits) for window in self._windows])
        back = np.concatenate([window.later.counted.counts > 0 for window in self._windows])
        return _regression(features, back, np.zeros(len(back)))

    def _fitted(self, several: bool) -> list[np.ndarray]:
        """Given that they come back: for people who have not had a target, and who have."""
        examples = parallel(partial(self._examples, several), self._windows)
        return [
            _regression(*map(np.concatenate, zip(*parts, strict=True)))
            for parts in zip(*examples, strict=True)
        ]

    def _examples(
        self, several: bool, window: Window
    ) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """The arguments of `_regression`, for each of the two."""
        random = np.random.default_rng(0)
        counts = window.past.decayed[-1].sum(axis=0)
        members = _drawn_sets(counts, self._terms, random) if several else _drawn(counts, random)
        features, had = Likeness(window.past, self._terms).targets(members).features(window.past)
        outcomes = (chosen(window.later, self._items) @ members).toarray() > 0
        back, found = window.later.counted.counts[:, None] > 0, []
        for cases in back & ~had, back & had:
            rate = min(1, _EXAMPLES / max(1, int((cases & ~outcomes).sum())))
            kept = np.nonzero(cases & (outcomes | (random.random(had.shape) < rate)))
            rows = np.column_stack([np.broadcast_to(each, had.shape)[kept] for each in features])
            found.append((rows, outcomes[kept], np.full(len(rows), -np.log(rate))))
        return found


def sets_of(items: list[np.ndarray], count: int) -> csr_array:
    """A catalogue of `count` items × targets, from the distinct rows of each target's `items`."""
    starts = np.cumsum([0, *map(len, items)])
    cells = np.ones(starts[-1], np.float32), np.concatenate(items), starts
    return csr_array(cells, (len(items), count)).T.tocsr()


def _drawn(counts: np.ndarray, random: np.random.Generator) -> csr_array:
    """Single items to learn from: the well known more often, but rare ones too."""
    return sets_of([*_some(np.sqrt(counts), ITEMS, random)[:, None]], len(counts))


def _drawn_sets(counts: np.ndarray, terms: csr_array, random: np.random.Generator) -> csr_array:
    """Sets like those that filters give: the items that have a term, or any few."""
    sizes = np.geomspace(2, len(counts), SETS // 2).astype(int)
    assorted = sets_of([_some(np.sqrt(counts), size, random) for size in sizes], len(counts))
    has = terms.sign()
    return hstack([assorted, has[:, _some(np.sqrt(counts @ has), SETS // 2, random)]], "csr")


def _some(weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Up to `count` different places, drawn by their weights."""
    keys = weights / random.exponential(size=len(weights))
    return np.argsort(-keys)[: min(count, np.count_nonzero(weights))]


def _regression(features: np.ndarray, outcomes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The weights of a ridge logistic regression, by Newton's method, and then its intercept."""
    means = features.sum(axis=0, dtype=np.float64) / max(len(features), 1)
    rows = np.column_stack([features - means, np.ones(len(features))])
    penalty = np.append(np.full(len(means), _PENALTY), 0.01)
    weights = np.zeros(len(penalty))
    weights[-1] = np.log((outcomes.sum() + 0.5) / (np.exp(offsets) @ ~outcomes + 0.5))
    for _ in range(_NEWTON_STEPS):
        chances = expit(rows @ weights + offsets)
        curvature = (rows.T * (chances * (1 - chances))) @ rows + np.diag(penalty)
        step = np.linalg.solve(curvature, rows.T @ (outcomes - chances) - penalty * weights)
        weights += step / max(1, np.abs(step[:-1]).max())  # a whole step may overshoot
    weights[-1] -= weights[:-1] @ means
    return weights.astype(np.float32)


def _chances(weights: np.ndarray, features: list[np.ndarray]) -> np.ndarray:
    terms = (weight * feature for weight, feature in zip(weights[:-1], features, strict=True))
    return expit(sum(terms) + weights[-1])
