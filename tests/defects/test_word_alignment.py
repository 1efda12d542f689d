import numpy as np
import pytest

from speechlab.audio import RATE
from speechlab.defects import datasets, word_alignment
from speechlab.phonetics import synthesis
from speechlab.phonetics.lexicon import SILENCE

WORDS = tuple(datasets.EXAMPLE_TEXT.split())


@pytest.fixture(scope="module")
def synthetic_reading():
    """A signal, and the sample at which each of its words starts."""
    rng = np.random.default_rng(0)
    voice = synthesis.Voice(pitch=210, tract=1.15)
    segments = []
    start_samples = []
    for word in WORDS:
        segments.append(synthesis.Segment(SILENCE, 300))
        start_samples.append(sum(segment.ms for segment in segments) * RATE // 1000)
        segments += synthesis.plan_word(word, voice, rng)
    return synthesis.synthesize_segments(segments, voice, rng), start_samples


def test_align_words_finds_word_starts_and_includes_pauses(synthetic_reading):
    signal, expected_starts = synthetic_reading

    spans, words = word_alignment.align_words(signal, datasets.EXAMPLE_TEXT)

    assert words == WORDS
    np.testing.assert_allclose(spans[:, 0], expected_starts, atol=0.1 * RATE)
    np.testing.assert_array_equal(spans[:-1, 1], spans[1:, 0])


@pytest.mark.parametrize("text", ["put the cup back on top", "", "...", "кіт", "word " * 500])
def test_align_words_returns_none_for_unusable_text(synthetic_reading, text):
    assert word_alignment.align_words(synthetic_reading[0], text) is None
