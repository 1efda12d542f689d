"""An energy gate, which splits a recording into utterances so that its silence is not encoded."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

from speechlab import audio

HOP_LENGTH = 320  # samples per frame
MAX_SEGMENT_FRAMES = 300

_PRE_EMPHASIS = 0.9  # attenuates hum and rumble
_SMOOTHING_FRAMES = 5
_NOISE_WINDOW_FRAMES = 300
_NOISE_MARGIN_DB = 6
_PEAK_WINDOW_FRAMES = 500
_SPEECH_RANGE_DB = 40
_MIN_SPEECH_RANGE_DB = 8
_STATIONARY_RANGE_DB = 3
_CONTEXT_WINDOW_FRAMES = 1500
_SEGMENT_RANGE_DB = 35  # a segment that is further below its context is an echo or a rustle
_MIN_ACTIVE_FRAMES = 7  # of smoothed energy, in which a click lasts _SMOOTHING_FRAMES
_MARGIN_FRAMES = 6
_BOUNDARY_SEARCH_FRAMES = 500  # at the end of a block


def find_segments(signal: NDArray) -> list[slice]:
    """Find the stretches of a signal that are louder than the noise around them.

    Parameters
    ----------
    signal : ndarray of shape (n_samples,)
        Mono audio at 16 kHz.

    Returns
    -------
    segments : list of slice
        In frames of 20 ms. Each has a margin of 0.12 s, and lasts at most 6 s.
    """
    level_db = _compute_level_db(signal)
    noise_db = minimum_filter1d(level_db, _NOISE_WINDOW_FRAMES)
    peak_db = maximum_filter1d(level_db, _PEAK_WINDOW_FRAMES)
    threshold_db = np.maximum(noise_db + _NOISE_MARGIN_DB, peak_db - _SPEECH_RANGE_DB)
    # In loud noise, speech barely exceeds the noise floor.
    threshold_db = np.minimum(threshold_db, level_db.max() - _MIN_SPEECH_RANGE_DB)
    is_loud = level_db > threshold_db
    if len(level_db) >= _NOISE_WINDOW_FRAMES:  # a shorter signal may be a query of one vowel
        is_loud &= peak_db - noise_db > _STATIONARY_RANGE_DB

    is_sustained = minimum_filter1d(is_loud, _MIN_ACTIVE_FRAMES)
    is_active = maximum_filter1d(is_sustained, _MIN_ACTIVE_FRAMES + 2 * _MARGIN_FRAMES)
    min_peak_db = maximum_filter1d(level_db, _CONTEXT_WINDOW_FRAMES) - _SEGMENT_RANGE_DB
    return [
        segment
        for start, stop in audio.find_runs(is_active).tolist()
        for segment in _split_at_minima(level_db, start, stop)
        if level_db[segment].max() >= min_peak_db[segment].max()
    ]


def cut_segment(signal: NDArray, segment: slice) -> NDArray:
    """Return the samples of a range of frames."""
    return signal[segment.start * HOP_LENGTH : segment.stop * HOP_LENGTH]


def remove_silence(signal: NDArray) -> NDArray:
    """Concatenate the segments of a 16 kHz signal. A signal without any is returned whole."""
    segments = find_segments(signal) or [slice(0, len(signal))]
    return np.concatenate([cut_segment(signal, segment) for segment in segments])


def align_blocks_with_pauses(
    blocks: Iterable[list[audio.Channel]],
) -> Iterator[list[audio.Channel]]:
    """Move the end of each 16 kHz block back to the quietest frame of its last 10 s.

    Every block but the last must be longer than that. The remaining samples go to the start of
    the next block, so that no word is cut in two.
    """
    block_iterator = iter(blocks)
    block = next(block_iterator)
    for next_block in block_iterator:
        frame_count = len(block[0].signal) // HOP_LENGTH
        tail = slice(frame_count - _BOUNDARY_SEARCH_FRAMES, frame_count - _MARGIN_FRAMES)
        levels_db = [_compute_level_db(cut_segment(signal, tail)) for signal, _ in block]
        # The quietest stretch, since the quietest single frame may be the closure of a stop.
        peak_db = maximum_filter1d(np.max(levels_db, axis=0), 2 * _MARGIN_FRAMES + 1)
        boundary = (tail.start + peak_db.argmin()) * HOP_LENGTH
        yield [audio.Channel(signal[:boundary], number) for signal, number in block]
        block = [
            audio.Channel(np.concatenate([signal[boundary:], next_signal]), number)
            for (signal, number), (next_signal, _) in zip(block, next_block, strict=True)
        ]
    yield block


def _compute_level_db(signal: NDArray) -> NDArray:
    """Compute the smoothed level of each frame, after pre-emphasis."""
    frame_count = math.ceil(len(signal) / HOP_LENGTH)
    frames = np.pad(signal, (0, frame_count * HOP_LENGTH - len(signal)), "edge")
    frames = frames.reshape(frame_count, HOP_LENGTH)
    power = (frames[:, 1:] - _PRE_EMPHASIS * frames[:, :-1]).var(axis=1).astype(float)
    return audio.power_to_db(uniform_filter1d(power, _SMOOTHING_FRAMES).clip(min=0))


def _split_at_minima(level_db: NDArray, start: int, stop: int) -> Iterator[slice]:
    """Split a range of frames at its quietest ones, into parts of at most MAX_SEGMENT_FRAMES."""
    min_length = MAX_SEGMENT_FRAMES // 3
    while stop - start > MAX_SEGMENT_FRAMES:
        earliest = start + min_length
        latest = min(start + MAX_SEGMENT_FRAMES, stop - min_length)
        boundary = earliest + int(level_db[earliest:latest].argmin())
        yield slice(start, boundary)
        start = boundary
    yield slice(start, stop)
