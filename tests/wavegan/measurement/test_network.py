"""The network that locates a stop's events."""

import numpy as np
import pytest

from speechlab.audio import augmentation
from speechlab.phonetics.alignment import Phone
from speechlab.phonetics.synthesis import Segment, Voice, synthesize_segments
from speechlab.wavegan.measurement import network, vot
from speechlab.wavegan.measurement.transcription import PhoneSource, Track

RELEASE_MS = 360
VOWEL_MS = 415


@pytest.fixture
def signal(rng):
    segments = [Segment("AA", 300), Segment("K", 60, 55), Segment("IY", 150)]
    return synthesize_segments(segments, Voice(), rng)


def make_probabilities(release, vowel, prevoicing):
    """Build the network's output from {time: probability}. The rest goes to absence."""
    probabilities = np.zeros((len(network.EVENTS), network.WINDOW_MS + 1))
    for row, event in zip(probabilities, (release, vowel, prevoicing), strict=True):
        row[list(event)] = list(event.values())
        row[-1] = 1 - row.sum()
    return probabilities


@pytest.mark.parametrize("anchor_error_ms", [-30, 0, 30])
@pytest.mark.parametrize("condition", ["clean", "noise", "room", "telephone"])
def test_predict_stop_finds_simulated_events(signal, rng, condition, anchor_error_ms):
    signals = {
        "clean": signal,
        "noise": augmentation.add_noise(signal, 25, rng),
        "room": augmentation.reverberate(signal, 0.3, rng, direct_db=10),
        "telephone": augmentation.limit_bandwidth(signal),
    }

    stop = network.predict_stop(signals[condition], VOWEL_MS + anchor_error_ms)

    assert stop.release_ms == pytest.approx(RELEASE_MS, abs=3)
    assert stop.voicing_ms == pytest.approx(VOWEL_MS, abs=5)


def test_decode_probabilities_gives_probability_of_vot_within_10_ms():
    probabilities = make_probabilities({100: 0.6, 60: 0.2}, {150: 0.7, 158: 0.1, 190: 0.2}, {})

    stop = network.decode_probabilities(probabilities, window_start_ms=1000)

    assert stop == pytest.approx((1100, 1150, 1150, 0.8, 0.75 * 0.8))


def test_decode_probabilities_selects_probable_prevoicing():
    probabilities = make_probabilities({100: 1}, {110: 1}, {30: 0.7})

    stop = network.decode_probabilities(probabilities, window_start_ms=0)

    assert stop == pytest.approx((100, 30, 110, 1, 0.7))


def test_measure_track_finds_no_release_if_transcribed_stop_is_nasal(rng):
    segments = [Segment("AA", 300), Segment("N", 80), Segment("IY", 150)]
    signal = synthesize_segments(segments, Voice(), rng)
    phones = [
        Phone("AA", 0, 0.3, True),
        Phone("D", 0.3, 0.38, False),
        Phone("IY", 0.38, 0.5, False),
    ]

    (token,) = vot.measure_track(Track(signal, phones, PhoneSource.FILE))

    assert token.reason == "no release"
