"""Each kernel against its plain NumPy twin."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from recsys.compute import slabs
from recsys.compute.blocks import Block, Grid
from recsys.compute.halfsweep import (
    Prior,
    add_item_sums,
    means_of,
    solve_rows,
    sum_columns,
    table_of,
    user_sums,
)
from recsys.compute.residuals import residuals
from recsys.compute.svd import rough_right_vectors, truncated_svd
from recsys.compute.threads import using_threads
from tests.planted import low_rank, observed


def certain(factors):
    return table_of(np.pad(factors, ((0, 0), (1, 0))))


@settings(max_examples=30)
@given(st.integers(1, 200), st.integers(1, 90), st.integers(0, 140), st.floats(0, 1))
def test_products_equal_dense_ones(rows, columns, width, share):
    matrix = observed(np.zeros((rows, columns)), share, 1, rows)
    dense = np.random.default_rng(width).normal(size=(columns, width))
    assert_allclose(Block.of(matrix).times(dense), matrix.toarray() @ dense, atol=1e-4)
    pattern, grid = matrix.toarray() != 0, Grid(matrix)
    assert_allclose(image := grid.users.sums(dense), pattern @ dense, atol=1e-4)
    assert_allclose(grid.items.sums(image), pattern.T @ image, rtol=1e-4, atol=1e-2)
    assert np.array_equal(grid.items.counts, pattern.sum(axis=0))


def test_sums_are_the_same_bits_whatever_the_blocks_and_threads(monkeypatch):
    matrix, dense = observed(np.zeros((300, 300)), 0.2, 1, 0), low_rank(300, 200, 9, 0)
    whole = Grid(matrix)
    wanted = whole.users.sums(dense), whole.items.sums(dense)
    monkeypatch.setattr("recsys.compute.blocks.BLOCK_USERS", 70)
    monkeypatch.setattr("recsys.compute.blocks._LEAST_WORK", 1)
    with using_threads(3):
        cut = Grid(matrix)
        assert len(cut.blocks) == 5
        assert np.array_equal((cut.users.sums(dense), cut.items.sums(dense)), wanted)


def dense_row(y, weights, means, covariances, precision, prior_mean):
    """One row's posterior and expected squared error, from the equations in the docs."""
    z = np.column_stack([np.ones(len(y)), means[:, 1:]])
    rest, c, g = y - means[:, 0], covariances.copy(), covariances[:, 0].copy()
    c[:, 0], c[:, :, 0], g[:, 0] = 0, 0, 0
    outer, pulls = z[:, :, None] * z[:, None] + c, rest[:, None] * z - g
    covariance = np.linalg.inv(precision + np.tensordot(weights, outer, 1))
    mean = covariance @ (precision @ prior_mean + weights @ pulls)
    error = rest @ rest + covariances[:, 0, 0].sum() - 2 * mean @ pulls.sum(0)
    return mean, covariance, error + np.sum((np.outer(mean, mean) + covariance) * outer.sum(0))


def moments_of(means, covariances):
    order = [*range(1, means.shape[1]), 0]
    t = np.column_stack([np.ones(len(means)), means[:, order]])
    return t[:, :, None] * t[:, None] + np.pad(
        covariances[:, order][:, :, order], ((0, 0), (1, 0), (1, 0))
    )


