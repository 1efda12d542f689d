"""A long-term (pitch) predictor with soft delay selection: the improved method's extra inputs.

There is one fuzzy rule per delay d: if the last few milliseconds resemble those d samples earlier,
then the waveform continues as it did then. The weighted average of the rules is mostly the previous
pitch period, and RLS learns its gain. No pitch is estimated.
"""

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray

from speechlab.errors import InputError

# In samples: 2 to 34 ms at 8 kHz.
MIN_DELAY = 17
MAX_DELAY = 272
DELAY_COUNT = MAX_DELAY - MIN_DELAY + 1

# The decay per sample of the running squared difference. It and the exponent of the membership
# function were selected on LibriSpeech, which the study does not test on.
DISTANCE_DECAY = 0.93

# The tap that predicts the current sample. Tap 0 is one sample later, and the rest are earlier.
_CENTER_TAP = 1
_DISTANCE_FLOOR = 1e-20  # prevents 0 / 0 on silence
_DISTANCE_CEILING = 1e30  # replaces infinity, which fastmath assumes to be absent


def predict_long_term(signal: ArrayLike) -> NDArray:
    """Predict each sample as a weighted average of the samples 17 to 272 before it.

    Parameters
    ----------
    signal : array-like of shape (n_samples,)
        The delays suit speech at 8 kHz.

    Returns
    -------
    prediction : ndarray of shape (n_samples,)
        The center tap of the inputs that ``Model(order, analogy=True)`` adds to LPC.
    """
    signal = np.asarray(signal, float)
    if signal.ndim != 1:
        raise InputError(f"signal.shape={signal.shape} must be (n_samples,).")
    padded = np.concatenate([np.zeros(get_history_length(order=0)), signal])
    taps = compute_taps(padded, len(signal), get_tap_count(order=0), np.zeros(DELAY_COUNT))
    return taps[:, _CENTER_TAP]


def get_tap_count(order: int) -> int:
    """Return the number of taps: the next sample, the current one, and `order` past ones."""
    return order + 2


def get_history_length(order: int) -> int:
    """Return the number of samples that `compute_taps` needs before its first row."""
    return order + MAX_DELAY + 1


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def compute_taps(signal: NDArray, row_count: int, tap_count: int, distances: NDArray) -> NDArray:
    """Compute (row_count, tap_count) inputs for the last `row_count` samples of `signal`.

    Each row depends only on earlier samples. `distances` holds the running squared difference at
    each delay, from the longest to the shortest, and is updated in place.
    """
    taps = np.zeros((row_count, tap_count))
    memberships = np.empty(DELAY_COUNT)
    for row in range(row_count):
        index = len(signal) - row_count + row
        start = index - MAX_DELAY
        stop = start + DELAY_COUNT

        # Compare the newest sample with the one that precedes each candidate.
        preceding = signal[start - 1 : stop - 1]
        for i in range(DELAY_COUNT):
            decayed = DISTANCE_DECAY * distances[i]
            # Not `** 2`, whose rounding depends on what numba has compiled earlier in the process.
            difference = signal[index - 1] - preceding[i]
            distances[i] = decayed + difference * difference + _DISTANCE_FLOOR

        min_distance = _DISTANCE_CEILING
        for i in range(DELAY_COUNT):
            min_distance = min(min_distance, distances[i])

        # The membership is similarity**8, by repeated squaring. It is 1 at the best delay.
        for i in range(DELAY_COUNT):
            similarity = 2 * min_distance / (min_distance + distances[i])
            similarity *= similarity
            similarity *= similarity
            memberships[i] = similarity * similarity
        membership_sum = memberships.sum()

        for tap in range(tap_count):
            shift = _CENTER_TAP - tap
            candidates = signal[start + shift : stop + shift]
            weighted_sum = 0.0
            for i in range(DELAY_COUNT):
                weighted_sum += memberships[i] * candidates[i]
            taps[row, tap] = weighted_sum / membership_sum
    return taps
