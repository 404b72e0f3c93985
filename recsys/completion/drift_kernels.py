"""The Kalman smoother behind `drift.py`, for one person at a time. The noise's variance is 1.

With K the drift's covariance at the times of the errors e, and α = (K + I)⁻¹e, the drift at time t
is Σ α[j] · cov(t, t[j]). `drifts[j, 0]` holds each process's share of that sum at t[j] from the
ratings up to j, and `drifts[j, 1]` from j onwards. Ratings without a date come first, at −∞.
"""

from math import exp

import numpy as np

from recsys.completion.drift import PROCESSES
from recsys.compute.jit import inner


@inner
def smooth(
    variances: np.ndarray,
    lifetimes: np.ndarray,
    times: np.ndarray,
    errors: np.ndarray,
    drifts: np.ndarray,
    work: np.ndarray,
) -> None:
    """Fill `drifts`, and take the drift from `errors`, which leaves α there.

    This is the disturbance smoother of de Jong (1989). `work` is scratch space, at least 5 × 3.
    """
    first, count = 0, len(times)
    while first < count and times[first] == -np.inf:
        first += 1
    state, gain = PROCESSES, PROCESSES + 1  # rows of `work`, below the state's covariance
    for a in range(PROCESSES):
        for b in range(PROCESSES + 1):
            work[b, a] = 0
    for j in range(first, count):  # filter; `drifts` holds the decays and the gains for now
        gap = times[j] - times[j - 1] if j > first else np.inf
        for a in range(PROCESSES):
            drifts[j, 0, a] = exp(-gap / lifetimes[a]) if gap else 1.0
        surprise, total = errors[j], 1.0
        for a in range(PROCESSES):
            work[state, a] *= drifts[j, 0, a]
            for b in range(PROCESSES):
                work[a, b] *= drifts[j, 0, a] * drifts[j, 0, b]
            work[a, a] += variances[a] * (1 - drifts[j, 0, a] ** 2)
            work[gain, a] = work[a, 0] + work[a, 1] + work[a, 2]
            surprise -= work[state, a]
            total += work[gain, a]
        errors[j] = surprise / total
        for a in range(PROCESSES):
            drifts[j, 1, a] = work[gain, a] / total
            work[state, a] += work[gain, a] * errors[j]
            for b in range(PROCESSES):
                work[a, b] -= drifts[j, 1, a] * work[gain, b]

    for a in range(PROCESSES):
        work[state, a] = 0
    for j in range(count - 1, first - 1, -1):
        for a in range(PROCESSES):
            errors[j] -= drifts[j, 1, a] * work[state, a]
        for a in range(PROCESSES):
            drifts[j, 1, a] = variances[a] * (work[state, a] + errors[j])
            work[state, a] = drifts[j, 0, a] * (work[state, a] + errors[j])
    for j in range(first, count):
        for a in range(PROCESSES):
            before = drifts[j, 0, a] * drifts[j - 1, 0, a] if j > first else 0.0
            drifts[j, 0, a] = before + variances[a] * errors[j]


@inner
def drift_at(
    variances: np.ndarray, lifetimes: np.ndarray, times: np.ndarray, drifts: np.ndarray, time: float
) -> tuple[float, float]:
    """The drift of the person with these ratings, and how much of its variance they pin down.

    A process counts as pinned down as far as it lasts from the rating before to the one after.
    """
    count = len(times)
    if not count or times[count - 1] == -np.inf:
        return 0.0, 0.0
    if time != time:  # no date means later on, when only the slowest process is still the same
        return drifts[count - 1, 0, PROCESSES - 1], 0.0
    after, end = 0, count
    while after < end:
        middle = (after + end) // 2
        after, end = (middle + 1, end) if times[middle] <= time else (after, middle)
    drift = known = 0.0
    for a in range(PROCESSES):
        past = future = 0.0
        if after and times[after - 1] > -np.inf:
            past = exp((times[after - 1] - time) / lifetimes[a])
            drift += past * drifts[after - 1, 0, a]
        if after < count:
            future = exp((time - times[after]) / lifetimes[a])
            drift += future * drifts[after, 1, a]
        known += variances[a] * past * future
    return drift, known
