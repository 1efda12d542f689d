"""Out-of-fold class probabilities for speakers, and the scores and curves computed from them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from speechlab.errors import InputError
from speechlab.evaluation import intervals
from speechlab.evaluation.intervals import Estimate

ONE_VERSUS_REST_METRICS = ("auc", "sensitivity", "specificity", "precision", "f1")
METRICS = (
    *ONE_VERSUS_REST_METRICS,
    "accuracy",
    "balanced_accuracy",
    "confidence",
    "overconfidence",
)

_ROC_POINT_COUNT = 101
# Added before multiplying probabilities, so that two opposite certainties do not give 0 / 0.
_FUSION_EPSILON = 1e-6


def compute_weighted_auc(is_positive: NDArray, scores: NDArray, weights: NDArray) -> NDArray:
    """Compute the area under the ROC curve for each row of `weights` (n_resamples, n_samples).

    A tie between a positive and a negative sample counts as half.
    """
    positives, negatives = _sum_weights_by_score(is_positive, scores, weights)
    lower_negatives = negatives.cumsum(axis=1) - negatives / 2
    total_pair_weight = positives.sum(axis=1) * negatives.sum(axis=1)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.sum(positives * lower_negatives, axis=1) / total_pair_weight


def fuse_probabilities(first: NDArray, second: NDArray) -> NDArray:
    """Multiply two models' probabilities (..., n_classes), and scale them to a sum of 1."""
    product = (first + _FUSION_EPSILON) * (second + _FUSION_EPSILON)
    return product / product.sum(axis=-1, keepdims=True)


