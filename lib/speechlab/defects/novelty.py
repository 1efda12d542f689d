"""Detection of recordings that are unlike a classifier's training data.

A classifier returns a confident answer for any input. One that was trained on sustained vowels
calls healthy speakers' sentences pathological, because a sentence looks like an unsteady vowel.
Two checks prevent that: the speaking task must be one that the training data has, and the voice
features must lie within the range of held-out training speakers.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import GroupKFold

from speechlab.errors import InputError, RecordingError

VOWEL_TASK = "vowel"
SPEECH_TASK = "speech"
_TASK_DESCRIPTIONS = {VOWEL_TASK: "sustained vowels", SPEECH_TASK: "words or sentences"}

# Between these two articulation scores, a recording may belong to either task.
_MAX_VOWEL_ARTICULATION = 0.43
_MIN_SPEECH_ARTICULATION = 0.57
_MAX_SINGLE_TASK_STD = 0.35  # of the articulation score
_MIN_TASK_FRACTION = 0.03  # a rarer task in the training data is a misclassified recording

_MAX_Z_SCORE = 5.0  # keeps a single extreme feature from deciding the distance
_MIN_FEATURE_STD = 1e-9
_FOLD_COUNT = 5
_DISTANCE_QUANTILE = 0.99
_DISTANCE_MARGIN = 1.1  # the quantile of a few dozen recordings underestimates the population's


class _Indicator(NamedTuple):
    """Voice features whose mean measures how much the sound changes over time."""

    columns: list[str]
    vowel_mean: float  # over VOICED's sustained vowels
    speech_mean: float  # over read words and sentences

    def compute_articulation(self, features: pd.Series) -> float:
        """Return 0 for a typical vowel, 1 for typical speech, and NaN without the columns."""
        mean = features.reindex(self.columns).mean()
        return (mean - self.vowel_mean) / (self.speech_mean - self.vowel_mean)

    def scale_std(self, stds: pd.Series) -> float:
        """Return the columns' standard deviation on the scale of the articulation score."""
        return stds.reindex(self.columns).mean() / (self.speech_mean - self.vowel_mean)


_CEPSTRAL_STEP = _Indicator(["spectrum_c1_step"], 1.66, 6.21)
_CEPSTRAL_STD = _Indicator([f"spectrum_c{index}_sd" for index in range(1, 20)], 2.61, 8.12)
_EMBEDDING_STD = _Indicator([f"encoder_{index}" for index in range(178, 354)], 0.084, 0.176)
_PITCH_STEP = _Indicator(["voice_log_pitch_step_median"], -3.34, -1.66)
_PHONE_FRACTION = _Indicator(["encoder_1"], 0.28, 0.89)

# A disordered voice has an unsteady pitch, so pitch does not decide a single recording's task.
_RECORDING_INDICATORS = (_CEPSTRAL_STEP, _CEPSTRAL_STD, _EMBEDDING_STD)
# One column of each feature group, because a linear model may have read only one group.
_MOMENT_INDICATORS = (_PITCH_STEP, _CEPSTRAL_STEP, _PHONE_FRACTION)


def infer_task(features: pd.Series) -> str | None:
    """Return the speaking task that one recording's voice `features` indicate, if it is clear."""
    scores = [indicator.compute_articulation(features) for indicator in _RECORDING_INDICATORS]
    return _classify_articulation(pd.Series(scores).mean())


def _classify_articulation(articulation: float) -> str | None:
    """Return the task for an articulation score, or None if it is ambiguous or NaN."""
    if articulation < _MAX_VOWEL_ARTICULATION:
        return VOWEL_TASK
    if articulation > _MIN_SPEECH_ARTICULATION:
        return SPEECH_TASK
    return None


