import numpy as np
import pytest

from speechlab import corpora
from speechlab.audio import RATE
from speechlab.cough import cough_detector
from speechlab.errors import RecordingError

TIME_S = np.arange(2 * RATE, dtype=np.float32) / RATE
OTHER_SOUNDS = {
    "white noise": np.random.default_rng(5).standard_normal(len(TIME_S), np.float32) / 9,
    "a chord": sum(np.sin(2 * np.pi * hz * TIME_S) for hz in (262, 330, 392)) / 9,
    "beeps": np.sin(2 * np.pi * 1000 * TIME_S) * (TIME_S % 0.5 < 0.2) / 9,
}


def compute_accepted_fraction(recordings):
    features = np.array(list(map(cough_detector.extract_features, recordings.signals())))
    return np.mean(cough_detector.predict_probability(features) >= cough_detector.THRESHOLD)


@pytest.mark.parametrize("name", OTHER_SOUNDS)
def test_require_coughs_rejects_other_sounds(name):
    with pytest.raises(RecordingError, match="does not sound like coughing"):
        cough_detector.require_coughs(OTHER_SOUNDS[name])


@pytest.mark.parametrize(("corpus", "expected_fraction"), [("coswara", 1), ("vcc2016", 0)])
def test_detector_separates_real_coughs_from_speech(sample, corpus, expected_fraction):
    recordings = corpora.listing(str(sample / corpus)).sample(20, seed=0).screen()
    assert compute_accepted_fraction(recordings) == pytest.approx(expected_fraction, abs=0.11)


def test_detector_accepts_simulated_coughs(simulated_recordings):
    assert compute_accepted_fraction(simulated_recordings) > 0.9
