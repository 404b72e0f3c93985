import numpy as np
import pytest
from numpy.testing import assert_allclose

from recsys.completion import als, cd, impute
from recsys.completion.finish import finish
from recsys.completion.problem import Problem
from recsys.completion.solvers import SOLVERS
from recsys.compute.threads import using_threads
from recsys.options.fitting import SOLVER_NAMES
from tests.planted import low_rank, observed

MATRIX = observed(3 + low_rank(60, 45, 3, 0), 0.4, 0.3, 0)


def quiet(done):
    pass


def estimate(users, items):
    return users[:, :1] + items[:, 0] + users[:, 1:] @ items[:, 1:].T


def test_the_settings_know_every_solver():
    assert tuple(SOLVERS) == SOLVER_NAMES


@pytest.mark.parametrize("name", ["bayes", "als", "cd", "impute"])
@pytest.mark.parametrize("sweeps", [None, 25])
def test_no_objective_rises(name, sweeps):
    objective = SOLVERS[name].fit(Problem(MATRIX, sweeps=sweeps), 5, 1.0, quiet).objective
    assert len(objective) > 3
    assert np.diff(objective).max() <= 1e-6
    assert objective[-1] < objective[0]


def test_als_and_cd_reach_the_same_objective_and_record_it_truly():
    problem = Problem(MATRIX, sweeps=400)
    y, seen = problem.standardised().toarray(), MATRIX.toarray() != 0
    shares = np.sqrt(seen.sum(0) / seen.sum(0).mean())
    solutions = [solver.fit(problem, 3, 2.0, quiet) for solver in (als, cd)]
    for found in solutions:
        error = np.sum((y - estimate(found.users, found.items))[seen] ** 2)
        size = np.sum(found.users**2) + np.sum(shares[:, None] * found.items**2)
        assert found.objective[-1] == pytest.approx((error + 2 * size) / seen.sum(), rel=1e-9)
    assert solutions[0].objective[-1] == pytest.approx(solutions[1].objective[-1], rel=1e-6)


def test_cd_with_one_side_fixed_converges_to_the_regression_coefficients():
    regressors = np.random.default_rng(0).normal(size=(4, 45))
    side = cd.Side(MATRIX, np.zeros((4, 60)), np.full(60, 0.5))
    for _ in range(200):
        for factor, regressor in enumerate(regressors):
            side.step(factor, regressor)
    for row in range(60):
        x, y = regressors[:, MATRIX[[row]].indices], MATRIX[[row]].data
        assert_allclose(
            side.coefficients[:, row], np.linalg.solve(x @ x.T + 0.5 * np.eye(4), x @ y), atol=1e-9
        )


def test_sparse_impute_equals_the_dense_algorithm():
    left, right, errors = impute.impute(MATRIX, 3, 20, quiet)
    values, seen = MATRIX.toarray(), MATRIX.toarray() != 0
    approximation = np.broadcast_to(values.sum(0) / seen.sum(0), values.shape)
    for error in errors:
        u, s, vt = np.linalg.svd(np.where(seen, values, approximation))
        approximation = u[:, :3] * s[:3] @ vt[:3]
        assert error == pytest.approx(np.mean((values - approximation)[seen] ** 2))
    assert_allclose(left @ right.T, approximation, atol=1e-7)


@pytest.mark.parametrize("name", SOLVERS)
def test_principal_axes_change_no_prediction_and_order_uncorrelated_factors(name):
    problem = Problem(MATRIX)
    solution = SOLVERS[name].fit(problem, 8, 4.0, quiet)
    factors = finish(problem, solution)
    assert_allclose(
        estimate(factors.users.means, factors.items),
        estimate(solution.users, solution.items),
        atol=1e-5,
    )
    for rows, counts in zip((factors.users.means, factors.items), problem.counts, strict=True):
        assert_allclose(counts @ rows[:, 1:] / counts.sum(), 0, atol=1e-6)
        covariance = np.cov(rows[:, 1:].T, fweights=counts, ddof=0)
        assert_allclose(covariance, np.diag(np.sort(covariance.diagonal())[::-1]), atol=1e-4)


def test_bayes_recovers_each_users_noise():
    deviations = np.where(np.arange(300) % 2, 0.3, 0.6)[:, None]
    problem = Problem(observed(low_rank(300, 400, 2, 0), 0.8, deviations, 0))
    factors = finish(problem, SOLVERS["bayes"].fit(problem, 2, 1.0, quiet))
    found = factors.spread * np.sqrt(factors.users.noise)
    assert_allclose([found[1::2].mean(), found[::2].mean()], [0.3, 0.6], rtol=0.1)


def test_bayes_in_blocks_of_users_ends_where_it_does_in_one(monkeypatch):
    """The noisy users all come last, so that the blocks differ."""
    deviations = np.repeat([0.2, 0.8], 150)[:, None]
    matrix = observed(low_rank(300, 100, 2, 0), 0.5, deviations, 0)
    whole = SOLVERS["bayes"].fit(Problem(matrix, sweeps=15), 3, 0, quiet)
    monkeypatch.setattr("recsys.compute.blocks.BLOCK_USERS", 50)
    cut = SOLVERS["bayes"].fit(Problem(matrix, sweeps=15), 3, 0, quiet)
    assert (np.diff(cut.objective) < 1e-6).all()
    assert cut.objective[-1] == pytest.approx(whole.objective[-1], abs=1e-3)
    assert np.allclose(cut.posterior.noise_precision, whole.posterior.noise_precision, rtol=0.03)


@pytest.mark.parametrize("blocks", [2, 10])
def test_a_warm_up_on_samples_of_users_comes_nearer_the_planted_values(monkeypatch, blocks):
    rng, sizes = np.random.default_rng(0), 0.8 / np.arange(1, 13) ** 0.7
    truth = rng.normal(size=(3000, 12)) * sizes @ rng.normal(size=(12, 600))
    matrix = observed(truth, 0.12, 0.5, 0)

    def error(**given):
        problem = Problem(matrix, embedding=0, as_given=True, **given)
        solution = SOLVERS["bayes"].fit(problem, 14, 0, quiet)
        return np.sqrt(np.mean((estimate(solution.users, solution.items) - truth) ** 2))

    monkeypatch.setattr("recsys.compute.blocks.BLOCK_USERS", 3000 // blocks)
    cold, settled = error(sweeps=2), error(sweeps=20)
    monkeypatch.setattr("recsys.completion.problem.LEAST_SAMPLE", 50_000)
    warm = error(rough=True)  # this too takes two whole sweeps
    assert warm < settled * 1.02 < cold
    assert error() < settled * 1.01


def test_bayes_gives_the_same_bits_on_any_number_of_threads(monkeypatch):
    monkeypatch.setattr("recsys.compute.blocks.BLOCK_USERS", 150)
    monkeypatch.setattr("recsys.compute.blocks._LEAST_WORK", 1)
    matrix, found = observed(low_rank(400, 200, 2, 0), 0.2, 0.3, 0), []
    for threads in (1, 3):
        with using_threads(threads):
            found.append(SOLVERS["bayes"].fit(Problem(matrix, sweeps=3), 20, 0, quiet).users)
    assert np.array_equal(*found)
