"""Scores of predictions and of lists, each with its standard error."""

import numpy as np


def mean_and_error(values: np.ndarray) -> tuple[float, float]:
    return float(values.mean()), float(values.std() / np.sqrt(max(len(values) - 1, 1)))


def rmse_and_error(errors: np.ndarray) -> tuple[float, float]:
    square, error = mean_and_error(np.square(errors))
    return square**0.5, error / (2 * square**0.5) if square else 0.0


def ndcg(hits: np.ndarray, relevant: np.ndarray) -> np.ndarray:
    """For each list: a row of `hits` by position, and how many `relevant` items there were."""
    discount = 1 / np.log2(np.arange(hits.shape[1]) + 2)
    return hits @ discount / discount.cumsum()[np.minimum(relevant, len(discount)) - 1]
