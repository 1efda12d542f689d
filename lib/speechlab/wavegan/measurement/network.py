"""A dilated convolutional network that locates a stop's release, prevoicing and vowel.

For each of the three events, it gives a softmax over the milliseconds of a window and one more
class, which means that the event is absent. training/train_vot_network.py trains it.
"""

from collections.abc import Sequence
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.special import softmax

from speechlab.audio import RATE, spectra
from speechlab.corpora.spooling import SliceableSignal
from speechlab.wavegan.measurement.envelopes import SAMPLES_PER_MS
from speechlab.weights import load_pretrained

WEIGHTS_NAME = "vot_network"
WEIGHTS_KIND = "VOT network"

EVENTS = ("release", "vowel", "prevoicing")
WINDOW_MS = 352
ANCHOR_MS = 256  # the position in the window of the vowel's approximate start
STEP_MS = 2  # each step of the network reads and scores this many milliseconds
STEP_COUNT = WINDOW_MS // STEP_MS
DILATIONS = (1, 2, 4, 8, 16, 32, 1)
KERNEL_SIZE = 3

# Short frames resolve the burst in time, and long frames resolve the harmonics of voicing.
_SHORT_FRAME_LENGTH = 4 * SAMPLES_PER_MS
_SHORT_BAND_EDGES_HZ = (0, 500, 750, 1000, 1500, 2000, 2500, 3000, 3750, 4500, 5500, 6500, 7750)
_LONG_FRAME_LENGTH = 16 * SAMPLES_PER_MS
_LONG_BAND_EDGES_HZ = (0, 125, 187, 250, 312, 375, 500, 625, 750, 1000, 1500, 2500, 4000, 7750)
_MIN_RELATIVE_POWER = 1e-7
_POSITION_SCALE_MS = 60

MIN_PREVOICING_MS = 20
_PEAK_WIDTH_MS = 5
_PEAK_RADIUS_MS = 7
_CONFIDENCE_TOLERANCE_MS = 10


class StopPrediction(NamedTuple):
    """The events of one stop, in ms from the start of the signal."""

    release_ms: int
    voicing_ms: int  # the start of the prevoicing, or else of the vowel
    vowel_start_ms: int
    release_probability: float  # that there is a release at all
    confidence: float  # given a release, the probability that the VOT is within 10 ms