@dataclass(frozen=True)
class Predictions:
    """Out-of-fold probabilities for each subject, which is a speaker with one label.

    Every score is a mean over the repeats of the cross-validation. Its interval covers the
    sampling of speakers and the variation between the repeats.

    Attributes
    ----------
    subjects : DataFrame of shape (n_subjects, n_columns)
        The columns ``speaker`` and ``label``, and any covariates.
    classes : list of str
        Class labels. With two classes, the second is the positive one.
    probabilities : ndarray of shape (n_repeats, n_subjects, n_classes)
        Probabilities under equal class priors.
    has_speaker_leakage : bool, default=False
        Whether test speakers were also in the training data, which inflates every score.
    """

    subjects: pd.DataFrame
    classes: list[str]
    probabilities: NDArray
    has_speaker_leakage: bool = False

    @cached_property
    def y_true(self) -> NDArray:
        """The class index of each subject, of shape (n_subjects,)."""
        return pd.Index(self.classes).get_indexer(self.subjects.label)

    def subset(self, mask: NDArray | pd.Series) -> Self:
        """Select subjects.

        Parameters
        ----------
        mask : array-like of bool, shape (n_subjects,)

        Returns
        -------
        predictions : Predictions
        """
        mask = np.asarray(mask, bool)
        return replace(
            self, subjects=self.subjects[mask], probabilities=self.probabilities[:, mask]
        )

    def binarize(self, negative_label: str, positive_label: str) -> Self:
        """Merge all classes but one into a single positive class.

        Parameters
        ----------
        negative_label : str
            The class that is kept, such as "healthy".
        positive_label : str
            The name of the merged class.

        Returns
        -------
        predictions : Predictions
        """
        negative = self.probabilities[..., self._get_class_index(negative_label)]
        # The models were trained with equal priors, so the sum of the others would dominate.
        positive = (1 - negative) / (len(self.classes) - 1)
        total = negative + positive
        probabilities = np.stack([negative / total, positive / total], axis=-1)

        labels = self.subjects.label.where(self.subjects.label == negative_label, positive_label)
        return replace(
            self,
            subjects=self.subjects.assign(label=labels),
            classes=[negative_label, positive_label],
            probabilities=probabilities,
        )

    def fuse(self, other: Self) -> Self:
        """Multiply the probabilities of two models as independent evidence. Nothing is fitted.

        Parameters
        ----------
        other : Predictions
            Predictions for the same subjects.

        Returns
        -------
        predictions : Predictions
        """
        self._check_same_subjects(other)
        return replace(
            self,
            probabilities=fuse_probabilities(self.probabilities, other.probabilities),
            has_speaker_leakage=self.has_speaker_leakage or other.has_speaker_leakage,
        )

    def score(self, metric: str, *, label: str | None = None) -> Estimate:
        """Compute a score with its 95% interval.

        Parameters
        ----------
        metric : str
            "auc", "sensitivity", "specificity", "precision" or "f1", which compare one class with
            the rest; or "accuracy", "balanced_accuracy", "confidence", "overconfidence" or
            "recall LABEL". The predicted class is the most probable one.
        label : str, optional
            The positive class of a one-versus-rest metric. By default, it is the second of two
            classes, and with more classes the metric is averaged over all.

        Returns
        -------
        estimate : Estimate
        """
        minimum = -1 if metric == "overconfidence" else 0
        return intervals.estimate(self.bootstrap_scores(metric, label=label)).clip(minimum, 1)

    def bootstrap_scores(self, metric: str, *, label: str | None = None, seed: int = 0) -> NDArray:
        """Compute a score on the sample and on each bootstrap resample of the speakers.

        Parameters
        ----------
        metric : str
            As in `score`.
        label : str, optional
            As in `score`.
        seed : int, default=0
            Seed for Jeffreys' prior. The resamples of speakers do not depend on it.

        Returns
        -------
        scores : ndarray of shape (n_repeats, 1 + n_resamples)
            The input of `intervals.estimate`.
        """
        recall_classes = {f"recall {name}": name for name in self.classes}
        if metric in recall_classes:
            return self.bootstrap_scores("sensitivity", label=recall_classes[metric], seed=seed)
        if metric not in METRICS:
            valid_metrics = ", ".join([*METRICS, *recall_classes])
            raise InputError(f"metric={metric!r} must be one of: {valid_metrics}.")

        class_indices = self._select_classes(metric, label)
        scores = []
        for probabilities in self.probabilities:
            scorer = _BootstrapScorer(self, probabilities, seed)
            class_scores = [scorer.compute_metric(metric, index) for index in class_indices]
            scores.append(np.mean(class_scores, axis=0))
        return np.array(scores)

    def compute_difference(self, other: Self, metric: str) -> Estimate:
        """Compute the paired difference of a score: this model's minus `other`'s.

        Parameters
        ----------
        other : Predictions
            Predictions for the same subjects.
        metric : str
            As in `score`.

        Returns
        -------
        estimate : Estimate
        """
        self._check_same_subjects(other)
        scores = self.bootstrap_scores(metric)
        other_scores = other.bootstrap_scores(metric, seed=1)
        if len(scores) != len(other_scores):
            # With different numbers of repeats, only the resamples of speakers are paired.
            scores = intervals.combine_runs(scores)
            other_scores = intervals.combine_runs(other_scores, seed=1)
        return intervals.estimate(scores - other_scores).clip(-1, 1)

    def compute_roc_curve(self, label: str | None = None) -> pd.DataFrame:
        """Compute the ROC curve, averaged vertically over the repeats, with a pointwise 95% band.

        Parameters
        ----------
        label : str, optional
            The positive class. It is required if there are more than two classes.

        Returns
        -------
        curve : DataFrame of shape (102, 4)
            The columns are ``false_positive_rate``, ``true_positive_rate``, and its bounds ``low``
            and ``high``. The origin is followed by false positive rates in steps of 0.01.
        """
        if label is None and len(self.classes) > 2:
            raise InputError(f"label=None must be one of the classes {self.classes}.")
        (class_index,) = self._select_classes("auc", label)
        is_positive = self.y_true == class_index
        false_positive_rates = np.linspace(0, 1, _ROC_POINT_COUNT)
        curves = [
            _interpolate_roc_curves(
                is_positive, scores, self.resample_weights, false_positive_rates
            )
            for scores in self.probabilities[..., class_index]
        ]
        curves_with_prior = intervals.apply_jeffreys_prior(
            np.stack(curves, axis=1), is_positive.sum() or np.nan
        )

        points = [(0.0, 0.0, np.nan, np.nan)]
        for false_positive_rate, rates in zip(false_positive_rates, curves_with_prior, strict=True):
            rate = intervals.estimate(rates).clip(0, 1)
            points.append((false_positive_rate, rate.value, rate.low, rate.high))
        columns = ["false_positive_rate", "true_positive_rate", "low", "high"]
        return pd.DataFrame(points, columns=columns)

    def compute_confusion_matrix(self) -> pd.DataFrame:
        """Count the subjects of each true and predicted class, averaged over the repeats.

        Returns
        -------
        counts : DataFrame of shape (n_classes, n_classes)
            True classes are rows, and predicted classes are columns.
        """
        identity = np.eye(len(self.classes))
        predicted_fractions = identity[self.probabilities.argmax(axis=2)].mean(axis=0)
        return pd.DataFrame(
            identity[self.y_true].T @ predicted_fractions,
            index=pd.Index(self.classes, name="true"),
            columns=pd.Index(self.classes, name="predicted"),
        )

    def compute_calibration_curve(self, bin_count: int = 5) -> pd.DataFrame:
        """Compare the predicted class's probability with its accuracy, with balanced classes.

        Parameters
        ----------
        bin_count : int, default=5
            Number of equally large bins of probability.

        Returns
        -------
        curve : DataFrame of shape (bin_count, 2)
            The mean ``confidence`` and ``accuracy`` of each bin.
        """
        subject_weights = 1 / np.bincount(self.y_true)[self.y_true]
        weights = np.tile(subject_weights, len(self.probabilities))
        confidence = self.probabilities.max(axis=2).ravel()
        is_correct = (self.probabilities.argmax(axis=2) == self.y_true).ravel()
        bins = np.array_split(np.argsort(confidence), min(bin_count, len(confidence)))
        means = [
            np.average([confidence[indices], is_correct[indices]], axis=1, weights=weights[indices])
            for indices in bins
        ]
        return pd.DataFrame(means, columns=["confidence", "accuracy"])

    @cached_property
    def resample_weights(self) -> NDArray:
        """Bootstrap weights of shape (1 + n_resamples, n_subjects), shared by every score."""
        class_masks = [self.y_true == class_index for class_index in set(self.y_true)]
        return intervals.resample(self.subjects.speaker, subsets=class_masks)

    def _get_class_index(self, label: str) -> int:
        if label not in self.classes:
            raise InputError(f"label={label!r} must be one of the classes {self.classes}.")
        return self.classes.index(label)

    def _select_classes(self, metric: str, label: str | None) -> list[int]:
        """Select the indices of the classes over which `metric` is averaged."""
        if label is not None:
            if metric not in ONE_VERSUS_REST_METRICS:
                raise InputError(f"label={label!r} cannot be combined with metric={metric!r}.")
            return [self._get_class_index(label)]
        if metric == "accuracy":
            return [0]  # One term, which covers every class.
        if metric in ONE_VERSUS_REST_METRICS and len(self.classes) == 2:
            return [1]
        return list(range(len(self.classes)))

    def _check_same_subjects(self, other: Self) -> None:
        """Raise InputError unless `other` has the same speakers, in order, and the same classes."""
        if self.subjects.speaker.tolist() != other.subjects.speaker.tolist():
            raise InputError(
                f"other has {len(other.subjects)} subjects, which must be the same speakers, in "
                f"the same order, as these {len(self.subjects)}. Take the same `subset` of both."
            )
        if self.classes != other.classes:
            raise InputError(f"other.classes={other.classes} must equal {self.classes}.")


