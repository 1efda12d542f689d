"""Voice features of a whole recording, and the linear models that are fitted to them."""

from functools import cache

import numpy as np
import pandas as pd

from speechlab.audio import RATE, Signal, augmentation, voice
from speechlab.corpora import Recordings
from speechlab.evaluation import learners, ratings
from speechlab.phonetics import acoustic_model

# The candidate feature sets, as the prefixes of their columns.
FEATURE_SETS = {
    "voice": ("voice_",),  # Praat's clinical measures, and cepstral peak prominence
    "spectrum": ("spectrum_",),  # statistics of the mel cepstrum
    "voice and spectrum": ("voice_", "spectrum_"),
    "encoder": ("encoder_",),  # a hidden layer of an acoustic model that was trained on English
    "all": ("voice_", "spectrum_", "encoder_"),
}

_INVERSE_PENALTIES = (0.01, 0.2)
_LOG_OFFSET = 1e-5  # added to jitter and shimmer before their logarithm
_REFERENCE_PITCH_HZ = 100  # of the pitch in semitones
_SEMITONES_PER_OCTAVE = 12


def extract_features(signal: Signal, bandwidth_hz: float = RATE / 2) -> dict[str, float]:
    """Return the voice features of a 16 kHz `signal`, from the band below `bandwidth_hz`."""

    def extract_segment(segment: Signal) -> dict[str, float]:
        return (
            voice.extract_clinical_features(segment)
            | voice.extract_spectral_features(segment)
            | acoustic_model.extract_embedding(segment)
        )

    return voice.average_over_segments(
        extract_segment, augmentation.limit_bandwidth(signal, bandwidth_hz)
    )


@cache
def list_feature_names() -> list[str]:
    """Return the keys of `extract_features`, in order. They are the same for every signal."""
    noise = np.random.default_rng(0).standard_normal(RATE // 2, np.float32)
    return list(extract_features(noise))


def tabulate_features(recordings: Recordings, bandwidth_hz: float) -> pd.DataFrame:
    """Extract the voice features of every recording.

    Parameters
    ----------
    recordings : Recordings
    bandwidth_hz : float
        Higher frequencies are removed, so that a file's sample rate cannot reveal its class.

    Returns
    -------
    features : DataFrame of shape (n_recordings, n_features)
        The column names start with ``voice_``, ``spectrum_`` or ``encoder_``.
    """
    rows = recordings.map(
        lambda name: extract_features(recordings.signal(name), bandwidth_hz), "Extracting features"
    )
    return pd.DataFrame.from_dict(rows, orient="index")


def convert_to_clinical_measures(features: pd.DataFrame) -> pd.DataFrame:
    """Select the measures that voice clinics report, in their usual units.

    Parameters
    ----------
    features : DataFrame of shape (n_recordings, n_features)
        From `tabulate_features`.

    Returns
    -------
    measures : DataFrame of shape (n_recordings, 5)
        Local jitter and shimmer in percent, the median cepstral peak prominence and
        harmonics-to-noise ratio in dB, and the median pitch in Hz. A measure that needs voicing is
        NaN for a recording without any.
    """
    pitch_octaves = features.voice_pitch_st_median / _SEMITONES_PER_OCTAVE
    return pd.DataFrame(
        {
            "jitter_percent": 100 * (np.exp(features.voice_log_jitter) - _LOG_OFFSET),
            "shimmer_percent": 100 * (np.exp(features.voice_log_shimmer) - _LOG_OFFSET),
            "cpp_db": features.voice_cpp_db_median,
            "hnr_db": features.voice_harmonicity_db_median,
            "pitch_hz": _REFERENCE_PITCH_HZ * 2**pitch_octaves,
        }
    )


def make_classifier(features: pd.DataFrame, *, seed: int = 0) -> learners.Learner:
    """Make a logistic regression whose feature set and penalty are chosen in each training fold.

    Parameters
    ----------
    features : DataFrame of shape (n_recordings, n_features)
        Only its column names are read.
    seed : int, default=0
        Seed of the inner cross-validation.

    Returns
    -------
    learner : callable
        ``learner(features, y, speaker_ids)`` returns a fitted ``LinearModel``.
    """
    candidates = {}
    for name, prefixes in FEATURE_SETS.items():
        columns = [column for column in features if column.startswith(prefixes)]
        for c in _INVERSE_PENALTIES:
            candidates[f"{name}, C={c}"] = learners.logistic(c, columns)
    return learners.LearnerSelector(candidates, seed=seed)


def make_regressor(features: pd.DataFrame) -> learners.Learner:
    """Make a ridge regression of ordered labels on all the features.

    Parameters
    ----------
    features : DataFrame of shape (n_recordings, n_features)
        The penalty equals its number of columns.

    Returns
    -------
    learner : callable
        ``learner(features, ratings, speaker_ids)`` returns a fitted ``LinearModel``.
    """
    return ratings.ridge(alpha=features.shape[1])
