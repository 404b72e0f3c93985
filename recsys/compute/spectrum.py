"""Singular values against the noise floor, and what perturbation theory can then promise."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from recsys.compute.svd import truncated_svd

PERMUTATIONS = 5


@dataclass(frozen=True)
class Spectrum:
    """The singular values of M = signal + E. One that is above ‖E‖ is signal (Weyl)."""

    singular_values: list[float]
    bernstein_floor: float
    """An upper bound on ‖E‖ that holds with probability 1 − 2/n, n being the longer side."""
    permutation_floor: float
    """An estimate of ‖E‖, from shuffling the signs of what the signal leaves."""
    above_bernstein: int
    above_permutation: int
    bounded_rank: int
    """The most leading components for which the two bounds below hold; 0 if none."""
    subspace_bound: float | None
    frobenius_bound: float | None

    def __str__(self) -> str:
        """How many singular values are clear of noise, and any bounds that apply."""
        words = (
            f"{self.above_permutation} of the top {len(self.singular_values)} singular values are "
            f"clear of noise: above the permutation floor of {self.permutation_floor:.3g}, with "
            "zeros in the holes. The rank that predicts best may be higher."
        )
        if self.above_bernstein:
            words += f" {self.above_bernstein} also pass the matrix Bernstein bound of "
            words += f"{self.bernstein_floor:.3g}."
        if self.bounded_rank:
            words += f" The rank-{self.bounded_rank} subspace is within {self.subspace_bound:.3g} "
            words += f"of the true one, and the estimate within {self.frobenius_bound:.3g} in "
            words += "Frobenius norm."
        return words


def bernstein_bound(variance: float, largest: float, longer_side: int, a: float = 2.0) -> float:
    """‖E‖ is below this with probability 1 − 2n^(1−a), if its entries are independent and centred.

    `variance` is the largest row or column sum of their variances; none exceeds `largest` in size.
    """
    log = np.log(max(longer_side, 2))
    return float(np.sqrt(2 * a * variance * log) + 2 * a / 3 * largest * log)


def subspace_bound(noise: float, smallest_signal: float) -> float | None:
    """Davis–Kahan and Wedin: how far the top subspace can turn. None where it says nothing."""
    return 2 * noise / smallest_signal if noise < (1 - 0.5**0.5) * smallest_signal else None


def frobenius_bound(noise: float, rank: int) -> float:
    """How far the rank-r approximation can lie from a signal of rank r."""
    return 2 * noise * (2 * rank) ** 0.5


def spectrum(matrix: csr_array, count: int, seed: int = 0) -> Spectrum:
    """The top `count` singular values of a matrix with zeros in its holes, and its noise floors."""
    from recsys.compute.residuals import residuals

    left, values, right = truncated_svd(matrix, min(count, *matrix.shape))
    rng, rank = np.random.default_rng(seed), 0
    seen = matrix.nnz / (matrix.shape[0] * matrix.shape[1])
    while True:  # strong components would raise the floor and hide weak ones, so peel them off
        noise = residuals(matrix, left[:, :rank] * values[:rank], right[:, :rank])
        rest = noise.data**2 / np.prod(1 - rank / np.array(matrix.shape))  # what the fit absorbed
        # Holes turn the signal itself into noise, and that share cannot be peeled off.
        noise.data = np.sqrt(seen * rest + (1 - seen) * matrix.data**2)
        floor = max(_permutation_floor(noise, rng), 1e-6 * values[0])
        above = int(np.sum(values > floor))
        if above <= rank or above >= min(len(values), min(matrix.shape) // 2):
            break
        rank = above

    squares = noise.power(2)
    variance = max(squares.sum(axis=0).max(), squares.sum(axis=1).max())
    bound = bernstein_bound(variance, noise.data.max(), max(matrix.shape))
    bound = max(bound, 1e-6 * values[0])
    # The bounds need the whole signal, and Weyl to get from a seen singular value to a true one.
    turn = subspace_bound(bound, values[above - 1] - bound) if 0 < above < len(values) else None
    return Spectrum(
        singular_values=values.tolist(),
        bernstein_floor=float(bound),
        permutation_floor=float(floor),
        above_bernstein=int(np.sum(values > bound)),
        above_permutation=above,
        bounded_rank=0 if turn is None else above,
        subspace_bound=None if turn is None else float(turn),
        frobenius_bound=None if turn is None else frobenius_bound(float(bound), above),
    )


def _permutation_floor(noise: csr_array, rng: np.random.Generator) -> float:
    """Signs are shuffled, but each cell keeps its size, as the noisiest rows set ‖E‖."""
    norms = []
    for _ in range(PERMUTATIONS):
        values = noise.data * rng.permutation(np.resize([1, -1], noise.nnz))
        shuffled = csr_array((values, noise.indices, noise.indptr), noise.shape)
        norms.append(truncated_svd(shuffled, 1, tolerance=0.03)[1][0])
    return float(np.mean(norms) + 3 * np.std(norms, ddof=1))
