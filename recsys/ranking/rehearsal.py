"""Learning the blend on events that the signals were not shown, held out as they are in use."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from recsys.compute.threads import parallel
from recsys.dataset.events import Events
from recsys.dataset.history import Histories
from recsys.ranking.blend import USES, Blend, column, serving
from recsys.ranking.interactions import blocks_of
from recsys.ranking.recipe import RECIPE, SIGNALS
from recsys.ranking.signals import Signals
from recsys.ranking.softmax import fit_softmax

_NEVER = np.float32(-1e9)
_GAUGED_PEOPLE, _GAUGED_ITEMS = 64, 100


@dataclass(frozen=True)
class Rehearsal:
    shown: np.ndarray
    """A mask of the events that the signals are made from."""
    held: dict[bool, np.ndarray]
    """The positions of the events to foretell: the latest under True, random ones under False."""


def rehearse(events: Events, seed: int) -> Rehearsal:
    """Some people give up their latest events, and some random ones. Where few, all give both."""
    histories, rng = events.histories, np.random.default_rng(seed)
    counts, times = histories.counts, histories.events.times
    quotas = np.ceil(RECIPE.held_share * counts).astype(np.int64)
    shown, held = np.ones(len(events), bool), {}
    able = rng.permutation(np.flatnonzero(counts > 1))

    def events_of(people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        enough = np.minimum(quotas[people], 10).cumsum().searchsorted(RECIPE.examples) + 1
        people = np.sort(people[: min(enough, 1 + RECIPE.cells // events.shape[1])])
        owners = people.repeat(counts[people])
        return histories.starts[owners] + np.arange(len(owners)) - owners.searchsorted(
            owners
        ), owners

    if events.dated:
        cuts = times[histories.starts[1:] - quotas]  # a tie is held out whole, or not at all
        places, owners = events_of(
            able[~np.isnan(cuts[able]) & (times[histories.starts[able]] != cuts[able])]
        )
        held[True] = places[times[places] >= cuts[owners]]
        shown[held[True]] = False
    places, owners = events_of(able[::-1])
    places, owners = places[shown[places]], owners[shown[places]]
    turns = np.arange(len(owners)) - owners.searchsorted(owners)
    spare = np.bincount(owners, minlength=len(counts)) - 1
    shuffled = places[np.lexsort((rng.random(len(owners)), owners))]
    held[False] = np.sort(shuffled[turns < np.minimum(quotas, spare)[owners]])
    shown[held[False]] = False
    return Rehearsal(shown, held)


def prior_blend(signals: Signals, events: Events, people: Histories, seed: int) -> Blend:
    """With the signals that these events allow, and knees that suit the size of each."""
    rows = events.rows
    repeats = len(events) > events.interactions.nnz
    lacking = {
        "liking": events.scale is None,
        "amount": not (repeats or len(events.kinds) or (rows.weights != 1).any()),
    }
    names = tuple(
        name
        for name, signal in SIGNALS.items()
        if name.split()[0] in signals.operators
        and not lacking.get(name.split()[1])
        and (repeats or not signal.again)
        and (signals.forward or not signal.dated)
    )
    some = np.random.default_rng(seed).permutation(np.flatnonzero(people.counts))
    pairs = signals.pairs(people.people(some[:_GAUGED_PEOPLE]))

    def size(name: str) -> float:
        """The root mean square of the signal's largest values."""
        values = np.abs(signals.values(name, pairs))
        if not SIGNALS[name].again:
            within = pairs.items < values.shape[1]
            values[pairs.owners[within], pairs.items[within]] = 0
        best = np.sort(values, axis=1)[:, -min(_GAUGED_ITEMS, len(signals.order)) :]
        return float(np.sqrt(np.square(best, dtype=np.float64).sum() / max(1, best.size))) or 1.0

    sizes = np.maximum(parallel(size, names), 1e-9)
    return Blend.prior(names, np.array(RECIPE.knees) / sizes[:, None], bool(signals.forward))


def learned(
    blend: Blend, signals: Signals, events: Events, rehearsal: Rehearsal, seed: int
) -> Blend:
    """The blend that best foretells the held-out events, from signals that were not shown them."""
    names, weights = blend.names, blend.weights.copy()
    repeats = column(names, "again").any()
    for use, (later, again) in enumerate(USES):
        weights[use] = column(names, "prior") * serving(names, later, again)
    rough, weights = replace(blend, weights=weights), weights.copy()
    for later, held in rehearsal.held.items():
        uses = [later + 2 * again for again in range(1 + repeats)]
        found = _examples(rough, uses, signals, events, rehearsal.shown, held, seed)
        for use, (features, offsets, hits) in zip(uses, found, strict=True):
            used = serving(names, *USES[use])
            prior, least = rough.weights[use, used].astype(np.float64), column(names, "least")[used]
            weights[use, used] = fit_softmax(features, offsets, hits, prior, least, RECIPE.ridge)
    # A use that these events do not have takes the weights of its nearest.
    nearest = [
        (later and True in rehearsal.held) + 2 * (again and repeats) for later, again in USES
    ]
    weights[: len(USES)] = weights[np.array(nearest, int)]
    return replace(blend, weights=weights)


