import numpy as np
import pytest

from speechlab import audio
from speechlab.errors import RecordingError
from speechlab.phonetics import features


@pytest.mark.parametrize("snr_db", [40, 25, 10])
def test_compute_speech_log_mel_removes_pauses_in_noise(rng, speech, snr_db):
    noisy = audio.add_noise(np.pad(speech, 16_000), snr_db, rng)
    expected_count = len(features.compute_speech_log_mel(speech))
    assert 0.75 < len(features.compute_speech_log_mel(noisy)) / expected_count < 1.1


@pytest.mark.parametrize(
    ("signal", "message"),
    [([[0, 1]], r"shape \(1, 2\)"), ([0, np.nan], "NaN"), ([], "0 equal"), ([1, 1], "2 equal")],
)
def test_check_signal_names_the_problem(signal, message):
    with pytest.raises(RecordingError, match=message):
        features.check_signal(signal)
