"""The compiled fold-in: from histories to posteriors. It checks no bounds.

`docs/methods.md` has the equations. An item's row is (c, factors), and its z is (1, factors).
"""

from math import log1p, sqrt

import numpy as np
from numba import boolean, float32, float64, int32, int64, types

from recsys.completion.drift_kernels import smooth
from recsys.completion.layouts import Folded, Predictor, Priors
from recsys.compute.jit import bundle, inner, kernel, reads, writes

_HISTORIES = types.Tuple((*[reads(int32)] * 3, *[reads(float64)] * 2))
"""The starts and the users of some `Histories`, then their events' items, ratings and times."""


@inner
def estimate(items: np.ndarray, item: int, means: np.ndarray, person: int) -> float:
    total = np.float32(0)
    for k in range(1, items.shape[1]):
        total += items[item, k] * means[person, k]
    return np.float64(total) + items[item, 0] + means[person, 0]


@inner
def substitute(root: np.ndarray, x: np.ndarray) -> None:
    """Turn x into (LLᵀ)⁻¹x, for L in the lower triangle of `root`."""
    for i in range(len(x)):
        rest = x[i]
        for k in range(i):
            rest -= root[i, k] * x[k]
        x[i] = rest / root[i, i]
    for i in range(len(x) - 1, -1, -1):
        x[i] = solved = x[i] / root[i, i]
        for k in range(i):
            x[k] -= root[i, k] * solved


@inner
def _cholesky(a: np.ndarray) -> None:
    for i in range(len(a)):
        for j in range(i + 1):
            rest = a[i, j]
            for k in range(j):
                rest -= a[i, k] * a[j, k]
            a[i, j] = sqrt(rest) if i == j else rest / a[j, j]


@inner
def _solve(priors: Priors, predictor: Predictor, out: Folded, person: int, user: int) -> None:
    """Solve a person's row, given their noise.

    A stranger's equations are a mix of a newcomer's and a trained user's, with the weight
    `settled` on the latter.
    """
    first, last, noise = out.starts[person], out.starts[person + 1], out.noise[person]
    rows, spreads, pull, work = predictor.items, priors.item_variances, priors.pull, out.work
    size, unit = rows.shape[1], predictor.spread or 1.0
    a, h, z = out.roots[person % len(out.roots)], work[0, :size], work[1]
    count = last - first
    settled = 1.0 if user >= 0 else min(count / priors.settled_count, 1.0) ** 2
    for k in range(size):
        work[2, k] = priors.new_mean[k]
        work[3, k] = priors.prior_means[user, k] if user >= 0 else priors.new_mean[k]
        z[k] = 0
    if user < 0 and count and len(pull):
        for j in range(first, last):
            for k in range(size):
                z[k] += pull[out.items[j], k]
        for k in range(size):
            own = z[k] / sqrt(count) - priors.centre[k]
            work[2, k] += own * count / (count + priors.feature_strength)
            work[3, k] = own + priors.activity[0, k] + priors.activity[1, k] * log1p(count)
    for i in range(size):
        shift = 0.0
        for k in range(size):
            new, old = (1 - settled) * priors.new_precision[i, k], settled * priors.precision[i, k]
            a[i, k] = new + old
            shift += new * work[2, k] + old * work[3, k]
        h[i] = shift

    for j in range(first, last):
        item = out.items[j]
        weight = (1 - settled) / (noise + predictor.item_noise[item]) + settled / noise
        out.pulls[j] = weight * ((out.ratings[j] - predictor.offset) / unit - rows[item, 0])
        for k in range(size):
            z[k] = rows[item, k]
        z[0] = 1
        for i in range(size):
            h[i] += out.pulls[j] * z[i]
            along = weight * z[i]
            for k in range(min(size, (i | 7) + 1)):  # the lower triangle, in whole vectors
                a[i, k] += along * z[k]
        for k in range(1, size if len(spreads) else 0):
            a[k, k] += settled / noise * spreads[item, k]
    for k in range(size):
        out.variances[person, k] = 1 / a[k, k]
    _cholesky(a)
    substitute(a, h)
    for k in range(size):
        out.means[person, k] = h[k]
    strength = priors.novelty_strength
    out.novelty[person] = (1 - settled) * strength / (strength + count)


@inner
def _own_noise(priors: Priors, predictor: Predictor, out: Folded, person: int) -> float:
    """What training would make of a stranger's noise, as far as they have settled."""
    first, last, rows = out.starts[person], out.starts[person + 1], predictor.items
    squares = 0.0
    for j in range(first, last):
        item = out.items[j]
        squares += out.errors[j] ** 2 + predictor.item_noise[item] + out.variances[person, 0]
        for k in range(1, rows.shape[1]):
            squares += rows[item, k] ** 2 * out.variances[person, k]
    count, usual = last - first, priors.new_noise
    own = (priors.noise_strength * usual + squares) / (priors.noise_strength + count)
    return usual + (own - usual) * min(count / priors.settled_count, 1.0) ** 2


@kernel(
    *(bundle(Priors), bundle(Predictor), _HISTORIES, reads(int64), reads(boolean)),
    *(writes(float32, 2), bundle(Folded)),
)
def fold(
    priors: Priors,
    predictor: Predictor,
    histories: tuple[np.ndarray, ...],
    which: np.ndarray,
    trained: np.ndarray,
    marks: np.ndarray,
    out: Folded,
) -> None:
    """Solve the people `which` of some histories; -1 is someone with no events.

    The rows of the `trained` are looked up. `marks` counts an item's ratings still to come.
    """
    starts, users, items, ratings, times = histories
    last = out.starts[0] = 0
    for person in range(len(which)):
        source, first = which[person], last
        user = users[source] if source >= 0 else -1
        events = range(starts[source], starts[source + 1]) if source >= 0 else range(0, 0)
        for event in events:
            marks[items[event], 0] += ratings[event] == ratings[event]
        for event in events:
            marks[items[event], 0] -= ratings[event] == ratings[event]
            if ratings[event] == ratings[event] and not marks[items[event], 0]:
                time, j = times[event] if times[event] == times[event] else -np.inf, last
                while j > first and out.times[j - 1] > time:  # seldom: histories are in order
                    out.items[j], out.ratings[j] = out.items[j - 1], out.ratings[j - 1]
                    out.times[j] = out.times[j - 1]
                    j -= 1
                out.items[j], out.ratings[j], out.times[j] = items[event], ratings[event], time
                last += 1
        out.starts[person + 1] = last

        if user >= 0 and priors.novelty[user]:
            user = -1
        out.noise[person] = priors.noise[user] if user >= 0 else priors.new_noise
        for turn in range(2 if user < 0 and last - first > priors.settled_count / 4 else 1):
            if turn:
                out.noise[person] = _own_noise(priors, predictor, out, person)
            if user >= 0 and trained[source]:
                out.novelty[person] = 0
                for k in range(predictor.items.shape[1]):
                    out.means[person, k] = priors.means[user, k]
                    out.variances[person, k] = priors.variances[user, k]
            else:
                _solve(priors, predictor, out, person, user)
            for j in range(first, last):
                value = (out.ratings[j] - predictor.offset) / (predictor.spread or 1.0)
                out.errors[j] = value - estimate(predictor.items, out.items[j], out.means, person)
        if len(predictor.drift_variances):
            own = out.times[first:last], out.errors[first:last], out.drifts[first:last]
            smooth(predictor.drift_variances, predictor.lifetimes, own[0], own[1], own[2], out.work)
