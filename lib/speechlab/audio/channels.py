"""Detection of channels that hold different speakers.

With one source, the level difference between two channels is constant over time in each frequency
band, whatever the gain, delay, polarity or microphone. With two sources, it swings towards the
channel of whoever speaks.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

FRAME_S = 0.032
BAND_EDGES_HZ = (150, 400, 800, 1600, 3400)
SILENCE_DB = -100.0  # re full scale

# A frame is active if it is near the channel's peak level and well above its noise floor.
PEAK_PERCENTILE = 99
NOISE_PERCENTILE = 10
ACTIVE_RANGE_DB = 20.0
MIN_SNR_DB = 10.0

# A channel's level explains the other channel's within this delay, and during reverberation.
MAX_DELAY_FRAMES = 2
REVERBERATION_DECAY_DB_PER_S = 60.0

# A speaker must dominate a channel for this many frames, and this fraction of its active frames.
MIN_SPEAKER_FRAMES = 6
MIN_SPEAKER_FRACTION = 0.01
MIN_SEPARATION_DB = 10.0

CROSSTALK_MAX_DELAY_S = 0.03
CROSSTALK_MIN_CORRELATION = 0.5


class Channel(NamedTuple):
    """The signal of one speaker's channel, or the mix of all channels.

    Attributes
    ----------
    signal : ndarray of shape (n_samples,), dtype float32
    number : int or None
        Channel number in the file, counted from 1. None for a mono file and for a mix.
    """

    signal: NDArray[np.float32]
    number: int | None


def compute_band_levels(samples: NDArray, rate: int) -> NDArray:
    """Compute levels in dB re full scale: (channels, samples) -> (channels, frames, bands)."""
    frame_length = max(1, round(FRAME_S * rate))
    frame_count = samples.shape[1] // frame_length
    frames = samples[:, : frame_count * frame_length]
    frames = frames.reshape(len(samples), frame_count, frame_length)
    window = np.hanning(frame_length).astype(np.float32) / frame_length

    bin_bands = np.digitize(np.fft.rfftfreq(frame_length, 1 / rate), BAND_EDGES_HZ)
    band_filters = bin_bands[:, None] == np.arange(1, len(BAND_EDGES_HZ))
    power = np.abs(np.fft.rfft(frames * window)) ** 2 @ band_filters.astype(np.float32)
    return 10 * np.log10(power + 10 ** (SILENCE_DB / 10))


def find_speaker_channels(levels_db: NDArray) -> list[int]:
    """Return the index of one channel per speaker, from (channels, frames, bands) levels.

    Of several channels that hold the same speaker, the loudest is returned.
    """
    if levels_db.shape[1] < MIN_SPEAKER_FRAMES:
        return []
    peak_levels_db = np.percentile(levels_db, PEAK_PERCENTILE, axis=1).max(axis=1)
    speaker_channels: list[int] = []
    for candidate in np.argsort(-peak_levels_db).tolist():
        if all(_are_separate(levels_db[candidate], levels_db[other]) for other in speaker_channels):
            speaker_channels.append(candidate)
    return sorted(speaker_channels)


def measure_balances(levels_db: NDArray) -> NDArray:
    """Measure the level difference in dB that separates two channels' speakers, for every pair.

    It lies halfway between the differences at which each of the two talks alone. The shapes are
    (channels, frames, bands) -> (channels, channels).
    """
    balances_db = np.zeros((len(levels_db), len(levels_db)))
    for first, second in combinations(range(len(levels_db)), 2):
        difference_db = _measure_dominance(levels_db[first], levels_db[second])
        difference_db -= _measure_dominance(levels_db[second], levels_db[first])
        balances_db[first, second] = np.nanmedian(difference_db) / 2
    return balances_db - balances_db.T


def detect_crosstalk(
    channels: Sequence[Channel],
    number: int | None,
    intervals_s: ArrayLike,
    *,
    rate: int = 16_000,
    balances_db: NDArray | None = None,
) -> NDArray[np.bool_]:
    """Detect intervals in which a channel holds only the leaked speech of another channel.

    Parameters
    ----------
    channels : sequence of Channel
        The result of :func:`speechlab.audio.load_channels`.
    number : int or None
        Number of the channel in which the intervals were found.
    intervals_s : array-like of shape (n_intervals, 2)
        Start and end of each interval in seconds. An interval should span a syllable or more.
    rate : int, default=16000
        Sample rate of the channels in Hz.
    balances_db : ndarray of shape (n_channels, n_channels), optional
        `AudioStream.balances_db`, if `channels` is a block, in which a speaker may be silent.
        By default, it is measured on `channels`.

    Returns
    -------
    is_crosstalk : ndarray of shape (n_intervals,), dtype bool
    """
    intervals = np.round(np.reshape(intervals_s, (-1, 2)) * rate).astype(int).clip(min=0)
    is_crosstalk = np.zeros(len(intervals), bool)
    signals = [channel.signal for channel in channels]
    own_index = [channel.number for channel in channels].index(number)
    signal = signals[own_index]
    if len(signals) == 1:
        return is_crosstalk
    if balances_db is None:
        balances_db = measure_balances(compute_band_levels(np.stack(signals), rate))
    for other_index, other_signal in enumerate(signals):
        if other_index == own_index:
            continue
        balanced_gain = 10 ** (balances_db[own_index, other_index] / 20)
        for index, (start, end) in enumerate(intervals):
            segment = signal[start:end]
            other_segment = other_signal[start:end]
            if len(segment) and segment.std() < balanced_gain * other_segment.std():
                correlation = _compute_peak_correlation(segment, other_segment, rate)
                is_crosstalk[index] |= correlation > CROSSTALK_MIN_CORRELATION
    return is_crosstalk


def _are_separate(levels_db: NDArray, other_levels_db: NDArray) -> bool:
    """Test whether the level difference of two channels swings widely in most bands."""
    separation_db = _measure_dominance(levels_db, other_levels_db)
    separation_db += _measure_dominance(other_levels_db, levels_db)
    return bool(np.median(np.nan_to_num(separation_db)) >= MIN_SEPARATION_DB)


def _measure_dominance(levels_db: NDArray, other_levels_db: NDArray) -> NDArray:
    """Measure per band by how many dB a channel exceeds the other when it dominates most.

    Both inputs have shape (frames, bands). The result is NaN for a band without activity.
    """
    noise_db, peak_db = np.percentile(levels_db, [NOISE_PERCENTILE, PEAK_PERCENTILE], axis=0)
    is_active = levels_db > np.maximum(peak_db - ACTIVE_RANGE_DB, noise_db + MIN_SNR_DB)
    excess_db = levels_db - _compute_envelope(other_levels_db)

    dominance_db = np.full(levels_db.shape[1], np.nan)
    for band in range(len(dominance_db)):
        active_excess_db = np.sort(excess_db[is_active[:, band], band])
        rank = max(MIN_SPEAKER_FRAMES, round(MIN_SPEAKER_FRACTION * len(active_excess_db)))
        if len(active_excess_db) >= rank:
            dominance_db[band] = active_excess_db[-rank]
    return dominance_db


def _compute_envelope(levels_db: NDArray) -> NDArray:
    """Spread (frames, bands) levels over time by the maximum delay and a reverberant decay."""
    padded_db = np.pad(levels_db, [(MAX_DELAY_FRAMES, MAX_DELAY_FRAMES), (0, 0)], mode="edge")
    windows_db = np.lib.stride_tricks.sliding_window_view(padded_db, 2 * MAX_DELAY_FRAMES + 1, 0)
    decay_db = REVERBERATION_DECAY_DB_PER_S * FRAME_S * np.arange(len(levels_db))[:, None]
    return np.maximum.accumulate(windows_db.max(axis=-1) + decay_db) - decay_db


def _compute_peak_correlation(segment: NDArray, other_segment: NDArray, rate: int) -> float:
    """Compute the largest absolute correlation coefficient within ``CROSSTALK_MAX_DELAY_S``."""
    segment = segment - segment.mean()
    other_segment = other_segment - other_segment.mean()
    padded = np.pad(other_segment, round(CROSSTALK_MAX_DELAY_S * rate))
    norm = np.linalg.norm(segment) * np.linalg.norm(other_segment)
    return float(np.abs(np.correlate(padded, segment)).max() / norm) if norm else 0.0
