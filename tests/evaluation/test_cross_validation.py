import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from speechlab.evaluation import cross_validation


@given(st.integers(2, 6), st.integers(0, 999))
def test_assign_group_folds_keeps_groups_whole_and_classes_even(n_splits, seed):
    groups = np.random.default_rng(seed).integers(40, size=150)
    samples = pd.DataFrame({"group": groups, "label": groups % 3})
    samples["fold"] = cross_validation.assign_group_folds(
        samples.label, samples.group, n_splits=n_splits, random_state=seed
    )
    assert (samples.groupby("group").fold.nunique() == 1).all()
    unique_groups = samples.drop_duplicates()
    counts = pd.crosstab(unique_groups.label, unique_groups.fold)
    assert (counts.max(axis=1) - counts.min(axis=1) <= 1).all()


def test_cross_validate_by_group_matches_scikit_learn(rng):
    X = rng.normal(size=(40, 3))
    y = rng.normal(size=40)
    groups = rng.integers(12, size=40)
    fold_indices = groups % 4

    def fit(X_train, y_train, groups_train):
        assert len(set(groups_train % 4)) == 3
        return LinearRegression().fit(X_train, y_train).predict

    predicted = cross_validation.cross_validate_by_group(fit, X, y, groups, fold_indices)
    expected = cross_val_predict(LinearRegression(), X, y, cv=PredefinedSplit(fold_indices))
    np.testing.assert_allclose(predicted, expected)


def test_compute_balanced_weights_balances_classes_and_groups():
    weights = cross_validation.compute_balanced_weights(list("aaab"), list("xxyz"))
    assert weights.tolist() == pytest.approx([0.5, 0.5, 1, 2])
