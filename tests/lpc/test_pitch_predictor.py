import numpy as np
import pytest

from speechlab import lpc
from speechlab.lpc import long_term_predictor, pitch_predictor


def test_compute_taps_matches_direct_correlation(rng):
    signal = np.r_[np.zeros(300), rng.uniform(-1, 1, 500)]
    index = len(signal) - 1
    delays = np.arange(17, 273)
    delayed = lpc.lag_matrix(signal, 272)[:index, delays - 1]
    window = pitch_predictor.CORRELATION_DECAY ** np.arange(index)[::-1]
    correlations = (window * signal[:index]) @ delayed / np.sqrt(window @ delayed**2)
    center = index - delays[correlations.argmax()]

    taps = pitch_predictor.compute_taps(signal, 500, np.zeros((2, long_term_predictor.DELAY_COUNT)))

    np.testing.assert_array_equal(taps[-1], signal[center - 1 : center + 2])


@pytest.mark.parametrize("period", [17, 100, 272])
def test_predict_with_pitch_taps_continues_periodic_signal(rng, period):
    signal = np.resize(rng.uniform(-1, 1, period), 3000)
    error = lpc.predict(signal, lpc.Model(2, pitch_taps=True), forgetting=0.99).prior_error
    assert np.abs(error[-500:]).max() < 1e-3
