"""Loading of recordings, and the basic signal operations that several studies share."""

from pathlib import Path

import numpy as np
import soxr
from numpy.typing import NDArray

from speechlab.audio.channels import Channel
from speechlab.audio.decoding import MAX_DURATION_S, Signal, decode, decode_channels

RATE = 16_000
FRAMES_PER_SECOND = 100
HOP_LENGTH = RATE // FRAMES_PER_SECOND


def load(
    path: str | Path,
    rate: int = RATE,
    *,
    fill_gaps: bool = True,
    max_duration_s: float = MAX_DURATION_S,
) -> Signal:
    """Load a recording as a mono signal.

    Parameters
    ----------
    path : str or Path
        An audio or video file.
    rate : int, default=16000
        Sample rate of the result in Hz.
    fill_gaps : bool, default=True
        Whether to insert silence where the audio starts late or drops out, so that
        ``index / rate`` is the time that a player shows. Pass False for recording-level
        features, which the silence would change.
    max_duration_s : float, default=7200
        A longer file is refused, from its header if that gives the duration.

    Returns
    -------
    signal : ndarray of shape (n_samples,), dtype float32
        The mix of the channels. Full scale is 1.

    Raises
    ------
    RecordingError
        If the file is unreadable, damaged, truncated or too long.
    """
    signal, native_rate = decode(path, fill_gaps=fill_gaps, max_duration_s=max_duration_s)
    return resample(signal, native_rate, rate)


def load_channels(path: str | Path, rate: int = RATE) -> list[Channel]:
    """Load a recording as one signal for each channel that holds a different speaker.

    Parameters
    ----------
    path : str or Path
        An audio or video file.
    rate : int, default=16000
        Sample rate of the result in Hz.

    Returns
    -------
    channels : list of Channel
        ``(signal, number)`` pairs of equal length, with ``number`` counted from 1. A mono file,
        or one whose channels all hold the same source, gives ``[(load(path, rate), None)]``.

    Raises
    ------
    RecordingError
        If the file is unreadable, damaged, truncated or longer than two hours.
    """
    channels, native_rate = decode_channels(path)
    return [Channel(resample(signal, native_rate, rate), number) for signal, number in channels]


def resample(signal: Signal, rate: float, new_rate: float) -> Signal:
    """Resample a signal with soxr.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
    rate, new_rate : float
        Sample rates of the input and the result in Hz.

    Returns
    -------
    resampled : ndarray of shape (n_resampled,)
        ``signal`` itself if the rates are equal.
    """
    return signal if rate == new_rate else soxr.resample(signal, rate, new_rate)


def power_to_db(power: NDArray | float, *, floor: float = 1e-12) -> NDArray:
    """Convert power to decibels.

    Parameters
    ----------
    power : ndarray or float
    floor : float, default=1e-12
        Smaller powers are raised to this value.

    Returns
    -------
    level_db : ndarray with the shape of ``power``
    """
    return 10 * np.log10(np.maximum(power, floor))


def frame_signal(signal: NDArray, frame_length: int, hop_length: int) -> NDArray:
    """Slice the last axis into overlapping frames, without copying.

    Parameters
    ----------
    signal : ndarray of shape (..., n_samples)
    frame_length, hop_length : int
        Length of a frame, and the step between frames, in samples.

    Returns
    -------
    frames : ndarray of shape (..., n_frames, frame_length)
        A read-only view. An incomplete last frame is dropped.
    """
    windows = np.lib.stride_tricks.sliding_window_view(signal, frame_length, axis=-1)
    return windows[..., ::hop_length, :]


def fit_length(signal: NDArray, length: int) -> NDArray:
    """Truncate the last axis, or pad it with zeros.

    Parameters
    ----------
    signal : ndarray of shape (..., n_samples)
    length : int
        Number of samples of the result.

    Returns
    -------
    fitted : ndarray of shape (..., length)
    """
    pad_widths = [(0, 0)] * signal.ndim
    pad_widths[-1] = (0, max(0, length - signal.shape[-1]))
    return np.pad(signal[..., :length], pad_widths)


def find_runs(mask: NDArray) -> NDArray:
    """Find the runs of consecutive True values.

    Parameters
    ----------
    mask : ndarray of shape (n_values,), dtype bool

    Returns
    -------
    runs : ndarray of shape (n_runs, 2)
        Start index and exclusive end index of each run.
    """
    changes = np.diff(mask.astype(np.int8), prepend=0, append=0)
    return np.flatnonzero(changes).reshape(-1, 2)


def split_on_silence(
    signal: Signal,
    *,
    below_db: float = 30,
    gap_s: float = 0.1,
    min_duration_s: float = 0.05,
) -> NDArray:
    """Find the non-silent intervals of a signal.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        Mono, at 16 kHz.
    below_db : float, default=30
        A 10 ms frame is silent if it is this far below the loudest frame.
    gap_s : float, default=0.1
        Shorter pauses do not split an interval.
    min_duration_s : float, default=0.05
        Shorter intervals are dropped.

    Returns
    -------
    intervals : ndarray of shape (n_intervals, 2)
        Start and end of each interval in samples.
    """
    frame_count = len(signal) // HOP_LENGTH
    power = signal[: frame_count * HOP_LENGTH].reshape(-1, HOP_LENGTH).var(axis=1)
    is_loud = power > power.max(initial=0) * 10 ** (-below_db / 10)

    for start, end in find_runs(~is_loud):
        is_internal = start > 0 and end < frame_count
        if is_internal and end - start < gap_s * FRAMES_PER_SECOND:
            is_loud[start:end] = True

    intervals = find_runs(is_loud) * HOP_LENGTH
    lengths = intervals[:, 1] - intervals[:, 0]
    return intervals[lengths >= min_duration_s * RATE]
