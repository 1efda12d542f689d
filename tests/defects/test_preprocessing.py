import numpy as np
import pandas as pd
import pytest

from speechlab.defects import preprocessing
from speechlab.errors import RecordingError
from speechlab.phonetics.synthesis import Segment, Voice, synthesize_segments


def test_split_finds_synthesized_phrases_and_words(simulate_child, rng):
    signal = simulate_child("dysphonia", rng)

    assert len(preprocessing.split_phrases(signal)) == 2
    assert len(preprocessing.split_words(signal)) == 10


def test_compute_images_ignores_gain_and_spaces_words_evenly(simulate_child, rng):
    signal = simulate_child("dysphonia", rng)

    images = preprocessing.compute_images(signal)

    assert images.shape == (10, 64, 64, 1)
    np.testing.assert_allclose(preprocessing.compute_images(signal / 50), images, atol=1e-3)
    subset = preprocessing.compute_images(signal, max_count=4)
    np.testing.assert_array_equal(subset, images[[0, 3, 6, 9]])
    np.testing.assert_array_equal(preprocessing.compute_images(signal, max_count=10), images)


def test_split_words_divides_sustained_vowel_and_refuses_click(rng):
    vowel = synthesize_segments([Segment("AA", 3000)], Voice(), rng)

    assert np.diff(preprocessing.split_words(vowel)).ravel().tolist() == [12_000] * 4
    with pytest.raises(RecordingError, match="no sound as long"):
        preprocessing.split_words(np.pad(vowel[:300], 4000))


def test_convert_to_spans_includes_following_pause():
    words = pd.DataFrame({"start_s": [0.25, 1.0], "end_s": [0.5, 1.5]})

    assert preprocessing.convert_to_spans(words).tolist() == [[4000, 16_000], [16_000, 24_000]]