class _BootstrapScorer:
    """The metrics of one repeat's probabilities, as arrays of shape (1 + n_resamples,)."""

    def __init__(self, predictions: Predictions, probabilities: NDArray, seed: int) -> None:
        self.y_true = predictions.y_true
        self.speaker_ids = predictions.subjects.speaker
        self.weights = predictions.resample_weights
        self.class_count = len(predictions.classes)
        self.probabilities = probabilities
        self.seed = seed

    def compute_metric(self, metric: str, class_index: int) -> NDArray:
        """Compute the term of `metric` for one class."""
        y_pred = self.probabilities.argmax(axis=1)
        is_correct = y_pred == self.y_true
        is_positive = self.y_true == class_index
        is_predicted = y_pred == class_index

        match metric:
            case "accuracy":
                return self._compute_proportion(is_correct, np.ones_like(is_correct), class_index)
            case "sensitivity" | "balanced_accuracy":
                return self._compute_proportion(is_correct, is_positive, class_index)
            case "specificity":
                # With two classes, this equals the other class's recall, prior included.
                other_index = self.class_count - 1 - class_index
                return self._compute_proportion(~is_predicted, ~is_positive, other_index)
            case "precision":
                return self._compute_proportion(is_correct, is_predicted, class_index)
            case "f1":
                # F1 = 2 J / (1 + J), where J = TP / (TP + FP + FN) is a proportion.
                union = is_positive | is_predicted
                jaccard_index = self._compute_proportion(is_correct, union, class_index)
                return 2 * jaccard_index / (1 + jaccard_index)
            case "confidence":
                return self._compute_mean(self.probabilities.max(axis=1), is_positive)
            case "overconfidence":
                confidence = self.compute_metric("confidence", class_index)
                return confidence - self.compute_metric("sensitivity", class_index)
            case "auc":
                scores = self.probabilities[:, class_index]
                aucs = compute_weighted_auc(is_positive, scores, self.weights)
                smaller_class_size = min(is_positive.sum(), (~is_positive).sum())
                return self._apply_prior(aucs, smaller_class_size, class_index)
        raise NotImplementedError(f"metric={metric!r}")

    def _compute_mean(self, values: NDArray, mask: NDArray) -> NDArray:
        return intervals.compute_weighted_mean(np.where(mask, values, np.nan), self.weights)

    def _compute_proportion(self, hits: NDArray, mask: NDArray, class_index: int) -> NDArray:
        speaker_count = self.speaker_ids[mask].nunique()
        return self._apply_prior(self._compute_mean(hits, mask), speaker_count, class_index)

    def _apply_prior(self, scores: NDArray, speaker_count: int, class_index: int) -> NDArray:
        """Apply Jeffreys' prior, with independent draws for each seed and class."""
        seed = self.seed * self.class_count + class_index
        return intervals.apply_jeffreys_prior(scores, speaker_count or np.nan, seed=seed)