def predict_stop(
    signal: SliceableSignal, approximate_vowel_ms: int, *, earliest_ms: int = 0
) -> StopPrediction:
    """Locate the stop before a vowel.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        At 16 kHz, of any length.
    approximate_vowel_ms : int
        The vowel's start within about 30 ms, as from an aligner. It must lie within the signal.
    earliest_ms : int, default=0
        No event is placed before this time, which must precede `approximate_vowel_ms`.

    Returns
    -------
    prediction : StopPrediction
    """
    features = extract_features(signal, approximate_vowel_ms)
    logits = compute_logits(features[np.newaxis], _load_layers())[0]
    window_start_ms = approximate_vowel_ms - ANCHOR_MS
    times_ms = window_start_ms + np.arange(WINDOW_MS)
    is_outside = (times_ms < earliest_ms) | (times_ms > len(signal) // SAMPLES_PER_MS)
    logits[:, :WINDOW_MS][:, is_outside] = -np.inf
    return decode_probabilities(softmax(logits.astype(float), axis=1), window_start_ms)


@cache
def _load_layers() -> list[tuple[NDArray, NDArray]]:
    """Load the pretrained kernels and biases."""
    arrays, _ = load_pretrained(WEIGHTS_NAME, kind=WEIGHTS_KIND)
    return list(zip(arrays[::2], arrays[1::2], strict=True))


def extract_features(signal: SliceableSignal, approximate_vowel_ms: int) -> NDArray[np.float32]:
    """Extract the (STEP_COUNT, n_features) band levels and positions of the vowel's window."""
    margin = _LONG_FRAME_LENGTH // 2
    start = (approximate_vowel_ms - ANCHOR_MS) * SAMPLES_PER_MS - margin
    window = np.zeros(WINDOW_MS * SAMPLES_PER_MS + 2 * margin, np.float32)
    segment = signal[max(0, start) : start + len(window)]
    window[max(0, -start) :][: len(segment)] = segment - segment.mean()

    short_window = window[margin - _SHORT_FRAME_LENGTH // 2 :]
    short_power = _compute_band_power(short_window, _SHORT_FRAME_LENGTH, 1, _SHORT_BAND_EDGES_HZ)
    long_power = _compute_band_power(window, _LONG_FRAME_LENGTH, STEP_MS, _LONG_BAND_EDGES_HZ)
    power = np.hstack([short_power.reshape(STEP_COUNT, -1), long_power])
    peak_power = long_power.sum(axis=1).max() or 1
    levels = np.log10(power / peak_power + _MIN_RELATIVE_POWER) / 2 + 2  # about -1.5 to 2

    # Padding is flagged, because voicing at the signal's start is not prevoicing after silence.
    offsets_ms = np.arange(0, WINDOW_MS, STEP_MS) - ANCHOR_MS
    sample_indices = (approximate_vowel_ms + offsets_ms) * SAMPLES_PER_MS
    is_padding = (sample_indices < 0) | (sample_indices >= len(signal))
    position = np.tanh(offsets_ms / _POSITION_SCALE_MS)
    return np.column_stack([levels, is_padding, position]).astype(np.float32)


def _compute_band_power(
    window: NDArray, frame_length: int, hop_ms: int, edges_hz: tuple[int, ...]
) -> NDArray:
    """Compute the (WINDOW_MS / hop_ms, n_bands) power between consecutive `edges_hz`."""
    taper, band_matrix = _make_filter_bank(frame_length, edges_hz)
    stft = spectra.compute_stft(window, taper, hop_ms * SAMPLES_PER_MS)[: WINDOW_MS // hop_ms]
    return np.square(stft.view(np.float32)) @ band_matrix


@cache
def _make_filter_bank(frame_length: int, edges_hz: tuple[int, ...]) -> tuple[NDArray, NDArray]:
    """Return the taper, and the matrix that sums squared real and imaginary parts into bands."""
    taper = spectra.make_hann_window(frame_length) / frame_length
    frequencies_hz = np.fft.rfftfreq(frame_length, 1 / RATE).repeat(2)[:, np.newaxis]
    is_in_band = (frequencies_hz >= edges_hz[:-1]) & (frequencies_hz < edges_hz[1:])
    return taper, is_in_band.astype(np.float32)


def compute_logits(features: Any, layers: Sequence[tuple[Any, Any]], ops: ModuleType = np) -> Any:
    """Run the network.

    Parameters
    ----------
    features : array of shape (n_windows, STEP_COUNT, n_features)
    layers : sequence of (kernel, bias)
        The input layer, a convolution for each of `DILATIONS`, and the output layer.
    ops : module, default=numpy
        `keras.ops` for training.

    Returns
    -------
    logits : array of shape (n_windows, len(EVENTS), WINDOW_MS + 1)
        The last class, whose logit is 0, is the event's absence.
    """

    def apply_dense(inputs: Any, kernel: Any, bias: Any) -> Any:
        outputs = ops.matmul(ops.reshape(inputs, (-1, kernel.shape[0])), kernel) + bias
        return ops.reshape(outputs, (-1, STEP_COUNT, kernel.shape[1]))

    input_layer, *convolutions, output_layer = layers
    hidden = apply_dense(features, *input_layer)
    for dilation, convolution in zip(DILATIONS, convolutions, strict=True):
        zeros = ops.zeros_like(hidden[:, :dilation])
        earlier = ops.concatenate([zeros, hidden[:, :-dilation]], axis=1)
        later = ops.concatenate([hidden[:, dilation:], zeros], axis=1)
        taps = ops.concatenate([earlier, hidden, later], axis=2)
        hidden = hidden + ops.maximum(apply_dense(taps, *convolution), 0)

    logits = ops.reshape(apply_dense(hidden, *output_layer), (-1, WINDOW_MS, len(EVENTS)))
    logits = ops.transpose(logits, (0, 2, 1))
    return ops.concatenate([logits, ops.zeros_like(logits[:, :, :1])], axis=2)


def decode_probabilities(probabilities: NDArray, window_start_ms: int) -> StopPrediction:
    """Select the most probable times from (len(EVENTS), WINDOW_MS + 1) probabilities."""
    release, vowel, prevoicing = probabilities[:, :WINDOW_MS]
    release_probability = release.sum()
    release = release / release_probability
    vowel = vowel / vowel.sum()
    times_ms = np.arange(WINDOW_MS)

    # The vowel follows the release, and prevoicing precedes it.
    later_vowel_probability = 1 - np.cumsum(vowel)
    release_ms = _find_peak(release * later_vowel_probability)
    vowel_ms = max(release_ms + 1, _find_peak(vowel * (times_ms > release_ms)))
    prevoicing = prevoicing * (times_ms <= release_ms - MIN_PREVOICING_MS)

    if prevoicing.sum() > 0.5:
        voicing = prevoicing
        voicing_ms = _find_peak(prevoicing)
    else:
        voicing = vowel * (1 - prevoicing.sum())
        voicing_ms = vowel_ms

    vot_probabilities = np.correlate(voicing, release, "full")
    errors_ms = np.arange(1 - WINDOW_MS, WINDOW_MS) - (voicing_ms - release_ms)
    confidence = vot_probabilities[np.abs(errors_ms) <= _CONFIDENCE_TOLERANCE_MS].sum()
    return StopPrediction(
        release_ms=window_start_ms + release_ms,
        voicing_ms=window_start_ms + voicing_ms,
        vowel_start_ms=window_start_ms + vowel_ms,
        release_probability=float(release_probability),
        confidence=round(float(confidence), 3),
    )


def _find_peak(probabilities: NDArray) -> int:
    """Return the mean time within `_PEAK_RADIUS_MS` of the smoothed mode.

    The probability is often split between two adjacent pitch periods.
    """
    smoothed = uniform_filter1d(probabilities, _PEAK_WIDTH_MS, mode="constant")
    mode_ms = uniform_filter1d(smoothed, _PEAK_WIDTH_MS, mode="constant").argmax()
    times_ms = np.flatnonzero(np.abs(np.arange(WINDOW_MS) - mode_ms) <= _PEAK_RADIUS_MS)
    return round(np.average(times_ms, weights=probabilities[times_ms] + np.finfo(float).tiny))
