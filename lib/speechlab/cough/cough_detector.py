"""A small pretrained classifier that keeps speech, music and noise from getting a cough score.

training/train_cough_detector.py trains it.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from speechlab import audio
from speechlab.audio import HOP_LENGTH, Signal
from speechlab.cough.feature_extraction import MEASURE_NAMES, compute_frame_measures, split_coughs
from speechlab.errors import RecordingError
from speechlab.nn.inference import predict_mlp
from speechlab.weights import load_pretrained

WEIGHTS_NAME = "cough_detector"
FILE_KIND = "cough detector"
THRESHOLD = 0.5

_ONSET_POWER_FRACTION = 0.25  # of the peak power, at which the rise is complete
_CONTOUR_POINT_COUNT = 8
_CONTOUR_POWER_FLOOR = 1e-4
_TIMBRE_SCALE = 3  # above this size, arcsinh compresses a measure
_TIMBRE_COLUMNS = slice(MEASURE_NAMES.index("f1_hz"))  # the measures that are never NaN
_PITCH_COLUMN = MEASURE_NAMES.index("f0_hz")


def require_coughs(signal: Signal) -> None:
    """Raise RecordingError unless a 16 kHz recording sounds like coughing."""
    if predict_probability(extract_features(signal)) < THRESHOLD:
        raise RecordingError("does not sound like coughing")


def predict_probability(features: NDArray) -> NDArray:
    """Return the probability of coughing: (..., n_features) -> (...)."""
    arrays, _ = load_pretrained(WEIGHTS_NAME, kind=FILE_KIND)
    mean, scale, hidden_kernel, hidden_bias, output_kernel, output_bias = arrays
    dense_layers = [(hidden_kernel, hidden_bias), (output_kernel, output_bias)]
    return expit(predict_mlp((features - mean) / scale, dense_layers))[..., 0]


def extract_features(signal: Signal) -> NDArray:
    """Average the features of a 16 kHz recording's segments, weighted by their lengths."""
    segments = split_coughs(signal)
    segment_features = [_extract_segment_features(segment) for segment in segments]
    return np.average(segment_features, axis=0, weights=[len(segment) for segment in segments])


def _extract_segment_features(segment: Signal) -> NDArray:
    """Measure the envelope and the timbre of one segment between silences."""
    segment = segment / segment.std()
    power = audio.frame_signal(segment, HOP_LENGTH, HOP_LENGTH).var(axis=1)
    frame_count = len(power)
    rise_frame_count = np.argmax(power > _ONSET_POWER_FRACTION * power.max())
    peak_position = power.argmax() / frame_count
    contour_db = [
        audio.power_to_db(part.var(), floor=_CONTOUR_POWER_FLOOR)
        for part in np.array_split(segment, _CONTOUR_POINT_COUNT)
    ]

    measures = compute_frame_measures(segment)
    voiced_fraction = np.isfinite(measures[:, _PITCH_COLUMN]).mean()
    timbre = np.arcsinh(measures[:, _TIMBRE_COLUMNS] / _TIMBRE_SCALE)
    timbre_changes = np.abs(np.diff(timbre, axis=0, prepend=timbre[:1]))

    return np.concatenate(
        [
            [np.log(frame_count), np.log1p(rise_frame_count), peak_position, voiced_fraction],
            contour_db,
            timbre.mean(axis=0),
            timbre.std(axis=0),
            timbre_changes.mean(axis=0),
        ]
    )
