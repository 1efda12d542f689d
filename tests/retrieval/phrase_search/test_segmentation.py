import numpy as np
import pytest

from speechlab.audio import Channel
from speechlab.retrieval.phrase_search import segmentation


def test_find_segments_covers_speech_and_ignores_noise_and_clicks(speech, rng):
    signal = np.pad(np.tile(speech, 5), 80_000)
    signal += rng.normal(0, speech.std() / 30, len(signal))
    signal[16_000] = 1

    segments = segmentation.find_segments(signal)

    assert segments[0].start > 240
    assert segments[-1].stop < len(signal) / 320 - 240
    assert max(segment.stop - segment.start for segment in segments) <= 300
    kept_energy = np.sum(segmentation.remove_silence(signal) ** 2)
    assert kept_energy > 0.98 * 5 * np.sum(speech**2)


def test_find_segments_ignores_signal_of_noise_alone(rng):
    assert segmentation.find_segments(rng.standard_normal(30 * 16_000)) == []


@pytest.mark.parametrize("last_length", [1, 50_000])
def test_align_blocks_with_pauses_cuts_in_pause_and_keeps_every_sample(rng, last_length):
    signal = rng.standard_normal(200_000 + last_length)
    signal[100_000:110_000] /= 100
    blocks = [[Channel(part, None)] for part in np.split(signal, [200_000])]

    (first,), (second,) = segmentation.align_blocks_with_pauses(blocks)

    assert 100_000 < len(first.signal) < 110_000
    assert len(first.signal) % segmentation.HOP_LENGTH == 0
    np.testing.assert_array_equal(np.concatenate([first.signal, second.signal]), signal)
