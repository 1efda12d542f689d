import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechlab.audio import RATE, augmentation


def make_tone(frequency_hz):
    return np.sin(2 * np.pi * frequency_hz * np.arange(RATE) / RATE).astype(np.float32)


@given(st.floats(-10, 40), st.integers(0, 99))
def test_add_noise_has_exact_snr(snr_db, seed):
    tone = np.sin(np.arange(500) / 3)
    noise = augmentation.add_noise(tone, snr_db, np.random.default_rng(seed)) - tone
    assert 10 * np.log10(np.sum(tone**2) / np.sum(noise**2)) == pytest.approx(snr_db, abs=1e-6)


def test_add_random_noise_has_requested_snr_and_color(rng):
    tone = make_tone(440)
    noisy = augmentation.add_random_noise(tone, rng, snr_range_db=(20, 20), colorations=[1])
    noise = noisy - tone
    assert tone.std() / noise.std() == pytest.approx(10, rel=1e-3)
    assert np.corrcoef(noise[1:], noise[:-1])[0, 1] == pytest.approx(0.5, abs=0.03)


def test_reverberate_has_requested_direct_to_reverberant_ratio(rng):
    impulse = np.eye(1, RATE, dtype=np.float32)[0]
    response = augmentation.reverberate(impulse, 0.5, rng, direct_db=10)
    assert response[0] ** 2 / np.sum(response[1:] ** 2) == pytest.approx(10, rel=0.02)


def test_limit_bandwidth_removes_only_upper_frequencies():
    assert augmentation.limit_bandwidth(make_tone(3000)).std() == pytest.approx(0.707, abs=0.01)
    assert augmentation.limit_bandwidth(make_tone(5000)).std() < 0.01


def test_crop_at_speed_scales_pitch_and_duration(rng):
    crop, _ = augmentation.crop_at_speed(make_tone(400), 10_000, 1.25, rng)
    assert len(crop) == 8000
    assert np.abs(np.fft.rfft(crop, RATE)).argmax() == 500
