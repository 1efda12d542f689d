"""A conventional three-tap pitch predictor, the baseline for `long_term_predictor`.

It selects one delay, at which the last few milliseconds have the largest normalized correlation.
The three samples around that delay are extra inputs to RLS, beside LPC's lags.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from speechlab.lpc.long_term_predictor import DELAY_COUNT, MAX_DELAY

TAP_COUNT = 3

# The decay per sample of the running sums. It was selected on LibriSpeech, which the study does not
# test on. Taps on the signal did as well there as taps on the LPC residual.
CORRELATION_DECAY = 0.93

_ENERGY_FLOOR = 1e-20  # prevents 0 / 0 on silence


@numba.njit(cache=True, nogil=True, error_model="numpy")
def compute_taps(signal: NDArray, row_count: int, running_sums: NDArray) -> NDArray:
    """Compute (row_count, 3) inputs for the last `row_count` samples of `signal`.

    Each row depends only on earlier samples. `running_sums` has shape (2, DELAY_COUNT), and is
    updated in place. It holds the correlation and the energy at each delay, the longest first.
    """
    taps = np.empty((row_count, TAP_COUNT))
    correlations = running_sums[0]
    energies = running_sums[1]
    scores = np.empty(DELAY_COUNT)
    for row in range(row_count):
        index = len(signal) - row_count + row
        newest = signal[index - 1]

        # Compare the newest sample with the one that precedes each candidate.
        preceding = signal[index - MAX_DELAY - 1 :]
        for i in range(DELAY_COUNT):
            correlations[i] = CORRELATION_DECAY * correlations[i] + newest * preceding[i]
            energies[i] = CORRELATION_DECAY * energies[i] + preceding[i] * preceding[i]
            scores[i] = correlations[i] * abs(correlations[i]) / (energies[i] + _ENERGY_FLOOR)

        best_index = scores.argmax()
        for tap in range(TAP_COUNT):
            taps[row, tap] = preceding[best_index + tap]
    return taps
