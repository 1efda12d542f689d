"""The baselines without training: random-projection hashing, and DTW on MFCCs."""

import math
from collections.abc import Iterable, Sequence

import numba
import numpy as np
from numpy.typing import NDArray

from speechlab.phonetics import features
from speechlab.progress import show_progress
from speechlab.retrieval.preprocessing import compute_mfccs

_SEGMENT_COUNT = 16  # of the random-projection baseline
_INFINITE_COST = 1e9
_REPEAT_PENALTY = 1 / 8  # a cosine distance spans twice the range of a bit error rate


def hash_by_random_projection(
    mfccs: Iterable[NDArray], *, bit_count: int = 768, seed: int = 0
) -> NDArray[np.uint8]:
    """Hash recordings by the signs of random projections of their mean MFCCs in 16 segments.

    Parameters
    ----------
    mfccs : iterable of ndarray of shape (n_frames, n_coefficients)
    bit_count : int, default=768
    seed : int, default=0
        Seed of the projections.

    Returns
    -------
    codes : ndarray of shape (n_recordings, bit_count / 8), dtype uint8
    """
    vectors = []
    for mfcc in mfccs:
        # Repeat the frames of a very short recording, so that no segment is empty.
        frames = np.repeat(mfcc, math.ceil(_SEGMENT_COUNT / len(mfcc)), axis=0)
        segments = np.array_split(frames, _SEGMENT_COUNT)
        vectors.append(np.concatenate([segment.mean(axis=0) for segment in segments]))
    projections = np.random.default_rng(seed).standard_normal((len(vectors[0]), bit_count))
    return np.packbits(np.array(vectors) @ projections > 0, axis=1)


def compute_dtw_distances(mfccs: Sequence[NDArray]) -> NDArray[np.float32]:
    """Compute the mean cosine distance along the DTW path of each pair, on every second frame.

    Parameters
    ----------
    mfccs : sequence of ndarray of shape (n_frames, n_coefficients)

    Returns
    -------
    distances : ndarray of shape (n_recordings, n_recordings)
    """
    unit_frames = [
        mfcc[::2] / (np.linalg.norm(mfcc[::2], axis=1, keepdims=True) + 1e-9) for mfcc in mfccs
    ]
    distances = np.zeros((len(mfccs), len(mfccs)), np.float32)
    for row in show_progress(range(len(mfccs)), "DTW"):
        for column in range(row):
            distances[row, column] = _compute_dtw_cost(unit_frames[row] @ unit_frames[column].T)
    return distances + distances.T


@numba.njit(cache=True, fastmath=True)
def _compute_dtw_cost(similarities: NDArray) -> float:
    """Return the cost per frame of the best symmetric DTW path through cosine similarities."""
    row_count, column_count = similarities.shape
    previous = np.full(column_count + 1, _INFINITE_COST, np.float32)
    current = np.empty(column_count + 1, np.float32)
    previous[0] = 0
    for i in range(row_count):
        total = np.float32(_INFINITE_COST)
        current[0] = total
        for j in range(column_count):
            cost = np.float32(1) - similarities[i, j]
            # A diagonal step counts twice.
            total = cost + min(total, min(previous[j + 1], previous[j] + cost))
            current[j + 1] = total
        previous, current = current, previous
    return previous[column_count] / (row_count + column_count)


def compute_phrase_mfccs(signal: NDArray) -> NDArray:
    """Compute the input of `compute_phrase_distances` from a 16 kHz signal, without its pauses.

    Returns normalized (n_frames, 13) MFCCs of unit length, with a frame every 20 ms.
    """
    mfccs = compute_mfccs(features.compute_speech_log_mel(signal))[::2]
    return mfccs / (np.linalg.norm(mfccs, axis=1, keepdims=True) + 1e-6)


def compute_phrase_distances(query: NDArray, recordings: Sequence[NDArray]) -> NDArray:
    """Compute the cost of a phrase's best match in each recording, by subsequence DTW on MFCCs.

    The steps are those of the hasher's DTW, and the local cost is the cosine distance.

    Parameters
    ----------
    query : ndarray of shape (n_query_frames, 13)
    recordings : sequence of ndarray of shape (n_frames, 13)
        Both from `compute_phrase_mfccs`.

    Returns
    -------
    distances : ndarray of shape (n_recordings,)
    """
    return np.array([_compute_subsequence_cost(query @ mfccs.T) for mfccs in recordings])


@numba.njit(cache=True)
def _compute_subsequence_cost(similarities: NDArray) -> float:
    """Return the mean cost of the best path through (query frames, frames) cosines."""
    previous = np.zeros(similarities.shape[1] + 2)
    current = np.full_like(previous, _INFINITE_COST)
    for row in similarities:
        for j in range(len(row)):
            best = min(previous[j], previous[j + 1], previous[j + 2] + _REPEAT_PENALTY)
            current[j + 2] = best + 1 - row[j]
        previous[:] = current
    return previous.min() / len(similarities)