@pytest.mark.parametrize("rank", [0, 1, 7, 32, 70])
@pytest.mark.parametrize("weigh", ["rows", "columns"])
def test_a_half_sweep_equals_a_dense_solve(rank, weigh):
    rng, size = np.random.default_rng(rank), rank + 1
    matrix = observed(np.zeros((150, 40)), np.linspace(0, 0.9, 150)[:, None], 1, rank)
    means, roots = rng.normal(0, 0.4, (40, size)), rng.normal(0, 0.3 / size, (41, size, size))
    *covariances, extra = roots @ roots.transpose(0, 2, 1)
    covariances, features = np.array(covariances), rng.normal(size=(150, 3)).astype(np.float32)
    prior = Prior(rng.normal(0, 0.2, (3, size)), 2 * np.eye(size) + 9 * extra)
    row_weights = rng.uniform(0.5, 2, 150) if weigh == "rows" else None
    column_weights = rng.uniform(0.5, 2, 40).astype(np.float32) if weigh == "columns" else None

    other, counts = slabs.cut(slabs.pack(moments_of(means, covariances))), np.diff(matrix.indptr)
    if weigh == "rows":
        sums = user_sums(Block.of(matrix), other, rank)
    else:  # the rows are items
        sums = slabs.zeros(150, sum_columns(rank))
        add_item_sums(Block.of(matrix.T.tocsr()), other, sums, column_weights)
    own = row_weights if weigh == "rows" else 1
    table, totals, found_errors = solve_rows(sums, counts, features, prior, own)

    solved = []
    for row, (seen, y) in enumerate((matrix[[u]].indices, matrix[[u]].data) for u in range(150)):
        weights = np.full(len(y), row_weights[row]) if weigh == "rows" else column_weights[seen]
        known = means[seen], covariances[seen]
        solved.append(dense_row(y, weights, *known, prior.precision, features[row] @ prior.weights))
    m, s, errors = map(np.array, zip(*solved, strict=True))
    rated = np.diff(matrix.indptr) > 0
    assert not rated.all()
    assert_allclose(means_of(table, rank), m, atol=2e-5)
    unpacked = slabs.join(table, slabs.packed_size(rank + 2))[:, slabs.places(rank + 2)]
    assert_allclose(unpacked, moments_of(m, s), atol=5e-5)
    assert_allclose(totals.second_moment, m[rated].T @ m[rated] + s[rated].sum(0), atol=1e-3)
    assert_allclose(totals.cross, features[rated].T @ m[rated], atol=1e-3)
    assert_allclose(totals.log_determinant, np.linalg.slogdet(s[rated])[1].sum(), rtol=1e-5)
    if weigh == "rows":
        assert_allclose(found_errors + Block.of(matrix).squares, errors, rtol=1e-4, atol=1e-4)


def test_without_covariances_it_is_ridge_regression():
    matrix, factors = observed(low_rank(20, 30, 3, 0), 0.5, 0.3, 0), low_rank(30, 4, 4, 1)
    block, prior = Block.of(matrix), Prior(np.zeros((0, 5)), 3 * np.eye(5))
    given = user_sums(block, certain(factors), 4), block.counts, np.empty((20, 0), np.float32)
    table = solve_rows(*given, prior, covariances=False).table
    for row, mean in enumerate(means_of(table, 4)):
        z = np.column_stack([np.ones(30), factors])[matrix[[row]].indices]
        assert_allclose(
            mean, np.linalg.solve(z.T @ z + 3 * np.eye(5), z.T @ matrix[[row]].data), atol=1e-5
        )
    assert_allclose(table[0, :, 6], table[0, :, 1] ** 2, atol=1e-6)


def test_an_overshoot_goes_past_the_solution_by_its_share_of_the_step():
    block = Block.of(observed(low_rank(90, 30, 3, 0), 0.5, 0.3, 0))
    other, start = certain(low_rank(30, 4, 4, 1)), low_rank(90, 5, 4, 2)
    rest = block.counts, np.empty((90, 0), np.float32), Prior(np.zeros((0, 5)), 3 * np.eye(5))
    exact = solve_rows(user_sums(block, other, 4), *rest).table
    further = solve_rows(user_sums(block, other, 4), *rest, overshoot=0.6, earlier=start).table
    assert_allclose(means_of(further, 4), start + 1.6 * (means_of(exact, 4) - start), atol=1e-5)


def test_residuals_equal_dense_ones():
    matrix, left, right = (
        observed(np.ones((1500, 20)), 0.3, 1, 0),
        low_rank(1500, 3, 3, 1),
        low_rank(20, 3, 3, 2),
    )
    expected = (matrix.toarray() - left @ right.T) * (matrix.toarray() != 0)
    assert_allclose(residuals(matrix, left, right).toarray(), expected, atol=1e-12)


@pytest.mark.parametrize("shape", [(90, 60), (60, 90), (50, 4)])
def test_truncated_svds_equal_lapacks(shape):
    matrix = observed(low_rank(*shape, 3, 0), 1, 0.1, 0)
    u, s, vt = np.linalg.svd(matrix.toarray())
    left, values, right = truncated_svd(matrix, 3)
    assert_allclose(left * values @ right.T, u[:, :3] * s[:3] @ vt[:3], atol=1e-8)
    rough = rough_right_vectors(lambda x: matrix.T @ (matrix @ x), shape[1], 3, 6, 0)
    assert_allclose(rough @ rough.T, vt[:3].T @ vt[:3], atol=1e-3)
