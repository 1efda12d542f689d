"""Cross-validation in which no group, usually a speaker, is in both the training and test data."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from speechlab.progress import show_progress

# A predictor maps X to class probabilities (n_samples, n_classes), or to ratings (n_samples,).
Predictor = Callable[[Any], NDArray]
# A learner fits a predictor to (X, y, groups).
Learner = Callable[[Any, NDArray, NDArray], Predictor]

_VALIDATION_SPLIT_COUNT = 5


def assign_group_folds(
    y: ArrayLike, groups: ArrayLike, *, n_splits: int = 5, random_state: int = 0
) -> NDArray:
    """Assign samples to stratified folds with non-overlapping groups.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        Class labels. A group with several labels is stratified by its rarest label.
    groups : array-like of shape (n_samples,)
        Speaker identifier of each sample.
    n_splits : int, default=5
        Number of folds.
    random_state : int, default=0
        Seed for the order of the groups.

    Returns
    -------
    fold_indices : ndarray of shape (n_samples,)
        The fold in which each sample is tested.
    """
    samples = pd.DataFrame({"label": np.asarray(y), "group": np.asarray(groups)})
    pairs = samples.drop_duplicates().sample(frac=1, random_state=random_state)
    pairs["class_size"] = pairs.label.map(pairs.label.value_counts())

    # Round-robin assignment, one class after another, spreads each class evenly over the folds.
    ordered_groups = pairs.sort_values(["class_size", "label"], kind="stable").group.unique()
    fold_by_group = pd.Series(np.arange(len(ordered_groups)) % n_splits, ordered_groups)
    return samples.group.map(fold_by_group).to_numpy()


def make_validation_mask(y: ArrayLike, groups: ArrayLike, *, random_state: int = 0) -> NDArray:
    """Select about a fifth of the groups as validation data for early stopping.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        Class labels.
    groups : array-like of shape (n_samples,)
        Speaker identifier of each sample.
    random_state : int, default=0
        Seed for the order of the groups.

    Returns
    -------
    validation_mask : ndarray of bool, shape (n_samples,)
        All False if the selection would leave a class with no training sample.
    """
    y = np.asarray(y)
    fold_indices = assign_group_folds(
        y, groups, n_splits=_VALIDATION_SPLIT_COUNT, random_state=random_state
    )
    validation_mask = fold_indices == _VALIDATION_SPLIT_COUNT - 1
    if set(y[~validation_mask]) != set(y):
        return np.zeros(len(y), bool)
    return validation_mask


def compute_balanced_weights(y: ArrayLike, groups: ArrayLike) -> NDArray[np.float32]:
    """Compute sample weights that balance the classes, and the groups within each class.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        Class labels.
    groups : array-like of shape (n_samples,)
        Speaker identifier of each sample.

    Returns
    -------
    sample_weights : ndarray of shape (n_samples,)
        Weights with a mean of 1.
    """
    samples = pd.DataFrame({"label": np.asarray(y), "group": np.asarray(groups)})
    samples_per_group = samples.groupby(["label", "group"]).label.transform("size")
    groups_per_class = samples.groupby("label").group.transform("nunique")
    weights = 1 / (samples_per_group * groups_per_class)
    return (weights / weights.mean()).to_numpy(np.float32)


def cross_validate_by_group(
    learner: Learner, X: Any, y: NDArray, groups: NDArray, fold_indices: NDArray
) -> NDArray:
    """Predict each sample with a model that is fitted on the other folds.

    Parameters
    ----------
    learner : callable
        Called as ``learner(X_train, y_train, groups_train)``; returns a predictor.
    X : DataFrame or ndarray of shape (n_samples, ...)
        Model inputs.
    y : ndarray of shape (n_samples,)
        Class indices or ratings.
    groups : ndarray of shape (n_samples,)
        Speaker identifier of each sample.
    fold_indices : ndarray of shape (n_samples,)
        From `assign_group_folds`.

    Returns
    -------
    predictions : ndarray of shape (n_samples, n_classes) or (n_samples,)
        Out-of-fold predictions, in the order of `X`.
    """
    test_indices = []
    fold_predictions = []
    for fold_index in show_progress(np.unique(fold_indices).tolist(), "Folds"):
        test_mask = fold_indices == fold_index
        train_mask = ~test_mask
        predictor = learner(select_rows(X, train_mask), y[train_mask], groups[train_mask])
        # Copied, because a predictor may reuse its output buffer in the next fold.
        fold_predictions.append(np.array(predictor(select_rows(X, test_mask)), float))
        test_indices.append(np.flatnonzero(test_mask))
    return np.concatenate(fold_predictions)[np.argsort(np.concatenate(test_indices))]


def select_rows(X: Any, mask: NDArray) -> Any:
    """Select the rows of a DataFrame or an array by a boolean mask."""
    return X.iloc[mask] if isinstance(X, pd.DataFrame) else X[mask]
