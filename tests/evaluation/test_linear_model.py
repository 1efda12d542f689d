import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from speechlab.evaluation.linear_model import LinearModel
from speechlab.storage.arrays import load_arrays, save_arrays


@pytest.fixture
def X(rng):
    return pd.DataFrame(rng.normal(5, 3, (60, 4)), columns=list("abcd"))


def save_and_load(model, path):
    save_arrays(path, model.to_arrays(), {}, kind="linear model")
    return LinearModel.from_arrays(load_arrays(path, kind="linear model")[0])


@pytest.mark.parametrize("class_count", [2, 3])
def test_stored_logistic_model_matches_scikit_learn(X, tmp_path, class_count):
    y = np.arange(60) % class_count
    X["a"] += 3 * y
    model = LinearModel.fit_logistic(X, y, np.arange(60), c=0.5)
    expected = make_pipeline(StandardScaler(), LogisticRegression(C=0.5)).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(save_and_load(model, tmp_path / "m.npz")(X), expected, atol=0.01)


def test_stored_ridge_model_matches_scikit_learn(X, tmp_path):
    y = X.sum(axis=1).to_numpy()
    X.loc[::7, "b"] = np.nan
    model = LinearModel.fit_ridge(X, y, alpha=3)
    pipeline = make_pipeline(SimpleImputer(), StandardScaler(), Ridge(3)).fit(X, y)
    X_test = 10 * X
    predicted = save_and_load(model, tmp_path / "m.npz")(X_test)
    np.testing.assert_allclose(predicted, pipeline.predict(X_test))
