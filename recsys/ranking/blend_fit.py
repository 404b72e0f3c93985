"""Learning the blend: which of each person's candidates they went on to have."""

from dataclasses import replace

import numpy as np

from recsys.compute.threads import parallel
from recsys.dataset.events import Events
from recsys.dataset.history import Histories
from recsys.ranking.blend import USES, Blend, column, serving
from recsys.ranking.interactions import blocks_of
from recsys.ranking.recipe import RECIPE, SIGNALS
from recsys.ranking.rehearsal import Rehearsal
from recsys.ranking.signals import Signals
from recsys.ranking.softmax import Choices, fit_softmax

_NEVER = np.float32(-1e9)
_GAUGED_PEOPLE, _GAUGED_ITEMS, _GAUGED_CELLS = (16, 64), 100, 2_000_000


def prior_blend(signals: Signals, events: Events, people: Histories, seed: int) -> Blend:
    """With the signals that these events allow, and knees that suit the size of each."""
    repeats = len(events) > events.interactions.nnz
    amounts = repeats or len(events.kinds) or (events.rows.weights != 1).any()
    lacking = {"liking": events.scale is None, "amount": not amounts}
    lacking |= dict.fromkeys(("content", "theme", "fresh"), not signals.content.nnz)
    names = tuple(
        name
        for name, signal in SIGNALS.items()
        if signals.offers(name)
        and not any(map(lacking.get, name.split()))
        and (repeats or not signal.again)
        and (signals.forward or not signal.dated)
    )
    some = np.random.default_rng(seed).permutation(np.flatnonzero(people.counts))
    enough = np.clip(_GAUGED_CELLS // len(signals.order), *_GAUGED_PEOPLE)
    pairs = signals.pairs(people.people(some[:enough]))

    def size(name: str) -> float:
        """The root mean square of the signal's largest values, among items that it may list."""
        values = np.abs(signals.values(name, pairs))
        had = (pairs.items < values.shape[1]) & (not SIGNALS[name].again)
        # Where the person has had every item that it points at, those must do.
        if np.count_nonzero(values) > np.count_nonzero(values[pairs.owners[had], pairs.items[had]]):
            values[pairs.owners[had], pairs.items[had]] = 0
        count = min(_GAUGED_ITEMS, len(signals.order), values.shape[1])
        best = np.sort(values, axis=1)[:, -count:]
        return float(np.sqrt(np.square(best, dtype=np.float64).sum() / max(1, best.size))) or 1.0

    sizes = np.maximum(parallel(lambda name: SIGNALS[name].size or size(name), names), 1e-9)
    return Blend.prior(names, np.array(RECIPE.knees) / sizes[:, None], bool(signals.forward))


def learned(prior: Blend, signals: Signals, rehearsal: Rehearsal, seed: int) -> Blend:
    """The blend that best foretells the held-out events, from signals that were not shown them."""
    names, weights = prior.names, prior.weights.copy()
    repeats = bool(column(names, "again").any())
    for later in rehearsal.held:
        uses = [later + 2 * again for again in range(1 + repeats)]
        for use, choices in zip(uses, _choices(prior, uses, signals, rehearsal, seed), strict=True):
            used = serving(names, *USES[use])
            least = column(names, "least")[used]
            weights[use, used] = fit_softmax(choices, prior.weights[use, used], least, RECIPE.ridge)
    pairs = weights[:, : 2 * len(names)]
    weak = np.abs(pairs).reshape(len(weights), -1, 2).sum(axis=2) < RECIPE.least_weight
    pairs[weak.repeat(2, axis=1) & (column(names, "least")[: 2 * len(names)] <= 0)] = 0
    # A use that these events do not have takes the weights of its nearest.
    dated = True in rehearsal.held
    weights[: len(USES)] = weights[
        [(later and dated) + 2 * (again and repeats) for later, again in USES]
    ]
    return replace(prior, weights=weights)


def _choices(
    blend: Blend, uses: list[int], signals: Signals, rehearsal: Rehearsal, seed: int
) -> list[list[Choices]]:
    """For each use, block after block of the people whose candidates include a held-out item."""
    users, targets = rehearsal.targets(USES[uses[0]][0], signals.places)
    histories = rehearsal.events.histories
    theirs = np.isin(np.arange(len(histories)), users).repeat(histories.counts)
    people = histories.people(users).take(rehearsal.shown[theirs])
    served = serving(blend.names, *USES[uses[-1]])
    names = [name for signal, name in enumerate(blend.names) if served[2 * signal]]
    popular = blend.popular(signals.popularities)
    # A busy person counts for more than a quiet one, but not in proportion.
    busy = np.sqrt(np.diff(targets.indptr), dtype=np.float32)
    voices = np.float32(np.square(busy).sum() / (busy.sum() or 1)) / busy

    def block(rows: slice) -> list[Choices]:
        pairs, wanted = signals.pairs(people.people(rows)), targets[rows].toarray()
        values = {name: signals.values(name, pairs) for name in names}
        rng, found = np.random.default_rng([seed, rows.start]), []
        for use in uses:
            logits = blend.logits(np.full(len(pairs), use), popular, values.__getitem__)
            if not USES[use][1]:
                logits[pairs.owners, pairs.items] = _NEVER
            places, counted = _candidates(logits, values.get("fresh all"), signals.users, rng)
            hits = np.take_along_axis(wanted, places, 1)
            if not USES[use][1]:
                hits = np.minimum(hits, 1)  # an item is new only once
            hits *= counted * voices[rows, None]
            kept = np.flatnonzero(hits.any(axis=1))
            features = _features(blend, use, signals, values, kept, places[kept])
            found.append(Choices(features, np.where(counted[kept], 0, _NEVER), hits[kept]))
        return found

    blocks = parallel(block, blocks_of(len(users), len(signals.order)))
    return [[found[at] for found in blocks] for at in range(len(uses))]


def _candidates(
    logits: np.ndarray, fresh: np.ndarray | None, users: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each person's places, and whether each counts: it must be allowed, and there only once."""
    people, items = logits.shape
    top = _best(logits, min(RECIPE.candidates, items))
    new = (
        top[:, :0] if fresh is None else _best(fresh, min(RECIPE.fresh_candidates, fresh.shape[1]))
    )
    strays = (items ** rng.random((people, RECIPE.strays))).astype(np.int64) - 1
    places = np.hstack([top, new, strays])
    rough = np.take_along_axis(logits, places, 1)
    counted, (tops, others) = rough > _NEVER, np.hsplit(rough, [top.shape[1]])
    counted[:, top.shape[1] :] &= others < tops.min(axis=1, keepdims=True)
    # Strays favour the first places, where a hidden item is far better liked than a new one is.
    counted[:, -RECIPE.strays :] &= users[strays] > 0
    return places, counted


def _best(scores: np.ndarray, count: int) -> np.ndarray:
    from recsys.ranking.fitting_kernels import highest

    found = np.empty((len(scores), count), np.int32)
    highest(scores, found)
    return found


def _features(
    blend: Blend,
    use: int,
    signals: Signals,
    values: dict[str, np.ndarray],
    people: np.ndarray,
    places: np.ndarray,
) -> np.ndarray:
    """People × the use's weights × candidates: what each weight multiplies."""
    every = np.zeros((blend.weights.shape[1], 1, places.size), np.float32)
    for name, signal in values.items():
        at, within = blend.names.index(name), places < signal.shape[1]
        some = (signal[people[:, None], places * within] * within).reshape(every[0].shape)
        for knee, alone in enumerate(np.eye(2, dtype=np.float32)):
            blend.add(at, some, alone[None], every[2 * at + knee])
    every[-len(signals.popularities) :, 0] = signals.popularities[:, places.ravel()]
    used = every[serving(blend.names, *USES[use])]
    return used.reshape(len(used), *places.shape).transpose(1, 0, 2)
