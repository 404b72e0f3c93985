"""Learning the blend: which of each person's candidates they went on to have."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from recsys.compute.threads import parallel, spans
from recsys.dataset.history import Histories
from recsys.lists.blend import USES, Blend, per_feature, serving, short_share
from recsys.lists.interactions import InteractionModel
from recsys.lists.scorer import Weighted
from recsys.lists.signals.content import NEW_USERS
from recsys.lists.softmax import Choices, fit_softmax
from recsys.lists.validation import ValidationSplit, turns

_CANDIDATES, _NEW_CANDIDATES, _NEGATIVES = 176, 16, 32
"""The best by the prior blend; the best new items, which would seldom be among those; and items
drawn at random, which keep the blend from favouring what it never saw."""
_NEW_POOL = 50_000
"""The best new items are sought among so many. The hidden ones come first and are far better
liked, so a short search would make new items seem better than they are."""
_LEAST_WEIGHT = 0.08
"""A signal that earns less is dropped, as it is not worth its time."""
_SHORTENED = 1500
"""People whose histories are cut short, for each order."""
_GAUGED_PEOPLE, _GAUGED_ITEMS, _GAUGED_BEST = 32, 4000, 100
_BLOCK = 128


def gauged(people: Histories, seed: int) -> np.ndarray:
    """The positions of a few `people` to measure `signal_sizes` by."""
    return np.random.default_rng(seed).permutation(np.flatnonzero(people.counts))[:_GAUGED_PEOPLE]


def signal_sizes(model: InteractionModel, people: Histories) -> np.ndarray:
    """Each signal's size: the root mean square of its largest values for some `people`."""
    signals, items = model.signals, len(model.order)
    spread = np.linspace(0, items - 1, _GAUGED_ITEMS)
    ranks = np.union1d(np.arange(min(items, _GAUGED_ITEMS)), spread.astype(int)).astype(np.int32)
    every = np.ones((1, 2 * len(signals)), np.float32)
    scorer, weigher = model.scorer, model.weigher
    new_only = ~per_feature(signals, "again")[::2]

    def squares(person: int) -> np.ndarray:
        pairs = weigher.pairs(Histories.of([people[person]]))[0]
        alone = Weighted(pairs, every, (pairs.starts, pairs.items))
        values = np.abs(scorer.features(alone, ranks[None], plain=True)[0, ::2])
        had = np.isin(ranks, pairs.items)
        # Where the person has had every item that a signal points at, those must do.
        values[np.ix_(new_only & values[:, ~had].any(axis=1), had)] = 0
        return np.square(np.sort(values, axis=1)[:, -_GAUGED_BEST:], dtype=float).mean(axis=1)

    summed = sum(parallel(squares, range(len(people))), np.zeros(len(signals)))
    measured = np.sqrt(summed / max(1, len(people)))
    return np.array([each.size or size or 1 for each, size in zip(signals, measured, strict=True)])


def learned(model: InteractionModel, split: ValidationSplit, seed: int) -> Blend:
    """The blend that best foretells the held-out events, from signals that were not shown them."""
    prior, signals, usual_length = model.blend, model.signals, model.norms.usual_length
    weights, shifts = prior.weights.copy(), np.zeros_like(prior.weights)
    least, repeats = per_feature(signals, "least"), per_feature(signals, "again").any()
    for later in split.held:
        # Where one item foretells the very next, that is the one to get right.
        people, targets = split.examples(
            later, model.ranks, later and bool(model.families.sequence)
        )
        for use in range(later, 2 + 2 * repeats, 2):
            used = serving(signals, *USES[use])
            choices = _Examples(model, use, prior.weights[use], seed).of(people, targets)
            weights[use, used] = fit_softmax(choices, weights[use, used], least[used])
        if usual_length > 1:
            used, start = serving(signals, later, False), weights[int(later)]
            some = np.random.default_rng(seed).permutation(len(people))[:_SHORTENED]
            short = _shortened(people.people(some), usual_length, later, seed)
            choices = _Examples(model, int(later), start, seed, short=True).of(short, targets[some])
            found = fit_softmax(choices, start[used], least[used])
            shifts[later::2, used] = found - start[used]
    # A use that these events do not have takes the weights of its nearest.
    nearest = np.array(USES) @ [True in split.held, 2 * repeats]
    both = np.array([weights, np.maximum(weights + shifts, np.minimum(least, weights))])[:, nearest]
    weak = np.abs(both).reshape(*both.shape[:2], -1, 2).sum(axis=3) < _LEAST_WEIGHT
    both[weak.repeat(2, axis=2) & (least <= 0) & ~per_feature(signals, "linear")] = 0
    blend = Blend(prior.names, prior.scales, *both.astype(np.float32))
    return blend.of_signals(np.count_nonzero(both.reshape(-1, len(signals), 2), axis=(0, 2)) > 0)


