"""Each kernel against its plain NumPy twin."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from recsys.compute import slabs
from recsys.compute.blocks import Block, LocalRows, multiply, partition
from recsys.compute.halfsweep import Prior, half_sweep, means_of, new_table, table_of
from recsys.compute.residuals import residuals
from recsys.compute.svd import rough_right_vectors, truncated_svd
from tests.planted import low_rank, observed


def certain(factors):
    return table_of(np.pad(factors, ((0, 0), (1, 0))))


@settings(max_examples=30)
@given(st.integers(1, 200), st.integers(1, 90), st.integers(0, 140), st.floats(0, 1))
def test_products_equal_dense_ones(rows, columns, width, share):
    matrix = observed(np.zeros((rows, columns)), share, 1, rows)
    dense = np.random.default_rng(width).normal(size=(columns, width))
    assert_allclose(multiply(LocalRows(matrix), dense), matrix.toarray() @ dense, atol=1e-4)
    pattern = matrix.toarray() != 0
    assert_allclose(multiply(LocalRows(matrix), dense, pattern=True), pattern @ dense, atol=1e-4)


def test_long_rows_are_tiled_to_the_same_product():
    matrix = observed(np.zeros((70, 9000)), 0.1, 1, 0)
    dense = np.random.default_rng(0).normal(size=(9000, 5))
    assert len(Block.of(matrix).bounds) > 2
    assert_allclose(multiply(LocalRows(matrix), dense), matrix.toarray() @ dense, atol=1e-3)


@given(st.lists(st.integers(0, 50_000), min_size=1, max_size=700))
def test_every_row_is_in_one_block(counts):
    assert sorted(np.concatenate(partition(np.array(counts)))) == list(range(len(counts)))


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

    other, table = slabs.cut(slabs.pack(moments_of(means, covariances))), new_table(150, rank)
    totals = half_sweep(
        *(LocalRows(matrix), other, table, features, prior),
        row_weights=row_weights,
        column_weights=column_weights,
    )

    solved = []
    for row, (seen, y) in enumerate((matrix[[u]].indices, matrix[[u]].data) for u in range(150)):
        weights = np.full(len(y), row_weights[row]) if weigh == "rows" else column_weights[seen]
        known = means[seen], covariances[seen]
        solved.append(dense_row(y, weights, *known, prior.precision, features[row] @ prior.weights))
    m, s, errors = map(np.array, zip(*solved, strict=True))
    rated = np.diff(matrix.indptr) > 0
    assert not rated.all()
    assert_allclose(means_of(table, rank), m, atol=2e-5)
    assert_allclose(
        slabs.unpack(slabs.join(table, slabs.packed_size(rank + 2))), moments_of(m, s), atol=5e-5
    )
    assert_allclose(totals.second_moment, m[rated].T @ m[rated] + s[rated].sum(0), atol=1e-3)
    assert_allclose(totals.cross, features[rated].T @ m[rated], atol=1e-3)
    assert_allclose(totals.log_determinant, np.linalg.slogdet(s[rated])[1].sum(), rtol=1e-5)
    if weigh == "rows":
        assert_allclose(totals.errors, errors, rtol=1e-4, atol=1e-4)


def test_without_covariances_it_is_ridge_regression():
    matrix, factors = observed(low_rank(20, 30, 3, 0), 0.5, 0.3, 0), low_rank(30, 4, 4, 1)
    table, prior = new_table(20, 4), Prior(np.zeros((0, 5)), 3 * np.eye(5))
    nothing = np.empty((20, 0), np.float32)
    half_sweep(LocalRows(matrix), certain(factors), table, nothing, prior, covariances=False)
    for row, mean in enumerate(means_of(table, 4)):
        z = np.column_stack([np.ones(30), factors])[matrix[[row]].indices]
        assert_allclose(
            mean, np.linalg.solve(z.T @ z + 3 * np.eye(5), z.T @ matrix[[row]].data), atol=1e-5
        )
    assert_allclose(table[0, :, 6], table[0, :, 1] ** 2, atol=1e-6)


def test_an_overshoot_goes_past_the_solution_by_its_share_of_the_step():
    rows = LocalRows(observed(low_rank(90, 30, 3, 0), 0.5, 0.3, 0))
    other, before = certain(low_rank(30, 4, 4, 1)), low_rank(90, 4, 4, 2)
    rest = np.empty((90, 0), np.float32), Prior(np.zeros((0, 5)), 3 * np.eye(5))
    exact, further = certain(before), certain(before)
    start = means_of(exact, 4)
    half_sweep(rows, other, exact, *rest)
    half_sweep(rows, other, further, *rest, overshoot=0.6)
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