def kind_worths(signals: Signals, events: Events, rehearsal: Rehearsal) -> np.ndarray:
    """How like its person's held-out items each kind's item is, against the average event's."""
    assert signals.als
    rows, owners, held = events.rows, events.histories.owners, rehearsal.held[False]
    vectors, places = signals.als.cosine.vectors, signals.places[rows.items]
    cells = np.ones(len(held), np.float32), (owners[held], places[held])
    targets = csr_array(cells, events.shape)
    counts = np.diff(targets.indptr)
    some = np.flatnonzero(rehearsal.shown & (counts > 0)[owners])
    some = some[:: 1 + len(some) // 200_000]
    wanted = targets[np.flatnonzero(counts)] @ vectors / counts[counts > 0, None]
    likeness = (vectors[places[some]] * wanted[(counts > 0).cumsum()[owners[some]] - 1]).sum(axis=1)
    kinds, size = rows.kinds[some] % (len(events.kinds) + 1), len(events.kinds) + 1
    if likeness.sum() <= 0:
        return np.ones(size, np.float32)
    evidence = RECIPE.kind_evidence
    worths = np.bincount(kinds, likeness / likeness.mean(), size) + evidence
    worths /= np.bincount(kinds, minlength=size) + evidence
    return worths.clip(0.01, RECIPE.amounts[1]).astype(np.float32)


def _examples(
    blend: Blend,
    uses: list[int],
    signals: Signals,
    events: Events,
    shown: np.ndarray,
    held: np.ndarray,
    seed: int,
) -> list[list[np.ndarray]]:
    """For each use, what `fit_softmax` takes, for the people whose candidates include a hit."""
    histories, items = events.histories, len(signals.order)
    users, owners = np.unique(histories.starts.searchsorted(held, "right") - 1, return_inverse=True)
    cells = np.ones(len(held), np.float32), (owners, signals.places[events.rows.items[held]])
    targets = csr_array(cells, (len(users), items))
    theirs = np.isin(np.arange(len(histories)), users).repeat(histories.counts)
    people = histories.people(users).take(shown[theirs])
    # Nobody could have chosen an item that has no event at all.
    had = int(np.count_nonzero(np.bincount(events.rows.items)))
    best = min(RECIPE.candidates, had)
    served = serving(blend.names, *USES[uses[-1]])
    wanted = [name for signal, name in enumerate(blend.names) if served[2 * signal]]

    def block(rows: slice) -> list[tuple[np.ndarray, ...]]:
        pairs, count = signals.pairs(people.people(rows)), rows.stop - rows.start
        values = {name: signals.values(name, pairs) for name in wanted}
        rng, hit = np.random.default_rng([seed, rows.start]), targets[rows].toarray() > 0
        found: list[tuple[np.ndarray, ...]] = []
        for use in uses:
            logits = blend.logits(np.full(count, use), signals.popularities, values.__getitem__)
            if not USES[use][1]:
                logits[pairs.owners, pairs.items] = _NEVER
            top = np.argpartition(logits[:, :had], had - best, axis=1)[:, -best:]
            strays = (had ** rng.random((count, RECIPE.strays))).astype(np.int64) - 1
            chosen = np.hstack([np.sort(top, axis=1), strays])
            rough = np.take_along_axis(logits, chosen, 1)
            offsets = np.where(rough > _NEVER, np.float32(0), _NEVER)
            passed = rough[:, best:] < rough[:, :best].min(axis=1, keepdims=True)
            offsets[:, best:] += np.where(passed, np.float32(np.log(RECIPE.stray_weight)), _NEVER)
            hits = (np.take_along_axis(hit, chosen, 1) & (offsets > _NEVER / 2)).astype(np.float32)
            # A busy person counts for more than a quiet one, but not in proportion.
            hits /= np.sqrt(np.maximum(np.diff(targets.indptr)[rows, None], 1), dtype=np.float32)
            kept = np.flatnonzero(hits.any(axis=1))
            features = _features(blend, use, signals, values, kept, chosen[kept])
            found.append((features, offsets[kept], hits[kept]))
        return found

    blocks = parallel(block, blocks_of(len(users), items))
    examples = []
    for at in range(len(uses)):
        parts = [np.concatenate(part) for part in zip(*(b[at] for b in blocks), strict=True)]
        features, offsets, hits = parts or [np.zeros((0, 0), np.float32)] * 3
        examples.append(
            [features, offsets, hits * np.float32(np.count_nonzero(hits) / (hits.sum() or 1))]
        )
    return examples


def _features(
    blend: Blend,
    use: int,
    signals: Signals,
    values: dict[str, np.ndarray],
    people: np.ndarray,
    places: np.ndarray,
) -> np.ndarray:
    """People × candidates × the use's weights: what each weight multiplies."""
    used = np.flatnonzero(serving(blend.names, *USES[use]))
    out, knees = np.zeros((len(used), 1, places.size), np.float32), np.eye(2, dtype=np.float32)
    for feature, (signal, knee) in zip(out, zip(*np.divmod(used, 2), strict=True), strict=True):
        if signal == len(blend.names):
            feature[:] = signals.popularities[knee, places.ravel()]
            continue
        if knee == 0:
            every = values[blend.names[signal]]
            within = places < every.shape[1]
            some = (every[people[:, None], places * within] * within).reshape(feature.shape)
        blend.add(signal, some, knees[knee : knee + 1], feature)
    return np.ascontiguousarray(out[:, 0].T).reshape(*places.shape, len(used))
