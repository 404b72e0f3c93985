"""Compiled loops over pairs of a solved person and an item. They check no bounds.

They are quickest where a person's pairs come together. `marks` is scratch space that starts as
zeros. It has (1, the error) for each item that the person at hand has rated.
"""

import math

import numpy as np
from numba import float32, float64, int32, int64

from recsys.completion.drift_kernels import drift_at
from recsys.completion.fold_kernels import estimate, substitute
from recsys.completion.layouts import Folded, Scorer
from recsys.compute.jit import bundle, inner, kernel, reads, writes

_PAIRS = (bundle(Scorer), bundle(Folded), reads(int64), reads(int64))


@inner
def _mark(
    starts: np.ndarray, items: np.ndarray, errors: np.ndarray, old: int, new: int, marks: np.ndarray
) -> None:
    if len(marks):
        for j in range(starts[old], starts[old + 1]):
            marks[items[j], 0] = marks[items[j], 1] = 0
        for j in range(starts[new], starts[new + 1]):
            marks[items[j], 0], marks[items[j], 1] = 1, errors[j]


@kernel(*_PAIRS, reads(float64), writes(float32, 2), writes(float64, 2))
def guess(
    scorer: Scorer,
    folded: Folded,
    people: np.ndarray,
    items: np.ndarray,
    times: np.ndarray,
    marks: np.ndarray,
    out: np.ndarray,
) -> None:
    """Rows of `out`: the whole mean, its variance, and the drift.

    Item -1 is unknown. Without `times`, no pair has a date.
    """
    rows, means, variances = scorer.items, folded.means, folded.variances
    starts, sources, weights = scorer.neighbour_starts, scorer.neighbours, scorer.neighbour_weights
    size = rows.shape[1]
    for pair in range(len(people)):
        person, item = people[pair], items[pair]
        if pair == 0 or person != people[pair - 1]:
            _mark(
                folded.starts, folded.items, folded.errors, people[max(pair - 1, 0)], person, marks
            )
        variance, correction = np.float64(variances[person, 0]), 0.0
        if item >= 0:
            mean = estimate(rows, item, means, person)
            mean += folded.novelty[person] * scorer.audience[item]
            spread = np.float32(0)
            for k in range(1, size):
                spread += rows[item, k] * rows[item, k] * variances[person, k]
            variance += spread + scorer.item_noise[item]
            if len(marks):
                total = error = np.float32(0)
                for cell in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
                    total += weights[cell] * marks[np.uint32(sources[cell]), 0]
                    error += weights[cell] * marks[np.uint32(sources[cell]), 1]
                correction = scorer.strength * float(error) / (scorer.damping + float(total))
        else:
            mean, variance = np.float64(means[person, 0]), variance + scorer.obscure_noise
            for i in range(size):
                x = means[person, i] if i else 1.0
                mean += x * scorer.obscure_mean[i]
                for k in range(size):
                    variance += x * scorer.obscure_covariance[i, k] * (means[person, k] if k else 1)
        drift = known = 0.0
        if len(scorer.drift_variances):
            first, last = folded.starts[person], folded.starts[person + 1]
            drift, known = drift_at(
                scorer.drift_variances,
                scorer.lifetimes,
                folded.times,
                folded.moods,
                first,
                last,
                times[pair] if len(times) else np.nan,
            )
        out[0, pair] = mean + drift + correction
        out[1, pair] = variance + folded.noise[person] / (1 + scorer.pinning * known)
        out[2, pair] = drift


@kernel(
    *_PAIRS, reads(int64), writes(float32), *[writes(float64)] * 2, writes(int32), writes(float64)
)
def effects(
    scorer: Scorer,
    folded: Folded,
    people: np.ndarray,
    items: np.ndarray,
    order: np.ndarray,
    marks: np.ndarray,
    along: np.ndarray,
    out: np.ndarray,
    columns: np.ndarray,
    ratings: np.ndarray,
) -> None:
    """What each of the person's ratings adds, pair after pair, with the ratings in this `order`.

    Here `marks` has the weight of each of the item's neighbours. `along` is scratch space.
    """
    rows, at = scorer.items, 0
    starts, sources, weights = scorer.neighbour_starts, scorer.neighbours, scorer.neighbour_weights
    for pair in range(len(people)):
        person, item = people[pair], items[pair]
        first, last = folded.starts[person], folded.starts[person + 1]
        for k in range(len(along)):
            along[k] = rows[item, k] if item >= 0 else scorer.obscure_mean[k]
        along[0] = 1
        substitute(folded.roots[person], along)
        cells = range(starts[item], starts[item + 1]) if len(marks) and item >= 0 else range(0, 0)
        for cell in cells:
            marks[sources[cell]] = weights[cell]
        total = scorer.damping
        for j in range(first, last if len(marks) else first):
            total += marks[folded.items[j]]
        for j in order[first:last]:
            source, effect = folded.items[j], along[0]
            for k in range(1, len(along)):
                effect += along[k] * rows[source, k]
            out[at], columns[at], ratings[at] = effect * folded.pulls[j], source, folded.ratings[j]
            if len(marks):
                out[at] += scorer.strength / total * marks[source] * folded.errors[j]
            at += 1
        for cell in cells:
            marks[sources[cell]] = 0


@kernel(bundle(Folded), reads(int32), reads(int32), writes(float32, 2), writes(float32, 2))
def agree(
    folded: Folded, starts: np.ndarray, sources: np.ndarray, marks: np.ndarray, out: np.ndarray
) -> None:
    """For each cell of a CSR matrix of items × items, add up who rated both, and their errors'
    products."""
    for person in range(len(folded.noise)):
        _mark(folded.starts, folded.items, folded.errors, max(person - 1, 0), person, marks)
        for j in range(folded.starts[person], folded.starts[person + 1]):
            item, error = folded.items[j], np.float32(folded.errors[j])
            for cell in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
                out[cell, 0] += marks[np.uint32(sources[cell]), 0]
                out[cell, 1] += marks[np.uint32(sources[cell]), 1] * error


@kernel(reads(float64, 2), float64, writes(float64))
def exceed(guesses: np.ndarray, cut: float, out: np.ndarray) -> None:
    """The chance that each Gaussian, of the mean and variance in its column, is above `cut`."""
    for at in range(len(out)):
        out[at] = max(math.erfc((cut - guesses[0, at]) / math.sqrt(2 * guesses[1, at])) / 2, 1e-12)
