"""Baseline classifiers in the form that the audit takes.

A learner is a function ``(X, y, groups) -> predictor``, and a predictor is a function
``X -> probabilities``. A learner receives only training samples, so everything that it fits or
selects stays inside the fold. The learners here weight the classes equally. The logistic regression
and the trees also take other ``sample_weights``.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

from speechlab.evaluation.confounders.adjustment import compute_overlap_weights
from speechlab.evaluation.cross_validation import (
    Learner,
    Predictor,
    assign_group_folds,
    compute_balanced_weights,
    select_rows,
)
from speechlab.evaluation.linear_model import LinearModel, one_hot_encode
from speechlab.evaluation.predictions import compute_weighted_auc

# Inner scores that agree to this many decimals are tied, and the first candidate is selected.
_SCORE_DECIMALS = 6


def logistic(c: float = 0.1, columns: Sequence[str] | None = None) -> Learner:
    """Make a logistic regression on standardized columns.

    Parameters
    ----------
    c : float, default=0.1
        Inverse strength of the L2 penalty.
    columns : sequence of str, optional
        The columns to use. By default, all.

    Returns
    -------
    learner : callable
        Its predictor is a `LinearModel`.
    """

    def fit(
        X: pd.DataFrame, y: NDArray, groups: NDArray, sample_weights: NDArray | None = None
    ) -> Predictor:
        if columns is not None:
            X = X[list(columns)]
        return LinearModel.fit_logistic(X, y, groups, c=c, sample_weights=sample_weights)

    return fit


def make_forest(seed: int = 0, *, min_leaf_size: int = 1, tree_count: int = 100) -> Learner:
    """Make a random forest.

    Parameters
    ----------
    seed : int, default=0
        Seed for the bootstrap samples and the splits.
    min_leaf_size : int, default=1
        Minimum number of samples in a leaf.
    tree_count : int, default=100
        Number of trees.

    Returns
    -------
    learner : callable
    """
    forest = RandomForestClassifier(tree_count, min_samples_leaf=min_leaf_size, random_state=seed)
    return _wrap_estimator(forest)


def make_boosting(seed: int = 0) -> Learner:
    """Make gradient-boosted trees, with a depth and learning rate that suit small tables.

    Parameters
    ----------
    seed : int, default=0
        Seed for the binning.

    Returns
    -------
    learner : callable
    """
    boosting = HistGradientBoostingClassifier(
        max_depth=3,
        learning_rate=0.05,
        min_samples_leaf=10,
        max_bins=32,
        early_stopping=False,
        random_state=seed,
    )
    return _wrap_estimator(boosting)


def make_constant(class_index: int) -> Learner:
    """Make a classifier that predicts one class for every input.

    Parameters
    ----------
    class_index : int
        The class that gets a probability of 1.

    Returns
    -------
    learner : callable
    """

    def fit(X: Any, y: NDArray, groups: NDArray) -> Predictor:
        probabilities = np.eye(y.max() + 1)[class_index]
        return lambda X_test: np.tile(probabilities, (len(X_test), 1))

    return fit


def balance_confounders(learner: Callable[..., Predictor], confounders: pd.DataFrame) -> Learner:
    """Make a learner train with overlap weights, under which the confounders predict nothing.

    The weights are fitted on the training samples, and the predictor needs no confounder.

    Parameters
    ----------
    learner : callable
        From `logistic`, `make_forest` or `make_boosting`.
    confounders : DataFrame of shape (n_recordings, n_confounders)
        Indexed as the learner's `X` is. Without columns, the learner is unchanged.

    Returns
    -------
    learner : callable
    """
    if confounders.empty:
        return learner

    def fit(X: pd.DataFrame, y: NDArray, groups: NDArray) -> Predictor:
        sample_weights = compute_balanced_weights(y, groups)
        sample_weights = sample_weights * compute_overlap_weights(confounders.loc[X.index], y)
        class_totals = np.bincount(y, sample_weights)
        sample_weights *= len(y) / len(class_totals) / class_totals[y]
        return learner(X, y, groups, sample_weights)

    return fit


class LearnerSelector:
    """A learner that selects a candidate by AUC in an inner cross-validation, and refits it.

    Parameters
    ----------
    candidates : mapping of str to callable
        The learners to compare, by name.
    folds : int, default=3
        Number of inner folds of speakers.
    seed : int, default=0
        Seed for the inner folds.
    confounders : DataFrame of shape (n_recordings, n_confounders), optional
        Indexed as `X` is. If given, the AUC has overlap weights, so that a candidate gains nothing
        from predicting them.

    Attributes
    ----------
    selected_names : list of str
        The candidate that each call selected.
    """

    def __init__(
        self,
        candidates: Mapping[str, Learner],
        *,
        folds: int = 3,
        seed: int = 0,
        confounders: pd.DataFrame | None = None,
    ) -> None:
        self.candidates = candidates
        self.folds = folds
        self.seed = seed
        self.confounders = confounders
        self.selected_names: list[str] = []

    def __call__(self, X: Any, y: NDArray, groups: NDArray) -> Predictor:
        """Fit the best candidate on all of `X`.

        Parameters
        ----------
        X : DataFrame or ndarray
            One row per sample.
        y : ndarray of shape (n_samples,)
            Class indices.
        groups : ndarray of shape (n_samples,)
            The speaker of each sample.

        Returns
        -------
        predictor : callable
            Maps samples to probabilities of shape (n_samples, n_classes).
        """
        fold_indices = assign_group_folds(y, groups, n_splits=self.folds, random_state=self.seed)
        overlap_weights = np.ones(len(y))
        if self.confounders is not None and not self.confounders.empty:
            overlap_weights = compute_overlap_weights(self.confounders.loc[X.index], y)
        total_aucs = dict.fromkeys(self.candidates, 0.0)
        for fold_index in range(self.folds):
            test_mask = fold_indices == fold_index
            has_every_class = set(y[test_mask]) == set(y[~test_mask]) == set(y)
            if has_every_class:
                aucs = self._score_candidates(X, y, groups, overlap_weights, test_mask)
                for name, auc in aucs.items():
                    total_aucs[name] += auc

        best_name = max(total_aucs, key=lambda name: round(total_aucs[name], _SCORE_DECIMALS))
        self.selected_names.append(best_name)
        return self.candidates[best_name](X, y, groups)

    def _score_candidates(
        self, X: Any, y: NDArray, groups: NDArray, overlap_weights: NDArray, test_mask: NDArray
    ) -> dict[str, float]:
        """Compute each candidate's one-versus-rest AUC on one fold, summed over the classes."""
        train_mask = ~test_mask
        y_test = y[test_mask]
        weights = compute_balanced_weights(y_test, groups[test_mask]) * overlap_weights[test_mask]
        aucs = {}
        for name, learner in self.candidates.items():
            predictor = learner(select_rows(X, train_mask), y[train_mask], groups[train_mask])
            probabilities = predictor(select_rows(X, test_mask))
            aucs[name] = sum(
                compute_weighted_auc(y_test == class_index, scores, weights[np.newaxis]).item()
                for class_index, scores in enumerate(probabilities.T)
            )
        return aucs


def _wrap_estimator(estimator: ClassifierMixin) -> Learner:
    """Convert a scikit-learn classifier that accepts NaN and sample weights to a learner."""

    def fit(
        X: pd.DataFrame, y: NDArray, groups: NDArray, sample_weights: NDArray | None = None
    ) -> Predictor:
        X = one_hot_encode(X).dropna(axis=1, how="all")
        columns = list(X.columns)
        if sample_weights is None:
            sample_weights = compute_balanced_weights(y, groups)
        fitted = clone(estimator).fit(X.to_numpy(), y, sample_weights)
        return lambda X_test: fitted.predict_proba(one_hot_encode(X_test, columns).to_numpy())

    return fit
