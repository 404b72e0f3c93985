import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal
from sklearn.datasets import load_wine

from recsys import RecsysError, complete
from recsys.tables.gaussian import Gaussian, fit_gaussian
from recsys.tables.low_rank import LowRank


def hide(truth, share=0.2):
    holes = np.random.default_rng(0).random(truth.shape) < share
    return np.where(holes, np.nan, truth), holes


def rmse(fills, truth, holes):
    return np.sqrt(np.mean(((fills - truth) / truth.std(axis=0))[holes] ** 2))


def correlated(rows, columns, rank, noise=0.3):
    rng = np.random.default_rng(1)
    signal = rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns))
    return signal + rng.normal(0, noise, signal.shape)


def test_both_models_give_the_textbook_conditional():
    rng = np.random.default_rng(0)
    mean, loadings = rng.normal(size=6), rng.normal(size=(2, 6))
    covariance = loadings.T @ loadings + 0.3 * np.eye(6)
    rows, holes = hide(rng.normal(size=(40, 6)), 0.5)
    for model in Gaussian(mean, np.linalg.inv(covariance)), LowRank(mean, loadings, 0.3):
        for row, h, fills, variances in zip(rows, holes, *model.predict(rows), strict=True):
            gain = np.linalg.solve(covariance[~h][:, ~h], covariance[~h][:, h]).T
            assert_allclose(fills[h], mean[h] + gain @ (row - mean)[~h])
            assert_allclose(
                variances[h], np.diag(covariance[h][:, h] - gain @ covariance[~h][:, h])
            )


@pytest.mark.parametrize("rank", [None, 2])
def test_em_climbs_the_likelihood_of_the_known_cells(rank):
    truth = correlated(300, 5, 2)
    rows, holes = hide(truth)
    gaussian, objective = fit_gaussian(rows, 0, rank)
    covariance = np.linalg.inv(gaussian.precision)
    likelihood = sum(
        multivariate_normal(gaussian.mean[k], covariance[k][:, k]).logpdf(row[k])
        for row, k in zip(rows, ~holes, strict=True)
    )
    assert objective[-1] == pytest.approx(-likelihood / (~holes).sum() - np.log(2 * np.pi) / 2)
    assert (np.diff(objective) < 0).all()
    assert_allclose(covariance, np.cov(truth.T), atol=0.15)


def test_a_real_table_is_filled_better_than_by_iterative_regression():
    truth = load_wine().data
    rows, holes = hide(truth)
    done = complete(rows)
    assert rmse(done.values, truth, holes) < 0.77  # scikit-learn's IterativeImputer gives 0.792
    assert 0.75 < ((done.low <= truth) & (truth <= done.high))[holes].mean() < 0.86
    assert (np.nanmin(rows, axis=0) <= done.low).all()
    assert (done.high <= np.nanmax(rows, axis=0)).all()
    assert_array_equal(done.transform(rows), done.values)
    assert_array_equal(complete(rows).values, done.values)
    assert repr(done).startswith(f"Completion({holes.sum()} holes, gaussian at rank 12, held-out")


def test_a_curve_is_followed_in_new_rows_too():
    x = np.random.default_rng(1).uniform(-1, 1, 500)
    done = complete(hide(np.column_stack([x, x**2]), 0.1)[0])
    fills = done.transform(np.array([[-0.9, np.nan], [0, np.nan], [0.5, np.nan]]))
    assert_allclose(fills[:, 1], [0.81, 0, 0.25], atol=0.06)


def test_an_exact_relation_survives_columns_of_noise():
    rng = np.random.default_rng(0)
    cm = rng.normal(170, 10, 100)
    table = np.column_stack([cm, cm / 2.54, rng.normal(size=(100, 6))])
    middling = np.argsort(cm)[5:-5:9]
    table[middling, 1] = np.nan
    assert_allclose(complete(table).values[:, 1], cm / 2.54, atol=0.1)


def test_a_nearly_empty_row_gets_the_mean_and_a_wide_interval():
    table = correlated(200, 4, 1, 0.1) * 500 + 4200
    table[0], table[1, 0] = np.nan, np.nan
    done = complete(table)
    assert_allclose(done.values[0], np.nanmean(table, axis=0), atol=30)
    widths = done.high - done.low
    assert widths[0, 0] > 2 * widths[1, 0] > widths[2, 0] == 0
    assert done.fills().row(4)[:3] == (2, "2", "column 1")


def test_many_columns_go_to_bayes_with_honest_intervals():
    truth = correlated(30, 900, 2)
    rows, holes = hide(truth)
    done = complete(rows)
    assert (done.solver, [*done.tried]) == ("bayes", ["bayes"])
    assert rmse(done.values, truth, holes) < 0.5  # the planted signal itself gives 0.46
    assert rmse(done.transform(rows), truth, holes) < 0.5
    assert 0.75 < ((done.low <= truth) & (truth <= done.high))[holes].mean() < 0.85
    with pytest.raises(RecsysError, match="too long"):
        complete(rows, solver="gaussian")


def test_errors_by_column_are_in_its_own_units(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    frame = pl.DataFrame({"x": x, "<i>": 1000 * x + rng.normal(0, 100, 400), "z": 5 * x[::-1]})
    done = complete(frame.with_columns(pl.col("x").shift(1).shift(-1)))
    assert done.column_errors["holes"].to_list() == [1, 0, 0]
    assert_allclose(done.column_errors["mean_rmse"], [1, 1000, 5], rtol=0.1)
    assert_allclose(done.column_errors["rmse"], [0.1, 100, 5], rtol=0.25)
    done.write_report(tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "&lt;i&gt;" in page
    assert "<i>" not in page


def test_a_fit_that_stops_at_its_cap_says_so():
    rows = hide(correlated(40, 5, 2), 0.4)[0]
    capped = complete(rows, 3, solver="impute")
    assert not capped.converged
    assert "cap" in capped.sentences()[1]
    assert complete(rows).converged


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("seed", range(15))
def test_odd_little_tables_are_filled_within_their_ranges(seed, raw):
    rng = np.random.default_rng(seed)
    shape = rng.choice([2, 3, 8, 30]), rng.choice([1, 2, 5, 55], p=[0.3, 0.3, 0.3, 0.1])
    table = rng.integers(0, rng.choice([1, 2, 6], shape[1]), shape) * 10.0 ** rng.integers(-9, 9)
    table[1:][rng.random(shape)[1:] < rng.random()] = np.nan
    done = complete(table, raw=raw, missing="none")
    ends = np.nanmin(table, axis=0), done.low, done.values, done.high, np.nanmax(table, axis=0)
    assert (np.diff(np.broadcast_arrays(*ends), axis=0) >= 0).all()
