"""Detection of one recording in another encoding, sample rate, level or trim.

Triples of spectrogram peaks are hashed and sorted, which proposes pairs in about linear time.
A pair is confirmed if the two waveforms are coherent, which two takes by one speaker are not.
"""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import ndimage

from speechlab import audio
from speechlab.audio import spectra

SAMPLE_RATE = 8000  # Every codec and telephone keeps the band that this rate covers.
MAX_DURATION_S = 600
# Different recordings stay near 0.1, and a copy at 12 kbit/s is above 0.5.
MIN_COHERENCE = 0.35

_MIN_FREQUENCY_HZ = 250
_MAX_FREQUENCY_HZ = 3375

_PEAK_FRAME_LENGTH = 256
_PEAK_HOP_LENGTH = 64
_PEAK_NEIGHBORHOOD = (7, 7)  # Frames and bins.
# A peak must be within these magnitude ratios of the global and of the local maximum.
_GLOBAL_PEAK_RATIO = 200
_LOCAL_PEAK_RATIO = 50
_LOCAL_FRAME_COUNT = 25

_FAN_OUT = 5  # The number of later peaks that each anchor peak is combined with.
# Tuples are packed into single integers of these shapes, for fast sorting and little memory.
_HASH_SHAPE = (128, 128, 256, 256)  # Two frequency bins, and two delays in frames.
_MAX_PEAK_COUNT = 2**32
_LAG_COUNT = 2**20
_VOTE_SHAPE = (2**21, 2**21, _LAG_COUNT)  # Two recording indices, and their lag in frames.
# Pairing all peaks that share a hash would take quadratic time.
_MAX_PARTNERS_PER_HASH = 3
_MIN_VOTE_COUNT = 3
_PEAKS_PER_CHANCE_VOTE = 80
_MAX_CHANCE_PEAK_COUNT = 1000
_MAX_CANDIDATES_PER_RECORDING = 3

_COHERENCE_FRAME_LENGTH = 512
_COHERENCE_HOP_LENGTH = 128
_LOUD_MAGNITUDE_RATIO = 30
_MIN_LOUD_FRAME_COUNT = 12  # A fifth of a second.
_BIN_WEIGHT_EXPONENT = 0.125
_POWER_FLOOR = 1e-20


def extract_peaks(signal: NDArray, sample_rate: int) -> NDArray[np.int32]:
    """Find the (frame, bin) of each prominent spectrogram peak, as an array (n_peaks, 2)."""
    signal = audio.resample(signal[: MAX_DURATION_S * sample_rate], sample_rate, SAMPLE_RATE)
    magnitude = np.abs(_compute_spectrogram(signal, _PEAK_FRAME_LENGTH, _PEAK_HOP_LENGTH))
    local_maximum = ndimage.maximum_filter1d(magnitude.max(axis=1), _LOCAL_FRAME_COUNT)
    threshold = np.maximum(magnitude.max() / _GLOBAL_PEAK_RATIO, local_maximum / _LOCAL_PEAK_RATIO)
    is_peak = magnitude == ndimage.maximum_filter(magnitude, _PEAK_NEIGHBORHOOD)
    return np.argwhere(is_peak & (magnitude > threshold[:, np.newaxis])).astype(np.int32)


def group_copies(peaks: Sequence[NDArray], load_signal: Callable[[int], NDArray]) -> NDArray:
    """Find the index of each recording's first copy, which may be the recording itself.

    `peaks` has each recording's `extract_peaks`. ``load_signal(index)`` is at `SAMPLE_RATE`.
    """
    candidates = find_candidate_pairs(peaks).sort_values("first", kind="stable")
    group_ids = np.arange(len(peaks))
    for first, second, lag in candidates[["first", "second", "lag"]].to_numpy():
        if group_ids[first] == group_ids[second]:
            continue
        if compute_coherence(load_signal(first), load_signal(second), lag) > MIN_COHERENCE:
            lower_id, higher_id = sorted(group_ids[[first, second]])
            group_ids[group_ids == higher_id] = lower_id
    return group_ids


