import numpy as np
import pandas as pd
import pytest

from speechlab.defects import voice_features
from speechlab.phonetics.synthesis import Segment, Voice, synthesize_segments


def compute_measures(signal):
    features = pd.DataFrame([voice_features.extract_features(signal)])
    assert list(features) == voice_features.list_feature_names()
    return voice_features.convert_to_clinical_measures(features).iloc[0]


def test_clinical_measures_follow_synthesized_pitch_and_roughness(rng):
    vowel = [Segment("AA", 1500)]
    clear_voice = Voice(pitch=200, jitter=0.002, breath=0.005)
    rough_voice = Voice(pitch=200, jitter=0.02, breath=0.1)

    clear = compute_measures(synthesize_segments(vowel, clear_voice, rng))
    rough = compute_measures(synthesize_segments(vowel, rough_voice, rng))

    assert clear.pitch_hz == pytest.approx(200, rel=0.029)
    assert rough.jitter_percent > np.e * clear.jitter_percent
    assert rough.hnr_db < clear.hnr_db - 5
    assert rough.cpp_db < clear.cpp_db - 3


def test_clinical_measures_are_missing_without_voicing(rng):
    assert np.isnan(compute_measures(rng.standard_normal(8000, np.float32)).pitch_hz)
