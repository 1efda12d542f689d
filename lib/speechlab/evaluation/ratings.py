"""Cross-validation for ordered labels, such as ratings from 0 to 10, scored by correlation.

Here a learner's predictor returns one rating per row. Each recording keeps its own rating, and
folds and intervals are by speaker.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from speechlab.corpora import Recordings
from speechlab.errors import InputError
from speechlab.evaluation import confounders, duplicates, intervals
from speechlab.evaluation.confounders import COVARIATES, AuditWarning, conditions
from speechlab.evaluation.cross_validation import (
    Learner,
    Predictor,
    assign_group_folds,
    cross_validate_by_group,
)
from speechlab.evaluation.intervals import Estimate
from speechlab.evaluation.linear_model import LinearModel, one_hot_encode

METRICS = ("pearson", "spearman", "mae")

_MIN_DISTINCT_RATING_COUNT = 3
# Folds are stratified by this many quantiles of the speakers' mean ratings.
_STRATUM_COUNT = 5
# Only enough regularization to allow collinear columns.
_PARTIAL_CORRELATION_ALPHA = 1e-6


def is_rating(recordings: Recordings) -> bool:
    """Test whether the labels are numbers with at least three distinct values.

    Parameters
    ----------
    recordings : Recordings

    Returns
    -------
    bool
    """
    values = pd.to_numeric(recordings.table.label, errors="coerce")
    return bool(np.isfinite(values).all() and values.nunique() >= _MIN_DISTINCT_RATING_COUNT)


def estimate_correlation(x: ArrayLike, y: ArrayLike, groups: ArrayLike) -> Estimate:
    """Estimate Pearson's correlation by resampling groups.

    Parameters
    ----------
    x : array-like of shape (n_samples,) or (n_runs, n_samples)
    y : array-like of shape (n_samples,)
        Samples at which `x` or `y` is not finite are ignored.
    groups : array-like of shape (n_samples,)
        Speaker identifier of each sample.

    Returns
    -------
    estimate : Estimate
    """
    return intervals.estimate(resample_correlations(x, y, groups)).clip(-1, 1)


def resample_correlations(x: ArrayLike, y: ArrayLike, groups: ArrayLike) -> NDArray:
    """Correlate each row of `x` with `y` under the same resamples: (n_rows, 1 + n_resamples)."""
    x = np.atleast_2d(np.asarray(x, float))
    y = np.asarray(y, float)
    is_valid = np.isfinite(x + y).all(axis=0)
    if not is_valid.any():
        return np.full((len(x), 1), np.nan)
    x = x[:, is_valid] - x[:, is_valid].mean()
    y = y[is_valid] - y[is_valid].mean()

    weights = intervals.resample(np.asarray(groups)[is_valid])
    weights = (weights / weights.sum(axis=1, keepdims=True, dtype=float)).T
    x_mean = x @ weights
    y_mean = y @ weights
    covariance = (x * y) @ weights - x_mean * y_mean
    x_variance = (x * x) @ weights - x_mean**2
    y_variance = (y * y) @ weights - y_mean**2
    with np.errstate(invalid="ignore", divide="ignore"):
        return covariance / np.sqrt(x_variance * y_variance)


def ridge(alpha: float = 10.0, columns: Sequence[str] | None = None) -> Learner:
    """Make a ridge regression on standardized columns.

    Parameters
    ----------
    alpha : float, default=10.0
        Strength of the L2 penalty.
    columns : sequence of str, optional
        The columns to use. By default, all.

    Returns
    -------
    learner : callable
        Its predictor is a `LinearModel`.
    """

    def fit(X: pd.DataFrame, y: NDArray, groups: NDArray) -> Predictor:
        if columns is not None:
            X = X[list(columns)]
        return LinearModel.fit_ridge(X, y, alpha=alpha)

    return fit


@dataclass(frozen=True)
class RatingPredictions:
    """Out-of-fold ratings for each recording.

    Attributes
    ----------
    table : DataFrame
        The ``speaker`` and the true ``rating``, indexed by recording name.
    predicted : ndarray of shape (n_repeats, n_recordings)
    """

    table: pd.DataFrame
    predicted: NDArray

    def score(self, metric: str = "pearson") -> Estimate:
        """Compute a score, with an interval over the speakers and the repeats.

        Parameters
        ----------
        metric : {"pearson", "spearman", "mae"}, default="pearson"

        Returns
        -------
        estimate : Estimate
        """
        if metric not in METRICS:
            raise InputError(f"metric={metric!r} must be one of: {', '.join(METRICS)}.")
        y_pred = self.predicted
        y_true = self.table.rating.to_numpy()
        if metric == "mae":
            return intervals.mean(np.abs(y_pred - y_true), self.table.speaker)
        if metric == "spearman":
            y_pred = stats.rankdata(y_pred, axis=1)
            y_true = stats.rankdata(y_true)
        return estimate_correlation(y_pred, y_true, self.table.speaker)

    def compute_partial_correlation(self, variables: pd.DataFrame) -> Estimate:
        """Compute the correlation that remains after regressing out `variables` and their ranks.

        Parameters
        ----------
        variables : DataFrame of shape (n_recordings, n_variables)
            Indexed by recording name.

        Returns
        -------
        estimate : Estimate
        """
        variables = one_hot_encode(variables.loc[self.table.index]).astype(float)
        X = np.column_stack([variables, variables.rank(pct=True)])
        ratings = np.column_stack([self.table.rating, self.predicted.T])
        regressor = make_pipeline(
            SimpleImputer(), StandardScaler(), Ridge(_PARTIAL_CORRELATION_ALPHA)
        )
        residuals = ratings - regressor.fit(X, ratings).predict(X)
        true_residuals, *predicted_residuals = residuals.T
        return estimate_correlation(predicted_residuals, true_residuals, self.table.speaker)


class Ratings:
    """The counterpart of `audit.Audit` for ordered labels.

    Parameters
    ----------
    recordings : Recordings
        Recordings whose labels are ratings. See `is_rating`.
    folds : int, default=5
        Number of folds of speakers.
    repeats : int, default=3
        Number of cross-validations, each with different folds.
    seed : int, default=0
        Seed for the folds.
    covariates : sequence of str, default=COVARIATES
        Columns that get a baseline of their own, where they exist and vary.
    """

    def __init__(
        self,
        recordings: Recordings,
        *,
        folds: int = 5,
        repeats: int = 3,
        seed: int = 0,
        covariates: Sequence[str] = COVARIATES,
    ) -> None:
        recordings.require_column("speaker", "Cross-validation needs it to keep speakers apart.")
        if not is_rating(recordings):
            raise InputError(f"The labels of {recordings.name} are not three or more numbers.")
        speaker_count = recordings.table.speaker.nunique()
        if speaker_count < folds:
            raise InputError(
                f"{recordings.name} has {speaker_count} speakers, fewer than the {folds} folds. "
                "Add speakers, or lower `folds`."
            )

        self.recordings = recordings
        self.folds = folds
        self.repeats = repeats
        self.seed = seed
        self.covariates = confounders.get_covariates(recordings, covariates)
        ratings = pd.to_numeric(recordings.table.label).astype(float)
        self.table = recordings.table[["speaker"]].assign(rating=ratings)

    def get_targets(self, recording_ids: ArrayLike) -> tuple[NDArray, NDArray]:
        """Get the arguments `y` and `groups` of a learner.

        Parameters
        ----------
        recording_ids : array-like of shape (n_segments,)
            The name of each segment's recording.

        Returns
        -------
        y : ndarray of shape (n_segments,)
            Ratings.
        groups : ndarray of shape (n_segments,)
            Speaker identifiers.
        """
        rows = self.table.loc[np.asarray(recording_ids)]
        return rows.rating.to_numpy(), rows.speaker.to_numpy()

    def by_person(
        self, learner: Learner, X: Any, recording_ids: ArrayLike | None = None, *, repeats: int = 0
    ) -> RatingPredictions:
        """Generate cross-validated ratings, with folds of speakers stratified by mean rating.

        Parameters
        ----------
        learner : callable
            A function ``(X, y, groups) -> predictor``, such as `ridge`.
        X : DataFrame or ndarray of shape (n_segments, ...)
            Model inputs.
        recording_ids : array-like of shape (n_segments,), optional
            The name of each row's recording. By default, the index of `X`.
        repeats : int, optional
            Number of cross-validations, if not this object's own.

        Returns
        -------
        predictions : RatingPredictions
            Averaged over each recording's segments.
        """
        recording_ids = np.asarray(X.index if recording_ids is None else recording_ids)
        y, groups = self.get_targets(recording_ids)
        speaker_means = pd.Series(y).groupby(groups).transform("mean")
        strata = np.floor(speaker_means.rank(pct=True) * _STRATUM_COUNT)
        predictions = {}
        for repeat in range(repeats or self.repeats):
            fold_indices = assign_group_folds(
                strata, groups, n_splits=self.folds, random_state=self.seed + repeat
            )
            predictions[repeat] = cross_validate_by_group(learner, X, y, groups, fold_indices)
        recording_means = pd.DataFrame(predictions).groupby(recording_ids, sort=False).mean()
        return RatingPredictions(
            self.table.loc[recording_means.index], recording_means.to_numpy().T
        )

    def covariates_alone(self) -> dict[str, RatingPredictions]:
        """Predict the rating from each covariate, and from their combinations, without audio.

        Returns
        -------
        baselines : dict of str to RatingPredictions
        """
        return {
            name: self.by_person(ridge(alpha=1), self.covariates[columns])
            for name, columns in confounders.make_covariate_sets(list(self.covariates)).items()
        }

    def warnings(self, predictions: RatingPredictions) -> list[AuditWarning]:
        """Report duplicates, and each nuisance variable that could explain a model's correlation.

        Parameters
        ----------
        predictions : RatingPredictions
            The model's predictions, from this object.

        Returns
        -------
        warnings : list of AuditWarning
        """
        warnings = duplicates.make_warnings(self.recordings)
        for name, variables in self._find_confounders().items():
            baseline = self.by_person(ridge(alpha=1), variables, repeats=1)
            text = (
                f"{confounders.describe_variable(name)} alone predicts the rating, with a "
                f"correlation of {baseline.score():.2f}. With it held fixed, the model's "
                f"correlation goes from {predictions.score():.2f} to "
                f"{predictions.compute_partial_correlation(variables):.2f}."
            )
            warnings.append(AuditWarning(name, text))
        return warnings

    def _find_confounders(self) -> dict[str, pd.DataFrame]:
        """Find the nuisance variables that predict the rating, each with its columns."""
        variables = confounders.collect_nuisance_variables(self.recordings, self.covariates)
        pause_spectrum = variables.filter(conditions.PAUSE_COLUMNS)
        variables = variables.drop(columns=pause_spectrum.columns)
        speaker_variables = confounders.pool_by_group(variables, self.table.speaker)
        speaker_ratings = self.table.groupby("speaker").rating.mean()
        names = confounders.find_associated_columns(speaker_variables, speaker_ratings)

        columns_by_name = {name: variables[[name]] for name in names}
        if not pause_spectrum.empty:
            correlation = self.by_person(ridge(), pause_spectrum, repeats=1).score()
            if correlation.low > confounders.MIN_EFFECT_SIZE:
                columns_by_name["pauses"] = pause_spectrum
        return columns_by_name
