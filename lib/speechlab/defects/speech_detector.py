"""Detection of speech, so that noise and music get no score from a classifier of disorders."""

from collections.abc import Mapping
from functools import cache

import numpy as np
import pandas as pd

from speechlab.audio import Signal, voice
from speechlab.errors import RecordingError
from speechlab.evaluation.linear_model import LinearModel
from speechlab.phonetics import acoustic_model
from speechlab.weights import load_pretrained

MODEL_NAME = "speech_detector"
FILE_KIND = "speech detector"
MIN_SPEECH_PROBABILITY = 0.2  # below 0.5, because refusing a voice is the worse error


def extract_features(signal: Signal) -> dict[str, float]:
    """Return the detector's input for a 16 kHz `signal`."""
    return voice.average_over_segments(
        lambda segment: (
            voice.extract_spectral_features(segment) | acoustic_model.extract_embedding(segment)
        ),
        signal,
    )


def validate_speech(signal: Signal, features: Mapping[str, float] | None = None) -> None:
    """Raise RecordingError if a 16 kHz `signal` is neither speech nor a sustained vowel.

    A caller that has the result of `extract_features`, or a superset, can pass it as `features`.
    """
    is_silent = np.ptp(signal) == 0
    if is_silent or _predict_speech_probability(signal, features) < MIN_SPEECH_PROBABILITY:
        raise RecordingError("does not sound like speech")


def _predict_speech_probability(signal: Signal, features: Mapping[str, float] | None) -> float:
    """Return the probability that `signal`, which is not silent, is a voice."""
    # A table that is made from a Series has one block, and is many times faster than from a dict.
    X = pd.Series(features or extract_features(signal)).to_frame().T
    ((_, speech_probability),) = _load_detector()(X)
    return speech_probability


@cache
def _load_detector() -> LinearModel:
    """Load the pretrained logistic regression."""
    arrays, _ = load_pretrained(MODEL_NAME, kind=FILE_KIND)
    return LinearModel.from_arrays(arrays)
