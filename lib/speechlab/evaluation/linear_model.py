"""Logistic and ridge regression on standardized columns, stored as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from speechlab.evaluation.cross_validation import compute_balanced_weights

# A classifier's standardized inputs are clipped to this, so that one outlier cannot decide.
_MAX_Z_SCORE = 5
_MIN_STANDARD_DEVIATION = 1e-9


def one_hot_encode(X: pd.DataFrame, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """Replace each text column by a 0/1 column per value, named ``column=value``.

    Parameters
    ----------
    X : DataFrame of shape (n_samples, n_columns)
        Numeric and text columns.
    columns : sequence of str, optional
        The encoded columns of the training data, to which the result is aligned.

    Returns
    -------
    encoded : DataFrame of shape (n_samples, n_encoded_columns)
    """
    text_columns = X.select_dtypes(exclude=["number", "bool"]).columns
    if len(text_columns):
        X = pd.get_dummies(X, columns=text_columns, prefix_sep="=", dtype=float)
    return X if columns is None else X.reindex(columns=columns, fill_value=0)


@dataclass
class LinearModel:
    """A fitted linear classifier or regressor. Call it on a DataFrame to predict.

    A missing value counts as the training mean. The model holds only arrays, so it can be saved
    without pickling.

    Attributes
    ----------
    columns : list of str
        Names of the one-hot encoded input columns.
    center : ndarray of shape (n_columns,)
        Training mean of each column.
    scale : ndarray of shape (n_columns,)
        Training standard deviation of each column.
    weights : ndarray of shape (n_columns + 1, n_outputs)
        Coefficients, with the intercept as the last row. A regressor has one output, and a
        classifier has one for each class.
    """

    columns: list[str]
    center: NDArray
    scale: NDArray
    weights: NDArray

    @classmethod
    def fit_logistic(
        cls,
        X: pd.DataFrame,
        y: NDArray,
        groups: NDArray,
        *,
        c: float,
        sample_weights: NDArray | None = None,
    ) -> Self:
        """Fit a logistic regression with balanced classes.

        Parameters
        ----------
        X : DataFrame of shape (n_samples, n_columns)
            Numeric and text columns.
        y : ndarray of shape (n_samples,)
            Class indices.
        groups : ndarray of shape (n_samples,)
            Speaker identifier of each sample.
        c : float
            Inverse strength of the L2 penalty.
        sample_weights : ndarray of shape (n_samples,), optional
            With a mean of 1. By default, those of `compute_balanced_weights`.

        Returns
        -------
        model : LinearModel
        """
        X = one_hot_encode(X)
        values = np.ma.masked_invalid(X.to_numpy(float))
        center = values.mean(axis=0).filled(0)
        scale = values.std(axis=0).filled(0)
        # An infinite scale makes the model ignore a column that was constant in training.
        scale = np.where(scale > _MIN_STANDARD_DEVIATION, scale, np.inf)
        z_scores = _standardize(values.data, center, scale).clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)

        if sample_weights is None:
            sample_weights = compute_balanced_weights(y, groups)
        # The weights sum to the number of speakers, since more segments are not more evidence.
        sample_weights = sample_weights * (len(set(groups)) / len(sample_weights))
        classifier = LogisticRegression(C=c, max_iter=500, tol=1e-3)
        classifier.fit(z_scores, y, sample_weights)

        weights = np.vstack([classifier.coef_.T, classifier.intercept_])
        if len(classifier.classes_) == 2:
            # scikit-learn stores only the positive class's logit. The negative one is zero.
            weights = np.hstack([np.zeros_like(weights), weights])
        return cls(list(X.columns), center, scale, weights)

    @classmethod
    def fit_ridge(cls, X: pd.DataFrame, y: NDArray, *, alpha: float) -> Self:
        """Fit a ridge regression.

        Parameters
        ----------
        X : DataFrame of shape (n_samples, n_columns)
            Numeric and text columns.
        y : ndarray of shape (n_samples,)
            Ratings.
        alpha : float
            Strength of the L2 penalty.

        Returns
        -------
        model : LinearModel
        """
        X = one_hot_encode(X)
        scaler = StandardScaler()
        regressor = Ridge(alpha)
        pipeline = make_pipeline(SimpleImputer(keep_empty_features=True), scaler, regressor)
        pipeline.fit(X.to_numpy(float), y)
        weights = np.append(regressor.coef_, regressor.intercept_)[:, np.newaxis]
        return cls(list(X.columns), scaler.mean_, scaler.scale_, weights)

    def __call__(self, X: pd.DataFrame) -> NDArray:
        """Predict probabilities (n_samples, n_classes), or ratings (n_samples,)."""
        values = one_hot_encode(X, self.columns).to_numpy(float)
        z_scores = _standardize(values, self.center, self.scale)
        coefficients = self.weights[:-1]
        intercept = self.weights[-1]
        is_regressor = len(intercept) == 1
        if is_regressor:
            return (z_scores @ coefficients + intercept).ravel()
        logits = z_scores.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE) @ coefficients + intercept
        return softmax(logits, axis=1)

    def to_arrays(self) -> list[NDArray]:
        """Convert the model to four arrays, in the order in which model files store them."""
        return [np.array(self.columns), self.center, self.scale, self.weights]

    @classmethod
    def from_arrays(cls, arrays: Sequence[NDArray]) -> Self:
        """Restore a model from the four arrays of `to_arrays`."""
        columns, center, scale, weights = arrays
        return cls(columns.tolist(), center, scale, weights)


def _standardize(values: NDArray, center: NDArray, scale: NDArray) -> NDArray:
    """Convert values to z-scores, with 0 for a missing value."""
    return np.nan_to_num((values - center) / scale)
