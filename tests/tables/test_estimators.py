import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import decomposition
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from recsys.estimators import PCA, Completer


@pytest.fixture(scope="module")
def wine():
    return load_wine(return_X_y=True, as_frame=True)


def with_holes(frame):
    return frame.mask(np.random.default_rng(0).random(frame.shape) < 0.1)


@estimator_checks.parametrize_with_checks([PCA(), Completer()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [PCA(), Completer()])
def test_its_checks_of_names_and_frames(estimator):
    for name in "transformer_get_feature_names_out_pandas", "dataframe_column_names_consistency":
        getattr(estimator_checks, f"check_{name}")(type(estimator).__name__, estimator)


def test_unscaled_it_is_scikit_learns_pca(wine):
    table = wine[0].to_numpy()
    ours, theirs = PCA(3, scale=False).fit(table[::2]), decomposition.PCA(3).fit(table[::2])
    for name in "components_", "mean_", "explained_variance_", "explained_variance_ratio_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-6)
    scores = ours.transform(table[1::2])
    assert_allclose(scores, theirs.transform(table[1::2]), atol=1e-5)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-5)


@pytest.mark.parametrize("trained_with_holes", [False, True])
def test_new_rows_with_holes_land_near_their_whole_selves(wine, trained_with_holes):
    old, new = wine[0][::2], wine[0][1::2]
    fitted = (
        PCA(2).set_output(transform="pandas").fit(with_holes(old) if trained_with_holes else old)
    )
    scores, whole = fitted.transform(with_holes(new)), fitted.transform(new)
    assert ([*scores], [*scores.index]) == (["PC1", "PC2"], [*new.index])
    assert fitted.result_.columns == [*old]
    assert ((scores - whole).std() < 0.2 * whole.std()).all()


def test_a_pipeline_under_a_grid_search(wine):
    pipeline = make_pipeline(Completer(), PCA(), LogisticRegression())
    search = GridSearchCV(pipeline, {"pca__n_components": [1, "auto"]}, cv=3, error_score="raise")
    search.fit(with_holes(wine[0]), wine[1])
    assert search.best_params_ == {"pca__n_components": "auto"}
    assert search.best_score_ > 0.87  # one component gives 0.81


@pytest.mark.parametrize("shape", [(60, 8), (6, 8)])
@pytest.mark.parametrize("count", [0.8, 2])
def test_a_share_of_the_variance_and_the_attributes_are_scikit_learns(shape, count):
    rows = np.random.default_rng(0).normal(size=shape) * np.arange(1, 9)
    ours, theirs = PCA(count, scale=False).fit(rows), decomposition.PCA(count).fit(rows)
    for name in ("n_components_", "n_samples_", "singular_values_", "noise_variance_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name))