def find_candidate_pairs(peaks: Sequence[NDArray]) -> pd.DataFrame:
    """Propose pairs of recordings that share many peak triples at one time lag.

    The columns are the indices ``first`` and ``second``, the number of ``votes``, and the ``lag``
    in samples by which the first recording is later.
    """
    peak_counts = np.array([len(recording_peaks) for recording_peaks in peaks])
    recording_indices = np.repeat(np.arange(len(peaks)), peak_counts)
    frames, bins = np.concatenate(peaks).astype(np.int64).T

    # Handling one anchor frequency at a time bounds the memory.
    vote_arrays = [np.empty(0, np.int64)]
    for anchor_bin in np.unique(bins):
        anchors = np.flatnonzero(bins == anchor_bin)
        vote_arrays.append(_collect_votes(recording_indices, frames, bins, anchors))
    votes, vote_counts = _count_frequent_votes(np.concatenate(vote_arrays))

    first, second, wrapped_lags = np.unravel_index(votes, _VOTE_SHAPE)
    lags = np.where(wrapped_lags < _LAG_COUNT // 2, wrapped_lags, wrapped_lags - _LAG_COUNT)
    pairs = pd.DataFrame(
        {"first": first, "second": second, "lag": lags * _PEAK_HOP_LENGTH, "votes": vote_counts}
    )

    smaller_peak_counts = np.minimum(peak_counts[first], peak_counts[second])
    chance_votes = np.minimum(smaller_peak_counts, _MAX_CHANCE_PEAK_COUNT) / _PEAKS_PER_CHANCE_VOTE
    pairs = pairs[pairs.votes >= _MIN_VOTE_COUNT + chance_votes]
    pairs = pairs.sort_values("votes", ascending=False, kind="stable")
    ranks = np.minimum(pairs.groupby("first").cumcount(), pairs.groupby("second").cumcount())
    return pairs[ranks < _MAX_CANDIDATES_PER_RECORDING]


def compute_coherence(first_signal: NDArray, second_signal: NDArray, lag: int) -> float:
    """Compute the mean magnitude-squared coherence, from 0 to 1, where both signals are loud."""
    first_signal = first_signal[max(lag, 0) :]
    second_signal = second_signal[max(-lag, 0) :]
    overlap = min(len(first_signal), len(second_signal))
    first, second = (
        _compute_spectrogram(signal[:overlap], _COHERENCE_FRAME_LENGTH, _COHERENCE_HOP_LENGTH)
        for signal in (first_signal, second_signal)
    )

    frame_magnitude = np.sqrt(np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1))
    is_loud = frame_magnitude > frame_magnitude.max() / _LOUD_MAGNITUDE_RATIO
    if is_loud.sum() < _MIN_LOUD_FRAME_COUNT:
        return 0.0
    # Normalizing the frames keeps a few loud ones from dominating the estimate.
    first = first[is_loud] / frame_magnitude[is_loud, np.newaxis]
    second = second[is_loud] / frame_magnitude[is_loud, np.newaxis]

    first_power = np.sum(np.abs(first) ** 2, axis=0) + _POWER_FLOOR
    second_power = np.sum(np.abs(second) ** 2, axis=0) + _POWER_FLOOR
    power_product = first_power * second_power
    coherence = np.abs(np.sum(first * second.conj(), axis=0)) ** 2 / power_product
    return float(np.average(coherence, weights=power_product**_BIN_WEIGHT_EXPONENT))


def _compute_spectrogram(signal: NDArray, frame_length: int, hop_length: int) -> NDArray:
    """Compute the complex spectrogram of the telephone band, of shape (n_frames, n_bins)."""
    padded = audio.fit_length(signal, max(len(signal), frame_length))
    window = np.hanning(frame_length).astype(np.float32)
    spectrogram = spectra.compute_stft(padded, window, hop_length)
    first_bin = frame_length * _MIN_FREQUENCY_HZ // SAMPLE_RATE
    end_bin = frame_length * _MAX_FREQUENCY_HZ // SAMPLE_RATE
    return spectrogram[:, first_bin:end_bin]


def _hash_triples(
    recording_indices: NDArray, frames: NDArray, bins: NDArray, anchors: NDArray
) -> tuple[NDArray, NDArray]:
    """Hash each triple of peaks that starts at an anchor. Return sorted hashes and anchors."""
    keys = []
    for second_offset, third_offset in combinations(range(1, _FAN_OUT + 1), 2):
        first = anchors[anchors + third_offset < len(frames)]
        first = first[recording_indices[first] == recording_indices[first + third_offset]]
        second = first + second_offset
        third = first + third_offset
        second_delays = frames[second] - frames[first]
        third_delays = frames[third] - frames[first]
        fields = (bins[second], bins[third], second_delays, third_delays)
        hashes = np.ravel_multi_index(fields, _HASH_SHAPE, mode="wrap")
        keys.append(hashes * _MAX_PEAK_COUNT + first)
    return np.divmod(np.sort(np.concatenate(keys)), _MAX_PEAK_COUNT)


def _collect_votes(
    recording_indices: NDArray, frames: NDArray, bins: NDArray, anchors: NDArray
) -> NDArray:
    """Cast a vote for two recordings and their lag wherever they have a triple in common."""
    hashes, hash_anchors = _hash_triples(recording_indices, frames, bins, anchors)
    votes = []
    for offset in range(1, _MAX_PARTNERS_PER_HASH + 1):
        is_match = hashes[:-offset] == hashes[offset:]
        first = hash_anchors[:-offset][is_match]
        second = hash_anchors[offset:][is_match]
        lags = frames[first] - frames[second]
        fields = (recording_indices[first], recording_indices[second], lags)
        is_other_recording = recording_indices[first] != recording_indices[second]
        votes.append(np.ravel_multi_index(fields, _VOTE_SHAPE, mode="wrap")[is_other_recording])
    return np.concatenate(votes)


def _count_frequent_votes(votes: NDArray) -> tuple[NDArray, NDArray]:
    """Count the distinct votes that occur at least `_MIN_VOTE_COUNT` times. Sorts in place."""
    # Most votes occur once, so discarding each one's first occurrences saves most of the memory.
    discarded_count = _MIN_VOTE_COUNT - 1
    votes.sort()
    is_frequent = votes[discarded_count:] == votes[:-discarded_count]
    distinct_votes, counts = np.unique(votes[discarded_count:][is_frequent], return_counts=True)
    return distinct_votes, counts + discarded_count