def _shortened(people: Histories, usual_length: float, latest: bool, seed: int) -> Histories:
    """Each history cut to under the usual length: its latest events, or some at random."""
    rng, owners = np.random.default_rng(seed), people.owners
    lengths = (usual_length ** rng.random(len(people))).astype(int)
    order = np.argsort(owners + rng.random(len(owners)) / 2, kind="stable")
    backs = people.counts[owners] - 1 - turns(owners)
    return people.take((backs if latest else backs[order]) < lengths[owners])


@dataclass(frozen=True)
class _Examples:
    """What one use's weights are learned from."""

    model: InteractionModel
    use: int
    weights: np.ndarray
    """Those that choose the candidates."""
    seed: int
    short: bool = False
    """Whether it is the weights for one item that are wanted, and `weights` are the others."""

    def of(self, people: Histories, targets: csr_array) -> list[Choices]:
        """Block after block of the people whose candidates include a held-out item."""
        # A busy person counts for more than a quiet one, but not in proportion.
        busy = np.sqrt(targets.minimum(1).sum(axis=1), dtype=np.float32)
        counts = np.float32(np.square(busy).sum() / (busy.sum() or 1)) / busy
        targets = targets if USES[self.use][1] else targets.minimum(1)  # an item is new only once
        targets = csr_array(targets.multiply(counts[:, None]))
        new = np.where(self.model.families.popularity.users <= NEW_USERS, 0, -np.inf)
        new = new.astype(np.float32)
        offers = self.model.scorer.offered(self.use, _NEW_CANDIDATES, new), new

        def block(rows: slice) -> Choices:
            rng = np.random.default_rng([self.seed, rows.start])
            ranks = self._candidates(self._weighted(people.people(rows))[0], offers, rng)
            owners = np.arange(len(ranks)).repeat(ranks.shape[1])
            hits = targets[rows][owners, ranks.ravel()].reshape(ranks.shape) * (ranks >= 0)
            kept = np.flatnonzero(hits.any(axis=1))
            return self._choices(people.people(rows.start + kept), ranks[kept], hits[kept])

        return parallel(block, spans(len(people), _BLOCK))

    def _weighted(self, people: Histories) -> tuple[Weighted, np.ndarray]:
        pairs, (lengths, _) = self.model.weigher.pairs(people)
        blends = np.tile(self.weights, (len(people), 1))
        return Weighted(pairs, blends, self.model.barred(people, USES[self.use][1])), lengths

    def _candidates(
        self, people: Weighted, new: tuple[np.ndarray, np.ndarray], rng: np.random.Generator
    ) -> np.ndarray:
        """Each person's ranks, with -1 in place of one that is barred, or is there already."""
        model, users = self.model, self.model.families.popularity.users
        scorer = model.scorer
        best, _ = scorer.candidates(people, _CANDIDATES, scorer.offered(self.use, _CANDIDATES))
        weights = np.sign(people.blends * per_feature(model.signals, "new"))
        count = _NEW_CANDIDATES * bool(weights.any())
        by_details = replace(people, blends=weights)
        unknown, _ = scorer.candidates(by_details, count, *new, _NEW_POOL)
        # These favour the first ranks, where a hidden item is far better liked than a new one is.
        drawn = (len(users) ** rng.random((len(best), _NEGATIVES))).astype(np.int32) - 1
        ranks = np.sort(np.hstack([best, unknown, np.where(users[drawn] > 0, drawn, -1)]), axis=1)
        ranks[:, 1:][ranks[:, 1:] == ranks[:, :-1]] = -1
        starts, barred = people.barred
        keys = np.arange(len(best), dtype=np.int64) * (len(users) + 1)
        gone = np.isin(keys[:, None] + ranks, keys.repeat(np.diff(starts)) + barred)
        return np.where(gone, -1, ranks)

    def _choices(self, people: Histories, ranks: np.ndarray, hits: np.ndarray) -> Choices:
        model, (weighted, lengths) = self.model, self._weighted(people)
        used = serving(model.signals, *USES[self.use])
        features, offsets, hits = model.scorer.choices(weighted, ranks, hits, used)
        if self.short:
            share = short_share(lengths, model.norms.usual_length).astype(np.float32)[:, None]
            offsets += (1 - share) * (self.weights[used] @ features)
            features *= share[:, None]
        return Choices(features, offsets, hits)