@dataclass(frozen=True)
class NoveltyDetector:
    """Summary statistics of a classifier's training data. It holds no single recording's features.

    Attributes
    ----------
    tasks : tuple of str
        Speaking tasks in the training data. If empty, they are unknown and are not checked.
    feature_means, feature_stds : mapping of str to float
        Statistics of each voice feature over the training recordings.
    max_distance : float or None
        Largest accepted root-mean-square z-score. If None, the distance is not checked.
    """

    tasks: tuple[str, ...]
    feature_means: Mapping[str, float]
    feature_stds: Mapping[str, float]
    max_distance: float | None

    @classmethod
    def fit(cls, features: pd.DataFrame, speaker_ids: ArrayLike) -> Self:
        """Summarize the training data, and calibrate the threshold on held-out speakers.

        Parameters
        ----------
        features : DataFrame of shape (n_recordings, n_features)
            Voice features of the training recordings.
        speaker_ids : array-like of shape (n_recordings,)
            Speaker of each recording.

        Returns
        -------
        detector : NoveltyDetector
        """
        speaker_count = len(np.unique(speaker_ids))
        if speaker_count < 3:
            raise InputError(f"speaker_ids has {speaker_count} speakers, but at least 3 are needed")
        splitter = GroupKFold(min(_FOLD_COUNT, speaker_count))
        distances = np.empty(len(features))
        for train, test in splitter.split(features, groups=speaker_ids):
            means, stds = _summarize_features(features.iloc[train])
            distances[test] = _compute_distances(features.iloc[test], means, stds)
        max_distance = _DISTANCE_MARGIN * float(np.nanquantile(distances, _DISTANCE_QUANTILE))

        task_fractions = features.apply(infer_task, axis=1).value_counts() / len(features)
        tasks = sorted(task_fractions.index[task_fractions >= _MIN_TASK_FRACTION])
        means, stds = _summarize_features(features)
        return cls(tuple(tasks), means.to_dict(), stds.to_dict(), max_distance)

    @classmethod
    def from_moments(cls, means: pd.Series, stds: pd.Series) -> Self:
        """Infer the speaking task from the training means and standard deviations alone.

        They give no distance threshold, so the detector checks only the task.
        """
        scores = [indicator.compute_articulation(means) for indicator in _MOMENT_INDICATORS]
        spreads = [indicator.scale_std(stds) for indicator in _MOMENT_INDICATORS]
        articulation = pd.Series(scores).mean()
        task = _classify_articulation(articulation)
        # A mixture of tasks varies widely, and its mean lies between those of the two tasks.
        is_single_task = pd.Series(spreads).mean() < _MAX_SINGLE_TASK_STD or articulation > 1
        tasks = (task,) if task and is_single_task else ()
        return cls(tasks, feature_means={}, feature_stds={}, max_distance=None)

    def to_metadata(self) -> dict[str, Any]:
        """Return the JSON description that a model file stores."""
        return {
            "tasks": list(self.tasks),
            "feature_means": dict(self.feature_means),
            "feature_stds": dict(self.feature_stds),
            "max_distance": self.max_distance,
        }

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any]) -> Self:
        """Rebuild the detector from the result of `to_metadata`."""
        return cls(
            tasks=tuple(metadata["tasks"]),
            feature_means=metadata["feature_means"],
            feature_stds=metadata["feature_stds"],
            max_distance=metadata["max_distance"],
        )

    @cached_property
    def _moments(self) -> tuple[pd.Series, pd.Series]:
        """The training mean and standard deviation of each feature."""
        return pd.Series(self.feature_means), pd.Series(self.feature_stds)

    def validate(self, features: pd.Series) -> None:
        """Raise RecordingError if one recording's voice `features` are unlike the training data."""
        task = infer_task(features)
        if task and self.tasks and task not in self.tasks:
            raise RecordingError(
                f"is unlike the model's training data: the model was trained on "
                f"{_TASK_DESCRIPTIONS[self.tasks[0]]}, and this sounds like "
                f"{_TASK_DESCRIPTIONS[task]}"
            )
        if self.max_distance is None:
            return
        (distance,) = _compute_distances(features.to_frame().T, *self._moments)
        if distance > self.max_distance:
            raise RecordingError(
                f"is unlike the model's training data: its voice features lie {distance:.2f} "
                f"standard deviations from the training mean, and the limit is "
                f"{self.max_distance:.2f}. The task, the equipment or the voice may differ"
            )


def _summarize_features(features: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Return the mean and the standard deviation of each column that varies."""
    stds = features.std(ddof=0)
    stds = stds[stds > _MIN_FEATURE_STD]
    return features[stds.index].mean(), stds


def _compute_distances(features: pd.DataFrame, means: pd.Series, stds: pd.Series) -> NDArray:
    """Return the root-mean-square z-score of each row, ignoring missing features."""
    z_scores = (features[means.index].to_numpy() - means.to_numpy()) / stds[means.index].to_numpy()
    squares = np.ma.masked_invalid(z_scores.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE) ** 2)
    return np.sqrt(squares.mean(axis=1).filled(np.nan))
