"""Rotations of loadings towards simple structure, in which each row loads on few columns."""

import numpy as np

PROMAX_POWER = 4
"""The usual choice, and R's."""


def varimax(loadings: np.ndarray) -> np.ndarray:
    """The orthogonal rotation under which each row loads on few columns (Kaiser, 1958)."""
    rotation, criterion = np.eye(loadings.shape[1]), 0.0
    for _ in range(500):
        turned = loadings @ rotation
        gradient = loadings.T @ (turned**3 - turned * np.mean(turned**2, axis=0))
        left, sizes, right = np.linalg.svd(gradient)
        if sizes.sum() <= criterion * (1 + 1e-9):
            break
        rotation, criterion = left @ right, sizes.sum()
    return rotation


def normalised_varimax(loadings: np.ndarray) -> np.ndarray:
    """Varimax with Kaiser's normalisation, which gives every row the same say."""
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
    used = lengths[:, 0] > 1e-12 * lengths.max()
    return varimax(loadings[used] / lengths[used])


def promax(loadings: np.ndarray) -> np.ndarray:
    """The oblique transformation towards a power of the varimax loadings.

    The factors keep a variance of 1, and may correlate (Hendrickson and White, 1964).
    """
    rotation = normalised_varimax(loadings)
    turned = loadings @ rotation
    target = turned * np.abs(turned) ** (PROMAX_POWER - 1)
    shear = np.linalg.lstsq(turned, target / np.abs(target).max(axis=0))[0]
    return rotation @ (shear * np.linalg.norm(np.linalg.inv(shear), axis=1))
