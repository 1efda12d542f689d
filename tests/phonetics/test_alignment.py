import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechlab import audio
from speechlab.errors import RecordingError
from speechlab.phonetics import alignment, lexicon, normalization


def make_log_probabilities(labels, frame_counts):
    phone_ids = np.repeat([lexicon.PHONE_IDS[label] for label in labels], frame_counts)
    return np.log(np.eye(len(lexicon.PHONES))[phone_ids] + 0.01)


@given(st.lists(st.integers(3, 12), min_size=7, max_size=7), st.integers(0, 9), st.integers(0, 9))
def test_align_words_recovers_synthetic_boundaries(durations, leading_frames, pause_frames):
    labels = np.array(["SIL", "S", "P", "IH", "T", "SIL", "K", "AE", "P"])
    frame_counts = np.array([leading_frames, *durations[:4], pause_frames, *durations[4:]])
    log_probabilities = make_log_probabilities(labels, frame_counts)
    result = alignment.align_words(log_probabilities, ["spit", "cap"])

    assert result.word_indices.tolist() == [0, 0, 0, 0, 1, 1, 1]
    np.testing.assert_array_equal(result.get_frame_phone_ids(), log_probabilities.argmax(axis=1))
    phones = result.to_phones()
    assert [phone.label for phone in phones] == labels[frame_counts > 0].tolist()
    expected_ends_s = frame_counts.cumsum()[frame_counts > 0] / 100
    np.testing.assert_allclose([phone.end for phone in phones], expected_ends_s)
    assert [phone.word for phone in phones if phone.initial] == ["spit", "cap"]


def test_align_words_returns_one_pause_without_words():
    result = alignment.align_words(make_log_probabilities(["SIL"], [7]), [])
    assert result.to_phones() == [("SIL", 0, 0.07, False, "")]
    assert not result.get_frame_phone_ids().any()


def test_align_text_rejects_wrong_transcript(speech):
    assert len(alignment.align_text(speech, "Seven yellow sailors carry baskets").words) == 5
    with pytest.raises(RecordingError, match="could not be aligned"):
        alignment.align_text(speech, "put the book down, mother of mine")
    with pytest.raises(RecordingError, match="too long to have been spoken"):
        alignment.align_text(speech[:4000], "seven yellow sailors carry baskets")


@pytest.mark.parametrize("text", ["(so) on May 10, 1851 Dr. Lee", "at 3:15 (aside) pay $2.50"])
def test_select_reading_returns_the_spoken_reading(text):
    for words in normalization.list_readings(text, max_count=40):
        labels = [phone for word in words for phone in lexicon.pronounce(word)]
        log_probabilities = make_log_probabilities(["SIL", *labels, "SIL"], 4)
        assert alignment.select_reading(log_probabilities, text) == words


def test_select_reading_returns_usual_reading_for_too_few_frames():
    words = alignment.select_reading(make_log_probabilities(["SIL"], [5]), "1851")
    assert words == ["eighteen", "fifty", "one"]


def test_align_text_reads_digits_in_real_speech(sample):
    (path,) = sample.glob("librispeech/*/*/*/460-172359-0054.flac")
    signal = audio.load(path)[147_360:]
    prefix = "with a bunch of mining scrip in his hand that was worth "
    expected = alignment.align_text(signal, prefix + "forty thousand dollars")
    assert alignment.align_text(signal, prefix + "$40,000.").to_phones() == expected.to_phones()
