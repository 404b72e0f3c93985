"""A listwise softmax with a ridge penalty and lower bounds, by projected Newton steps."""

import numpy as np

from recsys.compute.threads import parallel, spans

_STEPS, _HALVINGS = 20, 10
_SETTLED = 3e-4
"""A step that gains fewer nats than this for each hit is the last."""
_PEOPLE = 128


def fit_softmax(
    features: np.ndarray,
    offsets: np.ndarray,
    hits: np.ndarray,
    prior: np.ndarray,
    least: np.ndarray,
    ridge: float,
) -> np.ndarray:
    """The w ≥ least minimising ridge·|w − prior|²/2 − Σ hits·log softmax(features·w + offsets).

    `features` is people × candidates × weights, and the next two are people × candidates.
    """

    def expanded(weights: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        away = weights - prior
        parts = parallel(
            lambda rows: _expansion(features[rows], offsets[rows], hits[rows], weights),
            spans(len(hits), _PEOPLE),
        )
        penalty = ridge * away @ away / 2, ridge * away, ridge * np.eye(len(away))
        loss, slope, curvature = (np.sum(each, 0) for each in zip(penalty, *parts, strict=True))
        return loss, slope, curvature

    weights = np.maximum(prior, least)
    loss, slope, curvature = expanded(weights)
    for _ in range(_STEPS):
        step = _bounded_step(slope, curvature, least - weights)
        if -(slope + curvature @ step / 2) @ step <= _SETTLED * hits.sum():
            return weights + step
        for _ in range(_HALVINGS):
            if (found := expanded(weights + step))[0] < loss:
                break
            step /= 2
        else:
            break
        weights, (loss, slope, curvature) = weights + step, found
    return weights


def _expansion(
    features: np.ndarray, offsets: np.ndarray, hits: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Some people's loss, with its gradient and its Hessian."""
    flat, totals = features.reshape(-1, len(weights)), hits.sum(axis=1, keepdims=True)
    logits = (flat @ weights.astype(np.float32)).reshape(hits.shape) + offsets
    logits -= logits.max(axis=1, keepdims=True)
    chances = np.exp(logits)
    sums = chances.sum(axis=1, keepdims=True)
    chances /= sums
    loss = (hits * (np.log(sums) - logits)).sum(dtype=np.float64)
    centred = features - chances[:, None] @ features
    centred *= np.sqrt(totals * chances)[:, :, None]
    centred = centred.reshape(flat.shape)
    return float(loss), (totals * chances - hits).ravel() @ flat, centred.T @ centred


def _bounded_step(slope: np.ndarray, curvature: np.ndarray, least: np.ndarray) -> np.ndarray:
    """The Newton step of the weights that it leaves within bounds; the others stop at theirs."""
    free = (least < 0) | (slope < 0)
    while True:
        step = np.where(free, 0, least)
        pull = (slope + curvature @ step)[free]
        step[free] = -np.linalg.solve(curvature[np.ix_(free, free)], pull)
        if not (beyond := step < least).any():
            return step
        free[np.argmin(np.where(beyond, least / np.minimum(step, -1e-300), np.inf))] = False
