"""A listwise softmax with a ridge penalty and lower bounds, by projected Newton steps."""

from typing import NamedTuple

import numpy as np

from recsys.compute.threads import parallel, spans

RIDGE = 4.0
"""The pull of the prior weights, in held-out events."""
_STEPS, _HALVINGS = 20, 10
_SETTLED = 3e-4
"""A step that gains fewer nats than this for each hit is the last."""
_PEOPLE = 64


class Choices(NamedTuple):
    features: np.ndarray
    """People × weights × candidates."""
    offsets: np.ndarray
    """People × candidates, added to the logits: far below 0 for one that does not count."""
    hits: np.ndarray
    """How much each candidate was chosen."""


def fit_softmax(blocks: list[Choices], prior: np.ndarray, least: np.ndarray) -> np.ndarray:
    """The w ≥ least minimising RIDGE·|w − prior|²/2 − Σ hits·log softmax(w·features + offsets)."""
    weights = np.maximum(prior, least, dtype=np.float64)
    if not blocks:
        return weights
    features, offsets, hits = map(np.concatenate, zip(*blocks, strict=True))

    def expanded(weights: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        away = weights - prior
        parts = parallel(
            lambda rows: _expansion(features[rows], offsets[rows], hits[rows], weights),
            spans(len(hits), _PEOPLE),
        )
        penalty = RIDGE * away @ away / 2, RIDGE * away, RIDGE * np.eye(len(away))
        loss, slope, curvature = (np.sum(each, 0) for each in zip(penalty, *parts, strict=True))
        return loss, slope, curvature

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
    logits = weights.astype(np.float32) @ features + offsets
    logits -= logits.max(axis=1, keepdims=True)
    chances, totals = np.exp(logits), hits.sum(axis=1, keepdims=True)
    sums = chances.sum(axis=1, keepdims=True)
    chances /= sums
    loss = (hits * (np.log(sums) - logits)).sum(dtype=np.float64)
    slope = (features @ (totals * chances - hits)[:, :, None]).sum(axis=(0, 2))
    centred = (features - features @ chances[:, :, None]) * np.sqrt(totals * chances)[:, None]
    return float(loss), slope, (centred @ centred.transpose(0, 2, 1)).sum(axis=0)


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