def _sum_weights_by_score(
    is_positive: NDArray, scores: NDArray, weights: NDArray
) -> tuple[NDArray, NDArray]:
    """Sum the positive and the negative samples' weights at each distinct score, ascending."""
    order = np.argsort(scores)
    tie_starts = np.flatnonzero(np.diff(scores[order], prepend=-np.inf))
    positives = np.add.reduceat((weights * is_positive)[:, order], tie_starts, axis=1, dtype=float)
    negatives = np.add.reduceat((weights * ~is_positive)[:, order], tie_starts, axis=1, dtype=float)
    return positives, negatives


def _interpolate_roc_curves(
    is_positive: NDArray, scores: NDArray, weights: NDArray, false_positive_rates: NDArray
) -> NDArray:
    """Compute the true positive rates, (n_rates, n_resamples), for each row of `weights`."""
    # Negating the scores orders the thresholds from the highest score to the lowest.
    positives, negatives = _sum_weights_by_score(is_positive, -scores, weights)
    curves = np.full((len(false_positive_rates), len(weights)), np.nan)
    for index in range(len(weights)):
        true_positives = np.r_[0, positives[index].cumsum()]
        false_positives = np.r_[0, negatives[index].cumsum()]
        if true_positives[-1] > 0 and false_positives[-1] > 0:
            curves[:, index] = np.interp(
                false_positive_rates,
                false_positives / false_positives[-1],
                true_positives / true_positives[-1],
            )
    return curves
