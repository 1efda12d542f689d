"""The hash network's input: MFCCs at their natural length, or stretched to a fixed one."""

import math
from collections.abc import Sequence

import numpy as np
import scipy.fft
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

MFCC_COUNT = 13
TAIL_FRAME_COUNT = 4  # frames of zeros at the end, in which a causal network finishes a phone

_SMOOTHING_FRAME_COUNT = 3
_TEMPO_SEGMENT_COUNT = 6
_LOG_TEMPO_STD = 0.15
_ENDPOINT_STD = 0.012  # fraction of the sentence
_WARP_BANDS = (0, 3, 14, 26, 39)  # mel bands at which the frequency warp is drawn
_WARP_PROFILE = np.array([0, 0.3, 1, 1, 1])  # the lowest bands move least
_MAX_WARP_BANDS = 2.5  # moves the formants by about 20%
_WARP_STD_BANDS = 0.5


def compute_mfccs(log_mel: NDArray) -> NDArray[np.float32]:
    """Compute MFCCs with mean and variance normalization over the recording.

    Parameters
    ----------
    log_mel : ndarray of shape (n_frames, 40)
        Log-mel spectrogram.

    Returns
    -------
    ndarray of shape (n_frames, 13)
    """
    cepstra = scipy.fft.dct(log_mel, norm="ortho")[:, :MFCC_COUNT]
    return (cepstra - cepstra.mean(axis=0)) / (cepstra.std(axis=0) + 1e-6)


def stretch_mfccs(
    log_mel: NDArray, frame_count: int, rng: np.random.Generator | None = None
) -> NDArray[np.float32]:
    """Compute MFCCs of a sentence that is stretched in time to a fixed length.

    Parameters
    ----------
    log_mel : ndarray of shape (n_frames, 40)
        Log-mel spectrogram.
    frame_count : int
        Length of the result, including a tail of zeros.
    rng : numpy.random.Generator, optional
        Augments the sentence: its formants shift, and each sixth of it gets its own tempo.

    Returns
    -------
    ndarray of shape (frame_count, 13)
    """
    speech_frame_count = frame_count - TAIL_FRAME_COUNT
    positions = (np.arange(speech_frame_count) + 0.5) / speech_frame_count
    if rng:
        positions = _warp_time(positions, rng)
    smoothed = uniform_filter1d(log_mel, _SMOOTHING_FRAME_COUNT, axis=0)
    stretched = _interpolate_rows(smoothed, positions * len(log_mel) - 0.5)
    if rng:
        stretched = _warp_frequency(stretched, rng)
    return np.pad(compute_mfccs(stretched), [(0, TAIL_FRAME_COUNT), (0, 0)])


def pad_sequences(sequences: Sequence[NDArray], length: int) -> NDArray:
    """Stack sequences, each padded with zeros to `length` steps along its first axis."""
    first = sequences[0]
    padded = np.zeros((len(sequences), length, *first.shape[1:]), first.dtype)
    for row, sequence in zip(padded, sequences, strict=True):
        row[: len(sequence)] = sequence
    return padded


def round_up(value: float, multiple: int) -> int:
    """Return the smallest multiple of `multiple` that is at least `value`."""
    return multiple * math.ceil(value / multiple)


def _warp_time(positions: NDArray, rng: np.random.Generator) -> NDArray:
    """Map positions from 0 to 1 through a random piecewise-linear function."""
    segment_lengths = np.exp(rng.normal(0, _LOG_TEMPO_STD, _TEMPO_SEGMENT_COUNT))
    knots = np.r_[0, segment_lengths.cumsum()]
    start, end = rng.normal([0, 1], _ENDPOINT_STD)
    warped_knots = start + (end - start) * knots / knots[-1]
    return np.interp(positions, np.linspace(0, 1, len(knots)), warped_knots)


def _warp_frequency(log_mel: NDArray, rng: np.random.Generator) -> NDArray:
    """Shift the mel bands, as another length of vocal tract would."""
    shifts = _WARP_PROFILE * rng.uniform(-_MAX_WARP_BANDS, _MAX_WARP_BANDS)
    shifts = shifts + rng.normal(0, _WARP_STD_BANDS, len(_WARP_BANDS))
    bands = np.arange(log_mel.shape[1])
    return _interpolate_rows(log_mel.T, bands + np.interp(bands, _WARP_BANDS, shifts)).T


def _interpolate_rows(rows: NDArray, positions: NDArray) -> NDArray:
    """Interpolate linearly between `rows` at fractional row indices."""
    last_index = len(rows) - 1
    positions = positions.clip(0, last_index)
    lower_indices = positions.astype(int)
    upper_indices = np.minimum(lower_indices + 1, last_index)
    fractions = (positions % 1)[:, None].astype(np.float32)
    return (1 - fractions) * rows[lower_indices] + fractions * rows[upper_indices]
