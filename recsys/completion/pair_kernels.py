"""Compiled loops over pairs of a solved person and an item. They check no bounds.

`marks` is scratch space, a row for each item, that starts and ends as zeros.
"""

from math import erfc, sqrt

import numpy as np
from numba import float32, float64, int32, int64, types

from recsys.completion.drift_kernels import drift_at
from recsys.completion.fold_kernels import estimate, substitute
from recsys.completion.layouts import Folded, Predictor
from recsys.compute.jit import bundle, inner, kernel, reads, writes

_PAIRS = (bundle(Predictor), bundle(Folded), reads(int64), reads(int64))


@inner
def _mark(items: np.ndarray, errors: np.ndarray, marks: np.ndarray, value: float) -> None:
    """Give each rated item (1, its error), or with a `value` of 0 clear them again."""
    for j in range(len(items)):
        marks[items[j], 0], marks[items[j], 1] = value, errors[j] if value else 0.0


@kernel(*_PAIRS, reads(float64), writes(float32, 2), writes(float64, 2))
def predict(
    predictor: Predictor,
    folded: Folded,
    people: np.ndarray,
    items: np.ndarray,
    times: np.ndarray,
    marks: np.ndarray,
    out: np.ndarray,
) -> None:
    """The rows of `out` are those of `Predictions`. With `times` empty, no pair has a date."""
    rows, means, variances = predictor.items, folded.means, folded.variances
    starts, sources, weights = (
        predictor.neighbour_starts,
        predictor.neighbours,
        predictor.neighbour_weights,
    )
    size, first, last = rows.shape[1], 0, 0
    drift = known = 0.0
    for pair in range(len(people)):
        person, item = people[pair], items[pair]
        another = pair == 0 or person != people[pair - 1]
        if another:
            _mark(folded.items[first:last], folded.errors[first:last], marks, 0.0)
            first, last = folded.starts[person], folded.starts[person + 1]
            _mark(folded.items[first:last], folded.errors[first:last], marks, 1.0)
        if len(predictor.drift_variances) and (another or len(times)):
            drift, known = drift_at(
                predictor.drift_variances,
                predictor.lifetimes,
                folded.times[first:last],
                folded.drifts[first:last],
                times[pair] if len(times) else np.nan,
            )
        variance, correction = np.float64(variances[person, 0]), 0.0
        if item >= 0:
            mean = estimate(rows, item, means, person)
            mean += folded.novelty[person] * predictor.audience[item]
            spread = np.float32(0)
            for k in range(1, size):
                spread += rows[item, k] * rows[item, k] * variances[person, k]
            variance += spread + predictor.item_noise[item]
            if len(sources):
                total = error = np.float32(0)
                for cell in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
                    total += weights[cell] * marks[np.uint32(sources[cell]), 0]
                    error += weights[cell] * marks[np.uint32(sources[cell]), 1]
                correction = predictor.strength * float(error) / (predictor.damping + float(total))
        else:
            mean, variance = np.float64(means[person, 0]), variance + predictor.obscure_noise
            for i in range(size):
                x = means[person, i] if i else 1.0
                mean += x * predictor.obscure_mean[i]
                for k in range(size):
                    variance += (
                        x * predictor.obscure_covariance[i, k] * (means[person, k] if k else 1)
                    )
        variance += folded.noise[person] / (1 + predictor.pinning * known)
        out[0, pair] = rating = predictor.offset + predictor.spread * (mean + drift + correction)
        out[1, pair] = deviation = predictor.spread * sqrt(variance)
        chance = (
            erfc((predictor.liked_cut - rating) / (sqrt(2) * deviation)) / 2 if deviation else 1.0
        )
        out[2, pair], out[3, pair] = max(chance, 1e-12), predictor.spread * drift
    _mark(folded.items[first:last], folded.errors[first:last], marks, 0.0)


@kernel(*_PAIRS, reads(int64), types.Tuple((writes(float32, 2), writes(float64))), writes(float64))
def effects(
    predictor: Predictor,
    folded: Folded,
    people: np.ndarray,
    items: np.ndarray,
    order: np.ndarray,
    work: tuple[np.ndarray, np.ndarray],
    out: np.ndarray,
) -> None:
    """What each of the person's ratings adds, pair after pair. `order` names each one's rating.

    `work` is the marks, which here take the weights of the item's neighbours, and one spare row.
    """
    (marks, along), rows, at = work, predictor.items, 0
    starts, sources, weights = (
        predictor.neighbour_starts,
        predictor.neighbours,
        predictor.neighbour_weights,
    )
    for pair in range(len(people)):
        person, item = people[pair], items[pair]
        first, last = folded.starts[person], folded.starts[person + 1]
        for k in range(len(along)):
            along[k] = rows[item, k] if item >= 0 else predictor.obscure_mean[k]
        along[0] = 1
        substitute(folded.roots[person], along)
        cells = range(starts[item], starts[item + 1]) if len(sources) and item >= 0 else range(0, 0)
        for cell in cells:
            marks[sources[cell], 0] = weights[cell]
        total = predictor.damping
        for j in range(first, last):
            total += marks[folded.items[j], 0]
        for j in order[at : at + last - first]:
            source, effect = folded.items[j], along[0]
            for k in range(1, len(along)):
                effect += along[k] * rows[source, k]
            as_neighbour = predictor.strength / total * marks[source, 0] * folded.errors[j]
            out[at] = predictor.spread * (effect * folded.pulls[j] + as_neighbour)
            at += 1
        for cell in cells:
            marks[sources[cell], 0] = 0


@kernel(bundle(Folded), reads(int32), reads(int32), writes(float32, 2), writes(float32, 2))
def agree(
    folded: Folded, starts: np.ndarray, sources: np.ndarray, marks: np.ndarray, out: np.ndarray
) -> None:
    """For each cell of a CSR matrix of items × items, add up who rated both, and their errors'
    products."""
    for person in range(len(folded.noise)):
        first, last = folded.starts[person], folded.starts[person + 1]
        _mark(folded.items[first:last], folded.errors[first:last], marks, 1.0)
        for j in range(first, last):
            item, error = folded.items[j], np.float32(folded.errors[j])
            for cell in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
                out[cell, 0] += marks[np.uint32(sources[cell]), 0]
                out[cell, 1] += marks[np.uint32(sources[cell]), 1] * error
        _mark(folded.items[first:last], folded.errors[first:last], marks, 0.0)
