import numpy as np
import pytest

from recsys import spectrum
from recsys.compute.spectrum import bernstein_bound, frobenius_bound, subspace_bound

ROWS, COLUMNS, RANK = 150, 100, 4


def trial(seed, deviation):
    """A planted matrix, and what bounded noise does to its top components."""
    rng = np.random.default_rng(seed)
    left, right = (np.linalg.qr(rng.normal(size=(n, RANK)))[0] for n in (ROWS, COLUMNS))
    signal = left * [500, 400, 300, 200] @ right.T
    noise = deviation * rng.uniform(-(3**0.5), 3**0.5, signal.shape)
    u, s, vt = np.linalg.svd(signal + noise)
    turn = max(
        np.linalg.norm(found @ found.T - true @ true.T, 2)
        for found, true in ((u[:, :RANK], left), (vt[:RANK].T, right))
    )
    error = np.linalg.norm(u[:, :RANK] * s[:RANK] @ vt[:RANK] - signal)
    return signal + noise, np.linalg.norm(noise, 2), turn, error


@pytest.mark.parametrize("seed", range(30))
def test_measured_errors_stay_within_their_bounds(seed):
    matrix, noise, turn, error = trial(seed, 0.5)
    assert noise <= bernstein_bound(0.25 * ROWS, 0.5 * 3**0.5, ROWS)
    assert turn <= subspace_bound(noise, 200)
    assert error <= frobenius_bound(noise, RANK)

    found = spectrum(matrix, 12)
    assert found.above_bernstein == found.bounded_rank == RANK
    assert found.above_permutation == RANK
    assert found.permutation_floor == pytest.approx(noise, rel=0.15)
    assert noise <= found.bernstein_floor
    assert turn <= found.subspace_bound < 1
    assert error <= found.frobenius_bound


def test_the_subspace_error_grows_in_proportion_to_the_noise():
    deviations = [0.05, 0.1, 0.2, 0.4, 0.8]
    turns = [np.mean([trial(seed, d)[2] for seed in range(5)]) for d in deviations]
    assert np.polyfit(np.log(deviations), np.log(turns), 1)[0] == pytest.approx(1, abs=0.02)


def test_a_bound_whose_condition_fails_says_nothing():
    found = spectrum(trial(0, 4)[0], 12)
    assert found.above_permutation == RANK
    assert (found.bounded_rank, found.subspace_bound, found.frobenius_bound) == (0, None, None)


@pytest.mark.parametrize("seen", [0.2, 0.5, 0.9])
@pytest.mark.parametrize("rank", [1, 3])
def test_the_planted_rank_stands_above_the_floor_in_spite_of_holes(rank, seen):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(300, rank)) @ rng.normal(size=(rank, 200))
    table += rng.normal(0, 0.6, table.shape)
    table[rng.random(table.shape) > seen] = np.nan
    assert spectrum(table).above_permutation == rank


def test_a_mean_is_signal():
    assert spectrum(np.random.default_rng(0).normal(9, 1, (200, 100))).above_permutation == 1


def test_nothing_stands_above_the_floor_of_pure_noise():
    assert spectrum(np.random.default_rng(0).normal(size=(200, 100))).above_permutation == 0
